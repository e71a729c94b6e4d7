"""The methods of NumPy's generators that a routine has, for one number at a time. The recorder follows them.

`draw` calls one of `draws.FUNCTIONS`. Where a method raises, the run gives up and leaves the error to NumPy.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

Draw: TypeAlias = Callable[..., Any]


def _uniform(draw: Draw, _spare: Any, /, low: Any = 0.0, high: Any = 1.0) -> Any:
    span = float(high) - float(low)
    if not 0 <= span < math.inf:
        raise ValueError
    return draw("random_uniform", float(low), span)


def _random(draw: Draw, _spare: Any, /) -> Any:
    return draw("random_uniform", 0.0, 1.0)


def _checked(scale: Any) -> float:
    if not scale > 0:
        raise ValueError
    return float(scale)


def _normal(draw: Draw, _spare: Any, /, loc: Any = 0.0, scale: Any = 1.0) -> Any:
    return draw("random_normal", float(loc), _checked(scale))


def _standard_normal(draw: Draw, _spare: Any, /) -> Any:
    return draw("random_normal", -0.0, 1.0)


def _exponential(draw: Draw, _spare: Any, /, scale: Any = 1.0) -> Any:
    return draw("random_exponential", _checked(scale))


def _between(draw: Draw, low: Any, high: Any, is_masked: bool) -> Any:
    least = 0 if high is None else operator.index(low)
    span = operator.index(low if high is None else high) - least - 1
    if span < 0:
        raise ValueError
    mask = span | span >> 1
    mask |= mask >> 2
    mask |= mask >> 4
    mask |= mask >> 8
    mask |= mask >> 16
    return draw("random_bounded_uint64", least, span, mask | mask >> 32, int(is_masked))


def _integers(draw: Draw, _spare: Any, /, low: Any, high: Any = None) -> Any:
    return np.int64(_between(draw, low, high, False))


def _randint(draw: Draw, _spare: Any, /, low: Any, high: Any = None) -> Any:
    return _between(draw, low, high, True)


def _gauss(draw: Draw, spare: Any, /) -> Any:
    """Marsaglia's polar method, whose results NumPy has promised never to change."""
    if spare[0]:
        kept = float(spare[1])
        spare[:] = 0.0
        return kept
    while True:
        x, y = 2.0 * _random(draw, spare) - 1.0, 2.0 * _random(draw, spare) - 1.0
        square = x * x + y * y
        if 0.0 < square < 1.0:
            factor = math.sqrt(-2.0 * math.log(square) / square)
            spare[0], spare[1] = 1.0, factor * x
            return factor * y


def _legacy_normal(draw: Draw, spare: Any, /, loc: Any = 0.0, scale: Any = 1.0) -> Any:
    return float(loc) + _checked(scale) * _gauss(draw, spare)


def _legacy_exponential(draw: Draw, spare: Any, /, scale: Any = 1.0) -> Any:
    return _checked(scale) * -math.log(1.0 - _random(draw, spare))


OF_GENERATOR = {
    "random": _random,
    "uniform": _uniform,
    "normal": _normal,
    "standard_normal": _standard_normal,
    "exponential": _exponential,
    "integers": _integers,
}
#: These are functions of `np.random` too.
OF_RANDOM_STATE = {
    **dict.fromkeys(("random", "random_sample", "rand"), _random),
    **dict.fromkeys(("standard_normal", "randn"), _gauss),
    "uniform": _uniform,
    "normal": _legacy_normal,
    "exponential": _legacy_exponential,
    "randint": _randint,
}
