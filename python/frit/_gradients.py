"""`grad`, `value_and_grad`, `vjp` and `stop_gradient`.

Under `jit` a gradient is more nodes of the graph. Elsewhere the function runs eagerly and is recorded.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from frit import _core, _errors
from frit._array import Array
from frit._base import any_arrays, checks, dtypes, parameters, strided
from frit._base.trees import children, leaves, map_leaves
from frit._base.types import ArrayLike, ArrayResult
from frit._calls import dispatch, handlers
from frit._calls.eager import operation
from frit._ops.conversion import asarray, astype
from frit._ops.creation import zeros
from frit._ops.elementwise import add, logical_or
from frit._tracing import operands, tape, trace
from frit._tracing.cotangents import Cotangent
from frit._tracing.tracers import Role, Tracer

#: What a pullback's errors call its argument, and the value that this has to match.
OF_COTANGENTS = "the cotangent", "the result"


def _is_number_or_array(x: Any) -> bool:
    return isinstance(x, int | float | np.generic) or any_arrays.is_array(x)


def _map(replace: Callable[[str, Any], Any], tree: Any, path: str = "") -> Any:
    """As `map_leaves`, but None stays None."""
    return map_leaves(lambda place, leaf: None if leaf is None else replace(place, leaf), tree, path)


def as_floats(op: str, path: str, leaf: Any) -> Array:
    if not _is_number_or_array(leaf):
        raise _errors.TypeError(f"{op}: {path} is a {type(leaf).__name__}, and not an array or a float")
    array = asarray(leaf)
    if array.dtype not in dtypes.FLOATS:
        raise _errors.TypeError(
            f"{op}: {path} has the dtype {array.dtype}, and only floats have gradients; convert it with "
            "astype, write 2.0 for 2, or keep it out of what is differentiated"
        )
    return array


def _add_cotangents(a: Cotangent, b: Cotangent) -> Cotangent:
    is_narrow = a.value.dtype.itemsize == b.value.dtype.itemsize == 2
    mask = None if a.mask is None or b.mask is None else logical_or(a.mask, b.mask)
    return Cotangent(add(a.value, b.value, dtype=dtypes.float32 if is_narrow else None), mask)


class _InGraph:
    """One differentiation under `jit`. Here and in `_OnTape`, a gradient that nothing reaches is None."""

    def variable(self, x: Array) -> Array:
        return Tracer(_core.alias(operands.value("grad", x)), Role.BORROWED if x.shape else Role.SCALAR)

    def hold(self, x: Array) -> Array:
        return Tracer(operands.value("grad", x))

    def close(self) -> None:
        pass

    def has_rule(self) -> bool:
        return _core.has_rule(trace.current().graph)

    def gradients(self, outputs: list[Array], cotangents: list[Array], variables: list[Array]) -> list[Any]:
        seeds = [Cotangent(x).in_graph() for x in cotangents]
        ends, starts = ([operands.value("vjp", x) for x in arrays] for arrays in (outputs, variables))
        return [None if x is None else Tracer(x.value) for x in _core.pull_back(ends, seeds, starts, False)]

    def export(self, x: Any, *, copy: bool = False) -> Any:
        return x


class _OnTape:
    """One differentiation in eager mode."""

    def __init__(self, op: str, arguments: list[Any]) -> None:
        self._op = op
        self._returns_numpy = all(dispatch.is_numpy(x) or not any_arrays.is_array(x) for x in arguments)
        self._scope = tape.Scope(arguments)

    def variable(self, x: Array) -> Array:
        """The tape relies on memory that never changes, and the caller's may."""
        return tape.variable(self._scope, x if tape.is_live(x) else handlers.private_copy(x._data))

    def hold(self, x: Array) -> Array:
        return tape.as_now(x)

    def close(self) -> None:
        self._scope.is_open, self._scope.arguments = False, ()

    def has_rule(self) -> bool:
        return self._scope.has_rule

    def gradients(self, outputs: list[Array], cotangents: list[Array], variables: list[Array]) -> list[Any]:
        starts = [
            (output._origin, Cotangent(cotangent))
            for output, cotangent in zip(outputs, cotangents, strict=True)
            if isinstance(output, tape.Recorded) and self._scope in output._origin.step.scopes
        ]
        if self._scope.leak and len(starts) < len(outputs):
            raise self._scope.leak.error()
        if not starts and self._scope.has_read:
            raise _errors.TraceError.at_user_line(
                f"{self._op}: the result depends on the arguments only through item() or "
                "tolist(), so its gradient would be zero. Compute it with frit's functions, or take "
                "frit.stop_gradient(x) before converting if zero is meant."
            )
        totals = tape.walk_back(self._scope, starts, _add_cotangents)
        given = set(map(id, cotangents))

        def gradient(x: Array) -> Any:
            total = totals.get(x._origin.step)
            if total is None:
                return None
            return astype(total.value, x.dtype, copy=id(total.value) in given)

        return list(map(gradient, variables))

    def export(self, x: Any, *, copy: bool = False) -> Any:
        """A value as the caller gets it, which an outer differentiation may still be recording."""
        if not isinstance(x, Array) or isinstance(x, Tracer) or tape.is_live(x):
            return x
        data = strided.copy(x._data) if copy else x._data
        if not self._returns_numpy or not isinstance(data, np.ndarray):
            return Array._over(data)
        return data if data.ndim else data[()]


class _Differentiation:
    """Runs a function once, and keeps what its gradients need."""

    def __init__(self, op: str, arguments: Sequence[Any], words: tuple[str, str] = OF_COTANGENTS) -> None:
        self._op = op
        self._given, self._model = words
        given = [leaf for argument in arguments for leaf in leaves(argument)]
        self.mode = _InGraph() if trace.is_tracing() else _OnTape(op, given)
        #: The containers of the differentiated arguments, in which a parameter's `Leaf` holds its variable.
        self._arguments: list[Any] = []
        self._result: Any = None

    def run(
        self,
        function: Callable[..., Any],
        args: Sequence[Any],
        places: Sequence[int],
        *,
        copies: bool = False,
    ) -> tuple[Any, Any]:
        """Calls a function that returns a result and other data, with variables at the given positions."""

        def variable(_path: str, leaf: parameters.Leaf) -> Any:
            if leaf.is_setting:
                return leaf.value
            array = self.mode.variable(as_floats(self._op, leaf.path, leaf.value))
            leaf.value = self.mode.hold(array)
            return array

        def output(path: str, leaf: Any) -> Array:
            # A branch may well return a plain 0.
            return as_floats(self._op, path, float(leaf) if type(leaf) is int else leaf)

        traced = list(args)
        try:
            for position in places:
                self._arguments.append(parameters.sorted_out(args[position], f"argument {position}"))
                traced[position] = map_leaves(variable, self._arguments[-1])
            result, other = function(*traced)
            result = _map(output, result, "the result")
            self._result = _map(lambda _, x: self.mode.hold(x), result)
        finally:
            self.mode.close()
        exported = _map(lambda _, x: self.mode.export(x, copy=copies), result)
        return exported, _map(lambda _, x: self.mode.export(x), other)

    def _cotangent(self, path: str, output: Array, cotangent: Any) -> Array:
        is_number = type(cotangent) in (int, float)
        array = as_floats(self._op, path, output.dtype.type(cotangent) if is_number else cotangent)
        if array.shape != output.shape:
            raise _errors.ShapeError(
                f"{self._op}: {path} has the shape {array.shape}, but {self._model} there has {output.shape}"
            )
        return array.to_device(output.device)

    def _cotangents(self, result: Any, cotangent: Any, path: str) -> list[Array]:
        """The checked cotangent of each leaf of the result. Containers are matched by their keys."""
        outputs, given = children(result), children(cotangent)
        if outputs is None:
            return [] if result is None else [self._cotangent(path, result, cotangent)]
        if given is None or given.keys() != outputs.keys():
            raise _errors.TypeError(
                f"{self._op}: {path} must be a {type(result).__name__} with the entries {list(outputs)}, "
                f"as {self._model} is"
            )
        return [x for key in outputs for x in self._cotangents(outputs[key], given[key], f"{path}[{key!r}]")]

    def pull_back(self, cotangent: Any, /) -> tuple[Any, ...]:
        """The gradient of each argument, given a cotangent with the containers and shapes of the result."""
        cotangents = self._cotangents(self._result, cotangent, self._given)
        variables = [x.value for tree in self._arguments for x in leaves(tree) if not x.is_setting]
        gradients = iter(self.mode.gradients(leaves(self._result), cotangents, variables))

        def gradient(_path: str, leaf: parameters.Leaf) -> Any:
            return None if leaf.is_setting else self._finished(leaf, next(gradients))

        return tuple(map_leaves(gradient, tree) for tree in self._arguments)

    def _finished(self, leaf: parameters.Leaf, gradient: Any) -> Any:
        """`gradient` is None if the result does not depend on the leaf."""
        if gradient is None:
            gradient = zeros(leaf.value.shape, leaf.value.dtype, device=leaf.value.device)
        elif leaf.is_derived:
            raise _errors.unsupported(
                f"{self._op}: a result that depends on {leaf.path}, which may have been computed from other "
                "fields before the call,",
                "make it a property if it is derived, or a field of __init__ if it is a parameter",
            )
        return self.mode.export(gradient)


def check_callable(op: str, fn: Any) -> None:
    if not callable(fn):
        raise _errors.TypeError(f"{op}: expected a function, not {fn!r}")


def linearised(
    op: str, words: tuple[str, str], fn: Callable[..., Any], /, *args: Any
) -> tuple[Any, Any, Any, bool]:
    """`vjp` for a function that returns `(result, aux)`. See `OF_COTANGENTS` for `words`.

    Gives the result, the pullback, `aux`, and whether the pullback may go through a custom rule.
    """
    differentiation = _Differentiation(op, args, words)
    result, aux = differentiation.run(fn, args, range(len(args)), copies=True)
    return result, differentiation.pull_back, aux, differentiation.mode.has_rule()


def vjp(fn: Callable[..., Any], /, *args: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """`fn(*args)`, and a function from a cotangent of that result to a tuple with each argument's gradient.

    The pullback may be called any number of times, and later writes to arrays do not change its answer.
    """
    check_callable("vjp", fn)
    return linearised("vjp", OF_COTANGENTS, lambda *xs: (fn(*xs), None), *args)[:2]


def positions(op: str, argnums: int | Sequence[int], count: int) -> list[int]:
    """The checked `argnums` of a call with this many positional arguments, counted from the front."""
    argnums = checks.as_ints(op, "argnums", argnums)
    if not all(-count <= number < count for number in argnums):
        raise _errors.TypeError(
            f"{op}: argnums is {argnums}, but the call has {count} positional arguments; pass what is to be "
            "differentiated by position"
        )
    places = [number % count for number in argnums]
    if len(set(places)) < len(places):
        raise _errors.ValueError(f"{op}: an argument is repeated in argnums={argnums}")
    return places


def _check_scalar(op: str, result: Any) -> None:
    if result is None or children(result) is not None:
        raise _errors.TypeError(
            f"{op}: the function must return a scalar, not a {type(result).__name__}; pass has_aux=True if "
            "it returns (scalar, other data), or use vjp"
        )
    if shape := tuple(getattr(result, "shape", ())):
        raise _errors.TypeError(
            f"{op}: the function must return a scalar, not an array of shape {shape}; sum it, or use vjp"
        )


def _differentiated(
    op: str, fn: Callable[..., Any], argnums: int | Sequence[int], has_aux: bool, *, with_value: bool
) -> Callable[..., Any]:
    check_callable(op, fn)
    numbers = checks.as_ints(op, "argnums", argnums)

    # A jitted function's attributes, such as `explain`, do not describe its gradient.
    @functools.wraps(fn, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        def loss_and_aux(*xs: Any) -> tuple[Any, Any]:
            result = fn(*xs, **kwargs)
            if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
                raise _errors.TypeError(
                    f"{op}: with has_aux=True the function must return (scalar, other data)"
                )
            loss, aux = result if has_aux else (result, None)
            _check_scalar(op, loss)
            return loss, aux

        differentiation = _Differentiation(op, [*args, *kwargs.values()])
        value, aux = differentiation.run(loss_and_aux, args, positions(op, numbers, len(args)))
        gradients = differentiation.pull_back(1.0)
        gradient = gradients if isinstance(argnums, Sequence) else gradients[0]
        if with_value:
            return (value, aux) if has_aux else value, gradient
        return (gradient, aux) if has_aux else gradient

    return differentiated


def grad(
    fn: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """The gradient of a function that returns a float scalar.

    Args:
        fn: The function.
        argnums: The position of the argument to differentiate. A sequence gives a tuple of gradients. Each
            has the containers, shapes and dtypes of its argument.
        has_aux: Whether `fn` returns `(scalar, aux)`. The new function then returns `(gradient, aux)`.
    """
    return _differentiated("grad", fn, argnums, has_aux, with_value=False)


def value_and_grad(
    fn: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """As `grad`, but the new function returns `(value, gradient)`, or `((value, aux), gradient)`."""
    return _differentiated("value_and_grad", fn, argnums, has_aux, with_value=True)


@operation
def _stopped(x: ArrayLike, /) -> ArrayResult:
    return Tracer(_core.stop_gradient(operands.value("stop_gradient", x)))


def stop_gradient(x: Any, /) -> Any:
    """A copy of an array, or of a container of arrays, that every differentiation takes for a constant."""
    return _map(lambda _, leaf: _stopped(leaf) if hasattr(leaf, "dtype") else leaf, x)
