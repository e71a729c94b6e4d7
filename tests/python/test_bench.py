"""The benchmark runs, and its check of results catches wrong ones."""

import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bench import data, programs
from bench.engines import frit_engine
from bench.results import FirstCall
from bench.rows import WORKLOADS

ROOT = Path(__file__).resolve().parents[2]


def shrunk(name):
    workload = WORKLOADS[name]
    inputs = [dataclasses.replace(spec, shape=(1, *spec.shape[1:])) for spec in workload.inputs]
    return dataclasses.replace(workload, inputs=inputs)


@pytest.mark.parametrize("name", ["attention_f32", "attention_gaussian_f16", "attention_dropout_f16"])
def test_the_check_passes_right_results_and_no_others(name):
    workload, engine = shrunk(name), frit_engine()
    inputs = data.make_inputs(workload)
    key = [engine.key] if workload.draws_dropout else []
    result = np.asarray(engine.compile(workload.bound_to(engine.ops))(*inputs, *key))
    expected = data.reference(workload, inputs)

    def fault(result):
        return data.find_fault(workload, data.sample_results(result), expected, rounds_every_op=False)

    assert fault(result) is None
    for wrong in (result * 1.02, result * 0, result + np.nan, result[0], result.astype(np.float64)):
        assert fault(wrong)


def test_the_check_of_a_program_covers_its_results_and_its_arguments():
    expected = programs.reference("nbody", 900)

    def fault(wrap):
        run, arguments = programs.prepare("frit", "nbody", 900)
        return programs.find_fault("frit", programs.outcome(wrap(run), arguments), expected)

    assert fault(lambda run: run) is None
    assert fault(lambda run: lambda *args: run(*args) * (1 + 1e-8))
    assert fault(lambda run: lambda position, *args: run(position.copy(), *args))


def test_a_compile_that_the_noise_of_a_long_call_could_hide_has_no_figure():
    assert FirstCall(5, None).cold_compile([3, 2]) == 3
    assert FirstCall(5, None).cold_compile([4.9, 5.2]) is None
    assert FirstCall(5, 0.1).cold_compile([4.9, 5.2]) == 0.1


def test_a_run_reports_the_chosen_rows(tmp_path):
    texts = ["transpose_f32_2039", "cliff_sum_f32_1021", "tiny_add", "bert_short", "program_life"]
    options = ["--engines", "frit", "--rows", *texts, "--rounds", "1", "--output", tmp_path]
    subprocess.run([sys.executable, "-m", "bench", *options], cwd=ROOT, check=True)

    results = json.loads((tmp_path / "results.json").read_text())
    rows = results["programs"] + results["rows"]
    assert [row["name"] for row in rows] == [
        "program_life",
        "tiny_add_f32",
        "sweep_bert_short",
        "cliff_sum_f32_1021",
        "cliff_transpose_f32_2039_2039",
    ]
    assert rows[2]["matmul_flops"] == 2 * 37 * 768 * 768
    assert all(list(row["times"]) == ["frit"] and not row["faults"] for row in rows)
    assert all(row["title"] in (tmp_path / "results.md").read_text() for row in rows)
