"""Every lowering against PyTorch's kernel, one ATen op at a time."""

import contextlib
import functools
import itertools
import math

import pytest
import torch
import torch.nn.functional as F

import frit
from compiling import check, compiled
from each_op import UNPREDICTABLE, EachOp
from frit._torch.table import LOWERINGS

aten, prims = torch.ops.aten, torch.ops.prims
F32, F64, F16, BF16 = torch.float32, torch.float64, torch.float16, torch.bfloat16
I64, I32, U8, BOOL = torch.int64, torch.int32, torch.uint8, torch.bool
SPECIAL = [0.0, -0.0, 0.5, -1.5, 2.5, math.inf, -math.inf, math.nan, 30.0, 1e-3, 1.0]

checked = set()


def sample(*shape, dtype=F32):
    x = torch.randn(shape)
    return x.to(dtype) if dtype.is_floating_point else (x * 3).long().to(dtype)


@contextlib.contextmanager
def each_op(refused=()):
    with EachOp() as mode:
        yield
    assert mode.checked
    too_old = {
        op for op, reason in mode.refused.items() if reason == "this PyTorch has no decomposition for it"
    }
    assert set(mode.refused) - too_old == set(refused), mode.refused
    checked.update(mode.checked, too_old)


def with_gradients(function, *inputs):
    out = function(*(x.requires_grad_() for x in inputs))
    out.backward(torch.linspace(-1, 2, out.numel()).reshape(out.shape).to(out.dtype))


UNARY = [
    "abs",
    "neg",
    "reciprocal",
    "sqrt",
    "rsqrt",
    "exp",
    "expm1",
    "log",
    "log1p",
    "log2",
    "log10",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "sinh",
    "cosh",
    "tanh",
    "erf",
    "erfc",
    "sigmoid",
    "sign",
    "floor",
    "ceil",
    "trunc",
    "round",
    "frac",
]


@pytest.mark.parametrize("dtype", [F32, BF16, I32])
def test_unary(dtype):
    x = torch.tensor(SPECIAL, dtype=dtype) if dtype.is_floating_point else sample(11, dtype=dtype)
    more = [
        "exp2",
        "asinh",
        "acosh",
        "atanh",
        "relu",
        "sgn",
        "isnan",
        "isinf",
        "signbit",
        "logical_not",
        "nan_to_num",
    ]
    with each_op():
        for name in UNARY + more:
            if dtype.is_floating_point or name != "frac":
                getattr(torch, name)(x)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (sample(3, 1, 5), sample(5, 4, dtype=F64).T),
        (sample(7, dtype=F16), sample(7, dtype=BF16)),
        (sample(7, dtype=BF16), sample(dtype=F64)),
        (sample(7, dtype=U8), sample(14, dtype=torch.int8)[::2]),
        (sample(7, dtype=I32), sample()),
        (sample(dtype=I64), sample(2, 0, dtype=F16)),
        (sample(7, dtype=BOOL), sample(dtype=I32)),
    ],
)
def test_promotion(a, b):
    with each_op():
        for name in ["add", "mul", "div", "maximum", "minimum", "eq", "lt", "logical_and"]:
            getattr(torch, name)(a, b)
        for number in (2, 0.3, True):
            _ = a + number, a * number, a >= number, a == number
        torch.where(a > 0, a, b), torch.cat([a.flatten(), b.flatten()])


@pytest.mark.parametrize("dtype", [F32, F16])
def test_binary_with_special_values(dtype):
    a = torch.tensor(SPECIAL, dtype=dtype)
    b = a[:, None]
    with each_op():
        for name in [
            "sub",
            "rsub",
            "atan2",
            "hypot",
            "logaddexp",
            "copysign",
            "remainder",
            "fmod",
            "pow",
            "ne",
            "le",
            "gt",
            "ge",
        ]:
            getattr(torch, name)(a, b)
        for exponent in (0, 1, 2, 3, -1, -2, 1.7) + (0.5, -0.5) * (dtype == F32):
            a**exponent
        for name in [
            "add",
            "sub",
            "rsub",
            "mul",
            "div",
            "copysign",
            "remainder",
            "fmod",
            "ne",
            "le",
            "lt",
            "gt",
        ]:
            getattr(aten, name).Scalar(a, 0.75)
        _ = 2**a, aten.remainder.Scalar_Tensor(3, a), a.logical_or(b), a.logical_xor(b)
        _ = a.clamp(-1, 2), a.clamp(b, b + 1), a.clamp_min(0), a.clamp_max(0), a.clamp_min(b), a.clamp_max(b)


@pytest.mark.parametrize("dtype", [F16, BF16])
def test_numbers_are_rounded_to_16_bits_where_eager_mode_rounds_them(dtype):
    def function(x, s):
        sums = x - 0.9, 0.9 - x, x - s, s - x, x.add(torch.ones_like(x), alpha=-0.9)
        slope = aten.hardtanh_backward(x, x, -0.9, 0.9)
        return sums, x * 0.9, x * s, s * x, x / s, s / x, x >= 0.9, slope, x.float().mean(dtype=dtype)

    x, s = torch.linspace(0.8, 1, 64).to(dtype), torch.tensor(0.9)
    torch.testing.assert_close(compiled(function)(x, s), function(x, s), rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [F32, BF16])
def test_rarer_functions(dtype):
    a = torch.tensor(SPECIAL, dtype=dtype)
    b, finite = a[:, None], a.nan_to_num(0, 1, -1)
    with each_op():
        _ = a.fmax(b), a.fmin(b), a.heaviside(b), a.xlogy(b), aten.xlogy(2, a), aten.xlogy(a, 2), a.sinc()
        _ = a.deg2rad(), a.rad2deg(), a.isposinf(), a.isneginf(), a[:5].nansum(), b.nansum(1)
        _ = finite.aminmax(), b.aminmax(dim=1), a.count_nonzero(), b.count_nonzero((0,))
        _ = torch.eye(2, dtype=dtype), torch.eye(2, 3), finite.addr(finite, finite, beta=2, alpha=0.5)
        torch.std_mean(sample(3, 5, dtype=dtype) * 1e25, 1)
        ids = torch.zeros(700, dtype=I64)
        assert a.new_zeros(1, 3).index_add(0, ids, a.new_ones(700, 3))[0, 0] == 700


@pytest.mark.parametrize("dtype", [F32, BF16])
def test_special_functions(dtype):
    a, special = torch.tensor([*SPECIAL, -3.0, 2.0, 11.5, -12.5], dtype=dtype), torch.special
    b = a[:, None]
    with each_op():
        _ = a.lgamma(), a.digamma(), a.polygamma(2), a.abs().polygamma(1), (a.float().abs() + 2).mvlgamma(3)
        _ = a.i0(), special.i0e(a), special.i1(a), special.i1e(a), special.entr(a), a.logaddexp2(b)
        _ = special.xlog1py(a, b), special.xlog1py(2, a), special.xlog1py(a, 2), a.nextafter(b), a.ldexp(b)
        _ = a.angle(), a.round(decimals=1), a.round(decimals=-1)
        for name in ["erfcx", "log_ndtr", "modified_bessel_i0", "modified_bessel_i1"]:
            getattr(special, name)(a.float())


@pytest.mark.parametrize(
    ("function", "low", "high"),
    [
        (torch.lgamma, -30, 30),
        (torch.lgamma, 0.999, 1.001),
        (torch.lgamma, 1e30, 1e36),
        (torch.digamma, -30, 30),
        (lambda x: x.polygamma(1), 0.5, 100),
        (lambda x: x.polygamma(6), 0.01, 100),
        (lambda x: x.polygamma(3), -30, 0),
        (torch.i0, -80, 80),
        (torch.special.i1e, -80, 80),
        (torch.special.erfcx, -9, 200),
    ],
)
def test_special_functions_are_accurate_element_by_element(function, low, high):
    x = torch.empty(999).uniform_(low, high)
    torch.testing.assert_close(compiled(function)(x).double(), function(x.double()), rtol=3e-7, atol=1e-12)


def test_scaled_sums():
    x, a, b = sample(3, 9).unbind()
    with each_op():
        _ = x.add(a, alpha=2.5), x.sub(a, alpha=-3), x.addcmul(a, b, value=2), x.addcdiv(a, b, value=0.1)
        _ = x.lerp(a, 0.9), x.lerp(a, b), x.long().add(a.int(), alpha=3)
        _ = x.masked_fill(a > 0, -math.inf), x.masked_fill(a > 0, b[0])


def test_integers_and_bits():
    a, b = sample(9, dtype=I32), torch.arange(9, dtype=I32)
    with each_op():
        for name in ("and", "or", "xor"):
            op = getattr(aten, f"bitwise_{name}")
            op(a, b), op(a > 0, b > 3), op.Scalar(a, 5), op.Scalar_Tensor(5, a)
        for shift in (aten.bitwise_left_shift, aten.bitwise_right_shift, aten.__lshift__, aten.__rshift__):
            shift(a, b), shift(a, 2)
        _ = a**0, a**1, a**2, a.signbit(), (a > 0).signbit(), (a > 0).isnan()
        _ = ~a, a**b, a**5, a % -3, a.fmod(3), a // 4, aten.floor_divide.Scalar(a, -2)
        _ = a % (b + 1), a // (b - 9), aten.native_dropout_backward(a > 0, b > 3, 0.5)
        for mode in ("floor", "trunc", None):
            a.div(-3, rounding_mode=mode), aten.div.Scalar_mode(a.float(), 0.7, rounding_mode=mode)
        for dtype in (U8, BOOL, F16, I64):
            (a * 1.5).to(dtype)


def test_what_would_differ_is_left_to_pytorch():
    small, half = sample(9, dtype=U8), sample(9, dtype=F16)
    with each_op(refused=["aten.lgamma.default", "aten.eq.Scalar", "aten.floor_divide.default"]):
        _ = half.double().lgamma(), small == -1, half // 0.1


@pytest.mark.parametrize(
    "x", [sample(4, 1, 6), sample(6, 1, 8, dtype=U8).permute(2, 1, 0)[::2], sample(4, 1, 0)]
)
def test_views_and_arranging(x):
    with each_op():
        _ = x.detach(), aten.alias(x), x.permute(2, 0, 1), x[:, 0].t(), x.transpose(0, -1), x.unsqueeze(-2)
        _ = x.expand(2, -1, 3, -1), x.squeeze(), x.squeeze(0), x.squeeze((0, 1)), x[-1], x[1:100:2], x[3:1]
        _ = x.unbind(), x.split(3), x.split([1, 0, 3]), x.unsafe_split(4, -1), x.reshape(2, 2, x.shape[2])
        _ = aten._unsafe_view(x.contiguous(), [x.numel()]), aten.lift_fresh(x), prims.view_of(x)
        _ = (
            aten.alias_copy(x),
            aten.detach_copy(x),
            aten.lift_fresh_copy(x),
            aten.copy(x.clone(), x[0].double()),
        )
        _ = (
            torch.stack([x, x], -1),
            torch.cat([x, torch.tensor([]), x], 1),
            x.repeat(2, 1, 3, 1),
            x.flip(0, 2),
        )
        _ = (
            x.roll(1),
            x.roll((-5, 2), (0, 2)),
            x[:, 0].tril(-1),
            x[:, 0].triu(2),
            F.pad(x, (1, 2, 0, 1, -1, 2)),
        )
        _ = x.clone().slice_scatter(x[:2] + 1, 0, 0, 4, 3), x.clone().select_scatter(x[0] + 1, 0, -1)
        _ = (
            aten.slice_backward(x, [13, *x.shape[1:]], 0, 2, 99, 3),
            aten.select_backward(x, [2, *x.shape], 0, -2),
        )


@pytest.mark.parametrize("x", [sample(4, 4, 6), sample(6, 4, 8, dtype=U8).permute(2, 1, 0)[::2]])
def test_diagonals_windows_and_copies_of_views(x):
    with each_op():
        _ = (
            x.diagonal(-1, 2, 0),
            x.diagonal(9),
            aten.diagonal_copy(x, 1),
            x.diag_embed(-1, 0, 2),
            x[0].trace(),
        )
        x.clone().diagonal_scatter(x.diagonal(1, 2, 1) + 1, 1, 2, 1)
        aten.diagonal_backward(x.diagonal(-2), x.shape, -2, 0, 1)
        _ = x.unfold(1, 3, 1), x.unfold(0, 0, 2), x[0, 0, 0].unfold(0, 1, 1), torch.unfold_copy(x, -1, 2, 3)
        aten.unfold_backward(x.float().unfold(1, 3, 1), x.shape, 1, 3, 1)
        _ = x.rot90(3, (0, 2)), torch.block_diag(x[0], x[1, 0]), aten._chunk_cat([x, x[..., 0]], 0, 3)
        _ = F.pixel_shuffle(x, 2), F.pixel_unshuffle(x, 2), F.channel_shuffle(x, 2), x.narrow_copy(1, -3, 2)
        _ = aten.view_copy(x, [-1]), aten.expand_copy(x, [2, -1, -1, -1]), aten.permute_copy(x, [2, 0, 1])
        _ = aten.t_copy(x[0]), aten.transpose_copy(x, 0, 2), aten.unsqueeze_copy(x, 1), aten.unbind_copy(x)
        _ = aten.squeeze_copy(x[:1]), aten.squeeze_copy(x[:1], 0), aten.squeeze_copy(x[:1], [0])
        _ = aten.slice_copy(x, 1, 1, 3), aten.select_copy(x, 1, -1), aten.split_copy(x, 3)
        aten.split_with_sizes_copy(x, [1, 3])


@pytest.mark.parametrize("mode", ["reflect", "replicate"])
def test_padding_from_the_edges(mode):
    channels_last = sample(2, 4, 5, 3, dtype=BF16).permute(0, 3, 1, 2)
    cases = [
        (sample(2, 5), (4, 0)),
        (channels_last, (3, -1, 2, 1)),
        (sample(2, 3, 4, 5), (-2, 4, 1, 1, 0, 2)),
    ]
    with each_op():
        for x, widths in cases:
            with_gradients(functools.partial(F.pad, pad=widths, mode=mode), x)


def test_images_as_columns():
    x = sample(2, 3, 6, 7)
    with each_op():
        with_gradients(lambda x: F.unfold(x, (2, 3), dilation=(2, 1), padding=1, stride=(1, 2)), x)
        F.unfold(x[:0], 2)
        F.affine_grid(sample(2, 2, 3), [2, 1, 4, 5], align_corners=False)
        places = torch.rand(2, 3, 24).argsort()[..., :6].reshape(2, 3, 2, 3)
        F.max_unpool2d(x[..., :2, :3], places, 2), F.max_unpool3d(x[..., None, :2, :3], places[:, :, None], 2)


def test_ranges():
    low, high = torch.tensor(-1.5), torch.tensor(2.0)
    with each_op():
        for space in (torch.linspace, torch.logspace):
            space(-1, 2, 7), space(low, 2, 1), space(0, high, 5, dtype=F64), space(low, high, 6)
        _ = torch.linspace(-9, 9, 8, dtype=I32)
        _ = torch.tril_indices(5, 3, 1), torch.triu_indices(4, 6, -1), aten._efficientzerotensor([2])
        torch.tril_indices(3, 0)
        prims.scalar_tensor(2, dtype=F32, device="cpu")


@pytest.mark.parametrize("dtype", [BF16, I32])
def test_creation(dtype):
    x = sample(3, 2, dtype=dtype).T
    with each_op():
        _ = torch.zeros(2, 0, dtype=dtype), torch.ones(3, dtype=dtype), torch.full((2,), 2.7, dtype=dtype)
        _ = (
            torch.zeros_like(x),
            torch.ones_like(x),
            torch.full_like(x, 3),
            torch.scalar_tensor(4, dtype=dtype),
        )
        _ = x.new_zeros(2), x.new_ones(()), x.new_full((2, 2), -1), aten.zero(x), aten.fill(x, 2)
        _ = aten.fill(x, x[0, 0]), torch.arange(5), torch.arange(2, 5, dtype=dtype), torch.arange(9, -3, -4)
        _ = torch.arange(0.1, 2, 0.3), prims.convert_element_type(x, F32)
        prims.iota(4, start=3, step=2, dtype=I32, device="cpu", requires_grad=False)


@pytest.mark.parametrize("dtype", [F32, BF16, I64])
def test_indexing(dtype):
    x, source = sample(5, 4, 3, dtype=dtype).permute(1, 0, 2), sample(4, 5, 3, dtype=dtype)
    rows, index = torch.tensor([3, 0, 3]), torch.rand(4, 5, 3).argsort(1)[:, :2]
    with each_op():
        _ = x.gather(1, index[:3]), x.index_select(-1, rows % 3), x.index_add(0, rows, source[:3], alpha=2)
        _ = x.index_copy(0, rows[:2], source[:2]), x.scatter(1, index, source), x.scatter(1, index, 7)
        _ = x.scatter_add(1, index // 2, source), x.scatter_reduce(1, index // 2, source, "amax")
        _ = x[rows - 4], x[:, rows.int()], x[rows[:, None], :, rows % 3], x[:, rows, -rows % 3], x[rows[:0]]
        _ = (
            x.index_put((rows, rows), source[0, 0], accumulate=True),
            x.index_put((x[..., 0] > 0,), x[0, 0, 0]),
        )
        _ = aten._unsafe_index(x, [rows]), aten._unsafe_index_put(x, [None, rows[:2]], source[:, :2])


@pytest.mark.parametrize("dtype", [F32, I64])
@pytest.mark.parametrize("shape", [(4, 5), ()])
def test_scatters_that_reduce_or_cover_a_part(dtype, shape):
    x, source = sample(*shape, dtype=dtype), sample(*shape, dtype=dtype)
    index, rows = (torch.randint(3, (3, 2)), torch.tensor([2, 0, 2, 2])) if shape else (torch.tensor(0),) * 2
    with each_op():
        _ = x.gather(0, index), x.index_select(0, rows), x.index_add(0, rows, source), x.scatter(0, index, 7)
        _ = x.scatter(0, index, source, reduce="add"), x.scatter(0, index, 2, reduce="multiply")
        for reduce, include_self in itertools.product(["prod", "mean", "amin"], [False, True]):
            x.scatter_reduce(0, index, source, reduce, include_self=include_self)
            x.index_reduce(0, rows, source, reduce, include_self=include_self)
        _ = x.index_fill(0, rows - 1, 3), x.index_fill(0, rows, source.sum()), x.take(index - 1)
        _ = x.put(index - 1, source.take(index), accumulate=True), x.masked_scatter(x > 0, source)
        aten.masked_scatter_backward(x, x > 0, [30])


def test_masked_indices():
    x, rows = sample(4, 3), torch.tensor([5, 0, 2, 0])
    with each_op():
        aten._unsafe_masked_index(x, rows[:, None] < 4, [rows], 7)
        aten._unsafe_masked_index_put_accumulate(x, rows[:, None] < 4, [rows], x + 1)


@pytest.mark.parametrize("count", [0, 1, 4, 7])
def test_searches(count):
    x, edges = torch.tensor([SPECIAL] * 2), sample(2, count).round()
    with each_op():
        torch.searchsorted(edges, x, sorter=edges.argsort(), side="right"), torch.bucketize(x, edges[0])
        torch.searchsorted(edges[0], 1, out_int32=True), torch.bucketize(0, edges[0].long(), right=True)
        _ = torch.isin(x, edges), torch.isin(x, 1, invert=True)


def test_running_extremes_name_the_last_of_equals():
    x = torch.tensor([[1, 3, 3, 0, math.nan, 5, math.nan], [2, 2, -1, -1, 4, 4, 0]])
    with each_op():
        _ = x.cummax(1), x.cummin(-1), x[1].long().cummax(0), (x > 1).cummin(0), x[0, 0].cummin(0)


def test_distances_and_rarer_products():
    a, b = sample(30, 3), sample(30, 3)
    with each_op():
        _ = a.dist(b, 3), torch.cdist(a, b), a.renorm(2, 0, 1), a.cross(b, 1), a[0].vdot(b[0])
        _ = aten.norm.Scalar(a), aten.norm(a, 1, [0]), aten.norm(a, 3, dtype=F64)
        _ = aten.norm(a, 2, [1], True, dtype=F64), F.bilinear(a, b, sample(2, 3, 3))


@pytest.mark.parametrize(
    "x",
    [
        sample(3, 37, 2).mT,
        sample(5, 70, dtype=BF16),
        sample(4, 5, dtype=U8),
        sample(3, 4, dtype=BOOL),
        sample(),
    ],
)
def test_reductions(x):
    with each_op():
        _ = x.sum(), x.sum(-1, keepdim=True), x.sum([], dtype=F64), x.amax(0), x.amin(), x.max(), x.min()
        _ = (
            x.any(),
            x.any(0),
            x.any(()),
            x.all(),
            x.all(-1),
            x.all((0,)),
            x.cumsum(-1),
            x.max(0),
            x.min(-1, True),
        )
        _ = (
            x.prod(dtype=F64),
            x.prod(0, dtype=F32),
            x.cumprod(0, dtype=F32),
            x.mean(dtype=F32),
            x.logsumexp(0),
        )
        if x.dtype != BOOL:
            _ = x.argmax(), x.argmin(0, keepdim=True)
        if x.is_floating_point() and x.ndim:
            _ = x.mean(0), x.var(0), x.std(correction=0), torch.var_mean(x, -1, keepdim=True)
            for order in (0, 1, 2, 3, math.inf, -math.inf):
                torch.linalg.vector_norm(x, order, -1)


def test_reductions_of_nothing():
    x = sample(3, 0)
    with each_op():
        _ = x.sum(1), x.prod(1), x.mean(1), x.amax(0), x.all(), x.cumsum(1), x @ x.T


@pytest.mark.parametrize("dtype", [F32, BF16])
def test_activations_and_their_gradients(dtype):
    functions = [F.gelu, F.silu, F.relu, torch.sigmoid, torch.tanh, F.leaky_relu, F.hardtanh]
    functions += [lambda x: F.gelu(x, approximate="tanh"), lambda x: F.threshold(x, 0.5, 2)]
    functions += [F.selu, F.glu, F.hardsigmoid, F.hardswish, F.logsigmoid, F.mish, F.hardshrink, F.softshrink]
    functions += [lambda x: F.celu(x, 0.7), lambda x: F.softplus(x, 2, 1), lambda x: F.prelu(x, x[0])]
    functions += [lambda x: x.logit(0.125), lambda x: F.elu(x + 0, inplace=True)]
    functions += [lambda x: x.softmax(0), lambda x: x.log_softmax(-1)]
    with each_op():
        for function in functions:
            with_gradients(function, sample(5, 18, dtype=dtype))
        aten._safe_softmax(torch.tensor([[0, 1], [-math.inf, -math.inf]], dtype=dtype), 1)
        aten.native_dropout_backward(sample(9, dtype=dtype), sample(9) > 0, 1.25)
        ids = torch.tensor([[1, 4, 1], [0, 2, 4]])
        with_gradients(lambda table: F.embedding(ids, table, padding_idx=2), sample(6, 5, dtype=dtype))


@pytest.mark.parametrize(
    ("backward", "forward"),
    [
        (aten.gelu_backward, frit.gelu),
        (
            functools.partial(aten.gelu_backward, approximate="tanh"),
            functools.partial(frit.gelu, approximate=True),
        ),
        (aten.silu_backward, frit.silu),
    ],
)
def test_gated_gradients_are_frits_own_and_accurate_in_the_tail(backward, forward):
    x = torch.linspace(-9, -2, 67)
    ours = compiled(lambda x: backward(torch.ones_like(x), x))(x)
    own = frit.jit(frit.grad(lambda x: forward(x).sum()))
    assert ours.tolist() == own(x.numpy()).tolist()
    torch.testing.assert_close(ours.double(), torch.from_numpy(own(x.double().numpy())), rtol=1e-4, atol=0)


def test_a_norm_of_16_bits_keeps_its_statistics_in_float32():
    def function(x, weight):
        return torch.native_layer_norm(x, [9], weight, weight, 1e-5)

    check(function, sample(4, 9, dtype=BF16) + 5, sample(9))


def test_layer_and_group_norm_are_accurate_far_from_zero():
    x = sample(3, 4, 67) + 1e5
    for norm in (lambda x: F.layer_norm(x, (67,)), lambda x: F.group_norm(x, 2)):
        torch.testing.assert_close(compiled(norm)(x), norm(x.double()).float())


@pytest.mark.parametrize("offset", [0, 100])
def test_group_norm_with_the_channels_last(offset):
    def norm(x, weight):
        return F.silu(F.group_norm(x, 8, weight, weight))

    x = (sample(2, 80, 24, 24) + sample(80, 1, 1) + offset).contiguous(memory_format=torch.channels_last)
    weight = sample(80)
    result = compiled(norm)(x, weight)
    assert result.stride() == x.stride()
    torch.testing.assert_close(result, norm(x.double(), weight.double()).float(), rtol=1e-4, atol=1e-4)


def test_a_product_of_bytes():
    with each_op():
        torch._int_mm(*(torch.randint(-128, 128, shape, dtype=torch.int8) for shape in ((33, 64), (64, 40))))


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize("shape", [(5,), (7, 5), (2, 5, 3, 2)])
def test_negative_log_likelihood(reduction, shape):
    target = torch.randint(5, shape[:1] + shape[2:] if len(shape) > 1 else ())
    with each_op():
        for weight, ignored in ((None, -100), (torch.rand(5), 1)):
            how = {"weight": weight, "ignore_index": ignored, "reduction": reduction}
            with_gradients(lambda x, how=how: F.nll_loss(x, target, **how), sample(*shape))


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize(
    ("loss", "how"),
    [
        (F.mse_loss, {}),
        (F.soft_margin_loss, {}),
        (F.smooth_l1_loss, {"beta": 0.25}),
        (F.huber_loss, {"delta": 0.25}),
        (F.binary_cross_entropy, {"weight": torch.arange(7.0)}),
        (F.binary_cross_entropy_with_logits, {"weight": torch.arange(7.0), "pos_weight": torch.arange(7.0)}),
    ],
)
def test_other_losses(loss, how, reduction):
    with each_op():
        with_gradients(lambda x: loss(x, torch.rand(3, 7), reduction=reduction, **how), torch.rand(3, 7))


@pytest.mark.parametrize(("shape", "dim", "gains"), [((4,), 0, (4,)), ((3, 2, 5), 2, (1, 1, 5))])
def test_weight_norm(shape, dim, gains):
    def function(direction, gain):
        return torch._weight_norm(direction, gain, dim)

    inputs = sample(*shape), sample(*gains)
    torch.testing.assert_close(compiled(function)(*inputs), function(*inputs))
    with each_op():
        function(*inputs)


@pytest.mark.parametrize(("dtype", "layout"), [(F32, torch.contiguous_format), (BF16, torch.channels_last)])
def test_norms(dtype, layout):
    def x():
        return (sample(3, 4, 5, 6, dtype=dtype) + 3).contiguous(memory_format=layout)

    mean, spread = sample(4), torch.rand(4) + 0.5
    with each_op():
        with_gradients(lambda x, w, b: F.layer_norm(x, (5, 6), w, b), x(), sample(5, 6), sample(5, 6))
        with_gradients(lambda x: F.layer_norm(x, (6,)), x())
        with_gradients(lambda x, w, b: F.group_norm(x, 2, w, b), x(), sample(4), sample(4))
        for training in (True, False):
            with_gradients(
                lambda x, w, b, t=training: F.batch_norm(x, mean, spread, w, b, t), x(), sample(4), sample(4)
            )
        aten._native_batch_norm_legit_functional(x(), sample(4), sample(4), mean, spread, True, 0.3, 1e-3)
        aten._native_batch_norm_legit_no_training(x(), None, sample(4), mean, spread, 0.1, 1e-5)
        aten._native_batch_norm_legit(x(), sample(4), None, True, 0.1, 1e-5)


@pytest.mark.parametrize("dtype", [F32, BF16, I64])
def test_products(dtype):
    a, b, c = sample(2, 5, 19, dtype=dtype), sample(2, 7, 19, dtype=dtype).mT, sample(7, dtype=dtype)
    with each_op():
        _ = (
            a[0] @ b[0],
            a.bmm(b),
            a[0] @ a[0, 0],
            c @ c,
            c.addmm(a[0], b[0]),
            c.baddbmm(a, b, beta=2, alpha=3),
        )
        _ = (
            c.addmv(b[0].T, a[0, 0]),
            (c * math.nan if dtype.is_floating_point else c).addmm(a[0], b[0], beta=0),
        )


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"is_causal": True, "scale": 0.3},
        {"attn_mask": torch.arange(11) < torch.arange(9)[:, None]},
        {"enable_gqa": True},
    ],
)
def test_attention(how):
    heads = 2 if "enable_gqa" in how else 4
    query, key, value = sample(2, 9, 4, 8).transpose(1, 2), sample(2, heads, 11, 8), sample(2, heads, 11, 8)
    with each_op():
        with_gradients(lambda *inputs: F.scaled_dot_product_attention(*inputs, **how), query, key, value)


def test_ops_on_lists():
    xs, ys = [sample(3, 2), sample(dtype=F64)], [sample(3, 2), sample(dtype=F64)]
    with each_op():
        for name in [*UNARY, "max", "norm"]:
            getattr(aten, f"_foreach_{name}")(xs)
        for name in ["add", "sub", "mul", "div", "pow", "maximum", "minimum", "clamp_min", "clamp_max"]:
            for other in (ys, 2, [0.5, 3]) + (torch.tensor(0.3),) * (name in ("add", "mul", "div")):
                getattr(aten, f"_foreach_{name}")(xs, other)
        for weight in (ys, 0.1, [0.2, 0.8]):
            aten._foreach_lerp(xs, ys, weight)
        for op in (aten._foreach_addcmul, aten._foreach_addcdiv):
            op(xs, ys, ys, -0.5), op(xs, ys, ys, [1, 2])
        if hasattr(torch.ops.prims, "fma"):
            torch.ops.prims.fma(xs[0], ys[0], xs[0])
        aten._foreach_pow(0.9, xs), aten._foreach_copy(xs, ys), aten._foreach_add(xs, ys, alpha=3)


def test_no_lowering_went_unchecked(request):
    if request.config.option.keyword or any("::" in word for word in request.config.args):
        pytest.skip("needs all the tests above")
    elsewhere = (*UNPREDICTABLE, "sym_", "_assert_", "convolution", "_pool")
    assert {
        name for name in LOWERINGS.keys() - checked if not any(word in name for word in elsewhere)
    } == set()
