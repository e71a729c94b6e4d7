"""`float(x)` and the functions of `math` under a gradient. They stay in the graph, so that it passes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from frit._base import dtypes
from frit._ops import nn
from frit._recording.machine import Machine
from frit._recording.values import MISSING, Args, MethodCall
from frit._tracing.tracers import Role, Tracer

_SAME_NAMES = (
    "sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh hypot fabs copysign fmod pow "
    "degrees radians"
)
_OF_FLOATS: dict[Any, Any] = {
    **{
        getattr(math, name): getattr(np, name)
        for name in f"{_SAME_NAMES} asin acos atan atan2 asinh acosh atanh".split()
    },
    float: np.positive,
    math.erf: nn.erf,
}
#: These give no float, and must not count as one that has left the tape.
_OF_OTHERS = {math.isnan: (np.isnan, bool), math.isinf: (np.isinf, bool), math.isfinite: (np.isfinite, bool)}
_OF_OTHERS |= {math.floor: (np.floor, int), math.ceil: (np.ceil, int)}  # type: ignore[dict-item]


def in_graph(m: Machine, function: Any, args: Args) -> Any:
    """The result of the call, or `MISSING` if it is no such call."""
    if not (function in _OF_FLOATS or function in _OF_OTHERS) or not (m.is_differentiated or m.is_in_graph):
        return MISSING
    seen = list(map(m.see, args))
    traced = [x for x in seen if type(x) is Tracer and x._role is not Role.PYTHON_FLOAT]
    ours, convert = _OF_OTHERS.get(function) or (_OF_FLOATS[function], None)
    if (
        not any(x.dtype in dtypes.FLOATS for x in traced)
        or any(x.shape for x in traced)
        or len(args) != getattr(ours, "nin", 1)
    ):
        return MISSING
    result = m.apply(
        ours, *(m.apply(MethodCall("astype"), x, dtypes.float64) if type(x) is Tracer else x for x in seen)
    )
    if convert is not None:
        return m.apply(convert, result)
    if type(result) is Tracer:
        result._held.is_float = True
    return result
