"""Views in which one step moves along several axes, or several steps along one: diagonals and windows."""

from __future__ import annotations

from collections.abc import Callable

from frit import _core, _errors
from frit._base import checks, strided
from frit._base.lengths import Pick
from frit._base.types import ArrayLike, ArrayResult, Ints, Shape
from frit._core import Value
from frit._ops import views
from frit._tracing import splicing, trace, tracers
from frit._tracing.storage import Step
from frit._tracing.tracers import Tracer


def _view(
    op: str, x: views.AnyArray, step: Step, shape: Shape, restride: Callable[[Shape], Shape]
) -> ArrayResult:
    """The view that a step describes. `restride` makes its strides from those of `x`."""
    if isinstance(x, Tracer):
        strides = views.known_strides(x)
        return tracers.view(x, step, None if strides is None else restride(strides))
    return views.eager_view(
        op,
        x,
        (_read, step.key),
        lambda memory: strided.restrided(
            memory, shape, restride(strided.strides_of(memory)), is_writable=step.write is not None
        ),
    )


def _read(x: Value, key: tuple[str, int, int]) -> Value:
    kind, first, second = key
    return _windows_of(x, first, second) if kind == "windows" else _diagonal_of(x, first)


def _diagonal_of(x: Value, count: int) -> Value:
    *batch, rows, columns = x.shape
    flat = _core.reshape(x, (*batch, rows * columns))
    return splicing.part(flat, (*(Pick(0, extent) for extent in batch), Pick(0, count, columns + 1)))


def _with_diagonal(old: Value, new: Value) -> Value:
    rows, columns = (trace.current().graph.iota(old.shape[-2:], axis) for axis in (0, 1))
    return _core.where(_core.binary("equal", rows, columns), _core.reshape(new, (*new.shape, 1)), old)


def of_last_axes(op: str, x: views.AnyArray, *, is_writable: bool) -> ArrayResult:
    """The main diagonal of each matrix. Only a square one can be writable."""
    count = min(x.shape[-2:])
    key = "diagonal", count, int(is_writable)
    step = Step(key, lambda old: _read(old, key), _with_diagonal if is_writable else None)
    return _view(op, x, step, (*x.shape[:-2], count), lambda old: (*old[:-2], old[-2] + old[-1]))


def diagonal(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> ArrayResult:
    array, offset = views.as_array("diagonal", a), checks.as_int("diagonal", "offset", offset)
    if array.ndim < 2:
        raise _errors.ShapeError(f"diagonal: needs at least 2 axes, not the shape {array.shape}")
    matrices = views.moveaxis(array, (axis1, axis2), (-2, -1))
    corner = matrices[..., max(-offset, 0) :, max(offset, 0) :] if offset else matrices
    return of_last_axes("diagonal", corner, is_writable=False)


def _windows_of(x: Value, axis: int, width: int) -> Value:
    # The two new axes are interchangeable. With the shorter as the size, the gradient is cheaper.
    size = min(width, x.shape[axis] - width + 1)
    inner = axis if size == width else axis + 1
    order = [each for each in range(len(x.shape) + 1) if each != inner]
    return _core.permute_dims(_core.windows_along(x, axis, size, 1, 1), [*order, inner])


def _windows(op: str, x: views.AnyArray, axis: int, width: int) -> ArrayResult:
    if width > x.shape[axis]:
        raise _errors.ShapeError(f"{op}: a window of {width} does not fit axis {axis} of {x.shape}")
    key = "windows", axis, width
    shape = (*x.shape[:axis], x.shape[axis] - width + 1, *x.shape[axis + 1 :], width)
    return _view(op, x, Step(key, lambda old: _read(old, key), None), shape, lambda old: (*old, old[axis]))


def sliding_window_view(x: ArrayLike, window_shape: Ints, axis: Ints | None = None) -> ArrayResult:
    op = "sliding_window_view"
    array = result = views.as_array(op, x)
    widths = checks.as_shape(op, window_shape)
    axes = range(array.ndim) if axis is None else checks.as_ints(op, "axis", axis)
    if len(widths) != len(axes):
        raise _errors.ValueError(
            f"{op}: window_shape={window_shape} needs one extent for each of {len(axes)} axes"
        )
    for width, number in zip(widths, axes, strict=True):
        result = _windows(op, result, checks.as_axis(op, number, array.ndim), width)
    return result if widths else views.broadcast_to(array, array.shape)
