"""What PyTorch's tracing records in place of an op.

An op that has a lowering is left whole: it then keeps eager's checks and roundings, and tracing is much
faster. Only its results are mended, where tracing gives them other dtypes or strides than eager mode.
"""

from __future__ import annotations

import contextvars
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import get_decompositions
from torch.utils._pytree import tree_map_only

from frit._torch import lowerings  # noqa: F401
from frit._torch.layouts import has_examples, memory_order
from frit._torch.rehearsal import Result, long_axes, rehearse
from frit._torch.table import LOWERINGS, VIEWS, overload
from frit._torch.terms import Ints, Unsupported, working

aten = torch.ops.aten
_is_recording = contextvars.ContextVar("is_recording", default=False)


def _order_with(traced: torch.Tensor, axes: Ints) -> list[int]:
    """The tensor's order of axes, with the long ones in the order given."""
    order, wanted = memory_order(traced), iter(axes)
    is_possible = sorted(axes) == sorted(long_axes(traced))
    return [next(wanted) if axis in axes else axis for axis in order] if is_possible else order


def laid_out_as(traced: torch.Tensor, axes: Ints) -> torch.Tensor:
    """As `_like`, for a call of Dynamo's graph, which autograd has yet to see."""
    if (order := _order_with(traced, axes)) == memory_order(traced):
        return traced
    return torch.empty_permuted(traced.shape, order, dtype=traced.dtype, device=traced.device).copy_(traced)


def _like(traced: Any, real: Result | None) -> Any:
    """A result with eager mode's dtype and order of axes. The copy that this may take is fused."""
    if traced is None or real is None or not has_examples(traced):
        return traced
    order = _order_with(traced, real.order)
    if (order, real.dtype) == (memory_order(traced), traced.dtype):
        return traced
    return aten.copy(aten.empty_permuted(traced.shape, order, dtype=real.dtype, device=traced.device), traced)


def _widened(x: torch.Tensor) -> torch.Tensor:
    return x if working(x.dtype) == x.dtype else aten._to_copy(x, dtype=working(x.dtype))


def _record(op: Any, real: list[Result | None], args: Any, kwargs: Any) -> Any:
    traced = op(*args, **kwargs)
    pairs = zip(traced if isinstance(traced, list | tuple) else [traced], real, strict=True)
    if any(x is not None and y is not None and working(x.dtype) == y.dtype != x.dtype for x, y in pairs):
        # Tracing would round what eager mode keeps in float32, such as the statistics of a norm.
        traced = op(*tree_map_only(torch.Tensor, _widened, args), **kwargs)
    return (
        type(traced)(map(_like, traced, real)) if isinstance(traced, list | tuple) else _like(traced, real[0])
    )


def _as_eager(op: Any, *args: Any, **kwargs: Any) -> Any:
    if _is_recording.get():
        return NotImplemented
    token = _is_recording.set(True)
    try:
        real = rehearse(op, args, kwargs)
        return NotImplemented if real is None else _record(op, real, args, kwargs)
    except Unsupported:
        return NotImplemented
    finally:
        _is_recording.reset(token)


@functools.cache
def table() -> dict[Any, Callable[..., Any]]:
    ops = filter(None, map(overload, LOWERINGS.keys() - VIEWS))
    parts = get_decompositions([aten._fused_rms_norm, aten._fused_rms_norm_backward])
    return {**{op: functools.partial(_as_eager, op) for op in ops}, **parts}
