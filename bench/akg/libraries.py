"""Calling a kernel's library, whichever compiler made it, and checking what it computes."""

import ctypes
import json
import math
import os
import subprocess
from pathlib import Path

import numpy as np

from frit import _core
from frit._base.types import NumpyArray
from frit._cli import comparing, kernels
from frit._jit.composite import Kernel

TOLERANCE = 1e-3
#: MindSpore's tensors start this far past the start of a cache line.
OFFSET = 16


def build_caller(folder: Path) -> Path:
    library, flags = folder / "caller.so", ["-std=c++20", "-O2", "-fopenmp", "-shared", "-fPIC"]
    source = Path(__file__).with_name("caller.cpp")
    subprocess.run([os.environ.get("CXX", "c++"), *flags, source, "-o", library], check=True)
    return library


def placed(values: NumpyArray) -> NumpyArray:
    memory = np.empty(values.nbytes + 64, np.uint8)
    array = np.ndarray(values.shape, values.dtype, memory, (OFFSET - memory.ctypes.data) % 64)
    array[...] = values
    return array


def make_inputs(kernel: Kernel) -> list[NumpyArray]:
    """Floats lie between 0 and 1, as an optimiser's rates must."""
    random = np.random.default_rng(0)

    def draw(port: _core.Port) -> NumpyArray:
        is_whole = port.dtype.kind in "biu"
        values = random.integers(2, size=port.shape) if is_whole else random.uniform(0.2, 0.8, port.shape)
        return values.astype(port.dtype)

    return list(map(draw, kernel.composite.inputs))


def bytes_of(kernel: Kernel) -> int:
    ports = [*kernel.composite.inputs, *kernel.composite.outputs]
    return sum(math.prod(port.shape) * port.dtype.itemsize for port in ports)


class Call:
    """A library's entry point, with arrays to run it on."""

    def __init__(self, caller: Path, library: Path, file: Path) -> None:
        kernel = Kernel.read(file)
        ports = [*kernel.composite.inputs, *kernel.composite.outputs]
        values = [*make_inputs(kernel), *(np.zeros(p.shape, p.dtype) for p in kernel.composite.outputs)]
        self.arrays = {port.name: placed(x) for port, x in zip(ports, values, strict=True)}
        addresses = [None, *(self.arrays[port.name].ctypes.data for port in ports)]
        self._arguments = (ctypes.c_void_p * len(addresses))(*addresses)
        self._call_kernel, self._library = ctypes.CDLL(str(caller)).call_kernel, library

    def load(self) -> None:
        self._entry = ctypes.CDLL(str(self._library))[f"{self._library.stem}_kernel"]

    def __call__(self, times: int = 1) -> None:
        self._call_kernel(self._entry, self._arguments, ctypes.c_int64(times))


def reference(file: Path) -> dict[str, NumpyArray]:
    """The interpreter's outputs and stores, by name, less the results of `Assign`, which AKG never writes."""
    kernel = Kernel.read(file)
    inputs = make_inputs(kernel)
    operators = json.loads(file.read_bytes())["op_desc"]
    unwritten = {op["output_desc"][0]["tensor_name"] for op in operators if op["name"] == "Assign"}
    results = zip(kernels.result_ports(kernel, inputs), kernels.interpret(kernel, inputs), strict=True)
    return {port.name: values for port, values in results if port.name not in unwritten}


def find_fault(arrays: dict[str, NumpyArray], expected: dict[str, NumpyArray]) -> str | None:
    for name, want in expected.items():
        typical = float(np.sqrt(np.mean(np.square(want.astype(np.float64)))))
        if not math.isfinite(typical):
            return f"{name} is not finite, and cannot be checked"
        got = arrays[name].reshape(want.shape)
        if difference := comparing.difference(got, want, TOLERANCE, TOLERANCE * typical):
            return f"{name}: {difference}"
    return None
