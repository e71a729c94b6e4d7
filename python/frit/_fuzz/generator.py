"""The case that a seed stands for."""

import contextlib
import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from frit._fuzz import setups
from frit._fuzz.builder import Builder, Rejected, Style
from frit._fuzz.case import NAME, Case
from frit._fuzz.dice import Dice
from frit._fuzz.intervals import is_float, is_nan
from frit._fuzz.steps import STEPS, STEPS_ON_ASCEND

#: The least and the most elements of a program's first argument, and how often. Those of the last class are
#: cut into tasks for threads, and their sums into pieces.
_SIZES = {(2, 200): 70, (200, 3000): 25, (3000, 30_000): 3.5, (66_000, 140_000): 1.5}
_CONTENTS = (["whole"], ["normal"], ["whole", "normal", "positive"], ["wild"], ["wild", "whole", "normal"])
_ATTEMPTS = 20


@dataclasses.dataclass(frozen=True)
class Scope:
    """Which cases to draw. The graph of a seed depends only on the first three fields, and on whether
    the device is an Ascend.
    """

    rank: int = 4
    steps: int = 8
    #: Scales the classes of sizes, to end at this one.
    elements: int = max(most for _, most in _SIZES)
    choices: setups.Choices = dataclasses.field(default_factory=setups.Choices)


def _size(dice: Dice, limit: int) -> int:
    ((least, most),) = dice.choices(list(_SIZES), list(_SIZES.values()))
    if most == Scope.elements:
        least, most = least * limit // most, limit
    return min(limit, round(math.exp(dice.uniform(math.log(max(least, 1)), math.log(most)))))


def _is_dull(value: Any) -> bool:
    """Whether later steps would have little to get wrong."""
    return bool(2 * is_nan(value).sum() >= value.size or (value == value.flat[0]).all())


def _extend(b: Builder, steps: dict[Callable[[Builder, str], str], float]) -> None:
    dice = b.dice
    for _ in range(_ATTEMPTS):
        x = dice.choice(b.pool) if dice.one_in(4) else b.pool[-1]
        (step,) = dice.choices(list(steps), list(steps.values()))
        try:
            result = step(b, x)
        except Rejected:
            continue
        if not _is_dull(b[result]) or _is_dull(b[x]) or dice.one_in(3):
            b.pool.append(result)
            return


def _results(b: Builder) -> tuple[str, ...]:
    """The values that nothing needs, and a few others."""
    results: list[str] = []
    for name in dict.fromkeys(reversed(b.pool[1:] or b.pool)):
        needing = Case((), tuple(b.statements), tuple(results)).pruned().statements
        if not any(name in NAME.findall(each.text) for each in needing) or b.dice.one_in(6):
            results.insert(0, name)
    if not b.style.is_pure:
        return tuple(results)
    return tuple(map(b.floats, results or b.pool[-1:]))


def generate(seed: int, scope: Scope) -> Case:
    dice = Dice(seed)
    is_differentiated = dice.one_in(6)
    is_on_ascend = scope.choices.device.startswith("ascend")
    is_precise = is_differentiated and dice.one_in(2) and not is_on_ascend
    size = _size(dice, scope.elements)
    contents = ["normal", "positive"] if is_precise else dice.choice(_CONTENTS)
    b = Builder(
        dice, Style(scope.rank, max(2 * size, 2000), contents, is_differentiated, is_precise, is_on_ascend)
    )
    rank = 0 if scope.rank == 0 or dice.one_in(40) else max(dice.randint(1, scope.rank), dice.of(1, 2))
    with np.errstate(all="ignore"):
        dtype = b.float_dtype() if is_differentiated else b.dtype()
        while not b.pool:
            with contextlib.suppress(Rejected):  # The shape came out far above the size.
                b.pool.append(b.argument(dice.shape(min(rank, scope.rank), size), dtype))
        for _ in range(min(dice.randint(1, scope.steps), dice.randint(1, scope.steps))):
            _extend(b, STEPS_ON_ASCEND if is_on_ascend else STEPS)
        results = _results(b)
    case = Case(tuple(b.arguments), tuple(b.statements), results).pruned()
    has_gradient = is_differentiated and any(is_float(argument.values) for argument in case.arguments)
    shapes = [b[name].shape for name in b.pool]
    return dataclasses.replace(case, setup=setups.draw(dice, scope.choices, shapes, has_gradient))
