"""What traced arrays share in place of memory, so that a write shows through every view in a pure graph.

An array and its views have one `Storage`, which holds the present value of the whole. Each sees it through a
`Window`. A write goes back through the steps of its window, and the other windows take theirs again.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeAlias

from frit._base.lengths import Pick
from frit._base.types import Shape
from frit._core import Graph, Value

#: The values of one trace by how they were made, so that the same expression gives the same object.
Shared: TypeAlias = dict[Hashable, Value]
#: The elements that a slice takes from each axis.
Picks: TypeAlias = tuple[Pick, ...]


class Step(NamedTuple):
    """From an array to a view of it."""

    key: Hashable
    read: Callable[[Value], Value]
    #: Takes the old array and the new view, and gives the new array. None if the view is read-only.
    write: Callable[[Value, Value], Value] | None
    picks: Picks | None = None

    def take(self, value: Value, shared: Shared) -> Value:
        if (self.key, value) not in shared:
            shared[self.key, value] = self.read(value)
        return shared[self.key, value]


@dataclasses.dataclass(eq=False, slots=True)
class Storage:
    value: Value
    #: The graph that `value` belongs to. In any other, it gives only the dtype and the shape.
    graph: Graph | None
    #: The recorder's register with the real array, if there is one yet.
    home: Any = None
    #: For an array among the arguments, the register of the object that was passed.
    original: Any = None
    #: How the user would write an array from outside.
    name: str = ""
    #: A time is the number of writes that the trace had made by then.
    first_write: int | None = None
    last_read: int = -1
    #: A box that holds all that has been written.
    written: Picks | None = None
    #: The place and the elements of the latest write, if it went through a slice.
    last_write: tuple[Picks, Value] | None = None
    #: Storages that in NumPy may share this memory, depending on layouts that tracing cannot know.
    twins: list[Storage] | None = None
    #: Whether a twin has been written, which leaves the elements unknown.
    is_in_doubt: bool = False

    def note_read(self, time: int) -> None:
        for storage in self.twins or (self,):
            storage.last_read = time

    def settle(self, home: Any) -> None:
        """Notes that a program has run, and left the elements in real memory."""
        self.home, self.graph, self.last_read = home, None, -1
        self.first_write = self.written = self.last_write = self.twins = None

    def add_twin(self, twin: Storage) -> None:
        twin.twins = self.twins = self.twins or [self]
        twin.twins.append(twin)

    def note_write(self, picks: Picks | None, time: int) -> None:
        picks = tuple(Pick(0, extent) for extent in self.value.shape) if picks is None else picks
        box = []
        for sides in zip(picks, self.written or picks, strict=True):
            ends = [end for side in sides for end in (side.start, side.last)]
            box.append(Pick(min(ends), max(ends) - min(ends) + 1))
        self.written = tuple(box)
        if self.first_write is None:
            self.first_write = time
        for twin in self.twins or ():
            twin.is_in_doubt = twin is not self


@dataclasses.dataclass(eq=False, slots=True)
class Window:
    storage: Storage
    #: The steps give `value` from `source`, which the storage held when they were last taken.
    source: Value
    value: Value
    steps: tuple[Step, ...] = ()
    #: The strides in bytes that the array has in NumPy, if they are known.
    strides: Shape | None = None

    @staticmethod
    def onto(value: Value, graph: Graph | None) -> Window:
        return Window(Storage(value, graph), value, value)

    def further(self, step: Step, strides: Shape | None, shared: Shared) -> Window:
        value = step.take(self.read(shared), shared)
        return Window(self.storage, self.source, value, (*self.steps, step), strides)

    def is_same(self, other: Window) -> bool:
        return self.storage is other.storage and [s.key for s in self.steps] == [s.key for s in other.steps]

    def _values(self, shared: Shared) -> list[Value]:
        values = [self.storage.value]
        for step in self.steps:
            values.append(step.take(values[-1], shared))
        return values

    def read(self, shared: Shared) -> Value:
        if self.source is not self.storage.value:
            self.source, self.value = self.storage.value, self._values(shared)[-1]
        return self.value

    def write(self, new: Value, shared: Shared, time: int) -> None:
        """`new` has the dtype and shape of the window, which is writable and not empty."""
        last_write = None  # A step may refuse, and nothing must have changed by then.
        for step, old in reversed(list(zip(self.steps, self._values(shared), strict=False))):
            assert step.write is not None
            part, new = new, step.write(old, new)
            last_write = None if step.picks is None else (step.picks, part)
            # A later read of a small part can skip the whole. For a large one that would keep both in memory.
            if step.picks is not None and 2 * math.prod(part.shape) <= math.prod(new.shape):
                shared[step.key, new] = part
        self.storage.value, self.storage.last_write = new, last_write
        self.storage.note_write(self.steps[0].picks if self.steps else None, time)
