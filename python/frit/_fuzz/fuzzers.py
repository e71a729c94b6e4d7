"""The two fuzzers, in the form in which a worker and the command use them."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Generic, TypeVar

from frit._fuzz import generator, shrinking
from frit._fuzz.case import Case
from frit._fuzz.programs import generator as program_generator, shrinking as program_shrinking
from frit._fuzz.programs.program import Program
from frit._fuzz.programs.verification import verify_program
from frit._fuzz.verification import Tally, verify

Subject = TypeVar("Subject", Case, Program)


@dataclasses.dataclass(frozen=True)
class Fuzzer(Generic[Subject]):
    #: What it draws: "graph" or "program".
    noun: str
    generate: Callable[[int], Subject]
    verify: Callable[[Subject], Tally]
    shrink: Callable[[Subject, Callable[[Subject], bool]], Subject]


def of_graphs(scope: generator.Scope) -> Fuzzer[Case]:
    return Fuzzer(
        "graph",
        functools.partial(generator.generate, scope=scope),
        lambda case: verify(case.function(), case.arrays(), case.setup),
        shrinking.shrink,
    )


def of_programs(device: str, threads: int | None) -> Fuzzer[Program]:
    return Fuzzer(
        "program",
        functools.partial(program_generator.generate, device=device, threads=threads),
        lambda program: verify_program(*program.functions(), program.calls, program.device, program.threads),
        program_shrinking.shrink,
    )
