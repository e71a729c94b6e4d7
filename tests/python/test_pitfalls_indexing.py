"""Offsets, strides and shapes that compilers are known to get wrong."""

import mmap

import numpy as np
import pytest
from numpy import float32 as f32
from numpy.lib.stride_tricks import as_strided

import frit
from checks import F32, LENGTHS, LEVELS, check, sample


@pytest.fixture
def huge():
    """2**31 + 1 bytes, the last of them 7. The rest all map to the system's page of zeros."""
    z = np.frombuffer(mmap.mmap(-1, 2**31 + 1, flags=mmap.MAP_PRIVATE), np.uint8)
    z[-1] = 7
    return z


@pytest.mark.slow_to_simulate
def test_i1_reductions_reach_past_32_bit_offsets(huge):
    check((frit.max(huge), frit.argmax(huge)), (np.uint8(7), np.int64(2**31)))


@pytest.mark.slow_to_simulate
def test_i1_a_few_elements_may_lie_past_32_bit_offsets(huge):
    check(frit.add(huge[:: 2**30], 1), np.uint8([1, 1, 8]))
    check(frit.add(huge[:: -(2**30)], 1), np.uint8([8, 1, 1]))
    check(frit.jit(lambda z: z[:: 2**30] + 1)(huge), np.uint8([1, 1, 8]))
    check(frit.jit(lambda z: z[:: 2**25] + 1)(huge), huge[:: 2**25] + 1)
    check(frit.jit(lambda z: z[-67:] + 1)(huge), huge[-67:] + 1)
    check(frit.take(huge, np.array([2**31, 5, -1])), np.uint8([7, 0, 7]))


def test_i7_a_batch_longer_than_the_sides_of_a_gpu_grid():
    x = sample((70000, 2, 2))
    check(frit.jit(lambda x: x.mT.copy())(x), x.mT)
    check(frit.softmax(np.ones_like(x)), np.full_like(x, 0.5))


def test_i7_more_arrays_than_the_parameters_of_a_gpu_kernel_hold():
    arrays = [np.full(3, i, F32) for i in range(600)]
    check(frit.jit(lambda arrays: [-x for x in arrays])(arrays), [-x for x in arrays])


def test_i2_negative_strides_outside_and_inside():
    x = np.arange(6, dtype=F32)
    want = f32([10, 8, 6, 4, 2, 0]), f32([[6, 4], [3, 1]])
    check(frit.jit(lambda a, b: (2 * a, b + 1))(x[::-1], x.reshape(2, 3)[::-1, ::-2]), want)
    check(frit.jit(lambda x: (2 * x[::-1], x.reshape(2, 3)[::-1, ::-2] + 1))(x), want)


@pytest.mark.parametrize("length", LENGTHS)
def test_i2_reversal_meets_forward_reads(length):
    def mixed(x, y):
        return x - y, x[::-1] - y[::-1], x - x[::-1]

    x, y = sample(length), sample(length, seed=1)[::-1]
    check(frit.jit(mixed)(x, y), mixed(x, y))


@pytest.mark.parametrize("fusion", LEVELS)
def test_i3_arrays_without_elements(fusion):
    @frit.jit(fusion=fusion)
    def uses(e, row):
        return e.sum(0), e.prod(0), e.mean(0), e.max(1), e + row, frit.softmax(e), np.concatenate([e, row, e])

    row, nothing = f32([[1, 2, 3]]), np.zeros((0, 3), F32)
    want = f32([0] * 3), f32([1] * 3), f32([np.nan] * 3), f32([]), nothing, nothing, row
    check(uses(nothing, row), want)
    check(frit.jit(frit.matmul, fusion=fusion)(np.ones((2, 0), F32), nothing), np.zeros((2, 3), F32))


@pytest.mark.parametrize("name", ["max", "min", "argmax", "argmin"])
def test_i3_an_extreme_of_nothing_is_an_error(name):
    with pytest.raises(ValueError, match=name):
        getattr(frit, name)(np.zeros((0, 3), F32), axis=0)


def test_i4_scalars_and_broadcast_arguments():
    check(frit.sum(np.array(3, F32)), f32(3))
    check(frit.sum(np.broadcast_to(f32(2.5), (2, 3)), axis=0), f32([5, 5, 5]))


@pytest.mark.parametrize("stride", [0, 1, 4, -12, 2**40])
def test_i4_the_stride_of_a_unit_axis_means_nothing(stride):
    column = as_strided(f32([1, 2, 3]), (3, 1), (4, stride))
    check(frit.add(column, f32([10, 20, 30])), f32([[11, 21, 31], [12, 22, 32], [13, 23, 33]]))


@pytest.mark.parametrize("fusion", LEVELS)
def test_i5_views_follow_logical_order(fusion):
    def views(t):
        return t.reshape(6), t.reshape(2, 3).sum(1), frit.argmax(t + 1)

    x = f32([[1, 2, 9], [4, 5, 6]])
    want = f32([1, 4, 2, 5, 9, 6]), f32([7, 20]), np.int64(4)
    check(frit.jit(views, fusion=fusion)(x.T), want)
    check(frit.jit(lambda x: views(x.T), fusion=fusion)(x), want)
    check(frit.jit(lambda x: frit.argmax((x + 1).T), fusion=fusion)(x), np.int64(4))


def ones_past_alignment(offset, count=33):
    memory = np.zeros(4 * count + 128, np.uint8)
    start = -memory.ctypes.data % 64 + offset
    ones = memory[start : start + 4 * count].view(F32)
    ones[:] = 1
    return ones


@pytest.mark.parametrize("count", [33, 300_001])
def test_i6_one_function_takes_every_alignment(count):
    compiled = frit.jit(lambda x: (x.sum(), x + x))
    for offset in (0, 4, 1):
        check(compiled(ones_past_alignment(offset, count)), (f32(count), np.full(count, 2, F32)))


def test_i6_misaligned_swapped_and_read_only_arguments():
    total = frit.jit(lambda x: x.sum())
    read_only = np.ones(33, F32)
    read_only.flags.writeable = False
    misaligned = np.ones(33, [("tag", "u1"), ("value", "f4")])["value"]
    for ones in (np.ones(33, F32), misaligned, np.ones(33, F32.newbyteorder()), read_only):
        check(total(ones), f32(33))
