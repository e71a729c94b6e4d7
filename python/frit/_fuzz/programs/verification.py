"""Compares a jitted function with the plain one, call by call."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from frit import _errors
from frit._array import Array
from frit._base import checks, runtime
from frit._base.types import NumpyArray
from frit._fuzz.intervals import Mismatch
from frit._fuzz.programs.program import Call
from frit._fuzz.verification import Tally, copy_to_host
from frit._jit import jitted

#: The one array that takes inexact results. It is a sum of some thousands of positive terms at most, each
#: perhaps in float32 and off by a few ulp.
_INEXACT, _TOLERANCE = "rough", 1e-4
_INTERNAL_ERROR = ".*an internal error of frit"


class _Outcome(NamedTuple):
    results: Any
    error: Exception | None
    #: All of each array that the arguments are views of.
    memory: dict[str, Any]


def _run(
    function: Callable[..., Any], arguments: Callable[..., list[Any]], call: Call, device: str | None
) -> _Outcome:
    """Without a device, the arguments are NumPy's arrays."""
    memory: dict[str, Any] = {}

    def place(name: str, values: NumpyArray) -> Any:
        memory[name] = values if device is None else Array._over(values).to_device(device)
        return memory[name]

    made, results, error = arguments(place, *call), None, None
    with warnings.catch_warnings(record=True, action="ignore") as caught:
        # For a user, frit gets over a fault of its own by running the plain function.
        warnings.filterwarnings("always", _INTERNAL_ERROR)
        try:
            results = function(*made)
        except (_errors.UnsupportedOnDeviceError, _errors.InternalError):
            raise
        except Exception as raised:
            error = raised
    if caught:
        raise Mismatch("an internal error", str(caught[0].message))
    return _Outcome(results, error, memory)


def _ending(error: Exception | None) -> str:
    """frit's errors and NumPy's are both subclasses of Python's, and that is what a caller catches."""
    if error is None:
        return "returns"
    return f"raises {next(each for each in type(error).__mro__ if each.__module__ == 'builtins').__name__}"


def _compare_elements(name: str, got: NumpyArray, want: NumpyArray, tolerance: float) -> None:
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        forms = f"{got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
        raise Mismatch("a wrong dtype or shape", f"{name} is {forms}")
    right = got == want
    if want.dtype.kind == "f":
        right &= np.signbit(got) == np.signbit(want)
        right |= np.isnan(got) & np.isnan(want)
        if tolerance:
            right |= np.isclose(got, want, rtol=tolerance, atol=0)
    if not right.all():
        first = tuple(map(int, np.argwhere(~right)[0]))
        place = f" at {list(first)}, the first of {np.count_nonzero(~right)}" if first else ""
        raise Mismatch("a wrong value", f"{name} has {got[first]!s} for {want[first]!s}{place}")


def _compare(name: str, got: Any, want: Any, tolerance: float = 0) -> None:
    if type(got) is not type(want):
        kinds = (f"{type(x).__module__}.{type(x).__name__}".removeprefix("builtins.") for x in (got, want))
        raise Mismatch("a wrong type", f"{name} is a {', not a '.join(kinds)}")
    if isinstance(want, dict):
        _compare(name, list(got.items()), list(want.items()))
    elif isinstance(want, list | tuple):
        if len(got) != len(want):
            raise Mismatch("a wrong value", f"{name} has {len(got)} items, not {len(want)}")
        for i, pair in enumerate(zip(got, want, strict=True)):
            _compare(f"{name}[{i}]", *pair)
    elif isinstance(want, float | np.generic | np.ndarray | Array):
        _compare_elements(name, copy_to_host(got), copy_to_host(want), tolerance)
    elif got != want:
        raise Mismatch("a wrong value", f"{name} is {got!r}, not {want!r}")


def verify_program(
    function: Callable[..., Any],
    arguments: Callable[..., list[Any]],
    calls: Sequence[Call],
    device: str = checks.CPU,
    threads: int = 1,
) -> Tally:
    """Raises `Mismatch` unless one jitted `function` does what the plain one does, on each of the calls.

    `arguments(place, *call)` makes a call's arguments from the arrays that `place(name, values)` gives it.
    For an accelerator those are `Array`s, and the plain function gets ones on the CPU.
    """
    compiled, tally, before = jitted.jit(function), Tally(), runtime.get_num_threads()
    here, there = (None, None) if device == checks.CPU else (checks.CPU, device)
    runtime.set_num_threads(threads)
    try:
        for number, call in enumerate(calls, 1):
            want, got = _run(function, arguments, call, here), _run(compiled, arguments, call, there)
            ending = _ending(want.error)
            if _ending(got.error) != ending:
                detail = f"call {number} {_ending(got.error)}, and the plain one {ending}"
                raise Mismatch("a wrong exception", f"{detail}: {got.error or want.error}") from got.error
            tally["calls", ending] += 1
            if want.error is None:  # Otherwise an argument may be in any earlier state.
                _compare(f"in call {number}, result", got.results, want.results)
                for name, memory in want.memory.items():
                    tolerance = _TOLERANCE if name == _INEXACT else 0
                    _compare(
                        f"after call {number}, the memory of {name}", got.memory[name], memory, tolerance
                    )
    finally:
        runtime.set_num_threads(before)
    return tally
