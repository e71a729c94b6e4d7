"""Times rows of the suite at ten times their size, and sets the peak of memory against the plan.

usage: python -m bench.growth [TEXT...]    (only rows whose name contains one of the texts)
"""

import dataclasses
import functools

import frit
from bench.data import as_tuple
from bench.engines import frit_engine
from bench.memory import peak_memory
from bench.turns import Call, arguments_of, print_ratios, time_ratio
from bench.workloads import SUITE, Workload

FACTOR = 10
#: A row that a cache holds would lose that advantage, so each starts with at least this much input.
LEAST_BYTES = 64 << 20


def scaled(workload: Workload, factor: int) -> Workload:
    """Along the first axis of the inputs that have the rank of the first."""
    rank = len(workload.inputs[0].shape)
    inputs = [
        dataclasses.replace(x, shape=(x.shape[0] * factor, *x.shape[1:])) if len(x.shape) == rank else x
        for x in workload.inputs
    ]
    return dataclasses.replace(workload, inputs=inputs)


def prepared(workload: Workload) -> tuple[Call, float]:
    """A call, and the peak of its resident bytes over those of its arguments, results and temporaries."""
    function, arguments = frit.jit(workload.bound_to(frit_engine().ops)), arguments_of(workload)
    call = functools.partial(function, *arguments)
    given = sum(x.nbytes for x in arguments)
    planned = sum(x.nbytes for x in as_tuple(call())) + function.explain(*arguments).temporary_bytes
    return call, (given + peak_memory(call).of_call) / (given + planned)


def growth(workload: Workload) -> list[float]:
    start = -(-LEAST_BYTES // sum(x.nbytes for x in workload.inputs))
    (small, small_peak), (large, large_peak) = (prepared(scaled(workload, start * n)) for n in (1, FACTOR))
    return [time_ratio(large, small, turns=3), small_peak, large_peak]


if __name__ == "__main__":
    header = ["row", f"time at {FACTOR}x the size", "peak over the plan", f"the same at {FACTOR}x"]
    print_ratios(header, (each for each in SUITE if not each.matmul_flops), growth)
