"""Some processors add four products of an unsigned and a signed byte at once. The results stay exact."""

import itertools

import numpy as np
import pytest

import frit

BYTES = [np.int8, np.uint8]


def whole_range(shape, dtype, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8).view(dtype)


def check(function, *arrays):
    np.testing.assert_array_equal(frit.jit(function)(*arrays), function(*arrays), strict=True)


@pytest.mark.parametrize(("left", "right"), list(itertools.product(BYTES, BYTES)))
@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
@pytest.mark.parametrize(("rows", "terms", "columns"), [(37, 72, 83), (29, 71, 40), (130, 2100, 150)])
def test_signs_layouts_and_edges(left, right, orders, rows, terms, columns):
    a = np.asarray(whole_range((rows, terms), left), order=orders[0])
    b = np.asarray(whole_range((terms, columns), right, seed=1), order=orders[1])
    check(lambda a, b: a.astype(np.int32) @ b.astype(np.int32), a, b)


@pytest.mark.parametrize("result", [np.int8, np.uint8, np.int16, np.uint16, np.uint32, np.int64, np.uint64])
@pytest.mark.parametrize(("left", "right"), [BYTES, BYTES[::-1]])
def test_each_dtype_of_result_wraps_as_in_numpy(result, left, right):
    a, b = whole_range((2, 20, 64), left), whole_range((64, 33), right, seed=1)
    check(lambda a, b: a.astype(result) @ b.astype(result), a, b)


@pytest.mark.parametrize("terms", [2**16, 2**16 + 4096])
def test_a_long_sum_in_int64_does_not_wrap(terms):
    a, b = np.full((16, terms), 255, np.uint8), np.full((terms, 16), -128, np.int8)
    check(lambda a, b: a.astype(np.int64) @ b.astype(np.int64), a, b)


def test_bools():
    check(np.matmul, whole_range((40, 64), np.uint8) < 30, whole_range((64, 50), np.uint8, seed=1) < 30)


def test_a_layer_that_quantises_its_input():
    def layer(x, weight, scales):
        small = np.clip(np.rint(x * 32), -127, 127).astype(np.int8)
        return (small.astype(np.int32) @ weight.T.astype(np.int32)).astype(np.float32) * scales

    x = np.random.default_rng(0).standard_normal((50, 128), np.float32)
    check(layer, x, whole_range((96, 128), np.int8), x[0, :96].copy())


def test_lengths_that_change():
    product = frit.jit(lambda a, b: a.astype(np.int32) @ b.astype(np.int32))
    for rows, terms, columns in [(64, 128, 64), (70, 132, 90), (71, 140, 91), (72, 142, 92), (99, 200, 77)]:
        a, b = whole_range((rows, terms), np.int8), whole_range((terms, columns), np.int8, seed=1)
        np.testing.assert_array_equal(product(a, b), a.astype(np.int32) @ b.astype(np.int32))
