"""NumPy's random generators in a routine. It calls their own C functions, and so draws the same numbers."""

from __future__ import annotations

import contextlib
import ctypes
import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from frit._base.types import NumpyArray

#: Each takes a bit generator first.
FUNCTIONS = ("random_uniform", "random_normal", "random_exponential", "random_bounded_uint64")


@functools.cache
def _functions() -> list[int] | None:
    library = ctypes.CDLL(np.random._generator.__file__)
    if not all(hasattr(library, name) for name in FUNCTIONS):
        return None
    return [ctypes.cast(getattr(library, name), ctypes.c_void_p).value or 0 for name in FUNCTIONS]


def _bits_of(generator: Any) -> Any:
    return generator._bit_generator


def addresses(generator: Any) -> NumpyArray | None:
    """That of each of `FUNCTIONS`, and then the bit generator's. None if this NumPy hides its functions."""
    functions = _functions()
    return (
        None if functions is None else np.array([*functions, _bits_of(generator).ctypes.bit_generator.value])
    )


def _is_legacy(generator: Any) -> bool:
    return isinstance(generator, np.random.RandomState)


@dataclasses.dataclass
class Drawing:
    """Runs a routine that draws. If that fails, the generators are as they were."""

    kernel: Callable[..., Any]
    count: int

    def __call__(self, *operands: Any) -> Any:
        """Takes each generator and its spare, and then the routine's arguments.

        A `RandomState` makes normal numbers in pairs. Its *spare* says whether it has one left, and which.
        """
        pairs = list(zip(operands[: 2 * self.count : 2], operands[1 : 2 * self.count : 2], strict=True))
        legacy = [(each, spare, each.get_state(legacy=False)) for each, spare in pairs if _is_legacy(each)]
        for _, spare, state in legacy:
            spare[:] = state["has_gauss"], state["gauss"]
        states = {_bits_of(each): _bits_of(each).state for each, _ in pairs}
        try:
            with contextlib.ExitStack() as locks:
                for bits in sorted(states, key=id):
                    locks.enter_context(bits.lock)
                result = self.kernel(*operands[2 * self.count :])
        except BaseException:
            for bits, state in states.items():
                bits.state = state
            raise
        for each, spare, state in legacy:
            if tuple(spare) != (state["has_gauss"], state["gauss"]):
                each.set_state(each.get_state(legacy=False) | {"has_gauss": int(spare[0]), "gauss": spare[1]})
        return result
