"""The calls that a worker makes."""

import importlib
import time
import types
from typing import Any

import numpy as np

from bench.data import Sample, sample_results
from bench.engines import Function
from bench.loops.program import Arguments, Array


def _under_numba(function: Function) -> Function:
    """As if it and the helpers that it names had each been decorated with `numba.njit`."""
    import numba

    names = dict(function.__globals__)
    for name in function.__code__.co_names:
        if isinstance(names.get(name), types.FunctionType):
            names[name] = _under_numba(names[name])
    compiled: Function = numba.njit(types.FunctionType(function.__code__, names))
    return compiled


def compiled(engine: str, function: Function) -> Function:
    result: Function = (
        _under_numba(function) if engine == "numba" else importlib.import_module(engine).jit(function)
    )
    return result


def timed(function: Function, arguments: Arguments) -> tuple[float, list[Sample]]:
    start = time.perf_counter()
    results = function(*arguments)
    return time.perf_counter() - start, sample_results(results)


def _trivial(x: Array) -> Any:
    return x + 1


def warm_up(engine: str) -> float:
    """The seconds of the first compile in a process, which also loads and sets up the compiler."""
    return timed(compiled(engine, _trivial), (np.ones(8),))[0]
