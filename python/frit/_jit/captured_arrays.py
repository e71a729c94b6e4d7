"""Tracing captured arrays as if they were arguments, for `table[ids]` and `self.w -= g`.

An ndarray offers no hook for a traced index, and would not show a traced write to code that reads it next.
So a function that fails in one of those ways is traced again, while each variable, attribute and item that
holds an array holds a `Lent` in its place. That is a tracer to this trace, and the array to all other code.
"""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from frit import _core, _errors
from frit._array import Array
from frit._base import dtypes, strided, trees
from frit._calls import guards
from frit._tracing import trace, tracers, wrapped_ndarrays
from frit._tracing.trace import Trace
from frit._tracing.tracers import Role, Tracer

#: Held from the snapshot of the bindings until they are as they were.
lock = threading.RLock()


def _renew_lock() -> None:
    """The thread that held it does not exist in the child of a fork."""
    global lock  # noqa: PLW0603
    lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)


class Lent:
    # The native guards look through `_stands_for`.
    __slots__ = ("_is_writable", "_name", "_owner", "_stands_for", "_tracer")
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, array: Any, name: str, is_writable: bool) -> None:
        self._stands_for, self._name, self._is_writable = array, name, is_writable
        self._owner: Trace | None = trace.current()
        self._tracer: Tracer | None = None

    def _target(self) -> Any:
        if not trace.is_tracing() or self._owner is not trace.current():
            return self._stands_for
        if self._tracer is None:
            window = self._owner.borrow(self._name, _memory_of(self._stands_for))
            self._tracer = Tracer(window.value, Role.ARGUMENT if self._is_writable else Role.BORROWED)
            self._tracer._window = window
        return self._tracer

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return tracers.apparent_class(self._target(), type(self._stands_for))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target(), name)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        return _call(self, getattr(ufunc, method), inputs, kwargs)

    def __array_function__(self, func: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return _call(self, func, args, kwargs)


def _call(lent: Lent, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    args, kwargs = trees.map_leaves(lambda _, x: x._target() if type(x) is Lent else x, (args, kwargs))
    result = function(*args, **kwargs)
    return lent if result is lent._target() else result


def _forwarded(name: str) -> Any:
    def method(self: Lent, /, *args: Any, **kwargs: Any) -> Any:
        if name == "__setitem__":
            wrapped_ndarrays.refuse_shuffle(self._target(), *args)
        return _call(self, getattr(self._target(), name), args, kwargs)

    return method


for _name in (
    *wrapped_ndarrays.SPECIAL_METHODS,
    "__array__",
    "__dlpack__",
    "__dlpack_device__",
    "__iter__",
    "__len__",
):
    setattr(Lent, _name, _forwarded(_name))


def _memory_of(array: Any) -> Any:
    return array._data if type(array) is Array else array


def _is_lendable(x: Any) -> bool:
    return type(x) in (np.ndarray, Array) and x.dtype in dtypes.ALL


def may_help(snapshot: guards.Snapshot, error: Exception) -> bool:
    """Whether lending could cure the error. For `table[0] = x`, frit's error is the cause of NumPy's."""
    kinds = _errors.ConversionError, _errors.CapturedWriteError
    is_about_numpy = isinstance(error, kinds) or isinstance(error.__cause__, kinds)
    return is_about_numpy and any(_is_lendable(guard.value) for guard in snapshot.rebindable())


@contextlib.contextmanager
def lending(snapshot: guards.Snapshot) -> Iterator[None]:
    """Binds a `Lent` in place of each captured array. One that a tuple or class also holds is read-only."""
    fixed = list(map(_memory_of, snapshot.fixed_arrays))
    bindings = [guard for guard in snapshot.rebindable() if _is_lendable(guard.value)]
    stand_ins: dict[int, Lent] = {}
    try:
        for holder, key, array, _ in bindings:
            if id(array) not in stand_ins:
                is_writable = not any(strided.may_overlap(_memory_of(array), other) for other in fixed)
                stand_ins[id(array)] = Lent(array, str(key), is_writable)
            guards.rebind(holder, key, stand_ins[id(array)])
        yield
    finally:
        for holder, key, _, _ in bindings:
            if id(now := _core.read_binding(holder, key)) in stand_ins:
                guards.rebind(holder, key, now)
        for lent in stand_ins.values():
            lent._owner = lent._tracer = None
