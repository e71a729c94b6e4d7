"""Arrays that a jitted function makes from constants alone, such as `np.zeros(n)` or `np.arange(4) * 2`.

NumPy computes them while the function is recorded, so they can steer a branch or size a result. An ndarray
cannot take a traced value, so a `Known` array wraps it. When one is written into it, it and its views turn
into tracers.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from frit import _errors
from frit._array import Array
from frit._base.types import NumpyArray
from frit._tracing import trace, tracers
from frit._tracing.tracers import Local, Role, Tracer


class Known(Local):
    """An ndarray whose elements are the same at every call."""

    __slots__ = ()
    _data: NumpyArray

    @staticmethod
    def of(array: NumpyArray, base: Known | None = None, again: Callable[[], Tracer] | None = None) -> Known:
        """A view has a `base`, and `again` takes the same view once the base is a tracer."""
        known = Array.__new__(Known)
        known._data, known._again = array, again
        known._family = [] if base is None else base._family
        known._family.append(weakref.ref(known))
        return known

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
        return Tracer(trace.current().embed(array), Role.BORROWED)

    def become(self, tracer: Tracer) -> None:
        """Turns this object into the tracer, wherever the function holds it."""
        changed: Any = self
        del changed._data, changed._family, changed._again
        changed.__class__ = Tracer
        changed._trace, changed._role, changed._window = tracer._trace, tracer._role, tracer._window

    def start_tracing(self) -> None:
        """Turns this array and all that share its memory into tracers."""
        if not self._data.flags.writeable:
            raise _errors.ValueError.at_user_line("the destination is read-only; make a copy")
        owner, *views = self.family()
        tracer = Tracer(tracers.value_of(owner.snapshot()), Role.TEMPORARY)
        tracer._window.strides = owner._data.strides
        owner.become(tracer)
        try:
            for view in views:
                assert view._again is not None
                view.become(view._again())
        except (TypeError, AttributeError) as error:
            raise trace.Untraceable(
                "it writes into an array that has a view which frit cannot follow"
            ) from error
