"""What the code at one place in a random program may use."""

import dataclasses
from typing import Literal, NamedTuple

#: What the elements of an array are. Each write keeps this true, so deleting a statement does too.
#: "real": any floats. "whole": small whole numbers, whose sums are exact in any order.
#: "index": integers from 0 to below `n`. "count": any integers.
Contents = Literal["real", "whole", "index", "count"]

#: The length of the large vectors, and the extents of the large matrix.
LARGE = ("size", "rows", "columns")
#: The most loops that lie around a statement.
DEEPEST = 3


class Vector(NamedTuple):
    name: str
    length: str
    contents: Contents


class Matrix(NamedTuple):
    name: str
    rows: str
    columns: str
    contents: Contents


class Counter(NamedTuple):
    """An integer that only its loop assigns. Unless `length` is empty, it is from 0 to below that."""

    name: str
    length: str = ""


@dataclasses.dataclass(frozen=True)
class Names:
    vectors: tuple[Vector, ...]
    matrices: tuple[Matrix, ...] = ()
    #: Variables that statements assign. A real may hold an integer too, until a float is added to it.
    integers: tuple[str, ...] = ()
    reals: tuple[str, ...] = ()
    #: Numbers that are only read.
    counters: tuple[Counter, ...] = ()
    constants: tuple[str, ...] = ()
    #: Functions of a real vector, a real and an integer, which return a real.
    helpers: tuple[str, ...] = ()
    #: How many loops, and how many blocks of any kind, lie around this place.
    loops: int = 0
    blocks: int = 0
    can_break: bool = False
    #: In the body of a loop whose trips are independent, no statement writes an array or returns.
    is_pure: bool = False
    is_helper: bool = False

    def lengths(self) -> list[str]:
        """Those along which a statement may work. Inner loops leave large arrays alone, to stay quick."""
        found = [each.length for each in self.vectors]
        found += [extent for each in self.matrices for extent in (each.rows, each.columns)]
        return [length for length in found if length not in LARGE or self.loops <= 1]
