"""Numerical faults that fusion compilers are known for."""

import ctypes
import ctypes.util
import platform

import numpy as np
import pytest
from numpy import float32 as f32, float64 as f64, inf, int32, int64, nan, uint8

import frit
from checks import BF16, F16, F32, F64, FLOATS, LENGTHS, LEVELS, Near, check, sample, summed, within_ulps

INT_MIN, INT_MAX = -(2**31), 2**31 - 1


def about(values, dtype=F32):
    """Figures that are known to six digits."""
    return Near(f64(values), 5e-6 * np.abs(values), dtype)


def to(*dtypes):
    def convert(x):
        for dtype in dtypes:
            x = x.astype(dtype)
        return x

    return convert


ZEROS = f32([-0.0, 0.0]), f32([0.0, -0.0])
DIVISION = int32([7, -7, 7, INT_MIN]), int32([0, 2, -2, -1])
SUBNORMAL = f32([1e-40])

#: A function, the values of each argument, and the results.
ELEMENTWISE = {
    "n2_maximum keeps NaN": (frit.maximum, f32([nan, 1]), f32([1, nan]), f32([nan, nan])),
    "n2_minimum keeps NaN": (frit.minimum, f32([nan, 1]), f32([1, nan]), f32([nan, nan])),
    "n2_maximum with zero keeps NaN": (lambda x: frit.maximum(x, 0), f32([nan, -2]), f32([nan, 0])),
    "n2_relu keeps NaN": (frit.relu, f32([nan, -2, -0.0]), f32([nan, 0, 0])),
    "n2_clip keeps NaN": (lambda x: frit.clip(x, 0, 1), f32([nan, 2, -1]), f32([nan, 1, 0])),
    "n2_sign keeps NaN": (frit.sign, f32([nan, -3]), f32([nan, -1])),
    "n5_a product has one value": (lambda x, y: x * y - x * y, *[f32([1 + 2**-12])] * 2, f32([0])),
    "n5_a product is rounded before a sum": (
        lambda x, y, z: x * y - z,
        *[f32([1 + 2**-12])] * 2,
        f32([1 + 2**-11]),
        f32([0]),
    ),
    "n7_adding zero clears the sign of zero": (lambda x: 1 / (x + 0.0), f32([-0.0]), f32([inf])),
    "n7_negation sets the sign of zero": (lambda x: 1 / -x, f32([0.0]), f32([-inf])),
    "n7_ceil keeps the sign of zero": (lambda x: 1 / frit.ceil(x), f32([-0.5]), f32([-inf])),
    "n7_signbit sees the sign of zero": (frit.signbit, f64([-0.0, 0.0]), np.array([True, False])),
    "n7_expm1 keeps the sign of zero": (frit.expm1, ZEROS[0], ZEROS[0]),
    "n7_the smaller zero is negative": (frit.minimum, *ZEROS, f32([-0.0, -0.0])),
    "n7_the larger zero is positive": (frit.maximum, *ZEROS, f32([0.0, 0.0])),
    "n8_pow has its special cases": (
        frit.pow,
        f32([-2, -2, nan, 1, 0, -0.0, -inf, -0.0]),
        f32([3, 0.5, 0, nan, 0, -1, 0.5, 0.5]),
        f32([-8, nan, 1, 1, 1, -inf, inf, 0]),
    ),
    "n8_a power of one half is no sqrt": (
        lambda x: frit.pow(x, 0.5),
        f32([-inf, -0.0, 9, -1]),
        f32([inf, 0, 3, nan]),
    ),
    "n8_but NumPy's is": (lambda x: x**0.5, f32([-inf, -0.0, 9, -1]), f32([nan, -0.0, 3, nan])),
    "n8_a float exponent promotes integers": (lambda x: x**-1.0, int32([2, 4]), f64([0.5, 0.25])),
    "n8_an integer exponent keeps float32": (lambda x: x**3, f32([-2, 0.5]), f32([-8, 0.125])),
    "n9_integer division rounds down": (frit.floor_divide, *DIVISION, int32([0, -4, -4, INT_MIN])),
    "n9_a remainder has the divisor's sign": (frit.remainder, *DIVISION, int32([0, 1, -1, 0])),
    "n10_a sum wraps before it widens": (
        lambda x, y: (x + y).astype(int32),
        uint8([200]),
        uint8([100]),
        int32([44]),
    ),
    "n10_unsigned negation wraps": (lambda x: x < -x, uint8([5]), np.array([True])),
    "n10_signed overflow is seen by a comparison": (lambda x: x + 1 > x, int32([INT_MAX]), np.array([False])),
    "n10_signed overflow is seen by a cast": (
        lambda x: (x + 1).astype(int64),
        int32([INT_MAX]),
        int64([INT_MIN]),
    ),
    "n11_a cast to integers truncates": (to(int32), f32([-1.9, 2.9]), int32([-1, 2])),
    "n11_a cast among integers wraps": (to(uint8), int32([300, -1]), uint8([44, 255])),
    "n11_a cast to float16 overflows": (to(F16), f32([65519, 65520]), np.float16([65504, inf])),
    "n11_a cast to bool asks for nonzero": (to(bool), f32([nan, 0.5, -0.0]), np.array([True, True, False])),
    "n11_a cast to int32 saturates": (
        to(int32),
        f32([nan, inf, 3e9, -inf]),
        int32([0, INT_MAX, INT_MAX, INT_MIN]),
    ),
    "n11_a cast to uint8 saturates": (to(uint8), f32([-2, 300, nan]), uint8([0, 255, 0])),
    "n12_a trip through float16 rounds": (to(F16, F32), f32([2049, 1e5, 1e-8]), f32([2048, inf, 0])),
    "n12_a trip through bfloat16 rounds": (to(BF16, F32), f32([257, 259]), f32([256, 260])),
    "n12_a trip through bfloat16 keeps NaN": (
        to(BF16, F32),
        np.uint32([0x7F800001, 0xFFFFFFFF]).view(F32),
        f32([nan, nan]),
    ),
    "n13_log does not undo exp": (lambda x: frit.log(frit.exp(x)), f32([100]), f32([inf])),
    "n13_exponentials are not merged": (lambda x: frit.exp(x) * frit.exp(-x), f32([200]), f32([nan])),
    "n13_sqrt does not undo a square": (lambda x: frit.sqrt(x * x), f32([1e20]), f32([inf])),
    "n13_times zero is not zero": (lambda x: x * 0, f32([inf, -1]), f32([nan, -0.0])),
    "n13_a value less itself is not zero": (lambda x: x - x, f32([inf]), f32([nan])),
    "n13_a value over itself is not one": (lambda x: frit.isnan(x / x), f32([0]), np.array([True])),
    "n13_sums are not reassociated": (lambda x: (x + 1e8) - 1e8, f32([1]), f32([0])),
    "n13_division uses no reciprocal": (lambda x: frit.floor(x / 41), f32([41]), f32([1])),
    "n14_a float32 constant keeps its bits": (
        lambda x: x * (1 / 3),
        f32([1]),
        np.uint32([0x3EAAAAAB]).view(F32),
    ),
    "n14_a float64 constant keeps its bits": (
        lambda x: x * (1 + 2**-52),
        f64([1]),
        f64([1.0000000000000002]),
    ),
    "n14_a constant may be NaN": (lambda x: frit.where(x > 0, x, nan), f32([1, -1]), f32([1, nan])),
    "n14_a constant may be infinite": (lambda x: frit.where(x > 0, x, -inf), f32([1, -1]), f32([1, -inf])),
    "n15_a subnormal is not zero": (lambda x: x == 0, SUBNORMAL, np.array([False])),
    "n15_a subnormal has a logarithm": (frit.log, SUBNORMAL, about([-92.1034])),
    "n15_a subnormal has a root": (frit.sqrt, SUBNORMAL, np.sqrt(SUBNORMAL)),
    "n15_a subnormal times infinity": (lambda x: x * inf, SUBNORMAL, f32([inf])),
    "v3_acosh does not overflow": (frit.acosh, f64([1e200]), about([461.21017], F64)),
    "v3_asinh does not overflow": (frit.asinh, f32([1e30]), about([69.7707])),
    "v3_expm1 does not cancel": (frit.expm1, f32([1e-10]), about([1e-10])),
    "v3_tanh saturates": (frit.tanh, f32([200, -200]), f32([1, -1])),
}


def picked(want, places):
    if isinstance(want, Near):
        return Near(want.value[places], want.error[places], want.dtype)
    return want[places]


@pytest.mark.every_target
@pytest.mark.parametrize("name", ELEMENTWISE)
def test_arguments_in_every_lane(name):
    function, *columns, want = ELEMENTWISE[name]
    compiled, count = frit.jit(function), len(columns[0])
    for length in LENGTHS:
        for shift in range(count):
            places = (np.arange(length) + shift) % count
            check(compiled(*(column[places] for column in columns)), picked(want, places))


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_constants(name):
    function, *columns, want = ELEMENTWISE[name]
    runs = [np.full(length, i) for length in LENGTHS for i in range(len(columns[0]))]

    @frit.jit
    def folded():
        return [function(*(frit.full(len(run), column[run[0]]) for column in columns)) for run in runs]

    check(folded(), [picked(want, run) for run in runs])


@pytest.mark.parametrize("name", [name for name, row in ELEMENTWISE.items() if len(row) == 4])
def test_one_constant_beside_an_argument(name):
    function, lefts, rights, want = ELEMENTWISE[name]
    for i, (left, right) in enumerate(zip(lefts, rights, strict=True)):
        mixed = frit.jit(lambda x, y, left=left, right=right: (function(x, right), function(left, y)))
        check(mixed(np.full(17, left), np.full(17, right)), [picked(want, np.full(17, i))] * 2)


@pytest.mark.every_target
@pytest.mark.parametrize("dtype", [F16, BF16], ids=str)
@pytest.mark.parametrize(
    ("shape", "axis"), [((4096,), 0), ((4096, 2), 0), ((2, 4096), 1), ((3, 4096, 33), 1)]
)
def test_n1_narrow_floats_accumulate_in_float32(dtype, shape, axis):
    def totals(x, y):
        return frit.sum(x, axis), frit.sum(x * y, axis), frit.mean(100 * x, axis)

    ones, kept = np.ones(shape, dtype), shape[:axis] + shape[axis + 1 :]
    want = [np.full(kept, total, dtype) for total in (4096, 4096, 100)]
    check(frit.jit(totals)(ones, ones.copy()), want)
    check(frit.jit(lambda: totals(*[frit.ones(shape, dtype)] * 2))(), want)


@pytest.mark.parametrize(("left", "right"), [((4096,), (4096,)), ((2, 4096), (4096, 3))])
def test_n1_a_float16_dot_accumulates_in_float32(left, right):
    check(frit.matmul(np.ones(left, F16), np.ones(right, F16)), np.full(left[:-1] + right[1:], 4096, F16))


@pytest.mark.every_target
@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((10**6,), 0),
        ((10**6, 2), 0),
        ((2, 10**6), 1),
        ((10**5, 19), 0),
        ((2, 10**5, 19), 1),
        ((10**5, 3, 10), (0, 2)),
        ((20000, 130), 0),
    ],
)
def test_n1_long_sums_are_not_serial(shape, axis):
    tenths = np.full(shape, 0.1, F32)
    exact = tenths.sum(axis, F64)
    want = Near(exact, 1e-6 * exact, F32)
    check(frit.sum(tenths, axis), want)
    check(frit.jit(lambda: frit.sum(frit.full(shape, f32(0.1)), axis))(), want)


def along_both_axes(function, rows):
    """The function over each row, with rows and then with columns contiguous in memory."""
    return [function(x, axis=1) for x in (rows, np.asfortranarray(rows))]


@pytest.mark.every_target
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("length", [3, 17, 67])
def test_n2_extremes_find_a_nan_at_each_place(dtype, length):
    rows = sample((length, length), dtype)
    np.fill_diagonal(rows, nan)
    for extreme, place in ((frit.max, frit.argmax), (frit.min, frit.argmin)):
        check(along_both_axes(extreme, rows), [np.full(length, nan, dtype)] * 2)
        check(along_both_axes(place, rows), [np.arange(length)] * 2)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_n7_extremes_order_the_two_zeros(dtype):
    rows = np.where(np.eye(67, dtype=bool), -0.0, 0.0).astype(dtype)
    check(along_both_axes(frit.min, rows), [np.full(67, -0.0, dtype)] * 2)
    check(along_both_axes(frit.max, -rows), [np.full(67, 0.0, dtype)] * 2)


@pytest.mark.every_target
@pytest.mark.parametrize("repeats", [1, 17, 300_000])
@pytest.mark.parametrize(
    ("values", "largest", "smallest"),
    [([3, nan, 9, nan], 1, 1), ([1, 7, 7], 1, 0), ([-inf] * 3, 0, 0), ([inf] * 3, 0, 0), ([-0.0, 0.0], 0, 0)],
)
def test_n3_argmax_takes_the_first_nan_or_tie(values, largest, smallest, repeats):
    x = np.tile(f32(values), repeats)
    check((frit.argmax(x), frit.argmin(x)), (int64(largest), int64(smallest)))


def written_softmax(x, axis):
    weights = frit.exp(x - frit.max(x, axis, keepdims=True))
    return weights / frit.sum(weights, axis, keepdims=True)


@pytest.mark.parametrize("fusion", LEVELS)
@pytest.mark.parametrize("softmax", [frit.softmax, written_softmax], ids=["composed", "written"])
def test_n4_softmax_of_infinities_spoils_only_their_row(softmax, fusion):
    compiled = frit.jit(softmax, fusion=fusion)
    ends = f32([[0, 0], [-inf, -inf], [inf, 0], [nan, -inf], [1000, 1000]])
    for masked in (0, 1, 64):
        want = np.pad(np.full((5, 2), 0.5, F32), ((0, 0), (masked, 0)))
        want[1:4] = nan
        rows = np.pad(ends, ((0, 0), (masked, 0)), constant_values=-inf)
        check(along_both_axes(compiled, rows), [want] * 2)


@pytest.mark.parametrize("fast_math", [False, True])
@pytest.mark.parametrize("softmax", [frit.softmax, written_softmax], ids=["composed", "written"])
def test_n5_softmax_subtracts_the_maximum_from_the_same_product(softmax, fast_math):
    check(frit.jit(lambda x: softmax(x * 0.7, -1), fast_math=fast_math)(f32([3e10, 1e10])), f32([1, 0]))


@pytest.mark.parametrize("repeats", LENGTHS)
def test_n6_variance_does_not_cancel(repeats):
    x = np.tile(f32([10000, 10001, 10002, 10003]), repeats)
    check(frit.var(x), within_ulps(f64(1.25), F32, 2))
    check(frit.layer_norm(x), about(np.tile([-1.341635, -0.447212, 0.447212, 1.341635], repeats)))


@pytest.mark.parametrize(("length", "value"), [(256, 1234.5), (67, 1234.567), (1000, 0.1)])
def test_n6_a_constant_row_has_no_variance(length, value):
    x = np.full(length, value, F32)
    check((frit.var(x), frit.layer_norm(x)), (f32(0), np.zeros(length, F32)))
    check(frit.jit(lambda: frit.layer_norm(frit.full(length, f32(value))))(), np.zeros(length, F32))


@pytest.fixture
def rounding_upward():
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    upward, before = {"x86_64": 0x800, "aarch64": 0x400000}[platform.machine()], libm.fegetround()

    def call(function, *args):
        assert libm.fesetround(upward) == 0
        try:
            return function(*args), f32(1) + f32(1e-20) > 1
        finally:
            libm.fesetround(before)

    return call


@pytest.mark.parametrize("size", [67, 1 << 20])
def test_n15_the_callers_float_mode_is_neither_used_nor_changed(rounding_upward, size):
    x = sample(size)
    result, still_upward = rounding_upward(frit.jit(lambda x: x * x + x), x)
    assert still_upward
    check(result, x * x + x)


def test_n15_subnormals_survive_in_every_thread_and_in_the_caller():
    x = np.full(1 << 20, SUBNORMAL[0])
    check(frit.jit(lambda x: (x + x, x.sum()))(x), (x + x, summed(x)))
    assert (SUBNORMAL * 2).view(np.uint32) == SUBNORMAL.view(np.uint32) * 2
