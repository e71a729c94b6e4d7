"""Activations, dropout and their gradients. The rarer ones are in `decompositions`."""

from __future__ import annotations

import math

import torch

from frit import _core
from frit._torch import terms
from frit._torch.lowerings.elementwise import clamp
from frit._torch.table import Op, lower_each, lowers
from frit._torch.terms import Term

lower_each(
    {
        "gelu": lambda op, x, approximate="none": x.new(_core.gelu(x.value, approximate == "tanh")),
        "hardtanh": lambda op, x, low=-1, high=1: clamp(op, x, low, high),
        "leaky_relu": lambda op, x, slope=0.01: x.wide().where(x > 0, x.wide() * slope),
        "threshold": lambda op, x, threshold, value: x.where(~(x.wide() <= threshold), value),
        "threshold_backward": lambda op, grad, x, threshold: grad.where(~(x.wide() <= threshold), 0),
        "sigmoid_backward": lambda op, grad, out: op.operand(grad) * (1 - op.operand(out)) * out,
        "tanh_backward": lambda op, grad, out: op.operand(grad) * (1 - op.operand(out) * out),
        "native_dropout_backward": lambda op, grad, mask, scale: grad.wide() * mask * scale,
    }
)


@lowers("silu_backward")
def _silu_backward(op: Op, grad: Term, x: Term) -> Term:
    x = op.operand(x)
    gate = x.apply("sigmoid")
    return op.operand(grad) * gate * (x * (1 - gate) + 1)


@lowers("gelu_backward")
def _gelu_backward(op: Op, grad: Term, x: Term, approximate: str = "none") -> Term:
    x = op.operand(x)
    if approximate == "tanh":
        scale, cubic = math.sqrt(2 / math.pi), 0.044715
        gate = ((x * x * cubic + 1) * x * scale).apply("tanh")
        slope = (x * (1 - gate * gate) * (x * x * (3 * cubic) + 1) * scale + gate + 1) * 0.5
    else:
        below = (x * math.sqrt(0.5)).apply("erf").fma(0.5, 0.5)
        slope = (x * x * -0.5).apply("exp").fma(x * math.sqrt(0.5 / math.pi), below)
    return op.operand(grad) * slope


@lowers("native_dropout")
def _dropout(op: Op, x: Term, rate: float, is_training: bool | None) -> tuple[Term, Term]:
    if is_training is False:
        return x, x.filled(1)
    chance = terms.full(op.graph, (), 1 - rate, torch.float32)
    mask = x.new(_core.bernoulli(op.new_key(), chance.value, x.shape))
    return x.wide() * mask * (0 if rate == 1 else 1 / (1 - rate)), mask
