"""Runs an op in PyTorch on small tensors of zeros, to learn at compile time what eager mode would do.

PyTorch's tracing calls stand-ins for its kernels. Those miss many checks of dtypes, numbers and options, and
some give their results other dtypes or strides.
"""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch._dispatch.python import no_python_dispatcher
from torch.utils._python_dispatch import _disable_current_modes

from frit._torch.layouts import example, example_shape, memory_order
from frit._torch.terms import Unsupported

#: The arguments that list extents, which shrink together with the tensors.
_SIZES = ("size", "normalized_shape")
#: The extents decide the number of their results, or other arguments that their kernels may not check.
_FULL_SIZE = ("native_group_norm", "split_copy", "unbind_copy")
#: These get tensors of ones, since they refuse an integer zero.
_DIVISIONS = ("div", "floor_divide", "remainder", "fmod")
#: PyTorch makes these from ops that it has checked already.
_DERIVED = ("_backward", "_scatter", "_scaled_dot_product")


class Result(NamedTuple):
    dtype: torch.dtype
    #: The axes longer than 1, from the slowest to the fastest.
    order: tuple[int, ...]


class _Zeros(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device


def long_axes(tensor: torch.Tensor) -> tuple[int, ...]:
    shape = example_shape(tensor)
    return () if 0 in shape else tuple(axis for axis in memory_order(tensor) if shape[axis] > 1)


def _zeros_like(tensor: torch.Tensor, extents: Mapping[int, int]) -> _Zeros:
    """Keeps the order of the axes, and which of them repeat or have gaps."""
    shape = example_shape(tensor)
    small, strides = tuple(extents.get(extent, extent) for extent in shape), [0] * len(shape)
    step = reach = 1
    for axis in reversed(memory_order(tensor)):
        if stride := example(tensor.stride(axis)):
            strides[axis] = step * 2 if stride > reach else step
            if shape[axis] > 1:
                step, reach = strides[axis] * small[axis], stride * shape[axis]
    return _Zeros(small, tuple(strides), tensor.dtype, tensor.device)


def _described(value: Any, extents: Mapping[int, int], is_size: bool) -> Any:
    """The value in a form that can be hashed. Its type is part of that, since 1 equals 1.0 and True."""
    if isinstance(value, torch.Tensor):
        return _Zeros, _zeros_like(value, extents)
    if isinstance(value, list | tuple):
        return list, tuple(_described(each, extents, is_size) for each in value)
    value = example(value)
    return type(value), extents.get(value, value) if is_size else value


def _made(kind: type, value: Any, fill: int) -> Any:
    if kind is list:
        return [_made(each, item, fill) for each, item in value]
    if kind is not _Zeros:
        return value
    shape, strides, dtype, device = value
    count = 1 + sum(max(extent - 1, 0) * stride for extent, stride in zip(shape, strides, strict=True))
    return torch.full([count], fill, dtype=dtype, device=device).as_strided(shape, strides)


@contextlib.contextmanager
def plain_dispatch() -> Iterator[None]:
    """Hides what is run inside from PyTorch's tracing, autocast and the user's modes, and mutes warnings."""
    with (
        _disable_current_modes(),
        no_python_dispatcher(),
        torch._C.DisableTorchFunction(),
        torch._C._DisableAutocast(),
        torch._C._DisableFuncTorch(),
        warnings.catch_warnings(action="ignore"),
    ):
        yield


@functools.lru_cache(4096)
def _run(op: Any, args: tuple[Any, ...], kwargs: tuple[Any, ...], _default: torch.dtype) -> Any:
    made = functools.partial(_made, fill=int(getattr(op, "_opname", "") in _DIVISIONS))
    with plain_dispatch():
        try:
            results = op(*(made(*each) for each in args), **{name: made(*each) for name, each in kwargs})
        except (RuntimeError, IndexError, ValueError, TypeError) as error:
            return str(error).partition("\n")[0]
    results = results if isinstance(results, list | tuple) else [results]
    return [None if each is None else Result(each.dtype, long_axes(each)) for each in results]


def _leaves(values: Any) -> list[Any]:
    return [leaf for value in values for leaf in (value if isinstance(value, list | tuple) else [value])]


@functools.cache
def _is_rehearsed(op: Any, is_of_floats: bool) -> bool:
    if torch.Tag.nondeterministic_seeded in op.tags or not op._schema.returns:
        return False
    # Autograd makes no gradient of integers, so such a call is the user's own. And tracing gives the gradient
    # of a padding other strides, which would cost a transposition.
    is_doubtful = "_backward" in op._opname and (not is_of_floats or "_pad" in op._opname)
    return is_doubtful or torch.Tag.pointwise in op.tags or not any(word in str(op) for word in _DERIVED)


def _tensors(args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[torch.Tensor]:
    return [each for each in _leaves([*args, *kwargs.values()]) if isinstance(each, torch.Tensor)]


def _can_run(args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    devices = {
        torch.device(kwargs.get("device") or "cpu").type,
        *(x.device.type for x in _tensors(args, kwargs)),
    }
    return devices == {"cpu"} or bool(torch.cuda.is_available())


def _attempt(
    function: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    extents: Mapping[int, int],
    sizes: Sequence[int],
) -> list[Result | None]:
    """`sizes` has the places of the arguments that list extents."""
    outcome: list[Result | None] | str = _run(
        function,
        tuple(_described(arg, extents, place in sizes) for place, arg in enumerate(args)),
        tuple((name, _described(arg, extents, False)) for name, arg in kwargs.items()),
        torch.get_default_dtype(),
    )
    if isinstance(outcome, str):
        raise Unsupported(f"eager mode raises an error: {outcome}")
    return outcome


def rehearse_call(
    function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> list[Result | None] | None:
    """As `rehearse`, for any function of tensors, at their full size."""
    return _attempt(function, args, kwargs, {}, ()) if _can_run(args, kwargs) else None


def rehearse(op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Result | None] | None:
    """What eager mode gives for arguments like these, or None if that is not tried.

    Raises:
        Unsupported: Eager mode raises an error.
    """
    tensors = _tensors(args, kwargs)
    if not _is_rehearsed(op, any(x.is_floating_point() for x in tensors)) or not _can_run(args, kwargs):
        return None
    sizes = [place for place, each in enumerate(op._schema.arguments[: len(args)]) if each.name in _SIZES]
    found = {extent for tensor in tensors for extent in example_shape(tensor)}
    found.update(map(example, _leaves(args[place] for place in sizes)))
    # Extents keep their order and their equalities, on which most checks of shapes depend.
    small = {extent: rank for rank, extent in enumerate(sorted(each for each in found if each > 1), 2)}
    if op._opname not in _FULL_SIZE:
        with contextlib.suppress(Unsupported):
            return _attempt(op, args, kwargs, small, sizes)
    return rehearse_call(op, args, kwargs)
