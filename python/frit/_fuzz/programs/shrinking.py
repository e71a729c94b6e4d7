"""Making a failing program smaller."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from frit._fuzz.programs.program import Block, Program
from frit._fuzz.programs.rehearsal import rehearse
from frit._fuzz.shrinking import new_failures

T = TypeVar("T")


def _without_one(items: tuple[T, ...]) -> Iterator[tuple[T, ...]]:
    return (items[:i] + items[i + 1 :] for i in reversed(range(len(items))))


def _smaller_blocks(block: Block) -> Iterator[Block]:
    """Blocks that lack one statement at some depth, or have the body of one in its place."""
    yield from _without_one(block)
    for i, statement in reversed(list(enumerate(block))):
        stand_ins = [each.body for each in (statement, *statement.clauses) if each.body]
        stand_ins += [(replace(statement, clauses=each),) for each in _smaller_blocks(statement.clauses)]
        stand_ins += [(replace(statement, body=each),) for each in _smaller_blocks(statement.body)]
        yield from (block[:i] + each + block[i + 1 :] for each in stand_ins)


_SHRINKERS: tuple[Callable[[Program], list[Program]], ...] = (
    lambda program: [replace(program, calls=calls) for calls in _without_one(program.calls) if calls],
    lambda program: [replace(program, threads=1)],
    lambda program: [replace(program, results=results) for results in _without_one(program.results)],
    lambda program: [replace(program, body=body) for body in _smaller_blocks(program.body)],
    lambda program: [replace(program, helpers=helpers) for helpers in _smaller_blocks(program.helpers)],
)


def shrink(program: Program, fails: Callable[[Program], bool]) -> Program:
    """A program that still `fails`, made as small as deleting can within the budget of trials."""
    first = rehearse(program)
    may_raise = first is None or first.raises

    def is_valid(candidate: Program) -> bool:
        rehearsal = rehearse(candidate)
        return rehearsal is not None and (may_raise or not rehearsal.raises)

    is_new_failure = new_failures(program, is_valid, fails)
    while True:
        before = program
        for candidates in _SHRINKERS:
            place = 0  # Those before it have been tried on a program much like this one.
            smaller = candidates(program)
            while place < len(smaller):
                if is_new_failure(smaller[place]):
                    program = smaller[place]
                    smaller = candidates(program)
                else:
                    place += 1
        if program is before:
            return program
