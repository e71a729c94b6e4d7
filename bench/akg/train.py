"""Trains a network, so that MindSpore writes its kernels, and prints the seconds of its quickest step.

usage: train.py NETWORK frit|akg STEPS
"""

import sys
import timeit

import mindspore as ms
from mindspore import nn

import frit
from bench.akg import networks


def main(name: str, engine: str, steps: str) -> None:
    if engine == "frit":
        frit.mindspore.enable()
    ms.set_context(mode=ms.GRAPH_MODE, enable_graph_kernel=True)
    if name == "akg_mlp":
        network = networks.mlp(batch=256, width=1024)
        optimiser = nn.Adam(network.cell.trainable_params())
    elif name == "akg_cnn":
        network = networks.cnn(batch=64, width=32)
        optimiser = nn.Momentum(network.cell.trainable_params(), 0.01, 0.9, weight_decay=1e-4)
    else:
        network = networks.transformer(batch=8, width=512, dropout=0.1)
        optimiser = nn.AdamWeightDecay(network.cell.trainable_params(), weight_decay=0.01)
    step = networks.training_step(network, optimiser)
    print(min(timeit.repeat(lambda: step().asnumpy(), number=1, repeat=int(steps))))


if __name__ == "__main__":
    main(*sys.argv[1:])
