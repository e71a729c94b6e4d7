"""What `explain` reports: the steps of a call, found without taking any that changes something."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any

from frit import _core
from frit._base import checks
from frit._core import StepKind
from frit._recording import layouts, recordings
from frit._recording.interpreter import Interpreter
from frit._recording.machine import Job
from frit._recording.recordings import Branch, Recordings
from frit._recording.segments import CompileError
from frit._recording.tape import PLAIN, Failed, Lessons, Step, Tape, Unknown, Weight, apply
from frit._recording.values import Raised, Restart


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
    lengths = [] if steps is tape.steps else lengths
    notes = list(dict.fromkeys(step.label for step in steps if step.kind is StepKind.call and step.label))
    notes += dict.fromkeys(pin for step in steps if step.kind is StepKind.lengths for pin in step.detail)
    if not is_whole:
        notes.append(
            "What follows depends on a result that only a call can give. "
            "Call the function once to see all its steps."
        )
    options = known.job.options
    traces = [step.detail.traced for step in steps if step.kind is StepKind.launch]
    programs = [each.as_compiled(device or each.device)[0] for each in traces]
    options = options if is_whole and len(programs) == 1 else options.among_others()
    reports = [
        _core.explain(each.graph, each.in_place(options.on(device or each.device)), lengths)
        for each in programs
    ]
    return _core.join_reports(
        reports or [_core.explain(_core.Graph(), options.on(device or checks.CPU))], notes
    )
