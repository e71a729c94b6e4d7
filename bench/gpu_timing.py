"""Timing work on an accelerator: by a GPU's events, or else by the host's clock."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

import frit
from frit import _core

Work = Callable[[], object]
#: A 910B1's, which is the largest.
ASCEND_L2_BYTES = 192 << 20


class Gpu(Protocol):
    #: Where frit's arrays go.
    device: str
    name: str
    #: Where PyTorch's tensors go.
    torch_device: str
    #: Data of this size do not stay in the GPU's cache.
    uncached_bytes: int

    def seconds(self, work: Work) -> float:
        """The time that the GPU takes over what `work` queues."""

    def copier(self, size: int) -> Work:
        """Work that reads `size` bytes of the GPU's memory and writes as many."""


class RealGpu:
    """frit and PyTorch both queue their work on the legacy default stream, so the same events time both."""

    device = torch_device = "cuda"
    #: No GPU's clock is faster.
    CYCLES_A_SECOND = 3e9

    def __init__(self) -> None:
        import torch

        self._torch: Any = torch
        properties = self._torch.cuda.get_device_properties(0)
        self.name: str = properties.name
        self.uncached_bytes: int = 4 * properties.L2_cache_size

    def seconds(self, work: Work) -> float:
        cuda = self._torch.cuda
        began = time.perf_counter()
        work()
        queueing = time.perf_counter() - began
        cuda.synchronize()
        start, end = cuda.Event(enable_timing=True), cuda.Event(enable_timing=True)
        # The GPU is kept busy until all the work is queued, so that the host's pace does not count.
        cuda._sleep(int(2 * queueing * self.CYCLES_A_SECOND))
        start.record()
        work()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3

    def copier(self, size: int) -> Work:
        source = self._torch.rand(size // 4, device=self.torch_device)
        target = self._torch.empty_like(source)
        return lambda: target.copy_(source)


@dataclasses.dataclass
class HostClock:
    """Times a batch until the device is idle, so for small work the host's pace counts."""

    device: str
    name: str
    uncached_bytes: int
    torch_device: str = "cpu"

    def seconds(self, work: Work) -> float:
        work()  # Fills the pool of memory.
        frit.synchronize(self.device)
        began = time.perf_counter()
        work()
        frit.synchronize(self.device)
        return time.perf_counter() - began

    def copier(self, size: int) -> Work:
        source: frit.Array = frit.ones(size // 4, dtype=np.float32, device=self.device)
        return source.copy


def timer_for(device: str, *, is_simulated: bool) -> Gpu:
    """Under a simulator PyTorch runs on the CPU, and the times mean nothing."""
    if is_simulated:
        return HostClock(device, "the simulator", 1 << 14)
    return RealGpu() if device == "cuda" else HostClock(device, _core.ascend_chip(0), 4 * ASCEND_L2_BYTES)
