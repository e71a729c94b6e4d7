"""Tracing: running Python code on stand-ins for arrays, to record what it computes as a graph."""

from __future__ import annotations

import contextlib
import enum
import functools
import sys
import threading
import weakref
import zlib
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple, NoReturn

import numpy as np

from frit import _core, _errors
from frit._array import Array
from frit._base import dtypes, strided
from frit._base.strided import Memory
from frit._base.types import DType, NumpyArray, Shape
from frit._tracing.placement import Placement
from frit._tracing.storage import Shared, Step, Storage, Window
from frit._tracing.tape import Recorded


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
        return apparent_class(self, np.generic if self.dtype == dtypes.bfloat16 else self.dtype.type)


def apparent_class(x: object, kind: type) -> type:
    """The `__class__` that `isinstance` falls back on. Libraries that dispatch on arrays get the real one."""
    asker = sys._getframe(2).f_globals.get("__name__")
    return type(x) if _errors.is_array_library(asker) else kind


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
        is_conversion = purpose == "converting to a NumPy array" or _errors.is_assigning()
        way_out = _CONVERSION_WAY_OUT if is_conversion else _USUAL_WAY_OUT
        raise (_errors.ConversionError if is_conversion else _errors.TraceError)(
            _errors.at_user_line(
                f"{purpose} needs the elements of a traced {self.dtype} array of shape {self.shape}, which "
                f"are not known while the function is traced. {way_out}"
            )
        )


def value_of(x: Tracer) -> _core.Value:
    if x._trace is not _state.trace:
        raise escaped_error()
    storage = x._window.storage
    if storage.is_in_doubt:
        raise doubt_error("this array")
    storage.last_read = x._trace.writes
    return x._window.read(x._trace.shared)


def doubt_error(what: str) -> _errors.TraceError:
    return _errors.TraceError(
        _errors.at_user_line(
            f"{what} may share memory with one that has been written to, through reshape, ravel, diagonal or "
            "the like, and tracing cannot follow that write. Take .copy() of the reshaped array to keep the "
            "two apart, or of the array before reshaping it to get a view."
        )
    )


def escaped_error() -> _errors.TraceError:
    return _errors.TraceError(
        _errors.at_user_line(
            "a traced array escaped from the jitted function that made it, and was used after that call or "
            "on another thread. Return it from the function instead of storing it."
        )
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
    current().checks.append((value_of(condition), functools.partial(error, _errors.at_user_line(message))))


def _checksum(array: Memory) -> int:
    """Zero on a GPU, where NumPy cannot write, and frit refuses to while tracing."""
    distinct = strided.distinct_elements(array)
    if not isinstance(distinct, np.ndarray):
        return 0
    return zlib.crc32(np.ascontiguousarray(distinct.ravel(order="K")).view(np.uint8).data)


class _Capture(NamedTuple):
    array: Memory
    value: _core.Value
    checksum: int
    owner: Recorded | None


class Borrowed(NamedTuple):
    """A captured array that takes writes as an argument does."""

    name: str
    #: Among the captured arrays.
    position: int
    storage: Storage
    memory: Memory


class Contents:
    """The elements that an array had, for a guard to watch."""

    def __init__(self, array: Memory) -> None:
        self._array, self._bytes = array, strided.on_host(array).tobytes()

    @property
    def are_unchanged(self) -> bool:
        return strided.on_host(self._array).tobytes() == self._bytes


class Trace:
    """The graph of one call, whose inputs are the array arguments and then the captured arrays."""

    def __init__(self, device: str | None) -> None:
        self.graph = _core.Graph()
        self.placement = Placement(device)
        self.shared: Shared = {}
        #: The axis and the pieces of each value that an assignment has spliced together.
        self.splices: dict[_core.Value, tuple[int, list[_core.Value]]] = {}
        self.writes = 0
        self.checks: list[tuple[_core.Value, Callable[[], Exception]]] = []
        self.contents: list[Contents] = []
        self.borrowed: list[Borrowed] = []
        self._captures: dict[tuple[Any, ...], _Capture] = {}
        self._copies: dict[tuple[Any, ...], NumpyArray] = {}

    def capture(self, array: Memory, owner: Recorded | None = None) -> Tracer:
        """Makes an array from outside the arguments an input, to be read at every call.

        `owner` is the array over this memory, if an eager differentiation is recording it.
        """
        place = (*strided.layout(array), id(owner))
        known = self._captures.get(place)
        if known is None:
            self.placement.add_captured(array)
            value = self.graph.input(f"captured{len(self._captures)}", array)
            known = self._captures[place] = _Capture(array, value, _checksum(array), owner)
        elif array.size * array.dtype.itemsize <= _RECHECKED_BYTES:
            _check_unchanged(known)
        return Tracer(known.value, Role.BORROWED)

    def borrow(self, name: str, array: Memory, is_writable: bool) -> Tracer:
        """The one tracer for a captured array. Any other way to its memory is another input."""
        self.placement.add_captured(array)
        position, value = len(self._captures), self.graph.input(name, array)
        self._captures[position,] = _Capture(array, value, _checksum(array), None)
        tracer = Tracer(value, Role.ARGUMENT if is_writable else Role.BORROWED)
        tracer._window.strides = strided.strides_of(array)
        self.borrowed.append(Borrowed(name, position, tracer._window.storage, array))
        return tracer

    def captured_value(self, array: Memory) -> _core.Value | None:
        known = self._captures.get((*strided.layout(array), id(None)))
        return None if known is None else known.value

    def capture_copy(self, array: NumpyArray) -> Tracer:
        """Makes an input of the present elements."""
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._copies:
            self._copies[key] = np.array(array, order="C")
        return self.capture(self._copies[key])

    def depend_on(self, array: Memory) -> None:
        """Notes that the graph holds only for the present elements of an array from outside."""
        self.contents.append(Contents(array))

    def outside_memory(self) -> list[Memory]:
        """The captured arrays that are neither borrowed nor the trace's own copies."""
        own, borrowed = set(map(id, self._copies.values())), {each.position for each in self.borrowed}
        arrays = (each.array for i, each in enumerate(self._captures.values()) if i not in borrowed)
        return [array for array in arrays if id(array) not in own]

    def captured_arrays(self) -> tuple[Memory | Recorded, ...]:
        for capture in self._captures.values():
            _check_unchanged(capture)
        return tuple(each.array if each.owner is None else each.owner for each in self._captures.values())


#: A captured array is checked for writes when tracing ends, and up to this size at each use too, which also
#: catches a write that is undone later.
_RECHECKED_BYTES = 1 << 20


def _check_unchanged(capture: _Capture) -> None:
    array = capture.array
    if _checksum(array) != capture.checksum:
        raise _errors.TraceError(
            _errors.at_user_line(
                f"a NumPy {array.dtype} array of shape {array.shape} was written to after it met a traced "
                "value, but the compiled function reads it only once tracing is over. Use a copy of it."
            )
        )


class _State(threading.local):
    trace: Trace | None = None


_state = _State()


def is_tracing() -> bool:
    return _state.trace is not None


def current() -> Trace:
    if _state.trace is None:
        raise escaped_error()
    return _state.trace


@contextlib.contextmanager
def tracing(device: str | None) -> Iterator[Trace]:
    outer, trace = _state.trace, Trace(device)
    _state.trace = trace
    _core.set_tracing(True)
    try:
        yield trace
    finally:
        _state.trace = outer
        _core.set_tracing(outer is not None)


def constant(op: str, number: float | np.generic, dtype: DType, shape: Shape = ()) -> _core.Value:
    """A Python number or a NumPy scalar in the dtype, converted as NumPy converts it."""
    return current().graph.full(shape, as_scalar(op, number, dtype), dtype)


def as_scalar(op: str, number: float | np.generic, dtype: DType) -> np.generic:
    """A NumPy scalar whose cast to the dtype is what NumPy makes of the number."""
    if isinstance(number, np.generic):
        dtypes.as_dtype(op, number.dtype)
        return number
    if not isinstance(number, int | float):
        raise _errors.TypeError(f"{op}: expected a number, not {type(number).__name__}")
    try:
        return np.float64(number) if dtype in dtypes.FLOATS else dtype.type(number)
    except (OverflowError, ValueError):
        raise _errors.OverflowError(
            f"{op}: the Python {type(number).__name__} {number} is out of bounds for {dtype}; "
            "convert the array to a wider dtype"
        ) from None
