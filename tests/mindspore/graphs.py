"""Small graphs for the tests' scripts to run."""

import mindspore as ms
import numpy as np
from mindspore import nn, ops

import frit

X = np.arange(5, dtype=np.float32)


def fuse(**context):
    ms.set_context(mode=ms.GRAPH_MODE, enable_graph_kernel=True, **context)


def compilers():
    """For each fused kernel so far, its first operator and its compiler."""
    return sorted((kernel.name.split("_")[1], kernel.compiler) for kernel in frit.mindspore.kernels())


class Polynomial(nn.Cell):
    def construct(self, x):
        return x * x + x


def polynomial(x=X, dtype=None):
    return Polynomial()(ms.Tensor(x, dtype)).float().asnumpy()


@ops.kernel
def doubled(a):
    b = output_tensor(a.shape, a.dtype)  # noqa: F821
    for i in range(a.shape[0]):
        b[i] = a[i] + a[i]
    return b


class WithCustom(nn.Cell):
    """Its first kernel is source code, which only AKG compiles."""

    def __init__(self):
        super().__init__()
        self.doubled = ops.Custom(doubled, func_type="hybrid")

    def construct(self, x):
        return self.doubled(x) * x + x


def with_custom():
    return WithCustom()(ms.Tensor(X)).asnumpy()


class Accumulator(nn.Cell):
    def __init__(self):
        super().__init__()
        self.total = ms.Parameter(ms.Tensor(np.ones(5, np.float32)), name="total")

    def construct(self, x):
        return ops.assign_add(self.total, self.total * x + 3)
