"""The benchmark's programs with loops, at a small scale, and its report of them."""

import types

import numpy as np
import pytest

import frit
from bench import pages, programs
from bench.data import sample_results
from bench.loops import report
from bench.loops.rows import LOOPS
from bench.results import LoopRow, Results, Row


@pytest.mark.parametrize("name", LOOPS)
def test_a_program_does_the_same_under_jit_and_leaves_its_arguments(name):
    loop = LOOPS[name]
    arguments = loop.arguments(loop.small)
    want = sample_results(loop.program.function(*arguments))
    assert all(np.isfinite(result.values).all() for result in want)
    got = sample_results(frit.jit(loop.program.function)(*arguments))
    assert programs.find_fault("frit", got, want) is None
    for after, before in zip(arguments, loop.arguments(loop.small), strict=True):
        np.testing.assert_array_equal(after, before)


def test_the_report_sets_the_means_beside_the_targets():
    def row(group, speedup, fewer):
        times, firsts = {"frit": 0.01, "numba": 0.01 * speedup}, {"frit": 0.1, "numba": 0.6}
        return LoopRow("", "a title", group, times=times, compile_times=firsts, with_fewer_trips=fewer)

    failed = LoopRow("loops_x", "x", "array loops", times={"numba": 1}, faults={"frit": "wrong"})
    loops = [
        row("scalar loops", 0.5, 0.05),
        row("scalar loops", 8, None),
        row("array loops", 3, 0.05),
        failed,
    ]
    example = Row("", "", "programs", times={"frit": 2, "xla": 3})
    results = Results("", 2, 5, types.SimpleNamespace(), {}, [], [], [], {}, loops=loops)
    results.loop_examples, results.warm_ups = [example], {"frit": 0.02}

    text = report.markdown(results)
    figures = [
        [cell.strip() for cell in line.split("|")[2:5]] for line in text.splitlines() if " of " in line
    ]
    assert figures == [
        ["2 of 2", "2.00x", "0.50x"],
        ["1 of 2", "3.00x", "3.00x"],
        ["3 of 4", "6.00x", "6.00x"],
        ["2 of 4", "2.00x", "2.00x"],
        ["1 of 1", "1.50x", "1.50x"],
    ]
    assert "frit failed on loops_x: wrong" in text and "frit 20.0 ms" in text


def test_the_results_replace_their_own_section_of_the_page(tmp_path):
    page, old = tmp_path / "page.md", (pages.DOCS / "benchmarks.md").read_text()
    page.write_text(old)
    for text in ("first figures\n", "second figures\n"):
        pages.replace_section(page, "bench.loops", text)
    before, _, after = page.read_text().partition("\nsecond figures\n\n")
    assert old.startswith(before) and before.endswith("<!-- bench.loops writes from here. -->\n")
    assert old.endswith(after) and after.startswith("<!-- bench.loops writes to here. -->\n")
