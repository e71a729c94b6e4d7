"""Functions of neighbouring elements: differences, integrals and convolutions."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from frit import _errors
from frit._base import checks, dtypes
from frit._base.types import ArrayLike, ArrayResult, Ints
from frit._calls.eager import operation
from frit._ops import convolution, diagonals, gathering, joining, views
from frit._tracing import operands
from frit._tracing.tracers import Tracer


def _neighbours(x: ArrayLike, axis: int) -> tuple[Any, Any]:
    """Each element but the first, and the one before it."""
    return views.along(x, axis, slice(1, None)), views.along(x, axis, slice(-1))


def diff(
    x: ArrayLike, /, n: int = 1, axis: int = -1, prepend: ArrayLike = None, append: ArrayLike = None
) -> ArrayResult:
    """The differences of neighbours, taken `n` times, after joining `prepend` and `append` to the ends."""
    (times,) = checks.as_shape("diff", n)
    return _differences(x, times, axis, prepend, append) if times else views.as_array("diff", x)


@operation
def _differences(x: ArrayLike, times: int, axis: int, prepend: ArrayLike, append: ArrayLike) -> ArrayResult:
    array = operands.traced("diff", x)
    axis = checks.as_axis("diff", axis, array.ndim)
    edge = [1 if i == axis else extent for i, extent in enumerate(array.shape)]
    parts = [operands.traced("diff", part) for part in (prepend, array, append) if part is not None]
    array = joining.concat(
        [part if part.ndim else views.broadcast_to(part, edge) for part in parts], axis=axis
    )
    for _ in range(times):
        later, earlier = _neighbours(array, axis)
        array = later != earlier if array.dtype == dtypes.bool_ else later - earlier
    return array


def _derivative(f: Any, axis: int, step: Any, edge_order: int) -> Any:
    def at(start: int | None, stop: int | None) -> Any:
        return views.along(f, axis, slice(start, stop))

    if f.shape[axis] <= edge_order:
        raise _errors.ShapeError(
            f"gradient: axis {axis} of the shape {f.shape} needs {edge_order + 1} elements"
        )
    if edge_order == 1:
        first, last = (at(1, 2) - at(0, 1)) / step, (at(-1, None) - at(-2, -1)) / step
    else:
        first = -1.5 / step * at(0, 1) + 2.0 / step * at(1, 2) + -0.5 / step * at(2, 3)
        last = 0.5 / step * at(-3, -2) + -2.0 / step * at(-2, -1) + 1.5 / step * at(-1, None)
    inner = (at(2, None) - at(None, -2)) / (2.0 * step)
    return joining.concat([first, inner, last], axis=axis).astype(f.dtype)


def gradient(f: ArrayLike, *varargs: ArrayLike, axis: Ints | None = None, edge_order: int = 1) -> ArrayResult:
    array = views.as_array("gradient", f)
    axes = checks.as_axes("gradient", axis, array.ndim)
    if any(map(operands.shape_of, varargs)):
        raise _errors.unsupported("gradient with arrays of coordinates", "pass the spacing as a scalar")
    # NumPy would compute on a spacing that it holds itself, and only once.
    spacings = [views.as_array("gradient", x) if isinstance(x, np.ndarray) else x for x in varargs]
    steps = (spacings or [1.0]) * (len(axes) if len(varargs) <= 1 else 1)
    if len(steps) != len(axes):
        raise _errors.TypeError(f"gradient: {len(steps)} spacings were given for {len(axes)} axes")
    if edge_order not in (1, 2):
        raise _errors.ValueError(f"gradient: edge_order must be 1 or 2, not {edge_order!r}")
    if array.dtype in dtypes.INTEGERS:
        array = array.astype(np.float64)
    results = tuple(
        _derivative(array, each, step, edge_order) for each, step in zip(axes, steps, strict=True)
    )
    return results[0] if len(results) == 1 else results


@operation
def trapezoid(y: ArrayLike, x: ArrayLike = None, dx: ArrayLike = 1.0, axis: int = -1) -> ArrayResult:
    heights = operands.traced("trapezoid", y)
    along = checks.as_axis("trapezoid", axis, heights.ndim)
    if x is not None:
        places: Any = operands.traced("trapezoid", x)
        if places.ndim == 1:
            places = gathering.as_line(places, along, heights.ndim)
        dx = diff(places, axis=axis)
    later, earlier = _neighbours(heights, along)
    return (dx * (later + earlier) / 2.0).sum(axis)


def _vectors(op: str, a: ArrayLike, v: ArrayLike) -> list[Any]:
    vectors = [Tracer(x) for x in operands.promoted(op, [operands.traced(op, x) for x in (a, v)])]
    if any(x.ndim > 1 or not x.size for x in vectors):
        raise _errors.ShapeError(
            f"{op}: needs two vectors that are not empty, not {[x.shape for x in vectors]}"
        )
    return [x.reshape(x.size) for x in vectors]


def _overhang(signal: Any, taps: Any, before: int) -> Any:
    """The first results, whose taps hang over the start. Zeros there would turn an infinite tap into NaN."""
    padded = joining.pad(signal[: taps.size - 1], (before, 0))
    is_inside = joining.pad(views.broadcast_to(np.True_, (taps.size - 1,)), (before, 0))
    windows = functools.partial(diagonals.sliding_window_view, window_shape=taps.size)
    return np.where(windows(is_inside), windows(padded) * taps, taps.dtype.type(0)).sum(-1, dtype=taps.dtype)


def _filtered(op: str, signal: Any, taps: Any, mode: str) -> Any:
    """The correlation with taps that are no longer than the signal."""
    count, dtype = taps.size, signal.dtype
    margins = {"valid": (0, 0), "same": (count // 2, (count - 1) // 2), "full": (count - 1, count - 1)}
    if mode not in margins:
        raise _errors.ValueError(f'{op}: mode must be "valid", "same" or "full", not {mode!r}')
    work = dtypes.promote([dtype, dtypes.float32]) if dtype in dtypes.FLOATS else dtype
    signal, taps = (x.astype(np.int64 if dtype == dtypes.bool_ else work) for x in (signal, taps))
    before, after = margins[mode]
    parts = [
        *([_overhang(signal, taps, before)] if before else []),
        convolution.conv(signal.reshape(1, -1), taps.reshape(1, 1, -1)).reshape(-1),
        *([_overhang(signal[::-1], taps[::-1], after)[::-1]] if after else []),
    ]
    return joining.concat(parts).astype(dtype)


@operation
def correlate(a: ArrayLike, v: ArrayLike, mode: str = "valid") -> ArrayResult:
    signal, taps = _vectors("correlate", a, v)
    if taps.size > signal.size:
        return _filtered("correlate", taps, signal, mode)[::-1].copy()
    return _filtered("correlate", signal, taps, mode)


@operation
def convolve(a: ArrayLike, v: ArrayLike, mode: str = "full") -> ArrayResult:
    signal, taps = sorted(_vectors("convolve", a, v), key=lambda x: -x.size)
    return _filtered("convolve", signal, taps[::-1], mode)
