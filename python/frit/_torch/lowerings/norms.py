"""Layer, batch, group and weight normalisation. Each also returns the statistics that its gradient reads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from frit import _core
from frit._torch.layouts import memory_order
from frit._torch.lowerings.reductions import variance
from frit._torch.table import Op, lowers, require
from frit._torch.terms import Ints, Term

_Maybe: TypeAlias = Term | None


def _moments(x: Term, axes: Ints) -> tuple[Term, Term]:
    require(x.size and axes, "a norm of nothing")
    return x.reduce("mean", axes), variance(x, axes, 0, True)


def _affine(x: Term, weight: _Maybe, bias: _Maybe) -> Term:
    if weight is None:
        return x if bias is None else x + bias
    return x * weight if bias is None else x.fma(weight, bias)


def _normalise(x: Term, axes: Ints, weight: _Maybe, bias: _Maybe, eps: float) -> tuple[Term, ...]:
    """`simplify` merges the moments with those inside `layer_norm`."""
    mean, spread = _moments(x, axes)
    scale, shift = (None if each is None else each.value for each in (weight, bias))
    out = x.new(_core.layer_norm(x.value, scale, shift, axes, eps))
    return out, mean, (spread + eps).apply("rsqrt")


def _norm_gradient(grad: Term, normal: Term, scale: Term, axes: Ints) -> Term:
    return grad.new(_core.norm_gradient(grad.value, normal.value, grad.alike(scale).value, axes, True))


def _wanted(results: Sequence[Term], mask: Sequence[bool]) -> list[_Maybe]:
    return [result if is_wanted else None for result, is_wanted in zip(results, mask, strict=True)]


@lowers("native_layer_norm")
def _layer_norm(op: Op, x: Term, shape: Ints, weight: _Maybe, bias: _Maybe, eps: float) -> tuple[Term, ...]:
    return _normalise(x.wide(), range(x.rank - len(shape), x.rank), weight, bias, eps)


@lowers("native_layer_norm_backward")
def _layer_norm_backward(
    op: Op,
    grad: Term,
    x: Term,
    shape: Ints,
    mean: Term,
    scale: Term,
    weight: _Maybe,
    bias: _Maybe,
    mask: Sequence[bool],
) -> list[_Maybe]:
    rows, columns = range(x.rank - len(shape)), range(x.rank - len(shape), x.rank)
    grad, normal = grad.wide(), (x.wide() - mean) * scale
    of_input = _norm_gradient(_affine(grad, weight, None), normal, scale, columns)
    return _wanted([of_input, (grad * normal).sum(rows, False), grad.sum(rows, False)], mask)


def _by_channel(x: Term, vector: Term) -> Term:
    return x.alike(vector).along(1, x.rank)


def _scale_channels(x: Term, mean: Term, scale: Term, weight: _Maybe, bias: _Maybe) -> Term:
    return _affine(
        x - mean, _affine(scale, weight and _by_channel(x, weight), None), bias and _by_channel(x, bias)
    )


def _all_but_channels(x: Term) -> list[int]:
    return [0, *range(2, x.rank)]


@lowers("_native_batch_norm_legit_no_training")
def _fixed_batch_norm(
    op: Op, x: Term, weight: _Maybe, bias: _Maybe, mean: Term, spread: Term, momentum: float, eps: float
) -> tuple[Term, ...]:
    x = x.wide()
    scale = (x.alike(spread) + eps).apply("rsqrt")
    out = _scale_channels(x, _by_channel(x, mean), _by_channel(x, scale), weight, bias)
    return (out, op.full([0], 0), op.full([0], 0)) if op.is_on_cpu else (out, mean, scale)


@lowers("_native_batch_norm_legit.no_stats")
def _batch_norm(
    op: Op, x: Term, weight: _Maybe, bias: _Maybe, is_training: bool, momentum: float, eps: float
) -> tuple[Term, ...]:
    require(is_training, "a batch norm with no statistics to use")
    x = x.wide()
    mean, spread = _moments(x, _all_but_channels(x))
    scale = (spread + eps).apply("rsqrt")
    return _scale_channels(x, mean, scale, weight, bias), mean.reshape([-1]), scale.reshape([-1])


@lowers("_native_batch_norm_legit_functional")
def _tracking_batch_norm(
    op: Op,
    x: Term,
    weight: _Maybe,
    bias: _Maybe,
    old_mean: Term,
    old_spread: Term,
    is_training: bool,
    momentum: float,
    eps: float,
) -> tuple[Term, ...]:
    if not is_training:
        results = _fixed_batch_norm(op, x, weight, bias, old_mean, old_spread, momentum, eps)
        return *results, old_mean, old_spread
    mean, spread = (moment.reshape([-1]) for moment in _moments(x.wide(), _all_but_channels(x)))
    count = x.size // x.shape[1]
    require(count > 1, "a batch norm of one value")
    return (
        *_batch_norm(op, x, weight, bias, True, momentum, eps),
        mean * momentum + mean.alike(old_mean) * (1 - momentum),
        spread * (spread.alike(count) * momentum / (count - 1)) + mean.alike(old_spread) * (1 - momentum),
    )


@lowers("native_batch_norm_backward")
def _batch_norm_backward(
    op: Op,
    grad: Term,
    x: Term,
    weight: _Maybe,
    running_mean: Term,
    running_spread: Term,
    mean: Term,
    scale: Term,
    is_training: bool,
    eps: float,
    mask: Sequence[bool],
) -> list[_Maybe]:
    x, grad, axes = x.wide(), grad.wide(), _all_but_channels(x)
    if not is_training:
        mean, scale = running_mean, (x.alike(running_spread) + eps).apply("rsqrt")
    normal = (x - _by_channel(x, mean)) * _by_channel(x, scale)
    factor = _by_channel(x, _affine(x.alike(scale), weight, None))
    of_input = _norm_gradient(grad, normal, factor, axes) if is_training else grad * factor
    return _wanted([of_input, (grad * normal).sum(axes, False), grad.sum(axes, False)], mask)


def _group_norm_by_channel(
    x: Term, weight: _Maybe, bias: _Maybe, shape: Ints, eps: float
) -> tuple[Term, ...]:
    """A group is a short run in each pixel, so whole pixels are read, for the moments of each channel."""
    means, spreads = _moments(x, list(range(2, x.rank)))
    mean, between = _moments(means.reshape(shape), [2])
    scale = (spreads.reshape(shape).reduce("mean", [2]) + between + eps).apply("rsqrt")
    centres, scales = (each.expand(shape).reshape(means.shape) for each in (mean, scale))
    out = _scale_channels(x, centres, scales, weight, bias)
    return out, mean.reshape(shape[:2]), scale.reshape(shape[:2])


@lowers("native_group_norm")
def _group_norm(
    op: Op,
    x: Term,
    weight: _Maybe,
    bias: _Maybe,
    batch: int,
    channels: int,
    area: int,
    groups: int,
    eps: float,
) -> tuple[Term, ...]:
    if area > 1 and memory_order(op.recorded[0])[-1] == 1:
        return _group_norm_by_channel(x.wide(), weight, bias, [batch, groups, channels // groups], eps)
    grouped = x.wide().reshape([batch, groups, channels // groups, area])
    weight, bias = (each and each.reshape([groups, channels // groups, 1]) for each in (weight, bias))
    out, mean, scale = _normalise(grouped, [2, 3], weight, bias, eps)
    return out.reshape(x.shape), mean.reshape([batch, groups]), scale.reshape([batch, groups])


@lowers("native_group_norm_backward")
def _group_norm_backward(
    op: Op,
    grad: Term,
    x: Term,
    mean: Term,
    scale: Term,
    weight: _Maybe,
    batch: int,
    channels: int,
    area: int,
    groups: int,
    mask: Sequence[bool],
) -> list[_Maybe]:
    require(x.size, "a norm of nothing")
    shape = [batch, groups, channels // groups, area]
    grad, mean, scale = grad.wide().reshape(shape), *(s.reshape([batch, groups, 1, 1]) for s in (mean, scale))
    normal = (x.wide().reshape(shape) - mean) * scale
    weighted = _affine(grad, weight and weight.reshape([groups, channels // groups, 1]), None)
    of_input = _norm_gradient(weighted, normal, scale, [2, 3]).reshape(x.shape)
    return _wanted(
        [of_input, *(each.sum([0, 3]).reshape([channels]) for each in (grad * normal, grad))], mask
    )


@lowers("_weight_norm_interface")
def _weight_norm(op: Op, direction: Term, gain: Term, dim: int = 0) -> tuple[Term, Term]:
    axis, direction = direction.axis(dim), direction.wide()
    require(gain.size == direction.shape[axis], "not one gain for each norm")
    norms = (direction * direction).sum([i for i in range(direction.rank) if i != axis]).apply("sqrt")
    return direction * (norms.alike(gain).reshape(norms.shape) / norms), norms
