"""The arrays that `np.zeros`, `np.arange` and their kin give inside a jitted function.

An ndarray cannot take a traced value or a traced index. A `Made` array wraps one, and leaves to NumPy all
that involves nothing traced. When a traced value is written into it, it and its views become tracers.
"""

from __future__ import annotations

import functools
import operator
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from frit import _errors, _frames
from frit._array import Array
from frit._base import dtypes, strided
from frit._base.types import Function, NumpyArray
from frit._tracing import trace, tracers
from frit._tracing.changing_floats import ChangingFloat
from frit._tracing.tracers import Local, Masked, Role, Tracer

_NUMBERS = frozenset({bool, float, int})
_UNDERSTOOD = (
    Array,
    np.ndarray,
    np.generic,
    np.dtype,
    int,
    float,
    str,
    range,
    slice,
    type,
    type(None),
    type(...),
)
_OPERATORS = "add and floordiv lshift matmul mod mul or pow rshift sub truediv xor"
_OTHER_SPECIAL_METHODS = (
    "abs bool complex contains copy deepcopy divmod eq float format ge getitem gt index int invert le lt ne "
    "neg pos rdivmod reduce repr setitem str"
)
#: What `Array` reads from the memory, or is not for NumPy to answer.
_OWN = frozenset({"device", "dtype", "itemsize", "nbytes", "ndim", "shape", "size", "to_device"})

_set_class = vars(object)["__class__"].__set__  # `Local` hides this attribute.


def leaves(x: Any) -> Iterator[Any]:
    """What nested lists, tuples and dicts hold, other than runs of plain numbers."""
    if not isinstance(x, list | tuple | dict):
        yield x
    elif not _NUMBERS.issuperset(map(type, items := x.values() if isinstance(x, dict) else x)):
        for item in items:
            yield from leaves(item)


def is_traced(x: Any) -> bool:
    """Whether NumPy has to leave this operand to frit."""
    return isinstance(x, Array | Masked) and not isinstance(x, Made)


def _unwrapped(x: Any) -> Any:
    if type(x) in (list, tuple) and not _NUMBERS.issuperset(map(type, x)):
        return type(x)(map(_unwrapped, x))
    if type(x) is dict:
        return {key: _unwrapped(item) for key, item in x.items()}
    if type(x) is ChangingFloat:
        return x.pinned()
    return x._data if isinstance(x, Made) else x


def in_numpy(function: Function, args: tuple[Any, ...], kwargs: dict[str, Any], traced: Function) -> Any:
    """Calls NumPy and wraps the arrays that it makes. `traced` does the same for tracers."""
    result = function(*_unwrapped(args), **_unwrapped(kwargs))
    given = list(leaves((args, kwargs)))
    operands = [x for x in given if isinstance(x, Made | np.ndarray)]
    # The array of any other object may be that object's own memory.
    wraps = trace.is_tracing() and all(isinstance(x, _UNDERSTOOD) for x in given)

    def wrapped(array: Any, redo: Callable[[], Any]) -> Any:
        if type(array) is not np.ndarray:
            return array
        for x in operands:
            if array is _unwrapped(x):
                return x
        if not wraps or array.dtype not in dtypes.ALL:
            return array
        for x in operands:
            if np.may_share_memory(array, _unwrapped(x)):
                return Made.of(array, x._family, redo) if isinstance(x, Made) and x.is_current else array
        return Made.of(array, [], None)

    redo = functools.partial(traced, *args, **kwargs)
    if type(result) in (list, tuple) and any(type(part) is np.ndarray for part in result):
        parts = (wrapped(part, functools.partial(lambda i: redo()[i], i)) for i, part in enumerate(result))
        return type(result)(parts)
    return wrapped(result, redo)


def refuse_shuffle(target: Any, key: Any, value: Any) -> None:
    """Raises if this `__setitem__` comes from NumPy's `shuffle`, which would lose elements.

    NumPy's `shuffle` takes what is no ndarray for a list, and does `x[i], x[j] = x[j], x[i]`. If those are
    views, one is lost. It is compiled code, so the frame that seems to assign is making a call.
    """
    if type(key) is not int or not isinstance(value, Array) or value.ndim != target.ndim - 1:
        return
    is_view = value.ndim or not isinstance(value, Local)
    if is_view and not _frames.is_assigning() and not _frames.is_in_frit(2):
        raise _errors.unsupported(
            "assigning one item of an array to another from a call, as shuffle does,",
            "write x[:] = x[rng.permutation(len(x))], or a statement x[i] = y",
        )


def _forwarded(name: str) -> Function:
    def call(x: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(x, name)(*args, **kwargs)

    def method(self: Made, /, *args: Any, **kwargs: Any) -> Any:
        if name == "__setitem__":
            refuse_shuffle(self, *args)
        is_arithmetic = name.strip("_") in _ARITHMETIC and self.is_current
        for x in leaves((args, kwargs)):
            if is_traced(x) or (is_arithmetic and type(x) is ChangingFloat):
                if not hasattr(Array, name):
                    raise _errors.unsupported(
                        f"the method {name} with a traced argument", "use an assignment or an operator"
                    )
                return call(Array, self, *args, **kwargs)
        return in_numpy(call, (self, *args), kwargs, call)

    return method


def _attribute(x: Made, name: str) -> Any:
    read = operator.attrgetter(name)
    return in_numpy(read, (x,), {}, read)


class Made(Local):
    """An ndarray that NumPy made during a trace. After the trace, its ops return plain ndarrays."""

    __slots__ = ()
    _data: NumpyArray

    @staticmethod
    def of(array: NumpyArray, family: list[weakref.ref[Any]], redo: Callable[[], Any] | None) -> Made:
        """`family` starts with the array that owns the memory. A view has `redo`, which takes it again."""
        made = Array.__new__(Made)
        made._data, made._trace, made._family, made._redo = array, trace.current(), family, redo
        family.append(weakref.ref(made))
        return made

    @property
    def is_current(self) -> bool:
        return trace.is_tracing() and self._trace is trace.current()

    def snapshot(self) -> Tracer:
        """The elements as they are now."""
        array = self._data
        bits = array.view(f"u{array.itemsize}")
        if not array.size or (bits == bits.flat[0]).all():
            fill = array.flat[0] if array.size else np.False_
            return Tracer(trace.constant("array", fill, array.dtype, array.shape), Role.BORROWED)
        return Tracer(self._trace.capture_copy(array), Role.BORROWED)

    def start_tracing(self) -> None:
        """Turns this array and all that share its memory into tracers."""
        if not self._data.flags.writeable:
            raise _errors.ValueError.at_user_line("the destination is read-only; make a copy")
        members = [member for alive in self._family if (member := alive()) is not None]
        memory = weakref.ref(strided.owner(self._data))
        for member in members:
            if member._redo is None:
                tracer = Tracer(tracers.value_of(member.snapshot()), Role.TEMPORARY)
                tracer._window.strides = member._data.strides
            else:
                tracer = member._redo()
            del member._data, member._family, member._redo
            _set_class(member, Tracer)
            member._role, member._window = tracer._role, tracer._window
        if memory() is not None:
            raise _errors.unsupported(
                "writing a traced value into an array of which NumPy itself holds a view",
                "take views with indexing, methods or functions called as np.name(...)",
            )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        if any(is_traced(x) or type(x) is ChangingFloat for x in leaves((inputs, kwargs))):
            return Array.__array_ufunc__(self, ufunc, method, *inputs, **kwargs)
        return in_numpy(getattr(ufunc, method), inputs, kwargs, getattr(ufunc, method))

    def __array_function__(self, func: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if any(map(is_traced, leaves((args, kwargs)))):
            return Array.__array_function__(self, func, types, args, kwargs)
        return in_numpy(getattr(func, "_implementation", func), args, kwargs, func)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        is_method = callable(getattr(np.ndarray, name))
        return functools.partial(_forwarded(name), self) if is_method else _attribute(self, name)


_ARITHMETIC = frozenset(prefix + name for name in _OPERATORS.split() for prefix in ("", "r", "i"))
SPECIAL_METHODS: list[str] = [f"__{name}__" for name in (*_ARITHMETIC, *_OTHER_SPECIAL_METHODS.split())]


def forward_methods() -> None:
    """Overrides each of `Array`'s methods in `Made`. They must have been installed on `Array` by now."""
    for name in SPECIAL_METHODS:
        setattr(Made, name, _forwarded(name))
    for name, member in vars(Array).items():
        if not name.startswith("_") and name not in _OWN:
            read = functools.partial(_attribute, name=name)
            setattr(Made, name, property(read) if isinstance(member, property) else _forwarded(name))
