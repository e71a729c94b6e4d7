"""What `jit` takes and returns, and when it traces again."""

import collections
import dataclasses
import gc
import inspect
import pickle
import sys
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from comparing import count_recordings

X = np.arange(6, dtype=np.float32)
SCALE = 2.0

Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass(frozen=True)
class Layer:
    weight: np.ndarray
    name: str


@dataclasses.dataclass(slots=True)
class Slotted:
    weight: np.ndarray


@frit.jit
def double(x):
    """Twice x."""
    return x * 2


def scaled(x):
    return x * SCALE


def test_looks_like_the_function():
    assert (double.__name__, double.__doc__) == ("double", "Twice x.")
    assert list(inspect.signature(double).parameters) == ["x"]
    assert pickle.loads(pickle.dumps(double)) is double


def test_keywords_and_defaults():
    f = frit.jit(fusion="basic")(lambda x, y=X, *, sign=1: x + sign * y)
    assert_array_equal(f(X), 2 * X)
    assert_array_equal(f(y=X + 1, x=X, sign=-1), -np.ones(6))
    assert_array_equal(f(x=X + 1, y=X, sign=-1), np.ones(6))


def test_containers_in_and_out():
    @frit.jit
    def f(tree):
        layer, slotted = tree["layers"]
        total = layer.weight + slotted.weight + tree["pair"].first + tree["ordered"]["w"]
        return {
            "out": [Layer(total, layer.name), Slotted(-total)],
            "rest": Pair(None, (tree["pair"].second,)),
        }

    tree = {
        "layers": [Layer(X, "a"), Slotted(X)],
        "pair": Pair(X, 3),
        "ordered": collections.OrderedDict(w=X),
    }
    for _ in range(2):
        result = f(tree)
        assert [type(part) for part in result["out"]] == [Layer, Slotted]
        assert_array_equal(result["out"][0].weight, 4 * X)
        assert_array_equal(result["out"][1].weight, -4 * X)
        assert result["out"][0].name == "a"
        assert result["rest"] == Pair(None, (3,))


def test_dict_order_is_part_of_the_signature():
    f = frit.jit(lambda d: d["a"] - d["b"])
    assert_array_equal(f({"a": X, "b": 2 * X}), -X)
    assert_array_equal(f({"b": 2 * X, "a": X}), -X)


def test_more_arguments_than_the_inline_buffers_hold():
    assert_array_equal(frit.jit(sum)([X.reshape(1, 2, 3)] * 100).ravel(), 100 * X)


def test_kind_of_results():
    f = frit.jit(lambda x, y: (x + y, x.sum()))
    assert [type(r) for r in f(X, np.float32(1))] == [np.ndarray, np.float32]
    assert [type(r) for r in f(X, frit.asarray(X))] == [frit.Array, frit.Array]
    assert type(frit.jit(lambda x, key: frit.dropout(x, 0.5, key=key))(X, frit.random.key(0))) is np.ndarray


def test_only_an_argument_returned_as_it_is_aliases():
    captured = np.ones(3)

    @frit.jit
    def f(x):
        y = x + 1
        return x, +x, x[:], x.astype(x.dtype), y, y, captured

    same, *others = f(X)
    assert same is X
    for i, result in enumerate(others):
        assert not any(np.shares_memory(result, other) for other in [X, captured, *others[:i]])


def test_large_results_are_aligned_and_writable():
    result = double(np.ones(1 << 15, np.float32))
    assert result.ctypes.data % 64 == 0
    result += 1
    assert (result == 3).all()


@pytest.mark.parametrize("static", [(), "value"])
def test_python_values_are_told_apart_by_type_and_bits(static):
    f = frit.jit(lambda x, value: repr(value), static_argnames=static)
    values = [True, 1, 1.0, 0.0, -0.0, float("nan"), "1", None, 2**70, (1,), [1], 1j, b"1", np.int8(1)]
    for value in [*values, *values]:
        assert f(X, value) == repr(value)


def test_one_warning_names_what_keeps_changing():
    f = frit.jit(lambda x, fixed, count: np.tile(x, count) * fixed)
    with pytest.warns(RuntimeWarning, match="the argument 'count'") as warned:
        for count in range(24):
            assert_array_equal(f(X, 1.5, count), np.tile(X, count) * 1.5)
    assert [warning.filename for warning in warned] == [__file__]


def test_numpy_scalars_are_read_at_run_time():
    f = frit.jit(lambda x, s: x * s)
    for s in (2, 3):
        assert_array_equal(f(X, np.float32(s)), X * s, strict=True)
    assert count_recordings(f) == 1


def test_strides_that_no_element_uses_do_not_retrace():
    f = frit.jit(lambda x: x + 1)
    base = np.arange(12.0).reshape(2, 6)
    for row in (base[:1, ::2], base[::-1][:1, ::2], base[0, None, ::2]):
        assert_array_equal(f(row), row + 1)
    assert count_recordings(f) == 1


def test_awkward_memory():
    records = np.zeros(6, [("pad", "u1"), ("x", "f4")])
    records["x"] = X
    misaligned = np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1)
    for x in (X[::-2], np.broadcast_to(X, (2, 6)), records["x"], misaligned, X.astype(">f4")):
        assert_array_equal(double(x), x * 2)
        assert_array_equal(frit.jit(lambda y, x=x: y * x)(np.float32(2)), x * 2)


def test_static_arguments():
    f = frit.jit(lambda x, act, n=1: act(x) * n, static_argnames=("act", "n"))
    assert_array_equal(f(X, np.negative), -X)
    assert_array_equal(f(X, act=np.square, n=np.int8(2)), 2 * X * X)
    assert_array_equal(f(X, act=np.square, n=np.int8(3)), 3 * X * X)
    assert_array_equal(f(X, np.negative), -X)
    assert count_recordings(f) == 3


def test_nested_calls_are_inlined():
    weights = X.copy()
    f = frit.jit(lambda x: double(x) + double(weights))
    assert len(f.explain(X).kernels) == 1
    assert_array_equal(f(X), 4 * X)
    weights[:] = 0
    assert_array_equal(f(X), 2 * X)


def test_methods_follow_their_attributes():
    class Model:
        bias = 0.0

        def __init__(self, weight):
            self.weight = weight

        @frit.jit
        def apply(self, x):
            return x * self.weight + self.bias

    first, second = Model(X), Model(X + 1)
    assert_array_equal(first.apply(X), X * X)
    assert_array_equal(second.apply(X), X * (X + 1))
    first.weight = -X
    assert_array_equal(first.apply(X), -X * X)
    first.bias = 1.0
    bound = first.apply
    assert_array_equal(bound(X), 1 - X * X)
    assert len(bound.explain(X).kernels) == 1


def test_captured_arrays_are_read_at_every_call():
    host, array = X.copy(), frit.asarray(X.copy())
    f = frit.jit(lambda x: x * host + array * 2)
    f(X)
    host[:] = 1
    array += 1
    assert_array_equal(f(X), X + (X + 1) * 2)
    assert count_recordings(f) == 1


def test_rebinding_is_seen(monkeypatch):
    offset, table, config = 0.0, {"w": [1.0]}, types.SimpleNamespace(gain=1.0)
    f = frit.jit(lambda x: (scaled(x) + offset) * table["w"][0] * config.gain)
    assert_array_equal(f(X), 2 * X)
    monkeypatch.setattr(sys.modules[__name__], "SCALE", 3.0)
    assert_array_equal(f(X), 3 * X)
    offset = 1.0
    assert_array_equal(f(X), 3 * X + 1)
    table["w"][0] = 2.0
    assert_array_equal(f(X), 6 * X + 2)
    config.gain = -1.0
    assert_array_equal(f(X), -6 * X - 2)


def test_augmented_assignment_on_a_temporary_acts_as_in_numpy():
    def f(x):
        y = x * 2
        alias = y
        y += y[::-1] * np.float64(0.1)
        np.maximum(y, 3, out=y)
        total = x.sum()
        before = total
        total += np.float64(1)
        return alias, before, total

    for got, want in zip(frit.jit(f)(X), f(X), strict=True):
        assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("in_cycle", [False, True])
def test_a_dropped_closure_is_freed(in_cycle):
    def make():
        weights = X.copy()
        f = frit.jit((lambda x: (f, x + weights)[1]) if in_cycle else (lambda x: x + weights))
        f(X)
        return weakref.ref(weights)

    weights = make()
    gc.collect()
    assert weights() is None


def test_calls_leak_no_references():
    x = X.copy()
    f = frit.jit(lambda d: (d["x"], d["x"] + 1))
    f({"x": x})
    before = sys.getrefcount(x)
    for _ in range(10):
        f({"x": x})
    assert sys.getrefcount(x) == before


def test_the_most_recently_used_shapes_are_kept_until_the_caches_are_cleared():
    f = frit.jit(lambda x: x[: len(range(len(x)))])  # It pins the length.
    f(np.empty(0))
    (first,) = f._policy.roots.values()
    for n in range(1, 300):
        f(np.empty(n))
        f(np.empty(0))
    assert count_recordings(f) == 256
    assert first in f._policy.roots.values()
    frit.clear_caches()
    assert count_recordings(f) == 0


@pytest.mark.filterwarnings("ignore:.*compiled again")
def test_a_function_keeps_a_bounded_number_of_recordings_for_one_shape():
    f = frit.jit(lambda n: len(range(n)))
    for n in range(900):
        assert f(n) == n
    assert count_recordings(f) <= 256


def test_first_calls_from_many_threads():
    f = frit.jit(lambda x: (x * 2).sum())
    with ThreadPoolExecutor(8) as pool:
        sums = list(pool.map(lambda k: f(np.full(200_000 + k % 2, k, np.int64)), range(32)))
    assert sums == [2 * k * (200_000 + k % 2) for k in range(32)]


def test_tracing_on_one_thread_leaves_the_others_eager():
    @frit.jit
    def f(x):
        with ThreadPoolExecutor(1) as pool:
            assert type(pool.submit(frit.negative, X).result()) is np.ndarray
        return -x

    assert_array_equal(f(X), -X)


def test_explain_reports_without_compiling():
    def fn(x):
        return frit.softmax(x * 1.25)

    compiles = frit.cache_info().compiles
    report = frit.jit(fn).explain(X, device="cpu")
    (kernel,) = report.kernels
    assert "exp" in kernel.ops
    assert kernel.schedule and kernel.source and str(report)
    assert (kernel.bytes_read, kernel.bytes_written) == (X.nbytes, X.nbytes)
    assert len(frit.jit(fn, fusion="none").explain(X).kernels) > 1
    assert frit.cache_info().compiles == compiles
