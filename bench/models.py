"""Models from `transformers` as rows: how each engine runs one, and what it measures of itself."""

import ctypes
import dataclasses
import time
from pathlib import Path
from typing import Any

import numpy as np

from bench.data import Sample, sample_results
from bench.engines import Function, inductor_engine

ENGINES = {"frit": "frit", "pytorch": "eager", "inductor": "Inductor"}
LENGTH = 128
IMAGE = (3, 224, 224)


@dataclasses.dataclass(frozen=True)
class Model:
    title: str
    #: A class of `transformers`, whose default configuration is that of the published model.
    kind: str
    batch: int
    trains: bool = False
    autocast: bool = False
    #: Only frit differs, so Inductor is left out.
    packs_weights: bool = False


MODELS = {
    "model_bert_1": Model("BERT-base, batch 1", "BertModel", 1),
    "model_bert_packed": Model("BERT-base, batch 1, pack_weights", "BertModel", 1, packs_weights=True),
    "model_bert_8": Model("BERT-base, batch 8", "BertModel", 8),
    "model_bert_autocast": Model("BERT-base, batch 8, bf16 autocast", "BertModel", 8, autocast=True),
    "model_gpt2": Model("GPT-2, batch 1", "GPT2LMHeadModel", 1),
    "model_resnet": Model("ResNet-50, batch 8", "ResNetForImageClassification", 8),
    "model_train_bert_1": Model("BERT-base, batch 1, training", "BertForMaskedLM", 1, trains=True),
    "model_train_bert_8": Model("BERT-base, batch 8, training", "BertForMaskedLM", 8, trains=True),
    "model_train_resnet": Model("ResNet-50, batch 8, training", "ResNetForImageClassification", 8, True),
}


@dataclasses.dataclass(frozen=True)
class Start:
    """The first call of a model."""

    seconds: float
    #: Of those, what frit took itself, without PyTorch's tracing.
    own_seconds: float
    results: list[Sample]


@dataclasses.dataclass(frozen=True)
class Memory:
    """Resident bytes at their peak."""

    #: What one call adds to a process that holds no freed memory.
    of_call: int
    #: Since the process began, with PyTorch itself, the weights and the compiler.
    of_process: int


def version(engine: str) -> str:
    import torch
    import transformers

    import frit

    if engine == "pytorch":
        return f"PyTorch {torch.__version__}, transformers {transformers.__version__}"
    return frit.__version__ if engine == "frit" else inductor_engine().version


def prepare(engine: str, name: str) -> Function:
    """A function that runs the row, with the same random weights and inputs in every process."""
    import torch
    import transformers

    row = MODELS[name]
    torch.manual_seed(0)
    kind = getattr(transformers, row.kind)
    model = kind(kind.config_class()).train(row.trains)
    if model.main_input_name == "pixel_values":
        data, labels = torch.randn(row.batch, *IMAGE), torch.randint(2, (row.batch,))
    else:
        data = labels = torch.randint(model.config.vocab_size, (row.batch, LENGTH))
    options = {"pack_weights": True} if row.packs_weights else None
    run = model if engine == "pytorch" else torch.compile(model, backend=engine, options=options)

    def infer() -> tuple[Any, ...]:
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=row.autocast):
            return (run(data)[0],)

    def train() -> tuple[Any, ...]:
        (loss := run(data, labels=labels).loss).backward()
        gradients = [each.grad for each in model.parameters()]
        model.zero_grad()
        return loss.detach(), *gradients

    return train if row.trains else infer


def first_call(engine: str, name: str, function: Function) -> Start:
    import torch

    start, own_seconds = time.perf_counter(), 0.0
    if engine == "frit":
        import frit.torch

        with frit.torch.profile() as profile:
            results = function()
        own_seconds = profile.compile_seconds
    else:
        results = function()
    seconds = time.perf_counter() - start
    if MODELS[name].trains:
        results = results[0], torch.stack([each.norm() for each in results[1:]]).norm()
    return Start(seconds, own_seconds, sample_results(results, lambda x: x.float().numpy()))


def _status(field: str) -> int:
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]) << 10


def memory(function: Function) -> Memory:
    import frit

    of_process = _status("VmHWM")
    frit.clear_caches()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak.
    before = _status("VmRSS")
    function()
    return Memory(_status("VmHWM") - before, of_process)


def find_fault(name: str, got: list[Sample], eager: list[Sample]) -> str | None:
    """Engines draw different dropout masks, so a training step's loss and gradient norm are only near."""
    allowed = 0.1 if MODELS[name].trains else 0.03 if MODELS[name].autocast else 1e-4
    for result, expected in zip(got, eager, strict=True):
        if result.shape != expected.shape:
            return f"gave the shape {result.shape}, not {expected.shape}"
        error = np.linalg.norm(result.values - expected.values) / np.linalg.norm(expected.values)
        if not error <= allowed:
            return f"differs from eager mode by {error:.1e}"
    return None
