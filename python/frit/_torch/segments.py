"""Cuts an ATen graph into segments for frit, and the nodes between them that PyTorch runs."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Collection
from typing import Any, NamedTuple

import torch
from torch.fx import Graph, Node

from frit._torch import nodes

#: A program holds its inputs until it ends, and a backward pass should free what was saved for it as it goes.
#: So it is cut once it reads this much, in front of a matmul, whose operands would be stored anyway.
_HELD_BYTES = 48 << 20
_MATMULS = ("aten.mm.default", "aten.addmm.default", "aten.convolution_backward.default")
_ALIASES = ("aten.alias.default", "aten.detach.default")


@dataclasses.dataclass(eq=False)
class Segment:
    """Nodes that become one program. The dicts are ordered sets."""

    device: torch.device
    body: dict[Node, None] = dataclasses.field(default_factory=dict)
    inputs: dict[Node, None] = dataclasses.field(default_factory=dict)
    outputs: dict[Node, None] = dataclasses.field(default_factory=dict)
    #: For each input that it changes, the node that does so.
    updates: dict[Node, Node] = dataclasses.field(default_factory=dict)
    #: The inputs from which values may be prepared once.
    weights: set[Node] = dataclasses.field(default_factory=set)
    #: The inputs whose layout Dynamo's guards have checked.
    guarded: set[Node] = dataclasses.field(default_factory=set)
    #: The outputs that no user sees, and whose axes may therefore lie in any order.
    free: list[Node] = dataclasses.field(default_factory=list)
    input_bytes: int = 0


class Outside(NamedTuple):
    """A node that PyTorch runs."""

    node: Node
    #: Why frit does not compute it. None for a view or a number, which costs nothing, and for control flow.
    reason: str | None


def _can_run_early(node: Node) -> bool:
    target = node.target
    return (
        isinstance(target, torch._ops.OpOverload)
        and target.namespace == "aten"
        and not target._schema.is_mutable
    )


def _is_arithmetic(node: Node) -> bool:
    is_plain_function = not isinstance(node.target, torch._ops.OperatorBase)
    return is_plain_function and all(map(nodes.is_number, (node, *node.all_input_nodes)))


class _Cutter:
    """Views and arithmetic on sizes are *light*: they have no place of their own, and are repeated wherever
    they are needed. So a result that is a view in eager mode is the same view here."""

    def __init__(self, left_to_pytorch: Collection[str], frees_inputs: bool) -> None:
        self.steps: list[Segment | Outside] = []
        self._left_to_pytorch, self._frees_inputs = left_to_pytorch, frees_inputs
        self._open: Segment | None = None
        self._owners: dict[Node, Segment] = {}
        #: Each light node, with the nodes that it is made from.
        self._light: dict[Node, list[Node]] = {}
        self._made_outside: set[Node] = set()

    def add(self, node: Node) -> None:
        if nodes.is_item(node) and node.args[0] not in self._light:
            if node.args[0] not in self._owners:
                self._run_outside(node, None)
            return
        if nodes.is_control_flow(node):
            self.close()
            self._run_outside(node, None)
            return
        if nodes.is_item(node) or _is_arithmetic(node):
            reason, is_light = None, True
        elif nodes.name_of(node) in self._left_to_pytorch:
            reason, is_light = "an option asks for it", False
        else:
            reason, is_light = nodes.objection(node), nodes.is_view(node)
        if reason is not None:
            if not _can_run_early(node):
                self.close()
            self._run_outside(node, reason)
        elif is_light:
            self._light[node] = self._sources(node)
        else:
            self._run_inside(node)

    def close(self) -> None:
        if self._open is not None:
            self.steps.append(self._open)
        self._open = None

    def provide(self, node: Node) -> None:
        """Makes the node's value available to PyTorch."""
        if owner := self._owners.get(node):
            owner.outputs[node] = None
            if owner is self._open:
                self.close()
        elif node in self._light and node not in self._made_outside:
            self._made_outside.add(node)
            self._run_outside(node, None)

    def _sources(self, node: Node) -> list[Node]:
        return list(dict.fromkeys(s for each in node.all_input_nodes for s in self._light.get(each, [each])))

    def _run_outside(self, node: Node, reason: str | None) -> None:
        if reason is not None and self._open is not None and self._open.updates:
            self.close()
        for source in node.all_input_nodes:
            self.provide(source)
        self.steps.append(Outside(node, reason))

    def _run_inside(self, node: Node) -> None:
        device, segment = nodes.device_of(node), self._open
        if segment is not None and (
            segment.device != device
            or any(source in segment.updates for source in self._sources(node))
            or (self._frees_inputs and segment.input_bytes > _HELD_BYTES and nodes.name_of(node) in _MATMULS)
        ):
            self.close()
        segment = self._open = self._open or Segment(device)
        self._include(segment, node)
        for member in (node, *filter(nodes.is_item, node.users)):
            segment.body[member], self._owners[member] = None, segment
        if nodes.is_update(node):
            segment.updates[node.args[0]] = node
            node.replace_all_uses_with(node.args[0])

    def _include(self, segment: Segment, node: Node) -> None:
        for source in node.all_input_nodes:
            if source in segment.body or source in segment.inputs:
                continue
            if source in self._light:
                self._include(segment, source)
            else:
                self.provide(source)
                segment.inputs[source] = None
                segment.input_bytes += sum(map(_example_bytes, nodes.tensors_of(source)))
        segment.body[node] = None


def _example_bytes(tensor: torch.Tensor) -> int:
    extents = [extent if isinstance(extent, int) else extent.node.hint or 0 for extent in tensor.shape]
    return int(math.prod(extents) * tensor.element_size())


def _share_sizes(graph: Graph) -> None:
    """Reuses a size that is already known, since reading it from a tensor forces that to be stored."""
    known: dict[Any, Node] = {}
    for node in graph.nodes:
        if isinstance(size := nodes.recorded(node), torch.SymInt):
            first = known.setdefault(size.node.expr, node)
            if first is not node and nodes.is_view(node):
                node.replace_all_uses_with(first)


def _free_layouts(steps: list[Segment | Outside], seen: Collection[Node]) -> None:
    bound = set(seen)
    for step in reversed(steps):
        if isinstance(step, Segment):
            step.free = [node for node in step.outputs if node not in bound and nodes.tensors_of(node)]
        elif step.node in bound or nodes.name_of(step.node) not in _ALIASES:
            bound.update(step.node.all_input_nodes)


def cut(
    graph: Graph, left_to_pytorch: Collection[str], frees_inputs: bool, saved: int
) -> list[Segment | Outside]:
    """The steps in the order in which they run, after which all that the graph returns is there.

    The last `saved` of its results only go to the backward pass.
    """
    _share_sizes(graph)
    cutter = _Cutter(left_to_pytorch, frees_inputs)
    for node in graph.nodes:
        if node.op == "call_function":
            cutter.add(node)
        elif node.op == "output":
            cutter.close()
            for result in node.all_input_nodes:
                cutter.provide(result)
        elif node.op not in ("placeholder", "get_attr"):
            raise AssertionError(f"an ATen graph has a node of the kind {node.op}")
    results = graph.output_node().args[0]
    _free_layouts(cutter.steps, [x for x in results[: len(results) - saved] if isinstance(x, Node)])
    return cutter.steps
