"""The reference interpreter as a function of arrays, for frit's own tests."""

from collections.abc import Callable
from typing import Any

from frit import _core
from frit._base import strided, trees
from frit._calls.boundary import Traced
from frit._calls.dispatch import Handler
from frit._jit import jitted
from frit._tracing import operands


def _interpreted(traced: Traced, *_options: Any, **_more: Any) -> Handler:
    def answer(*arguments: Any) -> Any:
        memory = [strided.on_host(operands.to_memory("interpret", x)) for x in arguments]
        results = _core.interpret(traced.graph, traced.inputs(memory))
        arrays = [result if result.ndim else result[()] for result in results]
        return trees.follow(traced.recipe, lambda index: arguments[~index] if index < 0 else arrays[index])

    return Handler(answer, (), 0, True)


def interpret(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls `fn`, which may be jitted, with the reference interpreter in place of each compiled program."""
    policy = jitted.JitPolicy(fn, jitted.compile_options(), ())
    policy.recordings.job.make_handler = _interpreted
    return policy.dispatcher()(*args, **kwargs)
