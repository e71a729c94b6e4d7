"""The `Array` class: its memory, dtype and shape, and its conversions to other libraries and to numbers.

The ops are built on this class, so the operators and methods that call them are in `_array_methods`.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from frit import _errors
from frit._base import checks, dlpack, strided
from frit._base.strided import Memory
from frit._base.types import ArrayLike, DType, DTypeLike, Ints, NumpyArray, Shape


class Array:
    """An n-dimensional array. Outside `jit`, each op on it runs at once. `frit.asarray` makes one."""

    # The native call path reads and sets `_data`.
    __slots__ = ("__weakref__", "_data", "_origin")
    _data: Memory
    # The `tape.Origin` of a `Recorded` array. A write can turn any array into one, so all have the slot.
    _origin: Any

    def __init__(self, *_args: Any, **_kwargs: Any) -> None:
        raise _errors.TypeError("an Array is not made directly; use frit.asarray")

    @staticmethod
    def _over(data: Memory) -> Array:
        array = Array.__new__(Array)
        array._data = data
        return array

    def _elements(self, purpose: str) -> Memory:
        """The array's memory. A traced array has none, and raises an error that names `purpose`."""
        return self._data

    def _on_host(self, purpose: str) -> NumpyArray:
        return strided.on_host(self._elements(purpose))

    @property
    def dtype(self) -> DType:
        return self._data.dtype

    @property
    def shape(self) -> Shape:
        return self._data.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def device(self) -> str:
        return strided.device_of(self._data)

    # Conversions to other libraries' arrays, and to numbers.

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> NumpyArray:
        data = self._elements("converting to a NumPy array")
        if not isinstance(data, np.ndarray):
            raise _errors.TypeError.at_user_line(
                f"an array on {data.device} does not become a NumPy array by itself; copy it with "
                'np.asarray(x.to_device("cpu"))'
            )
        return np.array(data.view(), dtype, copy=copy)

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        data = self._elements("exporting through DLPack")
        return dlpack.export_dlpack(data, stream, max_version, dl_device, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.dlpack_device(self.device)

    def __copy__(self) -> Array:
        return self.copy()

    def __deepcopy__(self, memo: dict[int, Any]) -> Array:
        return self.copy()

    def _only_element(self, purpose: str) -> Any:
        data = self._elements(purpose)
        if data.size != 1:
            raise _errors.ValueError(
                f"{purpose} needs one element, not the shape {self.shape}; reduce first, as with any or all"
            )
        return strided.on_host(data).item()

    def __bool__(self) -> bool:
        return bool(self._only_element("a branch (if, while, and, or, not, assert)"))

    def __int__(self) -> int:
        return int(self._only_element("int()"))

    def __float__(self) -> float:
        return float(self._only_element("float()"))

    def __complex__(self) -> complex:
        return complex(self._only_element("complex()"))

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self._only_element("round()")) if ndigits is None else self.round(ndigits)

    def __trunc__(self) -> int:
        return int(self._only_element("math.trunc()"))

    def __index__(self) -> int:
        return operator.index(self._on_host("use as an index, an axis or a size"))

    def item(self, *index: Any) -> Any:
        return self._on_host("item()").item(*index)

    def tolist(self) -> Any:
        return self._on_host("tolist()").tolist()

    def __repr__(self) -> str:
        elements = np.array2string(strided.on_host(self._data), separator=", ", prefix="Array(")
        shape = "" if self.size else f"shape={self.shape}, "
        device = "" if self.device == checks.CPU else f", device={self.device!r}"
        return f"Array({elements}, {shape}dtype={self.dtype}{device})"

    def __str__(self) -> str:
        return str(strided.on_host(self._data))

    def __format__(self, spec: str) -> str:
        return format(self._only_element("formatting as a number"), spec) if spec else str(self)

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name.startswith("_") or not (
                hasattr(np.ndarray, name) or (not self.shape and hasattr(self.dtype.type, name))
            ):
                raise AttributeError(f"'Array' object has no attribute {name!r}")
            raise _errors.UnsupportedNameError.at_user_line(
                f"Array.{name} is not supported; use np.asarray(x).{name}"
            )

    # As a sequence.

    def __len__(self) -> int:
        if not self.shape:
            raise _errors.TypeError("a 0-d array has no length, and cannot be iterated over")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: ArrayLike) -> bool:
        return bool((self == value).any())

    __hash__ = None  # type: ignore[assignment]

    # Shorthands for the methods below.

    def flatten(self, order: str = "C") -> Array:
        return self.ravel(order).copy()

    def conj(self) -> Array:
        return self

    @property
    def real(self) -> Array:
        return self

    @property
    def T(self) -> Array:
        return self.transpose()

    if TYPE_CHECKING:  # What `_array_methods` installs.

        def __add__(self, other: ArrayLike, /) -> Array: ...
        def __neg__(self) -> Array: ...
        def sum(self, *args: Any, **kwargs: Any) -> Array: ...

        __sub__ = __mul__ = __matmul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = __add__
        __radd__ = __rsub__ = __rmul__ = __rmatmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = __add__
        __iadd__ = __isub__ = __imul__ = __imatmul__ = __itruediv__ = __ifloordiv__ = __imod__ = __add__
        __rpow__ = __ipow__ = __and__ = __rand__ = __iand__ = __or__ = __ror__ = __ior__ = __add__
        __xor__ = __rxor__ = __ixor__ = __lshift__ = __rlshift__ = __ilshift__ = __add__
        __rshift__ = __rrshift__ = __irshift__ = __lt__ = __le__ = __gt__ = __ge__ = __add__
        __pos__ = __abs__ = __invert__ = __neg__
        all = any = argmax = argmin = clip = cumprod = cumsum = diagonal = dot = max = mean = min = sum
        prod = put = ravel = repeat = round = squeeze = std = swapaxes = take = trace = var = sum

        def __eq__(self, other: object) -> Any: ...
        def __ne__(self, other: object) -> Any: ...
        def __divmod__(self, other: ArrayLike) -> tuple[Array, Array]: ...
        def __rdivmod__(self, other: ArrayLike) -> tuple[Array, Array]: ...
        def __getitem__(self, key: Any) -> Array: ...
        def __setitem__(self, key: Any, value: ArrayLike) -> None: ...
        def __array_namespace__(self, /, *, api_version: str | None = None) -> Any: ...
        def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any: ...
        def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any: ...
        def astype(self, dtype: DTypeLike, *args: Any, **kwargs: Any) -> Array: ...
        def copy(self, order: str = "C") -> Array: ...
        def fill(self, value: ArrayLike) -> None: ...
        def reshape(self, *shape: Ints, **kwargs: Any) -> Array: ...
        def to_device(self, device: str, /, *, stream: None = None) -> Array: ...
        def transpose(self, *axes: Ints | None) -> Array: ...
        @property
        def mT(self) -> Array: ...
