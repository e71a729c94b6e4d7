"""Reductions and products of arrays in a routine. Floats add up in float64, in an order that LLVM chooses."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from frit._base import dtypes
from frit._base.types import DType
from frit._routines.ir import BOOL, DOUBLE, INDEX, Value
from frit._routines.merging import Merger
from frit._routines.values import Builder, Deferred, Indices, Kind, NativeArray, Scalar
from frit._routines.writer import Unsupported

Element = Callable[[Indices], Value]


def _folded(w: Builder, shape: Indices, start: list[Value], step: Callable[..., list[Value]]) -> list[Value]:
    """`step` takes the indices and the values so far, and gives the next ones."""
    variables = [w.variable(value.dtype) for value in start]

    def assign(values: list[Value]) -> None:
        for variable, value in zip(variables, values, strict=True):
            w.set(variable, value)

    assign(start)
    w.for_each(shape, lambda at: assign(step(at, *map(w.get, variables))))
    return list(map(w.get, variables))


def _total(w: Builder, shape: Indices, element: Element, dtype: DType) -> Value:
    """The sum in float64, or in the dtype if that is no float."""
    work = DOUBLE if dtype in dtypes.FLOATS else dtype

    def step(at: Indices, total: Value) -> list[Value]:
        term = w.cast(element(at), work)
        return [w.pure("total", work, total, term) if work == DOUBLE else w.apply("add", work, total, term)]

    return _folded(w, shape, [w.zero(work)], step)[0]


def _sum(w: Builder, shape: Indices, element: Element, dtype: DType) -> Value:
    result = dtypes.of_total(dtype)
    return w.cast(_total(w, shape, element, result), result)


def _wide_mean(w: Builder, shape: Indices, element: Element) -> Value:
    return w.apply("divide", DOUBLE, _total(w, shape, element, DOUBLE), w.cast(w.product(shape), DOUBLE))


def _mean(w: Builder, shape: Indices, element: Element, dtype: DType) -> Value:
    return w.cast(_wide_mean(w, shape, element), dtypes.of_mean(dtype))


def _squared(w: Builder, x: Value) -> Value:
    return w.apply("multiply", DOUBLE, w.cast(x, DOUBLE), w.cast(x, DOUBLE))


def _spread(w: Builder, shape: Indices, element: Element, dtype: DType, *, takes_root: bool) -> Value:
    mean = _wide_mean(w, shape, element)
    result = _wide_mean(
        w, shape, lambda at: _squared(w, w.apply("subtract", DOUBLE, w.cast(element(at), DOUBLE), mean))
    )
    return w.cast(_root(w, result) if takes_root else result, dtypes.of_mean(dtype))


def _root(w: Builder, x: Value) -> Value:
    """Its gradient at zero is zero, as those of `std` and `norm` are."""
    zero = w.zero(DOUBLE)
    return w.choose(w.apply("equal", BOOL, x, zero), zero, w.apply("sqrt", DOUBLE, x))


def _norm(w: Builder, shape: Indices, element: Element, dtype: DType) -> Value:
    return w.cast(
        _root(w, _total(w, shape, lambda at: _squared(w, element(at)), DOUBLE)), dtypes.of_mean(dtype)
    )


def _product(w: Builder, shape: Indices, element: Element, dtype: DType) -> Value:
    result = dtypes.of_total(dtype)
    work = dtypes.promote([result, dtypes.float32]) if result in dtypes.FLOATS else result
    one = w.constant(work.type(1).item(), work)
    return w.cast(
        _folded(w, shape, [one], lambda at, x: [w.apply("multiply", work, x, w.cast(element(at), work))])[0],
        result,
    )


def _first(w: Builder, shape: Indices, element: Element) -> Value:
    return element((w.constant(0),) * len(shape))


def _extreme(w: Builder, shape: Indices, element: Element, dtype: DType, *, op: str) -> Value:
    best = _folded(w, shape, [_first(w, shape, element)], lambda at, x: [w.apply(op, dtype, x, element(at))])[
        0
    ]
    if dtype not in dtypes.FLOATS or not w.is_differentiated:
        return best

    # Equal extremes share the gradient equally. Their mean has that gradient, and adds nothing to the value.
    def step(at: Indices, total: Value, count: Value) -> list[Value]:
        x = element(at)
        is_tied = w.either(w.apply("equal", BOOL, x, best), w.apply("not_equal", BOOL, x, x))
        more = w.apply("add", DOUBLE, total, w.cast(x, DOUBLE))
        return [w.choose(is_tied, more, total), w.add(count, w.cast(is_tied, INDEX))]

    total, count = _folded(w, shape, [w.zero(DOUBLE), w.constant(0)], step)
    return w.pure("stop", dtype, best, w.cast(w.apply("divide", DOUBLE, total, w.cast(count, DOUBLE)), dtype))


def _place_of_extreme(w: Builder, shape: Indices, element: Element, dtype: DType, *, is_least: bool) -> Value:
    work = dtypes.uint8 if dtype == BOOL else dtype

    def step(at: Indices, best: Value, place: Value, count: Value) -> list[Value]:
        x = w.cast(element(at), work)
        wins = w.apply("less", BOOL, *((x, best) if is_least else (best, x)))
        if work in dtypes.FLOATS:
            wins = w.either(
                wins, w.both(w.apply("not_equal", BOOL, x, x), w.apply("equal", BOOL, best, best))
            )
        return [w.choose(wins, x, best), w.choose(wins, count, place), w.add(count, w.constant(1))]

    return _folded(w, shape, [w.cast(_first(w, shape, element), work), w.constant(0), w.constant(0)], step)[1]


def _logical(w: Builder, shape: Indices, element: Element, _dtype: DType, *, is_all: bool) -> Value:
    combine = w.both if is_all else w.either
    return _folded(
        w, shape, [w.constant(is_all, BOOL)], lambda at, x: [combine(x, w.cast(element(at), BOOL))]
    )[0]


REDUCTIONS: dict[str, Callable[[Builder, Indices, Element, DType], Value]] = {
    "sum": _sum,
    "prod": _product,
    "mean": _mean,
    "var": functools.partial(_spread, takes_root=False),
    "std": functools.partial(_spread, takes_root=True),
    "norm": _norm,
    "min": functools.partial(_extreme, op="minimum"),
    "max": functools.partial(_extreme, op="maximum"),
    "argmin": functools.partial(_place_of_extreme, is_least=True),
    "argmax": functools.partial(_place_of_extreme, is_least=False),
    "all": functools.partial(_logical, is_all=True),
    "any": functools.partial(_logical, is_all=False),
    "count_nonzero": lambda w, shape, element, _: _total(
        w, shape, lambda at: w.cast(element(at), BOOL), INDEX
    ),
}


def _computed(w: Builder, shape: Indices, bounds: tuple[Any, ...], element: Element) -> Any:
    """A scalar, or a new array."""
    if not shape:
        value = element(())
        assert value.dtype is not None
        return Scalar(Kind(value.dtype), value)
    return w.copy(Deferred(w.dtype_of(element, len(shape)), shape, bounds, element, []))


def reduce(name: str, g: Merger, x: NativeArray, axis: int | None = None, *, keepdims: bool = False) -> Any:
    w, rank = g.w, len(x.shape)
    if (axis is not None and not (type(axis) is int and -rank <= axis < rank)) or type(keepdims) is not bool:
        raise Unsupported(f"it calls {name} along several axes")
    source = w.take(x)
    w.note_size(x.bounds)
    first, end = (0, rank) if axis is None else (axis % rank, axis % rank + 1)
    kept = (end - first) * keepdims
    for extent in x.shape[first:end] if name.removeprefix("arg") in ("min", "max") else ():
        w.fail_if(w.below(extent, w.constant(1)))

    def element(at: Indices) -> Value:
        def term(inner: Indices) -> Value:
            return source.element((*at[:first], *inner, *at[first + kept :]))

        return REDUCTIONS[name](w, x.shape[first:end], term, x.dtype)

    shape = (*x.shape[:first], *[w.constant(1)] * kept, *x.shape[end:])
    return _computed(w, shape, (*x.bounds[:first], *[1] * kept, *x.bounds[end:]), element)


def product(g: Merger, a: NativeArray, b: NativeArray) -> Any:
    """`a @ b`, for vectors and matrices."""
    w, dtype = g.w, dtypes.promote([a.dtype, b.dtype])
    if not {len(a.shape), len(b.shape)} <= {1, 2} or dtype == BOOL or dtype.itemsize == 2:
        raise Unsupported("it has a product of more than matrices, of bools or of 16-bit numbers")
    w.fail_if(w.differs(a.shape[-1], b.shape[0]))
    shape, bounds = (*a.shape[:-1], *b.shape[1:]), (*a.bounds[:-1], *b.bounds[1:])
    if len(shape) == 2 and None in (*a.bounds, *b.bounds):
        raise Unsupported("it multiplies matrices whose shapes change")
    w.note_size((*bounds, a.bounds[-1]))
    # An operand that is read more than once is computed first.
    left = w.take(w.in_memory(a) if len(b.shape) == 2 else a)
    right = w.take(w.in_memory(b) if len(a.shape) == 2 else b)

    def term(rows: Indices, inner: Indices, columns: Indices) -> Value:
        factors = left.element((*rows, *inner)), right.element((*inner, *columns))
        return w.apply("multiply", dtype, *(w.cast(x, dtype) for x in factors))

    if len(b.shape) == 1:
        return _computed(
            w, shape, bounds, lambda at: w.cast(_total(w, b.shape, lambda k: term(at, k, ()), dtype), dtype)
        )
    # Whole rows of `b` are added up, which reads them in order.
    work = DOUBLE if dtype in dtypes.FLOATS else dtype
    totals = w.copy(Deferred(work, shape, bounds, lambda _: w.zero(work), []))

    def add(at: Indices) -> None:
        place = (*at[:-2], at[-1])
        w.store(
            totals,
            place,
            w.apply("add", work, w.load(totals, place), w.cast(term(at[:-2], at[-2:-1], at[-1:]), work)),
        )

    w.for_each((*a.shape, b.shape[1]), add)
    return (
        totals
        if work == dtype
        else w.copy(Deferred(dtype, shape, bounds, lambda at: w.cast(w.load(totals, at), dtype), []))
    )
