"""A random program as it grows. Each statement runs on NumPy at once, which tells what it gives."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from frit._base import dtypes
from frit._base.types import DType, NumpyArray, Shape
from frit._fuzz import arrays, numpy_reference
from frit._fuzz.case import Argument, Statement, literal, spelled
from frit._fuzz.dice import Dice
from frit._fuzz.intervals import is_float

_DTYPES = sorted(dtypes.ALL, key=str)
_FLOATS = sorted(dtypes.FLOATS, key=str)
_INTEGERS = sorted(dtypes.INTEGERS, key=str)
_NUMBERS = (0.0, -0.0, 1.0, -1.0, 2.0, 0.5, -0.5, 3.0, 4.0, -2.0, 0.1, -1.7, 1e-3, 100.0, math.inf, math.nan)
_WHOLE_NUMBERS = (0, 1, 1, 2, 3, 4, 5, 7, 8, 10, 31, 64, 127, -1, -2, -7, -128)


class Rejected(Exception):
    """A step that NumPy refuses, or that leads nowhere."""


@dataclasses.dataclass(frozen=True)
class Style:
    """What holds for a whole program."""

    rank: int
    elements: int
    contents: Sequence[str]
    #: It is to be differentiated, so it may not write to its arguments.
    is_pure: bool
    #: Its floats are all float64, for finite differences.
    is_precise: bool
    #: The device has no float64.
    is_narrow: bool = False


class Builder:
    def __init__(self, dice: Dice, style: Style) -> None:
        self.dice, self.style = dice, style
        self.arguments: list[Argument] = []
        self.statements: list[Statement] = []
        #: The values that later steps may use.
        self.pool: list[str] = []
        self._values = numpy_reference.numpy_globals()

    def __getitem__(self, name: str) -> NumpyArray:
        value: NumpyArray = self._values[name]
        return value

    def let(self, expression: str) -> str:
        try:
            value = eval(expression, self._values)
        except (TypeError, ValueError, IndexError, OverflowError) as error:
            raise Rejected(expression) from error
        if value.ndim > max(self.style.rank, 2) + 1 or value.size > self.style.elements:
            raise Rejected(expression)
        if self.style.is_narrow and value.dtype == dtypes.float64:
            raise Rejected(expression)
        name = f"v{len(self.statements)}"
        self._values[name] = value
        self.statements.append(Statement(name, expression))
        return name

    def write(self, statement: str) -> None:
        try:
            exec(statement, self._values)
        except (TypeError, ValueError, IndexError, OverflowError) as error:
            raise Rejected(statement) from error
        self.statements.append(Statement(None, statement))

    def float_dtype(self) -> DType:
        if self.style.is_precise:
            return dtypes.float64
        dtype = dtypes.float32 if self.dice.one_in(3) else self.dice.choice(_FLOATS)
        return dtypes.float32 if self.style.is_narrow and dtype == dtypes.float64 else dtype

    def integer_dtype(self) -> DType:
        return self.dice.choice(_INTEGERS)

    def dtype(self) -> DType:
        dtype = self.dice.choice(_DTYPES)
        return self.float_dtype() if dtype in _FLOATS or self.dice.one_in(3) else dtype

    def _layout(self, rank: int) -> dict[str, Any]:
        dice, layout = self.dice, dict[str, Any]()
        if rank > 1 and dice.one_in(4):
            layout["order"] = dice.permutation(rank)
        if rank > 0 and dice.one_in(4):
            layout["steps"] = tuple(dice.of(1, 1, 1, 2, -1, -1, -2, 3, 0) for _ in range(rank))
        if dice.one_in(8):
            layout["offset"] = dice.of(1, 3)
        return layout

    def argument(self, shape: Shape, dtype: DType, contents: str | None = None) -> str:
        if math.prod(shape) > self.style.elements:
            raise Rejected(shape)
        contents, seed = contents or self.dice.choice(self.style.contents), self.dice.randrange(1000)
        name, values = f"x{len(self.arguments)}", arrays.sample(dtype, shape, contents, seed)
        origin = f'sample({spelled(dtype)}, {shape}, "{contents}", {seed})'
        self.arguments.append(Argument(name, values, origin, self._layout(len(shape))))
        self._values[name] = self.arguments[-1].array()
        return name

    def cast(self, x: str, dtype: DType) -> str:
        return x if self[x].dtype == dtype else self.let(f"np.astype({x}, {spelled(dtype)})")

    def floats(self, x: str) -> str:
        return x if is_float(self[x]) else self.cast(x, self.float_dtype())

    def axis(self, x: str) -> int:
        if self[x].ndim == 0:
            raise Rejected(x)
        return self.dice.randrange(self[x].ndim)

    def axes(self, x: str) -> int | Shape | None:
        dice, rank = self.dice, self[x].ndim
        if rank == 0 or dice.one_in(8):
            return None
        if rank > 1 and dice.one_in(3):
            return dice.permutation(rank)[: dice.randrange(1, rank + 1)]
        return dice.of(-1, self.axis(x), self.axis(x))

    def number(self, dtype: DType) -> str:
        """A number, as source text, that does not promote an array of this dtype."""
        if dtype == dtypes.bool_:
            return self.dice.of("True", "False")
        if dtype not in _FLOATS:
            whole = self.dice.choice(_WHOLE_NUMBERS)
            return str(whole if dtype in dtypes.SIGNED else abs(whole))
        text = literal(self.dice.choice(_NUMBERS if "wild" in self.style.contents else _NUMBERS[:-2]))
        # ml_dtypes does not take Python's floats for weak.
        return f"frit.bfloat16.type({text})" if dtypes.is_bfloat16(dtype) else text

    def partner(self, shape: Shape, dtype: DType, *, stretches: bool = True) -> str:
        """An earlier value, a count or a new argument that has the shape, or can be broadcast to it."""
        dice = self.dice

        def fits(name: str) -> bool:
            own = self[name].shape
            ends = zip(reversed(own), reversed(shape), strict=False)
            return own == shape or (
                stretches and len(own) <= len(shape) and all(a in (1, b) for a, b in ends)
            )

        earlier = list(filter(fits, self.pool))
        if earlier and dice.one_in(2):
            return self.cast(dice.choice(earlier), dtype)
        if stretches and shape and dice.one_in(8):
            axis = dice.randrange(len(shape))
            return self.cast(
                self.let(f"frit.arange({shape[axis]})[:{', None' * (len(shape) - axis - 1)}]"), dtype
            )
        if stretches:
            shape = shape[dice.randrange(len(shape) + 1) :] if dice.one_in(4) else shape
            shape = tuple(1 if dice.one_in(5) else extent for extent in shape)
        return self.argument(shape, dtype)

    def operand(self, x: str, *, may_promote: bool = True) -> str:
        """A number or a partner for `x`."""
        dtype = self[x].dtype
        if self.dice.one_in(4):
            return self.number(dtype)
        other = self.dtype() if may_promote and self.dice.one_in(8) else dtype
        return self.partner(self[x].shape, dtype if dtypes.bfloat16() in (dtype, other) else other)

    def indices(self, x: str, axis: int, shape: Shape) -> str:
        """Indices of this shape that are in range along that axis of `x`."""
        if self[x].shape[axis] == 0:
            raise Rejected(x)
        dtype = self.dice.of(dtypes.int32, dtypes.int64)
        numbers, extent = self.partner(shape, dtype, stretches=False), f"{x}.shape[{axis}]"
        return self.let(self.dice.of(f"{numbers} % {extent}", f"{numbers} * 37 % (2 * {extent}) - {extent}"))

    def key(self) -> str:
        key = self.argument((2,), np.dtype(np.uint32), "wild")
        return self.let(f"frit.random.split({key}, 3)[1]") if self.dice.one_in(6) else key
