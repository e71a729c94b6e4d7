"""What a warm call of a jitted function costs beside the plain one: python -m bench.call_cost"""

import functools
import timeit
import types
from collections.abc import Callable
from typing import Any

import numpy as np

import frit

_CALLS, _ROUNDS = 2000, 100


def _one_op(self: Any, x: Any) -> Any:
    return x * 2


def _ten_attributes(self: Any, x: Any) -> Any:
    return x * self.a + self.b + self.c + self.d + self.e + self.f + self.g + self.h + self.i + self.j


def _ten_stores(self: Any, x: Any) -> None:
    self.a, self.b, self.c, self.d, self.e, self.f, self.g, self.h, self.i, self.j = (
        x * k for k in range(10)
    )


def _microseconds(calls: list[Callable[[], Any]]) -> list[float]:
    """The best time of each. They take turns, so that all meet the same machine."""
    rounds = [[timeit.timeit(call, number=_CALLS) for call in calls] for _ in range(_ROUNDS)]
    return [min(times) / _CALLS * 1e6 for times in zip(*rounds, strict=True)]


def main() -> None:
    x = np.ones(8, np.float32)
    rows: dict[str, tuple[Callable[..., Any], Callable[[], Any]]] = {
        "`x * 2`": (_one_op, x.copy),
        "Reading ten attributes that are floats": (_ten_attributes, lambda: 0.5),
        "Reading ten attributes that are arrays": (_ten_attributes, x.copy),
        "Setting ten attributes to new arrays": (_ten_stores, x.copy),
    }
    print("| A method on 8 floats | frit, µs | NumPy, µs | frit's speed |\n|---|--:|--:|--:|")
    for name, (function, make) in rows.items():
        owner = types.SimpleNamespace(**{attribute: make() for attribute in "abcdefghij"})
        ours, plain = _microseconds([functools.partial(f, owner, x) for f in (frit.jit(function), function)])
        print(f"| {name} | {ours:.2f} | {plain:.2f} | {plain / ours:.1f}x |")


if __name__ == "__main__":
    main()
