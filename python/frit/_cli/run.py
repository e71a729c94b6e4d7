"""`frit run`."""

import argparse

import numpy as np

from frit import _errors
from frit._base.escaping import printable
from frit._base.types import NumpyArray
from frit._cli import array_files, kernels, options, output_files, sampling, wording
from frit._jit.composite import Kernel

HELP = """\
The results are the kernel's outputs and the inputs that it stores to. Each is
summed up in a line. The files of the inputs are never changed.

examples:
  frit run kernel.json                                 on random inputs
  frit run kernel.json a.npy b.npy -o sum.npy          inputs in the file's order
  frit run kernel.json inputs.npz -o results.npz       by the tensors' names
  frit run kernel.json inputs/ -o results/             likewise, in files NAME.npy
  frit run kernel.json input_1=b.npy --random -o out/"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_kernel_and_inputs(parser)
    parser.add_argument("--random", action="store_true", help="make up the inputs that no file gives")
    meaning = "write the results to FILE.npz, to FILE.npy if there is one, or else into a folder"
    parser.add_argument("-o", "--output", type=options.path, metavar="PATH", help=meaning)
    parser.add_argument("--save-inputs", type=options.path, metavar="PATH", help="write the inputs likewise")
    options.add_sampling(parser)
    options.add_compiling(parser)


def _inputs(kernel: Kernel, arguments: argparse.Namespace) -> list[NumpyArray]:
    given = array_files.read_inputs(kernel, arguments.inputs, arguments.cast)
    missing = [ascii(port.name) for port, x in zip(kernel.composite.inputs, given, strict=True) if x is None]
    if missing and arguments.inputs and not arguments.random:
        raise _errors.ValueError(f"no file gives the input {', '.join(missing)}; --random makes up the rest")
    return sampling.random(kernel, arguments.extent, arguments.seed, given)


def _refuse_clashes(kernel: Kernel, inputs: list[NumpyArray], arguments: argparse.Namespace) -> None:
    read = [options.schedule_file(arguments), *array_files.input_files(kernel, arguments.inputs)]
    written = {
        "--save-inputs": array_files.destinations(arguments.save_inputs, kernel.composite.inputs, "input"),
        "--output": array_files.destinations(
            arguments.output, kernels.result_ports(kernel, inputs), "result"
        ),
    }
    output_files.refuse_clashes(arguments, read, written)


def _summary(tensor: kernels.Named) -> list[str]:
    x = array_files.as_saved(tensor)
    values = np.abs(x) if tensor.port.is_complex else x
    with np.errstate(all="ignore"):
        figures = (values.min(), values.mean(dtype=np.float64), values.max()) if x.size else (np.nan,) * 3
    return [printable(tensor.port.name), str(x.dtype), str(x.shape), *(f"{float(f):.6g}" for f in figures)]


def run(arguments: argparse.Namespace) -> int:
    options.prepare(arguments)
    kernel = Kernel.read(arguments.kernel, arguments.device)
    inputs = _inputs(kernel, arguments)
    _refuse_clashes(kernel, inputs, arguments)
    if arguments.save_inputs:
        tensors = list(map(kernels.Named, kernel.composite.inputs, inputs))
        array_files.write(arguments.save_inputs, tensors, "input")
    chosen = options.for_jit(arguments, arguments.schedule)
    results = kernels.call(kernel, inputs, **chosen)
    if arguments.output:
        array_files.write(arguments.output, results, "result")
    print(wording.table([["result", "dtype", "shape", "min", "mean", "max"], *map(_summary, results)]))
    if arguments.hint or arguments.schedule:
        for note in kernels.notes(kernels.explain(kernel, kernels.shapes_of(inputs), **chosen)):
            print(note)
    return 0
