"""NumPy's ufuncs and functions on frit's arrays, through `__array_ufunc__` and `__array_function__`.

What frit lacks is refused by name on a traced or differentiated array. On others, NumPy computes it instead.
"""

import functools
from typing import Any

import numpy as np

from frit import _errors
from frit._array import Array
from frit._base import any_arrays, checks, trees
from frit._base.types import DType, Function
from frit._calls import dispatch
from frit._interop import numpy_arrays, numpy_table
from frit._ops import conversion, elementwise, in_place, indexing, runs, scans, views
from frit._ops.mask_selection import Selection
from frit._tracing import operands, tape, trace
from frit._tracing.tracers import Masked, Tracer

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
_CAST_INTO_OUT = (np.concatenate, np.stack)

_OTHER_BYTE_ORDER = np.dtype(np.int16).newbyteorder().byteorder

_PLAIN = np.ndarray.__array_ufunc__
_parameters = functools.lru_cache(maxsize=1024)(dispatch.parameters_of)


@functools.cache
def _our_names(parameters: str) -> dict[str, str]:
    return {item.partition("=")[0]: item.rpartition("=")[2] for item in parameters.split()}


def _is_swapped(dtype: str | DType) -> bool:
    return dtype.startswith(_OTHER_BYTE_ORDER) if isinstance(dtype, str) else not dtype.isnative


def _call(name: str, function: Function, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Calls the function with those options that it has, and refuses any other that would matter."""
    parameters = _parameters(function)
    known = {}
    for option, value in options.items():
        if value is np._NoValue:
            continue
        if option == "dtype" and isinstance(value, str | np.dtype) and _is_swapped(value):
            raise _errors.unsupported(f"{name} with the byte-swapped dtype {value}", "use the native one")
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
        f"{name} on an array that is being compiled or differentiated",
        "no gradient can pass through it, so call it on frit.stop_gradient(x) if a constant is meant",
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
    if out is ...:
        return views.as_ndarray(name, result)
    if isinstance(out, tuple):
        (out,) = out
    if result.shape != out.shape:
        raise _errors.ShapeError(f"{name}: out has the shape {out.shape}, and the result {result.shape}")
    if result.dtype != out.dtype and not casts:
        raise _errors.unsupported(
            f"{name} of {result.dtype} with an out of {out.dtype}", "assign the result with out[...] ="
        )
    (in_place.store_indexed if name == "numpy.take" else in_place.store)(name, out, result)
    return out


def _call_elementwise(name: str, function: Function, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """As `_call`, with the `out=` and `where=` of a ufunc."""
    out, where = options.pop("out", None), options.pop("where", True)
    (out,) = out if isinstance(out, tuple) else (out,)
    if out is None or out is ...:
        if where is not True:
            raise _errors.unsupported(f"{name} with where= and no out=", "pass out=, or use np.where")
        result = _call(name, function, args, options)
        return result if out is None else views.as_ndarray(name, result)
    if where is not True and function is elementwise.numpy_power:
        function, args = elementwise.power_where, (numpy_arrays.as_mask(name, where), *args)
    numpy_arrays.store_where(name, out, _call(name, function, args, options), where)
    return out


def _drop_axis_of_scalar(array: Any, options: dict[str, Any]) -> None:
    axis = options.get("axis")
    if type(axis) is int and axis in (0, -1) and getattr(array, "shape", None) == ():
        options["axis"] = None


def _call_from_table(function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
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
    if function in numpy_table.TAKE_AXIS_OF_SCALARS:
        _drop_axis_of_scalar(options.get("a", options.get("x")), options)
    if function in numpy_table.END_IN_UFUNC:
        return _call_elementwise(name, ours, (), options)
    return _call_into(name, ours, (), options, casts=function in _CAST_INTO_OUT)


def call_function(function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Does what a NumPy function does with these arguments."""
    result = _call_from_table(function, args, kwargs)
    is_scalar = function in numpy_table.GIVE_SCALARS and isinstance(result, Tracer) and not result.shape
    return result[()] if is_scalar and not _is_among(result, (args[1:], kwargs.get("out"))) else result


def _is_among(x: Array, arguments: Any) -> bool:
    return any(node is x for _, node in trees.walk(arguments))


def _for_outer(name: str, a: Any, b: Any) -> tuple[Any, Any]:
    left, right = views.as_array(name, a), views.as_array(name, b)
    return left.reshape(left.shape + (1,) * right.ndim), right


def _call_ufunc(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    name = f"the ufunc {ufunc.__name__}" + ("" if method == "__call__" else f".{method}")
    if method == "reduce" and ufunc in numpy_table.REDUCERS:
        options = {"axis": 0, **kwargs}
        _drop_axis_of_scalar(views.as_array(name, inputs[0]), options)
        return _call_into(name, numpy_table.REDUCERS[ufunc], inputs, options, casts=False)
    if method == "accumulate" and (ufunc in scans.COMBINING or ufunc in scans.SKIPPING_NAN):
        return _call_into(name, scans.accumulate, (ufunc, *inputs), dict(kwargs), casts=False)
    if method == "reduceat" and ufunc in scans.COMBINING:
        return _call_into(name, runs.reduceat, (ufunc, *inputs), dict(kwargs), casts=False)
    function = numpy_table.for_ufunc(ufunc)
    if method == "at" and function is not None:
        return indexing.at(ufunc, *inputs)
    if function is None or method not in ("__call__", "outer"):
        raise _lacking(name)
    if method == "outer":
        inputs = _for_outer(name, *inputs)
    if ufunc.nout > 1:
        return _call(name, function, inputs, kwargs)
    if ufunc.signature:
        return _call_into(name, function, inputs, dict(kwargs), casts=True)
    return _call_elementwise(name, function, inputs, dict(kwargs))


def _in_numpy(refusal: Exception, theirs: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Lets NumPy compute on the memory of the arrays, or raises the refusal if it cannot."""
    leaves = [node for _, node in trees.walk((args, kwargs))]
    is_followed = any(isinstance(leaf, Tracer | Selection) or tape.is_live(leaf) for leaf in leaves)
    if is_followed or not any(isinstance(x, Array) for x in leaves):
        raise refusal
    if devices := {x.device for x in leaves if isinstance(x, Array)} - {checks.CPU}:
        raise _errors.unsupported(
            f"this call of {theirs.__name__} with an array on {min(devices)}",
            'NumPy can compute it on x.to_device("cpu")',
        )

    def in_numpy(_path: str, leaf: Any) -> Any:
        return operands.memory_of(leaf) if isinstance(leaf, Array) else leaf

    args, kwargs = trees.map_leaves(in_numpy, (args, kwargs))
    return theirs(*args, **kwargs)


def _or_in_numpy(ours: Function, theirs: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    try:
        return ours(args, kwargs)
    except _errors.UnsupportedError as error:
        refusal = error
    return _in_numpy(refusal, theirs, args, kwargs)


def array_function(function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return _or_in_numpy(functools.partial(call_function, function), function, args, kwargs)


def create_like(like: Array, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """An `Array` on the device of `like`."""
    if function in numpy_table.FUNCTIONS or any(isinstance(x, Array) for _, x in trees.walk((args, kwargs))):
        result = array_function(function, args, kwargs)
    elif trace.is_tracing() and function not in numpy_table.CREATORS:
        raise _lacking(f"numpy.{function.__name__}")
    else:
        result = function(*args, **kwargs)
    if trace.is_tracing():
        return conversion.asarray(result, copy=not isinstance(result, Tracer) or None)
    return conversion.asarray(result, device=like.device)


def has_own_ufuncs(x: Any) -> bool:
    """Whether the operand is another library's, and overrides ufuncs or opts out of them."""
    override = getattr(type(x), "__array_ufunc__", _PLAIN)
    return override is not _PLAIN and not isinstance(x, (Array, Masked, float, np.generic))


def is_read_as_array(x: Any) -> bool:
    """Whether an operand with its own ufuncs is still a plain array to frit, as CuPy's are."""
    return any_arrays.is_array(x) and not isinstance(x, np.ndarray) and type(x).__array_ufunc__ is not None


def array_ufunc(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Other overrides are called from here, since most of them decline an `Array` and take an ndarray."""
    theirs = getattr(ufunc, method)
    others: list[Any] = list(filter(has_own_ufuncs, (*inputs, *kwargs.get("out", ()), kwargs.get("where"))))
    for other in () if trace.is_tracing() else others:
        result = type(other).__array_ufunc__(other, ufunc, method, *inputs, **kwargs)
        if result is not NotImplemented:
            return result
    for other in others:
        if not is_read_as_array(other):
            refusal = _errors.unsupported(
                f"{ufunc.__name__} of a traced or differentiated array and a {type(other).__name__}",
                "pass np.asarray of that if the elements alone are meant",
            )
            return _in_numpy(refusal, theirs, inputs, kwargs)
    return _or_in_numpy(functools.partial(_call_ufunc, ufunc, method), theirs, inputs, kwargs)
