"""Models of the rest of the standard library and of NumPy that array code leans on."""

from __future__ import annotations

import cmath
import copy
import functools
import math
import operator
import types
import typing
from typing import Any

import numpy as np

from frit._recording import data, iteration, values
from frit._recording.machine import MODELS, Machine, model
from frit._recording.values import MISSING, Args, Closure, Kwargs, MethodCall, Opaque, Virtual
from frit._tracing.tracers import Local

_PURE = (
    *(int, float, complex, str, repr, ascii, format, range, frozenset, chr, ord, bin, hex, oct, str.join),
    *(
        function
        for module in (math, cmath)
        for function in vars(module).values()
        if isinstance(function, types.BuiltinFunctionType)
    ),
    *(
        list.index,
        list.count,
        tuple.index,
        tuple.count,
        set.__len__,
        set.union,
        set.intersection,
        set.difference,
    ),
)


def _model_pure(function: Any) -> None:
    @model(function)
    def ours(m: Machine, *args: Any, **kwargs: Any) -> Any:
        if function is range:  # Its length decides how a loop unrolls.
            args = tuple(map(m.index, args))
        elif any(type(m.see(x)) is values.Iteration for x in args):
            args = tuple(iteration.to_list(m, x) if type(m.see(x)) is values.Iteration else x for x in args)
            return m.call(function, args, kwargs)
        return data.pure(m, function, args, kwargs)


for _function in _PURE:
    if id(_function) not in MODELS:
        _model_pure(_function)


@model(slice)
def _slice(m: Machine, first: Any, second: Any = MISSING, step: Any = None, /) -> slice:
    return slice(first) if second is MISSING else slice(first, second, step)


@model(typing.cast)
def _cast(m: Machine, typ: Any, val: Any) -> Any:
    return val


@model(globals)
def _globals(m: Machine) -> Any:
    return m.frames[-1].function.globals


@model(operator.call)
def _call(m: Machine, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return m.call(function, args, kwargs)


@model(copy.copy, copy.deepcopy)
def _copy(m: Machine, x: Any) -> Any:
    if not isinstance(m.see(x), Local):
        raise Opaque
    return m.apply(MethodCall("copy"), x)


@model(functools.partial)
def _partial(m: Machine, function: Any, /, *leading: Any, **named: Any) -> Virtual:
    if not m.truth(m.apply(callable, function)):
        raise Opaque

    def invoke(args: Args, kwargs: Kwargs) -> Any:
        return m.call(function, (*leading, *args), named | kwargs)

    return Virtual(functools.partial, functools.partial, (function, *leading), named, invoke)


def _model_getter(maker: type, function: Any) -> None:
    @model(maker)
    def ours(m: Machine, key: Any, /) -> Virtual:
        if function is getattr and "." in data.constant(m, key):
            raise Opaque
        return Virtual(
            maker, maker, (key,), invoke=lambda args, kwargs: m.call(function, (*args, key), kwargs)
        )


_model_getter(operator.itemgetter, operator.getitem)
_model_getter(operator.attrgetter, getattr)


@model(np.errstate)
def errstate(m: Machine, **options: Any) -> Virtual:
    """A block that only silences or allows warnings changes nothing in a program."""
    options = data.constant(m, options)
    data.fold(m, _try_errstate, (options,), {})

    def enter() -> None:
        everything = dict.fromkeys(np.geterr(), options["all"]) if options.get("all") else {}
        m.errstates.append(
            everything | {name: action for name, action in options.items() if name != "all" and action}
        )

    def leave(*_error: Any) -> None:
        m.errstates.pop()

    return Virtual(np.errstate, np.errstate, (), options, methods={"__enter__": enter, "__exit__": leave})


def _try_errstate(options: dict[str, Any]) -> None:
    with np.errstate(**options):
        pass


#: The code of a function that `np.errstate` decorates.
UNDER_ERRSTATE = np.errstate()(abs).__code__


def call_under_errstate(m: Machine, closure: Closure, args: Args, kwargs: Kwargs) -> Any:
    cells = {
        name: m.load(cell, None, name)
        for name, cell in zip(closure.code.co_freevars, closure.cells, strict=True)
    }
    options = {name: m.see(m.apply(getattr, cells["self"], f"_{name}")) for name in ("all", *np.geterr())}
    if any(action not in (None, "ignore", "warn") for action in options.values()):
        raise Opaque("np.errstate asks for floating-point errors to be reported")
    methods = errstate(m, **options).methods or {}
    methods["__enter__"]()
    try:
        return m.call(cells["func"], args, kwargs)
    finally:
        methods["__exit__"]()
