"""Gathers and scatters. An index that PyTorch would refuse makes the program raise `IndexError`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from frit import _core
from frit._torch.table import Op, lower_each, lowers, require
from frit._torch.terms import Number, Operand, Term

_COMBINE = {"sum": "add", "prod": "multiply", "amax": "maximum", "amin": "minimum"}


def _from_zero(x: Term, axis: int, index: Term) -> Term:
    """For the ops in which a negative index does not count from the end."""
    require(x.size or not index.size, "indices that name no element, which only some ops check")
    index = index.to(torch.int64)
    return index.where(index >= 0, x.shape[axis])


def take(x: Term, axis: int, index: Term) -> Term:
    return x.new(_core.take_along_axis(x.value, _from_zero(x, axis, index).value, axis))


def _put(x: Term, axis: int, index: Term, updates: Term, combine: str) -> Term:
    places = _from_zero(x, axis, index)
    return x.new(
        _core.scatter(x.value, places.value, updates.to(x.dtype).value, axis, _core.Combine[combine])
    )


def _cropped(x: Term, like: Term, but: int | None = None) -> Term:
    for axis in range(x.rank):
        if axis != but:
            x = x.slice(axis, 0, like.shape[axis])
    return x


lower_each(
    {
        "gather": lambda op, x, dim, index, sparse_grad=False: take(
            _cropped(x, index, x.axis(dim)), x.axis(dim), index
        ),
        "index_select": lambda op, x, dim, index: take(x, x.axis(dim), index.along(x.axis(dim), x.rank)),
        "index_copy": lambda op, x, dim, index, source: _put(
            x, x.axis(dim), index.along(x.axis(dim), x.rank), source, "replace"
        ),
        "scatter.src scatter.value": lambda op, x, dim, index, source: _scatter(
            x, dim, index, source, "replace"
        ),
        "scatter_add": lambda op, x, dim, index, source: _scatter(x.wide(), dim, index, source, "add"),
    }
)


def _scatter(x: Term, dim: int, index: Term, source: Operand, combine: str) -> Term:
    axis = x.axis(dim)
    require(index.with_extents(axis) == x.with_extents(axis), "an index that covers a part of the tensor")
    return _put(
        x, axis, index, _cropped(source, index) if isinstance(source, Term) else x.alike(source), combine
    )


@lowers("scatter_reduce.two")
def _scatter_reduce(
    op: Op, x: Term, dim: int, index: Term, source: Term, reduce: str, include_self: bool = True
) -> Term:
    require(include_self and reduce in _COMBINE, "a mean, or a reduction that leaves out the old value")
    return _scatter(x.wide(), dim, index, source, _COMBINE[reduce])


@lowers("index_add")
def _index_add(op: Op, x: Term, dim: int, index: Term, source: Term, alpha: Number = 1) -> Term:
    axis = x.axis(dim)
    return _put(x.wide(), axis, index.along(axis, x.rank), source.wide() * op.operand(alpha), "add")


@lowers("embedding")
def _embedding(
    op: Op, table: Term, ids: Term, padding: int = -1, by_frequency: bool = False, is_sparse: bool = False
) -> Term:
    return take(table, 0, ids.along(0, 2)).reshape((*ids.shape, table.shape[1]))


@lowers("embedding_dense_backward")
def _embedding_backward(op: Op, grad: Term, ids: Term, count: int, padding: int, by_frequency: bool) -> Term:
    require(not by_frequency, "scale_grad_by_freq")
    ids, rows = ids.along(0, 2), grad.wide().reshape([ids.size, grad.shape[-1]])
    if padding >= 0:
        rows = rows.where(~ids.equals(padding), 0)
    return _put(op.full([count, grad.shape[-1]], 0).wide(), 0, ids, rows, "add")


class _Indexed(NamedTuple):
    """`x[indices]` as one index into the middle axis of three."""

    #: The axes of `x`, with the indexed ones side by side.
    order: list[int]
    box: Term
    places: Term
    shape: tuple[int, ...]


def _flatten(x: Term, indices: Sequence[Term | None]) -> _Indexed:
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    require(all(index.dtype in (torch.int32, torch.int64) for index in given.values()), "a mask as an index")
    others = [axis for axis in range(x.rank) if axis not in given]
    before = min(given) if max(given) - min(given) < len(given) else 0
    flat, is_inside = next(iter(given.values())).to(torch.int64).alike(0), None
    for axis, index in given.items():
        place, extent = index.to(torch.int64), x.shape[axis]
        place = place.where(place >= 0, place + extent)
        fits = (place >= 0) & (place < extent)
        flat, is_inside = flat * extent + place, fits if is_inside is None else is_inside & fits
    assert is_inside is not None
    outer, inner = ([x.shape[axis] for axis in part] for part in (others[:before], others[before:]))
    order = [*others[:before], *given, *others[before:]]
    box = [math.prod(outer), math.prod(x.shape[axis] for axis in given), math.prod(inner)]
    index = flat.where(is_inside, -1).along(1, 3)
    return _Indexed(order, x.permute(order).reshape(box), index, (*outer, *flat.shape, *inner))


@lowers("index.Tensor _unsafe_index.Tensor")
def _index(op: Op, x: Term, indices: Sequence[Term | None]) -> Term:
    indexed = _flatten(x, indices)
    return take(indexed.box, 1, indexed.places).reshape(indexed.shape)


@lowers("index_put _unsafe_index_put")
def _index_put(
    op: Op, x: Term, indices: Sequence[Term | None], values: Term, accumulate: bool = False
) -> Term:
    mask = indices[0]
    if len(indices) == 1 and mask is not None and mask.dtype == torch.bool and values.size == 1:
        value = x.alike(values.reshape([]))
        mask = mask.reshape(mask.shape + (1,) * (x.rank - mask.rank))
        return (x + value if accumulate else value).where(mask, x)
    order, box, index, shape = _flatten(x, indices)
    if values.rank > len(shape):
        values = values.reshape(values.shape[values.rank - len(shape) :])
    updates = values.expand(shape).reshape(box.with_extents(1, index.size))
    written = _put(box, 1, index, updates, "add" if accumulate else "replace")
    return written.reshape([x.shape[axis] for axis in order]).permute(np.argsort(order).tolist())
