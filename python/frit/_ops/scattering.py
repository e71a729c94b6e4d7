"""Changing the elements that arrays of integers name. Several changes of one element apply in order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from frit import _core, _errors
from frit._base import checks, dtypes, lengths
from frit._base.types import ArrayLike, ArrayResult, DType, Shape
from frit._calls.eager import operation
from frit._core import Combine
from frit._ops import gathering, in_place, index_keys, scans, views
from frit._ops.elementwise import clip, negative, where
from frit._tracing import operands, trace, tracers, writes
from frit._tracing.tracers import Role, Tracer

#: The ufuncs that have `at` for indices that may repeat.
UFUNCS = (*scans.COMBINING, np.subtract)
#: Rewriting this much takes no longer than a kernel of its own would.
_SMALL_BYTES = 4096


def _along(x: Tracer, places: ArrayLike, new: Tracer, axis: int, combine: Combine) -> Tracer:
    """Combines `new` into `x` at `places` along one axis. The three arrays have the same rank."""
    # A select fuses with its neighbours, but rewrites the whole array.
    is_large_argument = x.nbytes > _SMALL_BYTES and tracers.value_of(x).is_in_argument
    if combine is Combine.replace and places.shape[axis] == 1 and not is_large_argument:
        extent = x.shape[axis]
        line = gathering.as_line(gathering.positions(extent), axis, x.ndim)
        selected: Tracer = where(line == gathering.wrapped(places, extent), new, x)
        return selected
    indices = operands.value("assignment", places)
    return Tracer(_core.scatter(tracers.value_of(x), indices, tracers.value_of(new), axis, combine))


def scattered(
    x: Tracer,
    indices: Sequence[Any],
    axes: Shape,
    shape: Shape,
    place: int,
    new: Tracer,
    combine: Combine = Combine.replace,
) -> Tracer:
    """`x`, with `new` combined into what `gathering.gathered` gives for the same arguments."""
    count = math.prod(shape)
    if len(axes) == 1:
        (axis,) = axes
        lines = gathering.moved(new, len(shape), place, axis)
        lines = lines.reshape(*x.shape[:axis], count, *x.shape[axis + 1 :])
        return _along(
            x,
            gathering.as_line(operands.traced("assignment", indices[0]), axis, x.ndim),
            lines,
            axis,
            combine,
        )

    target = views.moveaxis(x, axes, range(len(axes)))
    extents, rest = target.shape[: len(axes)], target.shape[len(axes) :]
    rows, ones = gathering.moved(new, len(shape), place, 0), (1,) * len(rest)
    if indices[0] is None:
        grid = shape[0], count // shape[0]
        columns = views.broadcast_to(indices[1], shape).reshape(*grid, *ones)
        result = _along(target, columns, rows.reshape(*grid, *rest), 1, combine)
    else:
        flat = gathering.flat_places(indices, extents, shape).reshape(count, *ones)
        result = _along(
            target.reshape(math.prod(extents), *rest), flat, rows.reshape(count, *rest), 0, combine
        )
    restored: Tracer = views.moveaxis(result.reshape(target.shape), range(len(axes)), axes)
    return restored


def strongly_typed(op: str, value: ArrayLike, dtype: DType) -> Tracer:
    """The value in its own dtype, as for `ufunc.at`. A Python int that fits `dtype` takes that instead."""
    is_small = lengths.is_int(value) and dtype in dtypes.INTEGERS and dtypes.fits(value, dtype)
    return operands.traced(op, value, dtype if is_small else None)


def _is_exact(value: ArrayLike, dtype: DType) -> bool:
    """Whether it is a constant that the float dtype holds."""
    with np.errstate(over="ignore"):
        return type(value) in (int, float) and float(np.float64(value).astype(dtype)) == value


def terms_for(op: str, ufunc: np.ufunc, value: ArrayLike, dtype: DType) -> tuple[Tracer, Combine]:
    """What `ufunc.at` combines into an array of the dtype, and how. Floats may be wider than the array."""
    terms: Any = strongly_typed(op, value, dtype)
    loop, _ = dtypes.loop_dtypes(op, ufunc, None, dtype, terms.dtype)
    is_logical = ufunc in scans.LOGICAL
    keeps_kind = any({loop, dtype} <= kind for kind in (dtypes.FLOATS, dtypes.INTEGERS, {dtypes.bool_}))
    if not (dtype == dtypes.bool_ if is_logical else keeps_kind):
        raise _errors.unsupported(
            f"{op} of {terms.dtype} into {dtype}, which casts at every step,", "give both the result's dtype"
        )
    # A term that is rounded first can overflow, vanish or cancel where the result does not.
    is_wider = (
        dtype in dtypes.FLOATS and ufunc not in (np.maximum, np.minimum) and not _is_exact(value, dtype)
    )
    narrowed = terms.astype(loop if is_wider else dtype)
    if ufunc in (np.maximum, np.minimum) and loop != dtype and dtype in dtypes.INTEGERS:
        tracers.raise_if(
            (narrowed != terms).any(), _errors.OverflowError, f"{op}: a value does not fit {dtype}"
        )
    return (negative(narrowed), Combine.add) if ufunc is np.subtract else (narrowed, scans.COMBINING[ufunc])


def _integers(op: str, indices: ArrayLike) -> Any:
    places = operands.traced(op, indices)
    if places.dtype not in dtypes.INTEGERS:
        raise _errors.IndexError(f"{op}: the indices must be integers, not {places.dtype}")
    return places


@operation
def _with_put_along(arr: ArrayLike, indices: ArrayLike, values: ArrayLike, axis: int) -> ArrayResult:
    op = "put_along_axis"
    x, places = operands.traced(op, arr), _integers(op, indices)
    axis = checks.as_axis(op, axis, x.ndim)
    if places.ndim != x.ndim:
        raise _errors.ShapeError(
            f"{op}: indices of shape {places.shape} need the rank of the shape {x.shape}"
        )
    shape = (*x.shape[:axis], places.shape[axis], *x.shape[axis + 1 :])
    places = views.broadcast_to(places, shape)
    return _along(x, places, writes.fitted(op, values, x.dtype, shape), axis, Combine.replace)


def put_along_axis(arr: ArrayLike, indices: ArrayLike, values: ArrayLike, axis: int | None) -> None:
    if axis is None:
        raise _errors.unsupported("put_along_axis with axis=None", "use np.put")
    in_place.store_indexed("put_along_axis", arr, _with_put_along(arr, indices, values, axis))


@operation
def _with_put(a: ArrayLike, ind: ArrayLike, v: ArrayLike, mode: str) -> ArrayResult:
    x, new = operands.traced("put", a), operands.traced("put", v, a.dtype)
    places = gathering.in_mode(
        "put", views.ravel(_integers("put", gathering.as_places("put", ind))), x.size, mode
    )
    if places.size and not x.size:
        raise _errors.IndexError("put: the array has no elements to replace")
    if not new.size or not places.size:
        return operands.copy_of(x)
    cycled = gathering.take(new.astype(x.dtype), gathering.positions(places.size) % new.size)
    return _along(views.ravel(x), places, cycled, 0, Combine.replace).reshape(x.shape)


def put(a: ArrayLike, ind: ArrayLike, v: ArrayLike, mode: str = "raise") -> None:
    in_place.store_indexed("put", a, _with_put(a, ind, v, mode))


@operation
def _counts(x: ArrayLike, weights: ArrayLike, length: int) -> ArrayResult:
    op = "bincount"
    bins: Any = operands.traced(op, x).astype(np.int64)
    terms: Any = (
        operands.traced(op, np.int64(1))
        if weights is None
        else operands.traced(op, weights).astype(np.float64)
    )
    tracers.raise_if((bins < 0).any(), _errors.ValueError, f"{op}: a value is negative")
    tracers.raise_if(
        (bins >= length).any(),
        _errors.UnsupportedValueError,
        f"{op}: a value is {length} or more, but under jit the result has the length minlength; raise it",
    )
    zeros = Tracer(trace.constant(op, 0, terms.dtype, (length,)), Role.TEMPORARY)
    return _along(zeros, clip(bins, 0, length - 1), terms, 0, Combine.add) if length else zeros


def bincount(x: ArrayLike, weights: ArrayLike = None, minlength: int = 0) -> ArrayResult:
    bins, (length,) = views.as_array("bincount", x), checks.as_shape("bincount", minlength)
    if bins.dtype in dtypes.FLOATS:
        raise _errors.TypeError(f"bincount: needs integers, not {bins.dtype}; use astype")
    if bins.ndim != 1 or (weights is not None and operands.shape_of(weights) != bins.shape):
        raise _errors.ShapeError(
            f"bincount: needs a vector, and weights of its shape, not the shape {bins.shape}"
        )
    if not operands.holds(tracers.is_traced, x) or not trace.is_tracing():
        length = max(length, int(index_keys.known(x).max()) + 1 if bins.size else 0)
    elif not length and bins.size:
        raise _errors.unsupported(
            "bincount without minlength, whose length depends on the data,",
            "pass the number of bins as minlength",
        )
    return _counts(bins, weights if bins.size else None, length)  # NumPy's zeros are then integers.
