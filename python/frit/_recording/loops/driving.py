"""A loop that the host drives. A trip is a jitted function from the loop's variables to their next values."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math
import operator
from typing import Any

from frit import _core
from frit._base import checks
from frit._core import StepKind
from frit._recording import bytecode, escaping, foreign, functions
from frit._recording.bytecode import NULL
from frit._recording.flow import Loop
from frit._recording.frames import Frame
from frit._recording.loops.plain import PlainLoop
from frit._recording.machine import Job, Machine
from frit._recording.tape import Register
from frit._recording.values import MISSING, Closure, Ref, Source
from frit._routines.kernel import WORK
from frit._routines.numpy_scalars import ELEMENTWISE_OPS

#: What a trip says of the next ones: that they are worth their launches, that they gain from being fused with
#: each other, that NumPy would be as quick, or that it depends on how much their inner loops do.
WORTHWHILE, POINTWISE, FUTILE, DOUBTFUL = range(4)
#: Doubtful trips are judged so many at a time. A driven trip takes as long as so many of Python's.
_JUDGED_TRIPS, _TRIPS_PER_LAUNCH = 32, 48
#: So many pointwise trips become one program, which then makes an eighth of the passes over memory.
_FUSED_TRIPS, _MOST_FUSED_NODES = 8, 96
_POINTWISE_OPS = ELEMENTWISE_OPS | {
    "input",
    "constant",
    "broadcast_to",
    "reshape",
    "sigmoid",
    "silu",
    "gelu",
    "relu",
}
#: A launch costs as much as three of NumPy's calls on small arrays, or its work on this many elements.
_OPS_PER_LAUNCH, _FEW_ELEMENTS = 3, 2048
#: A trip that has been recorded this often in one run of the loop will go on changing.
_MOST_RECORDINGS = 24


class Trip:
    """The function of the trip's job. It takes the iterator, its next items, and the loop's state."""

    def __init__(
        self, job: Job, frame: Frame, loop: Loop, slots: tuple[int, ...], namespace: dict[str, Any]
    ) -> None:
        self._function = Closure(frame.function.code, frame.function.globals, frame.function.builtins)
        self._flow, self.loop, self._slots = frame.flow, loop, slots
        self._cells = {slot for slot in slots if slot in frame.cells}
        self._num_free = len(frame.function.cells)
        self.plain = PlainLoop(frame.function.code, namespace, frame.flow, loop, slots)
        #: The places in the state of the variables that a trip gives back.
        self.places = [place for place, slot in enumerate(slots) if slot in loop.assigned]
        self.num_recordings = 0
        #: Why the latest run went on as plain Python, if it did.
        self.excuse = ""
        self.__qualname__ = f"a trip of the loop at line {frame.code.instructions[loop.header].line}"
        own = dataclasses.replace(
            job, function=self, name=self.__qualname__, options=job.options.among_others(), enter=self._enter
        )
        self.jitted = job.dispatcher(own)

    def __call__(self, iterator: Any, count: int, *rest: Any) -> tuple[Any, ...]:
        """As plain Python, this runs all the trips that are left."""
        return WORTHWHILE, *self.plain(
            False, itertools.chain(rest[:count], iterator) if count else None, *rest[count:]
        )

    @functools.cached_property
    def _code(self) -> bytecode.Code:
        """The function's, less the handlers around the loop."""
        whole = bytecode.decoded(self._function.code)
        inner = (each.handler and each.handler.target in self.loop.region for each in whole.instructions)
        kept = [
            each if flag else each._replace(handler=None)
            for each, flag in zip(whole.instructions, inner, strict=True)
        ]
        return whole._replace(instructions=kept)

    def _frame(self, m: Machine, state: list[Ref]) -> Frame:
        frame = Frame(m, dataclasses.replace(self._function, cells=(None,) * self._num_free), self._code, [])
        frame.stack, frame.cells, frame.trip = (
            [None] * self._flow.heights[self.loop.header],
            set(self._cells),
            self.loop,
        )
        for slot, ref in zip(self._slots, state, strict=False):
            ref.path = self._code.variables[slot]
            if slot in self.loop.assigned:
                m.expect_changes(ref)
            frame.locals[slot] = NULL if slot in self.loop.assigned and m.see(ref) is MISSING else ref
        for place, ref in zip(self.loop.stacked, state[len(self._slots) :], strict=True):
            frame.stack[place] = ref
        return frame

    def _enter(self, m: Machine, num_arguments: int) -> Any:
        """Records the trips, and gives the register of the result."""
        refs = [
            Ref(Register(place), Source.CAPTURED, "the item", place - num_arguments)
            for place in range(num_arguments - 1)
        ]
        count = m.pin(refs[1])
        frame, m.shapes = self._frame(m, refs[2 + count :]), []
        items: list[Ref | None] = [*refs[2 : 2 + count]]
        for item in items or [None]:
            frame.previous, frame.next = -1, self.loop.header + (item is not None)
            if item is not None:
                m.expect_changes(item)
                frame.stack.append(item)
            functions.run_to_end(m, frame)
            if frame.next != self.loop.header:
                break
        results = frame.live_values(frame.next, (self._slots[place] for place in self.places))
        stored = [value for _, _, value in m.memory.stores]
        escaping.check_can_escape(m, results)
        foreign.flush(m, escaping.reachable(m, [*results, *stored]).values())
        self.num_recordings += 1
        return escaping.real(m, (_verdict(m), frame.next, *results))


def _verdict(m: Machine) -> int:
    shapes = [shape for shape in m.shapes or () if shape]
    is_large = m.segment.placement.device != checks.CPU or any(
        math.prod(shape) > _FEW_ELEMENTS for shape in shapes
    )
    if not (is_large or m.is_differentiated or len(shapes) > _OPS_PER_LAUNCH * (m.segment.launches + 1)):
        return DOUBTFUL if m.has_rolled else FUTILE
    launches = [step for step in m.tape.steps if step.kind is StepKind.launch]
    if not is_large or m.tape.is_plain or m.tape.epoch or m.has_rolled or len(launches) != 1:
        return WORTHWHILE
    nodes = _core.nodes_of(launches[0].detail.traced.graph)
    is_pointwise = len(nodes) <= _MOST_FUSED_NODES and all(node.op in _POINTWISE_OPS for node in nodes)
    # A step that gives an array is a view that moves with the trip.
    has_moving_view = any(step.subject is operator.getitem for step in m.tape.steps)
    return POINTWISE if is_pointwise and not has_moving_view else WORTHWHILE


class _Judge:
    """Counts what the inner loops of doubtful trips do. No clock is read, so each call takes the same way."""

    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        self._count, self._trips, self._num_plain = 0, WORK.trips, WORK.num_plain

    def finds_too_little(self) -> bool:
        self._count += 1
        if self._count < _JUDGED_TRIPS and self._num_plain == WORK.num_plain:
            return False
        is_little = WORK.trips - self._trips < self._count * _TRIPS_PER_LAUNCH
        self._start()
        return is_little


@dataclasses.dataclass
class Driver:
    """Runs a loop. It takes and gives what `PlainLoop` does."""

    trip: Trip
    #: Where the loop is, and why it is no routine. That is empty if its arrays are too large or on a device.
    place: str
    reason: str
    #: Whether no other code can take an item from its iterator.
    owns_iterator: bool

    def __call__(self, iterator: Any, *given: Any) -> tuple[Any, ...]:
        trip, state, loop = self.trip, list(given), self.trip.loop
        jitted, places, patience = trip.jitted, trip.places, trip.num_recordings + _MOST_RECORDINGS
        # Taking items early is safe from a range, in a loop that only ends when they do.
        may_fuse = self.owns_iterator and type(iterator) is type(iter(range(0))) and len(loop.exits) == 1
        verdict, place, items = WORTHWHILE, loop.header, ()
        judge = _Judge()
        while place == loop.header:
            verdict = FUTILE if verdict == DOUBTFUL and judge.finds_too_little() else verdict
            if verdict == FUTILE or trip.num_recordings > patience:
                trip.excuse = "its arrays are small" if verdict == FUTILE else "each trip needs other code"
                WORK.num_plain += 1
                return trip.plain(False, iterator, *state)
            if loop.end is not None:
                is_fused = (
                    verdict == POINTWISE and may_fuse and operator.length_hint(iterator) >= _FUSED_TRIPS
                )
                if not (items := tuple(itertools.islice(iterator, _FUSED_TRIPS if is_fused else 1))):
                    place = loop.end
                    break
            said, place, *results = jitted(iterator, len(items), *items, *state)
            verdict = said if len(items) <= 1 else verdict
            for each, result in zip(places, results, strict=False):
                state[each] = result
            del results
            WORK.trips += _TRIPS_PER_LAUNCH * (verdict <= POINTWISE)
        return place, *[state[each] for each in places]
