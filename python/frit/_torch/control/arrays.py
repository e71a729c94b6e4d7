"""Tensors and sizes as the arrays that a jitted function takes, and its results as tensors."""

from __future__ import annotations

import types
from typing import Any

import numpy as np
import torch

from frit._torch.table import require
from frit._torch.terms import numpy_dtype, torch_dtype


def shape_for(size: Any) -> tuple[int, int]:
    """A size travels as an empty array of so many rows. `jit` makes a length of that, but pins an integer."""
    require(0 <= size < 2**31, "an integer that is no size")
    return size, 0


def as_array(x: Any, *, is_written: bool = False) -> Any:
    """A view of a tensor on the CPU, or the array for a size."""
    if not isinstance(x, torch.Tensor):
        require(type(x) is int, "a number that is no integer")
        return np.empty(shape_for(x), np.bool_)
    dtype = numpy_dtype(x.dtype)
    if not x.numel():
        return np.empty(x.shape, dtype)
    # `numpy()` would keep the storage from being resized, and DLPack counts as a write to a packed weight.
    interface = {
        "version": 3,
        "shape": tuple(x.shape),
        "strides": tuple(stride * x.itemsize for stride in x.stride()),
        "typestr": f"|V{x.itemsize}",
        "data": (torch._C._data_address(x) + x.storage_offset() * x.itemsize, not is_written),
    }
    return np.asarray(types.SimpleNamespace(__array_interface__=interface, owner=x)).view(dtype)[()]


def as_tensor(result: Any, order: list[int]) -> torch.Tensor:
    """A copy in PyTorch's memory, with its axes in this order."""
    tensor = torch.empty_permuted(result.shape, order, dtype=torch_dtype(result.dtype), device="cpu")
    as_array(tensor[None], is_written=True)[0] = result
    return tensor
