"""Compiles a segment for the ranges of shapes that it meets, and runs it on PyTorch's tensors."""

from __future__ import annotations

import itertools
import operator
import threading
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import torch
from torch.autograd import forward_ad

from frit import _core, _errors
from frit._base.types import Shape
from frit._torch import launches, nodes, packing, precision, timing
from frit._torch.graphs import lower
from frit._torch.layouts import as_traced
from frit._torch.segments import Segment
from frit._torch.sizes import Pattern, Sizes

#: How many traces one segment keeps. The oldest is dropped, but its machine code stays in frit's cache.
_MAX_TRACES = 256
_DTYPE = operator.attrgetter("dtype")


class _Program(NamedTuple):
    compiled: _core.Compiled
    #: The rank and dtype of each output.
    outputs: list[tuple[int, torch.dtype]]
    keys: int
    #: Of each input's elements.
    itemsizes: list[int]
    values: packing.Values | None


class _Key(NamedTuple):
    """All that a program may depend on, of what Dynamo's guards do not fix."""

    shapes: tuple[Shape, ...]
    strides: tuple[Shape, ...]
    integers: tuple[int, ...]
    dtypes: tuple[torch.dtype, ...]
    other_numbers: tuple[str, ...]
    tf32: bool

    @property
    def words(self) -> list[int]:
        return list(itertools.chain(*self.shapes, *self.strides, self.integers))

    @property
    def kind(self) -> Hashable:
        return tuple(map(len, self.shapes)), self.dtypes, self.other_numbers, self.tf32


class _Trace(NamedTuple):
    kind: Hashable
    #: Its numbers are the shape and the strides of each output.
    pattern: Pattern
    #: A string says why frit refused.
    program: _Program | str


class _Bound(NamedTuple):
    """A program with the sizes of one call."""

    program: _Program
    lengths: list[int]
    layouts: list[tuple[list[int], list[int], torch.dtype]]
    scratch_bytes: int


def has_tangents(values: Sequence[Any]) -> bool:
    """Whether forward-mode differentiation follows any of these."""
    return forward_ad._current_level >= 0 and any(
        isinstance(x, torch.Tensor) and forward_ad.unpack_dual(x).tangent is not None for x in values
    )


def irregularity(tensors: list[torch.Tensor]) -> str | None:
    """Why the tensors are more than their memory. Dynamo does not guard cotangents and results."""
    if not all(map(torch._C._has_storage, tensors)):
        return "a tensor is batched or sparse"
    if any(map(torch.Tensor.is_neg, tensors)):
        return "a tensor is lazily negated"
    return "a tensor has a tangent" if has_tangents(tensors) else None


class Runner:
    """A segment, with a program for each kind of call that it has been given."""

    def __init__(self, segment: Segment, options: _core.CompileOptions) -> None:
        # Dynamo takes seconds over a new static shape, so sharing code with other graphs would gain nothing.
        self.segment, self.options = segment, options.for_fixed_shapes()
        self._is_tensor = [not nodes.is_number(node) for node in segment.inputs]
        self._is_integer = [isinstance(nodes.recorded(node), torch.SymInt) for node in segment.inputs]
        self._is_other = [not (a or b) for a, b in zip(self._is_tensor, self._is_integer, strict=True)]
        tensors = list(itertools.compress(segment.inputs, self._is_tensor))
        self._is_weight = [node in segment.weights for node in tensors]
        self._is_unknown = [node not in segment.guarded for node in tensors]
        self._written = [place for place, node in enumerate(tensors) if node in segment.updates]
        self._precisions = precision.settings_for(segment)
        #: The newest first.
        self._traces: list[_Trace] = []
        self._latest: tuple[object, _Bound | str] = None, ""
        self._lock = threading.Lock()

    def __call__(self, arguments: list[Any]) -> list[Any]:
        # A model has hundreds of inputs, so the loops over them are left to `map`.
        tensors = list(itertools.compress(arguments, self._is_tensor))
        unknown = list(itertools.compress(tensors, self._is_unknown))
        if reason := irregularity(unknown):
            return self._run_in_pytorch(arguments, reason)
        key = _Key(
            tuple(map(torch.Tensor.size, unknown)),
            tuple(map(torch.Tensor.stride, unknown)),
            tuple(itertools.compress(arguments, self._is_integer)),
            tuple(map(_DTYPE, unknown)),
            tuple(map(repr, itertools.compress(arguments, self._is_other))),
            precision.allows_tf32(self._precisions),
        )
        latest_key, bound = self._latest
        if key != latest_key:
            bound = self._bind(key, arguments)
            self._latest = key, bound
        if isinstance(bound, str):
            return self._run_in_pytorch(arguments, bound)

        program = bound.program
        device, inputs = self.segment.device, self._addresses(tensors, program)
        if 0 in inputs and any(tensor.numel() and not at for tensor, at in zip(tensors, inputs, strict=True)):
            return self._run_in_pytorch(arguments, "a tensor has no memory")
        prepared = program.values.current(tensors, inputs) if program.values else ([], None)
        if prepared is None:
            with self._lock:
                self._traces = [each for each in self._traces if each.program is not program]
            self._latest = None, ""
            return self(arguments)
        with timing.of_frit(device):
            if program.keys:
                keys = torch.randint(-(2**31), 2**31, (program.keys, 2), dtype=torch.int32, device=device)
                inputs += range(keys.data_ptr(), keys.data_ptr() + keys.nbytes, 8)
            outputs = [
                torch.empty_strided(shape, strides, dtype=dtype, device=device)
                for shape, strides, dtype in bound.layouts
            ]
            try:
                inputs += prepared[0]
                if launches.launch(
                    program.compiled, inputs, outputs, device, bound.lengths, bound.scratch_bytes
                ):
                    return outputs
                reason = "an input that it changes overlaps another"
            except _errors.IndexError:
                if device.type != "cpu":
                    raise  # PyTorch's kernels would fail an assertion, after which the GPU is unusable.
                # Nothing has been updated, and PyTorch raises its own error.
                reason = "an index or a value is out of range"
        return self._run_in_pytorch(arguments, reason)

    def _addresses(self, tensors: list[torch.Tensor], program: _Program) -> list[int]:
        if not self.segment.weights:
            return list(map(torch.Tensor.data_ptr, tensors))
        # `data_ptr` counts as a write, and would make packed copies stale.
        offsets = map(operator.mul, map(torch.Tensor.storage_offset, tensors), program.itemsizes)
        addresses = list(map(operator.add, map(torch._C._data_address, tensors), offsets))
        for place in self._written:
            addresses[place] = tensors[place].data_ptr()
        return addresses

    def _bind(self, key: _Key, arguments: list[Any]) -> _Bound | str:
        kind, words = key.kind, key.words
        for trace in self._traces:
            if trace.kind == kind and (found := trace.pattern.match(words)):
                break
        else:
            with timing.of_compiling():
                trace = self._trace(key, arguments)
            with self._lock:
                self._traces = [trace, *self._traces[: _MAX_TRACES - 1]]
            found = trace.pattern.match(words)
        if isinstance(program := trace.program, str):
            return program
        assert found is not None
        lengths, numbers = found[0], iter(found[1])
        layouts = [
            (list(itertools.islice(numbers, rank)), list(itertools.islice(numbers, rank)), dtype)
            for rank, dtype in program.outputs
        ]
        try:
            with timing.of_compiling():  # It does compile if the lengths lie in a new range.
                return _Bound(program, lengths, layouts, program.compiled.scratch_bytes(lengths))
        except (_errors.DeviceError, _errors.MemoryError):
            raise
        except nodes.REFUSALS as error:
            return str(error)

    def _trace(self, key: _Key, arguments: list[Any]) -> _Trace:
        values = dict(zip(self.segment.inputs, arguments, strict=True))
        tensors = list(itertools.compress(values, self._is_tensor))
        unknown = list(itertools.compress(tensors, self._is_unknown))
        integers = list(itertools.compress(values, self._is_integer))
        sizes = Sizes(
            *([(values[node], nodes.recorded(node)) for node in some] for some in (unknown, integers))
        )
        values.update(zip(integers, sizes.integers, strict=True))
        try:
            graph, options, layouts, keys = lower(
                self.segment,
                list(values.values()),
                self.options.with_tf32(key.tf32),
                dict(zip(unknown, sizes.tensors, strict=True)),
            )
            is_weight = [
                each and packing.can_watch(values[node])
                for each, node in zip(self._is_weight, tensors, strict=True)
            ]
            packed = None
            if any(is_weight):
                preparation = _core.prepare(graph, is_weight + [False] * keys, options)
                graph, packed = preparation.rest, packing.Values(preparation.values, self.options)
            pattern = sizes.pattern([n for shape, strides, _ in layouts for n in (*shape, *strides)])
            outputs = [(len(shape), dtype) for shape, _, dtype in layouts]
            itemsizes = [values[node].itemsize for node in tensors]
            return _Trace(
                key.kind, pattern, _Program(_core.Compiled(graph, options), outputs, keys, itemsizes, packed)
            )
        except (_errors.DeviceError, _errors.MemoryError):
            raise
        except nodes.REFUSALS as error:
            sizes.symbols.pin_all()  # Other lengths may not be refused.
            return _Trace(key.kind, sizes.pattern([]), str(error))

    def _run_in_pytorch(self, arguments: list[Any], reason: str) -> list[Any]:
        values = dict(zip(self.segment.inputs, arguments, strict=True))
        for node in values.keys() - self.segment.updates.keys():
            values[node] = as_traced(values[node], nodes.recorded(node))
        last_readers = {source: node for node in self.segment.body for source in node.all_input_nodes}
        for node in self.segment.body:
            is_light = nodes.is_item(node) or nodes.is_view(node) or nodes.is_number(node)
            with timing.of_pytorch(node, None if is_light else reason):
                values[node] = nodes.call(node, values)
            for source in node.all_input_nodes:
                if last_readers[source] is node and source not in self.segment.outputs:
                    del values[source]
        return [values[node] for node in self.segment.outputs]
