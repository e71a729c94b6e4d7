"""Reading and replacing a strided box of a value in the graph."""

import numpy as np

from frit import _core
from frit._base import dtypes
from frit._core import Value
from frit._tracing import trace
from frit._tracing.storage import Picks


def _slice(x: Value, picks: Picks) -> Value:
    starts = [pick.start if pick else 0 for pick in picks]
    steps = [pick.step if len(pick) > 1 else 1 for pick in picks]
    return _core.slice(x, starts, [len(pick) for pick in picks], steps)


def _along(x: Value, axis: int, pick: range) -> Value:
    if pick == range(x.shape[axis]):
        return x
    return _slice(x, tuple(pick if i == axis else range(extent) for i, extent in enumerate(x.shape)))


def part(x: Value, picks: Picks) -> Value:
    """A slice of `x`. One within a piece that was assigned reads that piece, so recurrences stay linear."""
    axis, pieces = trace.current().splices.get(x, (0, []))
    start = 0
    for piece in pieces if all(picks) else ():
        pick = range(picks[axis].start - start, picks[axis].stop - start, picks[axis].step)
        if all(0 <= end < piece.shape[axis] for end in (pick[0], pick[-1])):
            return _slice(piece, (*picks[:axis], pick, *picks[axis + 1 :]))
        start += piece.shape[axis]
    return _slice(x, picks)


def _spliced(x: Value, axis: int, pick: range, new: Value) -> Value:
    splices = trace.current().splices
    known_axis, pieces = splices.get(x, (axis, [x]))
    before, after, start = [], [], 0
    for piece in pieces if known_axis == axis else [x]:
        extent = piece.shape[axis]
        if start < pick[0]:
            before.append(_along(piece, axis, range(min(extent, pick[0] - start))))
        if start + extent > pick[-1] + 1:
            after.append(_along(piece, axis, range(max(0, pick[-1] + 1 - start), extent)))
        start += extent
    pieces = [*before, new, *after]
    result = _core.concat(pieces, axis)
    splices[result] = axis, pieces
    return result


def _placed(x: Value, picks: Picks, shape: tuple[int, ...]) -> Value:
    for axis, pick in enumerate(picks):
        if len(pick) > 1 and pick.step > 1:  # Only the gaps, so that one pad adds all the margins.
            x = _core.unslice_along(x, axis, 0, pick.step, pick[-1] - pick[0] + 1)
    after = [extent - 1 - pick[-1] for extent, pick in zip(shape, picks, strict=True)]
    return _core.pad(x, [pick[0] for pick in picks], after, np.False_)


def with_part(x: Value, picks: Picks, new: Value) -> Value:
    """`x`, with `new` in the place of a part that is not empty."""
    for axis, pick in enumerate(picks):
        if pick.step < 0:
            new = _along(new, axis, range(len(pick))[::-1])
    picks = tuple(pick if pick.step > 0 else pick[::-1] for pick in picks)
    partial = [axis for axis, pick in enumerate(picks) if len(pick) < x.shape[axis]]
    if not partial:
        return new
    axis, *others = partial
    if not others and picks[axis][-1] - picks[axis][0] < len(picks[axis]):
        return _spliced(x, axis, picks[axis], new)
    inside = _placed(trace.constant("assignment", True, dtypes.bool_, new.shape), picks, x.shape)
    return _core.where(inside, _placed(new, picks, x.shape), x)
