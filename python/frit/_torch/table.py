"""The table of ATen ops that frit computes. The modules of `lowerings` fill it."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import torch

from frit import _core
from frit._torch import terms
from frit._torch.terms import Ints, Number, Operand, Term, Unsupported

#: Takes an `Op` and ATen's arguments, less those that only say where and how a result is stored. Its results
#: are rounded to their dtypes afterwards.
Lowering = Callable[..., Any]
_L = TypeVar("_L", bound=Lowering)

LOWERINGS: dict[str, Lowering] = {}
#: Ops whose results share the memory of their first argument, or only describe it.
VIEWS: set[str] = set()

#: A lowering is not given these keywords, since its `Op` and the recorded result already show their effect.
_STORAGE_KEYWORDS = frozenset({"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking"})


@dataclasses.dataclass(frozen=True)
class Op:
    """What a lowering knows besides its arguments."""

    graph: _core.Graph
    #: Of each result, as PyTorch's promotion has decided.
    dtypes: Sequence[Any]
    is_on_cpu: bool
    #: Gives a random key that is new at each call and each run.
    new_key: Callable[[], _core.Value]
    #: The result during tracing, for a lowering that suits its method to the layout.
    recorded: Any

    @property
    def dtype(self) -> torch.dtype:
        return self.dtypes[0]

    def full(self, shape: Ints, number: Number) -> Term:
        return terms.full(self.graph, shape, number, self.dtype)

    def cast(self, x: Operand, dtype: torch.dtype | None = None) -> Term:
        dtype = dtype or self.dtype
        return x.to(dtype) if isinstance(x, Term) else terms.full(self.graph, (), x, dtype)

    def operand(self, x: Operand) -> Term:
        """`x` rounded to the result's dtype, as a number on a GPU is not, and then widened for computing."""
        return self.cast(x).wide() if self.is_on_cpu or isinstance(x, Term) else self.factor(x)

    def factor(self, x: Operand) -> Term:
        """As `operand`, but a number, or on the CPU a lone element, is not rounded to 16 bits."""
        if isinstance(x, Term) and not (self.is_on_cpu and x.size == 1):
            x = x.to(self.dtype)
        return self.cast(x, terms.working(self.dtype))


def qualified(name: str) -> str:
    """As `str` prints an overload. The namespace is aten unless it is prims, and the overload `default`."""
    name = name if name.startswith("prims.") else f"aten.{name}"
    return name if name.count(".") == 2 else f"{name}.default"


def overload(name: str) -> Any:
    """The op with this qualified name, or None if this PyTorch lacks it."""
    namespace, packet, variant = name.split(".")
    return getattr(getattr(getattr(torch.ops, namespace), packet, None), variant, None)


def lowers(names: str, *, is_view: bool = False) -> Callable[[_L], _L]:
    def register(lowering: _L) -> _L:
        for name in map(qualified, names.split()):
            assert name not in LOWERINGS, name
            LOWERINGS[name] = lowering
            if is_view:
                VIEWS.add(name)
        return lowering

    return register


def lower_each(table: dict[str, Lowering], *, is_view: bool = False) -> None:
    for names, lowering in table.items():
        lowers(names, is_view=is_view)(lowering)


def apply(lowering: Lowering, op: Op, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Calls a lowering with ATen's arguments, and rounds its results to their dtypes."""
    result = lowering(op, *args, **{name: x for name, x in kwargs.items() if name not in _STORAGE_KEYWORDS})
    if isinstance(result, list | tuple):
        return [each and dtype and each.to(dtype) for each, dtype in zip(result, op.dtypes, strict=True)]
    return result.to(op.dtype) if isinstance(result, Term) else result


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Unsupported(otherwise)
