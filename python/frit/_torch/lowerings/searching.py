"""Binary searches."""

from __future__ import annotations

import itertools

import torch

from frit._torch.lowerings.indexing import take
from frit._torch.table import Op, lower_each, lowers, require
from frit._torch.terms import Operand, Term, common_dtype


@lowers("searchsorted.Tensor searchsorted.Scalar")
def _search(
    op: Op,
    edges: Term,
    x: Operand,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Term | None = None,
) -> Term:
    """It probes the places that PyTorch does, and so agrees with it even for edges that are not sorted."""
    require(edges.rank, "a dimension of a 0-d tensor")
    dtype, axis, count = common_dtype(edges, x), edges.rank - 1, edges.shape[-1]
    x, edges = op.cast(x, dtype), (edges if sorter is None else take(edges, axis, sorter)).to(dtype)
    values = x if axis else x.reshape([x.size])
    low = op.full(values.shape, 0).to(torch.int64)
    high = low + count
    for _ in itertools.takewhile(lambda probe: 1 << probe <= count, itertools.count()):
        middle = (low + high).apply("bitwise_right_shift", 1)
        edge = take(edges, axis, middle.apply("minimum", count - 1))
        is_left = edge > values if right or side == "right" else edge >= values
        low, high = low.where(is_left, (middle + 1).apply("minimum", high)), middle.where(is_left, high)
    return low.reshape(x.shape)


lower_each({"bucketize.Tensor bucketize.Scalar": lambda op, x, edges, **how: _search(op, edges, x, **how)})
