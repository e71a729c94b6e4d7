"""`custom_vjp`, and what its calls do in eager mode. `_recording/custom_rules.py` puts them into a graph."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from frit import _errors
from frit._array import Array
from frit._base import any_arrays, checks, dtypes, trees
from frit._calls import handlers
from frit._gradients import as_floats, check_callable
from frit._ops.conversion import asarray, astype
from frit._ops.creation import zeros
from frit._tracing import operands, tape
from frit._tracing.cotangents import Cotangent
from frit._tracing.tape import Origin, Recorded, Step

_OP = "custom_vjp"


class CustomVjp:
    """A function with a gradient rule of its own."""

    def __init__(
        self, fn: Callable[..., Any], nondiff_argnums: tuple[int, ...], fwd: Any = None, bwd: Any = None
    ) -> None:
        functools.update_wrapper(self, fn, updated=())
        self._fn, self._nondiff_argnums, self._fwd, self._bwd = fn, nondiff_argnums, fwd, bwd

    def defvjp(self, fwd: Callable[..., Any], bwd: Callable[..., Any]) -> None:
        """Sets the rule.

        Args:
            fwd: Runs in place of the function under differentiation, and returns `(result, residuals)`.
            bwd: Takes the arguments of `nondiff_argnums`, the residuals and the result's cotangent. It
                returns a tuple with the gradient of each other argument, in which None stands for zeros.
        """
        check_callable("defvjp", fwd)
        check_callable("defvjp", bwd)
        self._fwd, self._bwd = fwd, bwd

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._fwd is None:
            raise _errors.TypeError(f"{_OP}: the function has no rule yet; give it one with defvjp(fwd, bwd)")
        args = _by_position(self._fn, args, kwargs)
        places = differentiable_places(self._nondiff_argnums, len(args))
        if not any(map(tape.is_live, trees.leaves([args[place] for place in places]))):
            if any(tape.is_live(args[place]) for place in self._nondiff_argnums):
                raise _captured_error()
            return self._fn(*args)
        return _on_tape(self._fwd, self._bwd, args, places)


def custom_vjp(fn: Callable[..., Any], nondiff_argnums: Sequence[int] = ()) -> CustomVjp:
    """A function that does what `fn` does, and whose gradient its method `defvjp(fwd, bwd)` defines.

    Args:
        fn: The function.
        nondiff_argnums: The positions of the arguments that have no gradient, such as functions and options.
    """
    check_callable(_OP, fn)
    return CustomVjp(fn, checked_argnums(nondiff_argnums))


def checked_argnums(nondiff_argnums: Any) -> tuple[int, ...]:
    return tuple(checks.as_ints(_OP, "nondiff_argnums", nondiff_argnums))


def has_plain_parameters(code: types.CodeType) -> bool:
    """Whether the rule gets each parameter by position, with the defaults filled in."""
    return not code.co_kwonlyargcount and not code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)


def _by_position(fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
    if type(fn) is types.FunctionType and has_plain_parameters(fn.__code__):
        if not kwargs and len(args) == fn.__code__.co_argcount:
            return args
        bound = inspect.signature(fn, follow_wrapped=False).bind(*args, **kwargs)
        bound.apply_defaults()
        return bound.args
    if kwargs:
        raise _errors.TypeError(f"{_OP}: pass {', '.join(kwargs)} by position, as the rule takes them")
    return args


def differentiable_places(nondiff_argnums: tuple[int, ...], count: int) -> list[int]:
    if not all(0 <= place < count for place in nondiff_argnums):
        raise _errors.TypeError(
            f"{_OP}: nondiff_argnums is {nondiff_argnums}, but the call has {count} arguments"
        )
    return [place for place in range(count) if place not in nondiff_argnums]


def _captured_error() -> _errors.TypeError:
    return _errors.TypeError(
        f"{_OP}: the function reads a value that is being differentiated, and that its rule has no gradient "
        "for; pass it as an argument that is not among nondiff_argnums, or take its stop_gradient"
    )


def is_float(leaf: Any) -> bool:
    return type(leaf) is float or (hasattr(leaf, "dtype") and leaf.dtype in dtypes.FLOATS)


def _matched(is_variable: Callable[[Any], bool], argument: Any, gradient: Any, path: str) -> list[Any]:
    expected, given = trees.children(argument), trees.children(gradient)
    if gradient is None or not any(map(is_variable, trees.leaves(argument))):
        return [None for leaf in trees.leaves(argument) if is_variable(leaf)]
    if expected is None:
        array = as_floats(_OP, path, float(gradient) if type(gradient) is int else gradient)
        if array.shape != argument.shape:
            raise _errors.ShapeError(
                f"{_OP}: {path} has the shape {array.shape}, but the argument there has {argument.shape}"
            )
        return [astype(array, argument.dtype)]
    if given is None or given.keys() != expected.keys():
        raise _errors.TypeError(
            f"{_OP}: {path} must be a {type(argument).__name__} with the entries {list(expected)}, as the "
            "argument is"
        )
    return [
        x for key in expected for x in _matched(is_variable, expected[key], given[key], f"{path}[{key!r}]")
    ]


def checked_gradients(is_variable: Callable[[Any], bool], arguments: list[Any], returned: Any) -> list[Any]:
    """From what `bwd` has returned, a new array or None for each leaf of the arguments that is a variable."""
    if not isinstance(returned, tuple | list) or len(returned) != len(arguments):
        raise _errors.TypeError(
            f"{_OP}: bwd must return a tuple of length {len(arguments)}, with a gradient for each argument "
            "that is not among nondiff_argnums"
        )
    return _matched(is_variable, arguments, returned, "the result of bwd")


def _for_user(x: Any) -> Any:
    """An array that nothing records any more becomes NumPy's if it can, so that a rule may call anything."""
    if not isinstance(x, Recorded) or tape.is_live(x):
        return x
    if not isinstance(x._data, np.ndarray):
        return Array._over(x._data)
    view = x._data.view()
    view.flags.writeable = False
    return view if view.ndim else view[()]


def _kept(_path: str, x: Any) -> Any:
    """A residual that no later write can change."""
    if tape.is_live(x):
        return tape.as_now(x)
    if not any_arrays.is_array(x) or isinstance(x, np.generic):
        return x
    return (
        x.copy(order="K") if isinstance(x, np.ndarray) else handlers.private_copy(operands.to_memory(_OP, x))
    )


def _check_reads_only(entries: set[Step], results: list[Any]) -> None:
    """Raises if a result depends on a variable other than through these steps."""
    start = min(step.time for step in entries)
    seen, pending = set(entries), [x._origin.step for x in results if tape.is_live(x)]
    while pending:
        step = pending.pop()
        if step not in seen and any(scope.is_open for scope in step.scopes):
            if step.time < start:
                raise _captured_error()
            seen.add(step)
            pending += [source.step for source in step.sources]


def _on_tape(fwd: Any, bwd: Any, args: tuple[Any, ...], places: list[int]) -> Any:
    """The innermost differentiation sees one step. Those around it also see the ops of `fwd` and `bwd`."""
    now = lambda _, x: tape.as_now(x) if tape.is_live(x) else x  # noqa: E731
    arguments = [trees.map_leaves(now, args[place]) for place in places]
    live = [x for x in trees.leaves(arguments) if tape.is_live(x)]
    scopes = frozenset(scope for x in live for scope in tape.open_scopes(x))
    innermost = max(scopes, key=lambda scope: scope.time)
    entries: set[Step] = set()

    def enter(_path: str, x: Any) -> Any:
        if not tape.is_live(x):
            return x
        step = Step(frozenset(tape.open_scopes(x)) - {innermost}, [x._origin], lambda given, _: given)
        entries.add(step)
        return _for_user(Recorded.of(x._data, Origin(step, owns_memory=False)))

    pair = fwd(*(trees.map_leaves(enter, x) if place in places else x for place, x in enumerate(args)))
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise _errors.TypeError(f"{_OP}: fwd must return a pair (result, residuals)")
    _check_reads_only(entries, trees.leaves(pair[0]))
    residuals = trees.map_leaves(_kept, pair[1])
    result = trees.map_leaves(
        lambda _, x: handlers.private_copy(asarray(x)._data) if is_float(x) else x, pair[0]
    )
    settings = [x for place, x in enumerate(args) if place not in places]

    def pull_back(cotangents: list[Any], wanted: tuple[int, ...]) -> list[Any]:
        if all(x is None or (x.mask is not None and not x.mask.any()) for x in cotangents):
            return [None] * len(live)
        rest = iter(cotangents)

        def cotangent(_path: str, y: Any) -> Any:
            if not is_float(y):
                return None
            given = next(rest)
            own = zeros(y.shape, y.dtype, device=y.device) if given is None else astype(given.value, y.dtype)
            return own if tape.is_live(own) or not isinstance(own._data, np.ndarray) else own._data[()]

        returned = bwd(
            *settings,
            trees.map_leaves(lambda _, x: _for_user(x), residuals),
            trees.map_leaves(cotangent, result),
        )
        gradients = checked_gradients(lambda leaf: any(leaf is x for x in live), arguments, returned)
        return [
            Cotangent(gradient.to_device(x.device)) if want and gradient is not None else None
            for gradient, x, want in zip(gradients, live, wanted, strict=True)
        ]

    count = sum(map(is_float, trees.leaves(result)))
    doubts = tape.doubts(scopes, live, has_other_floats=True)
    step, indices = Step(scopes, [x._origin for x in live], pull_back, count, doubts), iter(range(count))
    for scope in scopes:
        scope.has_rule = True
    return trees.map_leaves(
        lambda _, y: Recorded.of(y._data, Origin(step, next(indices))) if is_float(y) else y, result
    )
