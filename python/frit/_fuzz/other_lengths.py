"""Calls that come before the one that is checked, so that a program made for other lengths may serve it."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from frit import _errors
from frit._array import Array
from frit._base import checks, runtime, strided
from frit._base.types import NumpyArray
from frit._fuzz.arrays import Placed, laid_out
from frit._fuzz.dice import Dice


def _resized(array: Any, extents: dict[int, int]) -> NumpyArray:
    """With its axes in the same order and direction, and with gaps where it has them."""
    memory = array._data if isinstance(array, Array) else array
    x, strides = strided.on_host(memory), strided.strides_of(memory)
    order = strided.order_of(strides)
    steps, dense = [1] * x.ndim, x.itemsize
    for axis in reversed(order):
        if x.shape[axis] > 1:
            stride = strides[axis]
            steps[axis] = int(np.sign(stride)) * (1 if abs(stride) == dense else 2)
            dense = abs(stride) * x.shape[axis] or dense
    for axis, extent in enumerate(x.shape):
        x = x.take(range(extents.get(extent, extent)), axis, mode="wrap")
    return laid_out(x, order, tuple(steps))


def call_first(function: Callable[..., Any], arrays: Sequence[Any], seed: int, device: str) -> None:
    """Two calls in which some of the extents differ. Equal extents stay equal."""
    dice = Dice(seed)
    known = sorted({extent for x in arrays for extent in x.shape if extent > 1})
    changing = [extent for extent in known if not dice.one_in(3)] or known
    for reach in (3, dice.of(1, 1, 2, 9, 40)):
        extents = {
            extent: max(2, extent + dice.of(-1, 1) * dice.randint(1, min(reach, extent)))
            for extent in changing
        }
        # The program may spell out an extent, and so suit no other. It may then run as plain Python, in which
        # the fuzzer's own ops find no tracers.
        with contextlib.suppress(_errors.Error, ValueError, IndexError, TypeError, AttributeError):
            function(*(Placed.like(_resized(x, extents), device).on(device) for x in arrays))
        if device != checks.CPU:
            with contextlib.suppress(IndexError):
                runtime.synchronize(device)
