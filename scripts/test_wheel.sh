#!/usr/bin/env bash
# Builds the wheel and runs the demo from it as a user would: in a new virtualenv outside the checkout, with
# no compiler and no LLVM on the PATH.
#
# usage: test_wheel.sh PYTHON    (one that has the build requirements of pyproject.toml)
set -euo pipefail

python=$1
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# With the development build's compiler name and header paths, ccache has every object.
CXX=${CXX:-c++} "$python" -m pip wheel --quiet --no-deps --no-build-isolation --check-build-dependencies \
  --config-settings=build-dir="$root/build/wheel" --wheel-dir "$work" "$root"
"$python" -m venv --without-pip "$work/venv"
"$python" -m pip --python "$work/venv/bin/python" install --quiet --no-compile "$work"/frit-*.whl

# A shared C++ runtime or LLVM could clash with the copy that another package loads.
needed=$(LC_ALL=C readelf --dynamic "$work"/venv/lib/*/site-packages/frit/_core*.so | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p')
if grep -Ev '^(ld-linux.*|lib(c|m|dl|rt|pthread))\.so' <<<"$needed"; then
  echo "The extension must not need the shared libraries above" >&2
  exit 1
fi

cp "$root/examples/attention.py" "$work"
cd "$work"
env -i PATH="$work/venv/bin" python - <<'PYTHON'
import pathlib
import runpy

import frit

package = pathlib.Path(frit.__file__).resolve().parent
assert package.is_relative_to(pathlib.Path.cwd()), f"frit was imported from {package}"
for name in ("py.typed", "_core.pyi", "_html/page.css"):
    assert (package / name).exists(), f"the wheel lacks {name}"
runpy.run_path("attention.py", run_name="__main__")
PYTHON
env -i PATH="$work/venv/bin" frit info >/dev/null
echo "The wheel works."
