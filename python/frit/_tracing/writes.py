"""The last step of every write into an array.

Outside `jit` it writes to memory. While tracing, it gives a new value to the storage of a tracer.
"""

from typing import Any

from frit import _core, _errors
from frit._array import Array
from frit._base import strided
from frit._base.strided import Memory
from frit._base.types import ArrayLike, DType, Shape
from frit._core import GpuArray
from frit._tracing import operands, placement
from frit._tracing.known_arrays import Known
from frit._tracing.trace import current
from frit._tracing.tracers import Role, Tracer, value_of


def check_same_device(op: str, memory: Memory, source: Memory) -> None:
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
        value = value.astype(memory.dtype)
    stretched = strided.broadcast(value.to_device(memory.device)._data, memory.shape)
    assert isinstance(stretched, GpuArray)
    memory.assign(stretched)


def write(op: str, memory: Memory, value: ArrayLike, key: Any = ...) -> None:
    """`memory[key] = value` outside `jit`. On a GPU, `key` must be left out."""
    source = operands.to_memory(op, value, memory.dtype)
    if not isinstance(value, list | tuple | range) and not placement.goes_anywhere(source):
        check_same_device(op, memory, source)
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
    if isinstance(x, Known):
        x.start_tracing()
    if not isinstance(x, Tracer) or x._role is Role.BORROWED:
        raise _errors.unsupported(
            f"{op}: writing into an argument that is being differentiated",
            "make a new array, as in x = x + y",
        )
    if x._role in (Role.SCALAR, Role.PYTHON_FLOAT):
        raise _errors.TypeError.at_user_line(f"{op}: a scalar cannot be written to; make a new value")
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
    """`target[...] = new` while tracing. `new` has the dtype and shape of the target."""
    value_of(target)
    if any(step.write is None for step in target._window.steps):
        raise _errors.ValueError.at_user_line(f"{op}: a broadcast array is read-only; make a copy")
    if target.size:
        trace = current()
        target._window.write(value_of(new), trace.shared, trace.writes)
        trace.writes += 1
