"""When the objects that a jitted function makes, reads or replaces are freed and finalised."""

import functools
import gc
import types
import weakref

import numpy as np
import pytest

import frit
from comparing import assert_alike, notes, scenario

X = np.arange(1.0, 5.0)


def test_a_long_loop_of_launches_finishes_as_plain_python_in_bounded_memory():
    alive, seen = weakref.WeakValueDictionary(), []
    note = functools.lru_cache(maxsize=0)(lambda x: (alive.setdefault(len(seen), x), seen.append(len(alive))))

    def steps(x):
        for _ in range(400):
            x = x + 1
            note(x)
            yield

        yield x

    @frit.jit
    def f(x):
        return next(filter(lambda y: y is not None, steps(x)))

    assert_alike(f(X), X + 400)
    assert len(seen) == 400
    assert max(seen) < 8
    assert "more than 256 launches" in notes(f, X)


class Writer:
    """Hands its rows over when it is dropped."""

    def __init__(self, written):
        self.written, self.rows = written, []

    def __del__(self):
        self.written.append(len(self.rows))


@scenario
def test_an_object_that_the_function_makes_is_finalised_when_it_is_dropped(jit):
    written = []

    def write(x):
        Writer(written).rows.append(x * 2)

    @jit
    def f(x):
        write(x)
        return x * len(written)

    for _ in range(3):
        yield from (f(X), written)


@pytest.mark.parametrize("make", [functools.lru_cache(maxsize=0)(Writer), Writer])
def test_a_finaliser_sees_all_that_came_before_it(make):
    written = []

    @frit.jit
    def f(x):
        writer = make(written)
        writer.rows.append(x * 2)
        del writer
        return x + 1

    for _ in range(3):
        assert_alike(f(X), X + 1)
    assert written == [1, 1, 1]
    assert ("has a __del__" in notes(f, X)) == (make is Writer)


def test_what_the_finaliser_of_a_replaced_object_changes_is_not_lost():
    state = types.SimpleNamespace(count=0)

    class Counted:
        def __del__(self):
            state.count += 1

    @frit.jit
    def f(x):
        state.held = None
        state.count += 10
        return x * 2

    for calls in range(1, 5):
        state.held = Counted()
        f(X)
        assert state.count == 11 * calls


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning", "ignore::ResourceWarning")
def test_a_file_that_the_function_drops_is_flushed(tmp_path):
    path, state = tmp_path / "log", types.SimpleNamespace()

    @frit.jit
    def replace(x):
        state.file.write("12")
        state.file = None
        return x * len(path.read_text())

    @frit.jit
    def leave_open(x):
        file = path.open("w")
        file.write("345")
        return x * 2

    gc.disable()
    try:
        for _ in range(3):
            state.file = path.open("w")
            assert_alike(replace(X), X * 2)
            leave_open(X)
            assert path.read_text() == "345"
    finally:
        gc.enable()


def test_a_recording_keeps_no_instance_alive():
    class Model:
        apply = frit.jit(lambda self, x: x * self.w)

    model = Model()
    model.w = X + 1
    model.apply(X)
    alive = weakref.ref(model), weakref.ref(model.w)
    del model
    gc.collect()
    assert [each() for each in alive] == [None, None]
