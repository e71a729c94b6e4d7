"""Turning what users pass for arrays into values of the graph being traced."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np

from frit import _core, _errors
from frit._array import Array
from frit._base import any_arrays, dtypes, lengths
from frit._base.strided import Memory
from frit._base.types import ArrayLike, DType, DTypeLike, Shape
from frit._tracing import trace, tracers
from frit._tracing.known_arrays import Known
from frit._tracing.tracers import Role, Tracer

#: Python numbers stay as they are until the other operands have settled their dtype.
Operand: TypeAlias = Tracer | int | float

_NESTING = (list, tuple, dict, slice)
_ARRAY_LIKE = (np.generic, int, float, complex, _core.Length, list, tuple, range)
_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")


def is_array_like(x: Any) -> bool:
    return isinstance(x, _ARRAY_LIKE) or any_arrays.is_array(x)


def shape_of(x: Any) -> Shape:
    """As `np.shape`, without the detour through its hook for an `Array`."""
    return x.shape if isinstance(x, Array) else () if type(x) is _core.Length else np.shape(x)


def memory_of(x: Any) -> Memory | None:
    """The memory of an array of any library. None for any other object."""
    return any_arrays.view_of(x._elements("reading an array") if isinstance(x, Array) else x)


def leaves(x: Any) -> Iterator[Any]:
    """What nested lists, tuples, dicts and slices hold."""
    if isinstance(x, _NESTING):
        for item in (
            x.values() if isinstance(x, dict) else (x.start, x.stop, x.step) if isinstance(x, slice) else x
        ):
            yield from leaves(item)
    else:
        yield x


def holds(is_wanted: Callable[[Array], bool], x: Any) -> bool:
    """Whether nested lists and tuples hold such an `Array`."""
    if isinstance(x, list | tuple):
        return any(holds(is_wanted, item) for item in x if isinstance(item, Array | list | tuple))
    return isinstance(x, Array) and is_wanted(x)


def _has_elements(x: Any) -> bool:
    """Whether NumPy finds numbers in the object, rather than taking it for one opaque element."""
    if is_array_like(x) or any(hasattr(x, name) for name in _ARRAY_PROTOCOLS):
        return True
    try:
        memoryview(x)
    except TypeError:
        return False
    return True


def _pinned(x: Any) -> Any:
    """Nested lists and tuples, with the number in place of each length."""
    if type(x) in (list, tuple) and trace.is_tracing():
        return list(map(_pinned, x))
    return int(x) if type(x) is _core.Length else x


def to_memory(op: str, x: ArrayLike, dtype: DTypeLike = None, *, may_copy: bool = True) -> Memory:
    """The elements of anything but a traced value. The options apply only to what is not yet an array."""
    array = memory_of(x)
    if array is None:
        x = _pinned(x)
        if not _has_elements(x):
            raise _errors.UnsupportedError(f"{op}: expected an array or a number, not {type(x).__name__}")
        try:
            array = np.asarray(x, dtype, copy=None if may_copy else False)
        except OverflowError as error:
            raise _errors.OverflowError(f"{op}: {error}") from None
        except ValueError as error:
            raise _errors.ValueError(f"{op}: {error}") from None
    dtypes.as_dtype(op, array.dtype)
    return array


def traced(op: str, x: ArrayLike, dtype: DType | None = None) -> Tracer:
    """`x` in the current trace. Python numbers take `dtype`, or else NumPy's default; arrays keep theirs."""
    if isinstance(x, Known):
        return x.snapshot()
    if isinstance(x, Tracer):
        known = tracers.value_of(x)
        return Tracer(known) if x._role is Role.PYTHON_FLOAT else x
    if type(x) is _core.Length:
        return Tracer(trace.constant(op, x, dtypes.int64 if dtype is None else dtype))
    if isinstance(x, list | tuple) and holds(lambda _: True, x):
        return Tracer(_stack(op, [traced(op, part, dtype) for part in x]))
    array = to_memory(op, x, dtype)
    if isinstance(x, np.generic | int | float) and isinstance(array, np.ndarray):
        return Tracer(trace.constant(op, array.flat[0], array.dtype))
    return Tracer(trace.current().embed(array), Role.BORROWED)


def _stack(op: str, parts: list[Tracer]) -> _core.Value:
    if any(part.shape != parts[0].shape for part in parts):
        shapes = {part.shape for part in parts}
        raise _errors.ShapeError(f"{op}: the items of a list have different shapes: {sorted(shapes)}")
    dtype = dtypes.promote(part.dtype for part in parts)
    return _core.concat([_core.reshape(cast(op, part, dtype), (1, *part.shape)) for part in parts], 0)


def value(op: str, x: ArrayLike) -> _core.Value:
    return tracers.value_of(traced(op, x))


def operand(op: str, x: ArrayLike) -> Operand:
    """As `traced`, but a Python int or float stays weak."""
    if lengths.is_int(x) or type(x) is float or (isinstance(x, Tracer) and x._role is Role.PYTHON_FLOAT):
        return x  # type: ignore[no-any-return]
    return traced(op, x)


def is_python_number(x: Any) -> bool:
    """Whether it is an int or a float, which may arrive at run time. Those are weakly typed."""
    return type(x) in (bool, int, float, _core.Length) or (
        isinstance(x, Tracer) and x._role is Role.PYTHON_FLOAT
    )


def kind_of(x: Operand) -> dtypes.Promotable:
    if isinstance(x, Tracer):
        return float if x._role is Role.PYTHON_FLOAT else x.dtype
    return int if type(x) is _core.Length else type(x)


def cast(op: str, x: Operand, dtype: DType) -> _core.Value:
    if not isinstance(x, Tracer):
        return trace.constant(op, x, dtype)
    return tracers.value_of(x) if x.dtype == dtype else _core.astype(tracers.value_of(x), dtype)


def promoted(op: str, xs: Iterable[ArrayLike]) -> list[_core.Value]:
    """The operands as values of the graph, converted to their common dtype."""
    operands = [operand(op, x) for x in xs]
    dtype = dtypes.promote(map(kind_of, operands))
    return [cast(op, x, dtype) for x in operands]


def floating(op: str, x: ArrayLike) -> _core.Value:
    """`x` in the dtype in which `exp` would work on it."""
    tracer = traced(op, x)
    return cast(op, tracer, dtypes.floating(tracer.dtype))


def copy_of(x: Tracer, dtype: DType | None = None) -> Tracer:
    """A new array with the elements of `x`, or a scalar if `x` is one."""
    role = Role.SCALAR if x._role is Role.SCALAR else Role.TEMPORARY
    return Tracer(cast("astype", x, x.dtype if dtype is None else dtype), role)
