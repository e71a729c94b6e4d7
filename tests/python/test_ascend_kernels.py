"""A sample of Ascend's kernels against the interpreter and NumPy.

Under `with-ascend-sim --vendor` each also goes through the vendor's pipeline and the link check, and its
values come from what the vendor's compiler made of it.
"""

import numpy as np
import pytest

import frit
from accelerator import down, up
from checks import BF16, F16, F32, check, sample, summed, within_ulps
from frit._fuzz import Setup, verify
from frit._fuzz.generator import Scope, generate
from frit._fuzz.setups import Choices
from workloads import attention, products, resnet
from workloads.case import Draw

pytestmark = [pytest.mark.needs_ascend, pytest.mark.never_sampled]


def each(**cases):
    return pytest.mark.parametrize(("function", "shapes"), cases.values(), ids=cases)


@each(
    broadcast=(lambda x, y, z: [x * y + z], [(131, 1001), (1001,), (131, 1)]),
    transpose=(lambda x, y: [x.T - y], [(301, 517), (517, 301)]),
    short_rows=(lambda x, y: [x * y], [(4099, 3), (4099, 1)]),
    rank_four=(lambda x, y: [x * y], [(3, 1, 5, 1), (1, 4, 1, 9)]),
    reversed_and_strided=(lambda x: [x[::-1, ::3] + x[:, -1::-3]], [(31, 50)]),
    padded=(lambda x: [np.tril(np.pad(x, 2))], [(31, 50)]),
    middle_axis=(lambda x: [frit.max(x, axis=1)], [(30, 51, 70)]),
    columns=(lambda x: [frit.sum(x, axis=0)], [(2003, 67)]),
    everything=(lambda x: [frit.sum(x)], [(301, 1001)]),
    argmax=(lambda x: [frit.argmax(x, axis=1)], [(3, 50_001)]),
    softmax=(lambda x: [frit.softmax(x)], [(97, 1001)]),
    long_softmax=(lambda x: [frit.softmax(x)], [(25, 20_011)]),
    layer_norm=(lambda x, w, b: [frit.layer_norm(x, w, b)], [(101, 771), (771,), (771,)]),
    matvec=(lambda a, b: [frit.matmul(a, b)], [(67, 1001), (1001,)]),
    long_depth=(lambda a, b: [frit.matmul(a, b)], [(17, 5003), (5003, 33)]),
    narrow_product=(lambda a, b, c: [frit.matmul(a.T, b.T) + c], [(2633, 97), (19, 2633), (97, 19)]),
    stored_twice=(lambda a, b: [np.stack([frit.matmul(a, b)] * 2, 1)], [(34, 5), (5, 67)]),
    split_heads=(
        lambda a, b: [frit.matmul(a, b).reshape(4, 50, 3, 64).transpose(0, 2, 1, 3) * 2],
        [(200, 40), (40, 192)],
    ),
    large_epilogue=(lambda a, b, c: [frit.matmul(a, b) * c + c], [(701, 33), (33, 999), (999,)]),
    convolution=(lambda x, w: [frit.conv(x, w, padding=1)], [(2, 16, 9, 11), (17, 16, 3, 3)]),
)
def test_kernel(function, shapes):
    verify(function, [sample(shape, F16, seed=i) for i, shape in enumerate(shapes)], Setup(device="ascend:0"))


WORKLOADS = (
    "bert_attention_f16",
    "matmul_tt_bias_f16",
    "td_grad_3d_f16",
    "fused_bn_reduce",
    "fused_bn_reduce_grad",
)


@pytest.mark.parametrize("name", WORKLOADS)
def test_workload(name):
    (case,) = (case for case in (*attention.cases(), *products.cases(), *resnet.cases()) if case.name == name)
    arguments = case.inputs(Draw(name, full_size=False))
    results = frit.jit(case.function)(*map(up, arguments))
    case.verify(arguments, tuple(map(down, results)) if isinstance(results, tuple | list) else down(results))


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint32, np.uint64, np.uint16])
def test_integers_keep_every_bit_and_their_sign(dtype):
    info = np.iinfo(dtype)
    x, y = np.random.default_rng(0).integers(info.min, info.max, (2, 500), dtype)
    y = y >> np.arange(500).astype(dtype) % info.bits | 1

    def function(x, y):
        return x // y, x % y, 1 % y, np.maximum(x, y), x >> 3, x < y, x.astype(np.int64), x.astype(F32)

    check(tuple(map(down, frit.jit(function)(up(x), up(y)))), function(x, y))


@pytest.mark.parametrize("dtype", [np.int32, F32])
def test_one_comparison_chooses_among_int64s_and_another_does_not(dtype):
    def function(a, b, x):
        return [np.where(a == b, x, 7), np.where(~(a == 1), x, 9), np.where(b == 2, a, b)]

    a, b = np.random.default_rng(0).integers(3, size=(2, 390)).astype(dtype)
    verify(function, [a, b, np.arange(390) << 40], Setup(device="ascend:0"))


def test_a_product_that_cancels_out_is_launched_as_the_vendor_compiled_it():
    def function(a, b):
        counts = frit.matmul(a, b).astype(np.int32)
        return [counts - counts + 1]

    verify(function, [np.ones((40, 24), F16), np.ones((24, 50), F16)], Setup(device="ascend:0"))


def test_a_tasks_own_position_is_true_even_if_it_is_even():
    def function(x):
        return [x * frit.arange(5).astype(bool)[:, None]]

    verify(function, [sample((5, 20_000))], Setup(device="ascend:0"))


def test_a_truncation_is_not_undone():
    x = np.array([2**40 + 5, -(2**33) - 1, 7], np.int64)
    check(
        down(frit.jit(lambda x: x.astype(np.int32).astype(np.int64))(up(x))),
        x.astype(np.int32).astype(np.int64),
    )


def test_floats_keep_their_roundings_and_the_signs_of_their_zeros():
    x, y = sample(300), sample(300, seed=1)
    x[:2] = -0.0

    def function(x, y):
        return x + 0.0, x - abs(x[0]), x * (1 / y), np.fmod(x * 1e9, y), x[:2].sum()

    check(tuple(map(down, frit.jit(function)(up(x), up(y)))), function(x, y))


@pytest.mark.parametrize("name", ["tanh", "log1p", "expm1", "sin"])
def test_maths_functions_keep_their_bounds_from_tiny_to_huge(name):
    x = np.geomspace(1e-30, 80 if name == "expm1" else 1e30, 400).astype(F32)
    check(down(getattr(frit, name)(up(x))), within_ulps(getattr(np, name)(x.astype(np.float64)), F32, 4))


@pytest.mark.parametrize("dtype", [F16, BF16])
def test_a_product_is_rounded_before_its_epilogue(dtype):
    a, b = np.full((16, 2049), 1, dtype), np.full((2049, 16), 1, dtype)
    check(
        down(frit.jit(lambda a, b: frit.matmul(a, b).astype(F32) - 2048)(up(a), up(b))),
        np.zeros((16, 16), F32),
    )


@pytest.mark.parametrize("dtype", [F16, BF16, F32])
def test_a_float64_is_rounded_once(dtype):
    ties = 1 + 2.0 ** -np.array([8, 11, 24])[:, None] + [0, 2.0**-50, -(2.0**-50)]
    x = np.concatenate([ties.ravel(), np.geomspace(1e-50, 1e50, 99), [-0.0, -1.5, np.nan, -np.inf, 5e-324]])
    check(down(frit.astype(up(x), dtype)), np.asarray(frit.astype(x, dtype)))


def test_an_argument_is_both_broadcast_and_written():
    def function(x):
        wide = np.pad(x, ((0, 0), (2, 2)))
        x += 1
        return [wide]

    verify(function, [sample((8, 1))], Setup(device="ascend:0"))


def test_a_sum_that_an_edit_leaves_in_one_piece_is_still_combined():
    x = sample((5000, 30))
    schedule = frit.jit(lambda x: x.sum(0)).explain(up(x)).schedule.serial("i0")
    assert "combine" in schedule
    check(down(frit.jit(lambda x: x.sum(0), schedule=schedule)(up(x))), summed(x, 0))


def test_a_bad_index_fails_its_own_call_before_anything_is_written():
    @frit.jit
    def step(total, table, ids):
        total += table[ids].sum(0)

    table, total = sample((50, 70)), up(np.zeros(70, F32))
    with pytest.raises(IndexError, match="index -51 is out of bounds"):
        step(total, up(table), up(np.array([3, -51, 7])))
    check(down(total), np.zeros(70, F32))
    step(total, up(table), up(np.array([3, -50, 7])))
    check(down(total), summed(table[[3, 0, 7]], 0))


@pytest.mark.parametrize("schedule", ["auto", "manual", "polyhedral"])
def test_a_slice_of_the_fuzzers_graphs(schedule):
    scope = Scope(elements=2000, choices=Choices("ascend:0", schedule=schedule))
    checked = 0
    for seed in range(10 * len(schedule), 10 * len(schedule) + 6):
        case = generate(seed, scope)
        try:
            verify(case.function(), case.arrays(), case.setup)
            checked += 1
        except frit.UnsupportedError as refusal:
            assert "'ascend' lacks" in str(refusal)
    assert checked >= 4
