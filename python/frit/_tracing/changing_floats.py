"""Python floats that are read at run time, because they change from call to call.

Arithmetic among numbers stays Python's own: it is noted on a `Tape`, and repeated for each new set of values.
A result that meets an array is an input of the graph. One that steers the code, as in `if rate > 0`, becomes
a condition for using the trace again.
"""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from frit._array import Array
from frit._base.types import Function, NumpyArray
from frit._tracing import trace
from frit._tracing.tracers import Role, Tracer

_NUMBERS = (int, float, np.bool_, np.integer, np.floating)
_RUN_TIME_TYPES = (float, np.float16, np.float32, np.float64)


def identity_of(x: Any) -> object:
    """A key that is equal only for the same type and bits, so 0.0 and -0.0 differ."""
    return type(x), struct.pack("d", x) if type(x) in _RUN_TIME_TYPES else repr(x)


class _Place(NamedTuple):
    number: int


class _Entry(NamedTuple):
    function: Function
    operands: tuple[Any, ...]
    #: What `summarise` has to make of the result.
    summarise: Function
    summary: object


class Tape:
    def __init__(self, count: int) -> None:
        self._count = count  # Of arguments, whose values come before those of the entries.
        self._entries: list[_Entry] = []
        self._inputs: dict[int, NumpyArray] = {}
        self.is_open = True

    def record(self, function: Function, *operands: Any, is_observed: bool = False) -> Any:
        """Calls the function and notes the call. A float result is a stand-in, unless `is_observed`."""
        result = function(*(x._value if type(x) is ChangingFloat else x for x in operands))
        if not self.is_open:
            return result
        is_free = not is_observed and type(result) in _RUN_TIME_TYPES
        summarise: Function = type if is_free else identity_of
        places = tuple(self._place_of(x) if type(x) is ChangingFloat else x for x in operands)
        self._entries.append(_Entry(function, places, summarise, summarise(result)))
        return ChangingFloat(self, self._count + len(self._entries) - 1, result) if is_free else result

    def _place_of(self, x: ChangingFloat) -> Any:
        return _Place(x._place) if x._tape is self else x.pinned()

    def input_for(self, x: ChangingFloat) -> NumpyArray:
        return self._inputs.setdefault(x._place, np.array(x._value))

    def replay(self, arguments: Sequence[float], captured: tuple[Any, ...]) -> tuple[Any, ...] | None:
        """The captured arrays of the trace for other arguments, or None if it does not hold for them."""
        values: list[Any] = list(arguments)
        for entry in self._entries:
            try:
                result = entry.function(
                    *(values[x.number] if type(x) is _Place else x for x in entry.operands)
                )
            except (ArithmeticError, ValueError):  # Tracing again raises it in the user's code.
                return None
            if entry.summarise(result) != entry.summary:
                return None
            values.append(result)
        fresh = {id(array): np.array(values[place]) for place, array in self._inputs.items()}
        return tuple(fresh.get(id(array), array) for array in captured)


def _same(x: Any) -> Any:
    return x


def _binary(function: Function, *, reflected: bool = False) -> Function:
    def method(self: ChangingFloat, other: Any) -> Any:
        if hasattr(type(other), "__array_function__"):
            return NotImplemented
        operands = (other, self) if reflected else (self, other)
        if isinstance(other, _NUMBERS):
            return self._tape.record(function, *operands)
        return function(*(x.pinned() if x is self else x for x in operands))

    return method


def _unary(function: Function, *, is_observed: bool = False) -> Function:
    return lambda self, *args: self._tape.record(function, self, *args, is_observed=is_observed)


class ChangingFloat:
    """Stands in for a float or a NumPy float. It is no subclass, or C code would read its value unseen."""

    __slots__ = ("_place", "_tape", "_value")

    def __init__(self, tape: Tape, place: int, value: Any) -> None:
        self._tape, self._place, self._value = tape, place, value

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # For `isinstance`.
        return type(self._value)

    def pinned(self) -> Any:
        """The plain float. Reading it makes the trace valid only for this value."""
        return self._tape.record(_same, self, is_observed=True)

    def apply(self, function: Function) -> Any:
        return self._tape.record(function, self)

    def as_operand(self) -> Any:
        if not self._tape.is_open or not trace.is_tracing():
            return self.pinned()
        value = trace.current().capture(self._tape.input_for(self))
        return Tracer(value, Role.PYTHON_FLOAT if type(self._value) is float else Role.SCALAR)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NumpyArray:
        return np.array(self.pinned(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        if method == "__call__" and not kwargs and all(isinstance(x, _NUMBERS) for x in inputs):
            return self._tape.record(ufunc, *inputs)
        if any(hasattr(type(x), "__array_function__") and not isinstance(x, np.ndarray) for x in inputs):
            return NotImplemented
        if self._tape.is_open:
            return Array.__array_ufunc__(cast(Array, self), ufunc, method, *inputs, **kwargs)
        return getattr(ufunc, method)(*(x.pinned() if x is self else x for x in inputs), **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self._value, name):
            raise AttributeError(f"{type(self._value).__name__!r} object has no attribute {name!r}")
        return getattr(self.pinned(), name)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self._value), (float(self),)


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    setattr(ChangingFloat, f"__{_name}__", _binary(getattr(operator, _name)))
    setattr(ChangingFloat, f"__r{_name}__", _binary(getattr(operator, _name), reflected=True))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(ChangingFloat, f"__{_name}__", _binary(getattr(operator, _name)))
_function: Any
for _function in (operator.neg, operator.pos, abs, round):
    setattr(ChangingFloat, f"__{_function.__name__}__", _unary(_function))
for _function in (bool, complex, float, format, hash, int, repr, str, math.ceil, math.floor, math.trunc):
    setattr(ChangingFloat, f"__{_function.__name__}__", _unary(_function, is_observed=True))
