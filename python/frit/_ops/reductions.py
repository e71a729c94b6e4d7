"""Reductions. `axis` is an axis, a tuple of axes, or None for all."""

from __future__ import annotations

from typing import Protocol

from frit import _core
from frit._base import checks, dtypes
from frit._base.types import ArrayLike, ArrayResult, DTypeLike, Ints, Shape
from frit._calls.eager import named_operation, operation
from frit._tracing import operands
from frit._tracing.tracers import Tracer


def _axes(op: str, axis: Ints | None) -> Shape | None:
    return None if axis is None else checks.as_ints(op, "axis", axis)


def _reduce(op: str, value: _core.Value, axis: Ints | None, keepdims: bool) -> Tracer:
    return Tracer(_core.reduce(op, value, _axes(op, axis), bool(keepdims)))


def _accumulate(
    op: str, on_bools: str, x: ArrayLike, axis: Ints | None, dtype: DTypeLike, keepdims: bool
) -> Tracer:
    terms = operands.traced(op, x)
    target = dtypes.as_dtype_or(op, dtype, dtypes.of_total(terms.dtype))
    return _reduce(
        on_bools if target == dtypes.bool_ else op, operands.cast(op, terms, target), axis, keepdims
    )


def _samples(op: str, x: ArrayLike, dtype: DTypeLike) -> _core.Value:
    samples = operands.traced(op, x)
    return operands.cast(op, samples, dtypes.as_dtype_or(op, dtype, dtypes.of_mean(samples.dtype)))


@operation
def sum(
    x: ArrayLike, /, axis: Ints | None = None, *, dtype: DTypeLike = None, keepdims: bool = False
) -> ArrayResult:
    """The sum, in `dtype`. By default bools and integers widen to 64 bits."""
    return _accumulate("sum", "any", x, axis, dtype, keepdims)


@operation
def prod(
    x: ArrayLike, /, axis: Ints | None = None, *, dtype: DTypeLike = None, keepdims: bool = False
) -> ArrayResult:
    """The product, in `dtype`. By default bools and integers widen to 64 bits."""
    return _accumulate("prod", "all", x, axis, dtype, keepdims)


@operation
def mean(
    x: ArrayLike, /, axis: Ints | None = None, *, dtype: DTypeLike = None, keepdims: bool = False
) -> ArrayResult:
    """The arithmetic mean. That of bools or integers is float64."""
    return _reduce("mean", _samples("mean", x, dtype), axis, keepdims)


@operation
def var(
    x: ArrayLike,
    /,
    axis: Ints | None = None,
    *,
    correction: float = 0,
    dtype: DTypeLike = None,
    keepdims: bool = False,
) -> ArrayResult:
    """The sum of squared deviations from the mean, over the count less `correction`."""
    fewer = checks.as_float("var", "correction", correction)
    return Tracer(_core.var(_samples("var", x, dtype), _axes("var", axis), bool(keepdims), fewer))


@operation
def std(
    x: ArrayLike,
    /,
    axis: Ints | None = None,
    *,
    correction: float = 0,
    dtype: DTypeLike = None,
    keepdims: bool = False,
) -> ArrayResult:
    """The square root of `var`."""
    fewer = checks.as_float("std", "correction", correction)
    return Tracer(_core.std(_samples("std", x, dtype), _axes("std", axis), bool(keepdims), fewer))


@operation
def logsumexp(x: ArrayLike, /, axis: Ints | None = None, keepdims: bool = False) -> ArrayResult:
    """`log(sum(exp(x)))`, without overflow."""
    return _reduce("logsumexp", operands.floating("logsumexp", x), axis, keepdims)


class Reduction(Protocol):
    def __call__(
        self, x: ArrayLike, /, axis: Ints | None = None, *, keepdims: bool = False
    ) -> ArrayResult: ...


def _of_any_dtype(op: str, doc: str) -> Reduction:
    def function(x: ArrayLike, /, axis: Ints | None = None, *, keepdims: bool = False) -> ArrayResult:
        return _reduce(op, operands.value(op, x), axis, keepdims)

    return named_operation(op, function, doc)


min: Reduction = _of_any_dtype("min", "The smallest element, or NaN if there is one.")
max: Reduction = _of_any_dtype("max", "The largest element, or NaN if there is one.")
argmin: Reduction = _of_any_dtype("argmin", "The first minimum or NaN, as a row-major index of the axes.")
argmax: Reduction = _of_any_dtype("argmax", "The first maximum or NaN, as a row-major index of the axes.")
any: Reduction = _of_any_dtype("any", "Whether some element is not zero.")
all: Reduction = _of_any_dtype("all", "Whether no element is zero.")
