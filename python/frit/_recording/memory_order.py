"""The order in memory, and the byte order, that NumPy would give the result of an op.

NumPy's layout decides whether a later `reshape` is a view, and what the caller and foreign code see, so it is
worked out for the ops whose rule is simple. The results of the others are row-major.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from frit._base import checks, strided
from frit._base.types import Shape
from frit._calls.eager import KEEPING_LAYOUT
from frit._interop import numpy_calls
from frit._recording.values import Kwargs, MethodCall
from frit._tracing.known_arrays import Known
from frit._tracing.tracers import Tracer

_NAMES = (
    "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift neg pos abs invert lt le gt ge eq ne"
)
#: Besides ufuncs, these lay their result out as their operands are.
_FOLLOWING = frozenset(
    {
        *(getattr(operator, name) for name in _NAMES.split()),
        *(
            abs,
            np.array,
            np.asarray,
            np.astype,
            np.clip,
            np.copy,
            np.where,
            MethodCall("astype"),
            MethodCall("clip"),
        ),
        *(np.empty_like, np.full_like, np.ones_like, np.zeros_like),
    }
)
_REDUCTIONS = "all any argmax argmin max mean min prod std sum var"
_IN_PLACE = "iadd isub imul itruediv matmul"
#: Besides ufuncs, these make nothing new that has the byte order of an operand. They give views, or native
#: results.
_NOT_SWAPPING = frozenset(
    {
        *(getattr(operator, name) for name in f"{_NAMES} {_IN_PLACE}".split()),
        *(function for name in _REDUCTIONS.split() for function in (getattr(np, name), MethodCall(name))),
        *(getattr, operator.getitem, operator.setitem, MethodCall("astype")),
    }
)


def _strides(x: Any) -> Shape | None:
    if isinstance(x, Known):
        return x.layout()
    if type(x) is not Tracer:
        return None
    return x._window.strides or (strided.row_major_strides(x.shape, x.itemsize) if x.ndim < 2 else None)


def _is_descending(x: Any, strides: Shape) -> bool:
    moving = [abs(stride) for stride, extent in zip(strides, x.shape, strict=True) if extent > 1 and stride]
    return moving == sorted(moving, reverse=True)


def note_strides(function: Any, arrays: list[Any], kwargs: Kwargs, result: Any) -> None:
    """Gives a new array the strides that NumPy would, if the layouts of the operands are known."""
    if (
        type(result) is not Tracer
        or result.ndim < 2
        or result._window.strides is not None
        or hasattr(result, "_held")
    ):
        return
    follows = (
        function in _FOLLOWING
        or function in KEEPING_LAYOUT
        or (numpy_calls.is_elementwise(function) and not getattr(function, "signature", None))
    )
    if not follows or "order" in kwargs or result._window.storage.twins or not arrays:
        return
    layouts = [(x, strides) for x in arrays if (strides := _strides(x)) is not None]
    if len(layouts) < len(arrays):
        return
    order = list(range(result.ndim))
    if not all(_is_descending(*each) for each in layouts):
        if checks.broadcast_shapes("jit", (x.shape for x in arrays)) != result.shape:
            return
        # NumPy's iterator makes the choice, on stand-ins with at most two elements along each axis.
        small = [
            _in_order([2 if extent > 1 else extent for extent in x.shape], strides) for x, strides in layouts
        ]
        made = np.nditer([*small, None], ["zerosize_ok"]).operands[-1]
        order.sort(key=lambda axis: -made.strides[axis])
    result._window.strides = strided.strides_in_order(result.shape, tuple(order), result.itemsize)


def _in_order(shape: list[int], strides: Shape) -> Any:
    """A small array whose axes lie in the order of these strides, and repeat where they are zero."""
    order = strided.order_of(strides)
    dense = np.zeros([shape[axis] if strides[axis] else 1 for axis in order], bool)
    return np.broadcast_to(dense.transpose(np.argsort(order)), shape)


def keeps_byte_order(function: Any) -> bool:
    """Whether NumPy may make a new array in the byte order of an operand, which no program can."""
    return function not in _NOT_SWAPPING and not numpy_calls.is_elementwise(function)
