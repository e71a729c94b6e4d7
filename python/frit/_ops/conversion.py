"""Making arrays from other objects, and changing their dtype."""

from __future__ import annotations

from typing import Any

import numpy as np

from frit import _core, _errors
from frit._array import Array
from frit._base import any_arrays, checks, dtypes, strided
from frit._base.types import ArrayLike, ArrayResult, DType, DTypeLike
from frit._calls.eager import operation
from frit._ops import elements, views
from frit._tracing import operands, tape, trace, tracers
from frit._tracing.tape import Origin, Recorded, Step
from frit._tracing.tracers import Role, Tracer


@operation
def _cast(x: ArrayLike, dtype: DType) -> ArrayResult:
    return operands.copy_of(operands.traced("astype", x), dtype)


@operation
def _stacked(parts: ArrayLike, dtype: DType | None) -> ArrayResult:
    return operands.traced("asarray", parts, dtype)


def copy_array(x: ArrayLike, /) -> ArrayResult:
    array = views.as_array("copy", x)
    if isinstance(array, Tracer):
        return operands.copy_of(array)
    if not isinstance(array, Array):
        return array.copy()
    if tape.is_live(array) or array.device != checks.CPU:
        return _cast(array, array.dtype)
    return Array._over(strided.copy(array._data))


def moved(op: str, x: Array, device: str | None) -> Array:
    """`x` on the device. While tracing, that must be the device of the whole call."""
    if device is None:
        return x
    if trace.is_tracing() or isinstance(x, Tracer):
        array = operands.traced(op, x)
        trace.current().placement.ask_for(op, device)
        return array
    source = x.device
    if source == device:
        return x
    data = _core.copy_to(x._data, device)
    if not tape.is_live(x):
        return Array._over(data)

    def pull_back(cotangents: list[Any], _wanted: tuple[int, ...]) -> list[Any]:
        return [cotangents[0].to_device(source)]

    return Recorded.of(data, Origin(Step(frozenset(tape.open_scopes(x)), [x._origin], pull_back)))


def astype(x: ArrayLike, dtype: DTypeLike, /, *, copy: bool = True, device: str | None = None) -> ArrayResult:
    """The elements in another dtype. With `copy=False`, the array itself if it has that dtype."""
    target, device = dtypes.as_dtype("astype", dtype), checks.as_device(device)
    is_kept = not copy and isinstance(x, Array | np.ndarray) and x.dtype == target
    result = x if is_kept else _cast(x, target)
    if device is None or (device == checks.CPU and not isinstance(result, Array)):
        return result
    return moved("astype", asarray(result), device)


def _is_out_of_numpys_reach(x: Array) -> bool:
    return tape.is_live(x) or x.device != checks.CPU


def _as_it_is(
    obj: ArrayLike, dtype: DType | None, device: str | None, *, may_copy: bool
) -> tuple[Array, bool]:
    """An array of the object, and whether it is known to be a copy. Only what is no array takes `dtype`."""
    is_new = isinstance(obj, list | tuple | range | int | float | np.generic | _core.Length)
    if trace.is_tracing() or isinstance(obj, Tracer):
        if dtype is not None:
            elements.check_fit("asarray", obj, dtype, only_weak=True)
        array = operands.traced("asarray", obj, dtype)
        is_scalar = array._role is Role.SCALAR
        if is_new or is_scalar:
            return Tracer(tracers.value_of(array), Role.TEMPORARY), True
        return array, False
    if isinstance(obj, Array):
        return obj, False
    if isinstance(obj, list | tuple) and operands.holds(_is_out_of_numpys_reach, obj):
        return _stacked(obj, dtype), True
    if any_arrays.is_array(obj) and not isinstance(obj, np.ndarray):
        memory, is_new = any_arrays.import_array(obj, to_cpu=device is not None, may_copy=may_copy)
    else:
        memory = operands.to_memory("asarray", obj, dtype, may_copy=may_copy or is_new)
    native = dtypes.as_dtype("asarray", memory.dtype)
    if isinstance(memory, np.ndarray):
        is_new = is_new or not memory.dtype.isnative
        memory = memory.astype(native, copy=False)
    return Array._over(memory), is_new


def asarray(
    obj: ArrayLike, /, dtype: DTypeLike = None, device: str | None = None, *, copy: bool | None = None
) -> Array:
    """An `Array` of any library's array, a buffer, a number or nested lists. It shares memory where it can.

    `copy=True` always copies, and `copy=False` raises where a copy is needed.
    """
    device = checks.as_device(device)
    target = None if dtype is None else dtypes.as_dtype("asarray", dtype)
    array, is_new = _as_it_is(obj, target, device, may_copy=copy is not False)
    needs_cast = target is not None and target != array.dtype
    moves = device not in (None, array.device) and not isinstance(array, Tracer)
    if copy is False and (needs_cast or is_new or moves):
        raise _errors.CopyError(f"asarray: this {type(obj).__name__} cannot be converted without a copy")
    if target is not None and needs_cast:
        array = _cast(array, target)
    elif copy and not moves and not is_new:
        array = copy_array(array)
    return moved("asarray", array, device)


def from_dlpack(x: Any, /, *, device: str | None = None, copy: bool | None = None) -> Array:
    """An `Array` over the memory of a DLPack producer, or of a MindSpore tensor."""
    if not any_arrays.is_array(x):
        raise _errors.TypeError(f"from_dlpack: {type(x).__name__} has no __dlpack__ method; use asarray")
    return asarray(x, device=device, copy=copy)
