"""Mistakes, and what frit cannot do, raise errors that name the cause."""

import numpy as np
import pytest

import frit

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def assert_raises(kind, pattern, fn, *args):
    with pytest.raises(kind, match=pattern) as raised:
        fn(*args)
    assert isinstance(raised.value, frit.Error)
    return str(raised.value)


@pytest.mark.parametrize(
    ("kind", "pattern", "fn"),
    [
        (ValueError, r"add.*\(2, 3\).*\(3, 2\)", lambda x: x + x.T),
        (ValueError, r"reshape.*\(2, 3\)", lambda x: x.reshape(4, -1)),
        (ValueError, r"broadcast_to.*\(2, 3\)", lambda x: frit.broadcast_to(x, (3,))),
        (ValueError, "permute_dims", lambda x: frit.permute_dims(x, (0,))),
        (ValueError, "squeeze", lambda x: x.squeeze(0)),
        (ValueError, "stack", lambda x: frit.stack([x, x[0]])),
        (ValueError, "max", lambda x: x[:0].max(0)),
        (ValueError, "zeros", lambda x: frit.zeros((2, -1))),
        (ValueError, "pad", lambda x: frit.pad(x, -1)),
        (ValueError, "dropout", lambda x: frit.dropout(x, 1.5, key=frit.random.key(0))),
        (ValueError, "step", lambda x: x[::0]),
        (np.exceptions.AxisError, "sum.*2", lambda x: x.sum(2)),
        (np.exceptions.AxisError, "softmax.*-3", lambda x: frit.softmax(x, -3)),
        (TypeError, "sum.*1.5", lambda x: x.sum(1.5)),
        (TypeError, "bitwise_and.*float32", lambda x: x & 1),
        (TypeError, "subtract.*bool", lambda x: (x > 0) - (x > 1)),
        (TypeError, "exp.*str", lambda x: frit.exp("1")),
        (TypeError, "complex", lambda x: x * 1j),
        (TypeError, "complex64", lambda x: x.astype(np.complex64)),
        (TypeError, "float64 result in int32", lambda x: x.astype(np.int32).__iadd__(0.5)),
        (OverflowError, "300.*uint8", lambda x: x.astype(np.uint8) + 300),
        (IndexError, "index 2", lambda x: x[2]),
        (IndexError, "too many", lambda x: x[0, 0, 0]),
        (IndexError, "1.5", lambda x: x[1.5]),
        (IndexError, "take", lambda x: frit.take(x, [6])),
        (frit.UnsupportedError, "median", lambda x: frit.pad(x, 1, "median")),
        (ValueError, "unknown device 'cuda:x'", lambda x: x.to_device("cuda:x")),
        (frit.UnsupportedError, "sort", lambda x: frit.sort(x, axis=0)),
        (frit.UnsupportedError, "argsort", lambda x: x.argsort()),
        (frit.UnsupportedError, "order", lambda x: x.reshape(6, order="F")),
    ],
)
def test_mistake_is_named_in_both_modes(kind, pattern, fn):
    assert_raises(kind, pattern, frit.jit(fn), X)
    assert_raises(kind, pattern, fn, frit.asarray(X))


@pytest.mark.parametrize(
    ("pattern", "fn"),
    [
        ("numpy.sort", np.sort),
        ("cbrt", np.cbrt),
        ("subtract.accumulate", np.subtract.accumulate),
        ("initial=", lambda x: np.nanmax(x, initial=0)),
        ("one argument", np.where),
    ],
)
def test_refused_under_jit(pattern, fn):
    assert __file__ in assert_raises(frit.UnsupportedError, pattern, frit.jit(fn), X)


@pytest.mark.parametrize("use", [bool, float, int, range, lambda s: s.item(), "{:.2f}".format])
def test_needing_a_traced_value_names_the_line(use):
    @frit.jit
    def f(x):
        return use(x.argmax())

    message = assert_raises(frit.TraceError, "frit.where", f, X)
    assert __file__ in message
    assert "use(x.argmax())" in message or "s.item()" in message


def test_an_escaped_tracer_is_refused():
    kept = []
    frit.jit(lambda x: kept.append(x + 1))(X)
    for use in (
        lambda t: t + 1,
        lambda t: t.T,
        np.asarray,
        frit.jit(lambda t: t),
        lambda t: frit.jit(t.__add__)(X),
    ):
        assert_raises(frit.TraceError, "escaped", use, kept[0])


def test_a_failed_trace_leaves_eager_mode_working():
    assert_raises(frit.TraceError, "branch", frit.jit(lambda x: x if x.any() else -x), X)
    assert type(frit.negative(X)) is np.ndarray


def test_changing_a_container_argument_is_refused():
    @frit.jit
    def step(params):
        params["w"] = params["w"] * 2

    assert_raises(frit.TraceError, r"params\['w'\]", step, {"w": X})


def test_writing_to_a_captured_array_while_tracing_is_refused():
    buffer = np.zeros(3)

    @frit.jit
    def f(x):
        for i in range(3):
            buffer[i] = 1
            x = x + buffer
        return x

    assert_raises(frit.TraceError, "written to", f, X)


def test_bad_arguments_and_results():
    f = frit.jit(lambda x, config=None: x)
    looped = []
    looped.append(looped)
    assert_raises(TypeError, "static_argnames='config'", f, X, [object()])
    assert_raises(TypeError, "complex128", f, X.astype(complex))
    assert_raises(TypeError, "MaskedArray", f, np.ma.array(X))
    assert_raises(TypeError, "matrix", f, X.view(np.matrix))
    assert_raises(ValueError, "contains itself", f, looped)
    assert_raises(TypeError, "not hashable", frit.jit(lambda x: x, static_argnames="x"), X)
    assert_raises(TypeError, "returned a set", frit.jit(lambda x: set()), X)


@pytest.mark.parametrize(
    ("pattern", "fn"),
    [
        ("fusion", lambda: frit.jit(fusion="max")),
        ("schedule", lambda: frit.jit(schedule="polyhedron")),
        ("static_argnames", lambda: frit.jit(lambda x: x, static_argnames="y")),
        ("expected a function", lambda: frit.jit("full")),
        ("gpu", lambda: frit.jit(lambda x: x).explain(X, device="gpu")),
        ("tpu", lambda: frit.asarray(X, device="tpu")),
        ("without a copy", lambda: frit.asarray(X, frit.int8, copy=False)),
        ("set_num_threads", lambda: frit.set_num_threads(0)),
    ],
)
def test_bad_options(pattern, fn):
    assert_raises(frit.Error, pattern, fn)


def test_a_dump_has_every_phase(tmp_path, monkeypatch):
    monkeypatch.setenv("FRIT_DUMP", str(tmp_path))
    frit.jit(frit.softmax)(np.ones((3, 40), np.float32))
    (folder,) = tmp_path.iterdir()
    texts = [file.read_text() for file in sorted(folder.iterdir())]
    words = ["softmax", "exp", "schedule:", "load", "define void", "ret"]
    assert all(word in text for word, text in zip(words, texts, strict=True))
