"""The machine code of one routine: a variant for each way in which the arguments have decided its checks."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from frit import _core
from frit._base.types import DType
from frit._routines import encoding, ir, specialising, versioning
from frit._routines.ir import Routine, Value

#: After so many, one variant that assumes nothing serves all further calls.
_MOST_VARIANTS = 8


class Parameter(NamedTuple):
    """An argument of a routine. An array has an address, extents and strides, and a number one word."""

    dtype: DType
    #: None for a number.
    rank: int | None
    word: int
    owner: int

    @property
    def strides(self) -> range:
        return (
            range(0) if self.rank is None else range(self.word + 1 + self.rank, self.word + 1 + 2 * self.rank)
        )


class Code(NamedTuple):
    serves: Callable[[Sequence[int]], bool]
    native: _core.RoutineCode
    can_fail: bool
    #: Whether the data decide how long it runs.
    is_open_ended: bool


class GaveUp(Exception):
    """The routine cannot do what Python would, and has changed nothing."""


class Variants:
    def __init__(self, routine: Routine, parameters: Sequence[Parameter], returned: int) -> None:
        """`returned` are the owners whose memory is still read after a run."""
        self.routine, self.parameters, self.returned = routine, parameters, returned
        self._strides = frozenset(word for each in parameters for word in each.strides)
        self._compiled: list[Code] = []
        self._padding = [0] * routine.num_results

    def _encoded(self, variant: specialising.Variant) -> encoding.Encoded:
        """This uses the variant up."""
        code = versioning.versioned(variant.code)
        return encoding.encoded(code, self.routine.num_arguments, self.returned)

    def code_for(self, words: Sequence[int]) -> Code:
        for code in self._compiled:
            if code.serves(words):
                return code
        assumed = words if len(self._compiled) < _MOST_VARIANTS else None
        variant = specialising.specialised(self.routine.code, assumed, self._strides)
        values = list(ir.walk(variant.code))
        code = Code(
            eval(f"lambda w: {variant.guard}"),
            _core.compile_routine(self._encoded(variant)),
            any(value.op in ("check", "wrap") for value in values),
            any(value.op == "loop" and not value.args for value in values),
        )
        self._compiled.append(code)
        return code

    def run(
        self, code: Code, words: list[int], num_variables: int = 0, most_remembered: int = 0
    ) -> _core.RoutineRun:
        return _core.RoutineRun(code.native, words + self._padding, num_variables, most_remembered)

    def raise_for(self, failure: Sequence[int]) -> None:
        """Raises the error that a failed check stands for."""
        if failure[0] > ir.GIVE_UP:
            function, readers = self.routine.failures[failure[0] - ir.GIVE_UP - 1]
            with np.errstate(all="ignore"):
                function(*(read(word) for read, word in zip(readers, failure[1:], strict=False)))
        raise GaveUp

    def remembering(self, owners: int) -> Variants:
        """The same routine, which puts back what it has stored into these owners if it fails."""

        def rewritten(code: list[Value]) -> list[Value]:
            result = []
            for old in code:
                value = new[old] = dataclasses.replace(old, args=tuple(new.get(x, x) for x in old.args))
                if old.op == "store" and old.detail.owners & owners:
                    result.append(Value("remember", old.args[2].dtype, value.args[:2]))
                value.body = old.body and rewritten(old.body)
                result.append(old if old.op == "label" else value)
            return result

        new: dict[Value, Value] = {}
        return Variants(
            dataclasses.replace(self.routine, code=rewritten(self.routine.code)),
            self.parameters,
            self.returned,
        )

    def report(self, words: Sequence[int] | None, note: str) -> _core.Report:
        variant = specialising.specialised(self.routine.code, words, self._strides)
        values = list(ir.walk(variant.code))
        counts = collections.Counter(value.op for value in values)
        ops = [value.detail for value in values if value.op in ("apply", "library")]
        parallel = sum(value.op == "loop" and value.detail.apart is not None for value in values)
        notes = [
            note,
            f"loops: {counts['loop']}, of which {parallel} on all threads",
            f"checks: {counts['check'] + counts['wrap']}",
        ]
        listing = ir.listing(variant.code)
        return _core.routine_report(self._encoded(variant), ops, listing, notes)


def words_of(arguments: tuple[Any, ...]) -> list[int]:
    if (words := _core.words_of(arguments)) is None:
        raise GaveUp
    return words
