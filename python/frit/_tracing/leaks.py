"""Finding out whether a number that `float(x)` took off the tape may have come back into the result.

Nothing can follow a Python float through `math.sin` or into a NumPy array. So after the first conversion,
every float that enters an op from outside the tape is in doubt, unless it is known to be older.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from frit import _core, _errors, _frames
from frit._array import Array
from frit._base import any_arrays, checks, dtypes


def may_hold_floats(x: Any) -> bool:
    if isinstance(x, np.ndarray | np.generic | Array):
        return x.dtype in dtypes.FLOATS
    return isinstance(x, float | _core.GpuArray) or (not isinstance(x, type) and any_arrays.is_array(x))


def _bytes_of(x: Any) -> bytes | None:
    """The contents of something that a float could be written into."""
    memory = x if isinstance(x, np.ndarray) else x._data if isinstance(x, Array) else any_arrays.view_of(x)
    if isinstance(memory, _core.GpuArray):
        memory = _core.copy_to(memory, checks.CPU)
    return memory.tobytes() if isinstance(memory, np.ndarray) else None


class Leak:
    """The first conversion to a float during one differentiation."""

    def __init__(self, arguments: Iterable[Any]) -> None:
        self._message = _frames.with_user_line(
            "a value that is being differentiated became a Python float, and the result may depend on that "
            "float, through which no gradient passes. Compute with frit's functions, or write x.item() if a "
            "constant is meant."
        )
        self._arguments = {id(x): (x, hash(_bytes_of(x))) for x in arguments}

    def may_be_in(self, operand: Any) -> bool:
        """Whether an operand that is not on the tape may have been computed from the float."""
        if type(operand) is float and _frames.is_literal(operand):
            return False
        if not may_hold_floats(operand):
            return False
        known = self._arguments.get(id(operand))
        return known is None or known[1] != hash(_bytes_of(operand))

    def error(self) -> _errors.TraceError:
        return _errors.TraceError(self._message)
