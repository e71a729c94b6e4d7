"""Finds the graphs of Dynamo's that AOTAutograd would turn into something else than eager mode computes."""

from __future__ import annotations

import collections
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node
from torch.utils._pytree import tree_leaves

from frit._torch import captured, layouts

_IN_PLACE_OPERATORS = "iadd isub imul itruediv ifloordiv imod ipow iand ior ixor ilshift irshift"
_NOT_WRITES = "and_ or_ requires_grad_ detach_ t_ transpose_ squeeze_ unsqueeze_ set_"
#: Like pointwise ops, they do not compute in the dtype of their `out=`.
_FREE_OF_OUT = "cat stack argmax argmin argsort all any bucketize searchsorted nonzero isin"


def _is_known(value: Any) -> bool:
    return captured.is_plain(value) and layouts.has_examples(value)


def _tensors(argument: Any) -> list[torch.Tensor]:
    return list(filter(_is_known, tree_leaves(captured.example(argument))))


def _storage(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def _is_written(tensor: torch.Tensor, graph: Graph) -> bool:
    for node in graph.nodes:
        is_foreach = _is_foreach_write(node)
        for each in _tensors(node.args[0] if is_foreach else node):
            if _storage(each) == _storage(tensor) and (is_foreach or each.is_inference() or each._version):
                return True
    return False


def _is_foreach_write(node: Node) -> bool:
    name = captured.name_of(node)
    return name.startswith("_foreach_") and name.endswith("_") and bool(node.args)


def _reads_an_earlier_item(node: Node, name: str) -> bool:
    """Tracing computes every item from the old values, where eager mode takes the items in turn."""
    if not _is_foreach_write(node):
        return False
    written: dict[int, list[torch.Tensor]] = collections.defaultdict(list)
    lists = [each for each in captured.example(node.args) if isinstance(each, list | tuple)]
    shared = _tensors([each for each in node.args if isinstance(each, Node)])
    for items in zip(*lists, strict=False):
        for item in filter(_is_known, (*items, *shared)):
            if any(layouts.may_overlap(item, earlier) for earlier in written[_storage(item)]):
                return True
        if _is_known(items[0]):
            written[_storage(items[0])].append(items[0])
    return False


def _is_in_place(name: str) -> bool:
    is_method = name.endswith("_") and not name.startswith("_") and name not in _NOT_WRITES.split()
    return is_method or name in _IN_PLACE_OPERATORS.split()


def _is_basic(index: Any) -> bool:
    """Whether the index is a constant one that gives a view."""
    if isinstance(index, slice):
        return all(map(_is_basic, (index.start, index.stop, index.step)))
    return type(index) is int or index is None or index is ...


def _targets(node: Node, name: str) -> list[torch.Tensor]:
    if name == "setitem":
        index = node.args[1] if isinstance(node.args[1], tuple) else (node.args[1],)
        return [each[index] for each in _tensors(node.args[0])] if all(map(_is_basic, index)) else []
    return _tensors(node.args[:1] if _is_in_place(name) else node.kwargs.get("out"))


def _writes_in_some_order(node: Node, name: str) -> bool:
    """Whether the op writes one place twice, or over its operand. Eager mode refuses most of that."""
    return any(
        layouts.may_repeat_elements(target)
        or any(
            _storage(target) == _storage(operand) and layouts.overlap_in_part(target, operand)
            for operand in _tensors(node.args[name == "setitem" :])
        )
        for target in _targets(node, name)
    )


def _is_pointwise(name: str) -> bool:
    packet = getattr(torch.ops.aten, name, None)
    return any(torch.Tag.pointwise in getattr(packet, each).tags for each in packet or ())


def _computes_in_dtype_of_out(node: Node, name: str) -> bool:
    """Tracing would compute in the operand's dtype, and convert afterwards."""
    if not (outs := _tensors(node.kwargs.get("out"))) or name in _FREE_OF_OUT.split() or _is_pointwise(name):
        return False
    return any(outs[0].dtype != x.dtype for x in _tensors(captured.argument(node, 0, "input")))


def _scales_integers_by_fractions(node: Node, name: str) -> bool:
    """Eager mode refuses to do that in place, and some versions of PyTorch trace a truncation."""
    name = name.removeprefix("_foreach_")
    if name in ("div_", "divide_", "true_divide_", "itruediv"):
        is_fraction = not node.kwargs.get("rounding_mode")
    else:
        is_fraction = name in ("mul_", "multiply_", "imul") and any(
            isinstance(x, float | torch.SymFloat) or (captured.is_plain(x) and x.is_floating_point())
            for x in tree_leaves(captured.example((node.args[1:], node.kwargs)))
        )
    return is_fraction and not all(x.is_floating_point() or x.is_complex() for x in _tensors(node.args[0]))


def _blends_bytes(node: Node, name: str) -> bool:
    """Eager mode does that in fixed point, which tracing rounds otherwise."""
    kind = (
        str(captured.argument(node, 3, "mode")) if name == "interpolate" else name.partition("upsample_")[2]
    )
    is_blended = kind.startswith(("bilinear", "bicubic"))
    return is_blended and any(x.dtype == torch.uint8 for x in _tensors(captured.argument(node, 0, "input")))


def _takes_other_integers(node: Node, name: str) -> bool:
    return name == "one_hot" and any(x.dtype != torch.int64 for x in _tensors(node.args[:1]))


def _misses_padding(node: Node, name: str) -> bool:
    return name.startswith("multilabel_margin_loss") and bool(torch.__version__ < "2.16")


def _reads_written_memory(node: Node, name: str) -> bool:
    """Tracing turns a write into a new tensor, whose memory is laid out otherwise."""
    return name.startswith("as_strided") and any(_is_written(x, node.graph) for x in _tensors(node.args[:1]))


#: Each test takes a node and its name, and has the reason that follows that name in a profile.
_HAZARDS: dict[Callable[[Node, str], bool], str] = {
    _reads_written_memory: "reads memory that the graph writes",
    _reads_an_earlier_item: "reads an item that it has written",
    _writes_in_some_order: "writes to memory that overlaps itself or an operand",
    _scales_integers_by_fractions: "cannot store fractions in integers",
    _computes_in_dtype_of_out: "has an out= of another dtype",
    _blends_bytes: "of uint8 is traced with other roundings",
    _takes_other_integers: "takes only int64",
    _misses_padding: "is traced without its padding by this PyTorch",
}


def find(module: GraphModule) -> str | None:
    """Why the graph has to run eagerly."""
    named = (
        (node, captured.name_of(node)) for each in captured.modules(module) for node in captured.calls(each)
    )
    found = (
        f"{name} {reason}" for node, name in named for test, reason in _HAZARDS.items() if test(node, name)
    )
    return next(found, None)
