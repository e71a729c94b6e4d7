"""The dtypes, and NumPy 2's rules of promotion with bfloat16 added.

bfloat16 is defined by ml_dtypes, which takes longer to import than frit and NumPy together. So it is imported
only when something asks for that dtype. Testing whether a dtype is bfloat16 imports nothing.
"""

import dataclasses
import functools
import importlib
from collections.abc import Iterable, Iterator, Set
from typing import Any, TypeAlias

import numpy as np

from frit import _core, _errors
from frit._base.types import DType, DTypeLike

bool_: DType = np.dtype(np.bool_)
int8: DType = np.dtype(np.int8)
int16: DType = np.dtype(np.int16)
int32: DType = np.dtype(np.int32)
int64: DType = np.dtype(np.int64)
uint8: DType = np.dtype(np.uint8)
uint16: DType = np.dtype(np.uint16)
uint32: DType = np.dtype(np.uint32)
uint64: DType = np.dtype(np.uint64)
float16: DType = np.dtype(np.float16)
float32: DType = np.dtype(np.float32)
float64: DType = np.dtype(np.float64)


@functools.cache
def bfloat16() -> DType:
    dtype: DType = np.dtype(importlib.import_module("ml_dtypes").bfloat16)
    return dtype


def is_bfloat16(x: object) -> bool:
    return isinstance(x, np.dtype) and x.type.__module__ == "ml_dtypes" and x == bfloat16()


class _WithBfloat16(Set[DType]):
    """A set of NumPy's dtypes and bfloat16. Only iterating over it imports ml_dtypes."""

    _from_iterable = frozenset  # What `|`, `-` and `&` return.

    def __init__(self, others: Iterable[DType]) -> None:
        self._others = frozenset(others)

    def __contains__(self, dtype: object) -> bool:
        return dtype in self._others or is_bfloat16(dtype)

    def __iter__(self) -> Iterator[DType]:
        return iter((*self._others, bfloat16()))

    def __len__(self) -> int:
        return len(self._others) + 1


SIGNED = frozenset({int8, int16, int32, int64})
UNSIGNED = frozenset({uint8, uint16, uint32, uint64})
INTEGERS = SIGNED | UNSIGNED
#: The dtypes of the array API standard, which has no 16-bit floats.
STANDARD = INTEGERS | {bool_, float32, float64}
FLOATS = _WithBfloat16({float16, float32, float64})
ALL = _WithBfloat16({*STANDARD, float16})
_CANONICAL = {dtype: dtype for dtype in (*STANDARD, float16)}

_KINDS: dict[str, Set[DType]] = {
    "bool": frozenset({bool_}),
    "signed integer": SIGNED,
    "unsigned integer": UNSIGNED,
    "integral": INTEGERS,
    "real floating": FLOATS,
    "complex floating": frozenset(),
    "numeric": _WithBfloat16({*INTEGERS, float16, float32, float64}),
}

#: What an operand brings to promotion: a dtype, or the type of a Python number, which is weak.
Promotable: TypeAlias = DType | type[int] | type[float]


def as_dtype(op: str, dtype: DTypeLike) -> DType:
    try:
        wanted = bfloat16() if isinstance(dtype, str) and dtype == "bfloat16" else np.dtype(dtype)
    except TypeError:
        raise _errors.TypeError(f"{op}: {dtype!r} is not a dtype") from None
    native = wanted if wanted.isnative else wanted.newbyteorder()
    found = bfloat16() if is_bfloat16(native) else _CANONICAL.get(native)
    if found is None:
        raise _errors.unsupported(f"{op}: the dtype {wanted}", "use a bool, integer or real float dtype")
    return found


def as_dtype_or(op: str, dtype: DTypeLike, default: DTypeLike) -> DType:
    """For a `dtype=` argument that may be None."""
    return as_dtype(op, default if dtype is None else dtype)


def name_of(kind: Promotable) -> str:
    return f"Python {kind.__name__}" if isinstance(kind, type) else str(kind)


def _for_numpy(kinds: Iterable[Promotable]) -> tuple[list[Any], dict[DType, DType]]:
    """The kinds with float16 for bfloat16, which promotes alike, and a map from NumPy's answers to ours."""
    listed = list(kinds)
    if not any(map(is_bfloat16, listed)):
        return listed, {}
    stand_ins = [float16 if is_bfloat16(kind) else kind for kind in listed]
    return stand_ins, {float16: float32 if float16 in listed else bfloat16()}


def promote(kinds: Iterable[Promotable]) -> DType:
    stand_ins, meant = _for_numpy(kinds)
    result = np.result_type(*(kind() if isinstance(kind, type) else kind for kind in stand_ins))
    return meant.get(result, result)


# The cache is typed because `np.dtype("float64") == float`, and the two promote differently.
@functools.lru_cache(maxsize=4096, typed=True)
def loop_dtypes(op: str, ufunc: np.ufunc, result: DType | None, *kinds: Promotable) -> tuple[DType, ...]:
    """The dtypes to which NumPy converts the operands of the ufunc. `result` is its `dtype` argument."""
    stand_ins, meant = _for_numpy(kinds)
    if result is not None:
        (asked,), meant = _for_numpy([result])
    else:
        asked = None
    try:
        loop = ufunc.resolve_dtypes((*stand_ins, None), signature=(*(None for _ in kinds), asked))
    except TypeError as error:
        given = " and ".join(map(name_of, kinds))
        raise _errors.TypeError(f"{op}: cannot take {given}; convert with astype. NumPy: {error}") from None
    return tuple(as_dtype(op, meant.get(dtype, dtype)) for dtype in loop[:-1])


def floating(dtype: DType) -> DType:
    """The dtype in which NumPy's maths functions work on `dtype`."""
    return dtype if dtype in FLOATS else promote([dtype, float16])


def of_total(dtype: DType) -> DType:
    """The dtype of a sum or product, for which bools and integers widen to 64 bits."""
    return dtype if dtype in FLOATS else uint64 if dtype in UNSIGNED else int64


def of_mean(dtype: DType) -> DType:
    return dtype if dtype in FLOATS else float64


def is_same_kind_cast(source: DType, target: DType) -> bool:
    (from_, to), _ = _for_numpy([source, target])
    return np.can_cast(from_, to, casting="same_kind")


def _dtype_of(op: str, array_or_dtype: Any) -> DType:
    is_array = hasattr(array_or_dtype, "dtype") and not isinstance(array_or_dtype, type)
    return as_dtype(op, array_or_dtype.dtype if is_array else array_or_dtype)


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype that arrays, dtypes and Python numbers promote to."""
    if not arrays_and_dtypes:
        raise _errors.ValueError("result_type: needs at least one array or dtype")
    weak: dict[type, Promotable] = {bool: bool_, int: int, _core.Length: int, float: float}
    return promote(
        weak[type(x)] if type(x) in weak else _dtype_of("result_type", x) for x in arrays_and_dtypes
    )


def can_cast(from_: Any, to: DTypeLike, /) -> bool:
    """Whether promotion can take an array or a dtype to the dtype `to`."""
    target = as_dtype("can_cast", to)
    return promote([_dtype_of("can_cast", from_), target]) == target


def isdtype(dtype: DTypeLike, kind: Any) -> bool:
    """Whether the dtype is of a kind such as "real floating", is a given dtype, or is any of a tuple."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return as_dtype("isdtype", dtype) == as_dtype("isdtype", kind)
    if kind not in _KINDS:
        raise _errors.ValueError(
            f"isdtype: unknown kind {kind!r}; the kinds are {', '.join(map(repr, _KINDS))}"
        )
    return as_dtype("isdtype", dtype) in _KINDS[kind]


@dataclasses.dataclass(frozen=True)
class FloatInfo:
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


def finfo(type: Any, /) -> FloatInfo:
    """The limits of a float dtype, or of an array's, as Python numbers."""
    dtype = _dtype_of("finfo", type)
    if dtype not in FLOATS:
        raise _errors.ValueError(f"finfo: {dtype} is not a float dtype; use iinfo")
    info = importlib.import_module("ml_dtypes").finfo(dtype) if is_bfloat16(dtype) else np.finfo(dtype)
    limits = (info.eps, info.max, info.min, info.smallest_normal)
    eps, largest, lowest, smallest_normal = map(float, limits)
    return FloatInfo(info.bits, eps, largest, lowest, smallest_normal, dtype)


def iinfo(type: Any, /) -> "np.iinfo[Any]":
    """The limits of an integer dtype, or of an array's."""
    dtype = _dtype_of("iinfo", type)
    if dtype not in INTEGERS:
        raise _errors.ValueError(f"iinfo: {dtype} is not an integer dtype; use finfo")
    return np.iinfo(dtype)


def fits(number: int, dtype: DType) -> bool:
    """Whether the integer dtype holds the number."""
    limits = np.iinfo(dtype)
    return limits.min <= number <= limits.max


def is_scalar_type(kind: type) -> bool:
    """Whether this is NumPy's class of the scalars of a dtype that frit has, such as `np.float32`."""
    is_concrete = issubclass(kind, np.generic) and kind in np.sctypeDict.values()
    return is_concrete and kind.__module__ in ("numpy", "ml_dtypes") and np.dtype(kind) in ALL
