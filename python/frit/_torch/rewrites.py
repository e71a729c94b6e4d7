"""Changes to Dynamo's graph that keep its meaning through AOTAutograd's tracing."""

from __future__ import annotations

from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from frit._torch import captured, changing_floats


def _is_idle_dropout(node: Node) -> bool:
    """Eager mode returns the operand itself, and some versions of PyTorch trace a copy."""
    if captured.name_of(node) != "dropout":
        return False
    is_training = captured.argument(node, 2, "training", node.kwargs.get("train", True))
    return is_training in (False, None) or captured.argument(node, 1, "p") == 0


def _check_classes(classes: torch.Tensor, count: int) -> None:
    is_valid = ((classes >= 0) & (classes < count)).all()
    torch._assert_async(is_valid, "one_hot: Class values must be non-negative and smaller than num_classes.")


def _mend(node: Node) -> None:
    graph = node.graph
    if _is_idle_dropout(node):
        node.replace_all_uses_with(captured.argument(node, 0, "input"))
        graph.erase_node(node)
    elif captured.name_of(node) == "one_hot":  # Some versions trace it without its check.
        classes, count = captured.argument(node, 0, "input"), captured.argument(node, 1, "num_classes", -1)
        if count != -1 and _is_plain(classes):
            with graph.inserting_before(node):
                graph.call_function(_check_classes, (classes, count))


def _is_plain(node: Any) -> bool:
    return captured.is_plain(captured.example(node))


def _keep_unused(module: GraphModule) -> None:
    """An op whose result is not used may still draw random numbers or raise an error."""
    for node in captured.calls(module):
        name = captured.name_of(node)
        is_used = any(user.op == "output" or _is_plain(user) for user in node.users)
        is_item = name == "getitem" and not _is_plain(node.args[0])
        result = node.args[0] if name == "setitem" else node
        if not is_used and not is_item and _is_plain(result):
            with module.graph.inserting_after(node):
                module.graph.call_function(captured.KEEP, (result,))


def apply(module: GraphModule) -> None:
    for each in captured.modules(module):
        for node in captured.calls(each):
            _mend(node)
        _keep_unused(each)
        if each is module:
            changing_floats.as_tensors(each)
        each.recompile()


def drop_markers(graph: Graph) -> None:
    """Takes out of an ATen graph the nodes that only served to keep others."""
    for node in graph.find_nodes(op="call_function", target=captured.KEEP):
        if len(node.args) == 1 and not node.kwargs:
            graph.erase_node(node)
