"""Shrunken cases with which `frit fuzz` once found a fault."""

import numpy as np

from frit._fuzz import Setup, verify


def test_a_scan_that_is_unrolled_by_one_in_a_task_longer_than_its_axis():
    edits = ("parallel(axis(0), 256)", "unroll(axis(0), 1)")
    verify(lambda x: [np.cumsum(x)], [np.array([0.25, 0.5])], Setup(schedule="manual", edits=edits))
