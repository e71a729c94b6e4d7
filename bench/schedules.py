"""Times the suite under the polyhedral scheduler and under the tuner, beside the automatic schedule.

usage: python -m bench.schedules [TEXT...]    (only rows whose name contains one of the texts)
"""

import functools
import tempfile
from pathlib import Path
from typing import Any

import frit
from bench.engines import frit_engine
from bench.turns import Call, arguments_of, print_ratios, time_ratio
from bench.workloads import SUITE, Workload

TUNING_SECONDS = 2


def slowdowns(workload: Workload) -> list[float]:
    """The last is that of a second automatic kernel, which shows the noise."""
    function, arguments = workload.bound_to(frit_engine().ops), arguments_of(workload)

    def under(schedule: Any) -> Call:
        frit.clear_caches()  # Or a row could get the generalised kernel of an earlier one.
        call = functools.partial(frit.jit(function, schedule=schedule), *arguments)
        call()
        return call

    with tempfile.TemporaryDirectory() as folder:
        tuning = frit.Tuning(TUNING_SECONDS, Path(folder, "tuning.json"), progress=False)
        automatic, *others = map(under, ("auto", "polyhedral", tuning, "auto"))
    return [time_ratio(other, automatic) for other in others]


if __name__ == "__main__":
    print_ratios(["time over the automatic schedule's", "polyhedral", "tuned", "itself"], SUITE, slowdowns)
