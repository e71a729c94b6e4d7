"""The nodes of Dynamo's graph, which are Python calls as the user wrote them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch._subclasses import FakeTensor
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

#: With no other argument it checks nothing, but it counts as an effect, so tracing keeps what it reads.
KEEP = torch.ops.aten._assert_tensor_metadata.default


def modules(module: GraphModule) -> list[GraphModule]:
    """With those that hold the bodies of checkpoints, conditions and the like."""
    return [each for each in module.modules() if isinstance(each, GraphModule)]


def calls(module: GraphModule) -> Iterator[Node]:
    return (node for node in list(module.graph.nodes) if node.op in ("call_function", "call_method"))


def name_of(node: Node) -> str:
    """The same for a method, a function of PyTorch's and an ATen op. Other libraries' calls have none."""
    if node.op == "call_method":
        return str(node.target)
    if isinstance(node.target, torch._ops.OpOverload):
        return str(node.target._opname) if node.target.namespace == "aten" else ""
    is_known = str(getattr(node.target, "__module__", "")).partition(".")[0] in ("torch", "_operator")
    return getattr(node.target, "__name__", "") if is_known else ""


def example(argument: Any) -> Any:
    """What Dynamo computed for a node, or for the nodes in a container."""
    return map_arg(argument, lambda node: node.meta.get("example_value"))


def is_plain(value: Any) -> bool:
    """Whether this is a dense tensor that is neither of a subclass nor wrapped by `torch.func`."""
    return isinstance(value, FakeTensor) and value.layout == torch.strided and not value.is_nested


def argument(node: Node, position: int, name: str, default: Any = None) -> Any:
    return node.args[position] if position < len(node.args) else node.kwargs.get(name, default)
