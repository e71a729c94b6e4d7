"""Where NumPy's functions give a view, a scalar or an error, and options that are arrays."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import frit
from checks import BF16, check, sample
from comparing import assert_alike, assert_left_to_numpy, assert_refused, compare, interpreted

X = sample((3, 3), np.float64)
I8 = np.array([3, -2, 100], np.int8)


def eagerly(fn):
    return lambda *args: fn(*map(frit.asarray, args))


MODES = pytest.mark.parametrize("mode", [frit.jit, eagerly])


@pytest.mark.parametrize(
    "make",
    [
        lambda x: np.tensordot(x, x),
        lambda x: np.inner(x[0], x[1]),
        lambda x: np.copy(x.sum()),
        lambda x: x.sum().copy(),
        lambda x: x.sum()[...],
        lambda x: np.expand_dims(x.sum(), ()),
        lambda x: np.broadcast_arrays(x.sum(), 1)[0],
        lambda x: np.pad(x.sum(), 1, "edge"),
        lambda x: np.flip(x[0, 0, ...]),
        lambda x: np.imag(x.sum()),
        np.linalg.norm,
        np.nanvar,
        lambda x: np.max(x[0, :0], initial=1),
        lambda x: np.average(x, returned=True)[1],
        lambda x: np.einsum("", x[0, 0, ...]),
        lambda x: np.sum(x.sum(), axis=-1),
    ],
)
def test_only_a_0d_array_shows_a_write_under_another_name(make):
    def fn(x):
        result = same = make(x)
        result += 1
        return same * 1, x * 1

    compare(fn, X, roundings=8)


VIEWS = [
    lambda x: np.einsum("ii->i", x),
    lambda x: np.einsum("ji", x, dtype=x.dtype),
    lambda x: np.einsum("...ii->i...", x[None]),
    lambda x: np.einsum("iji->ji", x[:, None]),
    lambda x: np.broadcast_arrays(x, x[0])[0],
    lambda x: np.broadcast_arrays(x[1], x[:1])[0],
    lambda x: np.diff(x, 0),
    lambda x: x.astype(x.dtype, order="C", copy=False),
    lambda x: x.astype(x.dtype, order="F", copy=False),
    lambda x: np.array(x, order="F").T.reshape(-1),
]
READ_ONLY_VIEWS = [
    np.diag,
    lambda x: x.diagonal(-1),
    lambda x: np.diagonal(x[None, :2], 1, 1, 2),
    lambda x: sliding_window_view(x, (2, 3)),
    lambda x: np.broadcast_to(x[0].sum(), 2),
    np.imag,
]


@MODES
@pytest.mark.parametrize("take", VIEWS)
def test_a_write_reaches_the_base_as_in_numpy(take, mode):
    def fn(x):
        take(x)[...] *= 2

    compare(fn, X, mode=mode)


@pytest.mark.parametrize("take", READ_ONLY_VIEWS)
def test_read_only_views_follow_their_base(take):
    def fn(x):
        view = take(x)
        x += 1
        return view * 1

    for mode in (interpreted, eagerly):
        compare(fn, X, mode=mode, roundings=2)
        assert_refused(ValueError, "read-only", lambda x: take(x).fill(0), X.copy(), mode=mode)


@MODES
def test_one_element_is_no_view(mode):
    def fn(x):
        x[0, 0], x[1, 2] = x[1, 2], x[0, 0]
        total = x[2, 2]
        total += 1

    compare(fn, X, mode=mode)


def test_diagonals_and_windows_keep_bfloat16_and_have_gradients():
    x = X.astype(BF16)
    check(np.diag(frit.asarray(x), 1), np.diag(x, 1))

    def loss(x):
        return np.einsum("ii->i", x).sum() + np.diag(x, 1).sum() + sliding_window_view(x[2], 2).sum()

    for mode in (frit.jit, lambda f: f):
        assert_alike(mode(frit.grad(loss))(X), np.array([[1.0, 1, 0], [0, 1, 1], [1, 2, 2]]))


@pytest.mark.parametrize(
    "fn",
    [
        lambda x, i: np.clip(x[0], 0, 0.5, out=x),
        lambda x, i: np.clip(-x, 0, 0.5, out=x, where=[1, 0, 1]),
        lambda x, i: np.isposinf(i, out=x),
        lambda x, i: x.sum(1, where=[1, 0, 0]),
        lambda x, i: np.concatenate([x.astype(np.float16), 1.5], axis=None),
        lambda x, i: (
            np.concatenate([i, 7], axis=None),
            np.append(i, 7),
            np.concatenate([i, 0.5], axis=None),
        ),
        lambda x, i: [np.round(x, n) for n in (25, 308, 309, 2**31 - 1, -309)],
        lambda x, i: np.pad(x, 1, constant_values=x.min()),
        lambda x, i: np.pad(x, (1, 2), constant_values=(i[0], 0.5)),
        lambda x, i: np.pad(x, ((1, 2), (2, 0)), constant_values=x[:2, :2]),
        lambda x, i: np.pad(i.astype(np.uint8), 1, constant_values=-1),
        lambda x, i: np.gradient(x, x[0, 0, ...], axis=0, edge_order=2),
        lambda x, i: (np.take(x, i > 0), np.take(x, []), np.size(x, (0, 1)), np.full(3, x[:1])),
        lambda x, i: (np.roll(x, 2.0), np.repeat(x, 2.0), np.split(x, 3.0)),
        lambda x, i: np.power(i, i, out=i, where=i > 0),
        lambda x, i: (2 ** i[i > 0]).sum(),
        lambda x, i: np.zeros(2, np.int8, like=x) + np.arange(2, like=x),
    ],
)
def test_options_and_operands(fn):
    compare(fn, X, I8)


@pytest.mark.parametrize(
    "fn",
    [
        lambda x, n: np.repeat(x, n, 0),
        np.split,
        lambda x, n: np.roll(x, n[0]),
        np.tile,
        lambda x, n: np.pad(x, n[:2]),
        lambda x, n: np.round(x, n[0]),
        lambda x, n: [1, 2] * n[1],
        lambda x, n: np.asarray(frit.one_hot(n, 3, on=n[1])),
    ],
)
def test_a_traced_option_is_read_at_every_call(fn):
    jitted = frit.jit(fn)
    for counts in np.array([[1, 2, 0], [1, 1, 2], [0, 2, 3]]):
        assert_alike(jitted(X, counts), fn(X, counts))


def test_an_option_may_be_an_array_in_eager_mode():
    for counts in np.array([[1, 2, 0], [0, 1, 2]]):
        compare(lambda x, n: (np.repeat(x, n, 0), np.tile(x, n), np.roll(x, n)), X, counts, mode=eagerly)
        compare(lambda x, n: np.pad(x, 1, constant_values=n[1:]), X, counts, mode=eagerly)


def test_a_padding_value_has_a_gradient():
    for mode in (frit.jit, lambda f: f):
        gradient = mode(frit.grad(lambda x: np.pad(x, (1, 2), constant_values=x[0]).sum()))(np.ones(2))
        assert_alike(gradient, np.array([4.0, 1.0]))


def raised_in_place(x, y):
    x **= y


@MODES
@pytest.mark.parametrize("fn", [lambda x, y: x**y, lambda x, y: 2**y, np.power, frit.pow, raised_in_place])
def test_a_negative_integer_exponent_raises(fn, mode):
    x = I8.copy()
    assert_refused(ValueError, "negative integer powers", fn, x, I8, mode=mode)
    check(x, I8)
    compare(fn, x, np.abs(I8), mode=mode)
    compare(fn, x[:0], I8[:0], mode=mode)


def test_exponents_that_cannot_be_negative_are_not_checked():
    def written(fn, *args):
        return sum(kernel.bytes_written for kernel in frit.jit(fn).explain(*args).kernels)

    x = np.arange(3)
    assert written(lambda x: x**5, x) == written(lambda x: x ** [1, 2, 3], x) == x.nbytes
    assert written(np.power, x, x.astype(np.uint8)) == x.nbytes
    assert_refused(ValueError, "negative integer powers", lambda x: x ** [1, -2, 3], x)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_numpy_and_the_standard_each_keep_their_special_cases(dtype):
    x, half = np.array([-np.inf, -0.0, 0.0, 4, -4], dtype), dtype(0.5)
    with np.errstate(invalid="ignore"):
        compare(
            lambda x, e: (x**0.5, x[0] ** 0.5, np.power(x, 0.5), x**e, x ** (4 * e)), x, half, mode=frit.jit
        )
    compare(lambda x: np.nextafter(x, -x), x)
    check(frit.pow(x[:2], 0.5), np.array([np.inf, 0], dtype))


def test_clip_of_the_standard_keeps_the_dtype():
    x = X.astype(np.float32)
    check(frit.clip(x, X[0], np.float64(0.5)), np.clip(x, X[0], np.float64(0.5)).astype(np.float32))
    check(frit.clip(I8, np.int64(-999), np.uint64([2**63, 1, 7])), np.int8([3, -2, 7]))
    check(frit.clip(I8, 0.5, 9), np.clip(I8, 0.5, 9))
    compare(lambda x: x.clip(X[0], None), x, mode=eagerly)


@pytest.mark.parametrize(
    "fn",
    [
        lambda a, s: a.__setitem__(0, s),
        lambda a, s: a.__setitem__(a[0] - 3, s),
        lambda a, s: a.__setitem__([0, 1], [s, 1]),
        lambda a, s: a.fill(s),
        lambda a, s: a.max(initial=s),
        lambda a, s: np.array([s], a.dtype),
        lambda a, s: np.pad(a, 1, constant_values=s),
    ],
)
def test_a_scalar_that_does_not_fit_an_integer_raises(fn):
    for scalar in (np.float32(-128.9), np.int64(127)):
        compare(fn, I8, scalar)
    for kind, scalar in ((ValueError, np.nan), (OverflowError, 128.0), (OverflowError, -129)):
        for mode in (lambda f: f, interpreted):
            with pytest.raises(kind):
                mode(fn)(I8.copy(), np.array(scalar)[()])


@MODES
def test_at_does_not_round_a_wider_value_first(mode):
    def fn(x, values):
        np.multiply.at(x, [0], 1e-50)
        np.add.at(x, [1, 2], values)

    compare(fn, np.float32([1e30, 1, -3e38]), np.array([-1.00000001, 4e38]), mode=mode)


@pytest.mark.parametrize(
    ("kind", "pattern", "fn"),
    [
        (ValueError, "without a copy", lambda x: np.asarray(x, order="F", copy=False)),
        (ValueError, "without a copy", lambda x: np.asarray(x.sum(), copy=False)),
        (TypeError, "casting", lambda x: x.astype(int, casting="same_kind")),
        (TypeError, "cannot hold", lambda x: np.einsum("ij,jk", x, x, dtype=np.float32)),
        (ValueError, "cannot replace", lambda x: x.__imatmul__(x[0])),
        (IndexError, "out of", lambda x: x[:, :0][x.argmax(0) + 3]),
    ],
)
def test_mistakes(kind, pattern, fn):
    assert_refused(kind, pattern, fn, X.copy())


@pytest.mark.parametrize(
    ("pattern", "fn"),
    [
        ("byte-swapped", lambda x: x.astype(x.dtype.newbyteorder())),
        ("stretched", lambda x: np.broadcast_arrays(x[0], x)[0].fill(0)),
        ("go down", lambda x: np.add.reduceat(x, [2, 0])),
        ("is_integer", lambda x: x.sum().is_integer()),
        ("object runs as plain", lambda x: x == object()),
    ],
)
def test_what_frit_lacks_is_left_to_numpy(pattern, fn):
    assert_left_to_numpy(pattern, fn, X.copy())
