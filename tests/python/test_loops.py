"""Loops over scalars and small slices become one native kernel, and do what Python does."""

import itertools
import math
import signal

import numpy as np
import pytest

import frit
from children import run_forked
from looping import INTS, RNG, A, X, Y, agree, assert_same, compiles_in, natively, routines

CASES = []


def case(*args, tolerance=0):
    def add(function):
        CASES.append(pytest.param(function, args, tolerance, id=function.__name__))
        return function

    return add


@case(X)
@case(X.astype(np.float32))
@case(X.astype(np.float16))
@case(INTS.astype(np.uint8))
@case(X[::-2])
def total(x):
    s = 0
    for v in x:
        s += v
    return s


def first_above(x, limit):
    for i, v in enumerate(x):
        if v > limit:
            return i
    return -1


@case(A, 1.5)
def a_helper_with_an_early_return(a, limit):
    found = np.empty(len(a), np.int64)
    for i in range(len(a)):
        found[i] = first_above(a[i], limit)
    return found


@case(X, 1.0)
@case(X, 9.0)
def break_continue_and_else(x, limit):
    count, best = 0, None
    for i in reversed(range(len(x))):
        if x[i] < 0:
            continue
        if best is None or x[i] > best:
            best = x[i]
        if x[i] > limit:
            break
        count += 1
    else:
        count = -count
    return count, best, i


@case(np.int64(27))
def a_while_with_a_continue(n):
    steps = 0
    while n != 1:
        steps += 1
        if n % 2 == 0:
            n //= 2
            continue
        n = 3 * n + 1
    return steps, n


@case(X, Y)
def builtins_and_math(x, y):
    s, k = 0.0, 0
    for a, b in zip(x, y, strict=True):
        s += math.exp(-abs(a)) * math.sin(b) + math.log1p(max(a, b, 0.0)) + math.sqrt(float(a * a)) ** 1.5
        k += int(a * 3) + math.floor(b) + round(a) + min(k % 5, 3) + (0 < a <= b) + math.isnan(a)
    return s, k


@case(100)
def pythons_ints(n):
    h, r = 1, 0
    for i in range(-n, n, 3):
        h = (h * 2654435761 + i) & 0xFFFFFFFF
        r += (i // 7) * (i % -5) + (h >> 9) - (i << 2) + abs(i) ** 2 + divmod(i, 4)[0] + (i in (2, 5, 8))
    return h, r, r / 3


@case(np.tril(A) + 30 * np.eye(30), X[:30], tolerance=1e-13)
def a_triangular_solve(lower, b):
    x = np.zeros(len(b))
    for i in range(len(b)):
        x[i] = (b[i] - lower[i, :i] @ x[:i]) / lower[i, i]
    return x


@case(A)
def elimination_with_swapped_rows(a):
    for k in range(len(a)):
        p = k + np.argmax(np.abs(a[k:, k]))
        a[[k, p]] = a[[p, k]]
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])


@case(X)
def slices_that_overlap(x):
    for i in range(1, len(x)):
        x[:i] += 0.5 * np.flip(x[:i])
        x[i:] = x[i - 1 : -1]
        x[::-3][: i - 40] *= 0.5


@case(X, 25)
@case(X, 26)
def swapped_buffers(x, steps):
    old, new = x, np.zeros_like(x)
    for _ in range(steps):
        new[1:-1] = old[2:] - old[:-2]
        old, new = new, old
    old[0] = 7
    return old, new is x


@case(X)
def arrays_that_outlive_their_trip(x):
    a = b = c = x
    for i in range(30):
        a, b, c = a * 0.5 + c, a, b
        row = a[i:]
    row[0] = 1
    return a, b, c


@case(A[:, :3].copy(), tolerance=1e-12)
def small_vectors(p):
    forces = np.zeros_like(p)
    for i, j in itertools.product(range(len(p)), range(len(p))):
        d = p[j] - p[i]
        forces[i] += d / (np.linalg.norm(d) + 1) + np.array([d.max(), d.std(), np.where(d > 0, d, 0).sum()])
    return forces


@case(A, INTS % 30, tolerance=1e-13)
def generators_and_gathers(a, index):
    out = np.zeros(len(a))
    for i in range(len(a)):
        out[i] = sum(a[i, k] * k for k in range(i)) + max(a[i]) + a[i, index[:i]].sum()
    return out


@case(A)
def neighbours_from_a_tuple(a):
    weights, out = [0.5, 0.25, 2.0], np.zeros_like(a)
    for i, j in np.ndindex(29, 29):
        for di, dj in ((0, 1), (1, 0), (-1, 0)):
            out[i, j] += a[i + di, j + dj] * weights[(i + j) % 3]
    return out


@frit.jit
def sign_and_row(a, i):
    with np.errstate(all="ignore"):
        if a[i, 0] < 0:
            return -1, a[i]
    return 1, a[i]


@case(A)
def a_jitted_helper(a):
    s = 0.0
    for i in range(len(a)):
        sign, row = sign_and_row(a, i)
        row *= 2  # It is a copy.
        s += sign * row[1]
    return s


@case(X)
def closures(x):
    count = 0

    def note(v):
        nonlocal count
        count += v > 0

    for v in x:
        note(v)
    return count


def random_numbers(n):
    rng, s = np.random.default_rng(1), 0.0
    for _ in range(n):
        s += rng.random() + rng.normal(1, 2) * rng.integers(3, 2**33) + rng.exponential() - rng.uniform(2, 3)
        s *= rng.standard_normal() / rng.integers(1, 7)
    return s, rng.random()


@pytest.mark.parametrize(("function", "args", "tolerance"), CASES)
def test_a_loop_is_one_routine(function, args, tolerance):
    natively(function, *args, tolerance=tolerance)


def test_a_generator_keeps_its_stream():
    agree(jitted := frit.jit(random_numbers), 1000)
    assert len(routines(jitted.explain(1000))) == 1


def test_the_functions_of_np_random_keep_their_stream():
    def walk(n):
        s = 0.0
        for _ in range(n):
            s += np.random.randn() + np.random.rand() * np.random.randint(10) + np.random.exponential(2)  # noqa: NPY002
        return s

    def run(function):
        np.random.seed(3)  # noqa: NPY002
        return [function(21), function(21), np.random.normal(), function(40)]  # noqa: NPY002

    jitted = frit.jit(walk)
    assert run(jitted) == run(walk)
    assert len(routines(jitted.explain(21))) == 1


def test_no_trip_count_or_length_is_compiled_in():
    @frit.jit
    def smooth(x, steps):
        for _ in range(steps):
            for i in range(1, len(x)):
                x[i] += 0.25 * (x[i - 1] - x[i])

    frit.clear_caches()
    assert compiles_in(lambda: [agree(smooth, RNG.random(20 + 7 * k), 17 + k) for k in range(12)]) == 1
    assert compiles_in(lambda: smooth(np.ones(100), 100_000)) == 0


def test_a_loop_without_a_trip_leaves_pythons_own_values():
    @frit.jit
    def last(x):
        s = 0
        for v in x:
            s += v
        return s, v

    for n in (40, 30, 20):
        agree(last, X[:n])
    with pytest.raises(UnboundLocalError):
        last(X[:0])


@pytest.mark.parametrize("dtype", [np.int64, np.uint8, np.bool_, np.float32])
@pytest.mark.parametrize("other", [int, bool, np.int64, np.uint8, np.float32])
def test_a_float_that_may_be_of_another_type_is_converted_from_its_own_value(other, dtype):
    def function(x, out):
        v = other(0)
        for i in range(len(x)):
            out[i] = v
            v = float(i) + 0.5 if x[i] > 0 else other(i)
            out[i] += dtype(v) + dtype(int(v))
        return v

    agree(frit.jit(function), X, np.zeros(len(X), dtype))


@pytest.mark.parametrize("trips", [1, 30])
@pytest.mark.parametrize("make", [np.array, frit.asarray])
def test_an_element_of_an_array_indexes_a_view(make, trips):
    def function(a, rows, i):
        for _ in range(trips):
            a[rows[0]][1] += 5
            a[:, rows[1] + 1][3] += 1
            a[i][0] += 7  # Of NumPy's array without axes, this is a copy.
        return a

    want = np.zeros((4, 3))
    want[2, 1], want[3, 2], want[1, 0] = 5, 1, 7 * (make is frit.asarray)
    for each in (function, frit.jit(function)):
        assert_same(np.asarray(each(make(np.zeros((4, 3))), make([2, 1]), make(1))), trips * want)


def scatter(out, index):
    for i in range(len(index)):
        out[index[i]] += 1


@pytest.mark.parametrize("size", [50, 500_000])
@pytest.mark.parametrize("beyond", [1, -1])
def test_a_bad_index_raises_and_nothing_is_written(size, beyond):
    jitted, out, index = frit.jit(scatter), np.zeros(size), INTS - 25
    for _ in range(3):  # By then a large array is no longer copied.
        jitted(out, index)
    before, index[-3] = out.copy(), size if beyond > 0 else -size - 1
    with pytest.raises(IndexError, match=f"index {index[-3]} is out of bounds for axis 0 with size {size}"):
        jitted(out, index)
    assert_same(out, before)
    agree(jitted, out, np.arange(size)[::-1].copy())


@frit.jit
def shifted(x, bounds):
    out = np.zeros(len(x))
    for row in range(len(bounds)):
        first, count = bounds[row, 0], bounds[row, 1]
        for i in range(count):
            if i != 39:
                out[first + 2 * i] += x[first - i]
    return out


@pytest.mark.parametrize("first", [-101, -100, -62, -61, -3, -1, 0, 19, 20, 21, 23, 24, 99, 100, 2**63 - 1])
@pytest.mark.parametrize("count", [-5, 0, 1, 21, 39, 40, 41, 2**63 - 1])
def test_an_index_that_moves_evenly_is_checked_on_every_trip_that_reads_it(first, count):
    x, bounds = np.arange(100.0), np.array([[30, 20]] * 40 + [[first, count]])
    try:
        shifted.__wrapped__(x, bounds)
    except IndexError as error:
        with pytest.raises(IndexError, match=str(error)):
            shifted(x, bounds)
    else:
        agree(shifted, x, bounds)


def test_of_several_bad_indices_on_different_threads_the_first_is_named():
    @frit.jit
    def gather(x, index):
        out = np.empty(len(index))
        for i in range(len(index)):
            out[i] = x[index[i]]
        return out

    index = np.zeros(400_000, np.int64)
    index[150_000:] = np.arange(1000, 251_000)
    frit.set_num_threads(4)
    with pytest.raises(IndexError, match="index 1000 "):
        gather(X, index)


@pytest.mark.parametrize(
    ("step", "error"),
    [
        (lambda x, i: 1 / (i - 20), ZeroDivisionError),
        (lambda x, i: math.log(20 - i), ValueError),
        (lambda x, i: math.exp(20.0 * i), OverflowError),
        (lambda x, i: (x[:i] + x[:9]).sum(), ValueError),
        (lambda x, i: x[i:20].max(), ValueError),
        (lambda x, i: np.int8(1) + 5 * i, OverflowError),
        (lambda x, i: x[-i - 2], IndexError),
    ],
)
def test_errors_are_pythons(step, error):
    def function(x):
        s = 0.0
        for i in range(len(x)):
            s += step(x, i)
        return s

    with pytest.raises(error):
        frit.jit(function)(X)


def test_an_int_may_outgrow_64_bits():
    @frit.jit
    def fibonacci(counts, n):
        a, b = 0, 1
        for i in range(n):
            a, b = b, a + b
            counts[i % 3] += 1
        return a

    for n in (50, 200, 60):
        agree(fibonacci, np.zeros(3), n)
    assert "64 bits" in " ".join(fibonacci.explain(np.zeros(3), 200).notes)


@pytest.mark.parametrize("shift", [0, 1, 25])
def test_arguments_may_overlap(shift):
    def blend(a, b):
        for i in range(len(a)):
            a[i] += b[i - 1]
            a[: i % 4] = b[: i % 4] * 2

    jitted = frit.jit(blend)
    agree(jitted, X[:25].copy(), Y[:25])
    ours, theirs = X.copy(), X.copy()
    jitted(ours[shift : shift + 25], ours[:25])
    blend(theirs[shift : shift + 25], theirs[:25])
    assert_same(ours, theirs)


def test_a_read_only_array_is_not_written():
    with pytest.raises(ValueError, match="read-only"):
        frit.jit(scatter)(np.broadcast_to(0.0, 50), INTS)


def by_rows(a):
    for i in range(len(a)):
        for j in range(1, len(a)):
            a[i, j] += a[i, j - 1]


def flat_by_rows(a):
    flat, n = a.reshape(-1), len(a)
    for i in range(n):
        for j in range(1, n):
            flat[i * n + j] += flat[i * n + j - 1]


def below_a_row(a):
    for i in range(1, len(a)):
        for j in range(1, len(a)):
            a[i, j] += a[0, j] * a[i, j - 1]


def diagonally(a):
    for i in range(1, len(a)):
        for j in range(1, len(a)):
            a[i, j] += a[i - 1, j] * 0.5 + a[i, j - 1] * 0.5


def wrapping_around(a):
    for i in range(-len(a), len(a)):
        for j in range(1, len(a)):
            a[i, j] += a[i, j - 1] * 0.5


@pytest.mark.parametrize(
    ("function", "count"),
    [(by_rows, 1), (flat_by_rows, 1), (below_a_row, 1), (diagonally, 0), (wrapping_around, 0)],
)
def test_only_independent_trips_run_on_threads(function, count):
    frit.set_num_threads(3)
    assert f"of which {count} on all threads" in natively(function, RNG.random((150, 150))).notes[1]


def test_checks_that_the_extents_decide_are_dropped():
    assert "checks: 0" in natively(diagonally, A).notes
    assert "checks: 1" in natively(scatter, X, INTS).notes


def test_frits_own_arrays_go_in_and_come_out():
    def running(x):
        out = np.zeros_like(x)
        for i in range(len(x)):
            out[i] = out[i - 1] + frit.sigmoid(x[i])
        return out

    got = frit.jit(running)(frit.asarray(X))
    assert type(got) is frit.Array
    assert_same(np.asarray(got), running(X), 1e-14)


def endless(x):
    while x[0] < 2:
        x[1] += 1


def countless(x):
    for i in range(10**17):
        x[1] += i


def endless_on_another_thread(x):
    for i in range(len(x)):
        while i > 40 and x[i] > -1:
            x[i] += 1


def endless_around_arrays(x):
    large = np.ones(100_000) * x[0]
    while large.sum() < 2:
        large = large * 0.5


@pytest.mark.parametrize("function", [endless, countless, endless_on_another_thread, endless_around_arrays])
def test_ctrl_c_stops_a_loop_and_nothing_is_written(function):
    def interrupted():
        frit.set_num_threads(3)
        signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.4)
        x = np.zeros(50)
        with pytest.raises(KeyboardInterrupt):
            frit.jit(function)(x)
        assert not x.any()
        natively(by_rows, A)

    run_forked(interrupted)
