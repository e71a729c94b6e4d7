"""Random schedules of each kind. They are drawn before the kernels are known, and so must fit any."""

import json
import os
import tempfile
from collections.abc import Callable, Sequence
from typing import Any

from frit import _errors
from frit._base.types import Shape
from frit._core import Schedule
from frit._fuzz.dice import Dice
from frit._jit.schedule_options import Tuning

#: How often each is drawn. A search takes many times as long as a graph otherwise does.
KINDS = {"auto": 55, "manual": 22, "polyhedral": 11, "hint": 11, "tune": 1}

#: Takes the options `schedule` and `hint`, and returns a jitted function.
Jit = Callable[..., Any]
#: The results, and the kind of schedule that gave them.
Outcome = tuple[Sequence[Any], str]

_TUNING_SECONDS = 0.1


def draw_edit(dice: Dice, *, is_for_gpu: bool) -> str:
    """A call of a `Schedule`'s method. `axis(n)`, `step(n)` and `value(n)` count round a section's own."""
    axis, other = (f"axis({n})" for n in dice.sample(range(6), 2))
    step, second = (f"step({n})" for n in dice.sample(range(6), 2))
    length = dice.of(dice.randint(1, 40), 2 ** dice.randrange(9))
    stage = f", stage={step}" * dice.one_in(3)
    edits = [
        f"split({axis}, {length}{stage})",
        f"fuse({axis}, {other})",
        f"fuse({step}, {second})",
        f"fuse({axis}, {axis})",
        f"reorder({axis}, {other}{stage})",
        f"parallel({axis}, {length}{stage})",
        f"serial({axis}{stage})",
        f"vectorize({axis}, {2 ** dice.randrange(5 if is_for_gpu else 7)}{stage})",
        f"unroll({axis}, {dice.randint(1, 4)}{stage})",
        f"keep(value({dice.randrange(60)}){', whole=True' * dice.one_in(3)})",
        f"recompute({step})",
        f"separate({step})",
    ]
    return dice.choice(edits + [f"threads({axis}, {2 ** dice.randrange(8)}{stage})"] * 2 * is_for_gpu)


def draw_hint(dice: Dice, shape: Shape) -> dict[str, Any]:
    """Loops that cut and reorder the axes of an array of that shape, and their mapping."""
    shape = shape if shape and not dice.one_in(4) else (64,)
    rows: list[str] = []
    for variable, extent in enumerate(shape):
        row = str([int(column == variable) for column in range(len(shape) + 1)])
        divisors = [n for n in range(2, 68) if extent % n == 0]
        inner = dice.of(2, 4, 8, dice.choice(divisors or [3]))
        outer = inner * dice.of(2, 3, 32)
        two = [f" (/{inner})", f" (%{inner})"]
        three = [f" (/{outer})", f" (%{outer}, /{inner})", f" (%{inner})"]
        rows += [row + suffix for suffix in dice.of([""], [""], two, two, three)]
    if dice.one_in(2):
        rows.insert(dice.randrange(len(rows)), rows.pop(dice.randrange(len(rows))))
    constraint = {"statement": "S_0", "meta": [len(shape), 0], "coefficients": rows}
    places, blocks = list(range(len(rows))), dice.randrange(len(rows) + 1)
    mapping = {"blocks": places[:blocks], "threads": dice.sample(places, dice.randrange(len(rows) + 1))}
    if dice.one_in(2):
        mapping = {"swizzle": places[-1:], **mapping}
    return {"soft constraints": [constraint], "gpu": {} if dice.one_in(4) else mapping}


def _stepped(blocks: list[dict[str, Any]]) -> list[str]:
    own = [step["value"] for block in blocks for step in block.get("steps", [])]
    return own + [value for block in blocks for value in _stepped(block.get("blocks", []))]


def _edited(section: Schedule, edit: str) -> Schedule:
    (kernel,) = json.loads(section.to_json())["kernels"]
    axes, *values = kernel["stages"]
    steps = _stepped(kernel["nests"])
    names = {
        "section": section,
        "axis": lambda n: f"i{n % max(axes.count(':'), 1)}",
        "step": lambda n: steps[n % len(steps)],
        "value": lambda n: f"%{n % len(values)}",
    }
    try:
        edited: Schedule = eval(f"section.{edit}", names)
    except _errors.ScheduleError:
        return section
    return edited


def _run_edited(jit: Jit, arrays: list[Any], edits: Sequence[str]) -> Outcome:
    """Each section takes the edits that fit it. Those from the end are undone until the result is legal."""
    history = [jit().explain(*arrays).schedule.sections]
    for edit in edits:
        sections = [_edited(section, edit) for section in history[-1]]
        if sections != history[-1]:
            history.append(sections)
    while len(history) > 1:
        try:
            return jit(schedule=history.pop())(*arrays), "manual"
        except _errors.ScheduleError:
            continue
    return jit(schedule=history[0])(*arrays), "manual (unchanged)"


def _run_noted(jitted: Any, arrays: list[Any], kind: str, sign: str) -> Outcome:
    """`sign` is in the notes of a kernel that has got that kind of schedule."""
    applies = any(sign in note for kernel in jitted.explain(*arrays).kernels for note in kernel.notes)
    return jitted(*arrays), kind if applies else f"{kind} (not applied)"


def run(jit: Jit, arrays: list[Any], kind: str, edits: Sequence[str], hint: dict[str, Any] | None) -> Outcome:
    match kind:
        case "manual":
            return _run_edited(jit, arrays, edits)
        case "hint":
            return _run_noted(jit(hint=hint), arrays, kind, "hint: loop")
        case "polyhedral":
            return _run_noted(jit(schedule=kind), arrays, kind, "isl chose")
        case "tune":
            with tempfile.TemporaryDirectory() as folder:
                tuning = Tuning(_TUNING_SECONDS, os.path.join(folder, "tuning.json"), progress=False)
                return jit(schedule=tuning)(*arrays), kind
    return jit(schedule=kind)(*arrays), kind
