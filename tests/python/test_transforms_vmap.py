"""`vmap` gives what a Python loop over the examples gives."""

import collections
import dataclasses
import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import frit
from accelerator import down, up
from comparing import assert_alike, count_recordings, notes
from frit import _core
from frit._fuzz import native_ops
from frit._tracing import trace

RNG = np.random.default_rng(0)
X, Y, W = RNG.normal(size=(5, 4)), RNG.normal(size=(5, 4)), RNG.normal(size=(4, 3))


def looped(fn, *args, in_axes=None):
    in_axes = in_axes or [0] * len(args)
    pairs = list(zip(args, in_axes, strict=True))
    count = next(x.shape[axis] for x, axis in pairs if axis is not None)
    rows = [fn(*(x if axis is None else x.take(i, axis) for x, axis in pairs)) for i in range(count)]
    return [np.stack(each) for each in zip(*rows, strict=True)] if type(rows[0]) is list else np.stack(rows)


def assert_maps(fn, *args, is_one_program=True):
    mapped = frit.vmap(fn)
    for _ in range(2):
        assert_alike(mapped(*args), looped(fn, *args), roundings=16)
    assert (notes(mapped, *args) == "") == is_one_program


@frit.custom_vjp
def doubling_gradient(x):
    return x


doubling_gradient.defvjp(lambda x: (x, None), lambda _, g: (2 * g,))


def floats(*shape):
    return lambda rng, batch: rng.uniform(0.2, 0.9, batch + shape)


def ints(low, high, *shape, dtype=np.int64):
    return lambda rng, batch: rng.integers(low, high, batch + shape).astype(dtype)


def halves(*shape):
    return lambda rng, batch: rng.normal(size=batch + shape).astype(np.float16)


def with_gradients(fn):
    def both(*args):
        argnums = [place for place, x in enumerate(args) if x.dtype.kind == "f"]
        return [fn(*args), *frit.grad(lambda *xs: (fn(*xs) ** 2).sum(), argnums)(*args)]

    return both


def written(x, places, y):
    result = np.zeros((5, 3))
    result[1:4] = x
    result[places] = y
    np.add.at(result, places, y)
    np.maximum.at(result[:, 0], places, y[:, 1])
    return result


UNARY = "negative abs sign sqrt floor ceil trunc round signbit rsqrt exp exp2 expm1 log log1p log2 log10 sin"
UNARY += " cos tan asin acos atan sinh cosh tanh asinh atanh erf sigmoid silu gelu relu stop_gradient"
BINARY = "add subtract multiply divide floor_divide remainder fmod minimum maximum copysign nextafter equal"
BINARY += " not_equal less less_equal logaddexp pow atan2 hypot"
BITWISE = "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift"
REDUCTIONS = "sum prod min max argmin argmax mean var std logsumexp softmax log_softmax"
KEY = ints(0, 2**32, 2, dtype=np.uint32)


def ops(names):
    return [getattr(np if name in ("exp2", "fmod") else frit, name) for name in names.split()]


#: A function, and what makes each argument.
CASES = {
    "unary": (lambda x: [np.arccosh(x + 1), x.astype(np.float32), *(f(x) for f in ops(UNARY))], floats(3)),
    "binary": (
        lambda x, y: [np.where(x < y, x, y), *(f(x, y) for f in ops(BINARY))],
        floats(2, 3),
        floats(3),
    ),
    "bits": (lambda i, j: [~i, *(f(i, j) for f in ops(BITWISE))], ints(0, 99, 3), ints(0, 5)),
    "native": (
        lambda x, y: [native_ops.bitcast(x, np.int64), native_ops.erfc(x), native_ops.fma(x, y, x)],
        *(floats(3), floats(3)),
    ),
    "reductions": (lambda x: [f(x, axis=a) for f in ops(REDUCTIONS) for a in (0, -1)], floats(2, 3, 4)),
    "whole": (lambda x: [x.sum(), x.argmax(), x.var(axis=(0, 2)), x.cumsum(1), x.cumprod()], floats(2, 3, 2)),
    "views": (
        lambda x, y: [
            *(x.T[::-2, 1:], x.reshape(2, 6), np.pad(x, ((1, 0), (2, 1))), np.concatenate([x, y], axis=1)),
            *(sliding_window_view(x, 2, axis=1), np.triu(x), x + np.arange(4), np.tile(y, (2, 2))),
        ],
        *(floats(3, 4), floats(3, 2)),
    ),
    "norms": (
        with_gradients(lambda x, w, b: frit.layer_norm(x, w, b) + frit.rms_norm(x, w)),
        *(floats(2, 5), floats(5), floats(5)),
    ),
    "rows": (with_gradients(lambda x, i: x[i]), floats(5, 3), ints(-5, 5, 4)),
    "columns": (with_gradients(lambda x, i: np.take_along_axis(x, i, 1)), floats(2, 5), ints(-5, 5, 2, 3)),
    "element": (with_gradients(lambda x, i: x[1, i]), floats(2, 5), ints(-5, 5)),
    "writes": (with_gradients(written), floats(3, 3), ints(0, 5, 4), floats(4, 3)),
    "matrices": (with_gradients(np.matmul), floats(2, 5), floats(5, 3)),
    "vectors": (with_gradients(lambda a, x: x @ (a @ x)), floats(4, 4), floats(4)),
    "stacks": (with_gradients(np.matmul), floats(2, 2, 5), floats(5, 3)),
    "conv": (
        with_gradients(lambda x, w: frit.conv(x, w, stride=2, padding=1, groups=2)),
        *(floats(2, 4, 5, 4), floats(6, 2, 3, 2)),
    ),
    "conv_transpose": (
        with_gradients(lambda x, w: frit.conv_transpose(x, w, stride=2)),
        floats(2, 5),
        floats(2, 3, 3),
    ),
    "pools": (with_gradients(lambda x: frit.max_pool(x, 2) + frit.avg_pool(x, 2)), floats(1, 2, 4, 6)),
    "attention": (
        with_gradients(lambda q, k, v: frit.attention(q, k, v, causal=True)),
        *(floats(2, 3, 4), floats(1, 3, 4), floats(1, 3, 2)),
    ),
    "narrow_attention": (lambda q, k: [frit.attention(q, k, k)], halves(1, 3, 4), halves(1, 5, 4)),
    "random": (
        lambda key, p: [
            *(frit.random.uniform(key, ()), frit.random.bernoulli(key, p, (37,))),
            *(
                frit.random.normal(frit.random.split(key)[1], (2, 16)),
                np.pad(frit.random.uniform(key, (3,)), 1),
            ),
        ],
        *(KEY, floats()),
    ),
    "dropout": (with_gradients(lambda x, key: frit.dropout(x, 0.5, key=key)), floats(3, 6), KEY),
    "rule": (with_gradients(lambda x, y: doubling_gradient(x) * y), floats(3), floats(3)),
}


def random_call(makers, seed):
    """Each argument has its examples along a random axis, or is shared, but not all are."""
    rng = np.random.default_rng(seed)
    count, mapped = (3, 9, 1)[seed % 3], (seed + 1) % 2 ** len(makers) or 1
    args, in_axes = [], []
    for place, make in enumerate(makers):
        x = make(rng, (count,) if mapped >> place & 1 else ())
        in_axes.append(int(rng.integers(x.ndim)) if mapped >> place & 1 else None)
        args.append(x if in_axes[-1] is None else np.moveaxis(x, 0, in_axes[-1]))
    return args, in_axes


@pytest.mark.parametrize("name", CASES)
def test_each_op_with_any_operands_batched(name):
    fn, *makers = CASES[name]
    for seed in range(max(2, 2 ** len(makers) - 1)):
        args, in_axes = random_call(makers, seed)
        mapped = frit.vmap(fn, tuple(in_axes))
        assert_alike(mapped(*args), looped(frit.jit(fn), *args, in_axes=in_axes), roundings=64)
        assert notes(mapped, *args) == ""


@pytest.mark.cpu_only
def test_the_cases_batch_every_op(monkeypatch):
    seen, batched = set(), _core.batched

    def watched(*args):
        before = len(_core.nodes_of(trace.current().graph))
        results = batched(*args)
        seen.update(node.op for node in _core.nodes_of(trace.current().graph)[before:])
        return results

    monkeypatch.setattr(_core, "batched", watched)
    for fn, *makers in CASES.values():
        frit.vmap(fn).explain(*(make(RNG, (2,)) for make in makers))
    frit.jit(frit.grad(lambda x: frit.vmap(doubling_gradient)(x).sum())).explain(X)
    # Sources read nothing, and only the expansion of a convolution, which comes later, asks for a layout.
    assert set(_core.op_names()) - seen == {"input", "constant", "iota", "length", "causal_mask", "innermost"}


@pytest.mark.parametrize("name", ["rows", "vectors", "conv", "random", "dropout"])
def test_nested(name):
    fn, *makers = CASES[name]
    first, second = makers[0](RNG, (2,)), makers[1](RNG, (3,))
    want = looped(lambda a: looped(lambda b: frit.jit(fn)(a, b), second), first)
    assert_alike(frit.vmap(lambda a: frit.vmap(lambda b: fn(a, b))(second))(first), want, roundings=64)
    assert_alike(frit.vmap(frit.vmap(fn, (None, 0)), (0, None))(first, second), want, roundings=64)


@pytest.mark.parametrize("name", CASES)
def test_an_empty_batch(name):
    fn, *makers = CASES[name]
    want = frit.jit(fn)(*(np.asarray(make(RNG, ())) for make in makers))
    got = frit.vmap(fn)(*(make(RNG, (0,)) for make in makers))
    assert [(x.shape, x.dtype) for x in got] == [((0, *x.shape), x.dtype) for x in want]


def test_containers_and_axes():
    Pair = collections.namedtuple("Pair", "x w")

    @dataclasses.dataclass
    class Result:
        product: np.ndarray
        total: np.ndarray

    def fn(pair, options, *, scale):
        return {
            "a": Result(pair.x @ pair.w * scale, pair.w.sum()),
            "b": (options["y"] * len(options["name"]), 2.5, None),
        }

    mapped = frit.vmap(fn, (Pair(1, None), {"name": None, "y": -2}), {"a": Result(-1, None), "b": 0})
    args = Pair(X.T, W), {"y": Y, "name": "abc"}
    got = mapped(*args, scale=Y[:, 0])
    assert_alike([got["a"].product, got["a"].total], [(X @ W * Y[:, :1]).T, W.sum()], roundings=16)
    assert_alike(got["b"][:2], (Y * 3, np.full(5, 2.5)))
    assert got["b"][2] is None
    assert not mapped.explain(*args, scale=Y[:, 0]).notes


@pytest.mark.cpu_only
def test_it_fuses_with_what_is_around_it():
    @frit.jit
    def centred(x):
        return frit.vmap(lambda row: row - np.asarray(row).mean())(x * 2) + 1

    assert_alike(centred(X), X * 2 - (X * 2).mean(1, keepdims=True) + 1, roundings=16)
    assert len(centred.explain(X).kernels) == 1
    assert type(frit.vmap(np.sin)(frit.asarray(X))) is frit.Array


@pytest.mark.cpu_only
def test_lengths_that_vary_share_a_recording():
    def fn(x, i):
        return (x / len(x) + np.arange(len(x))).sum() * np.tanh(x[:4] @ W) + W[i]

    mapped = frit.vmap(fn)
    for count, length in [(3, 6), (5, 7), (6, 9), (7, 11), (9, 10), (10, 8)]:
        x, i = RNG.normal(size=(count, length)), RNG.integers(0, 4, count)
        assert_alike(mapped(x, i), looped(fn, x, i), roundings=64)
    assert count_recordings(mapped) == 2


@pytest.mark.parametrize("grad", [lambda f: frit.jit(frit.grad(f)), frit.grad])
@pytest.mark.parametrize("branches", [False, True])
def test_gradients_through_it_and_for_each_example(grad, branches):
    def loss(w, x):
        return np.tanh(x @ w).sum() if not branches or x[0] > -9 else 0.0

    each = X[:, :, None] * (1 - np.tanh(X @ W) ** 2)[:, None]
    assert_alike(grad(lambda w: frit.vmap(loss, (None, 0))(w, X).sum())(W), each.sum(0), roundings=16)
    assert_alike(frit.vmap(grad(loss), (None, 0))(W, X), each, roundings=16)


@pytest.mark.cpu_only
def test_indices_and_values_are_checked_for_each_example():
    for fn in (lambda i: W[i], lambda i: (frit.take(W, i), i)[1]):
        with pytest.raises(IndexError, match="99"):
            frit.vmap(fn)(np.array([0, 99, 1]))
    assert_maps(lambda i: 2**i, np.array([0, 3]))
    with pytest.raises(ValueError, match="negative"):
        frit.vmap(lambda i: 2**i)(np.array([0, -3]))


def collatz(n):
    return frit.while_loop(
        lambda s: s[0] != 1, lambda s: (np.where(s[0] % 2, 3 * s[0] + 1, s[0] // 2), s[1] + 1), (n, 0)
    )[1]


@pytest.mark.parametrize(
    ("fn", "x"),
    [
        (lambda x: x if x.sum() > 0 else -x, X),
        (lambda x: x if x > 0 else 0, np.array([-1, 0.5, 1.5])),
        (lambda x: math.erf(x[0]) + np.sort(x), X),
        (lambda x: x[x > x.min()], X),
        (lambda x: x * frit.cond(x > 0, lambda: 1.0, lambda: -1.0), X[0].astype(np.float32)),
        (collatz, np.array([1, 6, 3])),
    ],
)
def test_what_does_not_fit_in_a_graph_is_looped_over(fn, x):
    assert_alike(frit.vmap(fn)(x), looped(fn, x), roundings=16)


@pytest.mark.cpu_only
def test_transforms_in_and_around_long_loops():
    def halved(x):
        return frit.scan(lambda v, _: (v / 2 + 1, None), x, length=100)[0] * x

    @frit.jit
    def descended(x):
        for _ in range(100):
            slope = frit.grad(lambda v: doubling_gradient(v) @ v / 3)(x)
            x = x - frit.vmap(np.sin)(slope) * frit.jvp(np.positive, (x,), (np.full(4, 0.01),))[1]
        return x

    def grown(x):
        for _ in range(100):
            x = doubling_gradient(x) * 0.5
        return x.sum()

    many, want = RNG.normal(size=(100, 4)), X[0]
    for _ in range(100):
        want = want - np.sin(want) * 0.01
    slopes = frit.vmap(frit.grad(lambda x: (x * x).sum() if x[0] > 0 else x.sum()))
    assert_alike(slopes(many), np.where(many[:, :1] > 0, 2 * many, 1), roundings=2)
    assert_alike(frit.vmap(halved)(many), 2 * many, roundings=16)
    assert_alike(frit.jacobian(halved)(X[0]), 2 * np.eye(4), roundings=16)
    assert_alike(frit.hessian(lambda x: halved(x) @ x)(X[0]), 4 * np.eye(4), roundings=16)
    assert_alike(frit.jvp(frit.jit(halved), (X,), (Y,))[1], 2 * Y, roundings=16)
    assert_alike(descended(X[0]), want, roundings=64)
    assert_alike(frit.jit(frit.grad(grown))(X[0]), np.ones(4))


def test_scan_inside_and_around():
    assert_maps(lambda x: frit.scan(lambda total, v: (total + v, total * v), 0.0, x)[1], X)
    _, rows = frit.scan(lambda _, x: (None, frit.vmap(np.multiply, (0, None))(x, W[0])), None, X)
    assert_alike(rows, X[:, :, None] * W[0])


@pytest.mark.cpu_only
def test_effects_happen_for_each_example():
    seen, total, rows = [], np.zeros(4), X.copy()

    def doubled(row):
        row *= 2

    @frit.jit
    def with_local_effects(x):
        parts, count = [], np.zeros(1)
        frit.vmap(lambda row: parts.append(row + 1))(x)
        frit.vmap(lambda _: np.add(count, 1, out=count))(x)
        return np.stack(parts), count

    frit.vmap(lambda row: seen.append(row * 2))(X)
    frit.vmap(lambda row: np.add(total, row, out=total))(X)
    frit.vmap(doubled)(rows)
    assert_alike([np.stack(seen), total, rows], [X * 2, X.sum(0), X * 2], roundings=16)
    assert_alike(with_local_effects(X), (X + 1, np.array([5.0])))


def test_cond_computes_both_branches_in_one_program():
    def root(x):
        return frit.cond(
            x > 0, lambda v: {"y": np.sqrt(v), "n": np.int8(1)}, lambda _: {"y": 0.0, "n": np.int8(2)}, x
        )

    x = np.array([4.0, -1.0, 0.0, 9.0])
    assert_maps(lambda v: [root(v)["y"], root(v)["n"]], x)
    assert_maps(lambda v: frit.cond(v[0] > 0, lambda: frit.cond(v[1] > 0, np.sin, np.cos, v), lambda: -v), X)
    slopes = frit.vmap(frit.grad(lambda v: root(v)["y"]))
    assert_alike(slopes(x), np.array([0.25, 0, 0, 1 / 6]), roundings=2)
    assert notes(slopes, x) == ""


def test_a_branch_that_is_not_taken_neither_fails_nor_writes():
    def marked(x):
        marks = np.zeros(2)
        frit.cond(x > 0, lambda: marks.fill(1), lambda: None)
        return marks

    def looked_up(i):
        return frit.cond(i < 4, lambda: W[i], lambda: np.zeros(3))

    places = np.array([1, 7, 3])
    assert_alike(frit.vmap(looked_up)(places), looped(looked_up, places))
    assert_alike(frit.vmap(marked)(X[0]), looped(marked, X[0]))


@pytest.mark.needs_accelerator
@pytest.mark.parametrize("branches", [False, True])
def test_results_of_the_transforms_stay_on_the_accelerator(branches):
    def fn(x):
        return np.sin(doubling_gradient(x)) if not branches or x.sum() < 99 else x

    def tiled(x):
        return np.tile(np.sin(x) if not branches or x.sum() < 99 else x, 3)

    x = X.astype(np.float32)
    row = x[0]
    assert_alike(down(frit.vmap(fn)(up(x))), np.sin(x), roundings=16)
    assert_alike(down(frit.grad(lambda v: fn(v).sum())(up(x))), 2 * np.cos(x), roundings=16)
    assert_alike(down(frit.jvp(fn, (up(x),), (up(x),))[1]), 2 * np.cos(x) * x, roundings=16)
    assert_alike(down(frit.jacobian(fn)(up(row))), np.diag(2 * np.cos(row)), roundings=16)
    assert_alike(down(frit.jacobian(tiled)(up(row))), np.tile(np.diag(np.cos(row)), (3, 1)), roundings=16)


@pytest.mark.parametrize(
    ("kind", "pattern", "call"),
    [
        (TypeError, "expected a function", lambda: frit.vmap(X)),
        (TypeError, "in_axes holds ints and None, not 'a'", lambda: frit.vmap(np.sin, "a")),
        (ValueError, r"args\[0\] has 5 examples, but args\[1\] has 4", lambda: frit.vmap(np.add)(X, W)),
        (
            ValueError,
            r"entries \[0, 1\] where args has the entries \[0\]",
            lambda: frit.vmap(np.sin, (0, 0))(X),
        ),
        (ValueError, "maps over no array", lambda: frit.vmap(np.sin, None)(X)),
        (ValueError, r"axis 2 for args\[0\], which has 2 axes", lambda: frit.vmap(np.sin, 2)(X)),
        (ValueError, r"axis 0 for args\[1\], which has 0 axes", lambda: frit.vmap(np.add)(X, 1.0)),
        (ValueError, "out_axes has the axis 2 for the result", lambda: frit.vmap(np.sin, 0, 2)(X)),
        (ValueError, "differs between the examples", lambda: frit.vmap(np.sin, 0, None)(X)),
        (ValueError, "differs between the examples", lambda: frit.vmap(np.sort, 0, None)(X)),
        (TypeError, "the result holds a str", lambda: frit.vmap(lambda _: "a")(X)),
    ],
)
def test_bad_calls(kind, pattern, call):
    with pytest.raises(kind, match=pattern) as raised:
        call()
    assert isinstance(raised.value, frit.Error)
