"""The instructions of a routine.

A routine is a list of instructions with forward jumps. A loop is one instruction that holds such a list.
Besides the ops of src/loop/routine.h, which `detail` completes, there are:

| Op | Meaning |
|---|---|
| loop | Runs `body` with its own value at 0, 1, ... up to its operand, or without one until it jumps out |
| group | Just `body`. It keeps a place for instructions that are written later |
| checked | As `exact`, but the run fails if it overflows |
| below, differs | `<` and `!=` of int64s that frit itself compares, and that a variant tries to decide |
| stop | Its first operand, with the gradient of the second, or with none |
| allocate | Memory of so many bytes, at none of the pointers among its further operands |

A load and a store end with the element's index along each axis of the array that it lies in.
"""

from __future__ import annotations

import dataclasses
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from frit._base import dtypes
from frit._base.types import DType

INDEX, BOOL, DOUBLE = dtypes.int64, dtypes.bool_, dtypes.float64
LEAST, MOST = -(2**63), 2**63 - 1
#: The failure after which Python runs the loop itself. Later numbers are places in `Routine.failures`.
GIVE_UP = 1
#: The meaning of each `exact` or `checked` instruction, by its detail.
ARITHMETIC = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul}

_serials = itertools.count(1)


def next_serial() -> int:
    return next(_serials)


@dataclasses.dataclass(eq=False, slots=True, repr=False)
class Value:
    """An instruction, and its result."""

    op: str
    #: None for a pointer, or if there is no result.
    dtype: DType | None = None
    args: tuple[Value, ...] = ()
    detail: Any = None
    body: list[Value] | None = None
    #: It rises in the order in which instructions are written, and a rewritten one keeps it.
    serial: int = dataclasses.field(default_factory=next_serial)

    @property
    def known(self) -> Any:
        """A constant's number, and otherwise None."""
        return self.detail if self.op == "constant" else None

    @property
    def is_index(self) -> bool:
        return self.dtype is not None and self.dtype == INDEX

    @property
    def is_float(self) -> bool:
        return self.dtype is not None and self.dtype in dtypes.FLOATS


class Place(NamedTuple):
    """The detail of a load or a store."""

    #: A bit for each argument and each `allocate` whose memory it may be.
    owners: int
    #: The serial number of the array in which the indices count. It is negative for an argument.
    root: int
    #: Whether arrays at different pointers may still share elements.
    may_overlap: bool = False


class Block(NamedTuple):
    """The detail of an `allocate`."""

    owner: int
    dtype: DType


class Failure(NamedTuple):
    """A check's meaning: `function` of the two numbers that it left raises the error, or frit gives up."""

    function: Callable[..., Any]
    #: Each makes one of the numbers from its word.
    readers: tuple[Callable[[int], Any], ...]


@dataclasses.dataclass
class Routine:
    code: list[Value] = dataclasses.field(default_factory=list)
    failures: list[Failure] = dataclasses.field(default_factory=list)
    #: The arguments fill the first words of a run, and the results follow.
    num_arguments: int = 0
    num_results: int = 0


def walk(code: Iterable[Value]) -> Iterator[Value]:
    """Every instruction, with those of each body after its owner."""
    for value in code:
        yield value
        if value.body is not None:
            yield from walk(value.body)


def constant(number: Any, dtype: DType | None = INDEX) -> Value:
    """Constants, arguments and variables stand in no list: they serve the whole routine."""
    return Value("constant", dtype, (), number)


def listing(code: list[Value]) -> str:
    """The code as text, for `explain`."""
    names: dict[Value, str] = {}

    def name(value: Value) -> str:
        if value.op in ("constant", "argument"):
            return f"{'word' * (value.op == 'argument')}{value.detail}"
        return names.setdefault(value, f"%{len(names)}")

    def lines(values: list[Value], margin: str) -> Iterator[str]:
        for value in values:
            has_result = value.dtype is not None or value.op in ("choose", "get", "allocate")
            detail = name(value.detail) if value.op == "jump" else value.detail
            what = f"{value.op} {detail}" if isinstance(detail, str) else value.op
            count = {"load": 2, "store": 3}.get(value.op)
            start = f"{name(value)} = " if has_result or value.op == "label" else ""
            yield f"{margin}{start}{what.removeprefix('apply ')} {', '.join(map(name, value.args[:count]))}"
            yield from lines(value.body or [], margin + "  ")

    return "\n".join(line.rstrip() for line in lines(code, ""))
