"""Convolution and pooling, with PyTorch's axes: (batch, channels, spatial...), or those without the batch."""

from __future__ import annotations

import itertools

from frit import _core, _errors
from frit._base import checks
from frit._base.types import ArrayLike, ArrayResult, Ints, Shape
from frit._calls.eager import operation
from frit._tracing import operands, tracers


def _named_padding(padding: str, taps: Shape, stride: Shape, dilation: Shape) -> tuple[Shape, Shape]:
    """The zeros at both ends, and the further ones at the far end."""
    if padding == "valid":
        return (0,), (0,)
    if padding != "same":
        raise _errors.ValueError(f'conv: padding must be numbers, "valid" or "same", not {padding!r}')
    if set(stride) != {1}:
        raise _errors.ValueError(f'conv: padding="same" needs a stride of 1, not {stride}')
    totals = [max(size - 1, 0) * step for size, step in zip(taps, itertools.cycle(dilation))]
    return tuple(min(total // 2, 2**62) for total in totals), tuple(total % 2 for total in totals)


@operation
def conv(
    x: ArrayLike,
    w: ArrayLike,
    /,
    *,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> ArrayResult:
    """Cross-correlates `x` with filters of shape (result channels, channels / groups, taps...)."""
    op = "conv"
    data, filters = operands.promoted(op, (x, w))
    strides, dilations = checks.as_ints(op, "stride", stride), checks.as_ints(op, "dilation", dilation)
    margins, extra = (
        _named_padding(padding, filters.shape[2:], strides, dilations)
        if isinstance(padding, str)
        else (checks.as_ints(op, "padding", padding), (0,))
    )
    options = _core.ConvOptions(strides, margins, dilations, checks.as_int(op, "groups", groups), extra)
    return tracers.laid_out_as(_core.conv(data, filters, options), x)


@operation
def conv_transpose(
    x: ArrayLike,
    w: ArrayLike,
    /,
    *,
    stride: Ints = 1,
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
    output_padding: Ints = 0,
) -> ArrayResult:
    """The transpose of `conv`, with filters of shape (channels, result channels / groups, taps...)."""
    op = "conv_transpose"
    options = _core.ConvOptions(
        checks.as_ints(op, "stride", stride),
        checks.as_ints(op, "padding", padding),
        checks.as_ints(op, "dilation", dilation),
        checks.as_int(op, "groups", groups),
        checks.as_ints(op, "output_padding", output_padding),
    )
    data, filters = operands.promoted(op, (x, w))
    return tracers.laid_out_as(_core.conv_transpose(data, filters, options), x)


def _pooling(op: str, window: Ints, stride: Ints | None, padding: Ints) -> tuple[Shape, _core.PoolOptions]:
    strides = () if stride is None else checks.as_ints(op, "stride", stride)
    return checks.as_ints(op, "window", window), _core.PoolOptions(
        strides, checks.as_ints(op, "padding", padding)
    )


@operation
def max_pool(x: ArrayLike, /, window: Ints, *, stride: Ints | None = None, padding: Ints = 0) -> ArrayResult:
    """The maximum of each window. The stride defaults to the window."""
    op = "max_pool"
    return tracers.laid_out_as(
        _core.max_pool(operands.value(op, x), *_pooling(op, window, stride, padding)), x
    )


@operation
def avg_pool(x: ArrayLike, /, window: Ints, *, stride: Ints | None = None, padding: Ints = 0) -> ArrayResult:
    """The mean of each window, in which padding counts as zeros. The stride defaults to the window."""
    op = "avg_pool"
    return tracers.laid_out_as(
        _core.avg_pool(operands.floating(op, x), *_pooling(op, window, stride, padding)), x
    )
