"""Records the step that runs a loop from the host: trip by trip through its own recordings, or in CPython."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from frit._recording import escaping, foreign
from frit._recording.bytecode import NULL
from frit._recording.flow import Loop
from frit._recording.frames import Frame
from frit._recording.loops import handing, iterators, plain
from frit._recording.loops.driving import Driver, Trip
from frit._recording.loops.handing import Shown
from frit._recording.machine import Machine
from frit._recording.values import MISSING, Raised, Ref, Virtual


def _handler_needs_variables(frame: Frame, loop: Loop) -> bool:
    """Whether code that catches an exception from the loop may read what the loop has set by then."""
    handler, assigned = loop.handler, sum(1 << slot for slot in loop.assigned)
    while handler is not None:
        exits = (
            x for x in frame.stack[max(handler.depth - 2, 0) : handler.depth] if type(x) is Virtual and x.args
        )
        is_errstate = handler.pushes_place and any(
            getattr(x.args[0], "kind", None) is np.errstate for x in exits
        )
        if handler.is_users and not is_errstate and frame.flow.live[handler.target] & assigned:
            return True
        handler = frame.code.instructions[handler.target].handler
    return False


def can_roll(m: Machine, frame: Frame, loop: Loop) -> bool:
    """No step can rebuild an iterator that has started."""
    return plain.can_run(frame.function.code, loop) and (
        m.tape.is_plain or escaping.can_escape(m, _operands(frame, loop)[1])
    )


def _operands(frame: Frame, loop: Loop) -> tuple[tuple[int, ...], list[Any]]:
    """The variables that the loop is given, and then its iterator and its state."""
    slots = tuple(
        slot for slot in sorted(loop.used) if slot in loop.assigned or frame.locals[slot] is not NULL
    )
    iterator, variables = frame.iterator_of(loop), frame.live_values(loop.header, slots)
    return slots, [iterator, *variables, *(frame.stack[place] for place in loop.stacked)]


def _owns(m: Machine, frame: Frame, loop: Loop, iterator: Any) -> bool:
    if iterator is None or iterators.is_foreign(m, iterator):
        return False
    live, stack = frame.flow.live[loop.header], list(frame.stack)
    del stack[-frame.code.instructions[loop.header].args[0]]
    variables = (x for slot, x in enumerate(frame.locals) if live >> slot & 1 or slot in frame.cells)
    return not iterators.is_held_elsewhere(m, iterator, [*variables, *stack])


def roll(m: Machine, frame: Frame, loop: Loop, reason: str) -> None:
    """`reason` says why the loop is no routine, unless that is for the best."""
    slots, operands = _operands(frame, loop)
    namespace = m.pin(frame.function.globals)
    key = id(loop), id(namespace), slots
    trip = m.job.trips.get(key) or m.job.trips.setdefault(key, Trip(m.job, frame, loop, slots, namespace))
    catches = _handler_needs_variables(frame, loop)
    owns_iterator = _owns(m, frame, loop, operands[0])
    foreign.flush(m)
    step: Any = Driver(trip, m.place, reason, owns_iterator)
    shown = step
    if catches or m.tape.is_plain:
        step = functools.partial(trip.plain, catches)
        shown = m.located("this loop runs as plain Python: an except or a with around it reads its variables")
    if m.is_differentiated and not m.tape.is_plain:
        handing.own(m, list(escaping.reachable(m, operands).values()))
    called = foreign.call_foreign(
        m, Ref.fixed(step), tuple(operands), {}, loop=lambda: Shown(shown, handing.samples(m, operands))
    )
    results = handing.Results(m, called.register)
    usual = min(loop.exits, default=plain.RAISED) if loop.end is None else loop.end
    place = usual if len(loop.exits) == 1 and not catches else results.choice(usual)
    live = -1 if place == plain.RAISED else frame.flow.live[place]
    deleted = {
        each.args[0]
        for each in map(frame.code.instructions.__getitem__, loop.region)
        if each.name in ("delete", "take")
    }
    assigned = [
        (slot, given) for slot, given in zip(slots, operands[1:], strict=False) if slot in loop.assigned
    ]
    for number, (slot, given) in enumerate(assigned, 1):
        if not live >> slot & 1:
            frame.locals[slot] = NULL
            continue
        result = results[number]
        is_doubtful = (given is MISSING or slot in deleted) and not m.tape.is_rehearsal
        is_unbound = is_doubtful and m.see(m.compute(operator.is_, result.register, MISSING))
        frame.locals[slot] = NULL if is_unbound else result
    if place == plain.RAISED:
        if not catches:
            m.give_up("its loop has no end")
        raise Raised(frame.exception(results[len(assigned) + 1]))
    frame.next = place
    del frame.stack[loop.exits[place] :]
