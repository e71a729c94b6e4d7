"""Creation functions. Under `jit` their elements are computed inside kernels, and take no memory."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from frit import _core, _errors
from frit._base import checks, dtypes, lengths, strided
from frit._base.dtypes import as_dtype_or
from frit._base.types import ArrayLike, ArrayResult, DType, DTypeLike, Ints, Shape
from frit._calls.eager import operation
from frit._ops import views
from frit._ops.elementwise import floor, where
from frit._tracing import operands, trace, tracers, writes
from frit._tracing.tracers import Role, Tracer


def _ask_for(op: str, device: str | None) -> None:
    trace.current().placement.ask_for(op, checks.as_device(device))


def _filled(op: str, shape: Ints, fill: ArrayLike, dtype: DType, device: str | None) -> Tracer:
    _ask_for(op, device)
    value = tracers.value_of(writes.fitted(op, operands.operand(op, fill), dtype, checks.as_shape(op, shape)))
    return tracers.in_row_major_order(Tracer(value, Role.TEMPORARY))


@operation
def _filled_beside(op: str, x: ArrayLike, fill: ArrayLike, dtype: DTypeLike, device: str | None) -> Tracer:
    like = operands.traced(op, x)
    filled = _filled(op, like.shape, fill, as_dtype_or(op, dtype, like.dtype), device)
    return filled if views.is_row_major(like) else operands.copy_of(filled)  # NumPy keeps the layout.


def _filled_like(op: str, x: ArrayLike, fill: ArrayLike, dtype: DTypeLike, device: str | None) -> ArrayResult:
    """An array like `x`. For another device, `x` is left out of the call, which runs on only one."""
    if device is not None:
        like = views.as_array(op, x)
        if like.device != checks.as_device(device):
            return full(like.shape, fill, as_dtype_or(op, dtype, like.dtype), device=device)
    return _filled_beside(op, x, fill, dtype, device)


def _indices(shape: Shape, axis: int) -> Tracer:
    return Tracer(trace.current().graph.iota(shape, axis))


@operation
def full(
    shape: Ints, fill_value: ArrayLike, dtype: DTypeLike = None, *, device: str | None = None
) -> ArrayResult:
    """An array filled with one value, whose dtype is the default."""
    own = operands.traced("full", fill_value).dtype if dtype is None else dtype
    return _filled("full", shape, fill_value, dtypes.as_dtype("full", own), device)


@operation
def zeros(shape: Ints, dtype: DTypeLike = None, *, device: str | None = None) -> ArrayResult:
    """An array of zeros, float64 by default."""
    return _filled("zeros", shape, 0, as_dtype_or("zeros", dtype, float), device)


@operation
def ones(shape: Ints, dtype: DTypeLike = None, *, device: str | None = None) -> ArrayResult:
    """An array of ones, float64 by default."""
    return _filled("ones", shape, 1, as_dtype_or("ones", dtype, float), device)


def empty(shape: Ints, dtype: DTypeLike = None, *, device: str | None = None) -> ArrayResult:
    """An array whose elements are unspecified."""
    return zeros(shape, dtype, device=device)


def full_like(
    x: ArrayLike, /, fill_value: ArrayLike, dtype: DTypeLike = None, *, device: str | None = None
) -> ArrayResult:
    """One value in the shape of `x`, and by default in its dtype."""
    return _filled_like("full_like", x, fill_value, dtype, device)


def zeros_like(x: ArrayLike, /, dtype: DTypeLike = None, *, device: str | None = None) -> ArrayResult:
    """Zeros in the shape of `x`, and by default in its dtype."""
    return _filled_like("zeros_like", x, 0, dtype, device)


def ones_like(x: ArrayLike, /, dtype: DTypeLike = None, *, device: str | None = None) -> ArrayResult:
    """Ones in the shape of `x`, and by default in its dtype."""
    return _filled_like("ones_like", x, 1, dtype, device)


def empty_like(x: ArrayLike, /, dtype: DTypeLike = None, *, device: str | None = None) -> ArrayResult:
    """Unspecified elements in the shape of `x`, and by default in its dtype."""
    return zeros_like(x, dtype, device=device)


def _is_exact(dtype: DType, *ends: Any) -> bool:
    """Whether the dtype holds every integer between these two, and every difference of those."""
    if dtype in dtypes.INTEGERS:
        return all(
            max(np.iinfo(dtype).min, -(2**61)) <= end <= min(np.iinfo(dtype).max, 2**61) for end in ends
        )
    return dtype in (dtypes.float32, dtypes.float64) and all(
        abs(end) <= 2 ** np.finfo(dtype).nmant for end in ends
    )


@operation
def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike = None,
    *,
    device: str | None = None,
) -> ArrayResult:
    """`start`, `start + step` and so on, short of `stop`. With one argument, from 0 up to it."""
    _ask_for("arange", device)
    if stop is None:
        start, stop = 0, start
    are_whole = all(map(lengths.is_int, (start, stop, step))) and 0 < abs(step) < 2**62
    if are_whole and _is_exact(target := as_dtype_or("arange", dtype, int), start, stop):
        count: Any = max(-((start - stop) // step), 0)
        return (_indices(checks.as_shape("arange", count), 0) * step + start).astype(target)
    bounds = [strided.on_host(operands.to_memory("arange", bound)) for bound in (start, stop, step)]
    target = as_dtype_or("arange", dtype, dtypes.promote([dtypes.int64, *(bound.dtype for bound in bounds)]))
    start, stop, step = (bound.item() for bound in bounds)
    if step == 0 or not math.isfinite(length := (stop - start) / step):
        raise _errors.ValueError(
            f"arange: there is no finite range from {start} to {stop} in steps of {step}"
        )
    count = max(math.ceil(length), 0)

    # NumPy stores the first two elements, and continues by their difference.
    work = dtypes.float32 if target in dtypes.FLOATS and target.itemsize == 2 else target
    first, second = (
        Tracer(_core.astype(trace.constant("arange", start + i * step if i < count else 0, target), work))
        for i in (0, 1)
    )
    index = _indices(checks.as_shape("arange", count), 0)
    values = first + index.astype(work) * (second - first)
    if work in dtypes.FLOATS:
        values = where(index == 0, first, where(index == 1, second, values))
    return values.astype(target)


@operation
def linspace(
    start: float,
    stop: float,
    /,
    num: int = 50,
    *,
    dtype: DTypeLike = None,
    device: str | None = None,
    endpoint: bool = True,
) -> ArrayResult:
    """`num` evenly spaced numbers from `start` to `stop`."""
    _ask_for("linspace", device)
    (count,) = checks.as_shape("linspace", num)
    work = dtypes.result_type(start, stop, 1.0)
    low, high = (work.type(checks.as_float("linspace", "each end", end)) for end in (start, stop))
    index = _indices((count,), 0)
    values, span, intervals = index.astype(work), high - low, max(count - bool(endpoint), 1)
    values = (values * (span / intervals) if span / intervals != 0 else values / intervals * span) + low
    if endpoint and count > 1:
        values = where(index == count - 1, high, values)
    target = as_dtype_or("linspace", dtype, work)
    return (floor(values) if target in dtypes.INTEGERS else values).astype(target)


def _diagonals(shape: Shape) -> ArrayResult:
    """For each element of a matrix, how far it lies above the main diagonal."""
    return _indices(shape, 1) - _indices(shape, 0)


@operation
def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    k: int = 0,
    dtype: DTypeLike = None,
    *,
    device: str | None = None,
) -> ArrayResult:
    """A matrix with ones on the diagonal `k` above the main one, and zeros elsewhere."""
    _ask_for("eye", device)
    shape = checks.as_shape("eye", (n_rows, n_rows if n_cols is None else n_cols))
    return (_diagonals(shape) == checks.as_int("eye", "k", k)).astype(as_dtype_or("eye", dtype, float))


def tri(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = None) -> ArrayResult:
    """As `np.tri`, while tracing."""
    shape = checks.as_shape("tri", (N, N if M is None else M))
    return (_diagonals(shape) <= checks.as_int("tri", "k", k)).astype(as_dtype_or("tri", dtype, float))


def _triangle(op: str, x: ArrayLike, k: int, *, lower: bool) -> ArrayResult:
    matrices = operands.traced(op, x)
    if not matrices.shape:
        raise _errors.ShapeError(f"{op}: needs at least one axis, not the shape ()")
    # As in NumPy, a vector stands for a square matrix of equal rows.
    above = _diagonals((matrices.shape * 2)[-2:]) - checks.as_int(op, "k", k)
    return where(above <= 0 if lower else above >= 0, matrices, np.zeros((), matrices.dtype)[()])


@operation
def tril(x: ArrayLike, /, k: int = 0) -> ArrayResult:
    """Zeroes each matrix above its diagonal `k`."""
    return _triangle("tril", x, k, lower=True)


@operation
def triu(x: ArrayLike, /, k: int = 0) -> ArrayResult:
    """Zeroes each matrix below its diagonal `k`."""
    return _triangle("triu", x, k, lower=False)


def numpy_meshgrid(
    *xi: ArrayLike, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[ArrayResult, ...]:
    if indexing not in ("xy", "ij"):
        raise _errors.ValueError(f'meshgrid: indexing must be "xy" or "ij", not {indexing!r}')
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    grids = [
        views.reshape(x, [-1 if i == axis else 1 for i in range(len(axes))])
        for x, axis in zip(xi, axes, strict=True)
    ]
    if not sparse:
        grids = views.broadcast_arrays(*grids)
    return tuple(grid.copy() if copy else grid for grid in grids)


def meshgrid(*arrays: ArrayLike, indexing: str = "xy") -> tuple[ArrayResult, ...]:
    """Coordinate arrays from coordinate vectors. "xy" swaps the first two axes, and "ij" does not."""
    return numpy_meshgrid(*arrays, indexing=indexing)
