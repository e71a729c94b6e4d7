"""Iterators, and the built-in functions that make and consume them.

Most of those only pass values along. So Python's own implementation runs, on the interpreter's values.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
import types
from collections.abc import Callable, Generator, Iterator
from typing import Any

import numpy as np

from frit._ops.mask_selection import Selection
from frit._recording import data, values
from frit._recording.machine import Machine, model
from frit._recording.values import MISSING, Args, Iteration, Kwargs, Opaque, Raised, Ref, Virtual
from frit._tracing.tracers import Local


def started_by(maker: Any, args: Args, items: Any, kwargs: Kwargs | None = None) -> Iteration:
    """The iterator that `maker(*args, **kwargs)` gives."""
    kind = maker if isinstance(maker, type) else type(iter([]))
    return Iteration(kind, maker, args, kwargs or {}, items=items)


def _by_index(m: Machine, sequence: Any, base: Any) -> Generator[Any, None, None]:
    """A list may change while it is looped over, so its length is read each time."""
    for index in itertools.count():
        if index >= m.index(m.apply(base.__len__, sequence)):
            return
        yield m.apply(base.__getitem__, sequence, index)


@model(list.__iter__, tuple.__iter__)
def _sequence(m: Machine, sequence: Any) -> Any:
    base: Any = list if issubclass(m.type_of(sequence), list) else tuple
    items = (item for item in sequence) if type(sequence) is tuple else _by_index(m, sequence, base)
    return started_by(base.__iter__, (sequence,), items)


@model(iter)
def _iterate(m: Machine, value: Any) -> Any:
    value = m.see(value)
    if type(value) is Iteration:
        return value
    if isinstance(value, Virtual) and "__iter__" in (value.methods or ()):
        return value.methods["__iter__"]()  # type: ignore[index]
    if isinstance(value, Local) and value.shape:
        return started_by(iter, (value,), (m.apply(operator.getitem, value, i) for i in range(len(value))))
    if type(value) in (range, str, bytes, set, frozenset):
        return started_by(iter, (value,), iter(value))
    found = m.lookup(m.type_of(value), "__iter__")
    if found is MISSING or isinstance(value, Local | Selection | Virtual) or m.is_number(value):
        raise Opaque
    return m.apply(found, value)


def advance(m: Machine, iterator: Any) -> Any:
    """The next item, or `MISSING`."""
    if id(iterator) in m.escaped or type(iterator) is not Iteration:
        item = m.apply(next, iterator, MISSING)
        is_end = (
            m.see(m.compute(operator.is_, item.register, MISSING)) if type(item) is Ref else item is MISSING
        )
        return MISSING if is_end else item
    iterator.is_started = True
    return next(iterator.items, MISSING)


def send(m: Machine, iterator: Any, value: Any, error: BaseException | None = None) -> Any:
    """Resumes an iterator. Its end is the user's StopIteration, with the interpreter's value."""
    if id(iterator) in m.escaped or type(iterator) is not Iteration:
        if error is None and value is None:
            return m.apply(next, iterator)
        return m.apply(
            m.apply(getattr, iterator, "send" if error is None else "throw"),
            value if error is None else error,
        )
    iterator.is_started = True
    try:
        if error is not None:
            return iterator.items.throw(Raised(error))
        return next(iterator.items) if value is None else iterator.items.send(value)
    except StopIteration as stop:
        ended = StopIteration() if stop.value is None else StopIteration(stop.value)
        raise Raised(ended) from None


@model(next)
def _next(m: Machine, iterator: Any, default: Any = values.NO_MEANING) -> Any:
    iterator = m.see(iterator)
    try:
        if type(iterator) is Iteration:
            return send(m, iterator, None)
        found = m.lookup(m.type_of(iterator), "__next__")
        if m.type_of(found) is not types.FunctionType:
            raise Opaque
        return m.apply(found, iterator)
    except Raised as raised:
        if default is values.NO_MEANING or not isinstance(raised.error, StopIteration):
            raise
    return default


def _each_of(m: Machine, iterator: Any) -> Iterator[Any]:
    while (item := advance(m, iterator)) is not MISSING:
        yield item


def each(m: Machine, iterable: Any) -> Iterator[Any]:
    return _each_of(m, m.apply(iter, iterable))


@model(list)
def to_list(m: Machine, iterable: Any = ()) -> list[Any]:
    seen = m.see(iterable)
    return list(seen) if type(seen) in (list, tuple) else list(each(m, iterable))


@model(tuple)
def _to_tuple(m: Machine, iterable: Any = ()) -> Any:
    return iterable if m.type_of(iterable) is tuple else tuple(to_list(m, iterable))


def unpacked(m: Machine, iterable: Any, count: int) -> list[Any]:
    items = (
        list(iterable) if type(iterable) is tuple else list(itertools.islice(each(m, iterable), count + 1))
    )
    if len(items) > count:
        raise Raised(ValueError(f"too many values to unpack (expected {count})"))
    if len(items) < count:
        raise Raised(ValueError(f"not enough values to unpack (expected {count}, got {len(items)})"))
    return items


def _guarded(items: Iterator[Any]) -> Generator[Any, None, None]:
    """Passes on the errors of a built-in iterator, such as `zip(strict=True)`, as the user's."""
    try:
        for item in items:  # noqa: UP028
            yield item
    except ValueError as error:
        raise Raised(error) from None


def _model_lazy(function: Any, roles: str, *, is_eager: bool = False) -> None:
    """Models a function that makes an iterator. `roles` has a letter for each argument, and the last repeats.

    i: an iterable. f: a function. p: a predicate. c: a constant. v: any value.
    """

    @model(function)
    def ours(m: Machine, *args: Any, **kwargs: Any) -> Iteration:
        options = {
            name: x if name in ("fillvalue", "initial") else data.constant(m, x) for name, x in kwargs.items()
        }
        letters = roles.ljust(len(args), roles[-1])
        given = [
            data.constant(m, x) if letter == "c" else x for letter, x in zip(letters, args, strict=False)
        ]
        if function is itertools.accumulate and len(args) == 1:
            letters, given = roles, [*given, operator.add]
        given = [m.apply(iter, x) if letter == "i" else x for letter, x in zip(letters, given, strict=False)]

        def native(letter: str, x: Any) -> Any:
            if letter == "f":
                return functools.partial(m.apply, x)
            if letter == "p":
                return lambda item: m.truth(item if m.see(x) is None else m.apply(x, item))
            return _each_of(m, x) if letter == "i" else x

        items = data.fold(m, function, tuple(map(native, letters, given)), options)
        made = started_by(function, tuple(given), _guarded(items), options)
        made.is_started = is_eager
        return made


for _function, _roles in (
    *(
        (zip, "i"),
        (enumerate, "ic"),
        (map, "fi"),
        (filter, "pi"),
        (itertools.chain, "i"),
        (itertools.cycle, "i"),
    ),
    *(
        (itertools.pairwise, "i"),
        (itertools.zip_longest, "i"),
        (itertools.islice, "ic"),
        (itertools.count, "c"),
    ),
    *((itertools.repeat, "vc"), (itertools.accumulate, "if"), (itertools.takewhile, "pi"), (np.ndindex, "c")),
):
    _model_lazy(_function, _roles)
for _function, _roles in (
    (itertools.product, "i"),
    (itertools.permutations, "ic"),
    (itertools.combinations, "ic"),
):
    _model_lazy(_function, _roles, is_eager=True)


@model(vars(itertools.chain)["from_iterable"])
def _flattened(m: Machine, _kind: Any, iterables: Any) -> Iteration:
    outer = m.apply(iter, iterables)
    items = (item for inner in _each_of(m, outer) for item in each(m, inner))
    return started_by(Ref.fixed(itertools.chain.from_iterable), (outer,), items)


@model(reversed)
def _reversed(m: Machine, sequence: Any) -> Iteration:
    sequence = m.see(sequence)
    if m.type_of(sequence) not in (list, tuple, range, str) and not (
        isinstance(sequence, Local) and sequence.shape
    ):
        raise Opaque
    places = reversed(range(m.index(m.apply(len, sequence))))
    return started_by(reversed, (sequence,), (m.apply(operator.getitem, sequence, i) for i in places))


@model(functools.reduce)
def _reduce(m: Machine, function: Any, iterable: Any, *initial: Any) -> Any:
    return data.fold(
        m, functools.reduce, (functools.partial(m.apply, function), each(m, iterable), *initial), {}
    )


def _model_total(function: Any, combine: Any, neutral: int) -> None:
    @model(function)
    def ours(m: Machine, iterable: Any, /, start: Any = neutral) -> Any:
        items = to_list(m, iterable)
        # Python sums floats with a compensation of its own.
        if all(m.type_of(item) in (bool, int, float, complex) for item in (start, *items)):
            return data.pure(m, function, (items,), {"start": start})
        return functools.reduce(functools.partial(m.apply, combine), items, start)


_model_total(sum, operator.add, 0)
_model_total(math.prod, operator.mul, 1)


@model(any)
def _any(m: Machine, iterable: Any) -> bool:
    return any(map(m.truth, each(m, iterable)))


@model(all)
def _all(m: Machine, iterable: Any) -> bool:
    return all(map(m.truth, each(m, iterable)))


def _ordering(m: Machine, key: Any) -> Callable[[Any], Any]:
    """A key for Python's own sorting, whose comparisons go through the interpreter."""

    class Ordered:
        def __init__(self, item: Any) -> None:
            self.value = item if m.see(key) is None else m.apply(key, item)

        def __lt__(self, other: Ordered) -> bool:
            return m.truth(m.apply(operator.lt, self.value, other.value))

        def __gt__(self, other: Ordered) -> bool:
            return m.truth(m.apply(operator.gt, self.value, other.value))

    return Ordered


@model(sorted)
def _sorted(m: Machine, iterable: Any, /, *, key: Any = None, reverse: Any = False) -> list[Any]:
    return sorted(to_list(m, iterable), key=_ordering(m, key), reverse=m.truth(reverse))


def _model_extreme(function: Any) -> None:
    @model(function)
    def ours(m: Machine, first: Any, /, *others: Any, key: Any = None, **default: Any) -> Any:
        if others and default:
            raise Opaque
        items = [first, *others] if others else to_list(m, first)
        if m.see(key) is None and items and all(values.is_scalar_type(m.type_of(item)) for item in items):
            return data.pure(m, function, (items,))
        return data.fold(m, function, (items,), {"key": _ordering(m, key), **default})


_model_extreme(min)
_model_extreme(max)
