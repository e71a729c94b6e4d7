"""Builds a row's network and input, with the same random values in every process."""

import pkgutil
from typing import Any

import torch
from torch import nn

from bench.models.int8 import quantise
from bench.models.rows import Model

NORMS = (nn.BatchNorm2d, nn.LayerNorm)


def _randomise(network: Any) -> None:
    """Gives values of a trained model's size, so that every layer shows in the results.

    As `transformers` leaves them, MobileNetV2's activations shrink towards zero, ConvNeXt scales each block
    by 1e-6, and biases and norms could be skipped unnoticed.
    """
    for module in network.modules():
        if isinstance(module, nn.Conv1d | nn.Conv2d):
            nn.init.kaiming_normal_(module.weight)
        if isinstance(module, NORMS):
            nn.init.uniform_(module.weight, 0.7, 1.1)
        if isinstance(module, nn.BatchNorm2d):
            nn.init.normal_(module.running_mean, std=0.1)
            nn.init.uniform_(module.running_var, 0.8, 1.6)
    for name, parameter in network.named_parameters():
        if name.endswith("bias"):
            nn.init.normal_(parameter, std=0.05)
        if name.endswith("layer_scale_parameter"):
            nn.init.uniform_(parameter, 0.2, 1)


def build(row: Model, int8: bool = False, attention: str | None = None) -> tuple[Any, Any]:
    """`attention` names an implementation in `transformers`, if its default is not wanted."""
    torch.manual_seed(0)
    kind = pkgutil.resolve_name(f"transformers.{row.network.kind}")
    network = kind(kind.config_class(**row.network.config, attn_implementation=attention))
    _randomise(network)
    if int8:
        quantise(network)
    is_text = len(row.shape) == 2
    data = torch.randint(network.config.vocab_size, row.shape) if is_text else torch.randn(row.shape)
    return network.train(row.group == "training"), data


class FirstResult(nn.Module):  # type: ignore[misc]
    """A network as a function from a tensor to a tensor, which every engine can take."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network
        self.eval()

    def forward(self, data: Any) -> Any:
        return self.network(data)[0]
