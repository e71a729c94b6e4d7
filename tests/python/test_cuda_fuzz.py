"""A slice of the fuzzer's graphs on a GPU."""

import pytest

from frit._fuzz import schedules, verify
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
