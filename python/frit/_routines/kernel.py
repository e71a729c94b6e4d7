"""A routine as a step of a recording: a function of arrays and numbers that writes nothing if it fails."""

from __future__ import annotations

import functools
import math
import threading
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from frit import _core
from frit._array import Array
from frit._base import overlaps, strided
from frit._routines import taping, variants
from frit._routines.boxing import Boxer
from frit._routines.ir import INDEX
from frit._routines.merging import Form
from frit._routines.variants import GaveUp, Variants
from frit._tracing import tape

#: Copying so many bytes takes about as long as a call does anyway.
_FEW_BYTES = 1 << 15
#: A run that ends this soon is not one that anybody interrupts.
_QUICK_SECONDS = 0.02
#: The failure of a run that has had to remember too much.
_OUT_OF_ROOM = -1


def memory_of(x: Any, *, is_number: bool) -> Any:
    data = x._data if isinstance(x, Array) else x
    return data[()] if is_number and type(data) is np.ndarray else data


def any_overlap(written: frozenset[int], *arrays: Any) -> bool:
    """Whether one of the arrays at the `written` places shares memory with another."""
    memory = [memory_of(x, is_number=False) for x in arrays]
    pairs = ((i, j) for i in written for j in range(len(memory)) if i != j)
    return any(np.may_share_memory(memory[i], memory[j]) for i, j in pairs) and any(
        not written.isdisjoint(pair) for pair in overlaps.pairs(memory)
    )


def _copy(array: Any) -> Any:
    """Memory from frit's pool has no page faults."""
    if not array.flags.c_contiguous or array.nbytes <= _FEW_BYTES:
        return array.copy(order="K")
    return _core.copy_from(array.ctypes.data, array.dtype, array.shape)


class _Work(threading.local):
    #: How many trips this thread's routines have made, roughly. A driven loop judges its own trips by it.
    trips = 0
    #: How many driven loops have gone on as plain Python.
    num_plain = 0


WORK = _Work()


class Kernel:
    """Gives the number of the way by which the loop was left, and the value of each of that way's forms."""

    def __init__(
        self, compiled: Variants, exits: list[list[Form]], written: list[int], kept: list[int], note: str
    ) -> None:
        """It stores into the arguments at the places `written`. A failure must restore those at `kept`."""
        self.compiled, self.exits, self.written, self._kept, self._note = compiled, exits, written, kept, note
        #: Whether any argument is one of frit's arrays. The results then are too.
        self.takes_arrays = False
        numbers = (each for each in compiled.parameters if each.rank is None and each.dtype == INDEX)
        self._integers = [
            *(each.word for each in numbers),
            *(w - len(p.strides) for p in compiled.parameters for w in p.strides),
        ]
        self._quick: list[int] | None = None
        self._words: list[int] | None = None
        #: What copying the kept arrays took, while runs are so quick that they remember each store instead.
        self._copy_seconds = 0.0

    def __call__(self, *arguments: Any) -> tuple[Any, ...]:
        if not self.takes_arrays:
            return self._run(arguments)
        if any(map(tape.is_live, arguments)):
            return taping.recorded_call(self.compiled, self.exits, self.written, arguments)
        pairs = zip(arguments, self.compiled.parameters, strict=True)
        memory = tuple(memory_of(x, is_number=each.rank is None) for x, each in pairs)
        originals = {
            id(data): x for data, x in zip(memory, arguments, strict=True) if type(data) is np.ndarray
        }

        def wrapped(x: Any) -> Any:
            if isinstance(x, tuple):
                return tuple.__new__(type(x), map(wrapped, x))
            if isinstance(x, np.ndarray | np.generic):
                return originals.setdefault(id(x), Array._over(np.asarray(x)))
            return x

        return wrapped(self._run(memory))  # type: ignore[no-any-return]

    def _run(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        words = self._words = variants.words_of(arguments)
        for place in self.written:
            array = arguments[place]
            if not (array.flags.writeable if array.flags.forc else strided.is_writable(array)):
                raise GaveUp
        run = self._safely(words, [arguments[place] for place in self._kept])
        results = iter(run.words[len(words) :])
        WORK.trips += run.trips
        number, boxer = next(results), Boxer(self.compiled.parameters, arguments, words)
        return number, *[boxer.boxed(form, results) for form in self.exits[number]]

    @functools.cached_property
    def _remembering(self) -> Variants:
        return self.compiled.remembering(sum({self.compiled.parameters[place].owner for place in self._kept}))

    def _safely(self, words: list[int], kept: Sequence[Any]) -> _core.RoutineRun:
        """The arrays are copied first, unless the run is sure to end well, or stores few elements."""
        code, integers = self.compiled.code_for(words), [words[word] for word in self._integers]
        is_large = sum(x.nbytes for x in kept) > _FEW_BYTES
        if is_large and not (code.can_fail or code.is_open_ended) and integers == self._quick:
            kept = []
        elif is_large and self._copy_seconds:
            other, start = self._remembering.code_for(words), time.perf_counter()
            run = self._remembering.run(
                other, words, most_remembered=math.ceil(sum(x.size for x in kept) / 8)
            )
            self._copy_seconds *= (
                time.perf_counter() - start < self._copy_seconds and run.failure[0] != _OUT_OF_ROOM
            )
            if run.failure[0] != _OUT_OF_ROOM:
                return self._checked(run)
        start = time.perf_counter()
        copies, middle = list(map(_copy, kept)), time.perf_counter()
        try:
            run = self._checked(self.compiled.run(code, words))
        except BaseException:
            for array, copy in zip(kept, copies, strict=True):
                array[...] = copy
            raise
        seconds = time.perf_counter() - middle
        self._quick = integers if seconds < _QUICK_SECONDS else None
        self._copy_seconds = middle - start if is_large and 8 * seconds < middle - start else 0.0
        return run

    def _checked(self, run: _core.RoutineRun) -> _core.RoutineRun:
        if run.failure[0]:
            self.compiled.raise_for(run.failure)
        return run

    def report(self, samples: tuple[Any, ...] | None) -> _core.Report:
        """For the latest call, or else for arguments like the samples."""
        pairs = zip(samples or (), self.compiled.parameters, strict=False)
        memory = tuple(memory_of(x, is_number=each.rank is None) for x, each in pairs)
        words = self._words or (None if samples is None else _core.words_of(memory))
        return self.compiled.report(words, self._note)
