"""The peak of a process's memory."""

import ctypes
import dataclasses
from collections.abc import Callable
from pathlib import Path


@dataclasses.dataclass(frozen=True)
class Memory:
    """Resident bytes at their peak."""

    #: What one call adds to a process that holds no freed memory.
    of_call: int
    #: Since the process began, with PyTorch itself, the weights and the compiler.
    of_process: int


def _status(field: str) -> int:
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]) << 10


def peak_memory(function: Callable[[], object]) -> Memory:
    import frit

    of_process = _status("VmHWM")
    frit.clear_caches()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak.
    before = _status("VmRSS")
    function()
    return Memory(_status("VmHWM") - before, of_process)
