"""`frit bench`."""

import argparse
import functools
import statistics
import time
from collections.abc import Callable

from frit._base import runtime
from frit._base.escaping import printable
from frit._cli import kernels, options, sampling, wording
from frit._jit import jitted
from frit._jit.composite import Kernel
from frit._ops.conversion import asarray

HELP = """\
The inputs are random. "first call" includes tracing and compiling, or loading
from the disk cache. "time" is the median for a later call, and GB/s counts the
bytes that its launches read and write. Several schedules are timed in turns.

examples:
  frit bench kernel.json --schedule auto --schedule polyhedral
  frit bench kernels/ --fusion none"""

#: A timing covers enough calls to last this long, so that the clock and a wait for the GPU count for little.
_BATCH_SECONDS = 2e-3
_FEWEST_BATCHES = 3
_COLUMNS = "{:>10}  {:>7}  {:>8}  {:>10}  {:10}  {}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_kernels(parser)
    meaning = "how long to time each kernel under each schedule (default: %(default)s)"
    parser.add_argument("--seconds", type=options.real_number(), default=0.5, metavar="S", help=meaning)
    options.add_sampling(parser)
    options.add_compiling(parser, repeats=True)


def _time(call: Callable[[], object], count: int, device: str) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    runtime.synchronize(device)
    return (time.perf_counter() - start) / count


def _medians(calls: list[Callable[[], object]], device: str, seconds: float) -> list[float]:
    counts = [1 + int(_BATCH_SECONDS / min(_time(call, 1, device) for _ in range(2))) for call in calls]
    rounds: list[list[float]] = []
    deadline = time.perf_counter() + seconds * len(calls)
    while len(rounds) < _FEWEST_BATCHES or time.perf_counter() < deadline:
        rounds.append([_time(call, count, device) for call, count in zip(calls, counts, strict=True)])
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def _bench(kernel: Kernel, arguments: argparse.Namespace) -> None:
    inputs = sampling.random(kernel, arguments.extent, arguments.seed)
    arrays = [asarray(x, device=kernel.device, copy=True) for x in inputs]
    schedules = arguments.schedule or ["auto"]
    functions = [jitted.jit(kernel, **options.for_jit(arguments, schedule)) for schedule in schedules]
    calls: list[Callable[[], object]] = [functools.partial(function, *arrays) for function in functions]
    firsts = [_time(call, 1, arguments.device) for call in calls]
    medians = _medians(calls, arguments.device, arguments.seconds)
    for schedule, function, first, median in zip(schedules, functions, firsts, medians, strict=True):
        launches = function.explain(*arrays).kernels
        rate = sum(launch.bytes_read + launch.bytes_written for launch in launches) / median / 1e9
        figures = wording.duration(median), f"{rate:.1f}", len(launches), wording.duration(first)
        print(_COLUMNS.format(*figures, printable(schedule), kernel.label))


def run(arguments: argparse.Namespace) -> int:
    options.prepare(arguments)
    print(_COLUMNS.format("time", "GB/s", "launches", "first call", "schedule", "kernel"))
    return kernels.for_each(arguments, lambda kernel: _bench(kernel, arguments))
