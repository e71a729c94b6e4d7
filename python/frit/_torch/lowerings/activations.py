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
    grad, x = op.operand(grad), op.operand(x)
    return x.new(*_core.vjp([x.apply("silu").value], [grad.value], [x.value]))


@lowers("gelu_backward")
def _gelu_backward(op: Op, grad: Term, x: Term, approximate: str = "none") -> Term:
    grad, x = op.operand(grad), op.operand(x)
    if approximate == "tanh":
        return x.new(*_core.vjp([_core.gelu(x.value, True)], [grad.value], [x.value]))
    # By erf, as in PyTorch. The erfc of frit's own rule is slower with no forward pass to share it.
    normal_cdf = (x * math.sqrt(0.5)).apply("erf").fma(0.5, 0.5)
    return x.new(_core.gelu_gradient(grad.value, x.value, normal_cdf.value))


@lowers("native_dropout")
def _dropout(op: Op, x: Term, rate: float, is_training: bool | None) -> tuple[Term, Term]:
    if is_training is False:
        return x, x.filled(1)
    chance = terms.full(op.graph, (), 1 - rate, torch.float32)
    mask = x.new(_core.bernoulli(op.new_key(), chance.value, x.shape))
    return x.wide() * mask * (0 if rate == 1 else 1 / (1 - rate)), mask
