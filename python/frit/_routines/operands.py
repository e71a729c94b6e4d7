"""Turning the user's arguments into arrays, shapes and options, in a routine."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from frit._base import dtypes
from frit._base.types import DType
from frit._routines import indexing, scalars
from frit._routines.ir import BOOL, Value
from frit._routines.merging import Merger
from frit._routines.table import implements
from frit._routines.values import (
    PYTHON_INT,
    Deferred,
    Either,
    Kind,
    NativeArray,
    Scalar,
)
from frit._routines.writer import Unsupported


def as_option(x: Any) -> Any:
    """An argument that has to be known now."""
    if type(x) is Scalar and x.value.known is not None:
        return x.value.known
    if type(x) is tuple:
        return tuple(map(as_option, x))
    if isinstance(x, Scalar | Either | NativeArray):
        raise Unsupported("an axis or another option changes with the trip")
    return x


def as_array(g: Merger, x: Any) -> NativeArray:
    """As `np.asarray`."""
    x = scalars.narrowed(g, x, Scalar if scalars.is_number(x) else NativeArray)
    return x if isinstance(x, NativeArray) else made_from(g, x)


def as_operand(g: Merger, x: Any) -> Any:
    return x if x is None or scalars.is_number(x) else as_array(g, x)


def as_number(value: Value, bound: Any = None) -> Any:
    return Scalar(PYTHON_INT, value, size=bound) if value.known is None else value.known


def as_dtype(dtype: Any, default: DType) -> DType:
    try:
        found = default if dtype is None else np.dtype(as_option(dtype))
    except TypeError:
        found = np.dtype(object)
    if found not in dtypes.ALL:
        raise Unsupported(f"it makes an array of {found}")
    return found


def only_element(g: Merger, x: Any, rank: int | None = None) -> Any:
    array = as_array(g, x)
    if (rank is not None and len(array.shape) != rank) or any(extent.known != 1 for extent in array.shape):
        raise Unsupported("it takes an array for a number")
    return Scalar(Kind(array.dtype), g.w.take(array).element((g.w.constant(0),) * len(array.shape)))


@implements(np.shape)
def shape_of(g: Merger, x: Any) -> tuple[Any, ...]:
    return (
        () if scalars.is_number(x) else tuple(map(as_number, (array := as_array(g, x)).shape, array.bounds))
    )


@implements(np.ndim)
def rank_of(g: Merger, x: Any) -> int:
    return len(shape_of(g, x))


def dtype_of(g: Merger, x: Any) -> DType:
    found: set[Any] = {
        each.kind.dtype if type(each) is Scalar else getattr(each, "dtype", None) for _, each in g.options(x)
    } - {None}
    if len(found) != 1:
        raise Unsupported("a dtype depends on the way taken")
    return found.pop()  # type: ignore[no-any-return]


def made_from(g: Merger, items: Any, dtype: Any = None) -> NativeArray:
    """As `np.array`, for a number or for nested lists of numbers and arrays."""
    w, extents, leaves = g.w, [], [items]
    while leaves and isinstance(leaves[0], list | tuple):
        extents.append(len(leaves[0]))
        if any(not isinstance(each, list | tuple) or len(each) != extents[-1] for each in leaves):
            raise Unsupported("it makes an array of lists of different lengths")
        leaves = [leaf for each in leaves for leaf in each]
    if (
        not all(scalars.is_number(x) or isinstance(x, NativeArray) for x in leaves)
        or len({rank_of(g, x) for x in leaves}) != 1
    ):
        raise Unsupported("it makes an array of something other than numbers")
    options = [
        {
            each.kind.dtype if type(each) is Scalar else each.dtype
            for _, each in g.options(scalars.narrowed(g, x, Scalar))
        }
        for x in leaves
    ]
    common, *others = functools.reduce(
        lambda left, right: {dtypes.promote([a, b]) for a in left for b in right}, options
    )
    if dtype is None and others:
        raise Unsupported("the dtype of an array depends on the way taken")
    inner = leaves[0] if isinstance(leaves[0], NativeArray) else Deferred(BOOL, (), (), lambda _: w.true, [])
    view = w.temporary(
        as_dtype(dtype, common), (*map(w.constant, extents), *inner.shape), (*extents, *inner.bounds)
    )
    for place, leaf in zip(np.ndindex(*extents), leaves, strict=True):
        for a, b in zip(getattr(leaf, "shape", ()), inner.shape, strict=True):
            w.fail_if(w.differs(a, b))
        indexing.assign(g, view, (*map(w.scalar, place), ...), leaf)
    return view
