"""frit's threads follow the CPUs of the process, and share it with an OpenMP runtime."""

import ctypes.util
import os
import textwrap

import pytest

import frit
from children import run_python

pytestmark = pytest.mark.skipif(
    min(len(os.sched_getaffinity(0)), frit.get_num_threads()) < 2, reason="the process has one CPU"
)
needs_libgomp = pytest.mark.skipif(not ctypes.util.find_library("gomp"), reason="there is no libgomp")

START = """
    import ctypes, os, pathlib, threading
    import frit, numpy as np

    def worker_masks():
        assert frit.sum(np.ones(2**22)) == 2**22
        tasks = pathlib.Path("/proc/self/task").iterdir()
        workers = [task for task in tasks if (task / "comm").read_text() == "frit-worker\\n"]
        return [os.sched_getaffinity(int(task.name)) for task in workers]

    def wait_for_workers(masks):
        while worker_masks() != masks:
            pass

    def in_child(body):
        if os.fork() == 0:
            body()
            os._exit(0)
        assert os.wait()[1] == 0

    both = set(sorted(os.sched_getaffinity(0))[:2])
    one = {min(both)}
    os.sched_setaffinity(0, both)
"""


def run(source, **environment):
    source = textwrap.dedent(START) + textwrap.dedent(source)
    run_python(source, FRIT_NUM_THREADS="", PYTHONWARNINGS="ignore", **environment)


def test_a_first_call_from_a_pinned_thread_pins_no_worker():
    run("""
        def pinned():
            os.sched_setaffinity(0, one)
            worker_masks()

        thread = threading.Thread(target=pinned)
        thread.start(), thread.join()
        assert frit.get_num_threads() == 2
        wait_for_workers([both])
    """)


def test_the_count_and_the_workers_follow_a_changing_mask():
    run("""
        def pinned_child():
            os.sched_setaffinity(0, one)
            assert worker_masks() == [] and frit.get_num_threads() == 1

        wait_for_workers([both])
        in_child(pinned_child)
        os.sched_setaffinity(0, one)
        assert frit.get_num_threads() == 1
        frit.set_num_threads(2)
        wait_for_workers([one])
        os.sched_setaffinity(0, both)
        wait_for_workers([both])
    """)


@needs_libgomp
def test_openmp_binding_the_first_thread_leaves_frit_every_place():
    source = """
        ctypes.CDLL("libgomp.so.1")
        assert os.sched_getaffinity(0) == one and frit.get_num_threads() == 2
        wait_for_workers([both])
    """
    run(source, OMP_PROC_BIND="true", OMP_PLACES="threads")


@needs_libgomp
def test_the_child_of_a_fork_waits_for_no_openmp_thread_of_its_parent():
    run("""
        from frit import _core

        ctypes.CDLL("libgomp.so.1")
        x, graph = np.ones(2**20), _core.Graph()
        graph.output(_core.unary("square", graph.input("x", x)))
        program = _core.Compiled(graph, _core.CompileOptions(_core.Fusion.full, False))

        def borrow():
            y, openmp = np.zeros_like(x), _core.OpenMp(b"libgomp.so.1")
            assert _core.run_at(program, (), [x.ctypes.data], [y.ctypes.data], 0, 0, openmp, 2)
            assert (y == 1).all()

        borrow()
        in_child(borrow)
    """)
