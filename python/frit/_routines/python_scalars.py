"""Python's own arithmetic on its bools, ints and floats, and the functions of `math`.

An int is held in 64 bits. Where it would need more, or the result would be complex, the run gives up.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from frit._routines import ir, numpy_scalars
from frit._routines.ir import BOOL, DOUBLE, INDEX, Failure, Value
from frit._routines.values import PYTHON_BOOL, PYTHON_FLOAT, PYTHON_INT, Builder, Scalar
from frit._routines.writer import Unsupported

_ARITHMETIC = {operator.add: "add", operator.sub: "subtract", operator.mul: "multiply"}
_DIVISIONS = {operator.truediv: "divide", operator.floordiv: "floor_divide", operator.mod: "remainder"}
_BITWISE = {operator.and_: "bitwise_and", operator.or_: "bitwise_or", operator.xor: "bitwise_xor"}
#: The op of each comparison, and whether it takes its operands the other way round.
COMPARISONS = {
    operator.eq: ("equal", False),
    operator.ne: ("not_equal", False),
    operator.lt: ("less", False),
    operator.le: ("less_equal", False),
    operator.gt: ("less", True),
    operator.ge: ("less_equal", True),
}
#: A float holds every int up to this.
_EXACT = 2**53
#: These call the C library. So does Python, but for `gamma`, `lgamma` and `hypot`.
_LIBRARY_NAMES = (
    "exp exp2 expm1 log log2 log10 log1p pow cbrt hypot erf erfc fmod "
    "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh lgamma"
)
_LIBRARY = {getattr(math, name): name for name in _LIBRARY_NAMES.split()} | {math.gamma: "tgamma"}
_BINARY = frozenset({math.pow, math.hypot, math.fmod, math.atan2, math.copysign})
_NEVER_FAILING = frozenset(
    {math.cbrt, math.erf, math.erfc, math.atan, math.atan2, math.tanh, math.asinh, math.hypot}
)
_ROUNDING = {int: "trunc", math.trunc: "trunc", math.floor: "floor", math.ceil: "ceil", round: "round"}
_SCALING = {math.degrees: 180 / math.pi, math.radians: math.pi / 180}
#: What takes NumPy's scalars too, and gives one of Python's numbers.
CONVERTING = frozenset(
    {*_LIBRARY, *_ROUNDING, *_SCALING, float, bool, operator.truth, operator.not_, operator.index, math.sqrt}
    | {math.fabs, math.copysign, math.isnan, math.isinf, math.isfinite, math.isqrt}
)


def _fail_as(w: Builder, condition: Value, function: Callable[..., Any], *args: Scalar) -> None:
    w.fail_if(condition, Failure(function, tuple(x.kind.read for x in args)), *(x.value for x in args))


def _float(w: Builder, number: float) -> Value:
    return w.constant(number, DOUBLE)


def is_true(w: Builder, x: Scalar) -> Value:
    if x.value.known is not None:
        return w.constant(bool(x.value.known), BOOL)
    return x.value if x.kind.dtype == BOOL else w.apply("not_equal", BOOL, x.value, w.zero(x.kind.dtype))


def _is_zero(w: Builder, x: Scalar) -> Value:
    return w.negated(w.differs(x.value, w.constant(0)) if x.value.is_index else is_true(w, x))


def _is_finite(w: Builder, x: Value) -> Value:
    return w.apply("less", BOOL, w.apply("abs", DOUBLE, x), _float(w, math.inf))


def _is_infinite(w: Builder, x: Value) -> Value:
    return w.apply("equal", BOOL, w.apply("abs", DOUBLE, x), _float(w, math.inf))


def _is_nan(w: Builder, x: Value) -> Value:
    return w.apply("not_equal", BOOL, x, x)


def _exactly_as_float(w: Builder, x: Scalar) -> Value:
    if x.value.is_index:
        w.fail_if(w.outside(x.value, -_EXACT, _EXACT))
    return w.converted(x, DOUBLE)


def _checked(w: Builder, name: str, a: Value, b: Value) -> Value:
    return w.exact(name, a, b, op="checked")


def _went_wrong(w: Builder, result: Value, operands: list[Value]) -> Value:
    """Whether numbers have given NaN, or finite ones an infinity. Python raises then."""
    is_new_nan, is_new_infinity = _is_nan(w, result), _is_infinite(w, result)
    for x in (x for x in operands if x.known is None or not math.isfinite(x.known)):
        is_new_nan = w.both(is_new_nan, w.negated(_is_nan(w, x)))
        is_new_infinity = w.both(is_new_infinity, _is_finite(w, x))
    return w.either(is_new_nan, is_new_infinity)


def _float_power(w: Builder, a: Scalar, b: Scalar) -> Scalar:
    x, y = w.converted(a, DOUBLE), w.converted(b, DOUBLE)
    result = (
        w.apply("multiply", DOUBLE, x, x) if y.known == 2 else w.pure("library", DOUBLE, x, y, detail="pow")
    )
    _fail_as(w, _went_wrong(w, result, [x, y]), operator.pow, a, b)
    return Scalar(PYTHON_FLOAT, result)


def _int_power(w: Builder, a: Value, b: Value) -> Value:
    if b.known is not None and b.known <= 8:
        result = w.constant(1)
        for _ in range(b.known):
            result = _checked(w, "multiply", result, a)
        return result
    if a.known == 2:
        return _shifted_left(w, w.constant(1), b)
    size = w.pure(
        "library", DOUBLE, w.apply("abs", DOUBLE, w.cast(a, DOUBLE)), w.cast(b, DOUBLE), detail="pow"
    )
    w.fail_if(w.either(w.below(b, w.constant(0)), w.apply("less", BOOL, _float(w, 2.0**62), size)))
    return w.apply("pow", INDEX, a, b)


def _shifted_left(w: Builder, a: Value, b: Value) -> Value:
    w.fail_if(w.outside(b, 0, 62))
    is_known = b.known is not None and 0 <= b.known <= 62
    factor = w.constant(1 << b.known) if is_known else w.apply("bitwise_left_shift", INDEX, w.constant(1), b)
    return _checked(w, "multiply", a, factor)


def _of_ints(w: Builder, function: Any, a: Value, b: Value) -> Value:
    if function in _ARITHMETIC:
        return _checked(w, _ARITHMETIC[function], a, b)
    if function is operator.floordiv:
        w.fail_if(w.both(w.below(b, w.constant(0)), w.below(a, w.constant(ir.LEAST + 1))))
    if function is operator.pow:
        return _int_power(w, a, b)
    if function is operator.lshift:
        return _shifted_left(w, a, b)
    if function is operator.rshift:
        w.fail_if(w.below(b, w.constant(0)))
        return w.apply("bitwise_right_shift", INDEX, a, b)
    return w.apply((_DIVISIONS | _BITWISE)[function], INDEX, a, b)


def binary(w: Builder, function: Any, a: Scalar, b: Scalar) -> Scalar:
    has_float = PYTHON_FLOAT in (a.kind, b.kind)
    if function in COMPARISONS:
        name, is_mirrored = COMPARISONS[function]
        pair = [_exactly_as_float(w, x) if has_float else w.converted(x, INDEX) for x in (a, b)]
        return Scalar(PYTHON_BOOL, w.apply(name, BOOL, *pair[:: -1 if is_mirrored else 1]))
    if function in _BITWISE and a.kind == b.kind == PYTHON_BOOL:
        return Scalar(PYTHON_BOOL, w.apply(_BITWISE[function], BOOL, a.value, b.value))
    if function in _DIVISIONS:
        _fail_as(w, _is_zero(w, b), function, a, b)
    if function is operator.pow and (has_float or (b.value.known or 0) < 0):
        return _float_power(w, a, b)
    if function is operator.truediv and not has_float:
        return Scalar(
            PYTHON_FLOAT, w.apply("divide", DOUBLE, _exactly_as_float(w, a), _exactly_as_float(w, b))
        )
    if not has_float and function is not operator.matmul:
        return Scalar(PYTHON_INT, _of_ints(w, function, w.converted(a, INDEX), w.converted(b, INDEX)))
    if function not in _ARITHMETIC | _DIVISIONS:
        raise Unsupported(f"{function.__name__} does not take these numbers")
    name = (_ARITHMETIC | _DIVISIONS)[function]
    return Scalar(PYTHON_FLOAT, w.apply(name, DOUBLE, w.converted(a, DOUBLE), w.converted(b, DOUBLE)))


def unary(w: Builder, function: Any, x: Scalar) -> Scalar:
    """A sign, `abs` or `~`."""
    if x.kind == PYTHON_FLOAT and function is not operator.invert:
        name = {operator.neg: "negative", operator.pos: "copy", operator.abs: "abs"}[function]
        return Scalar(PYTHON_FLOAT, w.apply(name, DOUBLE, x.value))
    if x.kind != PYTHON_INT and (function is operator.invert or x.kind == PYTHON_FLOAT):
        raise Unsupported("~ is applied to a bool or a float")
    value = w.converted(x, INDEX)
    if function is operator.pos:
        return Scalar(PYTHON_INT, value)
    if function is operator.invert:
        return Scalar(PYTHON_INT, w.subtract(w.constant(-1), value))
    negative = _checked(w, "subtract", w.constant(0), value)
    return Scalar(PYTHON_INT, negative if function is operator.neg else w.greater(value, negative))


def _of_doubles(w: Builder, function: Any, args: list[Scalar]) -> Value:
    values = [w.converted(x, DOUBLE) for x in args]
    x = values[0]
    if function is math.sqrt:
        _fail_as(w, w.apply("less", BOOL, x, _float(w, 0.0)), function, *args)
    if function in (math.sqrt, math.fabs, math.copysign):
        return w.apply(function.__name__.removeprefix("f"), DOUBLE, *values)
    if function in _SCALING:
        return w.apply("multiply", DOUBLE, x, _float(w, _SCALING[function]))
    result = w.pure("library", DOUBLE, *values, detail=_LIBRARY[function])
    for whole in range(1, 24) if function is math.gamma else ():  # Python gives these factorials exactly.
        is_whole = w.apply("equal", BOOL, x, _float(w, float(whole)))
        result = w.choose(is_whole, _float(w, math.gamma(whole)), result)
    if function in (math.log, math.log2, math.log10):
        _fail_as(w, w.apply("less_equal", BOOL, x, _float(w, 0.0)), function, *args)
    elif function not in _NEVER_FAILING:
        _fail_as(w, _went_wrong(w, result, values), function, *args)
    return result


def _integer_root(w: Builder, x: Scalar) -> Value:
    """A float's root, rounded down, is exact up to 2^52."""
    value = numpy_scalars.fitted(w, x, INDEX)
    w.fail_if(w.outside(value, 0, _EXACT // 2))
    return w.cast(w.apply("sqrt", DOUBLE, w.cast(value, DOUBLE)), INDEX)


def converted(w: Builder, function: Any, *args: Scalar) -> Scalar:
    """One of `CONVERTING`."""
    x = args[0]
    if function is math.log and len(args) == 2:
        return binary(w, operator.truediv, *(converted(w, function, each) for each in args))
    is_numpy_bool = x.kind.dtype == BOOL and not x.kind.is_python
    needs_int = function in (operator.index, math.isqrt)
    is_refused = needs_int and (x.value.is_float or is_numpy_bool)
    is_refused |= (function is round and is_numpy_bool) or (
        function is math.trunc and not issubclass(x.kind.type, int | float)
    )
    if is_refused or len(args) != 1 + (function in _BINARY):
        raise Unsupported(f"{function.__name__} is given these arguments")
    if function in (bool, operator.truth, operator.not_):
        return Scalar(PYTHON_BOOL, w.negated(is_true(w, x)) if function is operator.not_ else is_true(w, x))
    if function is float:
        return Scalar(PYTHON_FLOAT, w.converted(x, DOUBLE))
    if function is math.isqrt:
        return Scalar(PYTHON_INT, _integer_root(w, x))
    if function in (math.floor, math.ceil) and not x.kind.is_python and not x.value.is_float:
        _exactly_as_float(
            w, Scalar(PYTHON_INT, numpy_scalars.fitted(w, x, INDEX))
        )  # They go through a float.
    if function in _ROUNDING or needs_int:
        if x.value.is_float and _ROUNDING[function] != "trunc":
            x = Scalar(x.kind, w.apply(_ROUNDING[function], x.kind.dtype, x.value))
        return Scalar(PYTHON_INT, numpy_scalars.fitted(w, x, INDEX), size=x.size)
    tests = {math.isnan: _is_nan, math.isinf: _is_infinite, math.isfinite: _is_finite}
    if function in tests:
        return Scalar(PYTHON_BOOL, tests[function](w, w.converted(x, DOUBLE)))
    return Scalar(PYTHON_FLOAT, _of_doubles(w, function, list(args)))
