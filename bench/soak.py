"""Calls frit with changing shapes from 8 threads, checks every value, and judges whether memory stays flat.

`python -m bench.soak`, or `make soak`.
"""

import argparse
import collections
import itertools
import os
import pathlib
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import frit

THREADS = 8
SAMPLES = 60
MIB = 1 << 20
#: Small enough to fill, so that entries are evicted while others are read.
DISK_BYTES = 16 * MIB

Random = np.random.Generator


def matrix(rng: Random, rows: int | None = None, dtype: Any = np.float32) -> Any:
    """Small whole numbers, whose sums are exact in any order, in one of several layouts."""
    height, width = np.exp(rng.uniform(0, 6.5, 2)).astype(int)
    x = rng.integers(-4, 5, (rows or height, width), np.int8).astype(dtype)
    return (x, x, x[::-1], np.asfortranarray(x), x[:, ::2])[rng.integers(5)]


def softmax(x: Any) -> Any:
    weights = np.exp(x - x.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def totals(x: Any) -> Any:
    return np.concatenate([x.sum(0), x.argmax(1), np.cumsum(x, 1)[:, -1]])


def layer(x: Any, weight: Any) -> Any:
    return np.maximum(x @ weight, 0)


def descend(x: Any, rate: float) -> None:
    x -= rate * x[0]


def pick(x: Any, rows: Any) -> Any:
    return x[rows] * 2


jitted: dict[Any, Any] = {fn: frit.jit(fn) for fn in (softmax, totals, layer, descend, pick)}
slope = frit.grad(frit.jit(lambda x: (x * x).sum()))


def rows_and_columns(rng: Random) -> None:
    x = matrix(rng, dtype=(np.float32, np.float64, np.int16)[rng.integers(3)])
    assert_array_equal(jitted[totals](x), totals(x), strict=True)
    x = matrix(rng)
    assert_allclose(jitted[softmax](x), softmax(x.astype(np.float64)), rtol=1e-5)


def products(rng: Random) -> None:
    x = matrix(rng)
    weight = matrix(rng, rows=x.shape[1])
    assert_array_equal(jitted[layer](x, weight), layer(x, weight), strict=True)


def updates(rng: Random) -> None:
    x, rate = matrix(rng), float(rng.random())
    want = x.copy()
    descend(want, rate)
    jitted[descend](x, rate)
    assert_array_equal(x, want)


def eager_ops_and_gradients(rng: Random) -> None:
    x = matrix(rng)
    assert_array_equal(np.asarray(abs(frit.asarray(x)).max(0)), abs(x).max(0), strict=True)
    assert_array_equal(slope(x), 2 * x, strict=True)


def new_closures(rng: Random) -> None:
    """Each has a kernel of its own, most of the time, so the caches of code overflow."""
    captured, divisor = matrix(rng, rows=9, dtype=np.int32), int(rng.integers(2, 5000))
    x = rng.integers(0, 10**6, captured.shape, np.int32)
    assert_array_equal(frit.jit(lambda x: x // divisor + captured)(x), x // divisor + captured, strict=True)


def errors(rng: Random) -> None:
    x = matrix(rng)
    rows = rng.integers(0, len(x), 7)
    assert_array_equal(jitted[pick](x, rows), pick(x, rows), strict=True)
    with np.testing.assert_raises(IndexError):
        jitted[pick](x, rows + len(x))


WORK: list[Callable[[Random], None]] = [
    rows_and_columns,
    products,
    updates,
    eager_ops_and_gradients,
    new_closures,
    new_closures,
    errors,
]


class Footprint(NamedTuple):
    resident_mib: float
    mappings: int
    files: int
    threads: int


#: How far the median of the last quarter may lie above that of the third. The caches fill in the first half.
ALLOWED_GROWTH = Footprint(resident_mib=16, mappings=100, files=8, threads=0)


def footprint() -> Footprint:
    process = pathlib.Path("/proc/self")
    pages = int((process / "statm").read_text().split()[1])
    return Footprint(
        pages * os.sysconf("SC_PAGESIZE") / MIB,
        (process / "maps").read_text().count("\n"),
        len(os.listdir(process / "fd")),
        len(os.listdir(process / "task")),
    )


def soak(seconds: float, seed: int) -> list[Footprint]:
    stop, rounds, samples = threading.Event(), collections.Counter[int](), list[Footprint]()

    def call(thread: int) -> None:
        for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            rng = np.random.default_rng([seed, thread, number])
            try:
                WORK[rng.integers(len(WORK))](rng)
            except Exception as error:
                error.add_note(f"in round {number} of thread {thread}, with the seed {seed}")
                raise
            rounds[thread] += 1

    print(
        "seconds  rounds  compiles  disk hits  disk MiB  pooled MiB  resident MiB  mappings  files  threads"
    )
    with ThreadPoolExecutor(THREADS) as pool:
        callers, start = [pool.submit(call, thread) for thread in range(THREADS)], time.monotonic()
        try:
            while len(samples) < SAMPLES and not wait(callers, seconds / SAMPLES, FIRST_EXCEPTION).done:
                samples.append(now := footprint())
                info = frit.cache_info()
                print(
                    f"{time.monotonic() - start:7.0f} {sum(rounds.copy().values()):7} {info.compiles:9} "
                    f"{info.disk_hits:10} {info.disk_bytes / MIB:9.1f} {info.pooled_bytes / MIB:11.0f} "
                    f"{now.resident_mib:13.0f} {now.mappings:9} {now.files:6} {now.threads:8}",
                    flush=True,
                )
        finally:
            stop.set()
    for caller in callers:
        caller.result()
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(FRIT_CACHE_DIR=folder, FRIT_CACHE_BYTES=str(DISK_BYTES))
        samples = soak(60 * options.minutes, options.seed)
    third, last = np.median(np.reshape(samples, (4, -1, len(ALLOWED_GROWTH))), axis=1)[2:]
    print("Every value was right. From the third quarter to the last:")
    for name, before, after, allowed in zip(Footprint._fields, third, last, ALLOWED_GROWTH, strict=True):
        print(f"  {name}: {before:.0f} to {after:.0f}, and it may grow by {allowed}")
    if (last - third > ALLOWED_GROWTH).any():
        raise SystemExit("That is not flat.")


if __name__ == "__main__":
    main()
