"""Times frit beside its peers, and writes a table, JSON and a chart."""

import argparse
import dataclasses
import json
import sys
import time
from pathlib import Path

import frit
from bench import pages, programs, report
from bench.akg import measure as akg, report as akg_report
from bench.chart import draw_chart
from bench.engines import CONTENDERS
from bench.estimates import report as estimates
from bench.gpu_rows import GPU_ROWS, rows_named
from bench.lengths import report as lengths_report
from bench.lengths.rows import FUNCTIONS_ROW, STREAMS
from bench.loops import report as loops_report
from bench.loops.rows import EXAMPLE_ROW, LOOPS
from bench.models import report as model_report
from bench.models.engines import ENGINES as MODEL_ENGINES
from bench.models.rows import MODELS
from bench.rows import WORKLOADS
from bench.run import run
from bench.worker import EngineError

ROOT = Path(__file__).resolve().parent.parent
DOCS = pages.DOCS / "benchmarks.md"
MODEL_DOCS = pages.DOCS / "pytorch.md"
LENGTHS_DOCS = pages.DOCS / "lengths.md"
AKG_DOCS = pages.DOCS / "mindspore.md"
ROWS = [*WORKLOADS | GPU_ROWS, *programs.PROGRAMS, *MODELS, *akg.NETWORKS, *STREAMS, FUNCTIONS_ROW]
ROWS += [*LOOPS, EXAMPLE_ROW]
ENGINES = [*CONTENDERS | programs.ENGINES | MODEL_ENGINES | akg.ENGINES]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "--rows", nargs="+", metavar="TEXT", help="only rows whose name contains one of these"
    )
    parser.add_argument(
        "--no-models", action="store_true", help="leave out PyTorch's models, and changing lengths"
    )
    parser.add_argument("--engines", nargs="+", choices=ENGINES, help="only these engines")
    parser.add_argument("--rounds", type=int, default=5, help="turns of each engine on each row (default: 5)")
    parser.add_argument("--threads", type=int, default=frit.get_num_threads(), help="default: as frit")
    parser.add_argument("--output", type=Path, default=ROOT / "build" / "bench", help="default: build/bench")
    parser.add_argument(
        "--mindspore",
        type=Path,
        default=ROOT / "build" / "mindspore" / "bin" / "python",
        metavar="PYTHON",
        help="a Python that has MindSpore (default: that in build/mindspore)",
    )
    parser.add_argument("--update-docs", action="store_true", help="also refresh the results in docs/")
    options = parser.parse_args()
    for text in options.rows or ():
        if not any(text in name for name in ROWS):
            parser.error(f"no row's name contains {text!r}. The rows are: {', '.join(ROWS)}")
    if options.rounds < 1 or options.threads < 1:
        parser.error("--rounds and --threads must be at least 1")
    if options.update_docs and (
        options.rows not in (None, ["model"], ["akg"], ["lengths"], ["loops"]) or options.engines
    ):
        parser.error(
            "--update-docs needs every engine, and every row of a page: all, --no-models, --rows model, "
            "--rows akg, --rows lengths or --rows loops"
        )
    return options


def main() -> None:
    options = parse_options()
    start = time.monotonic()
    try:
        results = run(options)
    except EngineError as error:
        sys.exit(f"\n{error}")

    of_kernels = report.markdown(results) if results.rows or results.programs else ""
    of_models = model_report.markdown(results) if results.models else ""
    of_akg = akg_report.markdown(results) if results.networks else ""
    of_lengths = lengths_report.markdown(results) if results.streams or results.functions else ""
    of_loops = loops_report.markdown(results) if results.loops or results.loop_examples else ""
    text = "\n".join(filter(None, [of_kernels, of_loops, of_models, of_akg, of_lengths]))
    charts = [options.output / "chart.svg", options.output / "chart.png"]
    options.output.mkdir(parents=True, exist_ok=True)
    for stale in (*charts, options.output / "estimates.md"):
        stale.unlink(missing_ok=True)
    (options.output / "results.md").write_text(text)
    (options.output / "results.json").write_text(json.dumps(dataclasses.asdict(results), indent=2) + "\n")
    draw_chart(results, charts)
    print(f"\n{text}")
    if (rows := rows_named(options.rows or [""])) and "frit" in (options.engines or ["frit"]):
        of_gpu = estimates.markdown(rows)
        (options.output / "estimates.md").write_text(of_gpu)
        print(of_gpu)
    print(f"Finished in {time.monotonic() - start:.0f} s. The results are in {options.output}.")

    if any(engine.startswith("frit") for row in results.every_row for engine in row.faults):
        sys.exit("frit failed on some rows.")
    if options.update_docs and of_kernels:
        chart = DOCS.with_suffix(".svg")
        draw_chart(results, [chart])
        pages.replace_results(DOCS, f"![frit's speed-up on each row]({chart.name})\n\n{of_kernels}")
    if options.update_docs and of_loops:
        pages.replace_section(DOCS, "bench.loops", of_loops)
    if options.update_docs and of_models:
        pages.replace_results(MODEL_DOCS, of_models)
    if options.update_docs and of_akg:
        pages.replace_results(AKG_DOCS, of_akg)
    if options.update_docs and of_lengths:
        pages.replace_results(LENGTHS_DOCS, of_lengths)


if __name__ == "__main__":
    main()
