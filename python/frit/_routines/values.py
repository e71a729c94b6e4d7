"""What the user's variables hold while a routine is written, and the builder that owns its temporaries."""

from __future__ import annotations

import builtins
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from frit._base.types import DType
from frit._routines import ir
from frit._routines.ir import BOOL, DOUBLE, INDEX, Block, Place, Value
from frit._routines.writer import Unsupported, Writer

Indices: TypeAlias = tuple[Value, ...]
#: Twice this many bytes still fit an int64, and no machine has them.
_MOST_BYTES = 2**56


class Kind(NamedTuple):
    """The type of a number: one of NumPy's, or Python's own bool, int or float."""

    dtype: DType
    is_python: bool = False
    #: Whether NumPy would give an array without axes. That differs only in that it can be written into.
    is_array: bool = False

    @staticmethod
    def of(kind: builtins.type) -> Kind:
        return Kind(np.dtype(kind), kind in (bool, int, float))

    @property
    def type(self) -> builtins.type:
        return type(self.dtype.type(0).item()) if self.is_python else self.dtype.type

    @property
    def promoted(self) -> Any:
        """What it counts as in `dtypes.promote`, where Python's ints and floats are weak."""
        return self.type if self.is_python and self.dtype != BOOL else self.dtype

    def read(self, word: int) -> Any:
        """The number whose bits are the low ones of a word."""
        if self.dtype == INDEX:
            return word if self.is_python else np.int64(word)
        number = np.array([word]).view(self.dtype)[0]
        return number.item() if self.is_python else number


PYTHON_BOOL, PYTHON_INT, PYTHON_FLOAT = Kind(BOOL, True), Kind(INDEX, True), Kind(DOUBLE, True)


class Native:
    """A value that exists only while the routine runs."""

    __slots__ = ()

    @property
    def type(self) -> builtins.type:
        """What it would be in the plain function."""
        raise Unsupported("it needs the type of a value, and that depends on the way taken")


@dataclasses.dataclass(eq=False, slots=True)
class Scalar(Native):
    kind: Kind
    value: Value
    #: The same number in other dtypes, where that is at hand.
    casts: dict[DType, Value] | None = None
    #: For an int that is the same in every trip, the int or the length that it is.
    size: Any = None

    @property
    def type(self) -> builtins.type:
        return self.kind.type


@dataclasses.dataclass(eq=False, slots=True)
class Either(Native):
    """A value whose type depends on the way taken, as `total` does in `total = 0; for v in x: total += v`."""

    #: Exactly one of the conditions holds.
    options: list[tuple[Value, Any]]


class Root(NamedTuple):
    """Strided memory. Offsets and strides count elements."""

    base: Value
    offset: Value
    strides: Indices
    #: How many elements a temporary has, and 0 for an argument.
    size: Value
    place: Place


class NativeArray(Native):
    __slots__ = ()
    dtype: DType
    shape: Indices
    #: For each axis an int or a length that its extent stays below, or None if that changes with the trip.
    bounds: tuple[Any, ...]

    @property
    def type(self) -> builtins.type:
        return np.ndarray


@dataclasses.dataclass(eq=False, slots=True)
class View(NativeArray):
    dtype: DType
    shape: Indices
    bounds: tuple[Any, ...]
    root: Root
    #: Where the first element lies along each axis of the root.
    starts: Indices
    #: For each of its own axes, the root's along which it runs, if any, and its step there.
    axes: tuple[tuple[int | None, Value], ...]


@dataclasses.dataclass(eq=False, slots=True)
class Deferred(NativeArray):
    """A new array whose elements are computed where they are used, so that a statement becomes one loop."""

    dtype: DType
    shape: Indices
    bounds: tuple[Any, ...]
    element: Callable[[Indices], Value]
    #: What it reads, and whether each element comes from the same indices there.
    reads: list[tuple[View, bool]]
    #: Once it has had to be given memory.
    view: View | None = None


class Builder(Writer):
    def __init__(
        self, note_size: Callable[[Sequence[Any]], None], *, may_overlap: bool, is_differentiated: bool
    ) -> None:
        """`note_size` learns the bounds of each loop nest that an array op takes."""
        super().__init__()
        self.note_size, self.may_overlap, self.is_differentiated = note_size, may_overlap, is_differentiated
        #: The deferred arrays that nothing has used yet.
        self.deferred: list[Deferred] = []
        #: The arrays that the open loops carry from trip to trip.
        self.carried: list[Root] = []
        self.num_temporaries = 0

    def scalar(self, number: Any) -> Scalar:
        kind = Kind.of(type(number))
        if kind == PYTHON_INT and not ir.LEAST <= number <= ir.MOST:
            raise Unsupported("it has an int of more than 64 bits")
        value = self.constant(number if kind.is_python else number.item(), kind.dtype)
        return Scalar(kind, value, size=number if kind == PYTHON_INT else None)

    def converted(self, x: Scalar, dtype: DType) -> Value:
        known = x.casts and x.casts.get(dtype)
        return known or self.cast(x.value, dtype)

    def whole(self, dtype: DType, shape: Indices, bounds: tuple[Any, ...], root: Root) -> View:
        zero, one = self.constant(0), self.constant(1)
        return View(
            dtype, shape, bounds, root, (zero,) * len(shape), tuple((i, one) for i in range(len(shape)))
        )

    def temporary(self, dtype: DType, shape: Indices, bounds: tuple[Any, ...]) -> View:
        """Temporaries have the odd owners, and arguments the even ones."""
        owner, self.num_temporaries = 2 << 2 * self.num_temporaries, self.num_temporaries + 1
        size = self.product(shape, op="checked")
        self.fail_if(self.below(self.constant(_MOST_BYTES // dtype.itemsize), size))
        taken = [root.base for root in self.carried if root.place.owners & owner]
        num_bytes = self.multiply(size, self.constant(dtype.itemsize))
        base = self.emit("allocate", None, num_bytes, *taken, detail=Block(owner, dtype))
        strides = tuple(self.product(shape[axis + 1 :]) for axis in range(len(shape)))
        return self.whole(
            dtype, shape, bounds, Root(base, self.constant(0), strides, size, Place(owner, base.serial))
        )

    def _located(self, view: View, indices: Indices) -> tuple[Value, list[Value]]:
        places, offset = list(view.starts), view.root.offset
        for (axis, step), index in zip(view.axes, indices, strict=True):
            if axis is not None:
                places[axis] = self.add(places[axis], self.multiply(step, index))
        for place, stride in zip(places, view.root.strides, strict=True):
            offset = self.add(offset, self.multiply(place, stride))
        return offset, places

    def geometry(self, view: View) -> tuple[Value, Indices]:
        """The offset of the first element, and the strides."""
        zero = self.constant(0)
        strides = (
            zero if axis is None else self.multiply(step, view.root.strides[axis]) for axis, step in view.axes
        )
        return self._located(view, (zero,) * len(view.axes))[0], tuple(strides)

    def load(self, view: View, indices: Indices) -> Value:
        offset, places = self._located(view, indices)
        return self.emit("load", view.dtype, view.root.base, offset, *places, detail=view.root.place)

    def store(self, view: View, indices: Indices, value: Value) -> None:
        offset, places = self._located(view, indices)
        self.emit("store", None, view.root.base, offset, value, *places, detail=view.root.place)

    def for_each(self, shape: Indices, body: Callable[[Indices], None], outer: Indices = ()) -> None:
        """Writes a loop nest over the shape, in row-major order."""
        if not shape:
            body(outer)
        elif shape[0].known == 1:
            self.for_each(shape[1:], body, (*outer, self.constant(0)))
        else:
            with self.loop(shape[0]) as index:
                self.for_each(shape[1:], body, (*outer, index))

    def dtype_of(self, element: Callable[[Indices], Value], rank: int) -> DType:
        with self.within([], self.scope):
            dtype = element((self.emit("loop", INDEX),) * rank).dtype
        assert dtype is not None
        return dtype

    def defer(self, x: Deferred) -> Deferred:
        self.note_size(x.bounds)
        self.deferred.append(x)
        return x

    def take(self, x: NativeArray) -> Deferred:
        """The elements of an operand. They must be read before the next store, and before the next jump."""
        view = x if type(x) is View else x.view  # type: ignore[attr-defined]
        if view is not None:
            return Deferred(x.dtype, x.shape, x.bounds, functools.partial(self.load, view), [(view, True)])
        if not any(x is each for each in self.deferred):
            raise Unsupported("it uses an array twice within a generator")
        self.deferred = [each for each in self.deferred if each is not x]
        return x  # type: ignore[return-value]

    def in_memory(self, x: NativeArray) -> View:
        if isinstance(x, Deferred) and x.view is None:
            x.view = self.copy(self.take(x))
        return x if isinstance(x, View) else x.view  # type: ignore[attr-defined]

    def copy(self, taken: Deferred) -> View:
        view = self.temporary(taken.dtype, taken.shape, taken.bounds)
        self.for_each(view.shape, lambda indices: self.store(view, indices, taken.element(indices)))
        return view

    def settle(self) -> None:
        """Gives memory to every deferred array."""
        while self.deferred:
            self.in_memory(self.deferred[0])
