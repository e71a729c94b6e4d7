"""Intervals for the results of elementwise primitives."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from frit import _core
from frit._fuzz.intervals import Interval, exact, format_of, hull, is_float, is_nan, require
from frit._jit import jitted
from frit._tracing import tracers

#: The interpreter, for one node.
Evaluate = Callable[..., Any]

#: The bounds of docs/maths.md for float32 and float64.
ULPS = {
    **dict.fromkeys(["rsqrt", "exp", "exp2", "expm1", "log", "log1p", "log2", "log10", "logaddexp"], 2),
    **dict.fromkeys(["pow", "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "erf", "erfc"], 4),
    **dict.fromkeys(["sinh", "cosh", "tanh", "asinh", "acosh", "atanh"], 4),
    "hypot": 2,
}

#: These only rise, or only fall, along any one operand, as long as none of those listed changes its sign.
_MONOTONIC_APART_FROM_ZEROS = {
    **dict.fromkeys(ULPS, ()),
    **dict.fromkeys(["copy", "astype", "negative", "sign", "sqrt", "floor", "ceil", "trunc", "round"], ()),
    **dict.fromkeys(["add", "subtract", "multiply", "fma", "minimum", "maximum", "abs"], ()),
    **dict.fromkeys(["signbit", "less", "less_equal", "equal", "not_equal"], ()),
    **dict.fromkeys(["rsqrt", "copysign", "pow"], (0,)),
    "divide": (1,),
    "atan2": (0, 1),
}
_EVEN = frozenset({"abs", "cosh", "hypot"})
_ORDERED_ON_INTEGERS = frozenset({"astype", "minimum", "maximum", "less", "less_equal", "equal", "not_equal"})
_CHUNK = 256


def _any_of(masks: Any) -> Any:
    return functools.reduce(np.logical_or, masks)


def _has_other_extremes(op: str, operands: list[Interval], result: Interval) -> Any:
    """Where the values at the corners of the operands' box need not enclose those inside it."""
    x, y = operands[0], operands[-1]
    if x.low.dtype == bool:  # There is no inside.
        return np.False_
    may_wrap = op not in _ORDERED_ON_INTEGERS or (op == "astype" and not is_float(result.low))
    if op not in _MONOTONIC_APART_FROM_ZEROS or (not is_float(x.low) and may_wrap):
        return np.True_
    reasons = [operands[i].spans_zero() for i in _MONOTONIC_APART_FROM_ZEROS[op]]
    reasons += [each.unknown() for each in operands]
    if op in ("equal", "not_equal"):
        reasons.append((x.low <= y.high) & (y.low <= x.high))
    elif op == "astype" and result.low.dtype == bool:
        reasons.append(x.spans_zero())
    elif op == "pow":
        reasons.append(np.signbit(x.low) & y.doubtful())
    elif op == "tan":
        reasons.append(~(x.width() < 1) | (np.tan(x.low.astype(float)) > np.tan(x.high.astype(float))))
    # Between two NaNs may lie a function's whole domain.
    reasons.append(is_nan(result.low) & ~_any_of(is_nan(each.low) for each in operands))
    return _any_of(reasons)


def _from_corners(op: str, evaluate: Evaluate, operands: list[Interval], doubtful: Any) -> Interval:
    def ends(x: Interval) -> list[Any]:
        if x.is_exact:
            return [x.low]
        has_turn = op in _EVEN and is_float(x.low)
        return [*x, np.where(x.spans_zero(), x.low.dtype.type(0), x.low)] if has_turn else list(x)

    result = hull(itertools.starmap(evaluate, itertools.product(*map(ends, operands))))
    result = result.forgetting(doubtful & _has_other_extremes(op, operands, result))
    if op in ("sin", "cos"):  # Their second derivatives are at most 1.
        return result.widened(np.square(operands[0].width()) / 8)
    return result


def _with_ulps(op: str, correctly_rounded: Interval) -> Interval:
    dtype = correctly_rounded.low.dtype
    digits, unit, tiny, largest = format_of(dtype)
    # One more for the interpreter's own rounding.
    ulps = 1 + (1 if dtype.itemsize == 2 else ULPS[op])
    size = np.fmin(correctly_rounded.magnitude(), largest)
    size = np.fmin(np.maximum(size, 1 if op == "logaddexp" else tiny) * (1 + 2 * ulps * unit), largest)
    radius = ulps * np.maximum(np.ldexp(1.0, np.frexp(size)[1] - digits), tiny)
    # An infinity may be an overflow that only just happened.
    low, high = correctly_rounded
    most = dtype.type(largest)
    return Interval(np.where(low > most, most, low), np.where(high < -most, -most, high)).widened(radius)


@functools.cache
def _lone_kernel(op: str) -> Callable[..., Any]:
    def function(*operands: Any) -> Any:
        build: Callable[..., _core.Value] = _core.unary if len(operands) == 1 else _core.binary
        return tracers.Tracer(build(op, *map(tracers.value_of, operands)))

    return jitted.jit(function)


def _compiled_alone(op: str, operands: list[Any]) -> Any:
    """Runs the op as a kernel of its own, in chunks of one length so that one kernel serves all shapes."""
    like = operands[0]
    chunks = np.ones((len(operands), like.size // _CHUNK + 1, _CHUNK), like.dtype)
    for padded, x in zip(chunks, operands, strict=True):
        padded.reshape(-1)[: like.size] = x.ravel()
    return np.concatenate(list(map(_lone_kernel(op), *chunks)))[: like.size].reshape(like.shape)


def bound(op: str, evaluate: Evaluate, operands: list[Interval], *, is_on_cpu: bool) -> Interval:
    """On a CPU, a maths function has the same bits in every kernel, so one lone kernel says what they are."""
    lows = [x.low for x in operands]
    doubtful: Any = np.False_
    if all(x.is_exact for x in operands):
        result = exact(evaluate(*lows))
    elif op == "where":
        condition, a, b = operands
        return hull(np.where(choice, a[end], b[end]) for choice in condition for end in (0, 1))
    else:
        doubtful = _any_of(x.doubtful() for x in operands)
        result = _from_corners(op, evaluate, operands, doubtful)

    if op in ("signbit", "copysign", "bitcast"):  # A NaN has no particular sign.
        return result.forgetting(is_nan(lows[-1]))
    if op not in ULPS or not is_float(result.low):
        return result
    result = _with_ulps(op, result)
    if not is_on_cpu or doubtful.all():
        return result
    bits = _compiled_alone(op, lows)
    require("a maths function is out of its bound", op, bits, result)
    return exact(bits).replaced(doubtful, result)
