"""A random program with its arguments and options, as the text of a Python script."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from frit._base import dtypes
from frit._base.types import DType, NumpyArray
from frit._fuzz import arrays
from frit._fuzz.setups import Setup

#: Arguments are x0, x1 and so on, and other values v0, v1.
NAME = re.compile(r"\b[xv]\d+\b")
#: An array of no more elements is written out.
LITERAL_ELEMENTS = 40
#: A program uses only these public names, as a user's would.
_IMPORTS = "import numpy as np\nimport frit\n"


def spelled(dtype: DType) -> str:
    return "frit.bfloat16" if dtypes.is_bfloat16(dtype) else f"np.{dtype}"


def literal(values: Any) -> str:
    return re.sub(r"nan|inf", r"np.\g<0>", repr(np.asarray(values).tolist()))


@dataclasses.dataclass(frozen=True)
class Argument:
    name: str
    values: NumpyArray
    #: An expression for an array whose corner the values are.
    origin: str
    #: The keywords of `laid_out`.
    layout: dict[str, Any]
    is_cut: bool = False

    def array(self) -> NumpyArray:
        return arrays.laid_out(self.values, **self.layout)

    def source(self) -> str:
        x = self.values
        if x.size == 0:
            text = f"np.zeros({x.shape}, {spelled(x.dtype)})"
        elif x.size <= LITERAL_ELEMENTS:
            text = f"np.array({literal(x)}, {spelled(x.dtype)})"
        else:
            text = self.origin + (f"[{', '.join(f':{n}' for n in x.shape)}].copy()" if self.is_cut else "")
        options = "".join(f", {key}={value}" for key, value in self.layout.items())
        return f"laid_out({text}{options})" if options else text


@dataclasses.dataclass(frozen=True)
class Statement:
    #: The value that it defines. A write defines none.
    name: str | None
    text: str

    def __str__(self) -> str:
        return self.text if self.name is None else f"{self.name} = {self.text}"


@dataclasses.dataclass(frozen=True)
class Case:
    arguments: tuple[Argument, ...]
    statements: tuple[Statement, ...]
    results: tuple[str, ...]
    setup: Setup = dataclasses.field(default_factory=Setup)

    def pruned(self) -> Case:
        """The case without the statements and arguments that no result or write needs."""
        needed, kept = set(self.results), []
        for statement in reversed(self.statements):
            if statement.name is None or statement.name in needed:
                needed.update(NAME.findall(statement.text))
                kept.append(statement)
        arguments = tuple(argument for argument in self.arguments if argument.name in needed)
        return dataclasses.replace(self, arguments=arguments, statements=tuple(reversed(kept)))

    def _parameters(self) -> str:
        return ", ".join(argument.name for argument in self.arguments)

    def definition(self) -> str:
        lines = [*map(str, self.statements), f"return [{', '.join(self.results)}]"]
        return "\n    ".join([f"def f({self._parameters()}):", *lines])

    def function(self) -> Callable[..., Any]:
        names: dict[str, Any] = {}
        exec(_IMPORTS + self.definition(), names)
        function: Callable[..., Any] = names["f"]
        return function

    def arrays(self) -> list[NumpyArray]:
        return [argument.array() for argument in self.arguments]

    def script(self) -> str:
        """A script that reproduces the case: it raises an error for as long as the case fails."""
        values = "".join(f"{argument.name} = {argument.source()}\n" for argument in self.arguments)
        helpers = [name for name in ("laid_out", "sample") if f"{name}(" in values]
        imported = ", ".join(["Setup", *helpers, "verify"])
        return (
            f"{_IMPORTS}from frit._fuzz import {imported}\n\n"
            f"{self.definition()}\n\n{values}verify(f, [{self._parameters()}], {self.setup})\n"
        )
