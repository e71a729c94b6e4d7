"""Weights stored as int8, written in plain PyTorch as users write them."""

from typing import Any

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D


class Int8Linear(nn.Module):  # type: ignore[misc]
    def __init__(self, weight: Any, bias: Any) -> None:
        """`weight` is (out, in), and each output channel gets a scale."""
        super().__init__()
        scales = weight.abs().amax(1) / 127
        self.register_buffer("weight", (weight / scales[:, None]).round().to(torch.int8).contiguous())
        self.register_buffer("scales", scales)
        self.bias = bias

    def forward(self, x: Any) -> Any:
        y = nn.functional.linear(x, self.weight.to(x.dtype)) * self.scales
        return y if self.bias is None else y + self.bias


def quantise(network: Any) -> None:
    """Replaces every linear layer. Embeddings stay as they are."""
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.Linear | Conv1D):
            weight = layer.weight.T if isinstance(layer, Conv1D) else layer.weight
            network.set_submodule(name, Int8Linear(weight.detach(), layer.bias))
