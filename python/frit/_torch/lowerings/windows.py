"""Convolution and pooling."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from frit import _core
from frit._base.lengths import is_int
from frit._torch.table import Op, lowers, require
from frit._torch.terms import Ints, Term


class _Axis(NamedTuple):
    """The arguments of `_core.Sliding`."""

    size: int
    stride: int
    dilation: int
    before: int
    windows: int


def _slidings(axes: Sequence[_Axis]) -> list[_core.Sliding]:
    return [_core.Sliding(*axis) for axis in axes]


def _for_each(count: int, *options: Any) -> list[tuple[int, ...]]:
    """The options of each spatial axis. A lone number stands for all."""
    lists: list[Any] = [[each] if is_int(each) else list(each) for each in options]
    return list(zip(*(each * count if len(each) == 1 else each for each in lists), strict=True))


def _fitting(extents: Ints, options: Sequence[tuple[int, ...]], rounds_up: bool = False) -> list[_Axis]:
    axes = []
    for extent, (size, stride, dilation, padding) in zip(extents, options, strict=True):
        room = extent + 2 * padding - (size - 1) * dilation - 1
        count = (room + (stride - 1) * rounds_up) // stride + 1
        count -= rounds_up and (count - 1) * stride >= extent + padding  # It would hold only padding.
        require(count > 0 and min(extent, size, stride, dilation) > 0 <= padding, "no window fits")
        axes.append(_Axis(size, stride, dilation, padding, count))
    return axes


def _convolution(
    x: Term, w: Term, stride: Ints, padding: Ints, dilation: Ints, is_transposed: bool, groups: int
) -> tuple[_core.Convolution, list[_Axis]]:
    """For a transposed one, the convolution that it is the transpose of."""
    require(
        x.rank == w.rank > 2 and x.dtype == w.dtype and x.size and w.size, "an empty or mixed convolution"
    )
    require(x.shape[1] == (w.shape[0] if is_transposed else w.shape[1] * groups), "channels that do not fit")
    options = _for_each(x.rank - 2, w.shape[2:], stride, dilation, padding)
    if is_transposed:
        axes = [_Axis._make((*each, extent)) for each, extent in zip(options, x.shape[2:], strict=True)]
    else:
        axes = _fitting(x.shape[2:], options)
    return _core.Convolution(groups, _slidings(axes)), axes


@lowers("convolution")
def _convolve(
    op: Op,
    x: Term,
    w: Term,
    bias: Term | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    is_transposed: bool,
    output_padding: Ints,
    groups: int,
) -> Term:
    conv, axes = _convolution(x, w, stride, padding, dilation, is_transposed, groups)
    if is_transposed:
        extents = [
            (axis.windows - 1) * axis.stride + (axis.size - 1) * axis.dilation + 1 - 2 * axis.before + extra
            for axis, (extra,) in zip(axes, _for_each(len(axes), output_padding), strict=True)
        ]
        out = x.new(conv.data(x.value, w.value, extents))
    else:
        out = x.new(conv.results(x.value, w.value))
    return out if bias is None else out + bias.along(1, out.rank)


@lowers("convolution_backward")
def _convolve_backward(
    op: Op,
    grad: Term,
    x: Term,
    w: Term,
    bias_shape: Ints | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    is_transposed: bool,
    output_padding: Ints,
    groups: int,
    mask: Sequence[bool],
) -> list[Term | None]:
    conv, _ = _convolution(x, w, stride, padding, dilation, is_transposed, groups)
    if is_transposed:
        of_data, of_filters = conv.results(grad.value, w.value), conv.filters(grad.value, x.value)
    else:
        of_data, of_filters = conv.data(grad.value, w.value, x.shape[2:]), conv.filters(x.value, grad.value)
    results = x.new(of_data), x.new(of_filters), grad.wide().sum([0, *range(2, grad.rank)], False)
    return [result if is_wanted else None for result, is_wanted in zip(results, mask, strict=True)]


def _pooling(
    x: Term, count: int, size: Ints, stride: Ints, padding: Ints, dilation: Ints, rounds_up: bool
) -> list[_Axis]:
    require(x.size, "pooling of nothing")
    return _fitting(x.shape[-count:], _for_each(count, size, stride or size, dilation, padding), rounds_up)


def _max_pool(
    count: int,
    op: Op,
    x: Term,
    size: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    dilation: Ints = (1,),
    ceil_mode: bool = False,
) -> tuple[Term, Term]:
    axes = _pooling(x, count, size, stride, padding, dilation, ceil_mode)
    is_seen = all(axis.dilation <= extent for axis, extent in zip(axes, x.shape[-count:], strict=True))
    require(is_seen, "a window that may step over all the elements")
    return x.new(_core.pool_maxima(x.value, _slidings(axes))), x.new(
        _core.pool_winners(x.value, _slidings(axes))
    )


def _max_pool_backward(
    count: int,
    op: Op,
    grad: Term,
    x: Term,
    size: Ints,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    ceil_mode: bool,
    winners: Term,
) -> Term:
    axes = _pooling(x, count, size, stride, padding, dilation, ceil_mode)
    return grad.new(_core.unpool(grad.value, _slidings(axes), x.shape, winners.value))


def _divisors(
    sums: Term, extents: Ints, axes: Sequence[_Axis], counts_padding: bool, override: int | None
) -> Term:
    """How many elements each window counts. What rounding up adds beyond the padding never does."""
    if override is not None:
        return sums.alike(override)
    counts: list[Any] = []
    for place, (extent, (size, stride, _, before, windows)) in enumerate(zip(extents, axes, strict=True)):
        low, high = (-before, extent + before) if counts_padding else (0, extent)
        if low <= -before and (windows - 1) * stride - before + size <= high:
            counts.append(size)
        else:
            starts = sums.positions(place - len(axes)) * stride - before
            counts.append((starts + size).apply("minimum", high) - starts.apply("maximum", low))
    return math.prod(counts, start=sums.alike(1))


def _avg_pool(
    count: int,
    op: Op,
    x: Term,
    size: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Term:
    axes = _pooling(x, count, size, stride, padding, (1,), ceil_mode)
    sums = x.new(_core.pool_sums(x.wide().value, _slidings(axes)))
    return sums / _divisors(sums, x.shape[-count:], axes, count_include_pad, divisor_override)


def _avg_pool_backward(
    count: int,
    op: Op,
    grad: Term,
    x: Term,
    size: Ints,
    stride: Ints,
    padding: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> Term:
    axes, grad = _pooling(x, count, size, stride, padding, (1,), ceil_mode), grad.wide()
    shares = grad / _divisors(grad, x.shape[-count:], axes, count_include_pad, divisor_override)
    return grad.new(_core.unpool(shares.value, _slidings(axes), x.shape, None))


def _even_windows(x: Term, counts: Ints) -> list[int]:
    """The size of the windows of an adaptive pool."""
    pairs = list(zip(x.shape[-len(counts) :], counts, strict=True))
    require(all(count and extent % count == 0 for extent, count in pairs), "windows of several sizes")
    return [extent // count for extent, count in pairs]


def _adaptive_avg_pool(count: int, op: Op, x: Term, counts: Ints) -> Term:
    return _avg_pool(count, op, x, _even_windows(x, counts))


def _adaptive_avg_pool_backward(count: int, op: Op, grad: Term, x: Term) -> Term:
    size = _even_windows(x, grad.shape[-count:])
    return _avg_pool_backward(count, op, grad, x, size, (), (0,), False, True, None)


def _adaptive_max_pool(count: int, op: Op, x: Term, counts: Ints) -> tuple[Term, Term]:
    return _max_pool(count, op, x, _even_windows(x, counts))


def _adaptive_max_pool_backward(count: int, op: Op, grad: Term, x: Term, winners: Term) -> Term:
    size = _even_windows(x, grad.shape[-count:])
    return _max_pool_backward(count, op, grad, x, size, (), (0,), (1,), False, winners)


_POOLS: dict[str, Any] = {
    "max_pool{}d_with_indices": _max_pool,
    "max_pool{}d_with_indices_backward": _max_pool_backward,
    "avg_pool{}d": _avg_pool,
    "avg_pool{}d_backward": _avg_pool_backward,
    "_adaptive_avg_pool{}d": _adaptive_avg_pool,
    "_adaptive_avg_pool{}d_backward": _adaptive_avg_pool_backward,
    "adaptive_max_pool{}d": _adaptive_max_pool,
    "adaptive_max_pool{}d_backward": _adaptive_max_pool_backward,
}
for _name, _lowering in _POOLS.items():
    for _count in (2, 3):
        lowers(_name.format(_count))(functools.partial(_lowering, _count))
