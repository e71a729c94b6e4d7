"""MindSpore's folder of kernels.

A kernel is NAME.info, its JSON; NAME.so; and NAME.json, its manifest. MindSpore lists the manifests once, and
asks for no kernel that has one, whoever compiled it. So a process that uses frit first removes the manifests
of other compilers, and the last such process to end removes frit's.
"""

import atexit
import contextlib
import ctypes
import dataclasses
import fcntl
import json
import os
from pathlib import Path
from typing import Any, Literal

from frit import _core

NAME = "akg_kernel_meta"


@dataclasses.dataclass(frozen=True)
class Kernel:
    """A fused kernel that MindSpore has loaded."""

    name: str
    compiler: Literal["frit", "akg"]
    reason: str  #: Why frit did not take it, or "".
    path: Path  #: Its composite file, for `frit explain` and `load_composite`.


def _this_build() -> str:
    return f"{_core.__file__} {os.stat(_core.__file__).st_mtime_ns}"


def signed(manifest: dict[str, Any], refusal: str = "") -> str:
    """The text of a manifest that says that this frit made the kernel, or why it left it to AKG."""
    return json.dumps(manifest | {"frit": {"build": _this_build(), "refusal": refusal}}, indent=2)


def _signature(library: Path) -> dict[str, str]:
    """What `signed` added to a library's manifest. Empty if there is no such thing."""
    try:
        signature = json.loads(library.with_suffix(".json").read_bytes())["frit"]
        return {key: str(signature[key]) for key in ("build", "refusal")}
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def _libraries(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if path.suffix == ".so")
    except OSError:
        return []


def _is_loaded(library: Path) -> bool:
    try:
        ctypes.CDLL(str(library), os.RTLD_NOLOAD)
    except (OSError, UnicodeError):
        return False
    return True


def loaded_kernels(folder: Path) -> list[Kernel]:
    kernels = []
    for library in filter(_is_loaded, _libraries(folder)):
        reason = _signature(library).get("refusal", "MindSpore compiled it without asking frit")
        kernels.append(
            Kernel(library.stem, "akg" if reason else "frit", reason, library.with_suffix(".info"))
        )
    return kernels


def _forget(library: Path) -> None:
    with contextlib.suppress(OSError):
        library.with_suffix(".json").unlink()


def claim(folder: Path) -> None:
    """Has MindSpore ask for every kernel that this frit has not seen. A failure only leaves some to AKG."""
    # Each process holds a shared lock on the folder, which ends with it however it ends.
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        lock = os.open(folder, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_SH)
        atexit.register(_release, folder, lock, os.getpid())
    for library in _libraries(folder):
        if _signature(library).get("build") != _this_build():
            _forget(library)


def _release(folder: Path, lock: int, owner: int) -> None:
    """Leaves no kernel that needs frit, unless another process still uses them."""
    if os.getpid() != owner:
        return
    with contextlib.suppress(OSError):
        fcntl.flock(lock, fcntl.LOCK_UN)
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        for library in _libraries(folder):
            if _signature(library).get("refusal") == "":
                _forget(library)
        fcntl.flock(lock, fcntl.LOCK_UN)
