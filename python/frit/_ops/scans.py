"""Running totals along an axis."""

from __future__ import annotations

import numpy as np

from frit import _core, _errors
from frit._base import checks, dtypes
from frit._base.types import ArrayLike, ArrayResult, DType, DTypeLike, Function, Ints
from frit._calls.eager import named_operation, operation
from frit._core import Combine
from frit._ops import joining, statistics, views
from frit._ops.elementwise import isnan, where
from frit._tracing import operands, tracers
from frit._tracing.tracers import Tracer

#: The ufuncs that have `accumulate`, `reduceat` and `at`.
COMBINING: dict[np.ufunc, Combine] = {
    np.add: Combine.add,
    np.bitwise_and: Combine.bitwise_and,
    np.bitwise_or: Combine.bitwise_or,
    np.bitwise_xor: Combine.bitwise_xor,
    np.logical_and: Combine.bitwise_and,
    np.logical_or: Combine.bitwise_or,
    np.logical_xor: Combine.bitwise_xor,
    np.maximum: Combine.maximum,
    np.minimum: Combine.minimum,
    np.multiply: Combine.multiply,
}
#: These have `accumulate` too, as the ufunc that does not skip NaN.
SKIPPING_NAN: dict[np.ufunc, np.ufunc] = {np.fmax: np.maximum, np.fmin: np.minimum}
LOGICAL = (np.logical_and, np.logical_or, np.logical_xor)


def identity(ufunc: np.ufunc, dtype: DType) -> np.generic:
    """The second operand with which the ufunc gives back its first."""
    if ufunc in (np.maximum, np.minimum):
        return statistics.bound(dtype, lowest=ufunc is np.maximum)
    scalar: np.generic = np.array(-0.0 if ufunc is np.add else ufunc.identity or 0).astype(dtype).flat[0]
    return scalar


def terms_of(op: str, ufunc: np.ufunc, x: ArrayLike, dtype: DTypeLike) -> Tracer:
    """A copy of `x` in the dtype of the result."""
    terms = operands.traced(op, x)
    if ufunc in LOGICAL:
        if dtype is not None and dtypes.as_dtype(op, dtype) != dtypes.bool_:
            raise _errors.TypeError(f"{op}: gives bools, not {np.dtype(dtype)}; use astype on the result")
        dtype = dtypes.bool_
    elif dtype is None and ufunc in (np.add, np.multiply):
        dtype = dtypes.of_total(terms.dtype)
    return operands.copy_of(terms, dtypes.as_dtype_or(op, dtype, terms.dtype))


@operation
def accumulate(ufunc: np.ufunc, array: ArrayLike, /, axis: int = 0, dtype: DTypeLike = None) -> ArrayResult:
    op = f"{ufunc.__name__}.accumulate"
    terms = terms_of(op, ufunc, array, dtype)
    axis = checks.as_axis(op, 0 if axis is None and terms.ndim == 1 else axis, terms.ndim)
    if ufunc in SKIPPING_NAN and terms.dtype in dtypes.FLOATS:
        numbers = where(isnan(terms), statistics.bound(terms.dtype, lowest=ufunc is np.fmax), terms)
        has_number = accumulate(np.logical_or, ~isnan(terms), axis)
        return where(has_number, accumulate(SKIPPING_NAN[ufunc], numbers, axis), np.nan)
    return Tracer(_core.scan(tracers.value_of(terms), axis, COMBINING[SKIPPING_NAN.get(ufunc, ufunc)]))


@operation
def reduce_bits(
    ufunc: np.ufunc,
    array: ArrayLike,
    /,
    axis: Ints | None = 0,
    dtype: DTypeLike = None,
    keepdims: bool = False,
) -> ArrayResult:
    """`reduce` of a bitwise ufunc or `logical_xor`, as the last of the running results."""
    op = f"{ufunc.__name__}.reduce"
    totals = terms_of(op, ufunc, array, dtype)
    axes = checks.as_axes(op, axis, totals.ndim)
    for each in axes:
        padded = joining.pad(totals, {each: (1, 0)}, constant_values=identity(ufunc, totals.dtype))
        totals = views.along(accumulate(ufunc, padded, each, totals.dtype), each, slice(-1, None))
    return Tracer(tracers.value_of(totals if keepdims else views.squeeze(totals, axes)))


def _cumulative(
    op: str, ufunc: np.ufunc, x: ArrayLike, axis: int | None, dtype: DTypeLike, include_initial: bool
) -> ArrayResult:
    terms = operands.traced(op, x)
    if axis is None and terms.ndim > 1:
        raise _errors.ValueError(f"{op}: needs an axis for the shape {terms.shape}")
    terms = terms if terms.ndim else views.ravel(terms)
    axis = checks.as_axis(op, 0 if axis is None else axis, terms.ndim)
    totals = accumulate(ufunc, terms, axis, dtype)
    if not include_initial:
        return totals
    return joining.pad(totals, {axis: (1, 0)}, constant_values=ufunc.identity)


@operation
def cumulative_sum(
    x: ArrayLike, /, *, axis: int | None = None, dtype: DTypeLike = None, include_initial: bool = False
) -> ArrayResult:
    """The running sums along an axis, in the dtype of `sum`. `include_initial` puts a zero first."""
    return _cumulative("cumulative_sum", np.add, x, axis, dtype, include_initial)


@operation
def cumulative_prod(
    x: ArrayLike, /, *, axis: int | None = None, dtype: DTypeLike = None, include_initial: bool = False
) -> ArrayResult:
    """The running products along an axis, in the dtype of `prod`. `include_initial` puts a one first."""
    return _cumulative("cumulative_prod", np.multiply, x, axis, dtype, include_initial)


def _flat_by_default(op: str, ufunc: np.ufunc, *, skips_nan: bool = False) -> Function:
    def function(a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None) -> ArrayResult:
        terms = operands.traced(op, a)
        if skips_nan and terms.dtype in dtypes.FLOATS:
            terms = where(isnan(terms), ufunc.identity, terms)
        return _cumulative(op, ufunc, views.ravel(terms) if axis is None else terms, axis, dtype, False)

    return named_operation(op, function)


cumsum: Function = _flat_by_default("cumsum", np.add)
cumprod: Function = _flat_by_default("cumprod", np.multiply)
nancumsum: Function = _flat_by_default("nancumsum", np.add, skips_nan=True)
nancumprod: Function = _flat_by_default("nancumprod", np.multiply, skips_nan=True)
