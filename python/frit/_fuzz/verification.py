"""All the comparisons for one function and its arguments."""

import collections
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from frit import _core
from frit._array import Array
from frit._base import strided
from frit._base.types import NumpyArray
from frit._calls.boundary import trace_call
from frit._calls.dispatch import Policy
from frit._fuzz import enclosure, finite_differences, gaps, numpy_reference, setups
from frit._fuzz.arrays import Placed, sample
from frit._fuzz.intervals import Interval, exact, is_float, require
from frit._fuzz.setups import Setup
from frit._gradients import vjp

Function = Callable[..., Sequence[Any]]
#: Counts, by a heading and an item under it.
Tally = collections.Counter[tuple[str, str]]


def _with_gradients(function: Function, count: int) -> Function:
    """It takes cotangents after the `count` arguments, and also returns the gradient of each float."""

    def differentiated(*arrays: Any) -> list[Any]:
        arguments, cotangents = arrays[:count], arrays[count:]

        def of_floats(*floats: Any) -> list[Any]:
            remaining = iter(floats)
            return list(function(*(next(remaining) if is_float(x) else x for x in arguments)))

        results, pull_back = vjp(of_floats, *filter(is_float, arguments))
        return [*results, *pull_back(list(cotangents))]

    return differentiated


def _copies(arrays: Sequence[NumpyArray]) -> list[NumpyArray]:
    return [Placed.like(x).array for x in arrays]


class _Interpretation:
    """The graph's outputs are the function's results, the final contents of its arguments, and the notes."""

    def __init__(
        self, function: Function, arrays: list[NumpyArray], wrap: Callable[[Function], Function], device: str
    ):
        notes: list[Any] = []
        noting = wrap(numpy_reference.noting(function, notes))

        def everything(*arguments: Any) -> list[Any]:
            return [x.copy() for x in (*noting(*arguments), *arguments, *notes)]

        policy = Policy(everything, ())
        traced = trace_call(policy, _core.Dispatcher(policy)._describe(*arrays))
        self.inputs = traced.inputs(arrays)
        self.graph, self.primitives = traced.graph, _core.expand(traced.graph)
        if device.startswith("ascend"):
            self.primitives = _core.split_multiply_adds(self.primitives)
        outputs = _core.interpret(self.primitives, self.inputs)
        # After these come the results that the written arguments are updated from.
        count = len(traced.result[1]) - len(notes)  # type: ignore[index]
        self.notes = outputs[count : count + len(notes)]
        self.results, self.finals = outputs[: count - len(arrays)], outputs[count - len(arrays) : count]


def _named(results: Sequence[Any], finals: Sequence[Any]) -> dict[str, Any]:
    named = {f"result {i}": x for i, x in enumerate(results)}
    return named | {f"argument {i}, after the call,": x for i, x in enumerate(finals)}


def _compare_with_numpy(function: Function, arguments: list[NumpyArray], theirs: _Interpretation) -> None:
    copies = _copies(arguments)
    results = numpy_reference.following(function, iter(theirs.notes))(*copies)
    interpreted = _named(theirs.results, theirs.finals)
    for name, expected in _named(results, copies).items():
        require(numpy_reference.DIFFERS, name, interpreted[name], exact(expected))


def copy_to_host(x: Any) -> NumpyArray:
    return np.array(x.to_device("cpu") if isinstance(x, Array) else x)


def _run(
    function: Function, wrap: Callable[[Function], Function], arrays: list[NumpyArray], setup: Setup
) -> tuple[list[NumpyArray], list[NumpyArray], str]:
    """The results, the final contents of the arguments, and the kind of schedule."""
    placed = [Placed.like(x, setup.device) for x in arrays]
    results, schedule = setups.run(function, wrap, [x.on(setup.device) for x in placed], setup)
    results = list(map(copy_to_host, results))  # A result may be an argument.
    return results, [x.take_back(f"argument {i}") for i, x in enumerate(placed)], schedule


def _layouts(x: NumpyArray) -> Iterator[str]:
    strides = [stride for stride, extent in zip(x.strides, x.shape, strict=True) if extent > 1]
    moving = [abs(stride) for stride in strides if stride]
    low, high = strided.bounds(x)
    properties = {
        "0-d": x.ndim == 0,
        "empty": x.size == 0,
        "dense": x.flags.c_contiguous,
        "transposed": moving != sorted(moving, reverse=True),
        "sliced": high - low > x.nbytes,
        "reversed": min(strides, default=0) < 0,
        "broadcast": 0 in strides,
    }
    return (name for name, holds in properties.items() if holds)


def _sharpness(allowed: Sequence[Interval]) -> Tally:
    doubtful = sum(int(x.doubtful().sum()) for x in allowed if not x.is_exact)
    unknown = sum(int(x.unknown().sum()) for x in allowed if not x.is_exact)
    counts = {"bit for bit": sum(x.low.size for x in allowed) - doubtful, "within bounds": doubtful - unknown}
    return Tally({("elements", how): count for how, count in (counts | {"not judged": unknown}).items()})


def verify(function: Function, arguments: Sequence[NumpyArray], setup: Setup | None = None) -> Tally:
    """Raises `Mismatch` unless compiled code agrees with the interpreter, and that with NumPy.

    The function returns a list of arrays. It calls what is inexact by a name in `numpy_reference.FORMULAS`.
    """
    setup, arguments = setup or Setup(), list(arguments)
    cotangents: list[NumpyArray] = []

    def wrap(inner: Function) -> Function:
        return _with_gradients(inner, len(arguments)) if setup.gradient else inner

    with np.errstate(all="ignore"):
        if setup.gradient:
            likes = numpy_reference.on_numpy(function)(*arguments)
            cotangents = [sample(y.dtype, y.shape, "whole", i) for i, y in enumerate(likes)]
        arrays = arguments + cotangents
        interpreted = _Interpretation(function, arrays, wrap, setup.device)
        _compare_with_numpy(function, arguments, interpreted)

        results, finals, schedule = _run(function, wrap, arrays, setup)
        named = _named(results, finals)
        if setup.lengths:
            alone = _run(function, wrap, arrays, dataclasses.replace(setup, lengths=0))
            for name, expected in _named(*alone[:2]).items():
                require("a result depends on earlier lengths", name, named[name], exact(expected))
        allowed = enclosure.judge(interpreted.primitives, interpreted.inputs, named, setup)

        nodes = [
            node
            for graph in (interpreted.graph, interpreted.primitives)
            for node in enclosure.needed_nodes(graph, len(named)).values()
        ]
        pairs = zip(arrays, finals, allowed[len(results) :], strict=True)
        written = [interval for before, after, interval in pairs if before.tobytes() != after.tobytes()]
        tally = _sharpness([*allowed[: len(results)], *written])
        tail = slice(len(cotangents), len(results))
        if setup.gradient:
            has_gap = gaps.compare(interpreted.primitives, nodes, interpreted.inputs, len(arguments), tail)
            tally["graphs", "with a gradient checked across a gap"] += has_gap
        if setup.gradient and finite_differences.are_sound(nodes, arguments):
            slopes = interpreted.results[tail], allowed[tail]
            is_telling = finite_differences.compare(
                numpy_reference.on_numpy(function), arguments, cotangents, *slopes
            )
            tally["graphs", "with a gradient checked by differences"] += is_telling

    tally["graphs", "with an argument changed"] += bool(written)
    tally.update([("schedule", schedule), *setup.items()])
    tally.update({("op", node.op) for node in nodes} | {("dtype", str(node.dtype)) for node in nodes})
    tally.update({("layout", layout) for x in arguments for layout in _layouts(x)})
    return tally
