"""Each reduction over any axes, dtype and layout, against NumPy in wider floats."""

import itertools

import numpy as np
import pytest
import scipy.special

import frit
from checks import (
    BOOL,
    DTYPES,
    F16,
    F32,
    F64,
    FLOATS,
    LAYOUTS,
    check,
    sample,
    stored_in_order,
    summed,
    widened,
    within_roundings,
)

EXACT = ("min", "max", "argmin", "argmax", "any", "all")
NAMES = ("sum", "prod", "mean", "var", "std", *EXACT)


def axis_sets(rank):
    return [axes for count in range(1, rank + 1) for axes in itertools.combinations(range(rank), count)]


def first_extreme(name, x, axes, keepdims):
    """NumPy's argmin and argmax take one axis, so the reduced ones are flattened."""
    rows = np.moveaxis(x, axes, range(-len(axes), 0))
    places = getattr(np, name)(rows.reshape(*rows.shape[: x.ndim - len(axes)], -1), axis=-1)
    return np.expand_dims(places, axes) if keepdims else places


def expected(name, x, axes, keepdims=False):
    over = {"axis": axes, "keepdims": keepdims}
    if name in ("argmin", "argmax"):
        return first_extreme(name, x, axes, keepdims)
    if name in EXACT or (name in ("sum", "prod") and x.dtype not in FLOATS):
        return getattr(np, name)(x, **over)
    if name == "sum":
        return summed(x, **over)
    dtype = x.dtype if x.dtype in FLOATS else F64
    wide = widened(x.astype(dtype))
    value = getattr(np, name)(wide, **over)
    if name == "prod":  # Each factor adds a rounding, and they add up as a random walk.
        return within_roundings(value, value * np.sqrt(x.size / value.size), dtype)
    return within_roundings(value, np.abs(wide).mean(**over) if name == "mean" else value, dtype)


def data_for(name, shape, dtype):
    """Data on which each element can change the result."""
    x, rare = sample(shape, dtype), np.random.default_rng(1).random(shape) < 1 / max(shape)
    if name in ("any", "all"):
        return (rare if name == "any" else ~rare).astype(dtype)
    if name == "prod" and dtype in FLOATS:
        return (np.where(rare, -1, 1) * np.exp(widened(x) / 64)).astype(dtype)
    if name == "prod":
        return ~rare if dtype == BOOL else x | 1
    if name in ("argmin", "argmax") and dtype in FLOATS:
        return np.rint(x * 2).astype(dtype)  # With ties.
    return x


def check_reduction(name, x, axes, keepdims=False):
    got = getattr(frit, name)(x, axis=axes, keepdims=keepdims)
    check(got, expected(name, x, axes, keepdims), f"{name} over {axes}")


@pytest.mark.parametrize("name", NAMES)
def test_each_set_of_axes(name):
    x = data_for(name, (5, 17, 67), F32)
    for i, axes in enumerate(axis_sets(3)):
        check_reduction(name, x, axes, keepdims=i % 2 == 0)


@pytest.mark.parametrize("name", NAMES)
def test_axes_may_be_negative_unordered_absent_or_none(name):
    x, function = data_for(name, (3, 1, 19), F32), getattr(frit, name)
    check(function(x), expected(name, x, (0, 1, 2)))
    check(function(x, axis=(-1, 0)), expected(name, x, (0, 2)))
    check(function(x, axis=-2, keepdims=True), expected(name, x, (1,), keepdims=True))
    check(function(x, axis=()), expected(name, x, ()))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("name", [name for name in NAMES if name != "std"])
def test_each_dtype(name, dtype):
    x = data_for(name, (37, 67), dtype)
    for axes in axis_sets(2):
        check_reduction(name, x, axes)


@pytest.mark.parametrize("shape", [(3, 19, 35), (7, 211, 197)], ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ["sum", "argmax", "var"])
def test_each_layout(name, layout, shape):
    x = LAYOUTS[layout](data_for(name, shape, F32))
    for axes in axis_sets(3):
        check_reduction(name, x, axes)


#: Long and short axes in each place, so that both kept and reduced axes are cut into tiles and tasks.
LARGE = [(400_009, 1), (2, 200_003), (200_003, 2), (30_011, 13), (17, 30_011), (4099, 129), (641, 643)]


@pytest.mark.parametrize("shape", LARGE, ids=str)
@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("sum", F32),
        ("sum", np.int8),
        ("mean", F16),
        ("var", F64),
        ("min", F16),
        ("argmin", F32),
        ("any", BOOL),
    ],
    ids=lambda x: x if isinstance(x, str) else np.dtype(x).name,
)
def test_large_arrays(name, dtype, shape):
    x = data_for(name, shape, np.dtype(dtype))
    for axes in axis_sets(2):
        check_reduction(name, x, axes)


@pytest.mark.every_target
@pytest.mark.parametrize("dtype", [np.dtype(np.uint8), np.dtype(np.int64), *FLOATS], ids=str)
@pytest.mark.parametrize("axes", axis_sets(2), ids=str)
def test_several_reductions_in_one_pass(axes, dtype):
    names, x = ("sum", "max", "argmin", "all"), sample((1031, 263), dtype)
    results = frit.jit(lambda x: [getattr(frit, name)(x, axis=axes) for name in names])(x)
    check(results, [expected(name, x, axes) for name in names])


@pytest.mark.parametrize("order", [(0, 1, 2, 3, 4), (4, 2, 0, 3, 1)], ids=str)
@pytest.mark.parametrize("axes", [(0, 2, 4), (1, 3), (0, 1, 3), (2, 3)], ids=str)
def test_reduced_and_kept_axes_interleave(axes, order):
    x = stored_in_order(sample((7, 9, 33, 5, 37)), order)
    for name in ("sum", "argmax"):
        check_reduction(name, x, axes)


def test_every_short_length():
    rows = [sample(length, np.int32, seed=length) for length in range(1, 131, 3)]
    check(frit.jit(lambda rows: [row.sum() for row in rows])(rows), [row.sum() for row in rows])


@pytest.mark.parametrize("place", [0, 123_457, 400_008])
def test_one_element_decides_a_split_reduction(place):
    x = np.zeros(400_009, F32)
    x[place] = 1
    results = frit.jit(lambda x: (x.sum(), x.max(), x.argmax(), x.any(), (1 - x).all(), (1 + x).prod()))(x)
    check(results, (F32.type(1), F32.type(1), np.int64(place), np.True_, np.False_, F32.type(2)))
    x[place] = np.nan
    results = frit.jit(lambda x: (x.sum(), x.max(), x.min(), x.argmax(), x.argmin()))(x)
    check(results, [F32.type(np.nan)] * 3 + [np.int64(place)] * 2)


def test_a_narrow_integer_sum_wraps():
    x = sample((37, 67), np.int8)
    check(frit.sum(x, axis=1, dtype=np.int8), x.sum(axis=1, dtype=np.int8))


@pytest.mark.parametrize("correction", [1, 2.5])
def test_variance_with_a_correction(correction):
    x = sample((37, 67)) + 100
    for ours, theirs in ((frit.var, np.var), (frit.std, np.std)):
        value = theirs(widened(x), axis=0, ddof=correction)
        check(ours(x, axis=0, correction=correction), within_roundings(value, value, F32))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("axes", axis_sets(2), ids=str)
def test_logsumexp(axes, dtype):
    x = (sample((37, 67)) * 3 + 1000).astype(dtype)
    x[1], x[:, 2] = -np.inf, -np.inf
    value = scipy.special.logsumexp(x.astype(F64), axis=axes)
    check(frit.logsumexp(x, axis=axes), within_roundings(value, value, dtype))


@pytest.mark.parametrize("dtype", [frit.float16, frit.bfloat16])
@pytest.mark.parametrize(("reduction", "pairwise"), [(frit.max, frit.maximum), (frit.min, frit.minimum)])
def test_extremes_of_every_16_bit_float(dtype, reduction, pairwise):
    every = np.arange(1 << 16).astype(np.uint16).view(dtype)
    for other in (0.0, -0.0, 1.5, np.inf, -np.inf, np.nan):
        pairs = np.stack([every, np.full_like(every, other)])
        check(reduction(pairs, axis=0), pairwise(*pairs))
