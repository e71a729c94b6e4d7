"""`custom_vjp` under `jit`.

Under a differentiation, `fwd` and `bwd` are both interpreted at the call, and become a rule of the graph: see
src/graph/vjp/custom.h. If they do not fit in one graph, the call is foreign code and a step of the tape.
"""

from __future__ import annotations

import types
from typing import Any

import numpy as np

from frit import _core, _custom_vjp
from frit._base import trees
from frit._custom_vjp import CustomVjp
from frit._recording import data, functions, transforms
from frit._recording.differentiation import held, local_tree, traced
from frit._recording.machine import Machine, model
from frit._recording.transforms import Kind, Transform, Watch
from frit._recording.values import Args, Closure, Kwargs, Opaque, Ref, Virtual
from frit._tracing import operands, tape
from frit._tracing.tracers import Local, Masked, Role, Tracer


def _count_scopes(*arrays: Any) -> int:
    return len({scope for x in arrays for scope in tape.open_scopes(x)})


def _is_variable(x: Any) -> bool:
    return type(x) is Tracer and x._role is not Role.PYTHON_FLOAT and _custom_vjp.is_float(x)


def _is_differentiated(m: Machine, variables: list[Tracer]) -> bool:
    """Each rule that the interpreter is in uses up one differentiation, so `fwd` may call the function."""
    if not variables:
        return False
    orders = transforms.depth(m, Kind.GRADIENT) - transforms.depth(m, Kind.RULE)
    if orders > 0:
        return True
    for x in variables:
        traced(m, operands.value, "custom_vjp", x)
    homes = [each.home for each in m.segment.fed() if each.home.layout.kind is tape.Recorded]
    return bool(homes) and orders + m.pin(m.compute(_count_scopes, *homes)) > 0


def _by_position(m: Machine, fn: Any, args: Args, kwargs: Kwargs) -> Args:
    function = m.see(fn)
    if m.type_of(function) is types.FunctionType and not isinstance(function, Virtual):
        closure = function if type(function) is Closure else functions.parts_of(m, function)
        if _custom_vjp.has_plain_parameters(closure.code):
            return tuple(functions._bound(m, function, closure, args, kwargs))
    if kwargs:
        raise Opaque
    return args


def _like(m: Machine, x: Any, value: _core.Value, role: Role = Role.TEMPORARY) -> Any:
    """A new array of the same library as `x`."""
    array = traced(m, Tracer, value, role if value.shape else Role.SCALAR)
    return m.segment.hold(array, is_numpy=not isinstance(x, Local) or x._held.is_numpy)


def _with_floats(replace: Any, tree: Any, others: Any = lambda x: x) -> Any:
    return trees.map_leaves(lambda _, x: replace(x) if _custom_vjp.is_float(x) else others(x), tree)


def _gradients_by(m: Machine, bwd: Any, leading: Args, result: Any, arguments: list[Any]) -> Any:
    """The nodes of the rule: the gradients, and the cotangents that they follow from."""
    watch, num_checks = Watch(m), len(m.segment.checks)
    cotangents: list[_core.Value] = []

    def cotangent(y: Any) -> Any:
        cotangents.append(_core.cotangent_of(traced(m, operands.value, "custom_vjp", y)))
        return _like(m, y, cotangents[-1])

    def gradients() -> list[_core.Value]:
        returned = local_tree(m, m.apply(bwd, *leading, _with_floats(cotangent, result, lambda _: None)))
        given = traced(m, _custom_vjp.checked_gradients, _is_variable, arguments, returned)
        return [
            m.segment.graph.full(x.shape, np.False_, x.dtype)
            if gradient is None
            else traced(m, operands.value, "custom_vjp", gradient)
            for x, gradient in zip(filter(_is_variable, trees.leaves(arguments)), given, strict=True)
        ]

    values = gradients()
    watch.check()
    flags = [flag for flag, _ in m.segment.checks[num_checks:]]
    if _core.depends_on([*flags, *_core.checked_indices(m.segment.graph)], cotangents):
        raise Opaque
    return values, cotangents


def _with_rule(m: Machine, fwd: Any, bwd: Any, args: Args, given: dict[int, Any]) -> Any:
    """`given` has the arguments that have gradients, by position."""
    aliases: list[_core.Value] = []

    def enter(_path: str, x: Any) -> Any:
        if not _is_variable(x):
            return held(m, x, is_numpy=True)
        aliases.append(_core.alias(traced(m, operands.value, "custom_vjp", x)))
        return _like(m, x, aliases[-1], Role.BORROWED)

    entered = [trees.map_leaves(enter, given[place]) if place in given else x for place, x in enumerate(args)]
    pair = m.see(m.call(fwd, tuple(entered)))
    if m.type_of(pair) not in (tuple, list) or len(pair := data.items_of(m, pair)) != 2:
        raise Opaque
    result = local_tree(m, pair[0])
    if any(isinstance(x, Masked) or type(x) is Ref for x in trees.leaves(result)):
        raise Opaque
    settings = [x for place, x in enumerate(args) if place not in given]
    gradients, cotangents = _gradients_by(m, bwd, (*settings, pair[1]), result, list(given.values()))
    ruled = iter(_core.with_rule(aliases, gradients, cotangents))
    return _with_floats(lambda y: _like(m, y, next(ruled)), result)


def _call(m: Machine, fn: Any, nondiff_argnums: Any, fwd: Any, bwd: Any, args: Args, kwargs: Kwargs) -> Any:
    if m.see(fwd) is None or (transform := Transform.here(m, Kind.RULE)) is None:
        raise Opaque("its rule does not fit in one graph")
    args = _by_position(m, fn, args, kwargs)
    places = data.fold(
        m, _custom_vjp.differentiable_places, (data.constant(m, nondiff_argnums), len(args)), {}
    )
    given = {place: local_tree(m, args[place]) for place in places}
    if not _is_differentiated(m, list(filter(_is_variable, trees.leaves(given)))):
        return m.call(fn, args)
    with transforms.trial(m, transform):
        return _with_rule(m, fwd, bwd, args, given)


@model(CustomVjp.__call__)
def _call_from_outside(m: Machine, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    fn, argnums, fwd, bwd = (
        m.apply(getattr, function, x) for x in ("_fn", "_nondiff_argnums", "_fwd", "_bwd")
    )
    return _call(m, fn, argnums, fwd, bwd, args, kwargs)


@model(_custom_vjp.custom_vjp)
def _made_inside(m: Machine, fn: Any, nondiff_argnums: Any = ()) -> Virtual:
    if not m.truth(m.apply(callable, fn)):
        raise Opaque
    argnums = data.fold(m, _custom_vjp.checked_argnums, (data.constant(m, nondiff_argnums),), {})
    rule: Kwargs = {"fwd": None, "bwd": None}

    def defvjp(fwd: Any, bwd: Any) -> None:
        if not all(m.truth(m.apply(callable, x)) for x in (fwd, bwd)):
            raise Opaque
        rule.update(fwd=fwd, bwd=bwd)

    def invoke(args: Args, kwargs: Kwargs) -> Any:
        return _call(m, fn, argnums, rule["fwd"], rule["bwd"], args, kwargs)

    return Virtual(CustomVjp, CustomVjp, (fn, argnums), rule, invoke, {"defvjp": defvjp})
