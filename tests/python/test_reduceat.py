"""`ufunc.reduceat`, with runs that are shorter and longer than the blocks in which it is computed."""

import math

import numpy as np
import pytest

import frit
from comparing import assert_alike, compare, interpreted, notes

EXACT = [np.maximum, np.minimum, np.logical_and, np.logical_or, np.logical_xor]
OF_INTEGERS = [np.add, np.multiply, np.bitwise_and, np.bitwise_or, np.bitwise_xor]


def starts_in(extent, count, seed=0):
    return np.sort(np.random.default_rng(seed).integers(0, extent, count))


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint32, np.int64, np.float16, np.float64])
def test_every_ufunc_has_numpys_values_and_dtypes(dtype):
    ufuncs = EXACT + ([np.add] if np.dtype(dtype).kind == "f" else OF_INTEGERS)
    x = np.random.default_rng(1).choice([0, 1, 3, 5, 7], 203, p=[0.04, 0.24, 0.24, 0.24, 0.24]).astype(dtype)
    compare(lambda x, i: [ufunc.reduceat(x, i) for ufunc in ufuncs], x, starts_in(203, 12), mode=frit.jit)


@pytest.mark.parametrize("extent", [1, 2, 3, 16, 17, 64, 255, 1000])
def test_runs_may_start_and_end_anywhere(extent):
    x = np.random.default_rng(2).integers(-(2**40), 2**40, extent)
    for starts in (
        [0],
        [extent - 1],
        [extent // 2] * 3,
        range(extent),
        range(0, extent, 16),
        [0, 0, extent - 1, extent - 1],
        starts_in(extent, 5),
        starts_in(extent, 3 * extent),
    ):
        compare(
            lambda x, i: [ufunc.reduceat(x, i) for ufunc in (np.add, np.minimum, np.bitwise_xor)],
            x,
            np.array(starts),
        )


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_along_each_axis(axis):
    def fn(x, i):
        return np.add.reduceat(x, i, axis), np.bitwise_xor.reduceat(x[::-1], i, axis)

    x = np.arange(19 * 37 * 21, dtype=np.int32).reshape(19, 37, 21)
    compare(fn, x, starts_in(x.shape[axis], 4), mode=frit.jit)


def test_nothing_to_reduce():
    def fn(x, i):
        return np.add.reduceat(x, i[:0]), np.maximum.reduceat(x[:, :0], i)

    compare(fn, np.ones((4, 3), np.int8), np.array([0, 2]))


def test_a_run_sees_nothing_of_its_neighbours():
    x = np.random.default_rng(3).random(5003)
    x[[0, 99, 300, 301, 4000]] = np.nan, 1e300, np.inf, -np.inf, np.nan
    starts = np.array([1, 100, 300, 302, 3999, 4001])
    got = frit.jit(np.add.reduceat)(x, starts)
    sound = {0: x[1:100], 1: x[100:300], 3: x[302:3999], 5: x[4001:]}
    np.testing.assert_allclose(got[list(sound)], list(map(math.fsum, sound.values())), rtol=1e-14)
    assert np.isnan(got[[2, 4]]).all()


def test_floats_are_summed_in_float64():
    x, starts = np.random.default_rng(4).random(70_001, np.float32), np.array([5, 40, 60_000])
    assert_alike(frit.jit(np.add.reduceat)(x, starts), np.add.reduceat(x, starts, dtype="f8").astype("f4"))


def test_a_lone_element_keeps_its_sign():
    x = np.full(64, -0.0)
    assert np.signbit(frit.jit(np.add.reduceat)(x, np.array([7, 7, 15, 16, 16]))[:4]).tolist() == [1, 0, 1, 1]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_products_of_floats(dtype):
    x = np.random.default_rng(5).uniform(0.9, 1.1, 301).astype(dtype)
    compare(np.multiply.reduceat, x, starts_in(301, 9), mode=frit.jit, roundings=32)


@pytest.mark.parametrize("start", [-1, 100, 127, 10**9])
def test_a_start_outside_the_array(start):
    with pytest.raises(IndexError):
        frit.jit(np.add.reduceat)(np.ones(100), np.array([start]))


@pytest.mark.parametrize("ufunc", [np.add, np.multiply, np.maximum])
def test_gradients_match_differences(ufunc):
    def loss(x):
        return (ufunc.reduceat(x, np.array([3, 5, 5, 16, 60])) * np.arange(1, 6)).sum()

    x = np.random.default_rng(6).permutation(np.linspace(0.8, 1.2, 67))
    want = [(loss(x + step) - loss(x - step)) / 2e-6 for step in 1e-6 * np.eye(x.size)]
    np.testing.assert_allclose(interpreted(frit.grad(loss))(x), want, rtol=1e-6, atol=1e-6)


def test_the_elements_are_reduced_and_never_stored():
    fn, args = frit.jit(lambda x, i: np.add.reduceat(x * x, i)), (np.ones(1_000_003), starts_in(10**6, 10**4))
    assert not notes(fn, *args)
    assert fn.explain(*args).temporary_bytes < args[0].nbytes / 4
