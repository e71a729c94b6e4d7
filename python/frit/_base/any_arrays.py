"""The arrays of every library: those that offer DLPack, and MindSpore's tensors, which do not."""

import sys
import types
from typing import Any

import numpy as np

from frit import _errors
from frit._base import dlpack, dtypes
from frit._base.strided import Memory
from frit._base.types import NumpyArray


def _is_mindspore(kind: type) -> bool:
    tensor = getattr(sys.modules.get("mindspore.common.tensor"), "Tensor", None)
    return tensor is not None and tensor in kind.__mro__


def is_array_type(kind: type) -> bool:
    return hasattr(kind, "__dlpack__") or _is_mindspore(kind)


def is_array(x: object) -> bool:
    """Whether `x` is an array of any library, NumPy and frit included."""
    return is_array_type(type(x))


def _mindspore_view(tensor: Any) -> NumpyArray:
    """`asnumpy` would not do: it copies a view, which loses writes, and under NumPy 2 refuses bfloat16."""
    if tensor.has_init:
        tensor.init_data()
    if tensor.device != "CPU":
        raise _errors.UnsupportedDeviceError.at_user_line(
            f'a MindSpore tensor on {tensor.device} is not supported; move it with x.to("CPU")'
        )
    dtype = dtypes.as_dtype("a MindSpore tensor", str(tensor.dtype).lower())
    address = tensor.data_ptr()  # This waits for the ops that MindSpore has queued.
    if tensor.size == 0:
        return np.empty(tensor.shape, dtype)
    interface = {
        "version": 3,
        "data": (address, False),
        "typestr": f"|V{dtype.itemsize}",
        "shape": tuple(tensor.shape),
        "strides": tuple(stride * dtype.itemsize for stride in tensor.stride()),
    }
    owners = tensor, tensor.untyped_storage()  # The tensor may be given other memory.
    return np.asarray(types.SimpleNamespace(__array_interface__=interface, owners=owners)).view(dtype)


def import_array(x: Any, *, to_cpu: bool, may_copy: bool) -> tuple[Memory, bool]:
    """The elements of another library's array, and whether they are a copy."""
    if _is_mindspore(type(x)):
        return _mindspore_view(x), False
    return dlpack.import_array(x, to_cpu=to_cpu, may_copy=may_copy)


def view_of(x: Any) -> Memory | None:
    """The memory of any library's array. None for any other object."""
    return _mindspore_view(x) if _is_mindspore(type(x)) else dlpack.view_of(x)
