"""Compiles a segment for the shapes and strides that it meets, and runs it on PyTorch's tensors."""

from __future__ import annotations

import functools
import itertools
import os
import threading
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.autograd import forward_ad
from torch.fx import Node

from frit import _core, _errors
from frit._base.types import Shape
from frit._torch import nodes, packing, timing
from frit._torch.layouts import dense_strides, memory_order
from frit._torch.segments import Segment
from frit._torch.terms import Term, Unsupported, numpy_dtype

#: How many programs one segment keeps. The oldest is dropped, but its machine code stays in frit's cache.
_MAX_PROGRAMS = 256


class Lowered(NamedTuple):
    graph: _core.Graph
    options: _core.CompileOptions
    #: The shape, strides and dtype of each output.
    layouts: list[tuple[Shape, Shape, torch.dtype]]
    #: Random keys, which follow the tensors among the inputs.
    keys: int


class _Program(NamedTuple):
    compiled: _core.Compiled
    layouts: list[tuple[Shape, Shape, torch.dtype]]
    keys: int


def lower(segment: Segment, arguments: Sequence[Any], options: _core.CompileOptions) -> Lowered:
    graph, keys = _core.Graph(), 0
    values: dict[Node, Any] = dict(zip(segment.inputs, arguments, strict=True))
    tensors = [node for node, value in values.items() if isinstance(value, torch.Tensor)]
    for node in tensors:
        x = values[node]
        if x.dtype != nodes.recorded(node).dtype:
            raise Unsupported(f"PyTorch made a tensor of {x.dtype} where tracing promised another")
        strides = () if x.is_contiguous() else x.stride()
        values[node] = Term(graph, graph.strided_input(node.name, numpy_dtype(x.dtype), x.shape, strides))
        if node in segment.weights:
            values[node] = packing.unpacked(values[node], segment.weights[node])

    def new_key() -> _core.Value:
        nonlocal keys
        keys += 1
        return graph.strided_input(f"key{keys}", np.dtype(np.uint32), [2], ())

    for node in segment.body:
        if scalars := nodes.scalars_of(node):
            nodes.check_as_eager(node, {each: values[each] for each in scalars})
        values[node] = nodes.lower(node, values, graph, new_key)

    layouts = []
    for node in segment.outputs:
        term, traced = values[node], nodes.recorded(node)
        order, strides = memory_order(traced), traced.stride()
        if not all(type(number) is int for number in (*traced.shape, *strides)):
            strides = dense_strides(term.shape, order)
        graph.output(term.permute(order).value)
        layouts.append((term.shape, strides, term.dtype))
    updates = []
    for result, (target, node) in enumerate(segment.updates.items(), len(layouts)):
        graph.output(values[node].value)
        updates.append((result, tensors.index(target), ()))
    return Lowered(graph, options.with_updates(updates).on(str(segment.device)), layouts, keys)


@functools.cache
def _openmp() -> _core.OpenMp | None:
    try:
        return _core.OpenMp(os.fsencode(torch._C.__file__))
    except ValueError:  # This PyTorch was built without it, so there is nothing to compete with.
        return None


def launch(
    compiled: _core.Compiled, inputs: list[int], outputs: list[torch.Tensor], device: torch.device
) -> bool:
    addresses = [tensor.data_ptr() for tensor in outputs]
    if device.type == "cpu":
        return _core.run_at(compiled, inputs, addresses, 0, _openmp(), torch.get_num_threads())
    return _core.run_at(compiled, inputs, addresses, torch.cuda.current_stream(device).cuda_stream, None, 1)


def has_tangents(values: Sequence[Any]) -> bool:
    """Whether forward-mode differentiation follows any of these."""
    return forward_ad._current_level >= 0 and any(
        isinstance(x, torch.Tensor) and forward_ad.unpack_dual(x).tangent is not None for x in values
    )


def _irregularity(tensors: list[torch.Tensor]) -> str | None:
    """Why the tensors are more than their memory. Dynamo does not guard cotangents and results."""
    if not all(map(torch._C._has_storage, tensors)):
        return "a tensor is batched or sparse"
    if any(map(torch.Tensor.is_neg, tensors)):
        return "a tensor is lazily negated"
    return "a tensor has a tangent" if has_tangents(tensors) else None


class Runner:
    """A segment, with a program for each set of shapes, strides and sizes that it has been given."""

    def __init__(self, segment: Segment, options: _core.CompileOptions) -> None:
        self.segment, self.options = segment, options
        self._is_tensor = [not nodes.is_number(node) for node in segment.inputs]
        self._weights = [
            (i, segment.weights[x]) for i, x in enumerate(segment.inputs) if x in segment.weights
        ]
        #: By shapes and strides. A string in place of a program says why frit refused.
        self._programs: dict[Hashable, _Program | str] = {}
        self._lock = threading.Lock()

    def __call__(self, arguments: list[Any]) -> list[Any]:
        if reason := _irregularity(list(itertools.compress(arguments, self._is_tensor))):
            return self._run_in_pytorch(arguments, reason)
        given = arguments.copy()
        for place, is_transposed in self._weights:
            given[place] = packing.packed(given[place], is_transposed)
        pairs = list(zip(given, self._is_tensor, strict=True))
        key = tuple([(x.shape, x.stride(), x.dtype) if is_tensor else repr(x) for x, is_tensor in pairs])
        program = self._programs.get(key) or self._compile(key, given)
        if isinstance(program, str):
            return self._run_in_pytorch(arguments, program)

        device, tensors = self.segment.device, [x for x, is_tensor in pairs if is_tensor]
        inputs = [tensor.data_ptr() for tensor in tensors]
        if 0 in inputs and any(tensor.numel() and not tensor.data_ptr() for tensor in tensors):
            return self._run_in_pytorch(arguments, "a tensor has no memory")
        with timing.of_frit(device):
            if program.keys:
                keys = torch.randint(-(2**31), 2**31, (program.keys, 2), dtype=torch.int32, device=device)
                inputs += range(keys.data_ptr(), keys.data_ptr() + keys.nbytes, 8)
            outputs = [
                torch.empty_strided(shape, strides, dtype=dtype, device=device)
                for shape, strides, dtype in program.layouts
            ]
            try:
                if launch(program.compiled, inputs, outputs, device):
                    return outputs
                reason = "an input that it changes overlaps another"
            except _errors.IndexError as error:
                if device.type != "cpu":
                    raise _errors.IndexError(
                        f"torch.compile: an earlier call on {device} met an index or a value out of range"
                    ) from error
                # Nothing has been updated, and PyTorch raises its own error.
                reason = "an index or a value is out of range"
        return self._run_in_pytorch(arguments, reason)

    def _compile(self, key: Hashable, arguments: list[Any]) -> _Program | str:
        program: _Program | str
        with timing.of_compiling():
            try:
                graph, options, layouts, keys = lower(self.segment, arguments, self.options)
                program = _Program(_core.Compiled(graph, options), layouts, keys)
            except (_errors.DeviceError, _errors.MemoryError):
                raise
            except nodes.REFUSALS as error:
                program = str(error)
        with self._lock:
            if len(self._programs) == _MAX_PROGRAMS:
                del self._programs[next(iter(self._programs))]
            self._programs[key] = program
        return program

    def _run_in_pytorch(self, arguments: list[Any], reason: str) -> list[Any]:
        values = dict(zip(self.segment.inputs, arguments, strict=True))
        last_readers = {source: node for node in self.segment.body for source in node.all_input_nodes}
        for node in self.segment.body:
            is_light = nodes.is_item(node) or nodes.is_view(node) or nodes.is_number(node)
            with timing.of_pytorch(node, None if is_light else reason):
                values[node] = nodes.call(node, values)
            for source in node.all_input_nodes:
                if last_readers[source] is node and source not in self.segment.outputs:
                    del values[source]
        return [values[node] for node in self.segment.outputs]
