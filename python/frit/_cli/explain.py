"""`frit explain`."""

import argparse
import sys

from frit import _html
from frit._cli import array_files, kernels, options, output_files, sampling
from frit._jit.composite import Kernel

HELP = """\
Nothing is run, and --device needs no such device. Inputs matter only where the
file leaves extents open.

examples:
  frit explain kernel.json --hint kernel.hint.json
  frit explain kernel.json --device cuda --html page.html
  frit explain kernel.json --save-schedule s.json      to edit, and pass as --schedule"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_kernel_and_inputs(parser)
    meaning = "write a self-contained page in place of the text; - is the standard output"
    parser.add_argument("--html", type=options.path, metavar="FILE", help=meaning)
    parser.add_argument("--source", action="store_true", help="add the generated code to the text")
    parser.add_argument(
        "--save-schedule", type=options.path, metavar="FILE", help="write the schedule as JSON"
    )
    options.add_sampling(parser, has_seed=False)
    options.add_compiling(parser)


def _write_text(path: str, text: str) -> None:
    output_files.write({path: lambda file: file.write(text.encode())})


def run(arguments: argparse.Namespace) -> int:
    options.prepare(arguments)
    kernel = Kernel.read(arguments.kernel, arguments.device)
    read = array_files.input_files(kernel, arguments.inputs)
    page_file = None if arguments.html == "-" else arguments.html
    written = {"--html": [page_file], "--save-schedule": [arguments.save_schedule]}
    output_files.refuse_clashes(arguments, read, written)
    # Only a schedule may be saved over the one that was given.
    output_files.refuse_clashes(arguments, [options.schedule_file(arguments)], {"--html": [page_file]})
    given = array_files.read_inputs(kernel, arguments.inputs, arguments.cast)
    shapes = sampling.shapes(kernel, arguments.extent, given)
    report = kernels.explain(kernel, shapes, **options.for_jit(arguments, arguments.schedule))
    if arguments.save_schedule:
        _write_text(arguments.save_schedule, report.schedule.to_json())
    if page_file:
        _write_text(page_file, _html.page(report, kernel.__name__))
    elif arguments.html:
        sys.stdout.write(_html.page(report, kernel.__name__))
    else:
        print(report, end="")
        for number, each in enumerate(report.kernels if arguments.source else []):
            print(f"\nsource of kernel {number}:\n{each.source}")
    return 0
