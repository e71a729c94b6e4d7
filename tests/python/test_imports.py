"""What `import frit` loads, and that bfloat16 works although ml_dtypes is not among it."""

import sys

import pytest

from children import run_python

DEFERRED = {
    "ml_dtypes",
    "multiprocessing",
    "frit._cli",
    "frit._fuzz",
    "frit._html",
    "frit._mindspore",
    "frit._torch",
}


def test_ordinary_work_loads_nothing_beyond_numpy_and_the_standard_library():
    loaded = run_python("""
        import sys, numpy as np
        before = set(sys.modules)
        import frit
        x = np.ones((2, 3), np.float16)
        frit.jit(frit.grad(lambda x: np.nanmean(x[x > 0]) + np.zeros(3)[np.float32(1).astype(int)]))(x)
        np.from_dlpack(frit.arange(3, dtype="e") + 1), frit.finfo(x), frit.isdtype(int, "numeric")
        assert "bfloat16" in dir(frit)
        print(*set(sys.modules) - before)
    """).split()
    assert {name.partition(".")[0] for name in loaded} <= {"frit", "numpy", *sys.stdlib_module_names}
    assert DEFERRED.isdisjoint(loaded)


@pytest.mark.parametrize(
    "start",
    [
        "import ml_dtypes, frit; x = np.ones(3, ml_dtypes.bfloat16)",
        "import frit, ml_dtypes; x = np.ones(3, ml_dtypes.bfloat16)",
        "import frit; x = np.ones(3, frit.bfloat16)",
        "from frit import *; import frit; x = np.ones(3, bfloat16)",
        "import frit; x = frit.ones(3, 'bfloat16')",
        "import frit; x = frit.jit(lambda y: y.astype(frit.bfloat16))(np.ones(3))",
    ],
)
def test_bfloat16_works_however_it_is_first_met(start):
    check = "y = frit.jit(lambda x: x * 1.5 + x)(x); print(y.dtype, float(y[0]), y.dtype == frit.bfloat16)"
    assert run_python(f"import numpy as np; {start}; {check}") == "bfloat16 2.5 True\n"


def test_the_bindings_load_bfloat16_when_they_meet_it_first():
    script = """
        import json, frit
        x, y = ({"tensor_name": name, "data_type": "bfloat16", "shape": [3]} for name in "xy")
        op = {"name": "Neg", "attr": None, "input_desc": [[x]], "output_desc": [y]}
        kernel = {"op": "k", "input_desc": [[x]], "output_desc": [y], "op_desc": [op]}
        print(frit._core.Composite.parse(json.dumps(kernel).encode(), "k").inputs[0].dtype)
    """
    assert run_python(script) == "bfloat16\n"
