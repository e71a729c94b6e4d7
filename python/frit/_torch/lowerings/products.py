"""Matmuls and attention."""

from __future__ import annotations

import math

import numpy as np

from frit._torch.lowerings.reductions import softmax_parts
from frit._torch.table import Op, lower_each, lowers, require
from frit._torch.terms import Number, Term, numpy_dtype

#: Attention's gradient stores the scores, which PyTorch's never does. Beyond this many it runs there.
_MAX_STORED_SCORES = 1 << 25

lower_each({"mm bmm mv dot": lambda op, a, b: a @ b})


@lowers("addmm baddbmm")
def _add_product(op: Op, x: Term, a: Term, b: Term, beta: Number = 1, alpha: Number = 1) -> Term:
    require(alpha != 0, "a product that is multiplied by zero")
    product = a @ b if alpha == 1 else (a @ b) * alpha
    if beta == 0:
        return product
    return product + (x if beta == 1 else x.wide() * beta)


@lowers("addmv")
def _add_vector_product(op: Op, x: Term, a: Term, b: Term, beta: Number = 1, alpha: Number = 1) -> Term:
    """The CPU's kernel rounds both factors to the tensors' dtype."""
    if op.is_on_cpu and op.dtype.is_floating_point:
        beta, alpha = (float(np.float64(each).astype(numpy_dtype(op.dtype))) for each in (beta, alpha))
    return _add_product(op, x, a, b, beta, alpha)


@lowers("addr")
def _add_outer_product(op: Op, x: Term, a: Term, b: Term, beta: Number = 1, alpha: Number = 1) -> Term:
    product = op.operand(a).unsqueeze(1) * op.operand(alpha) * op.operand(b)
    return product if beta == 0 else op.operand(x) * op.operand(beta) + product


def _for_each_head(x: Term, query: Term) -> Term:
    """Keys or values, which several heads of the query may share."""
    batch, heads, length, width = x.shape
    shared = x.unsqueeze(2).expand([batch, heads, query.shape[1] // heads, length, width])
    return shared.reshape([batch, query.shape[1], length, width]).wide()


def _scores(query: Term, key: Term, is_causal: bool, mask: Term | None, scale: float) -> Term:
    scores = (query.wide() @ _for_each_head(key, query).swap(2, 3)) * scale
    if mask is not None:
        require(mask.dtype.is_floating_point, "a mask that is not added")
        scores += mask
    return scores.where(scores.positions(3) <= scores.positions(2), -math.inf) if is_causal else scores


@lowers("_scaled_dot_product_flash_attention_for_cpu")
def _attention(
    op: Op,
    query: Term,
    key: Term,
    value: Term,
    dropout: float = 0.0,
    is_causal: bool = False,
    attn_mask: Term | None = None,
    scale: float | None = None,
) -> tuple[Term, Term]:
    require(dropout == 0 and query.size and key.size, "attention with dropout, or over nothing")
    scale = query.shape[3] ** -0.5 if scale is None else scale
    weights, total, shift = softmax_parts(_scores(query, key, is_causal, attn_mask, scale), [3])
    out = (weights * total.apply("reciprocal")) @ _for_each_head(value, query)
    return out, (total.apply("log") + shift).reshape(query.shape[:3])


@lowers("_scaled_dot_product_flash_attention_for_cpu_backward")
def _attention_backward(
    op: Op,
    grad: Term,
    query: Term,
    key: Term,
    value: Term,
    out: Term,
    log_total: Term,
    dropout: float,
    is_causal: bool,
    attn_mask: Term | None = None,
    scale: float | None = None,
) -> tuple[Term, ...]:
    require(dropout == 0 and query.size and key.size, "attention with dropout, or over nothing")
    require(log_total.size * key.shape[2] <= _MAX_STORED_SCORES, "its scores would take too much memory")
    grad, scale = grad.wide(), query.shape[3] ** -0.5 if scale is None else scale
    weights = (_scores(query, key, is_causal, attn_mask, scale) - log_total.unsqueeze(3)).apply("exp")
    of_weights = grad @ _for_each_head(value, query).swap(2, 3)
    of_scores = weights * (of_weights - (grad * out).sum([3])) * scale

    def over_sharing_heads(x: Term) -> Term:
        return x.reshape(x.with_extents(1, key.shape[1], query.shape[1] // key.shape[1])).sum([2], False)

    return (
        of_scores @ _for_each_head(key, query),
        over_sharing_heads(of_scores.swap(2, 3) @ query.wide()),
        over_sharing_heads(weights.swap(2, 3) @ grad),
    )
