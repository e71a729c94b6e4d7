"""`Tracer`, the stand-in for an array on which a traced function runs. Its ops add nodes to the graph."""

from __future__ import annotations

import enum
import functools
import weakref
from collections.abc import Callable, Hashable
from typing import Any, NoReturn

from frit import _core, _errors, _frames
from frit._array import Array
from frit._base import strided
from frit._base.types import DType, Shape
from frit._tracing.storage import Step, Window
from frit._tracing.trace import Trace, Untraceable, current, escaped_error, state


class Role(enum.Enum):
    """What a traced value would be in plain NumPy, which decides how it promotes and what a write does."""

    TEMPORARY = enum.auto()  # An array that the function made. A view has the role of its base.
    ARGUMENT = enum.auto()  # An array from outside the function.
    BORROWED = enum.auto()  # A constant or a variable of `grad`, which cannot be written.
    SCALAR = enum.auto()  # A NumPy scalar, which is immutable.
    PYTHON_FLOAT = enum.auto()  # Known only at run time, and weakly typed.


class Local(Array):
    """An array that belongs to one trace. The slots are all here so that a `Known` can become a `Tracer`."""

    __slots__ = ("_again", "_family", "_held", "_making", "_role", "_trace", "_window")
    _again: Callable[[], Tracer] | None
    _family: list[weakref.ref[Any]]
    #: What the recorder knows of an array that the user's function holds.
    _held: Any
    _making: Any
    _role: Role
    _trace: Trace
    _window: Window


class Masked:
    """The base of the stand-in for `x[mask]`, which is traced but no `Array`, since it has no known shape."""

    __slots__ = ()


def is_traced(x: Any) -> bool:
    return isinstance(x, Tracer | Masked)


class Tracer(Local):
    """An `Array` whose elements are not known yet."""

    __slots__ = ()

    def __init__(self, value: _core.Value, role: Role | None = None) -> None:
        self._trace = current()
        self._window = Window.onto(value, self._trace.graph)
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
        raise _errors.TraceError.at_user_line(
            f"{purpose} needs the elements of a traced {self.dtype} array of shape {self.shape}"
        )


def value_of(x: Tracer) -> _core.Value:
    if x._trace is not state.trace:
        raise escaped_error()
    storage = x._window.storage
    if storage.graph is not x._trace.graph:
        x._trace.feed(storage)
    if storage.is_in_doubt:
        raise doubt()
    storage.note_read(x._trace.writes)
    return x._window.read(x._trace.shared)


def doubt() -> Untraceable:
    return Untraceable(
        "it writes into an array that may share memory with another through reshape, ravel, diagonal or the "
        "like. A .copy() of the reshaped array keeps the two apart"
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


def laid_out_as(value: _core.Value, model: Any) -> Tracer:
    """A new array whose axes lie in memory in the order of those of `model`, if that is known."""
    result = Tracer(value)
    strides = model._window.strides if isinstance(model, Tracer) else None
    if strides is not None and all(strides):
        result._window.strides = strided.strides_in_order(
            result.shape, strided.order_of(strides), result.itemsize
        )
    return result


def memory_order(x: Tracer) -> Shape | None:
    """How to store a new array: its axes from the slowest to the fastest, or None for row-major.

    It follows NumPy where its layout is known. The copy of a view is row-major.
    """
    strides = x._window.strides
    if strides is None or x._window.steps or not all(strides):
        return None
    order = strided.order_of(strides)
    long = [axis for axis in order if x.shape[axis] > 1]
    return None if long == sorted(long) else order


def share(x: Tracer, key: Hashable) -> None:
    """Gives a new array the value of an earlier one that was made in the same way."""
    value = value_of(x)
    if not x._window.steps:
        x._window.storage.value = x._trace.shared.setdefault(key, value)


def raise_if(condition: Any, error: type[Exception], message: str) -> None:
    """Makes each call raise the error if the traced bool is true."""
    current().checks.append((value_of(condition), functools.partial(error, _frames.with_user_line(message))))
