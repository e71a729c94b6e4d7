#!/usr/bin/env bash
# Makes a virtualenv with the engines that the benchmark compares frit with, or with only what the tests of the
# PyTorch backend or of MindSpore need, unless it already has them.
#
# usage: install_peers.sh PYTHON VIRTUALENV [bench|torch|mindspore]    (a Python with pip 25.1 or newer)
set -euo pipefail

python=$1
peers=$2
group=${3:-bench}
root=$(cd "$(dirname "$0")/.." && pwd)

modules=(torch transformers pytest expecttest ml_dtypes)
[[ $group == torch ]] || modules+=(jax numba numexpr matplotlib onnxruntime onnxscript openvino)
[[ $group != mindspore ]] || modules=(mindspore decorator pytest ml_dtypes)

probe='import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, sys.argv[1:])))'
if ! "$peers/bin/python" -c "$probe" "${modules[@]}" 2>/dev/null; then
  echo "Installing ${modules[*]} in $peers. This takes several minutes and several gigabytes, once."
  [[ -e $peers/bin/python ]] || "$python" -m venv "$peers"
  "$python" -m pip --python "$peers/bin/python" install --group "$root/pyproject.toml:$group"
fi
