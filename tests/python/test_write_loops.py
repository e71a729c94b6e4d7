"""Loops that assign to an array piece by piece give NumPy's values, from a program of linear size."""

import itertools
import math

import numpy as np
import pytest

import frit
from checks import check


def for_each(items):
    """Calls the function on each item. A `for` loop would be rolled, and leave the graph no writes."""
    return lambda step: list(map(step, items))


def forwards(y):
    @for_each(range(1, len(y)))
    def _(i):
        y[i] += y[i - 1] // 2


def backwards_through_a_view(y):
    forwards(y[-2::-1])


def windows(y):
    @for_each(range(3, len(y)))
    def _(i):
        y[i] = y[i - 3 : i].sum() % 1000


def shuffled(y):
    order = np.random.default_rng(0).permutation(len(y)).tolist()

    @for_each(itertools.pairwise(order))
    def _(pair):
        y[pair[1]] += y[pair[0]] // 2


def square(y):
    side = math.isqrt(len(y))
    return y.reshape(side, side), itertools.product(range(1, side), range(1, side))


def table(y):
    costs, places = square(y)

    @for_each(places)
    def _(place):
        i, j = place
        costs[i, j] += np.minimum(costs[i - 1, j], costs[i, j - 1])


def table_by_rows_and_columns(y):
    costs, places = square(y)

    @for_each(places)
    def _(place):
        j, i = place
        costs[i][j] += np.minimum(costs[i - 1][j], costs.T[j - 1][i])


LOOPS = [forwards, backwards_through_a_view, windows, shuffled, table, table_by_rows_and_columns]


def on_a_copy(loop):
    def function(x):
        y = x.copy()
        loop(y)
        return y

    return function


@pytest.mark.parametrize("loop", LOOPS)
def test_a_loop_of_writes_matches_numpy(loop):
    x = np.random.default_rng(1).integers(100, size=18 * 18)
    check(frit.jit(on_a_copy(loop))(x), on_a_copy(loop)(x))


@pytest.mark.parametrize("loop", LOOPS)
def test_the_program_and_its_traffic_grow_with_the_writes(loop):
    def size(length):
        report = frit.jit(on_a_copy(loop)).explain(np.arange(length))
        operands = sum(len(node.operands) for node in report.nodes)
        return np.array([operands, sum(kernel.bytes_written for kernel in report.kernels)])

    assert (size(30 * 30) < 6 * size(15 * 15)).all()


def random_box(random, shape, counts):
    def side(extent, count):
        step = int(random.choice([1, 1, 1, 1, 1, 1, -1, 2])) if 2 * count <= extent else 1
        start = int(random.integers(extent - (count - 1) * abs(step)))
        chosen = range(start, start + count * abs(step), abs(step))[:: 1 if step > 0 else -1]
        return slice(chosen[0], None if chosen[-1] + step < 0 else chosen[-1] + step, step)

    return tuple(map(side, shape, counts))


@pytest.mark.parametrize("shape", [(150,), (40, 3), (9, 14), (5, 1, 6, 7)])
@pytest.mark.parametrize("seed", range(3))
def test_random_boxes_are_read_and_written_as_in_numpy(shape, seed):
    def function(x):
        random, y = np.random.default_rng(seed), x.copy()
        for step in range(90):
            view = y.transpose(random.permutation(y.ndim).tolist())[None] if step % 4 == 3 else y
            counts = [min(n, int(random.choice([1, 1, 1, 1, 1, 2, 3, 7]))) for n in view.shape]
            source, target = (random_box(random, view.shape, counts) for _ in range(2))
            view[target] = view[source] + step
        return y

    x = np.arange(math.prod(shape)).reshape(shape) * 1000
    check(frit.jit(function)(x), function(x))


def test_a_recurrence_has_its_gradient():
    def total(x):
        y = np.zeros_like(x)
        for i in range(len(x)):
            y[i] = y[i - 1] + x[i]
        return y.sum()

    check(frit.jit(frit.grad(total))(np.ones(70)), np.arange(70.0, 0, -1))


@pytest.mark.not_on_ascend
def test_shifted_reads_of_a_padded_array_store_it_once():
    def blur(image):
        padded = np.pad(image, 1, mode="edge")
        return padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]

    image = np.ones((500, 500), np.float32)
    assert frit.jit(blur).explain(image).temporary_bytes < 1.1 * image.nbytes
