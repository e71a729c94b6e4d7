"""The models' results as Markdown."""

from bench.models.engines import ENGINES
from bench.models.rows import GROUPS, NEW_TOKENS
from bench.report import failures, figure, speedup_summary, table, time_cell
from bench.results import ModelRow, Results, Row

DEFAULT_PEERS = ("pytorch", "inductor")
PEERS = (*DEFAULT_PEERS, "inductor-frozen", "onnxruntime", "openvino")
#: By a column's title, the engine whose speed-up it gives, and over the fastest of which peers.
Ratios = dict[str, tuple[str, tuple[str, ...]]]
DEFAULTS: Ratios = {"over eager": ("frit", ("pytorch",)), "over Inductor": ("frit", ("inductor",))}
PACKED: Ratios = {"packed over the fastest": ("frit-packed", PEERS)}


def titles(engines: tuple[str, ...]) -> list[str]:
    return [ENGINES[name].title for name in engines]


def time_table(results: Results, group: str, heading: str, ratios: Ratios) -> str:
    def cells(row: Row) -> list[str]:
        speedups = (figure(row.speedup(peers, of), unit="x") for of, peers in ratios.values())
        return [row.title, *(time_cell(row, name) for name in GROUPS[group]), *speedups]

    return table([heading, *titles(GROUPS[group]), *ratios], map(cells, results.group(group)))


def decoding_table(rows: list[Row]) -> str:
    def cells(row: Row) -> list[str]:
        rates = {name: figure(NEW_TOKENS / seconds) for name, seconds in row.times.items()}
        rates |= dict.fromkeys(row.faults, "failed")
        return [row.title, *(rates.get(name, "") for name in GROUPS["decoding"])]

    return table(["tokens a second", *titles(GROUPS["decoding"])], map(cells, rows))


def first_call_table(rows: list[ModelRow]) -> str:
    def cells(row: ModelRow) -> list[str]:
        ours, theirs = row.first_calls.get("frit"), row.first_calls.get("inductor")
        shares = (figure(row.own_shares.get(name)) for name in ("frit", "frit-packed", "frit-int8"))
        sooner = theirs / ours if ours and theirs else None
        return [row.title, figure(ours), *shares, figure(theirs), figure(sooner, unit="x")]

    own = ["its own share", "own share, packed", "own share, int8"]
    return table(["seconds for the first call", "frit", *own, "Inductor", "sooner"], map(cells, rows))


def memory_table(rows: list[ModelRow]) -> str:
    def cells(row: ModelRow) -> list[str]:
        found = (row.memory.get(name) for name in ENGINES)
        return [row.title, *(f"{x.of_call >> 20} / {x.of_process >> 20}" if x else "" for x in found)]

    return table(["peak MiB of a call / of the process", *titles(tuple(ENGINES))], map(cells, rows))


def training_memory(rows: list[ModelRow]) -> list[str]:
    return [
        f"Peak memory of {row.title}, over Inductor's: {ours.of_call / theirs.of_call:.2f}x for a step, and "
        f"{ours.of_process / theirs.of_process:.2f}x for the process."
        for row in rows
        if row.group == "training"
        and (ours := row.memory.get("frit"))
        and (theirs := row.memory.get("inductor"))
    ]


def decoding_speed(rows: list[Row]) -> list[str]:
    return [
        f"Speed-up of {ENGINES[name].title} over eager mode in float32 on {row.title}: {speedup:.2f}x."
        for row in rows
        for name in GROUPS["decoding"]
        if name.startswith("frit") and (speedup := row.speedup(["pytorch"], name))
    ]


def longest_own_share(rows: list[ModelRow], work: str) -> list[str]:
    shares = [(seconds, row.title) for row in rows for seconds in row.own_shares.values()]
    if not shares:
        return []
    seconds, title = max(shares)
    return [f"frit's own share of a first call in {work} is at most {seconds:.2f} s: {title}."]


def summary(results: Results) -> list[str]:
    inference, rows = results.group("inference"), results.models
    return [
        *speedup_summary(inference, PEERS, "the fastest peer in inference, packed", "frit-packed"),
        *speedup_summary(inference, ["pytorch"], "eager mode in inference, by default"),
        *speedup_summary(inference, ["inductor"], "default Inductor in inference, by default"),
        *speedup_summary(results.group("training"), DEFAULT_PEERS, "the faster peer in training"),
        *training_memory(rows),
        *decoding_speed(results.group("decoding")),
        *longest_own_share([row for row in rows if row.group != "training"], "inference"),
        *longest_own_share([row for row in rows if row.group == "training"], "training"),
        *failures(rows),
    ]


def setting(results: Results) -> list[str]:
    # The variants of an engine have its version.
    versions = {name.partition("-")[0]: text for name, text in results.model_versions.items()}
    return [
        f"{results.processor}, {results.threads} threads, {results.rounds} rounds.",
        f"Versions: {', '.join(f'{ENGINES[name].title} ({text})' for name, text in versions.items())}.",
    ]


def markdown(results: Results) -> str:
    parts = [
        "\n".join(f"- {line}" for line in summary(results) + setting(results)),
        time_table(results, "inference", "inference, milliseconds a call", DEFAULTS | PACKED),
        time_table(results, "further", "further inference, milliseconds a call", DEFAULTS),
        time_table(results, "training", "training, milliseconds a step", DEFAULTS),
        decoding_table(results.group("decoding")),
        first_call_table(results.models),
        memory_table(results.models),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
