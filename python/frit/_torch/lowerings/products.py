"""Matmuls and attention."""

from __future__ import annotations

import numpy as np

from frit import _core
from frit._torch.table import Op, lower_each, lowers, require
from frit._torch.terms import Number, Term, numpy_dtype

lower_each({"mm bmm mv dot": lambda op, a, b: a @ b})


@lowers("_int_mm")
def _byte_product(op: Op, a: Term, b: Term) -> Term:
    return a.to(op.dtype) @ b.to(op.dtype)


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


def _attention_options(
    query: Term, key: Term, dropout: float, is_causal: bool, mask: Term | None, scale: float | None
) -> _core.AttentionOptions:
    require(dropout == 0 and query.size and key.size, "attention with dropout, or over nothing")
    require(mask is None or mask.dtype.is_floating_point, "a mask that is not added")
    return _core.AttentionOptions(None if mask is None else mask.value, is_causal, scale)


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
) -> list[Term]:
    options = _attention_options(query, key, dropout, is_causal, attn_mask, scale)
    return list(map(query.new, _core.attend(query.value, key.value, value.value, options)))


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
) -> list[Term]:
    options = _attention_options(query, key, dropout, is_causal, attn_mask, scale)
    operands = grad.value, query.value, key.value, value.value, out.value, log_total.value
    return list(map(query.new, _core.attention_gradients(*operands, options)))
