"""Times the suite on programs for a range of lengths, beside programs for each shape alone.

usage: python -m bench.generalised [TEXT...]    (only rows whose name contains one of the texts)
"""

import numpy as np

from bench.engines import frit_engine
from bench.turns import arguments_of, print_ratios, time_ratio
from bench.workloads import SUITE, Workload


def slowdown(workload: Workload) -> list[float]:
    engine, arguments = frit_engine(), arguments_of(workload)
    special = engine.compile(workload.bound_to(engine.ops))
    special(*arguments)
    # A first call in which every extent differs makes all of them vary in the next.
    general = engine.compile(workload.bound_to(engine.ops))
    others = [np.zeros([n + 4 if n > 1 else n for n in x.shape], x.dtype) for x in workload.inputs]
    general(*others, *arguments[len(others) :])
    return [time_ratio(lambda: general(*arguments), lambda: special(*arguments))]


if __name__ == "__main__":
    print_ratios(["time over a specialised kernel's", "generalised"], SUITE, slowdown)
