"""Calls of functions that only compute: `math.exp`, `str.split`, `1 + 2`.

On constants they run at once, and leave no step. On numbers that change they become a step of each replay.
"""

from __future__ import annotations

import abc
import enum
from typing import Any

import numpy as np

from frit._recording import escaping, values
from frit._recording.machine import Machine
from frit._recording.values import Args, Kwargs, Opaque, Raised, Ref, Source
from frit._tracing.known_arrays import Known
from frit._tracing.operands import leaves
from frit._tracing.tracers import Local, Masked, Role, Tracer


def is_inert(value: Any) -> bool:
    """Whether built-in code can compare, hash or print it without running any of the user's."""
    if values.is_annotation(value):
        return True
    if isinstance(value, type):
        return type(value) in (type, abc.ABCMeta, type(np.dtype))
    return (
        values.is_constant(value) or isinstance(value, np.ufunc | np.finfo | np.iinfo) or value is np._NoValue
    )  # type: ignore[attr-defined]


def items_of(m: Machine, sequence: Any) -> list[Any]:
    """The items of a list or a tuple that has been seen."""
    if type(sequence) is not Ref:
        return list(sequence)
    base = list if issubclass(sequence.kind, list) else tuple
    return [m.apply(base.__getitem__, sequence, i) for i in range(m.index(m.apply(base.__len__, sequence)))]


class _Operands:
    """Copies arguments into local containers of constants, changing numbers and arrays."""

    def __init__(self, m: Machine, *, takes_enums: bool) -> None:
        self._m, self._takes_enums = m, takes_enums
        self.changing: list[Ref] = []
        self.arrays: list[Any] = []

    def copy(self, value: Any) -> Any:
        m = self._m
        value = m.see(value)
        if is_inert(value) or (self._takes_enums and isinstance(value, enum.Enum)):
            return value
        if m.is_number(value):
            self.changing.append(value)
            return value
        if isinstance(value, Local | Masked):
            self.arrays.append(value)
            return value
        kind = m.type_of(value)
        if kind in (list, tuple):
            return kind(map(self.copy, items_of(m, value)))
        if kind is slice:
            return slice(self.copy(value.start), self.copy(value.stop), self.copy(value.step))
        if type(value) is dict:
            return {key: self.copy(item) for key, item in value.items()}
        if type(value) is set:
            return set(value)
        raise Opaque


def replaced(value: Any, replace: Any) -> Any:
    """A copy of local lists, tuples, dicts and slices, with `replace(leaf)` for everything else."""
    if type(value) in (list, tuple):
        return type(value)(replaced(item, replace) for item in value)
    if type(value) is dict:
        return {key: replaced(item, replace) for key, item in value.items()}
    if type(value) is slice:
        return slice(*replaced((value.start, value.stop, value.step), replace))
    return replace(value)


def copied(m: Machine, value: Any) -> Any:
    """A copy in local containers. Raises `Opaque` if it holds anything but constants, numbers and arrays."""
    return _Operands(m, takes_enums=False).copy(value)


def constant(m: Machine, value: Any) -> Any:
    """A copy with every number in it pinned. Raises `Opaque` if it holds anything but constants."""
    operands = _Operands(m, takes_enums=False)
    copy = operands.copy(value)
    if operands.arrays:
        raise Opaque
    return replaced(copy, m.pin)


def fold(m: Machine, function: Any, args: Args, kwargs: Kwargs) -> Any:
    """Calls a function now, for good. It must run none of the user's code."""
    try:
        return m.from_line()(function, *args, **kwargs)
    except (MemoryError, RecursionError):
        raise
    except Exception as error:
        raise Raised(error) from None


def is_number_from_outside(x: Any) -> bool:
    return type(x) is Tracer and x._role is Role.SCALAR and x._window.storage.home is not None


def step(
    m: Machine, function: Any, args: Args, kwargs: Kwargs, like: Ref | None, note: str | None = None
) -> Ref:
    """Records the call of a function that changes nothing. Its arrays must have been launched."""
    operands = [escaping.real(m, value) for value in (*args, *kwargs.values())]
    return m.compute(function, *operands, keywords=tuple(kwargs) or None, like=like, label=note)


def pure(
    m: Machine, function: Any, args: Args, kwargs: Kwargs | None = None, *, takes_enums: bool = False
) -> Any:
    """Calls a function that reads its arguments and nothing else, and changes nothing."""
    operands = _Operands(m, takes_enums=takes_enums)
    args, kwargs = operands.copy((args, kwargs or {}))
    if not operands.changing and all(type(x) is Known for x in operands.arrays):
        if not operands.arrays:
            return fold(m, function, args, kwargs)
        result = fold(m, function, *replaced((args, kwargs), lambda x: x._data if type(x) is Known else x))
        if all(map(values.is_constant, leaves(result))):
            return result
    is_from_data = not all(map(is_number_from_outside, operands.arrays))
    note = None
    if is_from_data:
        note = m.located(
            f"{escaping.name_of(function)} needs the elements of an array, so a launch ends here"
        )
        escaping.flush(m)
    like = max(operands.changing, key=lambda ref: ref.source is Source.RESULT, default=None)
    for x in operands.arrays if not is_from_data else ():
        like = (
            Ref(x._window.storage.home, Source.ARGUMENT, x._window.storage.name)
            if x._held.is_argument
            else None
        )
    return step(m, function, args, kwargs, None if is_from_data else like, note)
