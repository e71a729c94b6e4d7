"""The results over changing lengths, as Markdown."""

from bench.lengths.rows import NUMPY_LENGTHS
from bench.models.engines import ENGINES
from bench.report import figure, table, time_cell
from bench.results import FunctionRow, Results, Spent, StreamRow

_ENGINES = ("frit", "frit-packed", "pytorch", "onnxruntime")


def _stream_cells(row: StreamRow) -> list[str]:
    spent = row.spent.get("frit", Spent())
    return [
        row.title,
        *(time_cell(row, engine, 1) for engine in _ENGINES),
        *(figure(row.speedup([peer]), unit="x") for peer in _ENGINES[2:]),
        *(figure(seconds or None) for seconds in (spent.compiling, spent.tracing)),
    ]


def _function_cells(row: FunctionRow) -> list[str]:
    ratios = row.new_over_seen, row.seen_over_alone, row.most_over_alone
    return [row.title, str(row.programs), figure(row.compiling), *(figure(x, unit="x") for x in ratios)]


def markdown(results: Results) -> str:
    of_streams = ["seconds in all", *(ENGINES[engine].title for engine in _ENGINES)]
    of_streams += ["over eager", "over ONNX Runtime", "of frit's, compiling", "PyTorch's tracing, apart"]
    of_functions = [f"{NUMPY_LENGTHS:,} lengths", "programs", "seconds tracing and compiling"]
    of_functions += ["new over seen", "seen over alone", "at most"]
    parts = [
        f"{results.processor}, {results.threads} threads.",
        table(of_streams, map(_stream_cells, results.streams)),
        table(of_functions, map(_function_cells, results.functions)),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
