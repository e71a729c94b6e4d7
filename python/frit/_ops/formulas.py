"""NumPy's and SciPy's elementwise functions that are formulas of frit's ops."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from frit import _core, _errors
from frit._base import checks, dtypes
from frit._base.types import ArrayLike, ArrayResult, DTypeLike, Function
from frit._calls.eager import operation
from frit._ops import creation, elementwise, in_place, joining, views
from frit._ops.conversion import astype
from frit._ops.elementwise import isinf, isnan, signbit, where
from frit._tracing import tracers, writes
from frit._tracing.operands import operand, promoted, traced
from frit._tracing.tracers import Role, Tracer


def _widened(x: Any) -> Any:
    return x.astype(dtypes.promote([x.dtype, dtypes.float32]))


def _to_radians(x: Any) -> Any:
    wide = _widened(x)
    return (wide * (wide.dtype.type(math.pi) / 180)).astype(x.dtype)


def _to_degrees(x: Any) -> Any:
    wide = _widened(x)
    return (wide * (180 / wide.dtype.type(math.pi))).astype(x.dtype)


def _native(op: str) -> Function:
    return lambda x: Tracer(_core.unary(op, tracers.value_of(x)))


def _normal_distribution(x: Any) -> Any:
    return (0.5 * _native("erfc")(x.astype(np.float64) * -math.sqrt(0.5))).astype(x.dtype)


def _ignoring_nan(choose: Function) -> Function:
    return lambda a, b: where(isnan(a), b, where(isnan(b), a, choose(a, b)))


#: Each takes operands in the dtypes of its ufunc's loop.
UFUNCS: dict[np.ufunc, Function] = {
    np.deg2rad: _to_radians,
    np.degrees: _to_degrees,
    np.float_power: elementwise.pow,
    np.fmax: _ignoring_nan(elementwise.maximum),
    np.fmin: _ignoring_nan(elementwise.minimum),
    np.heaviside: lambda x, at_zero: where(x == 0, at_zero, where(isnan(x), x, x > 0)),
    np.rad2deg: _to_degrees,
    np.radians: _to_radians,
}
SCIPY_SPECIAL: dict[str, Function] = {
    "erf": _native("erf"),
    "erfc": _native("erfc"),
    "expit": _native("sigmoid"),
    "ndtr": _normal_distribution,
}


@operation
def as_ufunc(ufunc: np.ufunc, operands: Sequence[ArrayLike], /, *, dtype: DTypeLike = None) -> ArrayResult:
    op = ufunc.__name__
    values = elementwise.in_loop_dtypes(op, ufunc, dtype, *(operand(op, x) for x in operands))
    return Tracer(tracers.value_of((UFUNCS.get(ufunc) or SCIPY_SPECIAL[op])(*map(Tracer, values))))


@operation
def isposinf(x: ArrayLike) -> ArrayResult:
    return isinf(x) & ~signbit(x)


@operation
def isneginf(x: ArrayLike) -> ArrayResult:
    return isinf(x) & signbit(x)


def imag(val: ArrayLike) -> ArrayResult:
    zeros = creation.zeros_like(val)
    is_scalar = isinstance(val, Tracer) and val._role in (Role.SCALAR, Role.PYTHON_FLOAT)
    return zeros[()] if is_scalar else views.broadcast_to(zeros, zeros.shape)  # NumPy's is read-only.


@operation
def sinc(x: ArrayLike) -> ArrayResult:
    angle = math.pi * traced("sinc", x)
    # Near zero the derivatives of the quotient cancel to nothing, and those of its Taylor series do not.
    wide = _widened(angle)
    square, series = wide * wide, 0.0
    for power in reversed(range(9 if wide.dtype == dtypes.float64 else 6)):
        series = series * square + (-1) ** power / math.factorial(2 * power + 1)
    return where(square < 0.25, astype(series, angle.dtype), elementwise.sin(angle) / angle)


@operation
def polyval(p: ArrayLike, x: ArrayLike) -> ArrayResult:
    points = traced("polyval", x)
    total = creation.zeros_like(points)
    for coefficient in traced("polyval", p):
        total = total * points + coefficient
    return total


@operation
def _finite(x: ArrayLike, nan: ArrayLike, posinf: ArrayLike, neginf: ArrayLike) -> ArrayResult:
    op = "nan_to_num"
    array = result = traced(op, x)
    if array.dtype in dtypes.FLOATS:
        limits = dtypes.finfo(array)
        fills = nan, limits.max if posinf is None else posinf, limits.min if neginf is None else neginf
        for found, fill in zip((isnan(array), isposinf(array), isneginf(array)), fills, strict=True):
            result = where(found, writes.fitted(op, fill, array.dtype, array.shape), result)
    return Tracer(tracers.value_of(result))


def nan_to_num(
    x: ArrayLike, copy: bool = True, nan: ArrayLike = 0.0, posinf: ArrayLike = None, neginf: ArrayLike = None
) -> ArrayResult:
    result = _finite(x, nan, posinf, neginf)
    if copy or (isinstance(x, Tracer) and x._role is Role.SCALAR):
        return result
    in_place.store("nan_to_num", x, result)
    return x


@operation
def select(
    condlist: Sequence[ArrayLike], choicelist: Sequence[ArrayLike], default: ArrayLike = 0
) -> ArrayResult:
    conditions = [traced("select", x) for x in condlist]
    if not conditions or len(conditions) != len(choicelist):
        raise _errors.ValueError(f"select: has {len(conditions)} conditions for {len(choicelist)} choices")
    if any(x.dtype != dtypes.bool_ for x in conditions):
        raise _errors.TypeError("select: the conditions must hold bools")
    *choices, result = map(
        Tracer, promoted("select", elementwise.numbers_as_chosen("select", [*choicelist, default]))
    )
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        result = where(condition, choice, result)
    return result


def isclose(
    a: ArrayLike, b: ArrayLike, rtol: ArrayLike = 1e-5, atol: ArrayLike = 1e-8, equal_nan: bool = False
) -> ArrayResult:
    x, y, rtol, atol = (
        z if isinstance(z, int | float | _core.Length) else views.as_array("isclose", z)
        for z in (a, b, rtol, atol)
    )
    y = y * 1.0
    result = ((abs(x - y) <= atol + rtol * abs(y)) & np.isfinite(y)) | (x == y)
    return result | (np.isnan(x) & np.isnan(y)) if equal_nan else result


def _verdict(x: Any) -> Any:
    """A Python bool, as NumPy returns, unless the value is traced."""
    return x if isinstance(x, Tracer) else bool(x)


def allclose(
    a: ArrayLike, b: ArrayLike, rtol: ArrayLike = 1e-5, atol: ArrayLike = 1e-8, equal_nan: bool = False
) -> ArrayResult:
    return _verdict(isclose(a, b, rtol, atol, equal_nan).all())


@operation
def _are_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool) -> ArrayResult:
    a, b = (traced("array_equal", x) for x in (a1, a2))
    if a.shape != b.shape:
        return False
    return ((a == b) | (isnan(a) & isnan(b)) if equal_nan else a == b).all()


def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> ArrayResult:
    return _verdict(_are_equal(a1, a2, equal_nan))


@operation
def cross(
    a: ArrayLike, b: ArrayLike, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> ArrayResult:
    if axis is not None:
        axisa = axisb = axisc = axis
    left, right = map(Tracer, promoted("cross", [traced("cross", x) for x in (a, b)]))
    u, v = views.unstack(left, axis=axisa), views.unstack(right, axis=axisb)
    if len(u) != 3 or len(v) != 3:
        raise _errors.unsupported(
            f"cross of vectors of lengths {len(u)} and {len(v)}", "pad them to length 3"
        )
    parts = [u[i] * v[j] - u[j] * v[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return joining.stack(parts, axis=checks.as_int("cross", "axisc", axisc))
