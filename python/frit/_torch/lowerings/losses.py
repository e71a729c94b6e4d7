"""The negative log-likelihood, on which cross-entropy rests. The other losses are in `decompositions`."""

from __future__ import annotations

from frit._torch.lowerings.indexing import take
from frit._torch.table import Op, lowers
from frit._torch.terms import Term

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
