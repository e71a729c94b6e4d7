"""Convolution and pooling, with their gradients."""

import copy
import functools
import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import frit.torch
from compiling import ConvNextBlock, MobileBlock, check, check_gradients, compiled, distance, gradients
from each_op import EachOp

#: The shapes of the data and of the filters, and the options.
PLAIN = [
    ((2, 3, 11), (4, 3, 3), {"stride": 2, "padding": 1}),
    ((4, 9), (6, 2, 2), {"groups": 2, "dilation": 3}),
    ((2, 3, 9, 8), (20, 3, 3, 3), {"padding": 1}),
    ((1, 17, 5, 6), (5, 17, 1, 1), {"stride": 2}),
    ((2, 2, 3, 4), (3, 2, 1, 2), {"padding": (2, 3), "stride": (1, 3)}),
    ((2, 18, 7, 7), (18, 1, 3, 3), {"groups": 18, "stride": 2, "padding": 1}),
    ((3, 6, 7), (6, 1, 2, 3), {"groups": 3, "dilation": (2, 1)}),
    ((2, 3, 9, 8), (5, 3, 4, 4), {"stride": 4}),
    ((2, 4, 4, 5, 6), (6, 2, 2, 3, 2), {"groups": 2, "stride": (1, 2, 1), "padding": (1, 0, 1)}),
]
TRANSPOSED = [
    ((2, 3, 5), (3, 4, 3), {"stride": 3, "padding": 1, "output_padding": 2}),
    ((2, 4, 4, 5), (4, 3, 3, 2), {"groups": 2, "stride": (2, 3), "output_padding": (1, 0)}),
    ((3, 4, 5), (3, 1, 2, 3), {"groups": 3, "dilation": 2, "padding": (1, 3), "output_padding": 1}),
    ((1, 2, 3, 2, 3), (2, 3, 2, 2, 2), {"stride": 2}),
]


def both_ways(function, *tensors):
    """Checks each op of the function and of its gradient, and returns their names."""
    with EachOp() as ops:
        y = function(*(each.requires_grad_() for each in tensors))
        torch.autograd.grad(y, tensors, torch.randn(y.shape, dtype=y.dtype))
    assert not ops.refused
    return ops.checked


@pytest.mark.parametrize(
    ("name", "data", "filters", "options"),
    [("conv", *each) for each in PLAIN] + [("conv_transpose", *each) for each in TRANSPOSED],
)
def test_convolutions(name, data, filters, options):
    function = functools.partial(getattr(F, f"{name}{len(filters) - 2}d"), **options)
    channels = filters[0] if name == "conv" else filters[1] * options.get("groups", 1)
    checked = both_ways(function, torch.randn(data), torch.randn(filters), torch.randn(channels))
    assert {"aten.convolution.default", "aten.convolution_backward.default"} <= checked


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    ("function", "case"), [(F.conv2d, PLAIN[2]), (F.conv2d, PLAIN[5]), (F.conv_transpose2d, TRANSPOSED[1])]
)
def test_convolutions_in_16_bits(function, case, dtype):
    data, filters = (torch.randn(shape, dtype=dtype) for shape in case[:2])
    assert "aten.convolution_backward.default" in both_ways(
        functools.partial(function, **case[2]), data, filters
    )


@pytest.mark.parametrize(
    ("pool", "shape"),
    [
        (nn.MaxPool1d(3, 2, 1), (2, 3, 9)),
        (nn.MaxPool2d(2), (3, 5, 7)),
        (nn.MaxPool2d(3, 2, 1, ceil_mode=True), (2, 3, 8, 7)),
        (nn.MaxPool2d((2, 3), (1, 2), (1, 0), (3, 2)), (2, 3, 7, 8)),
        (nn.MaxPool2d(1, 3, ceil_mode=True), (1, 2, 5, 6)),
        (nn.MaxPool3d(2, (1, 2, 3), 1, ceil_mode=True), (2, 2, 3, 4, 5)),
        (nn.AvgPool1d(3, 2, 1, count_include_pad=False), (3, 8)),
        (nn.AvgPool2d(3, 2, 1, ceil_mode=True), (2, 3, 8, 7)),
        (nn.AvgPool2d((3, 2), 2, 1, ceil_mode=True, count_include_pad=False), (2, 3, 6, 5)),
        (nn.AvgPool2d(2, 3, ceil_mode=True, divisor_override=-5), (3, 7, 6)),
        (nn.AvgPool3d(2, 2, (1, 0, 1), ceil_mode=True, count_include_pad=False), (1, 2, 4, 5, 3)),
        (nn.AdaptiveAvgPool2d((2, None)), (2, 3, 6, 5)),
        (nn.AdaptiveAvgPool3d((1, 2, 2)), (2, 3, 4, 6)),
        (nn.AdaptiveMaxPool1d(3), (2, 2, 9)),
        (nn.AdaptiveMaxPool3d((2, 1, 3)), (1, 2, 4, 3, 6)),
    ],
    ids=str,
)
def test_pools(pool, shape):
    assert len([name for name in both_ways(pool, torch.randn(shape)) if "_pool" in name]) == 2


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_pools_in_16_bits(dtype):
    pools = nn.Sequential(nn.MaxPool2d(3, 2, 1), nn.AvgPool2d(3, 2, 1))
    checked = both_ways(pools, torch.randn(2, 3, 9, 8, dtype=dtype))
    assert len([name for name in checked if "_pool" in name]) == 4


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_the_winner_among_ties_nans_and_infinities(layout):
    values = torch.tensor([-math.inf, -math.inf, -math.inf, math.nan, 0.0, 1.0, math.inf])
    x = values[torch.randint(7, (2, 3, 6, 6))]
    x[0, 0], x[0, 1] = -math.inf, math.nan
    for pool in (nn.MaxPool2d(3, 2, 1), nn.MaxPool2d(2, 1, 1, 2), nn.AdaptiveMaxPool2d(3)):
        assert any("max_pool" in name for name in both_ways(pool, x.clone(memory_format=layout)))


def test_integers_are_exact():
    def function(x, w):
        return F.avg_pool2d(x, 3, 2, 1, count_include_pad=False), F.max_pool2d(x, 3, 2, 1), F.conv2d(x, w)

    x, w = torch.randint(-(2**55), 2**55, (1, 2, 5, 5)), torch.randint(-3, 4, (3, 2, 2, 2))
    check(function, x, w, fallbacks=["aten.avg_pool2d.default"])


@pytest.mark.parametrize("data", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("filters", [torch.contiguous_format, torch.channels_last])
def test_strides_are_eager_modes(data, filters):
    def function(x, w):
        y = F.conv2d(x, w, padding=1)
        return y, F.conv_transpose2d(y, w), F.max_pool2d(y, 2), F.avg_pool2d(x, 2)

    x, w = torch.randn(2, 3, 6, 5), torch.randn(4, 3, 3, 3) / 5
    check_gradients(function, x.to(memory_format=data), w.to(memory_format=filters))


def test_operands_may_be_views():
    def function(x, w):
        y = F.conv1d(x.transpose(1, 2), w[:, :, ::2], padding=1)
        return y, F.conv2d(x[None, :, 1:].expand(2, -1, -1, -1), w[None, :2]), F.conv1d(x[0].T, w)

    check(function, torch.randn(2, 7, 3), torch.randn(4, 3, 3))


def test_sizes_may_be_symbolic():
    def function(x):
        y = F.max_pool2d(conv(x).relu(), 3, 2, 1, ceil_mode=True)
        return F.avg_pool2d(y, 2, ceil_mode=True)

    conv = nn.Conv2d(3, 4, 3, 2, 1)
    function_in_frit = compiled(function, dynamic=True)
    with torch.no_grad(), frit.torch.profile() as profile:
        for shape in ((2, 3, 21, 18), (5, 3, 16, 23)):
            x = torch.randn(shape)
            torch.testing.assert_close(function_in_frit(x), function(x), check_stride=True)
    assert not profile.fallbacks


def test_a_gradient_of_symbolic_size():
    def function(x, w):
        return F.avg_pool1d(F.conv1d(x, w, stride=2), 2)

    function_in_frit, w = compiled(function, dynamic=True), torch.randn(4, 3, 3, requires_grad=True)
    with frit.torch.profile() as profile:
        for shape in ((2, 3, 13), (5, 3, 18)):
            x = torch.randn(shape, requires_grad=True)
            ours, theirs = (torch.autograd.grad(f(x, w).sum(), (x, w)) for f in (function_in_frit, function))
            torch.testing.assert_close(ours, theirs)
    assert not profile.fallbacks


def test_uneven_adaptive_windows_and_empty_batches():
    def function(x, w):
        return F.adaptive_avg_pool2d(x, 3), F.conv2d(x[:0], w)

    x, w = torch.randn(2, 2, 5, 7), torch.randn(3, 2, 2, 2)
    check(function, x, w, fallbacks=["aten._adaptive_avg_pool2d.default", "aten.convolution.default"])


@pytest.mark.parametrize("block", [MobileBlock, ConvNextBlock])
def test_a_training_step_of_a_block(block):
    model, x, target = block(), torch.randn(3, 8, 9, 9), torch.randn(3, 8, 9, 9)
    twin = copy.deepcopy(model)
    with frit.torch.profile() as profile:
        ours, theirs = compiled(model)(x), twin(x)
        ours.backward(target), theirs.backward(target)
    torch.testing.assert_close(ours, theirs, check_stride=True)
    torch.testing.assert_close(model.state_dict(), twin.state_dict())
    assert distance(gradients(model), gradients(twin)) < 1e-5
    assert not profile.fallbacks


def test_a_training_step_under_autocast():
    model = nn.Sequential(nn.Conv2d(3, 16, 3), nn.GELU(), nn.AvgPool2d(2), nn.ConvTranspose2d(16, 4, 2, 2))
    twin, exact, x = copy.deepcopy(model), copy.deepcopy(model), torch.randn(4, 3, 10, 10)
    with frit.torch.profile() as profile:
        for each in (compiled(model), twin, exact):
            with torch.autocast("cpu", torch.bfloat16, enabled=each is not exact):
                y = each(x)
            assert y.dtype == (torch.float32 if each is exact else torch.bfloat16)
            y.float().square().sum().backward()
    assert distance(gradients(model), gradients(exact)) < 1.5 * distance(gradients(twin), gradients(exact))
    assert not profile.fallbacks
