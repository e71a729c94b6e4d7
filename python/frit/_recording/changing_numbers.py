"""Numbers that change between calls, as operands of array ops.

Where it can, the program reads such a number at run time. Otherwise the number is *pinned*: a check makes the
recording hold for this value alone.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from frit import _frames
from frit._base import dtypes
from frit._calls.eager import Operation
from frit._ops import elementwise, rows
from frit._recording import data, escaping, foreign, values
from frit._recording.machine import Machine
from frit._recording.values import MISSING, Args, Kwargs, MethodCall, Ref
from frit._tracing.operands import leaves
from frit._tracing.tape import Recorded, can_be_rebound
from frit._tracing.tracers import Local, Tracer


def _operators(names: str) -> frozenset[Any]:
    return frozenset(getattr(operator, name) for name in names.split())


#: In these a Python int takes the dtype of an integer array beside it, and in the next, that of a float
#: array.
_OF_INTEGERS = _operators("add sub mul iadd isub imul")
_OF_FLOATS = _OF_INTEGERS | _operators("truediv itruediv floordiv mod lt le gt ge eq ne")
_OF_FLOATS |= {np.add, np.subtract, np.multiply, np.divide, np.maximum, np.minimum}
_POWERS = _operators("pow ipow") | {
    np.power,
    elementwise.pow,
    *(MethodCall(f"__{kind}pow__") for kind in ("", "i", "r")),
}
#: These give a Python float a meaning that one which arrives at run time would lose.
_NEEDING_FLOATS = frozenset({np.isclose, np.allclose, np.result_type})
INDEXING = _operators("getitem setitem")


def _is_special(number: float) -> bool:
    """Whether `pow` may have code of its own for this base or exponent."""
    return not (2 * number) % 1 > 0


def _as_input(m: Machine, function: Any, arrays: list[Any], number: Ref) -> Tracer | None:
    def through(convert: Any) -> Any:
        return m.see(m.compute(convert, number.register, like=number))

    if number.kind is float:
        return None if function in _POWERS and through(_is_special) else m.scalar(number)
    if number.kind is not int or not arrays:
        return None
    if function in _OF_FLOATS and all(x.dtype in dtypes.FLOATS for x in arrays):
        return m.scalar(through(float))
    if function in _OF_INTEGERS and arrays[0].dtype in dtypes.INTEGERS:
        return m.scalar(through(arrays[0].dtype.type))
    return None


def as_inputs(m: Machine, function: Any, operands: data.Operands) -> tuple[Args, Kwargs]:
    """The arguments, with each changing number either as an input of the program or pinned."""
    policy = getattr(function, "_policy", None)

    def argument(name: int | str, value: Any) -> Any:
        is_static = isinstance(policy, Operation) and name in policy.static
        is_operand = (
            not is_static and function not in _NEEDING_FLOATS and not (function in INDEXING and name == 1)
        )

        def number(leaf: Any) -> Any:
            if type(leaf) is not Ref or leaf.meaning is not values.NO_MEANING:
                return m.pin(leaf)
            if leaf.length is not None:
                return m.pin(leaf) if function in _POWERS else +leaf.length
            if issubclass(leaf.kind, np.generic):
                return m.scalar(leaf)
            is_index = (
                function in INDEXING and name == 1 and any(leaf is item for item in np.index_exp[value])
            )
            if is_index and leaf.kind is int and m.is_differentiated:
                return m.scalar(m.see(m.compute(np.int64, leaf.register, like=leaf)))
            # In a list, an int is no weak operand but an element of an int64 array.
            is_input = is_operand and (leaf is value or leaf.kind is float)
            found = _as_input(m, function, operands.arrays, leaf) if is_input else None
            return m.pin(leaf) if found is None else found

        return data.replaced(value, number)

    args = tuple(argument(*each) for each in enumerate(operands.args))
    return args, {name: argument(name, value) for name, value in operands.kwargs.items()}


def recorded_row(m: Machine, function: Any, x: Any, key: Any, *value: Any) -> Any:
    """`x[i]` or `x[i] = value` for a changing `i`, as a step of eager `grad`'s tape. Otherwise `MISSING`."""
    if (
        not (m.is_differentiated and type(key) is Ref and key.kind is int and key.length is None)
        or m.is_in_graph
    ):
        return MISSING
    storage = x._window.storage if type(x) is Tracer and x.shape and x._held.derivation is None else None
    if storage is None or storage.home is None or m.segment.checked_layout(storage).kind is not Recorded:
        return MISSING
    if function is operator.setitem:
        return foreign.call_foreign(m, Ref.fixed(rows.assign), (x, key, *value), {}, loop=lambda: None)
    # The row is no view. That shows only if `x` is written, which `frit.scan` never does to what it reads.
    is_read_only = _frames.is_own(m.frames[-1].function.code) or not m.see(
        m.compute(can_be_rebound, storage.home, like=key)
    )
    if storage.written is not None or not is_read_only:
        return MISSING
    row = m.see(data.step(m, rows.select, (x, key), {}, [key]))
    return row if row.shape else m.apply(operator.getitem, row, ())


def moving_view(m: Machine, x: Any, key: Any) -> Ref | None:
    """`x[key]` for a key of changing integers, as a view that each replay takes of the real array."""
    key = key if type(key) is tuple else (key,)
    items = [leaf for leaf in leaves(key) if leaf is not None and leaf is not ...]
    numbers = [leaf for leaf in items if type(leaf) is Ref]
    is_basic = not any(type(item) in (list, tuple) for item in key) and all(
        issubclass(m.type_of(leaf), int | np.integer)
        and type(leaf) is not bool
        and not isinstance(leaf, Local)
        for leaf in items
    )
    are_lengths = all(number.length is not None for number in numbers)
    if are_lengths or not (is_basic and type(x) is Tracer and x.shape):
        return None
    storage = x._window.storage
    moves_slice = any(type(end) is Ref for item in key if type(item) is slice for end in leaves(item))
    # Under eager `grad`, an array that has a view cannot be written, so the integer goes into the graph.
    is_recorded = m.is_differentiated and (
        storage.home is None or m.segment.checked_layout(storage).kind is Recorded
    )
    if (is_recorded and not moves_slice) or (storage.home is None and m.job.enter is None):
        return None
    # Without this a loop would compile each trip, and a view taken at a traced index would have no real one.
    if any(type(y) is Tracer and y._window.storage.home is None for y in escaping.reachable(m, [x]).values()):
        foreign.flush(m)
    return data.step(
        m, operator.getitem, (x, key if any(item is ... for item in key) else (*key, ...)), {}, numbers
    )
