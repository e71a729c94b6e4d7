"""Checks and times one model."""

import contextlib
import math
import statistics
import tempfile
from pathlib import Path

from bench.measure import record_fault, take_turns
from bench.models.check import find_fault
from bench.models.engines import ENGINES
from bench.models.rows import MODELS
from bench.results import ModelRow
from bench.worker import EngineError, Worker

# Long enough for a small model's weights to be back in the caches, and for several calls after that.
TURN_SECONDS = 0.3


def measure_model(
    name: str, engines: list[str], threads: int, rounds: int, versions: dict[str, str]
) -> ModelRow:
    """In new processes with empty caches, for the sake of the first call and the peak of memory.

    Adds the engines' versions to `versions`.
    """
    model = MODELS[name]
    row = ModelRow(name, model.title, model.group)
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="frit-bench-")))
        with contextlib.closing(Worker("the reference", threads, scratch / "reference")) as worker:
            kinds = {ENGINES[each].int8 for each in engines}
            expected = {int8: worker.ask("model_reference", name, int8) for int8 in kinds}

        times: dict[Worker, list[float]] = {}
        for each in engines:
            engine = ENGINES[each]
            worker = Worker(each, threads, scratch / (engine.warmed_by or each), engine.keeps_heap)
            stack.callback(worker.close)
            try:
                start = worker.ask("first_model_call", each, name)
                fault = find_fault(start.results, expected[engine.int8], model.tolerance)
            except EngineError as error:
                fault = str(error)
            if fault:
                record_fault(row, worker, fault)
                continue
            versions[each] = start.version
            if not (engine.exported or engine.warmed_by):
                row.first_calls[each] = start.seconds
            if start.own_seconds is not None:
                row.own_shares[each] = start.own_seconds
            worker.ask("time_batch", 1)  # Its heap is still growing.
            times[worker] = []

        take_turns(times, rounds, TURN_SECONDS, patience=math.inf)
        for worker, seconds in times.items():
            row.times[worker.name] = statistics.median(seconds)
            if not ENGINES[worker.name].exported:
                row.memory[worker.name] = worker.ask("model_memory")
    return row
