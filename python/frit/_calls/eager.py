"""One definition of an op for both modes: inlined into a trace, and otherwise compiled and run at once."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from frit import _core, _errors
from frit._array import Array
from frit._base import lengths, trees
from frit._calls import dispatch, handlers
from frit._calls.boundary import trace_call
from frit._calls.dispatch import Argument, Call, Handler
from frit._tracing import leaks, operands, tracers
from frit._tracing.tracers import Role, Tracer

Function = TypeVar("Function", bound=Callable[..., Any])

#: The ops whose results lie in memory as their operands do.
KEEPING_LAYOUT: set[Callable[..., Any]] = set()

_OPTIONS = _core.CompileOptions(_core.Fusion.full, False)


def _identity_of(x: Any) -> object:
    """A key for finding repeated ops: equal keys mean equal operands. An unknown type gets a unique key."""
    if type(x) is Tracer:
        return tracers.value_of(x), x._role is Role.PYTHON_FLOAT
    if type(x) is tuple:
        return tuple(map(_identity_of, x))
    if type(x) is _core.Length:
        return lengths.key(x)
    if isinstance(x, float | np.generic):
        return type(x), np.asarray(x).tobytes()
    return (type(x), x) if x is None or isinstance(x, int | str | np.dtype | np.ufunc | type) else object()


def _has_static_floats(call: Call) -> bool:
    inputs = {id(original) for original, _ in call[2]}
    return any(id(x) not in inputs and leaks.may_hold_floats(x) for x in trees.leaves(call[:2]))


class Operation(dispatch.Policy):
    """The policy of an op. Parameters annotated as `ArrayLike` are read at run time; others are static."""

    def __init__(self, function: Callable[..., Any], *, run_time_floats: bool, keeps_layout: bool) -> None:
        parameters = dispatch.parameters_of(function).values()
        super().__init__(function, [p.name for p in parameters if "ArrayLike" not in str(p.annotation)])
        self.run_time_floats = run_time_floats
        self._keeps_layout = keeps_layout

    def inline(self, /, *args: Any, **kwargs: Any) -> Any:
        result = self.function(*args, **kwargs)
        if type(result) is Tracer:
            tracers.share(result, (self, _identity_of((args, tuple(kwargs.items())))))
        return result

    def adapt_object(self, leaf: Any, argument: Argument) -> Any:
        if argument in self.static and isinstance(leaf, np.ndarray | Array):
            return leaf.dtype, leaf.tolist()
        if argument in self.static or isinstance(leaf, range):
            return None
        if isinstance(leaf, complex):
            raise _errors.unsupported(f"{self.name}: the complex number {leaf}", "use real numbers")
        return operands.to_memory(self.name, leaf)

    def make_handler(self, call: Call) -> Handler:
        arrays = [original for original, _ in call[2] if type(original) is not float]
        returns_numpy = bool(arrays) and all(map(dispatch.is_numpy, arrays))
        return handlers.handler_for(
            trace_call(self, call, keeps_layout=self._keeps_layout),
            _OPTIONS,
            returns_numpy=returns_numpy,
            is_recorded=handlers.is_recorded(call),
            has_other_floats=_has_static_floats(call),
        )


def operation(function: Function, *, run_time_floats: bool = True, keeps_layout: bool = False) -> Function:
    """Makes a function of traced values work outside `jit` too.

    Its module postpones annotations, so that `ArrayLike` can be recognised by name. Python floats are passed
    at run time, so a new value compiles nothing. An op whose code depends on their values turns that off.
    """
    policy = Operation(function, run_time_floats=run_time_floats, keeps_layout=keeps_layout)
    dispatcher = cast(Function, policy.dispatcher())
    if keeps_layout:
        KEEPING_LAYOUT.add(dispatcher)
    return dispatcher


def layout_keeping(function: Function) -> Function:
    """As `operation`, for an op whose result lies in memory as its operands do."""
    return operation(function, keeps_layout=True)


def named_operation(name: str, function: Function, doc: str = "", **traits: bool) -> Function:
    """As `operation`, for a function that a factory made, and that is exported under `name`."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return operation(function, **traits)
