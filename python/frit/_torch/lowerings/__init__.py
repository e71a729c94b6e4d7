"""Importing this fills `table.LOWERINGS`."""

from frit._torch.lowerings import (  # noqa: F401
    activations,
    arranging,
    decomposed,
    elementwise,
    foreach,
    indexing,
    losses,
    norms,
    padding,
    products,
    reductions,
    searching,
    special,
    views,
    windows,
)
