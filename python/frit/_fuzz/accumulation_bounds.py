"""Intervals for the results of reductions, matmuls, scans and scatters.

A float sum may be taken in any order. Its error is at most the unit of rounding, times the additions that a
term goes through, times the sum of the terms' magnitudes. It is zero if no partial sum can need rounding.
"""

import math
from typing import Any

import numpy as np

from frit import _core
from frit._base.types import DType
from frit._fuzz.elementwise_bounds import Evaluate
from frit._fuzz.intervals import Interval, exact, format_of, hull, is_float, is_nan

#: From docs/numerics.md.
_CHAIN = 32
_LONGEST_SCAN_IN_ORDER = 1024


def _quantum(x: Any) -> Any:
    """The largest power of two that divides each element. Infinite for zero and for what is not finite."""
    fraction, exponent = np.frexp(np.where(np.isfinite(x), x.astype(np.float64), 0))
    whole = (fraction * 2.0**53).astype(np.int64)
    return np.where(whole == 0, np.inf, np.ldexp((whole & -whole).astype(np.float64), exponent - 53))


def _size(x: Interval) -> Any:
    """Magnitudes. A certain infinity or NaN counts as zero, since it has the same effect in any order."""
    size = x.magnitude()
    return np.where(np.isfinite(size) | x.doubtful(), size, 0)


def _rounding_error(total: Any, quantum: Any, roundings: Any, dtype: DType) -> Any:
    """Of terms that are multiples of `quantum`, and whose magnitudes add up to `total`."""
    digits, unit, tiny, largest = format_of(dtype)
    error = total * np.expm1(roundings * unit) + roundings * tiny
    is_exact = (total / quantum < 2.0**digits) & (quantum >= tiny)
    return np.where(total + error < largest, np.where(is_exact, 0, error), np.inf)


def _rising(evaluate: Evaluate, x: Interval) -> Interval:
    return exact(evaluate(x.low)) if x.is_exact else hull(map(evaluate, x))


def _sum(evaluate: Evaluate, x: Interval, axes: tuple[int, ...], count: int) -> Interval:
    quantum = np.where(x.doubtful(), 0, _quantum(x.low)).min(axes, initial=np.inf)
    # Chains of chains, then one more for lanes and pieces, and the interpreter's own rounding.
    levels = math.ceil(math.log(max(count, 1), _CHAIN)) + 1
    roundings = min(count, _CHAIN * levels) + 1
    error = _rounding_error(_size(x).sum(axes), quantum, roundings, x.low.dtype)
    return _rising(evaluate, x).widened(error).forgetting(np.isinf(error))


def _product(evaluate: Evaluate, x: Interval, axes: tuple[int, ...], count: int) -> Interval:
    digits, unit, tiny, largest = format_of(x.low.dtype)
    size, doubtful = _size(x), x.doubtful()
    least = size - x.width()
    scale = np.log2(np.where(size == 0, 1, size))
    spread = np.where(doubtful, np.log(size / least), 0).sum(axes)
    # No partial product may overflow or underflow.
    is_safe = (np.maximum(scale, 0).sum(axes) < math.log2(largest) - 1) & (spread < 1)
    is_safe &= np.minimum(scale, 0).sum(axes) > math.log2(tiny) + digits + 2
    odd_bits = np.where(size == 0, 0, np.log2(size / _quantum(x.low))).sum(axes)
    is_exact = (odd_bits < digits - 1) & ~doubtful.any(axes)
    result = exact(evaluate(x.low))
    error = np.where(is_exact, 0, _size(result) * np.expm1(spread + (count + 2) * unit))
    return result.widened(error).forgetting(~is_safe)


def _position(op: str, evaluate: Evaluate, x: Interval, axes: tuple[int, ...], count: int) -> Interval:
    result = exact(evaluate(x.low))
    if x.is_exact:
        return result
    low, high = (np.moveaxis(end, axes, range(-len(axes), 0)).reshape(*result.low.shape, count) for end in x)
    may_win = high >= low.max(-1, keepdims=True) if op == "argmax" else low <= high.min(-1, keepdims=True)
    between = Interval(may_win.argmax(-1), count - 1 - may_win[..., ::-1].argmax(-1))
    between = between.forgetting((x.unknown() | is_nan(x.low)).any(axes))
    return result.replaced(x.doubtful().any(axes), between)


def reduction(node: _core.Node, evaluate: Evaluate, x: Interval) -> Interval:
    op, axes = node.op, tuple(node.ints)
    count = math.prod(x.low.shape[axis] for axis in axes)
    if op in ("argmin", "argmax"):
        return _position(op, evaluate, x, axes, count)
    if op in ("min", "max"):
        may_be_nan = x.unknown().any(axes) & is_float(x.low)
        return _rising(evaluate, x).forgetting(may_be_nan)
    if not is_float(x.low):
        return exact(evaluate(x.low)).forgetting(x.doubtful().any(axes))
    return (_sum if op == "sum" else _product)(evaluate, x, axes, count)


def matmul(_node: _core.Node, evaluate: Evaluate, a: Interval, b: Interval) -> Interval:
    result = exact(evaluate(a.low, b.low))
    doubtful = a.doubtful().any(-1, keepdims=True) | b.doubtful().any(-2, keepdims=True)
    if not is_float(result.low):
        return result.forgetting(doubtful)
    left, right = _size(a), _size(b)
    quantum = _quantum(a.low).min(-1, keepdims=True, initial=np.inf)
    quantum = np.where(doubtful, 0, quantum * _quantum(b.low).min(-2, keepdims=True, initial=np.inf))
    error = _rounding_error(left @ right, quantum, a.low.shape[-1] + 2, result.low.dtype)
    if doubtful.any():
        error = error + a.width() @ right + left @ b.width()
    return result.widened(error).forgetting(~np.isfinite(error) | (doubtful & ~np.isfinite(result.low)))


def _combining_op(node: _core.Node) -> str:
    return _core.op_names()[node.ints[1]]


def _spoils(op: str, x: Interval) -> Any:
    """The elements that keep a result of combining by `op` from rising with its operands."""
    if op == "add" and is_float(x.low):
        return np.isinf(_size(x))
    if op in ("copy", "minimum", "maximum"):
        return x.unknown()
    return x.doubtful()


def scan(node: _core.Node, evaluate: Evaluate, x: Interval) -> Interval:
    op, axis = _combining_op(node), node.ints[0]
    result = _rising(evaluate, x).forgetting(np.logical_or.accumulate(_spoils(op, x), axis))
    if op != "add" or not is_float(x.low) or x.low.shape[axis] <= _LONGEST_SCAN_IN_ORDER:
        return result
    quantum = np.minimum.accumulate(np.where(x.doubtful(), 0, _quantum(x.low)), axis)
    # The interpreter adds in order, and so has an error of its own.
    roundings = 2 * np.ones(x.low.shape).cumsum(axis)
    error = _rounding_error(_size(x).cumsum(axis), quantum, roundings, x.low.dtype)
    return result.widened(error).forgetting(np.isinf(error))


def gather(_node: _core.Node, evaluate: Evaluate, x: Interval, indices: Interval) -> Interval:
    lost = indices.doubtful()
    places = np.where(lost, 0, indices.low)
    return _rising(lambda end: evaluate(end, places), x).forgetting(lost)


def scatter(
    node: _core.Node, evaluate: Evaluate, x: Interval, indices: Interval, updates: Interval
) -> Interval:
    if x.is_exact and indices.is_exact and updates.is_exact:
        return exact(evaluate(x.low, indices.low, updates.low))
    op, axis, lost = _combining_op(node), node.ints[0], indices.doubtful()
    places = np.where(lost, 0, indices.low)
    spoilt = _spoils(op, x) | lost.any(axis, keepdims=True)
    sources = list(np.nonzero(_spoils(op, updates)))
    sources[axis] = places[tuple(sources)]
    spoilt[tuple(sources)] = True
    return hull(evaluate(x[end], places, updates[end]) for end in (0, 1)).forgetting(spoilt)
