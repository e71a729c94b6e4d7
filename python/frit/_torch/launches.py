"""Runs a compiled program on PyTorch's memory, threads and streams."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence

import torch

from frit import _core, _errors


@functools.cache
def _openmp() -> _core.OpenMp | None:
    try:
        return _core.OpenMp(os.fsencode(torch._C.__file__))
    except ValueError:  # This PyTorch was built without it, so there is nothing to compete with.
        return None


def launch(
    compiled: _core.Compiled,
    inputs: list[int],
    outputs: list[torch.Tensor],
    device: torch.device,
    lengths: Sequence[int] = (),
    scratch_bytes: int = 0,
) -> bool:
    """False, with nothing done, if an input that the program changes overlaps another."""
    addresses = [tensor.data_ptr() for tensor in outputs]
    if device.type == "cpu":
        return _core.run_at(compiled, lengths, inputs, addresses, 0, 0, _openmp(), torch.get_num_threads())
    try:
        # A replay has no call that could report its error, and PyTorch's waits know nothing of it.
        _core.report_bad_index(device.index)
    except _errors.IndexError as error:
        raise _errors.IndexError(
            f"torch.compile: an index or a value was out of range in earlier work on {device}: the replay of "
            "a CUDA graph, or a call of frit's outside torch.compile"
        ) from error
    # PyTorch's allocator hands the memory out again only to later work on this stream, or of this graph.
    scratch = torch.empty(scratch_bytes, dtype=torch.uint8, device=device) if scratch_bytes else None
    stream = torch.cuda.current_stream(device).cuda_stream
    try:
        return _core.run_at(
            compiled,
            lengths,
            inputs,
            addresses,
            stream,
            0 if scratch is None else scratch.data_ptr(),
            None,
            1,
        )
    except _errors.IndexError as error:
        raise _errors.IndexError(f"torch.compile: an index or a value on {device} is out of range") from error
