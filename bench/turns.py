"""What the comparisons of frit with itself share: calls that take turns, and a table of ratios."""

import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import frit
from bench.data import make_inputs
from bench.report import table
from bench.workloads import Workload

TURNS = 15
Call = Callable[[], object]


def arguments_of(workload: Workload) -> list[Any]:
    return [*make_inputs(workload), *([frit.random.key(0)] if workload.draws_dropout else [])]


def seconds(call: Call) -> float:
    """Of a second call, which finds the caches and the threads as the first left them."""
    call()
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def time_ratio(call: Call, other: Call, turns: int = TURNS) -> float:
    """The median, over turns, of the time of `call` over that of `other`."""
    return statistics.median(seconds(call) / seconds(other) for _ in range(turns))


def print_ratios(
    header: list[str], workloads: Iterable[Workload], ratios_of: Callable[[Workload], Sequence[float]]
) -> None:
    """A line for each workload whose name contains one of the command's arguments, and the means."""
    texts = sys.argv[1:] or [""]
    chosen = [each for each in workloads if not each.tiny and any(text in each.name for text in texts)]
    if not chosen:
        sys.exit(f"No row's name contains one of {texts}.")
    lines = {each.title: ratios_of(each) for each in chosen}
    columns = list(zip(*lines.values(), strict=True))
    for name, summarise in (("geometric mean", statistics.geometric_mean), ("least", min), ("most", max)):
        lines[name] = [summarise(column) for column in columns]
    print(table(header, ([title, *(f"{x:.2f}" for x in ratios)] for title, ratios in lines.items())))
