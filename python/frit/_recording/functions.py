"""Stepping into a Python function: finding its parts, binding its arguments, and running its frame."""

from __future__ import annotations

import contextlib
import inspect
import types
import weakref
from collections.abc import Generator
from typing import Any

from frit import _core, _frames
from frit._recording import bytecode, iteration
from frit._recording.frames import Frame
from frit._recording.machine import Machine
from frit._recording.values import MISSING, Args, Closure, Iteration, Kwargs, Opaque, Raised, Ref, Restart
from frit._tracing.tracers import Local, Masked

#: Each call takes about a dozen of Python's own frames, of which there are 1,000 by default.
_DEEPEST = 48
_MOST_RECURSIONS = 256


def parts_of(m: Machine, function: Any) -> Closure:
    """A function from outside. Its code and its defaults can be replaced, and the rest cannot."""
    code = m.pin(
        m.memory.read(_core.get_item, function if type(function) is Ref else Ref.fixed(function), None)
    )
    real = (
        m.pin(function) if type(function) is not Ref or isinstance(function.register.place, tuple) else None
    )
    if real is not None:
        namespace, builtins = real.__globals__, real.__builtins__
        cells = tuple(map(Ref.fixed, real.__closure__ or ()))
    else:
        namespace, builtins = (m.pin(m.field(function, name)) for name in ("__globals__", "__builtins__"))
        closure = m.field(function, "__closure__")
        cells = tuple(m.memory.load(closure, i) for i in range(len(code.co_freevars)))
    if type(namespace) is not dict or type(builtins) is not dict:
        raise Opaque
    return Closure(code, Ref.fixed(namespace), Ref.fixed(builtins), cells)


def _bound(m: Machine, function: Any, closure: Closure, args: Args, kwargs: Kwargs) -> list[Any]:
    """The value of each parameter. A call that does not fit is declined, so that Python raises its error."""
    code = closure.code
    count = code.co_argcount
    names = code.co_varnames[: count + code.co_kwonlyargcount]
    given = [*args[:count], *[MISSING] * (len(names) - len(args[:count]))]
    is_given = [True] * len(args[:count]) + [False] * (len(names) - len(args[:count]))
    rest = {}
    for name, value in kwargs.items():
        if name not in names[code.co_posonlyargcount :]:
            rest[name] = value
        elif is_given[place := names.index(name)]:
            raise Opaque
        else:
            given[place], is_given[place] = value, True
    if (len(args) > count and not code.co_flags & inspect.CO_VARARGS) or (
        rest and not code.co_flags & inspect.CO_VARKEYWORDS
    ):
        raise Opaque
    for place in (place for place, flag in enumerate(is_given) if not flag):
        part, key = ("defaults", place - count) if place < count else ("kwdefaults", names[place])
        defaults = getattr(closure, part) if function is closure else m.field(function, f"__{part}__")
        given[place] = MISSING if m.see(defaults) is None else m.load(defaults, key, names[place])
        if given[place] is MISSING:
            raise Opaque
    return (
        given
        + [args[count:]] * bool(code.co_flags & inspect.CO_VARARGS)
        + [rest] * bool(code.co_flags & inspect.CO_VARKEYWORDS)
    )


def _resumed(
    m: Machine, frame: Frame, running: Generator[Any, Any, Any], sent: Any = None, error: Raised | None = None
) -> Any:
    m.frames.append(frame)
    try:
        return running.send(sent) if error is None else running.throw(error)
    finally:
        m.frames.pop()


def run_to_end(m: Machine, frame: Frame) -> None:
    with contextlib.suppress(StopIteration):
        _resumed(m, frame, frame.run())


def _generator(
    m: Machine, frame: Frame, running: Any, made: weakref.ref[Iteration]
) -> Generator[Any, Any, Any]:
    sent, error, handled = None, None, None
    while True:
        outer, m.handled = m.handled, handled or m.handled
        m.suspended.pop(id(frame), None)
        try:
            item = _resumed(m, frame, running, sent, error)
        except StopIteration as stop:
            return stop.value
        except Raised as raised:
            if not isinstance(raised.error, StopIteration):
                raise
            failure = RuntimeError("generator raised StopIteration")
            failure.__cause__ = raised.error
            raise Raised(failure) from None
        finally:
            handled, m.handled = (None if m.handled is outer else m.handled), outer
        if frame.catches and (alive := made()) is not None:
            m.suspended[id(frame)] = made, alive.items
            del alive
        try:
            sent, error = (yield item), None
        except Raised as raised:
            sent, error = None, raised


def _as_generator(
    m: Machine, function: Any, args: Args, kwargs: Kwargs, frame: Frame, running: Any
) -> Iteration:
    # From Python 3.15 on, a generator expression has already taken its iterator.
    made = Iteration(types.GeneratorType, function, tuple(frame.stack[:1]) or args, kwargs, frame=frame)
    weak = weakref.ref(made)  # A generator is closed as soon as the function drops it, so it is in no cycle.
    made.items = _generator(m, frame, running, weak)
    made.methods = {
        "send": lambda value: iteration.send(m, weak(), m.see(value)),
        "throw": lambda error, *rest: iteration.send(
            m, weak(), None, frame.exception(rest[0] if rest else error)
        ),
        "close": lambda: iteration.close(m, weak()),
    }
    return made


def _limit_recursion(m: Machine, code: types.CodeType, args: Args) -> None:
    """Such a function as Fibonacci's makes far too many calls to follow, and has no array work to gain."""
    lesson = "recursive", id(code)
    if m.tape.knows(lesson):
        raise Opaque(f"it calls itself more than {_MOST_RECURSIONS} times")
    if any(each.function.code is code for each in m.frames) and all(
        m.type_of(x) in (int, float) for x in args
    ):
        m.recursions += 1
        if m.recursions > _MOST_RECURSIONS:
            raise Restart(lesson)


def step_into(m: Machine, function: Any, closure: Closure, args: Args, kwargs: Kwargs) -> Any:
    if not _frames.can_step_into(closure.code, m.pin(closure.globals)):
        raise Opaque
    try:
        code = bytecode.decoded(closure.code)
    except bytecode.UnsupportedError as error:
        raise Opaque(str(error)) from None
    lesson = m.frames[-1].site if m.frames else None, id(closure.code)
    if m.tape.knows(lesson):
        raise Opaque
    _limit_recursion(m, closure.code, (*args, *kwargs.values()))
    if len(m.frames) >= _DEEPEST:
        raise Opaque(f"it is more than {_DEEPEST} calls deep")
    frame = Frame(m, closure, code, _bound(m, function, closure, args, kwargs))
    if m.region is not None and not closure.code.co_flags & inspect.CO_GENERATOR:
        return m.region.run(frame)
    running = frame.run()
    ops = m.array_ops
    # An installed package that does no array work, such as a logger, is best left whole.
    is_package = bool(m.frames) and _frames.is_installed(closure.code)
    is_aside = is_package and not any(isinstance(m.see(x), Local | Masked) for x in (*args, *kwargs.values()))
    with m.without_launch(lambda: lesson if is_aside and m.array_ops == ops else None):
        try:
            _resumed(m, frame, running)
        except StopIteration as stop:
            return stop.value
    return _as_generator(m, function, args, kwargs, frame, running)
