"""Creation and conversion inside a jitted function, which NumPy's own hooks do not pass on."""

import functools
import importlib
import numbers
import types
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.special
from numpy import asarray, ndarray, zeros

import frit
from checks import sample
from comparing import assert_alike, assert_refused, compare, notes

X = sample((3, 4))
TABLE = sample((5, 2))


class Helper:
    def shifted(self, x):
        import numpy

        out = numpy.zeros(
            (len(x) + 1, *x.shape[1:]),
            **{"dtype": x.dtype},  # noqa: PIE804
        )
        out[1:] = x
        return out


def accumulates(x):
    total, count = np.zeros(4), np.ones(())
    for row in x:
        total += row
        count += row.max()
    return total, count


def views_become_traced_too(x):
    grid = np.arange(12.0).reshape(3, 4)
    column, (top, bottom), before = grid.T[1], np.split(grid, [1]), grid * 1
    bottom[:, 1] = x[1:, 0]
    column += 1
    return grid, column, top, before


def reuses_a_buffer(x):
    buffer = np.zeros(4)
    for i in range(4):
        buffer[i] = i
        x = x + buffer
    return x


def stays_concrete(x):
    weights = np.linspace(0, 1, 4)
    weights.flat[0] = np.sort(np.array([3, 1, 2])).cumsum()[1]
    np.add.at(weights, [1, 1], 1)
    if weights.sum() > 1 and np.linalg.det(np.eye(2)) == 1:
        weights /= scipy.special.logsumexp(weights)
    return x[: np.array([2]).item()] * weights, weights.tolist(), f"{weights}", weights


def converts_without_copying(x):
    np.asarray(x)[0] = 1
    np.ascontiguousarray(x)[1] = 2
    np.array(x)[2] = 3
    np.asarray(x, float)[2] = 4
    np.ascontiguousarray(x.T)[0] = 5


@pytest.mark.parametrize(
    "fn",
    [
        lambda x: (
            np.asarray(x),
            np.array(x, np.int16),
            np.asanyarray(x, dtype=float),
            np.array(x[0], ndmin=3),
        ),
        lambda x: (
            np.array([x[0], x[1]]),
            np.array([[x[0, 0], 1], [0.5, x.max()]]),
            np.array((x[0, 0], True), "f2"),
        ),
        lambda x: (
            np.float16(x),
            np.int32(x[0, 0] * 9),
            np.float64([x[0, 0], 2]),
            np.bool_(x),
            np.float32(0.1) * x,
        ),
        lambda x: (np.full((2, 4), x[0]), np.full(2, x[0, 0], int), np.full_like(TABLE, x[0, 0])),
        lambda x: (np.max([x[0], x[1]], axis=0), np.abs([x[0, 0], -1]), np.linalg.norm([x[0, 0], 0.0], 1)),
        lambda x: (
            np.eye(4)[x.argmax(1)],
            (np.arange(4) * 2)[x.argmin(1)],
            np.take(TABLE, x.argmax(1), axis=0),
        ),
        lambda x: [isinstance(y, np.ndarray) for y in (x, x[0, 0], np.zeros(2), [1])],
        lambda x: [(isinstance(y, (int, np.floating)), np.isscalar(y)) for y in (x, x[0, 0], x.argmax(), 2)],
        lambda x: (x.dtype.type is np.float32, x.dtype == np.float32, {np.float32: 1}[x.dtype.type]),
        lambda x: (
            isinstance(x, ndarray),
            isinstance(x.sum(), numbers.Real),
            isinstance(x[x > 0], np.ndarray),
        ),
        lambda x: (np.c_[np.ones(3), x, x[:, 0]], np.r_[0, x[0], 1.5], np.r_[x, x], np.r_[:4][x.argmax(1)]),
        lambda x: frit.asarray(TABLE)[x.argmax(1)] if isinstance(x, frit.Array) else TABLE[x.argmax(1)],
        lambda x: (np.hanning(4)[x.argmax(1)], np.mgrid[:4, :2][0][x.argmax(1)], np.ogrid[:4][x.argmax(1)]),
        lambda x: Helper().shifted(x),
        lambda x: frit.jit(lambda out, y: out.fill(y) or out)(np.zeros(2), x[0, 0]),
        accumulates,
        views_become_traced_too,
        reuses_a_buffer,
        stays_concrete,
        converts_without_copying,
    ],
)
def test_acts_as_in_numpy(fn):
    compare(fn, X)


def test_zeros_take_no_memory():
    shifted = frit.jit(Helper().shifted)
    (kernel,) = shifted.explain(X).kernels
    assert kernel.bytes_read == X.nbytes
    assert_alike(shifted(X), Helper().shifted(X))


def test_a_captured_array_is_still_read_at_every_call():
    weights = np.ones(4, np.float32)
    fn = frit.jit(lambda x: x * np.asarray(weights))
    fn(X)
    weights[:] = 2
    assert_alike(fn(X), X * 2)


def test_other_code_and_threads_get_numpy_itself(tmp_path, monkeypatch):
    (tmp_path / "imported_late.py").write_text(
        "import numpy as np\ndef make(): return np.ones(4)\nONES = make()"
    )
    monkeypatch.syspath_prepend(tmp_path)
    seen = []

    @frit.jit
    def fn(x):
        with ThreadPoolExecutor(1) as pool:
            seen.append(pool.submit(lambda: np.zeros(2)).result())
        seen.extend((importlib.import_module("imported_late").ONES, np.zeros, np.float32))
        return x[9]

    with pytest.raises(IndexError):
        fn(X)
    assert [type(array) for array in seen[:2]] == [np.ndarray, np.ndarray]
    assert seen[2:] == [zeros, X.dtype.type]
    assert type(np) is types.ModuleType


def test_arrays_that_outlive_the_trace_are_usable():
    kept = types.SimpleNamespace(ramp=None)
    cached = functools.cache(lambda: np.arange(4.0))

    @frit.jit
    def fn(x):
        if kept.ramp is None:
            kept.ramp = np.arange(4.0)
        return x + kept.ramp + cached()

    fn(X)
    assert type(kept.ramp) is type(cached() * 2) is np.ndarray
    kept.ramp += 1
    assert_alike(fn(X), X + np.arange(1.0, 5) + np.arange(4.0))
    assert_alike(fn(X[0]), X[0] + np.arange(1.0, 5) + np.arange(4.0))


def test_shuffle_is_right_under_jit_and_refused_on_an_array():
    def shuffled(x):
        np.random.default_rng(0).shuffle(x)
        return x

    compare(lambda x: shuffled(np.arange(4.0)) + shuffled(x[0]), X)
    compare(lambda x: (shuffled(np.arange(8.0).reshape(4, 2)), shuffled(x.T)), X)
    with warnings.catch_warnings(action="ignore"):
        assert_refused(frit.UnsupportedError, "permutation", shuffled, frit.eye(9), mode=lambda fn: fn)
        assert_refused(frit.UnsupportedError, "permutation", shuffled, frit.eye(9))


def writes_under_a_plain_view(x):
    out = np.zeros(4)
    plain = asarray(out)
    out[:] = x[0]
    return plain


@pytest.mark.parametrize(
    "fn",
    [
        lambda x, table=TABLE: table[x.argmax(1)],
        lambda x: (out := zeros(4), out.__setitem__(..., x[0])),
        lambda x: asarray(x) + 1,
        writes_under_a_plain_view,
    ],
)
def test_it_does_not_matter_how_numpy_or_an_array_is_reached(fn):
    compare(fn, X)
    assert not notes(fn, X)
