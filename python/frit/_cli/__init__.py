"""The command `frit`. docs/command.md is its manual."""

import argparse
import io
import os
import signal
import sys
import traceback
from collections.abc import Sequence

from frit import _core, _errors
from frit._cli import bench, check, explain, fuzz, info, run, tune, wording

#: Each has `add_arguments(parser)`, and `run(arguments)`, which returns the exit status.
_COMMANDS = {
    "run": (run, "run a kernel on .npy or .npz files, or on random inputs"),
    "explain": (explain, "show how a kernel is fused and scheduled, as text or as an HTML page"),
    "check": (check, "compare kernels, or folders of them, with the reference interpreter"),
    "bench": (bench, "time kernels"),
    "tune": (tune, "search for faster schedules, and keep them for later runs"),
    "fuzz": (fuzz, "compare random graphs with the interpreter and with NumPy"),
    "info": (info, "show the target, threads, devices and caches"),
}

_BAD_INPUT, _NO_RESOURCE, _BUG = 2, 3, 4
_SIGNALLED = 128

_DESCRIPTION = """\
frit is a fusion compiler for tensor programs. A KERNEL is a file in the
composite JSON format of MindSpore and AKG. `frit COMMAND --help` says more."""

_STATUSES = """\
exit status:
  0  success
  1  check, bench, tune or fuzz met a kernel that fails
  2  a wrong option or file
  3  a device, one of its libraries or memory is lacking
  4  a bug in frit"""


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser("frit", None, _DESCRIPTION, _STATUSES, formatter_class=layout)
    parser.add_argument("--version", action="version", version=f"frit {_core.version}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, (module, summary) in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=getattr(module, "HELP", None),
            formatter_class=layout,
            allow_abbrev=False,
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    if argv and argv[0] in _COMMANDS:  # Only a command's own parser lets options stand among the files.
        return commands.choices[argv[0]].parse_intermixed_args(argv[1:])
    parser.parse_args(argv)
    parser.print_help(sys.stderr)
    raise SystemExit(_BAD_INPUT)


def _status_for(error: Exception) -> int:
    if isinstance(error, _errors.DeviceError | MemoryError):
        return _NO_RESOURCE
    is_expected = isinstance(error, _errors.Error | OSError) and not isinstance(error, _errors.InternalError)
    return _BAD_INPUT if is_expected else _BUG


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        arguments = _parse(sys.argv[1:] if argv is None else argv)
        status: int = arguments.run(arguments)
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        print("\nfrit: interrupted", file=sys.stderr)
        return _SIGNALLED + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it again at exit.
        return _SIGNALLED + signal.SIGPIPE
    except Exception as error:
        status = _status_for(error)
        if status == _BUG:
            traceback.print_exc()
        print(f"frit: error: {wording.error(error)}", file=sys.stderr)
    return status
