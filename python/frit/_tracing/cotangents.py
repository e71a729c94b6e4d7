"""What goes back along the tape, and its form in a graph."""

from __future__ import annotations

from typing import Any, NamedTuple

from frit import _core
from frit._tracing import operands
from frit._tracing.tracers import Tracer


class Cotangent(NamedTuple):
    value: Any
    #: Bools that broadcast to `value`: the elements that reach the result. None if all do, or if nothing
    #: further back has a slope.
    mask: Any = None

    @staticmethod
    def of(node: _core.Cotangent | None, *, with_mask: bool = True) -> Cotangent | None:
        if node is None:
            return None
        mask = node.mask if with_mask else None
        return Cotangent(Tracer(node.value), None if mask is None else Tracer(mask))

    def in_graph(self) -> _core.Cotangent:
        mask = None if self.mask is None else operands.value("grad", self.mask)
        return _core.Cotangent(operands.value("grad", self.value), mask)

    def to_device(self, device: str) -> Cotangent:
        if self.value.device == device:
            return self
        return Cotangent(*(None if x is None else x.to_device(device) for x in self))
