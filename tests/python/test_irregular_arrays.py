"""Byte-swapped and misaligned arrays, of which a jitted function converts only what it reads."""

import tracemalloc

import numpy as np
import pytest

import frit
from comparing import assert_alike, count_recordings


def swapped(x):
    return x.astype(x.dtype.newbyteorder())


def shifted(x):
    return np.frombuffer(bytearray(b"\0" + x.tobytes()), x.dtype, offset=1).reshape(x.shape)


def packed(x, tag="u1"):
    records = np.zeros(x.shape, [("tag", tag), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


LAYOUTS = {
    "swapped": swapped,
    "shifted": shifted,
    "packed": packed,
    "packed by twos": lambda x: packed(x, "u2"),
    "swapped and packed": lambda x: packed(swapped(x)),
    "swapped, shifted and strided": lambda x: shifted(swapped(x[::-1].T)).T[::-1],
}
each_layout = pytest.mark.parametrize("lay_out", LAYOUTS.values(), ids=LAYOUTS)


def random_bits(shape, dtype):
    bits = np.random.default_rng(0).integers(0, 256, (*shape, np.dtype(dtype).itemsize), np.uint8)
    x = bits.view(dtype)[..., 0]
    return np.where(np.isnan(x), x.dtype.type(0), x)


@each_layout
@pytest.mark.parametrize("dtype", [np.int16, np.float16, np.uint32, np.float32, np.int64, np.float64])
def test_every_bit_is_read(lay_out, dtype):
    def fn(x, ids):
        return np.negative(x[3]), np.negative(x[ids, ::-2]), x.T[:, 7].max()

    x, ids = random_bits((40, 37), dtype), np.array([-1, 5])
    assert_alike(frit.jit(fn)(lay_out(x), ids), fn(x, ids))


@each_layout
def test_the_whole_array_beside_constants_and_other_arrays(lay_out):
    def fn(plain, x, nothing, one):
        return (np.arange(6.0) ** 2 * x) @ plain, nothing + 1, one + 1

    x, jitted = np.arange(30.0).reshape(5, 6), frit.jit(fn)
    for step in range(3):
        arrays = x + step, x[:0], x[:1, 2:3]
        assert_alike(jitted(x.T.copy(), *map(lay_out, arrays)), fn(x.T, *arrays))
    assert count_recordings(jitted) == 1


def test_a_recording_serves_no_other_layout():
    x, jitted = np.arange(60.0).reshape(20, 3), frit.jit(lambda x: x[1] * 2)
    for lay_out in 2 * [np.copy, *LAYOUTS.values()]:
        assert_alike(jitted(lay_out(x)), x[1] * 2)


@each_layout
def test_writes_into_it_and_beside_it(lay_out):
    def into(x, out):
        x[2] += x[3]

    def beside(x, out):
        out[:] = x[2] * 2

    x = np.arange(160.0).reshape(40, 4)
    ours, theirs = (lay_out(x), np.zeros(4)), (x.copy(), np.zeros(4))
    for fn in into, beside:
        for jitted in 2 * [frit.jit(fn)]:
            jitted(*ours)
            fn(*theirs)
    np.testing.assert_array_equal(ours[0], theirs[0])
    assert_alike(ours[1], theirs[1])


def test_a_write_into_the_same_memory_comes_after_the_read():
    def fn(x, out):
        out[1:] = x[:-1]

    ours, theirs = np.arange(4096, dtype=np.int32), np.arange(4096, dtype=np.int32)
    frit.jit(fn)(ours.view(ours.dtype.newbyteorder()), ours)
    fn(theirs.view(theirs.dtype.newbyteorder()), theirs)
    assert_alike(ours, theirs)


@each_layout
def test_indices_are_checked(lay_out):
    jitted, x = frit.jit(lambda x, ids: x[ids[:2]]), np.arange(5.0)
    assert_alike(jitted(x, lay_out(np.full(40, 4))), np.array([4.0, 4.0]))
    with pytest.raises(IndexError):
        jitted(x, lay_out(np.full(40, 5)))


@each_layout
def test_gradients(lay_out):
    def loss(w, x):
        return (w * x[1] ** 2).sum()

    x = np.arange(60.0).reshape(20, 3)
    for gradient in frit.jit(frit.grad(loss)), frit.grad(frit.jit(loss)):
        assert_alike(gradient(np.ones(3), lay_out(x)), x[1] ** 2)


@pytest.mark.cpu_only
@each_layout
@pytest.mark.parametrize(
    "fn",
    [
        lambda x, ids: x[3].mean(),
        lambda x, ids: x[ids].max(),
        lambda x, ids: x.T[:, :, 5].sum(),
        lambda x, ids: np.add(x[3], 1, out=x[3]).sum(),
    ],
    ids=["frame", "gather", "transposed", "write"],
)
def test_what_is_not_read_is_not_copied(lay_out, fn):
    x, ids, jitted = lay_out(np.ones((512, 128, 64), np.float32)), np.array([1, 7]), frit.jit(fn)
    tracemalloc.start()
    try:
        for _ in range(2):
            jitted(x, ids)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < x.nbytes / 2
    assert jitted.explain(x, ids).temporary_bytes < x.nbytes / 8
