"""Using one trace for calls that differ only in their Python floats.

The native dispatcher tells such calls apart, and asks for a handler for each new value. It is given a copy
of an earlier handler, in which the captured arrays that stand for the floats hold the new values.
"""

import contextlib
import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from frit import _errors
from frit._calls import dispatch, guards, handlers
from frit._calls.dispatch import Argument, Call, Handler
from frit._tracing.changing_floats import ChangingFloat, Tape, identity_of

#: Conditions such as `rate > 0` give a signature several traces.
_MAX_VARIANTS = 8


class _Variant(NamedTuple):
    tape: Tape
    handler: Handler


def _is_current(handler: Handler) -> bool:
    return all(map(guards.holds, handler.guards))


class _History:
    """The traces of one signature."""

    def __init__(self) -> None:
        self._first: list[object] | None = None
        self._changing: frozenset[int] = frozenset()
        self._variants: list[_Variant] = []
        self._needs_constants = self._changes_state = False

    def make_handler(self, floats: Sequence[float], trace: Callable[[Sequence[Any]], Handler]) -> Handler:
        """Reuses a trace for these floats, or calls `trace` with a value or a stand-in for each of them."""
        now = list(map(identity_of, floats))
        self._first = self._first or now
        self._changing |= {place for place, first in enumerate(self._first) if now[place] != first}
        variants = [variant for variant in self._variants if _is_current(variant.handler)]
        self._variants = variants
        for tape, handler in variants:
            if (captured := tape.replay(floats, handler.captured)) is not None:
                return handlers.with_captured(handler, captured)
        # A function that changes its own state is traced at every call anyway, and must not run twice.
        if not self._changing or self._needs_constants or self._changes_state:
            return self._traced(floats, frozenset(), trace)
        # C code may insist on a float. If the stand-ins were not the cause, the error comes again.
        with contextlib.suppress(_errors.Error, TypeError):
            return self._traced(floats, self._changing, trace)
        handler = self._traced(floats, frozenset(), trace)
        self._needs_constants = True
        return handler

    def _traced(
        self, floats: Sequence[float], changing: frozenset[int], trace: Callable[[Sequence[Any]], Handler]
    ) -> Handler:
        tape = Tape(len(floats))
        stand_ins = [ChangingFloat(tape, place, value) for place, value in enumerate(floats)]
        try:
            handler = trace([x if place in changing else x.pinned() for place, x in enumerate(stand_ins)])
        finally:
            tape.is_open = False
        self._variants = [_Variant(tape, handler), *self._variants][:_MAX_VARIANTS]
        self._changes_state = not _is_current(handler)
        return handler


class _Lookup(dispatch.Policy):
    """Answers each signature with a history of its own."""

    def __init__(self, owner: dispatch.Policy) -> None:
        super().__init__(owner.function, ())
        self.static, self._owner = owner.static, weakref.proxy(owner)

    def adapt_object(self, leaf: Any, argument: Argument) -> Any:
        return self._owner.adapt_object(leaf, argument)

    def make_handler(self, call: Call) -> Handler:
        history = _History()
        return Handler(lambda *_: history, (), 0, (), False)


class Histories:
    """Finds the history of a call by calling a dispatcher with a zero for each float."""

    def __init__(self, owner: dispatch.Policy) -> None:
        self._lookup = _Lookup(owner)
        self._find = self._lookup.dispatcher()

    def handler_for(self, call: Call, trace: Callable[[Call], Handler]) -> Handler:
        args, kwargs, inputs = call
        floats: list[float] = []

        def with_floats(replace: Callable[[float], Any]) -> tuple[list[Any], dict[str, Any]]:
            return self._lookup.map_arguments(
                lambda _, x: replace(x) if type(x) is float else x, args, kwargs
            )

        def zero(value: float) -> float:
            floats.append(value)
            return 0.0

        def trace_with(stand_ins: Sequence[Any]) -> Handler:
            places = itertools.count()
            return trace((*with_floats(lambda _: stand_ins[next(places)]), inputs))

        blank_args, blank_kwargs = with_floats(zero)
        if not floats:
            return trace(call)
        history: _History = self._find(*blank_args, **blank_kwargs)
        return history.make_handler(floats, trace_with)
