"""Convolution and its gradients. Small whole numbers make the sums exact in any order."""

import dataclasses
import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import frit
from checks import BF16, F16, F32, F64, LAYOUTS, LEVELS, Near, check, sample, stored_in_order, ulp, widened
from test_gradient_gaps import IN_EACH_FORM


def whole(shape, dtype=F32, seed=0):
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(dtype)


def check_exact(got, want, dtype=F32):
    """Each of `got` is its counterpart rounded to `dtype`, but for the signs of zeros."""
    check(list(got), [Near(widened(x), 0, np.dtype(dtype)) for x in want])


def places_of(extents, sizes, stride=1, padding=0, dilation=1):
    """The flat index of each (tap, window...) in data of these extents, or -1 in the padding."""
    stride, padding, dilation = (np.broadcast_to(x, len(sizes)) for x in (stride, padding, dilation))
    places = np.pad(
        np.arange(math.prod(extents)).reshape(extents), np.c_[padding, padding], constant_values=-1
    )
    windows = sliding_window_view(places, (np.array(sizes) - 1) * dilation + 1)
    windows = windows[tuple(slice(None, None, step) for step in (*stride, *dilation))]
    return np.moveaxis(windows.reshape(*windows.shape[: len(sizes)], -1), -1, 0)


def gathered(x, places, fill=0):
    """As (batch, channel, tap, window...)."""
    flat = x.reshape(*x.shape[:2], math.prod(x.shape[2:]))
    return np.concatenate([flat, np.full((*x.shape[:2], 1), fill, x.dtype)], -1)[..., places]


def scattered(terms, places, shape):
    """The transpose of `gathered`."""
    flat = np.zeros((*shape[:2], math.prod(shape[2:]) + 1))
    np.add.at(flat, (..., places), terms)
    return flat[..., :-1].reshape(shape)


@dataclasses.dataclass
class Layer:
    """A convolution of data x and filters w with results y, and NumPy's way to each from the other two."""

    x_shape: tuple
    w_shape: tuple
    stride: int | tuple = 1
    padding: int | tuple = 0
    dilation: int | tuple = 1
    groups: int = 1

    def __post_init__(self):
        self.options = {name: getattr(self, name) for name in ("stride", "padding", "dilation", "groups")}
        self.places = places_of(self.x_shape[2:], self.w_shape[2:], self.stride, self.padding, self.dilation)
        self.y_shape = (self.x_shape[0], self.w_shape[0], *self.places.shape[1:])

    def operands(self, dtype=F32, seed=0):
        shapes = self.x_shape, self.w_shape, self.y_shape
        return [whole(shape, dtype, seed + i) for i, shape in enumerate(shapes)]

    def conv(self, x, w):
        return frit.conv(x, w, **self.options)

    def conv_transpose(self, y, w):
        reach = (np.array(self.w_shape[2:]) - 1) * self.dilation + 1
        unused = (self.x_shape[2:] + 2 * np.array(self.padding) - reach) % self.stride
        return frit.conv_transpose(y, w, output_padding=tuple(unused.tolist()), **self.options)

    def _patches(self, x):
        depth = math.prod(self.w_shape[1:])
        return gathered(x.astype(F64), self.places).reshape(len(x), self.groups, depth, self.places[0].size)

    def _filters(self, w):
        return w.astype(F64).reshape(self.groups, len(w) // self.groups, math.prod(w.shape[1:]))

    def _results(self, y):
        return y.astype(F64).reshape(len(y), self.groups, y.shape[1] // self.groups, self.places[0].size)

    def y(self, x, w):
        return (self._filters(w) @ self._patches(x)).reshape(self.y_shape)

    def x(self, y, w):
        terms = (self._filters(w).mT @ self._results(y)).reshape(*self.x_shape[:2], *self.places.shape)
        return scattered(terms, self.places, self.x_shape)

    def w(self, x, y):
        return (self._results(y) @ self._patches(x).mT).sum(0).reshape(self.w_shape)


LAYERS = {
    "line": Layer((2, 3, 37), (5, 3, 4), padding=2),
    "line_with_gaps": Layer((2, 9, 41), (10, 9, 2), stride=5, padding=1),
    "line_dilated": Layer((1, 8, 50), (17, 8, 3), stride=4, padding=3, dilation=6),
    "stem": Layer((1, 3, 23, 20), (16, 3, 7, 7), stride=2, padding=3),
    "square": Layer((2, 16, 9, 11), (33, 16, 3, 3), padding=1),
    "pointwise": Layer((2, 17, 7, 6), (24, 17, 1, 1), stride=2),
    "patches": Layer((2, 3, 13, 16), (20, 3, 4, 4), stride=4),
    "uneven": Layer((1, 2, 11, 14), (3, 2, 2, 3), stride=(1, 3), padding=(0, 2), dilation=(3, 2)),
    "mostly_padding": Layer((1, 2, 1, 2), (3, 2, 2, 3), padding=4, stride=(3, 1)),
    "one_window": Layer((3, 8, 3, 4), (9, 8, 3, 4)),
    "groups": Layer((2, 24, 8, 7), (27, 8, 3, 2), padding=1, groups=3),
    "depthwise": Layer((2, 19, 10, 9), (19, 1, 3, 3), padding=1, groups=19),
    "depthwise_doubling": Layer((1, 16, 11, 9), (32, 1, 5, 5), stride=2, padding=2, groups=16),
    "volume": Layer((2, 8, 5, 6, 7), (6, 4, 2, 3, 3), stride=(1, 2, 1), padding=(1, 0, 1), groups=2),
    "empty_batch": Layer((0, 8, 5, 5), (4, 8, 3, 3), stride=2),
    "no_channels": Layer((2, 0, 5), (4, 0, 3)),
    "no_filters": Layer((2, 3, 5), (0, 3, 3)),
}


def with_gradients(function):
    def differentiated(*arguments):
        result, pull_back = frit.vjp(function, *arguments[:-1])
        return result, *pull_back(arguments[-1])

    return differentiated


def check_three_ways(layer, dtype=F32, arranged=lambda x: x, fusion="full"):
    x, w, y = map(arranged, layer.operands(dtype))
    got = frit.jit(with_gradients(layer.conv), fusion=fusion)(x, w, y)
    check_exact(got, [layer.y(x, w), layer.x(y, w), layer.w(x, y)], dtype)


@pytest.mark.parametrize("name", LAYERS)
def test_conv_and_its_gradients(name):
    check_three_ways(LAYERS[name])


@pytest.mark.parametrize("name", LAYERS)
def test_conv_transpose_and_its_gradients(name):
    layer = LAYERS[name]
    x, w, y = layer.operands()
    got = frit.jit(with_gradients(layer.conv_transpose))(y, w, x)
    check_exact(got, [layer.x(y, w), layer.y(x, w), layer.w(x, y)])


@pytest.mark.every_target
@pytest.mark.parametrize("dtype", [F16, BF16, F64], ids=str)
@pytest.mark.parametrize("name", ["square", "depthwise"])
def test_floats_are_rounded_once(name, dtype):
    check_three_ways(LAYERS[name], dtype, lambda x: np.abs(x) * dtype.type(3))


@pytest.mark.parametrize("dtype", [F16, BF16, F32], ids=str)
def test_fractions_are_summed_in_float32(dtype):
    layer = LAYERS["square"]
    x, w = sample(layer.x_shape, dtype), sample(layer.w_shape, dtype, 1)
    value, size = layer.y(x, w), layer.y(np.abs(x), np.abs(w))
    check(layer.conv(x, w), Near(value, 8 * np.finfo(F32).eps * size + ulp(value, dtype) / 2, dtype))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.int64])
def test_integers_wrap(dtype):
    layer = LAYERS["groups"]
    x, w, y = (each * dtype(9) for each in layer.operands(dtype))
    want = [each.astype(np.int64).astype(dtype) for each in (layer.y(x, w), layer.x(y, w))]
    check([layer.conv(x, w), layer.conv_transpose(y, w)], want)


def test_operands_are_promoted():
    layer = LAYERS["line"]
    x, w, _ = layer.operands()
    check_exact([layer.conv(x.astype(np.int8), w.astype(F16))], [layer.y(x, w)], F16)


ARRANGEMENTS = {
    **{name: LAYOUTS[name] for name in LAYOUTS if name != "dense"},
    "channels_last": lambda x: stored_in_order(x, (0, 2, 3, 1)),
    "batch_last": lambda x: stored_in_order(x, (2, 1, 3, 0)),
}


@pytest.mark.parametrize("layout", ARRANGEMENTS)
def test_operands_may_lie_in_any_order(layout):
    check_three_ways(
        Layer((2, 16, 6, 5), (18, 8, 3, 2), stride=(2, 1), padding=1, groups=2), F32, ARRANGEMENTS[layout]
    )


@pytest.mark.parametrize("fusion", LEVELS[:-1])
def test_lower_levels_of_fusion(fusion):
    check_three_ways(LAYERS["line_dilated"], fusion=fusion)


@pytest.mark.parametrize("name", ["line", "uneven", "volume"])
def test_the_batch_axis_may_be_left_out(name):
    layer = LAYERS[name]
    x, w, y = layer.operands()
    check_exact([layer.conv(x[0], w), layer.conv_transpose(y[0], w)], [layer.y(x, w)[0], layer.x(y, w)[0]])


@pytest.mark.parametrize(("taps", "dilation"), [((3, 3), 1), ((2, 4), 1), ((4, 1), (3, 2))])
def test_same_padding_puts_an_odd_zero_at_the_far_end(taps, dilation):
    x, w = whole((2, 3, 6, 7)), whole((4, 3, *taps), seed=1)
    totals = (np.array(taps) - 1) * dilation
    padded = np.pad(x, [(0, 0), (0, 0), *((n // 2, n - n // 2) for n in totals)])
    want = Layer(padded.shape, w.shape, dilation=dilation).y(padded, w)
    assert want.shape[2:] == x.shape[2:]
    pairs = (x, "same"), (padded, "valid")
    check_exact([frit.conv(data, w, padding=name, dilation=dilation) for data, name in pairs], [want, want])


def test_output_padding_may_reach_the_dilation():
    y, w = np.array([[1, 2]], F32), np.array([[[1, 10]]], F32)
    check_exact([frit.conv_transpose(y, w, dilation=3, output_padding=2)], [[[1, 2, 0, 10, 20, 0, 0]]])


@IN_EACH_FORM
@pytest.mark.parametrize("name", ["line_with_gaps", "depthwise"])
def test_second_derivatives(name, grad):
    layer = LAYERS[name]
    (x, w, y), (u, v, _) = layer.operands(), layer.operands(seed=5)

    def slope(arguments):
        _, dx, dw = with_gradients(layer.conv)(*arguments)
        return (dx * u).sum() + (dw * v).sum()

    check_exact(grad(slope)((x, w, y)), [layer.x(y, v), layer.w(u, y), layer.y(u, w) + layer.y(x, v)])


@IN_EACH_FORM
def test_data_that_no_window_holds_adds_zero(grad):
    layer = Layer((1, 2, 12), (3, 2, 2), stride=3)
    x, w, y = layer.operands()
    is_held = np.isin(np.arange(12), layer.places)
    got = grad(lambda p: (layer.conv(p[0] * p[0], p[1]) * y).sum())((np.where(is_held, x, np.nan), w))
    check_exact(got, [2 * x * layer.x(y, w), layer.w(x * x, y)])


@IN_EACH_FORM
@pytest.mark.parametrize("is_transposed", [False, True])
def test_what_reaches_only_dropped_results_adds_zero(is_transposed, grad):
    """The loss drops a sample, a group of channels and the last places."""
    layer = Layer((2, 4, 11), (4, 2, 3), stride=2, groups=2)
    x, w, y = layer.operands()
    function, data, weights = (layer.conv_transpose, y, x) if is_transposed else (layer.conv, x, y)
    kept = np.zeros_like(weights)
    kept[0, :2, :3] = weights[0, :2, :3]
    slope = layer.y(kept, w) if is_transposed else layer.x(kept, w)
    gapped, filters = data.copy(), w.copy()
    gapped[1] = gapped[:, 2:] = gapped[..., -2:] = filters[2:] = np.nan
    got = grad(lambda p: (function(p[0] * abs(p[0]), p[1]) * weights)[0, :2, :3].sum())((gapped, filters))
    squared = data * abs(data)
    dw = layer.w(kept, squared) if is_transposed else layer.w(squared, kept)
    check_exact(got, [2 * abs(data) * slope, dw])


@IN_EACH_FORM
def test_data_that_conv_transpose_crops_away_adds_zero(grad):
    x, w = np.array([[np.nan, 3, np.inf]], F32), np.array([[[5]]], F32)
    got = grad(lambda p: frit.conv_transpose(*p, padding=1).sum())((x, w))
    check_exact(got, [[[0, 5, 0]], [[[3]]]])


@IN_EACH_FORM
def test_a_tap_that_falls_only_on_dropped_results_adds_zero(grad):
    x, w = np.array([[1, 2, 3]], F32), np.array([[[5, np.nan]]], F32)
    got = grad(lambda p: frit.conv_transpose(*p, stride=2)[:, ::2].sum())((x, w))
    check_exact(got, [[[5, 5, 5]], [[[6, 0]]]])


def test_a_nan_reaches_only_the_windows_that_hold_it():
    layer = LAYERS["depthwise_doubling"]
    x, w, y = layer.operands()
    x[0, 3, 4, 4] = y[0, 5, 2, 2] = np.nan
    check_exact([layer.conv(x, w), layer.conv_transpose(y, w)], [layer.y(x, w), layer.x(y, w)])


def test_generalised_kernels():
    jitted = frit.jit(with_gradients(lambda x, w: frit.conv(x, w, stride=2, padding=1)))
    for batch, height, width in [(2, 9, 12), (3, 14, 9), (2, 21, 20), (1, 8, 31)]:
        layer = Layer((batch, 8, height, width), (16, 8, 3, 3), stride=2, padding=1)
        x, w, y = layer.operands()
        check_exact(jitted(x, w, y), [layer.y(x, w), layer.x(y, w), layer.w(x, y)])


@pytest.mark.parametrize("function", [np.convolve, np.correlate])
@pytest.mark.parametrize("lengths", [(40, 7), (4, 9), (6, 6), (5, 1)])
def test_numpys_filters(function, lengths):
    a, v = (whole(length, seed=length + i) for i, length in enumerate(lengths))
    v[0] = np.inf  # It must not meet a zero beyond the ends.

    def in_each_mode(a, v):
        return [function(a, v, mode) for mode in ("full", "same", "valid")]

    check_exact(frit.jit(in_each_mode)(a, v), in_each_mode(a, v))


def test_the_gradient_of_strided_windows():
    def windows(x):
        return sliding_window_view(x, 5, axis=0)[1::3, :, ::2]

    x, g = whole((21, 3)), whole((6, 3, 3), seed=1)
    want = np.zeros(x.size)
    np.add.at(want, windows(np.arange(x.size).reshape(x.shape)), g)
    got = frit.jit(with_gradients(lambda x: windows(x).copy()))(x, g)
    check_exact(got, [windows(x), want.reshape(x.shape)])


def ops_in(report):
    return {node.op for node in report.nodes}


@pytest.mark.parametrize("name", ["line_dilated", "stem", "depthwise_doubling", "volume"])
def test_no_gradient_scatters_or_gathers(name):
    layer = LAYERS[name]
    x, w, y = layer.operands()
    for function, arguments in (layer.conv, (x, w, y)), (layer.conv_transpose, (y, w, x)):
        ops = ops_in(frit.jit(with_gradients(function)).explain(*arguments))
        assert "matmul" in ops and not ops & {"scatter", "take_along_axis"}


@pytest.mark.cpu_only
@pytest.mark.parametrize(("taps", "groups"), [(1, 1), (3, 1), (3, 32)])
def test_bias_norm_activation_and_residual_fuse_into_a_convolution(taps, groups):
    layer = Layer((2, 32, 30, 30), (32, 32 // groups, taps, taps), groups=groups)
    x, w, skip = (stored_in_order(each, (0, 2, 3, 1)) for each in layer.operands())
    bias, mean, scale = (whole((32, 1, 1), seed=seed) for seed in range(3))
    variance = np.full((32, 1, 1), 4, F32)

    def after(y, skip, bias, mean, variance, scale):
        return np.maximum((y + bias - mean) / np.sqrt(variance) * scale + skip, 0)

    block, rest = (
        frit.jit(lambda x, w, *rest: after(layer.conv(x, w), *rest)),
        (skip, bias, mean, variance, scale),
    )
    check_exact([block(x, w, *rest)], [after(layer.y(x, w), *rest)])
    report = block.explain(x, w, *rest)
    (kernel,) = (kernel for kernel in report.kernels if kernel.bytes_written > w.nbytes + 1024)
    assert {"matmul", "maximum"} <= set(kernel.ops) and kernel.bytes_written == skip.nbytes
    assert report.temporary_bytes < skip.nbytes / 4


X, W = np.ones((2, 4, 6, 6), F32), np.ones((4, 4, 3, 3), F32)
HUGE = 2**62
#: The arguments, the options, and the error of both functions.
MISTAKES = [
    ((X, W[0, 0]), {}, frit.ShapeError, "two axes of channels, and then 1 to 3 of taps"),
    ((X[None, None], W[None, None]), {}, frit.ShapeError, "1 to 3 of taps"),
    ((X[0, 0], W), {}, frit.ShapeError, r"the axes \(batch, channels\) and then 2 spatial ones"),
    ((X[:, :3], W), {}, frit.ShapeError, "the data have 3 channels, and the filters take 4"),
    ((X, W), {"groups": 3}, frit.ShapeError, "3 groups do not divide the filters' first axis"),
    ((X, W), {"groups": HUGE}, frit.ShapeError, "groups do not divide"),
    ((X, W), {"groups": 0}, ValueError, "groups must be 1 or more, not 0"),
    ((X, W), {"groups": 1.0}, TypeError, "groups"),
    ((X, W[..., :0]), {}, ValueError, "the size of a window must be from 1 to"),
    ((X, W), {"stride": 0}, ValueError, r"a stride must be from 1 to \d+, not 0"),
    ((X, W), {"stride": (1, HUGE)}, ValueError, "a stride must be from 1 to"),
    ((X, W), {"stride": 10**30}, (ValueError, OverflowError), "stride"),
    ((X, W), {"stride": 1.5}, TypeError, "stride"),
    (
        (X, W),
        {"stride": (1, 1, 1)},
        ValueError,
        r"stride is \(1, 1, 1\); give one number, or one for each of the 2",
    ),
    ((X, W), {"dilation": ()}, ValueError, r"dilation is \(\); give one number"),
    ((X, W), {"dilation": -1}, ValueError, "a dilation must be from 1 to"),
    ((X, W), {"dilation": HUGE}, ValueError, "a dilation must be from 1 to"),
    ((X, W), {"padding": -1}, ValueError, r"the padding must be from 0 to \d+, not -1"),
    ((X, W), {"padding": 2**63 - 1}, ValueError, "the padding must be from 0 to"),
    ((X > 0, W > 0), {}, TypeError, "bool"),
]


@pytest.mark.parametrize("function", [frit.conv, frit.conv_transpose])
@pytest.mark.parametrize(("arguments", "options", "error", "message"), MISTAKES)
def test_mistakes(function, arguments, options, error, message):
    with pytest.raises(error, match=f"{function.__name__}: .*{message}"):
        function(*arguments, **options)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"groups": 2}, frit.ShapeError, "the filters take 4 in each of 2 groups"),
        ({"dilation": 3}, frit.ShapeError, "a window of 7 elements does not fit a padded extent of 6"),
        ({"padding": "full"}, ValueError, 'padding must be numbers, "valid" or "same", not \'full\''),
        ({"padding": "same", "stride": 2}, ValueError, 'padding="same" needs a stride of 1'),
        ({"padding": "same", "dilation": HUGE}, ValueError, "a dilation must be from 1 to"),
        ({"padding": "same", "dilation": -HUGE}, ValueError, "a dilation must be from 1 to"),
        ({"padding": "same", "dilation": (1, 1, 1)}, ValueError, "dilation is"),
        ({"padding": "same", "dilation": ()}, ValueError, "dilation is"),
        ({"padding": 2**30}, frit.ShapeError, "too big"),
    ],
)
def test_mistakes_in_conv(options, error, message):
    with pytest.raises(error, match=message):
        frit.conv(X, W, **options)


@pytest.mark.parametrize(
    ("x", "options", "error", "message"),
    [
        (
            X,
            {"output_padding": 1},
            ValueError,
            "output_padding is 1; it must be zero or more, and below the stride",
        ),
        (X, {"output_padding": -1, "stride": 2}, ValueError, "output_padding is -1"),
        (X, {"output_padding": (0, 0, 0)}, ValueError, r"output_padding is \(0, 0, 0\)"),
        (X, {"padding": 4}, frit.ShapeError, r"with a padding of \(4, 4\) leave no result"),
        (X[..., :0], {}, frit.ShapeError, "leave no result"),
        (X, {"padding": "same"}, TypeError, "padding"),
        (X, {"stride": 2**30}, frit.ShapeError, "too big"),
        (
            np.broadcast_to(X[..., :1], (2, 4, 6, 2**40)),
            {"stride": 2**30},
            frit.ShapeError,
            "axis 3 overflows",
        ),
    ],
)
def test_mistakes_in_conv_transpose(x, options, error, message):
    with pytest.raises(error, match=message):
        frit.conv_transpose(x, W, **options)


def test_a_huge_stride_costs_no_more_than_its_windows():
    layer = Layer((1, 2, 5, 5), (3, 2, 2, 2), stride=2**30)
    check_three_ways(layer)


@pytest.mark.parametrize("option", ["stride", "dilation"])
@pytest.mark.not_on_ascend
def test_huge_padding_costs_no_more_than_its_windows(option):
    """Of three windows, or of three taps, only the middle one meets the data."""
    x = np.array([[[2, 3]]], F32)
    w, g, want = {
        "stride": ([5], [1, 7, 1], [[0, 10, 0], [35, 0], [14]]),
        "dilation": ([1, 5, 1], [1, 7], [[10, 15], [5, 35], [0, 23, 0]]),
    }[option]
    function = frit.jit(with_gradients(lambda x, w: frit.conv(x, w, padding=2**30, **{option: 2**30})))
    arguments = x, np.array([[w]], F32), np.array([[g]], F32)
    assert function.explain(*arguments).temporary_bytes < 2**20
    check_exact(function(*arguments), [[[each]] for each in want])
