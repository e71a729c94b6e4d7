"""The calls of NumPy that its own hooks never pass on: `np.zeros(n)`, `np.asarray(x)`, `np.float32(x)`.

While a function is traced, the `numpy` module has a class that sees each look-up of an attribute. It answers
with a stand-in only on the tracing thread, only to the user's code, and only for a name that is called or
subscripted on the spot. So no stand-in is ever stored, and all other code gets NumPy's own objects.
"""

import contextlib
import functools
import os
import threading
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from frit import _errors, _frames
from frit._array import Array
from frit._base.types import Function
from frit._interop import numpy_arrays, numpy_hooks, numpy_table
from frit._ops import arranging
from frit._ops.mask_selection import Selection
from frit._tracing import trace, wrapped_ndarrays
from frit._tracing.changing_floats import ChangingFloat
from frit._tracing.operands import holds, traced

_MODULES = (np, np.linalg)
#: These take no array. Like those in the table, they give arrays that can take traced values and indices.
CREATORS: tuple[Function, ...] = (
    *(
        np.arange,
        np.empty,
        np.eye,
        np.geomspace,
        np.identity,
        np.indices,
        np.logspace,
        np.ones,
        np.tri,
        np.zeros,
    ),
    *(np.bartlett, np.blackman, np.hamming, np.hanning, np.kaiser),
)
#: Unspecified elements would have to be kept as an input of the graph, and zeros are a constant.
_REPLACED: dict[Function, Function] = {np.empty: np.zeros, np.empty_like: np.zeros_like}


def _is_traced_array(x: Any) -> bool:
    return isinstance(x, Array) and wrapped_ndarrays.is_traced(x)


def _call_function(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    operands = list(wrapped_ndarrays.leaves((args, kwargs)))
    if any(isinstance(x, Selection) for x in operands):
        return function(*args, **kwargs)
    if function in numpy_table.FUNCTIONS and any(map(_is_traced_array, operands)):
        return numpy_hooks.array_function(function, args, kwargs)
    return wrapped_ndarrays.in_numpy(function, args, kwargs, functools.partial(_call_function, function))


def _call_ufunc(ufunc: np.ufunc, /, *args: Any, **kwargs: Any) -> Any:
    def is_traced_list(x: Any) -> bool:
        return isinstance(x, list | tuple) and holds(_is_traced_array, x)

    inputs = (traced(ufunc.__name__, x) if is_traced_list(x) else x for x in args[: ufunc.nin])
    return ufunc(*inputs, *args[ufunc.nin :], **kwargs)


def _call_scalar_type(kind: type[np.generic], /, *args: Any, **kwargs: Any) -> Any:
    if len(args) == 1 and not kwargs:
        if type(args[0]) is ChangingFloat:
            return args[0].apply(kind)
        if any(map(_is_traced_array, wrapped_ndarrays.leaves(args))):
            return numpy_arrays.as_scalar_type(kind, args[0])
    return wrapped_ndarrays.in_numpy(kind, args, kwargs, functools.partial(_call_scalar_type, kind))


class _Joiner:
    """Stands in for `np.r_`, `np.c_`, `np.mgrid` or `np.ogrid`."""

    def __init__(self, original: Any) -> None:
        self._original = original

    def __getitem__(self, key: Any) -> Any:
        items = key if isinstance(key, tuple) else (key,)
        if not any(map(_is_traced_array, wrapped_ndarrays.leaves(items))):
            return wrapped_ndarrays.in_numpy(self._original.__getitem__, (key,), {}, self.__getitem__)
        if any(isinstance(item, str | slice) for item in items):
            raise _errors.unsupported(
                "a string or a slice beside a traced array in r_ or c_", "use np.concatenate"
            )
        return arranging.side_by_side(items, self._original is np.c_)


def _stand_in(value: Any) -> Any:
    if any(value is each for each in (np.r_, np.c_, np.mgrid, np.ogrid)):
        return _Joiner(value)
    if isinstance(value, np.ufunc):
        return functools.partial(_call_ufunc, value)
    if isinstance(value, type):
        return (
            functools.partial(_call_scalar_type, value) if issubclass(value, np.number | np.bool_) else value
        )
    is_known = callable(value) and (value in numpy_table.FUNCTIONS or value in CREATORS)
    return functools.partial(_call_function, _REPLACED.get(value, value)) if is_known else value


def _watched(base: type[types.ModuleType]) -> type:
    def look_up(module: types.ModuleType, name: str) -> Any:
        value = base.__getattribute__(module, name)
        return _stand_in(value) if trace.is_tracing() and _frames.is_used_at_once_by_user(name, 1) else value

    return type(base.__name__, (base,), {"__getattribute__": look_up, "__slots__": ()})


_lock = threading.RLock()
_users = 0
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


@contextlib.contextmanager
def intercepting() -> Iterator[None]:
    global _users  # noqa: PLW0603
    with _lock:
        for module in _MODULES if not _users else ():
            module.__class__ = _watched(type(module))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            for module in _MODULES if not _users else ():
                module.__class__ = type(module).__bases__[0]
