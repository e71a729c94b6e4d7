"""Shrunken cases with which `frit fuzz` once found a fault."""

import numpy as np
import pytest

import frit
from frit import _core
from frit._fuzz import Setup, verify


def test_a_scan_that_is_unrolled_by_one_in_a_task_longer_than_its_axis():
    edits = ("parallel(axis(0), 256)", "unroll(axis(0), 1)")
    verify(lambda x: [np.cumsum(x)], [np.array([0.25, 0.5])], Setup(schedule="manual", edits=edits))


@pytest.mark.parametrize(("columns", "task"), [(18, 38), (50, 20)])
def test_a_scan_around_vectors_whose_number_differs_between_tasks(columns, task):
    x = np.random.default_rng(0).standard_normal((2, columns), np.float32)
    edits = ("reorder(axis(0), axis(1))", f"parallel(axis(1), {task})")
    verify(lambda x: [np.minimum.accumulate(x)], [x], Setup(schedule="manual", edits=edits))


def test_the_automatic_schedule_of_a_broadcast_scan_is_legal():
    def function(x):
        return [np.bitwise_or.accumulate(np.broadcast_to(x, (17, 2)), axis=1)]

    verify(function, [np.array([6, -36], np.int32)], Setup(schedule="manual"))


@pytest.mark.parametrize("target", _core.cpu_targets())
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_zero_over_zero_in_idle_lanes_stays_out_of_a_sum(target, dtype):
    for length in (1, 3, 5, 6, 7, 13):
        x = np.arange(1, length + 1, dtype=dtype)
        verify(lambda a, b: [np.sum(a / b)], [x, x / 2], Setup(target=target))


def test_a_bfloat16_scalar_on_the_left_of_a_traced_one():
    two = frit.bfloat16.type(2)
    function = frit.jit(lambda x: (two + x.sum(), two * x[0], two < x.max()))
    assert function(np.array([3], frit.bfloat16)) == (5, 6, True)


def test_scans_that_differ_only_in_their_axis_keep_their_own_schedules():
    verify(lambda x: [np.cumsum(x, axis=1), np.cumsum(x, axis=0)], [np.eye(2)], Setup(schedule="manual"))


def test_the_sum_that_einsum_takes_first_may_overflow():
    rows = np.array([[3e38, 3e38], [1, 2]], np.float32)
    verify(lambda x, y: [frit.einsum("a,aZ->a", x, y)], [np.array([0.25, 3], np.float32), rows])
