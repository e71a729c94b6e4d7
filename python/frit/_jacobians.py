"""`jvp`, `jacobian` and `hessian`, from pullbacks and `vmap`. The recorder follows this code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from frit import _errors, _gradients
from frit._base import trees
from frit._jit.jitted import jit
from frit._vmap import vmap

#: Forward mode goes through the function once more, so it pays with this many results for each parameter.
_RESULTS_FOR_FORWARD_MODE = 2


def _map(replace: Callable[[int, Any], Any], tree: Any) -> Any:
    """A copy with `replace(place, leaf)` for each leaf but None, where `place` is among `trees.leaves`."""
    places = list(range(len(trees.leaves(tree))))[::-1]
    return trees.map_leaves(lambda _, x: None if x is None else replace(places.pop(), x), tree)


def _with_aux(op: str, result: Any, has_aux: bool) -> tuple[Any, Any]:
    if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
        raise _errors.TypeError(f"{op}: with has_aux=True the function must return (result, other data)")
    return (result[0], result[1]) if has_aux else (result, None)


def _transposed(op: str, pullback: Any, result: Any) -> tuple[Any, Any]:
    """A tree like the gradients, and the function from tangents like those to the result's.

    A pullback multiplies by the transposed Jacobian, so its own pullback multiplies by the Jacobian.
    """
    zeros = _map(lambda _, y: np.zeros_like(y), result)
    words = "tangents", "the primal"
    gradients, pushforward, _, _ = _gradients.linearised(op, words, lambda g: (pullback(g), None), zeros)
    return gradients, lambda tangents: pushforward(tangents)[0]


def jvp(
    fn: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any], *, has_aux: bool = False
) -> tuple[Any, ...]:
    """`fn(*primals)`, and its derivative in the direction of the `tangents`.

    Args:
        fn: The function.
        primals: A tuple or a list with its arguments.
        tangents: One with the same containers and shapes.
        has_aux: Whether `fn` returns `(result, aux)`. This then gives `(result, derivative, aux)`.
    """
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise _errors.TypeError(
            "jvp: primals and tangents are tuples or lists, with an entry for each argument"
        )
    if not callable(fn):
        raise _errors.TypeError(f"jvp: expected a function, not {fn!r}")
    result, pullback, aux, _ = _gradients.linearised(
        "jvp", _gradients.OF_COTANGENTS, lambda *xs: _with_aux("jvp", fn(*xs), has_aux), *primals
    )
    derivative = _transposed("jvp", pullback, result)[1](tangents)
    return (result, derivative, aux) if has_aux else (result, derivative)


def _on_basis(linear: Callable[[Any], Any], model: Any, place: int) -> Any:
    """`linear` of each tree like the model that is all zeros but for a 1 in one leaf, along its axes."""
    leaf = trees.leaves(model)[place]

    def on_element(index: Any) -> Any:
        one = (np.arange(leaf.size) == index).astype(leaf.dtype).reshape(leaf.shape)
        return linear(_map(lambda other, x: one if other == place else np.zeros_like(x), model))

    if not leaf.ndim:
        return on_element(0)
    return _map(lambda _, x: x.reshape(leaf.shape + x.shape[1:]), vmap(on_element)(np.arange(leaf.size)))


def _by_columns(op: str, pullback: Any, result: Any, finish: Callable[[Any], Any]) -> Any:
    gradients, pushforward = _transposed(op, pullback, result)
    columns = [
        trees.leaves(_on_basis(pushforward, gradients, i)) for i in range(len(trees.leaves(gradients)))
    ]

    def block(part: Any, x: Any) -> Any:
        return np.transpose(part, (*range(x.ndim, part.ndim), *range(x.ndim))).astype(x.dtype)

    return _map(lambda j, _: finish(_map(lambda i, x: block(columns[i][j], x), gradients)), result)


def _size(tree: Any) -> Any:
    return sum([getattr(x, "size", 1) for x in trees.leaves(tree)])


def _jacobian(
    op: str, fn: Callable[..., Any], argnums: int | Sequence[int], has_aux: bool
) -> Callable[..., Any]:
    if not callable(fn):
        raise _errors.TypeError(f"{op}: expected a function, not {fn!r}")

    def for_argnums(blocks: tuple[Any, ...]) -> Any:
        return blocks if isinstance(argnums, tuple | list | range) else blocks[0]

    def derivatives(*args: Any, **kwargs: Any) -> Any:
        places = _gradients.positions(op, argnums, len(args))

        def of_variables(*variables: Any) -> tuple[Any, Any]:
            given = [variables[places.index(i)] if i in places else x for i, x in enumerate(args)]
            return _with_aux(op, fn(*given, **kwargs), has_aux)

        chosen = [args[place] for place in places]
        result, pullback, aux, has_rule = _gradients.linearised(
            op, _gradients.OF_COTANGENTS, of_variables, *chosen
        )
        # A custom rule need not be linear, and then it has no transpose.
        if not has_rule and _size(result) >= _RESULTS_FOR_FORWARD_MODE * _size(chosen):
            blocks = _by_columns(op, pullback, result, for_argnums)
        else:
            blocks = _map(lambda place, _: for_argnums(_on_basis(pullback, result, place)), result)
        return (blocks, aux) if has_aux else blocks

    return jit(derivatives)


def jacobian(
    fn: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """A jitted function that gives the derivative of each element of the result by each of an argument.

    For a result `y` and an argument `x`, that has the shape `y.shape + x.shape`. With containers, each leaf
    of the result becomes a container like the argument. `argnums` and `has_aux` are as for `grad`.
    """
    return _jacobian("jacobian", fn, argnums, has_aux)


def hessian(
    fn: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """The `jacobian` of the `jacobian`. For a scalar function of `x`, its shape is `x.shape + x.shape`."""
    return _jacobian("hessian", _jacobian("hessian", fn, argnums, has_aux), argnums, has_aux)
