"""Gathers and scatters. An index that PyTorch would refuse makes the program raise `IndexError`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch

from frit import _core
from frit._base import checks
from frit._torch.layouts import inverse
from frit._torch.lowerings.elementwise import fill_value
from frit._torch.table import Lowering, Op, lower_each, lowers, require
from frit._torch.terms import Ints, Operand, Term

_COMBINE = {"sum": "add", "mean": "add", "prod": "multiply", "amax": "maximum", "amin": "minimum"}


def _from_zero(x: Term, axis: int, index: Term) -> Term:
    """For the ops in which a negative index does not count from the end."""
    index = index.to(torch.int64)
    if index.size and not x.size:  # Nothing is read or written, but some ops check the indices all the same.
        ((index >= 0) & (index < x.shape[axis])).check()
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


def _as_vector(x: Term) -> Term:
    """The ops that index along one dimension take a 0-d tensor for a vector."""
    return x if x.shape else x.reshape([1])


def _wrapped(index: Term, extent: int) -> Term:
    index = index.to(torch.int64)
    return index.where(index >= 0, index + extent)


@lowers("gather")
def _gather(op: Op, x: Term, dim: int, index: Term, sparse_grad: bool = False) -> Term:
    if not index.size:
        return op.full(index.shape, 0)
    x, places = _as_vector(x), _as_vector(index)
    return take(_cropped(x, places, x.axis(dim)), x.axis(dim), places).reshape(index.shape)


@lowers("index_select")
def _index_select(op: Op, x: Term, dim: int, index: Term) -> Term:
    whole = _as_vector(x)
    taken = take(whole, whole.axis(dim), index.along(whole.axis(dim), whole.rank))
    return taken if x.shape else taken.reshape([])


def _scatter(x: Term, dim: int, index: Term, source: Operand, combine: str) -> Term:
    """The index may cover only a corner of `x`."""
    if not index.size:
        return x
    whole, index = _as_vector(x), _as_vector(index)
    axis, updates = (
        whole.axis(dim),
        _cropped(_as_vector(source), index) if isinstance(source, Term) else source,
    )
    part = _put(_cropped(whole, index, axis), axis, index, whole.alike(updates), combine)
    if part.shape != whole.shape:
        part = x.new(_core.with_part(whole.value, [0] * x.rank, part.shape, [1] * x.rank, part.value))
    return part.reshape(x.shape)


def _put_slices(x: Term, dim: int, index: Term, source: Operand, combine: str) -> Term:
    """As `_scatter`, with a vector of indices that each name a whole slice."""
    whole = _as_vector(x)
    axis = whole.axis(dim)
    return _put(whole, axis, index.along(axis, whole.rank), whole.alike(source), combine).reshape(x.shape)


def _reducing(write: Callable[[Term, int, Term, Operand, str], Term]) -> Lowering:
    def lower(
        op: Op, x: Term, dim: int, index: Term, source: Term, reduce: str, include_self: bool = True
    ) -> Term:
        require(
            reduce in _COMBINE and (reduce != "mean" or x.dtype != torch.bool), f"the reduction {reduce!r}"
        )
        x, combine = x.wide(), _COMBINE[reduce]
        if not include_self:
            # An extreme may start from any of its terms.
            x = write(x, dim, index, {"add": 0, "multiply": 1}.get(combine, source), "replace")
        total = write(x, dim, index, source, combine)
        if reduce != "mean":
            return total
        counts = write(x.filled(include_self), dim, index, 1, "add").apply("maximum", 1)
        return total.apply("divide" if x.dtype.is_floating_point else "floor_divide", counts)

    return lower


@lowers("index_fill.int_Scalar index_fill.int_Tensor")
def _index_fill(op: Op, x: Term, dim: int, index: Term, value: Operand) -> Term:
    return _put_slices(x, dim, _wrapped(index, _as_vector(x).shape[dim]), fill_value(op, value), "replace")


@lowers("take")
def _take_flat(op: Op, x: Term, index: Term) -> Term:
    return take(x.reshape([x.size]), 0, _wrapped(index, x.size).along(0, 1)).reshape(index.shape)


@lowers("put")
def _put_flat(op: Op, x: Term, index: Term, source: Term, accumulate: bool = False) -> Term:
    flat, updates = x.reshape([x.size]), source.reshape([source.size])
    return _put_slices(flat, 0, _wrapped(index, x.size), updates, "add" if accumulate else "replace").reshape(
        x.shape
    )


def _unpool(op: Op, x: Term, index: Term, size: Ints, *_window: Ints) -> Term:
    planes = x.shape[: -len(size)]
    index, x = (each.reshape([*planes, math.prod(x.shape[-len(size) :])]) for each in (index, x))
    zeros = op.full([*planes, math.prod(size)], 0)
    return _put(zeros, len(planes), index, x, "replace").reshape([*planes, *size])


def _count_before(mask: Term) -> Term:
    """For each element in row-major order, how many of the earlier ones are true."""
    flat = mask.reshape([mask.size]).to(torch.int64)
    return flat.new(_core.scan(flat.value, 0, _core.Combine.add)) - flat


@lowers("masked_scatter")
def _masked_scatter(op: Op, x: Term, mask: Term, source: Term) -> Term:
    shape = checks.broadcast_shapes("masked_scatter", [x.shape, mask.shape])
    mask = mask.expand(shape)
    places = _count_before(mask).where(mask.reshape([mask.size]), 0)
    return take(source.reshape([source.size]), 0, places).reshape(shape).where(mask, x)


@lowers("masked_scatter_backward")
def _masked_scatter_backward(op: Op, grad: Term, mask: Term, shape: Ints) -> Term:
    """The elements outside the mask go to a spare place at the end."""
    mask, count = mask.expand(grad.shape), math.prod(shape)
    places = _count_before(mask).where(mask.reshape([mask.size]), count)
    packed = _put(op.full([count + 1], 0), 0, places, grad.reshape([grad.size]), "replace")
    return packed.slice(0, 0, count).reshape(shape)


lower_each(
    {
        "scatter.src scatter.value": lambda op, x, dim, index, source: _scatter(
            x, dim, index, source, "replace"
        ),
        "scatter.reduce scatter.value_reduce": lambda op, x, dim, index, source, reduce: _scatter(
            x.wide(), dim, index, source, reduce
        ),
        "scatter_add": lambda op, x, dim, index, source: _scatter(x.wide(), dim, index, source, "add"),
        "scatter_reduce.two": _reducing(_scatter),
        "index_copy": lambda op, x, dim, index, source: _put_slices(x, dim, index, source, "replace"),
        "index_add": lambda op, x, dim, index, source, alpha=1: _put_slices(
            x.wide(), dim, index, source.wide() * op.operand(alpha), "add"
        ),
        "index_reduce": _reducing(_put_slices),
        "max_unpool2d max_unpool3d": _unpool,
    }
)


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
        place, extent = _wrapped(index, x.shape[axis]), x.shape[axis]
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
    return written.reshape([x.shape[axis] for axis in order]).permute(inverse(order))
