"""The arguments of random programs: their contents, and where they lie in memory."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from frit import _core
from frit._array import Array
from frit._base import checks, dtypes, strided
from frit._base.types import DType, DTypeLike, NumpyArray, Shape
from frit._fuzz.intervals import Mismatch, format_of, rounded

#: What lies between and around the elements. It is NaN in every float dtype.
_FILLER = 0xFF
_MARGIN_BYTES = 64
_WIDEST_ACCESS = 16


def _special_numbers(dtype: DType) -> NumpyArray:
    if dtype not in dtypes.FLOATS:
        limits, width = np.iinfo(dtype), 8 * dtype.itemsize
        return np.array(
            [0, 1, 2, width - 1, width, limits.max, limits.max - 1, limits.min, limits.min + 1], dtype
        )
    digits, unit, tiny, largest = format_of(dtype)
    sizes = [0, 0, 0.5, 1, 1 - unit, 1.5, 2.5, 128, 2.0**31, 2.0**63, 2.0**digits, np.inf, np.nan]
    sizes += [tiny, tiny * 2.0 ** (digits - 1), largest]
    signed: NumpyArray = rounded([*sizes, *(-size for size in map(float, sizes))], dtype)
    return signed


def sample(dtype: DTypeLike, shape: Shape, contents: str, seed: int) -> NumpyArray:
    """Contents are "whole", "normal", "positive" or "wild". Small whole numbers have exact sums, and ties."""
    dtype, rng, size = dtypes.as_dtype("sample", dtype), np.random.default_rng(seed), math.prod(shape)
    values: Any
    if dtype == dtypes.bool_:
        values = rng.random(size) < rng.choice([0.03, 0.5, 0.5, 0.97])
    elif contents == "whole" or dtype not in dtypes.FLOATS:
        reach = 4 if contents == "whole" else 100
        is_signed = contents != "positive" and dtype not in dtypes.UNSIGNED
        values = rng.integers(-reach if is_signed else 0, reach + 1, size).astype(dtype)
    else:
        values = (rng.uniform(0.1, 2, size) if contents == "positive" else rng.normal(size=size)).astype(
            dtype
        )
    if contents == "wild" and dtype != dtypes.bool_:
        draw = rng.random(size) / rng.choice([0.02, 0.3, 1])
        values = np.where(draw < 0.7, np.frombuffer(rng.bytes(values.nbytes), dtype), values)
        values = np.where(draw < 0.4, rng.choice(_special_numbers(dtype), size), values)
    result: NumpyArray = values.reshape(shape)
    return result


class Placed:
    """A copy of an array with the given strides, in memory of its own."""

    def __init__(self, values: NumpyArray, strides: Shape, lead: int, trail: int) -> None:
        reaches = [(extent - 1) * stride for extent, stride in zip(values.shape, strides, strict=True)]
        reaches = reaches if values.size else []
        self._origin = lead - sum(reach for reach in reaches if reach < 0)
        self._bytes = np.full(lead + sum(map(abs, reaches)) + values.itemsize + trail, _FILLER, np.uint8)
        self._on_gpu: Any = None
        self.array: NumpyArray = np.ndarray(values.shape, values.dtype, self._bytes, self._origin, strides)
        self.array[...] = values
        self._elements = self.array.view(f"u{values.itemsize}")
        self.array.flags.writeable = strided.are_distinct(self.array.shape, self.array.strides)

    @staticmethod
    def like(x: NumpyArray, device: str = checks.CPU) -> "Placed":
        """With the same strides and alignment. No margin on a GPU, where the simulator checks bounds."""
        margin = _MARGIN_BYTES if device == checks.CPU else 0
        return Placed(x, x.strides, margin + byte_bounds(x)[0] % _WIDEST_ACCESS, margin)

    def on(self, device: str) -> Any:
        if device == checks.CPU:
            return self.array
        x = self.array
        self._on_gpu = _core.copy_to(self._bytes.view(x.dtype), device)
        steps = [stride // x.itemsize for stride in x.strides]
        return Array._over(self._on_gpu.view(self._origin // x.itemsize, x.shape, steps, x.flags.writeable))

    def take_back(self, name: str) -> NumpyArray:
        """The contents after a call. Raises `Mismatch` if anything beside the elements was written."""
        if self._on_gpu is not None:
            self._bytes[:] = _core.copy_to(self._on_gpu, "cpu").view(np.uint8)
        contents = self.array.copy()
        self._elements[...] = np.iinfo(self._elements.dtype).max
        if (self._bytes != _FILLER).any():
            raise Mismatch("compiled code writes out of bounds", f"memory beside {name} has changed")
        return contents


def laid_out(values: NumpyArray, order: Shape = (), steps: Shape = (), offset: int = 0) -> NumpyArray:
    """The axes lie in memory in `order`, as a slice with `steps` of an array that starts `offset` early.

    A step of 0 repeats the first element.
    """
    steps = steps or (1,) * values.ndim
    strides, stride = [0] * values.ndim, values.itemsize
    for axis in reversed(order or range(values.ndim)):
        strides[axis] = stride * steps[axis]
        stride *= max(1, values.shape[axis] * abs(steps[axis]))
    distinct = values[*(slice(None if step else 1) for step in steps), ...]
    return Placed(np.broadcast_to(distinct, values.shape), tuple(strides), offset * values.itemsize, 0).array
