"""Padding with a number, a reflection or copies of the edge. A negative width crops."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from frit._torch.layouts import inverse, memory_order
from frit._torch.lowerings.indexing import take
from frit._torch.table import Lowering, Op, lower_each, lowers
from frit._torch.terms import Ints, Number, Term, concat


def _by_axis(x: Term, widths: Ints) -> Iterator[tuple[int, int, int]]:
    return zip(reversed(range(x.rank)), widths[::2], widths[1::2], strict=False)


def _cropped(x: Term, axis: int, before: int, after: int) -> Term:
    return x.slice(axis, max(-before, 0), x.shape[axis] + min(before, 0) + min(after, 0))


@lowers("constant_pad_nd")
def _pad(op: Op, x: Term, widths: Ints, number: Number = 0) -> Term:
    for axis, before, after in _by_axis(x, widths):
        x = _cropped(x, axis, before, after).pad(axis, max(before, 0), max(after, 0), number)
    return x


def _joined(x: Term, axis: int, before: int, after: int, reflects: bool) -> Term:
    def border(count: int, edge: int, first_reflected: int) -> Term:
        if reflects:
            return x.slice(axis, first_reflected, max(count, 0), -1)
        return x.slice(axis, edge, 1).expand(x.with_extents(axis, max(count, 0)))

    last = x.shape[axis] - 1
    return _cropped(
        concat([border(before, 0, before), x, border(after, last, last - 1)], axis), axis, before, after
    )


def _gathered(x: Term, axis: int, before: int, after: int, reflects: bool) -> Term:
    last = x.shape[axis] - 1
    places = x.new(x.graph.iota([before + last + 1 + after], 0)) - before
    if reflects:
        places = last - (last - places.apply("abs")).apply("abs")
    return take(x, axis, places.apply("maximum", 0).apply("minimum", last).along(axis, x.rank))


def _from_edges(name: str) -> dict[str, Lowering]:
    def forward(op: Op, x: Term, widths: Ints) -> Term:
        order = memory_order(op.recorded)
        # A gather is faster if it takes whole runs of memory, as it does with channels last.
        widen = _gathered if order[-1] < x.rank - len(widths) // 2 else _joined
        padded = x.permute(order)
        for axis, before, after in _by_axis(x, widths):
            padded = widen(padded, order.index(axis), before, after, name.startswith("reflection"))
        return padded.permute(inverse(order))

    def backward(op: Op, grad: Term, x: Term, widths: Ints) -> Term:
        return x.wide().gradient(lambda x: forward(op, x, widths), grad)

    return {name: forward, f"{name}_backward": backward}


for _kind, _rank in itertools.product(("reflection", "replication"), (1, 2, 3)):
    lower_each(_from_edges(f"{_kind}_pad{_rank}d"))
