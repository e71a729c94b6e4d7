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
from frit._base import checks, dtypes
from frit._interop import numpy_calls
from frit._ops import conversion
from frit._ops.mask_selection import Selection
from frit._recording import changing_numbers, data, escaping, foreign, making, memory_order
from frit._recording.machine import OVERLAPPING, Machine
from frit._recording.segments import Derivation
from frit._recording.values import MISSING, Args, Kwargs, Opaque, Raised, Ref
from frit._routines.writer import Unsupported
from frit._tracing import trace, tracers
from frit._tracing.known_arrays import Known
from frit._tracing.operands import leaves
from frit._tracing.storage import Window
from frit._tracing.tracers import Local, Role, Tracer

#: These give NumPy's arrays, or frit's, whichever they are given.
_MAKES_NUMPY = {
    np.asarray: True,
    np.array: True,
    np.asanyarray: True,
    conversion.asarray: False,
    conversion.from_dlpack: False,
}
REPORTS_FLOAT_ERRORS = "np.errstate asks for floating-point errors to be reported"


def _float_errors_are_reported() -> bool:
    return not {"ignore", "warn"}.issuperset(np.geterr().values())


def reports_float_errors(m: Machine) -> bool:
    """Whether `np.errstate` or `np.seterr` asks for more than a warning, which only NumPy itself can give."""
    variable = Ref.fixed(np._core.umath._extobj_contextvar, "np.errstate")  # type: ignore[attr-defined]
    return m.truth(m.memory.read(_core.given_context, variable, _float_errors_are_reported))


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
            return hold_result(m, m.with_lengths(x), is_numpy=is_numpy)
        if hasattr(x, "_held"):
            if derivation.function not in _MAKES_NUMPY or x._held.is_numpy == is_numpy:
                return x
            same, x = x, Array.__new__(Tracer)
            x._trace, x._role, x._window = same._trace, same._role, same._window
        if _family(x) in families or any(step.write is None for step in x._window.steps):
            m.segment.hold(x, is_numpy=is_numpy, derivation=derivation._replace(item=index))
            for base in (base for base in arrays if type(base) is Tracer and _family(base) == _family(x)):
                x._held.is_swapped, x._held.is_mapped = base._held.is_swapped, base._held.is_mapped
            return x
        x._role = Role.TEMPORARY if x._role is Role.BORROWED else x._role
        return hold_result(m, x, is_numpy=is_numpy)

    return making.each_result(result, held)


def prepare(m: Machine, arrays: list[Any]) -> None:
    """Readies arrays to be operands in the graph."""
    if m.region is not None:
        raise Unsupported("it has an array op that a routine lacks")
    m.array_ops, m.idle, m.recursions = m.array_ops + 1, 0, 0
    m.segment.is_guarded = m.segment.is_guarded or m.is_in_try
    for x in arrays:
        if type(x) is Tracer and escaping.is_stale(m, x):
            escaping.refresh(m, x)
        m.segment.may_raise |= type(x) is Tracer and x.dtype in dtypes.INTEGERS


def _traced(m: Machine, function: Any, args: Args, kwargs: Kwargs) -> Any:
    arrays = [x for x in leaves((args, kwargs)) if isinstance(x, Local | Selection)]
    prepare(m, arrays)
    if m.shapes is not None and function not in (operator.getitem, getattr):
        m.shapes.append(max((x.shape for x in arrays if isinstance(x, Local)), key=len, default=()))
    writes = m.segment.writes
    run = functools.partial(m.from_line(), numpy_calls.on_traced, function, args, kwargs)
    try:
        result = trace.run_in(m.segment, run)
        known = [x for x in arrays if isinstance(x, Known)]
        if known and any(type(x) is Tracer and x._role is Role.BORROWED for x in leaves(result)):
            # It is a view of a snapshot, and has to become one of the array.
            for x in known:
                if isinstance(x, Known):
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
    memory_order.note_strides(function, arrays, kwargs, result)
    result = _held_results(m, result, making.derivation(function, args, kwargs), arrays)
    if m.segment.writes != writes and m.tape.knows(OVERLAPPING) and m.segment.has_writes():
        foreign.flush(m)
    return result


def _through_view(m: Machine, function: Any, view: Ref, args: Args) -> Any:
    """Finishes `x[key]` or `x[key] = value`, given the view `x[key, ...]`."""
    if function is operator.setitem:
        return call(m, function, (view, ..., args[2]), {})
    x = m.see(view)
    is_element = not x.shape and not any(item is ... for item in leaves(args[1]))
    return call(m, function, (x, ()), {}) if is_element else x


def _without_inputs(m: Machine, function: Any, operands: data.Operands, integers: list[Tracer]) -> Any:
    """Tries a call again, for an op that needs the values of numbers that it was given as inputs."""
    numbers = {id(x): data.as_number(x) for x in integers}
    args, kwargs = data.replaced((operands.args, operands.kwargs), lambda x: numbers.get(id(x), x))
    if function in changing_numbers.INDEXING and (view := changing_numbers.moving_view(m, *args[:2])):
        return _through_view(m, function, view, args)
    return call(m, function, *data.replaced((args, kwargs), m.pin))


def call(m: Machine, function: Any, args: Args, kwargs: Kwargs) -> Any:
    operands = data.Operands(m, args, kwargs, (enum.IntEnum, enum.StrEnum, *numpy_calls.INDEXED), is_op=True)
    args, kwargs = operands.args, operands.kwargs
    is_frits = _frames.is_frits(function)
    is_numpys = not is_frits and all(m.type_of(x) is not Array for x in operands.arrays)
    if is_numpys and function not in (operator.getitem, getattr) and reports_float_errors(m):
        raise Opaque(REPORTS_FLOAT_ERRORS)
    if (
        is_numpys
        and any(type(x) is Tracer and x._held.is_swapped for x in operands.arrays)
        and memory_order.keeps_byte_order(function)
    ):
        raise Opaque("its operand is byte-swapped")
    if (
        function in changing_numbers.INDEXING
        and (row := changing_numbers.recorded_row(m, function, *args)) is not MISSING
    ):
        return row
    if function in changing_numbers.INDEXING and (view := changing_numbers.moving_view(m, *args[:2])):
        return _through_view(m, function, view, args)

    if not is_frits and not operands.arrays:
        # Integers are likely to be sizes, as in `np.zeros(n)`, and a known array is worth pinning them for.
        if any(
            number.kind is not int or numpy_calls.is_elementwise(function) for number in operands.changing
        ):
            return data.pure(m, function, args, kwargs)
        return making.in_numpy(m, function, *data.replaced(data.lengths_in((args, kwargs)), m.pin))
    args, kwargs = changing_numbers.as_inputs(m, function, operands)
    if not is_frits and not any(map(tracers.is_traced, leaves((args, kwargs)))):
        return making.in_numpy(m, function, args, kwargs)
    try:
        return _traced(m, function, args, kwargs)
    except (Opaque, Raised):
        scalars = [x for x in operands.arrays if data.is_number_from_outside(x) and x._held.is_argument]
        integers = [x for x in scalars if x.dtype in dtypes.INTEGERS]
        if not operands.changing and not integers:
            raise
    return _without_inputs(m, function, operands, integers)
