"""NumPy's functions on constants, lengths and `Known` arrays.

NumPy computes the result at once. If that depends on a length which varies, it is `Sized`, and each replay
gets it from its formula or from steps that call NumPy again.
"""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from frit._base import dtypes, lengths, strided
from frit._core import Length
from frit._interop import numpy_calls
from frit._ops import creation
from frit._recording import data, escaping, values
from frit._recording.machine import Machine
from frit._recording.segments import Derivation
from frit._recording.values import Args, Kwargs, MethodCall, Opaque, Ref, Source
from frit._tracing import trace
from frit._tracing.known_arrays import Formula, Known, Sized
from frit._tracing.operands import leaves
from frit._tracing.tracers import Role, Tracer

#: A longer formula would cost a kernel more than reading the array does.
_MOST_CALLS = 8


def _eye(N: int, M: int | None = None, k: int = 0, dtype: Any = None) -> Any:
    return creation.eye(N, M, k, dtype)


def _zeros(shape: Any, dtype: Any = None) -> Any:
    return creation.zeros(shape, dtype)


#: What a formula may start with, and the op that does the same.
_SOURCES: dict[Any, Any] = {
    np.arange: creation.arange,
    np.empty: _zeros,
    np.eye: _eye,
    np.full: creation.full,
    np.identity: lambda n, dtype=None: _eye(n, dtype=dtype),
    np.ones: creation.ones,
    np.tri: creation.tri,
    np.zeros: _zeros,
}
_OPERATORS = "add sub mul truediv neg abs invert and_ or_ xor lt le gt ge eq ne getitem"
_FUNCTIONS = (
    "add subtract multiply divide negative absolute less less_equal greater greater_equal equal not_equal "
    "logical_not logical_and logical_or minimum maximum where tril triu reshape transpose "
    "expand_dims broadcast_to"
)
#: What it may go on with.
_STEPS = frozenset(
    {
        *(getattr(operator, name) for name in _OPERATORS.split()),
        *(getattr(np, name) for name in _FUNCTIONS.split()),
        *map(MethodCall, ("astype", "reshape", "transpose")),
        *(abs, getattr),
    }
)
#: Besides ufuncs and the above, these change none of their operands.
_READERS = frozenset(
    {
        *(
            getattr(operator, name)
            for name in ["floordiv", "mod", "pow", "matmul", "lshift", "rshift", "pos"]
        ),
        *(
            getattr(np, name)
            for name in ["array", "asarray", "concatenate", "stack", "outer", "repeat", "tile", "sum", "mean"]
        ),
        *map(MethodCall, ("copy", "sum", "mean", "ravel", "flatten")),
    }
)


def each_result(result: Any, convert: Any) -> Any:
    """`convert(part, index)` for the result, or for each item if it is a list or a tuple."""
    if type(result) in (list, tuple):
        return type(result)(convert(part, i) for i, part in enumerate(result))
    return convert(result, None)


def derivation(function: Any, args: Args, kwargs: Kwargs, base: Known | None = None) -> Derivation:
    """Known integers beside the base, as in a split, may change before the view is taken again."""

    def fixed(x: Any) -> Any:
        is_list = type(x) is Known and x is not base and x.ndim < 2 and x.dtype in dtypes.INTEGERS
        return x._data.tolist() if is_list else x

    return Derivation(function, data.replaced(args, fixed), data.replaced(kwargs, fixed), None)


def _traced_again(made: Derivation) -> Any:
    function, args, kwargs, index = made
    result = numpy_calls.on_traced(function, args, kwargs)
    return result if index is None else result[index]


def _has_out(function: Any, args: Args, kwargs: Kwargs) -> bool:
    return "out" in kwargs or (isinstance(function, np.ufunc) and len(args) > function.nin)


def _only_reads(function: Any, args: Args, kwargs: Kwargs) -> bool:
    is_listed = (
        isinstance(function, np.ufunc) or function in _STEPS or (function in _READERS and len(args) < 3)
    )
    return is_listed and not _has_out(function, args, kwargs)


def _traced_formula(function: Any, args: Args, kwargs: Kwargs) -> Tracer:
    args, kwargs = data.replaced((args, kwargs), lambda x: x.trace() if type(x) is Formula else x)
    result: Tracer = numpy_calls.on_traced(_SOURCES.get(function, function), args, kwargs)
    return result


def _formula(function: Any, args: Args, kwargs: Kwargs, known: list[Known]) -> Formula | None:
    parts = [x._making.formula for x in known]
    size = 1 + sum(part.size for part in parts if part is not None)
    if function not in (_STEPS if known else _SOURCES) or None in parts or size > _MOST_CALLS:
        return None
    # A list is an array of its own. An array that is an index, and a range of floats, cost too much.
    is_gather = function is operator.getitem and (len(known) > 1 or type(args[0]) not in (Known, Sized))
    is_fractional = function is np.arange and not all(map(lengths.is_int, args[:3]))
    if is_gather or is_fractional or _has_out(function, args, kwargs) or kwargs.keys() & {"order", "like"}:
        return None
    if known and any(type(x) is list for x in (*args, *np.index_exp[args[-1]])):
        return None
    args, kwargs = data.replaced((args, kwargs), lambda x: x._making.formula if isinstance(x, Known) else x)
    return Formula(function, args, kwargs, size, functools.partial(_traced_formula, function, args, kwargs))


def _shape_of(x: Known) -> Any:
    """The shape of its formula, or None if it has none that can be traced."""
    value = trace.run_in(trace.Trace(None), x.formula_value)
    return None if value is None else value.shape


def _table(m: Machine, x: Sized) -> Tracer:
    if id(x) not in m.tables:
        # A later step may write into the array before the graph is launched.
        copy = m.compute(np.array, escaping.made_again(m, x), "C", keywords=("order",)).register
        m.segment.layout_of(copy)
        m.tables[id(x)] = x, m.segment.over(copy, "table", Role.BORROWED)
    return m.tables[id(x)][1]


def _taken_in(m: Machine, function: Any, args: Args, kwargs: Kwargs, known: list[Known], result: Any) -> Any:
    """The result, with a `Known` for each new array."""

    def wrapped(part: Any, index: int | None) -> Any:
        if type(part) is not np.ndarray or part.dtype not in dtypes.ALL:
            is_supported = not isinstance(part, np.generic) or values.is_scalar_type(type(part))
            if not is_supported or not all(map(data.is_inert, leaves(part))):
                raise Opaque
            return part
        for x in known:
            if part is x.sample:
                return x
        for x in known:
            if strided.owner(part) is strided.owner(x.sample) or np.may_share_memory(part, x.sample):
                made = derivation(function, args, kwargs, x)._replace(item=index)
                view = Known.of(part, x, functools.partial(_traced_again, made))
                return m.segment.hold(view, is_numpy=True, derivation=made)
        return m.segment.hold(Known.of(part), is_numpy=True)

    return each_result(result, wrapped)


def _can_repeat(function: Any, args: Args, kwargs: Kwargs, known: list[Known]) -> bool:
    """Whether steps can do what the call does. They have only copies of the arrays that are not `Sized`."""
    if _only_reads(function, args, kwargs) or not known:
        return True
    is_first_written = args and type(args[0]) is Sized and not _has_out(function, args, kwargs)
    return bool(is_first_written) and all(type(member) is Sized for member in args[0].family())


def _pin(args: Args, kwargs: Kwargs) -> Any:
    data.with_elements((args, kwargs))
    return data.replaced((args, kwargs), lengths.pinned)


def in_numpy(m: Machine, function: Any, args: Args, kwargs: Kwargs) -> Any:
    known = [x for x in leaves((args, kwargs)) if isinstance(x, Known)]
    if not _can_repeat(function, args, kwargs, known):
        args, kwargs = _pin(args, kwargs)
        for member in (member for x in known for member in x.family()):
            data.with_elements(member)
    given = [x for x in leaves((args, kwargs)) if type(x) is Length]
    origins = {
        x.identity: x for x in (*given, *(y for x in known if type(x) is Sized for y in x._making.lengths))
    }
    formula, writes = (
        _formula(function, args, kwargs, known),
        known and not _only_reads(function, args, kwargs),
    )
    if origins and writes:
        escaping.made_again(m, args[0].family()[0])
    plain = data.replaced((args, kwargs), lambda x: x.sample if isinstance(x, Known | Length) else x)
    try:
        with np.errstate(all="ignore"):
            real = data.fold(m, numpy_calls.DEFINED.get(function, function), *plain)
        result = _taken_in(m, function, args, kwargs, known, real)
    except (values.Raised, Opaque):
        _pin(args, kwargs)
        raise
    for member in (member for x in known if writes for member in x.family()):
        member._making.formula = None
        m.tables.pop(id(member), None)
    new = [x for x in leaves(result) if type(x) is Known and not any(x is old for old in known)]
    if new and type(result) is Known:
        result._making.formula = formula
    if not origins:
        return result
    return _for_each_call(
        m, (function, args, kwargs), result, new, tuple(origins.values()), writes=bool(writes)
    )


def _for_each_call(
    m: Machine,
    call: tuple[Any, Args, Kwargs],
    result: Any,
    new: list[Known],
    origins: tuple[Any, ...],
    *,
    writes: bool,
) -> Any:
    """Makes the `new` arrays in the result `Sized`, and a scalar result a number that changes."""
    function, args, kwargs = call
    is_scalar = isinstance(result, np.generic | int | float) and not isinstance(result, bool)
    if not is_scalar and not all(x is None or isinstance(x, Known) for x in leaves(result)):
        _pin(args, kwargs)
        return result
    for x in new:
        making = x._making
        making.lengths, making.table = origins, functools.partial(_table, m)
        if (shape := _shape_of(x)) is None:
            making.formula = None
        making.shape = shape or ()
        x.__class__ = Sized
    if writes:
        for member in args[0].family():
            member._making.lengths = origins
    if not writes and not is_scalar and all(x.has_formula or x._held.derivation for x in new):
        return result
    operands = [escaping.made_again(m, x) for x in (*args, *kwargs.values())]
    quiet = functools.partial(escaping.quietly, numpy_calls.DEFINED.get(function, function))
    whole = m.compute(quiet, *operands, keywords=tuple(kwargs) or None).register
    if is_scalar:
        number = Ref(whole, Source.COMPUTED, "a length")
        number.origins = origins
        return number

    def note_real(x: Any, index: int | None) -> None:
        if any(x is each for each in new) and x._held.derivation is None:
            x._held.real = whole if index is None else m.compute(operator.getitem, whole, index).register

    each_result(result, note_real)
    return result
