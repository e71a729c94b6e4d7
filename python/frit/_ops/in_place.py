"""Storing an op's result in an existing array, as `x += y` and `out=` do.

An array that `grad` is recording gets new memory instead, because its gradient may need the old elements.
"""

import sys
from typing import Any

import numpy as np

from frit import _core, _errors
from frit._array import Array
from frit._base import checks, dtypes
from frit._base.types import DType
from frit._core import GpuArray
from frit._ops import conversion, views
from frit._tracing import operands, placement, tape, writes
from frit._tracing.trace import is_tracing
from frit._tracing.tracers import Role, Tracer


def _is_sole_owner(x: Any) -> bool:
    """Whether a write into an array that has memory would be seen through no other."""
    if isinstance(x, tape.Recorded):
        return tape.can_be_rebound(x)
    # A view refers to the ndarray that owns the memory. So do `x` and the argument of getrefcount.
    if not isinstance(x, Array) or sys.getrefcount(x._data) != 2:
        return False
    if isinstance(x._data, GpuArray):
        return not x._data.has_views
    if not isinstance(x._data.base, np.ndarray):
        return True
    # A result that is not row-major is the only view of its memory, and covers all of it.
    return sys.getrefcount(x._data.base) == 2 and x._data.nbytes == x._data.base.nbytes


def _rebind(op: str, target: Any, result: Any) -> None:
    """Points `target` at the memory and tape step of `result`, since gradients may need its old memory."""
    if not _is_sole_owner(target):
        raise _errors.unsupported(
            f"{op}: writing into an argument, a NumPy array or an array that has views, under grad,",
            "make a new array, as in x = x + y",
        )
    value = conversion.asarray(result)
    if placement.goes_anywhere(value._data):
        value = value.to_device(target.device)
    writes.check_same_device(op, target._data, value._data)
    if (value.dtype, value.shape) != (target.dtype, target.shape):
        value = conversion.astype(views.broadcast_to(value, target.shape), target.dtype)
    if not tape.is_live(target):
        writes.write(op, target._data, value._data)  # Another library may share this memory.
    target.__class__, target._data = type(value), value._data
    if tape.is_live(value):
        target._origin = value._origin


def check_cast(op: str, source: DType, target: DType) -> None:
    if not dtypes.is_same_kind_cast(source, target):
        raise _errors.TypeError(f"{op}: cannot store a {source} result in {target}; make a new array")


def store(op: str, target: Any, result: Any) -> None:
    """Puts the result of a ufunc into `target`, as `out=` does."""
    check_cast(op, result.dtype, target.dtype)
    if checks.broadcast_shapes(op, (result.shape, target.shape)) != target.shape:
        raise _errors.ShapeError(f"{op}: cannot store a result of shape {result.shape} in {target.shape}")
    if not is_tracing() and (tape.is_live(target) or tape.is_live(result)):
        _rebind(op, target, result)
    elif not is_tracing():
        writes.write(op, operands.to_memory(op, target), result)
    else:
        writes.put(op, writes.as_target(op, target), writes.fitted(op, result, target.dtype, target.shape))


def store_indexed(op: str, target: Any, result: Any) -> None:
    """As `store`, for a result that took arrays of indices. A GPU reports a bad one only when waited for."""
    if not is_tracing() and isinstance(result, Array) and isinstance(result._data, GpuArray):
        _core.synchronize(result.device)
    store(op, target, result)


def augment(op: str, target: Array, result: Array) -> Array:
    """What `target` is bound to after an augmented assignment that computed `result`."""
    if isinstance(target, Tracer) and target._role in (Role.SCALAR, Role.PYTHON_FLOAT):
        return result
    if not target.shape and (tape.is_live(target) or tape.is_live(result)):  # A scalar, as under `jit`.
        return result
    store(op, target, result)
    return target
