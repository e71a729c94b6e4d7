"""`frit explain`."""

import argparse
import sys

from frit import _html
from frit._cli import array_files, kernels, options, sampling
from frit._jit.composite import Kernel

HELP = """\
Nothing is run, and --device cuda needs no GPU. Inputs matter only where the
file leaves extents open.

examples:
  frit explain kernel.json --hint kernel.hint.json
  frit explain kernel.json --device cuda --html page.html
  frit explain kernel.json --save-schedule s.json      to edit, and pass as --schedule"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_kernel_and_inputs(parser)
    meaning = "write a self-contained page in place of the text; - is the standard output"
    parser.add_argument("--html", metavar="FILE", help=meaning)
    parser.add_argument("--source", action="store_true", help="add the generated code to the text")
    parser.add_argument("--save-schedule", metavar="FILE", help="write the schedule as JSON")
    options.add_sampling(parser, has_seed=False)
    options.add_compiling(parser)


def run(arguments: argparse.Namespace) -> int:
    options.prepare(arguments)
    kernel = Kernel.read(arguments.kernel, arguments.device)
    given = array_files.read_inputs(kernel, arguments.inputs, arguments.cast)
    inputs = sampling.completed(given, lambda: sampling.blank(kernel, arguments.extent))
    report = kernels.explain(kernel, inputs, **options.for_jit(arguments, arguments.schedule))
    if arguments.save_schedule:
        report.schedule.save(arguments.save_schedule)
    if arguments.html == "-":
        sys.stdout.write(_html.page(report, kernel.__name__))
    elif arguments.html:
        with open(arguments.html, "w", encoding="ascii") as file:
            file.write(_html.page(report, kernel.__name__))
    else:
        print(report, end="")
        for number, each in enumerate(report.kernels if arguments.source else []):
            print(f"\nsource of kernel {number}:\n{each.source}")
    return 0
