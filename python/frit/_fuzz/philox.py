"""The random streams of docs/numerics.md, in NumPy."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from frit._base.types import NumpyArray, Shape

_LOW = 0xFFFFFFFF


def block(counter: Iterable[Any], key: Any) -> NumpyArray:
    """The four words of Philox4x32-10, for four arrays of counter words and two key words."""
    words: list[NumpyArray] = [np.asarray(word, np.uint64) for word in counter]
    a, b, c, d = words
    for round_ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        key0, key1 = (int(key[0]) + round_ * 0x9E3779B9) & _LOW, (int(key[1]) + round_ * 0xBB67AE85) & _LOW
        a, b, c, d = (second >> 32) ^ b ^ key0, second & _LOW, (first >> 32) ^ d ^ key1, first & _LOW
    return np.stack([a, b, c, d], axis=-1).astype(np.uint32)


def words(key: Any, shape: Shape, stream: int = 0) -> NumpyArray:
    size = math.prod(shape)
    blocks = np.arange(-(-size // 4), dtype=np.uint64)
    return block((blocks & _LOW, blocks >> 32, stream, 0), key).ravel()[:size].reshape(shape)


def fractions(key: Any, shape: Shape, bits: int = 24, stream: int = 0) -> NumpyArray:
    """Multiples of 2**-bits in [0, 1), as float64."""
    if bits <= 32:
        return (words(key, shape, stream) >> (32 - bits)) * 2.0**-bits
    return fractions(key, shape, 27, stream) + fractions(key, shape, bits - 27, stream + 1) * 2.0**-27


def kept(key: Any, shape: Shape, rate: float) -> NumpyArray:
    """The elements that dropout keeps."""
    return fractions(key, shape) < np.float32(1 - rate)
