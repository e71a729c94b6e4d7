"""The benchmark of an accelerator runs. Its figures are not looked at."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from accelerator import KIND

pytestmark = pytest.mark.needs_accelerator

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize(("seconds", "count"), [("inf", 2), ("0", 1)])
def test_a_run_reports_the_rows_that_it_had_time_for(seconds, count, tmp_path):
    names = ["cross_entropy_f32", "tiny_add_f32"]
    options = ["--device", KIND, "--engines", "frit", "--rows", *names, "--rounds", "1", "--seconds", seconds]
    subprocess.run([sys.executable, "-m", "bench.gpu", *options, "--output", tmp_path], cwd=ROOT, check=True)

    rows = json.loads((tmp_path / "results.json").read_text())["rows"]
    assert [row["name"] for row in rows] == names[:count]
    # Cross-entropy has a gather, which a device may refuse.
    assert all(list(row["times"]) == ["frit"] or (KIND == "ascend" and row["refusal"]) for row in rows[:1])
    assert all(list(row["times"]) == ["frit"] for row in rows[1:])
    assert not any(row["faults"] for row in rows)
    assert f"{count} of 2 rows were run" in (tmp_path / "results.md").read_text()
