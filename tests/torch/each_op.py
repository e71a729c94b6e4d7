"""Checks lowerings without the cost of Dynamo: each ATen op that eager mode runs is run by frit as well."""

import operator

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import frit.torch
from frit import _core
from frit._torch import segments
from frit._torch.execution import Execution
from frit._torch.table import LOWERINGS

UNPREDICTABLE = ("empty", "native_dropout.")
#: PyTorch's kernels cancel, or sum in 16 bits, so these are compared with its float64 ones.
INEXACT = [f"aten.native_{kind}_norm_backward.default" for kind in ("layer", "batch", "group")]


def one_op(op, args, kwargs, results):
    """A graph that returns a copy of each result, so that frit has to compute views too."""
    graph, inputs = torch.fx.Graph(), []

    def recorded(node, value):
        node.meta["val"] = value
        return node

    def placeholder(tensor):
        inputs.append(tensor)
        return recorded(graph.placeholder(f"x{len(inputs)}"), tensor)

    call = recorded(
        graph.call_function(op, *tree_map_only(torch.Tensor, placeholder, (args, kwargs))), results
    )
    items = [call]
    if isinstance(results, list | tuple):
        given = [(i, each) for i, each in enumerate(results) if each is not None]
        items = [recorded(graph.call_function(operator.getitem, (call, i)), each) for i, each in given]
    clone = torch.ops.aten.clone.default
    graph.output([recorded(graph.call_function(clone, (item,)), item.meta["val"].clone()) for item in items])
    return torch.fx.GraphModule({}, graph), inputs


def assert_matches(ours, theirs, context):
    """To a few roundings of the largest finite element, since sums and differences cancel."""
    tolerances = {}
    if theirs.is_floating_point():
        rounding = torch.finfo(theirs.dtype).eps * (2 if theirs.element_size() == 2 else 16)
        finite = theirs[theirs.isfinite()].abs()
        tolerances = {
            "rtol": rounding,
            "atol": rounding * max(1, finite.max().item() if finite.numel() else 0),
        }
    torch.testing.assert_close(
        ours, theirs, equal_nan=True, check_stride=True, msg=lambda text: f"{context}\n{text}", **tolerances
    )


class EachOp(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.checked, self.refused = set(), {}

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        results = op(*args, **kwargs or {})
        if str(op) not in LOWERINGS or any(word in str(op) for word in UNPREDICTABLE):
            return results
        module, inputs = one_op(op, args, kwargs or {}, results)
        steps = segments.cut(module.graph, (), frees_inputs=False, saved=0)
        with frit.torch.profile() as profile:
            ours = Execution(module, steps, _core.CompileOptions(_core.Fusion.full, False), False)(inputs)
        self.refused.update({each.op: each.reason for each in profile.fallbacks})
        if not profile.fallbacks:
            self.checked.add(str(op))
        expected = [each.clone() for each in tree_leaves(results) if each is not None]
        if str(op) in INEXACT:
            exact = op(*tree_map_only(torch.Tensor, torch.Tensor.double, args))
            for each, better in zip(expected, (x for x in exact if x is not None), strict=True):
                each.copy_(better)
        for got, wanted in zip(ours, expected, strict=True):
            assert_matches(got, wanted, f"{op} of {args} and {kwargs}")
        return results
