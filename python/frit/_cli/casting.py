"""`--cast`."""

import sys

import numpy as np

from frit import _errors
from frit._base import dtypes
from frit._base.types import DType, NumpyArray


def can_cast(source: DType, target: DType) -> bool:
    return dtypes.is_bfloat16(source) or source.kind in ("biufc" if target.kind == "c" else "biuf")


def _outside(x: NumpyArray, result: NumpyArray) -> NumpyArray:
    """Where the result's dtype has no room for the element."""
    if result.dtype.kind == "b" or x.dtype.kind == "b":
        return np.zeros(0, bool)
    if result.dtype.kind not in "iu":
        return np.asarray(np.isfinite(x) & ~np.isfinite(result))
    limits = np.iinfo(result.dtype)
    whole = np.trunc(x, dtype=np.promote_types(x.dtype, np.float64)) if x.dtype.kind == "f" else x
    return np.asarray(~((whole >= limits.min) & (whole < limits.max + 1)))  # A float holds both exactly.


def cast(array: NumpyArray, dtype: DType, label: str) -> NumpyArray:
    """Refuses a value that would wrap or overflow, and warns if integers or bools differ from the file's."""
    x = array.astype(np.float32) if dtypes.is_bfloat16(array.dtype) else array
    with np.errstate(all="ignore"):
        result = x.astype(dtype)
        if (outside := _outside(x, result)).any():
            raise _errors.ValueError(f"{label}: its value {x[outside][0]} does not fit {dtype}")
        if dtype.kind in "biu" and (changed := result != x).any():
            example = f"{x[changed][0]} to {result[changed][0]}"
            print(f"frit: warning: {label}: --cast changes values, such as {example}", file=sys.stderr)
    return result
