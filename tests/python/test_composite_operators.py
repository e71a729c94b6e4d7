"""Each operator of a composite file against NumPy."""

import functools
import itertools

import numpy as np
import pytest
import scipy.special

import frit
from checks import F16, sample
from composite_files import blocks, constant, kernel, like, operator, tensor, write

NZ = {"format": "FRACTAL_NZ"}
A, B = sample((3, 5), seed=1), sample((5,), seed=2)
CUBE = sample((2, 3, 4), seed=3)
UNIT, LARGE = np.tanh(A), np.abs(A) + 1
ODD = np.array([0.5, 1.5, -2.5, 0.0, np.inf, np.nan], np.float32)
COMPLEX, OTHER = (A + 1j * UNIT).astype(np.complex64), (B - 2j).astype(np.complex64)
IDS = np.array([[2, 0], [0, 1]], np.int32)


def ints(values):
    return constant(values, "int64")


@pytest.fixture
def expect(tmp_path):
    def run(name, operands, want, result_keys=(), **attributes):
        """An operand is an array, a pair of an array and its further keys, or a constant."""
        pairs = [x if isinstance(x, tuple) else (x, {}) for x in operands]
        described = [
            x if isinstance(x, dict) else like(f"x{i}", x, **keys) for i, (x, keys) in enumerate(pairs)
        ]
        wants = [np.atleast_1d(each) for each in (want if isinstance(want, list) else [want])]
        results = [like(f"y{i}", each, **dict(result_keys)) for i, each in enumerate(wants)]
        inputs = [each for each in described if "value" not in each]
        path = write(tmp_path / "k.json", kernel(inputs, [operator(name, described, *results, **attributes)]))
        gots = frit.load_composite(path)(*(x for x, _ in pairs if not isinstance(x, dict)))
        for got, each in zip(gots, wants, strict=True):
            if each.dtype.kind in "iu":
                np.testing.assert_array_equal(got, each, strict=True)
            tolerance = 1e-3 if each.dtype == F16 else 1e-5
            np.testing.assert_allclose(got, each, rtol=tolerance, atol=tolerance / 4, strict=True)

    return run


ELEMENTWISE = {
    "Add": (np.add, A, B),
    "TensorAdd": (np.add, A, B),
    "AddN": (lambda a, b, c: a + b + c, A, UNIT, LARGE),
    "Sub": (np.subtract, A, B),
    "Mul": (np.multiply, A, B),
    "RealDiv": (np.divide, A, B),
    "Div": (np.divide, IDS, IDS + 2),
    "FloorDiv": (np.floor_divide, A, B),
    "Mod": (np.fmod, A, B),
    "FloorMod": (np.mod, A, B),
    "Maximum": (np.maximum, A, B),
    "Minimum": (np.minimum, A, B),
    "Pow": (np.power, LARGE, B),
    "Atan2": (np.arctan2, A, B),
    "Neg": (np.negative, A),
    "Abs": (np.abs, A),
    "Sign": (np.sign, A),
    "Floor": (np.floor, A),
    "Round": (lambda x: np.copysign(np.floor(abs(x) + 0.5), x), ODD),
    "FastGeLU": (lambda x: x * scipy.special.expit(1.702 * x), 9 * A),
    "AddMinValue": (lambda x: x + 2.0**-24, np.zeros(3, F16)),
    "Reciprocal": (np.reciprocal, A),
    "Sqrt": (np.sqrt, LARGE),
    "Rsqrt": (lambda x: 1 / np.sqrt(x), LARGE),
    "Exp": (np.exp, A),
    "Expm1": (np.expm1, A),
    "Log": (np.log, LARGE),
    "Sin": (np.sin, A),
    "Cos": (np.cos, A),
    "Tanh": (np.tanh, A),
    "Asin": (np.arcsin, UNIT),
    "ACos": (np.arccos, UNIT),
    "Atan": (np.arctan, A),
    "Asinh": (np.arcsinh, A),
    "Acosh": (np.arccosh, LARGE),
    "Erf": (scipy.special.erf, A),
    "Equal": (np.equal, IDS, IDS[1]),
    "NotEqual": (np.not_equal, IDS, IDS[1]),
    "Less": (np.less, IDS, IDS[1]),
    "LessEqual": (np.less_equal, IDS, IDS[1]),
    "Greater": (np.greater, IDS, IDS[1]),
    "GreaterEqual": (np.greater_equal, IDS, IDS[1]),
    "IsNan": (np.isnan, ODD),
    "IsInf": (np.isinf, ODD),
    "IsFinite": (np.isfinite, ODD),
    "LogicalAnd": (np.logical_and, A > 0, B > 0),
    "LogicalOr": (np.logical_or, A > 0, B > 0),
    "LogicalNot": (np.logical_not, A > 0),
    "Select": (np.where, B > 0, A, LARGE),
    "SelectGT": (lambda a, b, x, y: np.where(a > b, x, y), IDS, IDS[1], IDS + 5, -IDS),
    "SelectGE": (lambda a, b, x, y: np.where(a >= b, x, y), IDS, IDS[1], IDS + 5, -IDS),
    "SelectLT": (lambda a, b, x, y: np.where(a < b, x, y), IDS, IDS[1], IDS + 5, -IDS),
    "SelectLE": (lambda a, b, x, y: np.where(a <= b, x, y), IDS, IDS[1], IDS + 5, -IDS),
    "Cast": (lambda x: (x).astype(np.int32), 3 * A),
    "EquivFormat": (np.copy, A),
    "ZerosLike": (np.zeros_like, A),
    "ElemAny": (lambda x: np.float32(x.any()), A > 1),
    "ElemAll": (lambda x: np.float32(x.all()), A > 1),
    "Complex": (lambda a, b: a + np.complex64(1j) * b, A, B),
    "CReal": (np.real, COMPLEX),
    "CImag": (np.imag, COMPLEX),
}


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_an_operator_without_attributes(expect, name):
    function, *operands = ELEMENTWISE[name]
    expect(name, operands, function(*operands))


@pytest.mark.parametrize("name", ["Add", "Sub", "Mul", "RealDiv", "Neg", "Abs"])
def test_complex_arithmetic(expect, name):
    function, *operands = ELEMENTWISE[name]
    operands = [COMPLEX, OTHER][: len(operands)]
    expect(name, operands, function(*operands))


@pytest.mark.parametrize("name", ["Div", "RealDiv"])
def test_integers_divide_exactly_and_towards_zero(expect, name):
    a, b = np.int64([2**53 + 1, 1 - 2**63, -7, 7, -7, 5]), np.int64([1, 3, 2, -2, -2, 0])
    expect(name, [a, b], np.int64([2**53 + 1, -((2**63 - 1) // 3), -3, -3, 3, 0]))
    expect(name, [np.uint64([2**64 - 1]), np.uint8([7])], np.uint64([(2**64 - 1) // 7]))
    expect("Reciprocal", [b], np.int64([1, 0, 0, 0, 0, 0]))


def test_ties_go_away_from_zero_unless_there_are_decimals(expect):
    x = np.float32([2.5, -0.5, 0.49999997, 8388609, 0.125, -250])
    expect("Round", [x], np.int32([3, -1, 0, 8388609, 0, -250]))
    for decimals in (0, 2, -2):
        expect("Round", [x, ints(decimals)], np.round(x, decimals))


@pytest.mark.parametrize(("values", "want"), [([-1, 0, np.nan], 0), ([-1, 0.5], 1)])
def test_elem_any_looks_for_a_positive_element(expect, values, want):
    expect("ElemAny", [np.float32(values)], np.float32(want))


def test_constants_keep_every_bit(expect):
    x, large = np.uint64([0, 1]), 2**63 + 12345
    expect("Add", [x, constant([large, 2**64 - 2], "uint64")], np.uint64([large, 2**64 - 1]))
    expect("PadAkg", [x], np.uint64([large, 0, 1]), head=[1], tail=[0], pad_val=large)
    expect("Add", [np.int64([0]), ints(-(2**63))], np.int64([-(2**63)]))


@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan])
def test_numbers_that_json_lacks(expect, value):
    expect("Add", [B, constant(value)], B + value, note='a \\" NaN \\')
    expect("PadAkg", [B], np.float32([*B, value]), head=[0], tail=[1], pad_val=value)


def test_old_comparisons_give_floats_and_select_takes_them(expect):
    expect("Greater", [A, B], (A > B).astype(np.float32))
    expect("Select", [(A > B).astype(np.float32), A, constant(1.0)], np.where(A > B, A, 1))


def test_constants_are_rounded_to_their_dtype(expect):
    x = np.array([0.8999, 0.9], np.float32)
    expect("LessEqual", [x, constant(0.9, "float16")], np.array([True, False]))
    expect("Add", [IDS, constant([10, 20], "int32")], IDS + np.array([10, 20], np.int32))
    expect("Maximum", [A, constant("-inf")], A)


@pytest.mark.parametrize("axis", [[], [0, 2], [-1], 1], ids=str)
@pytest.mark.parametrize("name", ["Sum", "Prod", "Max", "Min", "All"])
def test_reduction(expect, name, axis):
    x = CUBE > -1 if name == "All" else CUBE
    reduce = functools.partial(getattr(np, name.lower()), x, tuple(np.ravel(axis)) or None)
    expect(f"Reduce{name}", [x], reduce(keepdims=True), axis=axis, keep_dims=True)
    operand = tensor("c", [0], "int64", value=187665893962784) if axis == [] else ints(axis)
    expect(f"Reduce{name}", [x, operand], reduce(), keep_dims=False)


def test_a_reductions_flags_may_be_operands_and_its_axis_an_input(expect):
    expect("ReduceSum", [CUBE, ints([]), constant(False, "bool"), constant(True, "bool")], CUBE)
    expect("ReduceProd", [CUBE, np.int64([1]), np.array([False])], CUBE.prod(1))
    expect("ReduceMax", [CUBE[:, :2, :2], np.int64([1])], CUBE[:, :2, :2].max(1, keepdims=True))
    with pytest.raises(ValueError, match="axis must be a constant, since the shapes"):
        expect("ReduceMax", [CUBE[:, :2], np.int64([1])], CUBE[:, :2].max(1))


def test_float16_is_summed_in_float32(expect):
    expect("ReduceSum", [np.ones(5000, F16)], np.float16(5000), axis=0)


def test_places_of_extremes(expect):
    expect("Argmax", [CUBE], CUBE.argmax(1).astype(np.int32), axis=1)
    expect("Argmin", [CUBE], CUBE.argmin(-1).astype(np.int32), axis=[-1])


def test_running_totals(expect):
    expect("CumSum", [CUBE, ints(1)], CUBE.cumsum(1))
    expect(
        "CumSum", [B], np.float32([B[i + 1 :].sum() for i in range(5)]), axis=0, exclusive=True, reverse=True
    )
    expect("CumProd", [B], np.float32([B[:i].prod() for i in range(5)]), axis=-1, exclusive=True)


PARAMETRISED = {
    "Reshape": ([CUBE], CUBE.reshape(4, 6), {"shape": [-1, 6]}),
    "BroadcastTo": ([B], np.broadcast_to(B, (2, 5)), {"shape": [2, -1]}),
    "Transpose": ([CUBE], CUBE.transpose(1, 2, 0), {"perm": [1, 2, 0]}),
    "ExpandDims": ([A], A[:, None], {"axis": -2}),
    "Tile": ([A], np.tile(A, (2, 1, 3)), {"multiples": [2, 1, 3]}),
    "Gather": ([CUBE, IDS], CUBE.take(IDS, 1), {"axis": 1}),
    "StridedSlice": ([CUBE], CUBE[1:9, -1:0:-2], {"begin": [1, -1], "end": [9, 0], "strides": [1, -2]}),
    "StridedSliceV2": (
        [CUBE],
        CUBE[1:, :, -1:0:-2],
        {"begin": [-1, 1], "end": [0, 2**63 - 1], "axes": [-1, 0], "strides": [-2, 1]},
    ),
    "Slice": ([CUBE], CUBE[1:, :2, 1:], {"begin": [1, 0, 1], "size": [1, 2, -1]}),
}


@pytest.mark.parametrize("name", PARAMETRISED)
def test_parameters_are_attributes_or_operands(expect, name):
    operands, want, attributes = PARAMETRISED[name]
    expect(name, operands, want, **attributes)
    expect(name, [*operands, *map(ints, attributes.values())], want)


def test_cast_trusts_the_declared_dtype(expect):
    expect("Cast", [A > 0, ints(43)], (A > 0).astype(np.float32))


def test_padding_joining_and_splitting(expect):
    expect("PadAkg", [A], np.pad(A, [(1, 0), (2, 3)], constant_values=7), head=[1, 2], tail=[0, 3], pad_val=7)
    expect("UnPadAkg", [A], A[:2, :3], tail=[1, 2])
    expect("Concat", [A, UNIT[:, :2]], np.hstack([A, UNIT[:, :2]]), axis=-1)
    expect("Split", [CUBE], np.split(CUBE, 2, 2), axis=2, output_num=2)


def test_slices_with_masks(expect):
    bounds = {"begin": [1, 1, 1], "end": [2, 2, 2], "strides": [1, -1, 1]}
    expect("StridedSlice", [CUBE], CUBE[1, ::-1, 1:], **bounds, shrink_axis_mask=1, begin_mask=2, end_mask=6)
    expect("StridedSlice", [CUBE], CUBE[None, ..., 1:2], **bounds, new_axis_mask=1, ellipsis_mask=2)


def test_one_hot(expect):
    ids = IDS - 1
    want = np.where(ids[:, None, :] == np.arange(3)[:, None], 5, -1).astype(np.float32)
    expect("OneHot", [ids, constant(5.0), constant(-1.0)], want, depth=3, axis=1)
    expect("OneHot", [ids, ints(3), np.float32([5]), constant(-1.0)], want, axis=1)


def test_segment_sums_drop_other_ids(expect):
    ids = np.array([[1, -1, 1], [0, 4, 3]], np.int32)
    want = np.stack([CUBE[ids == segment].sum(0) for segment in range(4)])
    expect("UnsortedSegmentSum", [CUBE, ids], want, num_segments=4)
    expect("UnsortedSegmentSum", [CUBE, ids, ints(4)], want)


def test_gather_gives_zeros_outside_the_range(expect):
    ids = np.int64([-1, 2, 3, -(2**40)])
    expect("Gather", [CUBE, ids], CUBE[:, [2] * 4] * (ids == 2)[:, None], axis=1)
    expect("Gather", [np.float32([np.nan, 1]), np.int8([5, 1])], np.float32([0, 1]))
    expect("Gather", [A[:0], ids], np.zeros((4, 5), np.float32))


def test_tuples_of_indices(expect):
    places = np.array([[1, 2], [0, 3], [1, 2], [0, 1]], np.int32)
    zeros = np.zeros(4, np.float32)
    expect("GatherNd", [CUBE, places], np.stack([CUBE[1, 2], zeros, CUBE[1, 2], CUBE[0, 1]]))
    updates, want = sample((4, 4)), CUBE.copy()
    np.add.at(want, ([1, 1, 0], [2, 2, 1]), updates[[0, 2, 3]])
    expect("TensorScatterAdd", [CUBE, places, updates], want)


@pytest.mark.parametrize(("flip_a", "flip_b"), list(itertools.product([False, True], repeat=2)))
def test_matmul(expect, flip_a, flip_b):
    a, b, bias = sample((2, 20, 35), F16), sample((35, 18), F16, 1), sample((18,), F16, 2)
    want = a.astype(float) @ b.astype(float)
    a, b = a.mT if flip_a else a, b.T if flip_b else b
    flags = {"transpose_a": flip_a, "transpose_b": flip_b}
    expect("MatMul", [a[0], b, bias], (want[0] + bias).astype(F16), **flags)
    expect("BatchMatMul", [a, b], want.astype(np.float32), **flags)
    expect("BatchMatMul", [(blocks(a), NZ), (blocks(b), NZ)], blocks(want.astype(F16)), NZ, **flags)
    expect(
        "MatMul", [a[0], blocks(b), bias], (want[0] + bias).astype(F16), **flags, right_format="FRACTAL_NZ"
    )


@pytest.mark.parametrize("shape", [(40,), (20, 1), (2, 20, 40), (2, 1, 40), (1,)], ids=str)
def test_a_plain_operand_broadcasts_against_the_logical_matrix(expect, shape):
    x, plain = sample((2, 20, 40)), sample(shape, seed=1)
    expect("Mul", [plain, (blocks(x), NZ)], blocks(x * plain), NZ)


def test_changes_of_layout(expect):
    x = sample((2, 20, 40))
    expect("TransData", [x], blocks(x), NZ, src_format="DefaultFormat", dst_format="FRACTAL_NZ")
    expect("TransData", [(blocks(x), NZ)], x, src_format="FRACTAL_NZ", dst_format="DefaultFormat")
    images = sample((2, 8, 3, 5))
    tiled = np.stack([images[:, i::4] for i in range(4)], -1)
    expect("LayoutTransform", [images], tiled, src_format="NCHW", dst_format="NCHW4c")
    expect("LayoutTransform", [tiled], images.transpose(0, 2, 3, 1), src_format="NCHW4c", dst_format="NHWC")


@pytest.mark.parametrize(
    ("size", "stride", "dilation", "padding", "groups"),
    [
        ((3, 3), (2, 2), (1, 1), (0, 0, 0, 0), 1),
        ((1, 1), (2, 1), (1, 1), (0, 0, 0, 0), 1),
        ((2, 3), (1, 3), (3, 2), (1, 2, 3, 0), 1),
        ((7, 2), (1, 1), (1, 1), (0, 0, 1, 1), 2),
    ],
)
def test_convolution(expect, size, stride, dilation, padding, groups):
    x, weights = sample((2, 7, 9, 4)), sample((6, *size, 4 // groups), seed=1)
    padded = np.pad(x.astype(float), [(0, 0), padding[:2], padding[2:], (0, 0)])
    spans = [(n - 1) * step + 1 for n, step in zip(size, dilation, strict=True)]
    patches = np.lib.stride_tricks.sliding_window_view(padded, spans, (1, 2))
    patches = patches[:, :: stride[0], :: stride[1], :, :: dilation[0], :: dilation[1]]
    pairs = zip(np.split(patches, groups, 3), np.split(weights, groups), strict=True)
    want = np.concatenate([np.einsum("nhwcij,oijc->nhwo", *pair) for pair in pairs], -1).astype(np.float32)
    steps = {"stride": [1, 1, *stride], "dilation": [1, 1, *dilation]}
    expect("Conv2D", [x, weights], want, **steps, pad_list=padding, groups=groups, format="NCHW")


@pytest.mark.parametrize("multiplier", [None, 1, 2])
def test_convolution_of_blocked_channels(expect, multiplier):
    x = sample((2, 2, 6, 7, 3))
    padded = np.pad(x.astype(float), [(0, 0), (0, 0), (1, 0), (2, 1), (0, 0)])
    patches = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::2, ..., ::2]
    if multiplier is None:
        weights = sample((4, 2, 3, 2, 3, 5), seed=1)
        want = np.einsum("nbhwcij,obijcp->nohwp", patches, weights)
    else:
        weights = sample((3 * multiplier, multiplier, 3, 2, 1, 2), seed=1)
        channels = np.moveaxis(patches, 4, 2).reshape(2, 6, 3, 8, 3, 2).repeat(multiplier, 1)
        want = np.einsum(
            "nophwij,oijp->nohwp", channels.reshape(2, -1, 2, 3, 8, 3, 2), weights[:, 0, :, :, 0]
        )
    keys = {"data_format": "NC1HWC0", "stride": [2, 1], "dilation": [1, 2], "is_depth_wise": bool(multiplier)}
    expect("Conv2D", [x, weights], want.astype(np.float32), **keys, pad=[1, 0, 2, 1])
    expect("Conv2D", [x, weights], want.astype(np.float32), **keys, pad_list=[1, 0, 2, 1])


@pytest.mark.parametrize(("kind", "reduce", "fill"), [("max", np.max, -np.inf), ("avg", np.mean, 0)])
def test_pooling(expect, kind, reduce, fill):
    x = sample((2, 3, 7, 6))
    padded = np.pad(x, [(0, 0), (0, 0), (1, 0), (0, 1)], constant_values=fill)
    want = reduce(np.lib.stride_tricks.sliding_window_view(padded, (3, 2), (2, 3))[:, :, ::2], (4, 5))
    window = {"kernel_size": [3, 2], "strides": [2, 1], "pad": [1, 0, 0, 1]}
    expect("Pool2D", [x], want, pool_type=kind, data_layout="NCHW", **window)
    expect(
        "Pool2D",
        [x],
        reduce(x, (1, 2), keepdims=True),
        pool_type=kind,
        data_layout="NHWC",
        **{"global": True},
    )
