"""Times the rows of the suite that are bound by arithmetic on two threads and on one.

usage: python -m bench.threads [TEXT...]    (only rows whose name contains one of the texts)
"""

import functools

import frit
from bench.engines import frit_engine
from bench.turns import Call, arguments_of, print_ratios, time_ratio
from bench.workloads import SUITE, Workload


def speedup(workload: Workload) -> list[float]:
    engine, arguments = frit_engine(), arguments_of(workload)

    def on(threads: int) -> Call:
        frit.set_num_threads(threads)
        function = functools.partial(engine.compile(workload.bound_to(engine.ops)), *arguments)
        function()

        def call() -> None:
            frit.set_num_threads(threads)
            function()

        return call

    return [time_ratio(on(1), on(2))]


if __name__ == "__main__":
    print_ratios(
        ["speed over one thread's", "two threads"],
        (w for w in SUITE if w.computes or w.matmul_flops),
        speedup,
    )
