"""`jvp`, `jacobian` and `hessian` against derivatives in closed form."""

import numpy as np
import pytest

import frit
from comparing import assert_alike, notes

RNG = np.random.default_rng(1)
X, T, W = RNG.normal(size=4), RNG.normal(size=4), RNG.normal(size=(9, 4))
OUTSIDE_AND_UNDER_JIT = pytest.mark.parametrize("mode", [lambda f: f, frit.jit], ids=["eager", "jit"])


def layer(x, w=W):
    return np.tanh(w @ x)


def layer_with_branch(x, w=W):
    return layer(x, w) if x.sum() < 100 else x


LAYERS = pytest.mark.parametrize(
    "fn", [layer, frit.jit(layer), layer_with_branch], ids=["plain", "jit", "branch"]
)


def slopes(x, w=W):
    return (1 - layer(x, w) ** 2)[:, None] * w


def curvature(x):
    y = layer(x)
    return W.T @ ((-2 * y * (1 - y**2))[:, None] * W)


def assert_near(got, want):
    assert_alike(got, want, roundings=64)


@OUTSIDE_AND_UNDER_JIT
@LAYERS
def test_jvp(mode, fn):
    assert_near(mode(lambda x, t: frit.jvp(fn, (x,), (t,)))(X, T), (layer(X), slopes(X) @ T))


@OUTSIDE_AND_UNDER_JIT
def test_jvp_of_containers_and_numbers(mode):
    def fn(p, scale):
        return {"y": p["x"] ** p["power"] * scale, "constant": np.ones(2)}, p["x"].argmax()

    def call(x, t):
        return frit.jvp(fn, [{"x": x, "power": 2}, 3.0], [{"x": t, "power": None}, 0.5], has_aux=True)

    result, tangent, aux = mode(call)(X, T)
    assert_near([result["y"], aux], [3 * X**2, X.argmax()])
    assert_near(tangent, {"y": 6 * X * T + 0.5 * X**2, "constant": np.zeros(2)})


@OUTSIDE_AND_UNDER_JIT
def test_jvp_leaves_out_what_grad_does(mode):
    call = mode(lambda x: frit.jvp(lambda v: np.where(v > 0, np.sqrt(v), 0), (x,), (np.ones(3),))[1])
    assert_alike(call(np.array([4.0, 0.0, -1.0])), np.array([0.25, 0, 0]))


@OUTSIDE_AND_UNDER_JIT
@LAYERS
def test_they_compose(mode, fn):
    def total(x):
        return fn(x).sum()

    def along(f):
        return lambda x: frit.jvp(f, (x,), (T,))[1]

    assert_near(mode(along(frit.grad(total)))(X), curvature(X) @ T)
    assert_near(mode(frit.grad(along(total)))(X), curvature(X) @ T)
    assert_near(mode(along(along(total)))(X), T @ curvature(X) @ T)
    assert_near(mode(frit.hessian(total))(X), curvature(X))
    assert_near(mode(frit.grad(lambda x: (frit.jacobian(fn)(x) @ T).sum()))(X), curvature(X) @ T)
    assert_near(mode(frit.vmap(lambda t: frit.jvp(fn, (X,), (t,))[1], 0, 1))(np.eye(4)), slopes(X))
    assert_near(mode(along(frit.vmap(np.sin)))(X), np.cos(X) * T)
    assert_near(mode(frit.vmap(frit.hessian(total)))(W[:2]), np.stack([curvature(x) for x in W[:2]]))


@LAYERS
@pytest.mark.parametrize("rows", [2, 9], ids=["reverse", "forward"])
def test_jacobian(fn, rows):
    jacobian = frit.jacobian(fn)
    for x in (X, T):
        assert_near(jacobian(x, w=W[:rows]), slopes(x, W[:rows]))
    assert (notes(jacobian, X, W[:rows]) == "") == (fn is not layer_with_branch)


@pytest.mark.parametrize("copies", [1, 9], ids=["reverse", "forward"])
def test_a_jacobian_has_the_containers_of_the_result_around_those_of_the_arguments(copies):
    def fn(p, name, scale):
        return [np.tile(p["x"] * scale, (copies, 1)), p["x"].sum() * p["n"]], name

    x = X.astype(np.float32)
    (tiled, total), aux = frit.jacobian(fn, (0, -1), has_aux=True)({"x": x, "n": 3}, "a", 2.0)
    assert (aux, tiled[0]["n"], total[0]["n"]) == ("a", None, None)
    assert_alike(tiled[0]["x"], np.tile(2 * np.eye(4, dtype=np.float32), (copies, 1, 1)))
    assert_alike([tiled[1], total[1]], [np.tile(x, (copies, 1)).astype(float), np.float64(0)])
    assert_alike(total[0]["x"], np.full(4, 3, np.float32))


def test_a_hessian_of_two_arguments():
    blocks, aux = frit.hessian(lambda x, s: ((x**3).sum() * s**2, x + 1), (0, 1), has_aux=True)(X, 2.0)
    assert_near(blocks, ((np.diag(24 * X), 12 * X**2), (12 * X**2, 2 * (X**3).sum())))
    assert_near(aux, X + 1)


@pytest.mark.cpu_only
def test_many_results_of_few_parameters_need_no_square_of_the_results():
    t = np.linspace(0, 1, 300_000)
    got = frit.jacobian(lambda p: p[0] * np.exp(p[1] * t))(np.array([2.0, -1.0]))
    assert_near(got, np.stack([np.exp(-t), 2 * t * np.exp(-t)], axis=1))


def test_through_loops_and_branches():
    def root(a):
        return frit.while_loop(lambda x: abs(x * x - a).max() > 1e-14, lambda x: (x + a / x) / 2, a)

    def product(x):
        return frit.scan(lambda p, v: (p * frit.cond(v > 0, np.positive, np.negative, v), None), 1.0, x)[0]

    a = np.array([2.0, 3.0])
    assert_near(frit.jacobian(root)(a), np.diag(0.5 / np.sqrt(a)))
    assert_near(frit.jvp(root, (a,), (a,))[1], np.sqrt(a) / 2)
    assert_near(frit.hessian(product)(X), abs(X).prod() / np.outer(X, X) * (1 - np.eye(4)))


@OUTSIDE_AND_UNDER_JIT
@pytest.mark.parametrize(
    ("kind", "pattern", "call"),
    [
        (TypeError, "jvp: primals and tangents are tuples", lambda: frit.jvp(np.sin, X, T)),
        (TypeError, "jvp: expected a function", lambda: frit.jvp(3, (X,), (T,))),
        (
            TypeError,
            r"jvp: tangents must be a tuple with the entries \[0\]",
            lambda: frit.jvp(np.sin, (X,), ()),
        ),
        (
            ValueError,
            r"tangents\[0\] has the shape \(9, 4\), but the primal",
            lambda: frit.jvp(np.sin, (X,), (W,)),
        ),
        (TypeError, "jacobian: argument 0 has the dtype int64", lambda: frit.jacobian(np.sin)(np.arange(3))),
        (TypeError, "hessian: argnums is", lambda: frit.hessian(np.sum, 1)(X)),
        (TypeError, "jacobian: with has_aux=True", lambda: frit.jacobian(np.sin, has_aux=True)(X)),
    ],
)
def test_bad_calls(mode, kind, pattern, call):
    with pytest.raises(kind, match=pattern) as raised:
        mode(call)()
    assert isinstance(raised.value, frit.Error)
