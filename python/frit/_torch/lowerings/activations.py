"""Activations, dropout and their gradients."""

from __future__ import annotations

import torch

from frit import _core
from frit._torch import terms
from frit._torch.lowerings.elementwise import clamp
from frit._torch.table import Lowering, Op, lower_each, lowers, require
from frit._torch.terms import Number, Term


@lowers("gelu")
def _gelu(op: Op, x: Term, approximate: str = "none") -> Term:
    return x.new(_core.gelu(x.value, approximate == "tanh"))


def _backward_of(forward: Lowering) -> Lowering:
    """The backward op that takes the operand of `forward`, by frit's own gradient rule."""

    def lower(op: Op, grad: Term, x: Term, **how: str) -> Term:
        return op.operand(x).gradient(lambda x: forward(op, x, **how), op.operand(grad))

    return lower


@lowers("leaky_relu_backward")
def _leaky_relu_backward(op: Op, grad: Term, x: Term, slope: Number, is_result: bool) -> Term:
    require(slope >= 0 or not is_result, "the result does not show on which side the operand was")
    return grad.wide().where(x > 0, grad.wide() * slope)


def _ramp(x: Term) -> Term:
    return (x.wide() + 3).apply("maximum", 0).apply("minimum", 6)


@lowers("hardswish_backward")
def _hardswish_backward(op: Op, grad: Term, x: Term) -> Term:
    return (op.operand(grad) * (op.operand(x) / 3 + 0.5)).where(~(x >= 3), grad).where(~(x <= -3), 0)


@lowers("logit")
def _logit(op: Op, x: Term, eps: float | None = None) -> Term:
    x = op.operand(x)
    if eps is not None and eps >= 0:
        low = op.cast(eps) if op.is_on_cpu else op.factor(eps)  # The CPU's kernel rounds both limits.
        low, high = low.wide(), (1 - low).wide()
        x = low.where(x < low, high.where(x > high, x))
    return (x / (1 - x)).apply("log")


lower_each(
    {
        "hardsigmoid": lambda op, x: _ramp(x) / 6,
        "hardsigmoid_backward": lambda op, grad, x: (grad.wide() * (1 / 6)).where(x.apply("abs") < 3, 0),
        "hardswish": lambda op, x: x.wide() * _ramp(x) / 6,
        "hardtanh_backward": lambda op, grad, x, low, high: grad.where(
            ~((x.wide() <= low) | (x.wide() >= high)), 0
        ),
        "hardtanh": lambda op, x, low=-1, high=1: clamp(op, x, low, high),
        "leaky_relu": lambda op, x, slope=0.01: x.wide().where(x > 0, x.wide() * slope),
        "threshold_backward": lambda op, grad, x, threshold: grad.where(~(x.wide() <= threshold), 0),
        "silu_backward": _backward_of(lambda op, x: x.apply("silu")),
        "gelu_backward": _backward_of(_gelu),
        "sigmoid_backward": lambda op, grad, out: op.operand(grad) * (1 - op.operand(out)) * out,
        "tanh_backward": lambda op, grad, out: op.operand(grad) * (1 - op.operand(out) * out),
        "native_dropout_backward": lambda op, grad, mask, scale: op.operand(grad) * mask * scale,
    }
)


@lowers("native_dropout")
def _dropout(op: Op, x: Term, rate: float, is_training: bool | None) -> tuple[Term, Term]:
    if is_training is False:
        return x, x.filled(1)
    require(0 <= rate <= 1 and x.dtype.is_floating_point, "a rate out of range, or a tensor of integers")
    chance = terms.full(op.graph, (), 1 - rate, torch.float32)
    mask = x.new(_core.bernoulli(op.new_key(), chance.value, x.shape))
    return x.wide() * mask * (0 if rate == 1 else 1 / (1 - rate)), mask
