"""Random programs that read and change outside state do the same under `jit` as without it.

FRIT_PROGRAMS sets how many run, and FRIT_FIRST_PROGRAM the first seed.
"""

import collections
import copy
import functools
import os
import traceback

import numpy as np
import pytest

import frit
from random_programs import generate
from random_worlds import Mismatch, compare

FIRST = int(os.environ.get("FRIT_FIRST_PROGRAM", "0"))
COUNT = int(os.environ.get("FRIT_PROGRAMS", "100"))
#: Fewer programs than this say little about proportions.
FEWEST_TO_JUDGE = 100


def test_jitted_programs_do_what_plain_ones_do():
    tally, failures = collections.Counter(), {}
    for seed in range(FIRST, FIRST + COUNT):
        program = generate(seed)
        try:
            tally.update(vars(compare(program)))
        except Exception as error:
            found = "".join(traceback.format_exception(error, limit=0 if type(error) is Mismatch else None))
            failures[seed] = f"Seed {seed}, after random_grammar.PRELUDE:\n{program}\n\n{found}"
    print(
        f"Of {COUNT} programs, {len(failures)} fail, {tally['has_kernel']} launch a kernel and "
        f"{tally['is_plain']} fall back to plain Python. {tally['returns']} of {tally['calls']} calls return."
    )
    if failures:
        shown = list(failures.values())[:3]
        pytest.fail("\n\n".join([*shown, f"These seeds fail: {list(failures)}"]), pytrace=False)
    if COUNT >= FEWEST_TO_JUDGE:
        assert tally["has_kernel"] > 0.75 * COUNT
        assert tally["is_plain"] < 0.1 * COUNT
        assert tally["returns"] > 4 * COUNT


def repeats_effects(function, *args, **kwargs):
    function(*args, **kwargs)
    return function(*args, **kwargs)


def loses_aliases(function, *args, **kwargs):
    return function(*(copy.copy(x) if isinstance(x, np.ndarray) else x for x in args), **kwargs)


def leaks(function, *args, **kwargs):
    function.__globals__["log"].append(frit.asarray(1.0))
    return function(*args, **kwargs)


@pytest.mark.parametrize("fault", [repeats_effects, loses_aliases, leaks])
def test_the_comparison_notices_a_planted_fault(fault):
    def faulty_jit(function):
        return functools.partial(fault, function) if function.__name__ == "function" else function

    with pytest.raises(Mismatch):
        for seed in range(50):
            compare(generate(seed), faulty_jit)
