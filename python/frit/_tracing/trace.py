"""The state of one trace: its graph, and the constant arrays that the graph reads."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from frit import _core, _errors
from frit._base import dtypes, strided
from frit._base.strided import Memory
from frit._base.types import DType, NumpyArray, Shape
from frit._tracing.placement import Placement
from frit._tracing.storage import Shared, Storage

T = TypeVar("T")


class Untraceable(BaseException):
    """The graph can no longer say what NumPy would compute. The message completes "runs as plain Python: ".

    No op may catch it, so it is no `Exception`. The recorder does, and has NumPy do the work instead.
    """


def escaped_error() -> _errors.TraceError:
    return _errors.TraceError.at_user_line("a traced array was used outside the trace that made it")


class Trace:
    """The graph that ops are adding to. Its inputs are the arrays of a call, and constant arrays."""

    def __init__(self, device: str | None) -> None:
        self.placement = Placement(device)
        self.start_graph()

    def start_graph(self) -> None:
        self.graph = _core.Graph()
        self.shared: Shared = {}
        self.writes = 0
        self.checks: list[tuple[_core.Value, Callable[[], Exception]]] = []
        self.constants: list[NumpyArray] = []
        self._embedded: dict[tuple[Any, ...], _core.Value] = {}

    def feed(self, storage: Storage) -> None:
        """Gives a value in this graph to a storage that has none. Only a recording has several graphs."""
        raise escaped_error()

    def embed(self, memory: Memory) -> _core.Value:
        """The elements as they are now, as a constant input."""
        array = strided.on_host(memory)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._embedded:
            self.constants.append(np.array(array, dtypes.as_dtype("array", array.dtype), order="C"))
            self._embedded[key] = self.add_constant(f"constant{len(self.constants) - 1}", self.constants[-1])
        return self._embedded[key]

    def add_constant(self, name: str, array: NumpyArray) -> _core.Value:
        return self.graph.input(name, array)


class _State(threading.local):
    trace: Trace | None = None


state = _State()


def is_tracing() -> bool:
    return state.trace is not None


def current() -> Trace:
    if state.trace is None:
        raise escaped_error()
    return state.trace


def run_in(trace: Trace | None, function: Callable[[], T]) -> T:
    """Calls the function while this thread's ops add to the trace, or with None, run at once."""
    result: T = _core.call_tracing(state, trace, function)
    return result


def constant(op: str, number: float | np.generic, dtype: DType, shape: Shape = ()) -> _core.Value:
    """A Python number or a NumPy scalar in the dtype, converted as NumPy converts it."""
    if type(number) is _core.Length and (dtype not in dtypes.INTEGERS or dtypes.fits(number, dtype)):
        return _core.length_like(current().graph.full(shape, np.False_, dtype), number)
    return current().graph.full(shape, as_scalar(op, number, dtype), dtype)


def as_scalar(op: str, number: float | np.generic, dtype: DType) -> np.generic:
    """A NumPy scalar whose cast to the dtype is what NumPy makes of the number."""
    if isinstance(number, np.generic):
        dtypes.as_dtype(op, number.dtype)
        return number
    if type(number) is _core.Length:
        number = int(number)
    if not isinstance(number, int | float):
        raise _errors.TypeError(f"{op}: expected a number, not {type(number).__name__}")
    try:
        return np.float64(number) if dtype in dtypes.FLOATS else dtype.type(number)
    except (OverflowError, ValueError):
        raise _errors.OverflowError(
            f"{op}: the Python {type(number).__name__} {number} is out of bounds for {dtype}; "
            "convert the array to a wider dtype"
        ) from None
