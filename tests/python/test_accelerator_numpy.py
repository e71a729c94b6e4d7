"""Indexing, writes, made arrays and changing floats on an accelerator."""

import types

import numpy as np
import pytest

import frit
from accelerator import FLOAT, up
from checks import sample

pytestmark = pytest.mark.needs_accelerator

X = sample((5, 4))
LABELS = np.array([3, 0, -1, 2, 2])


def assert_same(got, want):
    np.testing.assert_array_equal(np.asarray(got.to_device("cpu")), want, strict=True)


def test_a_jitted_function_writes_into_its_argument():
    def step(x, labels, rate):
        out = np.zeros(6, x.dtype)
        out[1:] = x[np.arange(5), labels]
        x[1:][x[1:] > 0] *= rate
        return out

    jitted, got, want = frit.jit(step), up(X), X.copy()
    for rate in (0.5, 0.3, 1.7):
        assert_same(jitted(got, up(LABELS), rate), step(want, LABELS, rate))
        assert_same(got, want)


def test_overlapping_arguments_see_each_others_writes():
    def fn(a, b):
        a += 1
        return a + b

    got, want = up(X), X.copy()
    assert_same(frit.jit(fn)(got[:3], got[2:]), fn(want[:3], want[2:]))
    assert_same(got, want)


def test_state_on_the_cpu_and_other_code_take_part_in_a_call_on_the_device():
    state = types.SimpleNamespace(calls=np.zeros(3, FLOAT), scale=np.ones(X.shape[1], X.dtype), log=[])

    @frit.jit
    def fn(x):
        state.calls += 1
        state.last = x * 2
        state.log.append((float(state.last.max()), np.sort(state.scale * 3)))
        return state.last + state.scale

    for _ in range(2):
        assert_same(fn(up(X)), X * 2 + 1)
        assert_same(state.last, X * 2)
    assert state.calls.tolist() == [2] * 3
    assert [(top, type(scale)) for top, scale in state.log] == [((X * 2).max(), np.ndarray)] * 2


@pytest.mark.needs_gpu
def test_eager_indexing_takes_indices_from_either_side():
    got, want = up(X), X.copy()
    assert_same(got[LABELS], want[LABELS])
    assert_same(got[up(X > 0)], want[X > 0])
    got[[4, 0], up(LABELS[:2])] = want[[4, 0], LABELS[:2]] = 7
    got[up(X < 0)] = want[X < 0] = 0
    assert_same(got, want)
