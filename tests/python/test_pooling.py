"""Pooling and its gradients, against windows that NumPy gathers."""

import numpy as np
import pytest

import frit
from checks import BF16, BOOL, F16, F32, F64, check, sample, within_roundings
from test_convolution import (
    ARRANGEMENTS,
    HUGE,
    check_exact,
    gathered,
    ops_in,
    places_of,
    scattered,
    whole,
    with_gradients,
)
from test_gradient_gaps import IN_EACH_FORM


class Pool:
    def __init__(self, shape, window, stride=None, padding=0):
        self.shape, self.window, self.options = shape, window, {"stride": stride, "padding": padding}
        self.places = places_of(shape[2:], np.broadcast_to(window, len(shape) - 2), stride or window, padding)
        self.result_shape = (*shape[:2], *self.places.shape[1:])

    def max(self, x):
        return frit.max_pool(x, self.window, **self.options)

    def avg(self, x):
        return frit.avg_pool(x, self.window, **self.options)

    def winners(self, x):
        """For each tap, whether it is the last NaN of its window or, failing that, the first maximum."""
        windows = gathered(x.astype(F64), self.places, -np.inf)
        is_top = (windows == windows.max(2, keepdims=True)) & (self.places >= 0)
        is_nan = np.isnan(windows)
        return (is_top & (is_top.cumsum(2) == 1)) | (is_nan & (is_nan[:, :, ::-1].cumsum(2)[:, :, ::-1] == 1))

    def check_max(self, x, arranged=lambda x: x):
        x, g = arranged(x), arranged(whole(self.result_shape, x.dtype, 1))
        most = gathered(x.astype(F64), self.places, -np.inf).max(2)
        slope = scattered(self.winners(x) * g.astype(F64)[:, :, None], self.places, x.shape)
        check_exact(frit.jit(with_gradients(self.max))(x, g), [most, slope], x.dtype)

    def check_avg(self, x, arranged=lambda x: x):
        x, g = arranged(x), arranged(sample(self.result_shape, x.dtype, 1))

        def both(x, g):
            shares = g[:, :, None] / len(self.places)
            return gathered(x, self.places).mean(2), scattered(shares, self.places, x.shape)

        wide = x.astype(F64), g.astype(F64)
        want = [
            within_roundings(*pair, x.dtype)
            for pair in zip(both(*wide), both(*map(np.abs, wide)), strict=True)
        ]
        check(frit.jit(with_gradients(self.avg))(x, g), want)


POOLS = {
    "line": Pool((2, 3, 37), 4, 1, 2),
    "line_with_gaps": Pool((2, 3, 38), 2, 5),
    "halving": Pool((2, 5, 9, 8), 2),
    "overlapping": Pool((2, 17, 12, 11), 3, 2, 1),
    "uneven": Pool((1, 2, 10, 13), (1, 5), (2, 3), (0, 2)),
    "global": Pool((3, 9, 7, 7), 7),
    "wider_than_the_data": Pool((1, 2, 2, 1), 4, 1, 2),
    "volume": Pool((1, 3, 5, 6, 7), (2, 3, 3), (1, 2, 3), (1, 1, 0)),
    "empty_batch": Pool((0, 3, 6, 6), 3, 2),
}


@pytest.mark.parametrize("name", POOLS)
def test_max_pool_gives_the_gradient_to_the_first_maximum(name):
    POOLS[name].check_max(whole(POOLS[name].shape))


@pytest.mark.parametrize("name", POOLS)
def test_avg_pool_counts_padding_as_zeros(name):
    POOLS[name].check_avg(sample(POOLS[name].shape))


@pytest.mark.every_target
@pytest.mark.parametrize("dtype", [F16, BF16, F64], ids=str)
def test_other_floats(dtype):
    pool = POOLS["line"]
    pool.check_max(sample(pool.shape, dtype))
    pool.check_avg(sample(pool.shape, dtype))


@pytest.mark.parametrize("layout", ["channels_last", "reversed", "strided", "broadcast"])
def test_data_may_lie_in_any_order(layout):
    pool = Pool((2, 9, 7, 6), (3, 2), 2, (1, 0))
    pool.check_max(whole(pool.shape), ARRANGEMENTS[layout])
    pool.check_avg(sample(pool.shape), ARRANGEMENTS[layout])


@pytest.mark.parametrize("name", ["line", "overlapping"])
@pytest.mark.parametrize("values", [[np.nan, 1, 2, 3, np.inf], [-np.inf] * 9 + [-1], [-np.inf]], ids=str)
def test_the_last_nan_wins_and_padding_never_does(name, values):
    POOLS[name].check_max(np.random.default_rng(0).choice(np.array(values, F32), POOLS[name].shape))


def test_the_maximum_of_zeros_is_positive():
    x = np.array([[-0.0, 0.0, 0.0, -0.0, -0.0, -0.0]], F32)
    check(frit.max_pool(x, 2), np.array([[0.0, 0.0, -0.0]], F32))


@pytest.mark.parametrize("dtype", [BOOL, np.int8, np.uint16, np.int64])
def test_max_pool_of_integers(dtype):
    pool = POOLS["line"]
    x = sample(pool.shape, dtype)
    check(pool.max(x), gathered(x, pool.places, x.min()).max(2))


def test_avg_pool_of_integers_gives_floats():
    check(frit.avg_pool(np.array([[1, 2, 4, 7]]), 2), np.array([[1.5, 5.5]]))


def test_a_sum_of_float16_does_not_overflow():
    check(frit.avg_pool(np.full((1, 1, 4, 4), 60_000, F16), 4), np.full((1, 1, 1, 1), 60_000, F16))


def test_the_window_says_whether_there_is_a_batch_axis():
    x = whole((3, 4, 6))
    check(frit.max_pool(x, (2, 2)), x.reshape(3, 2, 2, 3, 2).max((2, 4)))
    check(frit.max_pool(x, 2), x.reshape(3, 4, 3, 2).max(3))
    check(frit.max_pool(x[0], 2), x[0].reshape(4, 3, 2).max(2))


@IN_EACH_FORM
@pytest.mark.parametrize("kind", ["max", "avg"])
def test_second_derivatives(kind, grad):
    pool = Pool((2, 3, 14), 4, 3, 1)
    x, u = whole(pool.shape), whole(pool.shape, seed=1)
    shares = pool.winners(x) if kind == "max" else np.full(pool.places.shape, 0.25)
    function = getattr(pool, kind)
    got = grad(lambda x: (frit.grad(lambda x: (function(x) ** 2).sum())(x) * u).sum())(x)
    moved = (gathered(u, pool.places) * shares).sum(2, keepdims=True)
    check_exact([got], [scattered(2 * moved * shares, pool.places, x.shape)])


@IN_EACH_FORM
def test_losers_add_zero_whatever_their_slope(grad):
    x = np.array([[0, 4, 0, 0, 16, 0, -1]], F32)
    got = grad(lambda x: frit.max_pool(np.sqrt(x), 3, stride=3).sum())(x)
    check_exact([got], [[[0, 0.25, 0, 0, 0.125, 0, 0]]])


@IN_EACH_FORM
@pytest.mark.parametrize(
    ("function", "slopes"), [(frit.max_pool, [0, 0.125]), (frit.avg_pool, [0.125, 0.0625])]
)
def test_gaps_and_dropped_windows_add_zero(function, slopes, grad):
    x = np.array([[4, 16, -1, np.nan, 0, 0]], F32)
    got = grad(lambda x: function(np.sqrt(x), 2, stride=3)[0, 0])(x)
    check_exact([got], [[[*slopes, 0, 0, 0, 0]]])


@pytest.mark.parametrize("name", ["line_with_gaps", "overlapping", "volume"])
def test_no_gradient_scatters_or_gathers(name):
    pool = POOLS[name]
    for function in pool.max, pool.avg:
        ops = ops_in(frit.jit(with_gradients(function)).explain(whole(pool.shape), whole(pool.result_shape)))
        assert ops and not ops & {"scatter", "take_along_axis"}


def test_a_huge_stride_costs_no_more_than_its_windows():
    pool = Pool((1, 2, 5, 5), 2, 2**30)
    pool.check_max(whole(pool.shape))
    pool.check_avg(sample(pool.shape))


X = np.ones((2, 3, 6, 6), F32)


@pytest.mark.parametrize("function", [frit.max_pool, frit.avg_pool])
@pytest.mark.parametrize(
    ("x", "window", "options", "error", "message"),
    [
        (X[0, 0, 0], 2, {}, frit.ShapeError, r"cannot pool the shape \(6,\) with the window \(2,\)"),
        (X[None, None], 1, {}, frit.ShapeError, "1 to 3 spatial ones"),
        (X[None], (2, 2), {}, frit.ShapeError, "cannot pool"),
        (X, (1, 1, 1, 1), {}, frit.ShapeError, "cannot pool"),
        (X, (), {}, frit.ShapeError, "cannot pool"),
        (X, 7, {}, frit.ShapeError, "a window of 7 elements does not fit a padded extent of 6"),
        (
            X[..., :0],
            2,
            {"padding": 1},
            frit.ShapeError,
            r"a spatial axis of the shape \(2, 3, 6, 0\) is empty",
        ),
        (X, 0, {}, ValueError, "the size of a window must be from 1 to"),
        (X, HUGE, {"padding": HUGE // 2}, ValueError, "the size of a window must be from 1 to"),
        (X, 2.0, {}, TypeError, "window"),
        (X, 2, {"stride": -1}, ValueError, "a stride must be from 1 to"),
        (X, 2, {"stride": HUGE}, ValueError, "a stride must be from 1 to"),
        (X, 2, {"stride": (1, 2, 3)}, ValueError, r"stride is \(1, 2, 3\); give one number"),
        (X, 2, {"padding": -1}, ValueError, "the padding must be from 0 to"),
        (X, 2, {"padding": HUGE}, ValueError, "the padding must be from 0 to"),
        (X, 3, {"padding": 2}, ValueError, "a padding of 2 is more than half of a window of 3"),
        (X, 2, {"padding": "same"}, TypeError, "padding"),
    ],
)
def test_mistakes(function, x, window, options, error, message):
    with pytest.raises(error, match=f"{function.__name__}: .*{message}"):
        function(x, window, **options)
