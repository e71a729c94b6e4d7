"""Finds the loops whose trips can run in any order, and so on any threads, with the same bits."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Container, Mapping
from typing import NamedTuple

from frit._routines import ir
from frit._routines.ir import Value
from frit._routines.polynomials import Facts, Polynomial, Prover, knowing

#: What is added to an atom to stand for its value in a later trip.
_LATER = 1 << 62
#: Each pair of accesses to a written array takes a few proofs.
_MOST_PAIRS = 256
_IN_ORDER = frozenset({"result", "leave", "record", "remember", "draw"})


class Access(NamedTuple):
    """What is known of a load or a store."""

    indices: tuple[Polynomial, ...]
    facts: Facts


def _is_self_contained(inside: list[Value], uses: Mapping[Value, int]) -> bool:
    """Whether no trip leaves the loop, or hands a scalar to another or to the code after it."""
    labels = {value for value in inside if value.op == "label"}
    if any(value.op in _IN_ORDER or (value.op == "jump" and value.detail not in labels) for value in inside):
        return False
    return all(uses[variable] == count for variable, count in _uses_of_variables(inside).items())


def _uses_of_variables(code: list[Value]) -> Mapping[Value, int]:
    return collections.Counter(value.args[0] for value in code if value.op in ("get", "set"))


def _never_meet(loop: Value, early: Access, late: Access, prover: Prover) -> list[Polynomial] | None:
    """The guards under which one access misses the other's element of every later trip, or None."""

    def later(atom: int) -> int:
        return atom + _LATER if atom >= loop.serial else atom

    renamed = (
        fact.renamed(later) for atom, facts in late.facts.items() if atom >= loop.serial for fact in facts
    )
    counter = Polynomial.atom(loop.serial)
    facts = knowing(early.facts, *renamed, counter.renamed(later) - counter - 1)
    for first, second in zip(early.indices, late.indices, strict=True):
        gap = second.renamed(later) - first
        for claim in (gap - 1, -gap - 1):
            if (guards := prover.proof(facts, claim)) is not None:
                return guards
    return None


def _pointers_apart(
    loop: Value, inside: list[Value], accesses: Mapping[Value, Access], prover: Prover
) -> list[tuple[Value, Value]] | None:
    """None if two trips may touch one element, and one of them write it."""
    private = sum({value.detail.owner for value in inside if value.op == "allocate"})
    shared = [value for value in inside if value in accesses and value.detail.owners & ~private]
    pairs = [
        (a, b)
        for a, b in itertools.product(shared, shared)
        if "store" in (a.op, b.op) and a.detail.owners & b.detail.owners
    ]
    if len(pairs) > _MOST_PAIRS or any(a.detail.root > loop.serial for a, _ in pairs):
        return None
    apart, guards = {}, []
    for a, b in pairs:
        if a.detail.root != b.detail.root:
            if a.detail.may_overlap or a.args[0] is b.args[0]:
                return None
            apart[frozenset((a.args[0], b.args[0]))] = a.args[0], b.args[0]
        elif (more := _never_meet(loop, accesses[a], accesses[b], prover)) is None:
            return None
        else:
            guards += more
    prover.assume(guards)
    return list(apart.values())


def plan(
    code: list[Value], accesses: Mapping[Value, Access], prover: Prover, wanted: Container[Value]
) -> None:
    """Marks the outermost of the `wanted` loops whose trips are independent."""
    uses = _uses_of_variables(list(ir.walk(code)))
    loops = [value for value in code if value.op == "loop"]
    while loops:
        loop = loops.pop()
        inside = list(ir.walk(loop.body or []))
        if loop in wanted and _is_self_contained(inside, uses):
            loop.detail = loop.detail._replace(apart=_pointers_apart(loop, inside, accesses, prover))
        if loop.detail.apart is None:
            loops += [value for value in loop.body or [] if value.op == "loop"]
