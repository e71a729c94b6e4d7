"""Times frit beside its peers, and writes a table, JSON and a chart."""

import argparse
import contextlib
import dataclasses
import json
import math
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import frit
from bench import data, models, programs, report
from bench.ceilings import Probe, processor_name
from bench.chart import draw_chart
from bench.engines import CONTENDERS, PEERS
from bench.results import FirstCall, ModelRow, Results, Row
from bench.rows import FURTHER, MAIN, WORKLOADS
from bench.worker import EngineError, Worker
from bench.workloads import Workload

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs" / "benchmarks.md"
MODEL_DOCS = ROOT / "docs" / "pytorch.md"
DOCS_MARKER = "<!-- The benchmark writes everything below this line. -->\n"
# An engine whose quickest call takes longer than this sits out rounds in proportion. Its quickest, so that a
# few slow calls while its heap grows do not become its figure.
PATIENCE_SECONDS = 0.2
# A first call this long, with no compile in it, counts as a timed one: warming up would hardly change it.
LONG_CALL_SECONDS = 1
BEYOND_CACHES = 1 << 30
ROWS = [*WORKLOADS, *programs.PROGRAMS, *models.MODELS]
ENGINES = [*CONTENDERS | programs.ENGINES]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "--rows", nargs="+", metavar="TEXT", help="only rows whose name contains one of these"
    )
    parser.add_argument("--no-models", action="store_true", help="leave out the rows of PyTorch's models")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, help="only these engines")
    parser.add_argument("--rounds", type=int, default=5, help="turns of each engine on each row (default: 5)")
    parser.add_argument("--threads", type=int, default=frit.get_num_threads(), help="default: as frit")
    parser.add_argument("--output", type=Path, default=ROOT / "build" / "bench", help="default: build/bench")
    parser.add_argument("--update-docs", action="store_true", help="also refresh the results in docs/")
    options = parser.parse_args()
    for text in options.rows or ():
        if not any(text in name for name in ROWS):
            parser.error(f"no row's name contains {text!r}. The rows are: {', '.join(ROWS)}")
    if options.rounds < 1 or options.threads < 1:
        parser.error("--rounds and --threads must be at least 1")
    if options.update_docs and (options.rows not in (None, ["model"]) or options.engines):
        parser.error(
            "--update-docs needs every engine, and every row of a page: all, --no-models or --rows model"
        )
    return options


def chosen_rows(options: argparse.Namespace, names: Iterable[str]) -> list[str]:
    return [name for name in names if any(text in name for text in options.rows or [""])]


def take_turns(times: dict[Worker, list[float]], rounds: int, patience: float = PATIENCE_SECONDS) -> None:
    for _ in range(rounds):
        for worker, seconds in times.items():
            if len(seconds) * min(seconds, default=0) < patience * rounds:
                seconds.extend(worker.ask("take_turn"))


def record_fault(row: Row, worker: Worker, fault: str) -> None:
    row.faults[worker.name] = fault
    print(f"{worker.name} failed on {row.name}: {fault}", file=sys.stderr)


def measure(workload: Workload, workers: list[Worker], rounds: int, probe: Probe, scratch: Path) -> Row:
    row = Row(
        workload.name, workload.title, workload.group, workload.tiny, workload.streams, workload.matmul_flops
    )
    inputs = data.make_inputs(workload)
    data.save_inputs(inputs, scratch / "inputs")
    expected = data.reference(workload, inputs)
    if not workload.tiny and (workload.name in MAIN or workload.by_image):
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


def measure_model(
    name: str, options: argparse.Namespace, scratch: Path, versions: dict[str, str]
) -> ModelRow:
    """In new processes with empty caches, for the sake of the first call and the peak of memory."""
    print(f"{name}: ", end="", flush=True)
    row, starts = ModelRow(name, models.MODELS[name].title, "models"), {}
    (scratch := scratch / name).mkdir()
    with contextlib.ExitStack() as stack:
        for engine in filter((options.engines or ENGINES).__contains__, models.ENGINES):
            if engine == "inductor" and models.MODELS[name].packs_weights:
                continue
            worker = stack.enter_context(contextlib.closing(Worker(engine, options.threads, scratch)))
            try:
                starts[worker], versions[engine] = worker.ask("first_model_call", engine, name)
            except EngineError as error:
                record_fault(row, worker, str(error))
        eager = next((start.results for worker, start in starts.items() if worker.name == "pytorch"), None)
        times: dict[Worker, list[float]] = {}
        for worker, start in starts.items():
            if eager and (fault := models.find_fault(name, start.results, eager)):
                record_fault(row, worker, fault)
            else:
                worker.ask("time_batch", 1)  # Its heap is still growing.
                times[worker] = []
        take_turns(times, options.rounds, patience=math.inf)
        for worker, seconds in times.items():
            row.times[worker.name] = statistics.median(seconds)
            row.first_calls[worker.name] = starts[worker].seconds
            row.memory[worker.name] = worker.ask("model_memory")
            if worker.name == "frit":
                row.own_share = starts[worker].own_seconds
    print(", ".join(f"{engine} {report.figure(t, 1e3)} ms" for engine, t in row.times.items()))
    return row


def measure_rows(
    options: argparse.Namespace,
    scratch: Path,
    names: Iterable[str],
    engines: Iterable[str],
    start: str,
    measure_row: Callable[[str, list[Worker]], Row],
) -> tuple[list[Row], dict[str, str]]:
    """The chosen ones of these rows, and the versions of the engines. `start` is a method of the workers."""
    chosen = chosen_rows(options, names)
    rows, workers, versions = [], [], {}
    with contextlib.ExitStack() as stack:
        for name in engines if chosen else ():
            if name in (options.engines or ENGINES):
                print(f"Starting {name}: ", end="", flush=True)
                workers.append(
                    stack.enter_context(contextlib.closing(Worker(name, options.threads, scratch)))
                )
                versions[name] = workers[-1].ask(start, name)
                print(versions[name])
        for number, name in enumerate(chosen if workers else (), 1):
            print(f"[{number}/{len(chosen)}] {name}: ", end="", flush=True)
            rows.append(measure_row(name, workers))
            print(", ".join(f"{engine} {report.figure(t, 1e3)} ms" for engine, t in rows[-1].times.items()))
    return rows, versions


def run(options: argparse.Namespace) -> Results:
    # XLA sizes its pool by the affinity mask alone.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])

    with tempfile.TemporaryDirectory(prefix="frit-bench-") as folder:
        scratch, rounds = Path(folder), options.rounds
        probe = Probe(scratch, options.threads)
        ceilings = probe.measure(BEYOND_CACHES)

        def measure_workload(name: str, workers: list[Worker]) -> Row:
            return measure(WORKLOADS[name], workers, rounds, probe, scratch)

        rows, versions = measure_rows(options, scratch, MAIN, CONTENDERS, "start", measure_workload)
        # These and the programs get new processes, as they need JAX's float64.
        further_rows, further_versions = measure_rows(
            options, scratch, FURTHER, ["frit", *PEERS], "start_wide", measure_workload
        )
        program_rows, more_versions = measure_rows(
            options,
            scratch,
            programs.PROGRAMS,
            programs.ENGINES,
            "start_programs",
            lambda name, workers: measure_program(name, workers, rounds),
        )
        model_versions: dict[str, str] = {}
        model_rows = [
            measure_model(name, options, scratch, model_versions)
            for name in chosen_rows(options, () if options.no_models else models.MODELS)
        ]
    ceilings = dataclasses.replace(ceilings, flops=probe.peak_flops)
    versions |= further_versions | more_versions
    return Results(
        processor_name(),
        options.threads,
        rounds,
        ceilings,
        versions,
        rows + further_rows,
        program_rows,
        model_rows,
        model_versions,
    )


def replace_results(page: Path, text: str) -> None:
    page.write_text(f"{page.read_text().partition(DOCS_MARKER)[0]}{DOCS_MARKER}\n{text}")


def main() -> None:
    options = parse_options()
    start = time.monotonic()
    try:
        results = run(options)
    except EngineError as error:
        sys.exit(f"\n{error}")

    of_kernels = report.markdown(results) if results.rows or results.programs else ""
    of_models = report.model_markdown(results) if results.models else ""
    text = "\n".join(filter(None, [of_kernels, of_models]))
    charts = [options.output / "chart.svg", options.output / "chart.png"]
    options.output.mkdir(parents=True, exist_ok=True)
    for chart in charts:
        chart.unlink(missing_ok=True)
    (options.output / "results.md").write_text(text)
    (options.output / "results.json").write_text(json.dumps(dataclasses.asdict(results), indent=2) + "\n")
    draw_chart(results, charts)
    print(f"\n{text}\nFinished in {time.monotonic() - start:.0f} s. The results are in {options.output}.")

    if any("frit" in row.faults for row in results.every_row):
        sys.exit("frit failed on some rows.")
    if options.update_docs and of_kernels:
        chart = DOCS.with_suffix(".svg")
        draw_chart(results, [chart])
        replace_results(DOCS, f"![frit's speed-up on each row]({chart.name})\n\n{of_kernels}")
    if options.update_docs and of_models:
        replace_results(MODEL_DOCS, of_models)


if __name__ == "__main__":
    main()
