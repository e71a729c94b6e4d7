"""One engine in a process of its own, which is stopped whenever it is not being timed."""

import contextlib
import gc
import itertools
import multiprocessing
import os
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from bench import programs
from bench.akg import libraries
from bench.data import Sample, load_inputs, sample_results
from bench.engines import CONTENDERS, Engine
from bench.loops import calls as loop_calls
from bench.loops.rows import LOOPS
from bench.memory import Memory, peak_memory
from bench.models.check import Start
from bench.results import FirstCall, FunctionRow
from bench.rows import WORKLOADS

# Shorter calls are timed in batches, so that reading the clock does not count.
BATCH_SECONDS = 2e-4
# Makes glibc reuse freed memory instead of returning it to the system and faulting it in again.
HEAP_KEPT = {"MALLOC_MMAP_MAX_": "0", "MALLOC_ARENA_MAX": "1", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}


class EngineError(Exception):
    """An engine raised an exception, whose traceback is the message."""


class Session:
    """The worker's side. `Worker.ask` calls these methods."""

    engine: Engine
    function: Callable[..., Any]
    args: list[Any]

    def start(self, name: str) -> str:
        self.engine = CONTENDERS[name].start()
        return self.engine.version

    def start_wide(self, name: str) -> str:
        """With 64-bit types, which JAX otherwise narrows."""
        os.environ["JAX_ENABLE_X64"] = "1"
        return self.start(name)

    def unload(self) -> None:
        self.args = []
        self.engine.compile(lambda: None)  # Frees what the engine keeps.

    def first_call(self, row: str, inputs: Path) -> tuple[FirstCall, list[Sample]]:
        """Loads a workload and runs it once."""
        workload = WORKLOADS[row]
        self.args = [self.engine.from_numpy(array) for array in load_inputs(workload, inputs)]
        if workload.draws_dropout:
            self.args.append(self.engine.key)
        self.function = self.engine.compile(workload.bound_to(self.engine.ops))
        compile_seconds = None
        if self.engine.compile_ahead:
            start = time.perf_counter()
            self.engine.compile_ahead(self.function, *self.args)
            compile_seconds = time.perf_counter() - start
        start = time.perf_counter()
        results = self.function(*self.args)
        first = FirstCall(time.perf_counter() - start, compile_seconds)
        return first, sample_results(results, self.engine.to_numpy)

    def start_programs(self, engine: str) -> str:
        return programs.version(engine)

    def first_program_call(self, engine: str, name: str) -> list[Sample] | None:
        """Loads a program and runs it once, unless the engine does not suit it."""
        if (prepared := programs.prepare(engine, name)) is None:
            return None
        self.function, self.args = prepared[0], list(prepared[1])
        return programs.outcome(*prepared)

    def start_loops(self, engine: str) -> float:
        return loop_calls.warm_up(engine)

    def first_loop_call(self, engine: str, name: str, scale: float) -> tuple[float, list[Sample]]:
        """Loads a program with loops, and runs it once. Gives the seconds and the results."""
        loop = LOOPS[name]
        self.function, self.args = (
            loop_calls.compiled(engine, loop.program.function),
            [*loop.arguments(scale)],
        )
        return loop_calls.timed(self.function, tuple(self.args))

    def small_loop_call(self, name: str) -> list[Sample]:
        return sample_results(self.function(*LOOPS[name].arguments(LOOPS[name].small)))

    def model_reference(self, name: str, int8: bool) -> list[Sample]:
        from bench.models import calls

        return calls.reference(name, int8)

    def first_model_call(self, engine: str, name: str) -> Start:
        """Builds a model and runs it once."""
        from bench.models import calls

        self.function, self.args = calls.prepare(engine, name), []
        return calls.first_call(engine, name, self.function)

    def start_stream(self, engine: str, name: str) -> None:
        from bench.lengths import streams

        self.function = streams.Calls(engine, name).run

    def run_stream(self, part: int) -> Any:
        return self.function(part)

    def function_over_lengths(self, title: str) -> FunctionRow:
        from bench.lengths import functions

        return functions.measure(title)

    def first_library_call(
        self, caller: Path, library: Path, file: Path, expected: dict[str, Any], repeats: int
    ) -> tuple[float, str | None]:
        """Loads a kernel of MindSpore's and runs it. Gives the seconds that loading took, and any fault."""
        call = libraries.Call(caller, library, file)
        self.function, self.args = call, [1]
        start = time.perf_counter()
        call.load()
        call()
        first = time.perf_counter() - start
        fault = libraries.find_fault(call.arrays, expected)
        loading = max(0, first - self.time_batch(1))
        self.args = [repeats]
        return loading, fault

    def model_memory(self) -> Memory:
        return peak_memory(self.function)

    def take_turn(self, seconds: float) -> list[float]:
        """Seconds a call. A first call that is short only wakes the threads and warms the caches."""
        gc.disable()
        times = [self.time_batch(1)]
        if times[0] < seconds:
            deadline = time.perf_counter() + seconds
            times = [self.time_batch(1)]
            while time.perf_counter() < deadline:
                times.append(self.time_batch(max(1, int(BATCH_SECONDS / times[-1]))))
        gc.enable()
        return times

    def time_batch(self, calls: int) -> float:
        function, args = self.function, self.args
        start = time.perf_counter()
        for _ in itertools.repeat(None, calls):
            function(*args)
        return (time.perf_counter() - start) / calls


class Worker:
    """The benchmark's side of a worker process."""

    def __init__(self, name: str, threads: int, cache: Path, keeps_heap: bool = False) -> None:
        self.name = name
        cache.mkdir(parents=True, exist_ok=True)
        # These would tie NumPy's BLAS to an older processor.
        unset = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", *HEAP_KEPT}
        environment = {key: value for key, value in os.environ.items() if key not in unset}
        for key in ("TMPDIR", "FRIT_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "XDG_CACHE_HOME"):
            environment[key] = str(cache)
        for library in ("FRIT", "MKL", "NUMBA", "NUMEXPR", "OMP", "OPENBLAS"):
            environment[f"{library}_NUM_THREADS"] = str(threads)
        environment |= {"JAX_PLATFORMS": "cpu", "JAX_ENABLE_COMPILATION_CACHE": "false"}
        if keeps_heap:
            environment |= HEAP_KEPT

        self.connection, theirs = multiprocessing.Pipe()
        with theirs:
            # In a group of its own, so that signals reach the engine's helper processes too.
            self.process = subprocess.Popen(
                [sys.executable, "-m", "bench.worker", str(theirs.fileno())],
                env=environment,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )

    def ask(self, method: str, *args: object) -> Any:
        """Runs a method of the worker's `Session`, and stops the process again, as idle threads may spin."""
        os.killpg(self.process.pid, signal.SIGCONT)
        try:
            self.connection.send((method, args))
            failure, answer = self.connection.recv()
        except (EOFError, ConnectionError):
            sys.exit(f"The process of {self.name} ended with status {self.process.wait()}.")
        os.killpg(self.process.pid, signal.SIGSTOP)
        if failure:
            raise EngineError(failure)
        return answer

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def serve(connection: Connection) -> None:
    session = Session()
    with contextlib.suppress(EOFError):
        while True:
            method, args = connection.recv()
            try:
                connection.send((None, getattr(session, method)(*args)))
            except Exception:
                connection.send((traceback.format_exc(), None))


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
