"""Runs each engine's stream in a new process with empty caches, and checks it against eager mode's."""

import contextlib
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from bench.lengths.functions import CASES
from bench.lengths.rows import STREAMS
from bench.measure import record_fault
from bench.results import FunctionRow, Spent, StreamRow
from bench.worker import EngineError, Worker


def _fault(got: Any, want: Any, tolerance: float) -> str | None:
    if got.dtype.kind == "i":
        return None if np.array_equal(got, want) else "generated other tokens than eager mode"
    error = (np.linalg.norm(got - want, axis=-1) / np.linalg.norm(want, axis=-1)).max()
    return None if error <= tolerance else f"differs from eager mode by {error:.1e}"


def measure_stream(name: str, engines: list[str], threads: int) -> StreamRow:
    stream = STREAMS[name]
    row = StreamRow(name, stream.model.title, "lengths")
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="frit-bench-")))
        workers = [Worker(each, threads, scratch / each) for each in dict.fromkeys(["pytorch", *engines])]
        for worker in workers:
            stack.callback(worker.close)
            worker.ask("start_stream", worker.name, name)
        for part in range(stream.parts):
            expected = None
            for worker in (each for each in workers if each.name not in row.faults):
                try:
                    spent, results = worker.ask("run_stream", part)
                    expected = results if worker is workers[0] else expected
                    fault = _fault(results, expected, stream.model.tolerance)
                except EngineError as error:
                    if worker is workers[0]:
                        raise
                    fault = str(error)
                if fault:
                    record_fault(row, worker, fault)
                else:
                    row.spent[worker.name] = row.spent.get(worker.name, Spent()) + spent
    row.times = {engine: spent.seconds for engine, spent in row.spent.items() if engine not in row.faults}
    return row


def measure_functions(threads: int) -> list[FunctionRow]:
    rows = []
    for title in CASES:
        with (
            tempfile.TemporaryDirectory(prefix="frit-bench-") as scratch,
            contextlib.closing(Worker("frit", threads, Path(scratch))) as worker,
        ):
            rows.append(worker.ask("function_over_lengths", title))
    return rows
