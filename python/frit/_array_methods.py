"""The operators and methods of `Array`. They forward to the ops, so they are installed from above those.

`_array` declares each one for type checkers.
"""

import types
from typing import Any

import numpy as np

from frit import _errors
from frit._array import Array
from frit._base import checks
from frit._base.types import ArrayLike, DTypeLike, Function, Ints
from frit._interop import array_api, numpy_hooks
from frit._interop.numpy_hooks import call_function
from frit._ops import contractions, conversion, creation, elementwise, in_place, indexing, views
from frit._ops.mask_selection import Selection
from frit._tracing import wrapped_ndarrays
from frit._tracing.operands import is_array_like, shape_of

#: Each of these also has a reflected and an augmented form, as in `__radd__` and `__iadd__`.
_ARITHMETIC: dict[str, Function] = {
    "add": elementwise.add,
    "sub": elementwise.subtract,
    "mul": elementwise.multiply,
    "matmul": contractions.matmul,
    "truediv": elementwise.divide,
    "floordiv": elementwise.floor_divide,
    "mod": elementwise.remainder,
    "pow": elementwise.pow,
    "and": elementwise.bitwise_and,
    "or": elementwise.bitwise_or,
    "xor": elementwise.bitwise_xor,
    "lshift": elementwise.bitwise_left_shift,
    "rshift": elementwise.bitwise_right_shift,
}
_LIKE_NUMPY: tuple[Function, ...] = (
    *(np.all, np.any, np.argmax, np.argmin, np.clip, np.cumprod, np.cumsum, np.diagonal, np.dot, np.max),
    *(np.mean, np.min, np.prod, np.put, np.ravel, np.repeat, np.round, np.squeeze, np.std, np.sum),
    *(np.swapaxes, np.take, np.trace, np.var),
)


def _unary(op: Function) -> Function:
    return lambda self: op(self)  # noqa: PLW0108


def _binary(op: Function) -> Function:
    return lambda self, other: op(self, other) if is_array_like(other) else NotImplemented


def _reflected(op: Function) -> Function:
    return lambda self, other: op(other, self) if is_array_like(other) else NotImplemented


def _augmented(op: Function) -> Function:
    name = op.__name__
    return lambda self, other: in_place.augment(name, self, op(self, other))


def _like_numpy(function: Function) -> Function:
    """The method that takes the arguments of a NumPy function."""

    def method(self: Array, *args: Any, **kwargs: Any) -> Any:
        return call_function(function, (self, *args), kwargs)

    method.__name__, method.__doc__ = function.__name__, f"As `numpy.{function.__name__}`."
    return method


def _one_sequence(values: tuple[Any, ...]) -> Any:
    """`f(2, 3)` means the same as `f((2, 3))`."""
    return values[0] if len(values) == 1 else values


class _Methods:  # noqa: PLW1641
    """The methods that follow no table. `self` is an `Array`."""

    __lt__, __le__ = _binary(elementwise.less), _binary(elementwise.less_equal)
    __gt__, __ge__ = _binary(elementwise.greater), _binary(elementwise.greater_equal)
    __neg__, __pos__ = _unary(elementwise.negative), _unary(elementwise.positive)
    __abs__, __invert__ = _unary(elementwise.abs), _unary(elementwise.bitwise_invert)
    mT = property(_unary(views.matrix_transpose))

    def __eq__(self, other: object) -> Any:
        if other is None or isinstance(other, str):
            return creation.zeros_like(self, dtype=bool)
        return elementwise.equal(self, other) if is_array_like(other) else NotImplemented

    def __ne__(self, other: object) -> Any:
        if other is None or isinstance(other, str):
            return creation.ones_like(self, dtype=bool)
        return elementwise.not_equal(self, other) if is_array_like(other) else NotImplemented

    def __pow__(self, other: ArrayLike) -> Any:
        # NumPy's operator squares here, which for bools gives a narrower dtype than `pow`.
        if type(other) is int and other == 2:
            return elementwise.square(self)
        return elementwise.pow(self, other) if is_array_like(other) else NotImplemented

    def __divmod__(self, other: ArrayLike) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: ArrayLike) -> Any:
        return elementwise.floor_divide(other, self), elementwise.remainder(other, self)

    __getitem__ = indexing.select

    def __setitem__(self: Any, key: Any, value: ArrayLike) -> None:
        wrapped_ndarrays.refuse_shuffle(self, key, value)
        indexing.assign(self, key, value)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        for x in wrapped_ndarrays.leaves(inputs):
            if isinstance(x, Selection):
                return x.__array_ufunc__(ufunc, method, *inputs, **kwargs)
        return numpy_hooks.array_ufunc(ufunc, method, inputs, kwargs)

    def __array_function__(self, func: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not all(issubclass(kind, Array | np.ndarray) for kind in types):
            return NotImplemented
        return numpy_hooks.array_function(func, args, kwargs)

    def __reduce__(self: Any) -> tuple[Any, ...]:
        return conversion.asarray, (self._on_host("pickling"), None, self.device)

    def astype(self, dtype: DTypeLike, *args: Any, **kwargs: Any) -> Any:
        return call_function(np.astype, (self, dtype, *args), kwargs)

    def copy(self, order: str = "C") -> Any:
        return call_function(np.copy, (self, order), {})

    def fill(self: Any, value: ArrayLike) -> None:
        if shape := shape_of(value):
            raise _errors.ValueError(f"fill: needs a scalar, not the shape {shape}")
        self[...] = value

    def reshape(self, *shape: Ints, **kwargs: Any) -> Any:
        return call_function(np.reshape, (self, _one_sequence(shape)), kwargs)

    def to_device(self: Any, device: str, /, *, stream: None = None) -> Array:
        """A copy on the device, or the array itself if it is there."""
        if stream is not None:
            raise _errors.ValueError("to_device: frit works on the default stream; pass stream=None")
        return conversion.moved("to_device", self, checks.as_device(device))

    def transpose(self, *axes: Ints | None) -> Any:
        return call_function(np.transpose, (self, _one_sequence(axes) if axes else None), {})


def install(namespace: types.ModuleType) -> None:
    """`namespace` is the module `frit`, which the array API standard has every array point back to."""

    def array_namespace(self: Array, /, *, api_version: str | None = None) -> types.ModuleType:
        array_api.check_version(api_version)
        return namespace

    methods: dict[str, Any] = {"__array_namespace__": array_namespace}
    methods |= {function.__name__: _like_numpy(function) for function in _LIKE_NUMPY}
    for name, op in _ARITHMETIC.items():
        methods |= {
            f"__{name}__": _binary(op),
            f"__r{name}__": _reflected(op),
            f"__i{name}__": _augmented(op),
        }
    methods |= {name: x for name, x in vars(_Methods).items() if callable(x) or isinstance(x, property)}
    for name, method in methods.items():
        if isinstance(method, types.FunctionType) and method.__module__ == __name__:
            method.__qualname__ = f"Array.{name}"  # For the message of a call with wrong arguments.
        setattr(Array, name, method)
    wrapped_ndarrays.forward_methods()
