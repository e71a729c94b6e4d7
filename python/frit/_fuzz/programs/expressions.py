"""Random expressions, whose values docs/numerics.md promises to the bit.

Sums and products of matrices take only small whole numbers, and `+ 0` follows whatever may give a zero of
either sign.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from frit._fuzz.dice import Dice
from frit._fuzz.programs.names import Contents, Names

T = TypeVar("T")

_COMPARISONS = ("<", "<=", ">", ">=")


class Span(NamedTuple):
    """Slices that all take equally many elements from an axis of that length."""

    length: str
    slices: tuple[str, ...]


class Expressions:
    """Each method gives the text of an expression that can stand as an operand, at most `depth` ops deep."""

    def __init__(self, dice: Dice, names: Names, is_on_host: bool) -> None:
        self.dice, self.names, self.is_on_host = dice, names, is_on_host

    def pick(self, *options: tuple[float, Callable[[], T]]) -> T:
        """Calls one of the options, each of which comes after its weight."""
        weights, makers = zip(*options, strict=True)
        made: T = self.dice.choices(makers, weights)[0]()
        return made

    def counter(self, length: str) -> str | None:
        """A loop's variable that is below `length`, most often the innermost."""
        found = [each.name for each in self.names.counters if each.length == length]
        return self.dice.of(found[-1], self.dice.choice(found)) if found else None

    def index(self, length: str) -> str:
        dice, i = self.dice, self.counter(length)
        tables = [each for each in self.names.vectors if each.contents == "index" and length == "n"]
        near = f"{i} - 1", f"-1 - {i}", f"{i} - {length}", f"{length} - 1 - {i}", f"{i} // 2"
        return self.pick(
            (12 * bool(i), lambda: f"{i}"),
            (4 * bool(i), lambda: dice.choice(near)),
            (2 * bool(i), lambda: dice.of(f"({i} + 1) % {length}", f"min({i} + 2, {length} - 1)")),
            (2 * bool(tables), lambda: f"{dice.choice(tables).name}[{self.index(length)}]"),
            (2, lambda: f"{self.integer(0)} % {length}{dice.of('', '', f' - {length}')}"),
            (1, lambda: dice.of("0", "-1")),
        )

    def element(self, *contents: Contents) -> str | None:
        names = self.names
        found: list[tuple[str, ...]] = [(x.name, x.length) for x in names.vectors if x.contents in contents]
        found += [(x.name, x.rows, x.columns) for x in names.matrices if x.contents in contents]
        if not found:
            return None
        name, *extents = self.dice.choice(found)
        return f"{name}[{self.dice.of(', ', ', ', ', ', '][').join(map(self.index, extents))}]"

    def integer(self, depth: int = 2) -> str:
        dice, names = self.dice, self.names
        counters = [each.name for each in names.counters]
        if depth <= 0:
            return self.pick(
                (3 * bool(names.integers), lambda: dice.choice(names.integers)),
                (4 * bool(counters), lambda: dice.of(counters[-1], dice.choice(counters))),
                (2, lambda: self.element("index", "count") or "n"),
                (1, lambda: str(dice.randint(0, 9))),
            )

        def a() -> str:
            return self.integer(dice.randrange(depth))

        rounding = dice.of("int", "int", "round", "math.floor", "math.ceil", "math.trunc")
        return self.pick(
            (3, a),
            (6, lambda: f"({a()} {dice.of('+', '+', '-', '-', '*')} {a()})"),
            (3, lambda: f"({a()} {dice.of('//', '%')} {dice.of(2, 3, 7, -3, f'(abs({a()}) + 1)')})"),
            (1.5, lambda: f"({a()} {dice.of('&', '|', '^')} {a()})"),
            (1, lambda: f"({a()} {dice.of('<<', '>>')} {dice.randint(1, 4)})"),
            (2, lambda: f"{dice.of('min', 'max')}({a()}, {a()})"),
            (1, lambda: f"{dice.of('abs', 'int', '-', '~')}({a()})"),
            (2, lambda: f"{rounding}({self.real(depth - 1)})"),
            (1, lambda: f"({a()} if {self.condition(depth - 1)} else {a()})"),
            (0.5, lambda: f"({a()} {dice.of('and', 'or')} {a()})"),
            (0.7, lambda: f"({a()} + {self.condition(0)})"),
            (0.7 * self.is_on_host, lambda: f"np.{dice.of('int64', 'int32')}({a()} % 100)"),
            (1, self._integer_reduction),
        )

    def _integer_reduction(self) -> str:
        span = self.span()
        return self.dice.of(
            f"{self.mask(span)}.sum()",
            f"np.count_nonzero({self.mask(span)})" if self.is_on_host else f"np.sum({self.mask(span)})",
            f"len({self.view(span)})",
            f"np.{self.dice.of('argmax', 'argmin')}({self.view(self.span(is_filled=True))})",
        )

    def factor(self) -> str:
        """Surely a float, since a Python int that is squared on every trip would fill the memory."""
        return self.dice.of(self.element("real") or "0.3", self.dice.of("0.5", "0.25", "-0.75", "0.1", "1.5"))

    def real(self, depth: int = 2) -> str:
        dice, names = self.dice, self.names
        if depth <= 0:
            return self.pick(
                (4 * bool(names.reals), lambda: dice.choice(names.reals)),
                (2 * bool(names.constants), lambda: dice.of(names.constants[-1], *names.constants)),
                (5, lambda: self.element("real") or "2.5"),
                (1, lambda: self.element("whole") or "1"),
                (1, self.factor),
            )

        def a() -> str:
            return self.real(dice.randrange(depth))

        return self.pick(
            (2, a),
            (7, lambda: f"({a()} {dice.of('+', '-')} {a()})"),
            (5, lambda: f"({a()} * {self.factor()})"),
            (2, lambda: f"({a()} / {dice.of('3', '2.0', f'(abs({a()}) + 1)')})"),
            (0.6, lambda: f"({a()} {dice.of('%', '//')} {dice.of('1.5', '2', '-0.75')})"),
            (2, lambda: f"{dice.of('min', 'max')}({', '.join(a() for _ in range(dice.of(2, 2, 2, 3)))})"),
            (2, lambda: f"{dice.of('abs', 'float', '-')}({a()})"),
            (2.5, lambda: self._maths(a(), a())),
            (1.5, lambda: f"({a()} if {self.condition(depth - 1)} else {a()})"),
            (1.5, lambda: f"({self.integer(depth - 1)} {dice.of('* 0.125', '/ 8', '% 5')})"),
            (0.7 * self.is_on_host, lambda: f"np.{dice.of('float64', 'float32')}({a()})"),
            (0.3 * self.is_on_host, lambda: f"np.sqrt(abs({a()} * 0.5))"),
            (2, self._real_reduction),
            (2 * bool(names.helpers), lambda: self.call(a())),
        )

    def call(self, real: str) -> str:
        vector = self.view(self.span(is_filled=True, among=("n", "m")))
        return f"{self.dice.choice(self.names.helpers)}({vector}, {real}, {self.integer(0)})"

    def _maths(self, a: str, b: str) -> str:
        return "math." + self.dice.of(
            f"{self.dice.of('sin', 'cos', 'tanh', 'atan', 'fabs', 'erf', 'asinh')}({a})",
            f"{self.dice.of('sin', 'cos', 'tanh')}({a})",
            f"{self.dice.of('sqrt', 'log1p')}(abs({a}))",
            f"{self.dice.of('log', 'log2', 'log10')}(abs({a}) + 0.5)",
            f"{self.dice.of('exp', 'expm1')}(-abs({a}))",
            self.dice.of(f"atan2({a}, {b})", f"fmod({a}, 1.25)", f"pow(abs({a}), 0.3)", "pi"),
        )

    def _real_reduction(self) -> str:
        span, extreme = self.span(), self.dice.of("max", "min")
        a, b = self.whole_array(span), self.whole_array(span)
        filled = self.array(self.span(is_filled=True), 1)
        options = f"{a}.sum()", f"np.sum({a} * {b})", f"{a} @ {b}", f"np.dot({a}, {b})"
        return f"({self.dice.of(*options, f'{filled}.{extreme}()', f'np.{extreme}({filled})')} + 0)"

    def condition(self, depth: int = 1) -> str:
        dice, order = self.dice, self.dice.choice(_COMPARISONS)
        inner, deep = max(0, depth - 1), depth > 0
        return self.pick(
            (5, lambda: f"({self.real(depth)} {order} {dice.of(self.real(inner), '0', '0.5')})"),
            (2, lambda: f"({self.integer(depth)} {dice.of(order, '!=', '==')} {self.integer(0)})"),
            (2, lambda: f"({self.integer(inner)} % {dice.randint(2, 5)} {dice.of('==', '!=')} 0)"),
            (1, lambda: f"(-1 < {self.real(inner)} {order} {self.real(inner)})"),
            (0.5, lambda: f"(0 <= {self.integer(inner)} < n)"),
            (3 * deep, lambda: f"({self.condition(inner)} {dice.of('and', 'or')} {self.condition(inner)})"),
            (1 * deep, lambda: f"(not {dice.of(self.condition(inner), self.integer(0))})"),
            (0.7 * deep, lambda: f"{self.mask(self.span())}.{dice.of('any', 'all')}()"),
            (0.3 * deep, lambda: f"math.{dice.of('isfinite', 'isnan', 'isinf')}({self.real(0)})"),
        )

    def rare_condition(self) -> str:
        """One that lets a loop take some trips first."""
        last = self.names.counters[-1].name if self.names.counters else "n"
        return self.dice.of(
            f"{self.element('real') or self.real(0)} > 1.6",
            f"{last} % 23 == {self.dice.randint(5, 22)}",
            f"{last} > {self.dice.randint(2, 20)} and {self.condition()}",
            self.condition(),
        )

    def span(self, is_filled: bool = False, among: tuple[str, ...] = ()) -> Span:
        """One that `is_filled` has an element. Its length is one of `among`, if that is given."""
        dice = self.dice
        n = dice.choice([each for each in self.names.lengths() if not among or each in among])
        i = self.counter(n)
        fixed: list[tuple[str, ...]] = [(":",), (":", ":", "::-1"), ("::2", "::-2")]
        moving: list[tuple[str, ...]] = [
            (f"{i}:", f":{n} - {i}", f"{n} - 1 - {i}::-1"),
            (f":{i} + 1", f"{i}::-1", f"-1 - {i}:"),
            dice.of((f"{i}:{i} + 3",), (f"{i}::3",), (f"max(0, {i} - 2):{i} + 1",), (f"{i}::-2",)),
        ]
        if not is_filled:
            fixed += [("1:", ":-1", ":0:-1"), ("1:-1", "2:", ":-2")]
            moving += [
                (f":{i}", f":{i}", f"1:{i} + 1", f"{n} - {i}:"),
                (f"{i} + 1:", f"{i} + 1:", f":{i}:-1", f":{n} - {i} - 1"),
                dice.of((f"{i}:{i}",), (f"{i}:5",), (f"{i} - 3:{i}",), (f"-{i}:",), (f"{i}:2:-1",)),
            ]
            fixed += [(f"{self.integer(0)} % 7:{self.integer(0)}",)] * dice.one_in(2)
        return Span(n, dice.choice(moving if i and not dice.one_in(4) else fixed))

    def views(self, span: Span, contents: Contents) -> list[str]:
        """A view of each array that has such an axis."""
        names, part, n = self.names, self.dice.choice(span.slices), span.length
        found = [f"{x.name}[{part}]" for x in names.vectors if (x.length, x.contents) == (n, contents)]
        for x in (each for each in names.matrices if each.contents == contents):
            if x.columns == n:
                found.append(f"{x.name}[{self.index(x.rows)}, {part}]")
            if x.rows == n:
                found.append(f"{x.name}[{part}, {self.index(x.columns)}]")
        return found

    def view(self, span: Span) -> str:
        """Of real elements. Some such array has each length that `span` draws."""
        return self.dice.choice(self.views(span, "real")).removesuffix("[:]")

    def mask(self, span: Span) -> str:
        other = self.dice.of(self.view(span), self.real(0), "0")
        return f"({self.view(span)} {self.dice.choice(_COMPARISONS)} {other})"

    def whole_array(self, span: Span) -> str:
        found = self.views(span, "whole")
        return self.dice.choice(found).removesuffix("[:]") if found else f"({self.mask(span)} * 2)"

    def array(self, span: Span, depth: int = 2) -> str:
        """Of real elements. It is a view if `depth` is 0, and otherwise a new array."""
        if depth <= 0:
            return self.view(span)
        dice = self.dice

        def a() -> str:
            return self.array(span, dice.randrange(depth))

        return self.pick(
            (5, lambda: f"(({a()} {dice.of('+', '-')} {a()}) * 0.5)"),
            (3, lambda: f"({a()} * {self.factor()})"),
            (2, lambda: f"({a()} {dice.of('+', '-')} {dice.of(self.real(0), self.whole_array(span))})"),
            (1, lambda: f"({a()} / (np.abs({a()}) + 1))"),
            (2, lambda: f"np.where({self.mask(span)}, {a()}, {dice.of(a(), '0.0', self.real(0))})"),
            (1, lambda: f"(np.{dice.of('minimum', 'maximum')}({a()}, {dice.of(a(), '0.5')}) + 0)"),
            (1, lambda: dice.of(f"np.sqrt(np.abs({a()}))", f"(-{a()})", f"np.floor({a()})", f"abs({a()})")),
            (0.5, lambda: f"({a()} + np.cumsum({self.mask(span)}) % 2)"),
            (0.5, lambda: f"{a()}.copy()"),
        )
