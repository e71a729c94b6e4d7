"""What the benchmark knows of a program with loops."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rng = np.random.Generator
Arguments = tuple[Any, ...]


@dataclasses.dataclass(frozen=True)
class Program:
    title: str
    #: Plain Python. It leaves its arguments as they were, so every call does the same work.
    function: Callable[..., Any]
    #: `arguments(rng, scale)` sets a problem of about `scale` times the work that is timed.
    arguments: Callable[[Rng, float], Arguments]
    #: Whether `scale` sets the number of trips. Otherwise it sets the size, and a tolerance ends the loop.
    has_trip_count: bool = True


def scaled(count: int, scale: float, loops: int = 1) -> int:
    """The trips of each of that many nested loops, which take `count` each at a scale of 1."""
    return max(2, round(count * float(scale ** (1 / loops))))
