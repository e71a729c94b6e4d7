"""Tracing one call: its array arguments become inputs of a graph, and its results outputs."""

import contextlib
import dataclasses
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from frit import _core, _errors
from frit._base import dlpack, strided, trees
from frit._base.strided import Memory
from frit._calls.dispatch import CONSTANTS, Call, Policy, is_numpy
from frit._calls.guards import Guard
from frit._tracing import operands
from frit._tracing.changing_floats import ChangingFloat
from frit._tracing.effects import Update, Writable, with_effects
from frit._tracing.tape import Recorded
from frit._tracing.trace import Trace, tracing
from frit._tracing.tracers import Role, Tracer
from frit._tracing.wrapped_ndarrays import is_traced


class Traced(NamedTuple):
    graph: _core.Graph
    captured: tuple[Memory | Recorded, ...]
    recipe: trees.Recipe
    device: str
    guards: tuple[Guard, ...]
    #: The writes to arguments that a program can do itself. Such a program uses `result` as its recipe.
    updates: tuple[Update, ...]
    result: trees.Recipe

    def in_place(self, options: _core.CompileOptions) -> _core.CompileOptions:
        for result, argument, box in self.updates:
            options = options.with_update(result, argument, [side.start for side in box])
        return options


def trace_call(
    policy: Policy, call: Call, device: str | None = None, around: AbstractContextManager[None] | None = None
) -> Traced:
    """Runs the function on tracers, inside `around`. With a `device`, all arrays count as lying there."""
    args, kwargs, inputs = call
    with tracing(device) as trace, around or contextlib.nullcontext():
        boundary = _Boundary(policy.name, trace, inputs)
        result = policy.run_traced(*policy.map_arguments(boundary.enter, args, kwargs))
        recipe = trees.recipe_for(result, boundary.leave)
        effects = with_effects(policy.name, recipe, boundary.writable + boundary.borrowed(), boundary.output)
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
        if isinstance(leaf, CONSTANTS) and not is_numpy(leaf):
            return None, leaf
        if not is_numpy(leaf) and not dlpack.is_producer(leaf) and not is_traced(leaf):
            raise _errors.TypeError(
                f"{self.function_name} returned a {type(leaf).__name__}; a jitted function returns arrays, "
                "numbers, strings and None, in tuples, lists, dicts, namedtuples, dataclasses and namespaces"
            )
        return self.output(operands.value(self.function_name, leaf))

    def output(self, value: _core.Value) -> int:
        self.trace.graph.output(value)
        self.num_outputs += 1
        return self.num_outputs - 1
