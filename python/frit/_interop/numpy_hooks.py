"""NumPy's ufuncs and functions on frit's arrays, through `__array_ufunc__` and `__array_function__`.

What frit lacks is refused by name on a traced or differentiated array. On others, NumPy computes it instead.
"""

import functools
from typing import Any

import numpy as np

from frit import _errors
from frit._array import Array
from frit._base import checks, trees
from frit._base.types import Function
from frit._calls import dispatch
from frit._interop import numpy_arrays, numpy_table
from frit._ops import in_place, indexing, scans, views
from frit._ops.mask_selection import Selection
from frit._tracing import operands, tape
from frit._tracing.tracers import Tracer

#: Values of options that change nothing, so they pass even where frit has no such option.
_DEFAULTS: dict[str, tuple[object, ...]] = {
    "casting": ("same_kind",),
    "layout": ("C", "K", "A", "F"),  # An `order` that only places the result in memory.
    "reflect_type": ("even",),
    "wrap": (False,),
    "writeable": (False,),
    "order": ("C",),
    "where": (True,),
    "copy": (True,),
    "subok": (False, True),
}

#: With another dtype in `out`, the other functions also compute in another dtype.
_CAST_INTO_OUT = (np.clip, np.concatenate, np.stack)

_parameters = functools.lru_cache(maxsize=1024)(dispatch.parameters_of)


@functools.cache
def _our_names(parameters: str) -> dict[str, str]:
    return {item.partition("=")[0]: item.rpartition("=")[2] for item in parameters.split()}


def _call(name: str, function: Function, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Calls the function with those options that it has, and refuses any other that would matter."""
    parameters = _parameters(function)
    known = {}
    for option, value in options.items():
        if value is np._NoValue:
            continue
        if option in parameters:
            known[option] = value
        elif value is not None and not (isinstance(value, str | bool) and value in _DEFAULTS.get(option, ())):
            raise _errors.unsupported(f"{name} with the argument {option}=", "leave it out")
    leading = [
        known.pop(p.name) for p in parameters.values() if p.kind is p.POSITIONAL_ONLY and p.name in known
    ]
    return function(*args, *leading, **known)


def _lacking(name: str) -> _errors.UnsupportedError:
    return _errors.unsupported(
        f"{name} on a traced or differentiated array",
        "call it outside jit, and under grad on frit.stop_gradient(x) if a constant is meant",
    )


def _call_into(
    name: str, function: Function, args: tuple[Any, ...], options: dict[str, Any], *, casts: bool
) -> Any:
    """As `_call`, for a function whose `out` has the shape of its result."""
    out = options.pop("out", None)
    result = _call(name, function, args, options)
    if options.get("layout") == "F" and isinstance(result, Tracer):
        result._window.strides = None
    if out is None:
        return result
    if isinstance(out, tuple):
        (out,) = out
    if result.shape != out.shape:
        raise _errors.ShapeError(f"{name}: out has the shape {out.shape}, and the result {result.shape}")
    if result.dtype != out.dtype and not casts:
        raise _errors.unsupported(
            f"{name} of {result.dtype} with an out of {out.dtype}", "assign the result with out[...] ="
        )
    in_place.store(name, out, result)
    return out


def call_function(function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Does what a NumPy function does with these arguments."""
    name = f"{function.__module__}.{function.__name__}"
    if function not in numpy_table.FUNCTIONS:
        raise _lacking(name)
    ours, parameters = numpy_table.FUNCTIONS[function]
    if parameters == "*":
        return _call_into(name, ours, args, dict(kwargs), casts=False)
    renamed = _our_names(parameters)
    options = dict(zip(renamed.values(), args, strict=False))
    options.update((renamed.get(option, option), value) for option, value in kwargs.items())
    if len(options) < len(args) + len(kwargs):
        raise _errors.TypeError(f"{name}: too many arguments, or one given twice")
    return _call_into(name, ours, (), options, casts=function in _CAST_INTO_OUT)


def _for_outer(name: str, a: Any, b: Any) -> tuple[Any, Any]:
    left, right = views.as_array(name, a), views.as_array(name, b)
    return left.reshape(left.shape + (1,) * right.ndim), right


def _call_ufunc(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    name = f"the ufunc {ufunc.__name__}" + ("" if method == "__call__" else f".{method}")
    if method == "reduce" and ufunc in numpy_table.REDUCERS:
        axis = 0 if operands.shape_of(inputs[0]) else None
        return _call_into(name, numpy_table.REDUCERS[ufunc], inputs, {"axis": axis, **kwargs}, casts=False)
    if method == "accumulate" and (ufunc in scans.COMBINING or ufunc in scans.SKIPPING_NAN):
        return _call_into(name, scans.accumulate, (ufunc, *inputs), dict(kwargs), casts=False)
    if method == "reduceat" and ufunc in scans.COMBINING:
        return _call_into(name, scans.reduceat, (ufunc, *inputs), dict(kwargs), casts=False)
    function = numpy_table.for_ufunc(ufunc)
    if method == "at" and function is not None:
        return indexing.at(ufunc, *inputs)
    if function is None or method not in ("__call__", "outer"):
        raise _lacking(name)
    if method == "outer":
        inputs = _for_outer(name, *inputs)
    options = dict(kwargs)
    if "out" not in options or ufunc.nout > 1:
        if options.get("where", True) is not True:
            raise _errors.unsupported(f"{name} with where= and no out=", "pass out=, or use np.where")
        return _call(name, function, inputs, options)
    (out,), where = options.pop("out"), options.pop("where", True)
    numpy_arrays.store_where(ufunc.__name__, out, _call(name, function, inputs, options), where)
    return out


def _or_in_numpy(ours: Function, theirs: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    try:
        return ours(args, kwargs)
    except _errors.UnsupportedError:
        leaves = [node for _, node in trees.walk((args, kwargs))]
        is_followed = any(isinstance(leaf, Tracer | Selection) or tape.is_live(leaf) for leaf in leaves)
        if is_followed or not any(isinstance(x, Array) for x in leaves):
            raise
        if devices := {x.device for x in leaves if isinstance(x, Array)} - {checks.CPU}:
            raise _errors.unsupported(
                f"this call of {theirs.__name__} with an array on {min(devices)}",
                'NumPy can compute it on x.to_device("cpu")',
            ) from None

    def in_numpy(_path: str, leaf: Any) -> Any:
        return operands.memory_of(leaf) if isinstance(leaf, Array) else leaf

    args, kwargs = trees.map_leaves(in_numpy, (args, kwargs))
    return theirs(*args, **kwargs)


def array_function(function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return _or_in_numpy(functools.partial(call_function, function), function, args, kwargs)


def array_ufunc(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return _or_in_numpy(functools.partial(_call_ufunc, ufunc, method), getattr(ufunc, method), inputs, kwargs)
