"""How the interpreter's numbers and arrays enter a routine: as constants, or as its arguments."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from frit._base import checks, dtypes
from frit._recording import data, values
from frit._recording.bytecode import NULL
from frit._recording.machine import Machine
from frit._recording.values import MISSING, Ref
from frit._routines.ir import INDEX, Place, Value
from frit._routines.merging import Other
from frit._routines.values import Builder, Kind, Native, NativeArray, Root, Scalar, View
from frit._routines.variants import Parameter
from frit._routines.writer import Unsupported
from frit._tracing.tracers import Local, Role, Tracer

#: An int up to this size is likely to be an axis or an offset, and an extent a count of coordinates.
_SMALL_INT, _SMALL_EXTENT = 16, 8
#: Each item of a list or a tuple from outside costs a step.
_MOST_ITEMS = 64


class OnDevice(Unsupported):
    pass


def _as_table(items: list[Any]) -> Any:
    """An array of the items, if they are all Python's ints or all its floats."""
    kinds = set(map(type, items))
    try:
        return np.array(items, kinds.pop()) if kinds in ({int}, {float}) else None
    except OverflowError:
        return None


class Arguments:
    def __init__(self, m: Machine, w: Builder) -> None:
        self._m, self._w = m, w
        #: The interpreter's value for each parameter.
        self.sources: list[Any] = []
        self.parameters: list[Parameter] = []
        self._known: dict[Hashable, Any] = {}

    def _words(self, source: Any, dtype: Any, rank: int | None) -> Parameter:
        routine = self._w.routine
        owner = 0 if rank is None else 1 if self._w.may_overlap else 1 << 2 * len(self.parameters)
        self.sources.append(source)
        self.parameters.append(Parameter(dtype, rank, routine.num_arguments, owner))
        routine.num_arguments += 1 + 2 * (rank or 0)
        return self.parameters[-1]

    def _number(self, key: Hashable, source: Any, kind: type, size: Any = None) -> Scalar:
        if not (kind in (int, float) or dtypes.is_scalar_type(kind)) or Kind.of(kind).dtype not in dtypes.ALL:
            raise Unsupported(f"it computes with a {kind.__name__}")
        if key not in self._known:
            parameter = self._words(source, Kind.of(kind).dtype, None)
            self._known[key] = Scalar(
                Kind.of(kind), Value("argument", parameter.dtype, (), parameter.word), size=size
            )
        return self._known[key]  # type: ignore[no-any-return]

    def _array(self, x: Local) -> Any:
        m, w = self._m, self._w
        m.segment.recheck(x)
        home = x._window.storage.home if type(x) is Tracer else None
        if m.segment.placement.device != checks.CPU or (
            home and home.layout and home.layout.device != checks.CPU
        ):
            raise OnDevice
        if x._held.is_swapped or (home and home.layout and home.layout.is_irregular):
            raise Unsupported("an array is byte-swapped or misaligned")
        if type(x) is Tracer and x._role in (Role.SCALAR, Role.PYTHON_FLOAT):
            return self._number(id(x), x, float if x._role is Role.PYTHON_FLOAT else x.dtype.type)
        if id(x) not in self._known:
            parameter = self._words(x, x.dtype, x.ndim)
            words = [Value("argument", INDEX, (), parameter.word + 1 + i) for i in range(2 * x.ndim)]
            shape = (
                w.constant(n) if type(n) is int and n <= _SMALL_EXTENT else word
                for n, word in zip(x.shape, words, strict=False)
            )
            base, zero = Value("argument", None, (), parameter.word), w.constant(0)
            root = Root(
                base,
                zero,
                tuple(words[x.ndim :]),
                zero,
                Place(parameter.owner, ~parameter.word, w.may_overlap),
            )
            self._known[id(x)] = w.whole(x.dtype, tuple(shape), x.shape, root)
        return self._known[id(x)]

    def _is_literal(self, number: int) -> bool:
        return abs(number) <= _SMALL_INT or any(
            type(each) is int and each == number
            for frame in self._m.frames
            for each in frame.function.code.co_consts
        )

    def native(self, value: Any, *, is_divisor: bool = False) -> Any:
        """A number or an array as the routine has it, and any other value as the interpreter sees it.

        An int that the function has not spelled out is likely to be a count, so it is not compiled in.
        """
        x = self._m.see(value)
        if isinstance(x, Local):
            return self._array(x)
        if type(x) is Ref and self._m.is_number(x):
            key = ("length", x.length.identity) if x.length is not None else id(x)
            return self._number(key, x, x.kind, x.length)
        if type(x) is int and not (is_divisor or self._is_literal(x)):
            return self._number(("int", x), self._w.scalar(x).value.known, int, x)
        return (
            self._w.scalar(x)
            if type(x) in (bool, int, float) or (isinstance(x, np.generic) and x.dtype in dtypes.ALL)
            else x
        )

    def _items(self, sequence: Any) -> list[Any]:
        if type(sequence) is Ref and self._m.index(self._m.apply(len, sequence)) > _MOST_ITEMS:
            raise Unsupported("it takes a long list for an array")
        return data.items_of(self._m, sequence)

    def deep(self, value: Any) -> Any:
        """As `native`, within lists, tuples and slices too."""
        x = self.native(value)
        if type(x) is slice:
            return slice(*map(self.deep, (x.start, x.stop, x.step)))
        if not isinstance(x, Native) and (kind := self._m.type_of(x)) in (list, tuple):
            return kind(map(self.deep, self._items(x)))
        return x

    def mergeable(self, value: Any) -> Any:
        """What `Merger` needs of a variable."""
        x = MISSING if value is NULL else self.native(value)
        if type(x) is Ref and x.kind is tuple:
            return tuple(self._items(x))
        if isinstance(x, Scalar | NativeArray | tuple):
            return x
        if not (values.is_constant(x) or values.is_atom(x)):
            raise Unsupported(f"a variable holds a {self._m.type_of(x).__name__} that changes with the trip")
        return Other(x)

    def table(self, sequence: Any) -> View | None:
        """A list or a tuple of Python's numbers, as an array. None if it holds anything else."""
        m = self._m
        if id(sequence) not in self._known or type(sequence) is not Ref:
            if type(sequence) is Ref and m.memory.changes(sequence):
                return None
            items = None if type(sequence) is Ref else list(map(m.see, sequence))
            if items is not None and not all(type(item) in (int, float) for item in items):
                return None
            array = m.see(
                m.compute(
                    _as_table, sequence.register if items is None else tuple(items), like=Ref.fixed(None)
                )
            )
            self._known[id(sequence)] = sequence, self._array(array) if array is not None else None
        return self._known[id(sequence)][1]  # type: ignore[no-any-return]
