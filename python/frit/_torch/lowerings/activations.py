"""Activations, dropout and their gradients. The rarer ones are in `decompositions`."""

from __future__ import annotations

import torch

from frit import _core
from frit._torch import terms
from frit._torch.lowerings.elementwise import clamp
from frit._torch.table import Lowering, Op, lower_each, lowers
from frit._torch.terms import Term


@lowers("gelu")
def _gelu(op: Op, x: Term, approximate: str = "none") -> Term:
    return x.new(_core.gelu(x.value, approximate == "tanh"))


def _backward_of(forward: Lowering) -> Lowering:
    """The backward op that takes the operand of `forward`, by frit's own gradient rule."""

    def lower(op: Op, grad: Term, x: Term, **how: str) -> Term:
        x = op.operand(x)
        return x.new(*_core.vjp([forward(op, x, **how).value], [op.operand(grad).value], [x.value]))

    return lower


lower_each(
    {
        "hardtanh": lambda op, x, low=-1, high=1: clamp(op, x, low, high),
        "leaky_relu": lambda op, x, slope=0.01: x.wide().where(x > 0, x.wide() * slope),
        "threshold": lambda op, x, threshold, value: x.where(~(x.wide() <= threshold), value),
        "threshold_backward": lambda op, grad, x, threshold: grad.where(~(x.wide() <= threshold), 0),
        "silu_backward": _backward_of(lambda op, x: x.apply("silu")),
        "gelu_backward": _backward_of(_gelu),
        "sigmoid_backward": lambda op, grad, out: op.operand(grad) * (1 - op.operand(out)) * out,
        "tanh_backward": lambda op, grad, out: op.operand(grad) * (1 - op.operand(out) * out),
        "native_dropout_backward": lambda op, grad, mask, scale: grad.wide() * mask * scale,
    }
)


@lowers("native_dropout")
def _dropout(op: Op, x: Term, rate: float, is_training: bool | None) -> tuple[Term, Term]:
    if is_training is False:
        return x, x.filled(1)
    chance = terms.full(op.graph, (), 1 - rate, torch.float32)
    mask = x.new(_core.bernoulli(op.new_key(), chance.value, x.shape))
    return x.wide() * mask * (0 if rate == 1 else 1 / (1 - rate)), mask
