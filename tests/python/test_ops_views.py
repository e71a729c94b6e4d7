"""Views, joins, gathers and creation functions. Each is written once, for `xp` to be NumPy or frit."""

import functools
import itertools

import numpy as np
import pytest

import frit
from checks import BF16, DTYPES, F16, F32, F64, LAYOUTS, LEVELS, check, sample


def check_like_numpy(function, *arguments, fusion="full"):
    check(frit.jit(functools.partial(function, frit), fusion=fusion)(*arguments), function(np, *arguments))


#: For an argument of rank 3.
VIEWS = {
    "reshape": lambda xp, x: xp.reshape(x, (x.shape[2], -1)),
    "flatten": lambda xp, x: xp.reshape(x, (-1,)),
    "expand_and_squeeze": lambda xp, x: xp.squeeze(xp.expand_dims(x[:, :1], axis=-1), axis=1),
    "broadcast_to": lambda xp, x: xp.broadcast_to(x[:, :1], (2, x.shape[0], 5, x.shape[2])),
    "broadcast_arrays": lambda xp, x: list(xp.broadcast_arrays(x[:1], x[:, :, :1])),
    "matrix_transpose": lambda xp, x: xp.matrix_transpose(x),
    "moveaxis": lambda xp, x: xp.moveaxis(x, 0, -1),
    "flip": lambda xp, x: xp.flip(x, axis=(0, 2)),
    "slices": lambda xp, x: x[1:, ::-2, 1:-1:3],
    "integers_and_new_axes": lambda xp, x: x[-1, None, ..., 1],
    "unstack": lambda xp, x: xp.unstack(x[:3], axis=0),
    "tile": lambda xp, x: xp.tile(x, (2, 1, 3)),
    "tile_to_a_higher_rank": lambda xp, x: xp.tile(x[0], (2, 2, 1)),
    "pad": lambda xp, x: xp.pad(x, ((0, 1), (2, 0), (3, 18)), constant_values=1),
    "concat_first": lambda xp, x: xp.concat([x, x[:1], x[::-1]], axis=0),
    "concat_last": lambda xp, x: xp.concat([x[..., 1:], x, x[..., :1]], axis=-1),
    "concat_many": lambda xp, x: xp.concat([x[:, i % 3 :] for i in range(7)], axis=1),
    "stack_last": lambda xp, x: xp.stack([x, x[::-1]], axis=-1),
    "roll": lambda xp, x: xp.roll(x, (1, -2), axis=(0, 2)),
    "roll_flat": lambda xp, x: xp.roll(x, 5),
    "triangles": lambda xp, x: (xp.tril(x, k=1), xp.triu(x, k=-1)),
    "transpose_reshape_transpose": lambda xp, x: xp.reshape(x.T, (x.shape[1], -1)).T,
    "slice_of_pad": lambda xp, x: xp.pad(x, 2)[1::2, :-3, ::-3],
    "reshape_of_pad": lambda xp, x: xp.reshape(xp.pad(x, 1), (x.shape[2] + 2, -1))[1:],
    "pad_of_reshape_of_concat": lambda xp, x: xp.pad(xp.reshape(xp.concat([x, x[::-1]], axis=1), (2, -1)), 3),
    "slice_of_tile": lambda xp, x: xp.tile(x, (1, 2, 3))[:, 1:, 2::5],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", VIEWS)
def test_view_of_each_layout(name, layout):
    check_like_numpy(VIEWS[name], LAYOUTS[layout](sample((4, 6, 35))))


@pytest.mark.parametrize(("shape", "dtype"), [((7, 211, 197), F16), ((9001, 11, 3), np.uint8)], ids=str)
@pytest.mark.parametrize("name", VIEWS)
def test_view_across_tasks(name, shape, dtype):
    check_like_numpy(VIEWS[name], sample(shape, dtype))


@pytest.mark.parametrize("fusion", LEVELS)
@pytest.mark.parametrize("name", VIEWS)
def test_view_between_computations(name, fusion):
    def around(xp, x):
        views = VIEWS[name](xp, x * 3 - xp.max(x, axis=1, keepdims=True))
        return [
            (view + 1, xp.sum(view, axis=-1))
            for view in (views if isinstance(views, list | tuple) else [views])
        ]

    check_like_numpy(around, sample((4, 6, 35), np.int32), fusion=fusion)


@pytest.mark.every_target
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_moves_of_each_dtype(dtype):
    def moves(xp, x):
        return x.T, x[::-1, ::2], xp.pad(x, 2), xp.concat([x, x[:, ::-1]], axis=1)

    check_like_numpy(moves, sample((37, 67), dtype))


@pytest.mark.parametrize("order", list(itertools.permutations(range(4))), ids=str)
def test_each_permutation(order):
    for shape, dtype in (((3, 17, 5, 33), F32), ((19, 24, 38, 21), F16)):
        check_like_numpy(lambda xp, x: xp.permute_dims(x, order), sample(shape, dtype))


@pytest.mark.parametrize("index_dtype", [np.int8, np.uint8, np.int32, np.int64])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_gathers(axis, index_dtype):
    def gathers(xp, x, indices):
        return xp.take_along_axis(x * 2, indices, axis=axis), xp.take(x, indices[0, 0], axis=axis)

    x = sample((5, 19, 67), F16)
    extent, shape = x.shape[axis], (*x.shape[:axis], 23, *x.shape[axis + 1 :])
    lowest = max(-extent, np.iinfo(index_dtype).min)
    check_like_numpy(gathers, x, np.random.default_rng(0).integers(lowest, extent, shape, index_dtype))


@pytest.mark.parametrize("count", [1, 67, 400_003])
@pytest.mark.parametrize("index", [10, -11, 2**32, -(2**63)])
def test_an_index_out_of_range_raises_and_the_next_call_works(index, count):
    table, indices = sample(10), np.arange(count) % 10
    with pytest.raises(IndexError):
        frit.take(table, np.append(indices[1:], index))
    check(frit.take(table, indices), table[indices])


def test_a_gather_under_a_pad_reads_no_index_in_the_border():
    check_like_numpy(lambda xp, x, i: xp.pad(xp.take(x, i - 50), 20), sample(7), np.arange(37) % 7 + 50)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("dtype", [np.dtype(np.int8), BF16, F64], ids=str)
def test_one_hot(axis, dtype):
    indices = np.arange(-3, 32).reshape(5, 7)
    want = np.moveaxis(np.where(indices[..., None] == np.arange(19), 5, -2), -1, axis).astype(dtype)
    check(frit.one_hot(indices, 19, axis=axis, on=5, off=-2, dtype=dtype), want)


CREATIONS = {
    "zeros": lambda xp, dtype: xp.zeros((3, 67), dtype=dtype),
    "ones": lambda xp, dtype: xp.ones((), dtype=dtype),
    "full": lambda xp, dtype: xp.full((517, 521), 7, dtype=dtype),
    "arange": lambda xp, dtype: xp.arange(67, dtype=dtype),
    "arange_down": lambda xp, dtype: xp.arange(120, 3, -7, dtype=dtype),
    "linspace": lambda xp, dtype: xp.linspace(1, 100, 67, dtype=dtype),
    "linspace_open": lambda xp, dtype: xp.linspace(0, 5, 17, dtype=dtype, endpoint=False),
    "eye": lambda xp, dtype: xp.eye(19, 35, k=2, dtype=dtype),
    "meshgrid": lambda xp, dtype: xp.meshgrid(xp.arange(19, dtype=dtype), xp.arange(3, dtype=dtype)),
}


@pytest.mark.parametrize("dtype", [np.dtype(np.uint8), np.dtype(np.int64), F16, F32, F64], ids=str)
@pytest.mark.parametrize("name", CREATIONS)
def test_creation(name, dtype):
    check_like_numpy(lambda xp: CREATIONS[name](xp, dtype))


def test_long_ranges():
    check_like_numpy(lambda xp: (xp.arange(2**40, 2**40 + 400_003), xp.arange(-1, 3, 1e-5)))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_creation_like_an_argument(dtype):
    check_like_numpy(lambda xp, x: (xp.zeros_like(x), xp.ones_like(x), xp.full_like(x, 3)), sample(67, dtype))
    made = frit.jit(lambda x: (frit.empty_like(x), frit.empty(67, dtype)))(sample(67, dtype))
    assert [(x.shape, x.dtype) for x in made] == [((67,), dtype)] * 2


@pytest.mark.every_target
@pytest.mark.parametrize(
    ("channels", "dtype"), [(2, np.float64), (3, np.uint8), (3, np.float32), (7, np.float16)]
)
def test_a_few_planes_are_interleaved(channels, dtype):
    planes = sample((channels, 3, 211), dtype)
    check(frit.jit(lambda x: np.moveaxis(x, 0, -1).copy())(planes), np.moveaxis(planes, 0, -1))
