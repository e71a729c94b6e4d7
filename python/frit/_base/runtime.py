"""Settings and counters of the whole process."""

import os
import sys

from frit import _core, _errors
from frit._base import checks

#: Where NVIDIA's wheels put NVRTC and cuBLASLt: together for CUDA 13, and apart for CUDA 12.
_WHEEL_FOLDERS = ("cu13/lib", "cuda_nvrtc/lib", "cublas/lib")

#: The kinds of device besides the CPU.
ACCELERATORS = ("cuda", "ascend")


def add_wheel_folders() -> None:
    """Tells the native library where the vendors' wheels are. It loads nothing until a device is used."""
    for entry in (os.path.abspath(entry) for entry in sys.path if type(entry) is str):
        for folder in _WHEEL_FOLDERS if os.path.isdir(root := os.path.join(entry, "nvidia")) else ():
            _core.add_library_folder(os.fsencode(os.path.join(root, folder)))
        if os.path.isdir(programs := os.path.join(entry, "ascendnpuir", "bin")):
            _core.add_compiler_folder(os.fsencode(programs))


def devices_of(kind: str) -> list[str]:
    """The full names of the accelerators of a kind. None if its driver is missing."""
    try:
        return [f"{kind}:{index}" for index in range(_core.count_devices(kind))]
    except _errors.DeviceError:
        return []


def synchronize(device: str = "cuda") -> None:
    """Waits for all the work that is queued on a device, and raises `IndexError` if any met a bad index."""
    _core.synchronize(checks.as_device(device) or checks.CPU)


def set_num_threads(count: int) -> None:
    """Sets how many threads run a kernel, the caller's included. Results do not depend on it."""
    number = checks.as_int("set_num_threads", "the count", count)
    if not 0 < number < 2**31:
        raise _errors.ValueError(
            f"set_num_threads: the count must be a positive 32-bit integer, not {number}"
        )
    _core.set_num_threads(number)


def get_num_threads() -> int:
    """How many threads run a kernel. By default FRIT_NUM_THREADS, or what CPU affinity and quota allow."""
    return _core.get_num_threads()


def cache_info() -> _core.CacheInfo:
    """Counts of kernels compiled, found and held, the bytes of pooled memory, and the disk cache's state."""
    return _core.cache_info()
