"""Counter-based random numbers (Philox4x32-10).

A key is a uint32 array of shape (2,), read at run time like any other array. The same key gives the same
draw, so `split` it for each new one.
"""

from __future__ import annotations

from typing import SupportsIndex

import numpy as np

from frit import _core, _errors
from frit._base import checks, dtypes
from frit._base.types import ArrayLike, ArrayResult, DTypeLike, Ints
from frit._calls.eager import operation
from frit._ops import conversion, joining
from frit._tracing import operands
from frit._tracing.tracers import Role, Tracer

__all__ = ["bernoulli", "key", "normal", "split", "uniform"]


def key(seed: SupportsIndex, *, device: str | None = None) -> ArrayResult:
    """The key of a 64-bit seed: its low and high halves.

    It is a NumPy array, which serves a call on any device, unless the seed is traced or a device is given. A
    draw with no other array runs on the key's device.
    """
    if device is not None:
        return conversion.asarray(key(seed), device=device)
    if isinstance(seed, Tracer) and seed.dtype in dtypes.INTEGERS and not seed.shape:
        bits = seed.astype(dtypes.uint64)
        return joining.stack([bits, bits >> 32]).astype(dtypes.uint32)
    if isinstance(seed, Tracer) or not isinstance(seed, SupportsIndex) or np.ndim(seed):  # type: ignore[arg-type]
        raise _errors.TypeError(f"random.key: the seed must be one integer, not {seed!r}")
    number = seed.__index__()
    if not -(2**63) <= number < 2**64:
        raise _errors.OverflowError(f"random.key: the seed {number} does not fit in 64 bits")
    return np.array([number % 2**32, (number >> 32) % 2**32], dtypes.uint32)


@operation
def split(key: ArrayLike, n: int = 2) -> ArrayResult:
    """`n` new keys, as an array of shape (n, 2)."""
    return Tracer(_core.split(operands.value("random.split", key), checks.as_int("random.split", "n", n)))


@operation
def uniform(key: ArrayLike, shape: Ints = (), dtype: DTypeLike = dtypes.float32) -> ArrayResult:
    """Draws from [0, 1)."""
    op = "random.uniform"
    draw = _core.uniform(operands.value(op, key), checks.as_shape(op, shape), dtypes.as_dtype(op, dtype))
    return Tracer(draw, Role.TEMPORARY)


@operation
def normal(key: ArrayLike, shape: Ints = (), dtype: DTypeLike = dtypes.float32) -> ArrayResult:
    """Draws from the standard normal distribution."""
    op = "random.normal"
    draw = _core.normal(operands.value(op, key), checks.as_shape(op, shape), dtypes.as_dtype(op, dtype))
    return Tracer(draw, Role.TEMPORARY)


@operation
def bernoulli(key: ArrayLike, p: ArrayLike, shape: Ints | None = None) -> ArrayResult:
    """True with chance `p`, which broadcasts to `shape`. A Python float is taken as float32."""
    op = "random.bernoulli"
    chance = operands.promoted(op, (p, np.float32(0)))[0]
    extents = chance.shape if shape is None else checks.as_shape(op, shape)
    return Tracer(_core.bernoulli(operands.value(op, key), chance, extents), Role.TEMPORARY)
