"""One recording and a few programs serve every length, with the bits of a program made for each alone."""

import inspect
import itertools
import math

import numpy as np
import pytest

import frit
from comparing import count_lookups, count_recordings, notes

WIDTH = 16
WEIGHT = np.random.default_rng(0).standard_normal((WIDTH, WIDTH), np.float32) / 4


def rows(n, seed=0):
    return np.random.default_rng([n, seed]).standard_normal((n, WIDTH), np.float32)


def makes_a_program(function, *args):
    before = count_lookups()
    function(*args)
    return count_lookups() != before


def causal(x):
    scores = np.where(np.tri(len(x), dtype=bool), x @ WEIGHT @ x.T, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-np.inf))
    return weights / weights.sum(-1, keepdims=True) @ x


def written(x):
    y = np.zeros((len(x) + 1, WIDTH), x.dtype)
    y[1:] = x
    return y * 2


USES = {
    "divide": lambda x: x / len(x),
    "float of it": lambda x: x * math.sqrt(len(x)),
    "slices": lambda x: x[1:] - x[:-1],
    "halves": lambda x: x[: len(x) // 2] * x[::-1][: len(x) // 2],
    "arange": lambda x: x * np.arange(len(x), dtype=np.float32)[:, None],
    "table": lambda x: x * np.cos(np.linspace(0, 1, len(x), dtype=np.float32))[:, None],
    "tri": causal,
    "cache": lambda x: np.concatenate([x, np.tanh(x[-1:])]) @ WEIGHT[0],
    "reshape": lambda x: (x.reshape(len(x) * 4, 4) @ WEIGHT[:4]).reshape(len(x), 4 * WIDTH),
    "sums": lambda x: (x * x).sum(0) + x.sum(),
    "gram": lambda x: x.T @ x,
    "cumsum": lambda x: np.cumsum(x, 0),
    "stack": lambda x: np.stack([x, -x]),
    "diagonal": lambda x: np.diagonal(x @ x.T),
    "pad": lambda x: np.pad(x, ((2, 400 - len(x)), (0, 0))),
    "write": written,
}


def gradient(function):
    return frit.grad(lambda x: np.sin(function(x)).sum())


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_code_that_uses_the_length_is_recorded_for_a_range(use):
    jitted = frit.jit(use)
    for n in range(40, 60):
        np.testing.assert_allclose(jitted(rows(n)), use(rows(n).astype(np.float64)), rtol=1e-4, atol=1e-4)
    assert count_recordings(jitted) <= 3
    assert not notes(jitted, rows(60))
    for n in (0, 1, 2, 3, 300):
        np.testing.assert_allclose(jitted(rows(n)), use(rows(n).astype(np.float64)), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_so_is_its_gradient(use):
    jitted = frit.jit(gradient(use))
    results = [jitted(rows(n)) for n in range(40, 46)]
    assert count_recordings(jitted) <= 3
    np.testing.assert_array_equal(results[-1], frit.jit(gradient(use))(rows(45)))
    x, step = rows(45).astype(np.float64), rows(45, 1).astype(np.float64) * 1e-6
    slope = (np.sin(use(x + step)).sum() - np.sin(use(x - step)).sum()) / 2
    assert np.vdot(jitted(x), step) == pytest.approx(slope, rel=1e-4)


@pytest.mark.parametrize(
    "function", [USES["sums"], USES["gram"], causal, frit.softmax, gradient(USES["cache"])]
)
def test_both_edges_of_each_range_have_the_bits_of_a_program_of_their_own(function):
    jitted = frit.jit(function)
    starts = [n for n in range(280) if makes_a_program(jitted, rows(n))]
    assert 3 < len(starts) < 30
    for n in sorted({0, 1, *starts, *(start - 1 for start in starts[1:])}):
        np.testing.assert_array_equal(jitted(rows(n)), frit.jit(function)(rows(n)), err_msg=f"{n} rows")


def test_the_order_of_the_lengths_changes_no_bit():
    def function(x):
        return np.exp(x - x.mean()).sum() / x.std()

    data = np.random.default_rng(0).standard_normal(200_000, np.float32)
    lengths = np.geomspace(2, len(data), 60).astype(int)
    rising, falling = frit.jit(function), frit.jit(function)
    assert [rising(data[:n]) for n in lengths] == [falling(data[:n]) for n in lengths[::-1]][::-1]


def test_batch_and_length_vary_together():
    def layer(x):
        batch, length, _ = x.shape
        return np.tanh(x.reshape(batch * length, WIDTH) @ WEIGHT).reshape(batch, length, WIDTH).mean(1)

    jitted = frit.jit(layer)
    for batch, length in itertools.product((3, 2, 5, 8), (20, 8, 33, 5)):
        x = rows(batch * length).reshape(batch, length, WIDTH)
        np.testing.assert_allclose(jitted(x), layer(x), atol=1e-5)
    assert count_recordings(jitted) == 3


def test_a_cache_grows_by_a_row_a_call():
    def step(cache, row):
        cache = np.concatenate([cache, row[None]])
        return cache, np.tanh(frit.softmax(cache @ row) @ cache @ WEIGHT)

    jitted, programs = frit.jit(step), 0
    cache, row = rows(0), rows(1)[0]
    for _ in range(500):
        programs += makes_a_program(jitted, cache, row)
        expected = np.concatenate([cache, row[None]])
        cache, row = jitted(cache, row)
        np.testing.assert_array_equal(cache, expected)
    assert programs < 25


def test_the_programs_grow_with_the_logarithm_of_the_longest():
    jitted, data = frit.jit(lambda x: (x - x.mean()) / len(x)), np.ones(2**22, np.float32)
    lengths = np.unique(np.geomspace(2, len(data), 400).astype(int))
    assert sum(makes_a_program(jitted, data[:n]) for n in lengths) <= math.log2(len(data))


def test_memory_follows_the_length_and_not_the_longest():
    def function(x):
        product = x @ x.T
        return (product * product.T[::-1]).sum()

    def pooled(jitted, n):
        """What a call takes from an empty pool, and so leaves in it."""
        frit._core.clear_caches()
        jitted(rows(n))
        return frit.cache_info().pooled_bytes

    jitted = frit.jit(function)
    assert min(pooled(jitted, n) for n in (2000, 1999)) >= 4 * 1999**2
    assert not makes_a_program(jitted, rows(1600))
    for n in (1600, 300):
        assert pooled(jitted, n) <= 1.1 * pooled(frit.jit(function), n)


def test_a_growing_result_leaves_no_trail_in_the_pool():
    frit.clear_caches()
    jitted, data = frit.jit(lambda x: x + 1), np.ones(2**20, np.float32)
    for n in np.geomspace(2**14, len(data), 200).astype(int):
        jitted(data[:n])
    assert frit.cache_info().pooled_bytes <= 2 * data.nbytes


def test_a_branch_on_the_length_is_followed():
    jitted = frit.jit(lambda x: x * 2 if len(x) > 10 else x * 3)
    for n in (*range(5, 16), 4, 30):
        np.testing.assert_array_equal(jitted(rows(n)), rows(n) * (2 if n > 10 else 3))
    assert count_recordings(jitted) == 3


def test_explain_names_the_line_that_pins_a_length():
    def function(x):
        total = x * 2
        for row in list(x):
            total = total + row
        return total

    jitted = frit.jit(function)
    assert not notes(jitted, rows(3))
    for n in (3, 4, 5):
        np.testing.assert_allclose(jitted(rows(n)), function(rows(n)), atol=1e-6)
    line = inspect.getsourcelines(function)[1] + 2
    assert f"test_lengths.py:{line}: a length is pinned here" in notes(jitted, rows(6))


def test_a_call_that_cannot_be_compiled_does_not_hold_back_other_lengths():
    def function(x, cotangent):
        return frit.vjp(np.tanh, x)[1](cotangent)

    jitted = frit.jit(function)
    for n in (5, 6):
        with pytest.raises(ValueError, match="cotangent"):
            jitted(rows(n), rows(n + 1))
    for n in (5, 6, 7):
        np.testing.assert_allclose(jitted(rows(n), rows(n))[0], function(rows(n), rows(n))[0], atol=1e-6)
        assert not notes(jitted, rows(n), rows(n))


def test_errors_come_at_the_lengths_at_which_numpy_has_them():
    jitted = frit.jit(lambda x, y: (x + y)[6])
    for n in (8, 9, 10):
        np.testing.assert_array_equal(jitted(rows(n), rows(n)), 2 * rows(n)[6])
    with pytest.raises(ValueError, match="broadcast"):
        jitted(rows(9), rows(10))
    with pytest.raises(IndexError):
        jitted(rows(6), rows(6))
    np.testing.assert_array_equal(jitted(rows(7), rows(1)), rows(7)[6] + rows(1)[0])
