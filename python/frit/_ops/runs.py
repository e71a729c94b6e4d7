"""The totals of the runs between given places, as `ufunc.reduceat` gives them.

A graph has no loops whose length depends on the data, so the axis is cut into blocks of one length, which are
reduced under masks. A run's *head* is its part of the block in which it starts. A block's *lead* is what
comes before the first start in it, and belongs to an earlier run. A scatter joins the leads to the heads.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from frit import _core, _errors
from frit._base import checks, dtypes
from frit._base.types import ArrayLike, ArrayResult, DTypeLike
from frit._calls.eager import operation
from frit._core import Combine
from frit._ops import gathering, joining, scans, views
from frit._ops.elementwise import maximum, where
from frit._tracing import operands, trace, tracers
from frit._tracing.tracers import Tracer

_REDUCTIONS = {Combine.add: "sum", Combine.multiply: "prod", Combine.minimum: "min", Combine.maximum: "max"}
_REDUCTIONS_OF_BOOLS = {
    **dict.fromkeys((Combine.add, Combine.maximum, Combine.bitwise_or), "any"),
    **dict.fromkeys((Combine.multiply, Combine.minimum, Combine.bitwise_and), "all"),
}
#: The scalar work that a block takes, in elements that vectors reduce in the same time.
_BLOCK_COST = 16
_MOST_FOLDS, _SHORTEST_HALF = 4, 8


def _block_length(extent: int, runs: int) -> int:
    """Longer blocks are fewer, but each run reads a whole one. This power of two balances the costs."""
    best = min(extent, math.isqrt(_BLOCK_COST * max(1, extent // runs)))
    return 1 << (best.bit_length() - 1)


def _scattered(base: Any, places: Any, updates: Any, axis: int, combine: Combine) -> Any:
    line = gathering.as_line(places, axis, base.ndim)
    old, indices, new = (operands.value("reduceat", x) for x in (base, line, updates))
    return Tracer(_core.scatter(old, indices, new, axis, combine))


def _block_totals(ufunc: np.ufunc, blocks: Any, axis: int, first: Any, end: Any) -> Any:
    """Block `i` along `axis` extends along the next axis. Combines its elements `first[i]` up to `end[i]`."""
    within = axis + 1
    places = gathering.as_line(gathering.positions(blocks.shape[within]), within, blocks.ndim)
    inside = places < gathering.as_line(end, axis, blocks.ndim)
    if first is not None:
        inside = inside & (places >= gathering.as_line(first, axis, blocks.ndim))
    terms = where(inside, blocks, scans.identity(ufunc, blocks.dtype))
    names = _REDUCTIONS_OF_BOOLS if terms.dtype == dtypes.bool_ else _REDUCTIONS
    if (name := names.get(scans.COMBINING[ufunc])) is not None:
        return Tracer(_core.reduce(name, tracers.value_of(terms), (within,), False))
    # No reduction combines bits. Vectors fold the halves together a few times, and a scan does the rest.
    for _ in range(_MOST_FOLDS):
        half, is_odd = divmod(terms.shape[within], 2)
        if is_odd or half < _SHORTEST_HALF:
            break
        terms = ufunc(views.along(terms, within, slice(half)), views.along(terms, within, slice(half, None)))
    running = scans.accumulate(ufunc, terms, within, terms.dtype)
    return views.squeeze(views.along(running, within, slice(-1, None)), within)


def _run_totals(ufunc: np.ufunc, terms: Any, starts: Any, axis: int) -> Any:
    extent, identity = terms.shape[axis], scans.identity(ufunc, terms.dtype)
    length = _block_length(extent, starts.size)
    count, whole = -(-extent // length), extent // length

    def along(line: Any) -> Any:
        return gathering.as_line(line, axis, terms.ndim)

    def cut(x: Any, number: int) -> Any:
        return x.reshape(*terms.shape[:axis], number, -1, *terms.shape[axis + 1 :])

    starts = gathering.wrapped(starts, extent)
    edges = joining.pad(starts, {0: (0, 1)}, constant_values=extent)
    homes = starts // length
    first, end = starts - homes * length, maximum(edges[1:], starts + 1) - homes * length
    blocks = cut(joining.pad(terms, {axis: (0, count * length - extent)}), count)
    heads = _block_totals(ufunc, gathering.take(blocks, homes, axis), axis, first, end)
    if ufunc is np.add and terms.dtype in dtypes.FLOATS:  # A sum would turn a lone -0.0 into 0.0.
        heads = where(along(end == first + 1), gathering.take(terms, starts, axis), heads)

    zeros = Tracer(trace.constant("reduceat", 0, dtypes.int64, (count,)))
    begun = _scattered(zeros, homes, np.int64(1), 0, Combine.add)
    earlier = scans.cumsum(begun) - begun  # How many runs start before each block.
    lead = where(earlier > 0, gathering.take(edges, earlier) - gathering.positions(count) * length, 0)
    # A short last block goes apart, so that the others are read without a test for the end.
    parts = [(0, whole)] if whole == count else [(0, whole), (whole, count)]
    totals = [
        _block_totals(
            ufunc, cut(views.along(terms, axis, slice(a * length, b * length)), b - a), axis, None, lead[a:b]
        )
        for a, b in parts
    ]
    leads = where(along(lead > 0), joining.concat(totals, axis=axis), identity)
    return _scattered(heads, maximum(earlier - 1, 0), leads, axis, scans.COMBINING[ufunc])


@operation
def reduceat(
    ufunc: np.ufunc, array: ArrayLike, indices: ArrayLike, /, axis: int = 0, dtype: DTypeLike = None
) -> ArrayResult:
    """`ufunc.reduceat`, for indices that do not go down."""
    op = f"{ufunc.__name__}.reduceat"
    terms = scans.terms_of(op, ufunc, array, dtype)
    axis = checks.as_axis(op, axis, terms.ndim)
    starts: Any = operands.traced(op, indices)
    if starts.ndim != 1 or (starts.size and starts.dtype not in dtypes.INTEGERS):
        raise _errors.TypeError(
            f"{op}: needs a vector of integers, not {starts.dtype} of shape {starts.shape}"
        )
    starts, result_dtype = starts.astype(np.int64), terms.dtype
    tracers.raise_if((starts < 0).any(), _errors.IndexError, f"{op}: an index is negative")
    refusal = f"{op} with indices that go down is not supported; sort them, or reduce each slice"
    if not isinstance(indices, list | tuple | range) or operands.holds(lambda _: True, indices):
        tracers.raise_if((starts[1:] < starts[:-1]).any(), _errors.UnsupportedValueError, refusal)
    elif list(indices) != sorted(indices):
        raise _errors.UnsupportedError.at_user_line(refusal)
    if not starts.size or not terms.size:
        return gathering.take(terms, starts, axis)
    if result_dtype in dtypes.FLOATS and ufunc in (np.add, np.multiply):
        # A float64 chain matches NumPy's pairwise sum.
        is_wide = ufunc is np.add or result_dtype == dtypes.float64
        terms = operands.copy_of(terms, dtypes.float64 if is_wide else dtypes.float32)
    return operands.copy_of(_run_totals(ufunc, terms, starts, axis), result_dtype)
