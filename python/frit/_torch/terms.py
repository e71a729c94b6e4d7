"""The values of a frit graph, with PyTorch's dtypes and with operators."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import torch

from frit import _core
from frit._base.dtypes import bfloat16, is_bfloat16
from frit._base.types import DType
from frit._core import Length

Number: TypeAlias = bool | int | float
Operand: TypeAlias = "Term | Number"
Ints: TypeAlias = Sequence[int]

_NAMES = "bool uint8 int8 int16 int32 int64 float16 float32 float64"
_NUMPY_DTYPES: dict[torch.dtype, DType] = {getattr(torch, name): np.dtype(name) for name in _NAMES.split()}
_TORCH_DTYPES = {ours: theirs for theirs, ours in _NUMPY_DTYPES.items()}
DTYPES = frozenset({*_NUMPY_DTYPES, torch.bfloat16})


def numpy_dtype(dtype: torch.dtype) -> DType:
    return bfloat16() if dtype == torch.bfloat16 else _NUMPY_DTYPES[dtype]


def torch_dtype(dtype: DType) -> torch.dtype:
    return torch.bfloat16 if is_bfloat16(dtype) else _TORCH_DTYPES[dtype]


class Unsupported(Exception):
    """frit does not do exactly what PyTorch does here, so PyTorch runs the op. The text says why."""


def working(dtype: torch.dtype) -> torch.dtype:
    """What PyTorch computes in for a result of this dtype."""
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


def _kind(dtype: torch.dtype) -> int:
    return 2 if dtype.is_floating_point else int(dtype != torch.bool)


def common_dtype(*operands: Operand) -> torch.dtype:
    """PyTorch's promotion, in which 0-d tensors and then numbers count only if they are of a higher kind."""
    of_number = {bool: torch.bool, int: torch.int64, Length: torch.int64, float: torch.get_default_dtype()}
    classes = (
        [x.dtype for x in operands if isinstance(x, Term) and x.shape],
        [x.dtype for x in operands if isinstance(x, Term) and not x.shape],
        [of_number[type(x)] for x in operands if not isinstance(x, Term)],
    )
    return max((functools.reduce(torch.promote_types, dtypes) for dtypes in classes if dtypes), key=_kind)


def _scalar(number: Number) -> np.generic:
    if not isinstance(number, bool | int | float | Length):
        raise Unsupported(f"a {type(number).__name__} in place of a number")
    return np.float64(number) if isinstance(number, float) else np.int64(int(number))


def full(graph: _core.Graph, shape: Ints, number: Number, dtype: torch.dtype) -> Term:
    if not dtype.is_floating_point and dtype != torch.bool:
        limits = torch.iinfo(dtype)
        if not limits.min <= number <= limits.max:
            raise Unsupported(f"{number} is outside the range of {dtype}")
    if type(number) is Length:
        like = graph.full((), np.int64(0), numpy_dtype(torch.int64))
        return Term(graph, _core.length_like(like, number)).to(dtype).expand(shape)
    return Term(graph, graph.full(shape, _scalar(number), numpy_dtype(working(dtype)))).to(dtype)


class Term:
    """A value of a graph, with operators. A second operand is converted to the dtype of the first."""

    __slots__ = ("dtype", "graph", "shape", "value")

    def __init__(self, graph: _core.Graph, value: _core.Value) -> None:
        self.graph, self.value = graph, value
        self.shape = value.shape
        self.dtype = torch_dtype(value.dtype)

    def new(self, value: _core.Value) -> Term:
        return Term(self.graph, value)

    def alike(self, other: Operand) -> Term:
        return other.to(self.dtype) if isinstance(other, Term) else full(self.graph, (), other, self.dtype)

    def filled(self, number: Number) -> Term:
        return full(self.graph, self.shape, number, self.dtype)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def axis(self, dim: int) -> int:
        if not self.shape:
            raise Unsupported("a dimension of a 0-d tensor")
        return dim % self.rank

    def axes(self, dims: Ints | int | None) -> list[int]:
        """The axes that a reduction's `dim` argument names. None or an empty list means all."""
        if dims is None or not self.shape:
            return list(range(self.rank))
        return sorted(map(self.axis, [dims] if isinstance(dims, int) else dims or range(self.rank)))

    def to(self, dtype: torch.dtype) -> Term:
        if dtype == self.dtype:
            return self
        if self.dtype.is_floating_point and dtype in (torch.uint8, torch.int8, torch.int16):
            return self.to(torch.int64).to(dtype)  # PyTorch wraps these, where frit would saturate.
        if working(dtype) not in (dtype, self.dtype):
            return self.to(working(dtype)).to(dtype)  # PyTorch rounds twice.
        return self.new(_core.astype(self.value, numpy_dtype(dtype)))

    def wide(self) -> Term:
        return self.to(working(self.dtype))

    def apply(self, name: str, other: Operand | None = None) -> Term:
        if other is None:
            return self.new(_core.unary(name, self.value))
        return self.new(_core.binary(name, self.value, self.alike(other).value))

    def reduce(self, name: str, axes: Ints | None, keepdims: bool = True) -> Term:
        return self.new(_core.reduce(name, self.value, axes, keepdims))

    def sum(self, axes: Ints | None, keepdims: bool = True) -> Term:
        return self.reduce("sum", axes, keepdims)

    def fma(self, factor: Operand, addend: Operand) -> Term:
        return self.new(_core.fma(self.value, self.alike(factor).value, self.alike(addend).value))

    def where(self, condition: Term, otherwise: Operand) -> Term:
        return self.new(_core.where(condition.value, self.value, self.alike(otherwise).value))

    def gradient(self, function: Callable[[Term], Term], cotangent: Term) -> Term:
        """That of the function at this point, by frit's own rules."""
        x = self.new(_core.alias(self.value))
        return self.new(*_core.vjp([function(x).value], [self.alike(cotangent).value], [x.value]))

    def check(self) -> None:
        """Makes the program raise `IndexError` unless every element is true."""
        fails = (~self.to(torch.bool)).reduce("any", None).reshape([1]).to(torch.int64)
        _core.take_along_axis(fails.value, fails.value, 0)

    def reshape(self, shape: Ints) -> Term:
        return self.new(_core.reshape(self.value, shape))

    def expand(self, shape: Ints) -> Term:
        return self.new(_core.broadcast_to(self.value, shape))

    def permute(self, order: Ints) -> Term:
        return self.new(_core.permute_dims(self.value, order))

    def swap(self, first: int, second: int) -> Term:
        order = list(range(self.rank))
        if order:
            order[first], order[second] = order[second], order[first]
        return self.permute(order)

    def with_extents(self, axis: int, *extents: int) -> tuple[int, ...]:
        """The shape, with these in place of one axis."""
        return *self.shape[:axis], *extents, *self.shape[axis + 1 :]

    def unsqueeze(self, axis: int) -> Term:
        return self.reshape((*self.shape[:axis], 1, *self.shape[axis:]))

    def along(self, axis: int, rank: int) -> Term:
        """A vector as one axis of a tensor of that rank."""
        return self.reshape([self.size if i == axis else 1 for i in range(rank)])

    def slice(self, axis: int, start: int, count: int, step: int = 1) -> Term:
        starts, steps = [0] * self.rank, [1] * self.rank
        starts[axis], steps[axis] = (start, step) if count else (0, 1)
        return self.new(_core.slice(self.value, starts, self.with_extents(axis, count), steps))

    def pad(self, axis: int, before: int, after: int, number: Number = 0) -> Term:
        befores, afters = [0] * self.rank, [0] * self.rank
        befores[axis], afters[axis] = before, after
        return self.new(_core.pad(self.value, befores, afters, _scalar(number)))

    def positions(self, axis: int) -> Term:
        """The index along an axis, in a shape that broadcasts against this one."""
        return self.new(self.graph.iota([self.shape[axis]], 0)).along(axis % self.rank, self.rank)

    def equals(self, other: Operand) -> Term:
        return self.apply("equal", other)

    def __add__(self, other: Operand) -> Term:
        return self.apply("bitwise_or" if self.dtype == torch.bool else "add", other)

    def __mul__(self, other: Operand) -> Term:
        return self.apply("bitwise_and" if self.dtype == torch.bool else "multiply", other)

    def __sub__(self, other: Operand) -> Term:
        return self.apply("subtract", other)

    def __rsub__(self, other: Number) -> Term:
        return self.alike(other) - self

    def __rtruediv__(self, other: Number) -> Term:
        return self.alike(other) / self

    def __truediv__(self, other: Operand) -> Term:
        return self.apply("divide", other)

    def __matmul__(self, other: Term) -> Term:
        """The matrix product, which for 16-bit floats stays in float32."""
        return self.new(_core.matmul(self.value, other.value, numpy_dtype(working(self.dtype))))

    def __neg__(self) -> Term:
        return self.apply("negative")

    def __invert__(self) -> Term:
        return self.apply("bitwise_invert")

    def __and__(self, other: Term) -> Term:
        return self.apply("bitwise_and", other)

    def __or__(self, other: Term) -> Term:
        return self.apply("bitwise_or", other)

    def __lt__(self, other: Operand) -> Term:
        return self.apply("less", other)

    def __le__(self, other: Operand) -> Term:
        return self.apply("less_equal", other)

    def __gt__(self, other: Operand) -> Term:
        return self.apply("greater", other)

    def __ge__(self, other: Operand) -> Term:
        return self.apply("greater_equal", other)


def concat(parts: Sequence[Term], axis: int) -> Term:
    return parts[0].new(_core.concat([part.value for part in parts], axis))
