"""Cases run in a forked process, so that a crash or a hang is one more kind of failure."""

import functools
import gc
import os
import traceback
import warnings
from typing import NamedTuple

from frit import _errors
from frit._base import runtime
from frit._base.forked import Crash, Forked
from frit._calls.dispatch import clear_caches
from frit._fuzz.fuzzers import Fuzzer, Subject
from frit._fuzz.intervals import Mismatch
from frit._fuzz.verification import Tally

HANG = "no answer in time"
REFUSED = "refused for what the device lacks"


class Failure(NamedTuple):
    #: A smaller case stands for a larger one if it fails in the same way.
    kind: str
    message: str


def _examine(job: int | Subject, fuzzer: Fuzzer[Subject]) -> Tally | Failure:
    _start_afresh()
    try:
        return fuzzer.verify(fuzzer.generate(job) if isinstance(job, int) else job)
    except Mismatch as mismatch:
        return Failure(mismatch.kind, "\n".join(traceback.format_exception_only(mismatch)).partition(": ")[2])
    except _errors.UnsupportedOnDeviceError:
        return Tally([(f"{fuzzer.noun}s", REFUSED)])
    except _errors.Error as error:
        if isinstance(error, _errors.TraceError) and "tracing cannot follow that write" in str(error):
            return Tally([("graphs", "refused for a write through a reshape")])  # See docs/tracing.md.
        return Failure(type(error).__name__, "".join(traceback.format_exception_only(error)))
    except Exception as error:
        return Failure(type(error).__name__, traceback.format_exc())


@functools.cache
def _start_afresh() -> None:
    os.environ["FRIT_CACHE_DIR"] = ""
    # For a user, frit gets over a fault of its own by running the plain function.
    warnings.filterwarnings("error", ".*an internal error of frit")
    clear_caches()
    runtime.set_num_threads(1)
    gc.freeze()


class Worker(Forked[int | Subject, Tally | Failure]):
    """A process that runs cases, with empty caches and no disk cache. After a failure, make a new one."""

    def __init__(self, fuzzer: Fuzzer[Subject], patience: int) -> None:
        super().__init__(functools.partial(_examine, fuzzer=fuzzer))
        self._patience = patience

    def examine(self, job: int | Subject) -> Tally | Failure:
        """Runs a case, or the case that a seed generates."""
        try:
            return self.ask(job, self._patience)
        except TimeoutError:
            return Failure(HANG, f"no answer in {self._patience} seconds")
        except Crash as crash:
            return Failure("crash", f"the process crashed: {crash}")
