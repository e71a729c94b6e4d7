"""The results of the programs with loops, as Markdown."""

import statistics

from bench.loops.rows import ENGINES, FEWER_TRIPS
from bench.report import failures, figure, table, time_cell
from bench.results import LoopRow, Results

_FEWER = f"{1 / FEWER_TRIPS:.0f} times fewer trips"


def _ratio(over: float | None, under: float | None) -> float | None:
    return over / under if over and under else None


def _sooner(row: LoopRow) -> float | None:
    return _ratio(row.compile_times.get("numba"), row.compile_times.get("frit"))


def _cells(row: LoopRow) -> list[str]:
    return [
        row.title,
        *(time_cell(row, engine) for engine in ENGINES),
        figure(row.speedup(["numba"]), unit="x"),
        *(figure(row.compile_times.get(engine), 1e3) for engine in ENGINES),
        figure(_sooner(row), unit="x"),
        figure(row.with_fewer_trips, 1e3),
    ]


def _summary(measure: str, target: str, ratios: list[float | None]) -> list[list[str]]:
    if not (known := [ratio for ratio in ratios if ratio]):
        return []
    figures = statistics.geometric_mean(known), min(known), max(known)
    return [[measure, f"{len(known)} of {len(ratios)}", *(f"{x:.2f}x" for x in figures), target]]


def _targets(results: Results) -> str:
    def speedups(group: str) -> list[float | None]:
        return [row.speedup(["numba"]) for row in results.group(group)]

    growths = [_ratio(row.compile_times.get("frit"), row.with_fewer_trips) for row in results.loops]
    examples = [row.speedup(["xla"]) for row in results.loop_examples]
    return table(
        ["measure", "rows", "geometric mean", "least", "most", "target"],
        [
            *_summary("Scalar loops, over Numba", "1x, and none below 0.7x", speedups("scalar loops")),
            *_summary("Loops around array ops, over Numba", "2x", speedups("array loops")),
            *_summary("The first call, sooner than Numba's", "5x", [*map(_sooner, results.loops)]),
            *_summary(f"frit's first call, over that with {_FEWER}", "1x", growths),
            *_summary("The Mandelbrot example, over `jax.jit`", "above 1x", examples),
        ],
    )


def markdown(results: Results) -> str:
    facts = [f"{results.processor}, {results.threads} threads, {results.rounds} rounds."]
    if results.warm_ups:
        each = (f"{ENGINES[name]} {figure(seconds, 1e3)} ms" for name, seconds in results.warm_ups.items())
        facts.append(f"The warm-up, once in a process: {', '.join(each)}.")
    facts += failures([*results.loops, *results.loop_examples])
    header = [*ENGINES.values(), "speed-up", *(f"{title}, first call" for title in ENGINES.values())]
    header += ["sooner", f"frit, {_FEWER}"]
    tables = [
        table([f"{title}, milliseconds", *header], (_cells(x) for x in results.loops if x.group == group))
        for group, title in (("scalar loops", "scalar loops"), ("array loops", "loops around array ops"))
    ]
    return "\n\n".join(filter(None, ["\n".join(f"- {x}" for x in facts), _targets(results), *tables])) + "\n"
