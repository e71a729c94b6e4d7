"""The record of what ran eagerly under `grad`, and the walk back through it.

Each differentiation has a `Scope`, which is open while its function runs. A `Recorded` array knows the step
that made it, and each step the scopes whose variables it depends on. The walk back runs ordinary ops after
the scope has closed, so the scopes around it record that walk too, and none sees another's perturbation.
"""

from __future__ import annotations

import dataclasses
import heapq
import itertools
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeGuard

from frit import _errors
from frit._array import Array
from frit._base.strided import Memory
from frit._tracing.leaks import Leak

#: Takes the `Cotangent` of each result and what is wanted of each source's, and returns those of the sources.
#: None stands for a value that does not reach the result.
Pullback: TypeAlias = Callable[[list[Any], tuple[int, ...]], Sequence[Any]]
#: What is wanted of a cotangent. These are plain ints, which the native call path compares fastest.
NOTHING, WITHOUT_MASK, WITH_MASK = range(3)

_clock = itertools.count()


@dataclasses.dataclass(eq=False, slots=True)
class Scope:
    #: The leaves of the arguments, while the function runs.
    arguments: Sequence[Any] = ()
    is_open: bool = True
    #: Whether `item` or `tolist` has made a constant of a recorded value.
    has_read: bool = False
    leak: Leak | None = None
    #: Whether a step has a custom rule.
    has_rule: bool = False
    time: int = dataclasses.field(default_factory=_clock.__next__)


@dataclasses.dataclass(eq=False, slots=True)
class Step:
    """One call of an op or of a jitted function."""

    scopes: frozenset[Scope]
    sources: list[Origin]
    pullback: Pullback
    num_results: int = 1
    #: The leaks that may have reached an operand.
    doubts: Sequence[Leak] = ()
    time: int = dataclasses.field(default_factory=_clock.__next__)

    def add_source(self, x: Recorded) -> None:
        """For a step whose result nothing has used yet."""
        self.sources.append(x._origin)
        self.scopes, self.time = self.scopes.union(open_scopes(x)), next(_clock)

    def __lt__(self, other: Step) -> bool:
        """A heap gives the latest step first."""
        return self.time > other.time


@dataclasses.dataclass(eq=False, slots=True)
class Origin:
    step: Step
    index: int = 0
    #: False for a view, and for a variable, whose memory is the caller's.
    owns_memory: bool = True
    #: One list for an array and all the views of it.
    views: list[weakref.ref[Recorded]] = dataclasses.field(default_factory=list)


class Part(NamedTuple):
    """What a pullback may give in place of a whole cotangent: that of one row."""

    row: int
    cotangent: Any
    #: Makes the whole from the cotangents of some rows.
    assemble: Callable[[dict[int, Any]], Any]


class Recorded(Array):
    """An `Array` that depends on a variable of `grad`. Once its scopes have closed it is like any other."""

    __slots__ = ()

    @staticmethod
    def of(data: Memory, origin: Origin) -> Recorded:
        array = Array.__new__(Recorded)
        array._data, array._origin = data, origin
        return array

    def _elements(self, purpose: str) -> Memory:
        if open_scopes(self):
            raise _errors.TraceError.at_user_line(
                f"{purpose} would lose the gradient of a {self.dtype} array of shape {self.shape} that "
                "is being differentiated. Compute with frit's functions, or take "
                "frit.stop_gradient(x) first if a constant is meant."
            )
        return self._data

    def _only_element(self, purpose: str) -> Any:
        return Array._over(self._data)._only_element(purpose)

    def _constant(self) -> Array:
        for scope in open_scopes(self):
            scope.has_read = True
        return Array._over(self._data)

    def __float__(self) -> float:
        """Unlike `item`, this also runs unasked, as in `math.sin(x)` and `numpy_array[0] = x`."""
        for scope in open_scopes(self):
            scope.leak = scope.leak or Leak(scope.arguments)
        return float(Array._over(self._data))

    def __complex__(self) -> complex:
        return complex(float(self))

    def item(self, *index: Any) -> Any:
        return self._constant().item(*index)

    def tolist(self) -> Any:
        return self._constant().tolist()


def open_scopes(x: Any) -> list[Scope]:
    """The differentiations in progress whose variables `x` depends on."""
    return [scope for scope in x._origin.step.scopes if scope.is_open] if isinstance(x, Recorded) else []


def is_live(x: Any) -> TypeGuard[Recorded]:
    return bool(open_scopes(x))


def as_now(x: Array) -> Array:
    """An alias of `x` that keeps its present value if a later `x += y` gives `x` new memory."""
    return Recorded.of(x._data, x._origin) if is_live(x) else Array._over(x._data)


def doubts(scopes: Iterable[Scope], operands: Sequence[Any], *, has_other_floats: bool) -> list[Leak]:
    """The leaks that may have reached a call, which may read floats other than its `operands`."""
    return [
        scope.leak
        for scope in scopes
        if scope.leak
        and (
            has_other_floats or any(scope not in open_scopes(x) and scope.leak.may_be_in(x) for x in operands)
        )
    ]


def _pass_on(cotangents: list[Any], _wanted: tuple[int, ...]) -> list[Any]:
    return cotangents


def variable(scope: Scope, x: Array) -> Recorded:
    """A new variable of `scope`. To the scopes around it, this is still `x`."""
    step = Step(frozenset({scope, *open_scopes(x)}), [x._origin] if is_live(x) else [], _pass_on)
    return Recorded.of(x._data, Origin(step, owns_memory=False))


def owned(x: Any) -> Recorded:
    """The elements of a private array, as one that a write under `grad` may give new memory."""
    if can_be_rebound(x):
        return x  # type: ignore[no-any-return]
    data = x._data if isinstance(x, Array) else x.copy(order="C") if not x.flags.c_contiguous else x
    step = Step(frozenset(open_scopes(x)), [x._origin] if is_live(x) else [], _pass_on)
    return Recorded.of(data, Origin(step))


def view(base: Recorded, data: Memory, pullback: Pullback) -> Recorded:
    step = Step(frozenset(open_scopes(base)), [base._origin], pullback)
    result = Recorded.of(data, Origin(step, owns_memory=False, views=base._origin.views))
    base._origin.views.append(weakref.ref(result))
    return result


def can_be_rebound(x: Any) -> bool:
    """Whether it is a recorded array, a write into which would be seen through no other."""
    return (
        isinstance(x, Recorded) and x._origin.owns_memory and all(view() is None for view in x._origin.views)
    )


def _wanted(scope: Scope, step: Step) -> int:
    if scope not in step.scopes:
        return NOTHING
    is_variable = not any(scope in source.step.scopes for source in step.sources)
    return WITHOUT_MASK if is_variable else WITH_MASK


def walk_back(
    scope: Scope, starts: Iterable[tuple[Origin, Any]], plus: Callable[..., Any]
) -> dict[Step, Any]:
    """Backpropagates the cotangents in `starts`, and gives the total of each variable that they reach."""
    totals: dict[Step, list[Any]] = {}
    pending: list[Step] = []
    parts: dict[Step, dict[Origin, tuple[Part, dict[int, Any]]]] = {}

    def add(origin: Origin, cotangent: Any) -> None:
        if origin.step not in totals:
            totals[origin.step] = [None] * origin.step.num_results
            heapq.heappush(pending, origin.step)
        if isinstance(cotangent, Part):
            _, rows = parts.setdefault(origin.step, {}).setdefault(origin, (cotangent, {}))
            row, own, _ = cotangent
            rows[row] = plus(rows[row], own) if row in rows else own
            return
        known = totals[origin.step][origin.index]
        totals[origin.step][origin.index] = cotangent if known is None else plus(known, cotangent)

    for origin, cotangent in starts:
        add(origin, cotangent)
    variables = {}
    while pending:
        step = heapq.heappop(pending)
        if scope.leak and scope.leak in step.doubts:
            raise scope.leak.error()
        for origin, (part, rows) in parts.pop(step, {}).items():
            add(origin, part.assemble(rows))
        cotangents = totals.pop(step)
        wanted = tuple(_wanted(scope, source.step) for source in step.sources)
        if not any(wanted):
            variables[step] = cotangents[0]
            continue
        for source, gradient in zip(step.sources, step.pullback(cotangents, wanted), strict=True):
            if gradient is not None:
                add(source, gradient)
    return variables
