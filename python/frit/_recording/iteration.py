"""Iterators, and the built-in functions that make and consume them.

Most of those only pass values along. So Python's own implementation runs, on the interpreter's values.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import operator
import types
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

import numpy as np

from frit._ops.mask_selection import Selection
from frit._recording import data, escaping, values
from frit._recording.loops import folds, iterators
from frit._recording.machine import Machine, model
from frit._recording.values import MISSING, Args, Iteration, Kwargs, Opaque, Raised, Ref, Virtual
from frit._routines.values import Native
from frit._tracing.tracers import Local

#: `sum`, `min` and `max` follow up to so many items one by one.
_MANY_ITEMS = 64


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


def _later(make: Callable[[], Iterable[Any]]) -> Iterator[Any]:
    """A loop that is rolled never asks for an item, and so pins no length."""
    yield from make()


@model(iter)
def _iterate(m: Machine, value: Any) -> Any:
    if _is_range(value):
        return started_by(iter, (value,), _later(lambda: m.see(value)))
    value = m.see(value)
    if type(value) is Iteration:
        return value
    if isinstance(value, Virtual) and "__iter__" in (value.methods or ()):
        return value.methods["__iter__"]()  # type: ignore[index]
    if isinstance(value, Local) and value.shape:
        places = _later(lambda: range(m.index(m.apply(len, value))))
        return started_by(iter, (value,), (m.apply(operator.getitem, value, i) for i in places))
    if type(value) in (range, str, bytes, set, frozenset):
        return started_by(iter, (value,), _guarded(iter(value)))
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
    iterator.is_started, iterator.taken = True, iterator.taken + 1
    try:
        return next(iterator.items, MISSING)
    except Raised as raised:
        if not isinstance(raised.error, StopIteration):  # As the function of a `map` may raise.
            raise
    return MISSING


def send(m: Machine, iterator: Any, value: Any, error: BaseException | None = None) -> Any:
    """Resumes an iterator. Its end is the user's StopIteration, with the interpreter's value."""
    if id(iterator) in m.escaped or type(iterator) is not Iteration:
        if error is None and value is None:
            return m.apply(next, iterator)
        return m.apply(
            m.apply(getattr, iterator, "send" if error is None else "throw"),
            value if error is None else error,
        )
    iterator.is_started, iterator.taken = True, iterator.taken + 1
    try:
        if error is not None:
            return iterator.items.throw(Raised(error))
        return next(iterator.items) if value is None else iterator.items.send(value)
    except StopIteration as stop:
        ended = StopIteration()
        if stop.value is not None:
            m.returned[id(ended)] = ended, stop.value
        raise Raised(ended) from None
    except (TypeError, ValueError) as misuse:  # A value for one that has not started, or a second entry.
        if misuse.__traceback__ is None or misuse.__traceback__.tb_next is not None:
            raise
        raise Raised(misuse) from None


def close(m: Machine, generator: Any) -> None:
    try:
        send(m, generator, None, GeneratorExit())
    except Raised as raised:
        if not isinstance(raised.error, GeneratorExit | StopIteration):
            raise
    else:
        raise Raised(RuntimeError("generator ignored GeneratorExit"))


def close_dropped(m: Machine, items: Any) -> None:
    """Closes a generator that the function has let go of. Python ignores what that raises."""
    with contextlib.suppress(Raised):
        close(m, started_by(None, (), items))


def close_all_dropped(m: Machine) -> None:
    for key, (alive, items) in list(m.suspended.items()):
        if alive() is None and m.suspended.pop(key, None) is not None:
            close_dropped(m, items)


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
    """This is no generator, since one of those would end at the first exception."""

    def item() -> Any:
        if (found := advance(m, iterator)) is MISSING:
            raise StopIteration
        return found

    return map(operator.call, itertools.repeat(item))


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


def _guarded(items: Iterator[Any]) -> Iterator[Any]:
    """Passes on the errors of a built-in iterator, such as `zip(strict=True)`, as the user's."""

    def item() -> Any:
        try:
            return next(items)
        except (ValueError, RuntimeError) as error:
            if error.__traceback__ is None or error.__traceback__.tb_next is not None:
                raise
            raise Raised(error) from None

    return map(operator.call, itertools.repeat(item))


def _is_range(value: Any) -> bool:
    return type(value) is range or (type(value) is Ref and value.parts is not None)


def _model_lazy(function: Any, roles: str, *, is_eager: bool = False) -> None:
    """Models a function that makes an iterator. `roles` has a letter for each argument, and the last repeats.

    i: an iterable. l: one that is opened only when it is reached. f: a function. p: a predicate. c: a
    constant. v: any value.
    """

    @model(function)
    def ours(m: Machine, *args: Any, **kwargs: Any) -> Iteration:
        options = {
            name: (None if m.see(x) is None else x)
            if name in ("fillvalue", "initial")
            else data.constant(m, x)
            for name, x in kwargs.items()
        }
        letters = roles.ljust(len(args), roles[-1])
        given = [
            data.constant(m, x) if letter == "c" else x for letter, x in zip(letters, args, strict=False)
        ]
        if function is itertools.accumulate and args and m.see((*args, None)[1]) is None:
            letters, given = roles, [given[0], operator.add]
        given = [m.apply(iter, x) if letter == "i" else x for letter, x in zip(letters, given, strict=False)]

        def native(letter: str, x: Any) -> Any:
            if letter == "f":
                return functools.partial(m.apply, x)
            if letter == "p":
                return lambda item: m.truth(item if m.see(x) is None else m.apply(x, item))
            return _each_of(m, x) if letter == "i" else _later(lambda: each(m, x)) if letter == "l" else x

        make = functools.partial(data.fold, m, function, tuple(map(native, letters, given)), options)
        # A range cannot change, so a product of ranges need not read them before its first item.
        waits = function is itertools.product and not options and all(map(_is_range, args))
        items = _later(make) if waits else make()
        made = started_by(function, tuple(given), _guarded(items), options)
        made.is_started = is_eager and not waits
        return made


_function: Any
for _function, _roles in (
    *(
        (zip, "i"),
        (enumerate, "ic"),
        (map, "fi"),
        (filter, "pi"),
        (itertools.chain, "l"),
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
    if _is_range(sequence):
        return started_by(reversed, (sequence,), _later(lambda: reversed(m.see(sequence))))
    sequence = m.see(sequence)
    if m.type_of(sequence) not in (list, tuple, range, str) and not (
        isinstance(sequence, Local) and sequence.shape
    ):
        raise Opaque
    # A list may change before its first item is taken, and an array cannot.
    count = None if isinstance(sequence, Local) else m.index(m.apply(len, sequence))
    every = _later(lambda: reversed(range(m.index(m.apply(len, sequence)) if count is None else count)))
    places = itertools.takewhile(lambda place: place < m.index(m.apply(len, sequence)), every)
    return started_by(reversed, (sequence,), (m.apply(operator.getitem, sequence, i) for i in places))


@model(np.ndenumerate)
def _enumerate_elements(m: Machine, array: Any) -> Iteration:
    array = m.see(array)
    if not isinstance(array, Local | Native):
        raise Opaque
    places = _later(lambda: np.ndindex(*map(m.index, m.apply(getattr, array, "shape"))))
    items = ((place, m.apply(operator.getitem, array, place)) for place in places)
    return started_by(np.ndenumerate, (array,), items)


@model(functools.reduce)
def _reduce(m: Machine, function: Any, iterable: Any, *initial: Any) -> Any:
    return data.fold(
        m, functools.reduce, (functools.partial(m.apply, function), each(m, iterable), *initial), {}
    )


def _is_long_vector(m: Machine, iterable: Any) -> bool:
    """Raises `Opaque` for a long generator: only within a routine can that be anything but unrolled."""
    x = m.see(iterable)
    if m.region is not None or m.is_in_graph or m.is_differentiated:
        return False
    is_generator = type(x) is Iteration and x.frame is not None and escaping.can_escape(m, [x])
    if is_generator and any(iterators.is_long(m, each, _MANY_ITEMS) for each in x.args):
        raise Opaque("it takes a long generator")
    return isinstance(x, Local) and x.ndim == 1 and bool(iterators.is_long(m, _iterate(m, x), _MANY_ITEMS))


def _model_total(function: Any, combine: Any, neutral: int) -> None:
    @model(function)
    def ours(m: Machine, iterable: Any, /, start: Any = neutral) -> Any:
        if _is_long_vector(m, iterable):
            return m.apply(folds.reduced, combine, iterable, start)
        items, numbers = each(m, iterable), [start]
        # Python sums floats with a compensation of its own.
        while m.type_of(numbers[-1]) in (bool, int, float, complex):
            if (item := next(items, MISSING)) is MISSING:
                return data.pure(m, function, (numbers[1:],), {"start": start})
            numbers.append(item)
        first = data.pure(m, function, (numbers[1:-1],), {"start": start}) if numbers[1:] else start
        return functools.reduce(
            functools.partial(m.apply, combine), itertools.chain(numbers[1:][-1:], items), first
        )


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
        if not others and m.see(key) is None and _is_long_vector(m, first):
            return m.apply(folds.reduced, function, first, m.apply(operator.getitem, first, 0))
        items: Any = (
            [first, *others] if others else to_list(m, first) if m.see(key) is None else each(m, first)
        )
        if m.see(key) is None and items and all(values.is_scalar_type(m.type_of(item)) for item in items):
            return data.pure(m, function, (items,))
        return data.fold(m, function, (items,), {"key": _ordering(m, key), **default})


_model_extreme(min)
_model_extreme(max)
