"""Splits the joint graph of a training step, and so decides what is saved for the backward pass.

That is what eager mode saves, less the results of elementwise ops and batch norms whose operands are saved
anyway. PyTorch's min-cut partitioner would find little more in a graph of whole ops, and takes much longer.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch._functorch import partitioners
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_arg
from torch.utils.checkpoint import CheckpointPolicy

from frit._torch import nodes, timing
from frit._torch.table import LOWERINGS

aten = torch.ops.aten
_BATCH_NORM = aten._native_batch_norm_legit_functional.default


def _is_backward(node: Node) -> bool:
    return bool(node.meta.get("partitioner_tag") == "is_backward")


def _is_simple_view(node: Node) -> bool:
    return nodes.is_view(node) and not nodes.is_item(node) and isinstance(nodes.recorded(node), torch.Tensor)


def _base(node: Node) -> Node:
    while _is_simple_view(node):
        node = node.args[0]
    return node


def _is_elementwise(node: Node) -> bool:
    return nodes.name_of(node) in LOWERINGS and torch.Tag.pointwise in node.target.tags


def _is_normalised(node: Node, saved: set[Node]) -> bool:
    """Whether it is the result of a batch norm whose input and unrounded statistics are saved."""
    if not nodes.is_item(node) or node.args[1] != 0 or node.args[0].target is not _BATCH_NORM:
        return False
    norm = node.args[0]
    statistics = [item for item in norm.users if item.args[1] in (1, 2) and item in saved]
    return (
        norm.args[5]
        and _base(norm.args[0]) in saved
        and [nodes.recorded(each).element_size() >= 4 for each in statistics] == [True, True]
    )


def _normalised_again(graph: Graph, node: Node, copy: Callable[[Node], Node]) -> Node:
    def call(target: Any, *args: Any) -> Node:
        made = graph.call_function(target, args)
        with nodes.recorded(node).fake_mode:
            made.meta.update(val=target(*map_arg(args, nodes.recorded)), partitioner_tag="is_backward")
        return made

    norm = node.args[0]
    x, weight, bias = norm.args[:3]
    items = {item.args[1]: item for item in norm.users}
    if bias is not None:  # Eager mode does not save it, so it may change before the backward pass.
        with graph.inserting_before(norm):
            bias = call(aten.clone.default, bias)
            bias.meta["partitioner_tag"] = "is_forward"
    spread = call(aten.pow.Tensor_Scalar, items[2], -2)
    fixed = aten._native_batch_norm_legit_no_training.default
    return call(operator.getitem, call(fixed, copy(x), weight, bias, items[1], spread, 0.0, 1e-37), 0)


def _recompute_cheap_values(graph: Graph) -> None:
    readers = [node for node in graph.nodes if _is_backward(node) and node.op == "call_function"]
    saved = {_base(source) for node in readers for source in node.all_input_nodes if not _is_backward(source)}
    # An input may have been changed by the time of the backward pass.
    kept = {node for node in saved if node.op != "placeholder"}
    cheap: set[Node] = set()
    normalised: set[Node] = set()
    for node in graph.nodes:
        if _is_normalised(node, kept) and _base(node.args[0].args[0]) not in cheap:
            normalised.add(node)
        elif node in kept and _is_elementwise(node):
            operands = [_base(source) for source in node.all_input_nodes if not nodes.is_number(source)]
            if all(x in normalised or (x in kept and x not in cheap) for x in operands):
                cheap.add(node)
    cheap |= normalised

    copies: dict[Node, Node] = {}

    def copy(node: Node) -> Node:
        if node not in cheap and not _is_simple_view(node):
            return node
        if node in normalised and node not in copies:
            copies[node] = _normalised_again(graph, node, copy)
        elif node not in copies:
            copies[node] = graph.node_copy(node, copy)
            copies[node].meta["partitioner_tag"] = "is_backward"
        return copies[node]

    for reader in readers:
        for source in reader.all_input_nodes:
            if _base(source) in cheap:
                with graph.inserting_before(reader):
                    reader.replace_input_with(source, copy(source))


def _draws(graph: Graph) -> list[Node]:
    return [
        each for each in graph.nodes if torch.Tag.nondeterministic_seeded in getattr(each.target, "tags", ())
    ]


def _with_checkpoints(joint: GraphModule, inputs: Any, **how: Any) -> Any:
    """Under a memory budget PyTorch may repeat any draw, but restores the generator only for marked ones."""
    forward, backward = partitioners.min_cut_rematerialization_partition(joint, inputs, **how)
    in_backward = {node.name for node in _draws(backward.graph)}
    repeated = [node for node in _draws(joint.graph) if node.name in in_backward and not _is_backward(node)]
    if not repeated:
        return forward, backward
    for node in repeated:
        node.meta.update(recompute=CheckpointPolicy.MUST_RECOMPUTE, ac_graph_id=math.inf)
    return partitioners.min_cut_rematerialization_partition(joint, inputs, **how)


def partition(joint: GraphModule, inputs: Any, **how: Any) -> Any:
    if partitioners.has_recomputable_ops(joint):  # The user has asked for checkpoints.
        return _with_checkpoints(joint, inputs, **how)
    with timing.of_compiling():
        _recompute_cheap_values(joint.graph)
    return partitioners.default_partition(joint, inputs, **how)
