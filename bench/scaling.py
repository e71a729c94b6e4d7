"""How the first call's time and memory grow with the size of the graph: `python -m bench.scaling`."""

import argparse
import functools
import multiprocessing
import os
import resource
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import frit

Function = Callable[[Any, int], Any]


def _unrolled(step: Function, x: Any, count: int) -> Any:
    """A `for` loop would be rolled, and make no large graph."""
    return functools.reduce(step, range(count), x)


def _each(function: Callable[[int], Any], count: int) -> list[Any]:
    return list(map(function, range(count)))


def _centred(x: Any, k: int) -> Any:
    return x - x.max(axis=k % 2, keepdims=True)


def chain(x: Any, ops: int) -> Any:
    """Elementwise ops in an order that never repeats, so that no two kernels are alike."""
    steps: list[Callable[[Any], Any]] = [lambda x: x + 0.25, lambda x: x * 0.75, lambda x: 1 - x, abs]
    choices = (np.random.default_rng(0).permutation(ops) % len(steps)).tolist()
    return _unrolled(lambda x, k: steps[choices[k]](x), x, ops)


def wide(x: Any, ops: int) -> Any:
    """Each op is a result."""
    return _each(lambda k: x + float(k), ops)


def fan_in(x: Any, ops: int) -> Any:
    """One join of many parts."""
    return np.concatenate(_each(lambda k: x * float(k), ops))


def many_kernels(x: Any, ops: int) -> Any:
    """Reductions along either axis in turn, which cannot share a kernel."""
    return _unrolled(_centred, x, ops // 2)


def diamonds(x: Any, ops: int) -> Any:
    """Each value is read at two places, so inlining them all would take exponential time."""
    return _unrolled(lambda x, _: (x + x[::-1, ::-1] * 0.5) * 0.625, x, ops // 4)


def writes(x: Any, ops: int) -> Any:
    """Assignments to one row after another."""

    def assigned(x: Any, k: int) -> Any:
        x[k % len(x)] = x[(k - 1) % len(x)] * 0.5
        return x

    return _unrolled(assigned, x.copy(), ops // 2)


def residuals(x: Any, ops: int) -> Any:
    """Every value stays alive until the end, as in a gradient."""
    layers = [x]
    _each(lambda k: layers.append(_centred(layers[-1], k)), ops // 3)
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
