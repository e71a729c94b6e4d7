"""Work in a forked process, so that a crash, a hang or a GPU's lasting fault is the failure of one job."""

import ctypes
import itertools
import multiprocessing
import os
import signal
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Generic, Self, TypeVar

Job = TypeVar("Job")
Answer = TypeVar("Answer")

_PR_SET_PDEATHSIG = 1


class Crash(Exception):
    """The forked process died. The message names the signal or the exit status."""


def _end_with(parent: int) -> None:
    """Has Linux kill this process when the thread that forked it ends, which a signal may do at any time."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:
        os._exit(1)


def _serve(connection: Connection, other_end: Connection, work: Callable[[Job], Answer], parent: int) -> None:
    _end_with(parent)
    other_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears it too, and ends this process.
    try:
        while True:
            connection.send(work(connection.recv()))
    except (EOFError, ConnectionError):
        return


class Forked(Generic[Job, Answer]):
    """A forked process that runs `work` on each job. After a crash or a timeout, make a new one."""

    def __init__(self, work: Callable[[Job], Answer]) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        context = multiprocessing.get_context("fork")
        arguments = theirs, self._connection, work, os.getpid()
        self._process = context.Process(target=_serve, args=arguments, daemon=True)
        # Python warns against forking a process that has threads.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self._process.start()
        theirs.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._process.kill()
        self._process.join()
        self._connection.close()

    def ask(self, job: Job, seconds: int | None = None) -> Answer:
        """Runs one job. Raises `Crash` if the process dies, or `TimeoutError` after that many seconds."""
        try:
            self._connection.send(job)
            # A second at a time, so that a suspended run does not count as hung when it resumes.
            if not any(self._connection.poll(1) for _ in itertools.islice(itertools.count(), seconds)):
                raise TimeoutError
            answer: Answer = self._connection.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            status = self._process.exitcode or 0
            raise Crash(signal.strsignal(-status) if status < 0 else f"exit status {status}") from None
        return answer
