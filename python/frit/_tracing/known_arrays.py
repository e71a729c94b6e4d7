"""Arrays that a jitted function makes from constants and lengths alone, such as `np.arange(4) * 2`.

NumPy computes them while the function is recorded, so they can steer a branch or size a result. An ndarray
cannot take a traced value, so a `Known` array wraps it. When one is written into it, it and its views turn
into tracers.

A graph gets such an array as a *formula*, if a few cheap and exactly rounded ops have made it, and otherwise
as an input. Either way it has NumPy's bits, and the graph is the same whether or not a length in it varies.
"""

from __future__ import annotations

import dataclasses
import operator
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from frit import _core, _errors
from frit._array import Array
from frit._base import checks, lengths, strided
from frit._base.types import DType, NumpyArray, Shape
from frit._tracing import trace, tracers
from frit._tracing.tracers import Local, Role, Tracer

_MEMORY = vars(Array)["_data"]


@dataclasses.dataclass(eq=False, frozen=True, slots=True)
class Formula:
    """`function(*args, **kwargs)`, whose arguments are constants, lengths and other formulas."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    #: How many calls it takes.
    size: int
    #: Adds it to the current trace.
    trace: Callable[[], Tracer]


@dataclasses.dataclass(eq=False, slots=True)
class Making:
    """How a known array has come about."""

    #: None once it may have been written.
    formula: Formula | None = None
    # The rest is for a `Sized` array.
    lengths: tuple[Any, ...] = ()
    #: The formula's shape.
    shape: Shape = ()
    #: Has NumPy make the array in each call, and gives a copy of that as an input of the graph.
    table: Callable[[Sized], Tracer] | None = None


class Known(Local):
    """An ndarray whose elements are the same at every call."""

    __slots__ = ()
    _data: NumpyArray
    _making: Making

    @staticmethod
    def of(array: NumpyArray, base: Known | None = None, again: Callable[[], Tracer] | None = None) -> Known:
        """A view has a `base`, and `again` takes the same view once the base is a tracer."""
        known = Array.__new__(Known)
        known._data, known._again, known._making = array, again, Making()
        known._family = [] if base is None else base._family
        known._family.append(weakref.ref(known))
        return known

    @property
    def sample(self) -> NumpyArray:
        """The elements in the call being recorded."""
        return _MEMORY.__get__(self)  # type: ignore[no-any-return]

    @property
    def has_formula(self) -> bool:
        return self._making.formula is not None

    def family(self) -> list[Known]:
        """The arrays that share this memory. Each base comes before its views, which keep it alive."""
        return [member for alive in self._family if (member := alive()) is not None]

    def snapshot(self) -> Tracer:
        """The elements as they are now."""
        array = self._data
        bits = array.view(f"u{array.itemsize}")
        if not array.size or (bits == bits.flat[0]).all():
            fill = array.flat[0] if array.size else np.False_
            return Tracer(trace.constant("array", fill, array.dtype, array.shape), Role.BORROWED)
        value = self.formula_value()
        return Tracer(trace.current().embed(array) if value is None else value, Role.BORROWED)

    def formula_value(self) -> _core.Value | None:
        """None if it has no formula, or if frit's ops do not make of that what NumPy's do."""
        if self._making.formula is None:
            return None
        try:
            made = self._making.formula.trace()
        except (TypeError, ValueError, OverflowError):
            return None
        is_alike = (made.dtype, tuple(map(lengths.sample, made.shape))) == (
            self.sample.dtype,
            self.sample.shape,
        )
        return tracers.value_of(made) if is_alike else None

    def become(self, tracer: Tracer) -> None:
        """Turns this object into the tracer, wherever the function holds it."""
        changed: Any = self
        _MEMORY.__delete__(self)
        del changed._family, changed._again, changed._making
        changed.__class__ = Tracer
        changed._trace, changed._role, changed._window = tracer._trace, tracer._role, tracer._window

    def layout(self) -> Shape:
        """The strides in bytes."""
        return self._data.strides

    def start_tracing(self) -> None:
        """Turns this array and all that share its memory into tracers."""
        if not self.sample.flags.writeable:
            raise _errors.ValueError.at_user_line("the destination is read-only; make a copy")
        owner, *views = self.family()
        tracer = Tracer(tracers.value_of(owner.snapshot()), Role.TEMPORARY)
        tracer._window.strides = owner.layout()
        owner.become(tracer)
        try:
            for view in views:
                assert view._again is not None
                view.become(view._again())
        except (TypeError, AttributeError) as error:
            raise trace.Untraceable(
                "it writes into an array that has a view which frit cannot follow"
            ) from error


class Sized(Known):
    """A known array that depends on lengths which vary, such as `np.arange(len(x))`."""

    __slots__ = ()

    @property
    def _data(self) -> NumpyArray:  # type: ignore[override]
        """Only the elements of one call are known, so this pins the lengths."""
        for member in self.family():
            for length in member._making.lengths:
                int(length)
            member.__class__ = Known
        return self.sample

    @property
    def dtype(self) -> DType:
        return self.sample.dtype

    @property
    def device(self) -> str:
        return checks.CPU

    @property
    def shape(self) -> Shape:
        return self._making.shape if self.has_formula else self._table().shape

    @property
    def is_ramp(self) -> bool:
        """Whether it is sure to be `np.arange(n)`, perhaps with further axes of one element."""
        formula = self._making.formula
        while formula is not None and formula.function is not np.arange:
            is_view = formula.function is operator.getitem and all(
                item is None or item == slice(None) for item in np.index_exp[formula.args[1]]
            )
            formula = formula.args[0] if is_view else None
        return formula is not None and len(formula.args) == 1 and not formula.kwargs.keys() - {"dtype"}

    def _table(self) -> Tracer:
        assert self._making.table is not None
        return self._making.table(self)

    def snapshot(self) -> Tracer:
        value = self.formula_value()
        return Tracer(tracers.value_of(self._table()) if value is None else value, Role.BORROWED)

    def layout(self) -> Shape:
        """Those of a dense array whose axes lie in the same order."""
        return strided.strides_in_order(self.shape, strided.order_of(self.sample.strides), self.itemsize)
