"""Comparing compiled functions and models with eager mode."""

import copy

import torch
from torch import nn
from torch.utils._pytree import tree_leaves

import frit.torch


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


def check_gradients(function, *tensors, fallbacks=(), **how):
    """Compares results, their strides, and the gradients of all the tensors."""
    tensors = [each.requires_grad_() for each in tensors]
    with frit.torch.profile() as profile:
        ours, theirs = tree_leaves(compiled(function, **how)(*tensors)), tree_leaves(function(*tensors))
        torch.testing.assert_close(ours, theirs, check_stride=True)
        cotangents = [torch.randn(each.shape) for each in theirs]
        assert distance(*(torch.autograd.grad(each, tensors, cotangents) for each in (ours, theirs))) < 1e-6
    assert in_pytorch(profile) == set(fallbacks)


def distance(ours, theirs):
    """Relative, in the Euclidean norm of all the tensors together."""
    pairs = list(zip(tree_leaves(ours), tree_leaves(theirs), strict=True))
    assert all(a.dtype == b.dtype or b.dtype == torch.float32 for a, b in pairs)
    error = sum((a.double() - b.double()).square().sum().item() for a, b in pairs)
    return (error / sum(b.double().square().sum().item() for _, b in pairs)) ** 0.5


def gradients(model):
    return [each.grad for each in model.parameters() if each.grad is not None]


class MobileBlock(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(8, 32, 1, bias=False), nn.BatchNorm2d(32), nn.ReLU6()),
            *(nn.Conv2d(32, 32, 3, padding=1, groups=32, bias=False), nn.BatchNorm2d(32), nn.ReLU6()),
            *(nn.Conv2d(32, 8, 1, bias=False), nn.BatchNorm2d(8)),
        )

    def forward(self, x):
        return x + self.layers(x)


class ConvNextBlock(nn.Module):
    def __init__(self):
        super().__init__()
        self.depthwise, self.scale = nn.Conv2d(8, 8, 7, padding=3, groups=8), nn.Parameter(torch.rand(8))
        self.layers = nn.Sequential(nn.LayerNorm(8), nn.Linear(8, 32), nn.GELU(), nn.Linear(32, 8))

    def forward(self, x):
        return x + (self.layers(self.depthwise(x).permute(0, 2, 3, 1)) * self.scale).permute(0, 3, 1, 2)
