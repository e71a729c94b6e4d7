"""frit beside the libraries that bring an LLVM of their own. `make test-peers` installs them."""

import subprocess
import sys

import pytest

USES = {
    "frit": "import frit; results.append(frit.jit(lambda x: (x * k).sum())(x))",
    "numba": "import numba; results.append(numba.njit(lambda x, k: (x * k).sum())(x, k))",
    "jax": "import jax; results.append(jax.jit(lambda x: (x * k).sum())(x))",
    "torch": "import torch; results.append((torch.from_numpy(x) * k).sum())",
}
PROGRAM = """
import sys
import numpy as np

x, results = np.ones(1 << 20, np.float32), []
for k in (2, 3):
    for use in sys.argv[1:]:
        exec(use)
print(*map(int, results))
"""

#: Each library comes at each place, and frit both before and after each of the others.
ORDERS = ["frit numba jax torch", "torch frit numba jax", "jax torch frit numba", "numba jax torch frit"]


@pytest.mark.parametrize("order", ORDERS)
def test_each_compiles_and_runs_before_and_after_the_others_are_imported(order, monkeypatch):
    monkeypatch.setenv("FRIT_CACHE_DIR", "")
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    command = [sys.executable, "-c", PROGRAM, *(USES[name] for name in order.split())]
    child = subprocess.run(command, capture_output=True, text=True, check=False)
    assert child.returncode == 0, child.stderr
    assert child.stdout.split() == [str(2 << 20)] * 4 + [str(3 << 20)] * 4
