"""`x[i]` and `x[i] = y` under eager `grad`, in a time that does not grow with the other rows of `x`.

A loop over the rows would otherwise copy the whole array, and its whole cotangent, at each trip.
"""

from __future__ import annotations

import dataclasses
import functools
import sys
from typing import Any

from frit._array import Array
from frit._base import dtypes, strided
from frit._ops import conversion, creation, views
from frit._tracing import tape
from frit._tracing.cotangents import Cotangent
from frit._tracing.tape import Origin, Recorded, Step


def _assembled(shape: tuple[int, ...], rows: dict[int, Cotangent]) -> Cotangent:
    like = next(iter(rows.values())).value
    total = tape.owned(creation.zeros(shape, like.dtype, device=like.device))
    is_whole = len(rows) == shape[0] and all(each.mask is None for each in rows.values())
    mask = None if is_whole else creation.zeros(shape, dtypes.bool_, device=like.device)
    for index, each in rows.items():
        assign(total, index, each.value)
        if mask is not None:
            mask[index] = True if each.mask is None else each.mask
    return Cotangent(total, mask)


def select(x: Array, index: int) -> Array:
    """The row, as an array that cannot be written. Later writes into `x` do not change it."""
    row = Array._over(x._data)[index, ...]
    if not tape.is_live(x):
        return row
    assemble = functools.partial(_assembled, x.shape)
    step = Step(
        frozenset(tape.open_scopes(x)),
        [x._origin],
        lambda given, _: [tape.Part(index % len(x), given[0], assemble)],
    )
    return Recorded.of(row._data, Origin(step, owns_memory=False))


@dataclasses.dataclass
class _Filling:
    """The pullback of one step for many writes. Its sources are the old array, if live, and the rows."""

    has_old: bool
    #: For each row that has been written, the place of its latest source, if that is live.
    places: dict[int, int | None] = dataclasses.field(default_factory=dict)

    def __call__(self, cotangents: list[Cotangent], wanted: tuple[int, ...]) -> list[Cotangent | None]:
        (value, mask), found = cotangents[0], list[Cotangent | None]([None] * len(wanted))
        mask = None if mask is None else views.broadcast_to(mask, value.shape)
        for index, place in self.places.items():
            if place is not None and wanted[place]:
                found[place] = Cotangent(select(value, index), None if mask is None else mask[index, ...])
        if self.has_old and wanted[0]:
            kept = [index for index in range(len(value)) if index not in self.places]
            rows = {i: Cotangent(select(value, i), None if mask is None else mask[i, ...]) for i in kept}
            found[0] = _assembled(value.shape, rows) if rows else None
        return found


def assign(x: Array, index: int, value: Any) -> None:
    if not tape.can_be_rebound(x) or not (tape.is_live(x) or tape.is_live(value)):
        x[index] = value
        return
    row = conversion.astype(views.broadcast_to(conversion.asarray(value), x.shape[1:]), x.dtype, copy=False)
    # Only `x` and the argument of getrefcount refer to an origin that nothing has read.
    if type(x._origin.step.pullback) is not _Filling or sys.getrefcount(x._origin) != 2:
        sources = [x._origin] if tape.is_live(x) else []
        step = Step(frozenset(tape.open_scopes(x)), sources, _Filling(bool(sources)))
        x._data, x._origin = strided.copy(x._data), Origin(step)
    Array._over(x._data)[index] = Array._over(row._data)
    step = x._origin.step
    assert isinstance(step.pullback, _Filling)
    step.pullback.places[index % len(x)] = len(step.sources) if tape.is_live(row) else None
    if tape.is_live(row):
        step.add_source(row)
