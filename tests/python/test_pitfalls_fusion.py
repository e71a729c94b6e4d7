"""Graphs on which fusing or simplifying is known to go wrong."""

import itertools

import numpy as np
import pytest
from numpy import float32 as f32

import frit
from checks import F32, LEVELS, check, sample, unrolled

each_level = pytest.mark.parametrize("fusion", LEVELS)


def crossed_sums(x):
    a = x + 1
    return a * a.sum(0) + a.sum(1)[:, None]


@each_level
def test_f1_no_merge_closes_a_cycle(fusion):
    compiled = frit.jit(crossed_sums, fusion=fusion)
    check(compiled(f32([[1, 2], [3, 4]])), f32([[17, 29], [33, 49]]))
    squared = frit.jit(lambda x: (a := x + 1) + a @ a, fusion=fusion)
    check(squared(f32([[1, 2], [3, 4]])), f32([[18, 24], [32, 42]]))
    for side in (67, 700):
        whole_numbers = np.rint(sample((side, side)))
        check(compiled(whole_numbers), crossed_sums(whole_numbers))


@each_level
def test_f2_a_temporary_is_not_overwritten_while_it_is_read(fusion):
    def mirrored(x):
        for _ in range(3):
            x = x + x[::-1, ::-1] * 2
            x = x - x.T * 3
        return x

    x = sample((131, 131))
    check(frit.jit(mirrored, fusion=fusion)(x), mirrored(x))


@each_level
@pytest.mark.parametrize("dtype", [F32, np.dtype(np.int32)], ids=str)
def test_f3_simplified_results_share_no_memory(dtype, fusion):
    def identities(x):
        y = x + 1
        return x * 1, x + 0, x - 0, x / 1.0, np.negative(-x), x.astype(dtype), y, x + 1, y.reshape(1, -1) * 1

    x = np.arange(67).astype(dtype)
    results = frit.jit(identities, fusion=fusion)(x)
    check(results, identities(x))
    for one, other in itertools.combinations([x, *results], 2):
        assert not np.shares_memory(one, other)
    results[0][:] = results[6][:] = -1
    check((x, results[7]), (np.arange(67).astype(dtype), np.arange(1, 68).astype(dtype)))


@each_level
def test_f4_a_draw_is_not_repeated_when_it_is_broadcast(fusion):
    key = frit.random.key(0)
    rows = frit.jit(lambda key: frit.random.uniform(key, (5,)) * np.ones((4, 5), F32), fusion=fusion)(key)
    check(rows, np.tile(frit.random.uniform(key, (5,)), (4, 1)))


def smoothed(x, rounds):
    return unrolled(lambda x, _: (x + np.roll(x, 1)) * 0.5, x, rounds)


@each_level
def test_f5_repeated_rolls_are_not_inlined_exponentially(fusion):
    compiled, x = frit.jit(smoothed, fusion=fusion), f32([1, 0, 0, 0, 0])
    result = compiled(x, 40)
    check(result, smoothed(x, 40))
    np.testing.assert_allclose(result, [0.200083, 0.200026, 0.199933, 0.199933, 0.200026], atol=1e-6)
    short, long = (sum(len(k.stages) for k in compiled.explain(x, rounds).kernels) for rounds in (40, 160))
    assert long < 6 * short


@each_level
def test_f5_a_chain_of_ten_thousand_ops(fusion):
    def count(x):
        return unrolled(lambda x, _: x + 1, x, 10000)

    check(frit.jit(count, fusion=fusion)(np.zeros(17, F32)), np.full(17, 10000, F32))


def test_f5_a_long_chain_of_views():
    def shuffled(x):
        return unrolled(lambda x, _: x.T.reshape(6, 35)[::-1], x, 300) + 1

    x = sample((6, 35))
    check(frit.jit(shuffled)(x), shuffled(x))


def test_i7_a_sum_of_six_hundred_arguments():
    arrays = [np.full(67, i, F32) for i in range(600)]
    check(frit.jit(sum)(arrays), np.full(67, 599 * 300, F32))


@each_level
def test_f5_rank_twelve(fusion):
    def mixed(x, y):
        return x * y + x.T, (x - y.T).max(axis=tuple(range(0, 12, 2)))

    x, y = sample((2,) * 12), sample((2, 1) * 6, seed=1)
    check(frit.jit(mixed, fusion=fusion)(x, y), mixed(x, y))


@each_level
def test_f6_what_nearly_is_a_layer_norm_keeps_its_meaning(fusion):
    @frit.jit(fusion=fusion)
    def scaled(x, scale):
        centred = x - x.mean(-1, keepdims=True)
        return centred / np.sqrt((centred * centred).mean(-1, keepdims=True)) * scale, centred

    check(scaled(f32([[1, 3]]), f32([[2], [5]])), (f32([[-2, 2], [-5, 5]]), f32([[-1, 1]])))
