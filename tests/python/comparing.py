"""Comparing a traced function with itself in plain NumPy, in its results and in what it does to arguments."""

import copy
import functools
import re
import warnings

import numpy as np
import pytest

import frit
from checks import FLOATS, check
from frit import _errors
from frit._testing import interpret


def interpreted(fn):
    """Like `frit.jit`, through the reference interpreter, which compiles nothing."""
    return functools.partial(interpret, fn)


def assert_alike(got, want, roundings=0):
    """With `roundings`, floats may differ by that many roundings of the largest finite element."""
    if isinstance(want, dict):
        assert list(got) == list(want)
        got, want = list(got.values()), list(want.values())
    if isinstance(want, tuple | list):
        for one, expected in zip(got, want, strict=True):
            assert_alike(one, expected, roundings)
    elif not isinstance(want, np.ndarray | np.generic):
        assert got == want
    elif roundings and want.dtype in FLOATS:
        scale = np.abs(np.asarray(want)[np.isfinite(want)]).max(initial=0)
        error = roundings * float(np.finfo(want.dtype).eps) * float(scale)
        np.testing.assert_allclose(np.asarray(got), want, rtol=0, atol=error, strict=True)
    else:
        check(got, want)


def compare(fn, *args, mode=interpreted, roundings=0):
    ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        want = fn(*theirs)
    assert_alike(mode(fn)(*ours), want, roundings)
    assert_alike(ours, theirs, roundings)


def scenario(story):
    """`story(jit)` yields what it observes, which must be the same with `jit` as without."""

    def test():
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*compiled again")
            got, want = ([np.copy(x) for x in story(jit)] for jit in (frit.jit, lambda f: f))
        assert_alike(got, want, roundings=4)

    return test


def assert_refused(kind, pattern, fn, *args, mode=frit.jit):
    with pytest.raises(kind, match=pattern) as raised:
        mode(fn)(*args)
    assert isinstance(raised.value, frit.Error)
    return str(raised.value)


def outcome(fn, *args):
    """The result or the built-in class of the exception, and the arguments afterwards."""
    args = copy.deepcopy(args)
    try:
        with warnings.catch_warnings(action="ignore"):
            return fn(*args), args
    except _errors.UnsupportedOnDeviceError:
        raise
    except Exception as error:
        return next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins"), args


def notes(fn, *args):
    """What `explain` says of the code that does not become part of a program."""
    return "\n".join((fn if hasattr(fn, "explain") else frit.jit(fn)).explain(*args).notes)


def assert_left_to_numpy(pattern, fn, *args):
    """The jitted function does what the plain one does, and `explain` says what it leaves to NumPy."""
    jitted = frit.jit(fn)
    for _ in range(2):
        assert_alike(outcome(jitted, *args), outcome(fn, *args), roundings=8)
    assert re.search(pattern, notes(fn, *args)), notes(fn, *args)


def count_lookups():
    """How often this process has needed a kernel's machine code. It grows with each new program."""
    info = frit.cache_info()
    return info.hits + info.compiles + info.disk_hits


def count_recordings(jitted):
    return sum(root.tree.branches for root in jitted._policy.roots.values())
