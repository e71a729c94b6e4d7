"""One program for a GPU serves a range of lengths, and gives the bits of a program for each shape alone."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

import frit
from checks import F16, F32, Near, check, sample, widened
from comparing import count_lookups

pytestmark = pytest.mark.needs_gpu

TABLE = 50


def normal(*shape, dtype=F32, seed=0):
    return sample(shape, dtype, seed)


def ids(n):
    return np.random.default_rng(n).integers(0, TABLE, n)


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True, initial=-np.inf))
    return e / e.sum(-1, keepdims=True)


def layer_norm(x, weight):
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * weight


def layer_norm_gradient(x, weight, g):
    normed, inner = layer_norm(x, 1), g * weight
    inner = inner - inner.mean(-1, keepdims=True) - normed * (inner * normed).mean(-1, keepdims=True)
    return inner / np.sqrt(x.var(-1, keepdims=True) + 1e-5), (g * normed).sum(0)


def add_at(table, places, values):
    table = table.copy()
    np.add.at(table, places, values)
    return table


def weights_of(q, k, causal):
    scores = q @ k.mT / np.sqrt(q.shape[-1])
    return softmax(np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf) if causal else scores)


def attention(q, k, v, causal=False):
    return weights_of(q, k, causal) @ v


def causal_attention(q, k, v):
    return frit.attention(q, k, v, causal=True)


def causal_attention_gradient(q, k, v, g):
    p, dp = weights_of(q, k, True), g @ v.mT
    ds = p * (dp - (p * dp).sum(-1, keepdims=True)) / np.sqrt(q.shape[-1])
    return ds @ k, ds.mT @ q, p.mT @ g


def gradient(function, *argnums):
    """Its last argument is the cotangent."""
    return frit.grad(lambda *a: (function(*a[:-1]) * a[-1]).astype(F32).sum(), argnums=argnums)


def heads(count, dtype):
    return lambda n: [normal(2, n, 16, dtype=dtype, seed=seed) for seed in range(count)]


class Case(NamedTuple):
    function: Callable
    arguments: Callable
    #: Tried on both sides of each.
    powers: tuple
    #: For the lengths from an eighth of the last power up to it.
    most_programs: int
    #: Takes float64, if `function` is not NumPy's too.
    reference: Callable | None = None


CASES = {
    "elementwise": Case(lambda x: x * 2 + 1, lambda n: [normal(n)], (4, 1024, 8192), 4),
    "broadcast": Case(lambda x, b: x + b, lambda n: [normal(3, n), normal(n)], (16, 256, 4096), 4),
    "sum": Case(lambda x: x.sum(), lambda n: [normal(n)], (4, 1024, 4096, 32768), 7),
    "rows": Case(lambda x: x.sum(1), lambda n: [normal(n, 24)], (32, 1024), 4),
    "long rows": Case(lambda x: x.sum(1), lambda n: [normal(5, n)], (64, 1024, 8192), 11),
    "columns": Case(lambda x: x.sum(0), lambda n: [normal(n, 64)], (16, 64, 1024), 6),
    "softmax": Case(frit.softmax, lambda n: [normal(5, n)], (32, 2048, 8192), 9, softmax),
    "layer norm": Case(layer_norm, lambda n: [normal(n, 48), normal(48)], (16, 512), 4),
    "layer norm gradient": Case(
        gradient(layer_norm, 0, 1),
        lambda n: [normal(n, 48), normal(48), normal(n, 48, seed=1)],
        (16, 256),
        4,
        layer_norm_gradient,
    ),
    "cumsum": Case(np.cumsum, lambda n: [normal(n)], (16, 1024, 4096), 5),
    "embedding": Case(lambda table, i: table[i], lambda n: [normal(TABLE, 24), ids(n)], (32, 1024), 4),
    "embedding gradient": Case(
        gradient(lambda table, i: table[i], 0),
        lambda n: [normal(TABLE, 4), ids(n), normal(n, 4)],
        (16, 512, 8192),
        6,
        lambda table, i, g: [add_at(np.zeros_like(table), i, g)],
    ),
    "histogram": Case(add_at, lambda n: [np.zeros(TABLE, np.int64), ids(n), np.arange(n)], (64, 4096), 5),
    "concat": Case(
        lambda x, y: np.concatenate([x, y], 1), lambda n: [normal(2, n, 8), normal(2, 1, 8)], (16, 512), 6
    ),
    "matmul": Case(np.matmul, lambda n: [normal(n, 32), normal(32, 32, seed=1)], (16, 256), 5),
    "matmul of halves": Case(
        np.matmul, lambda n: [normal(n, 32, dtype=F16), normal(32, 32, dtype=F16)], (16, 256), 6
    ),
    "matmul gradient": Case(
        gradient(np.matmul, 0, 1),
        lambda n: [normal(n, 32, dtype=F16), normal(32, 24, dtype=F16), normal(n, 24, dtype=F16)],
        (64, 256),
        7,
        lambda x, w, g: (g @ w.T, x.T @ g),
    ),
    "attention": Case(frit.attention, heads(3, F32), (64,), 11, attention),
    "causal attention": Case(causal_attention, heads(3, F16), (128,), 11, lambda *a: attention(*a, True)),
    "decoding": Case(
        frit.attention, lambda n: [normal(2, 1, 16), *heads(3, F32)(n)[1:]], (32, 512), 15, attention
    ),
    "attention gradient": Case(
        gradient(causal_attention, 0, 1, 2), heads(4, F16), (128,), 12, causal_attention_gradient
    ),
}


def as_list(results):
    return list(results) if isinstance(results, tuple | list) else [results]


def run(jitted, arguments):
    results = jitted(*(frit.asarray(x, device="cuda") for x in arguments))
    return [np.asarray(result.to_device("cpu")) for result in as_list(results)]


def check_values(results, case, arguments):
    wide = [widened(x) if x.dtype.kind == "f" else x for x in arguments]
    for got, want in zip(results, as_list((case.reference or case.function)(*wide)), strict=True):
        dtype = arguments[0].dtype
        if dtype.kind != "f":
            check(got, want)
            continue
        # Terms of about 1 cancel in these sums. In float16 only the operands and the result are rounded.
        scale = max(1, np.abs(want).max(initial=0), np.sqrt(max(max(x.shape) for x in arguments)) / 4)
        check(got, Near(np.asarray(want), (2 if dtype == F16 else 16) * np.finfo(dtype).eps * scale, dtype))


@pytest.mark.parametrize("name", CASES)
def test_a_length_gets_the_values_and_the_bits_of_its_own_program(name):
    case = CASES[name]
    jitted = frit.jit(case.function)
    # Lengths off the boundaries come first, so that the others meet programs made for another length.
    inside = [3, *(power * eighths // 8 for power in case.powers for eighths in (7, 9))]
    edges = [power + step for power in case.powers for step in (-1, 0, 1)]
    for n in [*inside, 0, 1, *edges]:
        arguments = case.arguments(n)
        results = run(jitted, arguments)
        check_values(results, case, arguments)
        if n in edges:
            check(results, run(frit.jit(case.function), arguments), f"length {n}")


@pytest.mark.parametrize("name", CASES)
def test_few_programs_serve_many_lengths(name):
    case = CASES[name]
    jitted = frit.jit(case.function)
    lengths = np.unique(np.geomspace(case.powers[-1] / 8, case.powers[-1], 30).astype(int))
    programs = 0
    for n in np.random.default_rng(0).permutation(lengths):
        arguments, before = case.arguments(int(n)), count_lookups()
        check_values(run(jitted, arguments), case, arguments)
        programs += count_lookups() > before
    assert 1 <= programs <= case.most_programs


@pytest.mark.parametrize("dtype", [F32, F16])
def test_the_library_takes_over_at_the_same_length_as_for_a_fixed_shape(dtype):
    case = Case(np.matmul, lambda n: [normal(n, 256, dtype=dtype), normal(256, 256, dtype=dtype)], (), 0)
    jitted = frit.jit(case.function)
    for n in (200, 250, 300, 255, 256, 257):
        arguments = case.arguments(n)
        alone = frit.jit(case.function)
        assert bool(alone.explain(*arguments, device="cuda").kernels[0].library) == (n >= 256)
        results = run(jitted, arguments)
        check_values(results, case, arguments)
        check(results, run(alone, arguments), f"length {n}")
