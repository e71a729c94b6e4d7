"""The steps of one call, and the registers that hold its real values.

A tape can start with steps that have already run. Until it has caught up with them it runs nothing, and
answers each request as it did before. The interpreter depends on nothing but those answers, so running it
again from the top rebuilds its frames. That is how a call goes on after a check has failed, or backs out of a
dead end.
"""

from __future__ import annotations

import enum
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from frit import _core, _errors
from frit._array import Array
from frit._core import StepKind

#: What earlier attempts have learned, each with the number of steps after which it applies.
Lessons: TypeAlias = dict[Hashable, int]
Exceptions: TypeAlias = tuple[type[BaseException], ...]
#: The lesson that the rest of the call is to run as plain Python.
PLAIN = "plain"
#: In a rehearsal, the value of a step that was skipped.
UNKNOWN = object()
#: Dropping one of these runs no code. Any other object may have a finaliser, or hold one that has.
_DATA = (np.ndarray, Array, np.generic, int, float, str, bytes)


class Weight(enum.IntEnum):
    PURE = 0  # It can be repeated or dropped.
    BARRIER = 1  # It changes nothing outside, but frees registers, so the call cannot back out past it.
    EFFECT = 2


class Step(NamedTuple):
    """The fields up to `num_results` are read by python/src/steps.cpp."""

    kind: StepKind
    #: The function to call, the `Handler` to launch, a `Formula` of the lengths, or what a check expects.
    subject: Any
    #: Each is the number of a register, or a constant in a tuple of one.
    operands: tuple[int | tuple[Any], ...]
    keywords: tuple[str, ...] | None = None
    #: Registers that nothing refers to any more.
    frees: tuple[int, ...] = ()
    #: The exceptions of this step that hand the call to the interpreter. Others just propagate.
    resumes: Exceptions = (BaseException,)
    num_results: int = 0
    weight: Weight = Weight.PURE
    #: What the interpreter needs in order to catch up, or `explain` in order to show a loop.
    detail: Any = None
    #: For a check, the name of what it looks at. For a call, what `explain` says of it.
    label: str | None = None


class Register:
    """Where a real value will be in each replay."""

    __slots__ = ("__weakref__", "epoch", "is_shared", "layout", "place")

    def __init__(self, place: int | tuple[Any]) -> None:
        self.place = place
        #: For an array: its layout, and the `Tape.epoch` in which that was checked.
        self.layout: Any = None
        self.epoch = -1
        #: Whether something outside the call may also hold the value.
        self.is_shared = True


class _Watch(weakref.ref[Register]):
    """Tells when the interpreter drops a register, so that a long call does not pile up arrays."""

    __slots__ = ("place",)
    place: int


class Failed(BaseException):
    """A step raised `error`."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


class Unknown(BaseException):
    """A rehearsal needs the result of a step that it has skipped."""


def encoded(operand: Any) -> int | tuple[Any]:
    return operand.place if isinstance(operand, Register) else (operand,)


def apply(function: Callable[..., Any], values: Sequence[Any], keywords: tuple[str, ...] | None) -> Any:
    """Calls the function. The last values are those of the keywords."""
    if not keywords:
        return function(*values)
    return function(*values[: -len(keywords)], **dict(zip(keywords, values[-len(keywords) :], strict=True)))


class Tape:
    def __init__(
        self, steps: list[Step], values: list[Any], num_arguments: int, lessons: Lessons, lengths: list[int]
    ) -> None:
        """`values` are the registers after `steps`, the arguments first. `lengths` are their symbols."""
        self.steps, self.values, self.lessons = steps, values, lessons
        self.position, self._count, self.num_arguments = 0, num_arguments, num_arguments
        #: The position and the number of registers after the last step that is not pure.
        self.barrier = 0, num_arguments
        self.has_effects = False
        #: Counts the calls of foreign code, any of which may change anything.
        self.epoch = 0
        #: Whether steps now just run, and are not recorded.
        self.is_plain = False
        #: Whether steps with effects and launches are skipped, as for `explain`.
        self.is_rehearsal = False
        #: Whether the steps hold an object that belongs to this call alone, and so serve no other.
        self.is_fleeting = False
        #: What the step after the given ones has raised, in the replay that came this far.
        self.failure: BaseException | None = None
        self.symbols, self._lengths = _core.Symbols(), lengths
        self.num_symbols = 0
        #: What `explain` says of the lengths that have been pinned.
        self.pins: list[str] = []
        #: The place of each new check of the guards, and the number of symbols that it can use.
        self._guards: list[tuple[int, int]] = []
        self._is_under_way = False
        self._watches: dict[int, _Watch] = {}
        self._dropped_data: list[_Watch] = []
        self._dropped_objects: list[_Watch] = []

    def knows(self, lesson: Hashable) -> bool:
        return lesson in self.lessons and self.lessons[lesson] <= self.barrier[0]

    def upcoming(self) -> Step | None:
        """The next step to catch up with. The interpreter never sees the checks of guards."""
        while self.position < len(self.steps) and self.steps[self.position].kind is StepKind.lengths:
            self.position += 1
        return self.steps[self.position] if self.position < len(self.steps) else None

    def value(self, operand: Any) -> Any:
        place = encoded(operand)
        return self.values[place] if isinstance(place, int) else place[0]

    def _advance(self, kind: StepKind, step: Step | None = None) -> Step:
        if step is not None:
            if not self._is_under_way and self.num_symbols:
                self._check_guards()
            self._is_under_way = True
            self.steps.append(step)
        step = self.upcoming()
        if step is None or step.kind is not kind:
            raise _errors.InternalError("a function took another way when it was interpreted again")
        self.position += 1
        return step

    def _check_guards(self) -> None:
        """Leaves room for guards that are still to be found. So they are checked as early as they can be."""
        self._guards.append((len(self.steps), self.num_symbols))
        self.steps.append(Step(StepKind.lengths, None, (), label="the lengths"))

    def seal(self) -> None:
        """Fills in the checks of guards, once the interpreter has stopped."""
        after = 0
        for place, until in self._guards:
            guards = self.symbols.formula([], after, until)
            self.steps[place] = self.steps[place]._replace(subject=guards, detail=tuple(self.pins))
            after = until

    def add_symbols(self, count: int, found: list[int] | None) -> list[Any]:
        """Those of the latest check of a layout. `found` has their values, unless it was caught up with."""
        first, self.num_symbols = self.num_symbols, self.num_symbols + count
        if found is not None:
            self._lengths[first:] = found
            self._check_guards()
        return [self.symbols.add(value) for value in self._lengths[first : self.num_symbols]]

    def measure(self, length: Any) -> Register:
        """Records a step that gives a length as an int."""
        if self.is_plain:
            return Register((length.sample,))
        step = None
        if self.upcoming() is None:
            self.values.append(length.sample)
            step = Step(StepKind.measure, self.symbols.formula([length], 0, 0), (), num_results=1)
        return self._results(self._advance(StepKind.measure, step), 1)[0]

    def _results(self, step: Step, count: int) -> list[Register]:
        places = range(self._count, self._count + count)
        self._count += count
        if step.weight:
            self.barrier = self.position, self._count
            self.has_effects |= step.weight is Weight.EFFECT
            self.is_plain = self.knows(PLAIN)
        registers = list(map(Register, places))
        for place, register in zip(places, registers, strict=True):
            is_data = issubclass(type(self.values[place]), _DATA)
            if self.barrier[0] or not is_data:
                dropped = self._dropped_data if is_data else self._dropped_objects
                self._watches[place] = watch = _Watch(register, dropped.append)
                watch.place = place
        return registers

    def _free(self, *, objects_too: bool = False) -> tuple[int, ...]:
        lists = (self._dropped_data, self._dropped_objects) if objects_too else (self._dropped_data,)
        places = tuple(dropped.pop().place for dropped in lists for _ in range(len(dropped)))
        for place in places:
            self.values[place] = None
            del self._watches[place]
        return places

    def _run(self, function: Callable[..., Any], operands: Sequence[Any], keywords: Any = None) -> Any:
        if self.failure is not None:
            error, self.failure = self.failure, None
            raise Failed(error)
        values = list(map(self.value, operands))
        if self.is_rehearsal and any(value is UNKNOWN for value in values):
            return UNKNOWN
        try:
            return apply(function, values, keywords)
        except BaseException as error:
            raise Failed(error) from None

    def call(
        self,
        function: Callable[..., Any],
        operands: Sequence[Any],
        keywords: tuple[str, ...] | None = None,
        *,
        weight: Weight = Weight.PURE,
        resumes: Exceptions = (BaseException,),
        label: str | None = None,
        is_foreign: bool = False,
        detail: Any = None,
    ) -> Register:
        """Records a call. Each operand is a `Register` or a constant.

        A finaliser is foreign code too, so dropped objects are kept until a call that `is_foreign`. By then
        every earlier write is done, and afterwards everything is read again.
        """
        if self.is_plain:
            self._free(objects_too=is_foreign)
            return Register((self._run(function, operands, keywords),))
        step = None
        if self.upcoming() is None:
            # If a routine fails, the call backs out to the barrier before it, and needs what it had there.
            frees = self._free(objects_too=is_foreign) if is_foreign or not resumes else ()
            is_skipped = weight and self.is_rehearsal
            self.values.append(UNKNOWN if is_skipped else self._run(function, operands, keywords))
            places = tuple(map(encoded, operands))
            step = Step(StepKind.call, function, places, keywords, frees, resumes, 1, weight, detail, label)
        return self._results(self._advance(StepKind.call, step), 1)[0]

    def check(
        self, register: Register, choose: Callable[[Any], tuple[StepKind, Any, Any]], label: str | None
    ) -> Step:
        """Records a check. `choose` takes the value, and gives the step's kind, subject and detail."""
        step = None if self.is_plain else self.upcoming()
        if step is not None:
            return self._advance(step.kind)
        if (value := self.value(register)) is UNKNOWN:
            raise Unknown
        kind, subject, detail = choose(value)
        step = Step(kind, subject, (register.place,), detail=detail, label=label)
        return step if self.is_plain else self._advance(kind, step)

    def launch(
        self, step: Step | None, run: Callable[..., Any], operands: Sequence[Any], count: int
    ) -> list[Register]:
        """Records a launch with `count` results. While catching up, `step` is None."""
        if step is not None:
            self.values.extend([UNKNOWN] * count if self.is_rehearsal else self._run(run, operands))
            step = step._replace(
                num_results=count, operands=tuple(map(encoded, operands)), frees=self._free()
            )
        return self._results(self._advance(StepKind.launch, step), count)

    def finish(self, result: Any) -> Any:
        if not self.is_plain:
            self._advance(StepKind.finish, Step(StepKind.finish, None, (encoded(result),)))
        return self.value(result)

    def release(self) -> None:
        """Drops a finished call's values and steps, which the interpreter's cycles would keep."""
        if self.is_plain:  # A generator that the function has returned may still need some.
            self._free(objects_too=True)
        else:
            self.values.clear()
            self.steps = []
