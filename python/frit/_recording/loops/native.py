"""Makes a loop into a routine, and records the step that runs it."""

from __future__ import annotations

import functools
import operator
from typing import Any, NamedTuple

from frit._array import Array
from frit._base import dtypes
from frit._recording import array_work, escaping, foreign, values
from frit._recording.bytecode import NULL
from frit._recording.flow import Loop
from frit._recording.frames import Frame
from frit._recording.loops import handing
from frit._recording.loops.exploring import Explorer
from frit._recording.loops.region import Region, TooLarge
from frit._recording.machine import Machine
from frit._recording.tape import PLAIN, Failed, Weight
from frit._recording.values import MISSING, Raised, Ref, Restart
from frit._routines import ir, kernel, merging
from frit._routines.draws import Drawing
from frit._routines.kernel import Kernel
from frit._routines.merging import Form, Other
from frit._routines.values import Native
from frit._routines.variants import GaveUp, Variants
from frit._routines.writer import Unsupported
from frit._tracing.tracers import Local, Tracer


class _Exit(NamedTuple):
    place: int
    #: The explorer's state there, and the form of each of its values that only the routine has.
    state: list[Any]
    forms: dict[int, Form]


def _is_native(m: Machine, value: Any) -> bool:
    return value is not NULL and any(isinstance(x, Native) for x in escaping.reachable(m, [value]).values())


def _leave(region: Region, explorer: Explorer, place: int, number: int) -> _Exit:
    merger, w = region.merger, region.w
    explorer.merge(place)
    state = explorer.state(place)
    forms = {slot: merger.including(Form(), x) for slot, x in enumerate(state) if _is_native(region.m, x)}
    parts = [w.constant(number)]
    for slot, form in forms.items():
        pairs = zip(merger.parts(form, state[slot]), merging.part_types(form), strict=True)
        parts += [part or w.zero(dtype) for part, (dtype, _) in pairs]
    for word, part in enumerate(parts):
        w.emit("result", None, part, detail=word)
    w.emit("leave", None)
    w.routine.num_results = max(w.routine.num_results, len(parts))
    return _Exit(place, state, forms)


def _written(
    m: Machine, frame: Frame, loop: Loop, *, may_overlap: bool
) -> tuple[Region, Explorer, list[_Exit]]:
    region = Region(m, may_overlap=may_overlap)
    explorer, variables = Explorer(region, frame), list(frame.locals)
    first, now = explorer.state(loop.header), frame.now
    m.region, m.region_stores = region, len(m.memory.stores)
    try:
        explorer.loop(loop, is_outermost=True)
        exits = [
            _leave(region, explorer, place, number) for number, place in enumerate(sorted(explorer.waiting))
        ]
    except Unsupported as refusal:
        refusal.place = refusal.place or m.place
        raise
    finally:
        m.region = None
    if region.has_large and not region.has_varying:
        raise TooLarge
    explorer.restore(first)
    frame.locals, frame.next, frame.now = variables, loop.header, now
    return region, explorer, exits


def _owners(form: Form | None) -> int:
    items = form.sequence.items if form and form.sequence else ()
    return functools.reduce(
        operator.or_, map(_owners, items), form.array.owners if form and form.array else 0
    )


def _stored_places(region: Region) -> list[int]:
    """Those of the arguments that the routine stores into."""
    stores = (value.detail.owners for value in ir.walk(region.w.routine.code) if value.op == "store")
    owners = functools.reduce(operator.or_, stores, 0)
    return [place for place, each in enumerate(region.arguments.parameters) if each.owner & owners]


def _overlaps(m: Machine, arrays: dict[int, Any], written: list[int], private: set[int]) -> bool:
    # A view does not always have its base's storage.
    storages = {id(x._window.storage) for x in arrays.values() if x._held.derivation is None}
    are_apart = len(storages) == len(arrays) and (private >= {*written} or len(arrays.keys() - private) < 2)
    if not written or m.tape.is_rehearsal or are_apart or len(arrays) < 2:
        return False
    places = frozenset(list(arrays).index(place) for place in written)
    registers = (escaping.real(m, x) for x in arrays.values())
    return m.truth(
        m.compute(kernel.any_overlap, places, *registers, like=Ref.fixed(None, "the arrays of a loop"))
    )


def _failed(m: Machine, error: BaseException, *, is_guarded: bool) -> None:
    """The routine has changed nothing that Python would need in order to run the loop itself."""
    if values.is_interrupt(error):
        m.fail(error)
    if isinstance(error, GaveUp):
        m.job.remarks[
            m.located(
                "a call has run this loop as plain Python, for an int beyond 64 bits, an error, "
                "or shapes that differ"
            )
        ] = None
    if isinstance(error, GaveUp) or is_guarded or m.tape.has_effects:
        raise Restart(PLAIN)
    raise Raised(error)


def _result(m: Machine, ref: Ref, form: Form) -> Any:
    if Other(MISSING) in form.others and not m.tape.is_rehearsal and m.see(ref) is MISSING:
        return NULL
    if form.kinds and (len(form.members) == 1 or m.tape.is_rehearsal) and ref.kind is None:
        ref.kind, ref.epoch = form.kinds[-1].type, m.tape.epoch
    return ref


def roll(m: Machine, frame: Frame, loop: Loop) -> bool:
    """Gives False if the call turns out to have become plain Python, and the loop has not run.

    Raises `Unsupported` if the loop cannot be a routine. The frame's state is then lost.
    """
    if array_work.reports_float_errors(m):
        raise Unsupported(array_work.REPORTS_FLOAT_ERRORS)
    region, explorer, exits = _written(m, frame, loop, may_overlap=False)
    sources, written = region.arguments.sources, _stored_places(region)
    arrays = {
        place: sources[place]
        for place, each in enumerate(region.arguments.parameters)
        if each.rank is not None
    }
    if m.is_differentiated and not all(
        handing.can_own(m, arrays[i]) for i in written if arrays[i].dtype in dtypes.FLOATS
    ):
        raise Unsupported("it writes into a view or an argument, under grad")
    foreign.flush(m)
    if m.tape.is_plain:
        return False
    private = {place for place, x in arrays.items() if handing.is_private(x)}
    kept_private = [x for x in sources if isinstance(x, Local) and handing.is_private(x)]
    if m.is_differentiated:
        handing.own(m, [x for place, x in enumerate(sources) if place in written or place not in arrays])
    for x in arrays.values():
        escaping.real(m, x)
    if _overlaps(m, arrays, written, private):
        if m.is_differentiated:
            raise Restart(PLAIN)
        region, explorer, exits = _written(m, frame, loop, may_overlap=True)
        written = [
            place for place, x in enumerate(region.arguments.sources) if any(x is arrays[i] for i in written)
        ]
        private = {
            place
            for place, x in enumerate(region.arguments.sources)
            if any(x is each for each in kept_private)
        }
    returned = functools.reduce(
        operator.or_, (_owners(form) for each in exits for form in each.forms.values()), 0
    )
    _launch(m, frame, region, explorer, exits, (written, private, returned))
    shared = [
        x
        for x, each in zip(region.arguments.sources, region.arguments.parameters, strict=True)
        if each.owner & returned
    ]
    for x in kept_private:
        if (
            type(x) is Tracer
            and x._window.storage.home
            and all(x._window.storage is not y._window.storage for y in shared)
        ):
            x._window.storage.home.is_shared = False
    return True


def _launch(
    m: Machine,
    frame: Frame,
    region: Region,
    explorer: Explorer,
    exits: list[_Exit],
    uses: tuple[list[int], set[int], int],
) -> None:
    (written, private, returned), sources = uses, region.arguments.sources
    shared = [place for place in written if place not in private]
    # Until the call has had an effect, a failure starts it again, and so needs none of its own arrays.
    kept = written if m.tape.has_effects else shared
    compiled = Variants(region.w.routine, region.arguments.parameters, returned)
    step = Kernel(
        compiled, [list(each.forms.values()) for each in exits], written, kept, m.located("this loop")
    )
    step.takes_arrays = m.is_differentiated or any(m.type_of(x) is Array for x in sources)
    generators = [x for generator, _, spare in region.generators.used for x in (generator, spare)]
    operands = [escaping.real(m, x) for x in (*generators, *sources)]
    try:
        register = m.tape.call(
            Drawing(step, len(generators) // 2) if generators else step,
            operands,
            weight=Weight.EFFECT if shared or generators else Weight.BARRIER,
            detail=handing.Shown(step, handing.samples(m, sources)),
        )
    except Failed as failed:
        _failed(m, failed.error, is_guarded=region.is_guarded or bool(generators))
    results = handing.Results(m, register)
    if not exits:
        m.give_up("its loop has no end")
    place, state, forms = exits[0 if len(exits) == 1 else results.choice(0)]
    for number, (slot, form) in enumerate(forms.items()):
        ref = results[number + 1]
        state[slot] = (
            ref if step.takes_arrays and Other(MISSING) not in form.others else _result(m, ref, form)
        )
    # The variables that the loop does not touch keep their values, whether or not they are read again.
    untouched = [
        (slot, x) for slot, x in enumerate(frame.locals) if slot not in frame.flow.loops[frame.next].assigned
    ]
    explorer.restore(state)
    for slot, x in untouched:
        frame.locals[slot] = x
    frame.next = place
