"""Judging the interpreter's gradients by finite differences on NumPy, where those mean something."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from frit import _core
from frit._fuzz.intervals import Interval, Mismatch, is_float

_STEP = 2.0**-16
#: The rounding that each result is taken to have, relative to it or to 1.
_NOISE = 2.0**-48
#: A comparison counts as made if it would have shown a slope that is off by this share.
_TELLING = 1e-4
#: These have a slope that is not their gradient, or so many jumps that five points can look smooth.
_MISLEADING = ("stop_gradient", "bitcast", "fmod", "remainder")


def are_sound(nodes: Iterable[_core.Node], arguments: Sequence[Any]) -> bool:
    """Whether differences can be trusted: all is float64, and away from round numbers, where kinks lie."""
    if any(node.op in _MISLEADING or (is_float(node) and node.dtype != np.float64) for node in nodes):
        return False
    return all(((np.abs(x) < 100) & (x % 2.0**-30 != 0)).all() for x in arguments if is_float(x))


def compare(
    function: Callable[..., Sequence[Any]],
    arguments: Sequence[Any],
    cotangents: Sequence[Any],
    gradients: Sequence[Any],
    allowed: Sequence[Interval],
) -> bool:
    """Compares the slope along one direction. Returns whether the function was smooth enough to tell."""
    rng = np.random.default_rng(0)
    directions = {i: x * rng.uniform(-1, 1, x.shape) for i, x in enumerate(arguments) if is_float(x)}

    def at(steps: int) -> Any:
        moved = (x + steps * _STEP * directions[i] if i in directions else x for i, x in enumerate(arguments))
        return np.concatenate([np.ravel(y) for y in function(*moved)])

    weights = np.concatenate([np.ravel(x) for x in cotangents])
    a, b, c, d, e = map(at, range(-2, 3))
    slope = weights @ (8 * (d - b) - (e - a)) / (12 * _STEP)
    # A kink, a jump or noise between the points shows in the higher differences as much as in the slope.
    roughness = np.abs(e - 2 * d + 2 * b - a) + np.abs(e - 4 * d + 6 * c - 4 * b + a)
    error = np.abs(weights) @ (4 * roughness + _NOISE * np.maximum(np.abs(c), 1)) / _STEP

    claimed = size = 0.0
    for direction, gradient, interval in zip(directions.values(), gradients, allowed, strict=True):
        claimed += np.sum(gradient * direction)
        size += np.sum(np.abs(gradient * direction))
        error += np.sum(interval.width() * np.abs(direction))
    error += size * _NOISE / _STEP
    if abs(claimed - slope) > error:
        raise Mismatch(
            "a gradient differs from finite differences",
            f"the slope along a random direction is {float(claimed)!r}, and should be within {error:.2g} of "
            f"{float(slope)!r}",
        )
    return bool(error < _TELLING * size < np.inf)
