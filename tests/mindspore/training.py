"""Three steps of training, for each network and optimiser."""

import contextlib

import mindspore as ms
import numpy as np
from mindspore import nn
from mindspore.experimental import optim

from bench.akg import networks

NETWORKS = {
    "mlp": lambda: networks.mlp(6, 40),
    "cnn": lambda: networks.cnn(2, 4),
    "transformer": lambda: networks.transformer(2, 32),
}

# An epsilon of 1e-3 keeps a gradient that is only rounding error from being scaled up to a whole step.
OPTIMISERS = {
    "SGD": lambda p: nn.SGD(p, 0.01, 0.9, weight_decay=1e-3),
    "Momentum": lambda p: nn.Momentum(p, 0.01, 0.9, weight_decay=1e-3, loss_scale=2.0),
    "Adam": lambda p: nn.Adam(p, eps=1e-3),
    "Adam-Nesterov": lambda p: nn.Adam(p, eps=1e-3, use_nesterov=True, weight_decay=0.01),
    "AdamWeightDecay": lambda p: nn.AdamWeightDecay(p, eps=1e-3, weight_decay=0.01),
    "RMSProp": lambda p: nn.RMSProp(p, 1e-3, epsilon=1e-3),
    "Adagrad": nn.Adagrad,
    "Adadelta": nn.Adadelta,
    "AdaFactor": nn.AdaFactor,
    "AdamW": lambda p: optim.AdamW(p, eps=1e-3),
}


def train(case):
    """The losses, and then the weights."""
    name, optimiser = case.split()
    network, random = NETWORKS[name](), np.random.default_rng(0)
    weights = network.cell.trainable_params()
    for weight in weights:
        # Unfused, MindSpore's tanh is off by up to 1e-4 far from zero, so activations must stay small.
        scale = min(0.1, 0.5 * (weight.size / weight.shape[0]) ** -0.5)
        weight.set_data(ms.Tensor(scale * random.standard_normal(weight.shape, np.float32)))
    step = networks.training_step(network, OPTIMISERS[optimiser](weights))
    return [step().asnumpy() for _ in range(3)] + [weight.asnumpy() for weight in weights]


def train_all(cases, *, fuses):
    ms.device_context.cpu.op_tuning.threads_num(1)  # MindSpore's threads spin, and crawl on a busy machine.
    ms.set_context(mode=ms.GRAPH_MODE, enable_graph_kernel=fuses)
    with contextlib.suppress(SystemError):  # Under NumPy 2, the first eager op with a Python number fails.
        ms.Tensor([1.0]) / 2.0
    return {case: train(case) for case in cases}
