"""Arrays on a GPU or an NPU: where calls run, views, writes, gradients and failures."""

import copy
import itertools
import pickle
import threading

import numpy as np
import pytest
from numpy import float32 as f32

import frit
from accelerator import FLOAT, KIND, NAME, down, up
from checks import BF16, DTYPES, F16, F32, check, sample

pytestmark = pytest.mark.needs_accelerator

X = sample((6, 35))


@pytest.fixture
def second():
    try:
        frit.synchronize(f"{KIND}:1")
    except frit.DeviceError as error:
        pytest.skip(str(error))
    return f"{KIND}:1"


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_round_trip(dtype):
    for shape in ((), (0, 3), (5, 7)):
        host = sample(shape, dtype)
        x = up(host)
        assert (x.dtype, x.shape) == (dtype, shape)
        check(down(x), host)


def test_conversions_copy_only_when_they_must():
    x = up(X)
    assert x.to_device(KIND) is x
    assert frit.asarray(x) is x
    assert frit.astype(x, F32, copy=False, device=KIND) is x
    check(down(frit.astype(X, F16, device=KIND)), X.astype(F16))
    check(down(frit.asarray(x, device="cpu"), "cpu"), X)
    check(down(frit.asarray([x[0, 0], x[0, 1]])), X[0, :2])
    for copied in (copy.deepcopy(x), frit.asarray(x, copy=True), pickle.loads(pickle.dumps(x))):
        check(down(copied), X)
        copied[...] = x[::-1]
    check(down(x), X)
    with pytest.raises(ValueError, match="without a copy"):
        frit.asarray(X, device=KIND, copy=False)


def test_creation():
    check(down(frit.full((2, 3), 2.5, dtype=FLOAT, device=KIND)), np.full((2, 3), 2.5, FLOAT))
    check(down(frit.arange(5, device=KIND)), np.arange(5))
    check(down(frit.eye(3, dtype=FLOAT, device=KIND)), np.eye(3, dtype=FLOAT))
    for like, device, want in ((up(X), None, NAME), (X, KIND, NAME), (up(X), "cpu", "cpu")):
        check(down(frit.ones_like(like, device=device), want), np.ones_like(X))


@pytest.mark.needs_gpu
def test_creation_that_computes_in_float64():
    check(down(frit.linspace(0, 1, 5, device=KIND)), np.linspace(0, 1, 5))


def test_elements_reach_python_and_never_numpy_unasked():
    x = up(np.int32([[3, 4]]))
    assert (int(x[0, 0]), float(x[0, 1]), bool(x[0, 0]), x.item(1), x.tolist()) == (3, 4.0, True, 4, [[3, 4]])
    assert (repr(x), str(x), f"{x[0, 0]:02}") == (
        f"Array([[3, 4]], dtype=int32, device='{NAME}')",
        "[[3 4]]",
        "03",
    )
    assert range(9)[x[0, 1]] == 4
    with pytest.raises(TypeError, match=rf'on {NAME}.*to_device\("cpu"\)'):
        np.asarray(x)
    with pytest.raises(frit.UnsupportedError, match=rf'sort with an array on {NAME}.*to_device\("cpu"\)'):
        np.sort(x)


def test_scalars_keys_and_captured_arrays_go_along():
    bias, table = sample(70, seed=1)[::-2], sample((70, 70), seed=2)
    weights = up(sample(35, seed=3))

    def layer(x, scale, key, weights=weights):
        return frit.dropout(x * scale * weights + bias + table[:6, ::2] + f32([1] * 35), 0.3, key=key) - 1.5

    compiled = frit.jit(layer)
    for seed in range(3):
        arguments = f32(seed + 2), frit.random.key(seed)
        check(down(compiled(up(X), *arguments)), compiled(X, *arguments, down(weights)))
        bias += 1
        table *= 2
        weights[...] = up(sample(35, seed=seed))
    check(down(2.5 * up(X) + f32(3)), 2.5 * X + f32(3))
    check(down(frit.jit(lambda s: weights * s)(f32(2))), down(weights) * 2)


def test_one_function_serves_both_devices():
    negate = frit.jit(lambda x: (-x, x.device))
    for device in ("cpu", NAME, "cpu", NAME):
        result, seen = negate(frit.asarray(X, device=device))
        assert seen == device
        check(down(result, device), -X)


def test_mixed_devices_are_named():
    x = up(X)
    with pytest.raises(
        ValueError, match=rf"'a' is on {NAME}, but the argument 'b\[0\]' is on cpu.*to_device"
    ):
        frit.jit(lambda a, b: a + b[0])(x, [X])
    with pytest.raises(ValueError, match=rf"on cpu, but a captured array of shape \(6, 35\) is on {NAME}"):
        frit.jit(lambda a: a + x)(X)
    for mistake in (
        lambda: X + x,
        lambda: x.__setitem__(..., X),
        lambda: frit.asarray(X).__setitem__(..., x),
    ):
        with pytest.raises(ValueError, match="A call runs on one device"):
            mistake()


def test_two_devices(second):
    x = up(X).to_device(second)
    check(down(-x, second), -X)
    with pytest.raises(ValueError, match=rf"{KIND}:1, but .* is on {NAME}"):
        x + up(X)
    with pytest.raises(frit.DeviceError, match=f"there is no {KIND}:99"):
        x.to_device(f"{KIND}:99")


VIEWS = {
    "transposed": lambda x: x.T,
    "reversed": lambda x: x[::-1, 30:2:-4],
    "column": lambda x: x[:, 3],
    "rows": lambda x: x[2:4],
    "regrouped": lambda x: x.reshape(2, 3, 5, 7)[:, 1:, None].transpose(4, 0, 2, 1, 3)[1:],
    "element": lambda x: x[4, 5, ...],
    "nothing": lambda x: x[6:, ::-1].reshape(5, 0, 7),
}


@pytest.mark.parametrize("name", VIEWS)
def test_a_view_reads_and_writes_its_base(name):
    host, x = X.copy(), up(X)
    check(down(VIEWS[name](x)), VIEWS[name](host))
    values = sample(VIEWS[name](host).shape, seed=1)
    VIEWS[name](host)[...], VIEWS[name](x)[...] = values, up(values)
    check(down(x), host)


def test_reshape_is_a_view_exactly_when_it_is_in_numpy():
    host = np.arange(48).reshape(2, 4, 6)
    x, keys = up(host), [np.s_[:], np.s_[::-1], np.s_[:, ::2], np.s_[:, :1], np.s_[..., ::2], np.s_[..., 1:5]]
    for key, order, shape in itertools.product(
        keys, itertools.permutations(range(3)), [(-1,), (2, -1), (-1, 1, 2), (2, 2, -1), (-1, 4)]
    ):
        want = host[key].transpose(order).reshape(shape)
        got = frit._base.strided.reshaped_view(x[key].transpose(order)._data, shape)
        assert (got is not None) == np.shares_memory(want, host)
        if got is not None:
            assert all(
                n == 1 or 8 * a == b for n, a, b in zip(want.shape, got.steps, want.strides, strict=True)
            )
    check(down(x.T.reshape(-1)), host.T.reshape(-1))
    with pytest.raises(ValueError, match="without a copy"):
        frit.reshape(x.T, -1, copy=False)
    with pytest.raises(frit.ShapeError):
        x.reshape(5, -1)


@pytest.mark.parametrize("dtype", [np.dtype(np.int8), F32], ids=str)
def test_writes_broadcast_convert_and_overlap_as_in_numpy(dtype):
    def edit(x):
        x[1:] = x[:-1]
        x[:, 16:32] += x[:, 15:31]
        x[::2, 1] = 7
        x[3, :3] = [1, 2, 3]
        x[4:, 16:] = x[None, :1, :32]
        x[0] = x[5] > 0
        np.add(x, x[::-1], out=x)
        return x

    host = sample((6, 48), dtype)
    check(down(edit(up(host))), edit(host))
    with pytest.raises(ValueError, match="read-only"):
        frit.broadcast_to(up(host), (2, 6, 48))[0] = 1
    with pytest.raises(ValueError, match="broadcast"):
        up(host)[0] = up(host)


@pytest.mark.needs_gpu
def test_a_jitted_function_checks_its_data_before_it_writes():
    @frit.jit
    def mark(x, scores):
        x[np.nanargmax(scores)] = 0

    x = up(X)
    with pytest.raises(ValueError, match="nothing but NaN"):
        mark(x, up(np.full(6, np.nan)))
    check(down(x), X)


@pytest.mark.parametrize("dtype", [BF16, F32], ids=str)
def test_the_cpu_gives_the_same_bits(dtype):
    @frit.jit
    def formula(x, key):
        draws = frit.random.uniform(frit.random.split(key)[1], x.shape, dtype)
        return (x * draws + x) / 3 - np.sqrt(abs(x)), frit.dropout(x, 0.25, key=key)

    x, key = sample((37, 67), dtype), frit.random.key(5)
    check(list(map(down, formula(up(x), key))), formula(x, key))
    check(down(frit.random.uniform(frit.random.key(5, device=KIND), 67)), frit.random.uniform(key, 67))


def loss(x, scale):
    y = x.T[1:] * (scale * 2)
    y += x[0, 0]
    return y.sum()


@pytest.mark.parametrize("wrap", [lambda f: f, frit.jit], ids=["eager", "jit"])
def test_gradients_stay_with_their_arguments(wrap):
    x, gradient = np.rint(X), wrap(frit.grad(loss, (0, 1)))
    dx, dscale = gradient(up(x), f32(3))
    check((down(dx), np.asarray(dscale.to_device("cpu"))), gradient(x, f32(3)))
    check(down(wrap(frit.grad(lambda x, y: y[0, 0]))(up(x), up(x))), np.zeros_like(x))


def test_eager_gradients_cross_devices_and_nest():
    x = np.rint(X)
    check(frit.grad(lambda x: (x.to_device(KIND) ** 2).sum())(x), 2 * x)
    second = frit.grad(lambda x: frit.grad(lambda x: (x * x).sum())(x).sum())
    check(down(second(up(x))), np.full_like(x, 2))
    _, pullback = frit.vjp(frit.jit(lambda y: y * x), up(x))
    check(down(pullback(up(x))[0]), x * x)


def test_the_process_survives_running_out_of_memory():
    x = up(X)
    with pytest.raises(MemoryError, match=f"{NAME} is out of memory"):
        frit.broadcast_to(x[0, 0], (2**19, 2**20)) + 1
    check(down(-x), -X)


def test_threads_share_a_function_and_its_arrays():
    scaled, x, results = frit.jit(lambda x, scale: x * scale), up(X), {}

    def work(i):
        results[i] = [down(scaled(x, f32(i))) for _ in range(10)]

    threads = [threading.Thread(target=work, args=(i,)) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    check([results[i] for i in range(4)], [[X * f32(i)] * 10 for i in range(4)])
