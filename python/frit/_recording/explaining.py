"""What `explain` reports: the steps of a call, found without taking any that changes something."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from frit import _core
from frit._base import checks
from frit._core import StepKind
from frit._recording import layouts, recordings
from frit._recording.interpreter import Interpreter
from frit._recording.loops.driving import Driver
from frit._recording.loops.handing import Shown
from frit._recording.machine import Job
from frit._recording.recordings import Branch, Recordings
from frit._recording.segments import CompileError
from frit._recording.tape import PLAIN, UNKNOWN, Failed, Lessons, Step, Tape, Unknown, Weight, apply
from frit._recording.values import Raised, Restart

_CUT_SHORT = (
    "What follows depends on a result that only a call can give. Call the function once to see all its steps."
)


def registers_of(args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    return [*args, *kwargs.values(), tuple(kwargs) or None]


def rehearse(
    job: Job, arguments: list[Any], device: str | None, history: dict[Hashable, Any] | None = None
) -> tuple[Tape, bool]:
    """The steps up to the first whose result the function needs, and whether that is all of them."""
    lessons: Lessons = {}
    while True:
        tape = Tape([], list(arguments), len(arguments), lessons, [])
        tape.is_rehearsal = True
        try:
            recordings.attempt(Interpreter(job, tape, dict(history or {}), device), len(arguments))
        except Unknown:
            return tape, False
        except (Raised, Failed, CompileError) as raised:
            if tape.has_effects:  # It may come from the effect that was skipped.
                return tape, False
            error = raised.error
            break
        except Restart as restart:
            if restart.lesson != PLAIN:
                lessons = lessons | {restart.lesson: 0}
                continue
            if restart.error is not None:
                error = restart.error
                break
            note = restart.note or f"{job.name} runs as plain Python in this call, since it handles an error"
            tape.steps[:] = [Step(StepKind.call, job.function, (), weight=Weight.EFFECT, label=note)]
        return tape, True
    raise error


def _recorded(root: Branch, values: list[Any], lengths: list[int]) -> Iterator[Step]:
    """The recorded steps for these arguments. Past a launch or an effect, those that were recorded first."""
    branch, index, is_started = root, 0, False
    while index < len(branch.steps):
        step = branch.steps[index]
        is_started = is_started or step.weight is not Weight.PURE
        operands = () if is_started else [values[x] if isinstance(x, int) else x[0] for x in step.operands]
        found: list[int] | None = []
        if step.kind is StepKind.lengths and not is_started:
            found = step.subject(lengths)
        elif operands and step.kind not in (StepKind.call, StepKind.finish):
            found = _core.passing(step, operands[0])
        if found is None:
            if index not in branch.exits:
                raise Unknown
            branch, index = branch.exits[index], 0
            continue
        lengths += found
        if not is_started and step.kind is StepKind.measure:
            values += step.subject(lengths)
        if not is_started and step.kind is StepKind.call:
            values.append(apply(step.subject, operands, step.keywords))
        yield step
        index += 1


def _every_step(branch: Branch) -> Iterator[Step]:
    yield from branch.steps
    for other in branch.exits.values():
        yield from _every_step(other)


def _trip_steps(driver: Driver, samples: tuple[Any, ...] | None, device: str | None) -> list[Step]:
    """Those that the trip has been recorded with, or else those of a first trip on the samples."""
    known = driver.trip.jitted._policy.recordings
    if (roots := known.roots.values()) and (device is None or samples is None):
        steps = [step for root in roots for step in _every_step(root)]
        # Later recordings of a trip mostly launch what earlier ones do.
        graphs = (
            tuple(node.op for node in _core.nodes_of(step.detail.traced.graph))
            if step.kind is StepKind.launch
            else place
            for place, step in enumerate(steps)
        )
        return list(dict(zip(graphs, steps, strict=True)).values())
    if samples is None or any(x is UNKNOWN for x in samples):
        return []
    iterator, *state = samples
    items = (
        []
        if iterator is None
        else list(itertools.islice(copy.copy(iterator), 1))
        if _is_copyable(iterator)
        else None
    )
    if items is None or (iterator is not None and not items):
        return []
    return rehearse(known.job, [iterator, len(items), *items, *state, None], device)[0].steps


def _is_copyable(iterator: Any) -> bool:
    return type(iterator) in (type(iter(range(0))), type(iter(())), type(iter([])), type(iter(np.empty(0))))


def _loop_shown(shown: Shown, device: str | None) -> tuple[list[_core.Report], list[str]]:
    if isinstance(shown.loop, str):
        return [], [shown.loop]
    if not isinstance(driver := shown.loop, Driver):
        return [shown.loop.report(shown.samples)], []
    steps = _trip_steps(driver, shown.samples, device)
    reports, notes = _shown(driver.trip.jitted._policy.recordings.job, steps, [], device, is_alone=False)
    if driver.trip.excuse:
        why = f"{driver.reason}, and {driver.trip.excuse}".removeprefix(", and ")
        return [], [f"{driver.place}: this loop runs as plain Python: {why}"]
    own = [f"{driver.place}: this loop runs trip by trip from Python: {driver.reason}"]
    return reports, [*own[: bool(driver.reason)], *notes]


def _shown(
    job: Job, steps: list[Step], lengths: list[int], device: str | None, *, is_alone: bool
) -> tuple[list[_core.Report], list[str]]:
    """A report for each program and routine among the steps, and the notes."""
    reports: list[_core.Report] = []
    notes: list[str] = []
    launches = [step for step in steps if step.kind is StepKind.launch or isinstance(step.detail, Shown)]
    options = job.options if is_alone and len(launches) == 1 else job.options.among_others()
    for step in steps:
        if step.kind is StepKind.launch:
            traced = step.detail.traced.as_compiled(device or step.detail.traced.device)[0]
            reports.append(
                _core.explain(traced.graph, traced.in_place(options.on(device or traced.device)), lengths)
            )
        elif isinstance(step.detail, Shown):
            more_reports, more_notes = _loop_shown(step.detail, device)
            reports, notes = reports + more_reports, notes + more_notes
        elif step.kind is StepKind.call and step.label:
            notes.append(step.label)
    return reports, [*notes, *(pin for step in steps if step.kind is StepKind.lengths for pin in step.detail)]


def report(
    known: Recordings, args: tuple[Any, ...], kwargs: dict[str, Any], device: str | None
) -> _core.Report:
    arguments = registers_of(args, kwargs)
    key = _core.key_of(tuple(arguments[:-1]), arguments[-1])
    root = next((each for each in known.roots.values() if each.tree.key == key), None)
    tape, is_whole = rehearse(known.job, arguments, device, root and layouts.part_of(root.tree.history))
    steps = tape.steps
    lengths: list[int] = []
    if root is not None and root.tree.num_arguments == len(arguments) and (device is None or not is_whole):
        try:
            recorded = list(_recorded(root, list(arguments), lengths))
        except Unknown:
            pass
        else:
            is_plain = recorded[-2:-1] and recorded[-2].subject is known.job.function
            steps, is_whole = (
                (recorded, True)
                if is_plain or not is_whole or (tape.epoch and device is None)
                else (steps, True)
            )
    reports, notes = _shown(
        known.job, steps, [] if steps is tape.steps else lengths, device, is_alone=is_whole
    )
    notes += [*known.job.remarks, *[_CUT_SHORT][: not is_whole]]
    empty = known.job.options.among_others().on(device or checks.CPU)
    return _core.join_reports(reports or [_core.explain(_core.Graph(), empty)], list(dict.fromkeys(notes)))
