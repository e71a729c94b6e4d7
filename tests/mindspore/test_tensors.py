"""MindSpore's tensors as frit's arrays."""

import gc

import mindspore as ms
import numpy as np
import pytest
from mindspore.common.initializer import initializer

import frit

X = np.arange(12, dtype=np.float32).reshape(3, 4)


def tensor(values=X, dtype=None):
    return ms.Tensor(values.copy(), dtype)


@frit.jit
def scaled(x):
    return x * 2 + 1


KINDS = {
    "tensor": (tensor, X),
    "parameter": (lambda: ms.Parameter(tensor(), name="w"), X),
    "not yet initialised": (lambda: ms.Parameter(initializer("ones", (3, 4)), name="w"), np.ones_like(X)),
    "result": (lambda: tensor() + tensor(), 2 * X),
    "transposed": (lambda: tensor().T, X.T),
    "sliced": (lambda: tensor()[1:, ::2], X[1:, ::2]),
    "broadcast": (lambda: tensor(X[0]).broadcast_to((2, 4)), X[[0, 0]]),
    "scalar": (lambda: tensor(np.array(3, np.float32)), np.float32(3)),
    "empty": (lambda: tensor(X[:0]), X[:0]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_an_argument_of_a_jitted_function_and_of_an_op(kind):
    make, values = KINDS[kind]
    result = scaled(make())
    assert isinstance(result, frit.Array)
    np.testing.assert_array_equal(np.asarray(result), values * 2 + 1, strict=True)
    np.testing.assert_array_equal(np.asarray(frit.sum(make())), values.sum(), strict=True)


@pytest.mark.parametrize(
    "name", ["bool", "int8", "uint8", "int32", "int64", "float16", "bfloat16", "float64"]
)
def test_dtypes(name):
    x = tensor().astype(getattr(ms, name))
    result = frit.jit(lambda x: x[::-1].copy())(x)
    np.testing.assert_array_equal(np.asarray(result), X.astype(getattr(frit, name))[::-1], strict=True)


def test_a_complex_tensor_is_refused():
    with pytest.raises(frit.UnsupportedError, match="complex64"):
        frit.exp(tensor(X.astype(np.complex64)))


def test_new_contents_are_read_and_nothing_compiles_again():
    w = ms.Parameter(tensor(), name="w")
    captured = frit.jit(lambda x: x * w + w)
    captured(X), scaled(w)
    compiles = frit.cache_info().compiles
    w.set_data(tensor(X + 1))
    np.testing.assert_array_equal(np.asarray(captured(X)), X * (X + 1) + X + 1)
    np.testing.assert_array_equal(np.asarray(scaled(ms.Parameter(tensor(-X), name="v"))), 1 - 2 * X)
    assert frit.cache_info().compiles == compiles


def test_writes_reach_a_parameter_and_the_base_of_a_view():
    @frit.jit
    def step(weights, gradients):
        for name in weights:
            weights[name] -= 0.5 * gradients[name]

    w, base = ms.Parameter(tensor(), name="w"), tensor()
    step({"w": w, "v": base.T}, {"w": tensor(), "v": np.full((4, 3), 2, np.float32)})
    np.testing.assert_array_equal((w + w).asnumpy(), X)
    np.testing.assert_array_equal(base.asnumpy(), X - 1)


def test_a_call_waits_for_mindspores_queued_readers_and_writers():
    @frit.jit
    def clear(x):
        x[...] = 0

    a, b = (tensor(np.full((512, 512), 1 / 512, np.float32)) for _ in range(2))
    clear(b + b)  # So that the next call compiles nothing, and is quick.
    product = a @ a @ a @ b
    clear(b)
    assert float(frit.min(product @ a)) == 1 / 512


def test_an_array_keeps_the_memory_of_a_tensor_that_lets_go_of_it():
    w = ms.Parameter(tensor() + tensor(), name="w")
    array = frit.asarray(w)
    w.assign_value(tensor(X * 0) + tensor(X * 0))
    before = np.array(array)
    del w
    gc.collect()
    _reusing_freed_memory = [(tensor() * tensor()).asnumpy() for _ in range(50)]
    np.testing.assert_array_equal(np.asarray(array), before)


def test_gradients_and_indices():
    np.testing.assert_array_equal(np.asarray(frit.grad(lambda x: frit.sum(x * x))(tensor())), 2 * X)
    rows = tensor(np.array([2, 0]))
    np.testing.assert_array_equal(np.asarray(frit.jit(lambda x, i: x[i])(tensor(), rows)), X[[2, 0]])
    np.testing.assert_array_equal(np.asarray(frit.asarray(X)[rows]), X[[2, 0]])
