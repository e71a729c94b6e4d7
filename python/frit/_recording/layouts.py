"""The check of an array's layout, and which of its extents and strides that leaves free to vary."""

from __future__ import annotations

import itertools
from collections.abc import Hashable
from typing import Any, NamedTuple

from frit import _core
from frit._array import Array
from frit._base import checks, strided
from frit._base.lengths import SHORT_STRIDE
from frit._base.types import DType, Shape
from frit._core import Length, StepKind
from frit._recording.tape import Step, Tape

#: The words of a layout before its extents.
_HEAD = 2


class Layout(NamedTuple):
    kind: type
    dtype: DType
    shape: Shape = ()
    #: The strides with which a kernel reads it, in elements, and those that it has, in bytes.
    steps: Shape = ()
    strides: Shape = ()
    device: str = checks.CPU
    is_swapped: bool = False
    #: Whether it is byte-swapped or misaligned. Its `steps` are then those of a dense copy.
    is_irregular: bool = False


class _Key(NamedTuple):
    place: Hashable
    name: str
    rank: int


def _have_changed(history: dict[Hashable, Any], place: Hashable, name: str, numbers: list[int]) -> list[bool]:
    """Which of the numbers have ever differed from the first ones at this place."""
    key = _Key(place, name, len(numbers))
    first, changed = history.get(key, (numbers, [False] * len(numbers)))
    changed = [flag or a != b for flag, a, b in zip(changed, first, numbers, strict=True)]
    history[key] = first, changed
    return changed


def part_of(history: dict[Hashable, Any]) -> dict[Hashable, Any]:
    """The entries about layouts."""
    return {key: entry for key, entry in history.items() if type(key) is _Key}


def _units(
    layout: Layout, strides: list[int], history: dict[Hashable, Any], place: Hashable, like: Shape
) -> list[int]:
    """For each extent and then each stride, 0 if it is fixed, or else the unit in which it is a symbol."""
    shape, size = layout.shape, layout.dtype.itemsize
    changed = _have_changed(history, place, "extents", list(shape))
    if len(like) == len(shape):
        changed = [flag or type(other) is Length for flag, other in zip(changed, like, strict=True)]
    free = [flag and extent > 1 for flag, extent in zip(changed, shape, strict=True)]
    if not strides or layout.is_irregular or not all(shape):
        return [*map(int, free), *[0] * len(strides)]
    loose = [
        flag and abs(stride) > SHORT_STRIDE * size
        for flag, stride in zip(_have_changed(history, place, "strides", strides), strides, strict=True)
    ]
    # An axis that steps over exactly the next faster one follows it.
    order = [axis for axis in reversed(strided.order_of(tuple(strides))) if strides[axis]]
    for faster, axis in itertools.pairwise(order):
        if abs(strides[axis]) == abs(strides[faster]) * shape[faster]:
            loose[axis] = loose[axis] or loose[faster] or free[faster]
    return [
        *map(int, free),
        *(flag * (size if stride > 0 else -size) for flag, stride in zip(loose, strides, strict=True)),
    ]


def check_for(
    value: Any, history: dict[Hashable, Any] | None, place: Hashable, like: Shape = ()
) -> tuple[StepKind, Any, Layout | None]:
    """The check for an array that a program can read. For any other object, a check of its type.

    What has changed at this `place` in the `history` may vary, and so may what does in the shape `like`.
    """
    found = _core.layout_of(value)
    if found is None:
        return StepKind.type, type(value), None
    words, dtype, steps = found
    memory = value._data if isinstance(value, Array) else value
    layout = Layout(
        type(value),
        dtype,
        memory.shape,
        strided.row_major_strides(memory.shape, 1) if steps is None else tuple(steps),
        strided.strides_of(memory),
        strided.device_of(memory),
        not memory.dtype.isnative,
        steps is None,
    )
    units = (
        [] if history is None else _units(layout, words[_HEAD + len(memory.shape) :], history, place, like)
    )
    return StepKind.layout, (words, [0] * (len(words) - len(units)) + units), layout


def bound(tape: Tape, check: Step, *, is_new: bool) -> Layout | None:
    """The layout that the tape's latest step has checked, with a new symbol for each number that may vary."""
    layout: Layout | None = check.detail
    if layout is None or not any(check.subject[1]):
        return layout
    words, units = (each[_HEAD:] for each in check.subject)
    found = [word // unit for word, unit in zip(words, units, strict=True) if unit]
    symbols = iter(tape.add_symbols(len(found), found if is_new else None))
    numbers = [next(symbols) * unit if unit else word for word, unit in zip(words, units, strict=True)]
    shape, size = tuple(numbers[: len(layout.shape)]), layout.dtype.itemsize
    dense, strides = strided.row_major_strides(shape, 1), numbers[len(shape) :]
    if layout.is_irregular and strides:
        return layout._replace(shape=shape, steps=dense)
    steps = tuple(_core.related_strides(shape, [stride // size for stride in strides])) if strides else dense
    return layout._replace(shape=shape, steps=steps, strides=tuple(step * size for step in steps))
