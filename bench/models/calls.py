"""The call that a row times: inference, a training step or decoding. Only workers import this."""

import contextlib
import functools
import time
from typing import Any

import numpy as np
import torch
import transformers

from bench.data import Sample, sample_results
from bench.engines import Function
from bench.models.check import Start
from bench.models.engines import ENGINES, Engine, version
from bench.models.networks import FirstResult, build
from bench.models.rows import CACHED_TOKENS, MODELS, NEW_TOKENS, Model


def _inference(engine: Engine, network: Any, data: Any, autocast: bool) -> Function:
    with torch.no_grad():
        run = engine.compile(FirstResult(network), data)
    if engine.exported:
        return functools.partial(run, data.numpy())

    def infer() -> Any:
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16) if autocast else contextlib.nullcontext():
            return run(data)

    return infer


def _training(engine: Engine, network: Any, data: Any) -> Function:
    run = engine.compile(network, data)
    labels = torch.arange(len(data)) if data.is_floating_point() else data

    def train() -> tuple[Any, ...]:
        (loss := run(data, labels=labels).loss).backward()
        gradients = [each.grad for each in network.parameters()]
        network.zero_grad()
        return loss.detach(), *gradients

    return train


def _decoding(engine: Engine, network: Any, prompt: Any) -> Function:
    """Eager mode reads the prompt, once. Each call then decodes the same tokens, greedily."""
    cache = transformers.StaticCache(network.config, CACHED_TOKENS)
    with torch.no_grad():
        first = network(prompt, cache).logits[:, -1:].argmax(-1)
    run = engine.compile(network, first)

    def decode() -> tuple[Any, ...]:
        tokens = [first]
        with torch.no_grad():
            for _ in range(NEW_TOKENS):
                logits = run(tokens[-1], cache).logits
                tokens.append(logits.argmax(-1))
        cache.crop(-NEW_TOKENS)
        return torch.cat(tokens), logits

    return decode


def _call(engine: Engine, row: Model, network: Any, data: Any) -> Function:
    if row.group == "training":
        return _training(engine, network, data)
    if row.group == "decoding":
        return _decoding(engine, network, data)
    return _inference(engine, network, data, row.autocast)


def _samples(row: Model, results: Any) -> list[Sample]:
    """A training step gives its loss, and the norm of each gradient."""
    if row.group == "training":
        results = results[0], torch.stack([each.double().norm() for each in results[1:]])
    return sample_results(results, lambda x: x if isinstance(x, np.ndarray) else x.double().numpy())


def prepare(engine_name: str, name: str) -> Function:
    engine, row = ENGINES[engine_name], MODELS[name]
    return _call(engine, row, *build(row, engine.int8, engine.attention))


def reference(name: str, int8: bool) -> list[Sample]:
    """The results of eager mode in float64."""
    row = MODELS[name]
    network, data = build(row, int8)
    data = data.double() if data.is_floating_point() else data
    return _samples(row, _call(ENGINES["pytorch"], row, network.double(), data)())


def first_call(engine: str, name: str, function: Function) -> Start:
    start, own_seconds = time.perf_counter(), None
    if engine.startswith("frit"):
        import frit.torch

        with frit.torch.profile() as profile:
            results = function()
        own_seconds = profile.compile_seconds
    else:
        results = function()
    seconds = time.perf_counter() - start
    # The version comes last, as Inductor compiles to find its own.
    return Start(seconds, own_seconds, _samples(MODELS[name], results), version(engine))
