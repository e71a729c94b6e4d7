"""Mends the calls that PyTorch decomposes before any back end can see their ops.

Those decompositions take dtypes that eager mode refuses, and give some results other strides. So each such
call of Dynamo's graph is rehearsed as it stands.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import GraphModule, Node

from frit._torch import captured, resizing
from frit._torch.decompositions import laid_out_as
from frit._torch.layouts import example_shape, has_examples
from frit._torch.rehearsal import rehearse_call
from frit._torch.table import require
from frit._torch.terms import Unsupported

#: How their names begin.
_NAMES = "interpolate upsample _upsample hardshrink one_hot multi_margin_loss multilabel_margin_loss"


def _is_covered(node: Node) -> bool:
    if not captured.name_of(node).startswith(tuple(_NAMES.split())):
        return False
    tensors = [x for x in captured.example(node.all_input_nodes) if isinstance(x, torch.Tensor)]
    return all(captured.is_plain(x) and has_examples(x) for x in (captured.example(node), *tensors))


def _drops_integers(node: Node) -> bool:
    """A dropout is not rehearsed, since that would move the generator."""
    x = captured.example(node) if captured.name_of(node) == "dropout" else None
    return isinstance(x, torch.Tensor) and not (x.is_floating_point() or x.is_complex())


def _replace(node: Node, function: Callable[..., torch.Tensor], *args: Any) -> Node:
    """Makes the node's users read `function(*args)`."""
    with node.graph.inserting_after(node):
        new = node.graph.call_function(function, args)
    new.meta["example_value"] = captured.example(node)
    node.replace_all_uses_with(new, lambda user: user is not new)
    return new


def _in_passes(node: Node) -> Node:
    """Replaces a call of `interpolate` that `resizing` covers."""
    given = inspect.signature(node.target).bind(*node.args, **node.kwargs).arguments
    x, mode = given["input"], given.get("mode", "nearest")
    before, after = (example_shape(captured.example(each))[2:] for each in (x, node))
    scales = None if given.get("recompute_scale_factor") else given.get("scale_factor")
    scales = scales if isinstance(scales, list | tuple) else [scales] * len(before)
    if mode not in resizing.MODES or given.get("antialias") or any(isinstance(each, Node) for each in scales):
        return node
    is_ambiguous = any(resizing.is_ambiguous(*axis, mode) for axis in zip(before, after, scales, strict=True))
    require(not is_ambiguous, "PyTorch's kernels disagree about this scale factor")
    if not captured.example(x).is_floating_point():
        return node
    return _replace(node, resizing.resized, x, node, scales, mode, bool(given.get("align_corners")))


def _mend(node: Node) -> None:
    function = getattr(torch.Tensor, node.target) if node.op == "call_method" else node.target
    real = rehearse_call(function, *captured.example((node.args, node.kwargs)))
    if function is torch.nn.functional.interpolate:
        node = _in_passes(node)
    if real is not None and real[0] is not None:
        _replace(node, laid_out_as, node, list(real[0].order))


def mend(module: GraphModule) -> str | None:
    """Returns why the graph has to run eagerly, if it has to. Its meaning stays the same either way."""
    for each in captured.modules(module):
        for node in captured.calls(each):
            try:
                require(not _drops_integers(node), "it is traced only for floats")
                if _is_covered(node):
                    _mend(node)
            except Unsupported as error:
                return f"{captured.name_of(node)}: {error}"
    return None
