"""For each element of an array, the values that a correct evaluation may give."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from frit._base import dtypes
from frit._base.types import DType


class Mismatch(AssertionError):
    """A wrong result."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(f"{kind}: {detail}")
        self.kind = kind


class Format(NamedTuple):
    """The precision and range of a float dtype."""

    digits: int
    #: The largest relative error of a rounding.
    unit: float
    #: The smallest subnormal.
    tiny: float
    largest: float


@functools.cache
def format_of(dtype: DType) -> Format:
    info = dtypes.finfo(dtype)
    return Format(1 - round(np.log2(info.eps)), info.eps / 2, info.smallest_normal * info.eps, info.max)


def is_float(x: Any) -> bool:
    return x.dtype in dtypes.FLOATS


def is_nan(x: Any) -> Any:
    return np.isnan(x) if is_float(x) else np.zeros(x.shape, bool)


def _flip_negatives(bits: Any) -> Any:
    width = 8 * bits.itemsize
    return bits ^ ((bits >> (width - 1)) & ((1 << (width - 1)) - 1))


def ranks(x: Any) -> Any:
    """Integers that are ordered as the elements are, with -0.0 before 0.0."""
    if is_float(x):
        return _flip_negatives(x.view(f"i{x.dtype.itemsize}"))
    return x.view(np.uint8) if x.dtype == bool else x


def from_ranks(order: Any, dtype: DType) -> Any:
    return np.asarray(_flip_negatives(order) if dtype in dtypes.FLOATS else order).view(dtype)


def rounded(x: Any, dtype: DType) -> Any:
    """Converts to a float dtype with one rounding, where NumPy sometimes rounds twice."""
    x = np.asarray(x)
    if dtype.itemsize == 2 and x.dtype.itemsize > 2 and x.dtype != np.float32:
        wide = x if x.dtype.kind == "f" else x.astype(np.longdouble)
        digits, _, tiny, _ = format_of(dtype)
        spacing = np.maximum(np.ldexp(wide.dtype.type(1), np.frexp(wide)[1] - digits), tiny)
        x = np.asarray(np.rint(wide / spacing) * spacing).astype(np.float32)
    return x.astype(dtype)


class Interval(NamedTuple):
    """A closed interval per element. Two NaNs stand for any NaN, and -inf to inf for anything, even NaN."""

    low: Any
    high: Any

    @property
    def is_exact(self) -> bool:
        return self.low is self.high

    def doubtful(self) -> Any:
        """Where there is more than one value."""
        if self.is_exact:
            return np.zeros(self.low.shape, bool)
        return (ranks(self.low) != ranks(self.high)) & ~is_nan(self.low)

    def unknown(self) -> Any:
        """Where any value will do."""
        least, greatest = _extremes(self.low.dtype)
        return (self.low == least) & (self.high == greatest)

    def spans_zero(self) -> Any:
        return (ranks(self.low) < 0) & (ranks(self.high) >= 0) & ~is_nan(self.low)

    def magnitude(self) -> Any:
        """The largest magnitude in each interval, as float64."""
        low = np.abs(self.low.astype(np.float64))
        return low if self.is_exact else np.maximum(low, np.abs(self.high.astype(np.float64)))

    def width(self) -> Any:
        return np.where(self.doubtful(), self.high.astype(np.float64) - self.low.astype(np.float64), 0)

    def holds(self, x: Any) -> Any:
        order, has_nan = ranks(x), is_nan(self.low)
        between = (ranks(self.low) <= order) & (order <= ranks(self.high)) & ~has_nan
        return np.where(is_nan(x), has_nan | self.unknown(), between)

    def replaced(self, where: Any, other: Interval) -> Interval:
        if not where.any():
            return self
        return Interval(np.where(where, other.low, self.low), np.where(where, other.high, self.high))

    def forgetting(self, where: Any) -> Interval:
        return self.replaced(where, Interval(*_extremes(self.low.dtype)))

    def widened(self, radius: Any) -> Interval:
        """Rounding is monotonic, so the new ends lose no number of the dtype that lies within the radius."""
        dtype, stays = self.low.dtype, (radius == 0) | is_nan(self.low)
        if stays.all():
            return self
        low, high = self.low.astype(np.float64) - radius, self.high.astype(np.float64) + radius
        wider = Interval(np.asarray(low).astype(dtype), np.asarray(high).astype(dtype))
        return wider.forgetting(~np.isfinite(radius)).replaced(stays, self)


def exact(x: Any) -> Interval:
    x = np.asarray(x)
    return Interval(x, x)


def hull(corners: Iterable[Any]) -> Interval:
    """From the least to the greatest of some arrays, and anything where only some of them are NaN."""
    stack = np.stack(list(corners))
    order, nans = ranks(stack), is_nan(stack)
    between = Interval(from_ranks(order.min(0), stack.dtype), from_ranks(order.max(0), stack.dtype))
    return between.forgetting(nans.any(0) & ~nans.all(0))


@functools.cache
def _extremes(dtype: DType) -> tuple[Any, Any]:
    if dtype in dtypes.FLOATS:
        return dtype.type(-np.inf), dtype.type(np.inf)
    if dtype == dtypes.bool_:
        return np.False_, np.True_
    return dtype.type(np.iinfo(dtype).min), dtype.type(np.iinfo(dtype).max)


def require(kind: str, what: str, actual: Any, allowed: Interval) -> None:
    """Raises `Mismatch` unless the interval holds the array."""
    actual, (low, high) = np.asarray(actual), allowed
    if (actual.dtype, actual.shape) != (low.dtype, low.shape):
        raise Mismatch(kind, f"{what} is {actual.dtype}{actual.shape}, and should be {low.dtype}{low.shape}")
    if actual.tobytes() == low.tobytes():
        return
    wrong = ~allowed.holds(actual)
    if not wrong.any():
        return
    place = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
    wanted = repr(low[place].item())
    if allowed.doubtful()[place]:
        wanted = f"between {wanted} and {high[place].item()!r}"
    raise Mismatch(
        kind,
        f"{what} is wrong in {wrong.sum()} of {wrong.size} elements; at {place} it is "
        f"{actual[place].item()!r}, and should be {wanted}",
    )
