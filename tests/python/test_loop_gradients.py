"""Gradients through Python's loops and branches, and through `scan`, `while_loop` and `cond`."""

import math

import numpy as np
import pytest

import frit
from looping import RNG, A, X, assert_same, compiles_in

DATA, ROWS = RNG.normal(size=300), RNG.normal(size=(80, 30))


def volatility(p):
    variance, total = 1.0, 0.0
    for x in DATA:
        total += math.log(variance) + x**2 / variance
        variance = p[0] + p[1] * x**2 + p[2] * variance
    return total


def recurrence(x):
    y = np.zeros_like(x)
    for i in range(len(x)):
        y[i] = np.tanh(y[i - 1]) + x[i] if x[i] > 0.3 else max(x[i], 0.1 * y[i - 1])
    return (y * y).sum()


def newton(a):
    x = a
    while abs(x * x - a) > 1e-14:
        x = 0.5 * (x + a / x)
    return x


def triangular(lower):
    x = np.zeros(80)
    for i in range(80):
        x[i] = (DATA[i] - lower[i, :i] @ x[:i]) / lower[i, i]
    return math.sqrt((x**2).sum()) + float(x[0])


def stepper(start):
    u = start.copy()
    for _ in range(70):
        u[1:-1] += 0.2 * (u[2:] + u[:-2] - 2 * u[1:-1]) * u[1:-1]
    return (u**2).sum()


def recurrent(w):
    h, states = np.zeros(30), np.zeros((80, 30))
    for t in range(80):
        h = np.tanh(w @ h + ROWS[t])
        states[t] = h
    return (states**2).sum()


def scanned(xs):
    def step(h, x):
        h = np.tanh(0.1 * A @ h + x)
        return h, {"h": h}

    return (frit.scan(step, np.zeros(30), xs, reverse=True)[1]["h"] ** 2).sum()


def explicit(a):
    def body(carry):
        return carry[0] + 1, frit.cond(carry[1] > 1, np.sin, lambda x: x * a, carry[1])

    return frit.while_loop(lambda carry: carry[0] < 30, body, (0, a))[1]


def with_a_list(x):
    kept, s = [], 0.0
    for i in range(70):
        s = 0.5 * s + x[i]
        kept.append(s)
    return kept[-1] * kept[3]


CASES = {
    volatility: np.array([0.1, 0.2, 0.7]),
    recurrence: RNG.random(100),
    newton: np.float64(2),
    triangular: np.tril(RNG.random((80, 80))) + 20 * np.eye(80),
    stepper: RNG.random(1000),
    recurrent: 0.1 * A,
    scanned: ROWS,
    explicit: np.float64(1.1),
    with_a_list: DATA,
}


def slope(function, x, direction):
    return (function(x + 1e-6 * direction) - function(x - 1e-6 * direction)) / 2e-6


@pytest.mark.parametrize("compose", [lambda f: frit.jit(frit.grad(f)), lambda f: frit.grad(frit.jit(f))])
@pytest.mark.parametrize("function", CASES)
def test_two_orders_of_gradient_match_differences(function, compose):
    x, gradient = CASES[function], compose(function)
    direction = np.random.default_rng(1).normal(size=x.shape)
    np.testing.assert_allclose(np.sum(gradient(x) * direction), slope(function, x, direction), 1e-6)
    second = frit.grad(lambda x: (gradient(x) * direction).sum())(x)
    np.testing.assert_allclose(second, slope(gradient, x, direction), 1e-4, 1e-5)


@pytest.mark.parametrize("function", [volatility, newton, explicit])
def test_the_transforms_compose_around_a_loop(function):
    x, gradient = CASES[function], frit.jit(frit.grad(function))
    batch, ones = np.stack([x, 1.01 * x, 1.02 * x]), np.ones_like(x)
    np.testing.assert_allclose(frit.vmap(function)(batch), list(map(function, batch)), 1e-12)
    np.testing.assert_allclose(frit.vmap(frit.grad(function))(batch), list(map(gradient, batch)), 1e-12)
    np.testing.assert_allclose(frit.jvp(frit.jit(function), (x,), (ones,))[1], np.sum(gradient(x)), 1e-12)
    np.testing.assert_allclose(np.dot(frit.hessian(function)(x), ones), slope(gradient, x, ones), 1e-5)


def test_a_gradient_compiles_nothing_for_a_new_trip_count():
    gradient = frit.jit(frit.grad(recurrence))
    for n in (100, 120, 130):
        gradient(RNG.random(n))
    assert compiles_in(lambda: gradient(RNG.random(125))) == 0


def test_what_does_not_reach_the_result_adds_nothing():
    def roots(x):
        s = 0.0
        for i in range(len(x)):
            root = np.sqrt(x[i])
            s += np.where(x[i] > 0, root, 0) + x[i : i + 2].max() * frit.stop_gradient(x[i]) * 0
        return s

    x = np.tile([4.0, 0.0, -1.0], 30)
    assert_same(frit.jit(frit.grad(roots))(x), np.tile([0.25, 0, 0], 30))


def test_ties_in_a_maximum_share_the_gradient():
    def peaks(x):
        s = 0.0
        for i in range(0, len(x), 3):
            s += x[i : i + 3].max()
        return s

    assert_same(frit.jit(frit.grad(peaks))(np.tile([2.0, 2, 1], 70)), np.tile([0.5, 0.5, 0], 70))


@pytest.mark.parametrize("length", [0, 1, 5, 50])
@pytest.mark.parametrize("reverse", [False, True])
def test_scan_stacks_what_a_loop_would(length, reverse):
    carry, (sums, nothing) = frit.scan(lambda c, x: (c + x, (c, None)), 0.0, X[:length], reverse=reverse)
    ordered = X[:length][:: -1 if reverse else 1]
    totals = np.concatenate([[0], np.cumsum(ordered)])
    assert_same([carry, sums, nothing], [totals[-1], totals[:-1][:: -1 if reverse else 1], None])


def test_a_scan_of_scalars_is_a_routine():
    jitted = frit.jit(lambda x: frit.scan(lambda c, v: ({"s": c["s"] * 0.5 + v}, c["s"]), {"s": 0}, x))
    jitted(X)
    assert "a native loop" in str(jitted.explain(X))


@pytest.mark.parametrize(
    ("call", "error", "pattern"),
    [
        (lambda: frit.scan(lambda c, x: c, 0.0, X), TypeError, "a pair"),
        (lambda: frit.scan(lambda c, x: (c, x), 0.0), ValueError, "give a length"),
        (lambda: frit.scan(lambda c, x: (c, x), 0.0, X, length=3), ValueError, "one length"),
        (lambda: frit.scan(lambda c, x: (X, x), 0.0, X), ValueError, "keep its shape"),
        (lambda: frit.while_loop(lambda c: c[0] < 1, lambda c: 1, (0, 0)), TypeError, "same containers"),
        (lambda: frit.while_loop(lambda c: c < 1, lambda c: c, X), TypeError, "must be a scalar"),
        (lambda: frit.cond(True, 1, 2), TypeError, "must be a function"),
    ],
)
def test_a_wrong_use_is_named(call, error, pattern):
    with pytest.raises(error, match=pattern) as raised:
        call()
    assert isinstance(raised.value, frit.Error)
