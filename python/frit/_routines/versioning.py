"""Checks the indices of an innermost loop once, before it, where they could not be proved.

An index that moves by a constant with each trip is in range on all trips if it is on the first and the last.
A copy of the loop without those checks runs then. Otherwise the loop itself does, and wraps or raises as
ever.
"""

from __future__ import annotations

import collections
import dataclasses

from frit._routines import ir
from frit._routines.ir import BOOL, INDEX, Value

#: In a longer body, the checks are too small a part to be worth compiling it twice.
_MOST_INSTRUCTIONS = 64
#: Within these, an index cannot go once around the int64s between the first trip and the last.
_MOST_TRIPS, _MOST_STEP = 2**40, 2**20


def versioned(code: list[Value]) -> list[Value]:
    """The bodies of the loops are changed in place."""
    uses = collections.Counter(arg for value in ir.walk(code) for arg in value.args)

    def rewritten(values: list[Value]) -> list[Value]:
        result = []
        for value in values:
            value.body = value.body and rewritten(value.body)
            result += _both(value) if _is_simple(value, uses) else [value]
        return result

    return rewritten(code)


def _is_simple(loop: Value, uses: collections.Counter[Value]) -> bool:
    """Whether this is a short innermost loop with a count, whose values nothing else reads."""
    body = loop.body or []
    if loop.op != "loop" or not loop.args or len(body) > _MOST_INSTRUCTIONS:
        return False
    inside = collections.Counter(arg for value in body for arg in value.args)
    return not any(value.op in ("loop", "allocate") for value in body) and all(
        uses[value] == inside[value] for value in (loop, *body)
    )


def _steps(loop: Value) -> dict[Value, int | None]:
    """By how much each value of the body moves with a trip, or None if not by a constant."""
    body = loop.body or []
    changed = {value.args[0] for value in body if value.op == "set"}
    steps: dict[Value, int | None] = {loop: 1}
    for value in body:
        step, moves = None, [steps.get(arg, 0) for arg in value.args]
        if value.op == "get" and value.args[0] not in changed:
            step = 0
        elif value.op in ("apply", "exact") and value.is_index and len(moves) == 2:
            (a, b), (left, right) = moves, value.args
            if a is not None and b is not None:
                product = b * left.known if left.known else a * right.known if right.known else None
                step = {"add": a + b, "subtract": a - b, "multiply": product if a or b else 0}.get(
                    value.detail
                )
        steps[value] = step if step is None or abs(step) <= _MOST_STEP else None
    return steps


def _both(loop: Value) -> list[Value]:
    body, steps = loop.body or [], _steps(loop)
    wraps = [
        value
        for value in body
        if value.op == "wrap" and steps.get(value.args[0], 0) is not None and steps.get(value.args[1], 0) == 0
    ]
    if not wraps:
        return [loop]
    code: list[Value] = []
    slow, done = Value("label"), Value("label")

    def emit(name: str, *args: Value) -> Value:
        code.append(Value("apply", INDEX if name == "subtract" else BOOL, args, name))
        return code[-1]

    def slow_if_less(a: Value, b: Value) -> None:
        code.append(Value("jump", None, (emit("less", a, b),), slow))

    def on(trip: dict[Value, Value], value: Value) -> Value:
        """No such trip may ever run, so its arithmetic has to be the kind that wraps around."""
        if value in steps and value not in trip:
            args = tuple(on(trip, arg) for arg in value.args)
            trip[value] = Value("get" if value.op == "get" else "apply", value.dtype, args, value.detail)
            code.append(trip[value])
        return trip.get(value, value)

    slow_if_less(ir.constant(_MOST_TRIPS), loop.args[0])
    for trip in ({loop: ir.constant(0)}, {loop: emit("subtract", loop.args[0], ir.constant(1))}):
        for wrap in wraps:
            index, extent = (on(trip, arg) for arg in wrap.args)
            slow_if_less(index, ir.constant(0))
            slow_if_less(emit("subtract", extent, ir.constant(1)), index)

    fast = dataclasses.replace(loop, body=[])
    new = {loop: fast} | {value: Value("label") for value in body if value.op == "label"}
    for value in body:
        args = tuple(new.get(arg, arg) for arg in value.args)
        if value in wraps:
            new[value] = args[0]
        elif value.op != "label":
            detail = new.get(value.detail, value.detail) if value.op == "jump" else value.detail
            new[value] = dataclasses.replace(value, args=args, detail=detail)
    fast.body = [new[value] for value in body if value not in wraps]
    return [*code, fast, Value("jump", detail=done), slow, loop, done]
