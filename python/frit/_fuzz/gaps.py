"""Checking that an element which the results leave out can be NaN and spoil no gradient."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from frit import _core
from frit._fuzz.intervals import Mismatch, is_float

_TRIES = 4
#: These can make a finite result of a NaN that they do not leave out, as in `1 ** nan` and `hypot(inf, nan)`.
_SWALLOWING = ("pow", "hypot", "copysign", "nextafter")


def compare(
    graph: _core.Graph,
    nodes: Iterable[_core.Node],
    inputs: Sequence[Any],
    num_arguments: int,
    gradients: slice,
) -> bool:
    """Puts a NaN into a few elements in turn. Returns whether the results left any of them out.

    The outputs of the graph are the function's results, and then its `gradients`.
    """
    places = [i for i, x in enumerate(inputs[:num_arguments]) if is_float(x) and x.size]
    if not places or any(node.op in _SWALLOWING for node in nodes):
        return False
    before = _core.interpret(graph, list(inputs))
    results = slice(gradients.start)
    if not all(np.isfinite(x).all() for x in before[: gradients.stop]):
        return False
    rng, has_found = np.random.default_rng(0), False
    for place in rng.choice(places, _TRIES):
        gapped = inputs[place].copy()
        element = rng.integers(gapped.size)
        gapped.flat[element] = np.nan
        after = _core.interpret(graph, [*inputs[:place], gapped, *inputs[place + 1 :]])
        if not all(map(np.array_equal, before[results], after[results])):
            continue
        has_found = True
        if any(np.isnan(x).any() for x in after[gradients]):
            raise Mismatch(
                "an element that is left out spoils a gradient",
                f"a NaN in element {element} of argument {place} changes no result, and reaches a gradient",
            )
    return has_found
