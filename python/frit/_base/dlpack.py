"""Other libraries' arrays as frit's memory, and the way back through DLPack.

frit's GPU work is on the legacy default stream. A producer is asked to order its work before that stream,
and a consumer's stream is made to wait for it.
"""

from typing import Any

import numpy as np

from frit import _core, _errors
from frit._base import dtypes
from frit._base.checks import CPU
from frit._base.strided import Memory, device_of
from frit._base.types import NumpyArray
from frit._core import GpuArray

# The protocol's numbers for devices, for kinds of elements, and for streams.
_CPU, _CUDA, _CUDA_PINNED, _CUDA_MANAGED = 1, 2, 3, 13
_UINT, _BFLOAT = 1, 4
_LEGACY_STREAM = 1


def is_producer(x: object) -> bool:
    """Whether `x` is an array of any library, NumPy and frit included."""
    return hasattr(type(x), "__dlpack__")


def _capsule_of(producer: Any, **options: Any) -> Any:
    try:
        return producer.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # A producer from before the protocol had versions.
        return producer.__dlpack__(**options)


class _Bfloat16AsBits:
    """A DLPack producer that passes on another's capsule, with bfloat16 relabelled as uint16."""

    def __init__(self, producer: Any) -> None:
        self._producer = producer
        self.relabelled = False

    def __dlpack__(self, /, **_options: Any) -> Any:
        capsule = _capsule_of(self._producer)
        self.relabelled = _core.relabel_dlpack(capsule, _BFLOAT, _UINT)
        return capsule


def _import_dlpack(producer: Any) -> Memory:
    kind = producer.__dlpack_device__()[0] if hasattr(producer, "__dlpack_device__") else _CPU
    if kind in (_CUDA, _CUDA_MANAGED):
        return _core.import_dlpack(_capsule_of(producer, stream=_LEGACY_STREAM))
    if kind not in (_CPU, _CUDA_PINNED):
        raise _errors.unsupported(
            f"an array on a device of DLPack type {int(kind)}", "move it to the CPU or a CUDA GPU"
        )
    source = _Bfloat16AsBits(producer)
    array = np.from_dlpack(source)
    return array.view(dtypes.bfloat16()) if source.relabelled else array


def dlpack_device(device: str) -> tuple[int, int]:
    return (_CPU, 0) if device == CPU else (_CUDA, int(device.partition(":")[2]))


def _device_named(dl_device: tuple[int, int]) -> str:
    kind, index = dl_device
    if kind == _CUDA and index >= 0:
        return f"cuda:{index}"
    if (kind, index) == (_CPU, 0):
        return CPU
    raise _errors.BufferError(f"__dlpack__: dl_device={dl_device} is neither the CPU nor a CUDA GPU")


def _export_from_cpu(array: NumpyArray, **options: Any) -> Any:
    if not dtypes.is_bfloat16(array.dtype):
        return array.__dlpack__(**options)
    capsule = array.view(np.uint16).__dlpack__(**options)
    _core.relabel_dlpack(capsule, _UINT, _BFLOAT)
    return capsule


def _checked_stream(stream: Any) -> int:
    if stream is None:
        return _LEGACY_STREAM
    if type(stream) is not int:
        raise _errors.TypeError(f"__dlpack__: stream must be an integer or None, not {stream!r}")
    if stream == 0 or not -1 <= stream < 2**63:
        raise _errors.ValueError(
            f"__dlpack__: stream={stream} names no CUDA stream; pass a stream's handle, 1 for the legacy "
            "default stream, 2 for the per-thread one, or -1 for no synchronisation"
        )
    return stream


def export_dlpack(
    memory: Memory,
    stream: Any,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> Any:
    source = device_of(memory)
    target = source if dl_device is None else _device_named(dl_device)
    if target != source and copy is False:
        raise _errors.BufferError(f"__dlpack__: an array on {source} cannot reach {target} without a copy")
    is_copied = target != source or (bool(copy) and target != CPU)
    if is_copied:
        memory = _core.copy_to(memory, target)
    if not isinstance(memory, GpuArray):
        return _export_from_cpu(memory, stream=stream, max_version=max_version, copy=copy)
    is_versioned = max_version is not None and max_version[0] >= 1
    if not memory.is_writable and not is_versioned:
        raise _errors.BufferError(
            "__dlpack__: this consumer's DLPack is too old to mark an array as read-only; export x.copy()"
        )
    return _core.export_dlpack(memory, _checked_stream(stream), is_versioned, is_copied)


def view_of(x: Any) -> Memory | None:
    """The memory of an ndarray or a DLPack producer, as a plain array. None for any other object."""
    if hasattr(type(x), "_stands_for"):  # Another thread is tracing with it.
        x = x._stands_for
    if not isinstance(x, np.ndarray):
        if is_producer(x):
            return _import_dlpack(x)
        return x if isinstance(x, GpuArray) else None
    kind = type(x)
    own_rules = (
        kind.__array_ufunc__ is not np.ndarray.__array_ufunc__ or kind.__mul__ is not np.ndarray.__mul__
    )
    if own_rules:
        raise _errors.unsupported(
            f"{kind.__name__}, whose arithmetic is not that of a plain array,",
            "pass np.asarray(x) if the elements alone are meant",
        )
    return x.view(np.ndarray)
