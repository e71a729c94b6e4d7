"""Tracing one call of an op: its array arguments become inputs of a graph, and its results outputs."""

import dataclasses
import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from frit import _core
from frit._base import checks, strided, trees
from frit._base.strided import Memory
from frit._base.types import NumpyArray, Shape
from frit._calls.dispatch import CONSTANTS, Call, Policy, is_numpy
from frit._tracing import operands
from frit._tracing.effects import Update, Writable, with_effects
from frit._tracing.tape import Recorded
from frit._tracing.trace import Trace, run_in
from frit._tracing.tracers import Role, Tracer, memory_order, value_of


class Traced(NamedTuple):
    graph: _core.Graph
    #: For each input of the graph, its constant, or None if the call gives it.
    constants: tuple[NumpyArray | None, ...]
    recipe: trees.Recipe
    device: str
    #: The writes to arguments that a program can do itself. Such a program uses `result` as its recipe.
    updates: tuple[Update, ...]
    result: trees.Recipe
    #: The inputs that are byte-swapped or misaligned. See `_core.with_raw_inputs`.
    irregular: tuple[tuple[int, tuple[Shape, bool]], ...] = ()

    def as_compiled(self, device: str) -> tuple["Traced", tuple[bool, ...]]:
        """The trace to compile for a device, and `Handler.is_raw`. Other irregular arrays are copied."""
        if not self.irregular or device != checks.CPU:
            return self, ()
        layouts = dict(self.irregular)
        graph, is_raw = _core.with_raw_inputs(self.graph, layouts)
        updates = () if any(each.argument in layouts for each in self.updates) else self.updates
        given = (flag for flag, constant in zip(is_raw, self.constants, strict=True) if constant is None)
        return self._replace(graph=graph, updates=updates, irregular=()), tuple(given)

    def inputs(self, arguments: Iterable[Any]) -> list[Any]:
        """The arrays of a call, with the constants among them."""
        given = iter(arguments)
        return [next(given) if constant is None else constant for constant in self.constants]

    def in_place(self, options: _core.CompileOptions) -> _core.CompileOptions:
        return options.with_updates([(each.result, each.argument, each.corner) for each in self.updates])


def _transposed(axes: Shape, parts: tuple[Any, ...]) -> Any:
    return parts[0].transpose(axes)


def output_in_order(
    output: Callable[[_core.Value], int], value: _core.Value, order: Shape | None
) -> trees.Recipe:
    """Makes the value an output whose axes lie in memory in this order, or else row-major.

    With an order the result is a view, which eager `grad` cannot write. So what it records gets none.
    """
    if order is None:
        return output(value)
    back = tuple(map(order.index, range(len(order))))
    return functools.partial(_transposed, back), (output(_core.permute_dims(value, order)),)


def trace_call(
    policy: Policy, call: Call, device: str | None = None, *, keeps_layout: bool = False
) -> Traced:
    """Runs the function on tracers. With a `device`, all arrays count as lying there."""
    args, kwargs, inputs = call
    trace = Trace(device)
    boundary = _Boundary(policy.name, trace, inputs, keeps_layout)

    def run() -> Traced:
        traced_args, traced_kwargs = policy.map_arguments(boundary.enter, args, kwargs)
        recipe = trees.recipe_for(policy.function(*traced_args, **traced_kwargs), boundary.leave)
        effects = with_effects(policy.name, recipe, boundary.writable, boundary.output)
        return Traced(
            trace.graph,
            (*[None] * len(inputs), *trace.constants),
            effects.recipe,
            trace.placement.device,
            effects.updates,
            recipe,
        )

    return run_in(trace, run)


@dataclasses.dataclass
class _Boundary:
    """Where the arrays of one call become inputs of the graph, and its results outputs."""

    function_name: str
    trace: Trace
    inputs: list[tuple[Any, Memory]]
    #: If so, the result lies in memory as the arguments of its shape do, provided that they agree.
    keeps_layout: bool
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
        self.trace.placement.add_argument(path, strided.device_of(memory), memory.shape, memory.dtype)
        tracer = Tracer(self.trace.graph.input(path, memory), role)
        if role is Role.ARGUMENT:
            tracer._window.strides = strided.strides_of(leaf if isinstance(leaf, np.ndarray) else memory)
            name, storage = f"the argument {path!r}", tracer._window.storage
            self.writable.append(
                Writable(name, position, position, storage, memory.shape, strided.strides_of(memory))
            )
        self.arguments.append(tracer)
        self.positions[id(tracer)] = position
        return tracer

    def leave(self, leaf: Any) -> trees.Recipe:
        if id(leaf) in self.positions:
            return ~self.positions[id(leaf)]
        if isinstance(leaf, CONSTANTS) and not is_numpy(leaf):
            return None, leaf
        result = operands.traced(self.function_name, leaf)
        models = [x for x in self.arguments if x.shape == result.shape] if self.keeps_layout else [result]
        is_recorded = any(isinstance(original, Recorded) for original, _ in self.inputs)
        orders = set(map(memory_order, () if is_recorded else models))
        return output_in_order(self.output, value_of(result), orders.pop() if len(orders) == 1 else None)

    def output(self, value: _core.Value) -> int:
        self.trace.graph.output(value)
        self.num_outputs += 1
        return self.num_outputs - 1
