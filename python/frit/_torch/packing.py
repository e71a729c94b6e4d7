"""Weights that are laid out once in the panels that a matmul reads, for the option "pack_weights".

A tensor's version misses writes through `.data`. So a packed weight's storage is marked copy-on-write, with
no second owner. PyTorch takes the mark off, without copying, whenever it hands out the memory for writing.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Hashable

import torch
from torch.fx import Node

from frit import _core
from frit._torch import nodes
from frit._torch.terms import Term

#: The position of the right operand among each op's arguments.
_MATMULS = {"aten.mm.default": 1, "aten.addmm.default": 2}
#: A smaller weight stays in a cache, where packing it at each call costs little.
_LEAST_ELEMENTS = 1 << 14

_panels: weakref.WeakKeyDictionary[torch.UntypedStorage, dict[Hashable, torch.Tensor]]
_panels = weakref.WeakKeyDictionary()


def orientation(node: Node) -> bool | None:
    """For a matrix that only ever becomes a matmul's right operand, whether it is transposed on the way."""
    is_transposed, traced = False, nodes.recorded(node)
    if node.op != "placeholder" or not isinstance(traced, torch.Tensor) or traced.device.type != "cpu":
        return None
    while len(node.users) == 1:
        (user,) = node.users
        name = nodes.name_of(user)
        if name in _MATMULS and [x is node for x in user.args].index(True) == _MATMULS[name]:
            return is_transposed if traced.dim() == 2 else None
        if name not in ("aten.t.default", "aten._to_copy.default"):
            break
        node, is_transposed = user, is_transposed != (name == "aten.t.default")
    return None


@functools.cache
def _widths() -> tuple[int, ...]:
    """The widths that a panel may have, which are those of the matmul's register tiles on this CPU."""
    return (48, 32) if _core.cpu_targets()[0] == "x86-64-v4" else (16,)


def packed(weight: torch.Tensor, is_transposed: bool) -> torch.Tensor:
    """The weight as panels, or unchanged if it is not a parameter or a write to it could go unnoticed."""
    storage = weight.untyped_storage()
    # PyTorch does not see writes to memory that belongs to NumPy, a file or another process.
    is_private = storage.resizable() and not storage.is_shared()
    if not isinstance(weight, torch.nn.Parameter) or not is_private or weight.numel() < _LEAST_ELEMENTS:
        return weight
    width = next((each for each in _widths() if weight.shape[not is_transposed] % each == 0), None)
    if width is None:
        return weight
    if not torch._C._is_cow_tensor(weight):
        _panels.pop(storage, None)
        torch._lazy_clone(weight.detach())
    known = _panels.setdefault(storage, {})
    key = weight.storage_offset(), weight.shape, weight.stride(), weight.dtype, is_transposed
    if key not in known:
        matrix = weight.detach().T if is_transposed else weight.detach()
        known[key] = (
            matrix.unflatten(1, (-1, width)).transpose(0, 1).clone(memory_format=torch.contiguous_format)
        )
    return known[key]


def unpacked(panels: Term, is_transposed: bool) -> Term:
    """The weight, as a view of what `packed` gave."""
    if panels.rank == 2:
        return panels
    matrix = panels.swap(0, 1).reshape([panels.shape[1], -1])
    return matrix.swap(0, 1) if is_transposed else matrix
