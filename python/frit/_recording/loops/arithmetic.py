"""The functions of `math` that take a loop or a branch. A routine follows these in their place.

Where one raises, the run gives up and leaves the error to Python.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any


def _gcd(*integers: int) -> int:
    result = 0
    for each in integers:
        rest = abs(operator.index(each))
        while rest:
            result, rest = rest, result % rest
    return result


def _lcm(*integers: int) -> int:
    result = 1
    for each in integers:
        size = abs(operator.index(each))
        result = result // _gcd(result, size) * size if result and size else 0
    return result


def _factorial(n: int, /) -> int:
    if n < 0:
        raise ValueError
    result = 1
    for factor in range(operator.index(n)):
        result *= factor + 1
    return result


def _comb(n: int, k: int, /) -> int:
    n, k = operator.index(n), operator.index(k)
    if n < 0 or k < 0:
        raise ValueError
    result = int(k <= n)
    for taken in range(min(k, n - k)):
        result = result * (n - taken) // (taken + 1)
    return result


def _isclose(a: float, b: float, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    a, b, rel_tol, abs_tol = float(a), float(b), float(rel_tol), float(abs_tol)
    if rel_tol < 0 or abs_tol < 0:
        raise ValueError
    if math.isinf(a) or math.isinf(b):
        return a == b
    gap = abs(a - b)
    return a == b or gap <= abs_tol or gap <= rel_tol * max(abs(a), abs(b))


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    math.gcd: _gcd,
    math.lcm: _lcm,
    math.factorial: _factorial,
    math.comb: _comb,
    math.isclose: _isclose,
}
