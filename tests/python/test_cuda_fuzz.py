"""A slice of the fuzzer's graphs on a GPU."""

import numpy as np
import pytest

from frit._fuzz import Setup, schedules, verify
from frit._fuzz.generator import Scope, generate
from frit._fuzz.setups import Choices

pytestmark = [pytest.mark.needs_gpu, pytest.mark.never_sampled]


@pytest.mark.parametrize("schedule", schedules.KINDS)
def test_a_slice_agrees(schedule):
    scope = Scope(elements=2000, choices=Choices("cuda", schedule=schedule))
    first = 100 * list(schedules.KINDS).index(schedule)
    kinds = set()
    for seed in range(first, first + (1 if schedule == "tune" else 5)):
        case = generate(seed, scope)
        kinds |= set(verify(case.function(), case.arrays(), case.setup))
    assert {("schedule", schedule), ("target", "cuda")} <= kinds


def test_a_scatter_whose_places_are_dealt_out_to_lanes():
    def function(x, index):
        return [np.take_along_axis(x, index, axis=0)]

    setup = Setup(schedule="manual", device="cuda:0", gradient="inside", edits=("vectorize(axis(1), 4)",))
    verify(function, [np.arange(8.0), np.array([6, 3, 3, 0, 7, 1, 6, 6])], setup)
