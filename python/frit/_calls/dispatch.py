"""What a native `Dispatcher` asks of Python when it meets a call for the first time."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import functools
import inspect
import types
import weakref
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from frit import _core, _errors
from frit._array import Array
from frit._base import dlpack, strided, trees
from frit._base.strided import Memory
from frit._calls.guards import Guard
from frit._tracing import operands, tape
from frit._tracing.changing_floats import ChangingFloat
from frit._tracing.effects import Update, Writable, with_effects
from frit._tracing.tape import Recorded
from frit._tracing.trace import Role, Trace, Tracer, escaped_error, tracing
from frit._tracing.wrapped_ndarrays import Made, is_traced

#: The positional and keyword arguments, then each array among them as it was passed and as memory.
Call: TypeAlias = tuple[list[Any], dict[str, Any], list[tuple[Any, Memory]]]
#: A position or a keyword.
Argument: TypeAlias = int | str

_CONSTANTS = (int, float, str, bytes, types.NoneType, types.EllipsisType, type, np.dtype, enum.Enum)
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)

_dispatchers: weakref.WeakSet[_core.Dispatcher] = weakref.WeakSet()


class Traced(NamedTuple):
    graph: _core.Graph
    captured: tuple[Memory | Recorded, ...]
    recipe: trees.Recipe
    device: str
    guards: tuple[Guard, ...]
    #: With these, a program writes to the arguments itself, and `result` is all that is left of the recipe.
    updates: tuple[Update, ...]
    result: trees.Recipe

    def in_place(self, options: _core.CompileOptions) -> _core.CompileOptions:
        for result, argument, box in self.updates:
            options = options.with_update(result, argument, [side.start for side in box])
        return options


class Fallback(NamedTuple):
    """A program without updates, compiled when it is first needed, and its recipe."""

    compiled: Callable[[], _core.Compiled]
    recipe: trees.Recipe


class Plan(NamedTuple):
    """All that the native call path needs for calls of one signature."""

    #: A function is called with the array arguments, and does without the other fields but the guards.
    answer: _core.Compiled | Callable[..., Any]
    captured: tuple[Memory | Recorded, ...]
    recipe: trees.Recipe
    guards: tuple[Guard, ...]
    returns_numpy: bool
    fallback: Fallback | None = None

    def copying(self) -> Plan:
        """The plan for arrays that overlap, are read-only or are read from a copy."""
        assert self.fallback is not None
        return self._replace(answer=self.fallback.compiled(), recipe=self.fallback.recipe, fallback=None)


def is_numpy(x: Any) -> bool:
    return isinstance(x, np.ndarray | np.generic | Made)


def parameters_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(function).parameters)
    except ValueError:  # Some built-in functions have no signature.
        return {}


class Policy:
    """How one function takes its arguments and is traced. Subclasses decide how it is compiled."""

    #: Whether a Python float that is an argument by itself is read at run time.
    run_time_floats = False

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

    def plan(self, call: Call) -> Plan:
        raise NotImplementedError

    def inline(self, /, *args: Any, **kwargs: Any) -> Any:
        """Answers a call made while another function is traced."""
        return self.function(*args, **kwargs)

    def bind(self, dispatcher: _core.Dispatcher, instance: Any) -> Any:
        return types.MethodType(dispatcher, instance)

    def adapt(self, leaf: Any, argument: Argument) -> Any:
        """What to walk in place of an object that the native path does not know.

        That is memory, a tuple or a dict, or None for a compile-time value that is compared with `==`.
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
        if argument not in self.static and (array := dlpack.view_of(leaf)) is not None:
            return array
        return None if isinstance(leaf, _CONSTANTS) else self.adapt_object(leaf, argument)

    def adapt_object(self, leaf: Any, argument: Argument) -> Any:
        """`adapt` for what is no container, no run-time array and no plain constant."""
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

    def run_traced(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        return self.function(*args, **kwargs)

    def trace(
        self, call: Call, device: str | None = None, around: AbstractContextManager[None] | None = None
    ) -> Traced:
        """For a given device if there is one, wherever the arrays are. The function runs inside `around`."""
        args, kwargs, inputs = call
        with tracing(device) as trace, around or contextlib.nullcontext():
            boundary = _Boundary(self.name, trace, inputs)
            result = self.run_traced(*self.map_arguments(boundary.enter, args, kwargs))
            recipe = trees.recipe_for(result, boundary.leave)
            effects = with_effects(
                self.name, recipe, boundary.writable + boundary.borrowed(), boundary.output
            )
        guards = tuple(Guard(contents, "are_unchanged", True, False) for contents in trace.contents)
        captured, device = trace.captured_arrays(), trace.placement.device
        return Traced(trace.graph, captured, effects.recipe, device, guards, effects.updates, recipe)


@dataclasses.dataclass
class _Boundary:
    """Where the arrays of one call become inputs of the graph, and its results outputs."""

    function_name: str
    trace: Trace
    inputs: list[tuple[Any, Memory]]
    arguments: list[Tracer] = dataclasses.field(default_factory=list)
    positions: dict[int, int] = dataclasses.field(default_factory=dict)
    writable: list[Writable] = dataclasses.field(default_factory=list)
    num_outputs: int = 0

    def enter(self, path: str, leaf: Any) -> Any:
        position = len(self.arguments)
        if position == len(self.inputs) or leaf is not self.inputs[position][0]:
            return leaf
        scalar_role = Role.PYTHON_FLOAT if type(leaf) is float else Role.SCALAR
        role = scalar_role if isinstance(leaf, float | np.generic) else Role.ARGUMENT
        memory = self.inputs[position][1]
        self.trace.placement.add_argument(path, memory)
        tracer = Tracer(self.trace.graph.input(path, memory), role)
        if role is Role.ARGUMENT:
            tracer._window.strides = strided.strides_of(leaf if isinstance(leaf, np.ndarray) else memory)
            name, storage = f"the argument {path!r}", tracer._window.storage
            self.writable.append(Writable(name, position, ~position, storage, memory))
        self.arguments.append(tracer)
        self.positions[id(tracer)] = position
        return tracer

    def borrowed(self) -> list[Writable]:
        first = len(self.inputs)
        return [
            Writable(f"the captured array {name!r}", first + position, (None, memory), storage, memory)
            for name, position, storage, memory in self.trace.borrowed
        ]

    def leave(self, leaf: Any) -> trees.Recipe:
        if id(leaf) in self.positions:
            return ~self.positions[id(leaf)]
        if type(leaf) is ChangingFloat:
            leaf = leaf.pinned()
        if isinstance(leaf, _CONSTANTS) and not is_numpy(leaf):
            return None, leaf
        if not is_numpy(leaf) and not hasattr(type(leaf), "__dlpack__") and not is_traced(leaf):
            raise _errors.TypeError(
                f"{self.function_name} returned a {type(leaf).__name__}; a jitted function returns arrays, "
                "numbers, strings and None, in tuples, lists, dicts, namedtuples and dataclasses"
            )
        return self.output(operands.value(self.function_name, leaf))

    def output(self, value: _core.Value) -> int:
        self.trace.graph.output(value)
        self.num_outputs += 1
        return self.num_outputs - 1


def clear_caches() -> None:
    """Drops every trace, compiled kernel and block of pooled memory. Functions compile again when called."""
    for dispatcher in list(_dispatchers):
        dispatcher._clear()
    _core.clear_caches()


_core.set_array_class(Array, "_data")
