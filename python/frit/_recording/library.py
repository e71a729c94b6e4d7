"""Models of the rest of the standard library and of NumPy that array code leans on."""

from __future__ import annotations

import cmath
import copy
import functools
import math
import operator
import sys
import types
import typing
from collections.abc import Callable
from typing import Any

import numpy as np

from frit import _gradients
from frit._recording import (
    array_work,
    attributes,
    data,
    differentiation,
    floats,
    foreign,
    iteration,
    values,
)
from frit._recording.machine import MODELS, Errstate, Machine, model
from frit._recording.values import MISSING, Args, Closure, Kwargs, MethodCall, Opaque, Raised, Ref, Virtual
from frit._tracing.tracers import Local

_PURE = (
    *(int, float, complex, str, repr, ascii, format, frozenset, chr, ord, bin, hex, oct, str.join),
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
        if any(type(m.see(x)) is values.Iteration for x in args):
            args = tuple(iteration.to_list(m, x) if type(m.see(x)) is values.Iteration else x for x in args)
            return m.call(function, args, kwargs)
        result = MISSING if kwargs else floats.in_graph(m, function, args)
        return data.pure(m, function, args, kwargs) if result is MISSING else result


for _function in _PURE:
    if id(_function) not in MODELS:
        _model_pure(_function)


@model(range)
def _range(m: Machine, /, *args: Any) -> Any:
    parts = tuple(x if m.type_of(x) is int else m.apply(operator.index, x) for x in args)
    numbers = [x for x in map(m.see, parts) if type(x) is Ref]
    if not numbers:
        return data.pure(m, range, parts)
    result = data.step(m, range, parts, {}, numbers)
    result.parts = parts
    return result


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


@model(copy.copy)
def _copy(m: Machine, x: Any) -> Any:
    kind = m.type_of(x)
    if kind in (list, dict):
        return m.apply(kind.copy, x)
    return _deep_copy(m, x)


@model(copy.deepcopy)
def _deep_copy(m: Machine, x: Any) -> Any:
    if values.is_scalar_type(m.type_of(x)) or values.is_constant(m.see(x)):
        return x
    if not isinstance(m.see(x), Local):
        raise Opaque
    return m.apply(MethodCall("copy"), x, "K")


@model(id)
def _id(m: Machine, x: Any, /) -> Any:
    seen = m.see(x)
    if type(x) is not Ref or values.is_constant(seen):
        raise Opaque
    return m.compute(id, x.register, like=x)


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


def _errstate(m: Machine, options: dict[str, Any]) -> Errstate:
    """A block that only silences or allows warnings changes nothing in a program."""
    if any(action not in (None, "ignore", "warn") for action in options.values()):
        raise Opaque(array_work.REPORTS_FLOAT_ERRORS)
    data.fold(m, _try_errstate, (options,), {})
    return Errstate(options)


@model(np.errstate)
def _block(m: Machine, **options: Any) -> Virtual:
    block = _errstate(m, data.constant(m, options))
    methods = {
        "__enter__": lambda: m.errstates.append(block),
        "__exit__": lambda *_: foreign.leave_errstate(m, block),
    }
    if m.region is not None:  # A routine calls no other code, and may leave the block on several ways.
        methods = dict.fromkeys(methods, lambda *_: None)
    return Virtual(np.errstate, np.errstate, (), block.options, methods=methods)


def _try_errstate(options: dict[str, Any]) -> None:
    with np.errstate(**options):
        pass


def _cells(m: Machine, closure: Closure) -> dict[str, Any]:
    return {
        name: m.load(cell, None, name)
        for name, cell in zip(closure.code.co_freevars, closure.cells, strict=True)
    }


def _under_errstate(m: Machine, closure: Closure, args: Args, kwargs: Kwargs) -> Any:
    cells = _cells(m, closure)
    block = _errstate(
        m, {name: m.see(m.apply(getattr, cells["self"], f"_{name}")) for name in ("all", *np.geterr())}
    )
    m.errstates.append(block)
    try:
        result = m.call(cells["func"], args, kwargs)
    except Raised:
        foreign.leave_errstate(m, block)
        raise
    foreign.leave_errstate(m, block)
    return result


def _single_dispatch(m: Machine, closure: Closure, args: Args, kwargs: Kwargs) -> Any:
    if not args or m.lookup(kind := m.type_of(args[0]), "__class__") is not vars(object)["__class__"]:
        raise Opaque
    return m.call(m.memory.read(operator.call, _cells(m, closure)["dispatch"], kind), args, kwargs)


def _gradient(m: Machine, closure: Closure, args: Args, kwargs: Kwargs) -> Any:
    return differentiation.call_from_outside(m, _cells(m, closure), args, kwargs)


def _log(m: Machine, closure: Closure, args: Args, kwargs: Kwargs) -> None:
    """A message below a logger's level costs a check."""
    logging, logger = sys.modules["logging"], m.see(args[0])
    is_usual = type(logger) is Ref and m.lookup(logger.kind, "isEnabledFor") is logging.Logger.isEnabledFor
    level = getattr(logging, closure.code.co_name.upper())
    if (
        not is_usual
        or m.memory.changes(attributes.namespace(m, logger))
        or m.see(m.memory.read(logging.Logger.isEnabledFor, logger, level))
    ):
        raise Opaque


#: The models of the functions that decorators make, by the `id` of the code that all of one kind share.
_WRAPPERS = {
    id(np.errstate()(abs).__code__): _under_errstate,
    id(functools.singledispatch(abs).__code__): _single_dispatch,  # type: ignore[attr-defined]
    id(_gradients.grad(abs).__code__): _gradient,
}


def model_for(code: types.CodeType) -> Callable[[Machine, Closure, Args, Kwargs], Any] | None:
    logger = getattr(sys.modules.get("logging"), "Logger", None)
    if logger is not None and any(
        code is getattr(method, "__code__", None) for method in (logger.debug, logger.info)
    ):
        return _log
    return _WRAPPERS.get(id(code))
