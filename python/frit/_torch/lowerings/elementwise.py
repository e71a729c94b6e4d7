"""Arithmetic, comparisons and maths functions."""

from __future__ import annotations

import math
from collections.abc import Callable

import torch

from frit._torch.rehearsal import plain_dispatch
from frit._torch.table import Lowering, Op, lower_each, lowers, require
from frit._torch.terms import Number, Operand, Term, common_dtype

_SAME_NAME = (
    "abs reciprocal sqrt rsqrt exp exp2 expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh "
    "asinh acosh atanh erf erfc sigmoid silu relu"
)
_UNARY = {name: name for name in _SAME_NAME.split()} | {"neg": "negative", "bitwise_not": "bitwise_invert"}
_UNPROMOTED = "floor ceil trunc round isnan isinf signbit"

_BINARY = {
    "atan2": "atan2",
    "hypot": "hypot",
    "nextafter": "nextafter",
    "logaddexp": "logaddexp",
    "copysign.Tensor copysign.Scalar": "copysign",
    "maximum clamp_min clamp_min.Tensor": "maximum",
    "minimum clamp_max clamp_max.Tensor": "minimum",
    "bitwise_and.Tensor bitwise_and.Scalar bitwise_and.Scalar_Tensor": "bitwise_and",
    "bitwise_or.Tensor bitwise_or.Scalar bitwise_or.Scalar_Tensor": "bitwise_or",
    "bitwise_xor.Tensor bitwise_xor.Scalar bitwise_xor.Scalar_Tensor": "bitwise_xor",
    "bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar __lshift__.Tensor __lshift__.Scalar": (
        "bitwise_left_shift"
    ),
    "bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar __rshift__.Tensor __rshift__.Scalar": (
        "bitwise_right_shift"
    ),
}

_COMPARISONS = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}

#: Constant exponents for which PyTorch's formula and frit's `pow` differ, as at -0.0 and -inf.
_POWERS: dict[Number, Callable[[Term], Term]] = {
    3: lambda x: x * x * x,
    0.5: lambda x: x.apply("sqrt"),
    -0.5: lambda x: x.apply("rsqrt"),
    -2: lambda x: (x * x).apply("reciprocal"),
}


def _unary(name: str) -> Lowering:
    return lambda op, x: op.operand(x).apply(name)


def _unpromoted(name: str) -> Lowering:
    return lambda op, x: x.apply(name)


def _binary(name: str) -> Lowering:
    return lambda op, a, b: op.cast(a).apply(name, op.cast(b))


def _comparison(name: str) -> Lowering:
    return lambda op, a, b: op.cast(a, common_dtype(a, b)).apply(name, b)


def _logical(name: str) -> Lowering:
    return lambda op, a, b: a.to(torch.bool).apply(name, b)


lower_each({names: _unary(ours) for names, ours in _UNARY.items()})
lower_each({name: _unpromoted(name) for name in _UNPROMOTED.split()})
lower_each({names: _binary(ours) for names, ours in _BINARY.items()})
lower_each({f"{name}.Tensor {name}.Scalar": _comparison(ours) for name, ours in _COMPARISONS.items()})
lower_each({f"logical_{name}": _logical(f"bitwise_{name}") for name in ("and", "or", "xor")})


def _scaled(op: Op, x: Operand, factor: Number) -> Term:
    return op.operand(x) if factor == 1 else op.operand(x) * factor


@lowers("add.Tensor add.Scalar")
def _add(op: Op, a: Operand, b: Operand, alpha: Number = 1) -> Term:
    if alpha != 1 and op.dtype.is_floating_point:
        return op.operand(b).fma(op.operand(alpha), op.operand(a))
    return op.operand(a) + _scaled(op, b, alpha)


@lowers("sub.Tensor sub.Scalar")
def _subtract(op: Op, a: Operand, b: Operand, alpha: Number = 1) -> Term:
    return op.operand(a) - op.operand(b) if alpha == 1 else _add(op, a, b, -alpha)


def _division(op: Op, a: Operand, b: Operand) -> tuple[Term, Term]:
    """The dividend and the divisor. On the CPU, PyTorch raises an error if an integer is divided by zero."""
    x, y = op.cast(a), op.cast(b)
    if op.is_on_cpu and not op.dtype.is_floating_point and x.size and (isinstance(b, Term) or b == 0):
        y.check()
    return x, y


def _remainder(name: str) -> Lowering:
    def lower(op: Op, a: Operand, b: Operand) -> Term:
        x, y = _division(op, a, b)
        return x.apply(name, y)

    return lower


@lowers("div.Tensor_mode div.Scalar_mode")
def _divide(op: Op, a: Operand, b: Operand, rounding_mode: str | None) -> Term:
    if rounding_mode is None:
        return op.operand(a) / op.factor(b)
    require(op.dtype not in (torch.float16, torch.bfloat16), "a rounded quotient in 16 bits")
    x, y = _division(op, a, b)
    if rounding_mode == "floor":
        return x.apply("floor_divide", y)
    if op.dtype.is_floating_point:
        return (x / y).apply("trunc")
    return (x - x.apply("fmod", y)).apply("floor_divide", y)


@lowers("pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar")
def power(op: Op, base: Operand, exponent: Operand) -> Term:
    if not isinstance(exponent, Term):
        require(op.dtype.is_floating_point or exponent >= 0, "an integer to a negative power is an error")
        is_plain_pow = op.is_on_cpu and op.dtype == torch.float16 and abs(exponent) == 0.5
        if exponent in _POWERS and not is_plain_pow:
            return _POWERS[exponent](op.operand(base))
    return op.cast(base).wide().apply("pow", op.cast(exponent))


@lowers("clamp clamp.Tensor")
def clamp(op: Op, x: Term, low: Operand | None = None, high: Operand | None = None) -> Term:
    x = op.cast(x) if low is None else op.cast(x).apply("maximum", low)
    return x if high is None else x.apply("minimum", high)


@lowers("lerp.Scalar lerp.Tensor")
def _lerp(op: Op, start: Term, end: Term, weight: Operand) -> Term:
    start, end = op.operand(start), op.operand(end)
    share = op.operand(weight) if isinstance(weight, Term) else op.factor(weight)
    is_near_start = share.apply("abs") < 0.5
    return share.where(is_near_start, share - 1).fma(end - start, start.where(is_near_start, end))


@lowers("round.decimals")
def _round(op: Op, x: Term, decimals: int) -> Term:
    x, scale = op.operand(x), 10.0 ** abs(decimals)
    if not decimals:
        return x.apply("round")
    return (x * scale).apply("round") / scale if decimals > 0 else (x / scale).apply("round") * scale


@lowers("angle")
def _angle(op: Op, x: Term) -> Term:
    with plain_dispatch():  # The versions of PyTorch disagree about -0.0.
        goes_by_sign = bool(torch.tensor(-0.0, device="cpu").angle())
    is_negative = x.apply("signbit") if goes_by_sign else x < 0
    return (op.operand(is_negative) * math.pi).where(~x.apply("isnan"), x)


def _skipping_nan(name: str, a: Term, b: Term) -> Term:
    return b.where(a.apply("isnan"), a.where(b.apply("isnan"), a.apply(name, b)))


def fill_value(op: Op, value: Operand) -> Term:
    """PyTorch reads the tensor as a number, and raises an error if the result's dtype cannot hold that."""
    if isinstance(value, Term) and op.dtype not in (torch.bool, torch.promote_types(op.dtype, value.dtype)):
        exact, is_float = value.to(torch.float64), op.dtype.is_floating_point
        limits = torch.finfo(op.dtype) if is_float else torch.iinfo(op.dtype)
        fits = (exact >= limits.min) & (exact <= limits.max)
        (fits | exact.apply("isnan") | exact.apply("isinf") if is_float else fits).check()
    return op.cast(value)


def _assert(op: Op, condition: Term, message: str = "") -> None:
    require(op.is_on_cpu and condition.size == 1, "its message would be lost")
    condition.check()


lower_each(
    {
        "mul.Tensor mul.Scalar": lambda op, a, b: op.operand(a) * op.factor(b),
        "div.Tensor div.Scalar": lambda op, a, b: op.operand(a) / op.factor(b),
        "rsub.Tensor rsub.Scalar": lambda op, a, b, alpha=1: _subtract(op, b, a, alpha),
        "addcmul": lambda op, x, a, b, value=1: op.operand(x) + _scaled(op, a, value) * op.operand(b),
        "addcdiv": lambda op, x, a, b, value=1: op.operand(x) + _scaled(op, a, value) / op.operand(b),
        "floor_divide floor_divide.Scalar": lambda op, a, b: _divide(op, a, b, "floor"),
        "remainder.Tensor remainder.Scalar remainder.Scalar_Tensor": _remainder("remainder"),
        "fmod.Tensor fmod.Scalar": _remainder("fmod"),
        "sign sgn": lambda op, x: (x > 0).to(torch.int8) - (x < 0),
        "prims.fma": lambda op, a, b, c: op.operand(a).fma(op.operand(b), op.operand(c)),
        "logical_not": lambda op, x: ~x.to(torch.bool),
        "where.self": lambda op, condition, a, b: op.cast(a).where(condition, b),
        "masked_fill.Scalar masked_fill.Tensor": lambda op, x, mask, value: fill_value(op, value).where(
            mask, x
        ),
        "fmax": lambda op, a, b: _skipping_nan("maximum", op.cast(a), op.cast(b)),
        "fmin": lambda op, a, b: _skipping_nan("minimum", op.cast(a), op.cast(b)),
        "_assert_async _assert_async.msg": _assert,
        "_to_copy clone": lambda op, x: x,
        "prims.convert_element_type": lambda op, x, dtype: x,
        "copy": lambda op, x, source, non_blocking=False: source.expand(x.shape),
    }
)
