"""A random program with its arguments and calls, as the text of a Python script."""

from __future__ import annotations

import dataclasses
import re
import textwrap
from collections.abc import Callable, Iterable
from typing import Any

from frit._base import checks

#: The parameters of `arguments` after `place`: a seed, two lengths and a number of trips.
Call = tuple[int, int, int, int]

_IMPORTS = "import math\nimport zlib\n\nimport numpy as np\n"


@dataclasses.dataclass(frozen=True)
class Statement:
    """A line, or the head of a block if it ends with a colon."""

    text: str
    body: tuple[Statement, ...] = ()
    #: The `elif`, `else` and `except` blocks that follow.
    clauses: tuple[Statement, ...] = ()

    def __str__(self) -> str:
        if not self.text.endswith(":"):
            return self.text
        return source([f"{self.text}\n{textwrap.indent(source(self.body) or 'pass', '    ')}", *self.clauses])


Block = tuple[Statement, ...]


def source(statements: Iterable[Statement | str]) -> str:
    return "\n".join(map(str, statements))


def lines(*texts: str) -> Block:
    return tuple(map(Statement, texts))


def words(text: str) -> set[str]:
    """The names and keywords in some code, without the attributes."""
    return set(re.findall(r'(?<![\w."])\w+', text))


@dataclasses.dataclass(frozen=True)
class Program:
    helpers: Block
    body: Block
    results: tuple[str, ...]
    #: An expression for each argument that the body may use. It may name earlier ones.
    arguments: dict[str, str]
    calls: tuple[Call, ...]
    device: str = checks.CPU
    threads: int = 1

    def definitions(self) -> str:
        """The function `f`, its helpers, and `arguments`, which makes those that `f` uses."""
        body = (*self.body, Statement(f"return [{', '.join(self.results)}]"))
        needed = words(source(body))
        parameters = ", ".join(name for name in self.arguments if name in needed)
        made: list[str] = []
        for name, text in reversed(self.arguments.items()):
            if name in needed:
                needed |= words(text)
                made[:0] = [f"{name} = {text}"] if name != text else []
        maker = lines("rng = np.random.default_rng(seed)", *made, f"return [{parameters}]")
        functions = [
            *self.helpers,
            Statement(f"def f({parameters}):", body),
            Statement("def arguments(place, seed, n, m, t):", maker),
        ]
        return "\n\n".join(map(str, functions))

    def functions(self) -> tuple[Callable[..., Any], Callable[..., list[Any]]]:
        """`f` and `arguments`."""
        names: dict[str, Any] = {}
        exec(_IMPORTS + self.definitions(), names)
        return names["f"], names["arguments"]

    def script(self) -> str:
        """A script that reproduces the program: it raises an error for as long as the program fails."""
        options = "" if self.device == checks.CPU else f", device={self.device!r}"
        options += "" if self.threads == 1 else f", threads={self.threads}"
        return (
            f"{_IMPORTS}from frit._fuzz import verify_program\n\n{self.definitions()}\n\n"
            f"verify_program(f, arguments, {list(self.calls)}{options})\n"
        )
