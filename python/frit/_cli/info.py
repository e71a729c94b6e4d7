"""`frit info`."""

import argparse
import os
from collections.abc import Callable

from frit import _core, _errors
from frit._base import runtime
from frit._base.escaping import printable
from frit._cli import wording
from frit._jit import jitted
from frit._jit.schedule_options import Tuning

HELP = """\
FRIT_CPU_TARGET, FRIT_NUM_THREADS, FRIT_CACHE_DIR and FRIT_TUNING_FILE change
what is shown. Something that is missing is no failure."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command takes no arguments."""


def _or_reason(describe: Callable[..., object], *arguments: object) -> str:
    try:
        return str(describe(*arguments))
    except _errors.Error as error:
        return f"unavailable: {wording.error(error).removeprefix('cuda: ').removeprefix('ascend: ')}"


def _gpu(index: int) -> str:
    return "compute capability {}.{}".format(*divmod(_core.gpu_architecture(index), 10))


#: For each kind of accelerator, what describes one of them, and what describes each tool that it needs.
_KINDS: dict[str, tuple[Callable[[int], str], dict[str, Callable[[], str]]]] = {
    "cuda": (
        _gpu,
        {
            "NVRTC": lambda: "{}.{}".format(*_core.nvrtc_version()),
            "cuBLASLt": lambda: "found" if _core.has_blas() else "missing; frit's own matmuls run",
        },
    ),
    "ascend": (_core.ascend_chip, {"Ascend compiler": lambda: printable(_core.ascend_compiler())}),
}


def _devices() -> list[list[str]]:
    names, rows = ["cpu"], []
    for kind, (describe, tools) in _KINDS.items():
        if found := runtime.devices_of(kind):
            names += found
            rows += [[name, _or_reason(describe, index)] for index, name in enumerate(found)]
            rows += [[tool, _or_reason(ask)] for tool, ask in tools.items()]
        else:
            rows.append([kind, _or_reason(_core.count_devices, kind)])
    return [["devices", ", ".join(names)], *rows]


def _cache() -> str:
    info = runtime.cache_info()
    if info.disk_folder is None:
        return "off, or its folder is unusable"
    return f"{printable(info.disk_folder)} ({info.disk_bytes / 1e6:.1f} MB)"


def _tuning_file() -> str:
    file = Tuning().file
    return printable(file) + " (not written yet)" * (not os.path.exists(file))


def run(arguments: argparse.Namespace) -> int:
    rows = [
        ["version", _core.version],
        ["target", _core.explain(_core.Graph(), jitted.compile_options()).target],
        ["threads", str(runtime.get_num_threads())],
        *_devices(),
        ["cache", _cache()],
        ["tuning file", _or_reason(_tuning_file)],
    ]
    print(wording.table(rows))
    return 0
