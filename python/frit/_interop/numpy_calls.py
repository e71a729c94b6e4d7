"""Which of NumPy's functions only compute, and how each is called on traced arrays.

NumPy's own hooks never pass on `np.asarray(x)`, `np.float32(x)` or `np.max([x, y])`. The recorder sees every
call, so it sends them here.
"""

import operator
import types
from typing import Any

import numpy as np

from frit import _errors, _frames
from frit._base import dtypes
from frit._base.types import Function
from frit._interop import numpy_arrays, numpy_hooks, numpy_table
from frit._ops import arranging
from frit._ops.mask_selection import Selection
from frit._tracing import operands, tracers

_PURE = frozenset(
    getattr(np, name)
    for names in (
        "arange empty eye geomspace identity indices logspace ones tri zeros",
        "bartlett blackman hamming hanning kaiser",
        "diag_indices tril_indices triu_indices asfortranarray",
        "broadcast_shapes dtype finfo iinfo isdtype issubdtype iterable promote_types",
    )
    for name in names.split()
)
_KNOWN = frozenset(map(id, (*_PURE, *numpy_table.FUNCTIONS)))
#: Of the functions that have NumPy's hook, these use files or the options for printing.
_IMPURE = frozenset(
    {np.save, np.savetxt, np.savez, np.savez_compressed, np.array2string, np.array_repr, np.array_str}
)
#: Unspecified elements would have to be kept as an input of the graph, and zeros are a constant.
DEFINED: dict[Function, Function] = {np.empty: np.zeros, np.empty_like: np.zeros_like}
#: What makes an array when it is indexed.
INDEXED = tuple(map(type, (np.r_, np.c_, np.mgrid, np.ogrid)))
#: What gives back the key with which it is indexed.
SLICER = np.s_


def is_elementwise(function: Any) -> bool:
    """Whether it is a scalar type or a ufunc of numbers. The ufuncs of `np.frompyfunc` run Python code."""
    if isinstance(function, np.ufunc):
        return any("O" not in loop for loop in function.types)
    return isinstance(function, type) and dtypes.is_scalar_type(function)


def only_computes(function: Any) -> bool:
    """Whether it is a function of NumPy's that, given arrays and numbers, touches nothing but those."""
    if type(function) is type(np.sum):
        return function not in _IMPURE and _frames.is_library(function.__module__)
    is_table = type(function) is types.FunctionType and function.__module__ == "numpy.fft"  # As `fftfreq` is.
    return is_elementwise(function) or is_table or id(function) in _KNOWN


def _joined(joiner: Any, key: Any) -> Any:
    items = key if isinstance(key, tuple) else (key,)
    if (joiner is not np.r_ and joiner is not np.c_) or any(isinstance(item, str | slice) for item in items):
        raise _errors.unsupported(
            "a string or a slice beside a traced array in r_ or c_", "use np.concatenate"
        )
    return arranging.side_by_side(items, joiner is np.c_)


def on_traced(function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Calls a function of NumPy's or frit's, an operator or a method, on some traced arguments."""
    if function is operator.getitem and isinstance(args[0], INDEXED):
        return _joined(*args)
    if any(isinstance(x, Selection) for x in operands.leaves((args, kwargs))):
        return function(*args, **kwargs)
    if isinstance(function, np.ufunc):
        given = args[: function.nin]
        is_list = [isinstance(x, list | tuple) and operands.holds(tracers.is_traced, x) for x in given]
        inputs = (
            operands.traced(function.__name__, x) if flag else x
            for x, flag in zip(given, is_list, strict=True)
        )
        return function(*inputs, *args[function.nin :], **kwargs)
    if is_elementwise(function) and len(args) == 1 and not kwargs:
        return numpy_arrays.as_scalar_type(function, args[0])  # type: ignore[arg-type]
    if only_computes(function):
        return numpy_hooks.call_function(function, args, kwargs)
    return function(*args, **kwargs)
