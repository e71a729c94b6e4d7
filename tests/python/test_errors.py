"""Mistakes, and what frit cannot do, raise errors that name the cause."""

import numpy as np
import pytest

import frit
from comparing import assert_left_to_numpy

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
        (TypeError, "float64 result in int32", lambda x: x.astype(np.int32).__iadd__(0.5)),
        (OverflowError, "300.*uint8", lambda x: x.astype(np.uint8) + 300),
        (IndexError, "index 2", lambda x: x[2]),
        (IndexError, "too many", lambda x: x[0, 0, 0]),
        (IndexError, "1.5", lambda x: x[1.5]),
        (IndexError, "take", lambda x: frit.take(x, [6])),
        (frit.UnsupportedError, "median", lambda x: frit.pad(x, 1, "median")),
        (ValueError, "unknown device 'cuda:x'", lambda x: x.to_device("cuda:x")),
        (frit.UnsupportedError, "sort", lambda x: frit.sort(x, axis=0)),
    ],
)
def test_mistake_is_named_in_both_modes(kind, pattern, fn):
    assert_raises(kind, pattern, frit.jit(fn), X)
    assert_raises(kind, pattern, fn, frit.asarray(X))


@pytest.mark.parametrize(
    ("pattern", "fn"),
    [
        ("complex", lambda x: x * 1j),
        ("complex64", lambda x: x.astype(np.complex64)),
        ("argsort", lambda x: x.argsort()),
        ("order", lambda x: x.reshape(6, order="F")),
    ],
)
def test_what_an_array_refuses_is_left_to_numpy_under_jit(pattern, fn):
    assert_raises(TypeError, pattern, fn, frit.asarray(X))
    assert_left_to_numpy(pattern, fn, X)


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
def test_what_frit_lacks_is_named_with_its_line(pattern, fn):
    assert_left_to_numpy(f"{__file__}:.*{pattern}", lambda x: fn(x + 1), X)
    assert __file__ in assert_raises(
        frit.UnsupportedError, pattern, frit.jit(frit.grad(lambda x: fn(x)[0].sum())), X
    )


@pytest.mark.parametrize("use", [bool, float, int, range, lambda s: s.item(), "{:.2f}".format])
def test_needing_an_arrays_elements_is_named_with_its_line(use):
    assert_left_to_numpy(f"{__file__}:.*(needs the elements|plain Python)", lambda x: use(x.argmax()), X)


def test_an_error_while_recording_leaves_eager_mode_working():
    assert_raises(ValueError, "add", frit.jit(lambda x: x + x.T), X)
    assert type(frit.negative(X)) is np.ndarray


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
