"""Products that sum over shared axes. 16-bit floats are summed in float32, and the result is rounded once."""

from __future__ import annotations

import string
from collections.abc import Iterable
from typing import Any

from frit import _core, _errors
from frit._base import checks, dtypes
from frit._base.types import ArrayLike, ArrayResult, DTypeLike, Ints
from frit._calls.eager import operation
from frit._ops import diagonals, views
from frit._ops.conversion import astype
from frit._tracing.operands import promoted, traced
from frit._tracing.tracers import Role, Tracer

#: The letters of einsum's numbered subscripts, in the order in which an implicit result takes them.
_LETTERS = string.ascii_uppercase + string.ascii_lowercase


def _factors(op: str, *arrays: ArrayLike) -> list[_core.Value]:
    """The arrays in their common dtype. As in NumPy's products, a Python number is not weakly typed."""
    return promoted(op, [traced(op, x) for x in arrays])


@operation
def matmul(a: ArrayLike, b: ArrayLike, /, *, dtype: DTypeLike = None) -> ArrayResult:
    """The matrix product, as `a @ b`. `dtype` is the result's, and nothing is rounded to less before it."""
    left, right = _factors("matmul", a, b)
    result = dtypes.as_dtype_or("matmul", dtype, left.dtype)
    if not dtypes.is_same_kind_cast(left.dtype, result):
        raise _errors.TypeError(f"matmul: cannot give {result} from {left.dtype}; use astype on the result")
    return Tracer(_core.matmul(left, right, result))


@operation
def tensordot(
    a: ArrayLike, b: ArrayLike, /, axes: int | Iterable[Ints] = 2, *, strict: bool = True
) -> ArrayResult:
    """Contracts the last `axes` axes of `a` with the first of `b`, or a pair of lists of axes.

    With `strict=False` the contracted extents need only have equal products, and are flattened as listed.
    """
    left, right = _factors("tensordot", a, b)
    strict = checks.as_flag("tensordot", "strict", strict)
    if not isinstance(axes, Iterable) or getattr(axes, "ndim", 1) == 0:
        count = checks.as_int("tensordot", "axes", axes)
        return Tracer(_core.tensordot(left, right, count, strict), Role.TEMPORARY)
    lists = [checks.as_ints("tensordot", "each axis", side) for side in axes]
    if len(lists) != 2:
        raise _errors.ValueError(f"tensordot: axes must be a number or a pair of lists of axes, not {axes!r}")
    return Tracer(_core.tensordot_along(left, right, lists[0], lists[1], strict), Role.TEMPORARY)


@operation
def einsum(subscripts: str, /, *operands: ArrayLike) -> ArrayResult:
    """Sums of products in index notation, such as "bij,bjk->bik". The result is always a new array."""
    if not isinstance(subscripts, str):
        raise _errors.TypeError('einsum: the subscripts come first, as a string such as "ij,jk->ik"')
    if not operands:
        raise _errors.ValueError("einsum: needs at least one array")
    return Tracer(_core.einsum(subscripts.encode("ascii", "replace").decode(), _factors("einsum", *operands)))


@operation
def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> ArrayResult:
    """The dot products of the vectors along `axis`. The other axes broadcast."""
    a, b = (traced("vecdot", x) for x in (x1, x2))
    rows = [views.moveaxis(x, checks.as_axis("vecdot", axis, x.ndim), -1) for x in (a, b)]
    if rows[0].shape[-1] != rows[1].shape[-1]:
        raise _errors.ShapeError(f"vecdot: the shapes {a.shape} and {b.shape} differ along axis {axis}")
    checks.broadcast_shapes("vecdot", (x.shape for x in rows))
    return einsum("...i,...i->...", *rows)


# NumPy's other spellings.


@operation
def dot(a: ArrayLike, b: ArrayLike, /) -> ArrayResult:
    a, b = (traced("dot", x) for x in (a, b))
    if not a.ndim or not b.ndim:
        return a * b
    return matmul(a, b) if b.ndim <= 2 else tensordot(a, b, (-1, -2))


@operation
def inner(a: ArrayLike, b: ArrayLike, /) -> ArrayResult:
    a, b = (traced("inner", x) for x in (a, b))
    return tensordot(a, b, (-1, -1))[()] if a.ndim and b.ndim else a * b


@operation
def outer(a: ArrayLike, b: ArrayLike, /) -> ArrayResult:
    return views.ravel(a)[:, None] * views.ravel(b)


def _spelled(numbers: Iterable[Any]) -> str:
    letters = dict(enumerate(_LETTERS)) | {...: "..."}
    try:
        return "".join(letters[number] for number in numbers)
    except (KeyError, TypeError):
        raise _errors.ValueError(
            f"einsum: subscripts must be numbers from 0 to {len(_LETTERS) - 1} or `...`, not {numbers!r}"
        ) from None


def _labels(term: str, rank: int) -> list[str | int]:
    """A label for each axis: its letter, or its place within the ellipsis."""
    before, dots, after = term.partition("...")
    return [*before, *range(rank - len(before + after) if dots else 0), *after]


def _rearranged(subscripts: str, operand: ArrayLike) -> ArrayResult | None:
    """The view that NumPy gives if nothing is summed. None otherwise, and for subscripts that do not fit."""
    array = views.as_array("einsum", operand)
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    labels = _labels(given, array.ndim)
    letters = [label for label in labels if isinstance(label, str)]
    if not arrow:
        wanted = "..." + "".join(sorted(letter for letter in letters if letters.count(letter) == 1))
    order = _labels(wanted, len(set(labels)))
    if len(labels) != array.ndim or not set(letters) <= set(_LETTERS):
        return None
    extents = dict(zip(labels, array.shape, strict=True))
    if (
        set(order) != set(labels)
        or len(order) != len(extents)
        or tuple(map(extents.get, labels)) != array.shape
    ):
        return None
    for label in order:
        while len(axes := [axis for axis, each in enumerate(labels) if each == label][:2]) == 2:
            matrices = views.moveaxis(array, axes, (-2, -1))
            array = diagonals.of_last_axes("einsum", matrices, is_writable=True)
            labels = [*(each for axis, each in enumerate(labels) if axis not in axes), label]
    return views.permute_dims(array, list(map(labels.index, order)))[()]


def _safely_cast(x: ArrayLike, dtype: DTypeLike) -> ArrayResult:
    array = views.as_array("einsum", x)
    if not dtypes.can_cast(array.dtype, dtype):
        raise _errors.TypeError(f"einsum: dtype={dtype} cannot hold {array.dtype}; use astype")
    return astype(array, dtype)


def numpy_einsum(*args: Any, dtype: DTypeLike = None, optimize: Any = False) -> ArrayResult:
    """Also takes operands that alternate with lists of numbers. The order is always optimised."""
    subscripts, operands = args[0], args[1:]
    if not isinstance(subscripts, str):
        subscripts, operands = ",".join(map(_spelled, args[1::2])), args[:-1:2]
        if len(args) % 2:
            subscripts += "->" + _spelled(args[-1])
    if len(operands) == 1 and (view := _rearranged(subscripts, operands[0])) is not None:
        return view  # NumPy ignores `dtype` here.
    return einsum(subscripts, *(x if dtype is None else _safely_cast(x, dtype) for x in operands))
