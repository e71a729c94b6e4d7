"""Calls of functions that only compute: `math.exp`, `str.split`, `1 + 2`.

On constants they run at once, and leave no step. On numbers that change they become a step of each replay.
"""

from __future__ import annotations

import abc
import enum
import math
import operator
from typing import Any

import numpy as np

from frit._recording import escaping, foreign, values
from frit._recording.machine import Machine
from frit._recording.values import Args, Kwargs, Opaque, Raised, Ref, Source
from frit._tracing.known_arrays import Known
from frit._tracing.operands import leaves
from frit._tracing.tracers import Local, Masked, Role, Tracer

_INERT = (np.ufunc, np.finfo, np.iinfo, type(np._NoValue))
#: A longer list of numbers goes to NumPy as it is, since each item would cost a step.
_LONGEST_LIST = 1024
_COMPARISONS = frozenset(getattr(operator, name) for name in ["lt", "le", "gt", "ge", "eq", "ne", "contains"])
_ARITHMETIC = "add sub mul floordiv mod iadd isub imul ifloordiv imod neg pos abs"
#: What lengths do in place of each of these functions of ints, without being pinned.
_ON_LENGTHS: dict[Any, Any] = {
    **{getattr(operator, name): getattr(operator, name) for name in _ARITHMETIC.split()},
    **dict.fromkeys((int, operator.index, math.ceil, math.floor), lambda x: x),
    abs: abs,
    bool: bool,
    divmod: lambda a, b: (a // b, a % b),
}


def _power(base: Any, exponent: int) -> Any:
    return math.prod([base] * exponent)


def is_inert(value: Any) -> bool:
    """Whether built-in code can compare, hash or print it without running any of the user's."""
    if values.is_annotation(value):
        return True
    if isinstance(value, type):
        return type(value) in (type, abc.ABCMeta, type(np.dtype))
    return values.is_constant(value) or isinstance(value, _INERT)


def items_of(m: Machine, sequence: Any) -> list[Any]:
    """The items of a list or a tuple that has been seen."""
    if type(sequence) is not Ref:
        return list(sequence)
    base = list if issubclass(sequence.kind, list) else tuple
    return [m.apply(base.__getitem__, sequence, i) for i in range(m.index(m.apply(base.__len__, sequence)))]


class Operands:
    """Copies of arguments, in local containers of constants, changing numbers and arrays.

    Raises `Opaque` if they hold anything else. `also` are further classes of constants. An array op, unlike
    `repr`, also takes any array for an ndarray and a namedtuple for a tuple.
    """

    def __init__(
        self, m: Machine, args: Args, kwargs: Kwargs, also: tuple[type, ...] = (), *, is_op: bool = False
    ) -> None:
        self._m, self._also, self._is_op = m, also, is_op
        self.changing: list[Ref] = []
        self.arrays: list[Any] = []
        self.args: Args = tuple(map(self._copy, args))
        self.kwargs = {name: self._copy(value) for name, value in kwargs.items()}

    def _copy(self, value: Any) -> Any:
        m = self._m
        value = m.see(value)
        if is_inert(value) or isinstance(value, self._also):
            return value
        if m.is_number(value):
            self.changing.append(value)
            return value
        if self._is_op and type(value) is Ref and (array := m.as_array(value)) is not None:
            value = array
        if isinstance(value, Local | Masked):
            self.arrays.append(value)
            return value
        kind = m.type_of(value)
        if kind is slice:
            return slice(self._copy(value.start), self._copy(value.stop), self._copy(value.step))
        if type(value) is dict:
            return {key: self._copy(item) for key, item in value.items()}
        if type(value) is set and not self._is_op:
            return set(value)
        if self._is_op and issubclass(kind, tuple) and m.lookup(kind, "__iter__") is tuple.__iter__:
            kind = tuple
        if kind not in (list, tuple):
            raise Opaque
        if self._is_op and type(value) is Ref and self._is_long(value):
            raise Opaque("it is given a long list")
        return kind(map(self._copy, items_of(m, value)))

    def _is_long(self, sequence: Ref) -> bool:
        m = self._m
        is_long = m.truth(m.apply(operator.gt, m.apply(len, sequence), _LONGEST_LIST))
        return is_long and not isinstance(m.see(m.apply(operator.getitem, sequence, 0)), Local)


def replaced(value: Any, replace: Any) -> Any:
    """A copy of local lists, tuples, dicts and slices, with `replace(leaf)` for everything else."""
    if type(value) in (list, tuple):
        return type(value)(replaced(item, replace) for item in value)
    if type(value) is dict:
        return {key: replaced(item, replace) for key, item in value.items()}
    if type(value) is slice:
        return slice(*replaced((value.start, value.stop, value.step), replace))
    return replace(value)


def with_elements(value: Any) -> Any:
    """A copy with the ndarray of each `Known` array in its place."""
    return replaced(value, lambda x: x._data if isinstance(x, Known) else x)


def constant(m: Machine, value: Any) -> Any:
    """A copy with every number in it pinned. Raises `Opaque` if it holds anything but constants."""
    operands = Operands(m, (value,), {})
    if operands.arrays:
        raise Opaque
    return replaced(operands.args[0], m.pin)


def fold(m: Machine, function: Any, args: Args, kwargs: Kwargs) -> Any:
    """Calls a function now, for good. It must run none of the user's code."""
    try:
        return m.from_line()(function, *args, **kwargs)
    except (MemoryError, RecursionError):
        raise
    except Exception as error:
        raise Raised(error) from None


def is_number_from_outside(x: Any) -> bool:
    return (
        type(x) is Tracer
        and x._role is Role.SCALAR
        and x._held.is_numpy
        and x._window.storage.home is not None
    )


def as_number(x: Tracer) -> Ref:
    """A NumPy scalar that is in real memory, as a number that changes between calls."""
    storage = x._window.storage
    number = Ref(storage.home, Source.ARGUMENT if x._held.is_argument else Source.RESULT, storage.name)
    number.kind = x.dtype.type
    return number


def step(
    m: Machine, function: Any, args: Args, kwargs: Kwargs, numbers: list[Ref], note: str | None = None
) -> Ref:
    """Records the call of a function that changes nothing. Its arrays must have been launched.

    `numbers` are the changing ones among the arguments, after which the result is named.
    """
    operands = [escaping.real(m, value) for value in (*args, *kwargs.values())]
    like = max(numbers, key=lambda number: number.source is Source.RESULT, default=None)
    result = m.compute(function, *operands, keywords=tuple(kwargs) or None, like=like, label=note)
    result.origins = tuple({x.identity: x for number in numbers for x in number.origins}.values())
    return result


def lengths_in(value: Any) -> Any:
    """A copy with each number that is a length as the `Length` itself."""
    return replaced(value, lambda x: x if type(x) is not Ref or x.length is None else +x.length)


def _of_lengths(function: Any, operands: Operands) -> bool:
    """Whether this is arithmetic that lengths do by themselves."""
    if operands.kwargs or operands.arrays or any(number.length is None for number in operands.changing):
        return False
    are_ints = all(type(x) in (int, Ref) for x in leaves(operands.args))
    is_small_power = function is operator.pow and type(operands.args[1]) is int and 0 <= operands.args[1] <= 4
    are_numbers = all(type(x) in (int, Ref) for x in operands.args)
    return are_ints and (
        function in _COMPARISONS or (are_numbers and (function in _ON_LENGTHS or is_small_power))
    )


def pure(
    m: Machine, function: Any, args: Args, kwargs: Kwargs | None = None, *, takes_enums: bool = False
) -> Any:
    """Calls a function that reads its arguments and nothing else, and changes nothing."""
    operands = Operands(m, args, kwargs or {}, (enum.Enum,) if takes_enums else ())
    args, kwargs = operands.args, operands.kwargs
    if operands.changing and _of_lengths(function, operands):
        exact = _ON_LENGTHS.get(function, _power if function is operator.pow else function)
        return m.with_lengths(fold(m, exact, lengths_in(args), {}))
    if not operands.changing and all(isinstance(x, Known) for x in operands.arrays):
        # The text of an array or of a NumPy scalar depends on NumPy's options for printing.
        if operands.arrays:
            result = fold(m, function, *with_elements((args, kwargs)))
            is_final = all(values.is_constant(x) and type(x) is not str for x in leaves(result))
        else:
            result = fold(m, function, args, kwargs)
            is_final = type(result) is not str or not any(isinstance(x, np.generic) for x in leaves(args))
        if is_final:
            return result
    if not all(map(is_number_from_outside, operands.arrays)):
        note = m.located(f"{foreign.name_of(function)} needs the elements of an array, so a launch ends here")
        m.before_launch(is_steered=True)
        foreign.flush(m)
        return step(m, function, args, kwargs, [], note)
    return step(m, function, args, kwargs, [*operands.changing, *map(as_number, operands.arrays)])
