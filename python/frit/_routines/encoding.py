"""Turns a variant into the instructions of src/loop/routine.h, in which loops are labels and jumps."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from frit._base.types import DType
from frit._core import RoutineOp
from frit._routines import ir
from frit._routines.ir import BOOL, INDEX, Value
from frit._routines.specialising import SHORT

Encoded: TypeAlias = list[list[tuple[RoutineOp, DType | None, Sequence[int], int, str]]]

_OPS = dict(RoutineOp.__members__)
#: A larger temporary comes from the pool.
_MOST_STACK_BYTES = 1024
#: LLVM vectorises no loop that has one of these.
_SCALAR_OPS = frozenset({"check", "wrap", "library", "loop", "allocate", "record", "remember", "draw"})
#: A call of the C library may take a microsecond, so a trip with one counts as this many.
_TRIPS_PER_CALL = 4


def _bits(value: Value) -> int:
    if value.dtype is None or value.is_index:
        return int(value.detail)
    element = np.array(value.detail, value.dtype)
    return int(
        element.view(f"i{element.itemsize}")
        if element.itemsize == 8
        else element.view(f"u{element.itemsize}")
    )


class _Module:
    """What the functions of one routine share."""

    def __init__(self, code: list[Value], num_arguments: int, returned: int) -> None:
        self.functions: Encoded = []
        self.num_arguments, self.returned = num_arguments, returned
        self.numbers = itertools.count()
        owners = 0
        for value in ir.walk(code):
            owners |= value.detail.owners if value.op in ("load", "store") else 0
        self._owners = [bit for bit in range(owners.bit_length()) if owners >> bit & 1]

    def scopes(self, owners: int) -> int:
        """The same set in 63 bits. Owners that have to share a bit only seem to overlap."""
        return sum({1 << place % 63 for place, bit in enumerate(self._owners) if owners >> bit & 1})


class _Function:
    def __init__(self, module: _Module, *, is_entry: bool) -> None:
        self._module, self._is_entry = module, is_entry
        self.number = len(module.functions)
        module.functions.append([])
        self._code = module.functions[-1]
        self._places: dict[Value, int] = {}
        self._labels: dict[Value, int] = {}
        #: The values of the caller that this function reads from its words, in order.
        self.captured: list[Value] = []

    def _emit(self, op: str, dtype: DType | None, *args: int, number: int = 0, name: str = "") -> int:
        self._code.append((_OPS[op], dtype, args, number, name))
        return len(self._code) - 1

    def _index(self, number: int) -> int:
        return self._emit("constant", INDEX, number=number)

    def _place(self, value: Value) -> int:
        if value.op == "constant":
            return self._emit("constant", value.dtype, number=_bits(value))
        if value.op == "variable" and value not in self._places:
            self._places[value] = self._emit("variable", value.dtype)
        return self._places[value]

    def read_words(self, code: list[Value], own: Sequence[Value] = ()) -> None:
        """Starts the function by reading all that the code takes from outside."""
        values = list(ir.walk(code))
        defined = {*own, *values}
        for value in values:
            for arg in (*value.args, *itertools.chain.from_iterable(_apart(value))):
                if arg not in defined and arg not in self._places and arg.op not in ("constant", "variable"):
                    word = arg.detail if self._is_entry else len(self.captured)
                    self._places[arg] = self._emit("argument", arg.dtype, number=word)
                    self.captured.append(arg)

    def sequence(self, code: list[Value]) -> None:
        for value in code:
            args = list(map(self._place, value.args))
            if value.op == "loop":
                self._loop(value, *args)
            elif value.op == "allocate":
                self._places[value] = self._allocated(value, *args)
            else:
                self._places[value] = self._instruction(value, args)

    def _instruction(self, value: Value, args: list[int]) -> int:
        op, detail, dtype = value.op, value.detail, value.dtype
        if op in ("label", "jump"):
            label = value if op == "label" else detail
            detail = self._labels.setdefault(label, next(self._module.numbers))
        elif op in ("load", "store"):
            detail, dtype = (
                self._module.scopes(detail.owners),
                value.args[2].dtype if op == "store" else dtype,
            )
        elif op == "result":
            detail += self._module.num_arguments
        if isinstance(detail, str):
            return self._emit(op, dtype, *args, name=detail)
        return self._emit(op, dtype, *args, number=detail or 0)

    def _allocated(self, value: Value, size: int, *taken: int) -> int:
        """One of `len(taken) + 1` blocks is sure to be free. Each remembers where it last lay."""
        known = value.args[0].known
        is_small = known is not None and known <= _MOST_STACK_BYTES
        is_small = is_small and not value.detail.owner & self._module.returned

        def block() -> int:
            if is_small:
                return self._emit("stack", None, number=max(known, 1))
            return self._emit("reserve", None, size, number=next(self._module.numbers))

        if not taken:
            return block()
        result, done = self._emit("variable", None), next(self._module.numbers)
        for last in [self._emit("variable", None) for _ in range(len(taken) + 1)]:
            following = next(self._module.numbers)
            pointer = self._emit("get", None, last)
            is_used = self._emit("same", BOOL, pointer, self._emit("constant", None))
            is_used = self._emit("apply", BOOL, is_used, name="bitwise_invert")
            for other in taken:
                is_taken = self._emit("same", BOOL, pointer, other)
                self._emit(
                    "jump",
                    None,
                    self._emit("apply", BOOL, is_used, is_taken, name="bitwise_and"),
                    number=following,
                )
            memory = block()
            self._emit("set", None, last, memory)
            self._emit("set", None, result, memory)
            self._emit("jump", None, number=done)
            self._emit("label", None, number=following)
        self._emit("label", None, number=done)
        return self._emit("get", None, result)

    def _counting(self, begin: int, end: int | None, step: int, body: Callable[[int], Any]) -> None:
        counter, top, after = self._emit("variable", INDEX), *itertools.islice(self._module.numbers, 2)
        self._emit("set", None, counter, begin)
        self._emit("label", None, number=top)
        now = self._emit("get", INDEX, counter)
        if end is not None:
            self._emit("jump", None, self._emit("apply", BOOL, end, now, name="less_equal"), number=after)
        body(now)
        self._emit("set", None, counter, self._emit("exact", INDEX, now, self._index(step), name="add"))
        self._emit("jump", None, number=top)
        self._emit("label", None, number=after)

    def trips(self, loop: Value, begin: int, end: int | None) -> None:
        """Looks out for interrupts where that does not keep LLVM from vectorising."""
        body = loop.body or []
        ops = {value.op for value in ir.walk(body)}
        weight = _TRIPS_PER_CALL if "library" in ops else 1

        def trip(counter: int, polls: bool = False) -> None:
            self._places[loop] = counter
            if polls:
                self._emit("poll", None, self._index(weight))
            self.sequence(body)

        def stretch(first: int, last: int) -> None:
            self._emit(
                "poll",
                None,
                self._emit(
                    "apply",
                    INDEX,
                    self._emit("apply", INDEX, last, first, name="subtract"),
                    self._index(0),
                    name="maximum",
                ),
            )
            self._counting(first, last, 1, trip)

        def strip(first: int) -> None:
            assert end is not None
            left = self._emit("exact", INDEX, end, first, name="subtract")
            count = self._emit("apply", INDEX, left, self._index(SHORT), name="minimum")
            stretch(first, self._emit("exact", INDEX, first, count, name="add"))

        if end is not None and loop.detail.is_short:
            known = loop.args[0].known
            self._counting(begin, end, 1, trip) if known is not None and known <= 16 else stretch(begin, end)
        elif end is None or ops & _SCALAR_OPS:
            self._counting(begin, end, 1, lambda counter: trip(counter, polls=True))
        else:
            self._counting(begin, end, SHORT, strip)

    def _loop(self, loop: Value, count: int | None = None) -> None:
        if count is None or loop.detail.apart is None:
            self.trips(loop, self._index(0), count)
            return
        function = _Function(self._module, is_entry=False)
        function.read_words(loop.body or [], [loop])
        if not loop.detail.apart:
            function.trips(loop, function._emit("begin", INDEX), function._emit("end", INDEX))
            self._spread(function, count)
            return
        # If two of the pointers are equal, one task runs all the trips.
        meet = self._emit("constant", BOOL)
        for pair in loop.detail.apart:
            same = self._emit("same", BOOL, *map(self._place, pair))
            meet = self._emit("apply", BOOL, meet, same, name="bitwise_or")
        word = len(function.captured)
        self._emit("hand", None, self._emit("choose", INDEX, meet, count, self._index(1)), number=word)
        per_task = function._emit("argument", INDEX, number=word)
        ends = [function._emit(op, INDEX) for op in ("begin", "end")]
        begin, end = (function._emit("exact", INDEX, each, per_task, name="multiply") for each in ends)
        function.trips(loop, begin, end)
        self._spread(function, self._emit("choose", INDEX, meet, self._index(1), count))

    def _spread(self, function: _Function, count: int) -> None:
        for word, value in enumerate(function.captured):
            self._emit("hand", None, self._place(value), number=word)
        self._emit("spread", None, count, number=function.number)


def _apart(value: Value) -> list[tuple[Value, Value]]:
    return (value.detail.apart or []) if value.op == "loop" else []


def encoded(code: list[Value], num_arguments: int, returned: int) -> Encoded:
    """`returned` are the owners whose memory is still read after the run."""
    module = _Module(code, num_arguments, returned)
    entry = _Function(module, is_entry=True)
    entry.read_words(code)
    entry.sequence(code)
    return module.functions
