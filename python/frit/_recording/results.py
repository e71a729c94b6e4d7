"""The end of a call: its last launch, and its result as real objects."""

from __future__ import annotations

import collections
import operator
import types
from collections.abc import Iterator
from typing import Any

from frit._base import checks
from frit._recording import escaping, foreign
from frit._recording.machine import Machine
from frit._recording.tape import Register
from frit._recording.values import Closure, Ref, Source, Virtual
from frit._tracing import operands, trace
from frit._tracing.tracers import Local, Masked, Role, Tracer


def _leaves(m: Machine, value: Any, taken: dict[int, Any], others: list[Any]) -> Iterator[Local]:
    """The arrays in the containers of a result. `others` collects what else it holds."""
    if id(value) in m.escaped:
        return
    if type(value) is Ref:
        if value.source in (Source.RESULT, Source.COMPUTED) and value.kind is None:
            return
        value = m.see(value) if value.source is not Source.ARGUMENT or value.kind else value
    if isinstance(value, Local):
        yield value
    elif id(value) in taken and not isinstance(value, tuple):
        others.append(value)
    elif type(value) is not Ref and (children := _children(value)) is not None:
        taken[id(value)] = value
        for child in children:
            yield from _leaves(m, child, taken, others)
    else:
        others.append(value)


def _children(value: Any) -> Any:
    """The parts of a container or an instance."""
    is_container = not isinstance(
        value, Closure | Virtual | Masked | slice | types.CellType
    ) and not escaping.is_itself(value)
    return escaping.parts(value) if is_container else None


def _is_returned_as_it_is(x: Local, *, as_numpy: bool) -> bool:
    """An argument is, and so is an array that this call has made and given to no other code."""
    if type(x) is not Tracer or x._held.derivation is not None:
        return False
    home = x._window.storage.home
    if home is None or x._held.is_argument:
        return bool(x._held.is_argument)
    is_private = not home.is_shared or x._role in (Role.SCALAR, Role.PYTHON_FLOAT)
    return is_private and x._held.is_numpy == as_numpy and bool(x.shape or x._role is not Role.TEMPORARY)


def _is_an_argument_again(m: Machine, x: Local) -> bool:
    """Whether an array from a cell or an attribute is one of the arguments, which come back as they are."""
    is_captured = (
        type(x) is Tracer and x._role is Role.ARGUMENT and not x._held.is_argument and not x._held.derivation
    )
    alike = (
        each for each in m.array_arguments if is_captured and (each.dtype, each.shape) == (x.dtype, x.shape)
    )
    return any(m.truth(m.apply(operator.is_, x, each)) for each in alike)


def finish(m: Machine, result: Any) -> Any:
    """Does what is left of the call, and gives a `Register` or a constant for its result."""
    if m.tape.is_plain:
        return escaping.real(m, result)
    stored = [value for _, _, value in m.memory.stores]
    others: list[Any] = []
    arrays = list(_leaves(m, result, escaping.reachable(m, stored), others))
    escaping.check_can_escape(m, others)
    as_numpy = m.returns_numpy and m.segment.placement.device == checks.CPU
    kept: dict[int, Local] = {}
    copied = []
    for x in arrays:
        if _is_an_argument_again(m, x):
            continue
        if _is_returned_as_it_is(x, as_numpy=as_numpy) and (x._held.is_argument or id(x) not in kept):
            kept[id(x)] = x
        else:
            copied.append(x)
            if type(x) is Tracer and escaping.is_stale(m, x):
                escaping.refresh(m, x)
    results = trace.run_in(m.segment, lambda: [operands.traced("return", x) for x in copied])
    # Under eager `grad`, a kept array that has been written needs a new home.
    wanted = escaping.reachable(m, [*stored, *others, *kept.values()]).values()
    copies: dict[int, list[Register]] = collections.defaultdict(list)
    for x, register in zip(copied, foreign.flush(m, wanted, results, as_numpy=as_numpy), strict=True):
        copies[id(x)].append(register)
    for value in others:
        escaping.real(m, value)
    return escaping.real(m, result, copies)
