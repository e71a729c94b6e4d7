"""`vmap` as more nodes of one graph, and `cond` inside it.

The function is interpreted once, on stand-ins for one example. src/transform/batch.cpp then gives its nodes a
batch axis. `batched` and `selected` give None wherever that cannot be done, and their callers then use a loop
and a branch.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from frit import _core, _errors
from frit._base import trees
from frit._recording import transforms
from frit._recording.differentiation import local_tree, traced
from frit._recording.machine import Machine, model
from frit._recording.transforms import Kind, Transform, Watch
from frit._recording.values import Args, Opaque, Raised, Ref
from frit._tracing import operands, tracers
from frit._tracing.tracers import Local, Masked, Tracer


def batched(_function: Callable[[Args], tuple[Any, Any]], _batches: Args, /) -> tuple[Any, Any] | None:
    """For a function from a row of each batch to two trees: the first stacked, and the second as it is."""
    return None


def selected(_p: Any, _if_true: Any, _if_false: Any, _operands: Args, /) -> tuple[Any] | None:
    """The result of `cond` in a tuple, from both branches."""
    return None


def varying_result_error() -> _errors.ValueError:
    return _errors.ValueError("vmap: out_axes is None for a result that differs between the examples")


class _Result:
    """A leaf of a result, which keeps no stand-in alive."""

    def __init__(self, m: Machine, leaf: Any) -> None:
        if isinstance(leaf, Masked) or type(leaf) is Ref:
            raise Opaque
        self.value: _core.Value = traced(m, operands.value, "vmap", leaf)
        self.is_numpy: bool = not isinstance(leaf, Local) or leaf._held.is_numpy


def _new_array(m: Machine, value: _core.Value, *, is_numpy: bool) -> Any:
    return m.segment.hold(traced(m, Tracer, value), is_numpy=is_numpy)


def _for_one_example(m: Machine, function: Any, arrays: list[Any], examples: list[_core.Value]) -> Any:
    watch = Watch(m)
    rows = tuple(
        _new_array(m, example, is_numpy=x._held.is_numpy) for example, x in zip(examples, arrays, strict=True)
    )
    for _ in map(watch.add, rows):
        pass
    pair = local_tree(m, m.apply(function, rows))
    results = trees.map_leaves(lambda _, x: None if x is None else _Result(m, x), pair)
    del rows, pair
    watch.check()
    return results


@model(batched)
def _batched(m: Machine, function: Any, batches: Any, /) -> Any:
    if (transform := Transform.here(m, Kind.VMAP)) is None:
        return None
    with transforms.trial(m, transform):
        arrays = list(local_tree(m, batches))
        if not all(isinstance(x, Local) for x in arrays):
            raise Opaque
        stacks = [traced(m, operands.value, "vmap", x) for x in arrays]
        examples = list(map(_core.example_of, stacks))
        num_checks = len(m.segment.checks)
        mapped, shared = _for_one_example(m, function, arrays, examples)
        results, checks = trees.leaves(mapped), m.segment.checks[num_checks:]
        outputs = [*(x.value for x in results), *(flag for flag, _ in checks)]
        values = traced(m, _core.batched, outputs, examples, stacks)
    m.segment.checks[num_checks:] = [
        (_core.reduce("any", flags, None, False), error)
        for flags, (_, error) in zip(values[len(results) :], checks, strict=True)
    ]
    if _core.depends_on([x.value for x in trees.leaves(shared)], examples):
        raise Raised(varying_result_error())
    is_numpy, rest = all(x._held.is_numpy for x in arrays), iter(values)

    def finish(is_stacked: bool, _path: str, x: _Result | None) -> Any:
        if x is None:
            return None
        if not is_stacked:
            return _new_array(m, x.value, is_numpy=x.is_numpy)
        return tracers.in_row_major_order(_new_array(m, next(rest), is_numpy=is_numpy and x.is_numpy))

    return (
        trees.map_leaves(functools.partial(finish, True), mapped),
        trees.map_leaves(functools.partial(finish, False), shared),
    )


def _either(m: Machine, p: Tracer, first: Any, second: Any) -> Any:
    """Raises `Opaque` unless the two have the same containers and shapes."""
    parts, others = trees.children(first), trees.children(second)
    if (
        parts is not None
        and others is not None
        and type(first) is type(second)
        and parts.keys() == others.keys()
    ):
        return trees.rebuilt(first, {key: _either(m, p, parts[key], others[key]) for key in parts})
    if first is second:
        return first
    if not all(isinstance(x, Local | int | float | np.generic) for x in (first, second)):
        raise Opaque
    # A choice between two of Python's numbers would have a dtype, and promote what it meets.
    if operands.is_python_number(first) and operands.is_python_number(second):
        raise Opaque
    if (shape := operands.shape_of(first)) != operands.shape_of(second):
        raise Opaque
    chosen = m.apply(np.where, p, first, second)
    return (
        chosen
        if shape
        else _new_array(m, traced(m, tracers.value_of, chosen), is_numpy=chosen._held.is_numpy)
    )


def _num_checks(m: Machine) -> int:
    return len(m.segment.checks) + len(_core.checked_indices(m.segment.graph))


@model(selected)
def _selected(m: Machine, p: Any, if_true: Any, if_false: Any, arguments: Any, /) -> Any:
    if not transforms.depth(m, Kind.VMAP) or type(p := m.see(p)) is not Tracer:
        return None
    if (transform := Transform.here(m, Kind.VMAP)) is None:
        return None
    with transforms.trial(m, transform):
        watch, num_checks = Watch(m), _num_checks(m)
        result = _either(m, p, *(local_tree(m, m.call(branch, arguments)) for branch in (if_true, if_false)))
        watch.check(trees.leaves(result))
        # The branch that an example does not take must not fail on it.
        if _num_checks(m) > num_checks:
            raise Opaque
    return (result,)
