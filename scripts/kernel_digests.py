"""Prints a digest of the code for each row of the benchmark on each target, and runs nothing.

A refactoring leaves the output as it was:  python -m scripts.kernel_digests > before.txt
"""

import hashlib
import os

import numpy as np

import frit
from bench.engines import frit_engine
from bench.rows import WORKLOADS

TARGETS = ("x86-64", "x86-64-v3", "x86-64-v4", "aarch64", "cuda")


def main() -> None:
    engine = frit_engine()
    frit.set_num_threads(2)
    for name, workload in WORKLOADS.items():
        key = [engine.key] if workload.draws_dropout else []
        arguments = [*(np.empty(each.shape, each.dtype) for each in workload.inputs), *key]
        for target in TARGETS:
            os.environ["FRIT_CPU_TARGET"], device = ("", target) if target == "cuda" else (target, "cpu")
            report = frit.jit(workload.bound_to(engine.ops)).explain(*arguments, device=device)
            source = "".join(kernel.source for kernel in report.kernels)
            print(hashlib.sha256(source.encode()).hexdigest()[:16], target, name)


if __name__ == "__main__":
    main()
