"""NumPy's other ways to split, join and rearrange arrays."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from frit import _core, _errors
from frit._base import checks, dtypes
from frit._base.types import ArrayLike, ArrayResult, DTypeLike, Function, Ints
from frit._calls.eager import operation
from frit._ops import creation, diagonals, gathering, joining, views
from frit._ops.elementwise import numbers_as_chosen, where
from frit._tracing import operands
from frit._tracing.tracers import Tracer, in_row_major_order


def _needs_axes(op: str, x: ArrayLike, count: int) -> Any:
    array = views.as_array(op, x)
    if array.ndim < count:
        raise _errors.ShapeError(f"{op}: needs at least {count} axes, not the shape {array.shape}")
    return array


def array_split(ary: ArrayLike, indices_or_sections: Ints, axis: int = 0) -> list[ArrayResult]:
    array = views.as_array("split", ary)
    axis = checks.as_axis("split", axis, array.ndim)
    cuts: Iterable[int] = checks.as_ints("split", "each index", checks.whole(indices_or_sections))
    if not np.ndim(indices_or_sections):  # type: ignore[arg-type]
        (count,) = cuts
        if count <= 0:
            raise _errors.ValueError(f"split: the number of sections must be positive, not {count}")
        each, longer = array.shape[axis] // count, array.shape[axis] % count
        cuts = (i * each + _core.smaller(i, longer) for i in range(1, count))
    return [views.along(array, axis, slice(*ends)) for ends in itertools.pairwise([0, *cuts, None])]


def split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[ArrayResult]:
    parts = array_split(ary, indices_or_sections, axis)
    if not np.ndim(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise _errors.ValueError(f"split: axis {axis} does not divide into {len(parts)}; use array_split")
    return parts


def hsplit(ary: ArrayLike, indices_or_sections: Ints) -> list[ArrayResult]:
    return split(ary, indices_or_sections, min(_needs_axes("hsplit", ary, 1).ndim - 1, 1))


def vsplit(ary: ArrayLike, indices_or_sections: Ints) -> list[ArrayResult]:
    return split(_needs_axes("vsplit", ary, 2), indices_or_sections, 0)


def dsplit(ary: ArrayLike, indices_or_sections: Ints) -> list[ArrayResult]:
    return split(_needs_axes("dsplit", ary, 3), indices_or_sections, 2)


def _at_least(rank: int, x: ArrayLike) -> Any:
    array = views.as_array(f"atleast_{rank}d", x)
    if array.ndim >= rank:
        return array
    shape = (*array.shape, 1) if rank == 3 else array.shape
    return array.reshape((1,) * (rank - len(shape)) + shape)


def at_least(rank: int) -> Function:
    def function(*arys: ArrayLike) -> ArrayResult:
        return _at_least(rank, arys[0]) if len(arys) == 1 else tuple(_at_least(rank, x) for x in arys)

    return function


def _in_dtype(op: str, arrays: Iterable[ArrayLike], dtype: DTypeLike) -> list[Any]:
    parts = [views.as_array(op, x) for x in arrays]
    for part in parts if dtype is not None else ():
        if not dtypes.is_same_kind_cast(part.dtype, dtypes.as_dtype(op, dtype)):
            raise _errors.TypeError(f"{op}: cannot give {np.dtype(dtype)} from {part.dtype}; use astype")
    return parts if dtype is None else [part.astype(dtype) for part in parts]


def concatenate(arrays: Sequence[ArrayLike], axis: int | None = 0, dtype: DTypeLike = None) -> ArrayResult:
    if axis is None and isinstance(arrays, list | tuple):
        arrays = numbers_as_chosen("concatenate", arrays, dtype)
    return joining.concat(arrays if dtype is None else _in_dtype("concatenate", arrays, dtype), axis=axis)


def stack(arrays: Sequence[ArrayLike], axis: int = 0, dtype: DTypeLike = None) -> ArrayResult:
    return joining.stack(arrays if dtype is None else _in_dtype("stack", arrays, dtype), axis=axis)


@operation
def hstack(tup: Sequence[ArrayLike], dtype: DTypeLike = None) -> ArrayResult:
    parts = [_at_least(1, x) for x in tup]
    return concatenate(parts, 0 if parts and parts[0].ndim == 1 else 1, dtype)


@operation
def vstack(tup: Sequence[ArrayLike], dtype: DTypeLike = None) -> ArrayResult:
    return concatenate([_at_least(2, x) for x in tup], 0, dtype)


@operation
def dstack(tup: Sequence[ArrayLike]) -> ArrayResult:
    return concatenate([_at_least(3, x) for x in tup], 2)


@operation
def column_stack(tup: Sequence[ArrayLike]) -> ArrayResult:
    parts = (operands.traced("column_stack", x) for x in tup)
    return concatenate([part.reshape(part.size, 1) if part.ndim < 2 else part for part in parts], 1)


@operation
def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> ArrayResult:
    return concatenate([operands.traced("append", x) for x in (arr, values)], axis)


@operation
def side_by_side(items: Sequence[ArrayLike], as_columns: bool) -> ArrayResult:
    """As `np.c_` or `np.r_`, in which Python numbers are weakly typed."""
    parts = list(map(Tracer, operands.promoted("concatenate", items)))
    if as_columns:
        return concatenate([part.reshape(part.size, 1) if part.ndim < 2 else part for part in parts], -1)
    return concatenate([_at_least(1, part) for part in parts])


def fliplr(m: ArrayLike) -> ArrayResult:
    return views.flip(_needs_axes("fliplr", m, 2), axis=1)


def flipud(m: ArrayLike) -> ArrayResult:
    return views.flip(_needs_axes("flipud", m, 1), axis=0)


def rot90(m: ArrayLike, k: int = 1, axes: Ints = (0, 1)) -> ArrayResult:
    array = views.as_array("rot90", m)
    plane = checks.as_axes("rot90", axes, array.ndim)
    if len(plane) != 2:
        raise _errors.ValueError(f"rot90: needs two axes, not {axes}")
    for _ in range(checks.as_int("rot90", "k", k) % 4):
        array = views.swapaxes(views.flip(array, axis=plane[1]), *plane)
    return array[...]


@operation
def repeat(x: ArrayLike, repeats: Ints, /, axis: int | None = None) -> ArrayResult:
    """Repeats each element along an axis, or of the flat array. Traced counts are refused."""
    array = _at_least(1, operands.traced("repeat", x))
    if axis is None:
        array, axis = views.ravel(array), 0
    axis, counts = (
        checks.as_axis("repeat", axis, array.ndim),
        checks.as_ints("repeat", "each count", checks.whole(repeats)),
    )
    before, extent, after = array.shape[:axis], array.shape[axis], array.shape[axis + 1 :]
    if len(counts) not in (1, extent) or min(counts, default=0) < 0:
        raise _errors.ValueError(f"repeat: needs one count or {extent}, none negative, not {repeats}")
    if len(counts) != 1:
        return gathering.take(array, np.repeat(np.arange(extent), np.array(counts, np.int64)), axis)
    copies = views.broadcast_to(views.expand_dims(array, axis + 1), (*before, extent, *counts, *after))
    return operands.copy_of(copies.reshape(*before, extent * counts[0], *after))


@operation
def trace(
    a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike = None
) -> ArrayResult:
    return diagonals.diagonal(a, offset, axis1, axis2).sum(-1, dtype=dtype)


def diag(v: ArrayLike, k: int = 0) -> ArrayResult:
    array = views.as_array("diag", v)
    return diagonals.diagonal(array, k) if array.ndim == 2 else _on_diagonal(array, k)


@operation
def _on_diagonal(v: ArrayLike, k: int) -> ArrayResult:
    array, k = operands.traced("diag", v), checks.as_int("diag", "k", k)
    if array.ndim != 1:
        raise _errors.ShapeError(f"diag: needs a vector or a matrix, not the shape {array.shape}")
    columns = joining.pad(array, (max(k, 0), max(-k, 0)))
    matrix = where(creation.eye(columns.size, k=k, dtype=bool), columns, array.dtype.type(0))
    return in_row_major_order(matrix)


def fill_diagonal(a: ArrayLike, val: ArrayLike) -> None:
    is_scalar = not operands.shape_of(val)
    if a.ndim != 2 or not (is_scalar or np.shape(val) == (min(a.shape),)):
        raise _errors.unsupported(
            "this use of fill_diagonal", "pass a matrix, and a scalar or one value for each place"
        )
    places = list(range(min(a.shape)))
    a[
        creation.eye(a.shape[0], a.shape[1], dtype=bool)
        if is_scalar and isinstance(a, Tracer)
        else (places, places)
    ] = val


@operation
def kron(a: ArrayLike, b: ArrayLike) -> ArrayResult:
    left, right = operands.traced("kron", a), operands.traced("kron", b)
    rank = max(left.ndim, right.ndim)
    outer, inner = ((1,) * (rank - x.ndim) + x.shape for x in (left, right))
    product: Any = left.reshape([n for extent in outer for n in (extent, 1)]) * right.reshape(
        [n for extent in inner for n in (1, extent)]
    )
    return operands.copy_of(product.reshape([m * n for m, n in zip(outer, inner, strict=True)]))
