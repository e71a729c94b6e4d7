"""Times frit on a GPU, beside PyTorch and Inductor, or on an Ascend. Under a simulator it only rehearses."""

import argparse
import dataclasses
import json
import math
import os
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import frit
from bench import data, engines
from bench.engines import CONTENDERS, Engine, Function
from bench.gpu_timing import Gpu, Work, timer_for
from bench.report import figure, speedup_summary, table
from bench.results import Row
from bench.rows import MAIN
from bench.workloads import Workload

IS_REHEARSAL = os.environ.get("FRIT_SIM") == "1"
REHEARSED_EXTENT = 24
#: The calls in one timing. Few enough for their launches to fit the driver's queue.
FEWEST_CALLS, MOST_CALLS = (1, 2) if IS_REHEARSAL else (8, 32)
TARGET_SHARE = 0.85


def frit_on(gpu: Gpu) -> Engine:
    return dataclasses.replace(
        engines.frit_engine(),
        key=frit.random.key(0, device=gpu.device),
        from_numpy=lambda array: frit.asarray(array, device=gpu.device),
        to_numpy=lambda array: np.asarray(array.to_device("cpu")),
    )


def torch_on(gpu: Gpu, engine: Engine) -> Engine:
    return dataclasses.replace(
        engine,
        from_numpy=lambda array: engine.from_numpy(array).to(gpu.torch_device),
        to_numpy=lambda tensor: engine.to_numpy(tensor.cpu()),
    )


ENGINES: dict[str, Callable[[Gpu], Engine]] = {
    "frit": frit_on,
    "pytorch": lambda gpu: torch_on(gpu, engines.pytorch_engine()),
    "inductor": lambda gpu: torch_on(gpu, engines.compiled_pytorch_engine()),
}


@dataclasses.dataclass
class GpuRow(Row):
    #: Each input read once and each result written once.
    moved_bytes: int = 0
    frit_kernels: int = 0
    #: What frit said, if the device lacks one of the row's ops.
    refusal: str = ""

    @property
    def frit_bandwidth(self) -> float | None:
        return self.moved_bytes / self.times["frit"] if "frit" in self.times else None

    def share_of(self, bandwidth: float) -> float | None:
        """For frit, on a row that memory should bound."""
        if self.tiny or self.matmul_flops or "frit" not in self.times:
            return None
        return self.moved_bytes / self.times["frit"] / bandwidth


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    parser.add_argument("--rows", nargs="+", default=[""], metavar="TEXT", help="only rows with such a name")
    parser.add_argument("--device", choices=("cuda", "ascend"), default="cuda")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, help="by default, all that the device has")
    parser.add_argument("--rounds", type=int, default=7, help="timings of each engine on each row")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no row after this long")
    parser.add_argument("--output", type=Path, default=Path("build/gpu-check"), help="a folder")
    options = parser.parse_args()
    available = list(ENGINES) if options.device == "cuda" else ["frit"]
    options.engines = options.engines or available
    if not set(options.engines) <= set(available):
        parser.error(f"only {', '.join(available)} can be timed on {options.device}")
    for text in options.rows:
        if not any(text in name for name in MAIN):
            parser.error(f"no row's name contains {text!r}. The rows are: {', '.join(MAIN)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def shrunk(workload: Workload) -> Workload:
    """Indices are drawn for the true extents, so they wrap too."""

    def cut(spec: Any) -> Any:
        def draw(rng: np.random.Generator, count: int) -> NDArray[Any]:
            values: NDArray[Any] = spec.draw(rng, count)
            return values % REHEARSED_EXTENT if values.dtype.kind == "i" else values

        return dataclasses.replace(spec, shape=tuple(min(n, REHEARSED_EXTENT) for n in spec.shape), draw=draw)

    return dataclasses.replace(workload, inputs=list(map(cut, workload.inputs)))


def calls_of(function: Function, argument_sets: list[list[Any]], count: int) -> Work:
    """Results are held to the end, so that each call writes other memory too."""
    return lambda: [function(*argument_sets[i % len(argument_sets)]) for i in range(count)]


def measure(workload: Workload, started: dict[str, Engine], gpu: Gpu, rounds: int) -> GpuRow:
    row = GpuRow(
        workload.name, workload.title, workload.group, workload.tiny, workload.streams, workload.matmul_flops
    )
    inputs = data.make_inputs(workload)
    expected = data.reference(workload, inputs)
    written = sum(math.prod(result.shape) for result in expected) * workload.result_dtype.itemsize
    row.moved_bytes = sum(array.nbytes for array in inputs) + written
    copies = min(MOST_CALLS, math.ceil(gpu.uncached_bytes / row.moved_bytes))
    count = max(FEWEST_CALLS, copies)

    batches: dict[str, Work] = {}
    for name, engine in started.items():
        try:
            key = [engine.key] if workload.draws_dropout else []
            argument_sets = [[*map(engine.from_numpy, inputs), *key] for _ in range(copies)]
            function: Any = engine.compile(workload.bound_to(engine.ops))
            results = data.sample_results(function(*argument_sets[0]), engine.to_numpy)
            fault = data.find_fault(workload, results, expected, CONTENDERS[name].rounds_every_op)
        except frit.UnsupportedError as error:
            row.refusal = str(error)
            continue
        except Exception:  # One engine's failure on one row should not cost the rest of the run.
            fault = traceback.format_exc()
        if fault:
            row.faults[name] = fault
            continue
        batches[name] = calls_of(function, argument_sets, count)
        if name == "frit":
            row.frit_kernels = len(function.explain(*argument_sets[0]).kernels)

    timings = [{name: gpu.seconds(batch) / count for name, batch in batches.items()} for _ in range(rounds)]
    row.times = {name: statistics.median(timing[name] for timing in timings) for name in batches}
    return row


def copy_bandwidth(gpu: Gpu, rounds: int) -> float:
    """Bytes read and written in a second."""
    size = 5 * gpu.uncached_bytes
    copy = gpu.copier(size)
    return 2 * size / statistics.median(gpu.seconds(copy) for _ in range(rounds))


def markdown(rows: list[GpuRow], bandwidth: float, facts: list[str], names: list[str]) -> str:
    has_inductor = "inductor" in names

    def cells(row: GpuRow) -> list[str]:
        return [
            row.name,
            str(row.frit_kernels or ""),
            figure(row.moved_bytes, 1e-6),
            *("failed" if name in row.faults else figure(row.times.get(name), 1e6) for name in names),
            *[figure(row.speedup(["inductor"]), unit="x")] * has_inductor,
            figure(row.frit_bandwidth, 1e-9),
            figure(row.share_of(bandwidth), 100, "%"),
        ]

    shares = [share for row in rows if (share := row.share_of(bandwidth))]
    reached = sum(share >= TARGET_SHARE for share in shares)
    facts = [
        *facts,
        f"{reached} of {len(shares)} rows without matmuls reach {TARGET_SHARE:.0%} of the copy bandwidth.",
        *speedup_summary(list(rows), ["inductor"], "Inductor"),
        *speedup_summary(list(rows), ["pytorch"], "eager PyTorch"),
        *(f"frit refused {row.name}: {row.refusal}" for row in rows if row.refusal),
        *(
            f"{name} failed on {row.name}: {fault.splitlines()[-1]}"
            for row in rows
            for name, fault in row.faults.items()
        ),
    ]
    titles = [CONTENDERS[name].title for name in names]
    header = [
        "microseconds a call",
        "kernels",
        "MB",
        *titles,
        *["over Inductor"] * has_inductor,
        "GB/s",
        "of copy",
    ]
    return table(header, map(cells, rows)) + "\n\n" + "".join(f"- {fact}\n" for fact in facts)


def main() -> None:
    options = parse_options()
    deadline = time.monotonic() + options.seconds
    try:
        frit.synchronize(options.device)
    except frit.DeviceError as error:
        sys.exit(str(error))
    gpu = timer_for(options.device, is_simulated=IS_REHEARSAL)
    started = {name: ENGINES[name](gpu) for name in options.engines}
    versions = {CONTENDERS[name].title: engine.version for name, engine in started.items()}
    bandwidth = copy_bandwidth(gpu, options.rounds)
    facts = [
        *(["A rehearsal: the figures mean nothing."] if IS_REHEARSAL else []),
        f"On {gpu.name}, a copy reads and writes {figure(bandwidth, 1e-9)} GB/s.",
        f"Versions: {', '.join(f'{title} ({version})' for title, version in versions.items())}.",
    ]

    workloads = [each for name, each in MAIN.items() if any(text in name for text in options.rows)]
    options.output.mkdir(parents=True, exist_ok=True)
    rows: list[GpuRow] = []
    for workload in workloads:
        print(f"[{len(rows) + 1}/{len(workloads)}] {workload.name}", flush=True)
        rows.append(measure(shrunk(workload) if IS_REHEARSAL else workload, started, gpu, options.rounds))
        # Written after every row, in case the run is stopped.
        done = f"{len(rows)} of {len(workloads)} rows were run."
        record = {"gpu": gpu.name, "bandwidth": bandwidth, "rows": list(map(dataclasses.asdict, rows))}
        (options.output / "results.json").write_text(json.dumps(record, indent=2) + "\n")
        (options.output / "results.md").write_text(markdown(rows, bandwidth, [*facts, done], options.engines))
        if time.monotonic() > deadline:
            break
    print("\n" + (options.output / "results.md").read_text())
    if any("frit" in row.faults for row in rows):
        sys.exit("frit failed on some rows.")


if __name__ == "__main__":
    main()
