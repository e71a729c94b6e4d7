"""Random statements that hold no loop of their own: assignments, writes and temporaries."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from frit._fuzz.dice import Dice
from frit._fuzz.programs.expressions import Expressions
from frit._fuzz.programs.names import LARGE, Names, Vector
from frit._fuzz.programs.program import Block, Statement, lines


class Statements(Expressions):
    """Writes the statements of one block. One that makes a variable adds it to `names`."""

    def __init__(
        self, dice: Dice, names: Names, is_on_host: bool, numbers: Iterator[int] | None = None
    ) -> None:
        super().__init__(dice, names, is_on_host)
        self.numbers = numbers or itertools.count()

    def fresh(self, prefix: str) -> str:
        return f"{prefix}{next(self.numbers)}"

    def _update(self, name: str, op: str, operand: str) -> str:
        """`+=` would change a 0-d `Array` in place, and could not widen its dtype."""
        return f"{name} {op}= {operand}" if self.is_on_host else f"{name} = {name} {op} {operand}"

    def assignment(self) -> Block:
        dice, names = self.dice, self.names
        s, other, k = dice.choice(names.reals), dice.choice(names.reals), dice.choice(names.integers)
        j = dice.choice(names.integers)
        return lines(
            self.pick(
                (5, lambda: self._update(s, dice.of("+", "+", "-"), self.real())),
                (3, lambda: f"{s} = {self.real(3)}"),
                (2, lambda: f"{s} = 0.5 * {s} + {self.real()}"),
                (1, lambda: self._update(s, *dice.of(("*", self.factor()), ("/", "2")))),
                (1, lambda: f"{s} = {dice.of('min', 'max')}({s}, {self.real(1)})"),
                (1, lambda: f"{s}, {other} = {other}, {dice.of(s, self.real(1))}"),
                (3, lambda: f"{k} = {self.integer(3)} % {dice.of(7, 101, 1009, 65536)}"),
                (3, lambda: self._update(k, dice.of("+", "+", "-", "^"), dice.of("1", self.integer(0)))),
                (1, lambda: self._update(k, "+", self.condition(0))),
                (1, lambda: f"{k}, {j} = {j}, {dice.of(k, f'({k} + {j}) % 1000')}"),
                (0.3 * self.is_on_host, lambda: f"{k}, {j} = divmod({self.integer(1)} % 999, 7)"),
            )
        )

    def element_write(self) -> Block:
        dice = self.dice
        real, other = self.element("real"), self.element("real")
        whole, index, count = self.element("whole"), self.element("index"), self.element("count")
        return lines(
            self.pick(
                (5, lambda: f"{real} = {self.real(3)}"),
                (4, lambda: f"{real} {dice.of('+=', '-=')} {self.real()}"),
                (1, lambda: f"{real} {dice.of('*=', '/=')} {dice.of('0.5', '3', '-1.25')}"),
                (1, lambda: f"{real}, {other} = {other}, {real}"),
                (1 * bool(whole), lambda: f"{whole} = {self.integer()} % 7 - 3"),
                (1 * bool(index), lambda: f"{index} = {self.integer()} % n"),
                (2 * bool(count), lambda: f"{count} {dice.of('=', '+=', '^=')} {self.integer()} % 50"),
                (0.5 * bool(count), lambda: f"{count} = min(abs({self.real(1)}), 99.5)"),
            )
        )

    def slice_write(self) -> Block:
        dice, span = self.dice, self.span()
        target, wholes = dice.choice(self.views(span, "real")), self.views(span, "whole")
        # A bare copy is within one vector. Between views of unlike strides, NumPy may miss an overlap.
        vectors = [x.name for x in self.names.vectors if x.length == span.length]
        x, to, start = dice.choice(vectors or [""]), dice.choice(span.slices), dice.choice(span.slices)
        return lines(
            self.pick(
                (5, lambda: f"{target} = {self.array(span)}"),
                (4, lambda: f"{target} {dice.of('+=', '-=')} {self.array(span, dice.of(0, 1, 1))}"),
                (1, lambda: f"{target} *= {self.factor()}"),
                (1, lambda: f"{target} = {self.real(1)}"),
                (2 * bool(x), lambda: f"{x}[{to}] = {x}[{start}]"),
                (0.5, lambda: f"{target}[{self.mask(span)}] = {self.factor()}"),
                (0.5, lambda: f"np.add({self.view(span)}, {self.factor()}, out={target})"),
                (1 * bool(wholes), lambda: f"{dice.choice(wholes)} = ({self.whole_array(span)} + 2) % 5"),
            )
        )

    def whole_write(self) -> Block:
        """A statement on whole vectors, which may bind a name to another array."""
        dice = self.dice
        span = self.span(among=("n", "size"))._replace(slices=(":",))
        found = [x.name for x in self.names.vectors if (x.length, x.contents) == (span.length, "real")]
        x, y = dice.sample(found * 2 if len(found) < 2 else found, 2)
        return self.pick(
            (3, lambda: lines(f"{x} = {self.array(span)}")),
            (2, lambda: lines(f"{x} {dice.of('+=', '-=')} {self.array(span, 1)}")),
            (2, lambda: lines(f"{x}, {y} = {y}, {x}")),
            (3, lambda: lines(f"{y}[1:-1] = 0.5 * ({x}[2:] + {x}[:-2])", f"{x}, {y} = {y}, {x}")),
            (1, lambda: lines(f"{x} = {dice.of(f'np.roll({y}, 1)', f'{y}[::-1]', y)}")),
        )

    def matrix_write(self) -> Block:
        dice, i, j = self.dice, self.counter("n") or "1", self.counter("m") or "1"
        options = [
            "a += np.outer(x, a[0]) * 0.01",
            f"a[{i} + 1:, {j}:] -= np.outer(a[{i} + 1:, {self.index('m')}], q[{self.index('n')}, {j}:]) / 16",
            f"x[:{i}] += (q[:{i}] @ q[{self.index('n')}] + 0) / 64",
            f"a[{self.index('n')}] = w[{i}:] @ q[{i}:] / 32 + 0",
            f"a[:2, :2] = np.dot(q[:{i}, :2].T, q[:{i}, :2]) / 64 + 0"
            if dice.one_in(2)
            else f"a[{i}:] *= {self.factor()}",
            f"y[:] = {dice.of('q.sum(axis=1)', 'a.max(axis=1)')} + 0",
            "a[1:] = 0.5 * (a[1:] + a[:-1])",
            f"a[:{i}] -= a[{self.index('n')}] * 0.25",
            dice.of("y[:] = x[p] * 0.5", "x[p] = y * 0.5", "np.add.at(c, p, 1)"),
        ]
        if self.names.loops <= 1 and any(each.rows in LARGE for each in self.names.matrices):
            stencil = "g[1:-1, 1:-1] = 0.25 * (g[2:, 1:-1] + g[:-2, 1:-1] + g[1:-1, 2:] + g[1:-1, :-2])"
            options += [stencil, f"g = g * {self.factor()} + g[0]", f"g[{i}:] -= {self.factor()}"] * 3
        return lines(dice.choice(options))

    def temporary(self) -> Block:
        dice, name = self.dice, self.fresh("b")
        span = self.span(is_filled=True)
        size = dice.of("3", "n", f"{self.integer(0)} % 5 + 1")
        is_new = self.names.is_pure or dice.one_in(2)
        filled = f"np.{dice.of('zeros', 'ones')}({size}{dice.of('', '', ', np.float32')})"
        if self.is_on_host and dice.one_in(3):
            text, length = filled, "n" if size == "n" else f"len({name})"
        else:
            text = dice.of(f"{self.view(span)}.copy()", self.array(span, 1)) if is_new else self.view(span)
            length = span.length if set(span.slices) <= {":", "::-1"} else f"len({name})"
            if span.length in LARGE and length != span.length:  # No loop must run along it.
                return lines(f"{self.dice.choice(self.names.reals)} = {text}[-1]")
        self.names = replace(self.names, vectors=(*self.names.vectors, Vector(name, length, "real")))
        return lines(f"{name} = {text}")

    def inexact_write(self) -> Block:
        """Adds to `rough`, which nothing reads. No term is negative, so its relative error stays small."""
        a, whole = self.view(self.span()), self.view(self.span(among=("n",))._replace(slices=(":",)))
        return lines(
            self.dice.of(
                f"rough[{self.index('n')}] += np.exp(-np.abs({a})).sum()",
                f"rough[{self.index('n')}] += np.tanh(np.abs({a})) @ np.tanh(np.abs({a}))",
                f"rough[{self.index('n')}] += np.exp(-abs({self.element('real')}))",
                f"rough += np.tanh({whole}) ** 2",
                f"rough += np.mean(1 / (1 + {whole} ** 2))",
            )
        )

    def uncompilable(self) -> Block:
        dice, s, k = self.dice, self.dice.choice(self.names.reals), self.dice.choice(self.names.integers)
        key = f"int({self.integer(1)}) % 5"
        attempt = dice.of(
            (f"{s} = x[{self.integer(1)} + 9]", "IndexError"),
            (f"{k} = 100 // (int({self.integer(1)}) % 4)", "ZeroDivisionError"),
            (f"{s} = math.sqrt({self.real(1)})", "ValueError"),
        )
        handler = Statement(f"except {attempt[1]}:", self.assignment())
        return dice.of(
            lines(f"log.append({dice.of(self.real(1), self.integer(1))})"),
            lines(f"log.append({self.real(1)})", f"{s} = log[len(log) // 2]"),
            lines(f"table[{key}] = table.get({key}, 0) + {self.real(1)}"),
            (Statement("try:", lines(attempt[0]), (handler,)),),
            lines(f"{k} = zlib.crc32(str(int({self.integer(1)})).encode()) % 100"),
            lines(f"{s} = np.sort({self.view(self.span(is_filled=True, among=('n',)))})[0] + 0"),
            lines(f"huge = huge * {dice.of(3, 1000003, -77)} + int({self.integer(0)})"),
            lines(f"{k} = (int({k}) * 6364136223846793005 + 1442695040888963407) % 1009"),
        )

    def hazard(self) -> Block:
        """A statement that may well raise, though seldom on the first trip."""
        dice, s, k = self.dice, self.dice.choice(self.names.reals), self.dice.choice(self.names.integers)
        i, late = self.names.counters[-1].name, self.dice.randint(3, 16)
        return lines(
            dice.of(
                f"{s} = {dice.of(f'x[{i} + {late}]', f'x[-2 * {i}]', f'a[0, {i}]')}",
                f"x[{dice.of(f'{i} + 1', f'p[{i} % n] + 2', f'-{i} - {late}')}] = {self.real(1)}",
                f"{k} = {self.integer(0)} {dice.of('//', '%')} ({i} - {late})",
                f"{s} = float({self.real(1)}) / ({i} - {late})",
                f"{s} = math.{dice.of('sqrt', 'log')}({dice.of(f'{late} - {i}', f'{self.real(0)} + 1.5')})",
                f"{s} = math.{dice.of(f'acos({i} / {late})', f'exp({i} * 60.0)')}",
                dice.of(f"x[:{i}] += y[:min({i}, {late})]", f"x[{i}:{i} + 3] = y[:3] * 2"),
                f"{s} = x[{i}:{late}].max() + 0",
                dice.of(f"c[0] = 7 ** (2 * int({i} % 40))", f"assert {i} != {late}"),
            )
        )
