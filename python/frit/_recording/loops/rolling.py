"""Decides, at the top of a loop, whether to follow its trips one by one or to roll it, and how.

A short loop is followed, so that its trips fuse with each other and with the code around them. If that turns
out badly, the interpreter starts again with the lesson to roll it.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterator
from typing import Any

from frit import _frames
from frit._base import checks
from frit._recording import foreign
from frit._recording.flow import Loop
from frit._recording.frames import Frame
from frit._recording.loops import hosted, iterators, native
from frit._recording.loops.arguments import OnDevice
from frit._recording.loops.region import TooLarge
from frit._recording.machine import Machine
from frit._recording.values import Restart
from frit._routines.writer import Unsupported

#: The most trips of a loop that is followed. A transform is quickest within one graph, so it takes more.
_SHORT, _SHORT_IN_GRAPH = 16, 64
#: Past so many trips of a nest of short loops, it becomes a routine if it can. Past the next, it is rolled in
#: any case, and past the last, nothing that cannot be is compiled.
_MANY, _TOO_MANY, _MOST = 64, 512, 2048
#: Under eager `grad` only a graph can write into views, so a loop that is no routine is followed up to here.
_SHORT_ON_TAPE = _TOO_MANY
#: What may be learned of a loop: that it should be a routine if it can, that it must be rolled, and why
#: it is no routine.
_PREFER, _ROLL, _REFUSED = "prefer a routine", "roll", "no routine"


@dataclasses.dataclass
class Visit:
    """One run of a loop that is being followed."""

    loop: Loop
    site: Hashable
    #: What the tape's barrier and the count of array ops were at its start.
    barrier: tuple[int, int]
    array_ops: int
    #: Whether it has an iterator whose length cannot be told, or none.
    is_open_ended: bool
    #: Whether it runs over ranges and arrays alone, so that its trips are alike.
    is_numbered: bool
    #: Whether foreign code may give its items, so that its trips would not fuse in any case.
    is_foreign: bool
    #: Its own trips, and those together with the trips of the loops in it.
    trips: int = 0
    all_trips: int = 0


def _visits(m: Machine) -> Iterator[Visit]:
    """Those in progress, the outermost first."""
    frames: list[Any] = m.frames
    return (
        visit for frame in frames for visit in frame.visits.values() if frame.previous in visit.loop.region
    )


def _learn(m: Machine, visit: Visit, lesson: str) -> None:
    """Starts again, unless it is too late for this loop: its iterator has started before the last launch."""
    is_in_time = visit.loop.end is None or visit.barrier == m.tape.barrier
    if is_in_time and visit.loop.is_closed and not m.tape.knows((visit.site, lesson)):
        raise Restart((visit.site, lesson))


def before_launch(m: Machine, *, is_steered: bool) -> None:
    """A followed loop would make a launch at each trip, and record each way that its data steer it."""
    if m.tape.upcoming() is None and not m.tape.is_plain:
        for visit in _visits(m):
            if visit.is_foreign and visit.trips <= 1:
                _learn(m, visit, _ROLL)
            elif visit.loop.end is None or visit.is_numbered:
                _learn(m, visit, _ROLL if is_steered else _PREFER)


def _count(m: Machine, own: Visit, limit: int) -> None:
    own.trips += 1
    visits = [*(visit for visit in _visits(m) if visit is not own), own]
    for visit in visits:
        visit.all_trips += 1
    scale = limit // _SHORT
    for visit in visits:
        ops = m.array_ops - visit.array_ops
        if visit.all_trips > _TOO_MANY * scale or (
            visit.is_open_ended and visit.trips > (limit if visit.loop.end is None else _TOO_MANY)
        ):
            _learn(m, visit, _ROLL)
        elif visit.all_trips > _MANY * scale and visit.is_numbered and ops:
            _learn(m, visit, _PREFER)
        if min(ops, visit.all_trips) > _MOST and scale == 1 and not m.is_differentiated:
            m.give_up("it has a long loop in a generator, or over one that has started")


def _refusal(m: Machine, site: Hashable) -> str | None:
    lessons = (
        lesson for lesson in m.tape.lessons if type(lesson) is tuple and lesson[:2] == (site, _REFUSED)
    )
    return next((lesson[2] for lesson in lessons if m.tape.knows(lesson)), None)


def _roll(m: Machine, frame: Frame, loop: Loop, site: Hashable, iterator: Any, *, must: bool) -> bool:
    before_launch(m, is_steered=False)
    if must and m.is_in_graph:
        foreign.flush(m)  # The transform starts again, and goes program by program.
    if (reason := "" if m.segment.placement.device != checks.CPU else _refusal(m, site)) is None:
        try:
            return native.roll(m, frame, loop) or at_header(m, frame, loop)
        except (TooLarge, OnDevice):
            raise Restart((site, _REFUSED, "")) from None
        except Unsupported as refusal:
            raise Restart((site, _REFUSED, f"{refusal} ({refusal.place or m.place})")) from None
    prefers_graph = reason and m.is_differentiated and not _frames.is_own(frame.function.code)
    if (
        prefers_graph
        and not m.tape.knows((site, _ROLL))
        and iterators.is_long(m, iterator, _SHORT_ON_TAPE) is False
    ):
        return False
    if must and hosted.can_roll(m, frame, loop):
        hosted.roll(m, frame, loop, reason)
        return True
    return False


def at_header(m: Machine, frame: Frame, loop: Loop) -> bool:
    """Whether the loop has been run, and the frame stands at one of its exits."""
    iterator = frame.iterator_of(loop)
    is_first = frame.previous not in loop.region or loop.header not in frame.visits
    if m.tape.is_plain:  # The interpreter is far slower than CPython.
        if can_roll := hosted.can_roll(m, frame, loop):
            hosted.roll(m, frame, loop, "")
        return can_roll
    limit = _SHORT_IN_GRAPH if m.is_in_graph else _SHORT
    site = (*(each.site for each in m.frames[:-1]), id(frame.function.code), loop.header)
    is_long = (
        is_first
        and iterator is not None
        and not getattr(iterator, "is_started", False)
        and iterators.is_long(m, iterator, limit)
    )
    if loop.is_closed and (is_first or iterator is None):
        is_explicit = iterator is None and _frames.is_own(frame.function.code)  # That of `frit.while_loop`.
        must = bool(is_long) or is_explicit or m.tape.knows((site, _ROLL))
        if (must or m.tape.knows((site, _PREFER))) and _roll(m, frame, loop, site, iterator, must=must):
            return True
    if is_first:
        frame.visits[loop.header] = Visit(
            loop,
            site,
            m.tape.barrier,
            m.array_ops,
            iterator is None or is_long is None,
            iterators.is_numbered(iterator),
            iterators.is_foreign(m, iterator),
        )
    _count(m, frame.visits[loop.header], limit)
    return False
