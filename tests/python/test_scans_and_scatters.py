"""NumPy's running totals, and its ways to change the elements that integers name, with their gradients."""

import numpy as np
import pytest

import frit
from checks import sample
from comparing import assert_alike, assert_left_to_numpy, assert_refused, compare, interpreted

X = sample((5, 4))
GAPS = np.where(X > 0.5, np.nan, X)
IDS = np.array([3, 0, -2, 3, 3])


def eager(fn):
    return lambda *args: fn(*map(frit.asarray, args))


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, np.int64, np.float64])
def test_scans_have_numpys_values_and_dtypes(dtype):
    def fn(x):
        ufuncs = [np.add, np.multiply, np.maximum, np.fmin, np.logical_or, np.logical_xor]
        ufuncs += [] if x.dtype.kind == "f" else [np.bitwise_and, np.bitwise_xor]
        return (
            [(ufunc.accumulate(x), ufunc.accumulate(x, axis=-1)) for ufunc in ufuncs],
            [np.add.reduceat(x, [1, 1, 3]), np.maximum.reduceat(x, [0, 2], axis=1)],
            (x.cumsum(), x.T.cumprod(0), np.cumsum(x, 1, np.float32), np.cumsum(x, dtype=bool)),
            (np.cumsum(x[0, 0]), np.cumsum(x[:0], 0), np.nancumsum(x, 1)),
        )

    compare(fn, np.abs(X * 3).round().astype(dtype))


@pytest.mark.parametrize("mode", [frit.jit, eager])
def test_scans_compile(mode):
    def fn(x, gaps):
        np.cumsum(x[::-1], axis=0, out=x)
        return np.nancumprod(gaps, 1), np.fmax.accumulate(gaps), np.add.reduceat(x, [0, 2, 2])

    compare(fn, X, GAPS, mode=mode, roundings=4)


def test_the_standards_scans():
    x = np.array([[1, 2, 3], [4, 5, 6]], np.int8)
    assert_alike(
        frit.cumulative_sum(x, axis=1, include_initial=True), np.array([[0, 1, 3, 6], [0, 4, 9, 15]])
    )
    assert_alike(frit.cumulative_prod(x[1], dtype="f4", include_initial=True), np.float32([1, 4, 20, 120]))


def test_long_and_narrow_sums_keep_their_accuracy():
    x = np.full(100_003, 0.1, np.float32)
    np.testing.assert_allclose(frit.cumulative_sum(x), np.cumsum(x, dtype=float), rtol=2e-5)
    assert frit.cumulative_sum(np.ones(4096, np.float16))[-1] == 4096


@pytest.mark.every_target
@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(64, 128), (37, 131), (5, 1021), (3, 11, 127), (700, 9)])
def test_scans_of_many_lines_along_the_fastest_axis_have_numpys_bits(shape, dtype):
    def fn(x):
        backwards = np.add.accumulate(x[..., ::-1], -1, x.dtype)[..., ::-1]
        both = np.multiply.accumulate(x + 1, -1, x.dtype) + np.maximum.accumulate(x, -1)
        x[:] = np.add.accumulate(x, -1, x.dtype)
        return backwards, both

    x = np.random.default_rng(0).uniform(0, 0.1 if np.dtype(dtype).kind == "f" else 99, shape)
    compare(fn, x.astype(dtype), mode=frit.jit)


def test_one_scan_serves_many_shapes():
    jitted = frit.jit(lambda x: x.cumsum(1))
    for shape in (64, 100), (71, 100), (90, 77), (33, 250), (9, 1000), (2, 3), (1001, 17):
        x = sample(shape)
        assert_alike(jitted(x), x.cumsum(1))


@pytest.mark.parametrize("length", [1025, 2048, 5003])
def test_a_long_sum_adds_each_block_to_the_total_of_those_before(length):
    x = sample((9, length)).astype(np.float32)
    want, before = np.empty_like(x), np.zeros((9, 1))
    for start in range(0, length, 256):
        block = x[:, start : start + 256].cumsum(1)
        want[:, start : start + 256], before = before + block, before + block[:, -1:]
    assert_alike(frit.jit(lambda x: x.cumsum(1))(x), want)


@pytest.mark.cpu_only
def test_a_scan_along_the_fastest_axis_has_vectors():
    report = frit.jit(lambda x: x.cumsum(1)).explain(np.ones((512, 512), np.float32))
    assert "unrolled i0 by 1, vector i1" in str(report)


def assigns(x, ids):
    x[ids] = x[::-1] * 2
    x[:, ids] += 1
    x[ids, ids[::-1]] = x[:, 0]
    x[np.arange(5)[:, None], np.stack([ids, ids // 2], 1)] = 7


def combines(x, ids):
    np.add.at(x, ids, x * 2)
    np.subtract.at(x, (ids, ids), 1)
    np.multiply.at(x.T, (..., ids), x[:, 0])
    np.minimum.at(x, ids, x[0])
    np.negative.at(x, x > 3)


def puts(x, ids):
    np.put_along_axis(x, x.argmax(1, keepdims=True), 0, 1)
    np.put_along_axis(x, ids[:, None], x * 3, axis=0)
    np.put(x, ids * 9, x[0, :2], mode="wrap")


def counts(x, ids):
    return np.bincount(ids % 4, minlength=6), np.bincount(ids % 4, x[:, 0], 4)


@pytest.mark.parametrize("mode", [interpreted, frit.jit, eager])
@pytest.mark.parametrize("fn", [assigns, combines, puts, counts])
def test_scatters_act_as_in_numpy(fn, mode):
    compare(fn, X, IDS, mode=mode)


def test_segment_sums_into_an_array_made_inside():
    def fn(x, ids):
        totals, sizes, seen = np.zeros((4, 4), x.dtype), np.zeros(4, np.uint8), np.zeros(4, bool)
        np.add.at(totals, ids, x)
        np.add.at(sizes, ids, 100)
        np.logical_or.at(seen, ids, x[:, 0] > 0)
        return totals, sizes, seen, np.bincount([4, 0, 4, 1, 1], weights=x[:, 1])

    compare(fn, X, IDS, mode=frit.jit)


def test_scatters_of_what_a_mask_selects():
    def fn(x, ids):
        kept, grid = x[:, 0] > 0, np.zeros((4, 4), np.uint8)
        ids = np.where(kept, ids % 4, 99)
        np.add.at(x, ids[kept], x[kept])
        np.minimum.at(x, ids[kept], x[0] - 1)
        np.subtract.at(grid, (ids[kept], 3 - ids[kept]), 1)
        return grid, np.bincount(ids[kept], minlength=5), np.bincount(ids[kept], x[kept, 1], minlength=4)

    compare(fn, X, IDS, mode=frit.jit)


@pytest.mark.parametrize("ufunc", [np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.logical_xor])
def test_reductions_of_bits(ufunc):
    def fn(x):
        return (
            ufunc.reduce(x),
            ufunc.reduce(x, None),
            ufunc.reduce(x > 99, 1, keepdims=True),
            ufunc.reduce(x[:0]),
        )

    compare(fn, np.abs(X * 50).astype(np.uint8) | 16)


def test_other_indices_compile_nothing():
    x = frit.zeros(5)
    np.add.at(x, IDS, 1.0)
    compiles = frit.cache_info().compiles
    np.add.at(x, IDS - 1, 2.0)
    assert frit.cache_info().compiles == compiles
    assert_alike(x, np.array([1.0, 0, 8, 4, 2]))


def scans_loss(x):
    return (x.cumsum(0) * np.cumprod(x, 1) + np.maximum.accumulate(x)).sum() + (
        np.add.reduceat(x, [1, 3]) ** 2
    ).sum()


def scatters_loss(x):
    y = x * x
    y[IDS] = x
    np.add.at(y, (IDS, IDS), x[:, 0] ** 3)
    return (y * y).sum() + (np.bincount(IDS % 4, x[:, 1]) ** 2).sum()


@pytest.mark.parametrize("mode", [frit.jit, lambda fn: fn])
@pytest.mark.parametrize("loss", [scans_loss, scatters_loss])
def test_gradients_match_differences(loss, mode):
    x = X.astype(np.float64)
    steps = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    want = np.reshape([(loss(x + step) - loss(x - step)) / 2e-6 for step in steps], x.shape)
    np.testing.assert_allclose(mode(frit.grad(loss))(x), want, rtol=1e-6, atol=1e-6)


@pytest.mark.slow_to_simulate
def test_the_gradient_of_a_large_embedding():
    rng = np.random.default_rng(0)
    table, tokens = np.zeros((50_257, 128), np.float32), rng.zipf(1.2, (8, 1024)) % 50_257
    cotangent = rng.standard_normal((*tokens.shape, 128), np.float32)
    gradient = frit.jit(frit.grad(lambda table, tokens, cotangent: (table[tokens] * cotangent).sum()))
    want = table.copy()
    np.add.at(want, tokens, cotangent)
    np.testing.assert_array_equal(gradient(table, tokens, cotangent), want, strict=True)


@pytest.mark.parametrize(
    ("kind", "pattern", "fn"),
    [
        (ValueError, "negative", lambda x, i: np.bincount(i, minlength=4)),
        (TypeError, "integers", lambda x, i: np.bincount(x[0], minlength=4)),
        (ValueError, "needs an axis", lambda x, i: frit.cumulative_sum(x)),
        (ValueError, "rank", lambda x, i: np.put_along_axis(x, i, 0, 0)),
    ],
)
def test_mistakes(kind, pattern, fn):
    assert_refused(kind, pattern, fn, X.copy(), IDS.copy())


@pytest.mark.parametrize(
    ("pattern", "fn"),
    [
        ("without minlength", lambda x, i: np.bincount(i)),
        ("casts at every step", lambda x, i: np.add.at(i, i, 0.5)),
        ("divide.at", lambda x, i: np.divide.at(x, i, 2)),
        ("subtract.accumulate", lambda x, i: np.subtract.accumulate(x)),
    ],
)
def test_what_frit_lacks_is_left_to_numpy(pattern, fn):
    assert_left_to_numpy(pattern, fn, X.copy(), IDS.copy())


@pytest.mark.parametrize(
    "fn",
    [
        lambda x, i: np.bincount(abs(i), minlength=3),
        lambda x, i: np.add.reduceat(x, abs(i)),
        lambda x, i: (np.maximum.at(small := i.astype(np.int8), i, i * 99), small),
    ],
)
def test_numpy_answers_for_elements_that_the_program_has_no_result_for(fn):
    compare(fn, X, IDS, mode=frit.jit)
