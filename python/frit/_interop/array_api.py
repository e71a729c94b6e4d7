"""What libraries written for the Python array API standard ask of frit."""

import contextlib
from typing import Any

from frit import _errors
from frit._base import checks, runtime
from frit._base.dtypes import STANDARD, float64, int64, isdtype
from frit._base.types import DType

VERSION = "2024.12"
_VERSIONS = ("2021.12", "2022.12", "2023.12", VERSION)


def check_version(api_version: str | None) -> None:
    if api_version is not None and api_version not in _VERSIONS:
        raise _errors.ValueError(f"frit follows the array API standard up to {VERSION}, not {api_version!r}")


class Info:
    """The standard's inspection functions."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": False, "data-dependent shapes": False, "max dimensions": 64}

    def default_device(self) -> str:
        return checks.CPU

    def devices(self) -> list[str]:
        names = [checks.CPU]
        for name in (name for kind in runtime.ACCELERATORS for name in runtime.devices_of(kind)):
            with contextlib.suppress(_errors.DeviceError):  # It may be too old, or busy.
                runtime.synchronize(name)
                names.append(name)
        return names

    def default_dtypes(self, *, device: str | None = None) -> dict[str, DType]:
        checks.as_device(device)
        return {"real floating": float64, "integral": int64, "indexing": int64}

    def dtypes(self, *, device: str | None = None, kind: Any = None) -> dict[str, DType]:
        checks.as_device(device)
        chosen = (dtype for dtype in STANDARD if kind is None or isdtype(dtype, kind))
        return {dtype.name: dtype for dtype in sorted(chosen, key=lambda dtype: dtype.num)}
