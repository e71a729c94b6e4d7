#!/usr/bin/env bash
# Runs frit beside conda-forge's PyTorch, in each order of imports. That PyTorch needs conda's own libstdc++, and
# cannot be imported once something has loaded an older one from the system.
#
# usage: test_conda.sh PYTHON ENVIRONMENT    (with frit, as built for PYTHON, on the PYTHONPATH)
set -euo pipefail

version=$("$1" -c 'import sysconfig; print(sysconfig.get_python_version())')
environment=$(realpath --canonicalize-missing "$2")

if [[ ! -e $environment/lib/python$version/site-packages/torch ]]; then
  if ! conda=$(type -P micromamba || type -P mamba || type -P conda); then
    echo "Skipped: the test of conda's PyTorch needs micromamba, mamba or conda on the PATH."
    exit 0
  fi
  echo "Installing conda-forge's PyTorch in $2. This takes a few minutes, once."
  "$conda" create --quiet --yes --prefix "$environment" --override-channels --channel conda-forge \
    "python=$version" pytorch-cpu numpy ml_dtypes
fi

# frit imports NumPy, and conda's build of NumPy happens to load the right libstdc++. So that this cannot hide the
# fault, the last order loads frit's extension before anything else.
extension=$("$1" -c 'from frit import _core; print(_core.__file__)')
for imports in "frit, torch" "torch, frit" "ctypes, sys; ctypes.CDLL(sys.argv[1]); import torch, frit"; do
  FRIT_CACHE_DIR='' "$environment/bin/python" - "$extension" <<PYTHON
import $imports

x = torch.linspace(-3, 3, 201).reshape(3, 67)
torch.testing.assert_close(torch.from_dlpack(frit.jit(frit.softmax)(frit.from_dlpack(x))), x.softmax(-1))

# Each library throws and catches C++ exceptions with its own runtime.
for call, error in ((lambda: x @ x, RuntimeError), (lambda: frit.matmul(x.numpy(), x.numpy()), frit.ShapeError)):
    try:
        call()
    except error:
        continue
    raise AssertionError(f"no {error.__name__} was raised")
print("Works: import $imports")
PYTHON
done
