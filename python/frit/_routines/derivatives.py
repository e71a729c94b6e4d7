"""Rewrites a routine so that each float has a companion: its tangent, or its number on a tape of slopes.

The new routine takes the old arguments and then their companions, and gives its results likewise. The
companion of an array is one with the same strides, and that of anything but a float is the thing itself.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence

from frit import _core
from frit._base import dtypes
from frit._base.types import DType
from frit._routines import ir
from frit._routines.ir import BOOL, DOUBLE, INDEX, Block, Value
from frit._routines.numpy_scalars import Template
from frit._routines.variants import GaveUp, Variants
from frit._routines.writer import Scope, Writer

_CONSTANT = frozenset({"floor", "ceil", "trunc", "round", "sign", "floor_divide"})
_SELECTING = frozenset({"minimum", "maximum"})
#: The slopes of these functions of C are those of the op with their name. These have no op.
_WITHOUT_OP = frozenset({"cbrt", "tgamma", "lgamma"})


@functools.cache
def _slopes(name: str, dtype: DType, count: int) -> Template:
    """By frit's own gradient rule."""

    def build(*inputs: _core.Value) -> list[_core.Value]:
        *xs, one = inputs
        result = _core.fma(*xs) if name == "fma" else (_core.unary if count == 1 else _core.binary)(name, *xs)
        return _core.vjp([result], [one], xs)

    return Template.of(build, [dtype] * (count + 1))


class _Rewriter(Writer):
    """Subclasses say what a companion is."""

    def __init__(self, source: Variants) -> None:
        super().__init__()
        self._source, old = source, source.routine
        self.routine.failures = old.failures
        self.routine.num_arguments, self.routine.num_results = 2 * old.num_arguments, 2 * old.num_results
        owners = [x.detail.owner for x in ir.walk(old.code) if x.op == "allocate"]
        self._shift = max([0, *owners, *(each.owner for each in source.parameters)]).bit_length()
        self._new: dict[Value, Value] = {}
        self._companions: dict[Value, Value] = {}

    def dtype_for(self, dtype: DType) -> DType:
        raise NotImplementedError

    def combined(self, dtype: DType, terms: Sequence[tuple[Value, Value]]) -> Value:
        """The companion of a float, from the companion of each operand and the slope along it."""
        raise NotImplementedError

    def converted(self, companion: Value, dtype: DType) -> Value:
        raise NotImplementedError

    def retyped(self, dtype: DType) -> DType:
        return self.dtype_for(dtype) if dtype in dtypes.FLOATS else dtype

    def result(self) -> Variants:
        self._sequence(self._source.routine.code)
        count, old = self._source.routine.num_arguments, self._source.parameters
        more = [
            each._replace(
                dtype=self.retyped(each.dtype), word=each.word + count, owner=each.owner << self._shift
            )
            for each in old
        ]
        return Variants(
            self.routine, [*old, *more], self._source.returned | self._source.returned << self._shift
        )

    def _companion(self, old: Value) -> Value:
        if old in self._companions or not (old.is_float or old.dtype is None):
            return self._companions.get(old) or self._new.get(old, old)
        dtype = None if old.dtype is None else self.dtype_for(old.dtype)
        if old.op == "variable":
            self._companions[old] = self.variable(dtype)
        elif old.op == "argument":
            self._companions[old] = Value(
                "argument", dtype, (), old.detail + self._source.routine.num_arguments
            )
        return self._companions.get(old) or self.zero(dtype)

    def _sequence(self, code: list[Value]) -> None:
        for old in code:
            new = (
                old
                if old.op == "label"
                else dataclasses.replace(old, args=tuple(self._new.get(x, x) for x in old.args))
            )
            self._new[old] = new
            self.code.append(new)
            self.scope = Scope(None)  # Nothing is shared between the slopes of two instructions.
            if old.body is not None:
                new.body = []
                with self.within(new.body, self.scope):
                    self._sequence(old.body)
            elif (companion := self._beside(old, new)) is not None:
                self._companions[old] = companion

    def _beside(self, old: Value, new: Value) -> Value | None:
        op, args = old.op, old.args
        subject = args[{"store": 2, "set": 0, "result": 0}[op]] if op in ("store", "set", "result") else old
        dtype = None if subject.dtype is None else self.retyped(subject.dtype)
        if op == "result":
            return self.emit(
                op, None, self._companion(args[0]), detail=old.detail + self._source.routine.num_results
            )
        if op == "allocate":
            block = Block(old.detail.owner << self._shift, self.retyped(old.detail.dtype))
            size = self.multiply(
                new.args[0], self.constant(block.dtype.itemsize // old.detail.dtype.itemsize)
            )
            return self.emit(op, None, size, *map(self._companion, args[1:]), detail=block)
        if not subject.is_float and (subject.dtype is not None or op not in ("choose", "get", "set")):
            return None
        if op in ("load", "store"):
            given = [
                self._companion(x) if place in (0, 2 if op == "store" else 0) else y
                for place, (x, y) in enumerate(zip(args, new.args, strict=True))
            ]
            return self.emit(
                op,
                None if op == "store" else dtype,
                *given,
                detail=old.detail._replace(owners=old.detail.owners << self._shift),
            )
        if op in ("get", "set", "choose") or old.detail == "where":
            return self.emit(
                "choose" if op == "apply" else op, None if op == "set" else dtype, *map(self._companion, args)
            )
        return self._of_arithmetic(old, new)

    def _of_arithmetic(self, old: Value, new: Value) -> Value | None:
        name, dtype = "add" if old.op == "total" else old.detail, old.dtype
        assert dtype is not None
        companions = [self._companion(x) for x in old.args]
        if old.op == "stop":
            return companions[1] if companions[1:] else None
        if name in _CONSTANT or not old.args[0].is_float or all(x.known is not None for x in companions):
            return None
        if name in ("copy", "astype", "nextafter"):
            return self.converted(companions[0], dtype)
        if name in _WITHOUT_OP or name == "bitcast":
            raise GaveUp
        work = dtypes.promote([dtype, dtypes.float32])
        inputs = [*(self.cast(x, work) for x in new.args), self.constant(1.0, work)]
        slopes = _slopes(name, work, len(new.args)).inlined(self, inputs)
        if name in _SELECTING:  # The operand that loses is left out.
            lost = (self.apply("equal", BOOL, slope, self.zero(work)) for slope in slopes)
            companions = [
                self.choose(flag, self.zero(x.dtype), x) for flag, x in zip(lost, companions, strict=True)
            ]
        return self.combined(
            dtype, [each for each in zip(companions, slopes, strict=True) if each[0].known is None]
        )


class _Tangents(_Rewriter):
    def dtype_for(self, dtype: DType) -> DType:
        return dtype

    def converted(self, companion: Value, dtype: DType) -> Value:
        return self.cast(companion, dtype)

    def combined(self, dtype: DType, terms: Sequence[tuple[Value, Value]]) -> Value:
        products = []
        for tangent, slope in terms:
            work = slope.dtype
            assert work is not None
            # A constant adds nothing, whatever the slope along it.
            is_finite = self.apply(
                "less", BOOL, self.apply("abs", work, slope), self.constant(float("inf"), work)
            )
            counts = self.either(is_finite, self.apply("not_equal", BOOL, tangent, self.zero(tangent.dtype)))
            product = self.apply("multiply", work, self.cast(tangent, work), slope)
            products.append(self.choose(counts, product, self.zero(work)))
        return self.cast(functools.reduce(lambda a, b: self.apply("add", a.dtype, a, b), products), dtype)


class _Numbers(_Rewriter):
    def dtype_for(self, dtype: DType) -> DType:
        return INDEX

    def converted(self, companion: Value, dtype: DType) -> Value:
        return companion

    def combined(self, dtype: DType, terms: Sequence[tuple[Value, Value]]) -> Value:
        pairs = [(number, self.cast(slope, DOUBLE)) for number, slope in terms]
        result = self.emit("record", INDEX, *pairs[0], *(*pairs, (self.zero(INDEX), self.zero(DOUBLE)))[1])
        return (
            self.emit("record", INDEX, result, self.constant(1.0, DOUBLE), *pairs[2]) if pairs[2:] else result
        )


def with_tangents(source: Variants) -> Variants:
    return _Tangents(source).result()


def with_numbers(source: Variants) -> Variants:
    return _Numbers(source).result()
