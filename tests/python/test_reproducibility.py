"""Results under other thread counts and other instruction sets."""

import os
import pathlib
import subprocess
import sys

import numpy as np
import pytest

import frit
from checks import F16, F32, check, sample

X86_LEVELS = ["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"]


def current_target():
    return frit.jit(lambda x: x + 1).explain(np.zeros(1)).target


@pytest.mark.parametrize("level", X86_LEVELS[:-1])
def test_marked_tests_pass_at_a_lower_cpu_level(level):
    if current_target() not in X86_LEVELS[X86_LEVELS.index(level) + 1 :]:
        pytest.skip(f"{level} is not below {current_target()}")
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-m", "every_target"]
    child = subprocess.run(
        [*command, pathlib.Path(__file__).parent],
        env={**os.environ, "FRIT_CPU_TARGET": level},
        capture_output=True,
        text=True,
        check=False,
    )
    assert child.returncode == 0, child.stdout[-8000:] + child.stderr[:4000]


@pytest.mark.every_target
def test_the_environment_chooses_the_cpu_level():
    asked = os.environ.get("FRIT_CPU_TARGET")
    assert current_target() in ([asked] if asked in X86_LEVELS else [*X86_LEVELS, "aarch64"])


FUNCTIONS = {
    "total": lambda x: (x.sum(), x.var(), frit.logsumexp(x)),
    "rows": lambda x: (x.sum(1), frit.layer_norm(x)),
    "columns": lambda x: (x.sum(0), (x - x.mean(0)) / x.std(0)),
    "product": lambda x: (1 + x / 1024).prod(),
    "ties": lambda x: (np.round(x).argmax(), np.round(x).argmin(0)),
    "scans": lambda x: (np.cumsum(x), np.cumsum(x, 0)),
    "attention": lambda x: frit.dropout(frit.softmax(x), 0.1, key=frit.random.key(1)),
}


@pytest.mark.usefixtures("_restored_threads")
@pytest.mark.parametrize("fusion", ["basic", "full"])
@pytest.mark.parametrize(("shape", "dtype"), [((1531, 769), F32), ((3, 400_009), F32), ((70_001, 19), F16)])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_results_do_not_depend_on_the_thread_count(name, shape, dtype, fusion):
    x, results = sample(shape, dtype), []
    for count in (1, 2, 3, 8):
        frit.set_num_threads(count)
        results.append(frit.jit(FUNCTIONS[name], fusion=fusion)(x))
    check(results[1:], results[:1] * 3)
