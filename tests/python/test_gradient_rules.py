"""The gradient of each op: against finite differences, at awkward points, and as kernels."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import frit
from checks import BF16, F16, F32, F64, LENGTHS, Near, check, sample, ulp
from workloads.products import written_softmax

MODES = pytest.mark.parametrize("mode", [frit.jit, lambda function: function], ids=["jit", "eager"])
KEY = frit.random.key(3)

_UNARY = """abs acos asin asinh atan atanh ceil conj cos cosh erf exp expm1 floor gelu log log10 log1p log2
    negative positive real reciprocal relu round rsqrt sigmoid sign silu sin sinh sqrt square tan tanh
    trunc"""
_BINARY = """add atan2 copysign divide floor_divide hypot logaddexp maximum minimum multiply nextafter pow
    remainder subtract"""
_ROWWISE = "log_softmax logsumexp max mean min prod softmax std sum var"

#: A function and the shapes of its arguments, whose elements lie between 0.2 and 0.8.
OPS = {
    **{name: (getattr(frit, name), (5,)) for name in _UNARY.split()},
    **{name: (getattr(frit, name), (2, 3), (3,)) for name in _BINARY.split()},
    **{
        name: (lambda x, name=name: getattr(frit, name)(x, axis=(0, 2)), (2, 2, 3))
        for name in _ROWWISE.split()
    },
    "acosh": (lambda x: frit.acosh(x + 1), (5,)),
    "exp2_fmod": (lambda x, y: np.fmod(np.exp2(x), y), (5,), (5,)),
    "powers": (lambda x: x**3 + x**0.5 + x**-2 + x**2.5 + 2**x, (5,)),
    "negative_side": (lambda x: abs(-x) + frit.relu(x - 0.5) + frit.gelu(-4 * x, approximate=True), (5,)),
    "clip": (lambda x, y: frit.clip(x, y - 0.1, 0.7), (9,), (9,)),
    "where": (lambda x, y: frit.where(x > y, x, 2 * y), (2, 3), (3,)),
    "layer_norm": (frit.layer_norm, (2, 5), (5,), (5,)),
    "rms_norm": (lambda x, w: frit.rms_norm(x, w, axis=0), (3, 2), (3, 1)),
    "dropout": (lambda x: frit.dropout(x, 0.4, key=KEY), (9,)),
    "indexing": (lambda x: x[::-2, None, 1:] * x[1, -1], (5, 3)),
    "views": (lambda x: frit.broadcast_to(frit.moveaxis(x, 0, -1).reshape(2, 1, 6), (2, 3, 6)), (2, 2, 3)),
    "iteration": (lambda x: frit.asarray([row * i for i, row in enumerate(x)]).copy(), (3, 2)),
    "concat": (lambda x, y: frit.concat([x, y, frit.stack([y[0], y[0]])]), (2, 3), (1, 3)),
    "tile_roll_pad": (lambda x: frit.pad(frit.roll(frit.tile(x, 2), 1), 1, constant_values=2), (2, 2)),
    "sliding_windows": (lambda x: sliding_window_view(x, (2, 4)).copy(), (4, 5)),
    "long_filter": (np.convolve, (35,), (33,)),
    "triangles": (lambda x: frit.tril(x) - 2 * frit.triu(x, k=1), (3, 3)),
    "axes": (lambda x: frit.flip(frit.squeeze(frit.expand_dims(x, 0).mT, 0), axis=1), (2, 3)),
    "unstack_meshgrid": (lambda x: frit.multiply(*frit.meshgrid(*frit.unstack(x))), (2, 3)),
    "broadcast_arrays": (lambda x, y: frit.stack(frit.broadcast_arrays(x, y)), (2, 1), (3,)),
    "full": (lambda x: frit.full((3,), x), ()),
    "take": (lambda x: frit.take(x, np.array([[2, 0], [-1, 2]]), axis=0), (4, 2)),
    "take_along_axis": (lambda x: frit.take_along_axis(x, np.array([[1, 1, -3], [0, 2, 1]])), (2, 3)),
    "matmul": (frit.matmul, (2, 1, 2, 3), (2, 3, 2)),
    "matmul_vector": (frit.matmul, (3,), (2, 3, 2)),
    "tensordot": (lambda a, b: frit.tensordot(a, b, ((2, 0), (0, 1))), (2, 2, 3), (3, 2, 2)),
    "einsum": (lambda a, b, c: frit.einsum("iij,jk,kl->ki", a, b, c), (2, 2, 3), (3, 2), (2, 2)),
    "vecdot": (frit.vecdot, (2, 3), (3,)),
}


def finite_differences(function, arguments, step=1e-6):
    slopes = [np.zeros(x.shape) for x in arguments]
    for x, slope in zip(arguments, slopes, strict=True):
        for index in np.ndindex(x.shape):
            centre, values = x[index], []
            for x[index] in (centre + step, centre - step):
                values.append(function(*arguments))
            x[index], slope[index] = centre, (values[0] - values[1]) / (2 * step)
    return slopes


@pytest.mark.parametrize("name", OPS)
def test_against_finite_differences(name):
    function, *shapes = OPS[name]
    rng = np.random.default_rng(1)
    arguments = [rng.uniform(0.2, 0.8, shape) for shape in shapes]
    forward = frit.jit(function)
    cotangent = rng.standard_normal(forward(*arguments).shape)
    slopes = finite_differences(lambda *xs: np.sum(forward(*xs) * cotangent), arguments)

    def gradients(*xs):
        return frit.vjp(function, *xs)[1](cotangent)

    for run in (gradients, frit.jit(gradients)):
        check(run(*arguments), [Near(slope, 1e-7 * (1 + np.abs(slope)), F64) for slope in slopes])


@pytest.mark.parametrize("name", OPS)
def test_second_derivatives_against_finite_differences(name):
    function, *shapes = OPS[name]
    rng = np.random.default_rng(2)
    point, direction = ([rng.uniform(0.2, 0.8, shape) for shape in shapes] for _ in range(2))
    gradient = frit.jit(frit.grad(lambda xs: frit.sin(function(*xs)).sum()))
    ahead, behind = (
        gradient([np.asarray(x + step * v) for x, v in zip(point, direction, strict=True)])
        for step in (1e-7, -1e-7)
    )
    slopes = [np.asarray((a - b) / 2e-7) for a, b in zip(ahead, behind, strict=True)]

    def along_direction(xs):
        return sum((g * v).sum() for g, v in zip(gradient(xs), direction, strict=True))

    result = frit.jit(frit.grad(along_direction))(point)
    check(result, [Near(slope, 1e-6 * (1 + np.abs(slope)), F64) for slope in slopes])


def gradient_of(function, values, mode, dtype=F32):
    return mode(frit.grad(lambda x: function(x).sum()))(np.array(values, dtype))


ELEMENTWISE_CORNERS = {
    "g1_guarded_sqrt": (
        lambda x: np.where(x > 0, np.sqrt(np.where(x > 0, x, 1)), 0),
        [4, 0, -1],
        [0.25, 0, 0],
    ),
    "g1_unguarded_sqrt": (lambda x: np.where(x > 0, np.sqrt(x), 0), [4, 0, -1], [0.25, 0, 0]),
    "g2_sigmoid": (frit.sigmoid, [-200, 0, 200], [0, 0.25, 0]),
    "g2_tanh": (frit.tanh, [200, -200], [0, 0]),
    "gelu": (frit.gelu, [-np.inf, 0, np.inf], [0, 0.5, 1]),
    "g2_power_0": (lambda x: x**0, [0], [0]),
    "g2_power_2": (lambda x: x**2, [0], [0]),
    "power_by_array": (lambda x: x ** frit.stop_gradient(x), [0, 2], [0, 4]),
    "abs": (abs, [0, -2], [0, -1]),
    "hypot": (lambda x: np.hypot(x, x), [0], [0]),
    "relu": (frit.relu, [-1, 0, 1], [0, 0, 1]),
    "maximum": (lambda x: np.maximum(x, 1), [0, 1, 2], [0, 0.5, 1]),
    "stop_gradient": (lambda x: x * frit.stop_gradient(np.sqrt(x)), [0, 4], [0, 2]),
    "floor": (lambda x: x + np.floor(np.sqrt(x)), [0], [1]),
}


@MODES
@pytest.mark.parametrize("name", ELEMENTWISE_CORNERS)
def test_elementwise_corners_in_vector_bodies_and_tails(name, mode):
    function, values, slopes = ELEMENTWISE_CORNERS[name]
    for length in LENGTHS[1:]:
        np.testing.assert_array_equal(
            gradient_of(function, np.resize(values, length), mode), np.resize(slopes, length)
        )


@MODES
@pytest.mark.parametrize(
    ("function", "values", "slopes"),
    [
        (frit.prod, [0, 4, 5], [20, 0, 0]),
        (frit.prod, [0, 0, 5], [0, 0, 0]),
        (frit.prod, [2**-100, 2**-100], [2**-100, 2**-100]),
        (frit.std, [3, 3], [0, 0]),
        (np.linalg.norm, [0, 0], [0, 0]),
        (lambda x: np.linalg.norm(x, 3), [0, 0], [0, 0]),
        (lambda x: np.sqrt((x * x).sum()), [0, 0], [np.nan, np.nan]),
        (frit.max, [2, 2, 1], [0.5, 0.5, 0]),
        (frit.min, [2, np.nan, 1], [0, 1, 0]),
        (frit.logsumexp, [1000, 1000, -np.inf], [0.5, 0.5, 0]),
        (frit.logsumexp, [np.inf, np.inf, 1], [0.5, 0.5, 0]),
        (lambda x: np.logaddexp(frit.logsumexp(x[1:]), x[0]), [1, -np.inf, -np.inf], [1, 0, 0]),
        (np.nanstd, [3, np.nan, 3], [0, 0, 0]),
        (lambda x: np.std(x, where=x < 4), [3, 5, 3], [0, 0, 0]),
        (lambda x: np.max(x, where=x < 4, initial=3), [3, 5, 6], [0.5, 0, 0]),
        (lambda x: np.linalg.norm(x, 0.5), [-4, 0], [-1, 0]),
        (lambda x: np.linalg.norm(x, 0.5), [0, 0], [0, 0]),
        (lambda x: np.linalg.norm(x, -1), [4, 0], [0, 0]),
    ],
)
def test_g2_g3_corners_of_reductions(function, values, slopes, mode):
    np.testing.assert_array_equal(gradient_of(function, values, mode), slopes)


@pytest.mark.parametrize("fast_math", [False, True])
def test_g3_the_maximum_of_rounded_values_is_found_again(fast_math):
    def loss(x):
        return (x * 0.1).max()

    for function in (
        frit.grad(loss),
        frit.jit(frit.grad(loss), fast_math=fast_math),
        frit.grad(frit.jit(loss, fast_math=fast_math)),
    ):
        check(function(np.array([1, 3, 2], F16)), np.array([0, 0.1, 0], F16))


@MODES
def test_g4_cotangents_are_summed_over_broadcast_axes(mode):
    check(
        gradient_of(lambda x: (x + np.ones((3, 2, 4), F32)) ** 2, np.ones((2, 1)), mode),
        np.full((2, 1), 48, F32),
    )
    check(gradient_of(lambda x: x * np.ones((4096, 2), F16), [1, 1], mode, F16), np.full(2, 4096, F16))


@MODES
def test_g4_a_cotangent_may_have_any_strides(mode):
    pull_back = mode(lambda x, cotangent: frit.vjp(lambda x: frit.sin(x) * x.sum(0), x)[1](cotangent)[0])
    x = sample((5, 19))
    for cotangent in (sample((19, 5), seed=1).T, np.broadcast_to(sample(19, seed=2), (5, 19))):
        np.testing.assert_allclose(pull_back(x, cotangent), pull_back(x, cotangent.copy()), rtol=0, atol=1e-6)


@pytest.mark.parametrize("inner", [frit.jit, lambda function: function], ids=["inner_jit", "inner_eager"])
@MODES
def test_f4_dropout_draws_the_same_mask_for_its_gradient(mode, inner):
    def loss(x, key):
        y = frit.dropout(x, 0.5, key=key)
        return y.sum(), y

    function = mode(frit.grad(inner(loss), has_aux=True))
    gradient, y = function(np.ones(1000, F32), KEY)
    check(gradient, y)
    assert set(y) == {0, 2}
    compiles = frit.cache_info().compiles
    other, y = function(np.ones(1000, F32), frit.random.key(4))
    check(other, y)
    assert (other != gradient).any()
    assert frit.cache_info().compiles == compiles


def test_a_nan_reaches_only_the_row_of_an_embedding_that_it_belongs_to():
    _, pull_back = frit.vjp(lambda table: frit.take(table, np.array([2, 0, 2]), axis=0), np.ones((4, 2), F32))
    (gradient,) = pull_back(np.array([[1, 2], [np.nan, np.inf], [3, 4]], F32))
    check(gradient, np.array([[np.nan, np.inf], [0, 0], [4, 6], [0, 0]], F32))


def softmax_gradient(x, weight, g):
    y = np.exp(x) / np.exp(x).sum(-1, keepdims=True)
    return y * (g - (g * y).sum(-1, keepdims=True))


def layer_norm_gradient(x, weight, g):
    deviation = np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    normalised, g = (x - x.mean(-1, keepdims=True)) / deviation, g * weight
    return (g - g.mean(-1, keepdims=True) - normalised * (g * normalised).mean(-1, keepdims=True)) / deviation


@pytest.mark.parametrize("dtype", [F32, F16, BF16], ids=str)
@pytest.mark.parametrize(
    ("function", "reference"),
    [
        (lambda x, weight: frit.softmax(x), softmax_gradient),
        (lambda x, weight: frit.layer_norm(x, weight, weight), layer_norm_gradient),
    ],
    ids=["softmax", "layer_norm"],
)
def test_a_row_gradient_is_one_kernel_that_rounds_once(function, reference, dtype):
    arguments = [
        sample(shape, dtype, seed) for seed, shape in enumerate([(3, 37, 259), (259,), (3, 37, 259)])
    ]
    gradient = frit.jit(lambda x, weight, g: frit.vjp(lambda x: function(x, weight), x)[1](g)[0])
    exact = reference(*(x.astype(F64) for x in arguments))
    check(gradient(*arguments), Near(exact, ulp(exact, dtype) / 2 + 4e-7 * np.abs(exact).max(), dtype))
    report = gradient.explain(*arguments)
    assert len(report.kernels) == 1, str(report)


def written_layer_norm(x):
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)


@pytest.mark.parametrize(
    ("function", "reference"),
    [(written_softmax, softmax_gradient), (written_layer_norm, layer_norm_gradient)],
)
def test_the_gradient_of_a_row_function_written_out_is_one_kernel(function, reference):
    x, g = sample((37, 259), F64), sample((37, 259), F64, seed=1)
    gradient = frit.jit(frit.grad(lambda x, g: (function(x) * g).sum()))
    np.testing.assert_allclose(gradient(x, g), reference(x, 1, g), rtol=0, atol=1e-13)
    assert len(gradient.explain(x, g).kernels) == 1


def test_the_gradient_of_a_shared_weight_is_not_formed_for_each_batch():
    x, w, g = (sample(shape, seed=seed) for seed, shape in enumerate([(64, 3, 50), (50, 70), (64, 3, 70)]))
    gradient = frit.jit(lambda x, w, g: frit.vjp(lambda w: x @ w, w)[1](g)[0])
    np.testing.assert_allclose(
        gradient(x, w, g), np.einsum("bmk,bmn->kn", x, g, dtype=F64), rtol=0, atol=1e-4
    )
    report = gradient.explain(x, w, g)
    assert len(report.kernels) == 1, str(report)
    assert report.temporary_bytes < 64 * w.nbytes / 4


@MODES
@pytest.mark.parametrize("dtype", [F32, F64], ids=str)
def test_the_derivatives_of_sinc_near_zero(mode, dtype):
    x = np.array([0, 1e-30, -1e-8, 1e-3, 0.159, 0.16, -0.75], dtype)
    # sinc(x) is the mean of cos(pi * x * t) over t from -1 to 1.
    nodes, weights = np.polynomial.legendre.leggauss(30)
    rates, weights = np.pi * nodes, weights / 2
    angles = np.outer(x, rates)
    slope = frit.grad(lambda x: np.sinc(x).sum())
    curvature = frit.grad(lambda x: slope(x).sum())
    limit = 200 * np.finfo(dtype).eps
    np.testing.assert_allclose(mode(slope)(x), -np.sin(angles) @ (rates * weights), rtol=limit)
    np.testing.assert_allclose(mode(curvature)(x), -np.cos(angles) @ (rates**2 * weights), rtol=limit)
