"""The items of an iterator as functions of their numbers, so that a routine's loop needs only a counter."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from frit._recording.loops import iterators
from frit._recording.loops.arguments import Arguments
from frit._recording.machine import Machine
from frit._recording.values import Iteration
from frit._routines import indexing
from frit._routines.ir import INDEX, Value
from frit._routines.merging import Merger
from frit._routines.values import PYTHON_INT, Kind, NativeArray, Scalar


class Counted(NamedTuple):
    #: Below 1 if there are no items, and None if they never end.
    length: Value | None
    item: Callable[[Value], Any]


class Counter:
    def __init__(self, m: Machine, merger: Merger, arguments: Arguments) -> None:
        self._m, self._merger, self._w, self._arguments = m, merger, merger.w, arguments

    def of(self, iterator: Any) -> Counted | None:
        """None if it has started, or is not made of ranges, arrays and lists of numbers."""
        if type(iterator) is not Iteration or iterator.is_started or id(iterator) in self._m.escaped:
            return None
        maker, args = iterator.maker, iterator.args
        iterator.taken += 1
        if (source := iterators.source_of(iterator)) is not None:
            return self._reversed(source) if maker is reversed else self._of_sequence(source)
        if maker is itertools.count or maker is enumerate:
            return self._numbered(iterator)
        if maker is zip:
            return self._zipped(list(map(self.of, args)), is_strict=bool(iterator.kwargs.get("strict")))
        if maker is np.ndindex:
            shape = args[0] if len(args) == 1 and type(args[0]) is tuple else args
            return self._combined([self._of_sequence(range(extent)) for extent in shape])
        if maker is np.ndenumerate:
            return self._elements(self._arguments.native(args[0]))
        # `product` has read its items before the first trip, when an array's may have been others.
        is_of_ranges = maker is itertools.product and not iterator.kwargs
        is_of_ranges = is_of_ranges and all(iterators.range_arguments(iterators.source_of(x)) for x in args)
        return self._combined(list(map(self.of, args))) if is_of_ranges else None

    def _of_sequence(self, source: Any) -> Counted | None:
        m, w, arguments = self._m, self._w, self._arguments
        if (args := iterators.range_arguments(source)) is not None:
            start, step, length = indexing.range_of(self._merger, list(map(arguments.native, args)))
            return Counted(length, lambda k: Scalar(PYTHON_INT, w.add(start, w.multiply(step, k))))
        is_list = m.type_of(source) in (list, tuple)
        array = arguments.table(m.see(source)) if is_list else arguments.native(source)
        if not isinstance(array, NativeArray):
            return None

        def item(k: Value) -> Any:
            found = indexing.select(self._merger, array, Scalar(PYTHON_INT, k))
            return Scalar(Kind(array.dtype, True), found.value) if is_list else found

        return Counted(array.shape[0], item)

    def _elements(self, array: NativeArray) -> Counted:
        places = self._combined(
            [Counted(extent, functools.partial(Scalar, PYTHON_INT)) for extent in array.shape]
        )

        def item(k: Value) -> Any:
            place = places.item(k)
            return place, indexing.select(self._merger, array, place)

        return Counted(places.length, item)

    def _lengths(self, parts: list[Counted]) -> list[Value]:
        return [
            self._w.greater(part.length, self._w.constant(0)) for part in parts if part.length is not None
        ]

    def _reversed(self, source: Any) -> Counted | None:
        if (forwards := self._of_sequence(source)) is None:
            return None
        w, (length,) = self._w, self._lengths([forwards])
        return Counted(length, lambda k: forwards.item(w.subtract(w.subtract(length, w.constant(1)), k)))

    def _numbered(self, iterator: Iteration) -> Counted | None:
        w, has_items = self._w, iterator.maker is enumerate
        numbers = [*iterator.args[has_items:], *iterator.kwargs.values()]
        inner = self.of(iterator.args[0]) if has_items else Counted(None, lambda _: None)
        if (
            inner is None
            or numbers[1:]
            or "step" in iterator.kwargs
            or any(type(x) is not int for x in numbers)
        ):
            return None

        def item(k: Value) -> Any:
            number = Scalar(PYTHON_INT, w.exact("add", w.scalar(sum(numbers)).value, k, op="checked"))
            return (number, inner.item(k)) if has_items else number

        return Counted(inner.length, item)

    def _zipped(self, given: list[Counted | None], *, is_strict: bool) -> Counted | None:
        w, parts = self._w, [part for part in given if part is not None]
        lengths = self._lengths(parts)
        if len(parts) < len(given) or not lengths or (is_strict and len(lengths) < len(parts)):
            return None
        for length in lengths if is_strict else ():
            w.fail_if(w.differs(length, lengths[0]))
        return Counted(functools.reduce(w.lesser, lengths), lambda k: tuple(part.item(k) for part in parts))

    def _combined(self, given: list[Counted | None]) -> Counted:
        """Every combination of the items of ranges."""
        w, parts = self._w, [part for part in given if part is not None]
        lengths = self._lengths(parts)

        def item(k: Value) -> tuple[Any, ...]:
            quotients = (
                w.apply("floor_divide", INDEX, k, w.product(lengths[i + 1 :])) for i in range(len(parts))
            )
            places = (w.apply("remainder", INDEX, *pair) for pair in zip(quotients, lengths, strict=True))
            return tuple(part.item(place) for part, place in zip(parts, places, strict=True))

        return Counted(w.product(lengths, op="checked"), item)
