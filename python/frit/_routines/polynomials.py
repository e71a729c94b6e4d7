"""Proving that an index is in range, from what the loops and branches around it say.

An integer is a polynomial in *atoms*: the routine's arguments, and whatever else is not a sum or a product,
such as a loop's counter. A proof replaces atoms by their bounds, the latest first, until only arguments are
left. If what remains holds for the arguments at hand, it becomes a *guard*, which each call has to pass.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

#: A proof tries at most this many bounds.
_PATIENCE = 48
#: A larger polynomial is of no use to a proof.
_MOST_TERMS, _HIGHEST_DEGREE = 12, 3


class Polynomial:
    """Maps each product of atoms to its factor. The atom `~i` is the argument's word `i`."""

    __slots__ = ("latest", "terms")

    def __init__(self, terms: Mapping[tuple[int, ...], int]) -> None:
        self.terms = {atoms: factor for atoms, factor in terms.items() if factor}
        #: The highest atom that is no argument, or 0.
        self.latest = max([0, *(atoms[-1] for atoms in self.terms if atoms)])

    @staticmethod
    def atom(number: int) -> Polynomial:
        return Polynomial({(number,): 1})

    @staticmethod
    def of(number: int) -> Polynomial:
        return Polynomial({(): number})

    @property
    def known(self) -> int | None:
        return None if any(self.terms) else self.terms.get((), 0)

    @property
    def is_small(self) -> bool:
        return len(self.terms) <= _MOST_TERMS and all(len(atoms) <= _HIGHEST_DEGREE for atoms in self.terms)

    def _plus(self, other: Polynomial | int, sign: int) -> Polynomial:
        terms = dict(self.terms)
        for atoms, factor in [((), other)] if isinstance(other, int) else other.terms.items():
            terms[atoms] = terms.get(atoms, 0) + sign * factor
        return Polynomial(terms)

    def __add__(self, other: Polynomial | int) -> Polynomial:
        return self._plus(other, 1)

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self._plus(other, -1)

    def __neg__(self) -> Polynomial:
        return self * -1

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        if isinstance(other, int):
            return Polynomial({atoms: factor * other for atoms, factor in self.terms.items()})
        terms: dict[tuple[int, ...], int] = {}
        for left, a in self.terms.items():
            for right, b in other.terms.items():
                atoms = tuple(sorted(left + right))
                terms[atoms] = terms.get(atoms, 0) + a * b
        return Polynomial(terms)

    def split(self, atom: int) -> tuple[Polynomial, Polynomial]:
        """The `slope` and the `rest` of `slope * atom + rest`, for the latest atom."""
        slope = {atoms[:-1]: factor for atoms, factor in self.terms.items() if atoms[-1:] == (atom,)}
        rest = {atoms: factor for atoms, factor in self.terms.items() if atoms[-1:] != (atom,)}
        return Polynomial(slope), Polynomial(rest)

    def renamed(self, rename: Callable[[int], int]) -> Polynomial:
        """`rename` keeps the order of the atoms."""
        return Polynomial({tuple(map(rename, atoms)): factor for atoms, factor in self.terms.items()})

    def at(self, words: Sequence[int]) -> int:
        return sum(factor * math.prod(words[~i] for i in atoms) for atoms, factor in self.terms.items())

    def source(self) -> str:
        """As an expression of Python, in which the words are `w`."""
        terms = ["*".join([str(f), *(f"w[{~i}]" for i in atoms)]) for atoms, f in sorted(self.terms.items())]
        return "+".join(terms) or "0"


#: Polynomials that are at least 0, by their latest atom.
Facts: TypeAlias = Mapping[int, tuple[Polynomial, ...]]


def knowing(facts: Facts, *more: Polynomial) -> Facts:
    known = dict(facts)
    for fact in more:
        if fact.latest:
            known[fact.latest] = (fact, *known.get(fact.latest, ()))
    return known


def common(a: Facts, b: Facts) -> Facts:
    if a is b:
        return a
    return {atom: tuple(fact for fact in facts if fact in b[atom]) for atom, facts in a.items() if atom in b}


class Prover:
    def __init__(self, words: Sequence[int] | None) -> None:
        """Without the words of a call, a proof may assume nothing of the arguments."""
        self._words = words
        #: Conditions on the words `w`, as expressions of Python.
        self.guards: dict[str, None] = {}
        #: For some atoms, polynomials of earlier ones. The atom equals one of them.
        self.cases: dict[int, tuple[Polynomial, ...]] = {}
        self._steps = 0

    def holds(self, facts: Facts, *claims: Polynomial) -> bool:
        """Whether each claim is at least 0. Only then are the guards of the proofs kept."""
        guards = self.proof(facts, *claims)
        self.assume(guards or [])
        return guards is not None

    def assume(self, guards: list[Polynomial]) -> None:
        self.guards.update((f"{guard.source()}>=0", None) for guard in guards)

    def proof(self, facts: Facts, *claims: Polynomial) -> list[Polynomial] | None:
        """The guards under which each claim is at least 0, or None."""
        self._steps = _PATIENCE * len(claims)
        return self._all(facts, claims)

    def _all(self, facts: Facts, claims: Sequence[Polynomial]) -> list[Polynomial] | None:
        guards = []
        for claim in claims:
            if (more := self._one(facts, claim)) is None:
                return None
            guards += more
        return guards

    def _one(self, facts: Facts, claim: Polynomial) -> list[Polynomial] | None:
        if (known := claim.known) is not None:
            return [] if known >= 0 else None
        if not (atom := claim.latest):
            return [claim] if self._words is not None and claim.at(self._words) >= 0 else None
        self._steps -= 1
        slope, rest = claim.split(atom)
        if self._steps < 0 or slope.latest == atom:
            return None
        for fact in facts.get(atom, ()):
            # With scale * atom + bound >= 0 and a slope of the same sign, the claim is least at that bound.
            factor, bound = fact.split(atom)
            if scale := factor.known:
                signed = slope if scale > 0 else -slope
                if (guards := self._all(facts, [signed, rest * abs(scale) - signed * bound])) is not None:
                    return guards
        cases = self.cases.get(atom)
        return None if cases is None else self._all(facts, [slope * case + rest for case in cases])
