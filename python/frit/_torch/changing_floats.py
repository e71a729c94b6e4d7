"""Lets one graph serve every value of a float that changes between calls, such as a learning rate.

PyTorch does that for the operands of plain arithmetic, and compiles anew for each value of any other float.
So the ops of optimisers are rewritten here to take their floats as tensors, which plain arithmetic makes.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves

from frit._torch import captured
from frit._torch.terms import working

#: Each takes its tensors in the dtype that PyTorch computes in.
_FORMULAS: dict[str, Callable[..., Tensor]] = {
    "add": lambda x, other, alpha=1: x + other * alpha,
    "sub": lambda x, other, alpha=1: x - other * alpha,
    "mul": torch.mul,
    "div": torch.div,
    "pow": torch.pow,
    "lerp": torch.lerp,
    "addcmul": lambda x, a, b, value=1: x + value * a * b,
    "addcdiv": lambda x, a, b, value=1: x + value * a / b,
}


def _apply(name: str, dtype: torch.dtype, *args: Any, **kwargs: Any) -> Tensor:
    formula = name.removesuffix("_")

    def widened(x: Any) -> Any:
        if not isinstance(x, Tensor):
            return x
        is_rounded = x.is_cpu and formula in ("add", "sub", "pow")
        return (x.to(dtype) if is_rounded else x).to(working(dtype))

    result = _FORMULAS[formula](*map(widened, args), **{key: widened(x) for key, x in kwargs.items()})
    return result.to(dtype) if formula == name else args[0].copy_(result)


def _apply_to_each(name: str, dtype: torch.dtype, *args: Any, **kwargs: Any) -> list[Tensor]:
    count = next(len(each) for each in args if isinstance(each, list | tuple))
    return [
        _apply(name, dtype, *(each[i] if isinstance(each, list | tuple) else each for each in args), **kwargs)
        for i in range(count)
    ]


def _as_tensor(number: float, dtype: torch.dtype, device: torch.device) -> Tensor:
    return (torch.ones((), dtype=dtype, device="cpu") * number).to(device)


def _changes(argument: Any) -> bool:
    return any(isinstance(each, torch.SymFloat) for each in tree_leaves(captured.example(argument)))


def _is_covered(node: Node, name: str) -> bool:
    formula = name.removeprefix("_foreach_").removesuffix("_")
    if not node.args or not set(node.kwargs) <= {"alpha", "value", "weight"}:
        return False
    if formula == "pow":  # Eager mode has formulas of its own for some exponents.
        return _changes(node.args[0])
    if name.startswith("_foreach_"):
        return formula in _FORMULAS and _changes((node.args, node.kwargs))
    has_factor = formula in ("lerp", "addcmul", "addcdiv") or (
        formula in ("add", "sub") and "alpha" in node.kwargs
    )
    return has_factor and _changes((node.args, node.kwargs))


def _use_alone(node: Node) -> None:
    """PyTorch 2.10 compiles for each value of a float that only reaches tensors as part of a formula."""
    with node.graph.inserting_before(node.next):
        node.graph.call_function(
            captured.KEEP, (node.graph.call_function(_as_tensor, (node, torch.float64, "cpu")),)
        )


def as_tensors(module: GraphModule) -> None:
    graph = module.graph
    made: dict[tuple[Any, ...], Node] = {}

    def tensor_for(source: Node, like: Tensor) -> Node:
        if not _changes(source):
            return source
        key = captured.example(source).node.expr, working(like.dtype), like.device
        if key not in made:
            made[key] = graph.call_function(_as_tensor, (source, *key[1:]))
        return made[key]

    for node in captured.calls(module):
        if node.target == "item" and _changes(node) and captured.example(node).node.hint is not None:
            _use_alone(node)
        if not _is_covered(node, name := captured.name_of(node)):
            continue
        tensors = [x for x in captured.example(node.all_input_nodes) if isinstance(x, Tensor)]
        kinds = {(x.dtype, x.device) if captured.is_plain(x) else None for x in tensors}
        if len(kinds) != 1 or None in kinds or not tensors[0].is_floating_point():
            continue
        with graph.inserting_before(node):
            args, kwargs = map_arg((node.args, node.kwargs), lambda x, like=tensors[0]: tensor_for(x, like))
        node.op, node.target = "call_function", _apply_to_each if name.startswith("_foreach_") else _apply
        node.args, node.kwargs = (name.removeprefix("_foreach_"), tensors[0].dtype, *args), kwargs
