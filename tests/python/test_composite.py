"""What a loaded composite kernel does as a function: stores, run-time extents, and all that `jit` offers."""

import pickle

import numpy as np
import pytest

import frit
from checks import check, sample
from composite_files import constant, kernel, operator, softmax_kernel, tensor, write


@pytest.fixture
def load(tmp_path):
    return lambda contents, **options: frit.load_composite(write(tmp_path / "k.json", contents), **options)


def vectors(names, length=67, dtype="float32"):
    return [tensor(name, [length], dtype) for name in names.split()]


def storing_kernel():
    w, g, old, total, slot, new = vectors("w g old total slot new")
    operators = [
        operator("Neg", [w], old),
        operator("Add", [w, g], total),
        operator("InplaceAssign", [w, total, total], slot, fake_output=True),
        operator("Mul", [w, constant(2.0)], new),
    ]
    return kernel([w, g], operators, [old, slot, new])


def test_operators_before_a_store_read_the_old_input_and_later_ones_the_new(load):
    w, g = sample(67), sample(67, seed=1)
    before = w.copy()
    function = load(storing_kernel())
    old, slot, new = function(w, g)
    check((w, old, new), (before + g, -before, 2 * (before + g)))
    assert slot is None
    assert len(function.explain(w, g).kernels) == 1


def test_inplace_assign_gives_its_third_operand_and_assign_its_second(load):
    a, b, c, first, second = vectors("a b c first second")
    operators = [
        operator("InplaceAssign", [a, b, c], first, fake_output=False),
        operator("Assign", [b, first], second),
    ]
    x, y, z = (sample(67, seed=seed) for seed in range(3))
    old_y = y.copy()
    results = load(kernel([a, b, c], operators, [first, second, first]))(x, y, z)
    check((x, y, *results), (old_y, z, z, z, z))
    assert not any(np.shares_memory(result, other) for result in results[:2] for other in (y, z, results[2]))


def test_an_assign_that_declares_one_element_gives_a_placeholder(load):
    a, b = tensor("a", [5]), tensor("b", [5])
    x, y = sample(5), sample(5, seed=1)
    assert load(kernel([a, b], [operator("Assign", [a, b], tensor("done", [1]))]))(x, y) == (None,)
    check(x, y)


def test_an_atomic_sum_is_an_ordinary_store(load):
    x, total, target, slot = tensor("x", [9, 4]), *vectors("total target slot", 4)
    operators = [
        operator("ReduceSum", [x], total, axis=[0], keep_dims=False, enable_atomic_add=True),
        operator("InplaceAssign", [target, total, total], slot, fake_output=True),
    ]
    data, destination = np.arange(36, dtype=np.float32).reshape(9, 4), np.zeros(4, np.float32)
    assert load(kernel([x, target], operators))(data, destination) == (None,)
    check(destination, data.sum(0))


def test_a_kernel_without_inputs(load):
    fill = operator("BroadcastTo", [constant(1.5)], tensor("y", [3, 2]), shape=[3, 2])
    check(load(kernel([], [fill]))(), [np.full((3, 2), 1.5, np.float32)])


def test_scalars_may_be_written_and_passed_either_way(load):
    double = operator("Add", [tensor("x", [1]), tensor("x", [])], tensor("y", []))
    function = load(kernel([tensor("x", [])], [double], [tensor("y", [1]), tensor("y", [])]))
    for x in (np.float32(2), np.array([2], np.float32), 2.0, 2):
        check(function(x), (np.array([4], np.float32), np.float32(4)))
    assert [function(x)[1] for x in (0.5, 1.5, 2.5)] == [1, 3, 5]


@pytest.mark.parametrize("nothing", [None, [], {}])
def test_no_attributes_may_be_written_in_three_ways(load, nothing):
    x, y = vectors("x y")
    check(load(kernel([x], [operator("Neg", [x], y) | {"attr": nothing}]))(sample(67)), [-sample(67)])


def test_operands_may_share_one_port(load):
    a, b, y = vectors("a b y")
    difference = operator("Sub", [], y) | {"input_desc": [[a, b]]}
    check(
        load(kernel([a, b], [difference]))(sample(67), sample(67, seed=1)), [sample(67) - sample(67, seed=1)]
    )


def test_run_time_extents_come_from_the_arguments(load):
    function = load(softmax_kernel(-1, -1))
    for shape in ((3, 5), (1, 70)):
        x = sample(shape)
        np.testing.assert_allclose(function(x)[0], np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)


def test_reshapes_and_broadcasts_with_run_time_extents(load):
    x, rows = tensor("x", [-1, 6, -1]), tensor("rows", [-1, 2, 3, -1])
    flat, twice = tensor("flat", [-1]), tensor("twice", [2, -1])
    operators = [
        operator("Reshape", [x], rows),
        operator("Reshape", [rows], flat),
        operator("BroadcastTo", [flat], twice),
    ]
    data = sample((4, 6, 5))
    results = load(kernel([x], operators, [rows, twice]))(data)
    check(results, (data.reshape(4, 2, 3, 5), np.tile(data.ravel(), (2, 1))))


def test_named_extents_are_tied_together(load):
    x, y = (tensor(name, [-1], symbolic_shape=["s0"]) for name in "xy")
    square = tensor("square", [-1, -1], symbolic_shape=["s0", "s0"])
    function = load(kernel([x, y], [operator("BroadcastTo", [x], square)]))
    check(function(sample(3), sample(3)), [np.tile(sample(3), (3, 1))])
    with pytest.raises(ValueError, match=r"argument 1 \('y'\) must have the shape \(3,\), not \(4,\)"):
        function(sample(3), sample(4))


def conjugating_kernel():
    z, w = vectors("z w", 5, "complex64")
    real, imaginary, negated = vectors("real imaginary negated", 5)
    operators = [
        operator("CReal", [z], real),
        operator("CImag", [z], imaginary),
        operator("Neg", [imaginary], negated),
        operator("Complex", [real, negated], w),
        operator("Assign", [z, w], tensor("stored", [5], "complex64")),
    ]
    return kernel([z], operators, [w])


def test_complex_tensors_are_numpy_arrays_or_pairs(load):
    function = load(conjugating_kernel())
    z = sample(20).view(np.complex64)[::2]
    want = z.conj()
    np.testing.assert_array_equal(function(z)[0], want, strict=True)
    np.testing.assert_array_equal(z, want)
    assert function.explain(z).kernels
    pairs = sample((5, 2))
    check(function(frit.asarray(pairs.copy())), [pairs * np.float32([1, -1])])


def test_it_nests_in_jit_and_has_gradients(load):
    softmax, step = load(softmax_kernel()), load(storing_kernel())
    x, weights = sample((5, 67)), sample((5, 67), seed=1)
    p = np.exp(x) / np.exp(x).sum(1, keepdims=True)
    want = p * (weights - (p * weights).sum(1, keepdims=True))
    gradient = frit.grad(lambda x: (softmax(x)[0] * weights).sum())
    np.testing.assert_allclose(gradient(x), want, atol=1e-6)
    np.testing.assert_allclose(frit.jit(gradient)(x), want, atol=1e-6)

    w = np.zeros(67, np.float32)
    frit.jit(lambda w, g: (step(w, g), step(w, g)))(w, x[0])
    check(w, 2 * x[0])


def test_it_takes_the_options_of_jit(load):
    x = sample((5, 67))
    assert len(load(softmax_kernel()).explain(x).kernels) == 1
    assert len(load(softmax_kernel(), fusion="none").explain(x).kernels) == 5
    assert "__global__" in load(softmax_kernel()).explain(x, device="cuda").kernels[0].source


@pytest.mark.cpu_only
def test_it_pickles_without_its_file(load, tmp_path):
    function, conjugate = load(softmax_kernel(), fusion="none"), load(conjugating_kernel())
    pickled = pickle.dumps((function, conjugate))
    (tmp_path / "k.json").unlink()
    again, conjugate = pickle.loads(pickled)
    x = sample((5, 67))
    check(again(x), function(x))
    assert len(again.explain(x).kernels) == 5
    assert conjugate(np.full(5, 1j, np.complex64))[0][0] == -1j
