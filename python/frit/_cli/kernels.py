"""Finding kernels, and calling them on arrays of the host.

Here a complex tensor is always float32 with a last axis of 2, as the compiler has it.
"""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from frit import _core, _errors
from frit._base.escaping import printable
from frit._base.types import NumpyArray, Shape
from frit._calls.dispatch import clear_caches
from frit._cli import wording
from frit._jit import jitted
from frit._jit.composite import Kernel
from frit._jit.schedule_options import Tuning
from frit._ops.conversion import asarray

HINT_SUFFIX = ".hint.json"


class Named(NamedTuple):
    port: _core.Port
    array: NumpyArray


def _search(folder: str, seen: set[str]) -> Iterator[str]:
    """Follows links, and enters each folder once."""
    if (real := os.path.realpath(folder)) in seen:
        return
    seen.add(real)
    paths = [os.path.join(folder, name) for name in sorted(os.listdir(folder)) if not name.startswith(".")]
    for path in sorted(paths, key=os.path.isdir):
        if os.path.isdir(path):
            yield from _search(path, seen)
        elif path.lower().endswith((".json", ".info")):
            yield path
        elif os.path.islink(path) and not os.path.exists(path):
            print(f"frit: warning: {printable(path)}: the link leads nowhere", file=sys.stderr)


def _is_companion(path: str, tuning_file: str | None) -> bool:
    """Whether it is a hint, a schedule, a tuning file or a manifest, which may lie among kernels."""
    if path.lower().endswith(HINT_SUFFIX):
        return True
    try:
        text = _core.read_json_file(path)
        if not text.strip():
            return os.path.samefile(path, Tuning(file=tuning_file).file)
        document = json.loads(text)
    except (OSError, ValueError, RecursionError):
        return False
    if not isinstance(document, dict):
        return False
    is_manifest = "kernelName" in document and "op_desc" not in document
    return is_manifest or document.get("format") in ("frit-schedule", "frit-tuning")


def find(paths: Sequence[str], tuning_file: str | None = None) -> list[str]:
    """The kernel files at these paths, without the companions that a shell's `*.json` also matches."""
    found: list[str] = []
    for path in paths:
        files = _search(path, set()) if os.path.isdir(path) else [path]
        files = [file for file in files if not _is_companion(file, tuning_file)]
        if not files and os.path.isdir(path):
            raise _errors.ValueError(
                f"{printable(path)}: the folder holds no kernel, in a file *.json or *.info"
            )
        found += files
    return found or list(paths)


def for_each(arguments: argparse.Namespace, work: Callable[[Kernel], None]) -> int:
    """Carries on past the failures among several kernels, and returns the exit status."""
    files, status = find(arguments.paths, arguments.tuning_file), 0
    for path in files:
        try:
            work(Kernel.read(path, arguments.device))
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


def shapes_of(inputs: Sequence[NumpyArray]) -> list[Shape]:
    return [x.shape for x in inputs]


class _Translated(NamedTuple):
    #: Its results are the kernel's outputs, then the new contents of the inputs that it stores to.
    graph: _core.Graph
    #: The port of each result.
    ports: list[_core.Port]
    #: For each input that is stored to, the number of that result.
    stores: dict[int, int]


def _translate(kernel: Kernel, shapes: Sequence[Shape]) -> _Translated:
    graph, inputs = _core.Graph(), kernel.composite.inputs
    described = zip(kernel.__signature__.parameters, inputs, shapes, strict=True)
    arguments = [graph.strided_input(name, port.dtype, shape, ()) for name, port, shape in described]
    outputs, stores = kernel.composite.apply(graph, arguments)
    pairs = zip([*kernel.composite.outputs, *inputs], outputs + stores, strict=True)
    results = [(port, value) for port, value in pairs if value is not None]
    for _, value in results:
        graph.output(value)
    stored = [i for i, value in enumerate(stores) if value is not None]
    numbers = range(len(results) - len(stored), len(results))
    return _Translated(graph, [port for port, _ in results], dict(zip(stored, numbers, strict=True)))


def result_ports(kernel: Kernel, inputs: Sequence[NumpyArray]) -> list[_core.Port]:
    """The ports of the arrays that `call` gives."""
    return _translate(kernel, shapes_of(inputs)).ports


def interpret(kernel: Kernel, inputs: Sequence[NumpyArray]) -> list[NumpyArray]:
    """The arrays that `call` should give."""
    return _core.interpret(_translate(kernel, shapes_of(inputs)).graph, list(inputs))


def call(kernel: Kernel, inputs: Sequence[NumpyArray], **options: Any) -> list[Named]:
    """Runs the kernel on copies of `inputs`. Gives its outputs, then the copies that it stored to."""
    _, ports, stores = _translate(kernel, shapes_of(inputs))
    arguments = [asarray(x, device=kernel.device, copy=i in stores or None) for i, x in enumerate(inputs)]
    outputs = [x for x in jitted.jit(kernel, **options)(*arguments) if x is not None]
    results = [*outputs, *(arguments[i] for i in stores)]
    return [Named(port, on_host(x)) for port, x in zip(ports, results, strict=True)]


def explain(kernel: Kernel, shapes: Sequence[Shape], **options: Any) -> _core.Report:
    """What `call` launches for inputs of these shapes. It needs no arrays, which may not fit in memory."""
    graph, _, stores = _translate(kernel, shapes)
    chosen = jitted.compile_options(**options).on(kernel.device or "cpu")
    chosen = chosen.with_updates(
        [(result, place, [0] * len(shapes[place])) for place, result in stores.items()]
    )
    return _core.explain(graph, chosen.bundling_large() if kernel.composite.is_parallel else chosen)


def notes(report: _core.Report) -> list[str]:
    """What a hint, isl or the tuner did."""
    own = (f"kernel {i}: {note}" for i, kernel in enumerate(report.kernels) for note in kernel.notes)
    return [*report.notes, *own]
