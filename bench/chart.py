"""Results as a chart."""

from collections.abc import Iterable
from pathlib import Path

from bench.engines import HEAP_KEPT, PEERS
from bench.results import ALL_PEERS, Results


def draw_chart(results: Results, paths: Iterable[Path]) -> None:
    """Draws frit's speed-up on each row of the suite that has one. A path's suffix gives its format."""
    speedups = [(row, speedup) for row in results.group("suite") if (speedup := row.speedup(PEERS))]
    if not speedups:
        return
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 1.4 + 0.28 * len(speedups)), layout="constrained")
    axes = figure.subplots()
    titles = [row.title for row, _ in speedups]
    bars = axes.barh(titles, [speedup - 1 for _, speedup in speedups], left=1, label="over the best peer")
    axes.bar_label(bars, [f"{speedup:.1f}x" for _, speedup in speedups], padding=6, fontsize=8)
    kept = {
        row.title: speedup
        for row, _ in speedups
        if row.best(HEAP_KEPT) and (speedup := row.speedup(ALL_PEERS))
    }
    if kept:
        axes.plot(
            list(kept.values()), list(kept), "D", color="orange", ms=4, label="with the peers' heap kept"
        )

    every = [1, *(speedup for _, speedup in speedups), *kept.values()]
    axes.set_xscale("log", base=2)
    axes.set_xlim(min(every) / 1.4, max(every) * 1.4)
    axes.set_ylim(len(speedups) - 0.4, -0.6)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(f"frit's speed-up on {results.processor}, {results.threads} threads")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    # Text stays text, so that the SVG file is small.
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        for path in paths:
            figure.savefig(path)
