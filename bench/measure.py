"""Checks and times one row, in workers that take turns."""

import math
import statistics
import sys
from pathlib import Path

from bench import data, programs
from bench.ceilings import Probe
from bench.engines import CONTENDERS
from bench.results import FirstCall, Row
from bench.rows import FURTHER, WORKLOADS
from bench.worker import EngineError, Worker
from bench.workloads import Workload

TURN_SECONDS = 0.03
# An engine whose quickest call takes longer than this sits out rounds in proportion. Its quickest, so that a
# few slow calls while its heap grows do not become its figure.
PATIENCE_SECONDS = 0.2
# A first call this long, with no compile in it, counts as a timed one: warming up would hardly change it.
LONG_CALL_SECONDS = 1


def take_turns(
    times: dict[Worker, list[float]],
    rounds: int,
    turn: float = TURN_SECONDS,
    patience: float = PATIENCE_SECONDS,
) -> None:
    for _ in range(rounds):
        for worker, seconds in times.items():
            if len(seconds) * min(seconds, default=0) < patience * rounds:
                seconds.extend(worker.ask("take_turn", turn))


def record_fault(row: Row, worker: Worker, fault: str) -> None:
    row.faults[worker.name] = fault
    print(f"{worker.name} failed on {row.name}: {fault}", file=sys.stderr)


def measure_workload(
    workload: Workload, workers: list[Worker], rounds: int, probe: Probe, scratch: Path
) -> Row:
    row = Row(
        workload.name, workload.title, workload.group, workload.tiny, workload.streams, workload.matmul_flops
    )
    inputs = data.make_inputs(workload)
    data.save_inputs(inputs, scratch / "inputs")
    expected = data.reference(workload, inputs)
    if not workload.tiny and (workload.name not in FURTHER or workload.by_image):
        written = sum(math.prod(result.shape) for result in expected) * workload.result_dtype.itemsize
        row.floor = probe.floor_seconds(sum(array.nbytes for array in inputs), written, workload.matmul_flops)
    del inputs
    for together in [[worker] for worker in workers] if workload.by_image else [workers]:
        time_engines(row, expected, together, rounds, scratch)
        for worker in together if workload.by_image else ():
            worker.ask("unload")
    return row


def time_engines(
    row: Row, expected: list[data.Sample], workers: list[Worker], rounds: int, scratch: Path
) -> None:
    workload = WORKLOADS[row.name]
    first_calls: dict[Worker, FirstCall] = {}
    for worker in workers:
        try:
            first_call, results = worker.ask("first_call", workload.name, scratch / "inputs")
            fault = data.find_fault(workload, results, expected, CONTENDERS[worker.name].rounds_every_op)
        except EngineError as error:
            fault = str(error)
        if fault:
            record_fault(row, worker, fault)
        else:
            first_calls[worker] = first_call

    times: dict[Worker, list[float]] = {worker: [] for worker in first_calls}
    for worker, first_call in first_calls.items():
        if not CONTENDERS[worker.name].compiles and first_call.seconds > LONG_CALL_SECONDS:
            times[worker].append(first_call.seconds)
    take_turns(times, rounds)
    for worker, first_call in first_calls.items():
        row.times[worker.name] = statistics.median(times[worker])
        starts_cold = CONTENDERS[worker.name].compiles and not CONTENDERS[worker.name].keeps_heap
        if starts_cold and (seconds := first_call.cold_compile(times[worker])):
            row.compile_times[worker.name] = seconds


def measure_program(name: str, workers: list[Worker], rounds: int) -> Row:
    program = programs.PROGRAMS[name]
    row, expected = Row(name, program, "programs"), programs.reference(program)
    times: dict[Worker, list[float]] = {}
    for worker in workers:
        try:
            if (outcome := worker.ask("first_program_call", worker.name, program)) is None:
                continue
            fault = programs.find_fault(worker.name, outcome, expected)
        except EngineError as error:
            fault = str(error)
        if fault:
            record_fault(row, worker, fault)
        else:
            times[worker] = []
    take_turns(times, rounds)
    row.times = {worker.name: statistics.median(seconds) for worker, seconds in times.items()}
    return row
