"""The function that Dynamo calls with each graph that it captures."""

from __future__ import annotations

import functools
import itertools
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.exc import TorchDynamoException
from torch._guards import TracingContext
from torch.fx import GraphModule, Node
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from frit import _core, _errors
from frit._torch import (
    calls,
    captured,
    decompositions,
    early_decompositions,
    hazards,
    in_place,
    nodes,
    registrations,
    rewrites,
    saving,
    segments,
    timing,
)
from frit._torch.control import lowering as control_flow
from frit._torch.execution import Execution
from frit._torch.layouts import is_symbolic

registrations.register()

_OPTIONS = ("eager_dropout", "fast_math", "pack_weights")
#: Older ones skip the guards of a weight that is still the same object, and so miss `model.half()`.
_GUARDS_WEIGHTS = torch.__version__ >= "2.16"


def _count_saved(forward: GraphModule) -> int:
    return len(forward.graph.output_node().args[0]) - int(TracingContext.get().fw_metadata.num_forward)


def _weights_of(module: GraphModule) -> set[Node]:
    """The parameters and buffers that the graph leaves as they are."""
    inputs = module.graph.find_nodes(op="placeholder")
    static = {inputs[place] for place in TracingContext.get().fw_metadata.static_input_indices}
    return static - {node.args[0] for node in module.graph.nodes if nodes.is_update(node)}


def _is_guarded_weight(x: Any) -> bool:
    """Whether it is a parameter or buffer whose shape, strides, dtype and kind Dynamo checks at each call."""
    return _GUARDS_WEIGHTS and getattr(x, "_dynamo_static_input_type", None) == "unguarded"


def _compile_aten(
    options: Mapping[str, bool],
    guarded: Sequence[bool],
    kind: str,
    module: GraphModule,
    _inputs: Sequence[Any],
) -> Execution:
    """Cuts an ATen graph into steps. Segments compile at their first run, when their strides are known."""
    left_to_pytorch = ["aten.native_dropout.default"] if options.get("eager_dropout") else []
    with timing.of_compiling():
        rewrites.drop_markers(module.graph)
        weights = _weights_of(module) if kind == "inference" and options.get("pack_weights") else set()
        control_flow.lower(module, left_to_pytorch, options.get("fast_math", False))
        in_place.spare_clones(module.graph)
        in_place.close_gaps(module.graph)
        saved = _count_saved(module) if kind == "forward" else 0
        steps = segments.cut(module.graph, left_to_pytorch, kind == "backward", saved)
        inputs = module.graph.find_nodes(op="placeholder")
        known = set(itertools.compress(inputs, guarded)) if len(inputs) == len(guarded) else set()
        for step in steps:
            if isinstance(step, segments.Segment):
                step.weights = weights.intersection(step.inputs)
                step.guarded = {
                    x for x in known.intersection(step.inputs) if not is_symbolic(nodes.recorded(x))
                }
        how = _core.CompileOptions(_core.Fusion.full, options.get("fast_math", False))
        return Execution(module, steps, how, kind == "backward")


def _trace(module: GraphModule, inputs: Sequence[Any], options: Mapping[str, bool]) -> Callable[..., Any]:
    #: For the first graph that AOTAutograd hands over, its kind and whether it changes each of its inputs.
    found: list[tuple[str, list[bool]]] = []
    given = [*calls.attributes_of(module), *inputs]
    # AOTAutograd takes these apart, so its inputs are not ours.
    is_taken_apart = any(isinstance(x, list | tuple) or is_traceable_wrapper_subclass(x) for x in given)
    guarded = [] if is_taken_apart or len(given) > len(inputs) else list(map(_is_guarded_weight, inputs))

    def compile_first(kind: str, aten: GraphModule, aten_inputs: Sequence[Any]) -> Execution:
        found.append((kind, [each.mutates_data for each in TracingContext.get().fw_metadata.input_info]))
        return _compile_aten(options, guarded, kind, aten, aten_inputs)

    if any(
        node.target is torch.ops.higher_order.while_loop
        for each in captured.modules(module)
        for node in captured.calls(each)
    ):
        # Its backward graph calls `item()`, which PyTorch otherwise traces only under `fullgraph`.
        TracingContext.get().fake_mode.allow_scalar_outputs = True
    compiled = aot_autograd(
        fw_compiler=functools.partial(compile_first, "forward"),
        inference_compiler=functools.partial(compile_first, "inference"),
        bw_compiler=functools.partial(_compile_aten, options, (), "backward"),
        decompositions=decompositions.table(),
        partition_fn=saving.partition,
        keep_inference_input_mutations=True,
    )(module, inputs)
    kind, is_changed = found[0]
    if is_taken_apart:
        is_changed = []
    elif len(is_changed) < len(given) and any(is_changed):
        # It has merged inputs that overlap, and would take views of them from the wrong place.
        return functools.partial(calls.run_eagerly, module, calls.OVERLAP)
    changed = {place for place, each in enumerate(is_changed) if each}
    return calls.CheckedCall(module, compiled, changed, kind == "forward")


def backend(
    module: GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, bool] | None = None,
    mode: str | None = None,
    name: str | None = None,
) -> Callable[..., Any]:
    """What `torch.compile(backend="frit")` stands for.

    Args:
        module: A graph from Dynamo.
        example_inputs: Its arguments.
        options: "eager_dropout" leaves dropout to PyTorch, which then draws the masks that eager mode
            would. "fast_math" is that of `frit.jit`. "pack_weights" keeps packed copies of the weights
            for inference.
        mode: Ignored, as the modes are Inductor's.
        name: Ignored.
    """
    options = dict(options or {})
    for option, value in options.items():
        if option not in _OPTIONS or not isinstance(value, bool):
            raise _errors.ValueError(
                f"torch.compile: frit's options are {', '.join(map(repr, _OPTIONS))}, each True or False, "
                f"not {option!r}: {value!r}"
            )
    with timing.of_compiling():
        if reason := hazards.find(module) or early_decompositions.mend(module):
            return functools.partial(calls.run_eagerly, module, reason)
        rewrites.apply(module)
    try:
        return _trace(module, example_inputs, options)
    except (TorchDynamoException, _errors.Error):
        raise
    except Exception as error:
        reason = "PyTorch could not trace it: " + f"{type(error).__name__}: {error}".splitlines()[0]
        warnings.warn(f"torch.compile: frit runs a graph eagerly, since {reason}", stacklevel=2)
        return functools.partial(calls.run_eagerly, module, reason)
