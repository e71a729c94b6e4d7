"""NumPy's functions that are composed of frit's ops, against NumPy."""

import itertools

import numpy as np
import pytest
import scipy.special
from numpy.lib.stride_tricks import sliding_window_view

import frit
from checks import sample
from comparing import assert_alike, assert_left_to_numpy, assert_refused, compare

SPECIAL = [np.nan, np.inf, -np.inf, -0.0, 0.0]
MASK = np.array([True, False, True, True])


def data(dtype, special=False):
    """Of shape (3, 4, 4). With `special`, a row and a column hold only NaN."""
    x = sample((3, 4, 4), np.float64) * 9
    if special:
        x[0, 0], x[:, 3, 3], x[1].flat[1:6] = np.nan, np.nan, SPECIAL
    return (x > 0 if dtype is bool else np.abs(x) if dtype is np.uint8 else x).astype(dtype)


#: These only move or choose elements, so they take every dtype and are exact.
ARRANGED = [
    lambda x: (
        np.split(x, 2, axis=1),
        np.split(x, [1, 1, 9], -1),
        np.array_split(x, 3, 2),
        np.split(x, [2, 1]),
    ),
    lambda x: (np.hsplit(x, 2), np.hsplit(x[0, 0], [1]), np.vsplit(x, 3), np.dsplit(x, [3])),
    lambda x: (
        np.hstack([x, x]),
        np.hstack((x[0, 0], 1, x[0, 0, 0])),
        np.vstack([x[0], x[1, 0]]),
        np.hstack(x),
    ),
    lambda x: (
        np.dstack([x[0], x[1]]),
        np.dstack([x[0, 0]] * 2),
        np.column_stack([x[0], x[1, 0], [1, 2, 3, 4]]),
    ),
    lambda x: (
        np.append(x, 1),
        np.append(x, x[:1], axis=0),
        np.concatenate([x, x], dtype=float),
        np.stack(x, 1),
    ),
    lambda x: [
        f(y) for f in (np.atleast_1d, np.atleast_2d, np.atleast_3d) for y in (x, x[0], x[0, 0], x[0, 0, 0])
    ],
    lambda x: (np.fliplr(x), np.flipud(x), *(np.rot90(x, k, (2, 0)) for k in range(-1, 4))),
    lambda x: (np.repeat(x, 2), x.repeat(3, axis=1), np.repeat(x, [2, 0, 1], 0), np.repeat(x[0, 0, 0], 0)),
    lambda x: [np.diag(y, k) for y in (x[0, 0], x[0, :3], x[0, :, :2], x[0, 0, :0]) for k in (-5, -1, 0, 2)],
    lambda x: (x.diagonal(), np.diagonal(x, 1, 2, 0), np.diagonal(x, -2, -1, 1)),
    lambda x: [np.pad(x[0], ((1, 9), (6, 0)), mode) for mode in ("edge", "reflect", "symmetric", "wrap")],
    lambda x: [np.pad(x[0, :1, :2], 3, mode) for mode in ("reflect", "symmetric", "maximum", "minimum")],
    lambda x: (*np.meshgrid(x[0, 0], x[:, 0, 0], sparse=True), *np.meshgrid(x[0], x[0, 0], copy=False)),
    lambda x: (np.zeros_like(x, shape=(2, 1)), np.full_like(x, 1, shape=3), np.ones_like(x, float, shape=())),
    lambda x: (
        sliding_window_view(x, 2, axis=1),
        sliding_window_view(x[0], (3, 2)),
        sliding_window_view(x, (2, 2), (1, 1)),
        sliding_window_view(x, (2, 2, 2)),
        [sliding_window_view(x[0], width, axis=0) for width in range(5)],
        (sliding_window_view(x[:0], 2, axis=1), sliding_window_view(x[:0], 0, axis=0)),
    ),
    lambda x: (np.take(x, [-50, 7, 99], mode="wrap"), x.take([-1, 9], 1, mode="clip")),
    lambda x: (np.select([x > 2, x < 1], [x, True], x[0]), np.select([x[0] > 0], [2.5]), np.imag(x)),
    lambda x: (
        np.nan_to_num(x),
        np.nan_to_num(x, nan=1, posinf=2.5, neginf=-3),
        np.isposinf(x),
        np.isneginf(x),
    ),
    lambda x: (
        np.count_nonzero(x),
        np.count_nonzero(x, (0, 2), keepdims=True),
        len(x),
        [len(row) for row in x],
    ),
    lambda x: (
        np.nanmax(x),
        np.nanmin(x, 0),
        np.nanmax(x, -1, keepdims=True),
        np.fmax.reduce(x),
        np.fmin.reduce(x, 2),
    ),
    lambda x: (np.nanargmax(x), np.nanargmin(x[2, :3], 1), np.nanargmax(x[1], 0, keepdims=True)),
    lambda x: (x.max(2, initial=1), np.min(x, 1, where=MASK, initial=1), x[:0].max(0, initial=1)),
    lambda x: (
        x.all(0, where=MASK),
        np.any(x, where=x < 0),
        np.logical_or.reduce(x, (0, 1)),
        np.maximum.reduce(x),
    ),
    lambda x: (
        np.isclose(x, x[0], atol=4),
        np.isclose(x, 2, 0.5),
        np.isclose(1.5, x, 1),
        np.isclose(x, x, equal_nan=True),
    ),
    lambda x: (np.allclose(x, x), np.array_equal(x, x), np.array_equal(x, x, True), np.array_equal(x, x[0])),
    lambda x: (
        np.diff(x),
        np.diff(x, 2, 0),
        np.diff(x, 0),
        np.diff(x, 5),
        np.diff(x, prepend=0, append=x[..., :2]),
    ),
    lambda x: (
        np.add.outer(x[0], x[0, 0]),
        np.maximum.outer(x[0, 0], 2),
        np.greater.outer([1, 2], x),
        np.kron(x, x[0, :2]),
    ),
]
#: These round, or take no bools.
COMPUTED = [
    lambda x: (
        np.nansum(x),
        np.nansum(x, 2, initial=3),
        np.nanprod(x[:, :2], 1),
        np.nansum(x, 0, float, keepdims=True),
    ),
    lambda x: (np.nanmean(x, 0), np.nanmean(x, (1, 2), keepdims=True), np.nanmean(x, 2, where=MASK)),
    lambda x: (np.nanvar(x, 0), np.nanstd(x, 2, ddof=1), np.nanvar(x, 0, ddof=2), np.nanstd(x[2])),
    lambda x: (
        x.sum(where=x > 0),
        np.sum(x, 2, where=MASK, initial=2),
        np.prod(x[:, :2], 1, where=MASK, initial=2),
    ),
    lambda x: (
        x.mean(1, where=x > 0),
        np.var(x, 2, where=MASK, ddof=1),
        x.std(0, where=x > 0),
        np.var(x, 1, correction=1),
    ),
    lambda x: (
        np.add.reduce(x),
        np.add.reduce(x, None, float),
        np.multiply.reduce(x[:2], keepdims=True),
        np.ptp(x, 1),
    ),
    lambda x: (
        np.average(x, 1),
        np.average(x, 1, [1, 2, 3, 4]),
        np.average(x[2, :3], weights=x[2, :3] * 0 + 1),
    ),
    lambda x: (
        *np.average(x, (2, 0), np.ones((4, 3), np.float32), True, keepdims=True),
        *np.average(x, 0, returned=True),
    ),
    lambda x: [np.linalg.norm(x, order, -1) for order in (None, 0, 1, 2, 3, -1, 0.5, np.inf, -np.inf)],
    lambda x: [np.linalg.norm(x, order, (2, 0), True) for order in (None, "fro", 1, -1, np.inf, -np.inf)],
    lambda x: (
        np.linalg.norm(x[2, :3]),
        np.linalg.vector_norm(x, axis=(0, 1), ord=1),
        np.linalg.matrix_norm(x),
    ),
    lambda x: (np.trace(x), x.trace(1, 1, 2), np.trace(x[0], dtype=float), sum(x), abs(x), sum(x[0, 0], 1.5)),
    lambda x: (
        np.polyval([0.5, -1, 2], x),
        np.polyval(x[2, 0], x[2]),
        np.polyval(x[2, 0], 0.5),
        np.polyval([], x),
    ),
    lambda x: (
        np.deg2rad(x),
        np.radians(x),
        np.rad2deg(x),
        np.degrees(x),
        np.sinc(x / 8),
        np.float_power(x, 2),
    ),
    lambda x: (np.fmax(x, x[1]), np.fmin(x, 1), np.heaviside(x, 0.5), np.heaviside(x[1], x)),
    lambda x: (
        np.cross(x[..., :3], x[0, 0, 1:]),
        np.cross(x, x[::-1], axis=0),
        np.cross(x, x[2, :, :3], axisa=0, axisc=1),
    ),
    lambda x: (
        *np.gradient(x),
        np.gradient(x, 0.3, axis=1),
        *np.gradient(x, 2, 0.5, axis=(0, 2), edge_order=2),
    ),
    lambda x: (
        np.trapezoid(x),
        np.trapezoid(x, dx=0.3, axis=0),
        np.trapezoid(x, x[2, 0], axis=1),
        np.trapezoid(x, x[2]),
    ),
    lambda x: (np.pad(x[2, :3], (1, 2), "mean"), np.logaddexp.reduce(x[2, :3] / 2, 1)),
    lambda x: (
        np.linspace(x[2, 0, 0], 7, 9),
        *np.linspace(x[2, 0], x[2, :2], 4, False, True, axis=-1),
        np.linspace(0, x[2, 0], 1),
    ),
]
INPUTS = [data(np.float32), data(np.float64, special=True), data(np.int16), data(np.uint8)]


@pytest.mark.parametrize("fn", ARRANGED)
def test_arranging_is_exact(fn):
    for x in (*INPUTS, data(bool), data(np.float16, special=True)):
        compare(fn, x)


@pytest.mark.parametrize("fn", COMPUTED)
def test_computing_is_within_roundings(fn):
    for x in INPUTS:
        compare(fn, x, roundings=8)


@pytest.mark.parametrize("fn", [np.convolve, np.correlate])
@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_filters(fn, mode):
    for n, m in [*itertools.product((1, 4, 5), repeat=2), (40, 34)]:
        compare(lambda a, v: fn(a, v, mode), sample(n, np.int8), sample(m, np.int8, seed=1))
    compare(lambda a: fn(a, [0.5, np.inf, 1], mode), sample(6), roundings=4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["erf", "erfc", "expit", "ndtr"])
def test_scipy_special(name, dtype):
    function, x = getattr(scipy.special, name), np.array([*SPECIAL, -9, -2.5, 0.3, 1, 7], dtype)
    np.testing.assert_allclose(frit.jit(function)(x), function(x), rtol=32 * np.finfo(dtype).eps, strict=True)


def test_compiled_and_eager_calls_agree_with_numpy():
    def fn(x):
        return (
            np.nanmean(x, 0),
            np.pad(x, 2, "reflect"),
            np.diff(x, prepend=0.5),
            np.repeat(x, 2, 1),
            np.diag(x),
        )

    x = data(np.float32, special=True)[1]
    compare(fn, x, mode=frit.jit, roundings=4)
    assert_alike(fn(frit.asarray(x)), fn(x), roundings=4)


def test_composed_functions_have_gradients():
    x = np.array([3.0, np.nan, 4.0])
    for mode in (frit.jit, lambda f: f):
        assert_alike(mode(frit.grad(np.nanmean))(x), np.array([0.5, 0, 0.5]))
        assert_alike(mode(frit.grad(np.linalg.norm))(x[::2]), np.array([0.6, 0.8]), roundings=2)


@pytest.mark.parametrize(
    ("kind", "pattern", "fn"),
    [
        (ValueError, "nothing but NaN", lambda x: np.nanargmax(x, 0)),
        (ZeroDivisionError, "sum to zero", lambda x: np.average(x[2, 0], weights=x[2, 0] * 0)),
        (ValueError, "needs initial", lambda x: x.max(where=x > 0)),
        (TypeError, "must hold bools", lambda x: x.sum(where=x)),
        (ValueError, "array_split", lambda x: np.split(x, 2)),
        (ValueError, "one count or 3", lambda x: np.repeat(x, [1, 2], 0)),
        (ValueError, "one or two axes", lambda x: np.linalg.norm(x, 1)),
        (ValueError, "only one", lambda x: np.var(x, ddof=1, correction=1)),
        (TypeError, "need an axis", lambda x: np.average(x, weights=[1, 2, 3])),
        (TypeError, "cannot give int64", lambda x: np.concatenate([x, x], dtype=int)),
    ],
)
def test_mistakes(kind, pattern, fn):
    assert_refused(kind, pattern, fn, data(np.float64, special=True))


@pytest.mark.parametrize(
    ("pattern", "fn"),
    [
        ("a size", lambda x: np.repeat(x, x.argmax())),
        ("singular values", lambda x: np.linalg.norm(x[0], 2)),
        ("reflect_type", lambda x: np.pad(x, 1, "reflect", reflect_type="odd")),
        ("stat_length", lambda x: np.pad(x, 1, "mean", stat_length=1)),
        ("coordinates", lambda x: np.gradient(x[0, 0], x[0, 1])),
        ("no out=", lambda x: np.add(x, 1, where=x > 0)[x > 0]),
        ("out of float32", lambda x: np.sum(x, 0, out=x[0].astype(np.float32))),
    ],
)
def test_what_frit_lacks_is_left_to_numpy(pattern, fn):
    assert_left_to_numpy(pattern, fn, data(np.float64, special=True))
