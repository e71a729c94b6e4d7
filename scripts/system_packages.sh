#!/usr/bin/env bash
# Installs whichever system packages are missing, through apt. Where that cannot be done, lists them and fails.
#
# usage: system_packages.sh PYTHON [lint | emulate | sanitize | ascend]
# These add the C++ linters, qemu and cross compilers, Clang, or MLIR for the Ascend simulator.
set -euo pipefail

python=$1
missing=()

# need PACKAGE PROBE...: the probes look for the thing itself, so a copy from any source will do.
need() {
  local package=$1
  shift
  "$@" >/dev/null 2>&1 || missing+=("$package")
}

has_header() { "${CXX:-c++}" -std=c++20 -x c++ -E - <<<"#include <$1>"; }
has_archive() { [[ $("${CXX:-c++}" -print-file-name="$1") == /* ]]; }

has_llvm() {
  [[ -n ${LLVM_DIR:-} ]] ||
    compgen -G '/usr/lib/llvm-19/lib/cmake/llvm/LLVMConfig.cmake' ||
    compgen -G '/usr/lib/llvm-[2-9][0-9]/lib/cmake/llvm/LLVMConfig.cmake' ||
    { [[ $(llvm-config --version | cut -d. -f1) -ge 19 ]] && llvm-config --link-static --libs core; }
}

has_python_headers() {
  [[ -f $("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h ]]
}

check_python_version() {
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' && return
  echo "frit needs Python 3.11 or newer, and '$python' is not one. Name one: make PYTHON=python3.12 ..." >&2
  exit 1
}

# A Python that is too old is reported before anything is installed.
if command -v "$python" >/dev/null; then check_python_version; fi

need g++ command -v "${CXX:-c++}"
need cmake command -v cmake
need ninja-build command -v ninja
need ccache command -v ccache
need llvm-19-dev has_llvm
need libfmt-dev has_header fmt/core.h
need nlohmann-json3-dev has_header nlohmann/json.hpp
need libisl-dev has_header isl/schedule.h
need libgtest-dev has_header gtest/gtest.h
need zlib1g-dev has_archive libz.a
need libzstd-dev has_archive libzstd.a
need python3-dev has_python_headers
need python3-venv "$python" -c 'import ensurepip'
if [[ ${2:-} == lint ]]; then
  need clang-format-19 command -v clang-format-19
  need clang-tidy-19 command -v clang-tidy-19
fi
# The linter reads the simulator's sources too.
if [[ ${2:-} == ascend || ${2:-} == lint ]]; then
  need libmlir-19-dev test -f /usr/lib/llvm-19/include/mlir/IR/BuiltinOps.h
  need llvm-19-dev test -f /usr/lib/llvm-19/lib/libLLVM.so
fi
if [[ ${2:-} == sanitize ]]; then
  need clang-19 command -v clang++-19
  need libclang-rt-19-dev compgen -G '/usr/lib/llvm-19/lib/clang/19/lib/*/libclang_rt.fuzzer*'
fi
if [[ ${2:-} == emulate ]]; then
  need qemu-user command -v qemu-aarch64
  need g++-aarch64-linux-gnu command -v aarch64-linux-gnu-g++
  need g++-x86-64-linux-gnu command -v x86_64-linux-gnu-g++
fi
((${#missing[@]} > 0)) || exit 0

as_root=()
((EUID == 0)) || as_root=(sudo)
if ! command -v apt-get >/dev/null || { ((EUID != 0)) && ! command -v sudo >/dev/null; }; then
  echo "frit needs these packages, given by their Debian names. Install them and try again:" >&2
  echo "  ${missing[*]}" >&2
  exit 1
fi

# The build does without lld, but links several times faster with it.
if [[ " ${missing[*]} " == *" llvm-19-dev "* ]]; then missing+=(lld-19); fi
echo "Installing ${missing[*]}"
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
check_python_version
