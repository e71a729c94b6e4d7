"""Indexing, views, reductions and products in a routine, and the search for any function in its table."""

from __future__ import annotations

import functools
import itertools
import operator
from typing import Any

import numpy as np

from frit._base import dtypes
from frit._calls.eager import Operation
from frit._interop import numpy_calls
from frit._ops import (
    contractions,
    elementwise as frits_elementwise,
    reductions as frits_reductions,
)
from frit._routines import creation, elementwise, indexing, python_scalars, reductions, scalars  # noqa: F401 (It registers its functions.)
from frit._routines.ir import DOUBLE, INDEX, Value
from frit._routines.merging import Merger
from frit._routines.operands import (
    as_array,
    as_dtype,
    as_number,
    as_operand,
    as_option,
    dtype_of,
    made_from,
    rank_of,
    shape_of,
)
from frit._routines.table import ATTRIBUTES, FUNCTIONS, METHODS, Function, implements
from frit._routines.values import Deferred, Either, Indices, NativeArray, Scalar
from frit._routines.writer import Unsupported


def _key(g: Merger, key: Any) -> Any:
    if type(key) is tuple:
        return tuple(as_array(g, item) if isinstance(item, list | tuple) else item for item in key)
    return as_array(g, key) if type(key) is list else key


@implements(operator.getitem)
def _get_item(g: Merger, x: Any, key: Any) -> Any:
    return indexing.select(g, as_array(g, x), _key(g, key))


@implements(operator.setitem)
def _set_item(g: Merger, x: Any, key: Any, value: Any) -> None:
    if scalars.is_number(x) or isinstance(x, list | tuple | dict):
        raise Unsupported("it stores into a list or a dict at a place that changes")
    dtype = as_array(g, x).dtype
    value = made_from(g, value, dtype) if isinstance(value, list | tuple) else as_operand(g, value)
    indexing.assign(g, as_array(g, x), _key(g, key), value)


@implements(method="fill")
def _fill(g: Merger, x: Any, value: Any) -> None:
    if not scalars.is_number(value):
        raise Unsupported("it fills an array with something other than a number")
    _set_item(g, x, ..., value)


@implements(np.transpose, method="transpose")
def _transpose(g: Merger, x: Any) -> Any:
    return indexing.permuted(g.w.in_memory(array := as_array(g, x)), range(len(array.shape))[::-1])


@implements(np.flip)
def _flip(g: Merger, x: Any) -> Any:
    return _get_item(g, array := as_array(g, x), (slice(None, None, g.w.scalar(-1)),) * len(array.shape))


@implements(np.roll)
def _roll(g: Merger, a: Any, shift: Any, axis: Any = None) -> Any:
    w, array, axis = g.w, as_array(g, a), as_option(axis)
    rank = len(array.shape)
    axis = 0 if axis is None and rank == 1 else axis
    if type(axis) is not int or not -rank <= axis < rank or not scalars.is_number(shift):
        raise Unsupported("it rolls an array along several axes")
    view, axis, extent = w.in_memory(array), axis % rank, array.shape[axis]
    places = w.apply("remainder", INDEX, scalars.as_index(g, shift), w.greater(extent, w.constant(1)))

    def element(at: Indices) -> Value:
        place = w.subtract(at[axis], places)
        place = w.choose(w.below(place, w.constant(0)), w.add(place, extent), place)
        return w.load(view, (*at[:axis], place, *at[axis + 1 :]))

    return w.defer(Deferred(view.dtype, view.shape, view.bounds, element, [(view, False)]))


@implements(np.result_type)
def _result_type(g: Merger, *args: Any) -> Any:
    def kind(x: Any) -> Any:
        if type(x) is not Scalar:
            return x.dtype if isinstance(x, NativeArray) else as_dtype(x, DOUBLE)
        return x.kind.promoted

    choices = (x.options if type(x) is Either else [(None, x)] for x in args)
    found = {dtypes.promote(kind(x) for _, x in each) for each in itertools.product(*choices)}
    if len(found) != 1:
        raise Unsupported("a dtype depends on the way taken")
    return found.pop()


@implements(np.size)
def _size(g: Merger, x: Any) -> Any:
    return 1 if scalars.is_number(x) else as_number(g.w.product(as_array(g, x).shape))


@implements(len)
def _length(g: Merger, x: Any) -> Any:
    if not (shape := shape_of(g, x)):
        raise Unsupported("it takes the length of a number")
    return shape[0]


ATTRIBUTES |= {"shape": shape_of, "ndim": rank_of, "size": _size, "dtype": dtype_of, "real": lambda _, x: x}
ATTRIBUTES["T"] = lambda g, x: x if scalars.is_number(x) else _transpose(g, x)


def _reduced(name: str, g: Merger, /, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return reductions.reduce(name, g, as_array(g, a), as_option(axis), keepdims=as_option(keepdims))


@implements(np.linalg.norm)
def _norm(g: Merger, x: Any, *, axis: Any = None, keepdims: Any = False) -> Any:
    return _reduced("norm", g, x, axis, keepdims=keepdims)


@implements(operator.matmul, np.matmul, np.dot, contractions.matmul, method="dot")
def _product(g: Merger, a: Any, b: Any) -> Any:
    if a is b:
        a = b = g.w.in_memory(as_array(g, a))
    return reductions.product(g, as_array(g, a), as_array(g, b))


@implements(np.outer)
def _outer(g: Merger, a: Any, b: Any) -> Any:
    if (rank_of(g, a), rank_of(g, b)) != (1, 1):
        raise Unsupported("it has an outer product of more than vectors")
    return elementwise.call(
        operator.mul, 2, g, _get_item(g, a, (slice(None), None)), g.w.in_memory(as_array(g, b))
    )


for _name in reductions.REDUCTIONS.keys() - {"norm"}:
    _ours = functools.partial(_reduced, _name)
    implements(*(getattr(module, _name) for module in (np, frits_reductions) if hasattr(module, _name)))(
        _ours
    )
    METHODS |= {_name: _ours} if hasattr(np.ndarray, _name) else {}
FUNCTIONS |= {np.amin: METHODS["min"], np.amax: METHODS["max"]}


def _as_type(kind: type, g: Merger, /, *args: Any) -> Any:
    is_itself = (
        len(args) == 1 and isinstance(args[0], NativeArray) and args[0].shape and args[0].dtype == kind
    )
    return args[0] if is_itself else elementwise.call(kind, 1, g, *args)


def find(function: Any) -> Function | None:
    if isinstance(function, np.ufunc) and function.signature is None and function.nout == 1:
        return (
            functools.partial(elementwise.call, function, function.nin)
            if numpy_calls.is_elementwise(function)
            else None
        )
    if isinstance(function, type) and dtypes.is_scalar_type(function):
        return functools.partial(_as_type, function)
    policy = getattr(function, "_policy", None)
    if isinstance(policy, Operation) and policy.function.__module__ == frits_elementwise.__name__:
        return functools.partial(elementwise.call, function, len(policy.positional))
    return FUNCTIONS.get(function)
