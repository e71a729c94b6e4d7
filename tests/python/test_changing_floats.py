"""Python floats that change between calls are read at run time, and never give a stale result."""

import json
import math
import types

import numpy as np
import pytest

import frit
from checks import sample
from comparing import assert_alike, count_recordings

X = sample(5)
VALUES = (0.1, 0.3, 0.7, 0.1, 1.9, 0.35)


def count_traces(fn, values=VALUES, x=X, roundings=0):
    """Checks each call against plain NumPy."""
    jitted = frit.jit(lambda x, options: fn(x, options["rate"]))
    for value in values:
        assert_alike(jitted(x, {"rate": value}), fn(x, value), roundings)
    return count_recordings(jitted)


def test_r5_a_thousand_floats_compile_twice():
    fn = frit.jit(lambda x, s: x * s)
    compiles = frit.cache_info().compiles
    for s in np.random.default_rng(0).random(1000).tolist():
        assert_alike(fn(X, s), X * s)
    assert frit.cache_info().compiles - compiles <= 2


def test_c1_no_call_is_stale():
    add, bools = frit.jit(lambda x, y: x + y), X > 0
    for y in (True, 1, 1.0):
        assert_alike(add(bools, y), bools + y)
    assert count_traces(lambda x, s: 1 / (x * s), (0.0, -0.0, 0.0, math.nan), np.ones(1, np.float32)) == 2
    assert count_traces(np.minimum, (0.5, 1.0), np.float32(2)) == 2
    square = sample((3, 3))
    for x in (square, square.T):
        assert_alike(add(x, square), x + square)


@pytest.mark.parametrize(
    "fn",
    [
        lambda x, s: (x - s * x, (1 - s) ** 3 / abs(-s) * x.astype(np.float16), x.astype(np.int8) * s, x > s),
        lambda x, s: (x * np.sqrt(1 + s), x * np.float32(s), np.clip(x, -s, s), np.where(x > 0, s, x)),
        lambda x, s: (np.arange(5) * s + x, X * s, np.full_like(x, s), np.array([x[0], s])),
        lambda x, s: x * max(s, 0.0) if isinstance(s, float) and s > 0 and s != 5 else x,
        lambda x, s: (y := x.copy(), y.__setitem__(y > 0, y[y > 0] * s), y.__setitem__(0, s)),
    ],
)
def test_arithmetic_is_traced_twice(fn):
    assert count_traces(fn) == 2


def test_an_exponent_is_read_at_run_time_unless_it_is_special():
    assert count_traces(lambda x, s: abs(x) ** s, roundings=4) == 2
    assert count_traces(lambda x, s: abs(x) ** s, (0.3, 0.4, 2.0, 0.6), roundings=4) == 3


def test_each_way_through_a_branch_is_traced_once():
    assert count_traces(lambda x, s: x * s if s > 0.5 else x - s) == 3


@pytest.mark.parametrize(
    "fn",
    [
        lambda x, s: x * math.exp(s),
        lambda x, s: (x, s * 2, f"{s:.2f}"),
        lambda x, s: x[: int(s * 10)],
        lambda x, s: x + np.linspace(0, s, 5),
        lambda x, s: x * len(json.dumps(s)),
        lambda x, s: x * (2 if type(s) is float else 3),
        lambda x, s: x * (X * s).tolist()[0],
        lambda x, s: np.pad(x, 1, constant_values=s),
    ],
)
def test_a_float_whose_value_is_needed_is_never_stale(fn):
    count_traces(fn, VALUES[:3])


def test_python_raises_its_own_errors():
    fn = frit.jit(lambda x, s: x * (1 / s))
    for s in VALUES:
        fn(X, s)
    with pytest.raises(ZeroDivisionError):
        fn(X, 0.0)


def test_rebinding_and_state_are_still_seen():
    state = types.SimpleNamespace(gain=1, step=0, last=None)

    @frit.jit
    def scaled(x, s):
        state.last = s
        return x * s * state.gain

    @frit.jit
    def stepped(x, s):
        state.step += 1
        return x * state.step * len(json.dumps(s))

    for step, s in enumerate(VALUES[:4], 1):
        state.gain = step // 3
        assert_alike(scaled(X, s), X * s * state.gain)
        assert_alike(stepped(X, s), X * step * 3)
        assert type(state.last) is float


def test_gradients_follow_the_float():
    fn = frit.jit(lambda x, s: (x * s).sum())
    for s in VALUES[:3]:
        assert_alike(frit.grad(fn)(X, s), np.full_like(X, s))
        assert_alike(frit.jit(frit.grad(lambda s, x: (x * s * s).sum()))(s, np.ones(1)), np.float64(2 * s))
