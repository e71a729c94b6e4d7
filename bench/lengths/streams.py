"""The calls of a stream. Only workers import this."""

import time
from typing import Any

import numpy as np
import torch
from torch._dynamo.utils import counters

import frit.torch
from bench.engines import Function
from bench.lengths.rows import BATCHES, LONGEST, MOST_ROWS, NEW_TOKENS, SHORTEST, STREAMS
from bench.models.engines import ENGINES, onnx_runtime
from bench.models.networks import FirstResult, build
from bench.results import Spent


class Calls:
    """Builds the model, and compiles nothing that a first call would."""

    def __init__(self, engine_name: str, name: str) -> None:
        engine, self._stream = ENGINES[engine_name], STREAMS[name]
        self._network, self._prompt = build(self._stream.model, attention=engine.attention)
        self._tracing = 0.0
        if self._stream.model.group == "decoding":
            self._network.forward = self._watched(engine.compile(self._network.forward, None))
        elif engine.exported:
            with torch.no_grad():
                session = onnx_runtime(FirstResult(self._network), self._prompt, is_dynamic=True)
            self._encode: Function = lambda tokens: session(tokens.numpy())
        else:
            self._encode = self._watched(engine.compile(FirstResult(self._network), None))

    def _watched(self, function: Function) -> Function:
        """Adds up what PyTorch spends on tracing: the time of a call that captures a graph, less frit's."""

        def own() -> float:
            return self._profile.frit_seconds + self._profile.compile_seconds

        def call(*args: Any, **kwargs: Any) -> Any:
            graphs, start = counters["stats"]["unique_graphs"], time.perf_counter() - own()
            result = function(*args, **kwargs)
            if counters["stats"]["unique_graphs"] != graphs:
                self._tracing += time.perf_counter() - own() - start
            return result

        call.__wrapped__ = function  # type: ignore[attr-defined]  # `generate` reads the signature.
        return call

    def _batches(self, part: int) -> list[Any]:
        rng, vocabulary = np.random.default_rng(part), self._network.config.vocab_size
        shapes = rng.integers((1, SHORTEST), (MOST_ROWS + 1, LONGEST + 1), (BATCHES // self._stream.parts, 2))
        return [torch.from_numpy(rng.integers(vocabulary, size=shape)) for shape in shapes]

    def run(self, part: int) -> tuple[Spent, Any]:
        """Also gives the tokens, or the last vector of each batch."""
        is_decoding, self._tracing = self._stream.model.group == "decoding", 0.0
        batches = [] if is_decoding else self._batches(part)
        with torch.no_grad(), frit.torch.profile() as self._profile:
            start = time.perf_counter()
            if is_decoding:
                results = self._network.generate(
                    self._prompt,
                    max_new_tokens=NEW_TOKENS,
                    do_sample=False,
                    eos_token_id=None,
                    pad_token_id=0,
                )
            else:
                results = [self._encode(tokens)[-1, -1].tolist() for tokens in batches]
            seconds = time.perf_counter() - start
        return Spent(seconds - self._tracing, self._profile.compile_seconds, self._tracing), np.array(results)
