"""Results as Markdown."""

import math
import statistics
from collections.abc import Iterable

from bench import programs
from bench.engines import CONTENDERS, HEAP_KEPT, ONEDNN, PEERS
from bench.results import ALL_PEERS, Results, Row

GROUPS = {
    "suite": "milliseconds a call",
    "matmuls": "the matmul sweep, f32, milliseconds a call",
    "convolutions": "the convolution sweep, f32, milliseconds a call",
    "cliffs": "the sweep of shapes, milliseconds a call",
    "resnet": "ResNet's fused cases, milliseconds a call",
}


def figure(value: float | None, scale: float = 1, unit: str = "") -> str:
    """Three significant digits, never with an exponent."""
    if value is None:
        return ""
    value *= scale
    decimals = max(0, 2 - math.floor(math.log10(value))) if value > 0 else 0
    return f"{value:.{decimals}f}{unit}"


def table(header: list[str], body: Iterable[list[str]]) -> str:
    """Padded, so that it reads in a terminal too. Empty columns are dropped, and a table of titles alone."""
    columns = [column for column in zip(header, *body, strict=True) if any(column[1:])]
    if len(columns) < 2:
        return ""
    padded = []
    for index, (title, *cells) in enumerate(columns):
        width = max(map(len, [title, "--:", *cells]))
        rule, pad = ("-" * width, str.ljust) if index == 0 else ("-" * (width - 1) + ":", str.rjust)
        padded.append([pad(cell, width) for cell in (title, rule, *cells)])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*padded, strict=True))


def time_cell(row: Row, engine: str, scale: float = 1e3) -> str:
    return "failed" if engine in row.faults else figure(row.times.get(engine), scale)


def time_table(heading: str, rows: list[Row], peak_flops: float) -> str:
    engines = ("frit", *PEERS)

    def cells(row: Row) -> list[str]:
        scale = 1e6 if row.tiny else 1e3
        return [
            row.title + (", microseconds" if row.tiny else ""),
            figure(row.floor, scale),
            *(time_cell(row, name, scale) for name in engines),
            figure(row.best(HEAP_KEPT), scale),
            figure(row.speedup(PEERS), unit="x"),
            figure(row.speedup(ALL_PEERS) if row.best(HEAP_KEPT) else None, unit="x"),
            figure(row.share_of_peak(peak_flops), 100, "%"),
        ]

    titles = [CONTENDERS[name].title for name in engines]
    header = [heading, "floor", *titles, "heap kept", "speed-up", "with heap kept", "of peak"]
    return table(header, map(cells, rows))


def program_table(rows: list[Row]) -> str:
    def cells(row: Row) -> list[str]:
        times = (time_cell(row, name) for name in programs.ENGINES)
        return [row.title, *times, figure(row.speedup(["numpy"]), unit="x")]

    return table(
        ["NumPy programs, milliseconds a call", *programs.ENGINES.values(), "over NumPy"], map(cells, rows)
    )


def compile_table(rows: list[Row]) -> str:
    return table(
        ["milliseconds a cold compile", *(contender.title for contender in CONTENDERS.values())],
        ([row.title, *(figure(row.compile_times.get(name), 1e3) for name in CONTENDERS)] for row in rows),
    )


def speedup_summary(rows: list[Row], contenders: Iterable[str], against: str, of: str = "frit") -> list[str]:
    speedups = {row.title: speedup for row in rows if (speedup := row.speedup(contenders, of))}
    if not speedups:
        return []
    mean, worst = statistics.geometric_mean(speedups.values()), min(speedups, key=speedups.__getitem__)
    return [
        f"Speed-up over {against}: {mean:.2f}x (geometric mean of {len(speedups)} rows). "
        f"The lowest is {speedups[worst]:.2f}x: {worst}."
    ]


def failures(rows: Iterable[Row]) -> list[str]:
    return [
        f"{name} failed on {row.name}: {fault.splitlines()[-1]}"
        for row in rows
        for name, fault in row.faults.items()
    ]


def summary(results: Results) -> list[str]:
    rows = results.group("suite")
    lines = speedup_summary(rows, PEERS, "the best peer")
    lines += speedup_summary(
        [row for row in rows if row.best(HEAP_KEPT)], ALL_PEERS, "peers with the heap kept"
    )
    lines += [
        f"The {row.title}: {speedup:.2f}x the speed of the best peer."
        for row in rows
        if row.name.startswith("attention") and (speedup := row.speedup(PEERS))
    ]
    lines += [
        f"The {row.title}: {share:.0%} of the float32 FMA peak."
        for row in rows
        if "1024^3" in row.title and (share := row.share_of_peak(results.ceilings.flops))
    ]
    if ratios := [r.times["frit"] / r.floor for r in rows if r.streams and r.floor and "frit" in r.times]:
        lines.append(
            f"Streaming and reduction rows with no exp, pow or erf take "
            f"{statistics.geometric_mean(ratios):.2f}x the floor (geometric mean of {len(ratios)} rows)."
        )
    lines += speedup_summary(results.group("matmuls"), PEERS, "the best peer in the matmul sweep")
    lines += speedup_summary(results.group("convolutions"), ONEDNN, "oneDNN in the convolution sweep")
    for group, title in (("cliffs", "in the sweep of shapes"), ("resnet", "on ResNet's fused cases")):
        lines += speedup_summary(results.group(group), PEERS, f"the best peer {title}")
        lines += speedup_summary(results.group(group), ["numpy"], f"NumPy {title}")
    for name, title in programs.ENGINES.items():
        lines += speedup_summary(results.programs, {name} - {"frit"}, f"{title} on the NumPy programs")
    medians = {
        name: statistics.median(times)
        for name in CONTENDERS
        if (times := [row.compile_times[name] for row in rows if name in row.compile_times])
    }
    if medians:
        each = ", ".join(f"{CONTENDERS[name].title} {figure(time, 1e3)} ms" for name, time in medians.items())
        lines.append(f"Median cold compile: {each}.")
    if "frit" in medians and medians.get("xla"):
        lines[-1] += f" frit's is {medians['frit'] / medians['xla']:.2f} of XLA's."
    return lines + failures(results.rows + results.programs)


def setting(results: Results) -> list[str]:
    bandwidth = results.ceilings.bandwidth
    titles = programs.ENGINES | {name: contender.title for name, contender in CONTENDERS.items()}
    versions = {titles[name]: version for name, version in results.versions.items()}
    return [
        f"{results.processor}, {results.threads} threads, {results.rounds} rounds.",
        f"Ceilings: read {bandwidth.read / 1e9:.0f} GB/s; add {bandwidth.add / 1e9:.0f} GB/s, or "
        f"{bandwidth.streaming_add / 1e9:.0f} with streaming stores; "
        f"{results.ceilings.flops / 1e9:.0f} GFLOP/s in float32.",
        f"Versions: {', '.join(f'{title} ({version})' for title, version in versions.items())}.",
    ]


def markdown(results: Results) -> str:
    facts = "\n".join(f"- {line}" for line in summary(results) + setting(results))
    tables = [
        *(time_table(title, results.group(name), results.ceilings.flops) for name, title in GROUPS.items()),
        program_table(results.programs),
        compile_table(results.group("suite")),
    ]
    return "\n\n".join(filter(None, [facts, *tables])) + "\n"
