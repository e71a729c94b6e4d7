"""Follows every way through a function or a loop, and writes each into a routine.

The ways wait at the instruction to which they have come, and the earliest goes on. So all that lead to one
place have arrived when its turn comes, and their variables can be merged. A loop is written again until the
types of its variables have settled.
"""

from __future__ import annotations

import collections
import types
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Protocol

from frit import _core
from frit._recording import escaping, values
from frit._recording.bytecode import NULL
from frit._recording.flow import Loop
from frit._recording.frames import Frame
from frit._recording.loops.counting import Counted
from frit._recording.machine import Machine
from frit._recording.values import MISSING, Iteration, Raised
from frit._routines.ir import Value
from frit._routines.merging import Form, Merger
from frit._routines.values import Either, Native, Root, View
from frit._routines.writer import Edge, Unsupported
from frit._tracing.tracers import Local

#: Where the ways wait that have returned.
_RETURNED = 1 << 30
#: The instructions during which a deferred array stays on the stack, and so is used once.
_PASSING = frozenset({"push", "load", "load_cell", "load_global", "apply", "call", "assign", "swap", "build"})
_MOST_UNROLLED = 64


class Region(Protocol):
    """What the explorers of one routine share."""

    m: Machine
    merger: Merger
    #: The forms that each loop's variables had when it was last written.
    forms: dict[Hashable, list[Form | None]]
    #: The number of the trip of each loop that is being unrolled.
    unrolled: list[int]

    def counted(self, iterator: Any, others: list[Any], *, is_outermost: bool) -> Counted | None: ...
    def condition(self, value: Any) -> Value: ...


class DeadEnd(BaseException):
    """Every way through a function raises."""


class Way(NamedTuple):
    edge: Edge
    #: The variables, with the contents of a cell in its place, and then the stack.
    state: list[Any]


def _contents(value: Any) -> tuple[Any, ...]:
    keys = value if isinstance(value, dict | set) else [value.taken] if type(value) is Iteration else ()
    return (*keys, *map(id, escaping.parts(value)))


def _roots(value: Any) -> list[Root]:
    parts = (
        [x for _, x in value.options] if type(value) is Either else value if isinstance(value, tuple) else ()
    )
    return [value.root] if type(value) is View else [root for part in parts for root in _roots(part)]


class Explorer:
    def __init__(self, region: Region, frame: Frame, step: Callable[[Any, Any], Any] | None = None) -> None:
        """With a `step`, the frame is a generator's, and its last variable takes in each item by that."""
        self._region, self._frame, self._step = region, frame, step
        self._m, self._merger, self._w = region.m, region.merger, region.merger.w
        self.waiting: dict[int, list[Way]] = collections.defaultdict(list)
        #: Local objects that are older than a branch or a loop, and so must not change, with their contents.
        self._frozen: dict[int, tuple[Any, Any, Any]] = {}

    # The frame's state.

    def _cell(self, slot: int) -> Any:
        cell = self._frame.locals[slot]
        is_local = (
            slot in self._frame.cells and type(cell) is types.CellType and id(cell) not in self._m.escaped
        )
        return cell if is_local else None

    def state(self, place: int) -> list[Any]:
        frame = self._frame
        live = -1 << len(frame.code.variables) | (0 if place == _RETURNED else frame.flow.live[place])
        variables = (
            _core.get_item(cell, None)
            if (cell := self._cell(slot))
            else x
            if live >> slot & 1 or slot in frame.cells
            else NULL
            for slot, x in enumerate(frame.locals)
        )
        return [*(NULL if x is MISSING else x for x in variables), *frame.stack]

    def restore(self, state: list[Any]) -> None:
        frame = self._frame
        for slot, x in enumerate(state[: len(frame.locals)]):
            if (cell := self._cell(slot)) is None:
                frame.locals[slot] = NULL if x is MISSING else x
            elif x is NULL or x is MISSING:
                del cell.cell_contents
            else:
                cell.cell_contents = x
        frame.stack = state[len(frame.locals) :]

    def _freeze(self) -> None:
        frame = self._frame
        own = {id(frame.locals[slot]) for slot in frame.cells}
        named = (x for name, x in zip(frame.code.variables, frame.locals, strict=False) if name != ".0")
        roots = [x for x in (*named, *(x for x in frame.stack if type(x) is not Iteration)) if x is not NULL]
        for key, x in escaping.reachable(self._m, roots).items():
            is_fixed = isinstance(x, Native | Local | values.Ref | values.Closure | slice) or type(x) is tuple
            if not (is_fixed or key in own or key in self._frozen or escaping.is_itself(x)):
                self._frozen[key] = x, list(escaping.parts(x)), _contents(x)

    def _check_frozen(self) -> None:
        for x, _, contents in self._frozen.values():
            if _contents(x) != contents:
                raise Unsupported(f"it changes a {self._m.type_of(x).__name__}")

    def _wait(self, place: int, edge: Edge | None = None) -> None:
        self._w.settle()
        self._check_frozen()
        self.waiting[place].append(Way(edge or self._w.leave(), self.state(place)))

    def merge(self, place: int) -> None:
        """Goes on with all the ways that wait at the place."""
        merger, ways = self._merger, self.waiting.pop(place)
        first = ways[0].state
        forms: list[Form | None] = [None] * len(first)
        for way in ways[1:]:
            forms = list(map(merger.widened, forms, first, way.state))
        variables = list(map(merger.variables, forms))
        self._assign(ways, variables, forms)
        self.restore(list(map(merger.read, variables, forms, first)))
        self._frame.next = place

    def _assign(self, ways: list[Way], variables: list[list[Value]], forms: list[Form | None]) -> None:
        for edge, state in ways:
            with self._w.within(edge.moves, edge.scope):
                for each in zip(variables, forms, state, strict=True):
                    self._merger.assign(*each)
        self._w.enter([way.edge for way in ways])

    # Straight runs of instructions.

    def _load(self) -> None:
        """A variable may be unbound on some of the ways."""
        x = self._frame.stack[-1]
        if type(x) is Either and any(each is MISSING for _, each in x.options):
            self._w.fail_if(next(condition for condition, each in x.options if each is MISSING))
            kept = [option for option in x.options if option[1] is not MISSING]
            self._frame.stack[-1] = kept[0][1] if len(kept) == 1 else Either(kept)

    def _branch(self, truth: bool, target: int) -> bool:
        """Whether the way has split."""
        frame, condition = self._frame, self._region.condition(self._frame.stack.pop())
        if condition.known is not None:
            frame.next = target if condition.known is truth else frame.next
            return False
        self._w.settle()
        self._freeze()
        for edge, is_taken in zip(self._w.fork(condition), (truth, not truth), strict=True):
            self._wait(target if is_taken else frame.next, edge)
        return True

    def _instructions(self) -> None:
        frame, m = self._frame, self._m
        while frame.next not in frame.flow.doomed:
            name, args = frame.fetch()
            if name not in _PASSING:
                self._w.settle()
            if name == "finish":
                frame.stack[:-1] = []
                return self._wait(_RETURNED)
            if name == "jump_if":
                if self._branch(*args):
                    return None
            elif name == "suspend" and self._step is not None:
                frame.locals[-1], frame.stack[-1] = self._step(frame.locals[-1], frame.stack[-1]), None
            elif name in ("suspend", "delegate"):
                raise Unsupported("it yields")
            else:
                getattr(frame, name)(*args)
            if name in ("load", "load_cell"):
                self._load()
            if m.memory.stores[m.region_stores :]:
                raise Unsupported("it sets an attribute, a global or an item of an object from outside")
            if frame.next in frame.flow.joins:
                return self._wait(frame.next)
        raise DeadEnd

    def _run(self) -> None:
        """Follows this way to the next place at which others may join it. If it raises, the run gives up."""
        try:
            self._instructions()
        except (Raised, DeadEnd):
            self._w.deferred.clear()
            self._w.fail_if(self._w.true)
            self._w.emit("leave", None)

    def _walk(self, loop: Loop | None) -> None:
        """Follows the ways until all have left the loop, or come back to its header."""
        loops = self._frame.flow.loops
        while ready := [
            place
            for place in self.waiting
            if (place != _RETURNED if loop is None else place in loop.region and place != loop.header)
        ]:
            self.merge(place := min(ready))
            if place in loops:
                self.loop(loops[place])
            else:
                self._run()

    def function(self) -> Any:
        """Runs the frame to its end, and gives its result."""
        self._wait(self._frame.next)
        self._walk(None)
        if _RETURNED not in self.waiting:
            raise DeadEnd
        self.merge(_RETURNED)
        return self._frame.stack.pop()

    # Loops.

    def _unroll(self, loop: Loop) -> None:
        self._region.unrolled.append(0)
        self._run()
        self._walk(loop)
        while loop.header in self.waiting:
            self._region.unrolled[-1] += 1
            if self._region.unrolled[-1] > _MOST_UNROLLED:
                raise Unsupported("it has a long loop over something other than a range or an array")
            self.merge(loop.header)
            self._run()
            self._walk(loop)
        self._region.unrolled.pop()

    def loop(self, loop: Loop, *, is_outermost: bool = False) -> None:
        """Writes a loop that the way at hand has come to. Those that leave it wait at its exits."""
        frame, merger, w, counted = self._frame, self._merger, self._w, None
        header = frame.code.instructions[loop.header]
        if header.name == "advance":
            frame.now = header
            others = self.state(loop.header)
            iterator = others.pop(-header.args[0])
            if (counted := self._region.counted(iterator, others, is_outermost=is_outermost)) is None:
                return self._unroll(loop)
        self._freeze()
        first = self.state(loop.header)
        key = tuple(each.site for each in self._m.frames[:-1]), id(loop), tuple(self._region.unrolled)
        # A number that the loop sets is likely to change.
        guesses = [
            Form() if slot in loop.assigned and type(self._m.see(x)) in (int, float) else None
            for slot, x in enumerate(first)
        ]
        forms = list(map(merger.widened, self._region.forms.get(key, guesses), first, first))
        size, scope, temporaries = len(w.code), w.scope, w.num_temporaries
        waiting = {place: list(ways) for place, ways in self.waiting.items()}
        while True:
            w.scope = scope.inner()
            variables = list(map(merger.variables, forms))
            for each in zip(variables, forms, first, strict=True):
                merger.assign(*each)
            if (wider := self._trips(loop, counted, first, variables, forms)) == forms:
                break
            forms, w.code[size:], w.num_temporaries = wider, [], temporaries
            self.waiting = collections.defaultdict(
                list, {place: list(ways) for place, ways in waiting.items()}
            )
        self._region.forms[key] = forms
        if counted is not None and counted.length is not None:
            assert loop.end is not None
            self.restore(list(map(merger.read, variables, forms, first)))
            del frame.stack[loop.exits[loop.end] :]
            self._wait(loop.end)
        return None

    def _trips(
        self,
        loop: Loop,
        counted: Counted | None,
        first: list[Any],
        variables: list[list[Value]],
        forms: list[Form | None],
    ) -> list[Form | None]:
        """Writes the loop for variables of these forms, and gives the forms that they turn out to need."""
        frame, merger, w = self._frame, self._merger, self._w
        with w.loop(counted and counted.length) as trip:
            state, carried = list(map(merger.read, variables, forms, first)), w.carried
            w.carried = [
                *carried,
                *(root for x, form in zip(state, forms, strict=True) if form for root in _roots(x)),
            ]
            self.restore(state)
            frame.next = loop.header + (counted is not None)
            if counted is not None:
                frame.stack.append(counted.item(trip))
            self._run()
            self._walk(loop)
            ways, wider, w.carried = self.waiting.pop(loop.header, []), forms, carried
            for way in ways:
                wider = list(map(merger.widened, wider, first, way.state))
            if ways and wider == forms:
                self._assign(ways, variables, forms)
        return wider
