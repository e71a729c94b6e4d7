"""Making a failing case smaller."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from frit._fuzz import arrays, numpy_reference
from frit._fuzz.case import LITERAL_ELEMENTS, NAME, Argument, Case, Statement, spelled
from frit._fuzz.intervals import is_float
from frit._fuzz.setups import Setup

_TRIALS = 400


class _Scripted(Protocol):
    def script(self) -> str: ...


def _values(case: Case) -> dict[str, Any] | None:
    """What each name holds when it is defined, or None if the case is no valid program."""
    names = numpy_reference.numpy_globals() | {each.name: each.array() for each in case.arguments}
    values = {each.name: each.values for each in case.arguments}
    try:
        with np.errstate(all="ignore"):
            for statement in case.statements:
                exec(str(statement), names)
                if statement.name is not None:
                    values[statement.name] = np.array(names[statement.name])
    except (TypeError, ValueError, IndexError, OverflowError, NameError, ZeroDivisionError):
        return None
    if case.setup.gradient:
        are_floats = [is_float(values[name]) for name in case.results]
        if not (are_floats and all(are_floats) and any(is_float(each.values) for each in case.arguments)):
            return None
    return values if case.arguments else None


def _simpler_setups(case: Case, _values: dict[str, Any]) -> Iterator[Case]:
    for name, value in case.setup.changes().items():
        yield replace(case, setup=replace(case.setup, **{name: getattr(Setup, name)}))
        for i in range(len(value) if isinstance(value, tuple) else 0):
            yield replace(case, setup=replace(case.setup, **{name: value[:i] + value[i + 1 :]}))


def _fewer_results(case: Case, _values: dict[str, Any]) -> Iterator[Case]:
    for i, statement in enumerate(case.statements):
        if statement.name is not None and (i + 1 < len(case.statements) or len(case.results) > 1):
            yield replace(case, statements=case.statements[: i + 1], results=(statement.name,))
    for i in range(len(case.results)):
        yield replace(case, results=case.results[:i] + case.results[i + 1 :])


def _renamed(case: Case, old: str, new: str) -> Case:
    """With `new` wherever `old` is used."""

    def rename(text: str) -> str:
        return NAME.sub(lambda name: new if name[0] == old else name[0], text)

    statements = tuple(Statement(each.name, rename(each.text)) for each in case.statements)
    return replace(case, statements=statements, results=tuple(map(rename, case.results)))


def _fewer_statements(case: Case, values: dict[str, Any]) -> Iterator[Case]:
    """Cases in which one statement is replaced by a new argument, or by one of its operands."""
    fresh = f"x{1 + max(int(each.name[1:]) for each in case.arguments)}"
    for i, statement in reversed(list(enumerate(case.statements))):
        if statement.name is None:
            yield replace(case, statements=case.statements[:i] + case.statements[i + 1 :])
            continue
        value = values[statement.name]
        for contents in ("whole", "normal") if value.size > LITERAL_ELEMENTS else ("",):
            origin = f'sample({spelled(value.dtype)}, {value.shape}, "{contents}", 0)'
            elements = arrays.sample(value.dtype, value.shape, contents, 0) if contents else value
            arguments = (*case.arguments, Argument(fresh, elements, origin, {}))
            yield _renamed(replace(case, arguments=arguments), statement.name, fresh)
        for operand in dict.fromkeys(NAME.findall(statement.text)):
            yield _renamed(case, statement.name, operand)


def _cut(argument: Argument, old: int, new: int, start: int) -> Argument:
    if argument.values.size > LITERAL_ELEMENTS:  # Its source can only name a corner.
        start = 0
    box = [slice(start, start + new) if extent == old else slice(None) for extent in argument.values.shape]
    return replace(argument, values=argument.values[*box, ...], is_cut=True)


def _smaller_extents(case: Case, _values: dict[str, Any]) -> Iterator[Case]:
    """Cases in which one extent is smaller in every argument, and perhaps in the program's text too."""
    extents = {extent for each in case.arguments for extent in each.values.shape if extent > 1}
    for old in sorted(extents, reverse=True):
        for new in sorted({1, 2, old // 8, old // 2, old * 3 // 4, old * 7 // 8, old - 1} - {0, old}):
            statements = tuple(
                Statement(each.name, re.sub(rf"(?<![\w.]){old}(?![\w.])", str(new), each.text))
                for each in case.statements
            )
            for start in (0, old - new) if old <= LITERAL_ELEMENTS else (0,):
                smaller = replace(case, arguments=tuple(_cut(x, old, new, start) for x in case.arguments))
                yield smaller
                if statements != case.statements:
                    yield replace(smaller, statements=statements)


def _plainer_layouts(case: Case, _values: dict[str, Any]) -> Iterator[Case]:
    for i, argument in enumerate(case.arguments):
        for dropped in argument.layout:
            plainer = replace(argument, layout={k: v for k, v in argument.layout.items() if k != dropped})
            yield replace(case, arguments=(*case.arguments[:i], plainer, *case.arguments[i + 1 :]))


_SHRINKERS = (_simpler_setups, _fewer_results, _fewer_statements, _smaller_extents, _plainer_layouts)


def new_failures(
    first: _Scripted, is_valid: Callable[[Any], bool], fails: Callable[[Any], bool]
) -> Callable[[Any], bool]:
    """Whether a candidate `fails`. Each valid one is tried once, until the budget of trials is spent."""
    tried = {first.script()}

    def is_new_failure(candidate: _Scripted) -> bool:
        script = candidate.script()
        if script in tried or len(tried) > _TRIALS or not is_valid(candidate):
            return False
        tried.add(script)
        return fails(candidate)

    return is_new_failure


def shrink(case: Case, fails: Callable[[Case], bool]) -> Case:
    """A case that still `fails`, made as small as the shrinkers can within the budget of trials."""
    is_new_failure = new_failures(case, lambda candidate: _values(candidate) is not None, fails)
    while True:
        before = case
        for candidates in _SHRINKERS:
            while values := _values(case):
                smaller = next(filter(is_new_failure, map(Case.pruned, candidates(case, values))), None)
                if smaller is None:
                    break
                case = smaller
        if case is before:
            return case
