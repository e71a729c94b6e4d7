"""Random blocks of statements, with loops, branches and functions."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from frit._fuzz.programs.names import DEEPEST, LARGE, Counter, Matrix, Names, Vector
from frit._fuzz.programs.program import Block, Statement, lines
from frit._fuzz.programs.statements import Statements

_MOST_BLOCKS = 4


class Blocks(Statements):
    #: The weights of statements that cannot be compiled, and of those that may raise.
    uncompilables = 0.0
    hazards = 0.0

    def _within(self, **changes: Any) -> Blocks:
        """A writer for a block within this one."""
        names = replace(self.names, blocks=self.names.blocks + 1, **changes)
        inner = Blocks(self.dice, names, self.is_on_host, self.numbers)
        inner.uncompilables, inner.hazards = self.uncompilables, self.hazards
        return inner

    def _trip(self, *counters: Counter, constants: tuple[str, ...] = ()) -> Blocks:
        names = self.names
        return self._within(
            counters=names.counters + counters,
            constants=names.constants + constants,
            loops=names.loops + 1,
            can_break=True,
        )

    def block(self, count: int | None = None) -> Block:
        most = max(1, (4 if self.is_on_host else 3) - self.names.blocks // 2 - (self.names.blocks > 2))
        return tuple(each for _ in range(count or self.dice.randint(1, most)) for each in self.statement())

    def statement(self) -> Block:
        names = self.names
        can_nest, can_write = names.blocks < _MOST_BLOCKS, not names.is_pure
        is_main = can_write and not names.is_helper
        looping = (can_nest and names.loops < DEEPEST) * (16, 2.5, 0.8, 0)[min(names.loops, DEEPEST)]
        return self.pick(
            (6, self.assignment),
            (5 * can_write, self.element_write),
            (3 * can_write, self.slice_write),
            (1.5 * is_main, self.whole_write),
            (1 * is_main, self.matrix_write),
            (0.7 * is_main, self.inexact_write),
            (1.5, self.temporary),
            (4 * can_nest, self.branch),
            (2 * names.can_break, self.jump),
            ((1.5 if names.is_helper else 0.3) * can_write * bool(names.loops), self.early_return),
            (looping, self.loop),
            (0.7 * is_main * (names.blocks == 0), self.closure),
            (self.uncompilables * is_main, self.uncompilable),
            (self.hazards * bool(names.loops) * (not names.is_helper), self.hazard),
        )

    def branch(self) -> Block:
        dice = self.dice
        heads = [f"elif {self.condition()}:" for _ in range(dice.of(0, 0, 0, 1, 2))]
        heads += ["else:"] * dice.one_in(2)
        clauses = tuple(Statement(head, self._within().block(dice.of(1, 1, 2))) for head in heads)
        return (Statement(f"if {self.condition(dice.of(1, 1, 2))}:", self._within().block(), clauses),)

    def _leaving(self, condition: str, last: str) -> Block:
        before = self.assignment() if self.dice.one_in(3) else ()
        return (Statement(f"if {condition}:", before + lines(last)),)

    def jump(self) -> Block:
        if self.dice.one_in(2):
            return self._leaving(self.condition(), "continue")
        return self._leaving(self.rare_condition(), "break")

    def early_return(self) -> Block:
        value = self.real(1) if self.names.is_helper else f"[{self.real(1)}, {self.integer(1)}]"
        return self._leaving(self.rare_condition(), f"return {value}")

    def loop(self) -> Block:
        is_free = not (self.names.is_pure or self.names.is_helper) and self.names.loops <= 1
        return self.pick(
            (6, self._over_range), (2.5, self._over_array), (2.5, self._while), (3 * is_free, self._parallel)
        )

    def _finished(self, head: str, body: Block) -> Block:
        clauses = (Statement("else:", self._within().block(1)),) if self.dice.one_in(7) else ()
        return (Statement(head, body, clauses),)

    def _short_length(self) -> str:
        lengths = [each for each in self.names.lengths() if each not in LARGE]
        return self.dice.choice(lengths) if self.names.loops else "n"

    def _over_range(self) -> Block:
        dice, i, n = self.dice, self.fresh("i"), self._short_length()
        outer = self.counter(n)
        within = [n, n, n, f"1, {n}", f"{n} - 1, -1, -1", f"1, {n} - 1", f"{n} - 1, 0, -{dice.of(1, 2, 3)}"]
        within += [f"{dice.of(0, 1)}, {n}, {dice.of(2, 3, f'{self.integer(0)} % 3 + 1')}"]
        within += [f"{outer}", f"{outer} + 1, {n}", f"{outer}, -1, -1"] * 2 * bool(outer)
        free = ["t", "t", f"{self.integer(0)} % 4", f"-3, t, {dice.of(1, 2, 5)}", "t, -t, -3"]
        free += [str(dice.of(0, 1, 2, 3, 17) if self.names.loops else dice.randint(17, 40))] * 2
        free += [f"t % 9, 4, {self.integer(0)} % 2 * 2 - 1"]
        bounds, length = (dice.choice(free), "") if dice.one_in(3) else (dice.choice(within), n)
        trips = f"reversed(range({bounds}))" if dice.one_in(8) else f"range({bounds})"
        loop = self._finished(f"for {i} in {trips}:", self._trip(Counter(i, length)).block())
        if not dice.one_in(8):
            return loop
        return (*lines(f"{i} = -1"), *loop, *lines(f"{dice.choice(self.names.integers)} = {i}"))

    def _over_array(self) -> Block:
        dice, i, e, other = self.dice, self.fresh("i"), self.fresh("e"), self.fresh("e")
        span = self.span(among=(self._short_length(),))
        a, b = self.view(span), self.view(self.span(among=(span.length,)))
        counter = Counter(i, span.length)
        options = [
            (f"{e} in {dice.of(a, f'reversed({a})')}", self._trip(constants=(e,))),
            (f"{i}, {e} in enumerate({a})", self._trip(counter, constants=(e,))),
            (f"{i}, {e} in enumerate({a}, {dice.of(1, -2)})", self._trip(Counter(i), constants=(e,))),
            (f"{e}, {other} in zip({a}, {b})", self._trip(constants=(e, other))),
            (f"{i}, {e} in zip(range({span.length}), {a})", self._trip(counter, constants=(e,))),
            (f"{i}, ({e}, {other}) in enumerate(zip({a}, {b}))", self._trip(counter, constants=(e, other))),
        ]
        if Matrix("a", "n", "m", "real") in self.names.matrices:
            rows = self._trip(Counter(i, "n"))
            rows.names = replace(rows.names, vectors=(*rows.names.vectors, Vector(e, "m", "real")))
            options += [(f"{i}, {e} in enumerate(a)", rows), (f"{i} in p", self._trip(Counter(i, "n")))]
        head, trip = dice.choice(options)
        return self._finished(f"for {head}:", trip.block())

    def _while(self) -> Block:
        """The variable that ends the loop moves first, so that `continue` cannot skip it."""
        dice, j, n = self.dice, self.fresh("j"), self._short_length()
        up, down = lines(f"{j} = {j} + 1" if dice.one_in(2) else f"{j} += 1"), lines(f"{j} -= 1")
        leaving = (Statement(f"if {j} > t:", lines("break")),)
        collatz = lines(f"{j} = {j} // 2 if {j} % 2 == 0 else 3 * {j} + 1")
        start, test, step, trip = dice.of(
            ("-1", f"{j} < {n} - 1", up, self._trip(Counter(j, n))),
            (n, dice.of(j, f"{j} > 0"), down, self._trip(Counter(j, n))),
            (n, f"{j} > 0 and not ({self.rare_condition()})", down, self._trip(Counter(j, n))),
            ("0", f"{j} < t and ({j} < 3 or {self.condition()})", up, self._trip(Counter(j))),
            ("0", "True", up + leaving, self._trip(Counter(j))),
            (f"{self.integer(0)} % 20 + 1", f"{j} != 1", collatz, self._trip(Counter(j))),
            (
                f"min(9.0, abs({self.real(0)})) + 1",
                f"{j} > {0.5 if self.names.loops else 1e-3}",
                lines(f"{j} = {j} * 0.7"),
                self._trip(constants=(j,)),
            ),
        )
        return lines(f"{j} = {start}") + self._finished(f"while {test}:", step + trip.block())

    def _parallel(self) -> Block:
        """A loop in which each trip writes its own element or row, unless a twist ties the trips together."""
        dice, names, i = self.dice, self.names, self.fresh("i")
        s, k = self.fresh("s"), self.fresh("k")
        targets = [("x", "n", ""), ("y", "n", ""), ("a", "n", "m")]
        if not names.loops and "size" in names.lengths():
            targets += [("u", "size", ""), ("g", "rows", "columns"), ("g", "rows", "columns")]
        x, n, columns = dice.choice(targets)
        trip = self._within(
            vectors=tuple(each for each in names.vectors if each.name != x),
            matrices=tuple(each for each in names.matrices if each.name != x and each.rows not in LARGE),
            counters=(*map(Counter, names.integers), *names.counters, Counter(i, n)),
            constants=names.constants + names.reals,
            integers=(),
            reals=(),
            helpers=(),
            loops=DEEPEST if n in LARGE else names.loops + 1,
            can_break=False,
            is_pure=True,
        )
        if x == "a":  # Each length needs an array of reals.
            trip.names = replace(trip.names, matrices=())
        near = dice.of(f"{i} - 1", f"{i} // 2", f"{n} - 1 - {i}", "0", f"({i} + 1) % {n}", f"p[{i} % n]")
        twist = dice.of("", "", "", "", "read", "read", "write", "carry", "last", "break")
        written, read = near if twist == "write" else i, near if twist == "read" else i
        if n == "size":
            body = lines(f"u[{written}] = 0.5 * u[{read}] + {dice.of(f'v[{i}]', trip.real(0))}")
        else:
            body = lines(f"{s}, {k} = {trip.real(1)}, {trip.integer(0)}")
            trip.names = replace(trip.names, reals=(s,), integers=(k,))
            body += trip.block(1 if n in LARGE else None)
            if columns and dice.one_in(2):
                j = self.fresh("i")
                write = lines(f"{x}[{written}, {j}] = 0.5 * {x}[{read}, {j}] + {s} * {j}")
                body += (Statement(f"for {j} in range({columns}):", write),)
            else:
                body += lines(f"{x}[{written}] = 0.5 * {x}[{read}] + {s} + {k} % 3")
        own, carried = f"{x}[{i}{', 0' * bool(columns)}]", dice.choice(names.reals)
        body += {
            "carry": lines(f"{carried} = {carried} + {own}"),
            "last": (Statement(f"if {own} > 0.5:", lines(f"{carried} = {own}")),),
            "break": (Statement(f"if {own} > 2.5:", lines("break")),),
        }.get(twist, ())
        return (Statement(f"for {i} in range({dice.of(n, n, f'1, {n}', f'{n} - 1, -1, -1')}):", body),)

    def _function(self, names: Names, start: Block) -> Statement:
        inner = Blocks(self.dice, names, self.is_on_host, self.numbers)
        body = start + (inner.loop() if self.dice.one_in(2) else inner.branch() + inner.early_return())
        return Statement(f"def {self.fresh('h')}(z, s, k):", body + lines(f"return {inner.real(1)}"))

    def _adopt(self, function: Statement) -> Block:
        name = function.text.removeprefix("def ").partition("(")[0]
        self.names = replace(self.names, helpers=(*self.names.helpers, name))
        return (function,)

    def helper(self) -> Block:
        """A function of the module, which later expressions may call."""
        names = Names(
            (Vector("z", "n", "real"),),
            integers=("k",),
            reals=("s",),
            counters=(Counter("t"),),
            helpers=self.names.helpers,
            loops=1,
            blocks=1,
            is_helper=True,
        )
        return self._adopt(self._function(names, lines("n, t = len(z), k % 6")))

    def closure(self) -> Block:
        """A function that reads the variables around it, and may assign one."""
        outer = self.names
        shared = (self.dice.choice(outer.reals),) * self.dice.one_in(2)
        names = replace(
            outer,
            vectors=(*outer.vectors, Vector("z", "len(z)", "real")),
            integers=("k",),
            reals=("s", *shared),
            counters=(*map(Counter, outer.integers), *outer.counters),
            constants=outer.constants + outer.reals,
            loops=2,
            blocks=2,
            is_helper=True,
        )
        return self._adopt(self._function(names, lines(*(f"nonlocal {name}" for name in shared))))
