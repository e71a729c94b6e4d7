"""The last, partial vector of a loop: its idle lanes count for nothing, and touch no memory."""

import ctypes
import itertools
import mmap

import numpy as np
import pytest

import frit
from checks import BF16, BOOL, F16, F32, F64, LENGTHS, check, sample

pytestmark = pytest.mark.every_target

SIZES = (BOOL, np.dtype(np.int8), F16, BF16, F32, F64)

_mprotect = ctypes.CDLL(None).mprotect
_mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


def fenced(x):
    """Two read-only copies of `x`. One starts right after an unreadable page, and one ends right before."""
    page = mmap.PAGESIZE
    inside = -(-x.nbytes // page) * page
    for start in (page, page + inside - x.nbytes):
        memory = np.frombuffer(mmap.mmap(-1, inside + 2 * page), np.uint8)
        copy = memory[start : start + x.nbytes].view(x.dtype).reshape(x.shape)
        copy[...] = x
        assert _mprotect(memory.ctypes.data, memory.size, 0) == 0
        assert _mprotect(memory.ctypes.data + page, inside, mmap.PROT_READ) == 0
        yield copy


@pytest.mark.parametrize(("shape", "axis"), [((37,), 0), ((5, 37), 1), ((37, 5), 0), ((37, 5), None)])
def test_v1_idle_lanes_stay_out_of_reductions(shape, axis):
    def reductions(nines, negatives, zeros):
        return (
            np.min(nines, axis),
            np.max(negatives, axis),
            np.argmin(nines, axis),
            np.argmax(negatives, axis),
            np.sum(np.exp(zeros), axis),
            np.sum(nines + 1, axis),
            np.prod(zeros - 1, axis),
            np.max(zeros - 1, axis),
            np.all(nines, axis),
            np.any(nines == 0, axis),
        )

    arguments = np.full(shape, 9, np.uint8), np.full(shape, -9, np.int8), np.zeros(shape, F32)
    check(frit.jit(reductions)(*arguments), reductions(*arguments))


def test_v1_idle_lanes_raise_no_index_error():
    table, indices = sample(5), np.full(37, 100)
    check(frit.jit(lambda table, i: frit.take(table, i - 98))(table, indices), table[indices - 98])


@pytest.mark.parametrize("dtype", [np.int16, F32, F64], ids=lambda dtype: np.dtype(dtype).name)
@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_v2_a_sum_reads_nothing_outside_its_argument(order, dtype):
    x = np.arange(990).reshape(3, 5, 66).astype(dtype)
    want = (1650 * np.arange(3)[:, None] + 660 + 5 * np.arange(66)).astype(dtype)
    for stored in fenced(x.transpose(order)):
        check(frit.sum(stored.transpose(np.argsort(order)), axis=1, dtype=dtype), want)


@pytest.mark.parametrize("dtype", SIZES, ids=str)
@pytest.mark.parametrize("length", LENGTHS)
def test_v2_loops_over_a_vector_read_nothing_outside_it(length, dtype):
    def uses(x):
        return x.astype(F64), x[::-1].copy(), np.max(x), np.argmin(x)

    x, compiled = sample(length, dtype), frit.jit(uses)
    for copy in fenced(x):
        check(compiled(copy), uses(x))


@pytest.mark.parametrize("dtype", SIZES[1:], ids=str)
@pytest.mark.parametrize("step", [2, 3, 8, 11, -2, -5])
def test_v2_strided_loads_stop_at_the_last_element(step, dtype):
    for count in (64, 67):
        x = sample((count - 1) * abs(step) + 1, dtype)
        for copy in fenced(x):
            check(frit.negative(copy[::step]), -x[::step])


MOVES = {
    "transpose": lambda x: x.T.copy(),
    "pad": lambda x: np.pad(x, ((1, 2), (19, 21))),
    "pad_reversed": lambda x: np.pad(x[::-1, ::-1], 3),
    "pad_strided": lambda x: np.pad(x[:, ::2], 9),
    "roll": lambda x: np.maximum(np.roll(x, 5, axis=1), np.roll(x, -3, axis=0)),
    "tile": lambda x: np.tile(x, (2, 3)),
    "regroup": lambda x: x.T.reshape(x.shape).copy(),
    "columns": lambda x: np.max(x, axis=0),
    "rows": lambda x: x == np.max(x, axis=1, keepdims=True),
}


@pytest.mark.parametrize("dtype", [np.dtype(np.int8), F16, F32], ids=str)
@pytest.mark.parametrize("name", MOVES)
def test_v2_views_and_tiles_read_nothing_outside_a_matrix(name, dtype):
    compiled = frit.jit(MOVES[name])
    for shape in ((19, 35), (67, 3)):
        x = sample(shape, dtype)
        for copy in fenced(x):
            check(compiled(copy), MOVES[name](x))
