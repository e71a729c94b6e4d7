"""Made-up inputs, much as AKG's tests draw them."""

import functools
import math
from collections.abc import Callable

import numpy as np

from frit import _core
from frit._base.types import NumpyArray
from frit._jit.composite import Kernel

_DEVIATION = 0.1
#: A larger array repeats this many draws. It is a prime, and so lines up with no row or tile.
_LONGEST_DRAW = 1_048_583


def blank(kernel: Kernel, extent: int) -> list[NumpyArray]:
    """Arrays of the right shapes, which take no memory until they are written."""
    pairs = zip(kernel.composite.inputs, kernel.composite.choose_sampling(extent).inputs, strict=True)
    return [np.zeros([*each.shape, 2] if port.is_complex else each.shape, port.dtype) for port, each in pairs]


def _draws(rng: np.random.Generator, count: int, port: _core.Port, index_bound: int, mean: int) -> NumpyArray:
    if index_bound or port.dtype.kind == "b":
        return rng.integers(0, index_bound or 2, count)
    if port.dtype.kind in "iu":
        return rng.integers(mean - 1, mean + 2, count)
    return mean + _DEVIATION * rng.standard_normal(count)


def random(kernel: Kernel, extent: int, seed: int) -> list[NumpyArray]:
    chosen, arrays = kernel.composite.choose_sampling(extent), blank(kernel, extent)
    for number, (port, each) in enumerate(zip(kernel.composite.inputs, chosen.inputs, strict=True)):
        if not each.is_zeroed:
            shape, rng = arrays[number].shape, np.random.default_rng([seed, number])
            draws = _draws(rng, min(math.prod(shape), _LONGEST_DRAW), port, each.index_bound, chosen.mean)
            arrays[number] = np.resize(draws.astype(port.dtype), shape)
    return arrays


def completed(given: list[NumpyArray | None], make_up: Callable[[], list[NumpyArray]]) -> list[NumpyArray]:
    made_up = functools.cache(make_up)
    return [made_up()[i] if x is None else x for i, x in enumerate(given)]
