"""Handing the interpreter's arrays to a rolled loop, and taking its results back."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from frit import _core
from frit._base import dtypes, lengths
from frit._recording import escaping
from frit._recording.machine import Machine
from frit._recording.tape import UNKNOWN, Register
from frit._recording.values import Ref, Source
from frit._tracing import tape
from frit._tracing.known_arrays import Known
from frit._tracing.tracers import Local, Role, Tracer


def is_private(x: Local) -> bool:
    """Whether only this call can see the array's memory."""
    return isinstance(x, Known) or x._window.storage.home is None or not x._window.storage.home.is_shared


def can_own(m: Machine, x: Local) -> bool:
    """Whether a write into the array can give it new memory, as one under eager `grad` has to."""
    if isinstance(x, Known):
        return len(x.family()) == 1
    storage = x._window.storage
    is_recorded = storage.home and storage.home.layout and storage.home.layout.kind is tape.Recorded
    has_views = any(view._window.storage is storage for view in m.segment.views())
    return bool(is_private(x) or is_recorded) and not has_views and not storage.twins


def own(m: Machine, arrays: Iterable[Any]) -> None:
    """Makes those of the launched arrays that can be given new memory into ones that are."""
    for x in arrays:
        if isinstance(x, Local):
            x._held.is_float = False  # As one of Python's floats, it would leave the tape.
        if isinstance(x, Local) and x.shape and x.dtype in dtypes.FLOATS and is_private(x) and can_own(m, x):
            register = m.compute(tape.owned, escaping.real(m, x)).register
            m.segment.layout_of(register, like=x.shape)
            x._held.real = x._window.storage.home = register


class Shown(NamedTuple):
    """The detail of a step that runs a loop."""

    #: A `Kernel`, a `Driver`, or the note on a loop that runs as plain Python.
    loop: Any
    samples: tuple[Any, ...] | None


def samples(m: Machine, operands: Iterable[Any]) -> tuple[Any, ...] | None:
    """For `explain`: values like those that a step would be given, if there is a way to tell."""

    def sample(x: Any) -> Any:
        value = m.tape.value(escaping.real(m, x))
        x = x.meaning if type(x) is Ref and isinstance(x.meaning, Local) else x
        if value is UNKNOWN and isinstance(x, Local):
            array = np.zeros(tuple(map(lengths.sample, x.shape)), x.dtype)
            return array[()] if type(x) is Tracer and x._role is Role.SCALAR else array
        return x.kind(1) if value is UNKNOWN and m.is_number(x) else value

    return tuple(map(sample, operands)) if m.tape.is_rehearsal else None


class Results:
    """The items of the tuple that a rolled loop gives."""

    def __init__(self, m: Machine, register: Register) -> None:
        self._m, self._register = m, register
        m.has_rolled = True

    def __getitem__(self, place: int) -> Ref:
        site = self._m.frames[-1].site
        return Ref(
            self._m.compute(_core.get_item, self._register, place).register, Source.RESULT, "", (site, place)
        )

    def choice(self, usual: int) -> int:
        """The first, which says how the loop was left. A rehearsal takes it to be the `usual` one."""
        return usual if self._m.tape.is_rehearsal else self._m.pin(self[0])
