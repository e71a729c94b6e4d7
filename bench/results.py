"""What a run of the benchmark found. Times are in seconds, and keyed by contender."""

import dataclasses
from collections.abc import Iterable

from bench.ceilings import Ceilings
from bench.engines import HEAP_KEPT, PEERS
from bench.memory import Memory

ALL_PEERS = (*PEERS, *HEAP_KEPT)
# The share of its time by which a call may drift.
CALL_NOISE = 0.4


@dataclasses.dataclass(frozen=True)
class FirstCall:
    seconds: float
    compile_seconds: float | None  # If the engine compiled ahead. Otherwise `seconds` includes the compile.

    def cold_compile(self, later_calls: list[float]) -> float | None:
        """The seconds of the compile, unless the noise of a long call could hide it."""
        if self.compile_seconds is not None:
            return self.compile_seconds
        excess = self.seconds - min(later_calls)
        return excess if excess > CALL_NOISE * min(later_calls) else None


@dataclasses.dataclass
class Row:
    name: str
    title: str
    group: str
    tiny: bool = False
    streams: bool = False
    matmul_flops: int = 0
    bytes_moved: int = 0
    floor: float | None = None
    times: dict[str, float] = dataclasses.field(default_factory=dict)
    compile_times: dict[str, float] = dataclasses.field(default_factory=dict)
    faults: dict[str, str] = dataclasses.field(default_factory=dict)  # These contenders have no time.

    def best(self, contenders: Iterable[str]) -> float | None:
        return min((self.times[name] for name in contenders if name in self.times), default=None)

    def share_of_peak(self, flops: float) -> float | None:
        """For frit, on a row with matmuls."""
        if self.tiny or not self.matmul_flops or "frit" not in self.times:
            return None
        return self.matmul_flops / self.times["frit"] / flops

    def speedup(self, contenders: Iterable[str], of: str = "frit") -> float | None:
        """How many times as fast `of` is as the best of these."""
        best = self.best(contenders)
        return best / self.times[of] if best and of in self.times else None


@dataclasses.dataclass
class ModelRow(Row):
    first_calls: dict[str, float] = dataclasses.field(default_factory=dict)
    own_shares: dict[str, float] = dataclasses.field(default_factory=dict)  # Of frit's first calls.
    memory: dict[str, Memory] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Spent:
    """On a stream of calls."""

    seconds: float = 0.0
    compiling: float = 0.0  # The part of `seconds` in which frit compiled.
    tracing: float = 0.0  # PyTorch's, which is not in `seconds`.

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(
            self.seconds + other.seconds, self.compiling + other.compiling, self.tracing + other.tracing
        )


@dataclasses.dataclass
class StreamRow(Row):
    spent: dict[str, Spent] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class FunctionRow:
    """A jitted function over many lengths. docs/lengths.md defines the ratios."""

    title: str
    programs: int
    compiling: float
    new_over_seen: float
    seen_over_alone: float
    most_over_alone: float


@dataclasses.dataclass
class LoopRow(Row):
    """Its `compile_times` are what each first call took beyond a later one."""

    with_fewer_trips: float | None = None  # The same for frit, on a smaller problem.


@dataclasses.dataclass
class Network:
    """The kernels that MindSpore fuses for one network."""

    name: str
    title: str
    kernels: list[Row] = dataclasses.field(default_factory=list)
    start_times: dict[str, float] = dataclasses.field(default_factory=dict)  # Of each compiler's server.
    compile_times: dict[str, float] = dataclasses.field(default_factory=dict)  # Of all the kernels.
    step_times: dict[str, float] = dataclasses.field(default_factory=dict)  # Of training, in MindSpore.


@dataclasses.dataclass
class Results:
    processor: str
    threads: int
    rounds: int
    ceilings: Ceilings
    versions: dict[str, str]
    rows: list[Row]
    programs: list[Row]
    models: list[ModelRow]
    model_versions: dict[str, str]
    networks: list[Network] = dataclasses.field(default_factory=list)
    streams: list[StreamRow] = dataclasses.field(default_factory=list)
    functions: list[FunctionRow] = dataclasses.field(default_factory=list)
    loops: list[LoopRow] = dataclasses.field(default_factory=list)
    loop_examples: list[Row] = dataclasses.field(default_factory=list)
    warm_ups: dict[str, float] = dataclasses.field(default_factory=dict)  # Before the loops.

    @property
    def every_row(self) -> list[Row]:
        return [
            *self.rows,
            *self.programs,
            *self.models,
            *self.streams,
            *self.loops,
            *self.loop_examples,
            *(row for n in self.networks for row in n.kernels),
        ]

    def group(self, name: str) -> list[Row]:
        return [row for row in self.every_row if row.group == name]
