"""Scalars that become elements of an integer array.

NumPy casts an array without a word, but passes a scalar through Python's `int`, and raises if it does not
fit. Its own scalars escape that check in unsigned arrays.
"""

from typing import Any

import numpy as np

from frit import _errors
from frit._base import dtypes
from frit._base.types import DType
from frit._tracing import tracers
from frit._tracing.tracers import Role, Tracer


def converted(op: str, number: np.generic, dtype: DType) -> np.generic:
    """What an assignment makes of the scalar. One for a float dtype is left to be rounded once, later."""
    if dtype not in dtypes.INTEGERS:
        return number
    cell = np.empty(1, dtype)
    try:
        with np.errstate(invalid="ignore"):
            cell[0] = number
    except OverflowError:
        raise _errors.OverflowError(f"{op}: {number} is out of bounds for {dtype}") from None
    except ValueError as error:
        raise _errors.ValueError(f"{op}: {error}") from None
    element: np.generic = cell[0]
    return element


def check_fit(op: str, value: Any, dtype: DType, *, only_weak: bool = False) -> None:
    """Raises, now or at run time, for a scalar or an item of nested lists that the dtype cannot hold.

    `only_weak` is for where NumPy makes an array of a lone scalar of its own, as beside an index array.
    """
    if dtype not in dtypes.INTEGERS:
        return
    if isinstance(value, list | tuple):
        for item in value:
            if type(item) is not int:
                check_fit(op, item, dtype)
    elif isinstance(value, Tracer):
        is_checked = value._role is Role.SCALAR and dtype in dtypes.SIGNED and not only_weak
        if (is_checked or value._role is Role.PYTHON_FLOAT) and not dtypes.can_cast(value.dtype, dtype):
            _check_at_run_time(op, Tracer(tracers.value_of(value)), dtype)
    elif issubclass(type(value), np.generic) and not only_weak:
        converted(op, value, dtype)


def _check_at_run_time(op: str, number: Any, dtype: DType) -> None:
    limits = np.iinfo(dtype)
    if number.dtype in dtypes.FLOATS:
        tracers.raise_if(number != number, _errors.ValueError, f"{op}: cannot convert float NaN to integer")
        number = np.trunc(number.astype(np.float64))
    # The end after the last integer is a power of two, which a float holds exactly.
    is_outside = (number < limits.min) | (number >= limits.max + 1)
    tracers.raise_if(is_outside, _errors.OverflowError, f"{op}: a scalar is out of bounds for {dtype}")
