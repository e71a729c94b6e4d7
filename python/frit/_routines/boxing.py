"""Makes Python's objects of the words that a routine leaves."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from frit import _core
from frit._base import strided
from frit._base.types import DType, NumpyArray, Shape
from frit._routines.merging import ArrayForm, Form, Other
from frit._routines.values import Kind
from frit._routines.variants import Parameter


def _view(array: NumpyArray, offset: int, shape: Shape, strides: Shape) -> NumpyArray:
    size, restrided = array.itemsize, np.lib.stride_tricks.as_strided
    start = restrided(array, (2,), (offset * size,))[1:]
    return restrided(start, shape, [stride * size for stride in strides])


def _is_whole(array: NumpyArray, offset: int, shape: Shape, strides: Shape) -> bool:
    triples = zip(shape, strides, array.strides, strict=False)
    return (offset, shape) == (0, array.shape) and all(
        n < 2 or a * array.itemsize == b for n, a, b in triples
    )


class Boxer:
    def __init__(
        self,
        parameters: Sequence[Parameter],
        arguments: Sequence[Any],
        words: Sequence[int],
        retype: Callable[[DType], DType] | None = None,
    ) -> None:
        """`words` are those of the arguments. The run, which owns the temporaries, must outlive the boxer."""
        self._parameters, self._arguments, self._words, self._retype = parameters, arguments, words, retype
        self._temporaries: dict[int, NumpyArray] = {}

    def boxed(self, form: Form | None, words: Iterator[int]) -> Any:
        assert form is not None
        count = len(form.members)
        chosen = [next(words) & 1 for _ in range(count)].index(1) if count > 1 else 0
        member, result = form.members[chosen], None
        slots = {dtype: next(words) for dtype in form.slots}
        if type(member) is Kind:
            result = (Kind(self._retype(member.dtype)) if self._retype else member).read(slots[member.dtype])
        elif type(member) is Other:
            result = member.value
        if form.array is not None:
            base, offset, size = next(words), next(words), next(words)
            strides = tuple(next(words) for _ in form.array.extents)
            shape = tuple(next(words) if known is None else known for known in form.array.extents)
            result = (
                self._array(form.array, base, size, offset, shape, strides)
                if member is form.array
                else result
            )
        if form.sequence is not None and member is form.sequence:
            return tuple.__new__(
                form.sequence.kind, [self.boxed(item, words) for item in form.sequence.items]
            )
        for _ in range(form.num_parts_of_items):
            next(words)
        return result

    def _array(self, form: ArrayForm, base: int, size: int, *geometry: Any) -> NumpyArray:
        dtype = self._retype(form.dtype) if self._retype else form.dtype
        pairs = zip(self._parameters, self._arguments, strict=True)
        roots = [x for each, x in pairs if each.owner & form.owners and self._words[each.word] == base]
        roots = [x for x in roots if x.dtype == dtype]
        if not roots:
            if base not in self._temporaries:
                _, shape, strides = geometry
                is_dense = size == math.prod(shape) and strides == strided.row_major_strides(shape, 1)
                self._temporaries[base] = _core.copy_from(base, dtype, shape if is_dense else (size,))
            roots = [self._temporaries[base]]
        whole = next((x for x in roots if _is_whole(x, *geometry)), None)
        return _view(roots[0], *geometry) if whole is None else whole
