"""Finds the graphs of Dynamo's that AOTAutograd would turn into something else than eager mode computes."""

from __future__ import annotations

import collections
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.utils._pytree import tree_leaves

from frit._torch import captured, layouts

_IN_PLACE_OPERATORS = "iadd isub imul itruediv ifloordiv imod ipow iand ior ixor ilshift irshift"
#: Their `out=` holds positions or truths, so its dtype is not the one that they compute in.
_SEARCHES = "argmax argmin argsort all any bucketize searchsorted nonzero isin"


def _tensors(argument: Any) -> list[torch.Tensor]:
    return [each for each in tree_leaves(captured.example(argument)) if captured.is_plain(each)]


def _storage(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def _is_written(tensor: torch.Tensor, module: GraphModule) -> bool:
    for node in module.graph.nodes:
        is_foreach = _is_foreach_write(node)
        for each in _tensors(node.args[0] if is_foreach else node):
            if _storage(each) == _storage(tensor) and (is_foreach or each.is_inference() or each._version):
                return True
    return False


def _is_foreach_write(node: Node) -> bool:
    name = captured.name_of(node)
    return name.startswith("_foreach_") and name.endswith("_") and bool(node.args)


def _reads_an_earlier_item(node: Node) -> bool:
    """Tracing computes every item from the old values, where eager mode takes the items in turn."""
    written: dict[int, list[torch.Tensor]] = collections.defaultdict(list)
    lists = [each for each in captured.example(node.args) if isinstance(each, list | tuple)]
    shared = _tensors([each for each in node.args if isinstance(each, Node)])
    for items in zip(*lists, strict=False):
        for item in filter(captured.is_plain, (*items, *shared)):
            if any(layouts.may_overlap(item, earlier) for earlier in written[_storage(item)]):
                return True
        if captured.is_plain(items[0]):
            written[_storage(items[0])].append(items[0])
    return False


def _overwrites_an_operand(node: Node, name: str) -> bool:
    """Eager mode refuses that, or gives what the order of its loop makes of it."""
    is_in_place = name in _IN_PLACE_OPERATORS.split() or (name.endswith("_") and not name.startswith("_"))
    targets = _tensors(node.args[:1] if is_in_place else node.kwargs.get("out"))
    return any(
        _storage(target) == _storage(operand) and layouts.overlap_in_part(target, operand)
        for target in targets
        for operand in _tensors(node.args[is_in_place:])
    )


def _computes_in_dtype_of_out(node: Node, name: str) -> bool:
    """Tracing would compute in the operand's dtype, and convert afterwards."""
    outs, operands = _tensors(node.kwargs.get("out")), _tensors(node.args)
    if not outs or not operands or outs[0].dtype == operands[0].dtype or name in _SEARCHES.split():
        return False
    packet = getattr(torch.ops.aten, name, None)
    overloads = [getattr(packet, each) for each in packet.overloads()] if packet else []
    return name not in ("cat", "stack") and not any(torch.Tag.pointwise in each.tags for each in overloads)


def _hazard(node: Node, module: GraphModule) -> str | None:
    name = captured.name_of(node)
    if name.startswith("as_strided") and any(_is_written(x, module) for x in _tensors(node.args[:1])):
        return "as_strided reads memory that the graph writes"
    if _is_foreach_write(node) and _reads_an_earlier_item(node):
        return f"{name} reads an item that it has written"
    if _overwrites_an_operand(node, name):
        return f"{name} writes over a part of its operand"
    if _computes_in_dtype_of_out(node, name):
        return f"{name} has an out= of another dtype"
    if name.startswith("multilabel_margin_loss") and torch.__version__ < "2.16":
        return "this PyTorch traces multilabel_margin_loss without its padding"
    return None


def find(module: GraphModule) -> str | None:
    """Why the graph has to run eagerly."""
    found = (_hazard(node, each) for each in captured.modules(module) for node in captured.calls(each))
    return next(filter(None, found), None)
