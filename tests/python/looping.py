"""Comparing a function that has loops with itself in plain Python, and asking what became of its loops."""

import copy
import warnings

import numpy as np

import frit

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=50), RNG.normal(size=50)
A = RNG.normal(size=(30, 30))
INTS = RNG.integers(0, 50, 50)


def assert_same(got, want, tolerance=0):
    """Types too: a Python float is no `np.float64`."""
    assert type(got) is type(want)
    if isinstance(want, tuple | list):
        for one, expected in zip(got, want, strict=True):
            assert_same(one, expected, tolerance)
    elif isinstance(want, np.ndarray | np.generic | float):
        assert (np.shape(got), np.asarray(got).dtype) == (np.shape(want), np.asarray(want).dtype)
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)
    else:
        assert got == want


def agree(jitted, *args, tolerance=0):
    ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        want = jitted.__wrapped__(*theirs)
    assert_same(jitted(*ours), want, tolerance)
    assert_same(ours, theirs, tolerance)


def agrees(function, *args, tolerance=0):
    jitted = frit.jit(function)
    for _ in range(2):
        agree(jitted, *args, tolerance=tolerance)
    return jitted


def routines(report):
    return [kernel for kernel in report.kernels if not kernel.schedule.sections]


def natively(function, *args, tolerance=0):
    """Checks that the function's one loop is a routine, in a first call and a replay. Gives its report."""
    report = agrees(function, *args, tolerance=tolerance).explain(*args)
    assert not [note for note in report.notes if "loop" in note or "plain" in note]
    (routine,) = routines(report)
    return routine


def compiles_in(call):
    def count():
        info = frit.cache_info()
        return info.compiles + info.disk_hits

    before = count()
    call()
    return count() - before
