"""What the transforms share under `jit`: a part of the function that has to fit in one graph.

If it turns out not to, the interpreter starts again with a lesson, and the transform takes its slower way.
"""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import gc
import sys
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from frit._recording.machine import Machine
from frit._recording.values import Opaque, Raised, Restart
from frit._tracing.known_arrays import Known
from frit._tracing.tracers import Tracer


class Kind(enum.Enum):
    GRADIENT = enum.auto()
    RULE = enum.auto()  # The `fwd` and `bwd` of `custom_vjp`.
    VMAP = enum.auto()


@dataclasses.dataclass(eq=False)
class Transform:
    kind: Kind
    lesson: Hashable

    @staticmethod
    def here(m: Machine, kind: Kind) -> Transform | None:
        """None if the transform that is being called has already turned out not to fit in one graph."""
        sites = tuple(frame.site for frame in m.frames)
        lesson = sites, "vmap" if kind is Kind.VMAP else "gradient"
        return None if m.tape.is_plain or m.tape.knows(lesson) else Transform(kind, lesson)

    def __call__(self) -> Hashable:
        return self.lesson


def depth(m: Machine, kind: Kind) -> int:
    """How many transforms of the kind the interpreter is in."""
    return sum(isinstance(transform, Transform) and transform.kind is kind for transform in m.unbroken)


@contextlib.contextmanager
def trial(m: Machine, transform: Transform) -> Iterator[None]:
    """A block that also gives way if it raises `Opaque`, or an error that the slower way may never meet."""
    with m.without_launch(transform):
        try:
            yield
        except (Opaque, Raised):
            raise Restart(transform.lesson) from None


def _forget_dropped_owners(m: Machine) -> None:
    """Frees the instances that only `m.owners` still holds. One that is freed may have held others."""
    probe = {0: object()}
    unused = sys.getrefcount(probe[0])
    while dropped := [key for key in m.owners if sys.getrefcount(m.owners[key]) == unused]:
        for key in dropped:
            del m.owners[key]


class Watch:
    """Looks for effects of code that the graph runs another number of times than the interpreter does."""

    def __init__(self, m: Machine) -> None:
        self._m = m
        arrays = m.segment.live()
        self._num_held = m.segment.num_held
        self._stores = len(m.memory.stores)
        self._values = {x._window.storage: x._window.storage.value for x in arrays if type(x) is Tracer}
        self._values |= {storage: storage.value for storage in m.segment.fed()}
        self._known = [(x, x.sample.tobytes()) for x in arrays if isinstance(x, Known)]

    def add(self, x: Tracer) -> None:
        """A new array that must not be written either."""
        self._values[x._window.storage] = x._window.storage.value

    def _has_written(self) -> bool:
        storages = [*self._values, *self._m.segment.fed()]
        for x, elements in self._known:
            if not isinstance(x, Known):
                storages.append(x._window.storage)
            elif x.sample.tobytes() != elements:
                return True
        return any(each.written is not None and each.value is not self._values.get(each) for each in storages)

    def _has_leaked(self, results: set[int]) -> bool:
        return any(
            type(x) is Tracer
            and x._held.number >= self._num_held
            and x._window.storage.home is None
            and id(x) not in results
            for x in self._m.segment.live()
        )

    def check(self, results: Iterable[Any] = ()) -> None:
        """Raises `Opaque` if the code has changed anything older, or left a new array but these behind."""
        if len(self._m.memory.stores) > self._stores or self._has_written():
            raise Opaque
        kept = set(map(id, results))
        if self._has_leaked(kept):
            gc.collect()
            _forget_dropped_owners(self._m)
            if self._has_leaked(kept):
                raise Opaque
