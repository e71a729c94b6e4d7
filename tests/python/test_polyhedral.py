"""`schedule="polyhedral"`. test_workloads.py runs every workload under it."""

import re

import numpy as np
import pytest

import frit
from checks import check, sample, summed

X = sample((70, 300))


def centre(x):
    return x - x.max(-1, keepdims=True)


def polyhedral(function, *arguments):
    """The results, the schedule, and what the report says of it."""
    scheduled = frit.jit(function, schedule="polyhedral")
    (kernel,) = scheduled.explain(*arguments).kernels
    (note,) = kernel.notes
    return scheduled(*arguments), kernel.schedule, note


def test_isl_fuses_stages_under_the_loop_that_they_share():
    result, schedule, note = polyhedral(centre, X)
    assert re.fullmatch(
        r"polyhedral: isl chose \[parallel i0\] \{ \[i1\] \{ %\d+ \}; \[parallel i1\] .*", note
    )
    assert "barrier" not in schedule
    check(result, centre(X))


def test_isl_finds_a_matmul_permutable_with_two_parallel_loops():
    w = sample((300, 45), seed=1)
    result, _, note = polyhedral(lambda a, b: a @ b, X, w)
    assert re.search(r"permutable \[parallel i\d, parallel i\d", note)
    check(result, summed(X[:, :, None] * w, 1))


def test_a_scan_keeps_its_axis_serial():
    counts = sample(X.shape, np.int64)
    result, _, note = polyhedral(lambda x: x.cumsum(0), counts)
    assert "parallel i1" in note
    assert "parallel i0" not in note
    check(result, counts.cumsum(0))


def test_the_report_says_when_isl_exceeds_its_budget(monkeypatch):
    monkeypatch.setenv("FRIT_ISL_BUDGET", "10")
    result, schedule, note = polyhedral(centre, X)
    assert re.match("polyhedral: not applied, so the schedule is the automatic one: .*budget", note)
    assert schedule == frit.jit(centre).explain(X).schedule
    check(result, centre(X))


def test_isl_schedules_a_kernel_of_many_axes():
    counts = sample((2,) * 16, np.int32)
    result, _, note = polyhedral(lambda x: (x.T ^ x).max(0), counts)
    assert note.startswith("polyhedral: isl chose")
    check(result, (counts.T ^ counts).max(0))


def test_a_bad_budget_is_refused(monkeypatch):
    monkeypatch.setenv("FRIT_ISL_BUDGET", "lots")
    with pytest.raises(ValueError, match="FRIT_ISL_BUDGET"):
        polyhedral(centre, X)
