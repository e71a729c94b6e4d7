"""frit's exceptions. Each is also the exception that NumPy raises for the same mistake."""

import builtins
from typing import Self

import numpy as np

from frit import _frames


class Error(Exception):
    """Base of every exception that frit raises."""

    @classmethod
    def at_user_line(cls, message: str) -> Self:
        """An error whose message ends with the line of the user's code that led to it."""
        return cls(_frames.with_user_line(message))


class ValueError(Error, builtins.ValueError):
    """An argument has the right type and a wrong value."""


class ShapeError(ValueError):
    """Shapes that do not fit the op or each other."""


class ScheduleError(ValueError):
    """A schedule that would break a dependence, cannot be turned into code, or is for another kernel."""


class LimitError(ValueError):
    """A job beyond one of frit's stated limits."""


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


class CopyError(ValueError, BufferError):
    """`copy=False` where only a copy will do. The array API standard names both bases for that."""


class DeviceError(Error, RuntimeError):
    """An accelerator, or a library that frit needs for it, is missing or has failed."""


class InternalError(Error, RuntimeError):
    """A bug in frit."""


class TraceError(TypeError):
    """Something needs the elements of an array, and would lose its gradient by taking them."""


class UnsupportedError(TypeError, NotImplementedError):
    """Something that NumPy or the array API offers and frit does not."""


class UnsupportedDeviceError(UnsupportedError, BufferError):
    """A DLPack producer whose memory frit cannot read."""


class UnsupportedOnDeviceError(UnsupportedError):
    """An op or a dtype that the chosen device lacks, though others have it."""


class UnsupportedValueError(UnsupportedError, ValueError):
    """Elements, met at run time, for which NumPy has a result and the compiled program has none."""


class UnsupportedNameError(UnsupportedError, AttributeError):
    """A function or method that frit does not offer. `hasattr` gives False for it."""


def unsupported(what: str, way_out: str) -> UnsupportedError:
    return UnsupportedError.at_user_line(f"{what} is not supported; {way_out}")
