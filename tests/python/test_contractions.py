"""matmul, tensordot and einsum: their values against float64, what fuses with them, and what they refuse."""

import itertools

import numpy as np
import pytest

import frit
from checks import BF16, BOOL, DTYPES, F16, F32, F64, FLOATS, LAYOUTS, LEVELS, check, sample
from workloads.products import REVERSED, product, written_softmax


def factors(*shapes, dtype=F32):
    return [sample(shape, dtype, seed) for seed, shape in enumerate(shapes)]


def whole(*shapes, dtype=F32):
    """Small integers, whose sums of products are exact in any order. Zeros would raise questions of sign."""
    return [(sample(shape, np.uint8, seed) % 3 + 1).astype(dtype) for seed, shape in enumerate(shapes)]


def expected(a, b):
    return product(np.matmul, a, b) if a.dtype in FLOATS else a @ b


def kernels(function, *arguments):
    return len(function.explain(*arguments).kernels)


@pytest.mark.every_target
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_matmul_in_every_dtype(dtype):
    a, b = factors((19, 3 if dtype == BOOL else 37), (3 if dtype == BOOL else 37, 67), dtype=dtype)
    check(frit.matmul(a, b), expected(a, b))


@pytest.mark.parametrize("dtype", [F32, F16], ids=str)
@pytest.mark.parametrize(
    ("left", "right"),
    [
        *zip(LAYOUTS, itertools.cycle(["dense", "transposed"])),
        *zip(itertools.cycle(["transposed", "dense"]), LAYOUTS),
    ],
)
def test_matmul_reads_any_layout_in_one_kernel(left, right, dtype):
    a, b = factors((29, 45), (45, 71), dtype=dtype)
    a, b = LAYOUTS[left](a), LAYOUTS[right](b)
    function = frit.jit(lambda a, b: a @ b)
    check(function(a, b), expected(a, b))
    assert kernels(function, a, b) == 1


@pytest.mark.every_target
@pytest.mark.parametrize(
    "shapes",
    [
        ((1, 1), (1, 1)), ((5, 1), (1, 17)), ((2, 2), (2, 2)), ((131, 517), (517, 259)),
        ((67,), (67,)), ((301, 203), (203,)), ((203,), (203, 301)), ((1, 203), (203, 301)),
        ((3, 5, 67), (67,)), ((67,), (3, 67, 5)),
        ((1001, 2, 2), (1001, 2, 2)), ((257, 3, 4), (257, 4, 5)), ((7, 1, 33), (7, 33, 1)),
        ((3, 17, 33), (33, 19)), ((17, 33), (3, 33, 19)), ((2, 1, 9, 11), (3, 11, 18)),
        ((3, 100_003), (100_003, 5)), ((1_000_003,), (1_000_003,)),
    ],
    ids=str,
)  # fmt: skip
def test_matmul_of_awkward_shapes(shapes):
    a, b = factors(*shapes)
    check(frit.matmul(a, b), expected(a, b))


def test_empty_matmuls():
    check(frit.matmul(np.ones((2, 0), F32), np.ones((0, 3), F32)), np.zeros((2, 3), F32))
    check(frit.jit(lambda a, b: a @ b + 1)(np.ones((2, 0)), np.ones((0, 3))), np.ones((2, 3)))
    check(frit.matmul(np.ones((0, 4, 2)), np.ones((2, 3))), np.ones((0, 4, 3)))


def test_infinities_and_nans_stay_in_their_rows_and_columns():
    a, b = whole((19, 37), (37, 21))
    a[18, 36], b[0, 20], a[3, 0], a[5, 7] = np.inf, np.inf, 0, np.nan
    check(frit.matmul(a, b), (a[:, :, None] * b).sum(1))


@pytest.mark.parametrize("dtype", [F16, BF16], ids=str)
def test_sixteen_bit_products_are_summed_in_float32(dtype):
    ones = np.ones(4096, dtype)
    check(frit.matmul(ones, ones), np.array(4096, dtype))
    check(
        frit.matmul(np.ones((5, 4097), dtype), np.ones((4097, 3), dtype), dtype=F32),
        np.full((5, 3), 4097, F32),
    )


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize(
    "shapes", [((10**6,), (10**6,)), ((2, 10**6), (10**6, 3)), ((40, 10**5), (10**5, 40))], ids=str
)
def test_long_sums_are_blocked(shapes):
    result = frit.matmul(np.full(shapes[0], 0.1, F32), np.ones(shapes[1], F32))
    np.testing.assert_allclose(result, shapes[1][0] / 10, rtol=1e-6)


@pytest.mark.parametrize(
    ("left", "right", "dtype", "result"),
    [
        (np.int8, np.uint8, None, np.int16), (np.int32, F32, None, F64), (F16, BF16, None, F32),
        (BOOL, F16, None, F16), (np.int8, np.int8, np.int32, np.int32), (F32, F32, F64, F64),
        (F32, F32, F16, F16), (BOOL, BOOL, np.int32, np.int32),
    ],
)  # fmt: skip
def test_promotion_and_the_dtype_of_the_result(left, right, dtype, result):
    a, b = whole((3, 200), (200, 4))
    a, b = a.astype(left), b.astype(right)
    check(frit.matmul(a, b, dtype=dtype), (a.astype(F64) @ b.astype(F64)).astype(result))


EPILOGUES = {
    "bias": lambda c, bias, residual: c + bias,
    "bias_gelu": lambda c, bias, residual: frit.gelu(c + bias),
    "scale_relu_residual": lambda c, bias, residual: frit.relu(c * 0.125 + bias) + residual,
    "cast": lambda c, bias, residual: frit.astype(frit.tanh(c), BF16),
    "two_results": lambda c, bias, residual: (c, frit.where(c > residual, c, bias)),
}


@pytest.mark.parametrize("epilogue", EPILOGUES.values(), ids=EPILOGUES)
@pytest.mark.parametrize(
    ("m", "k", "n", "dtype"), [(67, 700, 131, F32), (33, 129, 50, F16), (1, 300, 77, F32)], ids=str
)
def test_an_epilogue_shares_the_kernel_and_changes_no_bit(epilogue, m, k, n, dtype):
    arguments = a, b, bias, residual = factors((m, k), (k, n), (n,), (m, n), dtype=dtype)
    fused = frit.jit(lambda a, b, bias, residual: epilogue(a @ b, bias, residual))
    check(fused(*arguments), epilogue(frit.matmul(a, b), bias, residual))
    assert kernels(fused, *arguments) == 1


@pytest.mark.parametrize("fusion", LEVELS[1:])
@pytest.mark.parametrize(("m", "k", "n"), [(1, 2, 67), (5, 300, 2), (16, 7, 32)], ids=str)
@pytest.mark.parametrize("axes", ["", "m", "k", "n"])
def test_a_small_matmul_beside_a_smaller_result(axes, m, k, n, fusion):
    def function(a, b, small):
        scale = small + 1
        if axes == "n":
            return scale, a @ (b * scale)
        return scale, (a * (scale[:, None] if axes == "m" else scale)) @ b

    arguments = whole((m, k), (k, n), tuple({"m": m, "k": k, "n": n}[axis] for axis in axes))
    check(frit.jit(function, fusion=fusion)(*arguments), function(*arguments))


@pytest.mark.not_on_ascend
def test_casts_views_and_cheap_producers_are_not_copied_first():
    a, b = whole((6, 35, 7), (40, 35), dtype=F16)
    function = frit.jit(lambda a, b: np.tensordot(a.astype(F32) * 2, b.astype(F32)[::-1], (1, 1)))
    check(function(a, b), function.__wrapped__(a, b))
    assert kernels(function, a, b) == 1


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    "shapes",
    [((130, 700), (700, 150)), ((3, 200_000), (200_000, 5)), ((900, 800), (800,)), ((800,), (800, 900))],
    ids=str,
)
def test_the_thread_count_changes_no_bit(shapes):
    a, b = factors(*shapes)
    before, results = frit.get_num_threads(), []
    try:
        for count in (1, 2, 3):
            frit.set_num_threads(count)
            frit.clear_caches()
            results.append(frit.matmul(a, b))
    finally:
        frit.set_num_threads(before)
    check(results[1:], [results[0]] * 2)


ATTENTION = {
    "added_mask": lambda s, mask: written_softmax(s * 0.125 + mask),
    "composed_softmax": lambda s, mask: frit.softmax(s / 6 + mask),
    "causal": lambda s, mask: written_softmax(
        np.where(np.arange(s.shape[-2])[:, None] >= np.arange(s.shape[-1]), s * 0.2, -np.inf)
    ),
    "capped": lambda s, mask: written_softmax(np.where(mask < 0, -1e9, 5 * np.tanh(s * 0.03))),
    "squared_relu": lambda s, mask: np.maximum(s * 0.05 + mask, 0) ** 2 / 100,
}


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("weights", ATTENTION.values(), ids=ATTENTION)
def test_attention_is_one_kernel_that_stores_no_scores(weights):
    def attention(q, k, v, mask):
        return weights(q @ k.mT, mask) @ v

    q, k, v = factors((2, 3, 333, 40), (2, 3, 301, 40), (2, 3, 301, 24))
    mask = np.where(sample((2, 1, 1, 301), BOOL), F32.type(0), F32.type(-1e4))
    function = frit.jit(attention)
    exact = attention(*(x.astype(F64) for x in (q, k, v, mask)))
    np.testing.assert_allclose(function(q, k, v, mask), exact, rtol=0, atol=1e-5)
    report = function.explain(q, k, v, mask)
    assert len(report.kernels) == 1, str(report)
    assert report.temporary_bytes < 2 * 3 * 333 * 301 * 4 / 8


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
@pytest.mark.parametrize("merges_heads", [False, True])
def test_attention_over_many_tiles_in_every_layout(order, merges_heads):
    def attention(q, k, v):
        out = written_softmax(q @ k.mT / 8) @ v
        return out.transpose(1, 2, 0) if merges_heads else out

    shape = (3, 410, 32)
    stored = factors(*[tuple(shape[axis] for axis in order)] * 3)
    arguments = [x.transpose(np.argsort(order)) for x in stored]
    exact = attention(*(x.astype(F64) for x in arguments))
    np.testing.assert_allclose(frit.jit(attention)(*arguments), exact, rtol=0, atol=1e-5)


@pytest.mark.not_on_ascend
def test_attention_that_splits_and_merges_its_heads_is_one_kernel():
    def attention(*projections):
        q, k, v = (x.reshape(2, 45, 3, 20).transpose(0, 2, 1, 3) for x in projections)
        return (written_softmax(q * 0.25 @ k.mT) @ v).transpose(0, 2, 1, 3).reshape(2, 45, 60)

    arguments = factors(*[(2, 45, 60)] * 3)
    function = frit.jit(attention)
    exact = attention(*(x.astype(F64) for x in arguments))
    np.testing.assert_allclose(function(*arguments), exact, rtol=0, atol=1e-5)
    assert kernels(function, *arguments) == 1


@pytest.mark.parametrize("fusion", LEVELS)
def test_a_value_on_both_sides_of_a_matmul_makes_no_cycle(fusion):
    def function(x):
        a = x + 1
        return a + a @ a

    check(
        frit.jit(function, fusion=fusion)(np.array([[1, 2], [3, 4]], F32)),
        np.array([[18, 24], [32, 42]], F32),
    )
    (x,) = whole((67, 67))
    check(frit.jit(function, fusion=fusion)(x), function(x))


SPELLINGS = [
    (np.matmul, (3, 4), (4, 5)),
    (np.dot, (2, 3, 4), (5, 4, 2)),
    (lambda a, b: a.dot(b), (3, 4), (4,)),
    (np.dot, (), (4,)),
    (np.inner, (3, 4), (2, 4)),
    (np.outer, (3, 2), (4,)),
    (np.vecdot, (5, 1, 19), (3, 19)),
    (lambda a, b: np.vecdot(a, b, axis=0), (19, 5), (19, 1)),
    (np.tensordot, (2, 3, 4), (3, 4, 5)),
    (np.linalg.matmul, (3, 4), (4, 5)),
    (lambda a, b: np.linalg.tensordot(a, b, axes=1), (2, 3), (3, 4)),
    (lambda a, b: np.linalg.vecdot(a, b, axis=0), (19, 5), (19, 1)),
    (lambda a, b: np.tensordot(a, b, axes=([0, -1], [1, 0])), (2, 3, 4), (4, 2, 5)),
    (lambda a, b: np.tensordot(a, b, (1, 0)), (2, 3), (3,)),
    (lambda a, b: np.einsum("ij,kj", a, b, dtype=F64, optimize=True), (3, 4), (5, 4)),
    (lambda a, b: np.einsum(a, [..., 30, 1], b, [1, 2], [2, ..., 30]), (2, 3, 4), (4, 5)),
    (lambda a, b: (a + 1).__imatmul__(b), (3, 4), (4, 4)),
]


@pytest.mark.parametrize(("function", "left", "right"), SPELLINGS)
def test_numpy_spellings_trace_and_run_eagerly(function, left, right):
    a, b = whole(left, right)
    check(frit.jit(function)(a, b), function(a, b))
    result = function(frit.asarray(a), frit.asarray(b))
    assert isinstance(result, frit.Array)
    check(result, function(a, b))


def test_a_numpy_array_or_a_list_may_be_on_the_left():
    a, b = whole((3, 4), (4, 5), dtype=F64)
    check(frit.jit(lambda b: a @ b)(b), a @ b)
    check(a.tolist() @ frit.asarray(b), a @ b)


EINSUMS = {
    "ij->ji": [(3, 4)], "ii": [(5, 5)], "iji->ij": [(4, 3, 4)], "ijk->j": [(2, 3, 4)], "...->...": [(2, 3)],
    "i,j": [(3,), (17,)], "ij,ij->ij": [(3, 17), (1, 17)], "ij,ij->": [(9, 17), (9, 17)], ",i": [(), (3,)],
    "bhqd,bhkd->bhqk": [(2, 3, 9, 8), (2, 3, 17, 8)], "bqhd,hdo->bqo": [(2, 9, 3, 8), (3, 8, 17)],
    "...ij,...jk": [(2, 1, 3, 4), (5, 4, 2)], "i...,i...->...": [(4, 2, 3), (4, 3)],
    "aB,Bb": [(2, 3), (1, 4)], "ijk,jl->l": [(2, 3, 4), (3, 5)], "iij,jkk->ik": [(3, 3, 4), (4, 2, 2)],
    "ij,jk->ik ": [(2, 0), (0, 3)], "bi,ioj,bj->bo": [(7, 5), (5, 6, 4), (7, 4)],
    "ab,bc,cd,da": [(2, 9), (9, 3), (3, 8), (8, 2)], "ai,aj,ak->ijk": [(5, 2), (5, 3), (5, 4)],
    "a,ab,bc,cd,de,ef,fg,gh,hi,ij,jk,kl": [(2,), *[(2, 2)] * 11],
}  # fmt: skip


@pytest.mark.parametrize("subscripts", EINSUMS)
def test_einsum(subscripts):
    operands = whole(*EINSUMS[subscripts], dtype=F64)
    check(frit.einsum(subscripts, *operands), np.einsum(subscripts, *operands))


def test_einsum_orders_a_chain_that_could_not_be_run_as_written():
    a, b, v = whole((100_000, 2), (2, 100_000), (100_000,), dtype=F64)
    check(frit.einsum("ij,jk,k->i", a, b, v), a @ (b @ v))


def test_einsum_rounds_sixteen_bit_operands_once():
    large, small = np.full((2, 2), 300, F16), np.full((2, 50), 2**-10, F16)
    check(frit.einsum("ij,jk,kl", large, large, small), np.full((2, 50), 351.5625, F16))


@pytest.mark.parametrize(("shapes", "axes"), REVERSED.values(), ids=REVERSED)
def test_reversed_axes_are_refused_unless_asked_for(shapes, axes):
    for function in (frit.tensordot, np.tensordot):
        with pytest.raises(frit.ShapeError, match="strict=False"):
            frit.jit(lambda a, b, function=function: function(a, b, axes))(*factors(*shapes))
    with pytest.raises(frit.ShapeError, match="strict=False"):
        frit.tensordot(*factors(*shapes), axes)


@pytest.mark.parametrize(
    ("kind", "words", "function"),
    [
        (frit.ShapeError, "inner sizes 3 and 2 differ", lambda x: x @ x),
        (frit.ShapeError, "no axes", lambda x: x @ 2.0),
        (TypeError, "cannot give int32 from float32", lambda x: frit.matmul(x, x.T, dtype=np.int32)),
        (frit.AxisError, "repeated", lambda x: frit.tensordot(x, x, ((0, 0), (0, 1)))),
        (frit.AxisError, "axis 2 is out of bounds", lambda x: frit.tensordot(x, x, (2, 0))),
        (frit.AxisError, "from 0 to 2", lambda x: frit.tensordot(x, x, -1)),
        (ValueError, "a pair", lambda x: frit.tensordot(x, x, (0, 0, 1))),
        (frit.ShapeError, "so do their products", lambda x: frit.tensordot(x, x, 1, strict=False)),
        (frit.ShapeError, "differ along axis -1", lambda x: frit.vecdot(x, x[:, :1])),
        (ValueError, "position 2", lambda x: frit.einsum("ij-ji", x)),
        (ValueError, "position 1", lambda x: frit.einsum("iü", x)),
        (ValueError, "describe 2 operands, but 1", lambda x: frit.einsum("ij,jk", x)),
        (ValueError, "no operand has", lambda x: frit.einsum("ij->k", x)),
        (frit.ShapeError, "'j' has the extent 2", lambda x: frit.einsum("ij,jk", x, x)),
        (ValueError, "from 0 to 51", lambda x: np.einsum(x, [0, 52])),
    ],
)
def test_mistakes_are_named(kind, words, function):
    x = frit.asarray(sample((2, 3)))
    for run in (function, frit.jit(function)):
        with pytest.raises(kind, match=words) as caught:
            run(x)
        assert isinstance(caught.value, frit.Error)
