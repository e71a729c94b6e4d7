"""Making the handler that runs a traced graph, and that records the call if `grad` is watching an input.

A recorded graph, be it one op or a whole jitted function, becomes one step of the tape: a fused forward
program that also returns what the gradients need, and a fused backward program.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from frit import _core
from frit._array import Array
from frit._base import checks, strided, trees
from frit._base.strided import Memory
from frit._calls import dispatch
from frit._calls.boundary import Traced, trace_call
from frit._calls.dispatch import Call, Fallback, Handler
from frit._tracing import operands, tape, trace
from frit._tracing.cotangents import Cotangent
from frit._tracing.tape import Origin, Recorded, Step
from frit._tracing.tracers import Tracer


def is_recorded(call: Call) -> bool:
    return any(isinstance(original, Recorded) for original, _ in call[2])


def handler_for(
    traced: Traced,
    options: _core.CompileOptions,
    *,
    returns_numpy: bool = False,
    is_recorded: bool = False,
    has_other_floats: bool = True,
) -> Handler:
    """Compiles a trace into a handler.

    If `grad` may be recording an input, the handler records the call. `has_other_floats` says whether the
    graph may then hold floats that are no inputs.
    """
    returns_numpy = returns_numpy and traced.device == checks.CPU
    if is_recorded:
        recorder = _Recorder(
            traced._replace(graph=traced.graph.fixed()), options, has_other_floats=has_other_floats
        )
        return Handler(recorder, traced.constants, traced.recipe, returns_numpy)
    options = options.on(traced.device)
    traced, is_raw = traced.as_compiled(traced.device)
    compiled = _core.Compiled(traced.graph, traced.in_place(options))
    if not traced.updates:
        return Handler(compiled, traced.constants, traced.recipe, returns_numpy, None, is_raw)
    fallback = Fallback(
        functools.cache(functools.partial(_core.Compiled, traced.graph, options)), traced.recipe
    )
    return Handler(compiled, traced.constants, traced.result, returns_numpy, fallback, is_raw)


class _Program(dispatch.Policy):
    """A function of arrays that frit itself has made, compiled for each layout that it meets."""

    def __init__(self, function: Callable[..., Any], options: _core.CompileOptions, device: str) -> None:
        super().__init__(function, ())
        self._device = device
        # Without fast_math, a value that the backward program recomputes has the bits that it had before.
        self._options = _core.CompileOptions(options.fusion, False).with_tf32(options.tf32)

    def make_handler(self, call: Call) -> Handler:
        return handler_for(trace_call(self, call, self._device), self._options, is_recorded=is_recorded(call))


def _values(arrays: Any) -> list[Any]:
    return [operands.value("grad", x) for x in arrays]


class _Halves:
    """A graph, split for one choice of the inputs to differentiate."""

    def __init__(
        self, traced: Traced, live: tuple[bool, ...], nests: bool, options: _core.CompileOptions
    ) -> None:
        halves = _core.split_vjp(traced.graph, live, nests)
        self.saved, self.active, self.is_linear = halves.saved, halves.active, halves.is_linear

        def forward(*inputs: Any) -> list[Tracer]:
            return list(map(Tracer, _core.call(trace.current().graph, halves.forward, _values(inputs))))

        def backward(saved: list[Any], cotangents: list[Any], wanted: tuple[int, ...]) -> list[Any]:
            given = [None if x is None else x.in_graph() for x in cotangents]
            gradients = _core.call_backward(
                trace.current().graph, halves.backward, _values(saved), given, halves.is_linear
            )
            return [
                Cotangent.of(x, with_mask=want == tape.WITH_MASK) if want else None
                for x, want in zip(gradients, wanted, strict=True)
            ]

        self.forward = _Program(forward, options, traced.device).dispatcher()
        self._backward = _Program(backward, options, traced.device).dispatcher()

    def pull_back(
        self, saved: list[Array], devices: list[str], cotangents: list[Any], wanted: tuple[int, ...]
    ) -> Any:
        """Each gradient goes to the device of its input, which for a scalar may not be that of the call."""
        gradients = self._backward(list(map(tape.as_now, saved)), cotangents, wanted)
        pairs = zip(gradients, devices, strict=True)
        return [None if x is None else x.to_device(device) for x, device in pairs]


def private_copy(memory: Memory) -> Array:
    """A copy that the caller cannot change. A broadcast axis stays broadcast, and takes no memory."""
    distinct = strided.distinct_elements(memory)
    own = distinct.copy(order="K") if isinstance(distinct, np.ndarray) else Array._over(distinct).copy()._data
    return Array._over(strided.broadcast(own, memory.shape))


class _Recorder:
    """Answers the calls of one signature by running the forward half, and adding a step to the tape."""

    def __init__(self, traced: Traced, options: _core.CompileOptions, *, has_other_floats: bool) -> None:
        self._traced = traced
        self._has_other_floats = has_other_floats
        self._options = options
        self._halves: dict[tuple[tuple[bool, ...], bool], _Halves] = {}

    def __call__(self, *arguments: Any) -> Any:
        inputs = self._traced.inputs(arguments)
        each = list(map(tape.open_scopes, inputs))
        scopes = frozenset[tape.Scope]().union(*each)
        key = tuple(map(bool, each)), len(scopes) > 1
        halves = self._halves.get(key)
        if halves is None:
            halves = self._halves[key] = _Halves(self._traced, *key, self._options)
        for scope in () if halves.is_linear else scopes:
            scope.has_rule = True

        memory = [x._data if isinstance(x, Array) else operands.to_memory("grad", x) for x in inputs]
        results = halves.forward(*memory)

        # Memory that the caller can write to is copied. That of a recorded array never changes.
        def saved(place: int) -> Array:
            if place < len(inputs):
                x = inputs[place]
                return tape.as_now(x) if tape.is_live(x) else private_copy(memory[place])
            place -= len(inputs)
            result: Array = results[place]
            is_plain_output = place < len(halves.active) and not halves.active[place]
            return private_copy(result._data) if is_plain_output else result

        active = [place for place, is_active in enumerate(halves.active) if is_active]
        live = [x for x in inputs if tape.is_live(x)]
        pullback = functools.partial(
            halves.pull_back, list(map(saved, halves.saved)), [x.device for x in live]
        )
        doubts = tape.doubts(scopes, inputs, has_other_floats=self._has_other_floats)
        step = Step(scopes, [x._origin for x in live], pullback, len(active), doubts)
        for index, place in enumerate(active):
            results[place] = Recorded.of(results[place]._data, Origin(step, index))
        return trees.follow(self._traced.recipe, lambda i: results[i] if i >= 0 else arguments[~i])
