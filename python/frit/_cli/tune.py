"""`frit tune`."""

import argparse

from frit._base.escaping import printable
from frit._cli import kernels, options, sampling
from frit._jit.composite import Kernel

HELP = """\
A candidate must give the automatic schedule's values, and beat its time. The
winners are kept by kernel, target and thread count. `--schedule tune`, and
schedule="tune" in Python, then use them without a search.

examples:
  frit tune kernels/ --seconds 30
  frit bench kernels/ --schedule auto --schedule tune"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_kernels(parser)
    meaning = "search even for kernels that the file has, starting from their winners"
    parser.add_argument("--again", action="store_true", help=meaning)
    options.add_sampling(parser)
    options.add_compiling(parser, schedules=())


def _tune(kernel: Kernel, arguments: argparse.Namespace) -> None:
    print(kernel.label)
    inputs = sampling.random(kernel, arguments.extent, arguments.seed)
    chosen = options.for_jit(arguments, "tune")
    kernels.call(kernel, inputs, **chosen)
    for note in kernels.notes(kernels.explain(kernel, kernels.shapes_of(inputs), **chosen)):
        print(f"  {note}")


def run(arguments: argparse.Namespace) -> int:
    options.prepare(arguments)
    file = options.for_jit(arguments, "tune")["schedule"].file
    status = kernels.for_each(arguments, lambda kernel: _tune(kernel, arguments))
    print(f"The outcomes are in {printable(file)}")
    return status
