"""Writes small programs that read and change outside state, each with a history of calls and mutations.

Each program draws on a few places and a few families of statements, so that its reads, its writes and the
mutations between its calls meet often.
"""

from __future__ import annotations

import dataclasses
import random
import re
import textwrap

from random_grammar import EXPRESSIONS, MUTATIONS, PLACES, STATEMENTS

_GLOBALS = (
    "A, B, F, G, N, D, L, S, BASE, rng, obj, other, slots, record, pair, stream, flag, mode, ticks, "
    "first, second"
)
_MAIN = "x, y, box, items, table, k=1, *, rate=0.5"
_HELPER = "box, x, k=1, *, rate=0.5"
#: The families that call generated functions. Those functions do without them, so that nothing recurses.
_CALLING = ("helpers", "callbacks", "nested")
_MAX_DEPTH = 2


@dataclasses.dataclass
class Call:
    #: The statements that run before the call.
    mutations: list[str]
    arguments: str


@dataclasses.dataclass
class Program:
    #: It follows `random_grammar.PRELUDE`, expects a global `jit`, and defines `main`.
    source: str
    calls: list[Call]

    def __str__(self) -> str:
        history = [line for call in self.calls for line in (*call.mutations, f"main({call.arguments})")]
        return "\n".join([self.source, *history])


class _Writer:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.rules = EXPRESSIONS | STATEMENTS | MUTATIONS
        for name, places in PLACES.items():
            count = self.random.randint(2, 4) if name == "vec_place" else self.random.randint(1, 2)
            self.rules[name] = self.random.sample(places.split(), count)
        self.families = ["arithmetic", *self.random.sample(list(STATEMENTS), self.random.randint(2, 5))]
        self.allowed = self.families

    def expand(self, template: str, depth: int = 0, nesting: int = 0) -> str:
        """`depth` counts the expressions around the template, and `nesting` the statements."""

        def replace(match: re.Match[str]) -> str:
            indent, name = match.groups()
            if name == "body":
                return textwrap.indent(self.block(self.random.randint(1, 2), nesting + 1), indent)
            is_recursive = f"{name}_leaf" in self.rules
            rule = f"{name}_leaf" if is_recursive and depth >= _MAX_DEPTH else name
            text = self.expand(self.random.choice(self.rules[rule]), depth + is_recursive, nesting)
            return textwrap.indent(text, indent)

        return re.sub(r"( *)\$([a-z_]+)", replace, template)

    def block(self, count: int, nesting: int = 0) -> str:
        lines: list[str] = []
        while len(lines) < count:
            template = self.random.choice(self.rules[self.random.choice(self.allowed)])
            if nesting < _MAX_DEPTH or "$body" not in template:
                lines.append(self.expand(template, self.random.randint(0, 1), nesting))
        return "\n".join(lines)

    def function(self, name: str, parameters: str, body: str) -> str:
        shared = _GLOBALS if parameters == _MAIN else f"{_GLOBALS}, y, items, table"
        start = self.expand("a, b, s, i = x + $digit, $vec_place, rate, k")
        text = f"global {shared}\nnonlocal cell_v, cell_f, cell_n\n{start}\n{body}"
        return f"def {name}({parameters}):\n{textwrap.indent(text, '    ')}\n"

    def source(self) -> str:
        main = f"{self.block(self.random.randint(2, 6))}\nreturn {self.expand('$result', 1)}"
        functions = [self.function("function", _MAIN, main)]
        self.allowed = [family for family in self.families if family not in _CALLING]
        functions.append(self.function("spare", _MAIN, self.expand("$body\nreturn $result", 1, 1)))
        for name, body in {
            "first": "$body\nreturn $vec",
            "second": "$body\nreturn $vec",
            "hook": "$meddle\n$body\nreturn $vec",
            # Called from plain code, a jitted function without an effect may drop its writes when it raises,
            # and one that returns a view gives a copy.
            "inner": "ticks += 1\n$body\nreturn $vec + 1",
        }.items():
            functions.append(self.function(name, _HELPER, self.expand(body, 1, 1)))
        return (
            "def make(cell_v, cell_f, cell_n):\n"
            "    global function, spare, first, second, hook, inner\n"
            f"{textwrap.indent(''.join(functions), '    ')}"
            "make(cell_v.cell_contents, 1.5, 0)\n"
            "cell_f, cell_n, cell_v = function.__closure__\n"
            "main, inner, hook, slope = jit(function), jit(inner), foreign(hook), grad(loss)\n"
        )

    def between_calls(self, template: str) -> str:
        return re.sub(r"\bcell_\w\b", r"\g<0>.cell_contents", self.expand(template))

    def calls(self) -> list[Call]:
        """Most calls are written like the one before, so that what it recorded is replayed."""
        calls, arguments = [], ""
        for _ in range(self.random.randint(4, 8)):
            if not arguments or self.random.random() < 0.3:
                arguments = self.between_calls("$argument, $argument, $owner, $list, $dict, $options")
            count = self.random.choice((0, 1, 1, 2, 3))
            calls.append(Call([self.between_calls("$mutation") for _ in range(count)], arguments))
        return calls


def generate(seed: int) -> Program:
    writer = _Writer(seed)
    return Program(writer.source(), writer.calls())
