"""The comparison with AKG as Markdown."""

import statistics

from bench.report import failures, figure, speedup_summary, table
from bench.results import Network, Results, Row

SIZES = {
    "under 4 KiB": range(1 << 12),
    "4 KiB to 1 MiB": range(1 << 12, 1 << 20),
    "1 MiB or more": range(1 << 20, 1 << 62),
}


def _ratio(times: dict[str, float]) -> float | None:
    return times["akg"] / times["frit"] if {"akg", "frit"} <= times.keys() else None


def _kernel_cells(title: str, rows: list[Row]) -> list[str]:
    engines = {engine for row in rows for engine in row.times}
    rows = [row for row in rows if row.times.keys() == engines]
    totals = {engine: sum(row.times[engine] for row in rows) for engine in engines}
    speedups = [speedup for row in rows if (speedup := row.speedup(["akg"]))]
    spread = (statistics.geometric_mean, min, max)
    return [
        title,
        str(len(rows)),
        *(figure(totals.get(engine), 1e6) for engine in ("frit", "akg")),
        *(figure(each(speedups) if speedups else None, unit="x") for each in spread),
    ]


def _compile_cells(network: Network) -> list[str]:
    whole = {
        engine: seconds + network.start_times[engine] for engine, seconds in network.compile_times.items()
    }
    cells = [network.title]
    for times in network.compile_times, whole:
        cells += [figure(times.get("frit")), figure(times.get("akg")), figure(_ratio(times), unit="x")]
    return cells


def _step_cells(network: Network) -> list[str]:
    times = network.step_times
    return [
        network.title,
        *(figure(times.get(e), 1e3) for e in ("frit", "akg")),
        figure(_ratio(times), unit="x"),
    ]


def markdown(results: Results) -> str:
    networks = results.networks
    rows = list({row.name: row for network in networks for row in network.kernels}.values())
    facts = speedup_summary(rows, ["akg"], "AKG")
    if ratios := [ratio for network in networks if (ratio := _ratio(network.compile_times))]:
        facts.append(
            f"frit compiles {statistics.geometric_mean(ratios):.1f}x sooner (geometric mean of the networks)."
        )
    facts += [*failures(rows), f"{results.processor}, {results.threads} threads, {results.rounds} rounds."]
    groups = {network.title: network.kernels for network in networks}
    groups |= {
        f"All with arrays of {title}": [r for r in rows if r.bytes_moved in sizes]
        for title, sizes in SIZES.items()
    }
    tables = [
        table(
            ["microseconds for one call of each", "kernels", "frit", "AKG", "mean speed-up", "least", "most"],
            (_kernel_cells(title, kernels) for title, kernels in groups.items() if kernels),
        ),
        table(
            ["seconds to compile", "frit", "AKG", "sooner", "with start-up: frit", "AKG", "sooner"],
            map(_compile_cells, networks),
        ),
        table(["milliseconds a training step", "frit", "AKG", "speed-up"], map(_step_cells, networks)),
    ]
    return "\n\n".join(["\n".join(f"- {line}" for line in facts), *tables]) + "\n"
