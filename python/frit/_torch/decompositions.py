"""The ops that PyTorch writes out in simpler ones before frit sees them.

An op that has a lowering is left whole: it then keeps eager's strides and roundings, and tracing is much
faster. So is one whose parts would be slower than PyTorch's kernel, such as pooling or upsampling.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import get_decompositions

from frit._torch.table import LOWERINGS

_ACTIVATIONS = """
    celu elu elu_backward glu glu_backward hardshrink hardsigmoid hardsigmoid_backward hardswish
    hardswish_backward hardtanh_backward leaky_relu_backward log_sigmoid_forward log_sigmoid_backward logit
    logit_backward mish mish_backward _prelu_kernel _prelu_kernel_backward softplus softplus_backward
    softshrink
"""
_LOSSES = """
    binary_cross_entropy binary_cross_entropy_backward binary_cross_entropy_with_logits huber_loss
    huber_loss_backward mse_loss mse_loss_backward smooth_l1_loss smooth_l1_loss_backward soft_margin_loss
    soft_margin_loss_backward
"""
_NORMS = "native_group_norm_backward _fused_rms_norm _fused_rms_norm_backward _weight_norm_interface"
_OTHERS = """
    addr aminmax count_nonzero deg2rad eye fmax fmin heaviside isneginf isposinf nansum rad2deg sinc
    std_mean xlogy
"""


@functools.cache
def table() -> dict[Any, Callable[..., Any]]:
    names = f"{_ACTIVATIONS} {_LOSSES} {_NORMS} {_OTHERS}".split()
    found = get_decompositions([getattr(torch.ops.aten, name) for name in names])
    return {op: parts for op, parts in found.items() if str(op) not in LOWERINGS}
