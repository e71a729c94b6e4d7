"""`frit fuzz`."""

import argparse
import itertools
import math
import random
import sys
import textwrap
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from frit import _core, _errors
from frit._base import checks
from frit._cli import options, wording
from frit._fuzz import fuzzers, schedules, setups
from frit._fuzz.case import Argument, Case
from frit._fuzz.generator import Scope
from frit._fuzz.verification import Tally
from frit._fuzz.worker import HANG, REFUSED, Failure, Worker

_DEFAULT_COUNT = 200
_MAX_RANK = 12
_MAX_STEPS = 1000
_MAX_ELEMENTS = 2**26
_ANY = 2**63 - 1

HELP = """\
Each graph's compiled results are compared with the interpreter's, and those
with NumPy's. A failing graph is shrunk, and printed as a script to run.
With --programs, functions with loops and branches are drawn instead, and
each is compared with itself as plain Python.

examples:
  frit fuzz --seed 0 --count 1000 --rank 6
  frit fuzz --seconds 600 --schedule polyhedral --stats
  frit fuzz --programs --seed 0 --count 1000"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def number(name: str, least: int, most: int, default: int | None, meaning: str) -> None:
        meaning += "" if default is None else " (default: %(default)s)"
        parser.add_argument(
            name, type=options.whole_number(least, most), default=default, metavar="N", help=meaning
        )

    parser.add_argument("--programs", action="store_true", help="draw programs with loops, not graphs")
    number("--seed", 0, _ANY, None, "the first graph's seed; each later one has the next (default: random)")
    number("--count", 1, _ANY, None, f"how many graphs (default: {_DEFAULT_COUNT}, or as --seconds allows)")
    number("--seconds", 1, _ANY, None, "start no graph after this long")
    number("--rank", 0, _MAX_RANK, Scope.rank, "the highest rank of a graph's first argument")
    number("--steps", 1, _MAX_STEPS, Scope.steps, "the most steps of a graph, each a few ops")
    number("--elements", 1, _MAX_ELEMENTS, Scope.elements, "the most elements of a graph's first argument")
    options.add_device(parser)
    drawn = "(default: drawn for each graph)"
    parser.add_argument("--target", choices=_core.cpu_targets(), help=f"the CPU level {drawn}")
    parser.add_argument("--fusion", choices=list(setups.FUSIONS), help=f"the fusion level {drawn}")
    parser.add_argument("--schedule", choices=list(schedules.KINDS), help=f"the kind of schedule {drawn}")
    number("--threads", 1, 256, None, f"how many threads run a kernel {drawn}")
    number("--timeout", 1, _ANY, 300, "seconds after which a graph counts as hung")
    parser.add_argument("--no-shrink", action="store_true", help="print failing cases as they were drawn")
    parser.add_argument("--show", action="store_true", help="print each seed's script, and run nothing")
    parser.add_argument("--stats", action="store_true", help="end with counts of what was covered")


def _scope(arguments: argparse.Namespace) -> Scope:
    device = arguments.device
    if device != checks.CPU and arguments.target:
        raise _errors.ValueError(f"fuzz: --target is for a CPU, and the device is {device}")
    choices = setups.Choices(
        device, arguments.target, arguments.fusion, arguments.schedule, arguments.threads
    )
    return Scope(arguments.rank, arguments.steps, arguments.elements, choices)


def _fuzzer(arguments: argparse.Namespace) -> fuzzers.Fuzzer[Any]:
    if not arguments.programs:
        return fuzzers.of_graphs(_scope(arguments))
    for name in ("rank", "steps", "elements", "target", "fusion", "schedule"):
        if getattr(arguments, name) != getattr(Scope, name, None):
            raise _errors.ValueError(f"fuzz: --{name} is for graphs, and --programs draws none")
    return fuzzers.of_programs(arguments.device, arguments.threads)


def _seeds(first: int, count: int | None, seconds: int | None) -> Iterator[int]:
    deadline = time.monotonic() + (seconds or math.inf)
    seeds = itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count(first))
    return itertools.islice(seeds, count or (None if seconds else _DEFAULT_COUNT))


class _Campaign:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        self.fuzzer = _fuzzer(arguments)
        self.tally = Tally()
        self.count = 0
        self.failed: list[int] = []

    def _alone(self, fuzzer: fuzzers.Fuzzer[Any], case: object) -> Failure | None:
        with Worker(fuzzer, self._arguments.timeout) as worker:
            outcome = worker.examine(case)
        return outcome if isinstance(outcome, Failure) else None

    def check_device(self) -> None:
        """Checks the device from a worker, since a process that has used a GPU cannot fork workers."""
        argument = Argument("x0", np.zeros(1, np.float32), "", {})
        case = Case((argument,), (), (), setups.Setup(device=self._arguments.device))
        failure = self._alone(fuzzers.of_graphs(Scope()), case)
        if failure is not None and failure.kind == _errors.DeviceError.__name__:
            raise _errors.DeviceError(failure.message.partition(": ")[2].strip())

    def run(self, seeds: Iterator[int]) -> None:
        while failure := self._run_until_failure(seeds):
            self._report(*failure)

    def _run_until_failure(self, seeds: Iterator[int]) -> tuple[range, Failure] | None:
        """The first failure, if any, with the range of seeds that its worker has run."""
        before = self.count
        with Worker(self.fuzzer, self._arguments.timeout) as worker:
            for seed in seeds:
                outcome = worker.examine(seed)
                self.count += 1
                if isinstance(outcome, Failure):
                    self.failed.append(seed)
                    return range(seed + 1 - (self.count - before), seed + 1), outcome
                self.tally.update(outcome)
                if sys.stderr.isatty():
                    progress = f"{self.count} {self.fuzzer.noun}s, {len(self.failed)} failed"
                    print(progress, end="\r", file=sys.stderr)
        return None

    def _report(self, seeds: range, failure: Failure) -> None:
        def comment(text: str) -> None:
            print(textwrap.indent(text.rstrip(), "# ", lambda _: True), flush=True)

        def fails_alike(candidate: object) -> bool:
            outcome = self._alone(self.fuzzer, candidate)
            if outcome is None or outcome.kind != failure.kind:
                return False
            messages.append(outcome.message)
            return True

        comment(f"seed {seeds[-1]} FAILED: {failure.message}")
        case, messages = self.fuzzer.generate(seeds[-1]), list[str]()
        if not self._arguments.no_shrink and failure.kind != HANG:
            if fails_alike(case):
                case = self.fuzzer.shrink(case, fails_alike)
                comment(f"Shrunk: {messages[-1]}")
            else:
                comment(f"It does not fail by itself. Repeat with --seed {seeds[0]} --count {len(seeds)}.")
        print(case.script(), flush=True)

    def summarise(self, first: int) -> None:
        for heading, items in itertools.groupby(sorted(self.tally), key=lambda key: key[0]):
            if self._arguments.stats:
                counts = ", ".join(f"{key[1]} {self.tally[key]}" for key in items)
                print(textwrap.fill(f"{heading}: {counts}", 110, subsequent_indent="  "))
        verdict = (
            f"{len(self.failed)} failed: {', '.join(map(str, self.failed))}" if self.failed else "all agree"
        )
        if refused := self.tally[f"{self.fuzzer.noun}s", REFUSED]:
            verdict += f" ({refused} {REFUSED})"
        print(f"{wording.count(self.count, self.fuzzer.noun)} from seed {first}: {verdict}", flush=True)


def run(arguments: argparse.Namespace) -> int:
    """Returns 0 if all cases agree, and 1 if not."""
    campaign = _Campaign(arguments)
    first = random.randrange(10**9) if arguments.seed is None else arguments.seed
    if arguments.show:
        for seed in range(first, first + (arguments.count or 1)):
            print(f"# seed {seed}\n{campaign.fuzzer.generate(seed).script()}")
        return 0
    campaign.check_device()
    if arguments.seed is None:
        print(f"Starting from seed {first}", flush=True)
    try:
        campaign.run(_seeds(first, arguments.count, arguments.seconds))
    except KeyboardInterrupt:
        campaign.summarise(first)
        raise
    campaign.summarise(first)
    return 1 if campaign.failed else 0
