"""The `Array` class. Its operators and methods only forward to the functions of the namespace."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

import frit
from frit import _errors
from frit._base import checks, dlpack, strided
from frit._base.strided import Memory
from frit._base.types import ArrayLike, DType, DTypeLike, Ints, NumpyArray, Shape

if TYPE_CHECKING:
    import frit._interop.array_api
    import frit._interop.numpy_hooks
    import frit._ops.conversion
    import frit._ops.indexing
    import frit._ops.mask_selection
    import frit._tracing.operands
    import frit._tracing.tape
    import frit._tracing.wrapped_ndarrays
    import frit._tracing.writes

_Binary = Callable[["Array", ArrayLike], "Array"]


def _operator(name: str, *, reflected: bool = False) -> _Binary:
    def method(self: Array, other: ArrayLike) -> Any:
        if not frit._tracing.operands.is_array_like(other):
            return NotImplemented
        function = getattr(frit, name)
        return function(other, self) if reflected else function(self, other)

    return method


def _operators(name: str) -> tuple[_Binary, _Binary, _Binary]:
    """The plain, reflected and augmented forms."""

    def augmented(self: Array, other: ArrayLike) -> Array:
        return frit._tracing.writes.augment(name, self, getattr(frit, name)(self, other))

    return _operator(name), _operator(name, reflected=True), augmented


def _unary(name: str) -> Callable[[Array], Array]:
    def method(self: Array) -> Any:
        return getattr(frit, name)(self)

    return method


def _like_numpy(function: Callable[..., Any]) -> Callable[..., Array]:
    """The method that takes the arguments of a NumPy function."""

    def method(self: Array, *args: Any, **kwargs: Any) -> Any:
        return frit._interop.numpy_hooks.call_function(function, (self, *args), kwargs)

    method.__name__, method.__doc__ = function.__name__, f"As `numpy.{function.__name__}`."
    return method


def _one_sequence(values: tuple[Any, ...]) -> Any:
    """`f(2, 3)` means the same as `f((2, 3))`."""
    return values[0] if len(values) == 1 else values


class Array:
    """An n-dimensional array. Outside `jit`, each op on it runs at once. `frit.asarray` makes one."""

    # The native call path reads and sets `_data`.
    __slots__ = ("__weakref__", "_data", "_origin")
    _data: Memory
    # Only a `Recorded` array has one. The slot is here so that a write can change an array's class.
    _origin: frit._tracing.tape.Origin

    def __init__(self, *_args: Any, **_kwargs: Any) -> None:
        raise _errors.TypeError("an Array is not made directly; use frit.asarray")

    @staticmethod
    def _over(data: Memory) -> Array:
        array = Array.__new__(Array)
        array._data = data
        return array

    def _elements(self, purpose: str) -> Memory:
        """The memory. A traced array has none, and names `purpose` in its error."""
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

    def to_device(self, device: str, /, *, stream: None = None) -> Array:
        """A copy on the device, or the array itself if it is there."""
        if stream is not None:
            raise _errors.ValueError("to_device: frit works on the default stream; pass stream=None")
        return frit._ops.conversion.moved("to_device", self, checks.as_device(device))

    # Leaving frit.

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> NumpyArray:
        data = self._elements("converting to a NumPy array")
        if not isinstance(data, np.ndarray):
            raise _errors.TypeError(
                _errors.at_user_line(
                    f"an array on {data.device} does not become a NumPy array by itself; copy it with "
                    'np.asarray(x.to_device("cpu"))'
                )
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

    def __reduce__(self) -> tuple[Any, ...]:
        return frit.asarray, (self._on_host("pickling"), None, self.device)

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

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        return frit._interop.array_api.namespace(api_version)

    # NumPy's hooks.

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        for x in frit._tracing.wrapped_ndarrays.leaves(inputs):
            if isinstance(x, frit._ops.mask_selection.Selection):
                return x.__array_ufunc__(ufunc, method, *inputs, **kwargs)
        return frit._interop.numpy_hooks.array_ufunc(ufunc, method, inputs, kwargs)

    def __array_function__(self, func: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not all(issubclass(kind, Array | np.ndarray) for kind in types):
            return NotImplemented
        return frit._interop.numpy_hooks.array_function(func, args, kwargs)

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name.startswith("_") or not hasattr(np.ndarray, name):
                raise AttributeError(f"'Array' object has no attribute {name!r}")
            raise _errors.UnsupportedNameError(
                _errors.at_user_line(f"Array.{name} is not supported; use np.asarray(x).{name} outside jit")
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

    def __getitem__(self, key: Any) -> Array:
        result: Array = frit._ops.indexing.select(self, key)
        return result

    def __setitem__(self, key: Any, value: ArrayLike) -> None:
        frit._ops.indexing.refuse_shuffle(self, key, value)
        frit._ops.indexing.assign(self, key, value)

    # Operators.

    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("subtract")
    __mul__, __rmul__, __imul__ = _operators("multiply")
    __matmul__, __rmatmul__, __imatmul__ = _operators("matmul")
    __truediv__, __rtruediv__, __itruediv__ = _operators("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("floor_divide")
    __mod__, __rmod__, __imod__ = _operators("remainder")
    _power, __rpow__, __ipow__ = _operators("pow")
    __and__, __rand__, __iand__ = _operators("bitwise_and")
    __or__, __ror__, __ior__ = _operators("bitwise_or")
    __xor__, __rxor__, __ixor__ = _operators("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _operators("bitwise_left_shift")
    __rshift__, __rrshift__, __irshift__ = _operators("bitwise_right_shift")
    __lt__ = _operator("less")
    __le__ = _operator("less_equal")
    __gt__ = _operator("greater")
    __ge__ = _operator("greater_equal")
    __neg__ = _unary("negative")
    __pos__ = _unary("positive")
    __abs__ = _unary("abs")
    __invert__ = _unary("bitwise_invert")

    __hash__ = None  # type: ignore[assignment]

    def __eq__(self, other: object) -> Any:
        if other is None or isinstance(other, str):
            return frit.zeros_like(self, dtype=bool)
        return frit.equal(self, other) if frit._tracing.operands.is_array_like(other) else NotImplemented

    def __ne__(self, other: object) -> Any:
        if other is None or isinstance(other, str):
            return frit.ones_like(self, dtype=bool)
        return frit.not_equal(self, other) if frit._tracing.operands.is_array_like(other) else NotImplemented

    def __pow__(self, other: ArrayLike) -> Array:
        # NumPy's operator squares here, which for bools gives a narrower dtype than `pow`.
        result: Array = frit.square(self) if type(other) is int and other == 2 else self._power(other)
        return result

    def __divmod__(self, other: ArrayLike) -> tuple[Array, Array]:
        return self // other, self % other

    def __rdivmod__(self, other: ArrayLike) -> tuple[Array, Array]:
        return frit.floor_divide(other, self), frit.remainder(other, self)

    # NumPy's methods.

    all = _like_numpy(np.all)
    any = _like_numpy(np.any)
    argmax = _like_numpy(np.argmax)
    argmin = _like_numpy(np.argmin)
    clip = _like_numpy(np.clip)
    cumprod = _like_numpy(np.cumprod)
    cumsum = _like_numpy(np.cumsum)
    diagonal = _like_numpy(np.diagonal)
    dot = _like_numpy(np.dot)
    max = _like_numpy(np.max)
    mean = _like_numpy(np.mean)
    min = _like_numpy(np.min)
    prod = _like_numpy(np.prod)
    put = _like_numpy(np.put)
    ravel = _like_numpy(np.ravel)
    repeat = _like_numpy(np.repeat)
    round = _like_numpy(np.round)
    squeeze = _like_numpy(np.squeeze)
    std = _like_numpy(np.std)
    sum = _like_numpy(np.sum)
    swapaxes = _like_numpy(np.swapaxes)
    take = _like_numpy(np.take)
    trace = _like_numpy(np.trace)
    var = _like_numpy(np.var)

    def copy(self, order: str = "C") -> Array:
        result: Array = frit._interop.numpy_hooks.call_function(np.copy, (self, order), {})
        return result

    def fill(self, value: ArrayLike) -> None:
        if shape := frit._tracing.operands.shape_of(value):
            raise _errors.ValueError(f"fill: needs a scalar, not the shape {shape}")
        self[...] = value

    def conj(self) -> Array:
        return self

    def astype(self, dtype: DTypeLike, *args: Any, **kwargs: Any) -> Array:
        result: Array = frit._interop.numpy_hooks.call_function(np.astype, (self, dtype, *args), kwargs)
        return result

    def reshape(self, *shape: SupportsIndex | Ints, **kwargs: Any) -> Array:
        result: Array = frit._interop.numpy_hooks.call_function(
            np.reshape, (self, _one_sequence(shape)), kwargs
        )
        return result

    def transpose(self, *axes: SupportsIndex | Ints | None) -> Array:
        order = _one_sequence(axes) if axes else None
        result: Array = frit._interop.numpy_hooks.call_function(np.transpose, (self, order), {})
        return result

    def flatten(self, order: str = "C") -> Array:
        return self.ravel(order).copy()

    @property
    def T(self) -> Array:
        return self.transpose()

    @property
    def mT(self) -> Array:
        result: Array = frit.matrix_transpose(self)
        return result

    @property
    def real(self) -> Array:
        return self
