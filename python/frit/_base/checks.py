"""Checks of the arguments that are not arrays: axes, shapes and devices."""

import operator
from collections.abc import Iterable
from typing import Any, Final, SupportsIndex

from frit import _core, _errors
from frit._base.types import Ints, Shape

CPU: Final = "cpu"


def as_int(op: str, name: str, value: Any) -> int:
    """A length that varies passes as it is."""
    if type(value) is _core.Length:
        return value
    try:
        number = operator.index(value)
    except _errors.Error:
        raise
    except TypeError:
        raise _errors.TypeError(f"{op}: {name} must be an integer, not {value!r}") from None
    if not -(2**63) <= number < 2**63:
        raise _errors.ValueError(f"{op}: {name} does not fit in 64 bits: {number}")
    return number


def whole(value: Any) -> Any:
    """For the few counts that NumPy takes as floats: a whole float as an int, and anything else as it is."""
    return int(value) if isinstance(value, float) and float(value).is_integer() else value


def as_float(op: str, name: str, value: Any) -> float:
    if not hasattr(value, "__float__"):
        raise _errors.TypeError(f"{op}: {name} must be a number, not {value!r}")
    return float(value)


def as_flag(op: str, name: str, value: Any) -> bool:
    if isinstance(value, str):
        raise _errors.TypeError(f"{op}: {name} must be True or False, not {value!r}")
    return bool(value)


def as_ints(op: str, name: str, values: Ints) -> Shape:
    """One integer, or a sequence of them, as a tuple."""
    if isinstance(values, Iterable) and getattr(values, "ndim", 1) > 0:
        # An array is read at once. While an op is traced, iterating over one would give traced elements.
        items = values.tolist() if hasattr(values, "tolist") else values
        return tuple(as_int(op, name, value) for value in items)
    return (as_int(op, name, values),)


def as_shape(op: str, shape: Ints) -> Shape:
    extents = as_ints(op, "each extent", shape)
    if any(extent < 0 for extent in extents):
        raise _errors.ShapeError(f"{op}: the shape {extents} has a negative extent")
    return extents


def as_axis(op: str, axis: SupportsIndex, rank: int) -> int:
    """The axis as a number from 0 to `rank - 1`."""
    number = int(as_int(op, "axis", axis))
    if not -rank <= number < rank:
        raise _errors.AxisError(f"{op}: axis {number} is out of range for an array of rank {rank}")
    return number % rank


def as_axes(op: str, axes: Ints | None, rank: int) -> Shape:
    """Distinct axes, each from 0 to `rank - 1`. None stands for all."""
    if axes is None:
        return tuple(range(rank))
    numbers = tuple(as_axis(op, axis, rank) for axis in as_ints(op, "axis", axes))
    if len(set(numbers)) < len(numbers):
        raise _errors.ValueError(f"{op}: an axis is repeated in {axes}")
    return numbers


def broadcast_shapes(op: str, shapes: Iterable[Shape]) -> Shape:
    listed = list(shapes)
    result = []
    for axis in range(-max(map(len, listed), default=0), 0):
        extents = [shape[axis] for shape in listed if len(shape) >= -axis and shape[axis] != 1]
        if any(extent != extents[0] for extent in extents):
            raise _errors.ShapeError(f"{op}: cannot broadcast {' with '.join(map(str, listed))}")
        result.append(extents[0] if extents else 1)
    return tuple(result)


def as_device(device: object) -> str | None:
    """The full name, such as "cuda:0" for "cuda". The device need not exist."""
    if device is None:
        return None
    if not isinstance(device, str) or not device.isascii():
        raise _errors.ValueError(f'unknown device {device!r}: choose "cpu", "cuda" or "ascend", as a string')
    return _core.device_name(device)
