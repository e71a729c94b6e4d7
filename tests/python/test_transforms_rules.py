"""`custom_vjp`: every form of differentiation follows the rule, linear or not."""

import functools
import math

import numpy as np
import pytest

import frit
from comparing import assert_alike, notes

RNG = np.random.default_rng(2)
X, C = RNG.normal(size=(3, 4)), 3 * RNG.normal(size=(3, 4))
FORMS = {
    "jit_of_grad": lambda f, *args: frit.jit(frit.grad(f, *args)),
    "eager": frit.grad,
    "grad_of_jit": lambda f, *args: frit.grad(frit.jit(f), *args),
}
IN_EACH_FORM = pytest.mark.parametrize("grad", FORMS.values(), ids=FORMS)


def with_rule(fn, fwd, bwd, nondiff_argnums=()):
    function = frit.custom_vjp(fn, nondiff_argnums)
    function.defvjp(fwd, bwd)
    return function


clipped = with_rule(
    lambda x, limit=1.0: x, lambda x, limit: (x, limit), lambda limit, g: (np.clip(g, -limit, limit), None)
)
normalised = with_rule(lambda x: x, lambda x: (x, None), lambda _, g: (g / np.linalg.norm(g),))
#: A sine whose slope is said to be 3 * itself, so that each order shows whether it has used the rule.
odd_sine = with_rule(np.sin, lambda x: (odd_sine(x),) * 2, lambda y, g: (3 * y * g,))


def assert_near(got, want):
    assert_alike(got, want, roundings=16)


def test_without_differentiation_only_the_function_runs():
    function = with_rule(np.sin, lambda _: 1 / 0, lambda *_: 1 / 0)
    assert_near([function(X), frit.jit(function)(X), frit.vmap(function)(X)], [np.sin(X)] * 3)
    assert notes(function, X) == ""


@IN_EACH_FORM
def test_a_rule_that_is_not_linear_sees_the_whole_cotangent(grad):
    def loss(x):
        y = clipped(np.sin(x), limit=2.0)
        return (y * C).sum() + y.sum() + clipped(x).sum() * 5

    assert_near(grad(loss)(X), np.clip(C + 1, -2, 2) * np.cos(X) + 1)


@pytest.mark.cpu_only
def test_a_rule_fuses_with_the_rest():
    report = frit.jit(frit.grad(lambda x: (clipped(np.sin(x)) * C).sum())).explain(X)
    assert (len(report.kernels), list(report.notes)) == (1, [])


@IN_EACH_FORM
def test_a_function_that_is_made_during_the_call(grad):
    def loss(x, scale):
        @functools.partial(frit.custom_vjp, nondiff_argnums=(0,))
        def applied(f, v):
            return f(v)

        applied.defvjp(lambda f, v: (applied(f, v), v), lambda f, v, g: (g * f(v) * scale,))
        return applied(np.exp, x).sum()

    assert_near(grad(loss)(X, C), np.exp(X) * C)
    assert notes(frit.grad(loss), X, C) == ""


@IN_EACH_FORM
def test_containers_and_results_that_nothing_uses(grad):
    def fn(p, n):
        return {"sum": p["a"] + p["b"], "unused": p["a"] * n, "place": p["a"].argmax()}

    def bwd(_, g):
        assert g["place"] is None
        return {"a": g["sum"] + np.exp(g["unused"]), "b": None}, None

    function = with_rule(fn, lambda p, n: (fn(p, n), ()), bwd)
    got = grad(lambda p: (function(p, 3)["sum"] * C).sum())({"a": X, "b": C})
    assert_near(got, {"a": C + 1, "b": np.zeros_like(C)})


def test_a_program_may_leave_results_unused():
    pair = with_rule(lambda x: (x, x), lambda x: ((x, x), None), lambda _, g: (g[0] + np.exp(g[1]),))
    program = frit.jit(lambda x: (*pair(x), normalised(x)))
    assert_near(frit.grad(lambda x: (program(x)[0] * C).sum())(X), C + 1)


@IN_EACH_FORM
def test_a_rule_is_skipped_if_no_element_counts(grad):
    assert_alike(grad(lambda x: np.where(x > 99, normalised(x), x).sum())(X), np.ones_like(X))


@IN_EACH_FORM
def test_each_example_gets_the_rule_to_itself(grad):
    units = C / np.linalg.norm(C, axis=1, keepdims=True)
    assert_near(grad(lambda x: (frit.vmap(normalised)(x) * C).sum())(X), units)
    assert_near(frit.vmap(grad(lambda x, c: normalised(x) @ c))(X, C), units)

    scaled = with_rule(np.multiply, lambda w, x: (w * x, x), lambda x, g: (np.clip(g * x, -1, 1), None))
    assert_near(grad(lambda w: frit.vmap(scaled, (None, 0))(w, C).sum())(X[0]), np.clip(C, -1, 1).sum(0))

    def some(x):
        return frit.vmap(
            lambda row, c: frit.cond(c[0] > C[:, 0].min(), lambda: normalised(row) @ c, row.sum)
        )(x, C).sum()

    assert_near(grad(some)(X), np.where(C[:, :1] > C[:, 0].min(), units, 1))


@pytest.mark.parametrize("outer", FORMS.values(), ids=FORMS)
@IN_EACH_FORM
def test_higher_orders_differentiate_the_rule(outer, grad):
    first = grad(odd_sine)
    assert_near([first(0.5), outer(first)(0.5)], [3 * np.sin(0.5), 9 * np.sin(0.5)])
    assert_near(outer(frit.grad(first))(0.5), 27 * np.sin(0.5))


def test_jacobians_and_jvp():
    x = X[0]
    assert_near(frit.hessian(lambda v: odd_sine(v).sum())(x), np.diag(9 * np.sin(x)))
    assert_near(frit.jvp(odd_sine, (x,), (C[0],))[1], 3 * np.sin(x) * C[0])
    for fn in (
        lambda v: np.tile(clipped(v) * 5, 3),
        lambda v: np.tile(clipped(v) * (5 if v[0] < 99 else 0), 3),
    ):
        assert_near(frit.jacobian(fn)(x), np.tile(np.eye(4), (3, 1)))


@pytest.mark.cpu_only
@IN_EACH_FORM
def test_a_rule_may_call_anything(grad):
    def solve(a, b):
        x = np.linalg.solve(a, b)
        return x, (a, x)

    def solve_back(residuals, g):
        seen.append(g)
        y = np.linalg.solve(residuals[0].T, g)
        return -np.outer(y, residuals[1]), y

    seen, a, b = [], X @ X.T, C[:, 0]
    function = with_rule(np.linalg.solve, solve, solve_back)
    gradient, y = grad(lambda a, b: function(a, b).sum() * 2, (0, 1)), np.linalg.solve(a.T, np.full(3, 2.0))
    for _ in range(2):
        assert_near(gradient(a, b), (-np.outer(y, np.linalg.solve(a, b)), y))
    assert_alike(seen, [np.full(3, 2.0)] * 2)
    erf = with_rule(math.erf, lambda x: (math.erf(x), x), lambda x, g: (g * math.exp(-x * x),))
    assert_near(grad(erf)(0.5), np.exp(-0.25))


@pytest.mark.cpu_only
@IN_EACH_FORM
def test_a_rule_with_effects_or_indices_runs_with_the_real_cotangent(grad):
    seen = []
    logged = with_rule(np.positive, lambda x: (x, None), lambda _, g: (seen.append(g * 1) or g,))
    grad(lambda x: (logged(x) * C).sum())(X)
    assert_alike(seen, [C])
    looked_up = with_rule(np.positive, lambda x: (x, None), lambda _, g: (C[0][g.astype(int) - 9],))
    assert_alike(grad(lambda x: looked_up(x).sum() * 10)(X), np.full_like(X, C[0, 1]))
    with pytest.raises(IndexError):
        grad(lambda x: looked_up(x).sum() * 99)(X)


def capturing(x):
    return with_rule(lambda v: v * x, lambda v: (v * x, None), lambda _, g: (g,))(x + 1).sum()


@IN_EACH_FORM
@pytest.mark.parametrize(
    ("kind", "pattern", "fn"),
    [
        (TypeError, "has no rule yet", frit.custom_vjp(np.sum)),
        (TypeError, "fwd must return a pair", with_rule(np.sum, np.sum, abs)),
        (TypeError, "tuple of length 1", with_rule(np.sum, lambda x: (x.sum(), x), lambda x, _: x)),
        (
            ValueError,
            r"bwd\[0\] has the shape \(\), but",
            with_rule(np.sum, lambda x: (x.sum(), x), lambda _, g: (g,)),
        ),
        (TypeError, r"nondiff_argnums is \(1,\)", with_rule(np.sum, abs, abs, (1,))),
        (TypeError, "its rule has no gradient for", capturing),
    ],
)
def test_bad_rules(grad, kind, pattern, fn):
    with pytest.raises(kind, match=pattern) as raised:
        grad(fn)(X)
    assert isinstance(raised.value, frit.Error)
