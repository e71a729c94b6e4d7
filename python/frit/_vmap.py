"""`vmap`. The recorder follows this code, which sorts out containers and axes."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from frit import _errors
from frit._base import trees
from frit._control import scan
from frit._jit.jitted import jit
from frit._recording import batching


def _with_axes(replace: Callable[[str, Any, Any], Any], name: str, axes: Any, tree: Any, path: str) -> Any:
    """A copy of the tree with `replace(path, part, axis)` for each leaf, or whole part whose axis is None."""
    if axes is None:
        return replace(path, tree, None)
    given = trees.children(axes)
    if given is None:
        return trees.map_leaves(lambda at, x: None if x is None else replace(at, x, axes), tree, path)
    parts = trees.children(tree)
    if parts is None or len(parts) != len(given) or not all(key in parts for key in given):
        found = "no container" if parts is None else f"the entries {list(parts)}"
        raise _errors.ValueError(f"vmap: {name} has the entries {list(given)} where {path} has {found}")
    return trees.rebuilt(
        tree,
        {
            key: _with_axes(replace, name, given[key], parts[key], trees.path_to(path, tree, key))
            for key in parts
        },
    )


def _check_axes(name: str, axes: Any) -> None:
    for axis in trees.leaves(axes):
        if isinstance(axis, bool) or not isinstance(axis, int | np.integer):
            raise _errors.TypeError(f"vmap: {name} holds ints and None, not {axis!r}")


def _checked_axis(name: str, path: str, axis: Any, rank: int) -> int:
    if not -rank <= axis < rank:
        raise _errors.AxisError(f"vmap: {name} has the axis {axis} for {path}, which has {rank} axes")
    return operator.index(axis)


def _in_common(_path: str, rows: Any) -> Any:
    if rows is None:
        return None
    if not len(rows):
        raise _errors.ValueError(
            "vmap: out_axes is None for a result, but there is no example to take it from"
        )
    if not np.all((rows == rows[0]) | (np.isnan(rows) & np.isnan(rows[0]))):
        raise batching.varying_result_error()
    return rows[0]


def _for_each(function: Callable[[Any], Any], batches: tuple[Any, ...]) -> tuple[Any, Any]:
    pair = batching.batched(function, batches)
    if pair is not None:
        return pair
    _, (stacked, shared) = scan(lambda _, rows: (None, function(rows)), None, batches)
    return stacked, trees.map_leaves(_in_common, shared)


def _mapped(fn: Any, in_axes: Any, out_axes: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    def arguments(replace: Callable[[str, Any, Any], Any]) -> tuple[Any, Any]:
        return _with_axes(replace, "in_axes", in_axes, args, "args"), _with_axes(
            replace, "", 0, kwargs, "kwargs"
        )

    paths: list[str] = []
    batches: list[Any] = []

    def collect(path: str, x: Any, axis: Any) -> None:
        if axis is not None:
            axis = _checked_axis("in_axes", path, axis, getattr(x, "ndim", 0))
            paths.append(path)
            batches.append(np.moveaxis(x, axis, 0) if axis else x)
            first, count = batches[0].shape[0], batches[-1].shape[0]
            if count != first:
                raise _errors.ShapeError(f"vmap: {paths[0]} has {first} examples, but {path} has {count}")

    arguments(collect)
    if not batches:
        raise _errors.ValueError("vmap: in_axes maps over no array")

    def for_one(rows: tuple[Any, ...]) -> tuple[Any, list[Any]]:
        rest, shared = list(rows[::-1]), []

        def sort(path: str, y: Any, axis: Any) -> Any:
            for leaf in trees.leaves(y):
                if not hasattr(leaf, "dtype") and not isinstance(leaf, int | float | complex):
                    raise _errors.TypeError(f"vmap: {path} holds a {type(leaf).__name__}, which is no array")
            if axis is None:
                shared.append(y)
            return None if axis is None else y

        positional, named = arguments(lambda _, x, axis: x if axis is None else rest.pop())
        return _with_axes(sort, "out_axes", out_axes, fn(*positional, **named), "the result"), shared

    stacked, shared = _for_each(for_one, tuple(batches))
    rest = list(shared[::-1])

    def place(path: str, y: Any, axis: Any) -> Any:
        if axis is None:
            return rest.pop()
        return np.moveaxis(y, 0, _checked_axis("out_axes", path, axis, y.ndim)) if axis else y

    return _with_axes(place, "out_axes", out_axes, stacked, "the result")


def vmap(fn: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """A jitted function that applies `fn` to each example of a batch, and stacks the results.

    Args:
        fn: A function of one example.
        in_axes: The axis along which each argument holds its examples, or None for one that they all share. A
            tuple has an entry for each positional argument, and may nest as that argument does. Keyword
            arguments are mapped along their first axis.
        out_axes: Likewise, the axis along which each result is stacked, or None for one that is shared.
    """
    if not callable(fn):
        raise _errors.TypeError(f"vmap: expected a function, not {fn!r}")
    _check_axes("in_axes", in_axes)
    _check_axes("out_axes", out_axes)

    def mapped(*args: Any, **kwargs: Any) -> Any:
        return _mapped(fn, in_axes, out_axes, args, kwargs)

    return jit(mapped)
