"""A program whose children exit while their daemon threads are inside frit."""

import atexit
import itertools
import os
import sys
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


@frit.jit
def trace(x=X):
    while True:
        x + 1


class Slow:
    """Gives the threads the time to ask for the GIL after the interpreter has begun to shut down."""

    def __del__(self, sleep=time.sleep):
        sleep(0.05)


for work in (run, compile_, trace):
    child = os.fork()
    if child == 0:
        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.05)
        atexit.register(kept, X[:9])
        sys.modules["slow"] = Slow()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0, work
