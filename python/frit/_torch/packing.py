"""Values that are computed once from a model's weights, for the option "pack_weights".

A tensor's version misses writes through `.data`. So a weight's storage is marked copy-on-write, with no
second owner. PyTorch takes the mark off, without copying, whenever it hands out the memory for writing.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
import operator
import threading
import weakref
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import torch

from frit import _core
from frit._torch import launches, timing


@dataclasses.dataclass(eq=False)
class _Contents:
    """Stands for what a storage has held since it was marked."""

    #: The values whose first weight lies in the storage.
    values: dict[Hashable, _Kept] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(eq=False)
class _Kept:
    tensor: torch.Tensor
    sources: list[weakref.ref[_Contents]]


_contents: weakref.WeakKeyDictionary[torch.UntypedStorage, _Contents] = weakref.WeakKeyDictionary()
#: The storage that was last marked at each address.
_marked: weakref.WeakValueDictionary[int, torch.UntypedStorage] = weakref.WeakValueDictionary()
#: Held while marking and preparing. PyTorch does not guard a storage that two threads mark at once.
_lock = threading.RLock()


def can_watch(weight: torch.Tensor) -> bool:
    """PyTorch does not see writes to memory that belongs to NumPy, a file or another process."""
    storage = weight.untyped_storage()
    return bool(weight.is_cpu and weight.numel() and storage.resizable() and not storage.is_shared())


def _contents_of(weight: torch.Tensor) -> _Contents:
    storage = weight.untyped_storage()
    if not torch._C._is_cow_tensor(weight) or storage not in _contents:
        address = torch._C._data_address(weight)
        if (earlier := _marked.get(address)) is not None:
            _contents.pop(earlier, None)  # It may have moved out, and calls know weights by their addresses.
        _contents[storage], _marked[address] = _Contents(), storage
        torch._lazy_clone(weight.detach())
    return _contents[storage]


class _Recipe:
    """How one value is prepared."""

    def __init__(self, prepared: _core.Prepared, options: _core.CompileOptions) -> None:
        self._prepared, self._options, self._text = prepared, options, prepared.text

    @functools.cached_property
    def _compiled(self) -> _core.Compiled:
        return _core.Compiled(self._prepared.graph, self._options)

    def value(self, tensors: Sequence[torch.Tensor], addresses: Sequence[int]) -> _Kept:
        contents = [_contents_of(tensors[place]) for place in self._prepared.arguments]
        inputs, sources = (
            [addresses[place] for place in self._prepared.arguments],
            list(map(weakref.ref, contents)),
        )
        kept = contents[0].values.get(key := (self._text, *inputs))
        if kept is None or kept.sources != sources:
            kept = _Kept(torch.empty(self._prepared.bytes, dtype=torch.uint8, device="cpu"), sources)
            launches.launch(self._compiled, inputs, [kept.tensor], kept.tensor.device)
            # A value that has outlived one of its other weights would never be asked for again.
            fresh = {
                k: each for k, each in contents[0].values.items() if all(map(operator.call, each.sources))
            }
            contents[0].values = {**fresh, key: kept}
        return kept


class _Checked(NamedTuple):
    """What a call found, which holds while the weights stay where they are and keep their marks."""

    weights: list[int]
    contents: list[weakref.ref[_Contents]]
    kept: list[weakref.ref[_Kept]]
    values: list[int]


class Values:
    """The values that were prepared for one program."""

    def __init__(self, prepared: Sequence[_core.Prepared], options: _core.CompileOptions) -> None:
        self._recipes = [_Recipe(each, options) for each in prepared]
        self._places = sorted({place for each in prepared for place in each.arguments})
        self._checked: _Checked | None = None

    def current(
        self, tensors: Sequence[torch.Tensor], addresses: list[int]
    ) -> tuple[list[int], object] | None:
        """Their addresses, and an object that keeps them alive. None if a weight can no longer be watched."""
        weights = list(map(tensors.__getitem__, self._places))
        places = list(map(addresses.__getitem__, self._places))
        if checked := self._checked:
            owners = list(map(operator.call, checked.kept))
            is_known = checked.weights == places and all(owners) and all(map(operator.call, checked.contents))
            if is_known and all(map(torch._C._is_cow_tensor, weights)):
                return checked.values, owners
        if not all(map(can_watch, weights)):
            for weight in itertools.filterfalse(can_watch, weights):
                _contents.pop(weight.untyped_storage(), None)
            return None
        with _lock, timing.of_compiling():
            kept = [recipe.value(tensors, addresses) for recipe in self._recipes]
        contents = [source for each in kept for source in each.sources]
        values = [each.tensor.data_ptr() for each in kept]
        self._checked = _Checked(places, contents, list(map(weakref.ref, kept)), values)
        return values, kept
