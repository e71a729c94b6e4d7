"""What a native `Dispatcher` asks of Python when it meets a call for the first time."""

from __future__ import annotations

import enum
import functools
import inspect
import types
import weakref
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from frit import _core, _errors
from frit._array import Array
from frit._base import any_arrays, trees
from frit._base.strided import Memory
from frit._base.types import NumpyArray
from frit._tracing import tape
from frit._tracing.tape import Recorded
from frit._tracing.trace import escaped_error
from frit._tracing.tracers import Tracer

#: The positional and keyword arguments, then each array among them as it was passed and as memory.
Call: TypeAlias = tuple[list[Any], dict[str, Any], list[tuple[Any, Memory]]]
#: A position or a keyword.
Argument: TypeAlias = int | str

CONSTANTS = (int, float, str, bytes, types.NoneType, types.EllipsisType, type, np.dtype, enum.Enum)
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)

_dispatchers: weakref.WeakSet[_core.Dispatcher] = weakref.WeakSet()


class Fallback(NamedTuple):
    """A program that leaves writes into arguments to Python, compiled on first use, and its recipe."""

    compiled: Callable[[], _core.Compiled]
    recipe: trees.Recipe


class Handler(NamedTuple):
    """All that the native call path needs for calls of one signature."""

    #: A program, or a Python function of the array arguments. With a function, nothing below matters.
    #: If it has `at_lengths(lengths)`, that gives the function for a call whose lengths vary.
    answer: _core.Compiled | Callable[..., Any]
    #: See `Traced`.
    constants: tuple[NumpyArray | None, ...]
    recipe: trees.Recipe
    returns_numpy: bool
    fallback: Fallback | None = None
    #: For each array of a replayed launch, whether the program reads its bytes in whatever order and place.
    is_raw: tuple[bool, ...] = ()

    def copying(self) -> Handler:
        """The handler for a call that cannot write in place, say because its arrays overlap."""
        assert self.fallback is not None
        return self._replace(answer=self.fallback.compiled(), recipe=self.fallback.recipe, fallback=None)


def is_numpy(x: Any) -> bool:
    return isinstance(x, np.ndarray | np.generic)


def parameters_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(function).parameters)
    except ValueError:  # Some built-in functions have no signature.
        return {}


class Policy:
    """How one function takes its arguments and is traced. Subclasses decide how it is compiled."""

    #: Whether a Python float that is an argument by itself is read at run time.
    run_time_floats = False
    #: For a jitted function, its recordings. The dispatcher then replays those, and keeps no handlers.
    roots: Any = None

    def __init__(self, function: Callable[..., Any], static_names: Collection[str]) -> None:
        self.function = function
        self.name: str = getattr(function, "__qualname__", None) or repr(function)
        self.positional = [p.name for p in parameters_of(function).values() if p.kind in _POSITIONAL]
        positions = (i for i, name in enumerate(self.positional) if name in static_names)
        #: Arguments that are compile-time values, whatever their type.
        self.static: frozenset[Argument] = frozenset({*static_names, *positions})

    def __repr__(self) -> str:
        return f"<frit function {self.name}>"

    def dispatcher(self) -> Any:
        dispatcher = _core.Dispatcher(self)
        functools.update_wrapper(dispatcher, self.function)
        _dispatchers.add(dispatcher)
        return dispatcher

    def make_handler(self, call: Call) -> Handler:
        raise NotImplementedError

    def inline(self, /, *args: Any, **kwargs: Any) -> Any:
        """Answers a call made while a graph is being built."""
        return self.function(*args, **kwargs)

    def bind(self, dispatcher: _core.Dispatcher, instance: Any) -> Any:
        return types.MethodType(dispatcher, instance)

    def adapt(self, leaf: Any, argument: Argument) -> Any:
        """Converts an argument of a type that the native code does not know, so that it can join a signature.

        Gives memory for an array, a tuple or dict for a container, or None for a value compared by `==`.
        """
        if isinstance(leaf, Tracer):
            raise escaped_error()
        if isinstance(leaf, Recorded) and argument not in self.static:
            return leaf._data
        if tape.is_live(leaf):
            raise _errors.TypeError(
                f"{self.name}: {self.name_of(argument)!r} is a compile-time value, so it has no gradient; "
                "take frit.stop_gradient of it if a constant is meant"
            )
        if (contents := trees.children(leaf)) is not None:
            return contents
        if isinstance(leaf, slice):
            return leaf.start, leaf.stop, leaf.step
        if argument not in self.static and (array := any_arrays.view_of(leaf)) is not None:
            return array
        return None if isinstance(leaf, CONSTANTS) else self.adapt_object(leaf, argument)

    def adapt_object(self, leaf: Any, argument: Argument) -> Any:
        """The rest of `adapt`, for an object that is no container, run-time array or plain constant."""
        raise NotImplementedError

    def name_of(self, argument: Argument) -> str:
        if isinstance(argument, str):
            return argument
        return self.positional[argument] if argument < len(self.positional) else f"args[{argument}]"

    def map_arguments(
        self, replace: Callable[[str, Any], Any], args: Collection[Any], kwargs: dict[str, Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        """Replaces the leaves of all but the static arguments."""

        def mapped(argument: Argument, node: Any) -> Any:
            return (
                node if argument in self.static else trees.map_leaves(replace, node, self.name_of(argument))
            )

        return [mapped(*item) for item in enumerate(args)], {key: mapped(key, kwargs[key]) for key in kwargs}


def clear_caches() -> None:
    """Drops every trace, compiled kernel and block of pooled memory. Functions compile again when called."""
    for dispatcher in list(_dispatchers):
        dispatcher._clear()
        if dispatcher._policy.roots is not None:
            dispatcher._policy.roots.clear()
    _core.clear_caches()


_core.set_array_class(Array)
