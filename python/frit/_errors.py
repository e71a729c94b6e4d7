"""frit's exceptions. Each is also the exception that NumPy raises for the same mistake."""

import builtins
import dis
import functools
import linecache
import sys
from types import FrameType

import numpy as np


class Error(Exception):
    """Base of every exception that frit raises."""


class ValueError(Error, builtins.ValueError):
    """An argument has the right type and a wrong value."""


class ShapeError(ValueError):
    """Shapes that do not fit the op or each other."""


class ScheduleError(ValueError):
    """A schedule that would break a dependence, cannot be turned into code, or is for another kernel."""


class AxisError(ValueError, np.exceptions.AxisError):
    """An axis number out of range."""


class FileNotFoundError(ValueError, builtins.FileNotFoundError):
    """A path that names nothing."""


class TypeError(Error, builtins.TypeError):
    """An object or a dtype that the op does not take."""


class IndexError(Error, builtins.IndexError):
    """An index out of range."""


class OverflowError(Error, builtins.OverflowError):
    """A Python integer that does not fit the dtype it must take."""


class ZeroDivisionError(Error, builtins.ZeroDivisionError):
    """Weights that sum to zero."""


class MemoryError(Error, builtins.MemoryError):
    """An allocation failed."""


class BufferError(Error, builtins.BufferError):
    """An array cannot be exported as a DLPack consumer asks."""


class DeviceError(Error, RuntimeError):
    """A GPU, or a library that frit needs for it, is missing or has failed."""


class InternalError(Error, RuntimeError):
    """A bug in frit."""


class TraceError(TypeError):
    """Python code did something that a compiled function cannot repeat on later calls."""


class UnsupportedError(TypeError, NotImplementedError):
    """Something that NumPy or the array API offers and frit does not."""


class ConversionError(TraceError):
    """NumPy asked for the elements of a traced array, as it does for `table[ids]`."""


class CapturedWriteError(UnsupportedError):
    """A traced value is to be written into an array from outside the arguments."""


class UnsupportedNameError(UnsupportedError, AttributeError):
    """A function or method that frit does not offer. `hasattr` gives False for it."""


@functools.lru_cache(maxsize=1024)
def is_array_library(module_name: object) -> bool:
    return str(module_name).partition(".")[0] in ("array_api_compat", "einops", "frit", "numpy", "scipy")


def is_frit(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] == "frit"


def _user_frame() -> tuple[FrameType, int]:
    frame, depth = sys._getframe(1), 0
    while frame.f_back and is_array_library(frame.f_globals.get("__name__")):
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def is_assigning() -> bool:
    """Whether the user's code is in the store of a statement `x[key] = value`."""
    frame, _ = _user_frame()
    return dis.opname[frame.f_code.co_code[frame.f_lasti]] == "STORE_SUBSCR"


def user_stacklevel() -> int:
    """The `stacklevel` at which a warning from the caller points into the user's code."""
    return _user_frame()[1]


def at_user_line(message: str) -> str:
    """The message, followed by the innermost line on the stack outside frit and the array libraries."""
    frame, _ = _user_frame()
    file, line = frame.f_code.co_filename, frame.f_lineno
    return f"{message}\n  at {file}:{line}: {linecache.getline(file, line).strip()}".rstrip(": ")


def unsupported(what: str, way_out: str) -> UnsupportedError:
    return UnsupportedError(at_user_line(f"{what} is not supported; {way_out}"))
