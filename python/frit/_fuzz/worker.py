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
from frit._fuzz.case import Case
from frit._fuzz.generator import Scope, generate
from frit._fuzz.intervals import Mismatch
from frit._fuzz.verification import Tally, verify

HANG = "no answer in time"
REFUSED = "graphs", "refused for what the device lacks"


class Failure(NamedTuple):
    #: A smaller case stands for a larger one if it fails in the same way.
    kind: str
    message: str


def _examine(job: int | Case, scope: Scope) -> Tally | Failure:
    _start_afresh()
    try:
        case = job if isinstance(job, Case) else generate(job, scope)
        return verify(case.function(), case.arrays(), case.setup)
    except Mismatch as mismatch:
        return Failure(mismatch.kind, "\n".join(traceback.format_exception_only(mismatch)).partition(": ")[2])
    except _errors.UnsupportedOnDeviceError:
        return Tally([REFUSED])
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


class Worker(Forked[int | Case, Tally | Failure]):
    """A process that runs cases, with empty caches and no disk cache. After a failure, make a new one."""

    def __init__(self, scope: Scope, patience: int) -> None:
        super().__init__(functools.partial(_examine, scope=scope))
        self._patience = patience

    def examine(self, job: int | Case) -> Tally | Failure:
        """Runs a case, or the case that a seed generates."""
        try:
            return self.ask(job, self._patience)
        except TimeoutError:
            return Failure(HANG, f"no answer in {self._patience} seconds")
        except Crash as crash:
            return Failure("crash", f"the process crashed: {crash}")
