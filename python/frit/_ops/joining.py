"""Functions that arrange the elements of their arguments in a new array."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from frit import _core, _errors
from frit._base import checks, dtypes, lengths
from frit._base.types import ArrayLike, ArrayResult, Ints, NumpyArray
from frit._calls.eager import operation
from frit._ops import elements, reductions, views
from frit._ops.elementwise import where
from frit._tracing import operands, trace, tracers
from frit._tracing.tracers import Role, Tracer


def _parts(op: str, arrays: Sequence[ArrayLike]) -> list[Tracer]:
    parts = [operands.traced(op, x) for x in arrays]
    if not parts:
        raise _errors.ValueError(f"{op}: needs at least one array")
    return parts


@operation
def concat(arrays: Sequence[ArrayLike], /, *, axis: int | None = 0) -> ArrayResult:
    """Joins arrays along an existing axis. With `axis=None`, they are flattened first."""
    parts = _parts("concat", arrays)
    if axis is None:  # Only here can an operand be a Python number, which is weakly typed.
        parts, axis = [views.ravel(Tracer(x)) for x in operands.promoted("concat", arrays)], 0
    return Tracer(_core.concat(operands.promoted("concat", parts), checks.as_int("concat", "axis", axis)))


@operation
def stack(arrays: Sequence[ArrayLike], /, *, axis: int = 0) -> ArrayResult:
    """Joins arrays of one shape along a new axis."""
    parts = _parts("stack", arrays)
    if any(part.shape != parts[0].shape for part in parts):
        shapes = {part.shape for part in parts}
        raise _errors.ShapeError(f"stack: the arrays have different shapes: {sorted(shapes)}")
    axis = checks.as_axis("stack", axis, parts[0].ndim + 1)
    return concat([views.expand_dims(part, axis) for part in parts], axis=axis)


@operation
def tile(x: ArrayLike, repetitions: Ints, /) -> ArrayResult:
    """Repeats the whole array along each axis."""
    counts = checks.as_ints("tile", "each repetition", repetitions)
    return Tracer(_core.tile(operands.value("tile", x), counts), Role.TEMPORARY)


@operation
def roll(x: ArrayLike, /, shift: Ints, *, axis: Ints | None = None) -> ArrayResult:
    """Shifts elements along axes, or along the flat array. Those that leave at one end enter at the other."""
    result = operands.traced("roll", x)
    if axis is None:
        return operands.copy_of(roll(views.ravel(result), shift, axis=0).reshape(result.shape))
    shifts, axes = checks.as_ints("roll", "shift", checks.whole(shift)), checks.as_ints("roll", "axis", axis)
    (count,) = checks.broadcast_shapes("roll", [(len(shifts),), (len(axes),)])
    for i in range(count):
        along = checks.as_axis("roll", axes[i % len(axes)], result.ndim)
        if cut := -shifts[i % len(shifts)] % max(result.shape[along], 1):
            leading = (slice(None),) * along
            result = concat([result[*leading, cut:], result[*leading, :cut]], axis=along)
    return operands.copy_of(result)


def _pairs(name: str, values: Any, rank: int) -> NumpyArray:
    """A (before, after) pair for each axis."""
    try:
        return np.broadcast_to(np.asarray(values), (rank, 2))
    except ValueError:
        raise _errors.ShapeError(f"pad: {name}={values!r} gives no pair for each of {rank} axes") from None


def _numbers(values: Any) -> list[Any]:
    return [x for item in values for x in _numbers(item)] if isinstance(values, list | tuple) else [values]


_STATISTICS = {"maximum": reductions.max, "mean": reductions.mean, "minimum": reductions.min}
PAD_MODES = ("constant", "edge", "empty", "reflect", "symmetric", "wrap", *_STATISTICS)


def _stretched(x: Tracer, axis: int, count: int) -> ArrayResult:
    return views.broadcast_to(x, (*x.shape[:axis], count, *x.shape[axis + 1 :]))


def _copies(x: Tracer, axis: int, places: list[int]) -> Iterator[Tracer]:
    """The elements at these places along the axis, as one slice for each run with a steady step."""
    start = 0
    while start < len(places):
        first, count = places[start], 1
        step = places[start + 1] - first if start + 1 < len(places) else 0
        while start + count < len(places) and places[start + count] == first + count * step:
            count += 1
        run = views.along(
            views.along(x, axis, slice(first, None, step or 1)), axis, slice(count if step else 1)
        )
        yield _stretched(run, axis, count)
        start += count


def _extended(x: Tracer, axis: int, before: int, after: int, mode: Any) -> ArrayResult:
    extent = x.shape[axis]
    if not extent:
        raise _errors.ValueError(f"pad: mode={mode!r} cannot extend the empty axis {axis}")
    if mode in _STATISTICS:
        fill = _STATISTICS[mode](x, axis, keepdims=True)
        fill = (fill.round() if mode == "mean" and x.dtype in dtypes.INTEGERS else fill).astype(x.dtype)
        return concat([_stretched(fill, axis, before), x, _stretched(fill, axis, after)], axis=axis)
    # The middle of a long axis is never copied, so a short one stands in for it.
    near = int(max(before, after)) + 1
    count = int(min(extent, 2 * near))
    places = np.pad(np.arange(count), (int(before), int(after)), mode).tolist()
    places = [place if place < near else place + extent - count for place in places]
    return concat(
        [*_copies(x, axis, places[:before]), x, *_copies(x, axis, places[before + count :])], axis=axis
    )


def _with_constants(x: _core.Value, widths: NumpyArray, fills: Any) -> _core.Value:
    """One op for each run of sides with the same constant. Later axes own the corners."""
    run = np.zeros_like(widths)
    sides = list(np.ndindex(widths.shape))
    for side, following in zip(sides, [*sides[1:], None], strict=False):
        run[side] = widths[side]
        if following is None or fills[following].tobytes() != fills[side].tobytes():
            fill = trace.as_scalar("pad", elements.converted("pad", fills[side], x.dtype), x.dtype)
            x = _core.pad(x, run[:, 0].tolist(), run[:, 1].tolist(), fill)
            run[:] = 0
    return x


def _with_values(x: _core.Value, widths: NumpyArray, values: Tracer) -> _core.Value:
    """As `_with_constants`, for values that are known only at run time."""
    places = _pairs("constant_values", np.arange(values.size).reshape(values.shape), len(x.shape))
    padded = Tracer(_with_constants(x, widths, np.zeros(widths.shape, np.int64)))
    inside = trace.constant("pad", -1, dtypes.int32, x.shape)
    sources = Tracer(_with_constants(inside, widths, places))
    for place in np.unique(places).tolist():
        fill = values.reshape(-1)[place]
        elements.check_fit("pad", fill, x.dtype)
        padded = where(sources == place, fill.astype(x.dtype), padded)
    return tracers.value_of(padded)


@operation
def pad(
    array: ArrayLike, pad_width: Any, mode: str = "constant", *, constant_values: ArrayLike = 0
) -> ArrayResult:
    """Surrounds the array with constants, its own elements or their statistics, as `numpy.pad` does."""
    if mode not in PAD_MODES:
        raise _errors.unsupported(f"pad: mode={mode!r}", f"use frit.concat or one of {', '.join(PAD_MODES)}")
    if mode != "constant" and (type(constant_values) is not int or constant_values):
        raise _errors.ValueError(f"pad: mode={mode!r} takes no constant_values")
    result = operands.value("pad", array)
    rank = len(result.shape)
    if isinstance(pad_width, dict):
        by_axis = {checks.as_axis("pad", axis, rank): width for axis, width in pad_width.items()}
        pad_width = [_pairs("pad_width", by_axis.get(axis, 0), 1)[0] for axis in range(rank)]
    widths = _pairs("pad_width", pad_width, rank)
    if widths.dtype not in dtypes.INTEGERS and not all(
        lengths.is_int(x) or isinstance(x, np.integer) for x in widths.flat
    ):
        raise _errors.TypeError(f"pad: pad_width must hold integers, not {pad_width!r}")
    if (widths < 0).any():
        raise _errors.ValueError(f"pad: pad_width cannot be negative: {pad_width!r}")
    if mode not in ("constant", "empty"):
        padded = Tracer(result)
        for axis, (before, after) in enumerate(widths.tolist()):
            padded = _extended(padded, axis, before, after, mode) if before or after else padded
        result = tracers.value_of(padded)
    elif all(issubclass(type(x), int | float | np.generic) for x in _numbers(constant_values)):
        result = _with_constants(result, widths, _pairs("constant_values", constant_values, rank))
    else:
        result = _with_values(result, widths, operands.traced("pad", constant_values))
    return Tracer(result, Role.TEMPORARY)
