"""What can be told of an iterator that has not started: whether it is long, and its items by number."""

from __future__ import annotations

import itertools
import operator
from typing import Any

import numpy as np

from frit._recording import escaping
from frit._recording.bytecode import NULL
from frit._recording.machine import Machine
from frit._recording.values import Iteration, Ref
from frit._routines.values import Native
from frit._tracing.tracers import Local

#: Up to so many items of a list or a tuple are followed one by one, since they are likely to differ in kind.
_SHORT_LIST = 256


def range_arguments(value: Any) -> tuple[Any, ...] | None:
    """It looks without pinning any of them."""
    if type(value) is range:
        return value.start, value.stop, value.step
    return value.parts if type(value) is Ref else value.args if type(value) is NativeRange else None


class NativeRange(Native):
    """A `range` whose arguments exist only while a routine runs."""

    __slots__ = ("args",)

    def __init__(self, args: tuple[Any, ...]) -> None:
        self.args = args


def source_of(iterator: Any) -> Any:
    """The sequence that an iterator takes its items from, in order or reversed. None if it has none."""
    makers = (iter, reversed, list.__iter__, tuple.__iter__)
    return (
        iterator.args[0]
        if type(iterator) is Iteration and any(iterator.maker is each for each in makers)
        else None
    )


def _tree(iterator: Any) -> list[Iteration]:
    """The iterator and those that it takes its items from."""
    if type(iterator) is not Iteration:
        return []
    return [iterator, *(each for arg in iterator.args for each in _tree(arg))]


def is_held_elsewhere(m: Machine, iterator: Any, own: list[Any] | None = None) -> bool:
    """Whether other code could take its items too. `own` stands for all that the innermost frame holds."""
    frames: list[Any] = m.frames if own is None else m.frames[:-1]
    # A generator expression takes its iterator from the variable ".0", and never reads that again.
    variables = (
        x
        for each in frames
        for name, x in zip(each.code.variables, each.locals, strict=False)
        if name != ".0"
    )
    stacks, stored = (x for each in frames for x in each.stack), (x for _, _, x in m.memory.stores)
    held = escaping.reachable(m, (x for x in (*(own or ()), *variables, *stacks, *stored) if x is not NULL))
    tree = list(map(id, _tree(iterator)))
    return len(set(tree)) < len(tree) or not held.keys().isdisjoint(tree)


def is_foreign(m: Machine, iterator: Any) -> bool:
    """Whether it takes its items from an iterator that is not the interpreter's own."""
    if type(iterator) is not Iteration or id(iterator) in m.escaped:
        return iterator is not None
    return iterator.maker in (zip, enumerate) and any(
        is_foreign(m, each) for each in iterator.args[: 1 if iterator.maker is enumerate else None]
    )


def is_numbered(iterator: Any) -> bool:
    """Whether its items come from ranges and arrays alone."""
    if (source := source_of(iterator)) is not None:
        return range_arguments(source) is not None or isinstance(source, Local)
    if type(iterator) is not Iteration or iterator.frame is not None:
        return False
    inner = [each for each in iterator.args if type(each) is Iteration]
    return (
        all(map(is_numbered, inner))
        if inner
        else iterator.maker in (np.ndindex, np.ndenumerate, itertools.count)
    )


def _longer_than(m: Machine, length: Any, limit: int) -> bool:
    """A length that changes between calls counts as long, so that no value of it is compiled in."""
    return type(length := m.see(length)) is not int or length > limit


def is_long(m: Machine, iterator: Any, limit: int) -> bool | None:
    """None if its length cannot be told."""
    if type(iterator) is not Iteration or id(iterator) in m.escaped:
        return None
    if (source := source_of(iterator)) is not None:
        if type(source) is range:
            return len(source[: limit + 1]) > limit
        if range_arguments(source) is not None or isinstance(source, Native):
            return True
        if isinstance(source, Local):
            return _longer_than(m, m.apply(len, source), limit)
        if m.type_of(source) in (list, tuple, str, bytes):
            return m.truth(m.apply(operator.gt, m.apply(len, source), max(limit, _SHORT_LIST)))
        return None
    if iterator.maker is np.ndindex:
        return (
            bool(np.prod(iterator.args[0] if type(iterator.args[0]) is tuple else iterator.args) > limit)
            if iterator.args
            else False
        )
    if iterator.maker is np.ndenumerate:
        return _longer_than(m, m.apply(getattr, iterator.args[0], "size"), limit)
    if iterator.maker is itertools.count:
        return None
    answers = [is_long(m, each, limit) for each in iterator.args if type(each) is Iteration]
    if iterator.maker is itertools.product:
        return True if True in answers else None
    is_bounded = any(iterator.maker is each for each in (zip, enumerate, map, itertools.pairwise))
    return (
        None
        if not is_bounded or not answers
        else False
        if False in answers
        else True
        if True in answers
        else None
    )
