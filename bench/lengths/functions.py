"""NumPy functions under `frit.jit`, over many lengths."""

import math
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import frit
from bench.lengths.rows import NUMPY_LENGTHS
from bench.results import FunctionRow

WIDTH, HEADS = 128, 4
_rng = np.random.default_rng(0)
_WEIGHTS = _rng.standard_normal((4, WIDTH, WIDTH), np.float32) / math.sqrt(WIDTH)


def trend(x: Any) -> Any:
    scores = (x - x.mean()) / x.std()
    return np.tanh(scores[1:] - scores[:-1]) * np.arange(1, len(x), dtype=np.float32) / len(x)


def softmax(x: Any) -> Any:
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def causal_attention(x: Any) -> Any:
    n = len(x)
    q, k, v = ((x @ _WEIGHTS[i]).reshape(n, HEADS, -1).transpose(1, 0, 2) for i in range(3))
    scores = np.where(np.tri(n, dtype=bool), q @ k.transpose(0, 2, 1) / math.sqrt(WIDTH // HEADS), -np.inf)
    return x + (softmax(scores) @ v).transpose(1, 0, 2).reshape(n, WIDTH) @ _WEIGHTS[3]


class Case(NamedTuple):
    function: Callable[..., Any]
    longest: int
    row: tuple[int, ...] = ()


CASES = {
    "differences of scores, 10 to 100,000": Case(trend, 100_000),
    "softmax of a vector, 10 to 100,000": Case(softmax, 100_000),
    "a causal attention layer, 10 to 1,000": Case(causal_attention, 1000, (WIDTH,)),
}
_ALONE, _TURNS = 24, 31


def _seconds(function: Callable[..., Any], x: Any) -> float:
    start = time.perf_counter()
    function(x)
    return time.perf_counter() - start


def _programs_made() -> tuple[int, ...]:
    info = frit.cache_info()
    return info.compiles, info.hits, info.disk_hits


def measure(title: str) -> FunctionRow:
    """In a process that has compiled nothing yet."""
    function, longest, row = CASES[title]
    data = _rng.standard_normal((longest, *row), np.float32)
    lengths = _rng.permutation(np.geomspace(10, longest, NUMPY_LENGTHS).round().astype(int))
    jitted, programs, compiling, ratios = frit.jit(function), 0, 0.0, []
    seen: set[int] = set()

    def after_another(x: Any) -> tuple[float, bool]:
        """The seconds, and whether it made a program. Each call finds the caches and the threads alike."""
        before = _programs_made()
        if seen:
            jitted(data[: lengths[0]])
        x.sum()
        return _seconds(jitted, x), _programs_made() != before

    for n in lengths:
        (first, is_new_range), (second, _) = after_another(data[:n]), after_another(data[:n])
        if is_new_range:
            programs, compiling = programs + 1, compiling + first - second
        elif n not in seen:
            ratios.append((first, second))
        seen.add(n)

    slowdowns = []
    for n in lengths[:_ALONE]:
        x = data[:n]
        np.testing.assert_allclose(jitted(x), function(x.astype(np.float64)), rtol=1e-4, atol=1e-4)
    for n in lengths[:_ALONE]:
        x = data[:n]
        frit.clear_caches()  # Or its kernels would take at launch what has differed before.
        (alone := frit.jit(function))(x)
        ranged = frit.jit(function)
        for other in (n - 2, n - 1, n):
            ranged(data[:other])
        slowdowns.append(statistics.median(_seconds(ranged, x) / _seconds(alone, x) for _ in range(_TURNS)))
    new_over_seen = sum(first for first, _ in ratios) / sum(second for _, second in ratios)
    return FunctionRow(
        title, programs, compiling, new_over_seen, statistics.geometric_mean(slowdowns), max(slowdowns)
    )
