"""`Tracer`, the stand-in for an array on which a traced function runs. Its ops add nodes to the graph."""

from __future__ import annotations

import enum
import functools
import weakref
from collections.abc import Callable, Hashable
from typing import Any, NoReturn

import numpy as np

from frit import _core, _errors, _frames
from frit._array import Array
from frit._base import dtypes, strided
from frit._base.types import DType, Shape
from frit._tracing.storage import Step, Window
from frit._tracing.trace import Trace, current, escaped_error, state


class Role(enum.Enum):
    """What a traced value would be in plain NumPy, which decides how it promotes and what a write does."""

    TEMPORARY = enum.auto()  # An array that the function made. A view has the role of its base.
    ARGUMENT = enum.auto()
    BORROWED = enum.auto()  # A captured array or a variable of `grad`, which cannot be written.
    SCALAR = enum.auto()  # A NumPy scalar, which is immutable.
    PYTHON_FLOAT = enum.auto()  # Known only at run time, and weakly typed.


_USUAL_WAY_OUT = (
    "Choose between values with frit.where, pass what steers the code as a Python value or in "
    "static_argnames, or return the array and use it outside jit."
)


_CONVERSION_WAY_OUT = (
    "For table[ids] on a captured table, write frit.asarray(table)[ids]. An array to assign into must be "
    "an argument, or be made in the function by np.zeros(...), np.array(...) or the like. Write "
    "np.asarray(...) in full, not a name imported from numpy, and call libraries that need an ndarray "
    "outside jit."
)


class Local(Array):
    """An array that belongs to one trace. The slots are all here so that a `Made` can become a `Tracer`."""

    __slots__ = ("_family", "_redo", "_role", "_trace", "_window")
    _family: list[weakref.ref[Any]]
    _redo: Callable[[], Any] | None
    _role: Role
    _trace: Trace
    _window: Window

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        is_scalar = type(self) is Tracer and self._role is Role.SCALAR
        if not is_scalar:
            return apparent_class(self, np.ndarray)
        # The C code of ml_dtypes believes `isinstance`, and would read this object's memory as a number.
        return apparent_class(self, np.generic if dtypes.is_bfloat16(self.dtype) else self.dtype.type)


class Masked:
    """The base of the stand-in for `x[mask]`, which is traced but no `Array`, since it has no known shape."""

    __slots__ = ()


def apparent_class(x: object, kind: type) -> type:
    """The `__class__` that `isinstance` falls back on. Libraries that dispatch on arrays get the real one."""
    return type(x) if _frames.is_in_array_library(2) else kind


class Tracer(Local):
    """An `Array` whose elements are not known yet."""

    __slots__ = ()

    def __init__(self, value: _core.Value, role: Role | None = None) -> None:
        self._trace = current()
        self._window = Window.onto(value)
        self._role = role or (Role.TEMPORARY if value.shape else Role.SCALAR)

    @property
    def dtype(self) -> DType:
        return self._window.value.dtype

    @property
    def shape(self) -> Shape:
        return self._window.value.shape

    @property
    def device(self) -> str:
        return self._trace.placement.device

    def __repr__(self) -> str:
        return f"Array(<traced>, shape={self.shape}, dtype={self.dtype})"

    __str__ = __repr__

    def _elements(self, purpose: str) -> NoReturn:
        value_of(self)
        is_conversion = purpose == "converting to a NumPy array" or _frames.is_assigning()
        way_out = _CONVERSION_WAY_OUT if is_conversion else _USUAL_WAY_OUT
        raise (_errors.ConversionError if is_conversion else _errors.TraceError).at_user_line(
            f"{purpose} needs the elements of a traced {self.dtype} array of shape {self.shape}, which "
            f"are not known while the function is traced. {way_out}"
        )


def value_of(x: Tracer) -> _core.Value:
    if x._trace is not state.trace:
        raise escaped_error()
    storage = x._window.storage
    if storage.is_in_doubt:
        raise doubt_error("this array")
    storage.last_read = x._trace.writes
    return x._window.read(x._trace.shared)


def doubt_error(what: str) -> _errors.TraceError:
    return _errors.TraceError.at_user_line(
        f"{what} may share memory with one that has been written to, through reshape, ravel, diagonal or "
        "the like, and tracing cannot follow that write. Take .copy() of the reshaped array to keep the "
        "two apart, or of the array before reshaping it to get a view."
    )


def view(base: Tracer, step: Step, strides: Shape | None) -> Tracer:
    """A traced value that in NumPy shares the memory of `base`."""
    value_of(base)
    window = base._window.further(step, strides, base._trace.shared)
    if base._role in (Role.SCALAR, Role.PYTHON_FLOAT):
        return Tracer(window.value)
    result = Tracer(window.value, base._role)
    result._window = window
    return result


def possible_view(base: Tracer, value: _core.Value) -> Tracer:
    """A value that in NumPy may share the memory of `base`. A write to one makes the other unusable."""
    if base._role in (Role.SCALAR, Role.PYTHON_FLOAT):
        return Tracer(value)
    result = Tracer(value, Role.BORROWED if base._role is Role.BORROWED else Role.TEMPORARY)
    base._window.storage.add_twin(result._window.storage)
    return result


def in_row_major_order(x: Tracer) -> Tracer:
    """Notes the layout that a new array has in NumPy."""
    x._window.strides = strided.row_major_strides(x.shape, x.itemsize)
    return x


def share(x: Tracer, key: Hashable) -> None:
    """Gives a new array the value of an earlier one that was made in the same way."""
    value = value_of(x)
    if not x._window.steps:
        x._window.storage.value = x._trace.shared.setdefault(key, value)


def raise_if(condition: Any, error: type[Exception], message: str) -> None:
    """Makes each call raise the error if the traced bool is true."""
    current().checks.append((value_of(condition), functools.partial(error, _frames.with_user_line(message))))
