"""Functions of numbers whose types may depend on the way taken. Each combination of types is computed."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from frit._base import dtypes
from frit._base.types import DType
from frit._routines import numpy_scalars, python_scalars
from frit._routines.ir import BOOL, INDEX, Value
from frit._routines.merging import Merger
from frit._routines.values import Either, Kind, NativeArray, Scalar
from frit._routines.writer import Unsupported

_BINARY = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift lt le gt ge eq ne"
BINARY_OPERATORS = frozenset(getattr(operator, name) for name in _BINARY.split())
UNARY_OPERATORS = frozenset({operator.neg, operator.pos, operator.abs, operator.invert})
#: More than this many combinations of types are not worth their code.
_MOST_COMBINATIONS = 32


def is_number(x: Any) -> bool:
    return type(x) is Scalar or (type(x) is Either and any(type(each) is Scalar for _, each in x.options))


def narrowed(g: Merger, x: Any, wanted: type) -> Any:
    """A value that is used as a `Scalar` or a `NativeArray`. If it is another, the run gives up."""
    if type(x) is not Either:
        return x
    kept = [(condition, each) for condition, each in x.options if isinstance(each, wanted)]
    if not kept or any(
        isinstance(each, Scalar | NativeArray) and not isinstance(each, wanted) for _, each in x.options
    ):
        raise Unsupported("a variable holds a number on one way, and an array on another")
    for condition, each in x.options:
        if not isinstance(each, wanted):
            g.w.fail_if(condition)
    return kept[0][1] if len(kept) == 1 else Either(kept)


def for_each_type(g: Merger, compute: Callable[..., Any], args: Sequence[Any]) -> Any:
    """`compute` takes a `Scalar` in the place of each `Either`."""
    if not any(type(x) is Either for x in args):
        return compute(*args)
    w, args = g.w, [narrowed(g, x, Scalar) for x in args]
    choices = [x.options if type(x) is Either else [(w.true, x)] for x in args]
    combinations = [
        each
        for each in itertools.product(*choices)
        if all(
            a[1] is b[1]
            for (x, a), (y, b) in itertools.combinations(zip(args, each, strict=True), 2)
            if x is y
        )
    ]
    if len(combinations) > _MOST_COMBINATIONS:
        raise Unsupported("its numbers have too many different types")
    result = None
    for combination in combinations:
        condition = functools.reduce(w.both, (each for each, _ in combination))
        with w.under(condition):
            one = compute(*(x for _, x in combination))
        result = one if result is None else g.chosen(condition, one, result)
    return result


def call(
    g: Merger, function: Any, args: Sequence[Any], kwargs: dict[str, Any], is_array: Sequence[bool] = ()
) -> Any:
    """An operator, a conversion or an elementwise function."""
    w = g.w

    def compute(*xs: Any) -> Scalar:
        are_numbers = all(type(x) is Scalar for x in xs) and not kwargs
        if function in python_scalars.CONVERTING and are_numbers:
            return python_scalars.converted(w, function, *xs)
        if are_numbers and all(x.kind.is_python for x in xs):
            if function in BINARY_OPERATORS:
                return python_scalars.binary(w, function, *xs)
            if function in UNARY_OPERATORS:
                return python_scalars.unary(w, function, *xs)
        if isinstance(function, type) and dtypes.is_scalar_type(function) and are_numbers and len(xs) == 1:
            kind, x = Kind.of(function), xs[0]
            is_checked = x.kind.is_python or (x.value.is_float and not any(is_array))
            return Scalar(
                kind, numpy_scalars.fitted(w, x, kind.dtype) if is_checked else w.converted(x, kind.dtype)
            )
        return numpy_scalars.call(w, function, xs, kwargs, is_array or [False] * len(xs))

    return for_each_type(g, compute, args)


def truth(g: Merger, x: Scalar | Either) -> Value:
    w, result = g.w, None
    for condition, each in x.options if isinstance(x, Either) else [(w.true, x)]:
        if isinstance(each, NativeArray):
            raise Unsupported("it takes the truth of an array")
        if not isinstance(each, Scalar | tuple | str | None):
            w.fail_if(condition)
        is_true = python_scalars.is_true(w, each) if type(each) is Scalar else w.constant(bool(each), BOOL)
        result = is_true if result is None else w.choose(condition, is_true, result)
    assert result is not None
    return result


def as_element(g: Merger, x: Any, dtype: DType) -> Value:
    """What an assignment to an array of the dtype makes of a number."""
    if not is_number(x):
        raise Unsupported("it stores something that is no number in an array")
    result: Value = for_each_type(
        g, lambda x: Scalar(Kind(dtype), numpy_scalars.fitted(g.w, x, dtype)), [x]
    ).value
    return result


def as_index(g: Merger, x: Any) -> Value:
    def index(each: Any) -> Scalar:
        if type(each) is not Scalar or each.kind.dtype not in dtypes.INTEGERS:
            raise Unsupported("it has an index or a size that is no integer")
        return Scalar(Kind(INDEX), numpy_scalars.fitted(g.w, each, INDEX))

    result: Value = for_each_type(g, index, [x]).value
    return result


def extreme(g: Merger, function: Any, best: Any, other: Any) -> Any:
    """One step of Python's `min` or `max`, which keeps the first of equal numbers."""
    is_index = all(type(x) is Scalar and x.value.is_index and x.kind == best.kind for x in (best, other))
    if is_index:
        return Scalar(best.kind, (g.w.lesser if function is min else g.w.greater)(best.value, other.value))
    wins = call(g, operator.lt if function is min else operator.gt, [other, best], {})
    return g.chosen(truth(g, wins), other, best)
