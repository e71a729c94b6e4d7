"""The options under which a program is compiled and run."""

import contextlib
import dataclasses
import functools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from frit import _core
from frit._base import checks, runtime
from frit._base.types import Shape
from frit._fuzz import other_lengths, schedules
from frit._fuzz.dice import Dice
from frit._jit import jitted

#: How often each is drawn.
FUSIONS = {"full": 76, "basic": 16, "none": 8}

#: Smaller work stays on the calling thread.
_THREADED_ELEMENTS = 3000
_ALL_VARY = 2**64 - 1
_TARGET_VARIABLE = "FRIT_CPU_TARGET"


@dataclasses.dataclass(frozen=True)
class Setup:
    fusion: str = "full"
    schedule: str = "auto"
    device: str = checks.CPU
    #: A CPU level, or none for this machine's.
    target: str = ""
    threads: int = 1
    #: "inside" is `jit(vjp(f))`, and "outside" is `vjp(jit(f))`, whose schedules are always automatic.
    gradient: str = ""
    #: Automatic schedules take a kernel's number `i` at launch, as if it had changed, if bit `i % 64` is set.
    varying: int = 0
    #: For the schedules "manual" and "hint".
    edits: tuple[str, ...] = ()
    hint: dict[str, Any] | None = None
    tf32: bool = False
    #: Unless it is 0, the seed of calls with other lengths that come first.
    lengths: int = 0

    def changes(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        return {name: value for name, value in vars(self).items() if value != getattr(Setup, name)}

    def __str__(self) -> str:
        return f"Setup({', '.join(f'{name}={value!r}' for name, value in self.changes().items())})"

    def items(self) -> Iterator[tuple[str, str]]:
        """The options as (heading, label) pairs, which the fuzzer counts to report its coverage."""
        yield "fusion", self.fusion
        yield "target", (self.target or _core.cpu_targets()[0]) if self.device == checks.CPU else self.device
        yield "threads", str(self.threads)
        if self.varying:
            yield "graphs", "with generalised kernels"
        if self.lengths:
            yield "graphs", "after other lengths"
        if self.tf32:
            yield "graphs", "with TF32 allowed"
        if self.gradient:
            yield "graphs", f"with a gradient {self.gradient} jit"


@dataclasses.dataclass(frozen=True)
class Choices:
    """The options that the user has fixed. Those that are None are drawn for each case."""

    device: str = checks.CPU
    target: str | None = None
    fusion: str | None = None
    schedule: str | None = None
    threads: int | None = None


def draw(dice: Dice, choices: Choices, shapes: Sequence[Shape], has_gradient: bool) -> Setup:
    """A random setup for a program whose values have these shapes."""
    (fusion,) = dice.choices(list(FUSIONS), list(FUSIONS.values()))
    (schedule,) = dice.choices(list(schedules.KINDS), list(schedules.KINDS.values()))
    schedule, is_for_gpu = choices.schedule or schedule, choices.device != checks.CPU
    is_outside = dice.one_in(2) and schedule == "auto"
    gradient = "" if not has_gradient else "outside" if is_outside else "inside"
    is_threaded = max(map(math.prod, shapes)) > _THREADED_ELEMENTS or dice.one_in(50)
    threads = dice.of(1, 2, 3, 8) if is_threaded else 1
    # The two best levels are those that most machines have.
    targets = _core.cpu_targets()
    (target,) = dice.choices(targets, [5, 3, 1, 1][: len(targets)])
    if is_for_gpu:
        target, threads = "", 1
    is_generalised = dice.one_in(2) and schedule == "auto"
    varying = dice.of(_ALL_VARY, dice.getrandbits(64)) if is_generalised else 0
    edits = range(dice.randint(2, 9) if schedule == "manual" else 0)
    return Setup(
        choices.fusion or fusion,
        schedule,
        choices.device,
        choices.target or target,
        choices.threads or threads,
        gradient,
        varying,
        tuple(schedules.draw_edit(dice, is_for_gpu=is_for_gpu) for _ in edits),
        schedules.draw_hint(dice, dice.choice(shapes[-2:])) if schedule == "hint" else None,
        tf32=choices.device.startswith("cuda") and dice.one_in(4),
        lengths=dice.randint(1, 999)
        if schedule == "auto" and gradient != "outside" and dice.one_in(2)
        else 0,
    )


@contextlib.contextmanager
def _in_force(setup: Setup) -> Iterator[None]:
    target, threads = os.environ.get(_TARGET_VARIABLE, ""), runtime.get_num_threads()
    os.environ[_TARGET_VARIABLE] = setup.target
    runtime.set_num_threads(setup.threads)
    _core.assume_changes(setup.varying)
    try:
        yield
    finally:
        _core.assume_changes(None)
        os.environ[_TARGET_VARIABLE] = target
        runtime.set_num_threads(threads)


def run(
    function: Callable[..., Any], wrap: Callable[[Any], Any], arrays: list[Any], setup: Setup
) -> schedules.Outcome:
    """Calls `wrap(function)`, compiled."""
    jit = functools.partial(jitted.jit, wrap(function), fusion=setup.fusion, tf32=setup.tf32)
    with _in_force(setup):
        if setup.gradient == "outside":
            return wrap(jitted.jit(function, fusion=setup.fusion, tf32=setup.tf32))(*arrays), "auto"
        if setup.lengths:
            other_lengths.call_first(compiled := jit(), arrays, setup.lengths, setup.device)
            return compiled(*arrays), "auto"
        return schedules.run(jit, arrays, setup.schedule, setup.edits, setup.hint)
