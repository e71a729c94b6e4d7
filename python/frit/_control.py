"""`scan`, `while_loop` and `cond`.

Each is an ordinary Python loop or branch, which the recorder follows and rolls as it does the user's own.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from frit import _errors
from frit._base import trees
from frit._jit.jitted import jit
from frit._recording import batching


def _check_callable(op: str, **functions: Any) -> None:
    for name, function in functions.items():
        if not callable(function):
            raise _errors.TypeError(f"{op}: {name} must be a function, not a {type(function).__name__}")


def _tree_of(model: Any, leaves: tuple[Any, ...]) -> Any:
    """Containers like those of the model, around other leaves."""
    rest = list(leaves[::-1])
    return trees.map_leaves(lambda _, leaf: None if leaf is None else rest.pop(), model)


def _leaves_like(what: str, model: Any, tree: Any) -> list[Any]:
    """The leaves of the tree, in the order of the model's. Both must have the same containers."""
    expected, given = trees.children(model), trees.children(tree)
    if expected is None and given is None and (model is None) == (tree is None):
        return [] if tree is None else [tree]
    if (
        expected is None
        or given is None
        or len(expected) != len(given)
        or not all(k in given for k in expected)
    ):
        raise _errors.TypeError(f"{what} must have the same containers at each trip")
    return [leaf for key in expected for leaf in _leaves_like(what, expected[key], given[key])]


def _flattened(what: str, model: Any, tree: Any, shapes: tuple[Any, ...]) -> tuple[Any, ...]:
    leaves = tuple(_leaves_like(what, model, tree))
    for leaf, shape in zip(leaves, shapes, strict=True):
        if np.shape(leaf) != shape:
            raise _errors.ShapeError(f"{what} must keep its shape, but {shape} becomes {np.shape(leaf)}")
    return leaves


def _shapes(leaves: Any) -> tuple[Any, ...]:
    return tuple([np.shape(leaf) for leaf in leaves])


def _result(model: Any, leaves: tuple[Any, ...]) -> Any:
    """Python's numbers come back as NumPy's."""
    return _tree_of(model, tuple([x if hasattr(x, "dtype") else np.asarray(x)[()] for x in leaves]))


def _truth(op: str, name: str, value: Any) -> Any:
    if np.ndim(value) or value is None:
        raise _errors.TypeError(f"{op}: {name} must be a scalar; reduce it first, as with any or all")
    return value


def _length(sequences: list[Any], length: int | None) -> int:
    if any(not np.ndim(x) for x in sequences):
        raise _errors.ShapeError("scan: each array of xs needs an axis to scan along")
    lengths = [x.shape[0] for x in sequences] + ([] if length is None else [operator.index(length)])
    if not lengths:
        raise _errors.ValueError("scan: without xs, give a length")
    if lengths[0] < 0 or any(each != lengths[0] for each in lengths[1:]):
        raise _errors.ShapeError(f"scan: needs one length of 0 or more, but xs and length give {lengths}")
    return int(lengths[0])


def _beside(array: Any, x: Any) -> Any:
    """One of Python's numbers in the dtype that arithmetic with the array would give it."""
    return np.result_type(array, x).type(x) if hasattr(array, "dtype") and not hasattr(x, "dtype") else x


def _rows_for(y: Any, count: int) -> Any:
    y = y if hasattr(y, "dtype") else np.asarray(y)
    return np.zeros_like(y, shape=(count, *y.shape), order="C")


@jit
def _scan(f: Callable[..., Any], init: Any, xs: Any, length: int | None, reverse: bool) -> tuple[Any, Any]:
    sequences, first = trees.leaves(xs), tuple(trees.leaves(init))
    count, shapes = _length(sequences, length), _shapes(first)

    def trip(carry: tuple[Any, ...], rows: list[Any]) -> tuple[tuple[Any, ...], Any]:
        result = f(_tree_of(init, carry), _tree_of(xs, tuple(rows)))
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise _errors.TypeError("scan: f must return a pair (carry, y)")
        return _flattened("scan: the carry", init, result[0], shapes), result[1]

    def rows_at(place: int) -> list[Any]:
        return [x[place] for x in sequences]

    # The first trip shows what the results look like. Without one, a trip on zeros does.
    start = count - 1 if reverse else 0
    rows = rows_at(start) if count else [np.zeros_like(x, shape=x.shape[1:])[()] for x in sequences]
    carry, model = trip(first, rows)
    if any(
        hasattr(new, "dtype") and not hasattr(old, "dtype") for old, new in zip(first, carry, strict=True)
    ):
        first = tuple([_beside(new, old) for old, new in zip(first, carry, strict=True)])
        carry, model = trip(first, rows)
    ys = [_rows_for(y, count) for y in trees.leaves(model)]
    if not count:
        return _result(init, first), _tree_of(model, tuple(ys))
    row_shapes = _shapes(trees.leaves(model))

    def store(place: int, y: Any) -> None:
        for i, row in enumerate(_flattened("scan: y", model, y, row_shapes)):
            # A branch may have given the first trip a narrower dtype, as with a plain 0.
            if (dtype := np.result_type(ys[i], row)) != ys[i].dtype:
                ys[i] = ys[i].astype(dtype)
            ys[i][place] = row

    store(start, model)
    for place in range(count - 2, -1, -1) if reverse else range(1, count):
        carry, y = trip(carry, rows_at(place))
        store(place, y)
    return _result(init, carry), _tree_of(model, tuple(ys))


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    *,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Runs `carry, y = f(carry, x)` for each row `x` of `xs`, and gives the last carry and the stacked `y`s.

    Args:
        f: The body. The carry, `x` and `y` may each be an array, a number, None or a container of those.
        init: The first carry. Each later one has the same containers and shapes.
        xs: What to scan along its first axis.
        length: The number of trips, which is needed without `xs`.
        reverse: Whether to go from the last row to the first. Each `y` still lies at the place of its `x`.
    """
    _check_callable("scan", f=f)
    return _scan(f, init, xs, length, bool(reverse))


@jit
def _while_loop(cond: Callable[[Any], Any], body: Callable[[Any], Any], init: Any) -> Any:
    carry = tuple(trees.leaves(init))
    shapes = _shapes(carry)
    while _truth("while_loop", "the result of cond", cond(_tree_of(init, carry))):
        carry = _flattened("while_loop: the carry", init, body(_tree_of(init, carry)), shapes)
    return _result(init, carry)


def while_loop(cond: Callable[[Any], Any], body: Callable[[Any], Any], init: Any) -> Any:
    """Runs `carry = body(carry)` while `cond(carry)` holds, from `init` on, and gives the last carry."""
    _check_callable("while_loop", cond=cond, body=body)
    return _while_loop(cond, body, init)


def cond(p: Any, if_true: Callable[..., Any], if_false: Callable[..., Any], /, *operands: Any) -> Any:
    """`if_true(*operands)` if the scalar `p` holds, and otherwise `if_false(*operands)`."""
    _check_callable("cond", if_true=if_true, if_false=if_false)
    both = batching.selected(_truth("cond", "the predicate", p), if_true, if_false, operands)
    if both is not None:
        return both[0]
    return if_true(*operands) if p else if_false(*operands)
