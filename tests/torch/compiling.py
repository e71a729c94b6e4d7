"""Comparing compiled functions and models with eager mode."""

import copy

import torch
from torch.utils._pytree import tree_leaves

import frit.torch

CONVOLUTIONS = {
    "aten.convolution.default",
    "aten.convolution_backward.default",
    "aten.max_pool2d_with_indices.default",
    "aten.max_pool2d_with_indices_backward.default",
}


def compiled(function, **how):
    return torch.compile(function, backend="frit", fullgraph=True, **how)


def in_pytorch(profile):
    return {each.op for each in profile.fallbacks}


def check(function, *args, fallbacks=(), **how):
    """Compares results, their strides, and the arguments afterwards. Returns frit's results and arguments."""
    ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
    with frit.torch.profile() as profile:
        results = compiled(function, **how)(*ours)
    torch.testing.assert_close(
        (results, ours), (function(*theirs), theirs), check_stride=True, equal_nan=True
    )
    assert in_pytorch(profile) == set(fallbacks)
    return results, ours


def distance(ours, theirs):
    """Relative, in the Euclidean norm of all the tensors together."""
    pairs = list(zip(tree_leaves(ours), tree_leaves(theirs), strict=True))
    assert all(a.dtype == b.dtype or b.dtype == torch.float32 for a, b in pairs)
    error = sum((a.double() - b.double()).square().sum().item() for a, b in pairs)
    return (error / sum(b.double().square().sum().item() for _, b in pairs)) ** 0.5


def gradients(model):
    return [each.grad for each in model.parameters() if each.grad is not None]
