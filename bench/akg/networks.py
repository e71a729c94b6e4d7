"""Networks in MindSpore, whose training makes the kernels that the benchmark and the tests use."""

from collections.abc import Callable
from typing import Any, NamedTuple

import mindspore as ms
import numpy as np
from mindspore import nn

CLASSES = 10


class Network(NamedTuple):
    cell: Any
    input_shape: tuple[int, ...]


def mlp(batch: int, width: int) -> Network:
    layers = [nn.Dense(784, width), nn.ReLU(), nn.Dense(width, width), nn.GELU()]
    layers += [nn.Dense(width, width // 2), nn.Tanh(), nn.Dense(width // 2, CLASSES)]
    return Network(nn.SequentialCell(layers), (batch, 784))


def cnn(batch: int, width: int) -> Network:
    """For images of 32 by 32 pixels, with both usual kinds of norm."""
    layers = [nn.Conv2d(3, width, 3), nn.BatchNorm2d(width), nn.ReLU(), nn.MaxPool2d(2, 2)]
    layers += [nn.Conv2d(width, 2 * width, 3), nn.GroupNorm(4, 2 * width), nn.SiLU(), nn.AvgPool2d(2, 2)]
    layers += [nn.Conv2d(2 * width, 4 * width, 3, has_bias=True), nn.ReLU(), nn.MaxPool2d(2, 2)]
    layers += [nn.Flatten(), nn.Dense(64 * width, CLASSES)]
    return Network(nn.SequentialCell(layers), (batch, 3, 32, 32))


def transformer(batch: int, width: int, dropout: float = 0.0) -> Network:
    """One encoder layer with heads of 16 or 64 channels, on a sequence of a quarter of its width."""
    heads, length = width // (64 if width >= 256 else 16), width // 4
    layer = nn.TransformerEncoderLayer(width, heads, 4 * width, dropout, "gelu", batch_first=True)
    layers = [layer, nn.Flatten(), nn.Dense(length * width, CLASSES)]
    return Network(nn.SequentialCell(layers), (batch, length, width))


def training_step(network: Network, optimiser: Any) -> Callable[[], Any]:
    """A function that trains on one fixed batch, and returns the loss."""
    random = np.random.default_rng(0)
    x = ms.Tensor(random.standard_normal(network.input_shape, np.float32))
    labels = ms.Tensor(random.integers(CLASSES, size=x.shape[0], dtype=np.int32))
    step = nn.TrainOneStepCell(nn.WithLossCell(network.cell, nn.CrossEntropyLoss()), optimiser).set_train()
    return lambda: step(x, labels)
