"""Writing a whole array: augmented assignment, `out=`, and the last step of any assignment.

Outside `jit` they write to memory. While tracing, they give a new value to the storage of a tracer. A value
that `grad` is recording gets new memory, if it shares its old with nothing else.
"""

import sys
from typing import Any

import numpy as np

import frit
from frit import _core, _errors
from frit._array import Array
from frit._base import checks, dtypes, strided
from frit._base.strided import Memory
from frit._base.types import ArrayLike, DType, Shape
from frit._core import GpuArray
from frit._tracing import operands, placement, tape
from frit._tracing.trace import Role, Tracer, current, is_tracing, value_of
from frit._tracing.wrapped_ndarrays import Made


def _check_same_device(op: str, memory: Memory, source: Memory) -> None:
    here, there = strided.device_of(memory), strided.device_of(source)
    if here != there:
        raise placement.mixed_devices(f"{op}: the destination is on {here}", f"the value is on {there}")


def _write_on_gpu(memory: GpuArray, source: Memory) -> None:
    if not strided.is_writable(memory):
        raise ValueError("the destination is read-only, or repeats its elements as a broadcast array does")
    if strided.layout(source) == strided.layout(memory):  # As the second half of `x[i] += y` is.
        return
    value = Array._over(source)
    while value.ndim > len(memory.shape) and value.shape[0] == 1:
        value = value[0]
    if value.dtype != memory.dtype or strided.may_overlap(source, memory):
        value = frit.astype(value, memory.dtype)
    stretched = strided.broadcast(value.to_device(memory.device)._data, memory.shape)
    assert isinstance(stretched, GpuArray)
    memory.assign(stretched)


def write(op: str, memory: Memory, value: ArrayLike, key: Any = ...) -> None:
    """Only memory on the CPU takes a key."""
    source = operands.to_memory(op, value, memory.dtype)
    if not isinstance(value, list | tuple | range) and not placement.goes_anywhere(source):
        _check_same_device(op, memory, source)
    try:
        if isinstance(memory, GpuArray):
            _write_on_gpu(memory, source)
        else:
            memory[key] = source
    except ValueError as error:
        raise _errors.ValueError(f"{op}: {error}") from None
    except IndexError as error:
        raise _errors.IndexError(f"{op}: {error}") from None


def as_target(op: str, x: Any) -> Tracer:
    """The tracer that takes a write into `x`."""
    if isinstance(x, Made) and x.is_current:
        x.start_tracing()
    if not isinstance(x, Tracer) or x._role is Role.BORROWED:
        raise _errors.CapturedWriteError(
            _errors.at_user_line(
                f"{op}: writing into this captured array, or an argument that is being differentiated, is "
                "not supported under jit; pass a captured array as an argument, copy it with np.array(x), "
                "or write x = x + y"
            )
        )
    if x._role in (Role.SCALAR, Role.PYTHON_FLOAT):
        raise _errors.TypeError(
            _errors.at_user_line(f"{op}: a scalar cannot be written to; make a new value")
        )
    return x


def fitted(op: str, value: ArrayLike, dtype: DType, shape: Shape) -> Tracer:
    """What an assignment to an array of this dtype and shape makes of the value."""
    operand = (
        operands.traced(op, value, dtype) if isinstance(value, list | tuple) else operands.operand(op, value)
    )
    new = operands.cast(op, operand, dtype)
    extra = max(len(new.shape) - len(shape), 0)
    ends = zip(reversed(new.shape), [*reversed(shape), *[1] * extra], strict=False)
    if any(extent not in (1, wanted) for extent, wanted in ends):
        raise _errors.ShapeError(f"{op}: cannot broadcast a value of shape {new.shape} to {shape}")
    if new.shape != shape:
        new = _core.broadcast_to(_core.reshape(new, new.shape[extra:]), shape)
    return Tracer(new)


def put(op: str, target: Tracer, new: Tracer) -> None:
    """`new` has the dtype and shape of the target."""
    value_of(target)
    if any(step.write is None for step in target._window.steps):
        raise _errors.ValueError(_errors.at_user_line(f"{op}: a broadcast array is read-only; make a copy"))
    if target.size:
        trace = current()
        target._window.write(value_of(new), trace.shared, trace.writes)
        trace.writes += 1


def _is_sole_owner(x: Any) -> bool:
    """Whether a write into an array that has memory would be seen through no other."""
    if tape.is_live(x):
        return tape.is_sole_owner(x)
    # A view refers to the ndarray that owns the memory. So do `x` and the argument of getrefcount.
    if not isinstance(x, Array) or sys.getrefcount(x._data) != 2:
        return False
    return not (x._data.has_views if isinstance(x._data, GpuArray) else isinstance(x._data.base, np.ndarray))


def _rebind(op: str, target: Any, result: Any) -> None:
    """Gives `target` new memory, because gradients may need the old, and the history of `result`."""
    if not _is_sole_owner(target):
        raise _errors.unsupported(
            f"{op}: writing into an argument, a NumPy array or an array that has views, under grad,",
            "make a new array, as in x = x + y",
        )
    value = frit.asarray(result)
    if placement.goes_anywhere(value._data):
        value = value.to_device(target.device)
    _check_same_device(op, target._data, value._data)
    if (value.dtype, value.shape) != (target.dtype, target.shape):
        value = frit.astype(frit.broadcast_to(value, target.shape), target.dtype)
    if not tape.is_live(target):
        write(op, target._data, value._data)  # Another library may share this memory.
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
        write(op, operands.to_memory(op, target), result)
    else:
        put(op, as_target(op, target), fitted(op, result, target.dtype, target.shape))


def augment(op: str, target: Array, result: Array) -> Array:
    """What `target` is bound to after an augmented assignment that computed `result`."""
    if isinstance(target, Tracer) and target._role in (Role.SCALAR, Role.PYTHON_FLOAT):
        return result
    if not target.shape and (tape.is_live(target) or tape.is_live(result)):  # A scalar, as under `jit`.
        return result
    store(op, target, result)
    return target
