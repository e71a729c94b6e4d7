"""The operators and methods of `Array`. They forward to the ops, so they are installed from above those.

`_array` declares each one for type checkers.
"""

import operator
import types
from typing import Any

import numpy as np

from frit import _core, _errors, _frames
from frit._array import Array
from frit._base import checks, dtypes
from frit._base.types import ArrayLike, DTypeLike, Function, Ints
from frit._interop import array_api, numpy_hooks, numpy_table
from frit._interop.numpy_hooks import call_function
from frit._ops import contractions, conversion, creation, elementwise, in_place, indexing, views
from frit._ops.mask_selection import Selection
from frit._tracing.operands import is_array_like, leaves, shape_of
from frit._tracing.tracers import Role, Tracer

_NUMBERS = (int, float, np.generic)
_SEQUENCES = (list, tuple)


def _is_scalar(x: Any) -> bool:
    return x._role in (Role.SCALAR, Role.PYTHON_FLOAT) if isinstance(x, Tracer) else isinstance(x, _NUMBERS)


def power(x: Any, y: Any) -> Any:
    """NumPy's operator, which has shortcuts of its own for arrays, and calls C's `pow` for two scalars."""
    # Outside a trace, two `Array`s have the special cases of the array API standard, which are C's.
    if (_is_scalar(x) and _is_scalar(y)) or type(x) is type(y) is Array:
        return elementwise.pow(x, y)
    if type(y) is int and y == 2:  # For bools this gives a narrower dtype.
        return elementwise.square(x)
    if type(y) is float and y == 0.5 and x.dtype in dtypes.FLOATS:
        return elementwise.sqrt(x)
    return elementwise.numpy_power(x, y)


def multiply(x: Any, y: Any) -> Any:
    count, sequence = (y, x) if isinstance(x, _SEQUENCES) else (x, y)
    if isinstance(sequence, _SEQUENCES) and _is_scalar(count):
        return sequence * operator.index(count)  # NumPy's scalars leave this to the sequence.
    return elementwise.multiply(x, y)


#: Each of these also has a reflected and an augmented form, as in `__radd__` and `__iadd__`.
_ARITHMETIC: dict[str, Function] = {
    "add": elementwise.add,
    "sub": elementwise.subtract,
    "mul": multiply,
    "matmul": contractions.matmul,
    "truediv": elementwise.divide,
    "floordiv": elementwise.floor_divide,
    "mod": elementwise.remainder,
    "pow": power,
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


def _takes(self: Any, other: Any) -> bool:
    """Whether an operator computes with `other`, rather than giving it its turn."""
    if type(other) in (Array, Tracer, float, int, _core.Length):
        return True
    if numpy_hooks.has_own_ufuncs(other) and not numpy_hooks.is_read_as_array(other):
        return False
    if is_array_like(other):
        return True
    if isinstance(self, Tracer) and not _asks_for_its_turn(other):  # NumPy would make an array of it.
        raise _errors.unsupported(
            f"an operator between a traced array and a {type(other).__name__}", "convert that to an array"
        )
    return False


def _asks_for_its_turn(x: Any) -> bool:
    return hasattr(type(x), "__array_ufunc__") or hasattr(x, "__array_priority__")


def _binary(op: Function) -> Function:
    return lambda self, other: op(self, other) if _takes(self, other) else NotImplemented


def _reflected(op: Function) -> Function:
    return lambda self, other: op(other, self) if _takes(self, other) else NotImplemented


def _augmented(op: Function) -> Function:
    name = op.__name__

    def method(self: Array, other: Any) -> Array:
        result = op(self, other)
        if op is contractions.matmul and (result.shape != self.shape or np.ndim(other) < 2):
            raise _errors.ShapeError(f"@=: a product of shape {result.shape} cannot replace {self.shape}")
        return in_place.augment(name, self, result)

    return method


def _equality(op: Function, python_op: Function) -> Function:
    """Without an answer from here, Python would compare the identities of the two objects."""

    def method(self: Array, other: Any) -> Any:
        if other is None or isinstance(other, str):
            result = creation.full_like(self, python_op(0, 1), dtype=bool)
            return result if result.shape else result[()]
        if _takes(self, other):
            return op(self, other)
        return NotImplemented if _asks_for_its_turn(other) else python_op(np.asarray(self), other)

    return method


def _like_numpy(function: Function) -> Function:
    """The method that takes the arguments of a NumPy function."""

    def method(self: Array, *args: Any, **kwargs: Any) -> Any:
        return call_function(function, (self, *args), kwargs)

    method.__name__, method.__doc__ = function.__name__, f"As `numpy.{function.__name__}`."
    return method


def _one_sequence(values: tuple[Any, ...]) -> Any:
    """`f(2, 3)` means the same as `f((2, 3))`."""
    return values[0] if len(values) == 1 else values


def _refuse_shuffle(target: Array, key: Any, value: Any) -> None:
    """Raises if this `__setitem__` comes from NumPy's `shuffle`, which would lose elements.

    NumPy's `shuffle` takes what is no ndarray for a list, and does `x[i], x[j] = x[j], x[i]`. Those are
    views, so one is lost. It is compiled code, so the frame that seems to assign is making a call.
    """
    is_item = type(key) is int and type(value) is Array and value.ndim == target.ndim - 1
    if is_item and not _frames.is_assigning(2):
        raise _errors.unsupported(
            "assigning one item of an array to another from a call, as shuffle does,",
            "write x[:] = x[rng.permutation(len(x))], or a statement x[i] = y",
        )


class _Methods:
    """The methods that follow no table. `self` is an `Array`."""

    __lt__, __le__ = _binary(elementwise.less), _binary(elementwise.less_equal)
    __gt__, __ge__ = _binary(elementwise.greater), _binary(elementwise.greater_equal)
    __eq__, __ne__ = _equality(elementwise.equal, operator.eq), _equality(elementwise.not_equal, operator.ne)
    __neg__, __pos__ = _unary(elementwise.negative), _unary(elementwise.positive)
    __abs__, __invert__ = _unary(elementwise.abs), _unary(elementwise.bitwise_invert)
    mT = property(_unary(views.matrix_transpose))

    def __divmod__(self, other: ArrayLike) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: ArrayLike) -> Any:
        return elementwise.floor_divide(other, self), elementwise.remainder(other, self)

    __getitem__ = indexing.select

    def __setitem__(self: Any, key: Any, value: ArrayLike) -> None:
        _refuse_shuffle(self, key, value)
        indexing.assign(self, key, value)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        for x in leaves(inputs):
            if isinstance(x, Selection):
                return x.__array_ufunc__(ufunc, method, *inputs, **kwargs)
        return numpy_hooks.array_ufunc(ufunc, method, inputs, kwargs)

    def __array_function__(
        self: Any, func: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        if func in numpy_table.TAKE_LIKE:
            return numpy_hooks.create_like(self, func, args, kwargs)
        if not all(issubclass(kind, Array | np.ndarray) for kind in types):
            return NotImplemented
        return numpy_hooks.array_function(func, args, kwargs)

    def __reduce__(self: Any) -> tuple[Any, ...]:
        return conversion.asarray, (self._on_host("pickling"), None, self.device)

    def astype(self, dtype: DTypeLike, *args: Any, **kwargs: Any) -> Any:
        return call_function(np.astype, (self, dtype, *args), kwargs)

    def copy(self, order: str = "C") -> Any:
        result = call_function(np.copy, (self, order), {})
        return result[()] if _is_scalar(self) else result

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
