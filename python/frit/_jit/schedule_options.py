"""The `schedule` and `hint` options of `jit`."""

from __future__ import annotations

import json
import math
import os
import sys
import time
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from frit import _core, _errors
from frit._core import Schedule

Path: TypeAlias = str | os.PathLike[str]


class Tuning:
    """`schedule="tune"` with other settings.

    Args:
        seconds: How long the search may take, for all the kernels of one call.
        file: Where the winners are kept. By default FRIT_TUNING_FILE, or tuning.json in frit's cache folder.
        progress: Whether to draw a bar on stderr. By default, if that is a terminal or a notebook.
        again: Search even for kernels that the file has. A stored winner stays unless it is beaten.
    """

    def __init__(
        self,
        seconds: float = 10.0,
        file: Path | None = None,
        progress: bool | None = None,
        *,
        again: bool = False,
    ) -> None:
        if isinstance(seconds, bool) or not isinstance(seconds, int | float | np.integer | np.floating):
            raise _errors.TypeError(f"Tuning: seconds must be a number, not {seconds!r}")
        if not 0 < float(seconds) < math.inf:
            raise _errors.ValueError(f"Tuning: seconds must be positive and finite, not {seconds!r}")
        if file is not None and not isinstance(file, str | os.PathLike):
            raise _errors.TypeError(f"Tuning: file must be a path, not {file!r}")
        self.seconds = float(seconds)
        self.progress = progress
        self.again = bool(again)
        self._file = None if file is None else os.path.abspath(os.path.expanduser(file))

    @property
    def file(self) -> str:
        return os.fsdecode(_core.default_tuning_file()) if self._file is None else self._file

    def __repr__(self) -> str:
        return f"Tuning({self.seconds}, {self._file!r}, {self.progress}, again={self.again})"


ScheduleOption: TypeAlias = Path | Tuning | Schedule | Sequence[Path | Schedule]
HintOption: TypeAlias = Path | Mapping[str, Any] | None


class _ProgressBar:
    _WIDTH = 24
    _SECONDS_BETWEEN_DRAWS = 0.1

    def __init__(self, is_wanted: bool | None) -> None:
        self._is_wanted = is_wanted
        self._drawn_at = -math.inf

    def __call__(self, done: float, status: str) -> None:
        stream, now = sys.stderr, time.monotonic()
        if stream is None or (done < 1 and now - self._drawn_at < self._SECONDS_BETWEEN_DRAWS):
            return
        is_watched = stream.isatty() or type(stream).__module__.startswith("ipykernel")
        if not (is_watched if self._is_wanted is None else self._is_wanted):
            return
        self._drawn_at = now
        bar = "#" * round(done * self._WIDTH)
        stream.write(f"\rtuning [{bar:{self._WIDTH}}] {done:4.0%} {status:38}" + "\n" * (done == 1))
        stream.flush()


def _as_schedule(given: object) -> Schedule:
    if isinstance(given, Schedule):
        return given
    if isinstance(given, str) and not (given.endswith(".json") or os.sep in given or os.path.isfile(given)):
        raise _errors.ValueError(
            f'jit: schedule must be "auto", "polyhedral", "tune", a Schedule or its path, not {given!r}'
        )
    if isinstance(given, str | os.PathLike):
        return Schedule.load(given)
    raise _errors.TypeError(f"jit: expected a Schedule or the path of one, not a {type(given).__name__}")


def _as_hint(hint: object) -> _core.Hint:
    if isinstance(hint, str | os.PathLike):
        return _core.Hint.load(hint)
    if not isinstance(hint, Mapping):
        raise _errors.TypeError(f"jit: hint must be a path or a dict, not a {type(hint).__name__}")
    try:
        return _core.Hint.from_json(json.dumps(dict(hint)))
    except (TypeError, ValueError, RecursionError) as error:
        raise _errors.ValueError(f"jit: hint: {error}") from None


def apply(options: _core.CompileOptions, schedule: ScheduleOption, hint: HintOption) -> _core.CompileOptions:
    if hint is not None:
        options = options.with_hint(_as_hint(hint))
    if schedule == "tune":
        schedule = Tuning()
    if isinstance(schedule, Tuning):
        bar = _ProgressBar(schedule.progress)
        return options.tuned(schedule.seconds, schedule._file or "", schedule.again, bar)
    if schedule in ("auto", "polyhedral"):
        return options.polyhedral() if schedule == "polyhedral" else options
    given = schedule if isinstance(schedule, list | tuple) else [schedule]
    return options.with_schedules(list(map(_as_schedule, given)))
