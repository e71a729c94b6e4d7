"""The gamma function's relatives, modified Bessel functions and `erfcx`.

Each is a series, summed in float64 to about 1e-9. That is too coarse for a float64 result.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np
import torch

from frit._torch.table import Lowering, Op, lower_each, lowers, require
from frit._torch.terms import Term

#: The Bernoulli numbers, by their even indices.
_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6}
#: Stirling's series and its derivatives are summed this far to the right, and a recurrence leads back.
_SHIFT = 6
#: Higher derivatives of `digamma` would need a larger shift.
_MAX_ORDER = 6
#: Below this a Bessel function is a power series, and above it an asymptotic one.
_BESSEL_SPLIT = 12


def _widened(op: Op, x: Term) -> Term:
    require(op.is_on_cpu and op.dtype != torch.float64, "a special function in float64, or on a GPU")
    return op.cast(x).to(torch.float64)


def _polynomial(x: Term, coefficients: Sequence[float]) -> Term:
    """The constant comes first."""
    return functools.reduce(
        lambda total, each: total.fma(x, each), coefficients[-2::-1], x.alike(coefficients[-1])
    )


def _power(x: Term, exponent: int) -> Term:
    return math.prod([x] * exponent, start=x.alike(1))


def _right_of_half(x: Term) -> Term:
    """The reflection formulas lead to `1 - x`."""
    return (1 - x).where(x < 0.5, x)


def _angle(x: Term) -> Term:
    """`pi * x`, less a multiple of pi."""
    return (x - x.apply("round")) * math.pi


@lowers("lgamma")
def _lgamma(op: Op, x: Term) -> Term:
    x = _widened(op, x)
    y = _right_of_half(x)
    z = y + _SHIFT
    tail = _polynomial(1 / (z * z), [b / (k * (k - 1)) for k, b in _BERNOULLI.items()]) / z
    stirling = (z - 0.5) * z.apply("log") - z + math.log(2 * math.pi) / 2 + tail
    rising = math.prod((y + i for i in range(1, _SHIFT)), start=y)
    sine = _angle(x).apply("sin").apply("abs") * (1 / math.pi)
    result = stirling - (rising / sine.where(x < 0.5, 1)).apply("log")
    result = (-result).where(x < 0.5, result)
    return result.where(~(x.equals(1) | x.equals(2)), 0).where(~x.apply("isinf"), math.inf)


def _cotangent_derivative(order: int) -> list[float]:
    """That derivative of `pi * cot(pi * x)`, as a polynomial in `cot(pi * x)`."""
    result = np.polynomial.Polynomial([0, math.pi])
    for _ in range(order):
        result = result.deriv() * np.polynomial.Polynomial([-math.pi, 0, -math.pi])
    return [float(each) for each in result.coef]


@lowers("polygamma")
def _polygamma(op: Op, order: int, x: Term) -> Term:
    require(0 <= order <= _MAX_ORDER, f"a derivative beyond the {_MAX_ORDER}th")
    x = _widened(op, x)
    y, scale, sign = _right_of_half(x), math.factorial(order), (-1) ** order
    step = 1 / (y + _SHIFT)
    tail = [0, *(b * math.factorial(k + order - 1) / math.factorial(k) for k, b in _BERNOULLI.items())]
    total = (_polynomial(step * step, tail) + step * (scale / 2)) * _power(step, order)
    total += _power(step, order) * (scale / order) if order else step.apply("log")
    for i in range(0, _SHIFT, 2):  # Two reciprocals for one division.
        a, b = y + i, y + (i + 1)
        both = (1 / (a * b)).where(~y.apply("isinf"), math.nan if order > 1 else 0)
        total += (_power(a * both, order + 1) + _power(b * both, order + 1)).where(~both.equals(0), 0) * scale
    # For the first derivative PyTorch rounds the angle to float32, and so misses the poles.
    angle = (x.to(torch.float32) * math.pi).to(x.dtype) if order == 1 else _angle(x)
    mirrored = -total - _polynomial(1 / angle.apply("tan"), _cotangent_derivative(order))
    result = mirrored.where(x < 0.5, total * -sign)
    if order == 1:
        return result.where(~x.equals(0), math.inf)
    at_pole = -sign * math.inf if order else (-1 / x).where(x.equals(0), math.nan)
    return result.where(~(x.equals(x.apply("floor")) & (x <= 0)), at_pole)


def _bessel(order: int, is_scaled: bool) -> Lowering:
    """I0 or I1. The scaled ones are divided by `exp(abs(x))`."""
    near = [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(22)]
    far = [
        math.prod(((2 * j - 1) ** 2 - 4 * order**2) / (8 * j) for j in range(1, k + 1))
        / math.sqrt(2 * math.pi)
        for k in range(12)
    ]

    def lower(op: Op, x: Term) -> Term:
        x = _widened(op, x)
        size = x.apply("abs")
        small = _polynomial(x * x * 0.25, near) * _power(size * 0.5, order)
        large = _polynomial(1 / size, far) * size.apply("rsqrt")
        if is_scaled:
            small *= (-size).apply("exp")
        else:  # In float32, so that it overflows where PyTorch's does.
            large *= size.to(torch.float32).apply("exp")
        result = small.where(size < _BESSEL_SPLIT, large)
        return (-result).where(x < 0, result) if order else result

    return lower


@lowers("special_erfcx")
def _erfcx(op: Op, x: Term) -> Term:
    x = _widened(op, x)
    far = _polynomial(1 / (x * x), [1, -1 / 2, 3 / 4, -15 / 8]) / (x * math.sqrt(math.pi))
    return far.where(x > 25, (x * x).apply("exp") * x.apply("erfc"))


lower_each(
    {
        "digamma": lambda op, x: _polygamma(op, 0, x),
        "i0 special_modified_bessel_i0": _bessel(0, False),
        "special_i1 special_modified_bessel_i1": _bessel(1, False),
        "special_i0e": _bessel(0, True),
        "special_i1e": _bessel(1, True),
    }
)
