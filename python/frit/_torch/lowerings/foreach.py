"""The ops on lists of tensors, of which optimiser steps are made."""

from __future__ import annotations

import dataclasses
from typing import Any

from frit._torch.lowerings import decomposed, elementwise, reductions  # noqa: F401
from frit._torch.table import LOWERINGS, Lowering, Op, lower_each, qualified

_UNARY = (
    "abs neg reciprocal sqrt rsqrt exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh "
    "erf erfc sigmoid sign floor ceil trunc round frac copy"
)
_LISTS = "List Scalar ScalarList"

#: Each op's overloads, and the op that it applies to every element.
_OPS = {name: ("default", name) for name in _UNARY.split()} | {
    "add": (f"{_LISTS} Tensor", "add.Tensor"),
    "sub": (_LISTS, "sub.Tensor"),
    "mul": (f"{_LISTS} Tensor", "mul.Tensor"),
    "div": (f"{_LISTS} Tensor", "div.Tensor"),
    "pow": (f"{_LISTS} ScalarAndTensor", "pow.Scalar"),
    "lerp": (_LISTS, "lerp.Tensor"),
    "maximum": (_LISTS, "maximum"),
    "minimum": (_LISTS, "minimum"),
    "clamp_min": (_LISTS, "maximum"),
    "clamp_max": (_LISTS, "minimum"),
    "addcmul": ("Scalar ScalarList", "addcmul"),
    "addcdiv": ("Scalar ScalarList", "addcdiv"),
    "max": ("default", "max"),
}


def _for_each(lowering: Lowering) -> Lowering:
    def lower(op: Op, *args: Any, **kwargs: Any) -> list[Any]:
        return [
            lowering(
                dataclasses.replace(op, dtypes=[dtype]),
                *(each[i] if isinstance(each, list | tuple) else each for each in args),
                **kwargs,
            )
            for i, dtype in enumerate(op.dtypes)
        ]

    return lower


lower_each(
    {
        f"_foreach_{name}.{overload}": _for_each(LOWERINGS[qualified(each)])
        for name, (overloads, each) in _OPS.items()
        for overload in overloads.split()
    }
    | {"_foreach_norm.Scalar": _for_each(lambda op, x, order=2, dtype=None: reductions.norm(op, x, order))}
)
