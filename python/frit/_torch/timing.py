"""Where the time of compiled functions goes, for `frit.torch.profile`."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch.fx import Node

from frit._torch import nodes


@dataclasses.dataclass(frozen=True)
class Fallback:
    """An op that ran in PyTorch."""

    op: str
    reason: str
    calls: int
    seconds: float
    #: Its fraction of the total time in frit's programs and in all such ops.
    share: float


class Profile:
    """What compiled functions did inside a `with frit.torch.profile()`."""

    def __init__(self) -> None:
        #: Runs of frit's programs, and their time.
        self.frit_calls, self.frit_seconds = 0, 0.0
        #: frit's own compiling, without Dynamo's and AOTAutograd's tracing.
        self.compile_seconds = 0.0
        self._in_pytorch: dict[tuple[str, str], tuple[int, float]] = {}

    @property
    def fallbacks(self) -> list[Fallback]:
        """The ops that ran in PyTorch, the slowest first."""
        total = self.frit_seconds + sum(seconds for _, seconds in self._in_pytorch.values())
        found = [Fallback(*key, calls, time, time / total) for key, (calls, time) in self._in_pytorch.items()]
        return sorted(found, key=lambda each: -each.seconds)

    def __str__(self) -> str:
        fallbacks = self.fallbacks
        share = 1 - sum(each.share for each in fallbacks) if self.frit_calls else 0.0
        rows = [Fallback("frit's programs", "", self.frit_calls, self.frit_seconds, share), *fallbacks]
        width = max(len(row.op) for row in rows)
        lines = [f"{'':{width}}  calls         ms   share  why in PyTorch"]
        for row in rows:
            figures = f"{row.calls:6} {row.seconds * 1e3:10.2f} {row.share:7.1%}"
            lines.append(f"{row.op:{width}} {figures}  {row.reason}".rstrip())
        return "\n".join([*lines, f"frit compiled for {self.compile_seconds:.2f} s."])


#: Shared by all threads, since autograd runs a backward pass for a GPU on a thread of its own.
_active: list[Profile] = []
_UNTIMED = contextlib.nullcontext()


@contextlib.contextmanager
def profile() -> Iterator[Profile]:
    """Times frit's programs and the ops that PyTorch runs between them, on every thread, while it is open.

    On a GPU it waits before and after each of them, except while a CUDA graph is being captured.
    """
    _active.append(opened := Profile())
    try:
        yield opened
    finally:
        _active.remove(opened)


@contextlib.contextmanager
def _timed(devices: Iterable[torch.device], record: Callable[[Profile, float], None]) -> Iterator[None]:
    gpus = {device for device in devices if device.type == "cuda"}
    if gpus and torch.cuda.is_current_stream_capturing():
        gpus.clear()  # A wait would end the capture.

    def now() -> float:
        for gpu in gpus:
            torch.cuda.synchronize(gpu)
        return time.perf_counter()

    start = now()
    yield
    seconds = now() - start
    for each in _active.copy():
        record(each, seconds)


def _add_compiling(to: Profile, seconds: float) -> None:
    to.compile_seconds += seconds


def _add_run(to: Profile, seconds: float) -> None:
    to.frit_calls += 1
    to.frit_seconds += seconds


def of_compiling() -> AbstractContextManager[None]:
    return _timed((), _add_compiling) if _active else _UNTIMED


def of_frit(device: torch.device) -> AbstractContextManager[None]:
    return _timed([device], _add_run) if _active else _UNTIMED


def _of_fallback(name: str, reason: str, values: Iterable[Any]) -> AbstractContextManager[None]:
    def add(to: Profile, seconds: float) -> None:
        calls, so_far = to._in_pytorch.get((name, reason), (0, 0.0))
        to._in_pytorch[name, reason] = calls + 1, so_far + seconds

    return _timed((each.device for each in values if isinstance(each, torch.Tensor)), add)


def of_pytorch(node: Node, reason: str | None) -> AbstractContextManager[None]:
    if not _active or reason is None:
        return _UNTIMED
    return _of_fallback(nodes.name_of(node), reason, nodes.results_of(node))


def of_graph(inputs: Iterable[Any], reason: str) -> AbstractContextManager[None]:
    return _of_fallback("a whole graph", reason, inputs) if _active else _UNTIMED
