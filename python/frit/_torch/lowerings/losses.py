"""Losses and their gradients. Cross-entropy rests on the negative log-likelihood."""

from __future__ import annotations

from frit._torch.lowerings.indexing import take
from frit._torch.table import Op, lower_each, lowers
from frit._torch.terms import Term, common_dtype, working

_NONE, _MEAN = 0, 1


def _targets(x: Term, target: Term, weight: Term | None, ignored: int) -> tuple[int, Term, Term, Term]:
    """The axis of the classes, and in the rank of `x`: each class, whether it counts, and its weight."""
    axis = min(1, x.rank - 1)
    target = target.reshape(x.with_extents(axis, 1))
    counts = ~target.equals(ignored)
    target = target.where(counts, 0)
    weights = x.wide().alike(1 if weight is None else take(weight.along(axis, x.rank), axis, target))
    return axis, target, counts, weights.where(counts, 0)


@lowers("nll_loss_forward nll_loss2d_forward")
def _nll_loss(
    op: Op, x: Term, target: Term, weight: Term | None, reduction: int, ignored: int
) -> tuple[Term, Term]:
    axis, classes, counts, weights = _targets(x, target, weight, ignored)
    losses = (-take(x, axis, classes).wide() * weights).where(counts, 0)
    if reduction == _NONE and x.rank > 1:
        return losses.reshape(x.with_extents(axis)), op.full((), 0)
    loss, total = losses.sum(None, False), weights.sum(None, False)
    return loss / total if reduction == _MEAN else loss, total


@lowers("nll_loss_backward nll_loss2d_backward")
def _nll_loss_backward(
    op: Op, grad: Term, x: Term, target: Term, weight: Term | None, reduction: int, ignored: int, total: Term
) -> Term:
    axis, classes, counts, weights = _targets(x, target, weight, ignored)
    grad = grad.wide().reshape(classes.shape if reduction == _NONE else ())
    if reduction == _MEAN:
        grad /= total
    return (-grad * weights).where(counts & x.positions(axis).equals(classes), 0)


def _reduced(op: Op, losses: Term, reduction: int) -> Term:
    if reduction == _NONE:
        return losses
    return losses.to(op.dtype).reduce("mean" if reduction == _MEAN else "sum", None, False)


def _spread(grad: Term, slopes: Term, reduction: int) -> Term:
    """The gradient of `_reduced`, for losses with these slopes."""
    return slopes * (slopes.alike(grad) / slopes.size if reduction == _MEAN else grad)


def _weighted(losses: Term, weight: Term | None) -> Term:
    return losses if weight is None else losses * weight


def _error(op: Op, x: Term, target: Term) -> Term:
    return op.operand(x) - op.operand(target)


@lowers("mse_loss")
def _mse_loss(op: Op, x: Term, target: Term, reduction: int = _MEAN) -> Term:
    return _reduced(op, _error(op, x, target).apply("square"), reduction)


@lowers("smooth_l1_loss")
def _smooth_l1_loss(op: Op, x: Term, target: Term, reduction: int = _MEAN, beta: float = 1.0) -> Term:
    size = _error(op, x, target).apply("abs")
    return _reduced(op, (size * 0.5 * size / beta).where(size < beta, size - 0.5 * beta), reduction)


@lowers("smooth_l1_loss_backward")
def _smooth_l1_loss_backward(op: Op, grad: Term, x: Term, target: Term, reduction: int, beta: float) -> Term:
    error = _error(op, x, target)
    return _spread(grad, error.apply("sign").where(error.apply("abs") >= beta, error / beta), reduction)


@lowers("huber_loss")
def _huber_loss(op: Op, x: Term, target: Term, reduction: int = _MEAN, delta: float = 1.0) -> Term:
    size = _error(op, x, target).apply("abs")
    return _reduced(op, (size * 0.5 * size).where(size < delta, (size - 0.5 * delta) * delta), reduction)


@lowers("binary_cross_entropy")
def _binary_cross_entropy(
    op: Op, x: Term, target: Term, weight: Term | None = None, reduction: int = _MEAN
) -> Term:
    x, target = op.operand(x), op.operand(target).reshape(x.shape)
    ((x >= 0) & (x <= 1) & (target >= 0) & (target <= 1)).check()
    of_zero, of_one = (log.apply("maximum", -100) for log in ((-x).apply("log1p"), x.apply("log")))
    return _reduced(op, _weighted((target - 1) * of_zero - target * of_one, weight), reduction)


@lowers("binary_cross_entropy_backward")
def _binary_cross_entropy_backward(
    op: Op, grad: Term, x: Term, target: Term, weight: Term | None = None, reduction: int = _MEAN
) -> Term:
    x = op.operand(x)
    slopes = (x - target.reshape(x.shape)) / ((1 - x) * x).apply("maximum", 1e-12)
    return _spread(grad, _weighted(slopes, weight), reduction)


@lowers("binary_cross_entropy_with_logits")
def _binary_cross_entropy_with_logits(
    op: Op,
    x: Term,
    target: Term,
    weight: Term | None = None,
    pos_weight: Term | None = None,
    reduction: int = _MEAN,
) -> Term:
    dtype = working(common_dtype(x, target))
    x, target = x.to(dtype), target.to(dtype)
    log_sigmoid = x.apply("minimum", 0) - (-x.apply("abs")).apply("exp").apply("log1p")
    emphasis = pos_weight and (x.alike(pos_weight) - 1) * target + 1
    return _reduced(op, _weighted((1 - target) * x - _weighted(log_sigmoid, emphasis), weight), reduction)


lower_each(
    {
        "mse_loss_backward": lambda op, grad, x, target, reduction: _spread(
            grad, _error(op, x, target) * 2, reduction
        ),
        "huber_loss_backward": lambda op, grad, x, target, reduction, delta: _spread(
            grad, _error(op, x, target).apply("maximum", -delta).apply("minimum", delta), reduction
        ),
        "soft_margin_loss_backward": lambda op, grad, x, target, reduction: _spread(
            grad, -(-x.wide() * target).apply("sigmoid") * target, reduction
        ),
    }
)
