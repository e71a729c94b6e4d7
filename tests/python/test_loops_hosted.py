"""Loops that are no routine: the host drives those around large arrays, and CPython runs the rest."""

import contextlib
import functools
import inspect
import traceback
import weakref

import numpy as np
import pytest

import frit
from looping import RNG, X, agree, assert_same, compiles_in, routines

GRID = RNG.random((150, 150))


def heat(u, steps):
    for _ in range(steps):
        u[1:-1, 1:-1] += 0.1 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])


def test_a_time_stepper_is_compiled_once():
    jitted, once = frit.jit(heat), frit.jit(heat).explain(GRID, 1)
    report = jitted.explain(GRID, 10**9)
    assert (len(report.kernels), report.notes) == (len(once.kernels), [])
    agree(jitted, GRID, 20)
    assert compiles_in(lambda: [agree(jitted, GRID, steps) for steps in (21, 3, 0, 100)]) == 0


def test_an_iteration_runs_to_a_tolerance():
    @frit.jit
    def relax(u, tolerance):
        sweeps = 0
        while True:
            new = u.copy()
            new[1:-1] = 0.25 * (u[2:] + u[:-2]) + 0.4 * u[1:-1]
            change, u, sweeps = np.abs(new - u).max(), new, sweeps + 1
            if change < tolerance:
                return u, sweeps

    for tolerance in (1e-1, 1e-3, 1e-5):
        agree(relax, GRID, tolerance)
    assert compiles_in(lambda: agree(relax, GRID, 1e-7)) == 0
    assert not any("plain" in note for note in relax.explain(GRID, 1e-7).notes)


@pytest.mark.parametrize("steps", [17, 24, 25, 61])
def test_pointwise_trips_fuse_with_each_other(steps):
    @frit.jit
    def logistic(x):
        for i in range(steps):
            x = (3 + i / 100) * x * (1 - x)
        return x

    agree(logistic, GRID)
    assert max(kernel.ops.count("subtract") for kernel in logistic.explain(GRID).kernels) == 8


def test_an_inner_loop_of_a_driven_one_is_a_routine():
    @frit.jit
    def sweeps(u):
        for t in range(20):
            u *= 0.5
            for i in range(1, len(u)):
                u[i, t] += u[i - 1, t]

    agree(sweeps, GRID)
    assert routines(sweeps.explain(GRID))


def test_a_driven_loop_keeps_only_the_latest_arrays():
    alive, most = weakref.WeakValueDictionary(), []

    @frit.jit
    def steps(x, note):
        for _ in range(100):
            x = x + 1
            note(x)
        return x

    note = functools.lru_cache(maxsize=0)(lambda x: (alive.setdefault(len(most), x), most.append(len(alive))))
    assert_same(steps(GRID, note), GRID + 100, 1e-13)
    assert (len(most), max(most) <= 3) == (100, True)


def with_a_list(x):
    kept = []
    for v in x:
        if v > 0:
            kept.append(v)  # noqa: PERF401
    return np.array(kept) * 2


def with_a_dict(x):
    counts = {}
    for i, v in enumerate(x):
        counts[int(v)] = counts.get(int(v), 0) + 1
        if i > 40:
            break
    return sorted(counts.items()), i


def with_a_comprehension(x):
    return np.array([x[i] * j for i in range(len(x)) for j in range(i % 3) if x[i] > 0])


def with_a_growing_array(x):
    y = x[:1]
    while len(y) < 60:
        y = np.append(y, y[-1] * 0.5)
    return y


def with_handlers(x):
    s, log = 0, []
    for i in range(60):
        try:
            with contextlib.suppress(ZeroDivisionError):
                s += x[i] + 1 // (i % 7)
        except IndexError:
            log.append(i)
            if i > 55:
                break
            continue
        finally:
            s += 1
    return s, log


def within_a_handler(x):
    s = 0
    try:
        for i in range(60):
            s += x[i]
    except IndexError:
        return s, i
    return None


def returning_from_a_with(x):
    for i in range(len(x)):
        with np.errstate(all="ignore"):
            if np.sort(x[: i + 1])[0] < -1:
                return i
    return None


def over_a_generator(x):
    def halves():
        for i in range(3000):
            yield x[i % 50] / 2

    s = 0.0
    for v in halves():
        s += v
    return s


def with_cells(x):
    scale, log = 2, []

    def grow():
        nonlocal scale
        scale += 1

    for v in x:
        grow()
        log.append((lambda: v * scale)())  # noqa: F821
        del v
    return log, scale


def after_an_effect(x):
    log = [print.__call__(end="")]
    for i in range(20_000):
        log.append(x[i % 50])  # noqa: PERF401
    return len(log), log[-1]


@pytest.mark.parametrize(
    "function",
    [
        *(
            with_a_list,
            with_a_dict,
            with_a_comprehension,
            with_a_growing_array,
            with_handlers,
            within_a_handler,
        ),
        *(returning_from_a_with, over_a_generator, with_cells, after_an_effect),
    ],
)
def test_what_cannot_be_rolled_is_still_right(function):
    jitted = frit.jit(function)
    for x in (X, X, -X, X * 3):
        agree(jitted, x)


def test_explain_names_the_line_and_the_reason():
    jitted, first = frit.jit(with_a_list), inspect.getsourcelines(with_a_list)[1]
    for verdict in ("trip by trip", "as plain Python"):
        (note,) = [note for note in jitted.explain(X).notes if "this loop" in note]
        assert note.startswith(f"{__file__}:{first + 2}: this loop runs {verdict}")
        assert f"it changes a list ({__file__}:{first + 4})" in note
        jitted(X)


def test_an_error_in_a_plain_loop_shows_its_line():
    def failing(x):
        log = []
        for i in range(100):
            log.append(x[i])  # noqa: PERF401

    with pytest.raises(IndexError) as raised:
        frit.jit(failing)(X)
    assert traceback.extract_tb(raised.tb)[-1].line.startswith("log.append(x[i])")


def test_the_attributes_of_an_object_change_at_each_trip():
    class Model:
        def __init__(self):
            self.u, self.time, self.history = GRID.copy(), 0.0, []

        def run(self, steps):
            for step in range(steps):
                self.u = self.u * 0.9 + self.time
                self.time += 0.5
                if step % 10 == 0:
                    self.history.append(self.u.max())

    ours, theirs, run = Model(), Model(), frit.jit(Model.run)
    for steps in (30, 45):
        run(ours, steps)
        theirs.run(steps)
    assert_same(list(vars(ours).values()), list(vars(theirs).values()))
