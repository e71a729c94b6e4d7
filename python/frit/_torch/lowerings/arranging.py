"""Making tensors, and putting them together from others."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch

from frit import _core
from frit._base.lengths import Pick
from frit._torch.layouts import inverse
from frit._torch.table import Op, lower_each, lowers, require
from frit._torch.terms import Ints, Number, Term, concat


@lowers("arange.start arange.start_step")
def _arange(op: Op, start: Number, end: Number, step: Number = 1) -> Term:
    if not any(isinstance(each, float) for each in (start, end, step)):
        count: Any = max(-((start - end) // step), 0)
        return Term(op.graph, op.graph.iota([count], 0)) * step + start
    require(op.dtype.is_floating_point, "a range of integers with bounds that are floats")
    return _arange(op, 0, math.ceil((end - start) / step)).to(torch.float64) * step + start


@lowers("cat")
def _cat(op: Op, parts: Sequence[Term], dim: int = 0) -> Term:
    # An empty vector goes with any shape.
    kept = [part.to(op.dtype) for part in parts if part.shape != (0,)]
    return concat(kept, dim) if kept else parts[0]


@lowers("repeat")
def _repeat(op: Op, x: Term, repeats: Ints) -> Term:
    return x.new(_core.tile(x.value, repeats))


@lowers("flip")
def _flip(op: Op, x: Term, dims: Ints) -> Term:
    for axis in x.axes(dims) if dims else ():
        x = x.slice(axis, x.shape[axis] - 1, x.shape[axis], -1)
    return x


@lowers("roll")
def _roll(op: Op, x: Term, shifts: Ints, dims: Ints = ()) -> Term:
    if not dims:
        return _roll(op, x.reshape([x.size]), shifts, [0]).reshape(x.shape)
    for shift, axis in zip(shifts, map(x.axis, dims), strict=True):
        moved = shift % (x.shape[axis] or 1)
        rest = x.shape[axis] - moved
        x = concat([x.slice(axis, rest, moved), x.slice(axis, 0, rest)], axis)
    return x


@lowers("slice_backward")
def _slice_backward(
    op: Op, part: Term, shape: Ints, dim: int, start: int | None, end: int | None, step: int
) -> Term:
    axis = dim % len(shape)
    first = Pick.of(shape[axis], slice(start, end, step)).start
    return part.new(_core.unslice_along(part.value, axis, first, step, shape[axis]))


@lowers("slice_scatter")
def _slice_scatter(
    op: Op, x: Term, part: Term, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Term:
    axis = x.axis(dim)
    places = Pick.of(x.shape[axis], slice(start, end, step))
    part = part.to(x.dtype).expand(x.with_extents(axis, places.size))
    offsets = x.positions(axis) - places.start
    is_taken = (offsets >= 0) & (offsets < places.size * step)
    if step > 1:
        is_taken &= offsets.apply("remainder", step).equals(0)
    return _slice_backward(op, part, x.shape, axis, start, end, step).where(is_taken, x)


@lowers("diagonal_scatter")
def _diagonal_scatter(op: Op, x: Term, part: Term, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Term:
    rows, columns, count = x.axis(dim1), x.axis(dim2), part.shape[-1]
    if not count:
        return x
    first = max(offset, 0)
    by_column = part.pad(part.rank - 1, first, x.shape[columns] - first - count).unsqueeze(part.rank - 1)
    order = [*(axis for axis in range(x.rank) if axis not in (rows, columns)), rows, columns]
    spread = x.alike(by_column).permute(inverse(order))
    return spread.where((x.positions(columns) - x.positions(rows)).equals(offset), x)


lower_each(
    {
        "zeros empty.memory_format _efficientzerotensor": lambda op, shape: op.full(shape, 0),
        "new_empty_strided": lambda op, x, shape, strides: op.full(shape, 0),
        "empty_permuted empty_strided": lambda op, shape, order: op.full(shape, 0),
        "ones": lambda op, shape: op.full(shape, 1),
        "full": lambda op, shape, number: op.full(shape, number),
        "scalar_tensor prims.scalar_tensor": lambda op, number: op.full((), number),
        "zeros_like empty_like zero": lambda op, x: op.full(x.shape, 0),
        "ones_like": lambda op, x: op.full(x.shape, 1),
        "full_like fill.Scalar fill.Tensor": lambda op, x, value: op.cast(value).expand(x.shape),
        "new_zeros new_empty": lambda op, x, shape: op.full(shape, 0),
        "new_ones": lambda op, x, shape: op.full(shape, 1),
        "new_full": lambda op, x, shape, number: op.full(shape, number),
        "arange": lambda op, end: _arange(op, 0, end),
        "prims.iota": lambda op, count, start, step, requires_grad: _arange(
            op, start, start + count * step, step
        ),
        "stack": lambda op, parts, dim=0: _cat(op, [x.unsqueeze(dim % (x.rank + 1)) for x in parts], dim),
        "tril": lambda op, x, diagonal=0: x.where(x.positions(-1) - x.positions(-2) <= diagonal, 0),
        "triu": lambda op, x, diagonal=0: x.where(x.positions(-1) - x.positions(-2) >= diagonal, 0),
        "select_scatter": lambda op, x, part, dim, index: _slice_scatter(
            op, x, part.unsqueeze(x.axis(dim)), dim, index, index + 1 or None
        ),
        "select_backward": lambda op, grad, shape, dim, index: _slice_backward(
            op, grad.unsqueeze(dim % len(shape)), shape, dim, index, index + 1 or None, 1
        ),
    }
)
