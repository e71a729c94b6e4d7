"""The ops of the C++ API that Python's namespace lacks, for traced arrays."""

from typing import Any

import numpy as np

from frit import _core
from frit._base.types import DTypeLike
from frit._tracing.tracers import Tracer, value_of


def bitcast(x: Any, dtype: DTypeLike) -> Tracer:
    return Tracer(_core.bitcast(value_of(x), np.dtype(dtype)))


def erfc(x: Any) -> Tracer:
    return Tracer(_core.unary("erfc", value_of(x)))


def fma(a: Any, b: Any, c: Any) -> Tracer:
    return Tracer(_core.fma(value_of(a), value_of(b), value_of(c)))
