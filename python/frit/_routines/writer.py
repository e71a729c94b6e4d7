"""Writes a routine, folding constants and sharing equal instructions as it goes."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from frit._base.types import DType
from frit._routines import ir
from frit._routines.ir import BOOL, INDEX, Failure, Routine, Value


class Unsupported(BaseException):
    """The loop cannot be a routine. No model of the recorder may catch this, so it is no `Exception`."""

    #: The file and the line at which that was found.
    place = ""


@dataclasses.dataclass(eq=False, slots=True)
class Scope:
    """The instructions that a stretch of code may reuse: its own, and those on every way to it."""

    parent: Scope | None
    depth: int = 0
    shared: dict[Hashable, Value] = dataclasses.field(default_factory=dict)

    def inner(self) -> Scope:
        return Scope(self, self.depth + 1)

    def common(self, other: Scope) -> Scope:
        a: Any = self
        b: Any = other
        while a is not b:
            a, b = (a.parent, b) if a.depth > b.depth else (a, b.parent)
        return a  # type: ignore[no-any-return]


class Edge(NamedTuple):
    """A jump whose target is still to come."""

    scope: Scope
    #: What runs just before it.
    moves: list[Value]
    jump: Value


class Writer:
    def __init__(self) -> None:
        self.routine = Routine()
        self.code, self.scope = self.routine.code, Scope(None)
        self._constants: dict[Hashable, Value] = {}
        self.true, self.false = self.constant(True, BOOL), self.constant(False, BOOL)
        #: Checks count only where this holds.
        self._condition = self.true

    def emit(self, op: str, dtype: DType | None, *args: Value, detail: Any = None) -> Value:
        self.code.append(value := Value(op, dtype, args, detail))
        return value

    def pure(self, op: str, dtype: DType | None, *args: Value, detail: Any = None) -> Value:
        """An instruction that has no effect if an equal one has run."""
        key = op, None if dtype is None else dtype.num, args, detail
        scope: Scope | None = self.scope
        while scope is not None:
            if key in scope.shared:
                return scope.shared[key]
            scope = scope.parent
        return self.scope.shared.setdefault(key, self.emit(op, dtype, *args, detail=detail))

    def constant(self, number: Any, dtype: DType | None = INDEX) -> Value:
        key = None if dtype is None else dtype.num, repr(number)
        if key not in self._constants:
            self._constants[key] = ir.constant(number, dtype)
        return self._constants[key]

    def zero(self, dtype: DType | None) -> Value:
        return self.constant(0 if dtype is None else dtype.type(0).item(), dtype)

    def apply(self, name: str, dtype: DType | None, *args: Value) -> Value:
        """An elementwise op of the graph."""
        return self.pure("apply", dtype, *args, detail=name)

    def cast(self, x: Value, dtype: DType) -> Value:
        if x.dtype == dtype:
            return x
        if x.known is not None and not (x.is_float and dtype.kind in "iu"):
            with np.errstate(all="ignore"):
                return self.constant(np.array(x.known, x.dtype).astype(dtype).item(), dtype)
        return self.apply("astype", dtype, x)

    # Arithmetic on indices.

    def exact(self, name: str, a: Value, b: Value, op: str = "exact") -> Value:
        if a.known is not None and b.known is not None:
            if ir.LEAST <= (number := ir.ARITHMETIC[name](a.known, b.known)) <= ir.MOST:
                return self.constant(number)
        elif b.known == int(name == "multiply"):
            return a
        elif name != "subtract" and a.known == int(name == "multiply"):
            return b
        elif (name == "multiply" and 0 in (a.known, b.known)) or (name == "subtract" and a is b):
            return self.constant(0)
        return self.pure(op, INDEX, a, b, detail=name)

    def add(self, a: Value, b: Value) -> Value:
        return self.exact("add", a, b)

    def subtract(self, a: Value, b: Value) -> Value:
        return self.exact("subtract", a, b)

    def multiply(self, a: Value, b: Value) -> Value:
        return self.exact("multiply", a, b)

    def product(self, factors: Sequence[Value], op: str = "exact") -> Value:
        return functools.reduce(functools.partial(self.exact, "multiply", op=op), factors, self.constant(1))

    def lesser(self, a: Value, b: Value) -> Value:
        is_below = self._decided(operator.lt, a, b)
        return self.apply("minimum", INDEX, a, b) if is_below is None else self.choose(is_below, a, b)

    def greater(self, a: Value, b: Value) -> Value:
        is_below = self._decided(operator.lt, a, b)
        return self.apply("maximum", INDEX, a, b) if is_below is None else self.choose(is_below, b, a)

    # Conditions.

    def _decided(self, compare: Callable[[int, int], bool], a: Value, b: Value) -> Value | None:
        if a is b:
            return self.false
        return None if a.known is None or b.known is None else self.constant(compare(a.known, b.known), BOOL)

    def below(self, a: Value, b: Value) -> Value:
        return self._decided(operator.lt, a, b) or self.pure("below", BOOL, a, b)

    def differs(self, a: Value, b: Value) -> Value:
        return self._decided(operator.ne, a, b) or self.pure("differs", BOOL, a, b)

    def outside(self, x: Value, least: int, most: int) -> Value:
        return self.either(self.below(x, self.constant(least)), self.below(self.constant(most), x))

    def negated(self, a: Value) -> Value:
        return self.apply("bitwise_invert", BOOL, a) if a.known is None else self.constant(not a.known, BOOL)

    def both(self, a: Value, b: Value) -> Value:
        if a.known is not None or b.known is not None:
            return b if a.known or b.known is False else a
        return self.apply("bitwise_and", BOOL, a, b)

    def either(self, a: Value, b: Value) -> Value:
        if a.known is not None or b.known is not None:
            return a if a.known or b.known is False else b
        return self.apply("bitwise_or", BOOL, a, b)

    def choose(self, condition: Value, a: Value, b: Value) -> Value:
        if condition.known is not None or a is b:
            return b if condition.known is False else a
        if a is self.true and b is self.false:
            return condition
        return self.pure("choose", a.dtype, condition, a, b)

    # Checks.

    def failure(self, failure: Failure | None) -> int:
        if failure is None:
            return ir.GIVE_UP
        if failure not in self.routine.failures:
            self.routine.failures.append(failure)
        return ir.GIVE_UP + 1 + self.routine.failures.index(failure)

    def fail_if(self, condition: Value, failure: Failure | None = None, *words: Value) -> None:
        if (condition := self.both(self._condition, condition)).known is not False:
            self.pure("check", None, condition, *words, detail=self.failure(failure))

    @contextlib.contextmanager
    def under(self, condition: Value) -> Iterator[None]:
        """A block whose results are used only where the condition holds."""
        outer, self._condition = self._condition, self.both(self._condition, condition)
        try:
            yield
        finally:
            self._condition = outer

    # Control flow.

    def variable(self, dtype: DType | None, *, is_geometry: bool = False) -> Value:
        """One that `is_geometry` holds an extent, a stride or an offset, which seldom changes."""
        return Value("variable", dtype, (), is_geometry)

    def get(self, variable: Value) -> Value:
        return self.emit("get", variable.dtype, variable)

    def set(self, variable: Value, value: Value) -> None:
        self.emit("set", None, variable, value)

    def leave(self) -> Edge:
        """Ends the present stretch of code."""
        moves: list[Value] = []
        self.code.append(Value("group", body=moves))
        return Edge(self.scope, moves, self.emit("jump", None))

    def fork(self, condition: Value) -> tuple[Edge, Edge]:
        """The ways on which the condition holds, and on which it does not."""
        taken = Edge(self.scope, [], self.emit("jump", None, condition))
        other = self.leave()
        self.enter([taken])
        return self.leave(), other

    def enter(self, edges: Sequence[Edge]) -> None:
        """Starts a stretch of code, to which the edges lead."""
        label = self.emit("label", None)
        for edge in edges:
            edge.jump.detail = label
        self.scope = functools.reduce(Scope.common, (edge.scope for edge in edges)).inner()

    @contextlib.contextmanager
    def within(self, code: list[Value], scope: Scope) -> Iterator[None]:
        outer = self.code, self.scope
        self.code, self.scope = code, scope.inner()
        try:
            yield
        finally:
            self.code, self.scope = outer

    @contextlib.contextmanager
    def loop(self, count: Value | None) -> Iterator[Value]:
        """Gives the number of the trip."""
        loop = self.emit("loop", INDEX, *() if count is None else (count,))
        loop.body = []
        with self.within(loop.body, self.scope):
            yield loop
