"""What fuses at each level, and that it still computes the same."""

import numpy as np
import pytest

import frit
from checks import BF16, F16, F32, F64, LEVELS, check, sample, unrolled

#: Too large for kernels to be bundled, so that one launch means one fused kernel.
LARGE = (521, 517)


def explained(function, *shapes, fusion="full"):
    """The report for float32 arguments of these shapes, once the results agree with NumPy's in float64."""
    arguments = [sample(shape, F32, seed) for seed, shape in enumerate(shapes)]
    compiled = frit.jit(function, fusion=fusion)
    results, wanted = compiled(*arguments), function(*(x.astype(F64) for x in arguments))
    for got, want in zip(
        *(x if isinstance(x, tuple | list) else [x] for x in (results, wanted)), strict=True
    ):
        assert got.shape == want.shape
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5 * np.abs(want).max())
    return compiled.explain(*arguments)


def launches(function, *shapes):
    """The count at each level."""
    return [len(explained(function, *shapes, fusion=fusion).kernels) for fusion in LEVELS]


def only_kernel(report):
    assert len(report.kernels) == 1, str(report)
    return report.kernels[0]


def bytes_of(*shapes):
    return sum(4 * np.prod(shape) for shape in shapes)


def softmax(x, axis=-1):
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def standardised(x, axis):
    centred = x - x.mean(axis, keepdims=True)
    return centred / np.sqrt((centred * centred).mean(axis, keepdims=True) + 1e-5)


def test_an_elementwise_chain_is_one_kernel():
    assert launches(lambda x, y: np.tanh(x * y + x) - y, LARGE, LARGE) == [4, 1, 1]


def test_a_chain_fuses_into_and_out_of_a_reduction():
    assert launches(lambda x, y: np.sqrt(np.square(x - y).sum(1)), LARGE, LARGE) == [4, 1, 1]


def test_only_full_fusion_stitches_a_softmax():
    assert launches(softmax, LARGE) == [5, 3, 1]


def test_views_move_no_data():
    report = explained(lambda x, y: (x * 2).T[::-1].reshape(11, 47, 521) + y[None, :, None], LARGE, (47,))
    kernel = only_kernel(report)
    assert (kernel.bytes_read, kernel.bytes_written) == (bytes_of(LARGE, 47), bytes_of(LARGE))
    assert report.temporary_bytes == 0


@pytest.mark.parametrize("fusion", LEVELS[1:])
def test_several_outputs_share_their_common_work(fusion):
    def outputs(x, y):
        shared = np.exp(x) + y
        return shared, shared * x, shared.sum(1)

    kernel = only_kernel(explained(outputs, LARGE, LARGE, fusion=fusion))
    assert kernel.ops.count("exp") == 1
    assert (kernel.bytes_read, kernel.bytes_written) == (bytes_of(LARGE, LARGE), bytes_of(LARGE, LARGE, 521))


@pytest.mark.parametrize("axis", [0, 1, None])
@pytest.mark.parametrize("fusion", LEVELS[1:])
def test_sibling_reductions_share_a_pass(fusion, axis):
    report = explained(lambda x: (x.sum(axis), (x * x).sum(axis), x.max(axis)), LARGE, fusion=fusion)
    assert only_kernel(report).bytes_read == bytes_of(LARGE)


def test_sums_of_rows_and_of_columns_share_a_pass():
    assert only_kernel(explained(lambda x: (x.sum(0), x.sum(1)), LARGE)).bytes_read == bytes_of(LARGE)


@pytest.mark.parametrize("shape", [(5, 17, 67), (23, 131, 97)], ids=str)
@pytest.mark.parametrize("axis", [0, 1, 2, (0, 1), (0, 2), (1, 2), None], ids=str)
@pytest.mark.parametrize("function", [softmax, standardised])
def test_stitching_on_any_axes(function, axis, shape):
    kernel = only_kernel(explained(lambda x: function(x, axis), shape))
    assert (kernel.bytes_read, kernel.bytes_written) == (bytes_of(shape), bytes_of(shape))


def test_stitched_rows_stay_out_of_memory():
    report = explained(lambda x, y: softmax(standardised(x + y, -1)), LARGE, LARGE)
    only_kernel(report)
    assert report.temporary_bytes < bytes_of(LARGE) / 8


def test_stitching_also_returns_the_statistics():
    def layer_norm(x, residual, weight):
        total = x + residual
        return total, standardised(total, -1) * weight, total.mean(-1), total.var(-1)

    only_kernel(explained(layer_norm, LARGE, LARGE, LARGE[1:]))


def test_stitching_through_a_reshape():
    def group_norm(x, weight):
        return standardised(x.reshape(8, 4, -1), -1).reshape(x.shape) * weight[:, None, None]

    only_kernel(explained(group_norm, (8, 20, 45, 47), (20,)))


@pytest.mark.parametrize("shape", [(768,), LARGE], ids=str)
def test_stitching_over_a_whole_tensor(shape):
    def clipped_step(w, m, g):
        m = 0.9 * m + 0.1 * g / np.maximum(np.sqrt((g * g).sum()), 1)
        return w - 0.01 * m, m

    only_kernel(explained(clipped_step, shape, shape, shape))


def test_the_gradient_of_a_layer_norm_is_one_kernel():
    def gradients(x, dy, weight):
        normalised, scaled = standardised(x, -1), dy * weight
        along = (scaled * normalised).mean(-1, keepdims=True)
        return (
            scaled - scaled.mean(-1, keepdims=True) - normalised * along,
            (dy * normalised).sum(0),
            dy.sum(0),
        )

    only_kernel(explained(gradients, LARGE, LARGE, LARGE[1:]))


def test_a_cheap_producer_is_recomputed():
    def differences(x):
        cheap = x * 2 + 1
        return cheap[1:] - cheap[:-1]

    report = explained(differences, LARGE)
    only_kernel(report)
    assert report.temporary_bytes == 0


def mirrored(x):
    dear = np.tanh(np.sin(x) + np.log1p(np.exp(x)))
    return dear * dear[::-1, ::-1] - dear[::-1]


@pytest.mark.not_on_ascend
def test_a_dear_producer_is_computed_once():
    first, second = explained(mirrored, LARGE).kernels
    assert "tanh" in first.ops
    assert "tanh" not in second.ops


def test_independent_small_kernels_share_a_launch():
    def updates(*arrays):
        return [x * 2 if i % 2 else x.sum(0) for i, x in enumerate(arrays)]

    assert launches(updates, (3, 5), (67,), (19, 33), (2, 3, 4), (130,), (1,)) == [6, 6, 1]


@pytest.mark.not_on_ascend
def test_bundling_keeps_dependent_kernels_in_order():
    small = explained(lambda x, y: (mirrored(x), mirrored(y)), (19, 33), (7, 67))
    assert len(small.kernels) == 2


def test_unused_and_repeated_work_is_dropped():
    def wasteful(x):
        np.sin(x).sum()
        return np.exp(x) + np.exp(x)

    assert [kernel.ops for kernel in explained(wasteful, LARGE, fusion="none").kernels] == [["exp"], ["add"]]


@pytest.mark.parametrize(
    ("function", "fusion", "reason"),
    [
        (lambda x: np.exp(x) + 1, "none", 'fusion="none"'),
        (lambda x: x - x.sum(1, keepdims=True), "basic", 'fusion="full"'),
        (mirrored, "full", "other positions"),
        (lambda x: softmax(softmax(x, 0), 1), "full", "different axes"),
    ],
)
def test_each_cut_has_its_reason(function, fusion, reason):
    report = explained(function, LARGE, fusion=fusion)
    first, *others = report.kernels
    assert not first.cuts
    assert all(kernel.cuts for kernel in others)
    assert any(reason in cut and cut in str(report) for kernel in others for cut in kernel.cuts), str(report)


@pytest.mark.slow_to_simulate
def test_a_kernel_that_would_grow_too_large_is_cut():
    def long_chain(x):
        return unrolled(lambda x, _: np.sin(x) + 0.25, x, 150)

    _, *others = explained(long_chain, (67,)).kernels
    assert 0 < len(others) < 30
    assert all(kernel.cuts for kernel in others)


def test_temporaries_are_reused():
    def chain(x):
        return unrolled(lambda x, i: x * 0.5 + i, x, 20)

    report = explained(chain, LARGE, fusion="none")
    assert len(report.kernels) >= 39
    assert bytes_of(LARGE) <= report.temporary_bytes < 2.1 * bytes_of(LARGE)


def test_a_live_temporary_is_not_reused():
    def skip_connections(x):
        saved = []
        for i in range(6):
            x = np.cos(x + i)
            saved.append(x)
        for earlier in saved:
            x = x * 0.5 - earlier
        return x

    assert explained(skip_connections, LARGE, fusion="none").temporary_bytes >= 5 * bytes_of(LARGE)


@pytest.mark.parametrize("dtype", [F16, BF16, F32, F64], ids=str)
def test_elementwise_results_have_the_same_bits_at_each_level(dtype):
    def formula(x, y, column):
        mixed = frit.gelu(x * y + column) / (abs(y) + 0.1)
        return mixed, np.exp(-mixed * mixed) * x - np.log1p(abs(column)) ** y, np.sin(x)[:, ::-1] * 3 + y

    arguments = sample((37, 67), dtype), sample(67, dtype, 1), sample((37, 1), dtype, 2)
    unfused, *fused = (frit.jit(formula, fusion=fusion)(*arguments) for fusion in LEVELS)
    check(fused, [unfused] * 2)


@pytest.mark.parametrize("window", [(1, 40), (3, 3), (LARGE[0] - 1, 2)])
def test_sliding_windows_are_read_in_place_with_no_division(window):
    report = explained(lambda x: np.lib.stride_tricks.sliding_window_view(x, window).max((2, 3)), LARGE)
    assert len(report.kernels) == 1
    assert " mod " not in str(report)
