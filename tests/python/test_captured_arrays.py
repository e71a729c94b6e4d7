"""Indexing captured arrays with traced ones, and writing traced values into them."""

import gc
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import frit
from checks import sample
from comparing import assert_alike, count_recordings

X = sample((3, 4))
IDS = np.array([2, 0, 2])
TABLE = sample((5, 4))


def embed(ids):
    return TABLE[ids]


def test_a_captured_table_takes_traced_indices():
    weights = {"position": X.copy()}

    def fn(ids):
        rows = embed(ids) + np.concatenate([weights["position"]])[ids] * TABLE.T[1, ids[0]]
        return rows, isinstance(TABLE, np.ndarray), len(TABLE)

    jitted = frit.jit(fn)
    for _ in range(2):
        assert_alike(jitted(IDS), fn(IDS))
        weights["position"] += 1
    assert type(TABLE) is type(weights["position"]) is np.ndarray


class Model:
    def __init__(self, convert):
        self.w, self.visits = convert(X.copy()), convert(np.zeros(3, int))
        self.moments = [convert(np.zeros_like(X))]

    def step(self, x, ids, rate):
        for moment in self.moments:
            moment *= 0.5  # noqa: PLW2901
            moment += x + 0.25 * self.w  # noqa: PLW2901
        self.w -= rate * self.moments[0]
        np.add.at(self.visits, ids, 1)
        return np.abs(self.w).max()


@pytest.mark.parametrize("convert", [np.asarray, frit.asarray])
def test_a_method_updates_its_own_arrays(convert):
    ours, theirs, step = Model(convert), Model(np.asarray), frit.jit(Model.step)
    w = ours.w
    for rate in (0.5, 0.25, 0.125, 0.125):
        assert_alike(step(ours, X, IDS, rate), theirs.step(X, IDS, rate))
        assert_alike(vars(ours), vars(theirs))
    assert ours.w is w


@pytest.mark.parametrize("dtype", [np.float32, np.int64, bool])
def test_one_element_of_a_captured_array_is_written(dtype):
    log = np.zeros(2, dtype)

    @frit.jit
    def fn(ids):
        log[1] = ids.sum()

    for ids in (IDS, IDS * 0):
        fn(ids)
        assert_alike(log, np.array([0, ids.sum()]).astype(dtype))


def test_other_threads_see_the_array_itself():
    seen = []

    @frit.jit
    def fn(ids):
        rows = TABLE[ids]
        with ThreadPoolExecutor(1) as pool:
            seen.append(pool.submit(lambda: (type(TABLE), bytes(memoryview(TABLE)))).result())
        return rows

    for _ in range(2):
        assert_alike(fn(IDS), TABLE[IDS])
    assert seen == [(np.ndarray, TABLE.tobytes())] * 2


@pytest.mark.parametrize("other", [lambda w: (w, None)[0], lambda w: w[::-1]])
def test_a_write_shows_through_another_way_to_the_array(other):
    state = types.SimpleNamespace(w=X.copy())
    state.pair = other(state.w), None
    fn = frit.jit(lambda x: state.w.__iadd__(x) + state.pair[0] * 2)
    for step in (2, 3):
        assert_alike(fn(X), X * step + other(X * step) * 2, roundings=2)


def test_arithmetic_on_captured_arrays_alone_is_done_at_every_call():
    state = types.SimpleNamespace(mean=np.zeros(4, np.float32), var=np.ones(4, np.float32))
    fn = frit.jit(lambda x: (x - state.mean) / np.sqrt(state.var))
    for _ in range(3):
        assert_alike(fn(X), (X - state.mean) / np.sqrt(state.var))
        state.mean += 5
        state.var += 3
    assert count_recordings(fn) == len(fn.explain(X).kernels) == 1


def test_rebinding_many_arrays_is_one_program():
    layers = [types.SimpleNamespace(w=X) for _ in range(5)]

    @frit.jit
    def fn(x):
        for layer in layers:
            layer.w = layer.w - x
        return layers[0].w + layers[-1].w

    for step in (0, -1, -2):
        assert_alike(fn(X), 2 * step * X + 0, roundings=2)
    assert {type(layer.w) for layer in layers} == {np.ndarray}
    assert count_recordings(fn) == len(fn.explain(X).kernels) == 1


def test_arrays_that_have_been_replaced_are_freed():
    model, old = types.SimpleNamespace(), []
    fn = frit.jit(lambda x: (model.w * x[0]).sum())
    for n in range(1, 6):
        model.w = np.ones(10)
        old.append(weakref.ref(model.w))
        fn(np.ones(n))
    gc.collect()
    assert [w() is None for w in old] == [True] * 4 + [False]
