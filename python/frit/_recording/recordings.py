"""The recordings of one jitted function, and what happens to a call that none of them covers.

The calls whose arrays have the same dtypes and ranks share a tree. Each `Branch` is a straight run of steps,
and a check that has failed leads on to another.
"""

from __future__ import annotations

import collections
import dataclasses
import warnings
from collections.abc import Hashable
from typing import Any, TypeAlias

from frit import _core, _errors, _frames
from frit._core import StepKind
from frit._interop import einops_backend
from frit._recording import layouts
from frit._recording.interpreter import Interpreter
from frit._recording.machine import Job
from frit._recording.segments import CompileError
from frit._recording.tape import PLAIN, Failed, Lessons, Step, Tape, Weight, apply
from frit._recording.values import Raised, Restart, is_interrupt, raise_as_it_is
from frit._tracing import trace

#: How many trees a function keeps, how many shapes a tree, and how many branches a shape.
_CAPACITY = 256
#: How often a tree may be left in the middle of a call before the function counts as steered by its data.
_MAX_SIDE_EXITS = 32
#: How many recordings one changing argument or variable may cause before it is named in a warning.
_RECORDINGS_BEFORE_WARNING = 10
_OF_SHAPES = (StepKind.layout, StepKind.lengths)


@dataclasses.dataclass
class Tree:
    key: int
    num_arguments: int
    #: See `Machine`.
    history: dict[Hashable, Any] = dataclasses.field(default_factory=dict)
    branches: int = 0
    #: How many different layouts and ranges of lengths its calls have had.
    shapes: int = 1
    #: The calls that have run as plain Python because the tree is full, and how many may before it is
    #: emptied.
    overflows: int = 0
    patience: int = 0


class Branch(_core.Steps):
    def __init__(self, steps: list[Step], tree: Tree, lessons: Lessons, before: Exit | None) -> None:
        """`before` is the branch and the place of the check that leads here."""
        self.steps = tuple(steps)
        earlier = [] if before is None else before[0].path(before[1])
        super().__init__(self.steps, tree.num_arguments + sum(step.num_results for step in earlier))
        self.tree, self.lessons, self.before = tree, lessons, before
        self.exits: dict[int, Branch] = {}
        self.is_plain = False

    def path(self, end: int) -> list[Step]:
        """The steps from the start of a call up to one of this branch, less those that select a plain one."""
        pieces: list[tuple[Step, ...]] = []
        place: Exit | None = self, end
        while place is not None:
            pieces.append(() if place[0].is_plain else place[0].steps[: place[1]])
            place = place[0].before
        return [step for piece in reversed(pieces) for step in piece]


#: A branch, and the place of a check in it.
Exit: TypeAlias = tuple[Branch, int]


class Roots(_core.Roots):
    """The first branch of each tree. Only the most recently used trees are kept."""

    def add(self, root: Branch) -> None:
        self.put(root.tree.key, root)
        if len(roots := self.values()) > _CAPACITY:
            self.remove(min(roots, key=lambda each: each.last_use).tree.key)

    def clear(self) -> None:
        for root in self.values():
            self.remove(root.tree.key)


def _is_late(steps: list[Step], failed: Step) -> bool:
    """Whether a call that has run these steps and then failed one is under way, or is steered by its data."""
    return (
        failed.label is None
        or failed.kind in (StepKind.call, StepKind.launch)
        or any(step.weight for step in steps)
    )


def attempt(m: Interpreter, num_arguments: int) -> Any:
    """Runs the interpreter. After a fault of its own, plain Python still gives the user the answer."""
    einops_backend.register()
    try:
        return trace.run_in(None, lambda: m.run(num_arguments))
    except (KeyboardInterrupt, MemoryError) as interrupt:
        if not m.was_in_try or not m.tape.has_effects:
            raise
        raise Restart(PLAIN, error=interrupt) from None
    except Exception as error:
        if m.tape.is_plain or (
            isinstance(error, _errors.Error) and not isinstance(error, _errors.InternalError)
        ):
            raise
        note = f"{m.job.name} runs as plain Python: its calls are nested too deeply"
        if not isinstance(error, RecursionError):
            note = f"{m.job.name} runs as plain Python, after an internal error of frit's: {error!r}"
            warnings.warn(note, RuntimeWarning, stacklevel=_frames.user_stacklevel())
        raise Restart(PLAIN, note) from error
    finally:
        m.note_pins()
        m.tape.seal()


class Recordings:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.roots = Roots()
        self._side_exits: collections.Counter[int] = collections.Counter()
        self._causes: collections.Counter[str] = collections.Counter()
        self._has_warned = False

    def record(self, key: int, values: list[Any]) -> Any:
        return self._interpret(Tree(key, len(values)), values, [], None, None)

    def resume(
        self, branch: Branch, index: int, values: list[Any], lengths: list[int], error: BaseException | None
    ) -> Any:
        """Goes on with a call whose replay has failed at a step: a check, or one that raised `error`."""
        tree, check = branch.tree, branch.steps[index]
        if not _is_late(branch.path(index), check):
            self._count(check)
            # State that never repeats, such as a growing list, is more usual than arguments that never do.
            is_state = check.kind is StepKind.same and not (check.label or "").startswith("the argument")
            is_shape = check.kind in _OF_SHAPES
            if is_shape and tree.shapes == _CAPACITY:
                fresh = Tree(tree.key, tree.num_arguments, tree.history)
                return self._interpret(fresh, values[: tree.num_arguments], [], None, None)
            tree.shapes += is_shape
            if not is_shape and tree.branches >= tree.shapes * (_CAPACITY // 4 if is_state else _CAPACITY):
                tree.overflows += 1
                if tree.overflows <= tree.patience + is_state * _CAPACITY:
                    return self._plain(values, tree.num_arguments)
                # New cases keep coming. Each time that the tree fills again, it is emptied later.
                patience = 4 * tree.patience + _CAPACITY
                fresh = Tree(tree.key, tree.num_arguments, tree.history, patience=patience)
                return self._interpret(fresh, values[: tree.num_arguments], [], None, None)
        return self._interpret(tree, values, lengths, (branch, index), error)

    def _count(self, check: Step) -> None:
        if (
            self._has_warned
            or self.job.enter is not None  # The loop's driver notices by itself.
            or check.kind is not StepKind.same
            or not isinstance(check.subject, int | float | str)
        ):
            return
        self._causes[check.label or ""] += 1
        if self._causes[check.label or ""] == _RECORDINGS_BEFORE_WARNING:
            self._has_warned = True
            warnings.warn(
                f"{self.job.name} has been compiled again {_RECORDINGS_BEFORE_WARNING} times because "
                f"{check.label} keeps changing, and a shape, a loop or an option depends on it.",
                RuntimeWarning,
                stacklevel=_frames.user_stacklevel(),
            )

    def _plain(self, values: list[Any], count: int, error: BaseException | None = None) -> Any:
        """Calls the function as it is. `error` is what a program made of this call, in frit's own words."""
        try:
            return apply(self.job.function, values[: count - 1], values[count - 1])
        except Exception as theirs:
            is_same = isinstance(error, type(theirs)) and not isinstance(error, _errors.UnsupportedError)
            if is_same and isinstance(error, _errors.Error) and not isinstance(theirs, _errors.Error):
                raise error from theirs
            raise

    def _keep(self, branch: Branch) -> None:
        tree, before = branch.tree, branch.before
        tree.branches += 1
        if before is None:
            self.roots.add(branch)
        elif before[0].exits.setdefault(before[1], branch) is branch:  # Another thread may have been first.
            before[0].attach(before[1], branch)

    def _keep_plain(
        self, tree: Tree, values: list[Any], note: str, place: Exit | None = None, *, by_layout: bool = False
    ) -> None:
        """Makes the calls of a tree plain: all, or those that leave it at `place` with these registers.

        With `by_layout`, only those whose arguments also have these layouts, since others may compile.
        """
        count = tree.num_arguments
        values = values[:count] if place is None else values
        operands, keywords = tuple(range(count - 1)), values[count - 1]
        checks = ((i, *layouts.check_for(values[i], None, None)) for i in operands if by_layout)
        steps = [
            Step(StepKind.same, keywords, (count - 1,), label="the keywords"),
            *(
                Step(kind, subject, (i,), detail=layout, label="an argument")
                for i, kind, subject, layout in checks
                if layout is not None
            ),
            Step(StepKind.call, self.job.function, operands, keywords, (), (), 1, Weight.EFFECT, None, note),
            Step(StepKind.finish, None, (len(values),)),
        ]
        branch = Branch(steps, tree, {}, place)
        branch.is_plain = True
        self._keep(branch)

    def _interpret(
        self,
        tree: Tree,
        values: list[Any],
        lengths: list[int],
        place: Exit | None,
        error: BaseException | None,
    ) -> Any:
        count, num_shared = tree.num_arguments, len(values)
        steps, lessons = ([], {}) if place is None else (place[0].path(place[1]), place[0].lessons)
        shared = len(steps)
        is_late = place is not None and _is_late(steps, place[0].steps[place[1]])
        interrupt, is_at_check = None, error is None
        while True:
            m = Interpreter(self.job, Tape(steps, values, count, lessons, lengths), tree.history, None)
            m.tape.failure, m.interrupt, error = error, interrupt, None
            try:
                result = attempt(m, count)
            except (Raised, Failed, CompileError) as raised:
                error = raised.error
                break
            except Restart as restart:
                lesson, note, cause = restart.lesson, restart.note, restart.error
            else:
                self._conclude(tree, m.tape, shared, place, is_late=is_late)
                m.tape.release()
                return result
            interrupt = cause if cause is not None and is_interrupt(cause) else None
            if note is not None:
                self._keep_plain(
                    tree, values[:num_shared], note, None if is_late else place, by_layout=not is_late
                )
            if lesson == PLAIN and not m.tape.has_effects:
                if (error := interrupt) is not None:
                    break
                del m, values[count:]
                result = self._plain(values, count, cause)
                self._count_side_exit(tree, values)
                return result
            position, num_values = m.tape.barrier
            steps, lessons = steps[:position], lessons | {lesson: position}
            del values[num_values:]
            if position < shared or not is_at_check:  # Only a check can lead to a branch.
                place, shared = None, 0
        return raise_as_it_is(error)

    def _conclude(self, tree: Tree, tape: Tape, shared: int, place: Exit | None, *, is_late: bool) -> None:
        """Keeps the steps of a call that has returned, less the `shared` ones that lead to `place`."""
        is_reusable = not tape.is_plain and not tape.is_fleeting
        if is_reusable:
            self._keep(Branch(tape.steps[shared:], tree, tape.lessons, place))
        if is_late or not is_reusable:
            self._count_side_exit(tree, tape.values)

    def _count_side_exit(self, tree: Tree, values: list[Any]) -> None:
        if len(self._side_exits) > _CAPACITY:
            self._side_exits.clear()
        self._side_exits[tree.key] += 1
        if self._side_exits[tree.key] > _MAX_SIDE_EXITS * tree.shapes:
            del self._side_exits[tree.key]
            reason = f"it has taken more than {_MAX_SIDE_EXITS} ways that depend on its data"
            self._keep_plain(tree, values, f"{self.job.name} runs as plain Python: {reason}")
