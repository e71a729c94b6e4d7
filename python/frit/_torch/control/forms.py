"""PyTorch's ops for control flow, in one form."""

from __future__ import annotations

import copy
import dataclasses
import operator
from typing import Any, NamedTuple

import torch
from torch.fx import GraphModule, Node
from torch.utils._pytree import tree_leaves

COND, WHILE, SCAN = "cond", "while_loop", "scan"
#: A `while_loop` that gives the carry after each trip, for the backward pass. Without a trip, the first one.
STACKING = "while_loop_stack_output"


class Operands(NamedTuple):
    """Each body takes the last three, one after another. A loop's body gives the next carry first."""

    #: Only that of a `cond`.
    predicate: Any
    carry: list[Any]
    #: A trip gets one row of each.
    sequences: list[Any]
    #: The same for each trip.
    others: list[Any]


@dataclasses.dataclass
class Form:
    kind: str
    #: The two branches, the test and the body of a `while_loop`, or the body of a `scan`. They are copies.
    bodies: list[GraphModule]
    operands: Operands


def parameters_of(body: GraphModule) -> list[Node]:
    return [node for node in body.graph.nodes if node.op == "placeholder"]


def outputs_of(body: GraphModule) -> list[Any]:
    return list(body.graph.output_node().args[0])


def _own_copy(module: GraphModule, attribute: Node) -> GraphModule:
    shared = operator.attrgetter(attribute.target)(module)
    body = GraphModule(shared, copy.deepcopy(shared.graph))
    output = body.graph.output_node()
    output.args = (tree_leaves(output.args[0]),)
    return body


def form_of(module: GraphModule, node: Node) -> Form | None:
    """None for any other op, and for one with keywords, which say that it changes its inputs."""
    if not isinstance(node.target, torch._ops.HigherOrderOperator) or node.kwargs:
        return None
    match kind := node.target.name(), *node.args:
        case "cond", predicate, if_true, if_false, others:
            bodies, operands = [if_true, if_false], Operands(predicate, [], [], list(others))
        case "while_loop" | "while_loop_stack_output", test, body, carry, others:
            bodies, operands = [test, body], Operands(None, list(carry), [], list(others))
        case "scan", body, carry, [_, *_] as sequences, others:
            bodies, operands = [body], Operands(None, list(carry), list(sequences), list(others))
        case "map_impl", body, sequences, others:
            kind, bodies, operands = SCAN, [body], Operands(None, [], list(sequences), list(others))
        case _:
            return None
    return Form(kind, [_own_copy(module, each) for each in bodies], operands)
