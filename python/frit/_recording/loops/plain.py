"""Runs one loop of a function in CPython itself.

The code is the function's own, behind a few instructions that set its variables and jump to the loop. Each
way out of the loop is overwritten with an instruction that raises, and the variables are then read from the
traceback.
"""

from __future__ import annotations

import dis
import inspect
import types
from collections.abc import Iterator, Sequence
from typing import Any

from frit import _frames
from frit._recording import bytecode
from frit._recording.flow import Flow, Loop
from frit._recording.values import MISSING

#: In place of an exit: the loop has raised the exception that comes last among the results.
RAISED = -1
_DROPPED_FLAGS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR
#: No global has this name, so deleting it raises.
_NO_NAME = "the end of the loop"


def _unit(name: str, arg: int = 0) -> bytes:
    caches: Any = dis._inline_cache_entries  # type: ignore[attr-defined]
    count = caches[dis.opmap[name]] if isinstance(caches, list) else caches.get(name, 0)
    prefixes = (bytes([dis.EXTENDED_ARG, arg >> shift & 255]) for shift in (24, 16, 8) if arg >> shift)
    return b"".join(prefixes) + bytes([dis.opmap[name], arg & 255]) + bytes(2 * count)


def _entry(*numbers: int) -> bytes:
    """One of an exception table: groups of 6 bits, highest first, in which bit 6 says that more follow."""
    encoded = bytearray(
        number >> shift & 63 | 64 * (shift > 0)
        for number in numbers
        for shift in (24, 18, 12, 6, 0)
        if number >> shift or not shift
    )
    encoded[0] |= 128
    return bytes(encoded)


def can_run(code: types.CodeType, loop: Loop) -> bool:
    """The state arrives as an argument, and the extra name has to be one of the first 256."""
    has_room = bool(code.co_varnames) or not (code.co_cellvars or code.co_freevars)
    return loop.is_closed and has_room and len(code.co_names) < 256


class PlainLoop:
    def __init__(
        self, code: types.CodeType, namespace: dict[str, Any], flow: Flow, loop: Loop, slots: Sequence[int]
    ) -> None:
        """`slots` are the variables that it is given."""
        self._code, self._namespace, self._loop, self._slots = code, namespace, loop, slots
        self._height, self._decoded = flow.heights[loop.header], bytecode.decoded(code)
        self._exits = {self._decoded.offsets[place]: place for place in loop.exits}
        self._results = [self._decoded.variables[slot] for slot in slots if slot in loop.assigned]
        #: By the variables that are bound.
        self._functions: dict[tuple[int, ...], types.FunctionType] = {}

    def _handlers(self, shift: int) -> Iterator[bytes]:
        inner = {self._decoded.offsets[place] for place in self._loop.region}
        for entry in dis.Bytecode(self._code).exception_entries:  # type: ignore[attr-defined]
            cuts = sorted(offset for offset in self._exits if entry.start <= offset < entry.end)
            for start, end in zip([entry.start, *(cut + 2 for cut in cuts)], [*cuts, entry.end], strict=True):
                if entry.target in inner and start < end:
                    yield _entry(
                        (start + shift) // 2,
                        (end - start) // 2,
                        (entry.target + shift) // 2,
                        entry.depth << 1 | entry.lasti,
                    )

    def _function(self, bound: tuple[int, ...]) -> types.FunctionType:
        code, header = self._code, self._decoded.instructions[self._loop.header]
        unpacked = self._height - (header.args[0] - 1 if header.name == "advance" else 0)
        start = _unit("COPY_FREE_VARS", len(code.co_freevars)) * bool(code.co_freevars) + _unit("RESUME")
        start += _unit("LOAD_FAST") + _unit("DELETE_FAST") + _unit("UNPACK_SEQUENCE", len(bound) + unpacked)
        start += b"".join(_unit("STORE_FAST", slot) for slot in bound) + _unit("PUSH_NULL") * (
            self._height - unpacked
        )
        start += _unit("JUMP_FORWARD", self._decoded.offsets[self._loop.header] // 2)
        body = bytearray(code.co_code)
        for offset in self._exits:
            body[offset : offset + 2] = _unit("DELETE_GLOBAL", len(code.co_names))
        changed = code.replace(
            co_argcount=1,
            co_posonlyargcount=0,
            co_kwonlyargcount=0,
            co_varnames=code.co_varnames or ("state",),
            co_nlocals=code.co_nlocals or 1,
            co_flags=code.co_flags & ~_DROPPED_FLAGS,
            co_stacksize=code.co_stacksize + len(bound) + 1,
            co_names=(*code.co_names, _NO_NAME),
            co_code=start + body,
            co_linetable=_frames.table_on_one_line(len(start) // 2) + code.co_linetable,
            co_exceptiontable=b"".join(self._handlers(len(start))),
        )
        return types.FunctionType(
            changed, self._namespace, None, None, tuple(types.CellType() for _ in code.co_freevars)
        )

    def __call__(self, catches: bool, iterator: Any, *state: Any) -> tuple[Any, ...]:
        """The exit that was taken, and then each variable that the loop sets.

        `state` has the variables, with `MISSING` for an unbound one, and then the containers on the stack.
        """
        given = {slot: x for slot, x in zip(self._slots, state, strict=False) if x is not MISSING}
        bound, header = tuple(given), self._decoded.instructions[self._loop.header]
        function = self._functions.get(bound) or self._functions.setdefault(bound, self._function(bound))
        stack: list[Any] = [None] * self._height
        for place, container in zip(self._loop.stacked, state[len(self._slots) :], strict=True):
            stack[place] = container
        if header.name == "advance":
            stack[-header.args[0] :] = [iterator]
        try:
            function((*given.values(), *reversed(stack)))
        except BaseException as error:
            trail = error.__traceback__ and error.__traceback__.tb_next
            if trail is None:
                raise
            offset = trail.tb_lasti - len(function.__code__.co_code) + len(self._code.co_code)
            place = (
                self._exits.get(offset, RAISED) if type(error) is NameError and not trail.tb_next else RAISED
            )
            if place == RAISED and not catches:
                raise
            variables = trail.tb_frame.f_locals
            results = [variables.get(name, MISSING) for name in self._results]
            return place, *results, *[error.with_traceback(trail)][: place == RAISED]
        raise AssertionError("the loop has no end")
