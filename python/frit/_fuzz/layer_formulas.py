"""NumPy formulas for convolution, pooling and attention. They go tap by tap, as the definitions do."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from frit._base import dtypes
from frit._base.types import Shape
from frit._fuzz import formulas
from frit._fuzz.estimates import Estimate, working_dtype
from frit._fuzz.formulas import Formula, contraction, promoted
from frit._fuzz.intervals import format_of, is_float

_Option = int | Shape


def _each(option: _Option, axes: int) -> Any:
    return np.broadcast_to(option, axes)


def _taps(sizes: Shape, counts: Any, stride: Any, dilation: Any) -> Iterator[tuple[Any, Any]]:
    """For each tap its index in the filters, and that of its elements in `counts` windows of the data."""
    for tap in np.ndindex(*sizes):
        starts = tap * dilation
        yield (..., *tap), (..., *map(slice, starts, starts + counts * stride, stride))


def _padded(x: Any, before: Any, after: Any, fill: Any = 0) -> Any:
    extents = x.shape[-len(before) :]
    padded: Any = np.full((*x.shape[: -len(before)], *(before + extents + after)), fill, x.dtype)
    padded[..., *map(slice, before, before + extents)] = x
    return padded


def _in_groups(x: Any, axis: int, groups: int) -> Any:
    return x.reshape(*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :])


def _with_batch(formula: Formula) -> Formula:
    def batched(x: Any, w: Any, **options: Any) -> Any:
        return formula(x, w, **options) if x.ndim == w.ndim else formula(x[None], w, **options)[0]

    return batched


@_with_batch
def _correlated(
    x: Any, w: Any, stride: _Option, padding: _Option | str, dilation: _Option, groups: int
) -> Any:
    sizes, axes = w.shape[2:], w.ndim - 2
    strides, dilations = _each(stride, axes), _each(dilation, axes)
    reach = (np.array(sizes) - 1) * dilations
    total = reach * (padding == "same") if isinstance(padding, str) else 2 * _each(padding, axes)
    x = _padded(x, total // 2, total - total // 2)
    counts = (x.shape[2:] - reach - 1) // strides + 1
    if min(counts) < 1:
        raise ValueError("no window fits")
    data, filters = _in_groups(x, 1, groups), _in_groups(w, 0, groups)
    terms = (
        np.einsum("ngc...,goc->ngo...", data[box], filters[tap])
        for tap, box in _taps(sizes, counts, strides, dilations)
    )
    return functools.reduce(np.add, terms).reshape(len(x), len(w), *counts)


@_with_batch
def _spread(
    x: Any, w: Any, stride: _Option, padding: _Option, dilation: _Option, groups: int, output_padding: _Option
) -> Any:
    sizes, axes = w.shape[2:], w.ndim - 2
    strides, dilations, margins = (_each(option, axes) for option in (stride, dilation, padding))
    counts = np.array(x.shape[2:])
    extents = (counts - 1) * strides + (np.array(sizes) - 1) * dilations + 1 + output_padding
    if min(counts) < 1 or min(extents - 2 * margins) < 1:
        raise ValueError("no result is left")
    data, filters = _in_groups(x, 1, groups), _in_groups(w, 0, groups)
    y: Any = np.zeros((len(x), groups, w.shape[1], *extents), x.dtype)
    for tap, box in _taps(sizes, counts, strides, dilations):
        y[box] += np.einsum("ngc...,gco->ngo...", data, filters[tap])
    return y.reshape(len(x), groups * w.shape[1], *extents)[..., *map(slice, margins, extents - margins)]


def _conv(x: Any, w: Any, **options: Any) -> Any:
    options = {"stride": 1, "padding": 0, "dilation": 1, "groups": 1} | options
    return contraction(functools.partial(_correlated, **options), x, w)


def _conv_transpose(x: Any, w: Any, **options: Any) -> Any:
    options = {"stride": 1, "padding": 0, "dilation": 1, "groups": 1, "output_padding": 0} | options
    result = contraction(functools.partial(_spread, **options), x, w)
    if not isinstance(result, Estimate):
        return result
    # Near the edges, a tap that is not finite may meet the zeros around the data.
    is_wild = ~np.isfinite(_in_groups(w, 0, options["groups"])).all((1, *range(3, w.ndim + 1)))
    is_wild = is_wild.reshape(is_wild.size, *[1] * (w.ndim - 2))
    return Estimate(result.value, np.where(is_wild, np.inf, result.error), result.dtype)


def _filtered(function: Formula, a: Any, v: Any, mode: str) -> Any:
    result = contraction(functools.partial(function, mode=mode), a, v)
    if not isinstance(result, Estimate):
        return result
    # At the ends each product is rounded, and so may underflow.
    lost = min(a.size, v.size) * format_of(working_dtype(result.dtype)).tiny
    return Estimate(result.value, result.error + lost, result.dtype)


def _pooled(x: Any, fill: Any, window: _Option, stride: _Option | None = None, padding: _Option = 0) -> Any:
    """The elements of each window, along a new first axis."""
    axes = np.size(window) if np.size(window) > 1 else max(x.ndim - 2, 1)
    sizes, strides, margins = (_each(option, axes) for option in (window, stride or window, padding))
    padded = _padded(x, margins, margins, fill)
    counts = (padded.shape[-axes:] - sizes) // strides + 1
    if min(*counts, *x.shape[-axes:]) < 1:
        raise ValueError("no window fits")
    return np.stack([padded[box] for _, box in _taps(tuple(sizes), counts, strides, _each(1, axes))])


def _max_pool(x: Any, window: _Option, **options: Any) -> Any:
    least = -np.inf if is_float(x) else x.dtype != dtypes.bool_ and np.iinfo(x.dtype).min
    return formulas.FORMULAS["np.max"](_pooled(x, least, window, **options), axis=0)


def _avg_pool(x: Any, window: _Option, **options: Any) -> Estimate:
    return Estimate.of(_pooled(x, 0, window, **options), x.dtype).mean(0, keepdims=False)


def _only(is_kept: Any, x: Estimate, fill: float) -> Estimate:
    return Estimate(np.where(is_kept, x.value, fill), np.where(is_kept, x.error, 0), x.dtype)


def _attention(
    q: Any, k: Any, v: Any, mask: Any = None, causal: bool = False, scale: float | None = None
) -> Estimate:
    q, k, v = promoted(q, k, v)
    if min(q.ndim, k.ndim) > 2 and q.shape[-3] > k.shape[-3] > 1:
        k, v = (np.repeat(x, q.shape[-3] // k.shape[-3], axis=-3) for x in (k, v))
    scores = contraction(np.matmul, q, k.mT) * (
        1 / math.sqrt(max(q.shape[-1], 1)) if scale is None else scale
    )
    if mask is not None:
        scores = (
            scores + mask.astype(working_dtype(q.dtype)) if is_float(mask) else _only(mask, scores, -np.inf)
        )
    if causal:
        scores = _only(np.tri(*scores.value.shape[-2:], dtype=bool), scores, -np.inf)
    top = np.max(scores.value, -1, keepdims=True, initial=-np.inf)
    sees = top != -np.inf
    weights = (scores - Estimate(np.where(sees, top, 0), 0, q.dtype)).through(np.exp)
    column = Estimate(weights.value[..., None], weights.error[..., None], q.dtype)
    terms: Estimate = column * v[..., None, :, :]
    # A weight that underflows makes NaN of an infinite value.
    terms.error = np.where(np.isinf(terms.value) & (column.value <= column.error), np.inf, terms.error)
    return terms.sum(-2, keepdims=False) / _only(sees, weights.sum(-1), 1)


#: By the names under which a program calls them.
FORMULAS: dict[str, Formula] = {
    "frit.conv": _conv,
    "frit.conv_transpose": _conv_transpose,
    "frit.max_pool": _max_pool,
    "frit.avg_pool": _avg_pool,
    "frit.attention": _attention,
    "np.convolve": functools.partial(_filtered, np.convolve),
    "np.correlate": functools.partial(_filtered, np.correlate),
}
