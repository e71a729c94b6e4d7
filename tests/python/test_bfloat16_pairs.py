"""Some processors add two products of bfloat16 at once, with an instruction that flushes subnormals."""

import numpy as np
import pytest

import frit
from checks import F32, sample

BF16 = frit.bfloat16
product = frit.jit(lambda a, b: frit.matmul(a, b, dtype=F32))

SPOILERS = {
    "none": lambda a, b: None,
    "subnormal": lambda a, b: (a[-1].fill(0), a[-1, -1:].fill(1e-39)),
    "subnormal products": lambda a, b: (a[0].fill(1e-21), b[:, 3].fill(3e-21)),
    "subnormal column": lambda a, b: (b[:, -1].fill(0), b[4:5, -1].fill(-1e-39)),
    "special": lambda a, b: (a[1, 2:3].fill(np.inf), b[5:6, 2].fill(np.nan), a[2].fill(-0.0)),
}


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
@pytest.mark.parametrize(("rows", "terms", "columns"), [(37, 70, 83), (29, 71, 40), (130, 2100, 150)])
def test_the_bits_are_those_of_float32_operands(spoil, orders, rows, terms, columns):
    a, b = sample((rows, terms)), sample((terms, columns), seed=1)
    spoil(a, b)
    a, b = a.astype(BF16, order=orders[0]), b.astype(BF16, order=orders[1])
    np.testing.assert_array_equal(product(a, b), product(a.astype(F32), b.astype(F32)), strict=True)
