"""Calls of foreign code, which the interpreter does not follow, and the launch before each."""

from __future__ import annotations

import functools
import re
import sys
import types
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from frit import _core
from frit._recording import values
from frit._recording.escaping import Builder, check_can_escape, is_stale, real
from frit._recording.machine import Errstate, Machine
from frit._recording.tape import Failed, Register, Weight
from frit._recording.values import (
    Args,
    Closure,
    Kwargs,
    Raised,
    Ref,
    Restart,
    Source,
)
from frit._routines.writer import Unsupported
from frit._tracing.tracers import Tracer

#: Past either of these a function is mostly not array work, and compiling its pieces would never pay.
_MAX_LAUNCHES = 256
_MAX_FOREIGN_CALLS = 4096


def flush(
    m: Machine,
    wanted: Iterable[Any] | None = None,
    results: list[Tracer] | None = None,
    *,
    as_numpy: bool = True,
) -> list[Register]:
    """Launches the array work so far, and then does the writes that have waited. See `Segment.end`."""
    if m.tape.is_plain:
        return []
    if m.region is not None:
        raise Unsupported("it needs the elements of an array as Python's objects")
    m.before_launch(is_steered=False)
    if m.tape.upcoming() is None:
        for region in m.unbroken:
            if (lesson := region()) is not None:
                raise Restart(lesson)
    check_can_escape(m, (value for _, _, value in m.memory.stores))
    try:
        registers = m.segment.end(wanted, results or (), as_numpy=as_numpy)
    except Failed as failed:
        m.fail(failed.error)
    # A reshape that turns out to be a copy has to be taken before anything changes its base.
    for x in m.segment.views() if wanted is None else ():
        if is_stale(m, x):
            real(m, x)
    if stores := m.memory.stores:
        operands = [(holder.register, key, real(m, value)) for holder, key, value in stores]
        m.memory.forget()
        for each in operands:
            m.tape.call(_core.set_item, each, weight=Weight.EFFECT, resumes=())
    if (m.segment.launches > _MAX_LAUNCHES or m.tape.epoch > _MAX_FOREIGN_CALLS) and not m.tape.is_plain:
        m.give_up(f"it makes more than {_MAX_LAUNCHES} launches or {_MAX_FOREIGN_CALLS} calls of other code")
    return registers


def _forget_dead(m: Machine) -> None:
    """Drops the escaped objects that only `m.escaped` still holds, and so frees their registers."""
    if len(m.escaped) >= m.escaped_limit:
        probe = object(), None
        unused = sys.getrefcount(probe[0])
        for key in [
            key
            for key, entry in m.escaped.items()
            if sys.getrefcount(entry[0]) - (entry[1].meaning is entry[0]) == unused
        ]:
            del m.escaped[key]
        m.escaped_limit = len(m.escaped) * 5 // 4


def _call_while_handling(error: BaseException, call: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Calls foreign code from an `except` block, in which it may ask for the exception."""
    traceback = error.__traceback__
    try:
        values.raise_as_it_is(error)
    except BaseException:
        error.__traceback__ = traceback
        return call(*args, **kwargs)


def _entered(options: dict[str, Any]) -> np.errstate:
    block = np.errstate(**options)
    block.__enter__()
    return block


def leave_errstate(m: Machine, block: Errstate) -> None:
    if block.real is not None:
        flush(m)
        m.tape.call(np.errstate.__exit__, (block.real, None, None, None), weight=Weight.EFFECT, resumes=())
        m.memory.forget()
    m.errstates.remove(block)


def _named_variables(m: Machine, args: Args) -> dict[str, Any]:
    """The variables that a string argument names. Such code as `numexpr.evaluate` reads its caller's."""
    texts = [text for text in map(_meaning, args) if type(text) is str]
    if not texts or not m.frames:
        return {}
    words = {word for text in texts for word in re.findall(r"\w+", text)}
    return {name: value for name, value in m.frames[-1].variables().items() if name in words}


def _meaning(value: Any) -> Any:
    return value.meaning if type(value) is Ref else value


def name_of(function: Any) -> str:
    function = (
        _meaning(function)
        if type(function) is Ref and function.meaning is not values.NO_MEANING
        else function
    )
    if isinstance(function, Ref):
        return function.path or "a call"
    if type(function) is Closure:
        return function.code.co_qualname
    name = (
        getattr(function, "__qualname__", None)
        or getattr(function, "name", None)
        or getattr(function, "__name__", None)
    )
    return name if isinstance(name, str) else "a call"


def call_foreign(
    m: Machine,
    function: Any,
    args: Args,
    kwargs: Kwargs,
    reason: str = "",
    *,
    loop: Callable[[], Any] | None = None,
) -> Ref:
    """Records a call on real objects, which may read or change anything.

    If it runs a loop, `loop` gives the step's detail once the operands are real.
    """
    if m.region is not None:
        raise Unsupported(f"it calls {name_of(function)}" + (f": {reason}" if reason else ""))
    if m.interrupt is not None and m.tape.is_plain:
        interrupt, m.interrupt = m.interrupt, None
        raise Raised(interrupt)
    reads_frame = loop is None and not isinstance(
        function, types.BuiltinFunctionType | values.MethodCall | type
    )
    variables = _named_variables(m, (*args, *kwargs.values())) if reads_frame else {}
    name = name_of(function)
    path = f"{name}()"
    if function is getattr and args[1:] and type(args[0]) is Ref and type(args[1]) is str:
        name = path = f"{args[0].path}.{args[1]}"
    check_can_escape(m, (function, args, kwargs, variables))
    flush(m)
    _forget_dead(m)
    builder = Builder(m)
    operands = list(map(builder.real, (function, *variables.values(), *args, *kwargs.values())))
    caller = m.from_line(tuple(variables))
    if m.handled is not None:
        caller = functools.partial(_call_while_handling, builder.real(m.handled), caller)
    for block in m.errstates:
        block.real = block.real or m.tape.call(_entered, (block.options,), weight=Weight.EFFECT, resumes=())
    # The models of `next` and `getattr` catch these two.
    resumes = (BaseException,) if m.is_in_try else (StopIteration, AttributeError)
    note = (
        None
        if m.tape.is_plain or loop is not None
        else m.located(f"{name} runs as plain Python" + (f": {reason}" if reason else ""))
    )
    try:
        register = m.tape.call(
            caller,
            operands,
            tuple(kwargs) or None,
            weight=Weight.EFFECT,
            resumes=resumes,
            label=note,
            is_foreign=True,
            detail=loop and loop(),
        )
    except Failed as failed:
        m.tape.is_plain = True
        raise Raised(failed.error) from None
    finally:
        m.tape.epoch += 1
        m.idle = 0
        m.memory.forget()
    register.is_shared = False
    for x in map(_meaning, args) if not m.tape.is_plain else ():
        m.segment.recheck(x)
    return Ref(register, Source.RESULT, path)
