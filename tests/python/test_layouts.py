"""The order in which results and temporaries lie in memory."""

import re

import numpy as np
import pytest

import frit
from checks import check, sample, stored_in_order
from test_convolution import Layer, check_exact, whole, with_gradients

CHANNELS_LAST = (0, 2, 3, 1)
_ACCESS = re.compile(r"b\d+\[(.*?)\]")
_UNIT_STRIDE = re.compile(r"(?<!\*)\bi\d+")


def order_of(x):
    """The axes from the slowest to the fastest."""
    return tuple(np.argsort(np.negative(x.strides), kind="stable"))


def transposes(kernel):
    """Whether the loads and stores of a kernel without a matmul disagree on the axis that is contiguous."""
    sections = (" ".join(_ACCESS.findall(text)) for text in kernel.stages.split("section"))
    return "matmul" not in kernel.ops and any(len(set(_UNIT_STRIDE.findall(each))) > 1 for each in sections)


def test_operands_that_disagree_are_transposed():
    a = sample((300, 300))
    product = frit.jit(lambda a, b: a.T * b)
    check(product(a, a), a.T * a)
    assert list(map(transposes, product.explain(a, a).kernels)) == [True]


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: a.T * b.T,
        lambda a, b: np.where(a.T > 0, b.T, 1) + a.T,
        lambda a, b: np.maximum(a.T[1:] - b.T[:-1], 0).astype(np.float64),
    ],
)
def test_transposed_operands_transpose_nothing(function):
    a, b = sample((300, 200)), sample((300, 200), seed=1)
    jitted = frit.jit(function)
    check(jitted(a, b), function(a, b))
    report = jitted.explain(a, b)
    assert list(map(transposes, report.kernels)) == [False] and report.temporary_bytes == 0


@pytest.mark.cpu_only
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0), (0, 2, 1)])
def test_a_result_lies_as_numpys_does(order):
    def function(x, bias):
        return [x * x + bias, np.clip(abs(x) - x[0], 0, 1)]

    x, bias = stored_in_order(sample((5, 6, 7)), order), sample(7)
    got, want = frit.jit(function)(x, bias), function(x, bias)
    check(got, want)
    assert list(map(order_of, got)) == list(map(order_of, want))


def test_a_value_may_be_returned_in_two_orders():
    def function(x):
        y = x * 2
        return y.T.copy(), y, y.transpose(1, 2, 0).copy(), y.sum(0), y.T.reshape(-1)

    for order in (0, 1, 2), (1, 2, 0):
        x = stored_in_order(whole((5, 18, 7)), order)
        check_exact(frit.jit(function)(x), function(x))


LAYERS = {
    "conv": lambda x, w: frit.conv(x, w, padding=1),
    "conv_transpose": lambda x, w: frit.conv_transpose(x, w, stride=2),
    "max_pool": lambda x, _: frit.max_pool(x, 2),
    "avg_pool": lambda x, _: frit.avg_pool(x, 2),
    "block": lambda x, w: frit.max_pool(frit.relu(frit.conv(x, w, padding=1) + w[0, :, :1, :1]) + x, 2),
}


@pytest.mark.cpu_only
@pytest.mark.parametrize("channels", [3, 16])
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_keeps_the_order_of_its_data(name, channels):
    x, w = whole((2, channels, 6, 8)), whole((channels, channels, 3, 3), seed=1)
    first, last = (frit.jit(LAYERS[name])(data, w) for data in (x, stored_in_order(x, CHANNELS_LAST)))
    assert first.flags.c_contiguous and order_of(last) == CHANNELS_LAST
    check_exact([last], [first])


def chain(x, filters):
    for w in filters:
        x = np.clip(frit.conv(x, w, padding=1), -2, 2) + x
    return x


def chain_operands(depth, order):
    layer = Layer((2, 16, 48, 48), (16, 16, 3, 3), padding=1)
    filters = [stored_in_order(whole(layer.w_shape, seed=seed), (2, 3, 1, 0)) for seed in range(depth)]
    return layer, stored_in_order(whole(layer.x_shape), order), filters


@pytest.mark.cpu_only
@pytest.mark.parametrize(("order", "most"), [((0, 1, 2, 3), 2), (CHANNELS_LAST, 0)])
def test_a_chain_of_convolutions_transposes_only_at_its_ends(order, most):
    layer, x, filters = chain_operands(5, order)
    want = x
    for w in filters:
        want = np.clip(layer.y(want, w), -2, 2) + want
    check_exact([frit.jit(chain)(x, filters)], [want])
    kernels = frit.jit(chain).explain(x, filters).kernels
    assert sum(map(transposes, kernels)) <= most and not any(map(transposes, kernels[1:-1]))


@pytest.mark.cpu_only
def test_a_longer_chain_has_no_more_transposes_in_its_gradient():
    def count(depth):
        _, x, filters = chain_operands(depth, (0, 1, 2, 3))
        kernels = frit.jit(with_gradients(chain)).explain(x, filters, x).kernels
        return sum(transposes(kernel) for kernel in kernels if kernel.bytes_written >= x.nbytes)

    assert count(6) == count(3)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), CHANNELS_LAST])
def test_other_ops_read_a_convolutions_result_in_its_own_order(order):
    layer = Layer((2, 9, 6, 5), (10, 9, 3, 3), padding=1)
    x, w, other = layer.operands()

    def readers(y, other):
        changed = y.copy()
        changed[:, np.array([7, 2])] = other[:, :2]
        flat = y.reshape(2, -1)
        joined = np.concatenate([y, other], 1)
        return flat @ flat.T, np.cumsum(y, 1), y.argmax(1) + y.sum(1), joined, changed, y[:, ::-2].T, y

    got = frit.jit(lambda x, w, other: readers(layer.conv(x, w), other))(stored_in_order(x, order), w, other)
    check_exact([each.astype(np.float32) for each in got], readers(layer.y(x, w), other))


@pytest.mark.parametrize("order", [(0, 1, 2, 3), CHANNELS_LAST])
@pytest.mark.parametrize("taps", [1, 3])
def test_a_convolution_may_overwrite_its_data(taps, order):
    layer = Layer((2, 16, 9, 9), (16, 16, taps, taps), padding=taps // 2)
    x, w, _ = layer.operands()
    x, want = stored_in_order(x, order), x + layer.y(x, w)

    @frit.jit
    def update(x, w):
        x += layer.conv(x, w)

    update(x, w)
    check_exact([x], [want])


@pytest.mark.parametrize("wrap", [lambda f: f, frit.jit], ids=["eager", "jit"])
def test_eager_grad_can_write_into_the_product_of_transposed_arrays(wrap):
    double = wrap(lambda x: x.T * 2)

    def loss(x):
        live, constant = double(x), double(frit.ones((3, 4)))
        live += x[0, 0]
        constant += x[0, 0]
        return live.sum() + constant.sum()

    assert frit.grad(loss)(np.ones((3, 4), np.float32))[0].tolist() == [26, 2, 2, 2]
