"""Activations, dropout and their gradients."""

from __future__ import annotations

import math
import operator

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
        x = op.operand(x)
        return x.new(*_core.vjp([forward(op, x, **how).value], [op.operand(grad).value], [x.value]))

    return lower


@lowers("elu")
def _elu(op: Op, x: Term, alpha: Number = 1, scale: Number = 1, input_scale: Number = 1) -> Term:
    x = op.operand(x)
    return ((x * input_scale).apply("expm1") * (alpha * scale)).where(x <= 0, x * scale)


@lowers("elu_backward")
def _elu_backward(
    op: Op, grad: Term, alpha: Number, scale: Number, input_scale: Number, is_result: bool, x: Term
) -> Term:
    grad, x = op.operand(grad), op.operand(x)
    slope = x + alpha * scale if is_result else (x * input_scale).apply("exp") * (alpha * scale)
    return (grad * input_scale * slope).where(x <= 0, grad * scale)


@lowers("leaky_relu_backward")
def _leaky_relu_backward(op: Op, grad: Term, x: Term, slope: Number, is_result: bool) -> Term:
    require(slope >= 0 or not is_result, "the result does not show on which side the operand was")
    return grad.wide().where(x > 0, grad.wide() * slope)


def _halves(x: Term, dim: int) -> tuple[Term, Term]:
    """The first half of a gated linear unit's input, and the gate that the second makes."""
    axis, half = x.axis(dim), x.shape[dim] // 2
    return x.wide().slice(axis, 0, half), x.wide().slice(axis, half, half).apply("sigmoid")


@lowers("glu_backward")
def _glu_backward(op: Op, grad: Term, x: Term, dim: int) -> Term:
    value, gate = _halves(x, dim)
    return terms.concat([gate * grad, (1 - gate) * gate * value * grad], x.axis(dim))


def _ramp(x: Term) -> Term:
    return (x.wide() + 3).apply("maximum", 0).apply("minimum", 6)


@lowers("hardswish_backward")
def _hardswish_backward(op: Op, grad: Term, x: Term) -> Term:
    return (op.operand(grad) * (op.operand(x) / 3 + 0.5)).where(~(x >= 3), grad).where(~(x <= -3), 0)


@lowers("softshrink")
def _softshrink(op: Op, x: Term, width: Number = 0.5) -> Term:
    x, edge = op.operand(x), op.operand(width)
    return (x - edge).where(x > edge, (x + edge).where(x < -edge, x * 0))


def _outside(op: Op, value: Term, x: Term, width: Number) -> Term:
    return value.where(~(x.apply("abs") <= width), 0)


def _tail(x: Term) -> Term:
    return (-x.wide().apply("abs")).apply("exp")


def log_sigmoid(x: Term) -> Term:
    return x.wide().apply("minimum", 0) - _tail(x).apply("log1p")


@lowers("log_sigmoid_backward")
def _log_sigmoid_backward(op: Op, grad: Term, x: Term, buffer: Term) -> Term:
    share = _tail(x) / (_tail(x) + 1)
    return (1 - share).where(x < 0, share) * grad


def _probabilities(op: Op, eps: float | None) -> tuple[Term, Term] | None:
    """The range to which `logit` limits its operand. The CPU's kernel works it out in the tensor's dtype."""
    if eps is None or eps < 0:
        return None
    low = op.cast(eps) if op.is_on_cpu else op.factor(eps)
    return low.wide(), (1 - low).wide()


@lowers("logit")
def _logit(op: Op, x: Term, eps: float | None = None) -> Term:
    x = op.operand(x)
    if limits := _probabilities(op, eps):
        low, high = limits
        x = low.where(x < low, high.where(x > high, x))
    return (x / (1 - x)).apply("log")


@lowers("logit_backward")
def _logit_backward(op: Op, grad: Term, x: Term, eps: float | None = None) -> Term:
    x, limits = op.operand(x), _probabilities(op, eps)
    low, high = limits or (0, 1)
    return (op.operand(grad) / (x * (1 - x))).where(~((x < low) | (x > high)), 0 if limits else math.nan)


def _mish_gate(x: Term) -> Term:
    return x.wide().apply("exp").apply("log1p").apply("tanh")


@lowers("mish_backward")
def _mish_backward(op: Op, grad: Term, x: Term) -> Term:
    x, gate = x.wide(), _mish_gate(x)
    return (gate + x * x.apply("sigmoid") * (1 - gate * gate)) * grad


@lowers("softplus")
def _softplus(op: Op, x: Term, beta: Number = 1, threshold: Number = 20) -> Term:
    scaled = x.wide() * beta
    return x.wide().where(scaled > threshold, scaled.apply("exp").apply("log1p") / beta)


@lowers("softplus_backward")
def _softplus_backward(op: Op, grad: Term, x: Term, beta: Number, threshold: Number) -> Term:
    grad, scaled = op.operand(grad), op.operand(x) * beta
    return grad.where(scaled > threshold, grad * scaled.apply("sigmoid"))


lower_each(
    {
        "celu": lambda op, x, alpha=1: _elu(op, x, alpha, 1, 1 / alpha),
        "glu": lambda op, x, dim=-1: operator.mul(*_halves(x, dim)),
        "hardsigmoid": lambda op, x: _ramp(x) / 6,
        "hardsigmoid_backward": lambda op, grad, x: (grad.wide() * (1 / 6)).where(x.apply("abs") < 3, 0),
        "hardswish": lambda op, x: x.wide() * _ramp(x) / 6,
        "hardshrink": lambda op, x, width=0.5: _outside(op, x, x, width),
        "hardshrink_backward softshrink_backward": _outside,
        "hardtanh_backward": lambda op, grad, x, low, high: grad.where(
            ~((x.wide() <= low) | (x.wide() >= high)), 0
        ),
        "log_sigmoid_forward": lambda op, x: (log_sigmoid(x), _tail(x) if op.is_on_cpu else op.full([0], 0)),
        "mish": lambda op, x: _mish_gate(x) * x,
        "_prelu_kernel": lambda op, x, slope: x.where(x > 0, x * slope),
        "_prelu_kernel_backward": lambda op, grad, x, slope: (
            grad.where(x > 0, grad * slope),
            (x * grad).where(~(x > 0), 0),
        ),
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
    require(0 <= rate <= 1 and x.dtype.is_floating_point, "a rate out of range, or a tensor of integers")
    chance = terms.full(op.graph, (), 1 - rate, torch.float32)
    mask = x.new(_core.bernoulli(op.new_key(), chance.value, x.shape))
    return x.wide() * mask * (0 if rate == 1 else 1 / (1 - rate)), mask
