"""Runs PyTorch's OpInfo samples through torch.compile(backend="frit"), and compares them with eager mode.

It prints what is wrong, and how many entries run wholly in frit. docs/pytorch.md has the rule for that.
"""

from __future__ import annotations

import argparse
import copy
import dataclasses
import functools
import gc
import json
import logging
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.testing._internal import common_methods_invocations as database
from torch.utils._pytree import tree_leaves, tree_map_only

import frit.torch

#: An entry is counted in the first of these that it takes.
DTYPES = (torch.float32, torch.int64, torch.bool, torch.bfloat16)
#: A result outside `assert_close`'s tolerance may be this many times as far from float64 as eager mode's is.
MAX_ERROR_RATIO = 4


@dataclasses.dataclass
class Verdict:
    """What the samples of one entry showed."""

    name: str
    samples: int = 0
    seconds: float = 0
    #: Whether a sample of the counted dtype reached the back end as a graph.
    is_compiled: bool = False
    #: What ran in PyTorch for samples of the counted dtype, and why.
    in_pytorch: dict[str, str] = dataclasses.field(default_factory=dict)
    wrong: list[str] = dataclasses.field(default_factory=list)

    @property
    def is_whole(self) -> bool:
        return self.is_compiled and not self.in_pytorch and not self.wrong


class Outcome(NamedTuple):
    results: list[Any]
    #: As they are after the call.
    arguments: list[Any]
    gradients: list[Any]


def is_tensor(x: Any) -> bool:
    return isinstance(x, torch.Tensor)


def copied(x: torch.Tensor) -> torch.Tensor:
    return copy.deepcopy(x.detach()).requires_grad_(x.requires_grad)


def widened(x: torch.Tensor) -> torch.Tensor:
    return x.detach().double().requires_grad_(x.requires_grad) if x.is_floating_point() else copied(x)


def transposed(x: torch.Tensor) -> torch.Tensor:
    """The same values in column-major order."""
    if x.layout != torch.strided:
        return x
    axes = list(reversed(range(x.ndim)))
    return x.detach().permute(axes).contiguous().permute(axes).requires_grad_(x.requires_grad)


def run(function: Callable[..., Any], arguments: Any, prepare: Callable[[Any], Any] = copied) -> Outcome:
    """Calls the function on tensors of its own, and differentiates it if any of them asks for that."""
    args, kwargs = tree_map_only(torch.Tensor, prepare, arguments)
    torch.manual_seed(0)
    results, given = tree_leaves(function(*args, **kwargs)), tree_leaves((args, kwargs))
    inputs, outputs = ([x for x in each if is_tensor(x) and x.requires_grad] for each in (given, results))
    if not inputs or not outputs:
        return Outcome(results, given, [])
    # The phase of a complex result may be arbitrary, as for an eigenvector.
    outputs = [x.abs() if x.is_complex() else x for x in outputs]
    cotangents = [torch.arange(x.numel()).add(1).sin().reshape(x.shape).to(x.dtype) for x in outputs]
    found = torch.autograd.grad(outputs, inputs, cotangents, materialize_grads=True)
    return Outcome(results, given, list(found))


def layout(x: Any) -> Any:
    if not is_tensor(x) or x.layout != torch.strided:
        return type(x)
    return (
        x.dtype,
        x.shape,
        [step for step, n in zip(x.stride(), x.shape, strict=True) if n > 1 and x.numel()],
    )


def is_as_accurate(ours: torch.Tensor, theirs: torch.Tensor, exact: torch.Tensor) -> bool:
    finite = theirs.isfinite() & exact.isfinite()
    if not finite.any() or not torch.allclose(ours[~finite], theirs[~finite], equal_nan=True):
        return False
    our_error, their_error = ((x[finite] - exact[finite]).abs().max() for x in (ours, theirs))
    return bool(our_error <= MAX_ERROR_RATIO * their_error)


def differences(ours: Outcome, theirs: Outcome, exact: Callable[[], Any]) -> Iterator[str]:
    for part, name in enumerate(Outcome._fields):
        if len(ours[part]) != len(theirs[part]):
            yield f"{len(ours[part])} {name}, not {len(theirs[part])}"
            continue
        for i, (a, b) in enumerate(zip(ours[part], theirs[part], strict=True)):
            # Autograd gives a gradient the strides of its leaf when it stores it.
            if name != "gradients" and layout(a) != layout(b):
                yield f"{name}[{i}] is {layout(a)}, not {layout(b)}"
            elif is_tensor(b) or isinstance(b, int | float):
                try:
                    torch.testing.assert_close(a, b, equal_nan=True)
                except AssertionError as error:
                    better = exact() if is_tensor(b) and b.is_floating_point() else None
                    if not isinstance(better, Outcome) or not is_as_accurate(a, b, better[part][i]):
                        yield f"{name}[{i}]: {' '.join(str(error).split())}"


def attempt(function: Callable[..., Any], *args: Any) -> Any:
    try:
        return function(*args)
    except Exception as error:
        return error


def summary(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"


def faults(entry: Any, arguments: Any, theirs: Any, ours: Any) -> list[str]:
    """Each of the last two is an outcome or an error."""
    if isinstance(theirs, Exception):
        return [] if isinstance(ours, Exception) else [f"no error, where eager mode raises {summary(theirs)}"]
    if isinstance(ours, Exception):
        return [summary(ours)]
    if entry.has_nondeterministic_output or entry.name.startswith(("empty", "new_empty")):
        for x in filter(is_tensor, (*ours.results, *theirs.results)):
            x.detach().untyped_storage().fill_(0)
    return list(
        differences(ours, theirs, functools.cache(lambda: attempt(run, entry.op, arguments, widened)))
    )


def run_compiled(op: Callable[..., Any], arguments: Any, backend: Any) -> Any:
    def call(*args: Any, **kwargs: Any) -> Any:
        return op(*args, **kwargs)

    torch.compiler.reset()
    return attempt(run, torch.compile(call, backend=backend, fullgraph=True), arguments)


def check(entry: Any, label: str, arguments: Any, verdict: Verdict, is_counted: bool) -> None:
    graphs = []

    def backend(module: Any, inputs: Any) -> Any:
        graphs.append(module)
        # frit's own dropout masks could not be compared.
        return frit.torch.backend(module, inputs, options={"eager_dropout": True})

    theirs = attempt(run, entry.op, arguments)
    with frit.torch.profile() as profile:
        ours = run_compiled(entry.op, arguments, backend)
    in_pytorch = {x.op: x.reason for x in profile.fallbacks if x.reason != "an option asks for it"}
    if found := faults(entry, arguments, theirs, ours):
        # The back end "eager" runs Dynamo's graph as it is.
        if not graphs or faults(entry, arguments, theirs, run_compiled(entry.op, arguments, "eager")):
            in_pytorch["Dynamo"] = f"it refuses or changes the call: {found[0]}"
        else:
            verdict.wrong += [f"{label}: {each}" for each in found]
    verdict.samples += 1
    if is_counted and not isinstance(theirs, Exception):
        verdict.is_compiled |= bool(graphs)
        verdict.in_pytorch.update(in_pytorch)


def turned(entry: Any, arguments: Any) -> Any:
    """The arguments transposed in memory, or None if that changes eager mode's values, or makes it fail."""
    changed = tree_map_only(torch.Tensor, transposed, arguments)
    before, after = (attempt(run, entry.op, each) for each in (arguments, changed))
    if isinstance(before, Exception) or isinstance(after, Exception):
        return None
    is_alike = functools.partial(torch.testing.assert_close, rtol=1e-3, atol=1e-3, equal_nan=True)
    pairs = [(a, b) for a, b in zip(before.results, after.results, strict=True) if is_tensor(a)]
    return None if any(attempt(is_alike, a, b) for a, b in pairs) else changed


def spread(items: Sequence[Any], count: int) -> list[tuple[int, Any]]:
    """At most so many of them, with their places: the middle one of each of `count` equal runs."""
    places = {len(items) * (2 * i + 1) // (2 * count) for i in range(count)}
    return [(place, item) for place, item in enumerate(items) if place in places]


def arguments_of(sample: Any) -> Any:
    return (sample.input, *sample.args), sample.kwargs


def examine(entry: Any, options: argparse.Namespace) -> Verdict:
    verdict, start = Verdict(entry.full_name), time.process_time()
    counted = next((dtype for dtype in DTYPES if entry.supports_dtype(dtype, "cpu")), None)
    for dtype in DTYPES:
        is_counted = dtype == counted
        backward = is_counted and entry.supports_autograd and dtype in entry.supported_backward_dtypes("cpu")
        # For a dtype that the entry does not take, there may be no samples, or ones that must raise.
        samples = attempt(lambda d=dtype, b=backward: list(entry.sample_inputs("cpu", d, requires_grad=b)))
        if isinstance(samples, Exception):
            if is_counted:
                verdict.wrong.append(f"no samples: {summary(samples)}")
            continue
        for turn, (i, sample) in enumerate(
            spread(samples, options.samples if is_counted else options.others)
        ):
            label, arguments = f"{dtype} sample {i}", arguments_of(sample)
            if turn % 2 and (changed := turned(entry, arguments)):
                label, arguments = f"{label}, transposed", changed
            check(entry, label, arguments, verdict, is_counted)
    for i, bad in spread(list(entry.error_inputs("cpu")) if entry.error_inputs_func else [], options.errors):
        check(entry, f"error input {i}", arguments_of(bad.sample_input), verdict, False)
    verdict.seconds = time.process_time() - start
    return verdict


def read(log: Path) -> dict[str, Verdict]:
    lines = log.read_text().splitlines() if log.exists() else []
    return {each.name: each for each in (Verdict(**json.loads(line)) for line in lines)}


def append(log: Path, verdict: Verdict) -> None:
    with log.open("a") as file:
        print(json.dumps(dataclasses.asdict(verdict)), file=file)


def report(verdicts: Sequence[Verdict], is_verbose: bool) -> None:
    for each in verdicts:
        for op, reason in each.in_pytorch.items() if is_verbose else ():
            print(f"{each.name}: in PyTorch: {op}: {reason}")
        for fault in each.wrong:
            print(f"{each.name}: WRONG: {fault}")
    print(
        f"PyTorch {torch.__version__}, {sum(each.samples for each in verdicts)} samples of {len(verdicts)} "
        f"entries: {sum(each.is_whole for each in verdicts)} run wholly in frit, "
        f"{sum(bool(each.wrong) for each in verdicts)} are wrong."
    )


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("pattern", nargs="?", default=".*", help="a regular expression for the whole of an entry's name")
    add("--samples", type=int, default=16, help="how many to run of the counted dtype, with gradients")
    add("--others", type=int, default=2, help="how many to run of each other dtype")
    add("--errors", type=int, default=8, help="how many to run of the inputs that must raise an error")
    add("--log", type=Path, default=Path("build/opinfo.jsonl"), help="where each entry's verdict is kept")
    add("--resume", action="store_true", help="skip the entries that the log has")
    add("--verbose", action="store_true", help="also list what ran in PyTorch")
    return parser.parse_args()


def main() -> int:
    options = parse()
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    # Dynamo cannot trace the seeding that this wraps around random ops, so `run` does it.
    database.wrapper_set_seed = lambda op, *args, **kwargs: op(*args, **kwargs)
    entries = [each for each in database.op_db if re.fullmatch(options.pattern, each.full_name)]
    options.log.parent.mkdir(parents=True, exist_ok=True)
    done = read(options.log) if options.resume else {}
    gc.freeze()  # Dynamo collects garbage after each compile.
    for entry in entries:
        if entry.full_name not in done:
            append(options.log, Verdict(entry.full_name, wrong=["the process ended while it ran"]))
            append(options.log, examine(entry, options))
    gc.unfreeze()
    done = read(options.log)
    verdicts = [done[each.full_name] for each in entries]
    report(verdicts, options.verbose)
    return int(any(each.wrong for each in verdicts))


if __name__ == "__main__":
    sys.exit(main())
