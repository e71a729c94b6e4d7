"""One node of an ATen graph: what tracing recorded of it, whether frit can compute it, and how."""

from __future__ import annotations

import bisect
import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch.fx import Node
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves

from frit import _core, _errors
from frit._base.lengths import is_int, pinned, sample
from frit._torch import lowerings  # noqa: F401
from frit._torch.layouts import SYMBOLIC, example, example_shape, is_dense
from frit._torch.rehearsal import rehearse
from frit._torch.table import LOWERINGS, VIEWS, Op, apply, require
from frit._torch.terms import DTYPES, Term, Unsupported, numpy_dtype

#: What a lowering raises for arguments that it does not cover. A `TypeError` is an unknown argument.
REFUSALS = (Unsupported, _errors.Error, TypeError, ArithmeticError)

_OPERATORS = "getitem add sub mul floordiv mod neg eq ne lt le gt ge"
#: The functions of integers that pin no length.
_ON_LENGTHS: dict[Any, Callable[..., Any]] = {
    **{getattr(operator, name): getattr(operator, name) for name in _OPERATORS.split()},
    torch.sym_max: _core.larger,
    torch.sym_min: _core.smaller,
    torch.sym_sum: sum,
}


@functools.cache
def _name_of(target: Any) -> str:
    return (
        str(target) if isinstance(target, torch._ops.OpOverload) else getattr(target, "__name__", str(target))
    )


def name_of(node: Node) -> str:
    return _name_of(node.target)


def recorded(node: Node) -> Any:
    """The node's result during PyTorch's tracing: a fake tensor, a symbolic number, or a sequence."""
    return node.meta.get("val")


def is_number(node: Node) -> bool:
    return isinstance(recorded(node), (*SYMBOLIC, bool, int, float))


def is_item(node: Node) -> bool:
    return node.target is operator.getitem


def is_view(node: Node) -> bool:
    return name_of(node.args[0] if is_item(node) else node) in VIEWS


def is_update(node: Node) -> bool:
    """Whether this is the `copy_` with which AOTAutograd ends a graph for each input that it changes."""
    return node.target is torch.ops.aten.copy_.default and node.args[0].op == "placeholder"


def is_assertion(node: Node) -> bool:
    return name_of(node).startswith("aten._assert_async.")


def is_control_flow(node: Node) -> bool:
    """Whether this is a loop or a branch whose bodies frit has compiled."""
    return hasattr(type(node.target), "is_control_flow")


def results_of(node: Node) -> list[Any]:
    value = recorded(node)
    return list(value) if isinstance(value, list | tuple) else [value]


def tensors_of(node: Node) -> list[torch.Tensor]:
    return [result for result in results_of(node) if isinstance(result, torch.Tensor)]


def device_of(node: Node) -> torch.device:
    return tensors_of(node.args[0] if is_assertion(node) else node)[0].device


def call(node: Node, values: Mapping[Node, Any]) -> Any:
    """Runs the node in PyTorch."""
    return node.target(*map_arg(node.args, values.__getitem__), **map_arg(node.kwargs, values.__getitem__))


def _call_on_lengths(node: Node, values: Mapping[Node, Any]) -> Any:
    if function := _ON_LENGTHS.get(node.target):
        arguments = map_arg(node.args, values.__getitem__)
        if is_item(node) or all(map(is_int, tree_leaves(arguments))):
            return function(*arguments)
    return call(node, {each: pinned(values[each]) for each in node.all_input_nodes})


def lower(
    node: Node, values: Mapping[Node, Any], graph: _core.Graph, new_key: Callable[[], _core.Value]
) -> Any:
    """Adds the node to the graph. An update gives the new value of its input."""
    lowering = LOWERINGS.get("aten.copy.default" if is_update(node) else name_of(node))
    if lowering is None:  # Arithmetic on sizes, or the choice of one result.
        return _call_on_lengths(node, values)
    dtypes = [getattr(result, "dtype", None) for result in results_of(node)]
    op = Op(graph, dtypes, is_number(node) or device_of(node).type == "cpu", new_key, recorded(node))
    return apply(lowering, op, *map_arg((node.args, node.kwargs), values.__getitem__))


def _check_tensors(node: Node) -> None:
    tensors = [tensor for each in (node, *node.all_input_nodes) for tensor in tensors_of(each)]
    for tensor in tensors:
        require(tensor.dtype in DTYPES, f"a tensor of {tensor.dtype}")
        is_plain = tensor.layout == torch.strided and not tensor.is_nested and not tensor.is_neg()
        require(is_plain and not node.kwargs.get("pin_memory"), "a sparse, nested, negated or pinned tensor")
        is_known = tensor.device.type == "cpu" or (tensor.device.type == "cuda" and torch.version.hip is None)
        require(is_known, f"a tensor on {tensor.device.type}")
        require(tensor.device == tensors[0].device, "tensors on two devices")


def _try_lowering(node: Node) -> None:
    graph = _core.Graph()

    def stand_in(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            require(isinstance(value, (*SYMBOLIC, bool, int, float)), "an argument of unknown kind")
            return example(value)
        return Term(graph, graph.strided_input("x", numpy_dtype(value.dtype), example_shape(value), ()))

    values = {source: stand_in(recorded(source)) for source in node.all_input_nodes}
    result = lower(node, values, graph, lambda: graph.strided_input("key", np.dtype(np.uint32), [2], ()))
    results, expected = result if isinstance(result, list) else [result], results_of(node)
    for i in [user.args[1] for user in node.users if is_item(user)] if isinstance(result, list) else [0]:
        if is_number(node) or is_assertion(node):
            continue
        is_alike = results[i] is not None and results[i].shape == example_shape(expected[i])
        require(is_alike, "PyTorch gives its result another shape")
        require(is_view(node) or is_update(node) or is_dense(expected[i]), "a result with gaps in memory")


def _stand_in(number: Any, node: Node) -> Any:
    """A length's sample, which stands for all that have its sign and that the same dtypes can hold."""
    if type(number) is _core.Length:
        limits = {-1, 0}
        for x in (
            x for each in (node, *node.all_input_nodes) for x in tensors_of(each) if x.dtype != torch.bool
        ):
            info = torch.finfo(x.dtype) if x.is_floating_point() else torch.iinfo(x.dtype)
            limits |= {int(info.min) - 1, -int(info.max) - 1, int(info.max)}
        bisect.bisect_left(sorted(limits), number)  # Its comparisons become guards.
    return sample(number)


def check_as_eager(node: Node, values: Mapping[Node, Any]) -> None:
    """Raises `Unsupported` if eager mode would raise an error.

    Args:
        node: One that has a lowering.
        values: Those of its numbers that are known by now.
    """
    if is_view(node):
        return

    def value_of(source: Node) -> Any:
        return _stand_in(values[source], node) if source in values else recorded(source)

    op = torch.ops.aten.copy.default if is_update(node) else node.target
    rehearse(op, map_arg(node.args, value_of), map_arg(node.kwargs, value_of))


def scalars_of(node: Node) -> list[Node]:
    """The symbolic numbers that are elements to the op, not sizes. A dtype may be unable to hold them."""
    if not isinstance(node.target, torch._ops.OpOverload):
        return []
    given = zip(node.target._schema.arguments, node.args, strict=False)
    values = [value for argument, value in given if "number" in str(argument.type)]
    return [each for each in (*values, *node.kwargs.values()) if isinstance(each, Node) and is_number(each)]


def objection(node: Node) -> str | None:
    """Why frit cannot compute the node, found by lowering it for the shapes that it had while tracing."""
    if name_of(node) not in LOWERINGS and not is_update(node):
        return "frit lacks this op"
    try:
        require(is_number(node) or is_assertion(node) or tensors_of(node), "its result is not known")
        _check_tensors(node)
        _try_lowering(node)
        check_as_eager(node, {})
    except REFUSALS as error:
        return str(error)
    return None
