"""The function that Dynamo calls with each graph that it captures."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch._dynamo.backends.common import aot_autograd
from torch.fx import GraphModule

from frit import _core, _errors
from frit._torch import decompositions, packing, saving, segments, timing
from frit._torch.execution import Execution

_OPTIONS = ("eager_dropout", "fast_math", "pack_weights")


def _compile_aten(
    options: Mapping[str, bool], kind: str, module: GraphModule, _inputs: Sequence[Any]
) -> Execution:
    """Cuts an ATen graph into steps. Segments compile at their first run, when their strides are known."""
    left_to_pytorch = ["aten.native_dropout.default"] if options.get("eager_dropout") else []
    with timing.of_compiling():
        steps = segments.cut(module.graph, left_to_pytorch, frees_inputs=kind == "backward")
        for step in steps if kind == "inference" and options.get("pack_weights") else ():
            if isinstance(step, segments.Segment):
                step.weights = {x: way for x in step.inputs if (way := packing.orientation(x)) is not None}
        return Execution(
            module, steps, _core.CompileOptions(_core.Fusion.full, options.get("fast_math", False))
        )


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
            would. "fast_math" is that of `frit.jit`. "pack_weights" keeps a packed copy of each
            matmul's weight for inference.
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
    compiler = aot_autograd(
        fw_compiler=functools.partial(_compile_aten, options, "forward"),
        inference_compiler=functools.partial(_compile_aten, options, "inference"),
        bw_compiler=functools.partial(_compile_aten, options, "backward"),
        decompositions=decompositions.table(),
        partition_fn=saving.partition,
        keep_inference_input_mutations=True,
    )
    compiled: Callable[..., Any] = compiler(module, example_inputs)
    return compiled
