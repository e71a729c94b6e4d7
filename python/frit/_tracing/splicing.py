"""Reading and replacing a strided box of a value in the graph."""

from frit import _core
from frit._core import Value
from frit._tracing.storage import Picks


def _box(picks: Picks) -> tuple[list[int], list[int], list[int]]:
    starts = [pick.start if pick else 0 for pick in picks]
    steps = [pick.step if len(pick) > 1 else 1 for pick in picks]
    return starts, [len(pick) for pick in picks], steps


def part(x: Value, picks: Picks) -> Value:
    """A slice of `x`. One within a piece that was assigned reads that piece, so recurrences stay linear."""
    return _core.part_of(x, *_box(picks))


def with_part(x: Value, picks: Picks, new: Value) -> Value:
    """`x`, with `new` in the place of a part."""
    return _core.with_part(x, *_box(picks), new)
