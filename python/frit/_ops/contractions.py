"""Products that sum over shared axes. 16-bit floats are summed in float32, and the result is rounded once."""

from __future__ import annotations

import string
from collections.abc import Iterable
from typing import Any

from frit import _core, _errors
from frit._base import checks, dtypes
from frit._base.types import ArrayLike, ArrayResult, DTypeLike, Ints
from frit._calls.eager import operation
from frit._ops import views
from frit._ops.conversion import astype
from frit._tracing import tracers
from frit._tracing.operands import promoted, traced
from frit._tracing.tracers import Tracer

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
        return Tracer(_core.tensordot(left, right, checks.as_int("tensordot", "axes", axes), strict))
    lists = [checks.as_ints("tensordot", "each axis", side) for side in axes]
    if len(lists) != 2:
        raise _errors.ValueError(f"tensordot: axes must be a number or a pair of lists of axes, not {axes!r}")
    return Tracer(_core.tensordot_along(left, right, lists[0], lists[1], strict))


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
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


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


def numpy_einsum(*args: Any, dtype: DTypeLike = None, optimize: Any = False) -> ArrayResult:
    """Also takes operands that alternate with lists of numbers. The order is always optimised."""
    subscripts, operands = args[0], args[1:]
    if not isinstance(subscripts, str):
        subscripts, operands = ",".join(map(_spelled, args[1::2])), args[:-1:2]
        if len(args) % 2:
            subscripts += "->" + _spelled(args[-1])
    result = einsum(subscripts, *(x if dtype is None else astype(x, dtype) for x in operands))
    if len(operands) == 1 and isinstance(operands[0], Tracer) and result.shape and dtype is None:
        inputs, arrow, output = subscripts.partition("->")
        letters = list(filter(str.isalpha, inputs))
        if set(letters) <= set(output) if arrow else len(set(letters)) == len(letters):  # Nothing is summed.
            return tracers.possible_view(operands[0], tracers.value_of(result))
    return result
