"""The state of one trace: its graph, and the arrays that the function captures from outside."""

from __future__ import annotations

import contextlib
import threading
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from frit import _core, _errors
from frit._base import dtypes, strided
from frit._base.strided import Memory
from frit._base.types import DType, NumpyArray, Shape
from frit._tracing.placement import Placement
from frit._tracing.storage import Shared, Storage, Window
from frit._tracing.tape import Recorded


def escaped_error() -> _errors.TraceError:
    return _errors.TraceError.at_user_line(
        "a traced array escaped from the jitted function that made it, and was used after that call or "
        "on another thread. Return it from the function instead of storing it."
    )


def _checksum(array: Memory) -> int:
    """A checksum that reveals writes during tracing. Zero on a GPU, where nothing can write meanwhile."""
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
    #: Its index among the captured arrays.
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
        self.writes = 0
        self.checks: list[tuple[_core.Value, Callable[[], Exception]]] = []
        self.contents: list[Contents] = []
        self.borrowed: list[Borrowed] = []
        self._captures: dict[tuple[Any, ...], _Capture] = {}
        self._copies: dict[tuple[Any, ...], NumpyArray] = {}

    def capture(self, array: Memory, owner: Recorded | None = None) -> _core.Value:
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
        return known.value

    def borrow(self, name: str, array: Memory) -> Window:
        """Makes a captured array an input that takes writes. An alias of it becomes a separate input."""
        self.placement.add_captured(array)
        position, value = len(self._captures), self.graph.input(name, array)
        self._captures[position,] = _Capture(array, value, _checksum(array), None)
        window = Window.onto(value)
        window.strides = strided.strides_of(array)
        self.borrowed.append(Borrowed(name, position, window.storage, array))
        return window

    def captured_value(self, array: Memory) -> _core.Value | None:
        known = self._captures.get((*strided.layout(array), id(None)))
        return None if known is None else known.value

    def capture_copy(self, array: NumpyArray) -> _core.Value:
        """Captures a copy of the array as it is now, so that later writes to it do not matter."""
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
        raise _errors.TraceError.at_user_line(
            f"a NumPy {array.dtype} array of shape {array.shape} was written to after it met a traced "
            "value, but the compiled function reads it only once tracing is over. Use a copy of it."
        )


class _State(threading.local):
    trace: Trace | None = None


state = _State()


def is_tracing() -> bool:
    return state.trace is not None


def current() -> Trace:
    if state.trace is None:
        raise escaped_error()
    return state.trace


@contextlib.contextmanager
def tracing(device: str | None) -> Iterator[Trace]:
    outer, trace = state.trace, Trace(device)
    state.trace = trace
    _core.set_tracing(True)
    try:
        yield trace
    finally:
        state.trace = outer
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
