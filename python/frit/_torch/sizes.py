"""Turns the sizes that Dynamo has left symbolic into frit's lengths, and finds their values in later calls.

The *words* of a call are the extents of its tensors, then their strides, and then its integers.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import torch

from frit import _core
from frit._base.lengths import SHORT_STRIDE, sample
from frit._base.types import Shape
from frit._torch.layouts import dense_strides, is_symbolic


class Strided(NamedTuple):
    """A tensor's layout, in lengths."""

    shape: Shape
    strides: Shape


class Pattern(NamedTuple):
    """The calls that one graph serves."""

    #: The words that are the values of its symbols.
    sources: list[int]
    #: The other words that matter.
    checked: list[int]
    #: Checks the guards. It gives what those words must be, and then the numbers that were asked for.
    formula: _core.Formula

    def match(self, words: Sequence[int]) -> tuple[list[int], list[int]] | None:
        """The values of the symbols and those numbers, if the graph serves this call."""
        lengths = list(map(words.__getitem__, self.sources))
        numbers, count = self.formula(lengths), len(self.checked)
        if numbers is None or numbers[:count] != list(map(words.__getitem__, self.checked)):
            return None
        return lengths, numbers[count:]


class Sizes:
    """The arguments of one call, with lengths in place of the numbers that may vary."""

    def __init__(
        self, tensors: Sequence[tuple[torch.Tensor, Any]], integers: Sequence[tuple[int, Any]]
    ) -> None:
        """Each tensor and integer comes with what PyTorch recorded of it."""
        self.symbols = _core.Symbols()
        self._sources: list[int] = []
        self._expected: dict[int, int] = {}
        #: By PyTorch's expression.
        self._known: dict[Hashable, int] = {}

        extents = [pair for x, traced in tensors for pair in zip(x.shape, traced.shape, strict=False)]
        words = dict(enumerate(extents)) | dict(enumerate(integers, 2 * len(extents)))
        # A plain symbol comes before the sums and products that it is a part of.
        for place in sorted(words, key=lambda place: not _is_plain_symbol(words[place][1])):
            self._expected[place] = self._size(place, *words[place])
        self.integers = [self._expected[2 * len(extents) + i] for i in range(len(integers))]

        self.tensors: list[Strided] = []
        starts = itertools.accumulate((x.dim() for x, _ in tensors), initial=0)
        for start, (x, traced) in zip(starts, tensors, strict=False):
            shape = tuple(self._expected[start + axis] for axis in range(x.dim()))
            self.tensors.append(Strided(shape, self._strides(len(extents) + start, x, traced, shape)))

    def pattern(self, numbers: Sequence[int]) -> Pattern:
        """Call it last, since later guards would be missed."""
        checked = sorted(self._expected.keys() - self._sources)
        expected = [*map(self._expected.__getitem__, checked), *numbers]
        return Pattern(self._sources, checked, self.symbols.formula(expected, 0, len(self._sources)))

    def _new(self, place: int, value: int) -> int:
        self._sources.append(place)
        return self.symbols.add(value)

    def _derived(self, expression: Any) -> int | None:
        if expression.is_Integer:
            return int(expression)
        if expression in self._known or not (expression.is_Add or expression.is_Mul):
            return self._known.get(expression)
        parts = [part for each in expression.args if (part := self._derived(each)) is not None]
        if len(parts) < len(expression.args):
            return None
        return sum(parts) if expression.is_Add else math.prod(parts)

    def _size(self, place: int, value: int, traced: Any) -> int:
        if not isinstance(traced, torch.SymInt) or value < 2:
            return value
        size = self._derived(traced.node.expr)
        if size is None or sample(size) != value:
            size = self._known[traced.node.expr] = self._new(place, value)
        return size

    def _strides(self, start: int, x: torch.Tensor, traced: torch.Tensor, shape: Shape) -> Shape:
        """Dynamo does not guard the strides of results and cotangents, so these do not go by its symbols."""
        strides = list(dense_strides(shape, range(x.dim())))
        axes = [axis for axis in range(x.dim()) if x.shape[axis] > 1 and x.numel()]
        faster = None
        for axis in sorted(axes, key=x.stride):
            stride = x.stride(axis)
            if faster is not None and stride == x.stride(faster) * x.shape[faster]:
                strides[axis] = strides[faster] * shape[faster]
            elif is_symbolic(traced) and stride > SHORT_STRIDE:
                strides[axis] = self._new(start + axis, stride)
            else:
                strides[axis] = stride
            self._expected[start + axis], faster = strides[axis], axis
        return tuple(strides)


def _is_plain_symbol(traced: Any) -> bool:
    return isinstance(traced, torch.SymInt) and bool(traced.node.expr.is_Symbol)
