"""Operators, ufuncs and conversions in a routine, on numbers and on arrays."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from frit._base import dtypes
from frit._ops import elementwise, nn
from frit._routines import indexing, python_scalars, scalars
from frit._routines.ir import Value
from frit._routines.merging import Merger
from frit._routines.operands import (
    as_array,
    as_operand,
    as_option,
    only_element,
)
from frit._routines.table import FUNCTIONS, METHODS, Function, implements
from frit._routines.values import (
    PYTHON_BOOL,
    Deferred,
    Either,
    Indices,
    Kind,
    NativeArray,
    Scalar,
)
from frit._routines.writer import Unsupported

_IN_PLACE = {
    getattr(operator, f"i{name.strip('_')}"): getattr(operator, name)
    for name in [
        "add",
        "sub",
        "mul",
        "truediv",
        "floordiv",
        "mod",
        "pow",
        "and_",
        "or_",
        "xor",
        "lshift",
        "rshift",
    ]
}
#: Besides operators and ufuncs, these work element by element on so many operands. The rest are options.
_ELEMENTWISE = {np.where: 3, np.clip: 3, np.round: 1, np.nan_to_num: 1, np.isclose: 2, np.sinc: 1}
_ELEMENTWISE |= dict.fromkeys((nn.erf, nn.gelu, nn.rsqrt, nn.sigmoid, nn.silu), 1)


def _mapped(g: Merger, compute: Function, args: list[Any]) -> Any:
    """Applies a function of scalars to the elements of those of the operands that are arrays."""
    w = g.w
    taken = {id(x): x for x in args if isinstance(x, NativeArray)}
    shape = indexing.broadcast(w, [(), *(x.shape for x in taken.values())])
    sources = {key: indexing.taken_for(w, x, shape) for key, x in taken.items()}

    def scalar(at: Indices) -> Any:
        elements = {key: Scalar(Kind(x.dtype), indexing.stretched(w, x, at)) for key, x in sources.items()}
        return compute(*(elements.get(id(x), x) for x in args))

    def element(at: Indices) -> Value:
        if type(result := scalar(at)) is not Scalar:
            raise Unsupported("the dtype of an array depends on the way taken")
        return result.value

    if not shape:
        return scalar(())
    sizes = [
        [x.bounds[axis] for x in sources.values() if len(x.shape) >= -axis and x.shape[axis].known != 1]
        for axis in range(-len(shape), 0)
    ]
    bounds = tuple(None if any(size is None for size in each) else (each or [1])[0] for each in sizes)
    reads = [
        (view, flag and not indexing.is_stretched(x.shape, shape))
        for x in sources.values()
        for view, flag in x.reads
    ]
    return w.defer(Deferred(w.dtype_of(element, len(shape)), shape, bounds, element, reads))


def call(function: Any, count: int, g: Merger, /, *args: Any, out: Any = None, **kwargs: Any) -> Any:
    if isinstance(function, np.ufunc) and len(args) == count + 1 and out is None:
        *args, out = args  # type: ignore[assignment]
    if len(args) < count and function is not np.clip:
        raise Unsupported(f"it calls {function.__name__} with these arguments")
    given, options = [as_operand(g, x) for x in args[:count]], as_option(tuple(args[count:]))
    kwargs = {name: as_option(x) for name, x in kwargs.items()}
    if function is np.nan_to_num and not (*options, kwargs.get("copy", True))[0]:
        raise Unsupported("it calls nan_to_num without a copy")
    is_array = [isinstance(x, NativeArray) for x in (*given, *options)]
    result = _mapped(g, lambda *xs: scalars.call(g, function, [*xs, *options], kwargs, is_array), given)
    if function is np.where and scalars.is_number(result):
        return scalars.for_each_type(g, lambda x: Scalar(x.kind._replace(is_array=True), x.value), [result])
    return (
        result if out is None else _stored(g, out[0] if type(out) is tuple and len(out) == 1 else out, result)
    )


def _stored(g: Merger, target: Any, result: Any) -> Any:
    if scalars.is_number(target) or isinstance(target, list | tuple):
        raise Unsupported("its `out` is no array")
    array, result = as_array(g, target), as_array(g, result)
    if not dtypes.is_same_kind_cast(result.dtype, array.dtype) or len(result.shape) > len(array.shape):
        raise Unsupported(f"it stores a {result.dtype} result in an array of {array.dtype}")
    indexing.fill(g, g.w.in_memory(array), result)
    return target


def _augmented(function: Any, g: Merger, /, target: Any, other: Any) -> Any:
    if scalars.is_number(target):
        if any(type(x) is Scalar and x.kind.is_array for _, x in g.options(target)):
            raise Unsupported("it updates in place the array without axes that np.where gives")
        return call(function, 2, g, target, other)
    if isinstance(target, list | tuple):
        raise Unsupported("it extends a list or a tuple")
    array = g.w.in_memory(as_array(g, target))
    _stored(g, array, call(function, 2, g, array, other))
    return target


def _converted(function: Any, g: Merger, /, *args: Any) -> Any:
    if function in (bool, operator.truth, operator.not_) and type(args[0]) is Either:
        args = (Scalar(PYTHON_BOOL, scalars.truth(g, args[0])),)
    if function is round and len(args) == 2 and type(args[0]) is Scalar and not args[0].kind.is_python:
        return call(np.round, 1, g, *args)
    numbers = [x if scalars.is_number(x) else only_element(g, x, rank=0) for x in args]
    return scalars.call(g, function, numbers, {})


@implements(method="item")
def _item(g: Merger, x: Any) -> Any:
    def item(each: Scalar) -> Any:
        number = scalars.call(g, Kind(each.kind.dtype, is_python=True).type, [each], {})
        return Scalar(number.kind, g.w.pure("stop", number.kind.dtype, number.value))

    return scalars.for_each_type(g, item, [x if scalars.is_number(x) else only_element(g, x)])


def stop_gradient(g: Merger, x: Any) -> Any:
    def stopped(each: Scalar) -> Scalar:
        return Scalar(each.kind, g.w.pure("stop", each.kind.dtype, each.value))

    return _mapped(g, lambda each: scalars.for_each_type(g, stopped, [each]), [as_operand(g, x)])


@implements(nn.relu)
def _relu(g: Merger, x: Any) -> Any:
    """Its gradient at zero is zero, where that of `maximum` is a half."""
    x = g.w.in_memory(x) if isinstance(x, NativeArray) else x
    zero = g.w.scalar(0)
    return call(elementwise.where, 3, g, call(operator.le, 2, g, x, zero), zero, x)


@implements(divmod)
def _divmod(g: Merger, a: Any, b: Any) -> tuple[Any, Any]:
    g.w.settle()
    return call(operator.floordiv, 2, g, a, b), call(operator.mod, 2, g, a, b)


def _extreme(function: Any, g: Merger, /, first: Any, *others: Any) -> Any:
    items = [first, *others] if others else first
    if not isinstance(items, list | tuple) or not items or not all(map(scalars.is_number, items)):
        raise Unsupported(f"it calls Python's {function.__name__} on something other than numbers")
    return functools.reduce(functools.partial(scalars.extreme, g, function), items)


FUNCTIONS |= {f: functools.partial(call, f, 2) for f in scalars.BINARY_OPERATORS}
FUNCTIONS |= {f: functools.partial(call, f, 1) for f in scalars.UNARY_OPERATORS}
FUNCTIONS |= {f: functools.partial(call, f, count) for f, count in _ELEMENTWISE.items()}
FUNCTIONS |= {f: functools.partial(_augmented, plain) for f, plain in _IN_PLACE.items()}
FUNCTIONS |= {f: functools.partial(_converted, f) for f in python_scalars.CONVERTING}
FUNCTIONS |= {f: functools.partial(_extreme, f) for f in (min, max)}
FUNCTIONS |= {abs: FUNCTIONS[operator.abs], pow: FUNCTIONS[operator.pow]}
OPERATORS = frozenset({*scalars.BINARY_OPERATORS, *_IN_PLACE, operator.matmul, divmod, pow})
METHODS |= {"clip": FUNCTIONS[np.clip], "round": FUNCTIONS[np.round]}
