"""Writes control flow as Python functions that call frit's `cond`, `while_loop` and `scan`, and jits them.

Each stretch of ATen nodes between those calls is one op, which adds their lowerings to the trace.
"""

from __future__ import annotations

import inspect
import itertools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
import torch
from torch.fx import GraphModule, Node

from frit import _control, _core
from frit._jit.jitted import jit
from frit._torch import graphs, nodes
from frit._torch.control import arrays, forms
from frit._torch.control.forms import Form, Operands
from frit._torch.table import require
from frit._torch.terms import Term, Unsupported
from frit._tracing import trace
from frit._tracing.operands import value as traced_value
from frit._tracing.tracers import Tracer

#: For each kind, its function. `first` and `second` are the bodies, and `n` is the length of the carry.
_SOURCES = {
    forms.COND: """
def run(predicate, carry, sequences, others):
    return cond(predicate.reshape(()), first, second, *others)
""",
    forms.WHILE: """
def run(predicate, carry, sequences, others):
    return while_loop(lambda c: first(*c, *others)[0], lambda c: second(*c, *others), carry)
""",
    forms.SCAN: """
def run(predicate, carry, sequences, others):
    def trip(c, rows):
        results = first(*c, *rows, *others)
        return results[:{n}], results[{n}:]

    carry, ys = scan(trip, carry, sequences)
    return (*carry, *ys)
""",
    # It writes each carry into a row of the sequences until they are full, and gives the number of trips too.
    forms.STACKING: """
def run(predicate, carry, sequences, others):
    def trip(state):
        c = second(*state[1], *others)
        for rows, x in zip(sequences, c):
            rows[state[0]] = x
        return state[0] + 1, c

    return while_loop(lambda s: s[0] < len(sequences[0]) and first(*s[1], *others)[0], trip, (0, carry))
""",
}
#: A stacking loop does not know its trips beforehand, so it fills blocks of at most so many rows and bytes.
_BLOCK_ROWS, _BLOCK_BYTES = 1024, 4 << 20


def _no_key() -> NoReturn:
    raise Unsupported("each trip needs a new random key")


class _Stretch:
    """Nodes as one op on traced arrays."""

    _is_op = True  # So `jit` calls it on tracers, and does not step into it.

    def __init__(self, body: list[Node]) -> None:
        self._body, inside = body, set(body)
        self.inputs = list(dict.fromkeys(x for node in body for x in node.all_input_nodes if x not in inside))
        self.outputs = [node for node in body if not inside.issuperset(node.users)]
        for node in (*self.inputs, *self.outputs):
            is_array = isinstance(nodes.recorded(node), torch.Tensor | torch.SymInt | int)
            require(is_array, "a value that is neither a tensor nor a size")
        self.__name__ = self.__qualname__ = body[-1].name
        self.__signature__ = inspect.Signature(
            [inspect.Parameter("inputs", inspect.Parameter.VAR_POSITIONAL)]
        )

    def __call__(self, *inputs: Any) -> tuple[Tracer, ...]:
        graph = trace.current().graph
        values: dict[Node, Any] = {
            node: x.shape[0] if nodes.is_number(node) else Term(graph, traced_value(node.name, x))
            for node, x in zip(self.inputs, inputs, strict=True)
        }
        graphs.lower_nodes(self._body, values, graph, _no_key)

        def value_of(x: Any) -> _core.Value:
            return (
                x.value if isinstance(x, Term) else graph.full(arrays.shape_for(x), np.False_, np.dtype(bool))
            )

        return tuple(Tracer(value_of(values[node])) for node in self.outputs)


def _defined(source: str, names: dict[str, Any]) -> Callable[..., Any]:
    # The recorder follows the code of any module that is not a library's.
    namespace = {"__name__": "__graph__", **names}
    exec(compile(source, "<torch.compile>", "exec"), namespace)
    function: Callable[..., Any] = namespace["run"]
    return function


def _function_of_body(
    body: GraphModule, nested: Mapping[Node, Callable[..., Any]], fast_math: bool
) -> Callable[..., Any]:
    names: dict[str, Any] = {}

    def named(value: Any) -> str:
        names[name := f"given{len(names)}"] = value
        return name

    def text(x: Any) -> str:
        if isinstance(x, list | tuple):
            return f"({''.join(f'{text(each)}, ' for each in x)})"
        if isinstance(x, Node) and x.op == "get_attr":
            return named(arrays.as_array(operator.attrgetter(x.target)(body)))
        return f"v_{x.name}" if isinstance(x, Node) else "None" if x is None else named(arrays.as_array(x))

    def is_in_stretch(node: Node) -> bool:
        return node not in nested and not (nodes.is_item(node) and node.args[0] in nested)

    lines = [f"def run{text(forms.parameters_of(body))}:"]
    calls = (node for node in body.graph.nodes if node.op == "call_function")
    for is_stretch, group in itertools.groupby(calls, is_in_stretch):
        if is_stretch:
            stretch = _Stretch(list(group))
            # It is jitted by itself too, for a loop that runs as plain Python.
            op = named(jit(stretch, fast_math=fast_math))
            lines.append(f"{text(stretch.outputs)} = {op}{text(stretch.inputs)}")
            continue
        for node in group:
            if node in nested:
                lines.append(f"{text(node)} = {named(nested[node])}{text(node.args)}")
            else:
                lines.append(f"{text(node)} = {text(node.args[0])}[{node.args[1]}]")
    outputs = forms.outputs_of(body)
    require(all(x is None or (isinstance(x, Node) and not nodes.is_number(x)) for x in outputs), "a number")
    return _defined("\n    ".join([*lines, f"return {text(outputs)}"]), names)


def function_of(form: Form, nested: Mapping[Node, Callable[..., Any]], fast_math: bool) -> Callable[..., Any]:
    """A function of the operands as arrays. `nested` has the functions of the control flow in the bodies.

    Raises:
        Unsupported: Some value cannot be an array.
    """
    bodies = [_function_of_body(body, nested, fast_math) for body in form.bodies]
    names = {"cond": _control.cond, "while_loop": _control.while_loop, "scan": _control.scan}
    source = _SOURCES[form.kind].format(n=len(form.operands.carry))
    return _defined(source, names | dict(zip(("first", "second"), bodies, strict=False)))


def _stacked(jitted: Callable[..., Any], carry: Sequence[Any], others: Sequence[Any]) -> list[Any]:
    capacity = max(2, min(_BLOCK_ROWS, _BLOCK_BYTES // max(1, sum(x.nbytes for x in carry))))
    blocks: list[list[Any]] = []
    count = capacity
    while count == capacity:
        block = tuple(np.empty((capacity, *x.shape), x.dtype) for x in carry)
        count, carry = jitted(None, carry, block, others)
        if count:
            blocks.append([rows[:count] for rows in block])
    if not blocks:
        return [np.asarray(x)[None] for x in carry]
    return list(map(np.concatenate, zip(*blocks, strict=True)))


def call(kind: str, jitted: Callable[..., Any], operands: Operands) -> Sequence[Any]:
    """Runs a loop on tensors. Its results are arrays."""
    carry, sequences, others = (tuple(map(arrays.as_array, each)) for each in operands[1:])
    return (
        _stacked(jitted, carry, others) if kind == forms.STACKING else jitted(None, carry, sequences, others)
    )
