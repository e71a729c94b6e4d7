"""Elementwise functions. Each converts its operands as its NumPy ufunc does, and then adds one op."""

from __future__ import annotations

import builtins
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeGuard

import numpy as np

from frit import _core, _errors
from frit._base import checks, dtypes, lengths
from frit._base.types import ArrayLike, ArrayResult, DType, DTypeLike
from frit._calls.eager import layout_keeping, named_operation
from frit._ops import views
from frit._tracing import operands, trace, tracers
from frit._tracing.operands import Operand, cast, kind_of, operand, promoted, traced
from frit._tracing.tracers import Role, Tracer

#: Adds the op, given operands in the dtypes of the ufunc's loop.
Rule = Callable[..., _core.Value]

#: The function that stands in for each ufunc.
BY_UFUNC: dict[np.ufunc, Callable[..., ArrayResult]] = {}


class Unary(Protocol):
    def __call__(self, x: ArrayLike, /, *, dtype: DTypeLike = None) -> ArrayResult: ...


class Binary(Protocol):
    def __call__(self, x1: ArrayLike, x2: ArrayLike, /, *, dtype: DTypeLike = None) -> ArrayResult: ...


def in_loop_dtypes(op: str, ufunc: np.ufunc, dtype: DTypeLike, *xs: Operand) -> list[_core.Value]:
    result = None if dtype is None else dtypes.as_dtype(op, dtype)
    kinds: list[Any] = [kind_of(x) for x in xs]
    loop = dtypes.loop_dtypes(op, ufunc, result, *kinds)
    return [cast(op, x, target) for x, target in zip(xs, loop, strict=True)]


def _register(op: str, ufunc: np.ufunc, function: Any) -> Any:
    doc = f"Elementwise `{op}`, with the values and dtypes of `numpy.{ufunc.__name__}`."
    # A power has code of its own for exponents such as 2 and 0.5, so it must see their values.
    BY_UFUNC[ufunc] = named_operation(
        op, function, doc, run_time_floats=ufunc is not np.power, keeps_layout=True
    )
    return BY_UFUNC[ufunc]


def _unary(op: str, ufunc: np.ufunc, rule: Rule | None = None) -> Unary:
    def function(x: ArrayLike, /, *, dtype: DTypeLike = None) -> ArrayResult:
        (value,) = in_loop_dtypes(op, ufunc, dtype, operand(op, x))
        return Tracer(rule(value) if rule else _core.unary(op, value))

    result: Unary = _register(op, ufunc, function)
    return result


def _binary_of_operands(op: str, ufunc: np.ufunc, build: Rule) -> Binary:
    def function(x1: ArrayLike, x2: ArrayLike, /, *, dtype: DTypeLike = None) -> ArrayResult:
        return Tracer(build(operand(op, x1), operand(op, x2), dtype))

    result: Binary = _register(op, ufunc, function)
    return result


def _binary(op: str, ufunc: np.ufunc, *, on_bools: str | None = None) -> Binary:
    def build(x1: Operand, x2: Operand, dtype: DTypeLike) -> _core.Value:
        a, b = in_loop_dtypes(op, ufunc, dtype, x1, x2)
        return _core.binary(on_bools if on_bools and a.dtype == dtypes.bool_ else op, a, b)

    return _binary_of_operands(op, ufunc, build)


def _logical(op: str, ufunc: np.ufunc, bitwise: str) -> Binary:
    def build(x1: Operand, x2: Operand, dtype: DTypeLike) -> _core.Value:
        truths = (Tracer(cast(op, x, dtypes.bool_)) for x in (x1, x2))
        return _core.binary(bitwise, *in_loop_dtypes(op, ufunc, dtype, *truths))

    return _binary_of_operands(op, ufunc, build)


def _is_beyond(number: object, x: Tracer) -> TypeGuard[int]:
    """Whether a Python int lies outside the range of the integer array that it meets."""
    return (
        isinstance(number, int | _core.Length)
        and x.dtype in dtypes.INTEGERS
        and not dtypes.fits(number, x.dtype)
    )


def _comparison(op: str, ufunc: np.ufunc, holds: Callable[[Any, Any], Any]) -> Binary:
    """Makes a comparison. Integers compare exactly, even where no dtype holds both, as int64 and uint64."""

    def always(answer: bool, shape: tuple[int, ...] = ()) -> _core.Value:
        return trace.constant(op, answer, dtypes.bool_, shape)

    def build(x1: Operand, x2: Operand, dtype: DTypeLike) -> _core.Value:
        if not isinstance(x1, Tracer) and not isinstance(x2, Tracer):
            return always(holds(x1, x2))
        if isinstance(x1, Tracer) and _is_beyond(x2, x1):
            return always(holds(0, x2), x1.shape)
        if isinstance(x2, Tracer) and _is_beyond(x1, x2):
            return always(holds(x1, 0), x2.shape)
        a, b = in_loop_dtypes(op, ufunc, dtype, x1, x2)
        if a.dtype == b.dtype:
            return _core.binary(op, a, b)
        signed, if_negative = (a, holds(-1, 0)) if a.dtype == dtypes.int64 else (b, holds(0, -1))
        is_negative = _core.binary("less", signed, trace.constant(op, 0, dtypes.int64))
        as_unsigned = _core.binary(op, _core.astype(a, dtypes.uint64), _core.astype(b, dtypes.uint64))
        return _core.where(is_negative, always(if_negative), as_unsigned)

    return _binary_of_operands(op, ufunc, build)


def _power(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike) -> list[Any]:
    """The base, the exponent and the power. An exponent that may be a negative integer is checked."""
    # A constant base or exponent may have code of its own, with other last bits.
    x1, x2 = lengths.pinned(x1), lengths.pinned(x2)
    given = operand("pow", x2)
    base, exponent = in_loop_dtypes("pow", np.power, dtype, operand("pow", x1), given)
    result = _core.binary("pow", base, exponent)  # This checks an exponent that is one constant.
    if exponent.dtype in dtypes.SIGNED and 0 not in result.shape and not exponent.is_constant:
        assert isinstance(given, Tracer)
        message = "pow: integers to negative integer powers are not allowed; use astype to get floats"
        if isinstance(x2, list | tuple | range) and not operands.holds(lambda _: True, x2):
            if np.min(x2) < 0:
                raise _errors.ValueError(message)
        elif given.dtype in dtypes.SIGNED or not dtypes.can_cast(given.dtype, exponent.dtype):
            tracers.raise_if((Tracer(exponent) < 0).any(), _errors.ValueError, message)
    return [Tracer(x) for x in (base, exponent, result)]


def _pow(x1: ArrayLike, x2: ArrayLike, /, *, dtype: DTypeLike = None) -> ArrayResult:
    return _power(x1, x2, dtype)[-1]


def _numpy_power(x1: ArrayLike, x2: ArrayLike, /, *, dtype: DTypeLike = None) -> ArrayResult:
    """For one exponent of 0.5 NumPy takes a square root, which differs from C's `pow` at -0.0 and -inf."""
    base, exponent, result = _power(x1, x2, dtype)
    is_lone = not exponent.ndim or exponent.size == 1 < result.size
    if not is_lone or result.dtype not in (dtypes.float32, dtypes.float64):
        return result
    if issubclass(type(x2), int | float | np.generic):
        return sqrt(base) if x2 == 0.5 else result
    # A factor, unlike a second root to choose from, puts no NaN into the gradient of other exponents.
    factor = where((exponent == 0.5) & signbit(base), where(base == 0, -1, result.dtype.type(math.nan)), 1)
    return result * factor


def _numpy_nextafter(x1: Operand, x2: Operand, dtype: DTypeLike) -> _core.Value:
    """Of two zeros in float16, NumPy gives the first."""
    a, b = in_loop_dtypes("nextafter", np.nextafter, dtype, x1, x2)
    result = _core.binary("nextafter", a, b)
    return _core.where(_core.binary("equal", a, b), a, result) if a.dtype == dtypes.float16 else result


def _unchanged(x: _core.Value) -> _core.Value:
    return x


def _logical_not(x: _core.Value) -> _core.Value:
    return _core.unary("bitwise_invert", _core.astype(x, dtypes.bool_))


abs = _unary("abs", np.absolute)
acos = _unary("acos", np.arccos)
acosh = _unary("acosh", np.arccosh)
asin = _unary("asin", np.arcsin)
asinh = _unary("asinh", np.arcsinh)
atan = _unary("atan", np.arctan)
atanh = _unary("atanh", np.arctanh)
bitwise_invert = _unary("bitwise_invert", np.invert)
ceil = _unary("ceil", np.ceil)
conj = _unary("conj", np.conjugate, _unchanged)
cos = _unary("cos", np.cos)
cosh = _unary("cosh", np.cosh)
exp = _unary("exp", np.exp)
exp2 = _unary("exp2", np.exp2)
expm1 = _unary("expm1", np.expm1)
fabs = _unary("fabs", np.fabs, lambda x: _core.unary("abs", x))
floor = _unary("floor", np.floor)
isfinite = _unary("isfinite", np.isfinite)
isinf = _unary("isinf", np.isinf)
isnan = _unary("isnan", np.isnan)
log = _unary("log", np.log)
log10 = _unary("log10", np.log10)
log1p = _unary("log1p", np.log1p)
log2 = _unary("log2", np.log2)
logical_not = _unary("logical_not", np.logical_not, _logical_not)
negative = _unary("negative", np.negative)
positive = _unary("positive", np.positive, _unchanged)
reciprocal = _unary("reciprocal", np.reciprocal)
rint = _unary("rint", np.rint, lambda x: _core.unary("round", x))
sign = _unary("sign", np.sign)
signbit = _unary("signbit", np.signbit)
sin = _unary("sin", np.sin)
sinh = _unary("sinh", np.sinh)
sqrt = _unary("sqrt", np.sqrt)
square = _unary("square", np.square)
tan = _unary("tan", np.tan)
tanh = _unary("tanh", np.tanh)
trunc = _unary("trunc", np.trunc)

add = _binary("add", np.add, on_bools="bitwise_or")
atan2 = _binary("atan2", np.arctan2)
bitwise_and = _binary("bitwise_and", np.bitwise_and)
bitwise_left_shift = _binary("bitwise_left_shift", np.left_shift)
bitwise_or = _binary("bitwise_or", np.bitwise_or)
bitwise_right_shift = _binary("bitwise_right_shift", np.right_shift)
bitwise_xor = _binary("bitwise_xor", np.bitwise_xor)
copysign = _binary("copysign", np.copysign)
divide = _binary("divide", np.divide)
floor_divide = _binary("floor_divide", np.floor_divide)
fmod = _binary("fmod", np.fmod)
hypot = _binary("hypot", np.hypot)
logaddexp = _binary("logaddexp", np.logaddexp)
maximum = _binary("maximum", np.maximum)
minimum = _binary("minimum", np.minimum)
multiply = _binary("multiply", np.multiply, on_bools="bitwise_and")
nextafter = _binary("nextafter", np.nextafter)
pow: Binary = _register("pow", np.power, _pow)
remainder = _binary("remainder", np.remainder)
subtract = _binary("subtract", np.subtract)

# These come second, and so stand in for the ufuncs. Those above keep to the array API standard.
numpy_power: Binary = _register("pow", np.power, _numpy_power)
_binary_of_operands("nextafter", np.nextafter, _numpy_nextafter)

logical_and = _logical("logical_and", np.logical_and, "bitwise_and")
logical_or = _logical("logical_or", np.logical_or, "bitwise_or")
logical_xor = _logical("logical_xor", np.logical_xor, "bitwise_xor")

equal = _comparison("equal", np.equal, operator.eq)
not_equal = _comparison("not_equal", np.not_equal, operator.ne)
less = _comparison("less", np.less, operator.lt)
less_equal = _comparison("less_equal", np.less_equal, operator.le)
greater = _comparison("greater", np.greater, operator.gt)
greater_equal = _comparison("greater_equal", np.greater_equal, operator.ge)


def real(x: ArrayLike, /) -> ArrayResult:
    """The array itself, as every dtype is real."""
    return views.as_array("real", x)


@layout_keeping
def round(x: ArrayLike, /, decimals: int = 0) -> ArrayResult:
    """Rounds to the given number of decimal places, with ties to even."""
    x = traced("round", x)
    decimals = checks.as_int("round", "decimals", decimals)
    is_integer = x.dtype in dtypes.INTEGERS
    if is_integer and decimals >= 0:
        return positive(x)
    if decimals == 0:
        return rint(x)
    if x.dtype == dtypes.bool_:
        raise _errors.TypeError("round: cannot round bools to decimal places; use astype")
    # As NumPy finds it: beyond 1e22 each product rounds, and 1e309 is infinite.
    scale = math.prod([10.0] * builtins.min(builtins.abs(decimals), 309))
    if decimals > 0:
        return rint(x * scale) / scale
    rounded = rint(x / scale) * scale
    return Tracer(cast("round", rounded, x.dtype)) if is_integer else rounded


@layout_keeping
def numpy_clip(x: ArrayLike, /, min: ArrayLike | None = None, max: ArrayLike | None = None) -> ArrayResult:
    """The bounds take part in promotion."""
    x = traced("clip", x)
    # As in NumPy, a Python int that no element can pass is no bound.
    low = None if _is_beyond(min, x) and min < 0 else min
    high = None if _is_beyond(max, x) and max > 0 else max
    if low is None:
        return Tracer(tracers.value_of(x)) if high is None else minimum(x, high)
    if high is None:
        return maximum(x, low)
    return Tracer(_core.clip(*promoted("clip", (x, low, high))))


def _as_bound(bound: ArrayLike | None, dtype: DType) -> ArrayLike | None:
    """A bound in the dtype of the array that it limits, unless it is of a higher kind."""
    limit = None if bound is None else operand("clip", bound)
    if not isinstance(limit, Tracer) or limit._role is Role.PYTHON_FLOAT or limit.dtype == dtype:
        return limit
    if dtype in dtypes.INTEGERS and limit.dtype in dtypes.INTEGERS:
        ends = np.iinfo(dtype)
        return numpy_clip(limit, ends.min, ends.max).astype(dtype)
    return limit.astype(dtype) if dtype in dtypes.FLOATS else limit


@layout_keeping
def clip(x: ArrayLike, /, min: ArrayLike | None = None, max: ArrayLike | None = None) -> ArrayResult:
    """Limits each element to the bounds that are not None. A NaN in any of the three gives NaN.

    The result has the dtype of `x`, except that bounds of a higher kind, as floats for integers, promote it.
    """
    x = traced("clip", x)
    return numpy_clip(x, _as_bound(min, x.dtype), _as_bound(max, x.dtype))


@layout_keeping
def where(condition: ArrayLike, x1: ArrayLike, x2: ArrayLike, /) -> ArrayResult:
    """`x1` where the condition is not zero, and `x2` elsewhere."""
    chooser = cast("where", operand("where", condition), dtypes.bool_)
    return Tracer(_core.where(chooser, *promoted("where", (x1, x2))), Role.TEMPORARY)


def power_where(mask: ArrayLike, x1: ArrayLike, x2: ArrayLike, /, *, dtype: DTypeLike = None) -> ArrayResult:
    """`np.power`, of which only the elements under the mask are wanted, so that no other can raise."""
    if not isinstance(x2, int | float | _core.Length):
        exponent = views.as_array("pow", x2)
        x2 = where(mask, exponent, 0) if exponent.dtype in dtypes.SIGNED else x2
    return numpy_power(x1, x2, dtype=dtype)


def numbers_as_chosen(op: str, xs: Sequence[ArrayLike], dtype: DTypeLike = None) -> list[ArrayLike]:
    """The operands, with Python's ints converted as `np.where` converts them. Unlike a ufunc, it may wrap."""
    if not any(map(lengths.is_int, xs)) or (dtype is None and any(isinstance(x, float) for x in xs)):
        return list(xs)
    weak = (x if lengths.is_int(x) else views.as_array(op, x) for x in xs)
    target = dtypes.result_type(*weak) if dtype is None else dtypes.as_dtype(op, dtype)
    if target not in dtypes.INTEGERS:
        return list(xs)
    try:
        return [
            np.where(True, int(x), target.type(0))[()]
            if lengths.is_int(x) and not (type(x) is _core.Length and dtypes.fits(x, target))
            else x
            for x in xs
        ]
    except OverflowError as error:
        raise _errors.OverflowError(f"{op}: {error}") from None
