"""How the first call's time and memory grow with the size of the graph: `python -m bench.scaling`."""

import argparse
import multiprocessing
import os
import resource
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import frit

Function = Callable[[Any, int], Any]


def chain(x: Any, ops: int) -> Any:
    """Elementwise ops in an order that never repeats, so that no two kernels are alike."""
    steps: list[Callable[[Any], Any]] = [lambda x: x + 0.25, lambda x: x * 0.75, lambda x: 1 - x, abs]
    for choice in np.random.default_rng(0).permutation(ops) % len(steps):
        x = steps[choice](x)
    return x


def wide(x: Any, ops: int) -> Any:
    """Each op is a result."""
    return [x + float(k) for k in range(ops)]


def fan_in(x: Any, ops: int) -> Any:
    """One join of many parts."""
    return np.concatenate([x * float(k) for k in range(ops)])


def many_kernels(x: Any, ops: int) -> Any:
    """Reductions along either axis in turn, which cannot share a kernel."""
    for k in range(ops // 2):
        x = x - x.max(axis=k % 2, keepdims=True)
    return x


def diamonds(x: Any, ops: int) -> Any:
    """Each value is read at two places, so inlining them all would take exponential time."""
    for _ in range(ops // 4):
        x = (x + x[::-1, ::-1] * 0.5) * 0.625
    return x


def writes(x: Any, ops: int) -> Any:
    """Assignments to one row after another."""
    x = x.copy()
    for k in range(ops // 2):
        x[k % len(x)] = x[(k - 1) % len(x)] * 0.5
    return x


def residuals(x: Any, ops: int) -> Any:
    """Every value stays alive until the end, as in a gradient."""
    layers = [x]
    for k in range(ops // 3):
        layers.append(layers[-1] - layers[-1].max(axis=k % 2, keepdims=True))
    return sum(reversed(layers))


GRAPHS: dict[str, Function] = {
    graph.__name__: graph for graph in (chain, wide, fan_in, many_kernels, diamonds, writes, residuals)
}


def measure(name: str, ops: int) -> None:
    """Prints a row of the table. The peak of memory belongs to the process, so each row needs its own."""
    x = np.random.default_rng(0).standard_normal(
        (3, 9) if name in ("wide", "fan_in") else (37, 67), np.float32
    )
    traced_at: list[float] = []

    def function(x: Any) -> Any:
        result = GRAPHS[name](x, ops)
        traced_at.append(time.process_time())
        return result

    frit.negative(x)
    compiles, peak = frit.cache_info().compiles, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    start = time.process_time()
    result = frit.jit(function)(x)
    seconds, tracing = time.process_time() - start, traced_at[0] - start
    megabytes = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak) / 1024
    np.testing.assert_array_equal(result, GRAPHS[name](x, ops))
    print(
        f"| {name} | {ops:,} | {seconds:.2f} | {tracing:.2f} | {1e6 * seconds / ops:.0f} | {megabytes:.0f} | "
        f"{frit.cache_info().compiles - compiles} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=list(GRAPHS))
    parser.add_argument("--ops", nargs="+", type=int, default=[1000, 10_000, 100_000])
    options = parser.parse_args()
    os.environ["FRIT_CACHE_DIR"] = ""
    frit.set_num_threads(1)
    print("| graph | ops | CPU seconds | of which tracing | µs an op | peak MiB | compiles |")
    print("|---|--:|--:|--:|--:|--:|--:|", flush=True)
    for name in options.graphs:
        for ops in options.ops:
            child = multiprocessing.get_context("fork").Process(target=measure, args=(name, ops))
            child.start()
            child.join()
            if child.exitcode != 0:
                raise SystemExit(f"{name} failed at {ops} ops")


if __name__ == "__main__":
    main()
