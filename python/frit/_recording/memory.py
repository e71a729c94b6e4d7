"""Reads and writes of dicts, lists, cells and slots that belong to objects from outside the call.

An attribute or a global is an item of a dict, so one mechanism serves them all. Reads are cached until
foreign code runs. A write waits until after the next launch, so that it does not split a program, and later
reads see it. Two references may be one object in some calls, so a check says which are, before any read
passes a write.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable
from typing import Any

from frit import _core
from frit._core import StepKind
from frit._recording.tape import Register, Tape
from frit._recording.values import MISSING, Ref, Source

_LONGEST_PATH = 80


@dataclasses.dataclass(slots=True)
class Changes:
    """The writes to one object that are still waiting."""

    items: dict[Any, Any] = dataclasses.field(default_factory=dict)
    appended: list[Any] = dataclasses.field(default_factory=list)


def _identity(ref: Ref) -> Hashable:
    place = ref.register.place
    return place if isinstance(place, int) else (id(place[0]),)


def same_value(value: Any) -> tuple[StepKind, Any, None]:
    return StepKind.same, value, None


class Memory:
    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self.forget()

    def forget(self) -> None:
        """Drops what has been read, and the waiting writes. A rehearsal never does those, so it keeps all."""
        if self._tape.is_rehearsal and self._tape.position:
            return
        #: The holder, key and value of each waiting write, in order.
        self.stores: list[tuple[Ref, Any, Any]] = []
        self._stored_keys: set[Any] = set()
        self._reads: dict[Hashable, Ref] = {}
        self._changes: dict[int, Changes] = {}
        self._numbers: dict[Hashable, int] = {}
        self._table: Register | None = None
        #: How many of `stores` are in `_changes`. The rest have not been followed by a read.
        self._indexed = 0

    def forget_reads(self) -> None:
        self._reads.clear()

    def read(
        self,
        function: Callable[..., Any],
        holder: Ref,
        *keys: Any,
        path: str = "",
        source: Source | None = None,
    ) -> Ref:
        """`function(holder, *keys)`, for a function that changes nothing. It ignores waiting writes."""
        key = function, _identity(holder), keys
        if key not in self._reads or self._tape.is_plain:
            register = self._tape.call(function, (holder.register, *keys))
            source = source or (Source.ARGUMENT if holder.source is Source.ARGUMENT else Source.CAPTURED)
            ref = Ref(register, source, (path or holder.path)[-_LONGEST_PATH:], hash((holder.place, keys)))
            if self._tape.is_plain:
                return ref
            self._reads[key] = ref
        return self._reads[key]

    def _number(self, holder: Ref) -> int:
        """A number that two holders share just if they are one object."""
        identity = _identity(holder)
        if identity not in self._numbers:
            self._table = self._table or self._tape.call(dict, ())
            number = self._tape.call(_core.first_number, (self._table, holder.register, len(self._numbers)))
            self._numbers[identity] = self._tape.check(number, same_value, holder.label).subject
        return self._numbers[identity]

    def changes(self, holder: Ref) -> Changes | None:
        if not self.stores:
            return None
        for changed, key, value in self.stores[self._indexed :]:
            changes = self._changes.setdefault(self._number(changed), Changes())
            if key is MISSING:
                changes.appended.append(value)
            else:
                changes.items[key] = value
        self._indexed = len(self.stores)
        return self._changes.get(self._number(holder))

    def load(self, holder: Ref, key: Any, path: str = "", source: Source | None = None) -> Any:
        """An item, or `MISSING`. That of a list is one that it had before any waiting append."""
        if key in self._stored_keys and (changes := self.changes(holder)) and key in changes.items:
            return changes.items[key]
        return self.read(_core.get_item, holder, key, path=path, source=source)

    def store(self, holder: Ref, key: Any, value: Any) -> None:
        """With the key `MISSING`, this appends to a list."""
        old = self._reads.get((_core.get_item, _identity(holder), (key,)))
        # `self.w -= g` stores what was there. Otherwise a function that only updates arrays would have
        # effects.
        if key in self._stored_keys or old is None or not (old is value or old.meaning is value):
            self.stores.append((holder, key, value))
            self._stored_keys.add(key)
