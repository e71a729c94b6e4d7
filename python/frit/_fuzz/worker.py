"""Cases run in a forked process, so that a crash or a hang is one more kind of failure."""

import gc
import multiprocessing
import os
import signal
import traceback
import warnings
from multiprocessing.connection import Connection
from typing import NamedTuple, Self

import frit
from frit._fuzz.case import Case
from frit._fuzz.generator import Scope, generate
from frit._fuzz.intervals import Mismatch
from frit._fuzz.verification import Tally, verify

HANG = "no answer in time"


class Failure(NamedTuple):
    #: A smaller case stands for a larger one if it fails in the same way.
    kind: str
    message: str


def _examine(job: int | Case, scope: Scope) -> Tally | Failure:
    try:
        case = job if isinstance(job, Case) else generate(job, scope)
        return verify(case.function(), case.arrays(), case.setup)
    except Mismatch as mismatch:
        return Failure(mismatch.kind, "\n".join(traceback.format_exception_only(mismatch)).partition(": ")[2])
    except frit.Error as error:
        return Failure(type(error).__name__, "".join(traceback.format_exception_only(error)))
    except Exception as error:
        return Failure(type(error).__name__, traceback.format_exc())


def _serve(connection: Connection, other_end: Connection, scope: Scope) -> None:
    other_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ["FRIT_CACHE_DIR"] = ""
    frit.clear_caches()
    frit.set_num_threads(1)
    gc.freeze()
    try:
        while True:
            connection.send(_examine(connection.recv(), scope))
    except (EOFError, ConnectionError):
        return


class Worker:
    """It starts with empty caches, and keeps off the disk. After a failure it is of no further use."""

    def __init__(self, scope: Scope, patience: int) -> None:
        self._patience = patience
        self._connection, theirs = multiprocessing.Pipe()
        context = multiprocessing.get_context("fork")
        self._process = context.Process(target=_serve, args=(theirs, self._connection, scope), daemon=True)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Of threads.
            self._process.start()
        theirs.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._process.kill()
        self._process.join()
        self._connection.close()

    def examine(self, job: int | Case) -> Tally | Failure:
        """A seed or a case."""
        try:
            self._connection.send(job)
            # A second at a time, so that a suspended run does not count as hung when it resumes.
            if not any(self._connection.poll(1) for _ in range(self._patience)):
                return Failure(HANG, f"no answer in {self._patience} seconds")
            outcome: Tally | Failure = self._connection.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            status = self._process.exitcode or 0
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            return Failure("crash", f"the process crashed: {cause}")
        return outcome
