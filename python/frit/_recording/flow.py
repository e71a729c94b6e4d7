"""Where a function's instructions can lead: its loops, and which variables are still needed at each place."""

from __future__ import annotations

import dataclasses
import functools
import re
import types
from collections.abc import Callable, Iterable

from frit._recording import bytecode
from frit._recording.bytecode import Code, Handler, Instruction

_ENDING = frozenset({"finish", "throw", "reraise"})
_READING = frozenset({"load", "take", "delete", "load_cell", "store_cell", "make_cell"})
_WRITING = frozenset({"store", "take", "delete", "make_cell"})
#: How each instruction changes the height of the stack, where it runs on.
_EFFECTS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("push", "copy", "load", "take", "load_cell", "load_global", "advance"), lambda *_: 1),
    **dict.fromkeys(
        ("has_type_flag", "match_keys", "enter_handler", "call_exit", "become_generator"), lambda *_: 1
    ),
    **dict.fromkeys(
        ("store", "store_cell", "store_global", "import_module", "merge_keywords"), lambda *_: -1
    ),
    **dict.fromkeys(("set_part", "jump_if", "leave_handler"), lambda *_: -1),
    **dict.fromkeys(("assign", "call_unpacked"), lambda *_: -3),
    **dict.fromkeys(("build", "apply", "join"), lambda *args: 1 - args[-1]),
    **dict.fromkeys(("drop", "build_keyed"), lambda count: -count),
    "add_to": lambda _, count, __: -count,
    "unpack": lambda count: count - 1,
    "unpack_rest": lambda before, after: before + after,
    "match_class": lambda _: -2,
    "call": lambda count, keywords: -count - 1 - (keywords is None),
}


@dataclasses.dataclass(eq=False)
class Loop:
    #: The instruction at which each trip starts.
    header: int
    region: frozenset[int]
    #: The height of the stack at each place to which the loop leads, and the place after a `for` has run out.
    exits: dict[int, int]
    end: int | None
    #: What catches an exception that leaves the loop.
    handler: Handler | None
    #: The variables that it mentions, and those that it sets.
    used: frozenset[int]
    assigned: frozenset[int]
    #: The places in the stack of the containers that it adds to, as a comprehension does.
    stacked: tuple[int, ...]
    #: Whether it can run apart from its function: it does not yield, and leaves nothing new on the stack.
    is_closed: bool


def _targets(place: int, each: Instruction) -> list[int]:
    if each.name in _ENDING:
        return []
    jumps = [each.args[-1]] if each.name in ("jump", "jump_if", "advance", "delegate") else []
    return jumps if each.name in ("jump", "delegate") else [place + 1, *jumps]


def _reached(starts: Iterable[int], edges: list[list[int]], barred: int = -1) -> set[int]:
    found, pending = set(), list(starts)
    while pending:
        if (place := pending.pop()) not in found and place != barred:
            found.add(place)
            pending += edges[place]
    return found


class Flow:
    def __init__(self, code: Code) -> None:
        self._code, instructions = code, code.instructions
        self._next = [
            [*_targets(place, each), *([each.handler.target] if each.handler else [])]
            for place, each in enumerate(instructions)
        ]
        #: By their headers.
        self.loops: dict[int, Loop] = {}
        for header in sorted(
            {to for place, targets in enumerate(self._next) for to in targets if to <= place}
        ):
            before = _reached([0], self._next, header)
            ends = [
                place for place in self._previous[header] if place not in before and place in self.heights
            ]
            if ends:
                self.loops[header] = self._loop(
                    header, {header, *_reached(ends, self._previous, header)}, before
                )

    @functools.cached_property
    def _previous(self) -> list[list[int]]:
        previous: list[list[int]] = [[] for _ in self._next]
        for place in _reached([0], self._next):
            for target in self._next[place]:
                previous[target].append(place)
        return previous

    @functools.cached_property
    def heights(self) -> dict[int, int]:
        """Of the stack, before each instruction that can run."""
        heights: dict[int, int] = {}
        pending = [(0, 0)]
        while pending:
            place, height = pending.pop()
            if place not in heights:
                heights[place], each = height, self._code.instructions[place]
                for target in _targets(place, each):
                    effect = _EFFECTS[each.name](*each.args) if each.name in _EFFECTS else 0
                    if each.name in ("advance", "delegate") and target == each.args[-1]:
                        effect = (
                            (-1 if each.name == "delegate" else 0)
                            + (1 - each.args[1])
                            - (each.args[1] and each.name == "advance")
                        )
                    pending.append((target, height + effect))
                if each.handler:
                    pending.append((each.handler.target, each.handler.depth + 1 + each.handler.pushes_place))
        return heights

    def _loop(self, header: int, region: set[int], before: set[int]) -> Loop:
        """`region` has what can lead to another trip. It grows until each way out has tidied the stack."""
        instructions, heights, first = self._code.instructions, self.heights, self._code.instructions[header]
        exits, end, is_closed = {}, None, True
        if first.name == "advance":
            end = first.args[-1]
            while heights[end] > heights[header] - first.args[0]:
                region.add(end)
                end += 1
            exits[end] = heights[end]

        def is_inner(handler: Handler) -> bool:
            return handler.target in region or (
                handler.target not in before and handler.depth >= heights[header]
            )

        pending = list(region)
        while pending:
            each = instructions[place := pending.pop()]
            is_closed &= each.name not in ("finish", "suspend", "delegate")
            is_closed &= each.name != "swap" or heights[place] - each.args[0] >= heights[header]
            inner = [each.handler.target] if each.handler and is_inner(each.handler) else []
            for target in {*_targets(place, each), *inner} - region:
                if heights[target] <= heights[header]:
                    exits[target] = heights[target]
                else:
                    region.add(target)
                    pending.append(target)
        handler = first.handler
        while handler is not None and handler.target in region:
            handler = instructions[handler.target].handler
        inside = [(place, instructions[place]) for place in region]
        stacked = {heights[place] - sum(each.args[1:]) for place, each in inside if each.name == "add_to"}
        assigned = frozenset(each.args[0] for _, each in inside if each.name in _WRITING)
        used = assigned.union(*(self._read(each) for _, each in inside))
        outer = tuple(sorted(place for place in stacked if place < heights[header]))
        return Loop(header, frozenset(region), exits, end, handler, used, assigned, outer, is_closed)

    def _read(self, each: Instruction) -> list[int]:
        names = self._code.variables
        if (
            each.name == "push" and type(each.args[0]) is str
        ):  # Such code as numexpr reads what a string names.
            return [
                names.index(word)
                for word in re.findall(r"\w+", each.args[0])
                if word in names and word != each.args[0]
            ]
        if each.name == "load_global" and each.args[0] == "super" and "__class__" in names:
            return [0, names.index("__class__")]
        return [each.args[0]] if each.name in _READING else []

    @functools.cached_property
    def live(self) -> list[int]:
        """Before each instruction, a bit for each variable whose value may still be read."""
        instructions = self._code.instructions
        reads = [sum({1 << number for number in self._read(each)}) for each in instructions]
        live, is_settled = list(reads), False
        while not is_settled:
            is_settled = True
            for place in reversed(range(len(instructions))):
                each, after = instructions[place], 0
                for target in self._next[place]:
                    after |= live[target]
                after = reads[place] | (after & ~(1 << each.args[0]) if each.name in _WRITING else after)
                is_settled &= after == live[place]
                live[place] = after
        return live

    @functools.cached_property
    def joins(self) -> frozenset[int]:
        """The places at which ways may meet, or leave a loop."""
        meetings = (place for place, previous in enumerate(self._previous) if previous != [place - 1])
        return frozenset(meetings).union(*(loop.exits for loop in self.loops.values()))

    @functools.cached_property
    def doomed(self) -> frozenset[int]:
        """The places from which the function can only go on to raise."""
        names = ("finish", "suspend", "delegate")
        ends = [place for place, each in enumerate(self._code.instructions) if each.name in names]
        return frozenset(self.heights.keys() - _reached([*ends, *self.loops], self._previous))


@functools.lru_cache(maxsize=1024)
def flow_of(code: types.CodeType) -> Flow:
    return Flow(bytecode.decoded(code))
