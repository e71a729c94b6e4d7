"""NumPy's reductions that leave elements out, and others that are made of the plain ones."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from frit import _errors
from frit._base import checks, dtypes
from frit._base.types import ArrayLike, ArrayResult, DType, DTypeLike, Function, Ints, Shape
from frit._calls.eager import named_operation, operation
from frit._ops import elements, reductions, views
from frit._ops.elementwise import isnan, maximum, minimum, multiply, sqrt, where as choose
from frit._tracing import operands, tracers
from frit._tracing.tracers import Tracer


def bound(dtype: DType, *, lowest: bool) -> np.generic:
    """The lowest or the highest value of the dtype, which for a float is an infinity."""
    if dtype in dtypes.INTEGERS:
        limits: tuple[float, float] = np.iinfo(dtype).min, np.iinfo(dtype).max
    else:
        limits = (False, True) if dtype == dtypes.bool_ else (-math.inf, math.inf)
    scalar: np.generic = dtype.type(limits[0] if lowest else limits[1])
    return scalar


def _included(op: str, x: Tracer, where: ArrayLike, *, skips_nan: bool = False) -> Any:
    """A mask in the shape of `x`, or None if every element counts."""
    mask = None
    if where is not True:
        mask = views.broadcast_to(operands.traced(op, where, dtypes.bool_), x.shape)
        if mask.dtype != dtypes.bool_:
            raise _errors.TypeError(f"{op}: where= must hold bools, not {mask.dtype}")
    if skips_nan and x.dtype in dtypes.FLOATS:
        return ~isnan(x) if mask is None else mask & ~isnan(x)
    return mask


def _filled(x: Any, mask: Any, fill: ArrayLike) -> Any:
    return x if mask is None else choose(mask, x, _in_dtype(fill, x.dtype))


def _in_dtype(x: ArrayLike, dtype: DType) -> Tracer:
    elements.check_fit("initial", x, dtype)
    scalar = Tracer(operands.cast("initial", operands.operand("initial", x), dtype))
    if scalar.shape:
        raise _errors.ValueError(f"initial must be a scalar, not of shape {scalar.shape}")
    return scalar


def _accumulation(op: str, reduce: Function, combine: np.ufunc, *, skips_nan: bool = False) -> Function:
    def function(
        a: ArrayLike,
        axis: Ints | None = None,
        dtype: DTypeLike = None,
        keepdims: bool = False,
        initial: ArrayLike = None,
        where: ArrayLike = True,
    ) -> ArrayResult:
        x = operands.traced(op, a)
        terms = _filled(x, _included(op, x, where, skips_nan=skips_nan), combine.identity)
        total = reduce(terms, axis, dtype=dtype, keepdims=keepdims)
        return total if initial is None else combine(_in_dtype(initial, total.dtype), total)

    return named_operation(op, function)


def _test(op: str, reduce: Function, neutral: bool) -> Function:
    def function(
        a: ArrayLike, axis: Ints | None = None, keepdims: bool = False, where: ArrayLike = True
    ) -> ArrayResult:
        x = operands.traced(op, a)
        return reduce(_filled(x, _included(op, x, where), neutral), axis, keepdims=keepdims)

    return named_operation(op, function)


def _extreme(op: str, reduce: Function, combine: Function) -> Function:
    def function(
        a: ArrayLike,
        axis: Ints | None = None,
        keepdims: bool = False,
        initial: ArrayLike = None,
        where: ArrayLike = True,
    ) -> ArrayResult:
        x = operands.traced(op, a)
        mask = _included(op, x, where)
        if initial is None:
            if mask is not None:
                raise _errors.ValueError(f"{op}: where= needs initial=, for when it leaves nothing")
            return reduce(x, axis, keepdims=keepdims)
        start = _in_dtype(initial, x.dtype)
        if not x.size:
            return operands.copy_of(views.broadcast_to(start, x.any(axis, keepdims=keepdims).shape))[()]
        neutral = bound(x.dtype, lowest=combine is maximum)
        return combine(start, reduce(_filled(x, mask, neutral), axis, keepdims=keepdims))

    return named_operation(op, function)


def _float_dtypes(op: str, x: Tracer, dtype: DTypeLike) -> tuple[DType, DType]:
    """The dtype of a mean's result, and the dtype of at least 32 bits in which it is computed."""
    result = dtypes.as_dtype_or(op, dtype, dtypes.of_mean(x.dtype))
    if result not in dtypes.FLOATS:
        raise _errors.unsupported(f"{op} with dtype={result}", "use a float dtype, and astype on the result")
    return result, dtypes.promote([result, dtypes.float32])


def _masked_mean(x: Any, mask: Any, axis: Ints | None, keepdims: bool) -> Any:
    return (_filled(x, mask, 0).sum(axis, keepdims=keepdims) / mask.sum(axis, keepdims=keepdims)).astype(
        x.dtype
    )


def _mean(op: str, *, skips_nan: bool = False) -> Function:
    def function(
        a: ArrayLike,
        axis: Ints | None = None,
        dtype: DTypeLike = None,
        keepdims: bool = False,
        where: ArrayLike = True,
    ) -> ArrayResult:
        x = operands.traced(op, a)
        result, work = _float_dtypes(op, x, dtype)
        if (mask := _included(op, x, where, skips_nan=skips_nan)) is None:
            return reductions.mean(x, axis, dtype=dtype, keepdims=keepdims)
        return _masked_mean(x.astype(work), mask, axis, keepdims).astype(result)

    return named_operation(op, function)


def _spread(op: str, plain: Function, *, skips_nan: bool = False) -> Function:
    def function(
        a: ArrayLike,
        axis: Ints | None = None,
        dtype: DTypeLike = None,
        ddof: float = 0,
        keepdims: bool = False,
        where: ArrayLike = True,
        correction: float | None = None,
    ) -> ArrayResult:
        if correction is not None and ddof != 0:
            raise _errors.ValueError(f"{op}: ddof and correction mean the same; pass only one")
        fewer = checks.as_float(op, "ddof", ddof if correction is None else correction)
        x: Any = operands.traced(op, a)
        result, work = _float_dtypes(op, x, dtype)
        if (mask := _included(op, x, where, skips_nan=skips_nan)) is None:
            return plain(x, axis, correction=fewer, dtype=dtype, keepdims=keepdims)
        deviations = _filled(x.astype(work) - _masked_mean(x.astype(work), mask, axis, True), mask, 0)
        freedom = maximum(mask.sum(axis, keepdims=keepdims) - fewer, 0)
        variance = (deviations * deviations).sum(axis, keepdims=keepdims) / freedom
        if skips_nan and x.dtype in dtypes.FLOATS:
            variance = choose(freedom > 0, variance, math.nan)
        return (_root(sqrt, variance.astype(work)) if plain is reductions.std else variance).astype(result)

    return named_operation(op, function)


def _nan_extreme(op: str, reduce: Function, *, lowest: bool, is_place: bool = False) -> Function:
    def function(a: ArrayLike, axis: Ints | None = None, keepdims: bool = False) -> ArrayResult:
        x = operands.traced(op, a)
        mask = _included(op, x, True, skips_nan=True)
        result = reduce(_filled(x, mask, bound(x.dtype, lowest=lowest)), axis, keepdims=keepdims)
        if mask is None:
            return result
        has_number = mask.any(axis, keepdims=keepdims)
        if not is_place:
            return Tracer(tracers.value_of(_filled(result, has_number, math.nan)))
        tracers.raise_if(~has_number.all(), _errors.ValueError, f"{op}: a slice holds nothing but NaN")
        return result

    return named_operation(op, function)


sum: Function = _accumulation("sum", reductions.sum, np.add)
prod: Function = _accumulation("prod", reductions.prod, np.multiply)
any: Function = _test("any", reductions.any, False)
all: Function = _test("all", reductions.all, True)
min: Function = _extreme("min", reductions.min, minimum)
max: Function = _extreme("max", reductions.max, maximum)
mean: Function = _mean("mean")
var: Function = _spread("var", reductions.var)
std: Function = _spread("std", reductions.std)

nansum: Function = _accumulation("nansum", reductions.sum, np.add, skips_nan=True)
nanprod: Function = _accumulation("nanprod", reductions.prod, np.multiply, skips_nan=True)
nanmean: Function = _mean("nanmean", skips_nan=True)
nanvar: Function = _spread("nanvar", reductions.var, skips_nan=True)
nanstd: Function = _spread("nanstd", reductions.std, skips_nan=True)
nanmin: Function = _nan_extreme("nanmin", reductions.min, lowest=False)
nanmax: Function = _nan_extreme("nanmax", reductions.max, lowest=True)
nanargmin: Function = _nan_extreme("nanargmin", reductions.argmin, lowest=False, is_place=True)
nanargmax: Function = _nan_extreme("nanargmax", reductions.argmax, lowest=True, is_place=True)


@operation
def count_nonzero(x: ArrayLike, /, axis: Ints | None = None, *, keepdims: bool = False) -> ArrayResult:
    """How many elements are not zero, as int64."""
    return reductions.sum(operands.traced("count_nonzero", x).astype(bool), axis, keepdims=keepdims)


@operation
def ptp(a: ArrayLike, axis: Ints | None = None, keepdims: bool = False) -> ArrayResult:
    return reductions.max(a, axis, keepdims=keepdims) - reductions.min(a, axis, keepdims=keepdims)


def _weights_for(x: Tracer, weights: Tracer, axis: Ints | None) -> Any:
    if weights.shape == x.shape:
        return weights
    if axis is None:
        raise _errors.TypeError(f"average: weights of shape {weights.shape} for {x.shape} need an axis")
    axes = checks.as_axes("average", axis, x.ndim)
    if weights.shape != tuple(x.shape[each] for each in axes):
        raise _errors.ShapeError(
            f"average: weights of shape {weights.shape} do not fit axis {axis} of {x.shape}"
        )
    in_order = weights.transpose(sorted(range(len(axes)), key=axes.__getitem__))
    return in_order.reshape([extent if each in axes else 1 for each, extent in enumerate(x.shape)])


@operation
def average(
    a: ArrayLike,
    axis: Ints | None = None,
    weights: ArrayLike = None,
    returned: bool = False,
    keepdims: bool = False,
) -> ArrayResult:
    x = operands.traced("average", a)
    if weights is None:
        result = reductions.mean(x, axis, keepdims=keepdims)
        count = math.prod(x.shape[each] for each in checks.as_axes("average", axis, x.ndim))
        total: Any = _in_dtype(count, result.dtype)
    else:
        factors = _weights_for(x, operands.traced("average", weights), axis)
        dtype = dtypes.promote([dtypes.of_mean(x.dtype), factors.dtype])
        total = factors.sum(axis, dtype=dtype, keepdims=keepdims)
        tracers.raise_if((total == 0).any(), _errors.ZeroDivisionError, "average: the weights sum to zero")
        result = multiply(x, factors, dtype=dtype).sum(axis, keepdims=keepdims) / total
    return (result, operands.copy_of(views.broadcast_to(total, result.shape))[()]) if returned else result


def _magnitudes(x: ArrayLike) -> Any:
    array = operands.traced("norm", x)
    return abs(array if array.dtype in dtypes.FLOATS else array.astype(np.float64))


def _root(root: Function, total: ArrayResult) -> ArrayResult:
    """`root(total)`, but with a gradient of 0 at 0, where the root's own slope is infinite."""
    return choose(total == 0, 0, root(total))


@operation
def vector_norm(
    x: ArrayLike, axis: Ints | None = None, keepdims: bool = False, ord: float = 2
) -> ArrayResult:
    if isinstance(ord, str):
        raise _errors.ValueError(f"norm: ord={ord!r} is not an order for vectors")
    sizes = _magnitudes(x)
    if ord == math.inf:
        return max(sizes, axis, keepdims, 0)
    if ord == -math.inf:
        return sizes.min(axis, keepdims=keepdims)
    if ord in (0, 1):
        return (sizes if ord == 1 else (sizes != 0).astype(sizes.dtype)).sum(axis, keepdims=keepdims)
    if ord == 2:
        return _root(sqrt, (sizes * sizes).sum(axis, keepdims=keepdims))
    power = checks.as_float("norm", "ord", ord)
    terms = sizes**power
    if power < 1:  # The slope at a zero is infinite, and the gradient there is to be 0.
        terms = choose(sizes == 0, 0 if power > 0 else math.inf, terms)
    total, exponent = terms.sum(axis, keepdims=keepdims), 1 / sizes.dtype.type(power)
    return _root(lambda x: x**exponent, total) if power > 1 else total**exponent


def _matrix_norm(x: Tracer, axes: Shape, keepdims: bool, ord: Any) -> ArrayResult:
    if ord in (None, "fro", "f"):
        return vector_norm(x, axes, keepdims)
    if ord in (2, -2, "nuc"):
        raise _errors.unsupported(f"norm: ord={ord!r}, which needs singular values,", "compute it with NumPy")
    if ord not in (1, -1, math.inf, -math.inf):
        raise _errors.ValueError(f"norm: ord={ord!r} is not an order for matrices")
    sums = _magnitudes(x).sum(axes[0] if abs(ord) == 1 else axes[1], keepdims=True)
    return vector_norm(sums, axes, keepdims, math.copysign(math.inf, ord))


@operation
def matrix_norm(x: ArrayLike, keepdims: bool = False, ord: Any = "fro") -> ArrayResult:
    return norm(x, ord, (-2, -1), keepdims)


@operation
def norm(x: ArrayLike, ord: Any = None, axis: Ints | None = None, keepdims: bool = False) -> ArrayResult:
    array = operands.traced("norm", x)
    axes = checks.as_axes("norm", axis, array.ndim)
    if len(axes) == 1 or (axis is None and ord is None):
        return vector_norm(array, axes, keepdims, 2 if ord is None else ord)
    if len(axes) != 2:
        raise _errors.ValueError(f"norm: needs one or two axes, not {len(axes)}")
    return _matrix_norm(array, axes, keepdims, ord)
