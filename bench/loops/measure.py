"""Times and checks each program, in workers that start with empty caches."""

import contextlib
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench import programs
from bench.data import Sample, sample_results
from bench.loops.rows import FEWER_TRIPS, LOOPS
from bench.measure import record_fault, take_turns
from bench.results import LoopRow
from bench.worker import EngineError, Worker


def _fault(got: list[Sample], want: list[Sample], whose: str) -> str | None:
    fault = programs.find_fault("frit", got, want)  # The source is the same, so no stray is allowed.
    return fault and f"beside {whose}, {fault}"


def _beyond(first: float, later: list[float]) -> float | None:
    return first - min(later) if first > min(later) else None


def _measure(name: str, workers: list[Worker], with_fewer: Worker | None, rounds: int) -> LoopRow:
    loop = LOOPS[name]
    row = LoopRow(name, loop.program.title, loop.group)
    firsts: dict[Worker, float] = {}
    results: dict[str, list[Sample]] = {}
    for worker in workers:
        try:
            firsts[worker], results[worker.name] = worker.ask("first_loop_call", worker.name, name, 1)
        except EngineError as error:
            record_fault(row, worker, str(error))
    times: dict[Worker, list[float]] = {worker: [] for worker in firsts}
    take_turns(times, rounds)

    # Only now, since a call with other lengths may change how frit runs the timed one.
    plain = sample_results(loop.program.function(*loop.arguments(loop.small)))
    for worker in reversed(times):  # frit comes first, and is compared with a peer that has passed.
        try:
            fault = _fault(worker.ask("small_loop_call", name), plain, "plain Python")
        except EngineError as error:
            fault = str(error)
        for peer in row.times:
            fault = fault or _fault(results[worker.name], results[peer], peer)
        if fault:
            record_fault(row, worker, fault)
            continue
        row.times[worker.name] = statistics.median(times[worker])
        if seconds := _beyond(firsts[worker], times[worker]):
            row.compile_times[worker.name] = seconds

    if with_fewer and loop.program.has_trip_count and with_fewer.name in row.times:
        first, _ = with_fewer.ask("first_loop_call", with_fewer.name, name, FEWER_TRIPS)
        row.with_fewer_trips = _beyond(first, with_fewer.ask("take_turn", 0.01))
    return row


def measure_loops(
    names: list[str], engines: list[str], threads: int, rounds: int, warm_ups: dict[str, float]
) -> Iterator[LoopRow]:
    """Also fills in `warm_ups`. The calls with fewer trips have a process and a cache of their own."""
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="frit-bench-")))

        def started(engine: str, folder: str) -> Worker:
            worker = stack.enter_context(contextlib.closing(Worker(engine, threads, scratch / folder)))
            warm_ups.setdefault(engine, worker.ask("start_loops", engine))
            return worker

        workers = [started(engine, engine) for engine in engines]
        with_fewer = started("frit", "fewer") if "frit" in engines else None
        for name in names:
            yield _measure(name, workers, with_fewer, rounds)
