"""Finding what a function reads from outside its arguments, so that rebinding it leads to a new trace.

The search starts at the function and follows the globals and closure variables that it names, into other
functions, containers, modules and objects. It reads only attributes that some reached function names, and
it does not enter the standard library, NumPy and its kin, or frit.
"""

import collections
import contextlib
import functools
import itertools
import types
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from frit import _core, _errors, _frames
from frit._array import Array
from frit._base.types import NumpyArray
from frit._tracing.changing_floats import ChangingFloat
from frit._tracing.tape import Recorded
from frit._tracing.tracers import Tracer
from frit._tracing.wrapped_ndarrays import Made

#: Every guard is checked at every call, so these bound its cost.
_MAX_GUARDS = 4096
_MAX_ITEMS = 1024
#: Each array that can be reached is sampled before and after a trace, so this bounds the cost of tracing.
_MAX_SAMPLES = 4096

_INERT = (int, float, str, bytes, types.NoneType, types.NotImplementedType, np.ndarray, np.generic, Array)
_LENGTH = ...
_tickets = itertools.count()


class Guard(NamedTuple):
    """A condition for reusing a trace: that `_core.read_binding(holder, key)` is still `value`."""

    holder: Any
    key: Any
    value: Any
    is_named: bool  # A variable or an attribute, and not an item of a container.


def _called_through(thing: Any) -> Iterator[Any]:
    """The callables and values behind a wrapper."""
    if isinstance(thing, types.MethodType):
        yield from (thing.__func__, thing.__self__)
    elif isinstance(thing, functools.partial):
        yield from (thing.func, thing.args, thing.keywords)
    elif isinstance(thing, property):
        yield thing.fget
    elif isinstance(thing, staticmethod | classmethod):
        yield thing.__func__
    elif isinstance(thing, _core.Dispatcher | types.FunctionType):
        yield vars(thing).get("__wrapped__")


class Snapshot:
    """The bindings that can be reached from `roots`, as they are now."""

    def __init__(self, roots: Iterable[Any]) -> None:
        # By the identity of what owns the binding, and its key.
        self._guards: dict[tuple[int, Any], Guard] = {}
        self._samples: dict[tuple[int, Any], bytes] = {}
        self._used: set[str] = set()
        #: The globals and built-ins that the functions name.
        self.globals: set[str] = set()
        #: The arrays that are reached through a tuple or a class, where nothing can take their place.
        self.fixed_arrays: list[Any] = []
        self._pending = collections.deque(roots)
        self._seen: dict[int, Any] = {}
        self._namespaces: list[Any] = []
        self._attributes = {"__call__", "__getitem__", "__init__"}
        while self._pending:
            while self._pending:
                self._visit(self._pending.popleft())
            for namespace in self._namespaces:
                self._watch_attributes(namespace)

    def _watch(self, owner: Any, holder: Any, key: Any, *, is_named: bool = True) -> None:
        place = (id(owner), key)
        if place not in self._guards and len(self._guards) < _MAX_GUARDS:
            self._guards[place] = Guard(holder, key, _core.read_binding(holder, key), is_named)
            self._pending.append(value := self._guards[place].value)
            if type(value) is np.ndarray:
                self._samples[place] = _sample(value)
            if isinstance(holder, types.MappingProxyType) and _is_array(value):
                self.fixed_arrays.append(value)

    def _visit(self, thing: Any) -> None:
        if isinstance(thing, _INERT) or id(thing) in self._seen:
            return
        self._seen[id(thing)] = thing
        self._pending.extend(_called_through(thing))
        if isinstance(thing, types.FunctionType):
            self._visit_function(thing)
        elif isinstance(thing, tuple):
            self._pending.extend((type(thing), *thing[:_MAX_ITEMS]))
            self.fixed_arrays += filter(_is_array, thing[:_MAX_ITEMS])
        elif isinstance(thing, list | dict):
            self._watch(thing, thing, _LENGTH, is_named=False)
            if len(thing) <= _MAX_ITEMS:
                for key in list(thing) if isinstance(thing, dict) else range(len(thing)):
                    self._watch(thing, thing, key, is_named=False)
        elif isinstance(thing, type):
            if not _frames.is_trusted(thing.__module__):
                self._namespaces.append(thing)
                self._pending.extend(thing.__bases__)
        elif isinstance(thing, types.ModuleType):
            if not _frames.is_trusted(vars(thing).get("__name__")):
                self._namespaces.append(thing)
        elif not _frames.is_trusted(type(thing).__module__) or type(thing).__name__.endswith("Namespace"):
            self._namespaces.append(thing)
            self._pending.append(type(thing))

    def _visit_function(self, function: types.FunctionType) -> None:
        if _frames.is_trusted(function.__globals__.get("__name__")):
            return
        names = _frames.names_in(function)
        self._attributes |= names.attributes
        self._used |= names.used
        self.globals |= names.globals
        for name in names.globals & function.__globals__.keys():
            self._watch(function.__globals__, function.__globals__, name)
        for name, cell in _frames.closure_of(function).items():
            self._watch(cell, cell, name)
        self._pending.extend((function.__defaults__, function.__kwdefaults__))

    def _watch_attributes(self, thing: Any) -> None:
        own: Any = {}
        with contextlib.suppress(TypeError):
            own = vars(thing)
        for name in self._attributes & own.keys():
            self._watch(thing, own, name)
        if isinstance(thing, type | types.ModuleType):
            return
        for base in type(thing).__mro__:
            for name in self._attributes & vars(base).keys():
                default = vars(base)[name]
                if isinstance(default, types.MemberDescriptorType):
                    self._watch(thing, thing, name)
                elif isinstance(own, dict) and not hasattr(type(default), "__get__"):
                    self._watch(thing, own, name)  # The instance may come to hide the class's value.

    def rebindable(self) -> list[Guard]:
        return [each for each in self._guards.values() if not isinstance(each.holder, types.MappingProxyType)]

    def replace_stand_ins(self) -> None:
        """Where a finished trace has left one of its wrappers, puts what plain Python would have stored."""
        for holder, key, value, _ in self.rebindable():
            if type(value) in (ChangingFloat, Made):
                rebind(holder, key, value._data if type(value) is Made else value._value)

    def refuse_stored_tracers(self) -> None:
        """Raises if a finished trace has left a tracer in the place of an array, which it puts back."""
        lost = [
            guard
            for guard in self.rebindable()
            if _is_array(guard.value) and type(_core.read_binding(guard.holder, guard.key)) is Tracer
        ]
        for holder, key, array, _ in lost:
            rebind(holder, key, array)
        if lost:
            raise _errors.TraceError.at_user_line(
                f"the function binds the captured {lost[0].key!r} to a traced array, which has no "
                "elements after the call. Write into the array, as in w[...] = new, or return the result."
            )

    def guards_since(self, before: "Snapshot") -> tuple[Guard, ...]:
        """The guards of a trace that ran between the snapshot `before` and this one.

        State that the function both changes and uses keeps its earlier value in the guard, so the next call
        traces again and sees the change, as plain Python would. Counters and logs that it only adds to are
        left out, or each trace would invalidate the others.
        """
        changed = {place: old for place, old in before._guards.items() if not holds(old)}
        kept = [old for old in changed.values() if self._is_state(old)]
        for (owner, key), guard in self._guards.items():
            is_log = (owner, _LENGTH) in changed and not _is_array(guard.value)
            if (owner, key) not in changed and not is_log:
                kept.append(guard)
        for place, sample in before._samples.items():
            if _sample(before._guards[place].value) != sample:  # NumPy wrote to it, as in `self.w *= 0.9`.
                kept.append(before._guards[place]._replace(value=next(_tickets)))  # This never holds.
        return tuple(kept)

    def _is_state(self, guard: Guard) -> bool:
        return _is_array(guard.value) or (guard.is_named and guard.key in self._used)


def rebind(holder: Any, key: Any, value: Any) -> None:
    if isinstance(holder, types.CellType):
        holder.cell_contents = value
    elif isinstance(holder, dict | list):
        holder[key] = value
    else:
        object.__setattr__(holder, key, value)


def _sample(array: NumpyArray) -> bytes:
    return array.flat[:: array.size // _MAX_SAMPLES + 1].tobytes()


def _is_array(x: Any) -> bool:
    return isinstance(x, np.ndarray) or type(x) in (Array, Made, Recorded)


def holds(guard: Guard) -> bool:
    now = _core.read_binding(guard.holder, guard.key)
    return now is guard.value or (type(now) is type(guard.value) is int and now == guard.value)
