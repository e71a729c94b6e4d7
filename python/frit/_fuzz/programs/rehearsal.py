"""Runs a program in plain NumPy with a limit on its work, to learn whether it is worth comparing."""

import sys
import warnings
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from frit._fuzz.programs.program import Program

#: Enough for one short loop along a large array.
MOST_LINES = 70_000


class _TooLong(BaseException):
    """No `except` of a program catches it."""


class Rehearsal(NamedTuple):
    raises: bool
    #: Whether all arrays stayed finite. Those full of NaNs would hide a wrong result.
    is_finite: bool


def rehearse(program: Program, most_lines: int = MOST_LINES) -> Rehearsal | None:
    """None if the text defines no functions, or if a call runs more lines than that."""
    lines_run = 0
    arrays: list[Any] = []

    def count(frame: FrameType, event: str, _argument: object) -> Any:
        nonlocal lines_run
        lines_run += event == "line"
        if lines_run > most_lines:
            raise _TooLong
        return count if frame.f_globals.get("f") is function else None

    def place(_name: str, values: Any) -> Any:
        arrays.append(values)
        return values

    try:
        function, arguments = program.functions()
    except (SyntaxError, NameError):
        return None
    raises, tracer = False, sys.gettrace()
    for call in program.calls:
        made = arguments(place, *call)
        lines_run = 0
        with warnings.catch_warnings(action="ignore"):
            sys.settrace(count)
            try:
                function(*made)
            except _TooLong:
                return None
            except Exception:
                raises = True
            finally:
                sys.settrace(tracer)
    return Rehearsal(raises, all(np.isfinite(x).all() for x in arrays))
