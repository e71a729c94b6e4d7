"""A back end through which einops works on frit's arrays."""

import functools
import sys
from typing import Any

from frit._array import Array
from frit._base.dtypes import FLOATS
from frit._ops import contractions, joining, views


@functools.cache
def _define_backend(base: type) -> type:
    """einops finds its back ends among the subclasses of `base`."""

    class FritBackend(base):  # type: ignore[misc]
        framework_name = "frit"
        stack_on_zeroth_dimension = staticmethod(joining.stack)
        add_axis = staticmethod(views.expand_dims)
        tile = staticmethod(joining.tile)
        einsum = staticmethod(contractions.einsum)

        def is_appropriate_type(self, tensor: Any) -> bool:
            return isinstance(tensor, Array)

        def is_float_type(self, x: Array) -> bool:
            return x.dtype in FLOATS

        def concat(self, tensors: list[Array], axis: int) -> Any:
            return joining.concat(tensors, axis=axis)

    return FritBackend


def register() -> None:
    """Lets `einops.rearrange` and its kin take frit's arrays, if einops has been imported."""
    if base := getattr(sys.modules.get("einops._backends"), "AbstractBackend", None):
        _define_backend(base)
