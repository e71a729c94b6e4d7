"""The least and the most that each int64 of a routine can be, and which ones may wrap around unharmed."""

from __future__ import annotations

import collections
import itertools
import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from frit._routines import ir
from frit._routines.ir import Value


class Range(NamedTuple):
    least: int
    most: int

    def joined(self, other: Range) -> Range:
        return Range(min(self.least, other.least), max(self.most, other.most))

    @property
    def fits(self) -> bool:
        return self.least >= ir.LEAST and self.most <= ir.MOST


ANY = Range(ir.LEAST, ir.MOST)
#: The end of a counter that starts below half of this and takes small steps. No run lasts the 2^52 steps that
#: it would need to get there, so a small step from this end stays within it.
_FAR, _SMALL_STEP = 2**61, 256
#: How often a variable's range may grow before it is taken to grow without end.
_PATIENCE = 3
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {**ir.ARITHMETIC, "minimum": min, "maximum": max}


def _corners(function: Callable[[int, int], int], a: Range, b: Range) -> Range:
    ends = list(itertools.starmap(function, itertools.product(a, b)))
    return Range(min(ends), max(ends))


def _not_far(end: int) -> int:
    """Keeps an end that is no counter's from being taken for one, or from starting one."""
    return end if not _FAR // 2 < abs(end) <= _FAR else (_FAR + 1) * (1 if end > 0 else -1)


def _outwards(range_: Range) -> Range:
    return Range(min(range_.least, _not_far(range_.least)), max(range_.most, _not_far(range_.most)))


def _binary(name: str, a: Range, b: Range) -> Range:
    if name in ("add", "subtract") and max(-b.least, b.most) <= _SMALL_STEP:
        moved = _corners(_ARITHMETIC[name], a, b)
        return Range(*(old if abs(old) == _FAR else new for old, new in zip(a, moved, strict=True)))
    if name in _ARITHMETIC:
        ends = _corners(_ARITHMETIC[name], a, b)
        return ends if name in ("minimum", "maximum") else _outwards(ends)
    if name == "remainder":
        return _outwards(Range(min(b.least + 1, 0), max(b.most - 1, 0)))
    if name == "floor_divide" and b.least >= 0:
        return _outwards(_corners(operator.floordiv, a, Range(max(b.least, 1), max(b.most, 1)))).joined(
            Range(0, 0)
        )
    if name == "bitwise_right_shift":
        return _outwards(Range(min(a.least, 0), max(a.most, 0) >> min(max(b.least, 0), 63)))
    if name == "bitwise_and" and max(a.least, b.least) >= 0:
        return _outwards(Range(0, min(x.most for x in (a, b) if x.least >= 0)))
    if name in ("bitwise_or", "bitwise_xor") and min(a.least, b.least) >= 0:
        return _outwards(Range(0, 2 ** max(a.most, b.most).bit_length() - 1))
    return ANY


class Ranges:
    def __init__(self, code: list[Value], of_argument: Callable[[int], Range], wrapping: set[Value]) -> None:
        self._of_argument, self._wrapping = of_argument, wrapping
        #: That of a sum or a product is what it would be without overflow.
        self._found: dict[Value, Range] = {}
        self._growths: collections.Counter[Value] = collections.Counter()
        values = [x for x in ir.walk(code) if x.is_index or (x.op == "set" and x.args[0].is_index)]
        is_settled = False
        while not is_settled:
            is_settled = True
            for value in values:
                if value.op == "set":
                    is_settled &= self._assign(*value.args)
                else:
                    self._found[value] = self._of(value)

    def __getitem__(self, value: Value) -> Range:
        if value.op == "constant":
            return _outwards(Range(value.detail, value.detail))
        if value.op == "argument":
            return self._of_argument(value.detail)
        found = self._found.get(value, ANY)
        if not found.fits and value.op != "apply" and value not in self._wrapping:  # It cannot overflow.
            return Range(max(found.least, ir.LEAST), min(found.most, ir.MOST))
        return found if found.fits else ANY

    def may_overflow(self, value: Value) -> bool:
        return not self._found[value].fits

    def _assign(self, variable: Value, value: Value) -> bool:
        """Whether the variable's range already holds the value's."""
        old = self._found.get(variable)
        new = self[value] if old is None else old.joined(self[value])
        if old is not None and new != old:
            self._growths[variable] += 1
            if self._growths[variable] > _PATIENCE:
                least = -_FAR if new.least >= -_FAR else ir.LEAST
                most = _FAR if new.most <= _FAR else ir.MOST
                new = Range(
                    old.least if new.least == old.least else least, old.most if new.most == old.most else most
                )
        self._found[variable] = new
        return new == old

    def _of(self, value: Value) -> Range:
        op, args = value.op, value.args
        if op in ("get", "stop"):
            return self[args[0]]
        if op in ("loop", "wrap"):
            return Range(0, max(self[args[-1]].most - 1, 0) if args else _FAR)
        if op == "choose":
            return self[args[1]].joined(self[args[2]])
        if op == "apply" and value.detail == "astype":
            assert args[0].dtype is not None
            if args[0].dtype.kind == "b":
                return Range(0, 1)
            if args[0].dtype.kind in "iu" and args[0].dtype.itemsize < 8:
                return Range(int(np.iinfo(args[0].dtype).min), int(np.iinfo(args[0].dtype).max))
        if op in ("apply", "exact", "checked") and len(args) == 2:
            a, b = self[args[0]], self[args[1]]
            is_swapped = value.detail == "add" and max(-a.least, a.most) <= _SMALL_STEP
            return _binary(value.detail, *((b, a) if is_swapped else (a, b)))
        return ANY


def with_wrapping(code: list[Value]) -> set[Value]:
    """The checked instructions of which only the low bits count, as in `(h * 2654435761) & 0xFFFFFFFF`."""
    values = list(ir.walk(code))
    whole: set[Value] = set()
    for value in reversed(values):
        name = value.detail if value.op in ("apply", "checked") and len(value.args) == 2 else None
        mask = value.args[1].known if name in ("bitwise_and", "remainder") and value.is_index else None
        if mask is not None and mask > 0 and (name == "bitwise_and" or not mask & (mask - 1)):
            continue
        if value in whole or name not in ("add", "subtract", "multiply", "bitwise_xor", "bitwise_or"):
            whole.update(value.args)
    return {value for value in values if value.op == "checked" and value not in whole}
