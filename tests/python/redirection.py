"""Sends the calls that a test makes on NumPy arrays to an accelerator, so that one body tests all targets.

Each argument is copied with its strides and alignment, into an allocation that ends where its elements do.
The results are copied back.
"""

import functools

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

import accelerator
import frit
from frit import _core
from frit._base import trees
from frit._calls import dispatch, handlers
from frit._jit import jitted
from frit._tracing import effects, operands

_WIDEST_ACCESS = 16


def mirrored(x):
    """`x` on the accelerator, laid out as it is here."""
    if x.size == 0:
        return _core.copy_to(x, accelerator.NAME)
    low, high = byte_bounds(x)
    # The elements before the lowest are on its page, since that starts at an aligned address.
    lead = low % _WIDEST_ACCESS // x.itemsize
    lowest = x[(*(slice(-1, None) if stride < 0 else slice(1) for stride in x.strides), ...)]
    bits = lowest.view(f"u{x.itemsize}")
    first = as_strided(bits, (lead + 1,), (-x.itemsize,))[lead:]
    memory = as_strided(first, (lead + (high - low) // x.itemsize,), (x.itemsize,)).view(x.dtype)
    origin = lead + (x.ctypes.data - low) // x.itemsize
    return _core.copy_to(memory, accelerator.NAME).view(
        origin, x.shape, [s // x.itemsize for s in x.strides], True
    )


def _evaluated(recipe, lengths):
    """The recipe with numbers in place of its formulas."""
    if isinstance(recipe, _core.Formula):
        return None, recipe(lengths)[0]
    if isinstance(recipe, int) or recipe[0] is None:
        return recipe
    return recipe[0], tuple(_evaluated(part, lengths) for part in recipe[1])


def _count_results(recipe):
    if isinstance(recipe, _core.Formula):
        return 0
    if isinstance(recipe, int):
        return max(0, recipe + 1)
    make, parts = recipe
    return 0 if make is None else max(map(_count_results, parts), default=0)


class _Redirected(dispatch.Policy):
    """Answers the calls of one signature with a program that was compiled for the accelerator."""

    def __init__(self, handler, updates):
        super().__init__(self.__call__, ())
        self.original = handler
        self.updates = [(place, (tuple, tuple(map(effects._number, corner)))) for _, place, corner in updates]
        self._recipe = handler.fallback.recipe if updates else handler.recipe
        self._run = _core.Dispatcher(self)

    def make_handler(self, _call):
        results = list, tuple(range(_count_results(self.original.recipe)))
        return self.original._replace(recipe=results, returns_numpy=False)

    def _brought_back(self, result):
        assert result.device == accelerator.NAME
        array = result.to_device("cpu")
        if not self.original.returns_numpy:
            return array
        return np.asarray(array) if array.ndim else np.asarray(array)[()]

    def at_lengths(self, lengths):
        return functools.partial(self, lengths=lengths)

    def __call__(self, *arguments, lengths=()):
        _, _, inputs = self._run._describe(*(operands.to_memory("test", x) for x in arguments))
        copies = [frit.Array._over(mirrored(memory)) for _, memory in inputs]
        given = iter(copies)
        inputs = [next(given) if x is None else x for x in self.original.constants]
        results = list(map(self._brought_back, _core.launch(self.make_handler(None), copies, lengths)))
        # The program has updated the copies. The recipe for arrays that cannot be updated brings that back.
        for place, corner in self.updates:
            box = [slice(start, None) for start in trees.follow(_evaluated(corner, lengths), None)]
            results.append(self._brought_back(inputs[place][*box, ...]))
        recipe = _evaluated(self._recipe, lengths)
        return trees.follow(recipe, lambda i: results[i] if i >= 0 else arguments[~i])


class _DeviceOptions:
    def __init__(self, options):
        self.fusion, self.tf32, self._options = options.fusion, options.tf32, options

    def on(self, _device):
        return self._options.on(accelerator.NAME)


def install(monkeypatch):
    handler_for, explain = handlers.handler_for, jitted.JitPolicy.explain

    def handler_for_device(traced, options, *rest, **keywords):
        if traced.device != "cpu":
            return handler_for(traced, options, *rest, **keywords)
        handler = handler_for(traced._replace(irregular=()), _DeviceOptions(options), *rest, **keywords)
        # Any other answer records a gradient, with programs that come here in their turn.
        is_compiled = isinstance(handler.answer, _core.Compiled)
        return handler._replace(answer=_Redirected(handler, traced.updates)) if is_compiled else handler

    def explain_for_device(self, /, *args, device=accelerator.NAME, **kwargs):
        return explain(self, *args, device=device, **kwargs)

    monkeypatch.setattr(handlers, "handler_for", handler_for_device)
    monkeypatch.setattr(jitted.JitPolicy, "explain", explain_for_device)
    frit.clear_caches()
