"""Finding kernels, and calling them on arrays of the host.

Here a complex tensor is always float32 with a last axis of 2, as the compiler has it.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from frit import _core, _errors
from frit._base.escaping import printable
from frit._base.types import NumpyArray
from frit._calls.dispatch import clear_caches
from frit._cli import wording
from frit._jit import jitted
from frit._jit.composite import Kernel
from frit._ops.conversion import asarray

HINT_SUFFIX = ".hint.json"


class Named(NamedTuple):
    port: _core.Port
    array: NumpyArray


def _refuse(error: OSError) -> None:
    raise error


def _search(folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder, onerror=_refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(".json") and not (name[0] == "." or name.lower().endswith(HINT_SUFFIX)):
                yield os.path.join(parent, name)


def find(paths: Sequence[str]) -> list[str]:
    """The kernel files at these paths, without the hint files that a shell's `*.json` also matches."""
    found: list[str] = []
    for path in paths:
        files = list(_search(path)) if os.path.isdir(path) else [path]
        if not files:
            raise _errors.ValueError(f"{printable(path)}: the folder holds no kernel, in a file *.json")
        found += files
    return [path for path in found if not path.lower().endswith(HINT_SUFFIX)] or found


def for_each(paths: Sequence[str], device: str, work: Callable[[Kernel], None]) -> int:
    """Carries on past the failures among several kernels, and returns the exit status."""
    files, status = find(paths), 0
    for path in files:
        try:
            work(Kernel.read(path, device))
        except (_errors.Error, MemoryError) as error:
            if len(files) == 1 or isinstance(error, _errors.DeviceError):
                raise
            print(f"frit: error: {blaming(path, wording.error(error))}", file=sys.stderr)
            status = 1
        clear_caches()
    return status


def blaming(path: str, message: str) -> str:
    return f"{printable(path)}: {message.removeprefix(printable(path) + ': ')}"


def on_host(x: Any) -> NumpyArray:
    return np.asarray(asarray(x, device="cpu"))


def _graph(kernel: Kernel, inputs: Sequence[NumpyArray]) -> tuple[_core.Graph, list[_core.Value | None]]:
    """The kernel's graph, with a value or None for each output and then for each input's new contents."""
    graph = _core.Graph()
    outputs, stores = kernel.composite.apply(graph, [graph.input("", x) for x in inputs])
    return graph, outputs + stores


def interpret(kernel: Kernel, inputs: Sequence[NumpyArray]) -> list[NumpyArray]:
    """The arrays that `call` should give."""
    graph, values = _graph(kernel, inputs)
    for value in values:
        if value is not None:
            graph.output(value)
    return _core.interpret(graph, list(inputs))


def call(kernel: Kernel, inputs: Sequence[NumpyArray], **options: Any) -> list[Named]:
    """Runs the kernel on copies of `inputs`. Gives its outputs, then the copies that it stored to."""
    stored = [value is not None for value in _graph(kernel, inputs)[1][len(kernel.composite.outputs) :]]
    arguments = [
        asarray(x, device=kernel.device, copy=is_stored or None)
        for x, is_stored in zip(inputs, stored, strict=True)
    ]
    outputs = jitted.jit(kernel, **options)(*arguments)
    results = [*outputs, *(x if s else None for x, s in zip(arguments, stored, strict=True))]
    ports = [*kernel.composite.outputs, *kernel.composite.inputs]
    return [Named(port, on_host(x)) for port, x in zip(ports, results, strict=True) if x is not None]


def explain(kernel: Kernel, inputs: Sequence[NumpyArray], **options: Any) -> _core.Report:
    return jitted.jit(kernel, **options).explain(*inputs, device=kernel.device)


def notes(report: _core.Report) -> list[str]:
    """What a hint, isl or the tuner did."""
    own = (f"kernel {i}: {note}" for i, kernel in enumerate(report.kernels) for note in kernel.notes)
    return [*report.notes, *own]
