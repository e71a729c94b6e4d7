"""Single operators."""

import functools
import operator

import numpy as np

import frit
from checks import F16, F32, summed, widened, within_ulps
from workloads.case import case, coarse, positive

SQUARE, WIDE, ROW = (1024, 1024), (1024, 4096), (1, 1024)
PLANE, CUBE_9, CUBE_32 = (1, 1024, 1024), (9, 1024, 1024), (32, 1024, 1024)


def operands(dtype, *shapes, transforms=()):
    """Normal draws that broadcast to the first shape, each through its transform if it has one."""

    def inputs(draw):
        limit = draw.fit(shapes[0])
        return [
            draw.normal(tuple(map(min, shape, limit)), dtype, *transforms[i : i + 1])
            for i, shape in enumerate(shapes)
        ]

    return inputs


def maths(function, ulps):
    return lambda *xs: within_ulps(function(*map(widened, xs)), xs[0].dtype, ulps)


def add_list(arrays):
    return functools.reduce(frit.add, arrays)


def listed(inputs):
    return lambda draw: [inputs(draw)]


def arithmetic():
    yield case("add_small_f32", frit.add, np.add, operands(F32, ROW, ROW))
    yield case("add_5d_f32", frit.add, np.add, operands(F32, *[(2, 32, 256, 32, 32)] * 2))
    yield case("sub_bcast_f32", frit.subtract, np.subtract, operands(F32, CUBE_32, PLANE))
    yield case("sub_tiny_f32", frit.subtract, np.subtract, operands(F32, (4, 4, 4), (1, 4, 4)))
    yield case("mul_f32", frit.multiply, np.multiply, operands(F32, WIDE, WIDE))
    yield case(
        "addn_five_f16",
        add_list,
        lambda xs: xs[0] + xs[1] + xs[2] + xs[3] + xs[4],
        listed(operands(F16, *[PLANE] * 5)),
    )
    for name in ("maximum", "minimum"):
        pair = getattr(frit, name), getattr(np, name)
        yield case(f"{name}_f32", *pair, operands(F32, CUBE_32, CUBE_32))
        yield case(f"{name}_outer_f16", *pair, operands(F16, CUBE_32, PLANE))
        yield case(f"{name}_mid_f16", *pair, operands(F16, (32, 32, 32, 256), (32, 32, 1, 256)))
    for length in (4095, 799):
        yield case(f"exp_{length}_f16", frit.exp, maths(np.exp, 2), operands(F16, (1024, length)))


def arithmetic_in(suffix, dtype):
    yield case(f"addn_{suffix}", add_list, lambda xs: xs[0] + xs[1], listed(operands(dtype, PLANE, PLANE)))
    yield case(f"sub_{suffix}", frit.subtract, np.subtract, operands(dtype, CUBE_32, CUBE_32))
    yield case(f"div_{suffix}", frit.divide, np.divide, operands(dtype, SQUARE, SQUARE))
    for kind, shape in {"full": CUBE_9, "row": (9, 1024, 1), "batch": (9, 1, 1), "scalar": (1, 1, 1)}.items():
        inputs = operands(dtype, CUBE_9, shape, transforms=[positive])
        yield case(f"pow_{kind}_{suffix}", frit.pow, maths(np.power, 4), inputs)
    yield case(f"exp_{suffix}", frit.exp, maths(np.exp, 2), operands(dtype, WIDE))
    yield case(f"log_{suffix}", frit.log, maths(np.log, 2), operands(dtype, CUBE_9, transforms=[np.abs]))
    yield case(f"sqrt_{suffix}", frit.sqrt, np.sqrt, operands(dtype, SQUARE, transforms=[np.abs]))
    inputs = operands(dtype, CUBE_32, transforms=[np.abs])
    yield case(f"rsqrt_{suffix}", frit.rsqrt, maths(lambda x: 1 / np.sqrt(x), 2), inputs)
    yield case(f"reciprocal_{suffix}", frit.reciprocal, lambda x: 1 / x, operands(dtype, ROW))


def signs_and_comparisons_in(suffix, dtype):
    def quarters(x):
        """The first is a tie below zero, for the shapes that hold no more."""
        return np.concatenate([[-2.5], np.rint(8 * x[1:]) / 4])

    pairs = {"abs": (frit.abs, np.abs), "neg": (frit.negative, np.negative), "round": (frit.round, np.rint)}
    for name, pair in pairs.items():
        for kind, shape in {"2d": SQUARE, "1": (1,), "1x1": (1, 1)}.items():
            yield case(f"{name}_{kind}_{suffix}", *pair, operands(dtype, shape, transforms=[quarters]))
    rows = operands(dtype, ROW, ROW, transforms=[coarse, coarse])
    for name in ("equal", "less_equal", "greater_equal"):
        yield case(f"{name}_{suffix}", getattr(frit, name), getattr(np, name), rows)
    yield case(f"equal_itself_{suffix}", frit.equal, operator.eq, lambda draw: rows(draw)[:1] * 2)


def movement_in(suffix, dtype, expanded_axis):
    yield case(
        f"reshape_{suffix}",
        lambda x: frit.reshape(x, (-1, 1024)),
        lambda x: x.reshape(x.shape[0] * x.shape[1], 1024),
        lambda draw: [draw.rng.integers(100, size=draw.fit((64, 128, 1024))).astype(dtype)],
    )
    yield case(
        f"expand_dims_{suffix}",
        lambda x: frit.expand_dims(x, axis=expanded_axis),
        lambda x: np.expand_dims(x, expanded_axis),
        operands(dtype, CUBE_32),
    )
    yield case(
        f"tile_{suffix}", lambda x: frit.tile(x, (3,)), lambda x: np.hstack([x, x, x]), operands(dtype, WIDE)
    )
    yield case(
        f"trans_data_{suffix}",
        lambda x: frit.permute_dims(x, (0, 2, 1, 3)),
        lambda x: x.swapaxes(1, 2),
        operands(dtype, (8, 24, 38, 38)),
    )


def cast(name, source, target):
    return case(
        name,
        lambda x: frit.astype(x, target),
        lambda x: x.astype(target),
        lambda draw: [draw.rng.uniform(-1, 1, draw.fit((32, 32, 14, 14, 16))).astype(source)],
    )


def select():
    def inputs(draw):
        return [np.array([0, 1], np.int8), *operands(F16, (2, 2, 2), (2, 2, 2))(draw)]

    return case("select_f16", frit.where, lambda c, a, b: np.dstack([b[:, :, 0], a[:, :, 1]]), inputs)


def one_hot(count, suffix, dtype):
    return case(
        f"one_hot_{count}_{suffix}",
        lambda indices: frit.one_hot(indices, 16, axis=0, dtype=dtype),
        lambda indices: (np.arange(16)[:, None] == indices).astype(dtype),
        lambda draw: [(draw.rng.permutation(count) % 17 - 1).astype(dtype)],
    )


def sums_in(suffix, dtype, shape):
    inputs = operands(dtype, shape, transforms=[lambda x: x + 0.25])
    yield case(
        f"reduce_sum_all_{suffix}",
        lambda x: frit.sum(x).reshape(1),
        lambda x: summed(x.ravel(), keepdims=True),
        inputs,
    )
    yield case(
        f"reduce_sum_last_{suffix}",
        lambda x: frit.sum(x, axis=-1, keepdims=True),
        lambda x: summed(x, -1, keepdims=True),
        inputs,
    )


def extremes_in(suffix, dtype, name, shift):
    """`shift` takes the data to the side of zero where a zero would win."""
    ours, theirs = getattr(frit, name), getattr(np, name)
    inputs = operands(dtype, CUBE_9, transforms=[lambda x: x + shift])
    yield case(f"reduce_{name}_all_{suffix}", lambda x: ours(x).reshape(1), lambda x: theirs(x)[None], inputs)
    yield case(f"reduce_{name}_last_{suffix}", lambda x: ours(x, axis=2), lambda x: theirs(x, axis=2), inputs)


def cases():
    yield from arithmetic()
    for suffix, dtype, expanded_axis, summed_shape in (("f32", F32, 1, CUBE_9), ("f16", F16, 2, (9, 1024))):
        yield from arithmetic_in(suffix, dtype)
        yield from signs_and_comparisons_in(suffix, dtype)
        yield from movement_in(suffix, dtype, expanded_axis)
        yield from sums_in(suffix, dtype, summed_shape)
        yield from extremes_in(suffix, dtype, "min", 8)
        yield from extremes_in(suffix, dtype, "max", -8)
    yield cast("cast_f16_f32", F16, F32)
    yield cast("cast_f32_f16", F32, F16)
    yield select()
    short_rows = operands(F16, (21, 4, 28), transforms=[lambda x: 1 + x / 2])
    yield case("swizzle_noop_reduce", lambda x: frit.sum(x, axis=2), lambda x: summed(x, 2), short_rows)
    for count in (1024, 32):
        yield one_hot(count, "i32", np.int32)
        yield one_hot(count, "f32", F32)
