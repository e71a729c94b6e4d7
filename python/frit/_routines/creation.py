"""New arrays in a routine."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from frit._ops import conversion, creation
from frit._routines import indexing, scalars
from frit._routines.ir import DOUBLE, INDEX
from frit._routines.merging import Merger
from frit._routines.operands import (
    as_array,
    as_dtype,
    dtype_of,
    made_from,
    only_element,
    shape_of,
)
from frit._routines.table import METHODS, implements
from frit._routines.values import (
    Deferred,
    Indices,
    NativeArray,
)
from frit._routines.writer import Unsupported


def _extents(g: Merger, shape: Any) -> tuple[Indices, tuple[Any, ...]]:
    sizes = [
        g.w.scalar(x) if type(x) is int else x
        for x in (shape if isinstance(shape, tuple | list) else (shape,))
    ]
    extents = tuple(scalars.as_index(g, size) for size in sizes)
    for extent in extents:
        g.w.fail_if(g.w.below(extent, g.w.constant(0)))
    return extents, tuple(getattr(size, "size", None) for size in sizes)


@implements(np.full, creation.full)
def _full(g: Merger, shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    dtype = as_dtype(dtype, dtype_of(g, fill_value))
    number = scalars.as_element(g, fill_value, dtype)
    return g.w.defer(Deferred(dtype, *_extents(g, shape), lambda _: number, []))


@implements(np.full_like, creation.full_like)
def _full_like(
    g: Merger, a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None, order: str = "K"
) -> Any:
    if order not in ("C", "K"):
        raise Unsupported("it makes an array in another order than row-major")
    return _full(g, shape_of(g, a) if shape is None else shape, fill_value, as_dtype(dtype, dtype_of(g, a)))


def _filled(number: int, g: Merger, /, shape: Any, dtype: Any = None) -> Any:
    return _full(g, shape, g.w.scalar(number), as_dtype(dtype, DOUBLE))


def _filled_like(number: int, g: Merger, /, a: Any, dtype: Any = None, **options: Any) -> Any:
    return _full_like(g, a, g.w.scalar(number), dtype, **options)


@implements(np.arange)
def _range(g: Merger, *args: Any, dtype: Any = None) -> Any:
    w, (start, step, length) = g.w, indexing.range_of(g, args)
    count, result = w.greater(length, w.constant(0)), as_dtype(dtype, INDEX)
    if any(dtype_of(g, x) != INDEX for x in args) or result not in (INDEX, DOUBLE):
        raise Unsupported("it calls arange with narrow numbers")
    return w.defer(
        Deferred(
            result,
            (count,),
            (count.known,),
            lambda at: w.cast(w.add(start, w.multiply(step, at[0])), result),
            [],
        )
    )


@implements(np.array, np.copy, method="copy")
def _copy(g: Merger, x: Any, dtype: Any = None) -> Any:
    if not isinstance(x, NativeArray):
        return made_from(g, x, dtype)
    source, result = g.w.take(x), as_dtype(dtype, x.dtype)
    return g.w.defer(
        Deferred(result, x.shape, x.bounds, lambda at: g.w.cast(source.element(at), result), source.reads)
    )


@implements(np.asarray, conversion.asarray)
def _asarray(g: Merger, x: Any, dtype: Any = None) -> Any:
    return x if isinstance(x, NativeArray) and as_dtype(dtype, x.dtype) == x.dtype else _copy(g, x, dtype)


@implements(np.astype, conversion.astype, method="astype")
def _astype(g: Merger, x: Any, dtype: Any) -> Any:
    result = _copy(g, x if isinstance(x, NativeArray) else made_from(g, x), as_dtype(dtype, DOUBLE))
    return only_element(g, result) if scalars.is_number(x) else result


METHODS["copy"] = lambda g, x: x if scalars.is_number(x) else _copy(g, as_array(g, x))
for _name, _fill_value in {"empty": 0, "zeros": 0, "ones": 1}.items():
    implements(getattr(np, _name), getattr(creation, _name))(functools.partial(_filled, _fill_value))
    implements(getattr(np, f"{_name}_like"), getattr(creation, f"{_name}_like"))(
        functools.partial(_filled_like, _fill_value)
    )
