"""Tensors that frit lays out as it likes: those saved for a backward pass, and those between programs."""

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

import frit.torch
from compiling import check, check_gradients, compiled, distance, in_pytorch


@torch.library.custom_op("frit_tests::flat_product", mutates_args=[])
def flat_product(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """Like many extensions, it relies on the strides that it was traced with."""
    return (a.view(-1) * b.view(-1)).view(a.shape)


flat_product.register_fake(lambda a, b: a.new_empty(a.shape))


class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(ctx, grad):
        return flat_product(*ctx.saved_tensors, grad.contiguous()) * 2


def operands():
    return torch.randn(2, 16, 6, 6), torch.randn(16, 16, 3, 3) / 12


def sandwich(middle):
    return lambda x, w: F.conv2d(middle(F.conv2d(x, w, padding=1)), w)


@pytest.mark.parametrize("activation", [F.relu, F.silu, F.relu6])
@pytest.mark.parametrize("is_affine", [False, True])
def test_a_batch_norm_and_its_activation_are_not_saved(activation, is_affine):
    norm, saved = torch.nn.BatchNorm2d(16, affine=is_affine), {}
    for each in norm.parameters():
        torch.nn.init.normal_(each)
    function, (x, w) = sandwich(lambda y: activation(norm(y))), [each.requires_grad_() for each in operands()]
    variables = x, w, *norm.parameters()
    expected = torch.autograd.grad(function(x, w).square().sum(), variables)
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.setdefault(t.data_ptr(), t), lambda t: t):
        result = compiled(function)(x, w)
    assert sum(each.shape == x.shape for each in saved.values()) == 2  # The inputs of the first two layers.
    if is_affine:
        with torch.no_grad():
            norm.bias += 1  # Eager mode's gradients do not depend on it.
    assert distance(torch.autograd.grad(result.square().sum(), variables), expected) < 1e-5


def test_saved_tensors_are_in_another_layout_and_hooks_may_change_it():
    function, (x, w), saved = sandwich(torch.tanh), [each.requires_grad_() for each in operands()], []
    function_in_frit, expected = compiled(function), torch.autograd.grad(function(x, w).sum(), (x, w))
    for unpack in (lambda x: x, torch.Tensor.contiguous, lambda x: x.mT.contiguous().mT):
        with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, unpack):
            loss = function_in_frit(x, w).sum()
        assert distance(torch.autograd.grad(loss, (x, w)), expected) < 1e-6
    assert not all(each.is_contiguous() for each in saved)


def test_a_saved_tensor_reaches_pytorch_as_it_was_traced():
    check_gradients(sandwich(Square.apply), *operands(), fallbacks=["frit_tests.flat_product.default"])


@pytest.mark.parametrize(
    "middle",
    [
        lambda y: y.view(2, -1).softmax(1).view(y.shape) * y,
        lambda y: y.as_strided(y.shape, (576, 36, 1, 6)).sin() * y,
        lambda y: checkpoint(lambda y: y.tanh().flatten(1).cumsum(1).view_as(y) / 20, y, use_reentrant=False),
    ],
    ids=["view", "as_strided", "checkpoint"],
)
def test_views_of_saved_tensors(middle):
    function, tensors = sandwich(middle), [each.requires_grad_() for each in operands()]
    ours, theirs = (torch.autograd.grad(f(*tensors).sum(), tensors) for f in (compiled(function), function))
    assert distance(ours, theirs) < 1e-6


def test_a_saved_tensor_that_is_also_a_result_has_eager_modes_strides():
    def function(x, w):
        y = F.conv2d(x, w).relu()
        return y, y.flatten(1), F.conv2d(y, w)

    check_gradients(function, *operands())


def test_a_backward_pass_that_pytorch_repeats_gets_traced_layouts():
    function = sandwich(lambda y: y.tanh() * y.view(2, -1).softmax(1).view(y.shape))
    tensors, cotangents = [each.requires_grad_() for each in operands()], torch.randn(3, 2, 16, 4, 4)
    with frit.torch.profile() as profile:
        ours, theirs = (
            torch.autograd.grad(f(*tensors), tensors, cotangents, is_grads_batched=True)
            for f in (compiled(function), function)
        )
    assert distance(ours, theirs) < 1e-6
    assert "aten.convolution_backward.default" in in_pytorch(profile)


def test_a_bad_index_after_another_program_raises_pytorchs_error():
    def function(x, w, places):
        y = F.conv2d(x, w).relu()
        largest = F.conv2d(y, w).sort().values[..., -1].mean()
        return (y + largest).view(-1)[places] + y.view(-1)[places]

    check(function, *operands(), torch.tensor([5, 77]), fallbacks=["aten.sort.default"])
    with pytest.raises(IndexError, match="out of bounds"):
        compiled(function)(*operands(), torch.tensor([5, 999]))
