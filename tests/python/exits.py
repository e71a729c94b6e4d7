"""A program whose children exit while their daemon threads are inside frit."""

import atexit
import itertools
import os
import shutil
import sys
import tempfile
import threading
import time

import numpy as np

import frit

X = np.ones(1 << 20, np.float32)
kept = frit.jit(lambda x: np.tanh(x).sum())


def run():
    while True:
        kept(X)


def compile_():
    for divisor in itertools.count(2):
        frit.jit(lambda x, n: x // n)(np.arange(67), divisor)


def tune():
    while True:
        tuning = frit.Tuning(0.002, os.path.join(folder, f"{threading.get_ident()}.json"), again=True)
        frit.jit(lambda x: x * 2, schedule=tuning)(X[:999])


def run_long():
    frit.sum(np.broadcast_to(X[0], 2**45))


@frit.jit
def trace(x=X):
    while True:
        x + 1


class Slow:
    """Gives the threads the time to ask for the GIL after the interpreter has begun to shut down."""

    def __del__(self, sleep=time.sleep):
        sleep(0.05)


for work, stack in itertools.product((run, run_long, compile_, tune, trace), (0, 256 << 10)):
    folder = tempfile.mkdtemp()
    child = os.fork()
    if child == 0:
        threading.stack_size(stack)
        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.1)
        atexit.register(kept, X[:9])
        sys.modules["slow"] = Slow()
        sys.exit()
    status = os.waitpid(child, 0)[1]
    shutil.rmtree(folder)
    assert status == 0, (work, stack)
