"""Replaces each op for control flow in an ATen graph by a call whose bodies frit has compiled."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection
from typing import Any

import torch
from torch._subclasses import FakeTensor
from torch.fx import GraphModule, Node

from frit import _core, _errors
from frit._jit.jitted import jit
from frit._torch import captured, in_place, layouts, nodes, programs, rewrites, segments, timing
from frit._torch.control import arrays, forms, jitting, stepping
from frit._torch.control.forms import Form, Operands
from frit._torch.control.numbers import Rewriter
from frit._torch.execution import Execution
from frit._torch.terms import DTYPES, Unsupported


def _tensors_in(module: GraphModule) -> list[torch.Tensor]:
    return [
        x for each in captured.modules(module) for node in each.graph.nodes for x in nodes.tensors_of(node)
    ]


def _is_on_cpu(form: Form) -> bool:
    return all(x.is_cpu for body in form.bodies for x in _tensors_in(body))


def _fits_in_one_function(form: Form, steps: list[segments.Segment | segments.Outside]) -> bool:
    """Whether frit computes all of the bodies, on arrays whose shapes do not depend on their data."""
    every = [node for body in form.bodies for node in body.graph.nodes]
    return (
        _is_on_cpu(form)
        and all(step.reason is None for step in steps if isinstance(step, segments.Outside))
        and all(x.dtype in DTYPES and layouts.is_plain(x) for node in every for x in nodes.tensors_of(node))
        and not any(map(nodes.is_update, every))
        and not any(torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()) for node in every)
        and all(
            node.target.function and node.target.kind != forms.STACKING
            for node in filter(nodes.is_control_flow, every)
        )
    )


class _Call:
    """A loop is one jitted function if it can be. Otherwise, and for a branch, Python calls the bodies."""

    is_control_flow = True

    def __init__(self, node: Node, form: Form, left_to_pytorch: Collection[str], fast_math: bool) -> None:
        self.__name__ = self.kind = form.kind
        #: Of each result's axes in memory. None for a number, or if they depend on the data.
        self._orders = [
            layouts.memory_order(x) if isinstance(x, torch.Tensor) and layouts.is_plain(x) else None
            for x in nodes.results_of(node)
        ]
        options = _core.CompileOptions(_core.Fusion.full, fast_math)
        self._bodies, all_steps = [], []
        for body in form.bodies:
            rewrites.drop_markers(body.graph)
            _lower(body, left_to_pytorch, fast_math, is_nested=True)
            in_place.spare_clones(body.graph)
            in_place.close_gaps(body.graph)
            all_steps += (steps := segments.cut(body.graph, left_to_pytorch, frees_inputs=False, saved=0))
            parameters = list(map(nodes.recorded, forms.parameters_of(body)))
            self._bodies.append(stepping.as_function(Execution(body, steps, options, False), parameters))

        #: All of it as a function of arrays, if there can be one.
        self.function: Callable[..., Any] | None = None
        if _fits_in_one_function(form, all_steps):
            inner = (each for body in form.bodies for each in body.graph.nodes if nodes.is_control_flow(each))
            with contextlib.suppress(Unsupported):
                nested = {each: each.target.function for each in inner}
                self.function = jitting.function_of(form, nested, fast_math)
        is_loop = form.kind != forms.COND
        self._jitted = jit(self.function, fast_math=fast_math) if self.function and is_loop else None

    def __call__(self, *arguments: Any) -> tuple[Any, ...]:
        operands = Operands(*arguments)
        tensors = [x for each in operands[1:] for x in each if isinstance(x, torch.Tensor)]
        if (jitted := self._jitted) is not None and _are_plain_memory(tensors):
            try:
                return self._run_jitted(jitted, operands)
            except IndexError:
                pass  # A check has failed. Trip by trip, PyTorch gets to raise its own error.
            except _errors.MemoryError:
                raise
            except nodes.REFUSALS:
                self._jitted = None
        return self._owned(stepping.DRIVERS[self.kind](*self._bodies, operands), tensors)

    def _run_jitted(self, jitted: Callable[..., Any], operands: Operands) -> tuple[Any, ...]:
        with timing.of_frit(torch.device("cpu")):
            results = zip(jitting.call(self.kind, jitted, operands), self._orders, strict=True)
            return tuple(None if x is None else arrays.as_tensor(x, order or []) for x, order in results)

    def _owned(self, results: list[Any], inputs: list[torch.Tensor]) -> tuple[Any, ...]:
        """The results as they were laid out while tracing, each in memory of its own."""
        taken = {x.untyped_storage()._cdata for x in inputs if torch._C._has_storage(x)}
        for place, (x, order) in enumerate(zip(results, self._orders, strict=True)):
            if isinstance(x, torch.Tensor) and torch._C._has_storage(x):
                y = x if order is None else layouts.in_order(x, order)
                results[place] = y.clone() if y.untyped_storage()._cdata in taken or y.storage_offset() else y
                taken.add(results[place].untyped_storage()._cdata)
        return tuple(results)


def _are_plain_memory(tensors: list[torch.Tensor]) -> bool:
    return not programs.irregularity(tensors) and all(
        torch._C._data_address(x) or not x.numel() for x in tensors
    )


def _lower(
    module: GraphModule, left_to_pytorch: Collection[str], fast_math: bool, *, is_nested: bool
) -> None:
    graph = module.graph
    found = {node: form for node in graph.nodes if (form := forms.form_of(module, node))}
    for node, form in found.items():
        if form.kind == forms.STACKING:
            layouts.assume_example(nodes.tensors_of(node)[0].shape[0])
    tensors = _tensors_in(module)
    mode = next((x.fake_mode for x in tensors if isinstance(x, FakeTensor)), None)
    rewriter = Rewriter(graph, mode) if mode and all(x.is_cpu for x in tensors) else None
    if rewriter and is_nested:
        rewriter.rewrite_uses()
    for node, form in found.items():
        attributes = [x for x in node.args if isinstance(x, Node) and x.op == "get_attr"]
        if rewriter:
            rewriter.rewrite_form(node, form, is_nested)
        node.target, node.args = _Call(node, form, left_to_pytorch, fast_math), tuple(form.operands)
        for attribute in dict.fromkeys(attributes):
            if not attribute.users:
                graph.erase_node(attribute)
    if rewriter:
        rewriter.drop_unused()


def lower(module: GraphModule, left_to_pytorch: Collection[str], fast_math: bool) -> None:
    """PyTorch keeps the control flow of a graph with `as_strided`, which could see how results are stored."""
    modules = captured.modules(module)
    names = (nodes.name_of(node) for each in modules for node in captured.calls(each))
    if len(modules) > 1 and not any("as_strided" in name for name in names):
        _lower(module, left_to_pytorch, fast_math, is_nested=False)
