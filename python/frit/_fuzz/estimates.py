"""Formulas in extra precision that keep a running bound on the error of the same formula in a dtype."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from frit._base import dtypes
from frit._base.types import DType
from frit._fuzz.intervals import Interval, format_of, rounded

Axes = int | tuple[int, ...] | None

#: Each step is allowed this many roundings: frit may take it as two, and constants are rounded as well.
_ROUNDINGS = 3


def working_dtype(dtype: DType) -> DType:
    return dtypes.float64 if dtype == dtypes.float64 else dtypes.float32


def extended(x: Any, dtype: DType) -> Any:
    """`x` with more digits than `dtype` has."""
    return np.asarray(x).astype(np.float64).astype(np.longdouble if dtype.itemsize == 8 else np.float64)


def finite_size(x: Any) -> Any:
    return np.where(np.isfinite(x), np.abs(x), 0)


def from_c(function: Callable[[float], float], x: Any) -> Any:
    """A function of the `math` module, which works in float64."""
    values = np.fromiter(map(function, np.ravel(x).astype(np.float64).tolist()), np.float64)
    return values.reshape(np.shape(x)).astype(x.dtype)


class Estimate:
    """A value, and how far from it the interpreter may be before it rounds to `dtype`."""

    __array_ufunc__ = None

    def __init__(self, value: Any, error: Any, dtype: DType) -> None:
        self.value, self.error, self.dtype = value, error, dtype

    @staticmethod
    def of(x: Any, dtype: DType) -> Estimate:
        return Estimate(extended(x, dtype), 0, dtype)

    def interval(self) -> Interval:
        value, error = np.broadcast_arrays(self.value, self.error)
        low, high = (
            rounded(np.where(error == 0, value, value + side), self.dtype) for side in (-error, error)
        )
        return Interval(low, high).forgetting(~np.isfinite(error))

    def step(self, value: Any, *carried: Any, size: Any = None) -> Estimate:
        """A rounded result, with the errors that its operands carry into it."""
        _, unit, tiny, largest = format_of(working_dtype(self.dtype))
        size = finite_size(value) if size is None else size
        error = sum(carried) + _ROUNDINGS * (unit * size + tiny)
        return Estimate(value, np.where(size + error < largest, error, np.inf), self.dtype)

    def _like(self, other: Any) -> Estimate:
        return other if isinstance(other, Estimate) else Estimate.of(other, self.dtype)

    def __neg__(self) -> Estimate:
        return Estimate(-self.value, self.error, self.dtype)

    def __add__(self, other: Any) -> Estimate:
        other = self._like(other)
        return self.step(self.value + other.value, self.error, other.error)

    def __sub__(self, other: Any) -> Estimate:
        return self + -self._like(other)

    def __mul__(self, other: Any) -> Estimate:
        other = self._like(other)
        carried = self.error * (finite_size(other.value) + other.error) + other.error * finite_size(
            self.value
        )
        return self.step(self.value * other.value, carried)

    def __truediv__(self, other: Any) -> Estimate:
        other = self._like(other)
        quotient, least = self.value / other.value, np.maximum(np.abs(other.value) - other.error, 0)
        moved = self.error + finite_size(quotient) * other.error
        return self.step(quotient, np.where((least > 0) | (other.error > 0), moved / least, 0))

    def through(self, function: Callable[[Any], Any], least: float = -math.inf) -> Estimate:
        """A monotonic function, of operands that cannot be below `least`."""
        value = function(self.value)
        ends = (function(np.maximum(self.value + side, least)) for side in (-self.error, self.error))
        moved = np.maximum(*(np.abs(end - value) for end in ends))
        return self.step(value, np.where(np.isfinite(value), moved, 0 * self.error))

    def sum(self, axis: Axes, keepdims: bool = True) -> Estimate:
        """The interpreter adds in extended precision, and so does this."""
        total = np.sum(self.value, axis, np.longdouble, keepdims=keepdims)
        terms = np.sum(finite_size(self.value), axis, keepdims=keepdims)
        carried = np.sum(np.broadcast_to(self.error, self.value.shape), axis, keepdims=keepdims)
        own = terms * self.count(axis) * np.finfo(np.longdouble).eps
        return self.step(total.astype(self.value.dtype), carried, own)

    def count(self, axis: Axes) -> int:
        shape = self.value.shape
        return math.prod(shape if axis is None else [shape[i] for i in np.atleast_1d(axis).astype(int)])

    def mean(self, axis: Axes, keepdims: bool = True) -> Estimate:
        return self.sum(axis, keepdims) / self.count(axis)
