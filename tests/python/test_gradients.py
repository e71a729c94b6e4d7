"""grad, value_and_grad and vjp as an interface: containers, nesting, eager control flow and mistakes."""

import collections
import dataclasses
import functools
import itertools
import math
import runpy
import types
from pathlib import Path

import numpy as np
import pytest

import frit
from checks import BF16, F16, F32, F64, check, sample


def plain(function):
    return function


MODES = pytest.mark.parametrize("mode", [frit.jit, plain], ids=["jit", "eager"])
X = np.array([1, 2, 3], F32)
Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass
class Layer:
    weight: np.ndarray
    bias: np.ndarray | None = None


@MODES
def test_gradients_have_the_containers_and_dtypes_of_their_arguments(mode):
    def loss(tree):
        first, second = tree["layers"]
        return (first.weight * second.left + second.right).sum()

    tree = {"layers": [Layer(X.astype(F16)), Pair(X.astype(BF16) * 2, np.float64(1))], "unused": (X,)}
    gradient = mode(frit.grad(loss))(tree)
    layer, pair = gradient["layers"]
    assert (type(gradient["layers"]), type(layer), type(pair), layer.bias) == (list, Layer, Pair, None)
    check(
        [layer.weight, *pair, *gradient["unused"]], [X.astype(F16) * 2, X.astype(BF16), np.float64(3), X * 0]
    )


@MODES
def test_argnums_aux_and_keywords(mode):
    def loss(a, count, b, *, scale):
        return (a * b).sum() * scale * count, {"doubled": a * 2, "name": "x"}

    (value, aux), gradients = mode(frit.value_and_grad(loss, (-1, 0), has_aux=True))(X, 2, X + 1, scale=0.5)
    check([value, aux["doubled"], *gradients], [np.float32(20), X * 2, X, X + 1])
    assert (type(value), type(aux["doubled"]), aux["name"]) == (np.float32, np.ndarray, "x")
    check(mode(frit.grad(loss, 2, has_aux=True))(X, 2, X, scale=1)[0], X * 2)


@MODES
def test_results_are_of_the_kind_of_the_arguments(mode):
    gradient = mode(frit.grad(lambda x: frit.sum(x * x)))
    assert type(gradient(X)) is np.ndarray
    assert type(gradient(frit.asarray(X))) is frit.Array
    assert type(gradient(3.0)) is np.float64
    assert gradient(3.0) == 6


@MODES
def test_one_array_may_be_two_arguments_and_a_constant(mode):
    def gradients(x):
        return frit.grad(lambda a, b: (a * b * b * x).sum(), (0, 1))(x, x)

    check(mode(gradients)(X), (X**3, 2 * X**3))


@pytest.mark.parametrize(("outside", "between", "inside"), [*itertools.product([frit.jit, plain], repeat=3)])
def test_g5_second_derivatives_with_jit_anywhere(outside, between, inside):
    assert outside(frit.grad(between(frit.grad(inside(lambda x: x**3)))))(2.0) == 12


@MODES
def test_higher_derivatives(mode):
    function = frit.jit(lambda x: frit.sigmoid(x) + x**4)
    for expected in (0.25, 0, -0.125, 24):
        function = frit.grad(function)
        assert mode(function)(-0.0) == expected


@pytest.mark.parametrize("inner", [frit.jit, plain], ids=["inner_jit", "inner_eager"])
@MODES
def test_an_inner_gradient_does_not_see_the_outer_perturbation(mode, inner):
    assert mode(frit.grad(lambda x: x * frit.grad(inner(lambda y: x + y))(1.0)))(1.0) == 1
    assert mode(frit.grad(lambda x: x * frit.grad(inner(lambda y: x * y * y))(x)))(2.0) == 24
    assert mode(frit.grad(lambda x: inner(frit.grad(lambda y: x * y))(x)))(5.0) == 1


@MODES
def test_a_hessian_times_a_vector(mode):
    a, x, v = (sample(shape, F64, seed) for seed, shape in enumerate([(7, 5), 5, 5]))
    slope = frit.grad(frit.jit(lambda x: frit.logsumexp(a @ x)))
    p = np.exp(a @ x) / np.exp(a @ x).sum()
    result = mode(frit.grad(lambda x: slope(x) @ v))(x)
    np.testing.assert_allclose(result, a.T @ (np.diag(p) - np.outer(p, p)) @ a @ v, rtol=1e-12)


@MODES
def test_a_pullback_can_be_differentiated_and_jitted(mode):
    _, pull_back = frit.vjp(lambda x: x[::-1] * x, X)
    check(mode(pull_back)(X)[0], 4 * X[::-1])
    check(mode(frit.grad(lambda g: pull_back(g)[0][0]))(X), np.array([3, 0, 3], F32))


def test_eager_functions_may_branch_and_loop_on_values():
    def function(x):
        while x.sum() < 100:
            x = x * x
        return x.sum() if x[0].item() > 0.5 else -x.sum()

    check(frit.grad(function)(X + 1), 4 * (X + 1) ** 3)
    check(frit.grad(lambda x: frit.grad(function)(x).sum())(X + 1), 12 * (X + 1) ** 2)
    ramp = frit.grad(lambda x: x if x > 0 else 0)
    assert (ramp(2.0), ramp(-2.0)) == (1, 0)


def test_a_long_tape_needs_no_stack():
    def function(x):
        for _ in range(5000):
            x = -x
        return x

    assert frit.grad(function)(1.0) == 1


@MODES
def test_augmented_assignment(mode):
    def function(x):
        total, same = 0.0, frit.zeros(3, F32)
        steps = same
        steps += x
        steps *= steps[::-1] * 1
        for element in same:
            total += element
        return total

    check(mode(frit.grad(function))(X), 2 * X[::-1])


@MODES
def test_an_unused_result_of_a_jitted_function_has_no_effect(mode):
    both = frit.jit(lambda x, y: (x * 2, np.sqrt(x + y), x.argmax()))
    check(mode(frit.grad(lambda x: both(x, np.sqrt(x))[0].sum()))(X * 0), np.full(3, 2, F32))


def test_a_jitted_function_may_read_a_differentiated_attribute():
    class Model:
        @frit.jit
        def __call__(self, x):
            return (self.weight * x).sum()

    def loss(weight):
        model.weight = weight
        return model(X)

    model = Model()
    assert loss(X) == 14
    for _ in range(2):
        check(frit.grad(loss)(X), X)
    assert model(X) == 14


def test_a_jitted_function_runs_as_two_fused_programs_and_compiles_once():
    gradient = frit.grad(frit.jit(lambda x, y: (frit.tanh(frit.sin(x) * y + 3) * x).sum()))
    frit.clear_caches()
    before = frit.cache_info().compiles
    x, y = sample(67, F64), sample(67, F64, seed=1)
    t = np.tanh(np.sin(x) * y + 3)
    for _ in range(3):
        np.testing.assert_allclose(gradient(x, y), t + x * (1 - t * t) * y * np.cos(x), rtol=1e-12)
        assert frit.cache_info().compiles == before + 2


def test_eager_gradients_of_new_closures_and_numbers_compile_nothing():
    def gradient(scale):
        return frit.grad(lambda x: frit.softmax(x[1:] * scale)[0])(X)

    gradient(1.5)
    before = frit.cache_info().compiles
    gradient(2.5)
    assert frit.cache_info().compiles == before


def test_jit_watches_the_variables_of_a_differentiated_function():
    scale = 2
    gradient = frit.jit(frit.grad(lambda x: (x * scale).sum()))
    assert gradient(X)[0] == 2
    scale = 3
    assert gradient(X)[0] == 3


@pytest.mark.parametrize("inner", [frit.jit, plain], ids=["jit", "eager"])
def test_a_pullback_is_unaffected_by_later_writes(inner):
    x, constant, cotangent = X.copy(), X + 1, np.ones(3, F32)
    (product, exponential, same), pull_back = frit.vjp(inner(lambda x: (x * x * constant, np.exp(x), x)), x)
    (first,) = pull_back((cotangent, cotangent, cotangent))
    np.testing.assert_allclose(first, 2 * X * (X + 1) + np.exp(X) + 1, rtol=1e-6)
    for array in (x, constant, product, exponential, same):
        array[:] = 0
    check(pull_back([cotangent] * 3), (first,))


def test_a_buffer_may_be_refilled_while_the_function_runs():
    def loss(x):
        buffer, total = np.empty(3, F32), 0
        for value in (1, 2):
            buffer[:] = value
            total += (x * buffer).sum()
        return total

    check(frit.grad(loss)(X), np.full(3, 3, F32))


@MODES
def test_gradients_have_memory_of_their_own(mode):
    cotangent = np.ones(3, F32)
    arrays = mode(lambda a, g: frit.vjp(lambda a, b, c: (a + b, c), a, a, a)[1]((g, g)))(X, cotangent)
    assert not any(np.shares_memory(a, b) for a, b in itertools.combinations([*arrays, cotangent], 2))


@MODES
def test_stop_gradient_takes_containers(mode):
    check(mode(frit.grad(lambda x: (x * frit.stop_gradient({"x": x, "n": 2})["x"]).sum()))(X), X)


@MODES
@pytest.mark.parametrize(
    ("kind", "words", "function"),
    [
        (TypeError, "argument 0 has the dtype int32", lambda x: frit.grad(frit.sum)(x.astype(np.int32))),
        (TypeError, r"argument 0\['n'\] has the dtype int64.*2.0 for 2", lambda x: frit.grad(len)({"n": 2})),
        (TypeError, "argument 0 is a str", lambda x: frit.grad(len)("x")),
        (TypeError, "the result has the dtype int64", frit.grad(frit.argmax)),
        (TypeError, r"scalar, not an array of shape \(3,\)", frit.grad(frit.exp)),
        (TypeError, "pass has_aux=True", frit.grad(lambda x: (x.sum(), x))),
        (TypeError, "with has_aux=True", frit.grad(frit.sum, has_aux=True)),
        (TypeError, "1 positional", frit.grad(frit.sum, 1)),
        (ValueError, "repeated", frit.grad(frit.sum, (0, -1))),
        (TypeError, "expected a function", frit.grad),
        (frit.ShapeError, r"cotangent has the shape \(2,\)", lambda x: frit.vjp(frit.exp, x)[1](x[1:])),
        (TypeError, "must be a tuple", lambda x: frit.vjp(lambda x: (x, x), x)[1](x)),
        # Each of these would otherwise give a wrong gradient.
        (TypeError, "sort", frit.grad(lambda x: np.sort(x).sum())),
        (frit.TraceError, r"item\(\)", frit.grad(lambda x: math.sin(x[0].item()))),
        (TypeError, "compile-time|traced", frit.grad(lambda x: frit.layer_norm(x, eps=x[0]).sum())),
        (frit.UnsupportedError, "argument", frit.grad(lambda x: x.__iadd__(1).sum())),
    ],
)
def test_mistakes_are_named(kind, words, function, mode):
    with pytest.raises(kind, match=words) as caught:
        mode(function)(X)
    assert isinstance(caught.value, frit.Error)


@pytest.mark.parametrize(
    ("kind", "words", "function"),
    [
        (frit.TraceError, "converting to a NumPy array", frit.grad(lambda x: np.asarray(x).sum())),
        (frit.UnsupportedError, "view", frit.grad(lambda x: (x * 2)[1:].__iadd__(1).sum())),
        (frit.UnsupportedError, "writing into", frit.grad(lambda x: np.zeros(3).__iadd__(x).sum())),
        (frit.UnsupportedError, "writing into", frit.grad(lambda x: frit.zeros(4)[1:].__iadd__(x).sum())),
        (frit.UnsupportedError, "has views", frit.grad(lambda x: frit.zeros(3)[1:].__setitem__(0, x[0]))),
    ],
)
def test_what_only_jit_can_differentiate_is_refused_outside_it(kind, words, function):
    with pytest.raises(kind, match=words):
        function(X)


def through_an_element(x):
    terms = np.zeros(2)
    terms[0] = x
    return terms.sum()


@pytest.mark.parametrize("convert", [float, math.fabs, through_an_element, lambda x: complex(x).real])
@pytest.mark.parametrize(
    "use",
    [
        lambda x, number: number,
        lambda x, number: number * x,
        lambda x, number: x**number,
        lambda x, number: (x * np.full(2, number)).sum(),
        lambda x, number: frit.jit(lambda y: y * number)(x),
        lambda x, number: frit.pad(x[None], 1, constant_values=number).sum(),
    ],
)
def test_a_gradient_is_not_lost_through_a_float(convert, use):
    with pytest.raises(frit.TraceError, match=r"Python float(.|\n)*test_gradients.py"):
        frit.grad(lambda x: use(x, convert(x)))(3.0)


def test_a_float_that_is_written_into_an_argument_is_noticed():
    def loss(x, buffer):
        buffer[0] = x
        return (x * buffer).sum()

    with pytest.raises(frit.TraceError, match="Python float"):
        frit.grad(loss)(3.0, np.zeros(2))


def test_a_float_may_be_logged_and_compared_and_an_item_is_a_constant():
    log = []

    def loss(w, y, scale):
        log.append(float(w.sum()))
        total = 0.5 * ((w - y) ** 2).sum() * scale if float(w[0]) > 0 else w.sum()
        log.append(float(total))
        return total

    check(frit.grad(loss)(X, X * 3, 2.0), -4 * X)
    assert log == [6, 56]
    assert frit.grad(lambda x: x.item() * x)(3.0) == 3


def test_an_argument_may_change_while_grad_runs():
    def loss(x):
        total = (x * x).sum()
        original[:] = 0
        return total

    original = X.copy()
    check(frit.grad(loss)(original), 2 * X)


@dataclasses.dataclass
class Circle:
    radius: float
    diameter: float = dataclasses.field(init=False)

    def __post_init__(self):
        self.diameter, self.girths = 2 * self.radius, [6 * self.radius]

    @functools.cached_property
    def area(self):
        return 3 * self.radius**2


@MODES
def test_a_cached_property_is_computed_again(mode):
    circle = Circle(2.0)
    assert circle.area == 12
    assert mode(frit.grad(lambda c: c.area + c.radius))(circle).radius == 13


@MODES
def test_an_attribute_that_was_derived_before_the_call_is_refused(mode):
    with pytest.raises(frit.UnsupportedError, match=r"argument 0\[0\]\.diameter"):
        mode(frit.grad(lambda c: c[0].diameter * c[0].radius))([Circle(2.0)])
    with pytest.raises(frit.UnsupportedError, match=r"girths\[0\]"):
        mode(frit.grad(lambda c: c.girths[0]))(Circle(2.0))


@MODES
@pytest.mark.parametrize("kind", [dict, types.SimpleNamespace])
def test_settings_may_stand_beside_parameters(kind, mode):
    def loss(model):
        m = model if kind is dict else vars(model)
        return np.square(m["w"][m["order"]].reshape(m["shape"])).sum() * len(m["name"])

    gradient = mode(frit.grad(loss))(kind(w=X, order=np.array([2, 0]), shape=(1, 2), name="ab"))
    entries = gradient if kind is dict else vars(gradient)
    check(entries.pop("w"), np.array([4, 0, 12], F32))
    assert (type(gradient), entries) == (
        kind,
        {"order": None, "shape": (None, None), "name": None},
    )


@pytest.mark.parametrize(
    ("argument", "words"),
    [
        ([1.0, 2], "2.0 for 2"),
        ([1.0, Circle(2)], "2.0 for 2"),
        ({"w": 1.0, "layer": object()}, "is a object"),
    ],
)
def test_what_may_be_meant_as_a_parameter_is_no_setting(argument, words):
    with pytest.raises(TypeError, match=words):
        frit.grad(lambda _: 0.0)(argument)


def test_a_container_that_holds_itself_is_refused():
    loop = {"x": X}
    loop["again"] = loop
    for call in (
        lambda: frit.grad(len)(loop),
        lambda: frit.vjp(lambda _: loop, X),
        lambda: frit.stop_gradient(loop),
    ):
        with pytest.raises(ValueError, match="contains itself"):
            call()


def test_the_loss_of_the_transformer_example_falls():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "train_transformer.py"))
    losses = list(example["train"](60))
    assert losses[0] > 2
    assert losses[-1] < losses[0] / 4


@MODES
def test_a_label_out_of_range_raises_though_the_loss_is_not_returned(mode):
    gradient = mode(frit.grad(lambda x, labels: frit.take_along_axis(frit.log_softmax(x), labels).sum()))
    with pytest.raises(IndexError):
        gradient(np.ones((2, 3)), np.array([[3], [0]]))


@MODES
def test_the_refusal_of_a_scipy_function_names_it(mode):
    special = pytest.importorskip("scipy.special")
    with pytest.raises(frit.Error, match=r"^in scipy\.special\.logsumexp: "):
        mode(frit.grad(special.logsumexp))(X)
