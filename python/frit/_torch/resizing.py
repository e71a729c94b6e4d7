"""`interpolate` as one pass along each axis.

PyTorch's decomposition gathers all 4 or 16 neighbours of each pixel, and its gradient scatters as many.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch._prims_common import suggest_memory_format
from torch.fx.experimental.symbolic_shapes import statically_known_true

from frit._torch.layouts import example
from frit._torch.terms import working

MODES = ("nearest", "nearest-exact", "linear", "bilinear", "trilinear", "bicubic")
#: The parameter of Keys's cubic, as in PyTorch.
_SHARPNESS = -0.75


def is_ambiguous(before: int, after: int, scale: float | None, mode: str) -> bool:
    """Some of PyTorch's kernels ignore the scale if an axis keeps its length, or `nearest` doubles it."""
    is_special = after == before or (after == 2 * before and mode == "nearest")
    return is_special and before > 1 and scale is not None and before * scale != after


def _cubic_weights(share: Tensor) -> list[Tensor]:
    def near(t: Tensor) -> Tensor:
        return ((_SHARPNESS + 2) * t - (_SHARPNESS + 3)) * t * t + 1

    def far(t: Tensor) -> Tensor:
        return ((_SHARPNESS * t - 5 * _SHARPNESS) * t + 8 * _SHARPNESS) * t - 4 * _SHARPNESS

    return [far(share + 1), near(share), near(1 - share), far(2 - share)]


def _along(
    x: Tensor,
    axis: int,
    after: int,
    scale: float | None,
    mode: str,
    aligns_corners: bool,
    inner: Callable[[Tensor], Tensor] | None,
) -> Tensor:
    """`inner` is a pass that goes first, and is repeated for each neighbour."""
    before = x.shape[axis]
    if statically_known_true(after == before):
        return inner(x) if inner else x
    if mode.startswith("nearest") and (scale in (2, 4, 8) or statically_known_true(after == 2 * before)):
        shape = (*x.shape[: axis + 1], int(scale or 2), *x.shape[axis + 1 :])
        return x.unsqueeze(axis + 1).expand(shape).flatten(axis, axis + 1)

    # Positions are rounded as in eager mode, since that decides which pixel is the nearest.
    places = torch.arange(after, device=x.device).to(x.dtype)
    if aligns_corners:
        places = places * (places.new_full((), before - 1) / torch.sym_max(after - 1, 1))
    else:
        step = places.new_full((), 1 / scale) if scale else places.new_full((), before) / after
        places = places * step if mode == "nearest" else (places + 0.5) * step

    def pixels(index: Tensor) -> Tensor:
        taken = x.index_select(axis, index.clamp(0, before - 1))
        return inner(taken) if inner else taken

    if mode.startswith("nearest"):
        return pixels(places.long())
    places = places if aligns_corners else places - 0.5
    places = places if mode == "bicubic" else places.clamp(min=0)
    left = places.floor().long().clamp(max=before - 1)
    share = (places - left).clamp(0, 1).view(after, *[1] * (x.ndim - 1 - axis))
    weights = enumerate(_cubic_weights(share), -1) if mode == "bicubic" else enumerate([1 - share, share])
    first, *others = (pixels(left + offset) * weight for offset, weight in weights)
    return sum(others, first)


def resized(
    x: Tensor, like: Tensor, scales: Sequence[float | None], mode: str, aligns_corners: bool
) -> Tensor:
    """`like` is PyTorch's own result, of which the elements are not used."""
    is_channels_last = suggest_memory_format(x) != torch.contiguous_format
    y = (x.movedim(1, -1) if is_channels_last else x).to(working(x.dtype))
    axes = range(2, x.ndim)
    # A pass along the last axis is the slowest, so it runs when there are fewest rows.
    grows = example(like.shape[2]) > example(x.shape[2])
    order = axes[::-1] if grows else axes

    def along(axis: int, y: Tensor, inner: Callable[[Tensor], Tensor] | None = None) -> Tensor:
        return _along(
            y, axis - is_channels_last, like.shape[axis], scales[axis - 2], mode, aligns_corners, inner
        )

    # Reading four whole pixels costs less than storing the first pass, but a gradient would scatter four.
    if is_channels_last and mode == "bilinear" and not like.requires_grad:
        y = along(order[1], y, functools.partial(along, order[0]))
    else:
        for axis in order:
            y = along(axis, y)
    return (y.movedim(-1, 1) if is_channels_last else y).to(like.dtype, copy=True)
