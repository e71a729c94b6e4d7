"""Signals during a long call. The calls would take minutes or days, so a test that ends has stopped one."""

import signal

import numpy as np
import pytest

import frit
from checks import F32, check, sample
from children import run_forked


def ones(*shape):
    return np.broadcast_to(np.float32(1), shape)


ENDLESS = {
    "sum": (lambda a: np.sin(a[:, None] * a).sum(), np.ones(10_000_000, F32)),
    "many_rows": (lambda a: np.sin(a[:, None] * a).max(1), np.ones(10_000_000, F32)),
    "one_loop": (frit.max, ones(2**47)),
    "far_above_its_estimate": (lambda a: np.fmod(a[:, None] * 1e300, a).sum(), np.full(30_000, 3.1)),
    "matmul": (lambda a: a @ a.T, ones(64, 2**36)),
}


def on_timer(handler):
    """Calls `handler` after each 0.2 s of processor time, which only a run uses much of."""
    signal.signal(signal.SIGVTALRM, handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.2, 0.2)


def stop_timer():
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def interrupt_once_compiled():
    before = frit.cache_info()

    def handler(*_):
        now = frit.cache_info()
        if now.compiles + now.hits + now.disk_hits > before.compiles + before.hits + before.disk_hits:
            stop_timer()
            raise KeyboardInterrupt

    on_timer(handler)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c_stops_a_run_and_frit_carries_on(name, threads):
    def interrupted():
        function, x = ENDLESS[name]
        frit.set_num_threads(threads)
        interrupt_once_compiled()
        with pytest.raises(KeyboardInterrupt):
            frit.jit(function)(x)
        check(frit.sum(ones(2**20)), np.float32(2**20))

    run_forked(interrupted)


def test_a_run_that_is_stopped_has_updated_no_argument():
    def step(weights, a):
        weights += np.sin(a[:, None] * a).sum()

    def interrupted():
        weights = np.zeros(3, F32)
        interrupt_once_compiled()
        with pytest.raises(KeyboardInterrupt):
            frit.jit(step)(weights, ENDLESS["sum"][1])
        check(weights, np.zeros(3, F32))

    run_forked(interrupted)


def test_a_handler_that_returns_may_call_frit_and_sees_no_half_update():
    rows, small = sample((64, 5000)), frit.jit(frit.softmax)

    @frit.jit
    def step(counts, a):
        counts += np.sign(frit.softmax(a[:, None] * a).max())

    def attended():
        frit.set_num_threads(1)
        counts, a, want, seen = np.zeros(100_000, F32), np.ones(25_000, F32), small(rows), []
        step(counts, a)

        def handler(*_):
            seen.append(len(np.unique(counts)) == 1 and np.array_equal(small(rows), want))

        on_timer(handler)
        calls = 1
        while len(seen) < 3:
            step(counts, a)
            calls += 1
        stop_timer()
        assert all(seen)
        check(counts, np.full(100_000, calls, F32))

    run_forked(attended)


def test_ctrl_c_stops_the_polyhedral_scheduler(monkeypatch):
    def interrupted():
        sums = frit.jit(lambda a: [(a.T + a).sum(k) for k in range(a.ndim)], schedule="polyhedral")
        on_timer(signal.default_int_handler)
        with pytest.raises(KeyboardInterrupt):
            try:
                sums.explain(np.ones((2,) * 10, F32))
            finally:
                stop_timer()

    monkeypatch.setenv("FRIT_ISL_BUDGET", str(10**15))
    run_forked(interrupted)
