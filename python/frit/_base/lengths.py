"""Extents that vary between calls.

Each is a `Length`, which stands in shapes where an int would. Its sums, products and floor divisions are
lengths too, and a comparison makes the trace serve only the calls that give the same answer. Any use that
needs the number, such as `range`, `float` or `hash`, *pins* it to its value in the call being traced.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

from frit._core import Length

#: Kernels gain much from knowing a stride of up to this many elements.
SHORT_STRIDE = 8


def is_int(value: Any) -> bool:
    """Whether it is one of Python's ints, other than a bool, or a length."""
    return type(value) is int or type(value) is Length


def sample(value: Any) -> Any:
    """A length's value in the call being traced, without pinning it. Any other value stays as it is."""
    return value.sample if type(value) is Length else value


def pinned(value: Any) -> Any:
    """A length's number. Any other value stays as it is."""
    return int(value) if type(value) is Length else value


def key(value: Any) -> Hashable:
    """What to hash in place of a length, or of nested tuples with lengths in them. It pins none."""
    if isinstance(value, tuple):
        return tuple(map(key, value))
    return (Length, value.identity) if type(value) is Length else value


class Pick(NamedTuple):
    """The elements that a slice takes from one axis."""

    start: int
    size: int
    step: int = 1

    @property
    def last(self) -> int:
        return self.start + (self.size - 1) * self.step

    @staticmethod
    def of(extent: int, part: slice) -> Pick:
        step = 1 if part.step is None else part.step
        low, high = (0, extent) if step > 0 else (-1, extent - 1)

        def place(bound: int | None, default: int) -> int:
            return default if bound is None else max(bound + extent, low) if bound < 0 else min(bound, high)

        if step > 0:
            start = place(part.start, low)
            size = (place(part.stop, high) - start - 1) // step + 1
        else:
            start = place(part.start, high)
            size = (start - place(part.stop, low) - 1) // -step + 1
        return Pick(start, size, step) if size > 1 else Pick(start, 1) if size == 1 else Pick(0, 0)
