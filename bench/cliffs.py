"""A sweep of plain operations over awkward extents, axes, layouts and dtypes, in search of slow spots."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from bench.engines import Function, Ops
from bench.workloads import F32, Input, Workload, layer_norm, near_one, normal

Shape = tuple[int, ...]
ELEMENTS = 1 << 22
ROW_LENGTHS = (3, 7, 16, 31, 100, 257, 1024, 4099, 65536, 1_000_000)
BOX = (127, 256, 131)
PRIME_SQUARE, EVEN_SQUARE = (2039, 2039), (2048, 2048)


def spelled(numbers: Shape) -> str:
    return f"({','.join(map(str, numbers))})"


def point(
    what: str, function: Function, *shapes: Shape, dtype: DTypeLike = F32, result: DTypeLike | None = None
) -> Workload:
    dtype = np.dtype(dtype)
    title = f"{what}, {dtype.kind}{8 * dtype.itemsize} {spelled(shapes[0])}"
    inputs = [
        near_one(shape, dtype)
        if dtype.kind == "f"
        else Input(shape, dtype, lambda r, n: r.integers(1, 99, n))
        for shape in shapes
    ]
    name = "_".join(["cliff", *"".join(c if c.isalnum() else " " for c in title).split()])
    return Workload(name, title, function, inputs, np.dtype(result or dtype), group="cliffs")


def summing(axis: int | Shape) -> Function:
    return lambda xp, x: x.sum(axis=axis)


def largest(axis: int) -> Function:
    return lambda xp, x: xp.max(x, axis=axis)


def permuting(axes: Shape) -> Function:
    return lambda xp, x: xp.permute(x, axes)


def multiply_add(xp: Ops, a: Any, b: Any) -> Any:
    return a * b + a


def softmax(xp: Ops, x: Any) -> Any:
    return xp.softmax(x)


def stencil(xp: Ops, x: Any) -> Any:
    return x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]


def lengths() -> Iterator[Workload]:
    for length in (1021, 16384, 65537, 1 << 20, 4_194_301):
        yield point("a*b + a", multiply_add, (length,), (length,))
        yield point("sum", summing(0), (length,))


def rows() -> Iterator[Workload]:
    for length in ROW_LENGTHS:
        shape = (ELEMENTS // length | 1, length)
        yield point("sum of rows", summing(1), shape)
        yield point("sum of columns", summing(0), shape)
        yield point("softmax", softmax, shape)
        yield point("times a row", multiply_add, shape, (length,))
    for length in (5, 48, 1031):
        shape, row = (ELEMENTS // length, length), (length,)
        yield point("times a column", multiply_add, shape, (shape[0], 1))
        yield Workload(
            f"cliff_layer_norm_{length}",
            f"layer norm, f32 {spelled(shape)}",
            layer_norm,
            [normal(shape, F32), near_one(row, F32), normal(row, F32)],
            F32,
            group="cliffs",
        )


def axes() -> Iterator[Workload]:
    for over in (*itertools.combinations(range(3), 1), *itertools.combinations(range(3), 2)):
        yield point(f"sum over {spelled(over)}", summing(over), BOX)
    for axis in range(3):
        yield point(f"max over ({axis})", largest(axis), BOX)
    for axis in range(2):
        yield point(f"argmax over ({axis})", lambda xp, x, a=axis: x.argmax(a), PRIME_SQUARE, result=np.int64)


def layouts() -> Iterator[Workload]:
    for square in (PRIME_SQUARE, EVEN_SQUARE):
        yield point("a + b.T", lambda xp, a, b: a + b.T, square, square)
        yield point("transpose", permuting((1, 0)), square)
        yield point("5-point stencil", stencil, square)
    yield point("a.T * b.T", lambda xp, a, b: a.T * b.T, PRIME_SQUARE, PRIME_SQUARE)
    yield point("sum of rows of a.T", lambda xp, x: x.T.sum(axis=1), PRIME_SQUARE)
    yield point("softmax of a.T", lambda xp, x: xp.softmax(x.T), PRIME_SQUARE)
    yield point("channels to last", permuting((0, 2, 3, 1)), (27, 3, 224, 224))
    yield point("channels to first", permuting((0, 3, 1, 2)), (27, 224, 224, 3))
    yield point("channels to last", permuting((0, 2, 3, 1)), (21, 64, 56, 56))
    yield point("even + odd columns", lambda xp, x: x[:, ::2] + x[:, 1::2], EVEN_SQUARE)
    yield point("sum of every 13th", lambda xp, x: x[:, ::13].sum(axis=1), PRIME_SQUARE)
    yield point("3 columns of each row", lambda xp, x: 2 * x[:, 1:4], (ELEMENTS // 7, 7))
    yield point("outer product", lambda xp, a, b: a * b, (2039, 1), (1, 2053))
    yield point("middle axis broadcast", multiply_add, BOX, (127, 1, 131))


def dtypes() -> Iterator[Workload]:
    shape = (4099, 1021)
    for dtype in (np.float64, np.int64, np.int32, np.int16, np.uint8):
        yield point("a*b + a", multiply_add, shape, shape, dtype=dtype)
        yield point("max of rows", largest(1), shape, dtype=dtype)
    for axis, (narrow, wide) in itertools.product((0, 1), [(np.float64, np.float64), (np.int32, np.int64)]):
        yield point(f"sum over ({axis})", summing(axis), shape, dtype=narrow, result=wide)
    yield point("a // 7", lambda xp, x: x // 7, shape, dtype=np.int32)
    yield point("a % b", lambda xp, a, b: a % b, shape, shape, dtype=np.int32)
    yield point("exp", lambda xp, x: xp.lib.exp(x), shape, dtype=np.float64)
    yield point("log", lambda xp, x: xp.lib.log(x), shape, dtype=np.float64)
    yield point("transpose", permuting((1, 0)), shape, dtype=np.float64)
    yield point("transpose", permuting((1, 0)), shape, dtype=np.uint8)


CLIFFS = [*lengths(), *rows(), *axes(), *layouts(), *dtypes()]
