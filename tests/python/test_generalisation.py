"""Kernels that come back with other extents, strides or constants take those at launch."""

import numpy as np
import pytest

import frit


@pytest.fixture
def compiles():
    frit.clear_caches()
    before = frit.cache_info().compiles
    return lambda: frit.cache_info().compiles - before


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def layer_norm(x):
    centred = x - x.mean(axis=-1, keepdims=True)
    return centred / np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + 1e-5)


@pytest.mark.parametrize("function", [softmax, frit.softmax, layer_norm])
@pytest.mark.parametrize(("most_rows", "longest"), [(64, 300), (500, 3000)])
def test_200_shapes_compile_at_most_10_kernels(compiles, function, most_rows, longest):
    rng = np.random.default_rng(0)
    pool = rng.standard_normal(most_rows * longest, np.float32)
    jitted = frit.jit(function)
    reference = softmax if function is frit.softmax else function
    for rows, length in rng.integers(1, (most_rows, longest), (200, 2)):
        x = pool[: rows * length].reshape(rows, length)
        np.testing.assert_allclose(jitted(x)[-3:], reference(x[-3:].astype(np.float64)), rtol=1e-5, atol=1e-6)
    assert compiles() <= 10


def test_r5_sums_of_1000_lengths_compile_a_handful(compiles):
    total = frit.jit(lambda x: x.sum())
    for length in range(1, 1001):
        assert total(np.arange(length, dtype=np.float32)) == length * (length - 1) // 2
    assert compiles() <= 4


def test_strides_and_offsets_are_taken_at_launch(compiles):
    wide = np.arange(40 * 200, dtype=np.float32).reshape(40, 200)
    step = frit.jit(lambda x: x[1:, :-1] - x[:-1, 1:] * 2)
    for width in range(60, 200, 7):
        x = np.ascontiguousarray(wide[:, :width])[:, :50]
        np.testing.assert_array_equal(step(x), step.__wrapped__(x))
    assert compiles() == 2


def test_a_growing_batch_of_matmuls_reuses_its_kernels(compiles):
    rng = np.random.default_rng(0)
    weight = rng.integers(-3, 4, (96, 128)).astype(np.float32)
    layer = frit.jit(lambda x, w: np.maximum(x @ w, 0))
    for rows in range(130, 330, 2):
        x = rng.integers(-3, 4, (rows, 96)).astype(np.float32)
        np.testing.assert_array_equal(layer(x, weight), np.maximum(x @ weight, 0))
    assert compiles() <= 10


@pytest.mark.parametrize("function", [softmax, layer_norm, lambda x: x.sum(axis=0), lambda x: x.T @ x[:, :5]])
def test_a_result_does_not_depend_on_earlier_calls(function):
    rng = np.random.default_rng(0)
    inputs = [
        rng.standard_normal(shape, np.float32)
        for shape in [(9, 21), (5, 7), (33, 60), (700, 100), (40, 2500)]
    ]
    frit.clear_caches()
    after_others = [frit.jit(function)(x) for x in inputs]
    for x, result in zip(inputs[1:], after_others[1:], strict=True):
        frit.clear_caches()
        np.testing.assert_array_equal(frit.jit(function)(x), result)


def attention(x):
    return frit.softmax(x @ x.T) @ x


@pytest.mark.parametrize(
    ("function", "width"),
    [(attention, 64), (lambda x: np.tanh(x @ (x[:1].T * x[:1])), 200), (lambda x: x.T @ x, 48)],
)
def test_matmuls_of_many_lengths_share_code_and_keep_their_bits(compiles, function, width):
    rng = np.random.default_rng(0)
    inputs = [
        rng.standard_normal((length, width), np.float32) / 4 for length in rng.permutation(range(30, 250, 5))
    ]
    after_others = list(map(frit.jit(function), inputs))
    assert compiles() <= 8
    for x, result in list(zip(inputs, after_others, strict=True))[3::4]:
        frit.clear_caches()
        np.testing.assert_array_equal(frit.jit(function)(x), result)
