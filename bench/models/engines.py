"""How each engine compiles a model. Each imports its library only when asked to, in a process of its own."""

import dataclasses
import functools
import importlib.metadata
import logging
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench.engines import Function, inductor_engine


def torch_compile(backend: str, module: Any, example: Any, **options: bool) -> Function:
    import torch

    compiled: Function = torch.compile(module, backend=backend, options=options or None)
    return compiled


def frozen_inductor(module: Any, example: Any) -> Function:
    import torch._inductor.config

    torch._inductor.config.freezing = True  # Dynamo reads it too, so an option of the backend comes too late.
    return torch_compile("inductor", module, example)


def onnx_runtime(module: Any, example: Any, *, is_dynamic: bool = False) -> Function:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    import torch
    from onnxscript.rewriter.ort_fusions import optimize_for_ort

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # It lists the ops of torchvision that it lacks.
    shapes = ({0: "batch", 1: "length"},) if is_dynamic else None
    program = torch.onnx.export(
        module, (example,), input_names=["data"], dynamic_shapes=shapes, dynamo=True, verbose=False
    )
    optimize_for_ort(program.model)  # A session does not find the attention by itself.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = torch.get_num_threads()
    with tempfile.TemporaryDirectory() as folder:
        program.save(path := Path(folder) / "model.onnx")
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda data: session.run(None, {"data": data})[0]


def openvino(module: Any, example: Any) -> Function:
    # Importing OpenVINO sends an event, unless this import fails.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino
    import torch

    model = openvino.convert_model(torch.export.export(module, (example,)), input=[example.shape])
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": openvino.Type.f32,  # It would take bfloat16 where the CPU has that.
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
    }
    # The hint alone would leave a core's second thread unused.
    compiled = openvino.Core().compile_model(model, "CPU", settings | {"ENABLE_HYPER_THREADING": True})
    for key, value in settings.items():
        if (taken := compiled.get_property(key)) != value:
            raise RuntimeError(f"OpenVINO's {key} is {taken}, not {value}.")
    request = compiled.create_infer_request()
    return lambda data: request.infer([data], share_inputs=True, share_outputs=True)[0]


def version(engine: str) -> str:
    if engine.startswith("frit"):
        import frit

        return frit.__version__
    if engine.startswith("inductor"):
        return inductor_engine().version
    if engine == "pytorch":
        return ", ".join(f"{name} {importlib.metadata.version(name)}" for name in ("torch", "transformers"))
    return importlib.metadata.version(engine)


@dataclasses.dataclass(frozen=True)
class Engine:
    title: str
    #: (module, example input): the module's function.
    compile: Callable[[Any, Any], Function]
    #: Runs outside PyTorch, on NumPy arrays. Its process converts the model too, so its memory says nothing.
    exported: bool = False
    #: The implementation in `transformers` that suits it, if not the default.
    attention: str | None = None
    int8: bool = False
    keeps_heap: bool = False
    #: An earlier engine whose caches it starts from. Its first call is then not reported.
    warmed_by: str | None = None


frit_backend = functools.partial(torch_compile, "frit")

ENGINES = {
    "frit": Engine("frit", frit_backend),
    "frit-packed": Engine("frit packed", functools.partial(frit_backend, pack_weights=True)),
    "frit-int8": Engine("frit int8", frit_backend, int8=True),
    "pytorch": Engine("eager", lambda module, example: module),
    "inductor": Engine("Inductor", functools.partial(torch_compile, "inductor")),
    "inductor-frozen": Engine("Inductor frozen", frozen_inductor, keeps_heap=True, warmed_by="inductor"),
    "onnxruntime": Engine("ONNX Runtime", onnx_runtime, exported=True, attention="eager"),
    "openvino": Engine("OpenVINO", openvino, exported=True, attention="eager"),
}
