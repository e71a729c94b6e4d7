"""`x[key]`, `x[key] = value` and `ufunc.at`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from frit import _core, _errors
from frit._array import Array
from frit._base import any_arrays, checks, lengths, strided
from frit._base.types import ArrayLike, ArrayResult, Shape
from frit._calls.eager import operation
from frit._core import Combine
from frit._ops import conversion, elements, gathering, in_place, index_keys, scattering, views
from frit._ops.index_keys import Fixed, Key
from frit._ops.mask_selection import Selection
from frit._tracing import tape, trace, tracers, writes
from frit._tracing.known_arrays import Known, Sized
from frit._tracing.operands import copy_of, holds, shape_of, traced
from frit._tracing.storage import Step
from frit._tracing.tracers import Role, Tracer


def _view(x: views.AnyArray, key: Key) -> ArrayResult:
    part = views.sliced("indexing", views.as_array("indexing", x), key.slices)
    return part if part.shape == key.shape else views.reshaped("indexing", part, key.shape)


def _only_mask(key: Key) -> Any:
    return key.masks[0] if len(key.masks) == len(key.arrays) == 1 else None


def _flattened_shape(key: Key) -> Shape | None:
    """The shape of the result, if the key's one array is a mask that is known to take every element.

    That is so in the first trip of an iteration with an exit for each element. It needs no indices then.
    """
    mask = _only_mask(key)
    if (
        not trace.is_tracing()
        or not (isinstance(mask, Fixed) or type(mask) is Known)
        or key.place != key.arrays[0][0]
    ):
        return None
    flat = (*key.shape[: key.place], mask.size, *key.shape[key.place + mask.ndim :])
    return flat if index_keys.known(mask).all() else None


def _counts_rows(index: Any, extent: int, shape: Shape) -> bool:
    """Whether it is `np.arange(extent)` along the first axis of the shape, at every call."""
    is_eager = isinstance(index, np.ndarray) and not trace.is_tracing()
    if not (is_eager or isinstance(index, Fixed | Known)) or (type(index) is Sized and not index.is_ramp):
        return False
    is_column = index.shape == (extent, *(1 for _ in shape[1:])) and shape[0] == extent
    elements = index.sample if isinstance(index, Known) else index
    return is_column and np.array_equal(elements.ravel(), np.arange(lengths.sample(extent)))


def _subarray_at(view: Tracer, indices: list[Tracer], axes: Shape) -> Tracer:
    """`view[i, j]` for traced scalar indices. As with Python's integers, the result is a writable view."""

    def read(x: _core.Value) -> _core.Value:
        return tracers.value_of(gathering.gathered(Tracer(x), indices, axes, (), 0))

    def write(x: _core.Value, new: _core.Value) -> _core.Value:
        return tracers.value_of(scattering.scattered(Tracer(x), indices, axes, (), 0, Tracer(new)))

    strides = view._window.strides
    if strides is not None:
        strides = tuple(stride for axis, stride in enumerate(strides) if axis not in axes)
    return tracers.view(view, Step((axes, *map(tracers.value_of, indices)), read, write), strides)


def _counts_as_integer(index: Any) -> bool:
    """`Array` has no scalars, so one without axes stands for them. Such an array of NumPy's does not."""
    if not isinstance(index, Array) or index.shape:
        return False
    if not isinstance(index, Tracer):
        return not trace.is_tracing()
    return index._role is Role.SCALAR or (hasattr(index, "_held") and not index._held.is_numpy)


def _picked(view: Array, key: Key) -> ArrayResult:
    axes, indices, shape = index_keys.integer_arrays(key)
    if len(axes) < view.ndim and not trace.is_tracing() and all(map(_counts_as_integer, indices)):
        places = dict(zip(axes, map(int, indices), strict=True))
        return select(view, tuple(places.get(axis, slice(None)) for axis in range(view.ndim)))
    if isinstance(view, Tracer) and all(map(_counts_as_integer, indices)):
        return _subarray_at(view, indices, axes)
    return gathering.gathered(view, _run_time_indices(view, indices, axes, shape), axes, shape, key.place)


def _run_time_indices(view: Array, indices: list[Any], axes: Shape, shape: Shape) -> list[Any]:
    if len(axes) == 2 and _counts_rows(indices[0], view.shape[axes[0]], shape):
        indices = [None, indices[1]]
    return [_beside(view, index) for index in indices]


def _beside(x: Array, index: Any) -> Any:
    """In eager mode, indices from the host follow the array to its device."""
    if not isinstance(index, np.ndarray) or trace.is_tracing():
        return index
    return Array._over(np.asarray(index)).to_device(x.device)


def select(x: Array, key: Any) -> ArrayResult:
    parsed = index_keys.parse(key, x.shape)
    result = _view(views.as_ndarray("indexing", x) if parsed.has_ellipsis else x, parsed)
    if isinstance(mask := _only_mask(parsed), Tracer):
        return Selection.of(result, mask, parsed.arrays[0][0], parsed.place)
    if parsed.masks and not trace.is_tracing() and x.device == checks.CPU and not tape.is_live(x):
        # Each count of elements would be another kernel.
        return Array._over(strided.on_host(x._data)[_on_host(key)])
    if (flat := _flattened_shape(parsed)) is not None:
        return Tracer(_core.reshape(tracers.value_of(traced("indexing", result)), flat))
    if parsed.arrays:
        result = _picked(result, parsed)
    if result.shape or parsed.has_ellipsis:
        return result
    # One element is no view, or `x[0], x[1] = x[1], x[0]` would lose one of the two.
    return Tracer(tracers.value_of(result)) if isinstance(result, Tracer) else conversion.copy_array(result)


def _on_host(key: Any) -> tuple[Any, ...]:
    items = key if isinstance(key, tuple) else (key,)
    return tuple(index_keys.known(item) if any_arrays.is_array(item) else item for item in items)


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, Selection) and not shape_of(value)


def _assign_traced(target: Array, key: Key, value: ArrayLike, ufunc: np.ufunc | None) -> None:
    """`target[key] = value` while tracing, or with a ufunc, `ufunc.at(target, key, value)`."""
    op = "assignment" if ufunc is None else f"{ufunc.__name__}.at"
    view = _view(writes.as_target(op, target), key)
    if ufunc is None:
        are_integers = all(array.dtype.kind != "b" and not array.shape for _, array in key.arrays)
        elements.check_fit(op, value, view.dtype, only_weak=not are_integers)
    if not key.arrays:
        # The second half of `x[key] += y` has nothing left to do.
        if not isinstance(value, Tracer) or not value._window.is_same(view._window):
            writes.put(op, view, writes.fitted(op, value, view.dtype, view.shape))
        return
    mask = _only_mask(key)
    if isinstance(mask, Tracer) or (mask is not None and _is_scalar(value)):
        selection = Selection.of(view, traced(op, mask), key.arrays[0][0], key.place)
        writes.put(op, view, selection.merged(view, key.arrays[0][0], value))
        return
    if ufunc is None and (flat := _flattened_shape(key)) is not None:
        whole = tracers.value_of(writes.fitted(op, value, view.dtype, flat))
        writes.put(op, view, Tracer(_core.reshape(whole, view.shape)))
        return
    axes, indices, shape = index_keys.integer_arrays(key)
    rest = [extent for axis, extent in enumerate(view.shape) if axis not in axes]
    value, combine = (
        (value, Combine.replace) if ufunc is None else scattering.terms_for(op, ufunc, value, view.dtype)
    )
    work = view.dtype if ufunc is None else value.dtype
    new = writes.fitted(op, value, work, (*rest[: key.place], *shape, *rest[key.place :]))
    if new.size:
        indices = _run_time_indices(view, indices, axes, shape)
        result = scattering.scattered(copy_of(view, work), indices, axes, shape, key.place, new, combine)
        writes.put(op, view, copy_of(result, view.dtype))


@operation
def _assigned(
    x: ArrayLike, key: Key, axes: Shape, arrays: Sequence[ArrayLike], value: ArrayLike, ufunc: np.ufunc | None
) -> ArrayResult:
    """A copy of `x` after the assignment. The key's arrays are inputs, so new indices compile nothing."""
    result = copy_of(traced("assignment", x))
    _assign_traced(result, key._replace(arrays=list(zip(axes, arrays, strict=True))), value, ufunc)
    return result


def _assign_eagerly(target: Array, key: Key, value: ArrayLike, ufunc: np.ufunc | None) -> None:
    """Assigns by computing a whole new array, where NumPy cannot write: on a GPU, or under `grad`."""
    axes: Shape
    if (mask := _only_mask(key)) is not None and _is_scalar(value):
        axes, arrays, store = (key.arrays[0][0],), [mask], in_place.store
    else:
        (axes, arrays, _), store = index_keys.integer_arrays(key), in_place.store_indexed
    arrays = [_beside(target, array) for array in arrays]
    store("assignment", target, _assigned(target, key._replace(arrays=[]), axes, arrays, value, ufunc))


def assign(target: Array, key: Any, value: ArrayLike) -> None:
    parsed = index_keys.parse(key, target.shape)
    if trace.is_tracing() or isinstance(target, Tracer):
        _assign_traced(target, parsed, value, None)
    elif tape.is_live(target) or holds(tape.is_live, value):
        _assign_eagerly(target, parsed, value, None)
    elif not parsed.arrays:
        elements.check_fit("assignment", value, target.dtype)
        writes.write("assignment", _view(target, parsed)._data, value)
    elif isinstance(target._data, np.ndarray):
        writes.write("assignment", target._data, value, _on_host(key))
    else:
        _assign_eagerly(target, parsed, value, None)


def at(ufunc: np.ufunc, target: Any, key: Any, *operands: ArrayLike) -> None:
    """As `ufunc.at`, which applies the ufunc again for each repeat of an index."""
    op = f"{ufunc.__name__}.at"
    if trace.is_tracing():
        target = writes.as_target(op, target)
    elif isinstance(target, np.ndarray) and not holds(tape.is_live, operands):
        target = Array._over(target)
    elif not isinstance(target, Array):
        raise _errors.unsupported(
            f"{op} into a NumPy array under grad", "make it with frit.zeros or the like"
        )
    parsed = index_keys.parse(key, target.shape)
    if not parsed.arrays or _only_mask(parsed) is not None:
        strong = (
            views.as_array(op, x)[()]
            if isinstance(x, Tracer) and not x.shape
            else np.asarray(x)[()]
            if type(x) in (int, float)
            else traced(op, x)
            if type(x) is _core.Length
            else x
            for x in operands
        )
        target[key] = ufunc(target[key], *strong).astype(target.dtype)  # A scalar too is cast unchecked.
    elif ufunc not in scattering.UFUNCS:
        raise _errors.unsupported(
            f"{op} with arrays of integers", "if no index repeats, write x[i] = f(x[i], y)"
        )
    elif trace.is_tracing():
        _assign_traced(target, parsed, operands[0], ufunc)
    else:
        _assign_eagerly(target, parsed, operands[0], ufunc)
