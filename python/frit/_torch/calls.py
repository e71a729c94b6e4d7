"""What Dynamo calls in place of a graph. It checks what Dynamo's guards and AOTAutograd do not."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction
from torch.fx import GraphModule
from torch.fx._lazy_graph_module import _LazyGraphModule

from frit import _errors
from frit._torch import layouts, timing
from frit._torch.programs import has_tangents

OVERLAP = "an input that it changes overlaps another"


def run_eagerly(module: GraphModule, reason: str, *args: Any) -> Any:
    _LazyGraphModule.force_recompile(module)  # Or the first call would print any error as well as raise it.
    with timing.of_graph(args, reason):
        return module.forward(*args)


def attributes_of(module: GraphModule) -> list[torch.Tensor]:
    """The tensors that AOTAutograd puts before the graph's arguments."""
    named = (*module.named_parameters(remove_duplicate=False), *module.named_buffers(remove_duplicate=False))
    return [tensor for _, tensor in named]


def _changes_shared_memory(inputs: Sequence[Any], changed: Collection[int]) -> bool:
    spans = []
    for place, x in enumerate(inputs):
        if isinstance(x, torch.Tensor) and x.layout == torch.strided and (size := x.nbytes):
            start = x.storage_offset() * x.itemsize
            start, end = (start, start + size) if x.is_contiguous() else layouts.span(x)
            base = torch._C._data_address(x)  # `data_ptr` would count as a write to a packed weight.
            spans.append((base + start, base + end, place in changed))
    end_of_all = end_of_changed = 0
    for start, end, is_changed in sorted(spans):
        if start < (end_of_all if is_changed else end_of_changed):
            return True
        end_of_all, end_of_changed = max(end_of_all, end), max(end_of_changed, end * is_changed)
    return False


class _Undifferentiable(torch.autograd.Function):  # type: ignore[misc]
    """A copy of the first tensor that depends on all of them, and raises an error in a backward pass."""

    @staticmethod
    def forward(ctx: Any, value: torch.Tensor, *sources: torch.Tensor) -> torch.Tensor:
        return value.clone()

    @staticmethod
    def backward(ctx: Any, *grads: torch.Tensor) -> Any:
        raise _errors.unsupported(
            "torch.compile: a second derivative (double backward) of a compiled function",
            "call that function without torch.compile",
        )


def _refuse_second_derivatives(results: Sequence[Any], link: torch.Tensor) -> None:
    """AOTAutograd does so only if a saved tensor requires a gradient. Otherwise it takes them for zero."""

    def mark(gradients: Sequence[Any], _cotangents: Any) -> Any:
        if not torch.is_grad_enabled():
            return None
        return tuple(None if each is None else _Undifferentiable.apply(each, link) for each in gradients)

    first = link.grad_fn._sequence_nr()
    pending = [x.grad_fn for x in results if isinstance(x, torch.Tensor)]
    while pending:
        node = pending.pop()
        if node is not None and node._sequence_nr() > first:
            if isinstance(node, BackwardCFunction):
                node.register_hook(mark)
                return
            pending += [earlier for earlier, _ in node.next_functions]


class CheckedCall:
    def __init__(
        self, module: GraphModule, compiled: Callable[..., Any], changed: Collection[int], has_backward: bool
    ) -> None:
        """`changed` has the places of the inputs that the graph writes, counting its attributes first."""
        self._module, self._compiled, self._attributes = module, compiled, attributes_of(module)
        self._changed, self._has_backward = changed, has_backward

    def __call__(self, *args: Any) -> Any:
        inputs = (*self._attributes, *args)
        if has_tangents(inputs):
            return run_eagerly(self._module, "an input has a forward-mode tangent", *args)
        if self._changed and _changes_shared_memory(inputs, self._changed):
            return run_eagerly(self._module, OVERLAP, *args)
        if not self._has_backward:
            return self._compiled(*args)
        variables = [x for x in inputs if isinstance(x, torch.Tensor) and x.requires_grad]
        link = _Undifferentiable.apply(torch.empty(0, dtype=torch.float32, device="cpu"), *variables)
        results = self._compiled(*args)
        if link.requires_grad:
            _refuse_second_derivatives([*results, *(inputs[place] for place in self._changed)], link)
        return results
