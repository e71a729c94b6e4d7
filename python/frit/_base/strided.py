"""What an `Array` holds: an ndarray on the CPU, or a `GpuArray`. These functions take either.

Views follow NumPy, which makes them on the CPU, and raise its `ValueError` for a shape that does not fit.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from frit import _core
from frit._base.checks import CPU, broadcast_shapes
from frit._base.types import NumpyArray, Shape
from frit._core import GpuArray

Memory: TypeAlias = NumpyArray | GpuArray


def device_of(memory: Memory) -> str:
    return memory.device if isinstance(memory, GpuArray) else CPU


def on_host(memory: Memory) -> NumpyArray:
    """The elements on the CPU. For a `GpuArray` this waits for the GPU, and copies."""
    return _core.copy_to(memory, CPU) if isinstance(memory, GpuArray) else memory


def copy(memory: Memory) -> Memory:
    """A dense copy on the same device."""
    return _core.copy_to(memory, memory.device) if isinstance(memory, GpuArray) else memory.copy()


def layout(memory: Memory) -> tuple[Any, ...]:
    """A key that is equal for two arrays only if they view the same memory in the same way."""
    if isinstance(memory, GpuArray):
        return memory.device, memory.address, memory.dtype, memory.shape, memory.steps
    return CPU, memory.ctypes.data, memory.dtype, memory.shape, memory.strides


def distinct_elements(memory: Memory) -> Memory:
    """A view without the repeats that a stride of zero makes."""
    return sliced(memory, [slice(None) if stride else slice(1) for stride in strides_of(memory)])


def sliced(memory: Memory, slices: Sequence[slice]) -> Memory:
    """A view, given one slice for each axis."""
    if not isinstance(memory, GpuArray):
        key: Any = (*slices, ...)
        view: NumpyArray = memory[key]
        return view
    picks = [range(extent)[part] for extent, part in zip(memory.shape, slices, strict=True)]
    pairs = list(zip(picks, memory.steps, strict=True))
    offset = sum(pick.start * step for pick, step in pairs) if all(picks) else 0
    steps = [pick.step * step if len(pick) > 1 else step for pick, step in pairs]
    return memory.view(offset, list(map(len, picks)), steps, True)


def permuted(memory: Memory, axes: Sequence[int]) -> Memory:
    if not isinstance(memory, GpuArray):
        return memory.transpose(axes)
    shape, steps = memory.shape, memory.steps
    if len(axes) != len(shape):
        raise ValueError(f"there are {len(axes)} axes for {len(shape)}")
    return memory.view(0, [shape[axis] for axis in axes], [steps[axis] for axis in axes], True)


def broadcast(memory: Memory, shape: Shape) -> Memory:
    """A read-only view that is stretched to the shape."""
    if not isinstance(memory, GpuArray):
        return np.broadcast_to(memory, shape)
    if broadcast_shapes("broadcast_to", (memory.shape, shape)) != tuple(shape):
        raise ValueError(f"cannot broadcast an array of shape {memory.shape} to {shape}")
    steps = [step if extent > 1 else 0 for extent, step in zip(memory.shape, memory.steps, strict=True)]
    return memory.view(0, shape, [0] * (len(shape) - len(steps)) + steps, False)


def restrided(memory: Memory, shape: Shape, strides: Shape, *, is_writable: bool) -> Memory:
    """A view from the same first element, with strides in bytes. The caller keeps it within the array."""
    if isinstance(memory, GpuArray):
        return memory.view(0, shape, [stride // memory.dtype.itemsize for stride in strides], is_writable)
    bits = memory.view(f"u{memory.itemsize}")  # `as_strided` loses the dtype of bfloat16.
    return np.lib.stride_tricks.as_strided(bits, shape, strides, writeable=is_writable).view(memory.dtype)


def strides_of(memory: Memory) -> Shape:
    """The strides in bytes."""
    if isinstance(memory, GpuArray):
        return tuple(step * memory.dtype.itemsize for step in memory.steps)
    return memory.strides


def order_of(strides: Shape) -> Shape:
    """The axes from the slowest in memory to the fastest."""
    return tuple(sorted(range(len(strides)), key=lambda axis: -abs(strides[axis])))


def strides_in_order(shape: Shape, order: Shape, itemsize: int) -> Shape:
    """The strides of a dense array whose axes lie in this order."""
    dense = row_major_strides(tuple(shape[axis] for axis in order), itemsize)
    return tuple(dense[order.index(axis)] for axis in range(len(shape)))


def row_major_strides(shape: Shape, itemsize: int) -> Shape:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _runs(shape: Shape, steps: Shape) -> list[tuple[int, int]]:
    """The length and step of each group of neighbouring axes that could be one axis."""
    runs: list[tuple[int, int]] = []
    for extent, step in zip(shape, steps, strict=True):
        if extent > 1:
            joins = bool(runs) and runs[-1][1] == extent * step
            runs.append((runs.pop()[0] * extent if joins else extent, step))
    return runs


def reshaped_steps(old_shape: Shape, old_steps: Shape, shape: Shape) -> list[int] | None:
    """The strides that reshape a non-empty array without a copy, or None if there are none."""
    runs, steps = _runs(old_shape, old_steps), []
    length = step = 1
    for extent in reversed(shape):
        if length == 1 and runs:
            length, step = runs.pop()
        if length % extent:
            return None
        steps.append(step)
        length, step = length // extent, step * extent
    return steps[::-1]


def reshaped_view(memory: GpuArray, shape: Shape) -> GpuArray | None:
    """A view with the new shape, in which one extent may be -1. None if the strides allow no view."""
    shape = np.broadcast_to(np.False_, memory.shape).reshape(shape).shape  # NumPy checks it, on no memory.
    steps = reshaped_steps(memory.shape, memory.steps, shape) if math.prod(shape) else []
    return None if steps is None else memory.view(0, shape, steps, True)


def owner(array: NumpyArray) -> NumpyArray:
    """The ndarray that every view of this memory keeps alive."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def are_distinct(shape: Shape, strides: Shape) -> bool:
    """Whether no two indices can share an address: each stride exceeds the reach of all smaller ones."""
    reach = 0
    for stride, extent in sorted(zip(map(abs, strides), shape, strict=True)):
        if extent > 1 and stride <= reach:
            return not all(shape)
        reach += stride * (extent - 1)
    return True


def is_writable(memory: Memory) -> bool:
    is_allowed = memory.is_writable if isinstance(memory, GpuArray) else memory.flags.writeable
    return is_allowed and are_distinct(memory.shape, strides_of(memory))


def bounds(memory: Memory) -> tuple[int, int]:
    """The first address of an array that is not empty, and the one after its last."""
    if not isinstance(memory, GpuArray):
        return np.lib.array_utils.byte_bounds(memory)
    reaches = [(extent - 1) * step for extent, step in zip(memory.shape, memory.steps, strict=True)]
    below, above = sum(r for r in reaches if r < 0), sum(r for r in reaches if r > 0) + 1
    return memory.address + below * memory.dtype.itemsize, memory.address + above * memory.dtype.itemsize


def may_overlap(a: Memory, b: Memory) -> bool:
    if not isinstance(a, GpuArray) or not isinstance(b, GpuArray):
        return device_of(a) == device_of(b) and np.may_share_memory(a, b)
    (a_first, a_end), (b_first, b_end) = bounds(a), bounds(b)
    return a.size > 0 and b.size > 0 and a_first < b_end and b_first < a_end
