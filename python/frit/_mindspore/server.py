"""The process that MindSpore sends its kernels to. They talk in lines, over two pipes.

Each request gets one reply. If the server ends, every later graph of the user's process fails, so a kernel
that cannot be compiled fails only its own batch.
"""

import concurrent.futures
import contextlib
import json
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from frit import _core, _errors
from frit._base.escaping import printable
from frit._base.forked import Crash, Forked
from frit._mindspore import compilers, folder
from frit._mindspore.compilers import Job


def _failure_of(work: Callable[[], None]) -> str:
    """Why the work failed, or ""."""
    try:
        work()
    except Exception as error:
        return str(error) if isinstance(error, _errors.Error) else f"{type(error).__name__}: {error}"
    return ""


def _try_frit(job: Job) -> str:
    return _failure_of(lambda: compilers.with_frit(job))


def _refusals(jobs: list[Job], seconds: int) -> Iterator[tuple[Job, str]]:
    """Has frit compile the kernels, and gives those that it cannot, each with the reason."""
    waiting = jobs[::-1]
    while waiting:
        with Forked(_try_frit) as worker:
            try:
                while waiting:
                    job = waiting.pop()
                    if refusal := worker.ask(job, seconds):
                        yield job, refusal
            except Crash as crash:
                yield job, f"frit's compiler ended: {crash}"
            except TimeoutError:
                yield job, f"frit's compiler took over {seconds} s"


def _tell(message: str) -> None:
    with contextlib.suppress(OSError):
        print(f"frit: {message}", file=sys.stderr, flush=True)


def _compile(texts: list[bytes], attributes: str, seconds: int) -> None:
    """Tries every kernel of a batch, and raises if any has no compiler."""
    kernel_folder = Path(json.loads(attributes).get("compile_cache", ""), folder.NAME).resolve()
    jobs = [Job.of(text, kernel_folder) for text in texts]
    refused = list(_refusals(jobs, max(1, seconds // 4)))  # The rest of the time is AKG's.

    def pass_on(job: Job, refusal: str) -> bool:
        _tell(f"{printable(job.name)} goes to AKG: {refusal}")
        if failure := _failure_of(lambda: compilers.with_akg(job, attributes, refusal, seconds)):
            _tell(f"AKG cannot compile {printable(job.name)} either: {failure}")
        return not failure

    with concurrent.futures.ThreadPoolExecutor(_core.get_num_threads()) as pool:
        outcomes = [pool.submit(pass_on, *each) for each in refused]
    if failures := sum(not outcome.result() for outcome in outcomes):
        raise _errors.ValueError(f"{failures} of {len(jobs)} kernels have no compiler")


def serve(requests: Iterator[bytes], reply: Callable[[str], None]) -> None:
    texts: list[bytes] = []
    attributes, seconds = "{}", 0

    def argument() -> bytes:
        reply("ACK")
        return next(requests)

    for request in requests:
        answer = "ACK"
        if request == b"AKG/START":
            _processes, wait, _platform = argument(), argument(), argument()
            texts, seconds = [], int(wait)
        elif request == b"AKG/ATTR":
            attributes = argument().decode(errors="surrogateescape")
        elif request.startswith(b"{"):
            texts.append(request)
        elif request == b"AKG/WAIT":
            if failure := _failure_of(lambda: _compile(texts, attributes, seconds)):  # noqa: B023
                _tell(f"MindSpore's graph cannot run: {failure}")
            answer = str(not failure)
        elif request in (b"", b"FINISH"):
            return reply(answer)
        elif request != b"AKG/DATA":
            answer = "ERR"
        reply(answer)
    return None


def main(reading: int, writing: int) -> None:
    # Ctrl-C is for the user's process, which may go on after it. The server ends when its pipe does.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with open(reading, "rb") as requests, open(writing, "wb", buffering=0) as replies:

        def reply(answer: str) -> None:
            replies.write(f"[~]{answer}\n".encode())

        with contextlib.suppress(BrokenPipeError, StopIteration):
            serve((line.rstrip(b"\n") for line in requests), reply)
