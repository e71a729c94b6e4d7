"""Using one trace for calls that differ only in their Python floats.

The native path tells such calls apart, and asks for a plan for each new value. That plan is an earlier one,
with the new values among its captured arrays.
"""

import contextlib
import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from frit import _errors
from frit._calls import dispatch, guards, recording
from frit._calls.dispatch import Argument, Call, Plan
from frit._tracing.changing_floats import ChangingFloat, Tape, identity_of

#: Conditions such as `rate > 0` give a signature several traces.
_MAX_VARIANTS = 8


class _Variant(NamedTuple):
    tape: Tape
    plan: Plan


def _is_current(plan: Plan) -> bool:
    return all(map(guards.holds, plan.guards))


class _History:
    """The traces of one signature."""

    def __init__(self) -> None:
        self._first: list[object] | None = None
        self._changing: frozenset[int] = frozenset()
        self._variants: list[_Variant] = []
        self._needs_constants = self._changes_state = False

    def plan(self, floats: Sequence[float], trace: Callable[[Sequence[Any]], Plan]) -> Plan:
        """`trace` is given what to pass in the place of each float."""
        now = list(map(identity_of, floats))
        self._first = self._first or now
        self._changing |= {place for place, first in enumerate(self._first) if now[place] != first}
        variants = [variant for variant in self._variants if _is_current(variant.plan)]
        self._variants = variants
        for tape, plan in variants:
            if (captured := tape.replay(floats, plan.captured)) is not None:
                return recording.with_captured(plan, captured)
        # A function that changes its own state is traced at every call anyway, and must not run twice.
        if not self._changing or self._needs_constants or self._changes_state:
            return self._traced(floats, frozenset(), trace)
        # C code may insist on a float. If the stand-ins were not the cause, the error comes again.
        with contextlib.suppress(_errors.Error, TypeError):
            return self._traced(floats, self._changing, trace)
        plan = self._traced(floats, frozenset(), trace)
        self._needs_constants = True
        return plan

    def _traced(
        self, floats: Sequence[float], changing: frozenset[int], trace: Callable[[Sequence[Any]], Plan]
    ) -> Plan:
        tape = Tape(len(floats))
        stand_ins = [ChangingFloat(tape, place, value) for place, value in enumerate(floats)]
        try:
            plan = trace([x if place in changing else x.pinned() for place, x in enumerate(stand_ins)])
        finally:
            tape.is_open = False
        self._variants = [_Variant(tape, plan), *self._variants][:_MAX_VARIANTS]
        self._changes_state = not _is_current(plan)
        return plan


class _Lookup(dispatch.Policy):
    """Answers each signature with a history of its own."""

    def __init__(self, owner: dispatch.Policy) -> None:
        super().__init__(owner.function, ())
        self.static, self._owner = owner.static, weakref.proxy(owner)

    def adapt_object(self, leaf: Any, argument: Argument) -> Any:
        return self._owner.adapt_object(leaf, argument)

    def plan(self, call: Call) -> Plan:
        history = _History()
        return Plan(lambda *_: history, (), 0, (), False)


class Histories:
    """Finds the history of a call by calling a dispatcher with a zero for each float."""

    def __init__(self, owner: dispatch.Policy) -> None:
        self._lookup = _Lookup(owner)
        self._find = self._lookup.dispatcher()

    def plan_for(self, call: Call, trace: Callable[[Call], Plan]) -> Plan:
        args, kwargs, inputs = call
        floats: list[float] = []

        def with_floats(replace: Callable[[float], Any]) -> tuple[list[Any], dict[str, Any]]:
            return self._lookup.map_arguments(
                lambda _, x: replace(x) if type(x) is float else x, args, kwargs
            )

        def zero(value: float) -> float:
            floats.append(value)
            return 0.0

        def trace_with(stand_ins: Sequence[Any]) -> Plan:
            places = itertools.count()
            return trace((*with_floats(lambda _: stand_ins[next(places)]), inputs))

        blank_args, blank_kwargs = with_floats(zero)
        if not floats:
            return trace(call)
        history: _History = self._find(*blank_args, **blank_kwargs)
        return history.plan(floats, trace_with)
