"""Names for annotations."""

from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

#: An `Array`, a NumPy array or scalar, a DLPack producer, a Python number, or nested lists of those.
ArrayLike: TypeAlias = Any
#: NumPy's if every array argument is NumPy's, and otherwise an `Array`.
ArrayResult: TypeAlias = Any
#: Whatever `numpy.dtype` takes.
DTypeLike: TypeAlias = Any

Function: TypeAlias = Callable[..., Any]
DType: TypeAlias = np.dtype[Any]
NumpyArray: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[Any]]
Shape: TypeAlias = tuple[int, ...]
Ints: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
