"""Builds the graph of a segment, for the shapes and strides of its inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.fx import Node

from frit import _core
from frit._base.types import Shape
from frit._torch import in_place, nodes
from frit._torch.layouts import dense_strides, is_symbolic, memory_order
from frit._torch.segments import Segment
from frit._torch.sizes import Strided
from frit._torch.terms import Term, Unsupported, numpy_dtype


class Lowered(NamedTuple):
    graph: _core.Graph
    options: _core.CompileOptions
    #: The shape, strides and dtype of each output.
    layouts: list[tuple[Shape, Shape, torch.dtype]]
    #: Random keys, which follow the tensors among the inputs.
    keys: int


def lower_nodes(
    body: Iterable[Node], values: dict[Node, Any], graph: _core.Graph, new_key: Callable[[], _core.Value]
) -> None:
    """Adds the nodes to the graph, and their results to `values`."""
    for node in body:
        if scalars := nodes.scalars_of(node):
            nodes.check_as_eager(node, {each: values[each] for each in scalars})
        values[node] = nodes.lower(node, values, graph, new_key)


def lower(
    segment: Segment,
    arguments: Sequence[Any],
    options: _core.CompileOptions,
    strided: Mapping[Node, Strided] = {},
) -> Lowered:
    """A tensor's layout is its own unless `strided` has one for it."""
    graph, keys = _core.Graph(), 0
    values: dict[Node, Any] = dict(zip(segment.inputs, arguments, strict=True))
    tensors = [node for node, value in values.items() if isinstance(value, torch.Tensor)]
    for node in tensors:
        x = values[node]
        if x.dtype != nodes.recorded(node).dtype:
            raise Unsupported(f"PyTorch made a tensor of {x.dtype} where tracing promised another")
        if not is_symbolic(nodes.recorded(node)) and x.shape != nodes.recorded(node).shape:
            raise Unsupported("a tensor has another shape than it had while tracing")
        shape, strides = strided.get(node) or (x.shape, x.stride())
        strides = () if x.is_contiguous() else strides
        values[node] = Term(graph, graph.strided_input(node.name, numpy_dtype(x.dtype), shape, strides))

    def new_key() -> _core.Value:
        nonlocal keys
        keys += 1
        return graph.strided_input(f"key{keys}", np.dtype(np.uint32), [2], ())

    lower_nodes(segment.body, values, graph, new_key)

    layouts = []
    best = dict(
        zip(segment.free, graph.memory_orders([values[node].value for node in segment.free]), strict=True)
    )
    for node in segment.outputs:
        term, traced = values[node], nodes.recorded(node)
        order, strides = best.get(node) or memory_order(traced), traced.stride()
        if best.get(node) or is_symbolic(traced):
            strides = dense_strides(term.shape, order)
        graph.output(term.permute(order).value)
        layouts.append((term.shape, strides, term.dtype))
    updates = []
    for result, (target, node) in enumerate(segment.updates.items(), len(layouts)):
        part, corner = in_place.written_box(node, values)
        graph.output(part.value)
        updates.append((result, tensors.index(target), corner))
    return Lowered(graph, options.with_updates(updates).on(str(segment.device)), layouts, keys)
