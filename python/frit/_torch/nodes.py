"""One node of an ATen graph: what tracing recorded of it, whether frit can compute it, and how."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch.fx import Node
from torch.fx.node import map_arg

from frit import _core, _errors
from frit._torch import lowerings  # noqa: F401
from frit._torch.table import LOWERINGS, VIEWS, Op, require
from frit._torch.terms import DTYPES, Ints, Term, Unsupported, numpy_dtype

_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
#: A lowering is not given these keywords, since the node's recorded result already shows their effect.
_STORAGE_KEYWORDS = frozenset({"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking"})

#: What a lowering raises for arguments that it does not cover. A `TypeError` is an unknown argument.
REFUSALS = (Unsupported, _errors.Error, TypeError, OverflowError)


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
    return isinstance(recorded(node), (*_SYMBOLIC, bool, int, float))


def is_item(node: Node) -> bool:
    return node.target is operator.getitem


def is_view(node: Node) -> bool:
    return name_of(node.args[0] if is_item(node) else node) in VIEWS


def is_update(node: Node) -> bool:
    """Whether this is the `copy_` with which AOTAutograd ends a graph for each input that it changes."""
    return node.target is torch.ops.aten.copy_.default and node.args[0].op == "placeholder"


def results_of(node: Node) -> list[Any]:
    value = recorded(node)
    return list(value) if isinstance(value, list | tuple) else [value]


def tensors_of(node: Node) -> list[torch.Tensor]:
    return [result for result in results_of(node) if isinstance(result, torch.Tensor)]


def example(number: Any) -> Any:
    """The value that a symbolic number had while tracing. Reading it this way adds no guard."""
    if not isinstance(number, _SYMBOLIC):
        return number
    require(number.node.hint is not None, "a size or number that depends on the data")
    return number.node.hint


def example_shape(tensor: torch.Tensor) -> tuple[int, ...]:
    return tuple(map(example, tensor.shape))


def memory_order(tensor: torch.Tensor) -> list[int]:
    """The axes from the slowest to the fastest."""
    shape, strides = example_shape(tensor), [example(stride) for stride in tensor.stride()]
    return sorted(range(len(shape)), key=lambda axis: (-strides[axis], shape[axis] == 1))


def dense_strides(shape: Ints, order: Ints) -> tuple[int, ...]:
    strides, step = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis], step = step, step * max(shape[axis], 1)
    return tuple(strides)


def call(node: Node, values: Mapping[Node, Any]) -> Any:
    """Runs the node in PyTorch."""
    return node.target(*map_arg(node.args, values.__getitem__), **map_arg(node.kwargs, values.__getitem__))


def lower(
    node: Node, values: Mapping[Node, Any], graph: _core.Graph, new_key: Callable[[], _core.Value]
) -> Any:
    """Adds the node to the graph. An update gives the new value of its input."""
    lowering = LOWERINGS.get("aten.copy.default" if is_update(node) else name_of(node))
    if lowering is None:  # Arithmetic on sizes, or the choice of one result.
        return call(node, values)
    dtypes = [getattr(result, "dtype", None) for result in results_of(node)]
    op = Op(graph, dtypes, all(tensor.device.type == "cpu" for tensor in tensors_of(node)[:1]), new_key)
    kwargs = {name: value for name, value in node.kwargs.items() if name not in _STORAGE_KEYWORDS}
    result = lowering(op, *map_arg(node.args, values.__getitem__), **map_arg(kwargs, values.__getitem__))
    if isinstance(result, list | tuple):
        return [each and dtype and each.to(dtype) for each, dtype in zip(result, dtypes, strict=True)]
    return result.to(op.dtype) if isinstance(result, Term) else result


def _check_tensors(node: Node) -> None:
    tensors = [tensor for each in (node, *node.all_input_nodes) for tensor in tensors_of(each)]
    for tensor in tensors:
        require(tensor.dtype in DTYPES, f"a tensor of {tensor.dtype}")
        is_plain = tensor.layout == torch.strided and not tensor.is_nested and not tensor.is_neg()
        require(is_plain and not node.kwargs.get("pin_memory"), "a sparse, nested, negated or pinned tensor")
        is_known = tensor.device.type == "cpu" or (tensor.device.type == "cuda" and torch.version.hip is None)
        require(is_known, f"a tensor on {tensor.device.type}")
        require(tensor.device == tensors[0].device, "tensors on two devices")


def _is_dense(tensor: torch.Tensor) -> bool:
    shape = example_shape(tensor)
    pairs = zip(shape, tensor.stride(), dense_strides(shape, memory_order(tensor)), strict=True)
    has_no_gaps = all(extent == 1 or example(stride) == dense for extent, stride, dense in pairs)
    return 0 in shape or (has_no_gaps and example(tensor.storage_offset()) == 0)


def _try_lowering(node: Node) -> None:
    graph = _core.Graph()

    def stand_in(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            require(isinstance(value, (*_SYMBOLIC, bool, int, float)), "an argument of unknown kind")
            return example(value)
        return Term(graph, graph.strided_input("x", numpy_dtype(value.dtype), example_shape(value), ()))

    values = {source: stand_in(recorded(source)) for source in node.all_input_nodes}
    result = lower(node, values, graph, lambda: graph.strided_input("key", np.dtype(np.uint32), [2], ()))
    results, expected = result if isinstance(result, list) else [result], results_of(node)
    for i in [user.args[1] for user in node.users if is_item(user)] if isinstance(result, list) else [0]:
        if is_number(node):
            continue
        is_alike = results[i] is not None and results[i].shape == example_shape(expected[i])
        require(is_alike, "PyTorch gives its result another shape")
        require(is_view(node) or is_update(node) or _is_dense(expected[i]), "a result with gaps in memory")


def objection(node: Node) -> str | None:
    """Why frit cannot compute the node, found by lowering it for the shapes that it had while tracing."""
    if name_of(node) not in LOWERINGS and not is_update(node):
        return "frit lacks this op"
    try:
        require(is_number(node) or tensors_of(node), "its result is not known")
        _check_tensors(node)
        _try_lowering(node)
    except REFUSALS as error:
        return str(error)
    return None
