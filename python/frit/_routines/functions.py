"""The table of what a routine can call. Each function takes the merger, and then the user's arguments."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from frit._base import dtypes
from frit._base.types import DType
from frit._calls.eager import Operation
from frit._interop import numpy_calls
from frit._ops import contractions, conversion, creation, elementwise, nn, reductions as frits_reductions
from frit._routines import indexing, python_scalars, reductions, scalars
from frit._routines.ir import BOOL, DOUBLE, INDEX, Value
from frit._routines.merging import Merger
from frit._routines.values import PYTHON_BOOL, PYTHON_INT, Deferred, Either, Indices, Kind, NativeArray, Scalar
from frit._routines.writer import Unsupported

Function = Callable[..., Any]

FUNCTIONS: dict[Any, Function] = {}
#: The methods and the attributes of arrays and of NumPy's scalars.
METHODS: dict[str, Function] = {}
ATTRIBUTES: dict[str, Function] = {}
_IN_PLACE = {
    getattr(operator, f"i{name.strip('_')}"): getattr(operator, name)
    for name in "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift".split()
}
#: Besides operators and ufuncs, these work element by element on so many operands. The rest are options.
_ELEMENTWISE = {np.where: 3, np.clip: 3, np.round: 1, np.nan_to_num: 1, np.isclose: 2, np.sinc: 1}
_ELEMENTWISE |= dict.fromkeys((nn.erf, nn.gelu, nn.rsqrt, nn.sigmoid, nn.silu), 1)


def _for(*functions: Any, method: str = "") -> Callable[[Function], Function]:
    def register(ours: Function) -> Function:
        FUNCTIONS.update(dict.fromkeys(functions, ours))
        METHODS.update({method: ours} if method else {})
        return ours

    return register


def _option(x: Any) -> Any:
    """An argument that has to be known now."""
    if type(x) is Scalar and x.value.known is not None:
        return x.value.known
    if type(x) is tuple:
        return tuple(map(_option, x))
    if isinstance(x, Scalar | Either | NativeArray):
        raise Unsupported("an axis or another option changes with the trip")
    return x


def _array(g: Merger, x: Any) -> NativeArray:
    """As `np.asarray`."""
    x = scalars.narrowed(g, x, Scalar if scalars.is_number(x) else NativeArray)
    return x if isinstance(x, NativeArray) else _made_from(g, x)


def _operand(g: Merger, x: Any) -> Any:
    return x if x is None or scalars.is_number(x) else _array(g, x)


def _number(value: Value, bound: Any = None) -> Any:
    return Scalar(PYTHON_INT, value, size=bound) if value.known is None else value.known


def _dtype(dtype: Any, default: DType) -> DType:
    try:
        found = default if dtype is None else np.dtype(_option(dtype))
    except TypeError:
        found = np.dtype(object)
    if found not in dtypes.ALL:
        raise Unsupported(f"it makes an array of {found}")
    return found


# Element by element.


def _mapped(g: Merger, compute: Function, args: list[Any]) -> Any:
    """Applies a function of scalars to the elements of those of the operands that are arrays."""
    w = g.w
    taken = {id(x): x for x in args if isinstance(x, NativeArray)}
    sources = {key: w.take(x) for key, x in taken.items()}
    shape = indexing.broadcast(w, [(), *(x.shape for x in sources.values())])

    def scalar(at: Indices) -> Any:
        elements = {key: Scalar(Kind(x.dtype), indexing.stretched(w, x, at)) for key, x in sources.items()}
        return compute(*(elements.get(id(x), x) for x in args))

    def element(at: Indices) -> Value:
        if type(result := scalar(at)) is not Scalar:
            raise Unsupported("the dtype of an array depends on the way taken")
        return result.value

    if not shape:
        return scalar(())
    sizes = [[x.bounds[axis] for x in sources.values() if len(x.shape) >= -axis and x.shape[axis].known != 1] for axis in range(-len(shape), 0)]
    bounds = tuple(None if any(size is None for size in each) else (each or [1])[0] for each in sizes)
    reads = [(view, flag and not indexing.is_stretched(x.shape, shape)) for x in sources.values() for view, flag in x.reads]
    return w.defer(Deferred(w.dtype_of(element, len(shape)), shape, bounds, element, reads))


def _elementwise(function: Any, count: int, g: Merger, /, *args: Any, out: Any = None, **kwargs: Any) -> Any:
    if isinstance(function, np.ufunc) and len(args) == count + 1 and out is None:
        *args, out = args  # type: ignore[assignment]
    if len(args) < count and function is not np.clip:
        raise Unsupported(f"it calls {function.__name__} with these arguments")
    given, options = [_operand(g, x) for x in args[:count]], _option(tuple(args[count:]))
    kwargs = {name: _option(x) for name, x in kwargs.items()}
    is_array = [isinstance(x, NativeArray) for x in (*given, *options)]
    result = _mapped(g, lambda *xs: scalars.call(g, function, [*xs, *options], kwargs, is_array), given)
    return result if out is None else _stored(g, out, result)


def _stored(g: Merger, target: Any, result: Any) -> Any:
    array = _array(g, target)
    dtype = result.dtype if isinstance(result, NativeArray) else _array(g, result).dtype
    if not dtypes.is_same_kind_cast(dtype, array.dtype) or len(getattr(result, "shape", ())) > len(array.shape):
        raise Unsupported(f"it stores a {dtype} result in an array of {array.dtype}")
    indexing.fill(g, g.w.in_memory(array), result if isinstance(result, NativeArray) else _array(g, result))
    return target


def _augmented(function: Any, g: Merger, /, target: Any, other: Any) -> Any:
    if scalars.is_number(target):
        return _elementwise(function, 2, g, target, other)
    if isinstance(target, list | tuple):
        raise Unsupported("it extends a list or a tuple")
    array = g.w.in_memory(_array(g, target))
    _stored(g, array, _elementwise(function, 2, g, array, other))
    return target


def _converted(function: Any, g: Merger, /, *args: Any) -> Any:
    if function in (bool, operator.truth, operator.not_) and type(args[0]) is Either:
        args = (Scalar(PYTHON_BOOL, scalars.truth(g, args[0])),)
    if function is round and len(args) == 2 and type(args[0]) is Scalar and not args[0].kind.is_python:
        return _elementwise(np.round, 1, g, *args)
    numbers = [x if scalars.is_number(x) else only_element(g, x, rank=0) for x in args]
    return scalars.call(g, function, numbers, {})


def only_element(g: Merger, x: Any, rank: int | None = None) -> Any:
    array = _array(g, x)
    if (rank is not None and len(array.shape) != rank) or any(extent.known != 1 for extent in array.shape):
        raise Unsupported("it takes an array for a number")
    return Scalar(Kind(array.dtype), g.w.take(array).element((g.w.constant(0),) * len(array.shape)))


@_for(method="item")
def _item(g: Merger, x: Any) -> Any:
    def item(each: Scalar) -> Any:
        number = scalars.call(g, type(each.kind.dtype.type(0).item()), [each], {})
        return Scalar(number.kind, g.w.pure("stop", number.kind.dtype, number.value))

    return scalars.for_each_type(g, item, [x if scalars.is_number(x) else only_element(g, x)])


def stop_gradient(g: Merger, x: Any) -> Any:
    def stopped(each: Scalar) -> Scalar:
        return Scalar(each.kind, g.w.pure("stop", each.kind.dtype, each.value))

    return _mapped(g, lambda each: scalars.for_each_type(g, stopped, [each]), [_operand(g, x)])


@_for(nn.relu)
def _relu(g: Merger, x: Any) -> Any:
    """Its gradient at zero is zero, where that of `maximum` is a half."""
    x = g.w.in_memory(x) if isinstance(x, NativeArray) else x
    zero = g.w.scalar(0)
    return _elementwise(elementwise.where, 3, g, _elementwise(operator.le, 2, g, x, zero), zero, x)


@_for(divmod)
def _divmod(g: Merger, a: Any, b: Any) -> tuple[Any, Any]:
    g.w.settle()
    return _elementwise(operator.floordiv, 2, g, a, b), _elementwise(operator.mod, 2, g, a, b)


def _extreme(function: Any, g: Merger, /, first: Any, *others: Any) -> Any:
    items = [first, *others] if others else first
    if not isinstance(items, list | tuple) or not items or not all(map(scalars.is_number, items)):
        raise Unsupported(f"it calls Python's {function.__name__} on something other than numbers")
    return functools.reduce(functools.partial(scalars.extreme, g, function), items)


# Indexing and views.


def _key(g: Merger, key: Any) -> Any:
    if type(key) is tuple:
        return tuple(_array(g, item) if isinstance(item, list | tuple) else item for item in key)
    return _array(g, key) if type(key) is list else key


@_for(operator.getitem)
def _get_item(g: Merger, x: Any, key: Any) -> Any:
    return indexing.select(g, _array(g, x), _key(g, key))


@_for(operator.setitem)
def _set_item(g: Merger, x: Any, key: Any, value: Any) -> None:
    if scalars.is_number(x) or isinstance(x, list | tuple | dict):
        raise Unsupported("it stores into a list or a dict at a place that changes")
    dtype = _array(g, x).dtype
    value = _made_from(g, value, dtype) if isinstance(value, list | tuple) else _operand(g, value)
    indexing.assign(g, _array(g, x), _key(g, key), value)


@_for(method="fill")
def _fill(g: Merger, x: Any, value: Any) -> None:
    if not scalars.is_number(value):
        raise Unsupported("it fills an array with something other than a number")
    _set_item(g, x, ..., value)


@_for(np.transpose, method="transpose")
def _transpose(g: Merger, x: Any) -> Any:
    return indexing.permuted(g.w.in_memory(array := _array(g, x)), range(len(array.shape))[::-1])


@_for(np.flip)
def _flip(g: Merger, x: Any) -> Any:
    return _get_item(g, array := _array(g, x), (slice(None, None, g.w.scalar(-1)),) * len(array.shape))


@_for(np.shape)
def _shape(g: Merger, x: Any) -> tuple[Any, ...]:
    return () if scalars.is_number(x) else tuple(map(_number, (array := _array(g, x)).shape, array.bounds))


@_for(np.ndim)
def _rank(g: Merger, x: Any) -> int:
    return len(_shape(g, x))


@_for(np.size)
def _size(g: Merger, x: Any) -> Any:
    return 1 if scalars.is_number(x) else _number(g.w.product(_array(g, x).shape))


@_for(len)
def _length(g: Merger, x: Any) -> Any:
    if not (shape := _shape(g, x)):
        raise Unsupported("it takes the length of a number")
    return shape[0]


def _dtype_of(g: Merger, x: Any) -> DType:
    found = {each.kind.dtype if type(each) is Scalar else getattr(each, "dtype", None) for _, each in g.options(x)} - {None}
    if len(found) != 1:
        raise Unsupported("a dtype depends on the way taken")
    return found.pop()  # type: ignore[no-any-return]


ATTRIBUTES |= {"shape": _shape, "ndim": _rank, "size": _size, "dtype": _dtype_of, "real": lambda _, x: x}
ATTRIBUTES["T"] = lambda g, x: x if scalars.is_number(x) else _transpose(g, x)


# New arrays.


def _extents(g: Merger, shape: Any) -> tuple[Indices, tuple[Any, ...]]:
    sizes = [g.w.scalar(x) if type(x) is int else x for x in (shape if isinstance(shape, tuple | list) else (shape,))]
    extents = tuple(scalars.as_index(g, size) for size in sizes)
    for extent in extents:
        g.w.fail_if(g.w.below(extent, g.w.constant(0)))
    return extents, tuple(getattr(size, "size", None) for size in sizes)


@_for(np.full, creation.full)
def _full(g: Merger, shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    dtype = _dtype(dtype, _dtype_of(g, fill_value))
    number = scalars.as_element(g, fill_value, dtype)
    return g.w.defer(Deferred(dtype, *_extents(g, shape), lambda _: number, []))


@_for(np.full_like, creation.full_like)
def _full_like(g: Merger, a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None, order: str = "K") -> Any:
    if order not in ("C", "K"):
        raise Unsupported("it makes an array in another order than row-major")
    return _full(g, _shape(g, a) if shape is None else shape, fill_value, _dtype(dtype, _dtype_of(g, a)))


def _filled(number: int, g: Merger, /, shape: Any, dtype: Any = None) -> Any:
    return _full(g, shape, g.w.scalar(number), _dtype(dtype, DOUBLE))


def _filled_like(number: int, g: Merger, /, a: Any, dtype: Any = None, **options: Any) -> Any:
    return _full_like(g, a, g.w.scalar(number), dtype, **options)


@_for(np.arange)
def _range(g: Merger, *args: Any, dtype: Any = None) -> Any:
    w, (start, stop, step) = g.w, bounds_of_range(g, args)
    count, result = w.greater(indexing.steps_between(w, start, stop, step), w.constant(0)), _dtype(dtype, INDEX)
    if any(_dtype_of(g, x) != INDEX for x in args) or result not in (INDEX, DOUBLE):
        raise Unsupported("it calls arange with narrow numbers")
    return w.defer(Deferred(result, (count,), (count.known,), lambda at: w.cast(w.add(start, w.multiply(step, at[0])), result), []))


def bounds_of_range(g: Merger, args: Any) -> tuple[Value, Value, Value]:
    """The start, the stop and the step of `range(*args)`."""
    if not 1 <= len(args) <= 3:
        raise Unsupported("it calls range with these arguments")
    w, given = g.w, [scalars.as_index(g, x) for x in args]
    start, stop, step = [w.constant(0), *given, w.constant(1)] if len(args) == 1 else [*given, w.constant(1)][:3]
    w.fail_if(w.negated(w.differs(step, w.constant(0))))
    return start, stop, step


def _made_from(g: Merger, items: Any, dtype: Any = None) -> NativeArray:
    """As `np.array`, for a number or for nested lists of numbers and arrays."""
    w, extents, leaves = g.w, [], [items]
    while leaves and isinstance(leaves[0], list | tuple):
        extents.append(len(leaves[0]))
        if any(not isinstance(each, list | tuple) or len(each) != extents[-1] for each in leaves):
            raise Unsupported("it makes an array of lists of different lengths")
        leaves = [leaf for each in leaves for leaf in each]
    if not all(scalars.is_number(x) or isinstance(x, NativeArray) for x in leaves) or len({_rank(g, x) for x in leaves}) != 1:
        raise Unsupported("it makes an array of something other than numbers")
    options = [{each.kind.dtype if type(each) is Scalar else each.dtype for _, each in g.options(scalars.narrowed(g, x, Scalar))} for x in leaves]
    least = dtypes.promote(min(each, key=lambda x: (x.kind == "f", x.itemsize)) for each in options)
    if dtype is None and any(dtypes.promote([least, one]) != least for each in options for one in each):
        raise Unsupported("the dtype of an array depends on the way taken")
    inner = leaves[0] if isinstance(leaves[0], NativeArray) else Deferred(BOOL, (), (), lambda _: w.true, [])
    view = w.temporary(_dtype(dtype, least), (*map(w.constant, extents), *inner.shape), (*extents, *inner.bounds))
    for place, leaf in zip(np.ndindex(*extents), leaves, strict=True):
        for a, b in zip(getattr(leaf, "shape", ()), inner.shape, strict=True):
            w.fail_if(w.differs(a, b))
        indexing.assign(g, view, (*map(w.scalar, place), ...), leaf)
    return view


@_for(np.array, np.copy, method="copy")
def _copy(g: Merger, x: Any, dtype: Any = None) -> Any:
    if not isinstance(x, NativeArray):
        return _made_from(g, x, dtype)
    source, result = g.w.take(x), _dtype(dtype, x.dtype)
    return g.w.defer(Deferred(result, x.shape, x.bounds, lambda at: g.w.cast(source.element(at), result), source.reads))


@_for(np.asarray, conversion.asarray)
def _as_array(g: Merger, x: Any, dtype: Any = None) -> Any:
    return x if isinstance(x, NativeArray) and _dtype(dtype, x.dtype) == x.dtype else _copy(g, x, dtype)


@_for(np.astype, conversion.astype, method="astype")
def _astype(g: Merger, x: Any, dtype: Any) -> Any:
    result = _copy(g, x if isinstance(x, NativeArray) else _made_from(g, x), _dtype(dtype, DOUBLE))
    return only_element(g, result) if scalars.is_number(x) else result


METHODS["copy"] = lambda g, x: x if scalars.is_number(x) else _copy(g, _array(g, x))


# Reductions and products.


def _reduced(name: str, g: Merger, /, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return reductions.reduce(name, g, _array(g, a), _option(axis), keepdims=_option(keepdims))


@_for(np.linalg.norm)
def _norm(g: Merger, x: Any, *, axis: Any = None, keepdims: Any = False) -> Any:
    return _reduced("norm", g, x, axis, keepdims=keepdims)


@_for(operator.matmul, np.matmul, np.dot, contractions.matmul, method="dot")
def _product(g: Merger, a: Any, b: Any) -> Any:
    if a is b:
        a = b = g.w.in_memory(_array(g, a))
    return reductions.product(g, _array(g, a), _array(g, b))


@_for(np.outer)
def _outer(g: Merger, a: Any, b: Any) -> Any:
    if (_rank(g, a), _rank(g, b)) != (1, 1):
        raise Unsupported("it has an outer product of more than vectors")
    return _elementwise(operator.mul, 2, g, _get_item(g, a, (slice(None), None)), g.w.in_memory(_array(g, b)))


for _name in reductions.REDUCTIONS.keys() - {"norm"}:
    _ours = functools.partial(_reduced, _name)
    _for(*(getattr(module, _name) for module in (np, frits_reductions) if hasattr(module, _name)))(_ours)
    METHODS |= {_name: _ours} if hasattr(np.ndarray, _name) else {}
FUNCTIONS |= {np.amin: METHODS["min"], np.amax: METHODS["max"]}
for _name, _fill_value in {"empty": 0, "zeros": 0, "ones": 1}.items():
    _for(getattr(np, _name), getattr(creation, _name))(functools.partial(_filled, _fill_value))
    _for(getattr(np, f"{_name}_like"), getattr(creation, f"{_name}_like"))(functools.partial(_filled_like, _fill_value))
FUNCTIONS |= {f: functools.partial(_elementwise, f, 2) for f in scalars.BINARY_OPERATORS}
FUNCTIONS |= {f: functools.partial(_elementwise, f, 1) for f in scalars.UNARY_OPERATORS}
FUNCTIONS |= {f: functools.partial(_elementwise, f, count) for f, count in _ELEMENTWISE.items()}
FUNCTIONS |= {f: functools.partial(_augmented, plain) for f, plain in _IN_PLACE.items()}
FUNCTIONS |= {f: functools.partial(_converted, f) for f in python_scalars.CONVERTING}
FUNCTIONS |= {f: functools.partial(_extreme, f) for f in (min, max)}
FUNCTIONS |= {abs: FUNCTIONS[operator.abs], pow: FUNCTIONS[operator.pow]}
OPERATORS = frozenset({*scalars.BINARY_OPERATORS, *_IN_PLACE, operator.matmul, divmod, pow})
METHODS |= {"clip": FUNCTIONS[np.clip], "round": FUNCTIONS[np.round]}


def find(function: Any) -> Function | None:
    if isinstance(function, np.ufunc) and function.signature is None and function.nout == 1:
        return functools.partial(_elementwise, function, function.nin) if numpy_calls.is_elementwise(function) else None
    if isinstance(function, type) and dtypes.is_scalar_type(function):
        return functools.partial(_elementwise, function, 1)
    policy = getattr(function, "_policy", None)
    if isinstance(policy, Operation) and policy.function.__module__ == elementwise.__name__:
        return functools.partial(_elementwise, function, len(policy.positional))
    return FUNCTIONS.get(function)
