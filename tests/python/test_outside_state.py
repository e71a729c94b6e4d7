"""A jitted function reads and changes what lies outside it at each call."""

import collections
import functools
import logging
import subprocess
import sys
import threading
import traceback
import types
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import frit
from comparing import assert_alike, count_recordings, notes, scenario
from frit._tracing import trace

X = np.arange(1.0, 5.0)


@scenario
def test_state_that_is_made_by_the_first_call(jit):
    class Average:
        @jit
        def add(self, x):
            if not hasattr(self, "total"):
                self.total, self.counts = np.zeros_like(x), collections.defaultdict(int)
            self.total += x
            self.counts["calls"] += 1
            return self.total / self.counts["calls"] + getattr(self, "offset", 0)

    average = Average()
    for step in range(5):
        yield average.add(X * step)
        if step == 2:
            average.offset = 10


@scenario
def test_containers_of_any_size_and_kind(jit):
    many, recent, tags = [0.0] * 5000, collections.deque([1.0], 2), {"a"}
    table, big = dict.fromkeys(range(5000), 1), np.zeros(100_001)

    @jit
    def f(x):
        big[77] += 1
        return x * many[4321] + table[4999] + recent[0] + ("b" in tags) + big[77] + len(many)

    for change in (
        list,
        lambda: many.insert(0, 1),
        lambda: table.update({4999: 3}),
        lambda: recent.extend([5, 6]),
    ):
        change()
        many[4321] += 2
        tags ^= {"b"}
        yield f(X)


@scenario
def test_code_and_classes_that_are_replaced(jit):
    module = types.ModuleType("json")  # A user's module may have the name of a standard one.
    exec(
        "GAIN = 2\nclass Op:\n    def __rmul__(self, x, by=1): return x * GAIN * by\n"
        "    __array_ufunc__ = None",
        vars(module),
    )
    op = module.Op()
    f = jit(lambda x: x * op)
    yield f(X)
    module.GAIN = 3
    yield f(X)
    module.Op.__rmul__.__defaults__ = (5,)
    yield f(X)
    module.Op.__rmul__.__code__ = (lambda self, x, by: x + by).__code__
    yield f(X)
    op.__class__ = type("Other", (module.Op,), {"__rmul__": lambda self, x: -x})
    yield f(X)


@scenario
def test_objects_that_compare_equal_or_swap_their_dicts(jit):
    class Same:
        __eq__, __hash__ = lambda *_: True, lambda _: 0
        scaled = jit(lambda self, x: x * self.by)

    first, second = Same(), Same()
    first.by, second.by = 2, np.full(4, 3.0)
    for _ in range(2):
        yield first.scaled(X)
        yield second.scaled(X)
        first.__dict__, second.__dict__ = second.__dict__, first.__dict__


@scenario
def test_two_names_for_one_object_in_some_calls(jit):
    @jit
    def f(x, y, a, b):
        a.value = x + 1
        return b.value * (2 if x is y else 3)

    one, other = types.SimpleNamespace(value=X), types.SimpleNamespace(value=-X)
    for args in ((X, X, one, other), (X, X + 0, one, one), (X, X, other, other), (X + 1, X, other, one)):
        yield f(*args)


@scenario
def test_generators_of_random_numbers_move_on(jit):
    rng = np.random.default_rng(0)
    np.random.seed(1)  # noqa: NPY002
    f = jit(lambda x: x * rng.normal(size=4) + np.random.rand() + rng.integers(9))  # noqa: NPY002
    for _ in range(3):
        yield f(X)
    yield rng.random()


@scenario
def test_an_effect_happens_once_when_the_call_takes_a_new_way(jit):
    log = []

    @jit
    def f(x):
        log.append(1)
        x *= 2
        if x.sum() > 30:
            log.append(2)
            x -= 9
        return x[x > 2]

    x = X.copy()
    for _ in range(6):
        yield from (f(x), x, log)


@scenario
def test_a_bad_index_stops_the_call_between_its_effects(jit):
    state = types.SimpleNamespace(before=0, after=0, caught=0, total=np.zeros(4))

    @jit
    def f(x, i):
        state.before += 1
        state.total += x
        try:
            picked = x[i]
        except IndexError:
            state.caught += 1
            raise
        state.total += picked
        state.after += 1

    for i in (1, 9, 2, -7):
        try:
            f(X, np.array([i]))
        except IndexError:
            yield -1
        yield from vars(state).values()


@scenario
def test_arrays_that_start_to_overlap_after_a_launch(jit):
    @jit
    def f(a, b):
        if (a + b).sum() > 0:
            a += 1
            return b * 2
        return b

    base = np.arange(1.0, 9)
    for start in (4, 1, 4, 2, 1):
        yield from (f(base[:4], base[start : start + 4]), base)


def test_a_handler_keeps_its_own_exception():
    @frit.jit
    def f(x, i):
        try:
            return x[i]
        except IndexError:
            raise IndexError("no such row") from None

    with pytest.raises(IndexError, match="no such row"):
        f(X, np.array([9]))


@scenario
def test_a_loop_until_convergence(jit):
    @jit
    def root(x, tolerance):
        guess = x.copy()
        while np.abs(guess * guess - x).max() > tolerance:
            guess = (guess + x / guess) / 2
        return guess

    for tolerance in (1.0, 1e-9, 1e-3, 1.0):
        yield root(X, tolerance)


@scenario
def test_a_changing_integer_as_a_count_and_as_a_place(jit):
    ring = np.zeros((3, 4), np.float32)

    @jit
    def f(x, t):
        ring[t % 3] = x / (1 - 0.9**t)
        return ring.sum(0) * t, x[t % 2 : t % 2 + 2], x[t % 4]

    for t in range(1, 15):
        yield from f(X.astype(np.float32), t)


@scenario
def test_arguments_that_no_program_can_read(jit):
    days = np.arange("2020-01-01", "2020-01-05", dtype="datetime64[D]")
    yield jit(lambda table: table["x"].sum())({"x": X, "day": days, "site": np.array(list("abcd"))})
    yield jit(lambda rows: rows["x"] * 2)(np.array([(1, 2.0)], [("id", "i4"), ("x", "f8")]))
    yield jit(lambda d: (d - d[0]) / np.timedelta64(1, "D"))(days)
    yield jit(lambda x: x.mean())(np.ma.masked_greater(X, 3))
    yield jit(lambda a, /, **more: a + more["a"])(X, a=X)
    gain = jit(lambda table: table.copy()["gain"] * X)
    yield from (gain(collections.defaultdict(factory)) for factory in (float, lambda: 3.0))


unfollowed = functools.lru_cache(maxsize=0)


@scenario
def test_changing_numbers_promote_as_constant_ones_do(jit):
    @jit
    def f(small, halves, k, s):
        np.add.at(halves, [0, 0], s)
        np.copyto(halves[1:2], s)
        return small + k, small + [k, 1], halves * k, frit.stop_gradient(s) * halves, np.append(halves, s)  # noqa: RUF005

    for k in (100, 101, 7, 102):
        yield from f(np.full(2, 200, np.uint8), np.ones(3, np.float16), k, k / 8)


@scenario
def test_other_code_sees_the_order_in_memory_that_numpy_would_give(jit):
    @jit
    def f(x):
        turned = x.T * 2
        copy, view = turned.reshape(-1), turned.T.reshape(-1)
        flag = unfollowed(lambda a: a.flags.f_contiguous)(turned)
        copy[0] = view[1] = -1
        return turned, flag, np.array(x.T).ravel("K"), (x + turned.T).ravel("K")

    for _ in range(2):
        yield from f(np.arange(6.0).reshape(2, 3))


@scenario
def test_views_keep_their_meaning_in_other_code(jit):
    row = frit.jit(lambda a: a[0])

    @jit
    def f(x):
        places = np.array([1, 2])
        middle, stretched, own = np.split(x, places)[1], np.broadcast_arrays(x[0], x)[0], row(x)
        places += 1
        x += 1
        own += 100
        unfollowed(np.negative)(middle, out=middle)
        with warnings.catch_warnings(action="ignore"):
            stretched[...] = 7
        middle.flags.writeable = False
        try:
            middle += 1
        except ValueError:
            return x * 1
        return x * 2

    for _ in range(2):
        yield f(np.arange(9.0).reshape(3, 3))


def test_a_mapped_file_in_another_byte_order_stays_one(tmp_path):
    mapped = np.memmap(tmp_path / "numbers", ">f8", "w+", shape=4)

    @frit.jit
    def f(x):
        mapped[:] = x
        mapped[1:].flush()
        return mapped.copy().tobytes(), mapped.dtype, mapped.sum()

    for x in (X, 2 * X):
        assert f(x) == (x.astype(">f8").tobytes(), np.dtype(">f8"), x.sum())
        assert (tmp_path / "numbers").read_bytes() == x.astype(">f8").tobytes()


def test_a_gradient_passes_through_a_function_that_other_code_splits(capsys):
    rng = np.random.default_rng(0)

    def loss(w):
        y = np.zeros(5)
        y[1:] = np.asarray(w) * 2
        tail = y[2:]
        print(f"{y.sum():.0f}")
        tail *= w[1:]
        return y.sum() * (rng.integers(9) * 0 + 1).item()

    for gradient in (frit.jit(frit.grad(loss)), frit.grad(frit.jit(loss))):
        for _ in range(2):
            assert_alike(gradient(X), np.array([2, 8, 12, 16.0]))
    assert capsys.readouterr().out == "20\n" * 4


def test_a_step_count_and_a_learning_rate_cause_one_more_recording():
    class Adam:
        t, m = 0, X * 0

        @frit.jit
        def step(self, w, g, rate):
            self.t += 1
            self.m = 0.9 * self.m + 0.1 * g
            w -= rate * self.m / (1 - 0.9**self.t)

    optimiser, w = Adam(), X.copy()
    for step in range(40):
        optimiser.step(w, X, 1 / (step + 1))
    assert optimiser.t == 40
    assert count_recordings(Adam.step) <= 3
    assert len(optimiser.step.explain(w, X, 0.5).kernels) == 1
    assert optimiser.t == 40


def test_print_warnings_and_logging_happen_at_each_call_from_the_users_line(capsys, caplog):
    @frit.jit
    def f(x):
        print("sum", x.sum())
        warnings.warn("careful", stacklevel=1)
        logging.getLogger("state").info("largest %s", x.max())

    with pytest.warns(UserWarning) as warned:
        f(X)
        caplog.set_level(logging.INFO)
        f(2 * X), f(3 * X)
    first = f.__wrapped__.__code__.co_firstlineno
    assert capsys.readouterr().out == "sum 10.0\nsum 20.0\nsum 30.0\n"
    assert [(each.filename, each.lineno) for each in warned] == [(__file__, first + 3)] * 3
    assert [(each.message, each.lineno) for each in caplog.records] == [
        (f"largest {n}.0", first + 4) for n in (8, 12)
    ]


def test_explain_changes_nothing_and_shows_every_step_once_the_function_has_run(capsys):
    rng, log = np.random.default_rng(0), []

    @frit.jit
    def f(x):
        log.append(print((x * 2).sum()))
        return np.exp(x + rng.random(4))

    state = rng.bit_generator.state
    assert "Call the function once" in notes(f, X)
    assert (log, capsys.readouterr().out, rng.bit_generator.state) == ([], "", state)
    f(X)
    line = f.__wrapped__.__code__.co_firstlineno + 2
    assert f"{__file__}:{line}: print runs as plain Python" in notes(f, X)
    assert "Call the function once" not in notes(f, X)
    assert len(f.explain(X).kernels) == 2
    assert f.explain(X).to_html()


def test_explain_names_a_compiled_method_as_the_user_wrote_it():
    rng = np.random.default_rng(0)
    f = frit.jit(lambda x: x + rng.normal(size=4))
    f(X)
    assert [note.split(": ")[1] for note in f.explain(X).notes] == ["rng.normal runs as plain Python"]


def test_a_function_that_its_data_steers_ends_up_as_plain_python():
    f = frit.jit(lambda x: x[: int(x.argmax())].sum() + len(range(int(x.argmax()))))
    for place in range(50):
        x = np.eye(50)[place]
        assert f(x) == place
    assert "ways that depend on its data" in notes(f, x)


@scenario
def test_the_text_of_a_numpy_scalar_follows_the_options_for_printing(jit):
    f = jit(lambda x: x * len(repr(np.float64(0.5))))
    yield f(X)
    with np.printoptions(legacy="1.25"):
        yield f(X)


def test_one_schedule_serves_a_call_of_several_launches():
    def f(x):
        return np.exp(np.sort(x * 2))

    (jitted := frit.jit(f))(X)
    first = jitted.explain(X).kernels[0].schedule
    assert_alike(frit.jit(f, schedule=first)(X), f(X), roundings=4)


@pytest.mark.parametrize("where", ["inside", "outside", "decorator"])
def test_errstate_raises(where):
    def divide(x):
        return 1 / (x - 1)

    def inside(x):
        with np.errstate(divide="raise"):
            return divide(x)

    f = frit.jit(
        {"inside": inside, "outside": divide, "decorator": np.errstate(divide="raise")(divide)}[where]
    )
    for _ in range(2):
        assert_alike(f(X + 1), 1 / X)
        with np.errstate(divide="raise" if where == "outside" else None), pytest.raises(FloatingPointError):
            f(X)


def test_an_errstate_that_only_silences_keeps_one_program():
    @np.errstate(invalid="ignore")
    def f(x):
        y = x - 2
        with np.errstate(divide="ignore"):
            y = 1 / y
        return np.sqrt(y)

    assert (notes(f, X), len(frit.jit(f).explain(X).kernels)) == ("", 1)


def test_an_error_from_the_data_shows_the_line_that_caused_it():
    def lookups(x, i, j):
        first = x[i]
        return first + x[j]

    with pytest.raises(IndexError) as raised:
        frit.jit(lookups)(X, np.array([1]), np.array([7]))
    assert "x[j]" in "".join(traceback.format_exception(raised.value))


def test_a_cache_that_the_function_fills_holds_real_arrays():
    window = functools.cache(np.hanning)
    memo = {}
    assert_alike(frit.jit(lambda x: memo.setdefault("y", x + 1) * window(4))(X), (X + 1) * np.hanning(4))
    assert type(window(4)) is type(memo["y"]) is np.ndarray


def test_a_change_by_another_thread_during_the_first_call_is_seen_by_the_next():
    options, inside, changed = {"gain": 2.0}, threading.Event(), threading.Event()

    @frit.jit
    def f(x):
        y = x * options["gain"]
        inside.set()
        changed.wait()
        return y, x * options["gain"]

    def change():
        inside.wait()
        options["gain"] = 3.0
        changed.set()

    threading.Thread(target=change).start()
    assert_alike(f(X), (2 * X, 3 * X))
    options["gain"] = 4.0
    assert_alike(f(X), (4 * X, 4 * X))


def test_ctrl_c_at_any_moment_of_a_first_call_leaves_frit_working():
    def interrupted_at(moment):
        lines = iter(range(moment))

        def hook(frame, event, arg):
            # Python ignores an exception in a finaliser.
            if frame.f_code.co_name in ("remove", "_remove"):
                return None
            if event == "line" and next(lines, None) is None:
                raise KeyboardInterrupt
            return hook

        f, before = frit.jit(lambda x: x * 2), sys.gettrace()
        sys.settrace(hook)
        try:
            f(X)
        except KeyboardInterrupt:
            return f
        finally:
            sys.settrace(before)
        return None

    def at_many_moments():
        moment = 0
        while (f := interrupted_at(moment)) is not None:
            assert not trace.is_tracing()
            assert_alike((f(X), frit.negative(X)), (2 * X, -X))
            moment += 13
        return moment

    # A hook can raise where a signal cannot, and so leave its thread in the middle of an `except`.
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(at_many_moments).result() > 100


@pytest.mark.parametrize("options", [(), ("-X", "no_debug_ranges"), ("-OO",)])
def test_code_without_source_or_positions(options):
    source = """
import numpy as np, frit
count = 0
@frit.jit
def f(x):
    global count
    count += 1
    out = np.zeros(3)
    out[1:] = x
    return out * count
print([f(np.ones(2))[1].item() for _ in range(3)], f.explain(np.ones(2)).notes)
"""
    done = subprocess.run(
        [sys.executable, *options, "-c", source], capture_output=True, text=True, check=True
    )
    assert done.stdout == "[1.0, 2.0, 3.0] []\n"
