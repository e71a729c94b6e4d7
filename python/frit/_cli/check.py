"""`frit check`."""

import argparse
import collections
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from frit import _core, _errors
from frit._base.escaping import printable
from frit._base.forked import Crash, Forked
from frit._cli import comparing, kernels, manual_schedules, options, sampling, wording
from frit._jit.composite import Kernel
from frit._ops.conversion import asarray

HELP = """\
Each kernel runs on random inputs. Its outputs, and the inputs that it stores
to, must be within the tolerance of what the interpreter gives. A kernel with
a NAME.hint.json beside it also runs with that hint.

"manual" takes each kernel's reported schedule, makes a legal edit where there
is one, and passes it back through JSON.

examples:
  frit check kernels/
  frit check kernels/ --schedule polyhedral --schedule manual
  frit check kernels/ --device cuda --max-elements 1000000"""

_PASSED, _FAILED, _SKIPPED = "passed", "FAILED", "skipped"
_AKG_TOLERANCE = 5e-3


class _Outcome(NamedTuple):
    verdict: str
    detail: str


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_kernels(parser)
    for name, kind in (("--rtol", "relative"), ("--atol", "absolute")):
        meaning = f"the {kind} tolerance (default: %(default)s, as in AKG's tests)"
        number = options.real_number(may_be_zero=True)
        parser.add_argument(name, type=number, default=_AKG_TOLERANCE, metavar="X", help=meaning)
    meaning = "skip kernels with a larger tensor"
    parser.add_argument("--max-elements", type=options.whole_number(1), metavar="N", help=meaning)
    parser.add_argument("-q", "--quiet", action="store_true", help="print only failures and the count")
    options.add_sampling(parser)
    options.add_compiling(parser, (*options.SCHEDULERS, options.MANUAL), repeats=True)


def _setups(
    path: str, kernel: Kernel, automatic: _core.Schedule, arguments: argparse.Namespace
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each way to compile the kernel, as a name and the options of `jit`."""
    plain = options.for_jit(arguments, "auto")
    for schedule in arguments.schedule or ["auto"]:
        if schedule == options.MANUAL:
            sections, count = manual_schedules.edited(automatic, f"{arguments.seed} {kernel.__name__}")
            yield f"manual ({wording.count(count, 'edit')})", plain | {"schedule": sections}
        else:
            yield printable(schedule), options.for_jit(arguments, schedule)
    hint = os.path.splitext(path)[0] + kernels.HINT_SUFFIX
    if arguments.hint is None and os.path.isfile(hint):
        yield "its hint", plain | {"hint": hint}


def _check(path: str, arguments: argparse.Namespace) -> _Outcome:
    kernel = Kernel.read(path, arguments.device)
    largest = kernel.composite.choose_sampling(arguments.extent, []).largest
    if arguments.max_elements is not None and largest > arguments.max_elements:
        return _Outcome(_SKIPPED, f"a tensor has {largest} elements")
    inputs = sampling.random(kernel, arguments.extent, arguments.seed)
    expected = kernels.interpret(kernel, inputs)
    report = kernels.explain(kernel, kernels.shapes_of(inputs), **options.for_jit(arguments, "auto"))
    names = []
    for name, chosen in _setups(path, kernel, report.schedule, arguments):
        results = kernels.call(kernel, inputs, **chosen)
        for (port, got), want in zip(results, expected, strict=True):
            if difference := comparing.difference(got, want, arguments.rtol, arguments.atol):
                return _Outcome(_FAILED, f"under {name}, {port.name!a}: {difference}")
        names.append(name)
    return _Outcome(_PASSED, f"{wording.count(len(report.kernels), 'launch')}; {', '.join(names)}")


def _try_device(device: str) -> _Outcome:
    kernels.on_host(asarray(np.zeros(1, np.float32), device=device) + 1)
    return _Outcome(_PASSED, "")


def _attempt(work: Callable[[], _Outcome]) -> _Outcome:
    try:
        return work()
    except Exception as error:
        kind = "" if isinstance(error, _errors.Error) else f"{type(error).__name__}: "
        return _Outcome(_FAILED, kind + wording.error(error))


def _in_own_process(work: Callable[[], _Outcome]) -> _Outcome:
    try:
        with Forked(_attempt) as process:
            return process.ask(work)
    except Crash as crash:
        return _Outcome(_FAILED, f"its process ended: {crash}")


def run(arguments: argparse.Namespace) -> int:
    options.prepare(arguments)
    paths = kernels.find(arguments.paths, arguments.tuning_file)
    if (trial := _in_own_process(functools.partial(_try_device, arguments.device))).verdict == _FAILED:
        raise _errors.DeviceError(trial.detail)
    lines: dict[str, list[str]] = collections.defaultdict(list)
    for path in paths:
        verdict, detail = _in_own_process(functools.partial(_check, path, arguments))
        lines[verdict].append(f"{verdict:8}{kernels.blaming(path, detail)}")
        if not arguments.quiet:
            print(lines[verdict][-1])
    if lines[_FAILED] and arguments.quiet:
        print(*lines[_FAILED], sep="\n")
    elif lines[_FAILED] and len(paths) > 1:
        print("\nThe failures again:", *lines[_FAILED], sep="\n")
    counts = (f"{len(lines[verdict])} {verdict.lower()}" for verdict in (_PASSED, _FAILED, _SKIPPED))
    print(f"{wording.count(len(paths), 'kernel')} on {arguments.device}: {', '.join(counts)}")
    if not lines[_PASSED] and not lines[_FAILED]:
        raise _errors.ValueError("--max-elements left no kernel to check")
    return 1 if lines[_FAILED] else 0
