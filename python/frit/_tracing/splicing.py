"""Reading and replacing a strided box of a value in the graph."""

from frit import _core
from frit._core import Value
from frit._tracing.storage import Picks


def _box(picks: Picks) -> tuple[list[int], list[int], list[int]]:
    return [pick.start for pick in picks], [pick.size for pick in picks], [pick.step for pick in picks]


def part(x: Value, picks: Picks) -> Value:
    """A slice of `x`. One within a piece that was assigned reads that piece, so recurrences stay linear."""
    return _core.part_of(x, *_box(picks))


def with_part(x: Value, picks: Picks, new: Value) -> Value:
    """`x`, with `new` in the place of a part."""
    return _core.with_part(x, *_box(picks), new)
