"""Runs the steps of a graph in order."""

from __future__ import annotations

import operator
from typing import Any

from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from frit import _core
from frit._torch import nodes, timing
from frit._torch.layouts import as_traced
from frit._torch.programs import Runner
from frit._torch.segments import Outside, Segment


def _reads(step: Segment | Outside) -> list[Node]:
    return list(step.inputs if isinstance(step, Segment) else step.node.all_input_nodes)


def _writes(step: Segment | Outside) -> list[Node]:
    return list(step.outputs) if isinstance(step, Segment) else [step.node]


class Execution:
    """The callable that AOTAutograd gets. It drops each tensor after its last use, as eager mode does."""

    def __init__(
        self,
        module: GraphModule,
        steps: list[Segment | Outside],
        options: _core.CompileOptions,
        is_backward: bool,
    ) -> None:
        #: Tells AOTAutograd to hand over a list of the arguments, and keep no other reference to them.
        self._boxed_call = True
        graph = module.graph
        self._parameters = [node for node in graph.nodes if node.op == "placeholder"]
        self._constants = {
            node: operator.attrgetter(node.target)(module) for node in graph.nodes if node.op == "get_attr"
        }
        output = graph.output_node()
        self._results = output.args[0]

        #: The forward pass lays out what it saves as it likes, and PyTorch's ops get that as it was traced.
        self._saved = set(self._parameters) if is_backward else set()

        needed = set(output.all_input_nodes)
        self._steps: list[tuple[Runner | Outside, list[Node]]] = []
        for step in reversed(steps):
            dead = [node for node in (*_reads(step), *_writes(step)) if node not in needed]
            needed.update(dead)
            self._steps.append((Runner(step, options) if isinstance(step, Segment) else step, dead))
        self._steps.reverse()

    def __call__(self, arguments: list[Any]) -> Any:
        values = dict(zip(self._parameters, arguments, strict=True))
        values.update(self._constants)
        arguments.clear()
        for step, dead in self._steps:
            if isinstance(step, Runner):
                segment = step.segment
                values.update(
                    zip(segment.outputs, step(list(map(values.__getitem__, segment.inputs))), strict=True)
                )
            else:
                for node in self._saved.intersection(step.node.all_input_nodes):
                    values[node] = as_traced(values[node], nodes.recorded(node))
                with timing.of_pytorch(step.node, step.reason):
                    values[step.node] = nodes.call(step.node, values)
            for node in dead:
                del values[node]
        return list(map_arg(self._results, values.__getitem__))
