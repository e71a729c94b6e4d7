"""Each elementwise function and each cast, in each dtype, against NumPy."""

import itertools

import ml_dtypes
import numpy as np
import pytest
import scipy.special

import frit
from checks import (
    BF16,
    BOOL,
    DTYPES,
    F16,
    F32,
    F64,
    FLOATS,
    INTEGERS,
    LAYOUTS,
    Near,
    check,
    rounded,
    sample,
    ulp,
    widened,
    within_ulps,
)


def edges(dtype):
    """The values at which an op on `dtype` is most likely to go wrong."""
    if dtype == BOOL:
        return np.array([False, True])
    if dtype in INTEGERS:
        info = np.iinfo(dtype)
        small = [0, 1, 2, 3, 7, info.bits - 1, info.bits, 100]
        values = {*small, *(-n for n in small), info.min, info.min + 1, info.max - 1, info.max}
        return np.array(sorted(n for n in values if n >= info.min), dtype)
    info = ml_dtypes.finfo(dtype)
    limits = map(float, (info.smallest_subnormal, info.smallest_normal, info.eps, 1 + info.eps, info.max))
    sizes = np.array([0, 0.5, 1, 1.5, 2, 2.5, 3, 10, 100, 2.0**info.nmant - 0.5, *limits, np.inf])
    return np.concatenate([sizes, -sizes, [np.nan]]).astype(dtype)


def operands(dtype, count):
    """Every combination of edge values, and then random ones of several magnitudes."""
    columns = []
    for seed, grid in enumerate(np.meshgrid(*[edges(dtype)] * count)):
        draws = sample(603, dtype, seed)
        if dtype in FLOATS:
            draws = (widened(draws) * np.resize([1, 0.01, 30, 1, 1000][seed:], draws.size)).astype(dtype)
        columns.append(np.concatenate([grid.ravel(), draws]))
    return columns


def each(names, dtypes):
    return [pytest.param(name, dtype, id=f"{name}-{dtype}") for name in names for dtype in dtypes]


def in_numpy(function, *arrays):
    """16-bit floats are computed in float32 and rounded, which NumPy does for float16 alone."""
    dtype = arrays[0].dtype
    if dtype != BF16:
        return function(*arrays)
    result = function(*(x.astype(F32) for x in arrays))
    return result.astype(dtype) if result.dtype == F32 else result


def minimum(a, b):
    """NumPy leaves the choice between the two zeros to the processor."""
    return np.where(a == b, np.where(np.signbit(a), a, b), np.minimum(a, b))


def maximum(a, b):
    return np.where(a == b, np.where(np.signbit(a), b, a), np.maximum(a, b))


def ours(name):
    """NumPy's ufuncs that the array API lacks are reached through NumPy."""
    return getattr(frit, name) if name in frit.__all__ else getattr(np, name)


NUMBERS = (*INTEGERS, *FLOATS)
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
EXACT_UNARY = [
    *each(["abs", "isfinite", "isinf", "isnan", "logical_not"], DTYPES),
    *each(["negative", "positive", "sign", "square", "ceil", "floor", "trunc", "round"], NUMBERS),
    *each(["reciprocal", "sqrt", "signbit"], FLOATS),
    *each(["bitwise_invert"], (BOOL, *INTEGERS)),
]
EXACT_BINARY = [
    *each(["add", "multiply", "minimum", "maximum", *COMPARISONS], DTYPES),
    *each(["subtract", "divide", "floor_divide", "remainder", "fmod"], NUMBERS),
    *each(["logical_and", "logical_or", "logical_xor"], (BOOL, np.dtype(np.int16), F32)),
    *each(["copysign"], FLOATS),
    *each(["bitwise_and", "bitwise_or", "bitwise_xor"], (BOOL, *INTEGERS)),
    *each(["bitwise_left_shift", "bitwise_right_shift"], INTEGERS),
]


@pytest.mark.parametrize(("name", "dtype"), EXACT_UNARY)
def test_exact_unary(name, dtype):
    (x,) = operands(dtype, 1)
    check(ours(name)(x), in_numpy(getattr(np, name), x))


@pytest.mark.parametrize(("name", "dtype"), EXACT_BINARY)
def test_exact_binary(name, dtype):
    a, b = operands(dtype, 2)
    reference = {"minimum": minimum, "maximum": maximum}.get(name, getattr(np, name))
    check(frit.jit(ours(name))(a, b), in_numpy(reference, a, b))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_nextafter(dtype):
    a, b = operands(dtype, 2)
    check(frit.nextafter(a, b), np.where(a == b, b, np.nextafter(a, b)))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_powers_wrap(dtype):
    a, b = operands(dtype, 2)
    b = np.maximum(b, 0)
    check(frit.pow(a, b), a**b)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_division_by_constants(dtype):
    divisors = [n for n in (0, 1, -1, 2, -4, 7, -7, np.iinfo(dtype).max) if n >= np.iinfo(dtype).min]

    def divisions(x):
        return [divmod(x, divisor) for divisor in divisors]

    (x,) = operands(dtype, 1)
    check(frit.jit(divisions)(x), divisions(x))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_where_and_clip(dtype):
    a, b, c = operands(dtype, 3)
    check(frit.where(a, b, c), np.where(a != 0, b, c))
    check(frit.clip(a, b, c), in_numpy(lambda a, b, c: minimum(maximum(a, b), c), a, b, c))


#: The bound in ulps of each maths function.
UNARY_MATHS = dict.fromkeys(["exp", "exp2", "expm1", "log", "log1p", "log2", "log10", "rsqrt"], 2) | (
    dict.fromkeys(
        [
            "sin",
            "cos",
            "tan",
            "asin",
            "acos",
            "atan",
            "sinh",
            "cosh",
            "tanh",
            "asinh",
            "acosh",
            "atanh",
            "erf",
        ],
        4,
    )
)
BINARY_MATHS = {"pow": 4, "atan2": 4, "hypot": 2}
BEYOND_NUMPY = {"rsqrt": lambda x: 1 / np.sqrt(x), "erf": lambda x: scipy.special.erf(x.astype(F64))}


def check_maths(got, value, dtype, ulps):
    check(got, within_ulps(value, dtype, ulps))
    check(got[value == 0], value[value == 0].astype(F64).astype(dtype), "zeros")


@pytest.mark.parametrize(("name", "dtype"), each(UNARY_MATHS, FLOATS))
def test_unary_maths(name, dtype):
    (x,) = operands(dtype, 1)
    value = (BEYOND_NUMPY.get(name) or getattr(np, name))(widened(x))
    check_maths(frit.jit(ours(name))(x), value, dtype, UNARY_MATHS[name])


@pytest.mark.parametrize(("name", "dtype"), each(BINARY_MATHS, FLOATS))
def test_binary_maths(name, dtype):
    a, b = operands(dtype, 2)
    check_maths(ours(name)(a, b), getattr(np, name)(widened(a), widened(b)), dtype, BINARY_MATHS[name])


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_constant_exponents(dtype):
    exponents = (0, 1, 2, 3, 4, -1, -2, 0.5, -0.5, 1.5)
    (x,) = operands(dtype, 1)
    for got, exponent in zip(
        frit.jit(lambda x: [frit.pow(x, n) for n in exponents])(x), exponents, strict=True
    ):
        check_maths(got, np.power(widened(x), np.full(x.shape, exponent)), dtype, 4)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_logaddexp(dtype):
    a, b = operands(dtype, 2)
    value = np.logaddexp(widened(a), widened(b))
    check(frit.logaddexp(a, b), Near(value, 2 * ulp(np.maximum(np.abs(value), 1), dtype), dtype))


def converted(x, dtype):
    """Floats round once, and saturate on their way to integers. Integers wrap."""
    exact = widened(x).astype(np.longdouble)
    if dtype in FLOATS:
        return rounded(exact, dtype)
    if dtype in INTEGERS and x.dtype in FLOATS:
        low, high = np.longdouble([np.iinfo(dtype).min, np.iinfo(dtype).max])
        return np.clip(np.where(np.isnan(exact), 0, exact), low, high).astype(dtype)
    return x.astype(dtype)


def cast_operands(dtype):
    """Values beside each integer limit, and beside the ties of each float's rounding."""
    limits = [2**bits + step for bits in (7, 8, 15, 16, 31, 32, 63, 64) for step in (-1, 0, 1)]
    ties = [
        2**top + odd * 2 ** (top - digits) + nudge
        for top, digits in itertools.product((14, 30, 50, 62, 63), (8, 11, 24, 53))
        for odd, nudge in itertools.product((1, 3), (-1, 0, 1))
        if top > digits
    ]
    whole = [sign * n for n in limits + ties for sign in (1, -1)]
    if dtype in FLOATS:
        values = np.outer([1, 2.0**-50, 2.0**-74], np.array(whole, F64)).ravel()
    else:
        values = np.array([n % 2**64 for n in whole], np.uint64)
    return np.concatenate([*operands(dtype, 1), values.astype(dtype)])


@pytest.mark.every_target
@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_casts(source):
    x = cast_operands(source)
    results = frit.jit(lambda x: [x.astype(target) for target in DTYPES])(x)
    for target, got in zip(DTYPES, results, strict=True):
        check(got, converted(x, target), f"to {target}")


@pytest.mark.every_target
@pytest.mark.parametrize("dtype", [F16, BF16], ids=str)
def test_every_16_bit_float_through_a_fused_chain(dtype):
    def chain(x, y):
        return x.astype(F32), (x * y + x) / y - y, np.where(x < y, -x, np.sqrt(abs(y)))

    x = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    y = np.random.default_rng(0).permutation(x)
    check(frit.jit(chain)(x, y), chain(x, y))


@pytest.mark.parametrize("shape", [(3, 5, 7), (2, 67, 131), (5, 301, 263), (40_001, 3, 2)], ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_operands_of_different_layouts_sizes_and_ranks(layout, shape):
    def mixed(x, y, row, column):
        return np.where(row > 0, x * y, column), x > column

    x, y = LAYOUTS[layout](sample(shape)), sample(shape, F16, 1)
    row, column = sample(shape[2], np.int8, 2), sample((shape[1], 1), F32, 3)
    check(frit.jit(mixed)(x, y, row, column), mixed(x, y, row, column))


@pytest.mark.every_target
@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("shape", [(9_000_011,), (3001, 2999)], ids=str)
def test_results_larger_than_the_caches(shape):
    def two_widths(x, scale):
        return x * scale, x > scale

    x, scale = sample(shape, np.int8), sample(shape[-1])
    check(frit.jit(two_widths)(x, scale), two_widths(x, scale))


def test_fast_math_stays_close_and_keeps_nan_and_infinity():
    def formula(x, y):
        return (x * y + x) / 3

    x, y = sample(67), sample(67, seed=1)
    x[:3] = np.nan, np.inf, -np.inf
    np.testing.assert_allclose(frit.jit(formula, fast_math=True)(x, y), formula(x, y), rtol=1e-6, atol=1e-6)
