"""`x[key]` and `x[key] = value` in a routine, with NumPy's rules and checks."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from frit import _errors
from frit._base import dtypes
from frit._routines import scalars
from frit._routines.ir import BOOL, INDEX, Failure, Value
from frit._routines.merging import Merger
from frit._routines.values import Builder, Deferred, Indices, Kind, NativeArray, Scalar, View
from frit._routines.writer import Unsupported


@dataclasses.dataclass(frozen=True)
class _OutOfBounds:
    axis: int

    def __call__(self, index: int, extent: int) -> NoReturn:
        raise _errors.IndexError(f"index {index} is out of bounds for axis {self.axis} with size {extent}")


def _wrapped(w: Builder, index: Value, extent: Value, axis: int) -> Value:
    if index.known is not None and extent.known is not None and -extent.known <= index.known < extent.known:
        return w.constant(index.known % extent.known)
    return w.pure("wrap", INDEX, index, extent, detail=w.failure(Failure(_OutOfBounds(axis), (int, int))))


def _steps_between(w: Builder, start: Value, stop: Value, step: Value) -> Value:
    """The length of a range, or a number below 1 if it is empty. The step is not 0."""
    one, is_down = w.constant(1), w.below(step, w.constant(0))
    first, last = w.choose(is_down, stop, start), w.choose(is_down, start, stop)
    span = w.exact("subtract", last, first, op="checked")
    size = w.choose(is_down, w.exact("subtract", w.constant(0), step, op="checked"), step)
    if size.known == 1:
        return span
    if span.known is not None and size.known:
        return w.constant(-(-span.known // size.known))
    return w.add(w.apply("floor_divide", INDEX, w.exact("subtract", span, one, op="checked"), size), one)


def range_of(g: Merger, args: Sequence[Any]) -> tuple[Value, Value, Value]:
    """The start and the step of `range(*args)`, and its length, or a number below 1 if it is empty."""
    if not 1 <= len(args) <= 3:
        raise Unsupported("it calls range with these arguments")
    w, given = g.w, [scalars.as_index(g, x) for x in args]
    start, stop, step = [*[w.constant(0)] * (len(args) == 1), *given, w.constant(1)][:3]
    w.fail_if(w.negated(w.differs(step, w.constant(0))))
    return start, step, _steps_between(w, start, stop, step)


def _sliced(g: Merger, key: slice, extent: Value) -> tuple[Value, Value, Value]:
    """The start, the step and the count."""
    w, zero, one = g.w, g.w.constant(0), g.w.constant(1)
    step = one if key.step is None else scalars.as_index(g, key.step)
    w.fail_if(w.negated(w.differs(step, zero)))
    is_down = w.below(step, zero)
    low, high = w.choose(is_down, w.constant(-1), zero), w.choose(is_down, w.subtract(extent, one), extent)

    def clamped(bound: Any, default: Value) -> Value:
        if bound is None:
            return default
        index = scalars.as_index(g, bound)
        from_end = w.greater(w.add(w.lesser(index, zero), extent), low)
        return w.choose(w.below(index, zero), from_end, w.lesser(index, high))

    start, stop = (
        clamped(key.start, w.choose(is_down, high, low)),
        clamped(key.stop, w.choose(is_down, low, high)),
    )
    is_whole = key.start is None and key.stop is None and step.known in (1, -1)
    return start, step, extent if is_whole else w.greater(_steps_between(w, start, stop, step), zero)


def _bound_of(key: slice, count: Value, bound: Any) -> Any:
    ends = [x for x in (key.start, key.stop) if x is not None]
    if not all(type(x) is Scalar and x.value.op in ("constant", "argument") for x in ends):
        return None
    start, stop = (0 if x is None else x.value.known for x in (key.start, key.stop))
    is_short = (
        key.step is None and key.stop is not None and None not in (start, stop) and (start < 0) == (stop < 0)
    )
    return count.known if count.known is not None else max(stop - start, 0) if is_short else bound


def _spelled_out(key: Any, rank: int) -> list[Any]:
    items = list(key) if type(key) is tuple else [key]
    missing = rank - sum(item is not None and item is not ... for item in items)
    dots = [place for place, item in enumerate(items) if item is ...]
    if missing < 0 or len(dots) > 1:
        raise Unsupported("it has too many indices for an array")
    place = dots[0] if dots else len(items)
    if not missing and 0 < place < len(items) - 1 and any(isinstance(item, NativeArray) for item in items):
        raise Unsupported("it indexes with an array, and with an ellipsis that stands for no axis")
    return [*items[:place], *[slice(None)] * missing, *items[place + 1 :]]


def _basic(g: Merger, x: View, items: list[Any]) -> View:
    w, starts = g.w, list(x.starts)
    axes: list[tuple[int | None, Value]] = []
    shape: list[Value] = []
    bounds: list[Any] = []
    sources = iter(enumerate(zip(x.axes, x.shape, x.bounds, strict=True)))
    for item in items:
        if item is None:
            axes, shape, bounds = [*axes, (None, w.constant(0))], [*shape, w.constant(1)], [*bounds, 1]
            continue
        number, ((axis, unit), extent, bound) = next(sources)
        if type(item) is slice:
            start, step, count = _sliced(g, item, extent)
            axes, shape = [*axes, (axis, w.multiply(unit, step))], [*shape, count]
            bounds.append(_bound_of(item, count, bound))
        else:
            start = _wrapped(w, scalars.as_index(g, item), extent, number)
        if axis is not None:
            starts[axis] = w.add(starts[axis], w.multiply(unit, start))
    return View(x.dtype, tuple(shape), tuple(bounds), x.root, tuple(starts), tuple(axes))


@dataclasses.dataclass
class _Picked:
    """The elements that a key with one array of integers takes."""

    view: View
    shape: Indices
    bounds: tuple[Any, ...]
    #: From indices into the result to those into the view.
    locate: Callable[[Indices], Indices]
    reads: list[tuple[View, bool]]


def _picked(g: Merger, x: View, items: list[Any], *, is_written: bool) -> _Picked:
    w = g.w
    advanced = [place for place, item in enumerate(items) if item is not None and type(item) is not slice]
    (place, *others) = [place for place in advanced if isinstance(items[place], NativeArray)]
    if others or items[place].dtype not in dtypes.INTEGERS or advanced[-1] - advanced[0] >= len(advanced):
        raise Unsupported("it indexes with a mask, or with several arrays")
    indices = w.take(items[place])
    indices = w.take(w.copy(indices)) if is_written else indices
    view = _basic(g, x, [*items[:place], slice(None), *items[place + 1 :]])
    axis, number = advanced[0], sum(item is not None for item in items[:place])
    end = axis + len(indices.shape)

    def locate(at: Indices) -> Indices:
        index = scalars.as_index(g, Scalar(Kind(indices.dtype), indices.element(at[axis:end])))
        return (*at[:axis], _wrapped(w, index, view.shape[axis], number), *at[end:])

    shape = (*view.shape[:axis], *indices.shape, *view.shape[axis + 1 :])
    bounds = (*view.bounds[:axis], *indices.bounds, *view.bounds[axis + 1 :])
    return _Picked(
        view, shape, bounds, locate, [(each, False) for each, _ in [(view, False), *indices.reads]]
    )


def select(g: Merger, x: NativeArray, key: Any) -> Any:
    w, items = g.w, _spelled_out(key, len(x.shape))
    if any(isinstance(item, NativeArray) for item in items):
        picked = _picked(g, w.in_memory(x), items, is_written=False)
        if any(isinstance(item, NativeArray) and not item.shape for item in items):
            raise Unsupported("it indexes with an array of no axes")
        return w.defer(
            Deferred(
                x.dtype,
                picked.shape,
                picked.bounds,
                lambda at: w.load(picked.view, picked.locate(at)),
                picked.reads,
            )
        )
    view = _basic(g, w.in_memory(x), items)
    is_element = not view.shape and not any(item is ... for item in (key if type(key) is tuple else [key]))
    return Scalar(Kind(x.dtype), w.load(view, ())) if is_element else view


def broadcast(w: Builder, shapes: Sequence[Indices]) -> Indices:
    """Only an extent that is known to be 1 stretches. If others differ, the run gives up."""
    rank, result = max(map(len, shapes)), []
    for axis in range(-rank, 0):
        extents = [shape[axis] for shape in shapes if len(shape) >= -axis and shape[axis].known != 1]
        first = (
            next((extent for extent in extents if extent.known is not None), None)
            or (extents or [w.constant(1)])[0]
        )
        for extent in extents:
            w.fail_if(w.differs(first, extent))
        result.append(first)
    return tuple(result)


def stretched(w: Builder, x: Deferred, at: Indices) -> Value:
    """The element of `x` that goes with these indices into a broadcast result."""
    pairs = zip(x.shape, (*[w.constant(0)] * len(x.shape), *at)[len(at) :], strict=True)
    return x.element(tuple(w.constant(0) if extent.known == 1 else index for extent, index in pairs))


def is_stretched(shape: Indices, result: Indices) -> bool:
    return len(shape) != len(result) or any(
        a.known == 1 and b.known != 1 for a, b in zip(shape, result, strict=True)
    )


def taken_for(w: Builder, x: NativeArray, shape: Indices) -> Deferred:
    """An operand that is broadcast is computed first, since its elements may be read often, or never."""
    return w.take(w.in_memory(x) if is_stretched(x.shape, shape) else x)


def _may_be_overwritten(target: View, source: Deferred, *, is_aligned: bool) -> bool:
    """Whether a store into the target may change an element that a later one has still to read."""
    moving = [axis for axis, _ in target.axes if axis is not None]
    for view, is_same_place in source.reads:
        in_step = is_aligned and is_same_place and view.root is target.root and view.axes == target.axes
        if view.root.place.owners & target.root.place.owners and not (
            in_step and all(view.starts[axis] is target.starts[axis] for axis in moving)
        ):
            return True
    return False


def fill(g: Merger, view: View, value: Any, picked: _Picked | None = None) -> None:
    """`view[...] = value`."""
    w = g.w
    shape = picked.shape if picked else view.shape
    w.note_size(picked.bounds if picked else view.bounds)
    if isinstance(value, NativeArray):
        source = taken_for(w, value, shape)
        ends = zip(
            reversed(source.shape), [*reversed(shape), *[w.constant(1)] * len(source.shape)], strict=False
        )
        for extent, wanted in ends:
            w.fail_if(w.differs(extent, wanted) if extent.known != 1 else w.false)
        w.settle()
        if _may_be_overwritten(view, source, is_aligned=not picked and not is_stretched(source.shape, shape)):
            source = w.take(w.copy(source))
    else:
        number = scalars.as_element(g, value, view.dtype)
        source = Deferred(view.dtype, (), (), lambda _: number, [])
        w.settle()

    def store(at: Indices) -> None:
        w.store(view, picked.locate(at) if picked else at, w.cast(stretched(w, source, at), view.dtype))

    w.for_each(shape, store)


def assign(g: Merger, x: NativeArray, key: Any, value: Any) -> None:
    w, view = g.w, g.w.in_memory(x)
    if (
        isinstance(key, NativeArray)
        and key.dtype == BOOL
        and len(key.shape) == len(x.shape)
        and scalars.is_number(value)
    ):
        mask, old, number = w.take(key), w.take(view), scalars.as_element(g, value, x.dtype)
        for a, b in zip(key.shape, x.shape, strict=True):
            w.fail_if(w.differs(a, b))
        merged = Deferred(
            x.dtype,
            x.shape,
            x.bounds,
            lambda at: w.choose(mask.element(at), number, old.element(at)),
            mask.reads,
        )
        fill(g, view, w.defer(merged))
        return
    items = _spelled_out(key, len(x.shape))
    if any(isinstance(item, NativeArray) for item in items):
        picked = _picked(g, view, items, is_written=True)
        fill(g, picked.view, value, picked)
        return
    target = _basic(g, view, items)
    if not target.shape and isinstance(value, NativeArray) and value.shape:
        raise Unsupported("it stores an array in an element")
    # The second half of `x[key] += y` has nothing left to do.
    is_itself = type(value) is View and value.root is target.root
    if not (
        is_itself and (value.starts, value.axes, value.shape) == (target.starts, target.axes, target.shape)
    ):
        fill(g, target, value)


def permuted(x: View, order: Sequence[int]) -> View:
    def ordered(items: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(items[axis] for axis in order)

    return View(x.dtype, ordered(x.shape), ordered(x.bounds), x.root, x.starts, ordered(x.axes))
