"""Undoes the copies that AOTAutograd's tracing puts in place of a write to part of an input.

It turns `x[5:6] = y` into `x.copy_(slice_scatter(x, y, 0, 5, 6))`, which costs all of `x`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch._higher_order_ops.auto_functionalize import auto_functionalized_v2, auto_functionalized_v2_dense
from torch.fx import Graph, Node

from frit._base.lengths import Pick
from frit._torch import layouts, nodes
from frit._torch.table import LOWERINGS
from frit._torch.terms import Term

_aten = torch.ops.aten
#: For each op that replaces a part of a tensor, the one that takes that part.
_PARTS = {_aten.slice_scatter.default: _aten.slice.Tensor, _aten.select_scatter.default: _aten.select.int}


def _is_part(node: Any, whole: Node, taken: list[tuple[Any, ...]]) -> bool:
    """Whether the node is what these ops and arguments, in turn, take from `whole`."""
    for target, *where in reversed(taken):
        if (node.target, *node.args[1:]) != (target, *where) or node.kwargs:
            return False
        node = node.args[0]
    return node is whole


def written_box(update: Node, values: Mapping[Node, Any]) -> tuple[Term, tuple[int, ...]]:
    """What an update changes in its input, as the new elements of a box and the corner of that."""
    target, source = update.args[:2]
    box, axes = [Pick(0, extent) for extent in values[target].shape], list(range(values[target].rank))
    taken: list[tuple[Any, ...]] = []
    while source.target in _PARTS and _is_part(source.args[0], target, taken):
        if source.kwargs or any(each not in values for each in source.all_input_nodes):
            break
        where = [values[each] if isinstance(each, Node) else each for each in source.args[2:]]
        dim, *bounds = where or [0]
        is_select = source.target is _aten.select_scatter.default
        places = box[axes[dim]]
        bounds = (
            [bounds[0], bounds[0] + 1 or None] if is_select else [*bounds, None, None][: max(2, len(bounds))]
        )
        picked = Pick.of(places.size, slice(*bounds))
        if not picked.size or picked.step != 1:
            break
        box[axes[dim]] = Pick(places.start + picked.start, picked.size)
        if is_select:
            del axes[dim]
        taken.append((_PARTS[source.target], *source.args[2:]))
        source = source.args[1]
    if not taken:
        return values[update], ()
    part = values[source].to(values[target].dtype).expand([box[axis].size for axis in axes])
    return part.reshape([side.size for side in box]), tuple(side.start for side in box)


def close_gaps(graph: Graph) -> None:
    """Makes dense the new value of a part, which tracing gives the part's strides, and frit would refuse.

    That is safe while only its elements are read.
    """
    #: The nodes on whose strides and offset something may depend.
    bound: set[Node] = set()
    for node in reversed(graph.nodes):
        if nodes.is_update(node):
            continue
        name, traced = nodes.name_of(node), nodes.recorded(node)
        is_plain = isinstance(traced, torch.Tensor) and layouts.is_plain(traced)
        has_gaps = is_plain and not (layouts.has_examples(traced) and layouts.is_dense(traced))
        is_view = nodes.is_view(node) if node.op == "call_function" else False
        if "as_strided" in name or not (is_view or name in LOWERINGS):
            bound.update(node.all_input_nodes)
        elif node in bound and (is_view or has_gaps):
            bound.update(node.all_input_nodes[:1])
        elif has_gaps and not is_view:
            order = layouts.memory_order(traced)
            dense = traced.new_empty([traced.shape[axis] for axis in order])
            node.meta["val"] = dense.permute(layouts.inverse(order))


def _write_back(item: Node, base: Node) -> Node | None:
    """The update that copies a custom op's result into its input, if that can be left out."""
    update = next(
        (user for user in item.users if nodes.is_update(user) and user.args[:2] == (base, item)), None
    )
    others = [user for user in base.users if user not in (update, item.args[0])]
    # The old elements must not be needed afterwards, and the new ones must not escape as a result.
    may_alias = any(
        not isinstance(user.target, torch._ops.OpOverload) or user.target.is_view or nodes.is_view(user)
        for user in (*others, *item.users)
    )
    is_read_later = any(user > item.args[0] for user in others)
    return None if may_alias or is_read_later or update is None or update.users else update


class _CustomOp:
    """Calls an op that writes to views of some tensors, its *bases*, after cloning those that must stay."""

    def __init__(self, op: Any, cloned: tuple[int, ...], offsets: Sequence[Any]) -> None:
        self.__name__, self._op, self._cloned = str(op), op, cloned
        #: Where each base lay in its storage while tracing. Dynamo does not guard that.
        self._offsets = {place: offset for place, offset in enumerate(offsets) if isinstance(offset, int)}

    def __call__(self, **kwargs: Any) -> Any:
        for name in kwargs:
            place = kwargs.get(name.removesuffix("_storage_offset") + "_base_index")
            if name.endswith("_storage_offset") and place in self._offsets:
                kwargs[name] += kwargs["_all_bases"][place].storage_offset() - self._offsets[place]
        return auto_functionalized_v2_dense(self._op, self._cloned, **kwargs)


def spare_clones(graph: Graph) -> None:
    """Lets a custom op that writes into an input do so directly, and not into a clone that is copied back."""
    for node in graph.find_nodes(op="call_function", target=auto_functionalized_v2):
        bases = node.kwargs["_all_bases"]
        first = len(nodes.results_of(node)) - len(bases)
        updates = {
            place: update
            for item in node.users
            if nodes.is_item(item)
            and (place := item.args[1] - first) >= 0
            and bases[place] not in torch.utils._pytree.tree_leaves({**node.kwargs, "_all_bases": ()})
            and (update := _write_back(item, bases[place]))
        }
        cloned = tuple(place for place in range(len(bases)) if place not in updates)
        offsets = [nodes.recorded(base).storage_offset() for base in bases]
        node.target, node.args = _CustomOp(node.args[0], cloned, offsets), ()
        for update in updates.values():
            graph.erase_node(update)
