"""Turns integers that depend on the data, such as a loop's counter or `i.item()`, into 0-d tensors.

A program can then compute them. A use that needs a Python number, such as a size, still gets one.
"""

from __future__ import annotations

import operator
from typing import Any

import torch
from torch._subclasses import FakeTensorMode
from torch.fx import Graph, Node

from frit._torch import layouts, nodes
from frit._torch.control import forms
from frit._torch.control.forms import Form

aten = torch.ops.aten
_ITEM = aten._local_scalar_dense.default
_ARITHMETIC = {
    operator.add: aten.add.Tensor,
    operator.sub: aten.sub.Tensor,
    operator.mul: aten.mul.Tensor,
    operator.floordiv: aten.floor_divide.default,
    operator.mod: aten.remainder.Tensor,
    operator.neg: aten.neg.default,
    torch.sym_max: aten.maximum.default,
    torch.sym_min: aten.minimum.default,
}
_MAY_OVERFLOW = (operator.add, operator.sub, operator.mul)
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
_LOGIC = {
    **{getattr(operator, name): getattr(aten, name).Tensor for name in _COMPARISONS},
    operator.and_: aten.bitwise_and.Tensor,
    operator.or_: aten.bitwise_or.Tensor,
    torch.sym_not: aten.logical_not.default,
}
#: Beside a tensor of these dtypes, these ops make the same of an integer as of a 0-d tensor of int64.
_WIDE = (torch.int64, torch.float32, torch.float64)
_BINARY = {
    overload: getattr(aten, name).Tensor
    for name in ("add", "sub", "mul", "div", "remainder", *_COMPARISONS)
    for overload in (getattr(aten, name).Scalar, getattr(aten, name).Tensor)
}


def _value(x: Any) -> Any:
    return nodes.recorded(x) if isinstance(x, Node) else x


def _is_integer(x: Any) -> bool:
    return isinstance(_value(x), torch.SymInt) or type(_value(x)) is int


def _is_bool(x: Any) -> bool:
    return isinstance(_value(x), torch.SymBool | bool)


def _depends_on_data(x: Any) -> bool:
    return (_is_integer(x) or _is_bool(x)) and layouts.hint(_value(x)) is None


class Rewriter:
    """Rewrites one graph, all of whose tensors are on the CPU."""

    def __init__(self, graph: Graph, mode: FakeTensorMode) -> None:
        self._graph, self._mode = graph, mode
        self._tensors: dict[Node, Node] = {}

    def rewrite_uses(self) -> None:
        for node in list(self._graph.nodes):
            with self._graph.inserting_before(node):
                self._rewrite_use(node)

    def rewrite_form(self, node: Node, form: Form, is_nested: bool) -> None:
        """Makes tensors of the integers that pass into the bodies and back. `node` is the op."""
        predicate, carry, sequences, others = form.operands
        carried = [place for place, x in enumerate(carry) if _is_integer(x)]
        given = [place for place, x in enumerate(others) if _depends_on_data(x)]
        with self._graph.inserting_before(node):
            for operands, places in ((carry, carried), (others, given)):
                for place in places:
                    operands[place] = self._tensor(operands[place])
            if is_nested and _is_bool(predicate):
                form.operands = form.operands._replace(predicate=self._tensor(predicate))
        for item in [item for item in node.users if item.args[1] in carried]:
            self._make_tensor(item, item.next)
        for body in form.bodies:
            inner, parameters = Rewriter(body.graph, self._mode), forms.parameters_of(body)
            for place in (*carried, *(len(carry) + len(sequences) + place for place in given)):
                inner._make_tensor(parameters[place], parameters[-1].next)
            is_test = form.kind in (forms.WHILE, forms.STACKING) and body is form.bodies[0]
            inner._return_tensors([0] if is_test else carried)

    def drop_unused(self) -> None:
        for node in reversed(self._graph.nodes):
            is_pure = node.target in (_ITEM, *_ARITHMETIC, *_LOGIC)
            if is_pure and not node.users and (_is_integer(node) or _is_bool(node)):
                self._graph.erase_node(node)

    def _scalar(self, dtype: torch.dtype) -> torch.Tensor:
        with self._mode:
            return torch.empty((), dtype=dtype, device="cpu")

    def _call(self, dtype: torch.dtype | None, op: Any, /, *args: Any, **kwargs: Any) -> Node:
        node = self._graph.call_function(op, args, kwargs)
        node.meta["val"] = dtype and self._scalar(dtype)
        return node

    def _converted(self, x: Node, dtype: torch.dtype) -> Node:
        return x if _value(x).dtype == dtype else self._call(dtype, aten._to_copy.default, x, dtype=dtype)

    def _make_tensor(self, number: Node, before: Node) -> None:
        """Declares that a parameter or a result is a tensor. Its users read its item."""
        with self._graph.inserting_before(before):
            item = self._graph.call_function(_ITEM, (number,))
        number.replace_all_uses_with(item, lambda user: user is not item)
        dtype = torch.bool if _is_bool(number) else torch.int64
        item.meta["val"], number.meta["val"] = _value(number), self._scalar(dtype)

    def _return_tensors(self, places: list[int]) -> None:
        output = self._graph.output_node()
        results = list(output.args[0])
        with self._graph.inserting_before(output):
            for place in places:
                if _is_integer(results[place]) or _is_bool(results[place]):
                    results[place] = self._tensor(results[place])
        output.args = (results,)

    def _tensor(self, x: Any) -> Node:
        """An integer or a bool as a tensor."""
        dtype = torch.bool if _is_bool(x) else torch.int64
        if not isinstance(x, Node):
            return self._call(dtype, aten.scalar_tensor.default, x, dtype=dtype, device=torch.device("cpu"))
        if x not in self._tensors:
            with self._graph.inserting_before(self._first_after(x)):
                self._tensors[x] = self._computed(x, dtype)
        return self._tensors[x]

    @staticmethod
    def _first_after(node: Node) -> Node:
        while node.next.op == "placeholder":
            node = node.next
        return node.next

    def _computed(self, x: Node, dtype: torch.dtype) -> Node:
        if x.target is _ITEM:
            source = x.args[0]
            if _value(source).ndim:
                source = self._call(_value(source).dtype, aten.squeeze.default, source)
            return self._converted(source, dtype)
        op = None
        if _depends_on_data(x) and all(map(_is_integer, x.args)):
            op = _ARITHMETIC.get(x.target) or _LOGIC.get(x.target)
        elif _depends_on_data(x) and all(map(_is_bool, x.args)):
            op = _LOGIC.get(x.target)
        if op is None:
            return self._call(dtype, aten.scalar_tensor.default, x, dtype=dtype, device=torch.device("cpu"))
        operands = list(map(self._tensor, x.args))
        if x.target in _MAY_OVERFLOW:  # A tensor would wrap around, where Python's integer grows.
            rough = self._call(
                torch.float64, op, *(self._converted(each, torch.float64) for each in operands)
            )
            size = self._call(torch.float64, aten.abs.default, rough)
            fits = self._call(torch.bool, aten.lt.Scalar, size, 2.0**63 - 2.0**12)
            self._call(None, aten._assert_async.msg, fits, "torch.compile: an integer overflows 64 bits")
        return self._call(dtype, op, *operands)

    def _index(self, x: Node, dim: int, index: Node) -> list[Node | None]:
        return [*[None] * (dim % _value(x).ndim), self._tensor(index)]

    def _rewrite_use(self, node: Node) -> None:
        op, args = node.target, node.args
        if op is aten._assert_scalar.default and _is_bool(args[0]):
            node.target, node.args = aten._assert_async.msg, (self._tensor(args[0]), args[1])
        elif not args or not _depends_on_data(args[-1]):
            return
        elif op is aten.select.int:
            node.target, node.args = aten.index.Tensor, (args[0], self._index(*args))
            with self._mode:
                node.meta["val"] = torch.empty_like(_value(node))
        elif op is aten.select_scatter.default:
            node.target, node.args = aten.index_put.default, (args[0], self._index(node, *args[2:]), args[1])
        elif op is aten.select_backward.default:
            zeros = self._graph.call_function(aten.new_zeros.default, args[:2])
            zeros.meta["val"] = _value(node)
            node.target, node.args = aten.index_put.default, (zeros, self._index(node, *args[2:]), args[0])
        elif op is aten.scalar_tensor.default:
            node.target, node.args = aten._to_copy.default, (self._tensor(args[0]),)
            node.kwargs = {"dtype": _value(node).dtype}
        elif op in _BINARY and _is_integer(args[1]) and getattr(_value(args[0]), "dtype", None) in _WIDE:
            node.target, node.args = _BINARY[op], (args[0], self._tensor(args[1]), *args[2:])
