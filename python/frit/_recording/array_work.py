"""Calls of NumPy's and frit's functions, operators and methods on arrays.

They add to the graph where frit has the op. On constants alone NumPy computes them at once. Anything else is
declined, and so becomes a call of NumPy on real arrays.
"""

from __future__ import annotations

import enum
import functools
import operator
from typing import Any

import numpy as np

from frit import _core, _errors, _frames
from frit._array import Array
from frit._base import checks, dtypes, strided
from frit._calls.eager import Operation
from frit._interop import numpy_calls
from frit._ops import conversion, elementwise
from frit._ops.mask_selection import Selection
from frit._recording import data, escaping, values
from frit._recording.machine import OVERLAPPING, Machine
from frit._recording.segments import Derivation
from frit._recording.values import Args, Kwargs, MethodCall, Opaque, Raised, Ref, Source
from frit._tracing import trace, tracers
from frit._tracing.known_arrays import Known
from frit._tracing.operands import leaves
from frit._tracing.storage import Window
from frit._tracing.tracers import Local, Role, Tracer

_ARITHMETIC = "add sub mul truediv floordiv mod pow and or xor lshift rshift matmul"
_NAMES = [prefix + name for name in _ARITHMETIC.split() for prefix in ("", "i")] + [
    "lt",
    "le",
    "gt",
    "ge",
    "eq",
    "ne",
]
_OPERATORS = frozenset(getattr(operator, f"__{name}__") for name in _NAMES)
_POWERS = frozenset(
    {
        operator.pow,
        operator.ipow,
        np.power,
        elementwise.pow,
        *map(MethodCall, ("__pow__", "__ipow__", "__rpow__")),
    }
)
#: These give a Python float a meaning that one which arrives at run time would lose.
_NEEDING_FLOATS = frozenset({np.copyto, np.isclose, np.allclose, np.result_type, MethodCall("at")})
#: These give NumPy's arrays, or frit's, whichever they are given.
_MAKES_NUMPY = {
    np.asarray: True,
    np.array: True,
    np.asanyarray: True,
    conversion.asarray: False,
    conversion.from_dlpack: False,
}
REPORTS_FLOAT_ERRORS = "np.errstate asks for floating-point errors to be reported"
#: A longer list of numbers goes to NumPy as it is, since each item would cost a step.
_LONGEST_LIST = 1024


def _float_errors_are_reported() -> bool:
    return not {"ignore", "warn"}.issuperset(np.geterr().values())


def _reports_float_errors(m: Machine) -> bool:
    """Whether `np.errstate` or `np.seterr` asks for more than a warning, which only NumPy itself can give."""
    variable = Ref.fixed(np._core.umath._extobj_contextvar, "np.errstate")  # type: ignore[attr-defined]
    return m.see(m.memory.read(_core.given_context, variable, _float_errors_are_reported))  # type: ignore[no-any-return]


class _Operands:
    """Copies arguments into local containers of constants, changing numbers and arrays."""

    def __init__(self, m: Machine, args: Args, kwargs: Kwargs) -> None:
        self._m = m
        self.changing: list[Ref] = []
        self.arrays: list[Any] = []
        self.args: Args = tuple(map(self._copy, args))
        self.kwargs = {name: self._copy(value) for name, value in kwargs.items()}

    def _copy(self, value: Any) -> Any:
        m = self._m
        value = m.see(value)
        if type(value) is Ref and not m.is_number(value):
            array = m.as_array(value)
            value = value if array is None else array
        if isinstance(value, Local | Selection):
            self.arrays.append(value)
            return value
        if m.is_number(value):
            self.changing.append(value)
            return value
        if data.is_inert(value) or isinstance(value, (enum.IntEnum, enum.StrEnum, *numpy_calls.INDEXED)):
            return value
        kind = m.type_of(value)
        if kind is slice:
            return slice(self._copy(value.start), self._copy(value.stop), self._copy(value.step))
        if type(value) is dict:
            return {key: self._copy(item) for key, item in value.items()}
        if kind is not list and not (
            issubclass(kind, tuple) and m.lookup(kind, "__iter__") is tuple.__iter__
        ):
            raise Opaque
        if (
            type(value) is Ref
            and kind is list
            and m.truth(m.apply(operator.gt, m.apply(len, value), _LONGEST_LIST))
        ):
            if not isinstance(m.see(m.apply(operator.getitem, value, 0)), Local):
                raise Opaque("it is given a long list")
        return (list if kind is list else tuple)(map(self._copy, data.items_of(m, value)))


def _is_special(number: float) -> bool:
    """Whether `pow` may have code of its own for this base or exponent."""
    return not (2 * number) % 1 > 0


def _at_run_time(m: Machine, function: Any, operands: _Operands, number: Ref) -> Any:
    """A changing number as an operand that the program reads, or else pinned."""
    if issubclass(number.kind, np.generic):
        return m.scalar(number)
    beside = [x.dtype for x in operands.arrays]
    if number.kind is int and beside and (function in _OPERATORS or function in numpy_calls.PROMOTING):
        # Beside an array, a Python int is weak: it takes the array's dtype.
        if all(dtype in dtypes.FLOATS for dtype in beside):
            number = m.see(m.compute(float, number.register, like=number))
        elif (
            function
            in (operator.add, operator.sub, operator.mul, operator.iadd, operator.isub, operator.imul)
            and beside[0] in dtypes.INTEGERS
        ):
            return m.scalar(m.see(m.compute(beside[0].type, number.register, like=number)))
    if number.kind is not float or (
        function in _POWERS and m.see(m.compute(_is_special, number.register, like=number))
    ):
        return m.pin(number)
    return m.scalar(number)


def _with_numbers(m: Machine, function: Any, operands: _Operands, *, pins: bool) -> tuple[Args, Kwargs]:
    policy = getattr(function, "_policy", None)

    def argument(name: int | str, value: Any) -> Any:
        is_static = isinstance(policy, Operation) and name in policy.static
        is_key = function in (operator.getitem, operator.setitem) and name == 1
        is_free = not is_static and not is_key and function not in _NEEDING_FLOATS

        def number(leaf: Any) -> Any:
            if type(leaf) is not Ref:
                return leaf
            if leaf.meaning is not values.NO_MEANING:
                return leaf.meaning
            is_read = not pins and (is_free or issubclass(leaf.kind, np.generic))
            return _at_run_time(m, function, operands, leaf) if is_read else m.pin(leaf)

        return data.replaced(value, number)

    args = tuple(argument(*each) for each in enumerate(operands.args))
    return args, {name: argument(name, value) for name, value in operands.kwargs.items()}


def _each_result(result: Any, convert: Any) -> Any:
    """`convert(part, index)` for the result, or for each item if it is a list or a tuple."""
    if type(result) in (list, tuple):
        return type(result)(convert(part, i) for i, part in enumerate(result))
    return convert(result, None)


def _traced_again(derivation: Derivation) -> Any:
    function, args, kwargs, index = derivation
    result = numpy_calls.on_traced(function, args, kwargs)
    return result if index is None else result[index]


def _in_numpy(m: Machine, function: Any, args: Args, kwargs: Kwargs) -> Any:
    """Computes with constants and `Known` arrays."""
    known = [x for x in leaves((args, kwargs)) if type(x) is Known]
    plain = data.replaced((args, kwargs), lambda x: x._data if type(x) is Known else x)
    with np.errstate(all="ignore"):
        result = data.fold(m, numpy_calls.DEFINED.get(function, function), *plain)

    def wrapped(part: Any, index: int | None) -> Any:
        if type(part) is not np.ndarray or part.dtype not in dtypes.ALL:
            is_supported = not isinstance(part, np.generic) or values.is_scalar_type(type(part))
            if not is_supported or not all(map(data.is_inert, leaves(part))):
                raise Opaque
            return part
        for x in known:
            if part is x._data:
                return x
        for x in known:
            if strided.owner(part) is strided.owner(x._data) or np.may_share_memory(part, x._data):
                derivation = Derivation(function, args, kwargs, index)
                view = Known.of(part, x, functools.partial(_traced_again, derivation))
                return m.segment.hold(view, is_numpy=True, derivation=derivation)
        return m.segment.hold(Known.of(part), is_numpy=True)

    return _each_result(result, wrapped)


def _family(x: Tracer) -> int:
    storage = x._window.storage
    return id(storage.twins or storage)


def hold_result(m: Machine, x: Any, *, is_numpy: bool) -> Any:
    """Takes in a new array that shares memory with no other."""
    for part in x.parts() if type(x) is Selection else [x] if type(x) is Tracer else ():
        if not hasattr(part, "_held"):
            window = part._window
            if window.steps or window.storage.twins:
                value = trace.run_in(m.segment, functools.partial(tracers.value_of, part))
                part._window = Window.onto(value, m.segment.graph)
                part._window.strides = window.strides
            m.segment.hold(part, is_numpy=is_numpy)
    return x


def _is_numpy(m: Machine, function: Any, arrays: list[Any]) -> bool:
    """Whether the plain function would get NumPy's arrays from this call."""
    if function in _MAKES_NUMPY:
        return _MAKES_NUMPY[function] and m.segment.placement.device == checks.CPU
    if not arrays:
        return not _frames.is_frits(function)
    return all(m.type_of(x) is not Array for x in arrays)


def _held_results(m: Machine, result: Any, derivation: Derivation, arrays: list[Any]) -> Any:
    families = {_family(x) for x in arrays if type(x) is Tracer}
    is_numpy = _is_numpy(m, derivation.function, arrays)

    def held(x: Any, index: int | None) -> Any:
        if type(x) is np.ndarray:
            return m.segment.hold(Known.of(x), is_numpy=True)
        if type(x) is not Tracer:
            return hold_result(m, x, is_numpy=is_numpy)
        if hasattr(x, "_held"):
            if derivation.function not in _MAKES_NUMPY or x._held.is_numpy == is_numpy:
                return x
            same, x = x, Array.__new__(Tracer)
            x._trace, x._role, x._window = same._trace, same._role, same._window
        if _family(x) in families or any(step.write is None for step in x._window.steps):
            return m.segment.hold(x, is_numpy=is_numpy, derivation=derivation._replace(index=index))
        x._role = Role.TEMPORARY if x._role is Role.BORROWED else x._role
        return hold_result(m, x, is_numpy=is_numpy)

    return _each_result(result, held)


def prepare(m: Machine, arrays: list[Any]) -> None:
    """Readies arrays to be operands in the graph."""
    m.array_ops, m.idle = m.array_ops + 1, 0
    m.segment.is_guarded = m.segment.is_guarded or m.is_in_try
    for x in arrays:
        if type(x) is Tracer and escaping.is_stale(m, x):
            escaping.refresh(m, x)
        m.segment.may_raise |= type(x) is Tracer and x.dtype in dtypes.INTEGERS


def _traced(m: Machine, function: Any, args: Args, kwargs: Kwargs) -> Any:
    arrays = [x for x in leaves((args, kwargs)) if isinstance(x, Local | Selection)]
    prepare(m, arrays)
    writes = m.segment.writes
    run = functools.partial(m.from_line(), numpy_calls.on_traced, function, args, kwargs)
    try:
        result = trace.run_in(m.segment, run)
        known = [x for x in arrays if type(x) is Known]
        if known and any(type(x) is Tracer and x._role is Role.BORROWED for x in leaves(result)):
            # It is a view of a snapshot, and has to become one of the array.
            for x in known:
                if type(x) is Known:
                    trace.run_in(m.segment, x.start_tracing)
            result = trace.run_in(m.segment, run)
    except (MemoryError, RecursionError):
        raise
    except Exception as error:
        if m.segment.writes != writes:
            raise trace.Untraceable(str(error)) from None
        is_refusal = isinstance(error, _errors.TraceError | _errors.UnsupportedError)
        is_final = isinstance(error, _errors.Error) and not isinstance(error, TypeError)
        if is_final or (_frames.is_frits(function) and not is_refusal):
            raise Raised(error) from None
        reason = str(error).partition("\n")[0].partition("; ")[0] if isinstance(error, _errors.Error) else ""
        raise Opaque(reason, error if isinstance(error, _errors.Error) and not is_refusal else None) from None
    result = _held_results(m, result, Derivation(function, args, kwargs, None), arrays)
    if m.segment.writes != writes and m.tape.knows(OVERLAPPING) and m.segment.has_writes():
        escaping.flush(m)
    return result


def _moving_view(m: Machine, operands: _Operands) -> Ref | None:
    """`x[key]` for a key of changing integers, as a view that each replay takes of the real array."""
    x, key = operands.args[:2]
    items = [leaf for leaf in leaves(key) if leaf is not None and leaf is not ...]
    is_moving = any(type(leaf) is Ref for leaf in items) and "[" not in repr(data.replaced(key, lambda _: 0))
    is_basic = all(
        issubclass(m.type_of(leaf), int | np.integer)
        and m.type_of(leaf) is not bool
        and not isinstance(leaf, Local)
        for leaf in items
    )
    if not (is_moving and is_basic and type(x) is Tracer and x.shape and x._window.storage.home is not None):
        return None
    key = key if type(key) is tuple else (key,)
    key = key if any(item is ... for item in key) else (*key, ...)
    like = max((leaf for leaf in items if type(leaf) is Ref), key=lambda ref: ref.source is Source.RESULT)
    return data.step(m, operator.getitem, (x, key), {}, like)


def call(m: Machine, function: Any, args: Args, kwargs: Kwargs) -> Any:
    operands = _Operands(m, args, kwargs)
    is_frits = _frames.is_frits(function)
    is_numpys = not is_frits and all(m.type_of(x) is not Array for x in operands.arrays)
    if is_numpys and function not in (operator.getitem, getattr) and _reports_float_errors(m):
        raise Opaque(REPORTS_FLOAT_ERRORS)

    if function in (operator.getitem, operator.setitem) and (view := _moving_view(m, operands)) is not None:
        if function is operator.setitem:
            return call(m, function, (view, ..., args[2]), {})
        x, key = m.see(view), operands.args[1]
        is_element = not x.shape and not any(item is ... for item in leaves(key))
        return call(m, function, (x, ()), {}) if is_element else x

    if not is_frits and not any(map(tracers.is_traced, operands.arrays)):
        is_size = all(ref.kind is int for ref in operands.changing) and not numpy_calls.is_elementwise(
            function
        )
        if operands.changing and not operands.arrays and not is_size:
            return data.pure(m, function, operands.args, operands.kwargs)
        args, kwargs = _with_numbers(m, function, operands, pins=is_size and not operands.arrays)
        if not any(map(tracers.is_traced, leaves((args, kwargs)))):
            return _in_numpy(m, function, args, kwargs)
    else:
        args, kwargs = _with_numbers(m, function, operands, pins=False)
    try:
        return _traced(m, function, args, kwargs)
    except (Opaque, Raised):
        # The op may need the value of a number that it was given as an input.
        numbers = [
            x
            for x in operands.arrays
            if data.is_number_from_outside(x) and x._held.is_argument and x.dtype in dtypes.INTEGERS
        ]
        if not operands.changing and not numbers:
            raise
    given = {id(x): Ref(x._window.storage.home, Source.ARGUMENT, x._window.storage.name) for x in numbers}
    if given and function in (operator.getitem, operator.setitem):
        for ref, x in zip(given.values(), numbers, strict=True):
            ref.kind = x.dtype.type
        key = data.replaced(operands.args[1], lambda leaf: given.get(id(leaf), leaf))
        return call(m, function, (operands.args[0], key, *operands.args[2:]), {})
    pinned = data.replaced((operands.args, operands.kwargs), lambda leaf: m.pin(given.get(id(leaf), leaf)))
    return call(m, function, *pinned)
