"""NumPy's ways to make, convert and copy arrays, with the options that frit's own functions lack."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from frit import _core, _errors
from frit._base import checks, dtypes, strided
from frit._base.types import ArrayLike, ArrayResult, DTypeLike, Function, Ints
from frit._calls.eager import operation
from frit._ops import conversion, creation, gathering, in_place, views
from frit._ops.elementwise import floor, where as choose
from frit._tracing import operands, trace, tracers
from frit._tracing.tracers import Role, Tracer


def _in_order(op: str, x: Any, order: str | None, *, is_new: bool) -> Any:
    """Applies NumPy's `order=`, which in frit affects only whether later reshapes are views or copies."""
    if order not in (None, "A", "C", "F", "K"):
        raise _errors.ValueError(f'{op}: order must be "C", "F", "A" or "K", not {order!r}')
    if order == "C" and is_new and isinstance(x, Tracer):
        return tracers.in_row_major_order(x) if x.shape else x
    if order == "C":
        return views.contiguous(x)
    if order != "F":
        return x
    if is_new and isinstance(x, Tracer):
        x._window.strides = strided.row_major_strides(x.shape[::-1], x.itemsize)[::-1]
        return x
    columns = x.T
    dense = views.contiguous(columns)
    return x if dense is columns else dense.T


def array(
    object: ArrayLike,
    dtype: DTypeLike = None,
    copy: bool | None = True,
    order: str | None = "K",
    ndmin: int = 0,
) -> ArrayResult:
    converted = conversion.asarray(object, dtype, copy=copy)
    is_new = isinstance(converted, Tracer) and converted._role is Role.TEMPORARY and converted is not object
    result = _in_order("array", converted, order, is_new=is_new)
    if copy is False:
        views.check_no_copy("array", result, converted)
    return result.reshape((1,) * (ndmin - result.ndim) + result.shape) if ndmin > result.ndim else result


def astype(
    x: ArrayLike,
    dtype: DTypeLike,
    order: str = "K",
    casting: Any = "unsafe",
    copy: bool = True,
    device: str | None = None,
) -> ArrayResult:
    if casting != "unsafe":
        if casting not in ("no", "equiv", "safe", "same_kind"):
            raise _errors.unsupported(f"astype with casting={casting!r}", "leave it out")
        if not np.can_cast(x.dtype, target := dtypes.as_dtype("astype", dtype), casting):
            raise _errors.TypeError(f"astype: casting={casting!r} does not take {x.dtype} to {target}")
    result = conversion.astype(x, dtype, copy=copy, device=device)
    return _in_order("astype", result, order, is_new=result is not x)


def asarray(
    a: ArrayLike, dtype: DTypeLike = None, order: str | None = None, copy: bool | None = None
) -> ArrayResult:
    return array(a, dtype, copy, order)


def ascontiguousarray(a: ArrayLike, dtype: DTypeLike = None) -> ArrayResult:
    return array(a, dtype, None, "C", 1)


def copy(a: ArrayLike, order: str = "K") -> ArrayResult:
    return _in_order("copy", conversion.copy_array(views.as_ndarray("copy", a)), order, is_new=True)


def as_scalar_type(kind: type[np.generic], x: ArrayLike, /) -> ArrayResult:
    """As `np.float32(x)`."""
    result = asarray(x, kind)
    return result if result.shape else result[()]


def isscalar(element: Any) -> bool:
    return isinstance(element, Tracer) and element._role is Role.SCALAR


def full_like(
    a: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike = None,
    shape: Ints | None = None,
    device: str | None = None,
) -> ArrayResult:
    if shape is None:
        return creation.full_like(a, fill_value, dtype, device=device)
    like = views.as_array("full_like", a)
    device = device if trace.is_tracing() else device or like.device
    result = creation.full(shape, fill_value, like.dtype if dtype is None else dtype, device=device)
    keeps_layout = isinstance(like, Tracer) and like.ndim == result.ndim and not views.is_row_major(like)
    return operands.copy_of(result) if keeps_layout else result


def filled_like(fill: int) -> Function:
    def function(
        a: ArrayLike, dtype: DTypeLike = None, shape: Ints | None = None, device: str | None = None
    ) -> ArrayResult:
        return full_like(a, fill, dtype, shape, device)

    return function


@operation
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike = None,
    axis: int = 0,
) -> ArrayResult:
    (count,) = checks.as_shape("linspace", num)
    low, high, _ = map(Tracer, operands.promoted("linspace", (start, stop, 1.0)))
    span, intervals = high - low, count - bool(endpoint)
    index: Any = gathering.as_line(gathering.positions(count), 0, span.ndim + 1)
    step = span / max(intervals, 1)
    values = index.astype(span.dtype)
    values = choose((step == 0).any(), values / max(intervals, 1) * span, values * step) + low
    if endpoint and count > 1:
        values = choose(index == count - 1, high, values)
    target = dtypes.as_dtype_or("linspace", dtype, span.dtype)
    values = views.moveaxis(floor(values) if target in dtypes.INTEGERS else values, 0, axis).astype(target)
    return (values, step if intervals > 0 else math.nan) if retstep else values


def as_mask(op: str, where: ArrayLike) -> Any:
    """For `where=`, which may be numbers in lists, but no array of numbers."""
    is_listed = isinstance(where, int | _core.Length | list | tuple)
    mask = conversion.asarray(where, bool) if is_listed else views.as_array(op, where)
    if mask.dtype != dtypes.bool_:
        raise _errors.TypeError(f"{op}: where= must hold bools, not {mask.dtype}")
    return mask


def store_where(op: str, target: Any, result: Any, where: ArrayLike) -> None:
    """As `out=` and `where=` of a ufunc."""
    if where is not True:
        in_place.check_cast(op, result.dtype, target.dtype)
        result = choose(as_mask(op, where), result.astype(target.dtype), target)
    in_place.store(op, target, result)


def broadcast_arrays(*args: ArrayLike) -> tuple[ArrayResult, ...]:
    return tuple(views.broadcast_arrays(*args))


def copyto(dst: Any, src: ArrayLike, where: ArrayLike = True) -> None:
    dtype = (
        dtypes.result_type(dst, src if isinstance(src, int | _core.Length) else 0.0)
        if operands.is_python_number(src)
        else None
    )
    source = conversion.asarray(src, dtype)
    while source.ndim > dst.ndim and source.shape[0] == 1:
        source = source[0]
    store_where("copyto", dst, source, where)
