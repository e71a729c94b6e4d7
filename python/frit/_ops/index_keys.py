"""Taking apart what stands between the brackets of `x[key]`."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple, SupportsIndex

import numpy as np

from frit import _core, _errors
from frit._array import Array
from frit._base import any_arrays, checks, dtypes, lengths, strided
from frit._base.types import NumpyArray, Shape
from frit._ops import conversion
from frit._tracing import operands
from frit._tracing.known_arrays import Known, Sized
from frit._tracing.tracers import Tracer


class Fixed(np.ndarray[Any, Any]):
    """Indices that are the same at every call."""


class Key(NamedTuple):
    """A parsed index. `slices` and a reshape to `shape` give a view, from which `arrays` then gather."""

    slices: list[slice]
    shape: Shape
    #: Integer arrays and masks, each with the first axis of the view that it applies to.
    arrays: list[tuple[int, Any]]
    #: Where the axes that the arrays give lie in the result.
    place: int
    has_ellipsis: bool

    @property
    def masks(self) -> list[Any]:
        return [array for _, array in self.arrays if array.dtype == dtypes.bool_]


def known(array: Any) -> NumpyArray:
    """The elements of an index that is not traced."""
    if isinstance(array, Fixed):
        return array
    return strided.on_host(operands.to_memory("indexing", array))


def _as_int(index: SupportsIndex) -> int:
    return index if type(index) is _core.Length else index.__index__()


def _checked_slice(item: slice) -> slice:
    bounds = (item.start, item.stop, item.step)
    for bound in bounds:
        if bound is not None and not isinstance(bound, SupportsIndex):
            raise _errors.TypeError(f"the bounds of a slice must be integers or None, not {bound!r}")
    start, stop, step = (None if bound is None else _as_int(bound) for bound in bounds)
    if step == 0:
        raise _errors.ValueError("the step of a slice cannot be zero")
    return slice(start, stop, step)


def _as_array(item: Any) -> Any:
    if isinstance(item, Known):
        if item.ndim and (item.has_formula or type(item) is Sized):
            return item
        return np.array(item._data).view(Fixed)
    if isinstance(item, Array | np.ndarray):
        return item
    if operands.holds(lambda x: not isinstance(x, Known), item) or any_arrays.is_array(item):
        return conversion.asarray(item)
    array = np.asarray(operands.to_memory("indexing", item))
    return (array if array.size else array.astype(np.int64)).view(Fixed)


def _as_item(item: Any) -> Any:
    if item is None or item is ...:
        return item
    if isinstance(item, slice):
        return _checked_slice(item)
    is_array = any_arrays.is_array(item) or hasattr(type(item), "__array_function__")
    if not is_array and not isinstance(item, list | tuple | range | bool | np.bool_):
        if isinstance(item, SupportsIndex):
            return _as_int(item)
        raise _errors.IndexError(
            f"an index must be an integer, a slice, None, `...` or an array, not {item!r}"
        )
    array = _as_array(item)
    if array.dtype.kind not in "biu":
        raise _errors.IndexError(f"an array that is an index must hold integers or bools, not {array.dtype}")
    return array


def _axes_used(item: Any) -> int:
    if item is None or item is ...:
        return 0
    return 1 if isinstance(item, int | slice | _core.Length) or item.dtype != dtypes.bool_ else item.ndim


def _check_range(index: int, axis: int, shape: Shape) -> None:
    if not -shape[axis] <= index < shape[axis]:
        raise _errors.IndexError(f"index {index} is out of range for axis {axis} of shape {shape}")


def parse(key: Any, shape: Shape) -> Key:
    items = [_as_item(item) for item in (key if isinstance(key, tuple) else [key])]
    used = sum(map(_axes_used, items))
    if used > len(shape):
        raise _errors.IndexError(f"too many indices for the shape {shape}: {used}")
    ellipses = sum(item is ... for item in items)
    if ellipses > 1:
        raise _errors.IndexError("an index can have only one ellipsis")

    slices: list[slice] = []
    extents: list[int] = []
    arrays: list[tuple[int, Any]] = []
    for item in items if ellipses else [*items, ...]:
        axis = len(slices)
        if item is None:
            extents.append(1)
        elif isinstance(item, slice):
            slices.append(item)
            extents.append(lengths.Pick.of(shape[axis], item).size)
        elif isinstance(item, int | _core.Length):
            _check_range(item, axis, shape)
            place = item + shape[axis] if item < 0 else item
            slices.append(slice(place, place + 1))
        else:
            covered = shape[axis : axis + (len(shape) - used if item is ... else _axes_used(item))]
            if item is not ...:
                if item.dtype == dtypes.bool_ and item.shape != covered:
                    raise _errors.IndexError(
                        f"a mask of shape {item.shape} does not fit the shape {shape} from axis {axis} on"
                    )
                arrays.append((len(extents), item if covered else item.reshape(1)))
            slices += [slice(None)] * len(covered)
            extents += covered if item is ... else covered or (1,)

    # Beside an array an integer counts as one. Arrays that stand apart put their axes first.
    picks = (item is not None and item is not ... and not isinstance(item, slice) for item in items)
    runs = sum(is_pick for is_pick, _ in itertools.groupby(picks))
    return Key(slices, tuple(extents), arrays, arrays[0][0] if arrays and runs == 1 else 0, bool(ellipses))


def integer_arrays(key: Key) -> tuple[Shape, list[Any], Shape]:
    """The axes of the view that arrays pick from, an array of integers for each, and their common shape."""
    pairs: list[tuple[int, Any]] = []
    for axis, array in key.arrays:
        if array.dtype != dtypes.bool_:
            pairs.append((axis, array))
        elif isinstance(array, Tracer):
            raise _errors.unsupported(
                "indexing with a traced mask beside another array", "index in two steps, or use np.where"
            )
        else:
            pairs += enumerate((places.view(Fixed) for places in np.nonzero(known(array))), axis)
    shapes = [array.shape for _, array in pairs]
    try:
        shape = checks.broadcast_shapes("indexing", shapes)
    except ValueError:
        raise _errors.IndexError(f"the index arrays of shapes {shapes} do not broadcast together") from None
    for axis, array in pairs if all(shape) else ():
        if isinstance(array, Fixed) or type(array) is Known:
            _check_range(int(known(array).min()), axis, key.shape)
            _check_range(int(known(array).max()), axis, key.shape)
    return tuple(axis for axis, _ in pairs), [array for _, array in pairs], shape
