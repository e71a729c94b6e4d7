"""Made-up inputs, much as AKG's tests draw them."""

import math
from collections.abc import Sequence

import numpy as np

from frit import _core
from frit._base.types import NumpyArray, Shape
from frit._jit.composite import Kernel

#: For each input, its array from a file or None. Empty if there are no files.
Given = Sequence[NumpyArray | None]

_DEVIATION = 0.1
#: A larger array repeats this many draws. It is a prime, and so lines up with no row or tile.
_LONGEST_DRAW = 1_048_583


def _choose(kernel: Kernel, extent: int, given: Given) -> _core.Sampling:
    shapes = [
        None if x is None else x.shape[: x.ndim - port.is_complex]
        for x, port in zip(given, kernel.composite.inputs, strict=False)
    ]
    return kernel.composite.choose_sampling(extent, shapes)


def _shape(port: _core.Port, sampled: _core.SampledInput) -> Shape:
    return (*sampled.shape, 2) if port.is_complex else tuple(sampled.shape)


def shapes(kernel: Kernel, extent: int, given: Given = ()) -> list[Shape]:
    """The shapes of the arrays that `random` gives."""
    return list(map(_shape, kernel.composite.inputs, _choose(kernel, extent, given).inputs))


def _draws(rng: np.random.Generator, count: int, port: _core.Port, index_bound: int, mean: int) -> NumpyArray:
    if index_bound or port.dtype.kind == "b":
        return rng.integers(0, index_bound or 2, count)
    if port.dtype.kind in "iu":
        return rng.integers(mean - 1, mean + 2, count)
    return mean + _DEVIATION * rng.standard_normal(count)


def random(kernel: Kernel, extent: int, seed: int, given: Given = ()) -> list[NumpyArray]:
    """An array for each input: the given one, or else a random one that fits those."""
    chosen, arrays = _choose(kernel, extent, given), []
    for number, (port, each) in enumerate(zip(kernel.composite.inputs, chosen.inputs, strict=True)):
        shape, x = _shape(port, each), given[number] if given else None
        if x is None and each.is_zeroed:
            x = np.zeros(shape, port.dtype)
        elif x is None:
            rng = np.random.default_rng([seed, number])
            draws = _draws(rng, min(math.prod(shape), _LONGEST_DRAW), port, each.index_bound, chosen.mean)
            x = np.resize(draws.astype(port.dtype), shape)
        arrays.append(x)
    return arrays
