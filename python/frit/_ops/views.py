"""Functions whose result shares the memory of their argument, as in NumPy.

All are made of four steps: reshape, permute, slice and broadcast. While tracing a step adds an op, and
otherwise it only changes the shape and strides of an array.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, SupportsIndex, TypeAlias

import numpy as np

from frit import _core, _errors
from frit._array import Array
from frit._base import checks, lengths, strided
from frit._base.strided import Memory
from frit._base.types import ArrayLike, ArrayResult, Ints, NumpyArray, Shape
from frit._calls.eager import operation
from frit._tracing import operands, splicing, tape, trace, tracers
from frit._tracing.cotangents import Cotangent
from frit._tracing.storage import Step
from frit._tracing.tracers import Role, Tracer

AnyArray: TypeAlias = Array | NumpyArray


def as_array(op: str, x: ArrayLike) -> AnyArray:
    """`x` as the kind of array that a function of it returns."""
    if trace.is_tracing() or isinstance(x, Tracer):
        return operands.traced(op, x)
    if isinstance(x, Array):
        return x
    memory = operands.to_memory(op, x)
    return np.asarray(memory) if isinstance(x, np.ndarray | np.generic) else Array._over(memory)


def as_ndarray(op: str, x: ArrayLike) -> AnyArray:
    """As `as_array`, but a traced scalar becomes a new 0-d array, which takes writes."""
    array = as_array(op, x)
    if isinstance(array, Tracer) and array._role is Role.SCALAR:
        return Tracer(tracers.value_of(array), Role.TEMPORARY)
    return array


@operation
def _pull_back(cotangent: ArrayLike, shape: Shape, view: tuple[Any, ...], wanted: int) -> ArrayResult:
    """The cotangent of the base of a view. A view is linear, so zeros can stand in for that base."""
    given = cotangent.in_graph()
    base = trace.constant("grad", 0, given.value.dtype, shape)
    builder, *arguments = view
    (gradient,) = _core.pull_back([builder(base, *arguments)], [given], [base], wanted == tape.WITH_MASK)
    return Cotangent.of(gradient)


def _memory_of(x: AnyArray) -> Memory:
    return x._data if isinstance(x, Array) else x


def eager_view(
    op: str, x: AnyArray, view: tuple[Any, ...], on_memory: Callable[[Memory], Memory]
) -> ArrayResult:
    """A view in eager mode. `view` is the builder of the step, followed by its other arguments."""
    shape = x.shape
    try:
        memory = on_memory(_memory_of(x))
    except ValueError as error:
        raise _errors.ShapeError(f"{op}: cannot do this to the shape {shape}: {error}") from None
    if tape.is_live(x):
        return tape.view(
            x, memory, lambda cotangents, wanted: [_pull_back(cotangents[0], shape, view, wanted[0])]
        )
    return Array._over(memory) if isinstance(x, Array) else memory


def _reshape(memory: Memory, shape: Shape) -> Memory:
    if isinstance(memory, np.ndarray):
        return memory.reshape(shape)
    return strided.reshaped_view(memory, shape) or _reshape(Array._over(memory).copy()._data, shape)


def known_strides(x: Tracer) -> Shape | None:
    """The strides that the array would have in NumPy, if known. A new vector is always dense."""
    window = x._window
    is_line = (
        not window.steps
        and window.storage.twins is None
        and sum(extent > 1 for extent in x.shape) <= 1
        and (x.size > 0 or max(x.shape) == 0)
    )
    if window.strides is None and is_line and x._role is Role.TEMPORARY:
        return strided.row_major_strides(x.shape, x.itemsize)
    return window.strides


def is_row_major(x: Tracer) -> bool | None:
    """Whether NumPy would hold the array in row-major order, or None if tracing cannot tell."""
    if x.size <= 1:
        return True
    strides = known_strides(x)
    return None if strides is None else strided.reshaped_steps(x.shape, strides, (x.size,)) == [x.itemsize]


def _reshaped_tracer(x: Tracer, shape: Shape) -> Tracer:
    """A view or a copy, as in NumPy, which copies when the strides do not let it merge axes."""
    value = _core.reshape(tracers.value_of(x), shape)
    shape, strides = value.shape, known_strides(x)
    step = Step(
        ("reshape", lengths.key(shape)),
        lambda old: _core.reshape(old, shape),
        lambda old, new: _core.reshape(new, old.shape),
    )
    if not x.size:
        return tracers.view(x, step, None)
    never_merging = tuple(math.prod(n + 1 for n in x.shape[axis + 1 :]) for axis in range(x.ndim))
    found = strided.reshaped_steps(x.shape, never_merging if strides is None else strides, shape)
    if found is not None:
        return tracers.view(x, step, None if strides is None else tuple(found))
    value = step.take(tracers.value_of(x), x._trace.shared)
    return tracers.possible_view(x, value) if strides is None else tracers.in_row_major_order(Tracer(value))


def reshaped(op: str, x: AnyArray, shape: Shape) -> ArrayResult:
    if isinstance(x, Tracer):
        return _reshaped_tracer(x, shape)
    return eager_view(op, x, (_core.reshape, shape), lambda memory: _reshape(memory, shape))


def permuted(op: str, x: AnyArray, axes: Sequence[int]) -> ArrayResult:
    if not isinstance(x, Tracer):
        return eager_view(op, x, (_core.permute_dims, axes), lambda memory: strided.permuted(memory, axes))
    back, strides = sorted(range(len(axes)), key=axes.__getitem__), known_strides(x)
    step = Step(
        ("permute", *axes),
        lambda old: _core.permute_dims(old, axes),
        lambda _, new: _core.permute_dims(new, back),
    )
    return tracers.view(x, step, None if strides is None else tuple(strides[axis] for axis in axes))


def sliced(op: str, x: AnyArray, slices: Sequence[slice]) -> ArrayResult:
    """A view, given one slice for each axis."""
    picks = tuple(lengths.Pick.of(extent, part) for extent, part in zip(x.shape, slices, strict=True))
    if not isinstance(x, Tracer):
        return eager_view(op, x, (splicing.part, picks), lambda memory: strided.sliced(memory, slices))
    step = Step(
        lengths.key(picks),
        lambda old: splicing.part(old, picks),
        lambda old, new: splicing.with_part(old, picks, new),
        picks,
    )
    strides = known_strides(x)
    if strides is not None:
        strides = tuple(stride * pick.step for stride, pick in zip(strides, picks, strict=True))
    return tracers.view(x, step, strides)


def along(x: ArrayLike, axis: int, part: slice) -> ArrayResult:
    """A slice of one axis."""
    return sliced("indexing", x, [part if i == axis else slice(None) for i in range(x.ndim)])


def _stretched(op: str, x: AnyArray, shape: Shape, write: Callable[..., Any] | None) -> ArrayResult:
    if isinstance(x, Tracer):
        step = Step(
            ("broadcast", lengths.key(shape), write), lambda old: _core.broadcast_to(old, shape), write
        )
        return tracers.view(x, step, None)
    return eager_view(op, x, (_core.broadcast_to, shape), lambda memory: strided.broadcast(memory, shape))


def broadcast_to(x: ArrayLike, /, shape: Ints) -> ArrayResult:
    """Stretches the array to the shape. The result is read-only."""
    op = "broadcast_to"
    return _stretched(op, as_ndarray(op, x), checks.as_shape(op, shape), None)


def _refuse_write(*_values: _core.Value) -> NoReturn:
    raise _errors.unsupported("writing into an array that broadcast_arrays has stretched", "make a copy")


def broadcast_arrays(*arrays: ArrayLike) -> list[ArrayResult]:
    """Stretches the arrays to their common shape. Those that repeat no element stay writable."""
    op = "broadcast_arrays"
    parts = [as_ndarray(op, x) for x in arrays]
    shape = checks.broadcast_shapes(op, (part.shape for part in parts))

    def fitted(x: AnyArray) -> ArrayResult:
        if x.size != math.prod(shape):
            return _stretched(op, x, shape, _refuse_write)
        return x if x.shape == shape else reshaped(op, x, shape)

    return list(map(fitted, parts))


def _is_view_of(op: str, result: AnyArray, x: AnyArray) -> bool:
    if not isinstance(x, Tracer) or not isinstance(result, Tracer):
        return strided.may_overlap(_memory_of(x), _memory_of(result))
    storage = x._window.storage
    if result._window.storage is storage or x._role is Role.SCALAR:
        return True
    if result._window.storage in (storage.twins or ()):
        raise _errors.unsupported(f"{op} with copy=False of an array of unknown layout", "leave it out")
    return False


def check_no_copy(op: str, result: AnyArray, x: AnyArray) -> None:
    """For `copy=False`."""
    if x.size and not isinstance(x, tape.Recorded) and not _is_view_of(op, result, x):
        raise _errors.CopyError(f"{op}: these strides cannot give the shape {result.shape} without a copy")


def reshape(x: ArrayLike, /, shape: Ints, *, copy: bool | None = None) -> ArrayResult:
    """The elements in row-major order under a new shape, of which one extent may be -1."""
    array = as_array("reshape", x)
    result = reshaped("reshape", array, checks.as_ints("reshape", "each extent", shape))
    if copy is False:
        check_no_copy("reshape", result, array)
    return result.copy() if copy else result


def permute_dims(x: ArrayLike, /, axes: Ints) -> ArrayResult:
    """Axis `i` of the result is axis `axes[i]` of the array."""
    array = as_array("permute_dims", x)
    return permuted("permute_dims", array, checks.as_axes("permute_dims", axes, array.ndim))


def transpose(x: ArrayLike, /, axes: Ints | None = None) -> ArrayResult:
    array = as_array("transpose", x)
    return permute_dims(array, range(array.ndim)[::-1] if axes is None else axes)


def swapaxes(x: ArrayLike, /, axis1: SupportsIndex, axis2: SupportsIndex) -> ArrayResult:
    array = as_array("swapaxes", x)
    first, second = (checks.as_axis("swapaxes", axis, array.ndim) for axis in (axis1, axis2))
    order = list(range(array.ndim))
    order[first], order[second] = second, first
    return permuted("swapaxes", array, order)


def matrix_transpose(x: ArrayLike, /) -> ArrayResult:
    """Swaps the last two axes."""
    array = as_array("matrix_transpose", x)
    if array.ndim < 2:
        raise _errors.ShapeError(f"matrix_transpose: needs at least two axes, not the shape {array.shape}")
    return swapaxes(array, -1, -2)


def moveaxis(x: ArrayLike, source: Ints, destination: Ints, /) -> ArrayResult:
    """Moves axes to new places, and keeps the others in order."""
    array = as_array("moveaxis", x)
    sources, places = (checks.as_axes("moveaxis", axes, array.ndim) for axes in (source, destination))
    if len(sources) != len(places):
        raise _errors.ValueError(
            f"moveaxis: the source {source} and destination {destination} differ in length"
        )
    order = [axis for axis in range(array.ndim) if axis not in sources]
    for place, axis in sorted(zip(places, sources, strict=True)):
        order.insert(place, axis)
    return permuted("moveaxis", array, order)


def expand_dims(x: ArrayLike, /, axis: Ints = 0) -> ArrayResult:
    """Adds an axis of extent 1 at each given place of the result."""
    array = as_ndarray("expand_dims", x)
    rank = array.ndim + len(checks.as_ints("expand_dims", "axis", axis))
    added, extents = checks.as_axes("expand_dims", axis, rank), iter(array.shape)
    return reshaped("expand_dims", array, tuple(1 if i in added else next(extents) for i in range(rank)))


def squeeze(x: ArrayLike, /, axis: Ints | None = None) -> ArrayResult:
    """Drops the given axes of extent 1, or all such axes."""
    array = as_array("squeeze", x)
    axes = checks.as_axes("squeeze", axis, array.ndim)
    if axis is not None and any(array.shape[i] != 1 for i in axes):
        raise _errors.ShapeError(f"squeeze: axis {axis} of the shape {array.shape} does not have extent 1")
    shape = tuple(n for i, n in enumerate(array.shape) if n != 1 or i not in axes)
    return array if shape == array.shape else reshaped("squeeze", array, shape)


def ravel(x: ArrayLike, /) -> ArrayResult:
    return reshape(contiguous(as_array("ravel", x)), -1)


def contiguous(x: AnyArray) -> AnyArray:
    """The array itself if it is dense and row-major, and otherwise a copy."""
    if not isinstance(x, Tracer):
        strides = strided.strides_of(_memory_of(x))
        is_kept = x.size <= 1 or strided.reshaped_steps(x.shape, strides, (x.size,)) == [x.itemsize]
        return x if is_kept else x.copy()
    if is_dense := is_row_major(x):
        return x
    value = tracers.value_of(x)
    return tracers.in_row_major_order(tracers.possible_view(x, value) if is_dense is None else Tracer(value))


def flip(x: ArrayLike, /, *, axis: Ints | None = None) -> ArrayResult:
    """Reverses the given axes, or all."""
    array = as_array("flip", x)
    axes = checks.as_axes("flip", axis, array.ndim)
    return sliced("flip", array, [slice(None, None, -1 if i in axes else 1) for i in range(array.ndim)])


def unstack(x: ArrayLike, /, *, axis: SupportsIndex = 0) -> tuple[ArrayResult, ...]:
    """The subarrays along an axis."""
    array = as_array("unstack", x)
    return tuple(moveaxis(array, checks.as_axis("unstack", axis, array.ndim), 0))
