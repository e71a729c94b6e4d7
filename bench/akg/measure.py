"""Has MindSpore write a network's kernels, and each compiler build them. Then checks and times each."""

import contextlib
import json
import os
import statistics
import subprocess
import time
from pathlib import Path

from bench.akg import libraries
from bench.akg.client import FRIT_SERVER, Client
from bench.measure import record_fault, take_turns
from bench.results import Network, Row
from bench.worker import EngineError, Worker
from frit._jit.composite import Kernel

ROOT = Path(__file__).resolve().parents[2]
FOLDER = "akg_kernel_meta"
NETWORKS = {
    "akg_mlp": "MLP, Adam",
    "akg_cnn": "CNN, Momentum",
    "akg_transformer": "Transformer layer, AdamWeightDecay",
}
ENGINES = {"frit": "frit", "akg": "AKG"}

STEPS = 8


def _trivial_kernel() -> str:
    x, y = (
        {"tensor_name": name, "data_type": "float32", "format": "DefaultFormat", "shape": [3]}
        for name in "xy"
    )
    ports = {"input_desc": [[x]], "output_desc": [y]}
    operators = [{"name": "Abs", "attr": None, **ports}]
    return json.dumps({"op": "trivial", "composite": True, "process": "cpu", "op_desc": operators, **ports})


def _train(name: str, engine: str, steps: int, python: Path, home: Path) -> float:
    """Seconds a step. MindSpore keeps its kernels in `home`."""
    path = os.pathsep.join([str(ROOT), str(FRIT_SERVER.parents[3])])
    environment = os.environ | {"PYTHONPATH": path, "MS_COMPILER_CACHE_PATH": str(home), "FRIT_CACHE_DIR": ""}
    command = [str(python), "-m", "bench.akg.train", name, engine, str(steps)]
    ended = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True, check=False)
    if ended.returncode != 0:
        raise EngineError(f"MindSpore failed to train {name} with {engine}:\n{ended.stderr}")
    return float(ended.stdout.split()[-1])


def akg_server(python: Path) -> Path | None:
    """The script of MindSpore's own server, if this Python exists and has MindSpore."""
    code = "import importlib.util as u; print(u.find_spec('mindspore').origin)"
    try:
        origin = subprocess.check_output([python, "-c", code], stderr=subprocess.DEVNULL, text=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return Path(origin.strip()).parent / "_extends" / "remote" / FRIT_SERVER.name


def _compile(network: Network, engine: str, python: Path, files: list[Path], home: Path) -> None:
    """One batch, as MindSpore sends it. A first, trivial kernel takes up the server's imports."""
    server = FRIT_SERVER if engine == "frit" else akg_server(python)
    assert server is not None
    texts = [file.read_text().strip() for file in files]
    times = [time.perf_counter()]
    with Client(python, server, home / "log", os.environ | {"FRIT_CACHE_DIR": str(home)}) as client:
        for batch in [_trivial_kernel()], texts:
            if not client.compile(batch, home):
                raise EngineError(f"{engine} failed on {network.name}:\n{(home / 'log').read_text()[-3000:]}")
            times.append(time.perf_counter())
    network.start_times[engine], network.compile_times[engine] = times[1] - times[0], times[2] - times[1]


def _measure_kernel(network: Network, file: Path, workers: list[Worker], rounds: int, scratch: Path) -> Row:
    size = libraries.bytes_of(Kernel.read(file))
    row = Row(file.stem, file.stem, network.name, bytes_moved=size)
    expected = libraries.reference(file)
    repeats = max(1, min(1000, 10_000_000 // size))  # So that the call from Python does not count.
    times: dict[Worker, list[float]] = {}
    for worker in workers:
        library = scratch / worker.name / FOLDER / f"{file.stem}.so"
        loading, fault = worker.ask(
            "first_library_call", scratch / "caller.so", library, file, expected, repeats
        )
        network.compile_times[worker.name] += loading
        if fault:
            record_fault(row, worker, fault)
        else:
            times[worker] = []
    take_turns(times, rounds, turn=0.01)
    row.times = {worker.name: statistics.median(seconds) / repeats for worker, seconds in times.items()}
    return row


def measure_network(
    name: str, engines: list[str], python: Path, threads: int, rounds: int, scratch: Path
) -> Network:
    network = Network(name, NETWORKS[name])
    scratch.mkdir()
    libraries.build_caller(scratch)
    _train(name, "frit", 1, python, scratch)  # The files are the same with AKG, and take longer to come.
    files = sorted((scratch / FOLDER).glob("*.info"))
    for engine in engines:
        (scratch / engine).mkdir(mode=0o700)
        _compile(network, engine, python, files, scratch / engine)
    with contextlib.ExitStack() as stack:
        workers = [
            stack.enter_context(contextlib.closing(Worker(engine, threads, scratch / engine)))
            for engine in engines
        ]
        for file in files:
            network.kernels.append(_measure_kernel(network, file, workers, rounds, scratch))
            print(".", end="", flush=True)
    print()
    network.step_times = {engine: _train(name, engine, STEPS, python, scratch / engine) for engine in engines}
    return network
