"""`grad`, `value_and_grad` and `vjp` under `jit`.

`_gradients` does the work, on a function that leads back into the interpreter. A gradient is more nodes of
one graph, so nothing may be launched meanwhile. If something has to be, the differentiation runs eagerly,
around the jitted function.
"""

from __future__ import annotations

import collections
import functools
import types
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from frit import _core, _errors, _gradients
from frit._base import checks, trees
from frit._recording import array_work, attributes, containers, data, escaping, foreign
from frit._recording.machine import Machine, model
from frit._recording.transforms import Kind, Transform
from frit._recording.values import MISSING, Args, Kwargs, Opaque, Raised, Ref, Source, Virtual
from frit._routines.writer import Unsupported
from frit._tracing import trace
from frit._tracing.tracers import Local, Masked, Role, Tracer

_DEEPEST = 100


def local_tree(m: Machine, value: Any, depth: int = 0) -> Any:
    """A copy of containers that may be from outside, whose numbers and arrays frit's functions can take."""
    if m.region is not None:
        raise Unsupported("it calls a transform, such as grad or vmap")
    value = m.see(value)
    kind: Any = m.type_of(value)
    if depth > _DEEPEST:
        raise Opaque
    part = functools.partial(local_tree, m, depth=depth + 1)
    if m.is_number(value):
        return m.scalar(value) if kind is float or issubclass(kind, np.generic) else m.pin(value)
    if isinstance(value, Local):
        array_work.prepare(m, [value])
    elif kind in (list, tuple):
        return kind(map(part, data.items_of(m, value)))
    elif issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return tuple.__new__(kind, map(part, data.items_of(m, value)))
    elif kind in (dict, collections.OrderedDict, collections.defaultdict):
        copy = kind(
            (key, part(m.apply(dict.__getitem__, value, key))) for key in containers.keys_of(m, value)
        )
        if kind is collections.defaultdict:
            copy.default_factory = (
                m.field(value, "default_factory") if type(value) is Ref else value.default_factory
            )
        return copy
    elif hasattr(kind, "__dataclass_fields__") or kind is types.SimpleNamespace:
        instance = kind() if kind is types.SimpleNamespace else object.__new__(kind)
        if kind.__dictoffset__:
            vars(instance).update(part(attributes.namespace(m, value)))
        for slot in escaping.slots_of(kind):
            if (item := m.load(value, slot)) is not MISSING:
                _core.set_item(instance, slot, part(item))
        return instance
    elif type(value) is Ref and (array := m.as_array(value)) is not None:
        return array
    return value


def held(m: Machine, tree: Any, *, is_numpy: bool) -> Any:
    """Takes in what `_gradients` has made."""

    def hold(_path: str, x: Any) -> Any:
        if type(x) is Tracer and x._role is Role.PYTHON_FLOAT:  # It has passed through unchanged.
            return Ref(x._window.storage.home, Source.COMPUTED, x._window.storage.name)
        if type(x) is Tracer and not x.shape and not hasattr(x, "_held"):
            x._role = Role.SCALAR  # As in eager mode.
        return array_work.hold_result(m, x, is_numpy=is_numpy)

    return trees.map_leaves(hold, tree)


def _parameters(m: Machine, argument: Any) -> Any:
    tree = local_tree(m, argument)
    if any(type(leaf) is Ref for leaf in trees.leaves(tree)):
        raise Opaque
    return tree


def _is_numpy(m: Machine, tree: Any) -> bool:
    return all(node._held.is_numpy for _, node in trees.walk(tree) if isinstance(node, Local))


def traced(m: Machine, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls a function of frit's own, whose ops add to the graph."""
    try:
        return trace.run_in(m.segment, functools.partial(m.from_line(), function, *args, **kwargs))
    except _errors.Error as error:
        raise Raised(error) from None


def _callback(m: Machine, function: Any, *, is_numpy: bool) -> Callable[..., Any]:
    def interpreted(args: Args, kwargs: Kwargs) -> Any:
        result = local_tree(m, m.call(function, held(m, args, is_numpy=is_numpy), kwargs))
        # x[mask] has a shape only after a launch.
        if any(isinstance(node, Masked) for _, node in trees.walk(result)):
            foreign.flush(m)
        return result

    return lambda *args, **kwargs: trace.run_in(None, functools.partial(interpreted, args, kwargs))


def _around_jit(caller: Any, make: Callable[[Any], Any], function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return make(functools.partial(caller, function))(*args, **kwargs)


def _eagerly(m: Machine, make: Callable[[Any], Any], function: Any, args: Args, kwargs: Kwargs) -> Any:
    """Does `make(jit(function))(*args)`, in which each program is one step of the gradient."""
    eager = Ref.fixed(functools.partial(_around_jit, m.job.caller(), make), "the gradient")
    reason = "the function is more than one program, so each is differentiated apart"
    return foreign.call_foreign(m, eager, (function, *args), kwargs, reason)


def call(
    m: Machine, make: Callable[[Any], Any], function: Any, argnums: Any, args: Args, kwargs: Kwargs
) -> Any:
    """Calls `make(function)`, which differentiates the arguments `argnums`."""
    if (transform := Transform.here(m, Kind.GRADIENT)) is None:
        return _eagerly(m, make, function, args, kwargs)
    with m.without_launch(transform):
        places = {number % len(args) for number in checks.as_ints("grad", "argnums", argnums)} if args else ()
        args = tuple(_parameters(m, x) if place in places else x for place, x in enumerate(args))
        is_numpy = _is_numpy(m, [args[place] for place in places])
        # What is not differentiated goes past `_gradients`, which has no need to look into it.
        hidden = tuple(x if place in places else None for place, x in enumerate(args))
        callback = _callback(m, function, is_numpy=is_numpy)

        def with_the_rest(*variables: Any) -> Any:
            return callback(
                *(x if place in places else args[place] for place, x in enumerate(variables)), **kwargs
            )

        return held(m, traced(m, make(with_the_rest), *hidden), is_numpy=is_numpy)


def call_from_outside(m: Machine, cells: dict[str, Any], args: Args, kwargs: Kwargs) -> Any:
    """Calls a function that `grad` or `value_and_grad` has made before this call, given its closure."""
    maker = _gradients.value_and_grad if m.truth(cells["with_value"]) else _gradients.grad
    argnums = data.constant(m, cells["argnums"])
    return call(
        m,
        functools.partial(maker, argnums=argnums, has_aux=m.truth(cells["has_aux"])),
        cells["fn"],
        argnums,
        args,
        kwargs,
    )


def _model_maker(maker: Any) -> None:
    @model(maker)
    def ours(m: Machine, fn: Any, argnums: Any = 0, *, has_aux: Any = False) -> Virtual:
        if not m.truth(m.apply(callable, fn)):
            raise Opaque
        options = {"argnums": data.constant(m, argnums), "has_aux": m.truth(has_aux)}
        make = functools.partial(maker, **options)
        data.fold(m, make, (abs,), {})
        invoke = functools.partial(call, m, make, fn, options["argnums"])
        return Virtual(types.FunctionType, maker, (fn,), options, invoke)


_model_maker(_gradients.grad)
_model_maker(_gradients.value_and_grad)


def _with_pullback(m: Machine, run: Callable[..., Any], fn: Any, args: Args) -> Any:
    """`run(fn, *args)`, which gives a result, a pullback, and perhaps more."""
    if (transform := Transform.here(m, Kind.GRADIENT)) is None:
        return _eagerly(m, functools.partial(functools.partial, run), fn, args, {})
    with m.without_launch(transform):
        args = _parameters(m, args)
        is_numpy = _is_numpy(m, args)
        result, pull_back, *rest = traced(m, run, _callback(m, fn, is_numpy=is_numpy), *args)

    def invoke(cotangents: Args, kwargs: Kwargs) -> Any:
        return held(m, traced(m, pull_back, *local_tree(m, cotangents), **kwargs), is_numpy=is_numpy)

    # The pullback can only add to this graph, so the graph cannot end while the function still holds it.
    alive = weakref.ref(invoke)
    m.unbroken.append(lambda: None if alive() is None else transform.lesson)
    result, rest = held(m, (result, rest), is_numpy=is_numpy)
    return result, Virtual(types.MethodType, None, (), invoke=invoke), *rest


@model(_gradients.vjp)
def _vjp(m: Machine, fn: Any, /, *args: Any) -> Any:
    if not m.truth(m.apply(callable, fn)):
        raise Opaque
    return _with_pullback(m, _gradients.vjp, fn, args)


@model(_gradients.linearised)
def _linearised(m: Machine, op: Any, words: Any, fn: Any, /, *args: Any) -> Any:
    run = functools.partial(_gradients.linearised, data.constant(m, op), data.constant(m, words))
    return _with_pullback(m, run, fn, args)


@model(_gradients.positions)
def _positions(m: Machine, *args: Any) -> Any:
    return data.fold(m, _gradients.positions, tuple(data.constant(m, x) for x in args), {})


@model(_gradients.stop_gradient)
def _stop_gradient(m: Machine, x: Any, /) -> Any:
    tree = held(m, _parameters(m, x), is_numpy=True)  # Python's floats stay as they are.
    return held(m, traced(m, _gradients.stop_gradient, tree), is_numpy=_is_numpy(m, tree))
