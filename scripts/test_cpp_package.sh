#!/usr/bin/env bash
# Installs the C++ package of a build, checks that the library is self-contained, and builds and runs
# examples/cpp against it.
#
# usage: test_cpp_package.sh BUILD_FOLDER
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cmake --install "$1" --component cpp --prefix "$work/prefix"
library=$(find "$work/prefix" -name libfrit.so)

needed=$(LC_ALL=C readelf --dynamic "$library" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p')
if grep -Ev '^(ld-linux.*|lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s))\.so' <<<"$needed"; then
  echo "libfrit.so must not need the shared libraries above" >&2
  exit 1
fi
exported=$(nm --dynamic --defined-only --just-symbols "$library")
if grep -Ev -m 10 '^_Z[A-Z]+4frit' <<<"$exported"; then
  echo "libfrit.so must not export the symbols above" >&2
  exit 1
fi

cmake -S "$root/examples/cpp" -B "$work/example" -DCMAKE_PREFIX_PATH="$work/prefix"
cmake --build "$work/example"
FRIT_CACHE_DIR=$work/cache "$work/example/softmax"
