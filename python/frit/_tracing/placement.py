"""Settling on which device a traced function runs."""

from frit import _errors
from frit._base import dtypes
from frit._base.checks import CPU
from frit._base.strided import Memory, device_of
from frit._base.types import DType, Shape


def _goes_anywhere(device: str, shape: Shape, dtype: DType) -> bool:
    return device == CPU and (not shape or (dtype == dtypes.uint32 and shape[-1] == 2))


def goes_anywhere(memory: Memory) -> bool:
    """Whether this is a scalar or random keys on the CPU, which a call on a GPU takes along."""
    return _goes_anywhere(device_of(memory), memory.shape, memory.dtype)


def mixed_devices(first: str, second: str) -> _errors.ValueError:
    return _errors.ValueError.at_user_line(
        f"{first}, but {second}. A call runs on one device: move arrays there first, with "
        "frit.asarray(x, device=...) or x.to_device(...)."
    )


class Placement:
    """The device of one call, which the first thing that needs one decides."""

    def __init__(self, device: str | None) -> None:
        """With a `device`, all arrays count as lying there."""
        self._device = device
        self._is_given = device is not None
        self._reason = f"the call is for {device}"

    @property
    def device(self) -> str:
        return self._device or CPU

    def ask_for(self, op: str, device: str | None) -> None:
        """Notes the `device=` argument of an op."""
        if device is not None:
            self._settle(device, f"{op} asks for {device}")

    def add_argument(self, name: str, device: str, shape: Shape, dtype: DType) -> None:
        if not self._is_given and not _goes_anywhere(device, shape, dtype):
            self._settle(device, f"the argument {name!r} is on {device}")

    def add_captured(self, device: str, shape: Shape) -> None:
        """Notes a captured array. One on the CPU can be uploaded, so it decides nothing."""
        # Printing the shape would pin its lengths, so that waits until the device is news.
        if not self._is_given and device not in (CPU, self._device):
            self._settle(device, f"a captured array of shape {shape} is on {device}")

    def _settle(self, device: str, reason: str) -> None:
        if self._device is None:
            self._device, self._reason = device, reason
        elif device != self._device:
            raise mixed_devices(self._reason, reason)
