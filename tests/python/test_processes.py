"""frit among other threads, across forks, under Ctrl-C and at exit."""

import contextlib
import os
import pathlib
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import frit
from checks import F32, check, sample
from children import run_forked, run_python

pytestmark = pytest.mark.usefixtures("_restored_threads")


@contextlib.contextmanager
def meanwhile(step):
    """Repeats `step` on another thread."""
    done = threading.Event()

    def repeat():
        while not done.wait(1e-4):
            step()

    with ThreadPoolExecutor(1) as pool:
        repeating = pool.submit(repeat)
        try:
            yield
        finally:
            done.set()
    repeating.result()


def test_r1_the_child_of_a_fork_runs_and_compiles():
    frit.set_num_threads(4)
    total, ones = frit.jit(lambda x: x.sum()), np.ones(2**22, F32)

    def work():
        check((total(ones), frit.jit(lambda x: (x * 3).sum() / 3)(ones)), [np.float32(2**22)] * 2)

    total(ones)
    run_forked(work)
    work()


def test_r1_a_fork_inherits_no_lock_from_a_thread_that_traces_or_compiles():
    table, ids = sample(9), np.array([3, 1])

    def work():
        frit.clear_caches()
        check(frit.jit(lambda i: table[i] * 2)(ids), table[ids] * 2)

    with meanwhile(work):
        for _ in range(10):
            run_forked(work)


@pytest.mark.parametrize("threads", [1, 4])
def test_r2_eight_threads_call_one_function_from_the_first_call_on(threads):
    frit.set_num_threads(threads)
    frit.clear_caches()
    sums = frit.jit(lambda x: (x.sum(), (x.reshape(-1, 100) @ x[:6400].reshape(100, 64)).max()))
    start = threading.Barrier(8)

    def work(k):
        start.wait()
        return {tuple(map(int, sums(np.full(200_000, k, F32)))) for _ in range(20)}

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [{(200_000 * k, 100 * k * k)} for k in range(8)]


def test_r3_workers_stay_within_the_affinity_mask_and_the_setting():
    source = """
        import os, pathlib
        mask = set(sorted(os.sched_getaffinity(0))[:2])
        os.sched_setaffinity(0, mask)
        import frit, numpy as np

        def masks_of_new_threads():
            before = set(os.listdir("/proc/self/task"))
            assert frit.sum(np.ones(2**22)) == 2**22
            return [os.sched_getaffinity(int(task)) for task in set(os.listdir("/proc/self/task")) - before]

        default = frit.get_num_threads()
        frit.set_num_threads(1)
        assert masks_of_new_threads() == []
        frit.set_num_threads(default)
        assert default <= len(mask) and masks_of_new_threads() == [mask] * (default - 1)
    """
    run_python(source, FRIT_NUM_THREADS="")


@pytest.mark.parametrize("work", ["compile", "run"])
def test_other_threads_get_the_gil_meanwhile(work):
    ticks, marks, interval = [], [], sys.getswitchinterval()
    x = sample(1 << 22 if work == "run" else 3)
    fn = frit.jit(lambda x: (np.tanh(np.sin(x)).sum(), marks.append(len(ticks)))[0])

    def has_ticked():
        if work == "compile":
            frit.clear_caches()
        marks.append(len(ticks))
        fn(x)
        return len(ticks) > marks[-1]

    fn(x)
    sys.setswitchinterval(1000)  # Python then takes the GIL from nobody.
    try:
        with meanwhile(lambda: ticks.append(None)):
            assert any(has_ticked() for _ in range(200))
    finally:
        sys.setswitchinterval(interval)


def long_chain(x):
    for step in range(900):
        x = x * 0.5 + step
    return x


@pytest.mark.parametrize("schedule", ["auto", "polyhedral", "tuned"])
def test_a_thread_with_a_small_stack_can_compile(schedule, tmp_path):
    def work():
        x, chosen = (
            sample(64),
            frit.Tuning(0.01, tmp_path / "tuning.json") if schedule == "tuned" else schedule,
        )
        function = frit.jit(long_chain, schedule=chosen)
        assert function.explain(x).kernels
        check(function(x), long_chain(x))

    def on_a_small_stack():
        frit.clear_caches()
        threading.stack_size(128 << 10)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(work).result()

    run_forked(on_a_small_stack)


def many_kernels(x):
    """A divisor is never taken at launch, so no two are alike."""
    return list(map(lambda divisor: x // divisor, range(3, 1003)))  # noqa: C417 (A loop would be rolled.)


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_stops_a_compile_and_frit_carries_on(threads):
    def interrupted():
        frit.set_num_threads(threads)
        frit.clear_caches()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        x, before = np.arange(67), frit.cache_info().compiles

        def press():
            while frit.cache_info().compiles == before:
                time.sleep(1e-3)
            os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=press, daemon=True).start()
        with pytest.raises(KeyboardInterrupt):
            frit.jit(many_kernels, fusion="none")(x)
        assert frit.cache_info().compiles - before < 1000
        check(frit.floor_divide(x, 1002), x // 1002)

    run_forked(interrupted)


def test_ctrl_c_stops_a_search_and_stores_nothing(tmp_path):
    def interrupted():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        x, before = sample((70, 300)), frit.cache_info().compiles

        def press():
            while frit.cache_info().compiles < before + 3:
                time.sleep(1e-3)
            os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=press, daemon=True).start()
        with pytest.raises(KeyboardInterrupt):
            frit.jit(frit.softmax, schedule=frit.Tuning(1e6, tmp_path / "tuning.json"))(x)
        assert not (tmp_path / "tuning.json").exists()
        check(frit.add(x, x), x + x)

    run_forked(interrupted)


def test_the_interpreter_exits_cleanly_whatever_its_daemon_threads_are_doing():
    run_python(pathlib.Path(__file__).with_name("exits.py").read_text(), OPENBLAS_NUM_THREADS="1")
