"""Reading the elements that arrays of integers name."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from frit import _core, _errors
from frit._base import checks, dtypes
from frit._base.types import ArrayLike, ArrayResult, Shape
from frit._calls.eager import operation
from frit._ops import views
from frit._ops.elementwise import clip
from frit._tracing import operands, trace, tracers
from frit._tracing.tracers import Tracer


def positions(extent: int) -> Tracer:
    return Tracer(trace.current().graph.iota((extent,), 0))


def as_line(line: ArrayLike, axis: int, rank: int) -> ArrayResult:
    """Reshapes to `rank` axes, with all the elements along `axis` and extent 1 elsewhere."""
    return views.reshape(line, [line.size if i == axis else 1 for i in range(rank)])


@operation
def take_along_axis(x: ArrayLike, indices: ArrayLike, /, axis: int | None = -1) -> ArrayResult:
    """Picks along one axis by an array of indices of the same rank. With `axis=None`, from the flat array."""
    source = operands.value("take_along_axis", x)
    if axis is None:
        source, axis = _core.reshape(source, (-1,)), 0
    places = operands.value("take_along_axis", indices)
    return Tracer(_core.take_along_axis(source, places, checks.as_int("take_along_axis", "axis", axis)))


@operation
def take(x: ArrayLike, indices: ArrayLike, /, axis: int | None = None) -> ArrayResult:
    """Picks whole subarrays along one axis, whose place the shape of `indices` takes."""
    source, places = operands.traced("take", x), operands.traced("take", indices)
    if axis is None:
        source, axis = views.ravel(source), 0
    axis = checks.as_axis("take", axis, source.ndim)
    if not source.size and source.shape[axis]:
        wrapped(places, source.shape[axis])  # Nothing is read, but the indices are still checked.
    taken = _core.take_along_axis(
        tracers.value_of(source), tracers.value_of(as_line(places, axis, source.ndim)), axis
    )
    return Tracer(_core.reshape(taken, (*source.shape[:axis], *places.shape, *source.shape[axis + 1 :])))


def as_places(op: str, indices: ArrayLike) -> Any:
    """The indices of `np.take` or `np.put`, for which bools are 0 and 1, and an empty list holds integers."""
    places = operands.traced(op, indices, dtypes.int64)
    return places.astype(np.int64) if places.dtype == dtypes.bool_ else places


def in_mode(op: str, places: Any, extent: int, mode: str) -> Any:
    if mode not in ("raise", "wrap", "clip"):
        raise _errors.ValueError(f'{op}: mode must be "raise", "wrap" or "clip", not {mode!r}')
    if mode == "raise" or places.dtype not in dtypes.INTEGERS:
        return places
    return (
        places.astype(np.int64) % extent if mode == "wrap" else clip(places.astype(np.int64), 0, extent - 1)
    )


@operation
def numpy_take(a: ArrayLike, indices: ArrayLike, axis: int | None = None, mode: str = "raise") -> ArrayResult:
    source = operands.traced("take", a)
    extent = source.size if axis is None else source.shape[checks.as_axis("take", axis, source.ndim)]
    return take(source, in_mode("take", as_places("take", indices), extent, mode), axis)


def wrapped(index: ArrayLike, extent: int) -> ArrayResult:
    """The indices with negative ones counted from the end. One out of range raises at run time."""
    return take(positions(extent), index)


def flat_places(indices: Sequence[ArrayLike], extents: Shape, shape: Shape) -> ArrayResult:
    """The row-major positions that indices name together. They broadcast to `shape`."""
    flat = 0
    for index, extent in zip(indices, extents, strict=True):
        flat = flat * extent + wrapped(index if all(shape) else np.zeros(shape, np.int64), extent)
    return flat


@operation
def gathered(
    x: ArrayLike, indices: Sequence[ArrayLike], axes: Shape, shape: Shape, place: int
) -> ArrayResult:
    """`indices` broadcast to `shape` and pick from `axes`. In the result, that shape starts at `place`.

    The first of two indices may be None, which stands for the position along the first axis of `shape`.
    """
    source = views.moveaxis(operands.traced("indexing", x), axes, range(len(axes)))
    extents, rest = source.shape[: len(axes)], source.shape[len(axes) :]
    if indices[0] is None:
        columns = views.broadcast_to(indices[1], shape)
        columns = columns.reshape(shape[0], math.prod(shape[1:]), *(1 for _ in rest))
        taken = take_along_axis(source, columns, 1).reshape(*shape, *rest)
    elif len(axes) == 1:
        return operands.copy_of(moved(take(x, indices[0], axes[0]), len(shape), axes[0], place))
    else:
        taken = take(source.reshape(math.prod(extents), *rest), flat_places(indices, extents, shape), 0)
    return operands.copy_of(moved(taken, len(shape), 0, place))


def moved(x: ArrayLike, count: int, source: int, destination: int) -> ArrayResult:
    return views.moveaxis(x, range(source, source + count), range(destination, destination + count))
