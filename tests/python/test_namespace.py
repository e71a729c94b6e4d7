"""Shape, creation and indexing functions against NumPy's, through the reference interpreter."""

import inspect

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from hypothesis.extra import numpy as hnp

import frit
from frit._testing import interpret

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4) - 7.5


def assert_same(got, want):
    if isinstance(want, tuple | list):
        for got_part, want_part in zip(got, want, strict=True):
            assert_same(got_part, want_part)
    else:
        np.testing.assert_array_equal(np.asarray(got), want, strict=True)


#: Each takes the namespace, frit or NumPy, and an array.
VIEWS = [
    lambda xp, x: xp.reshape(x, (4, -1)),
    lambda xp, x: xp.permute_dims(x, (2, 0, -2)),
    lambda xp, x: xp.matrix_transpose(x),
    lambda xp, x: xp.moveaxis(x, (0, 1), (-1, 0)),
    lambda xp, x: xp.expand_dims(x, axis=(0, -1)),
    lambda xp, x: xp.squeeze(x[:1, :, :1], axis=0),
    lambda xp, x: xp.flip(x),
    lambda xp, x: xp.flip(x, axis=-1),
    lambda xp, x: xp.unstack(x, axis=1),
    lambda xp, x: xp.broadcast_to(x[:, :1], (5, 2, 3, 4)),
    lambda xp, x: xp.broadcast_arrays(x[0], x[:, :1, :1]),
    lambda xp, x: xp.meshgrid(x[0, 0], x[0, :, 0], x[:, 0, 0]),
    lambda xp, x: xp.meshgrid(x[0, 0], x[0, :, 0], indexing="ij"),
    lambda xp, x: xp.real(x),
    lambda xp, x: (x.T, x.mT, x.transpose(1, 0, 2), x.transpose((2, 1, 0)), x.swapaxes(0, -1)),
    lambda xp, x: (x.reshape(6, 4), x.reshape((-1,)), x.T.ravel(), x.flatten(), x[:1].squeeze(), x.copy()),
    lambda xp, x: list(x),
]
COMPUTED = [
    lambda xp, x: xp.roll(x, 5),
    lambda xp, x: xp.roll(x, (1, -5), axis=(0, 2)),
    lambda xp, x: xp.roll(x[:0], 1, axis=0),
    lambda xp, x: xp.stack([x, x + 1], axis=-2),
    lambda xp, x: xp.concat([x, x[:, :1]], axis=1),
    lambda xp, x: xp.concat((x, x[0]), axis=None),
    lambda xp, x: xp.tile(x, (2, 1, 1, 2)),
    lambda xp, x: xp.pad(x, 1),
    lambda xp, x: xp.pad(x, ((0, 1), (2, 0), (1, 1)), constant_values=((1, 2), (2, 4), (5, -0.0))),
    lambda xp, x: xp.take(x, np.array([[3, -1], [0, 1]]), axis=2),
    lambda xp, x: xp.take(x, [23, 2]),
    lambda xp, x: xp.take_along_axis(x, x.argmax(axis=1, keepdims=True), axis=1),
    lambda xp, x: (xp.tril(x, k=-1), xp.triu(x, k=1), xp.tril(x[0, 0])),
    lambda xp, x: (xp.zeros_like(x), xp.ones_like(x, dtype=xp.int8), xp.full_like(x, 2.5)),
    lambda xp, x: (xp.round(x), xp.round(x / 7, 2), (x * 9).astype(int).round(-1)),
    lambda xp, x: (x.clip(0), x.clip(max=2), x.clip(-1, x[0])),
    lambda xp, x: (x.sum(1), x.max((0, 2), keepdims=True), x.argmin(), x.var(0, ddof=1), (x > 0).all(-1)),
    lambda xp, x: xp.asarray([x[0, 0], x[1, 1] * 2]),
    lambda xp, x: xp.astype(x, xp.int16),
    lambda xp, x: (x == None, x != "auto"),  # noqa: E711
]
CREATED = [
    lambda xp: (
        xp.zeros(3),
        xp.ones((2, 0)),
        xp.full((2, 1), 7),
        xp.full((), True),
        xp.full(2, 0.1, dtype="e"),
    ),
    lambda xp: (xp.arange(5), xp.arange(9, 2, -3), xp.arange(3, 1), xp.arange(250, 256, dtype=xp.uint8)),
    lambda xp: (
        xp.arange(0.1, 5, 0.3),
        xp.arange(0.1, 50, 0.3, dtype=xp.float32),
        xp.arange(-1, 1, 0.1, dtype="e"),
    ),
    lambda xp: (xp.linspace(0.1, 7, 37), xp.linspace(-3, 4, 9, endpoint=False, dtype=xp.float32)),
    lambda xp: (xp.linspace(2, 3, 1), xp.linspace(2, 3, 0), xp.linspace(-5, 5, 7, dtype=xp.int32)),
    lambda xp: (xp.eye(3), xp.eye(2, 5, k=2, dtype=xp.int8), xp.eye(4, k=-1, dtype=xp.bool)),
    lambda xp: (xp.asarray(1), xp.asarray([[1.5], [2]]), xp.asarray([1, 0], dtype=xp.bool)),
]


@pytest.mark.parametrize("fn", VIEWS + COMPUTED)
def test_frit_function_matches_numpy(fn):
    assert_same(interpret(lambda x: fn(frit, x), X), fn(np, X))


@pytest.mark.parametrize("fn", [fn for fn in VIEWS + COMPUTED if "asarray" not in inspect.getsource(fn)])
def test_numpy_function_traces(fn):
    assert_same(interpret(lambda x: fn(np, x), X), fn(np, X))


@pytest.mark.parametrize("fn", VIEWS + COMPUTED)
def test_eager_function_matches_numpy(fn):
    assert_same(fn(frit, frit.asarray(X)), fn(np, X))


@pytest.mark.parametrize("fn", CREATED)
def test_creation_matches_numpy(fn):
    assert_same(interpret(lambda: fn(frit)), fn(np))


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.data())
def test_basic_indexing_matches_numpy(data):
    shape = data.draw(hnp.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4))
    key = data.draw(hnp.basic_indices(shape, allow_newaxis=True))
    x = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    assert_same(interpret(lambda x: x[key], x), x[key])
    assert_same(frit.asarray(x)[key], x[key])


def test_numpy_integers_serve_as_axes_and_extents_in_eager_mode():
    assert_same(frit.sum(X, axis=np.int64(1)), X.sum(1))
    assert_same(frit.zeros(np.array([2, 3])), np.zeros((2, 3)))


def test_a_traced_seed_gives_the_same_key():
    for seed in (0, 5, -1, 2**40 + 3):
        assert_same(interpret(frit.random.key, np.int64(seed)), frit.random.key(seed))
    assert frit.random.key(2**32 + 7).tolist() == [7, 1]


def test_every_exported_function_is_documented():
    for name in frit.__all__:
        exported = getattr(frit, name)
        assert not callable(exported) or exported.__doc__, name
