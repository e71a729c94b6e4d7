"""Importing this fills `table.LOWERINGS`."""

from frit._torch.lowerings import (  # noqa: F401
    activations,
    arranging,
    elementwise,
    foreach,
    indexing,
    losses,
    norms,
    products,
    reductions,
    views,
    windows,
)
