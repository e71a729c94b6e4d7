"""A whole run: each table's chosen rows, in the engines that the table has."""

import argparse
import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from bench import programs
from bench.akg import measure as akg
from bench.ceilings import Probe, processor_name
from bench.engines import CONTENDERS, HEAP_KEPT, ONEDNN, PEERS
from bench.lengths.measure import measure_functions, measure_stream
from bench.lengths.rows import FUNCTIONS_ROW, STREAMS
from bench.loops import rows as loops
from bench.loops.measure import measure_loops
from bench.measure import measure_program, measure_workload
from bench.models.measure import measure_model
from bench.models.rows import GROUPS, MODELS
from bench.report import figure
from bench.results import FunctionRow, LoopRow, ModelRow, Network, Results, Row, StreamRow
from bench.rows import AGAINST_ONEDNN, FURTHER, MAIN, WORKLOADS
from bench.worker import Worker

BEYOND_CACHES = 1 << 30


class Run:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.probe = Probe(scratch, options.threads)
        self.versions: dict[str, str] = {}
        self.model_versions: dict[str, str] = {}
        self.warm_ups: dict[str, float] = {}

    def chosen_rows(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if any(text in name for text in self.options.rows or [""])]

    def chosen_engines(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if not self.options.engines or name in self.options.engines]

    def workload(self, name: str, workers: list[Worker]) -> Row:
        return measure_workload(WORKLOADS[name], workers, self.options.rounds, self.probe, self.scratch)

    def program(self, name: str, workers: list[Worker]) -> Row:
        return measure_program(name, workers, self.options.rounds)

    def table(
        self,
        names: Iterable[str],
        engines: Iterable[str],
        start: str,
        measure_row: Callable[[str, list[Worker]], Row],
    ) -> list[Row]:
        """The chosen ones of these rows, in new workers. `start` is a method of those."""
        chosen = self.chosen_rows(names)
        rows, workers = [], []
        with contextlib.ExitStack() as stack:
            for name in self.chosen_engines(engines if chosen else ()):
                print(f"Starting {name}: ", end="", flush=True)
                # One that keeps its heap runs second and shares the cache, as its compiles are not reported.
                cache = self.scratch / name.removesuffix("-heap")
                worker = Worker(name, self.options.threads, cache, keeps_heap=name in HEAP_KEPT)
                workers.append(stack.enter_context(contextlib.closing(worker)))
                self.versions[name] = worker.ask(start, name)
                print(self.versions[name])
            for number, name in enumerate(chosen if workers else (), 1):
                print(f"[{number}/{len(chosen)}] {name}: ", end="", flush=True)
                rows.append(measure_row(name, workers))
                print_times(rows[-1])
        return rows

    def models(self) -> list[ModelRow]:
        options, rows = self.options, []
        for name in self.chosen_rows(() if options.no_models else MODELS):
            if engines := self.chosen_engines(GROUPS[MODELS[name].group]):
                print(f"{name}: ", end="", flush=True)
                rows.append(
                    measure_model(name, engines, options.threads, options.rounds, self.model_versions)
                )
                print_times(rows[-1])
        return rows

    def streams(self) -> list[StreamRow]:
        rows = []
        for name in self.chosen_rows(() if self.options.no_models else STREAMS):
            if engines := self.chosen_engines(STREAMS[name].engines):
                print(f"{name}: ", end="", flush=True)
                rows.append(measure_stream(name, engines, self.options.threads))
                print_times(rows[-1])
        return rows

    def functions(self) -> list[FunctionRow]:
        is_chosen = self.chosen_rows([FUNCTIONS_ROW]) and self.chosen_engines(["frit"])
        return measure_functions(self.options.threads) if is_chosen and not self.options.no_models else []

    def loops(self) -> list[LoopRow]:
        options, rows = self.options, []
        names, engines = self.chosen_rows(loops.LOOPS), self.chosen_engines(loops.ENGINES)
        if names and engines:
            for row in measure_loops(names, engines, options.threads, options.rounds, self.warm_ups):
                print(f"{row.name}: ", end="")
                print_times(row)
                rows.append(row)
        return rows

    def loop_example(self, _name: str, workers: list[Worker]) -> Row:
        return self.program(loops.EXAMPLE, workers)

    def networks(self) -> list[Network]:
        options, networks = self.options, []
        engines = self.chosen_engines(akg.ENGINES)
        for name in self.chosen_rows(akg.NETWORKS if engines else ()):
            print(f"{name}: ", end="", flush=True)
            if akg.akg_server(options.mindspore) is None:
                print(f"left out, as {options.mindspore} has no MindSpore")
                continue
            python, scratch = options.mindspore.absolute(), self.scratch / name
            networks.append(
                akg.measure_network(name, engines, python, options.threads, options.rounds, scratch)
            )
        return networks

    def results(self) -> Results:
        ceilings = self.probe.measure(BEYOND_CACHES)
        rows = self.table(MAIN, CONTENDERS, "start", self.workload)
        rows += self.table(AGAINST_ONEDNN, ["frit", *ONEDNN], "start", self.workload)
        # These and the programs need JAX's float64.
        rows += self.table(FURTHER, ["frit", *PEERS], "start_wide", self.workload)
        program_rows = self.table(programs.PROGRAMS, programs.ENGINES, "start_programs", self.program)
        model_rows = self.models()
        return Results(
            processor_name(),
            self.options.threads,
            self.options.rounds,
            dataclasses.replace(ceilings, flops=self.probe.peak_flops),
            self.versions,
            rows,
            program_rows,
            model_rows,
            self.model_versions,
            self.networks(),
            self.streams(),
            self.functions(),
            self.loops(),
            self.table([loops.EXAMPLE_ROW], loops.EXAMPLE_ENGINES, "start_programs", self.loop_example),
            self.warm_ups,
        )


def print_times(row: Row) -> None:
    print(", ".join(f"{engine} {figure(seconds, 1e3)} ms" for engine, seconds in row.times.items()))


def run(options: argparse.Namespace) -> Results:
    # XLA sizes its pool by the affinity mask alone.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    with tempfile.TemporaryDirectory(prefix="frit-bench-") as folder:
        return Run(options, Path(folder)).results()
