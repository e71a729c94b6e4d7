"""Where a routine's shortcuts could differ from Python. In any form, a loop does what Python does."""

import itertools
import math

import numpy as np
import pytest

import frit
from looping import agree, agrees, natively, routines

F = np.linspace(0.1, 2, 100)
F32, INTS = F.astype(np.float32), np.arange(-20, 20)


@pytest.mark.parametrize(
    "make",
    [
        lambda t: np.linspace(0, t, 3),
        lambda t: np.r_[1.0, t],
        lambda t: np.mgrid[0:t],
        lambda t: np.meshgrid([1.0, t], [3.0, 4.0])[1],
        lambda t: np.modf([t, 0.25])[0],
        lambda t: np.concatenate([[t], [t]]),
        lambda t: np.add.outer([t, 1.0], [t]),
        lambda t: np.triu_indices(3)[0],
        lambda t: np.cos(t) + [1.0, 2.0],  # noqa: RUF005
        lambda t: np.cos(t)[None],
        lambda t: np.cos(t).repeat(2),
        lambda t: frit.linspace(0, t, 3, dtype=np.float64),
    ],
)
def test_each_trip_makes_an_array_of_its_own(make):
    @frit.jit
    def function(x, t):
        total = 0.0
        for i in range(20):
            a = make(t)
            a += i
            total += a.sum() * x[i]
        return total

    for t in (1.5, 2.5, 3.5):
        agree(function, F, t, tolerance=1e-14)


def in_pairs(x):
    items, total = iter(x), 0.0
    for a, b in zip(items, items, strict=False):
        total += a - b
    return total


def resumed(x):
    items, total = enumerate(x), 0.0
    for _, v in items:
        if v > 1:
            break
    for i, v in items:
        total += i * v
    return total, list(items)


def resumed_in_each_trip(x):
    total = 0.0
    for k in range(20):
        places = iter(range(50))
        for i in places:
            if x[i] > k / 30:
                break
        for i in places:
            total += x[i]
    return total


def counted_on(x):
    numbers, total = itertools.count(), 0.0
    for i, v in zip(numbers, x, strict=False):
        total += i * v
    return total, next(numbers)


def summed_twice(x):
    total = 0.0
    for _ in range(20):
        terms = (v * v for v in x)
        total += sum(terms) + sum(terms)
    return total


@pytest.mark.parametrize("function", [in_pairs, resumed, resumed_in_each_trip, counted_on, summed_twice])
def test_a_loop_uses_up_its_iterator(function):
    agrees(function, F)


def test_an_iterator_that_a_helper_is_given_is_counted():
    def dot(pairs):
        total = 0.0
        for a, b in pairs:
            total += a * b
        return total

    natively(lambda x: dot(zip(x, x[::-1], strict=True)), F)


def test_ndenumerate_is_counted():
    def function(a):
        total = 0.0
        for (i, j), v in np.ndenumerate(a):
            total += (i - j) * v
        return total

    natively(function, F.reshape(20, 5).T)
    agrees(function, F[:6].reshape(2, 3))


@pytest.mark.parametrize(
    "step",
    [
        lambda k, v: math.gcd(k, 12),
        lambda k, v: math.gcd(-30, k, 2 * k),
        lambda k, v: math.lcm(k, -6),
        lambda k, v: math.factorial(abs(k)),
        lambda k, v: math.comb(abs(k) + 20, abs(k) % 7) + math.comb(3, abs(k)),
        lambda k, v: math.isclose(v, 1.0, rel_tol=0.2) + 2 * math.isclose(v, k, abs_tol=3),
        lambda k, v: math.isclose(v * math.inf, k * math.inf if k else math.nan),
    ],
)
def test_the_functions_of_math_that_loop_or_branch(step):
    def function(ints, x):
        out = np.zeros(len(ints), np.int64)
        for i, k in enumerate(ints):
            out[i] = step(k, x[i])
        return out

    natively(function, INTS, F)


@pytest.mark.parametrize("shape", [(7,), (3, 5), (0,), (4, 0)])
def test_roll_is_a_routines(shape):
    def function(u):
        for i in range(-20, 20):
            u[...] = np.roll(u, i, axis=-1) + np.roll(u * i, 1, 0) / 64
        return u

    natively(function, F[: math.prod(shape)].reshape(shape))


@pytest.mark.parametrize("view", [lambda a: a[1:], lambda a: a[::-1], lambda a: a.reshape(4, 10).ravel()[2:]])
def test_a_constant_array_overlaps_its_view(view):
    def function():
        a = np.zeros(40)
        b = view(a)
        for i in range(38):
            b[i] = a[i] + 1
        return a

    agrees(function)


def test_fused_trips_take_no_item_that_other_code_would():
    def function(u):
        items = iter(range(60))
        for i in items:
            u = u + i
            if i == 30:
                next(items)
        return u

    agrees(function, np.zeros(20_000))


@pytest.mark.parametrize("term", [lambda i: ([1.0] * 20)[i], lambda i: 1 / (i - 20) * 0 + 1])
def test_an_error_among_fused_trips_keeps_the_earlier_ones(term):
    @frit.jit
    def function(u):
        for i in range(40):
            u += term(i)

    for _ in range(2):
        with pytest.raises((IndexError, ZeroDivisionError)):
            function(u := np.zeros(20_000))
        assert (u == 20).all()


@pytest.mark.parametrize("dtype", [int, float])
def test_under_a_gradient_a_view_that_a_loop_leaves_is_never_stale(dtype):
    def function(x):
        z = x.reshape(2, 2) * 0 + 1 if dtype is float else np.ones((2, 2), int)
        total = 0.0
        for i in range(100):
            row, total = z[i % 2], total + x[i % 4]
        z *= 2
        return row.sum() * total

    jitted = frit.jit(frit.grad(function))
    if dtype is int:
        np.testing.assert_array_equal(jitted(np.ones(4)), np.full(4, 100.0))
    else:
        with pytest.raises(NotImplementedError, match="has views"):
            jitted(np.ones(4))


def with_where(x, i):
    a = b = np.where(x[i] > 1, x[i], 0.0)
    a += 1
    return b + 0


@pytest.mark.parametrize(
    ("step", "x"),
    [
        (lambda x, i: 1 if max(x[i], 0.0) else 0, INTS),
        (lambda x, i: 1 if min(np.int32(i - 9), 0.0) else 0, F),
        (lambda x, i: np.add(x, 1, out=(x,))[i], F),
        (lambda x, i: np.nan_to_num(x[i : i + 1], copy=False)[0], F * np.nan),
        (lambda x, i: np.float64(x).fill(i) or 0, F),
        (lambda x, i: np.array([x[i] if i else 0, x[i]])[0] / 3, F32),
        (lambda x, i: np.multiply(x[i], 0.1, dtype=np.float64), F32),
        (lambda x, i: np.float_power(x[i], 0.1) > 0.9, F32),
        (lambda x, i: np.float_power(0.1, x[i] * 0 + 1), F32),
        (lambda x, i: math.gamma(i + 1), F),
        (lambda x, i: x[:, i % 2, ..., [0, 1]][0, 1], F.reshape(10, 2, 5)),
        (lambda x, i: (pair := (math.nan * float(x[i]), i)) == pair, F),
        (with_where, F),
    ],
)
def test_a_trip_gives_pythons_value(step, x):
    def function(x):
        out = np.zeros(20)
        for i in range(20):
            out[i] = step(x, i)
        return out

    agrees(function, x)


@pytest.mark.parametrize(
    ("step", "error"),
    [
        (lambda x, i: (np.int64(1) + i * 2**62) & 255, OverflowError),
        (lambda x, i: (x[[999]] + x[i:i]).sum(), IndexError),
        (lambda x, i: (x[i:] if x[i] < 0.3 else None).dtype, AttributeError),
        (lambda x, i: np.zeros((i * 0, i * 0)).max(axis=1), ValueError),
    ],
)
def test_no_error_is_lost(step, error):
    @frit.jit
    def function(x):
        for i in range(20):
            last = step(x, i)
        return last

    with pytest.raises(error):
        function(F)


def test_what_no_trip_computes_raises_nothing():
    @frit.jit
    def function(x, k):
        x[0] = 1
        for i in range(len(x)):
            if x[i] < 0:
                x[i] = 1 / k

    for k in (2, 3, 0, 4):
        agree(function, F, k)


@pytest.mark.parametrize("fold", [sum, min, max, math.prod])
def test_a_fold_of_a_long_vector_is_a_routine(fold):
    assert routines(agrees(lambda x: fold(x[::-1]), np.cos(F)).explain(F))


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def over_flat(x):
    total = 0.0
    for i, v in enumerate(x.flat):
        total += i * v
    return total


def rows_to_a_list(x):
    totals = []
    for i in range(len(x)):
        total = 0.0
        for k in range(20):
            total += x[i] * k
        totals.append(total)
    return totals


@pytest.mark.parametrize(
    ("function", "note"),
    [
        (lambda x: x * fibonacci(20), "calls itself"),
        (lambda x: sum(v * v for v in x), "a long generator"),
        (over_flat, "this loop runs as plain Python"),
        (rows_to_a_list, "this loop runs as plain Python"),
    ],
)
def test_what_python_does_sooner_is_left_to_it(function, note):
    assert note in " ".join(agrees(function, F).explain(F).notes)
