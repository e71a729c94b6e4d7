#!/usr/bin/env bash
# Runs the tests of the recorder, which reads bytecode, under another version of CPython. That one comes from the
# PATH, or else from conda-forge.
#
# usage: test_python.sh VERSION FOLDER    (such as 3.15 and build/python3.15)
set -euo pipefail

version=$1
folder=$(realpath --canonicalize-missing "$2")
python=$folder/venv/bin/python

if [[ ! -e $folder/installed || pyproject.toml -nt $folder/installed ]]; then
  base=python$version
  if ! "$base" -c 'import ensurepip, os, sysconfig; os.stat(sysconfig.get_config_h_filename())' 2>/dev/null; then
    if ! conda=$(type -P micromamba || type -P mamba || type -P conda); then
      echo "Skipped: the tests under Python $version need $base, micromamba, mamba or conda on the PATH."
      exit 0
    fi
    "$conda" create --quiet --yes --prefix "$folder/conda" --override-channels --channel conda-forge "python=$version"
    base=$folder/conda/bin/python
  fi
  "$base" -m venv --clear "$folder/venv"
  "$python" -m pip install --quiet 'pip>=25.1'
  "$python" -m pip install --quiet --group recorder
  touch "$folder/installed"
fi

cmake -S . -B "$folder" -G Ninja --log-level=WARNING -DFRIT_BUILD_PYTHON=ON -DPython_EXECUTABLE="$python"
cmake --build "$folder" --target python/all
subjects=(jit python_constructs random_programs outside_state lifetimes captured_arrays changing_floats
  making_arrays errors writes loops loops_hosted loop_corners)
files=("${subjects[@]/#/tests/python/test_}")
PYTHONPATH=$folder/python "$python" -m pytest --numprocesses auto --maxprocesses 4 "${files[@]/%/.py}"
