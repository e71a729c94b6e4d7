"""Runs a compiled program on PyTorch's memory, threads and streams."""

from __future__ import annotations

import functools
import os

import torch

from frit import _core


@functools.cache
def _openmp() -> _core.OpenMp | None:
    try:
        return _core.OpenMp(os.fsencode(torch._C.__file__))
    except ValueError:  # This PyTorch was built without it, so there is nothing to compete with.
        return None


def launch(
    compiled: _core.Compiled, inputs: list[int], outputs: list[torch.Tensor], device: torch.device
) -> bool:
    """False, with nothing done, if an input that the program changes overlaps another."""
    addresses = [tensor.data_ptr() for tensor in outputs]
    if device.type == "cpu":
        return _core.run_at(compiled, inputs, addresses, 0, _openmp(), torch.get_num_threads())
    return _core.run_at(compiled, inputs, addresses, torch.cuda.current_stream(device).cuda_stream, None, 1)
