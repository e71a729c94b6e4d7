"""The reference interpreter as a function of arrays, for frit's own tests."""

from collections.abc import Callable
from typing import Any

from frit import _core
from frit._base import strided, trees
from frit._jit import jitted
from frit._tracing import operands


def interpret(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Traces `fn`, which may be jitted, and runs the reference interpreter on it. Results are NumPy's."""
    policy = jitted.JitPolicy(fn, jitted.compile_options(), ())
    call = policy.describe(args, kwargs)
    graph, captured, recipe, *_ = policy.trace_guarded(call)
    inputs = call[2]
    memory = [*(array for _, array in inputs), *(operands.to_memory("interpret", x) for x in captured)]
    results = _core.interpret(graph, list(map(strided.on_host, memory)))

    def array_at(index: int) -> Any:
        if index < 0:
            return inputs[~index][0]
        return results[index] if results[index].ndim else results[index][()]

    return trees.follow(recipe, array_at)
