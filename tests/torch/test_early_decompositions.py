"""`interpolate`, and the other calls that PyTorch decomposes before the back end sees them."""

import pytest
import torch
import torch.nn.functional as F

import frit.torch
from compiling import check, compiled, in_pytorch


@pytest.mark.parametrize(
    ("shape", "how"),
    [
        ((2, 3, 7), {"size": 10, "mode": "linear", "align_corners": True}),
        ((2, 3, 7), {"scale_factor": 0.6, "mode": "nearest-exact"}),
        ((2, 5, 4, 6), {"scale_factor": (2, 3)}),
        ((2, 5, 4, 6), {"scale_factor": 1.7, "mode": "bilinear"}),
        ((2, 5, 9, 6), {"size": (4, 6), "mode": "bicubic"}),
        ((1, 2, 3, 4, 5), {"scale_factor": 1.5, "mode": "trilinear", "recompute_scale_factor": True}),
    ],
)
@pytest.mark.parametrize("channels_last", [False, True])
def test_values_strides_and_gradients(shape, how, channels_last):
    def function(x):
        return F.interpolate(x, **how)

    x = torch.randn(shape)
    x = (x.movedim(1, -1).contiguous().movedim(-1, 1) if channels_last else x).requires_grad_()
    check(function, x.detach())
    ours, (given,) = check(function, x)
    cotangent = torch.randn_like(ours)
    with frit.torch.profile() as profile:
        gradients = (
            torch.autograd.grad(ours, given, cotangent),
            torch.autograd.grad(function(x), x, cotangent),
        )
    torch.testing.assert_close(*gradients)
    assert not profile.fallbacks


def test_one_graph_serves_many_sizes():
    def function(x, like):
        return F.interpolate(x, like.shape[2:], mode="bilinear", align_corners=True), F.interpolate(
            x, None, 2
        )

    function_in_frit = compiled(function, dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True), frit.torch.profile() as profile:
        for before, after in (((5, 7), (9, 4)), ((8, 6), (5, 11)), ((4, 4), (4, 8))):
            x, like = torch.randn(2, 3, *before), torch.empty(2, 3, *after)
            torch.testing.assert_close(function_in_frit(x, like), function(x, like), check_stride=True)
    assert not profile.fallbacks


def test_a_result_of_the_same_size_is_a_copy():
    result, (x,) = check(lambda x: F.interpolate(x, (4, 5), mode="bilinear"), torch.randn(1, 2, 4, 5))
    assert result.data_ptr() != x.data_ptr()


def test_a_scale_that_eager_mode_ignores():
    x = torch.randn(1, 2, 4, 4)
    check(lambda x: F.interpolate(x, scale_factor=1.2, mode="bilinear"), x, fallbacks=["a whole graph"])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.interpolate(x[None, None], scale_factor=2),
        lambda x: x.hardshrink(),
        lambda x: F.multi_margin_loss(x, x[0]),
    ],
)
def test_integers_are_refused_as_in_eager_mode(function):
    with (
        frit.torch.profile() as profile,
        pytest.raises(NotImplementedError, match="not implemented for 'Long'"),
    ):
        compiled(function)(torch.zeros(3, 3, dtype=torch.int64))
    assert not profile.frit_calls and not in_pytorch(profile)


def test_one_hot_of_a_transposed_tensor_is_contiguous():
    check(lambda x: F.one_hot(x, 4), torch.randint(4, (3, 5)).T)


def test_a_dropout_of_all_integers():
    check(lambda x: F.dropout(x, 1.0), torch.arange(4), fallbacks=["a whole graph"])
