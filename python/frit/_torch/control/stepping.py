"""Runs control flow from Python. Each body is an `Execution`, so it may hold ops that PyTorch runs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from frit import _control
from frit._torch import layouts
from frit._torch.control import forms
from frit._torch.control.forms import Operands
from frit._torch.execution import Execution

Function = Callable[..., list[Any]]


def as_function(execution: Execution, traced: Sequence[Any]) -> Function:
    """`traced` is what PyTorch recorded of each parameter. A view in the body may rely on its layout."""
    orders = [
        layouts.memory_order(x)
        if isinstance(x, torch.Tensor) and x.ndim > 1 and layouts.is_plain(x) and layouts.has_no_gaps(x)
        else None
        for x in traced
    ]

    def call(*arguments: Any) -> list[Any]:
        pairs = zip(arguments, orders, strict=True)
        return list(execution([x if order is None else layouts.in_order(x, order) for x, order in pairs]))

    return call


def _cond(if_true: Function, if_false: Function, operands: Operands) -> list[Any]:
    return list(_control.cond(bool(operands.predicate), if_true, if_false, *operands.others))


def _while_loop(test: Function, body: Function, operands: Operands, *, stacks: bool = False) -> list[Any]:
    carry, history = operands.carry, []
    while test(*carry, *operands.others)[0]:
        carry = body(*carry, *operands.others)
        if stacks:
            history.append(carry)
    return list(map(torch.stack, zip(*history or [carry], strict=True))) if stacks else list(carry)


def _scan(body: Function, operands: Operands) -> list[Any]:
    carry, sequences, count = operands.carry, operands.sequences, len(operands.sequences[0])
    stacked: list[Any] = []
    for place in range(count or 1):  # Without a trip, one on zeros shows what the results look like.
        rows = [x[place] if count else x.new_zeros(x.shape[1:]) for x in sequences]
        results = body(*carry, *rows, *operands.others)
        carry, ys = results[: len(carry)], results[len(carry) :]
        stacked = stacked or [None if y is None else y.new_empty((count, *y.shape)) for y in ys]
        for all_rows, y in zip(stacked, ys, strict=True):
            if count and y is not None:
                all_rows[place] = y
    return [*(carry if count else operands.carry), *stacked]


#: Each takes the bodies, and then the operands.
DRIVERS: dict[str, Function] = {
    forms.COND: _cond,
    forms.WHILE: _while_loop,
    forms.STACKING: functools.partial(_while_loop, stacks=True),
    forms.SCAN: _scan,
}
