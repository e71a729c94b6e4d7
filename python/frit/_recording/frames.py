"""One running Python function. Its methods are the instructions that `bytecode` gives."""

from __future__ import annotations

import importlib.util
import operator
import sys
import types
from collections.abc import Generator, Hashable, Iterable
from typing import Any

from frit import _frames
from frit._recording import attributes, containers, data, iteration, values
from frit._recording.bytecode import NULL, Code
from frit._recording.flow import Loop, flow_of
from frit._recording.machine import Machine
from frit._recording.values import MISSING, Closure, Raised, Ref
from frit._tracing.trace import Untraceable

#: What `run` yields when a generator's function has been called, before any of its own values.
STARTED = object()
_MATCHES_ITSELF = 1 << 22
#: After so many instructions without array work, outside objects are read again, or recording ends.
_PATIENCE, _MOST_IDLE = 1 << 14, 1 << 23
#: These instructions are handled by `run` itself, since they yield or return.
_LEAVING = frozenset({"finish", "become_generator", "suspend", "delegate"})


class Frame:
    def __init__(self, m: Machine, function: Closure, code: Code, arguments: list[Any]) -> None:
        self._m, self.function, self.code = m, function, code
        self.locals = arguments + [NULL] * (len(code.variables) - len(arguments))
        self.stack: list[Any] = []
        self.next = 0
        self.now = code.instructions[0]
        self.cells: set[int] = set()
        self.flow = flow_of(function.code)
        #: The place of the latest instruction.
        self.previous = -1
        #: For each loop that is being followed, by its header, what `loops.rolling` knows of this run of it.
        self.visits: dict[int, Any] = {}
        #: If the frame only runs one trip of a loop, that loop.
        self.trip: Loop | None = None

    @property
    def line(self) -> int:
        return self.now.line

    @property
    def site(self) -> Hashable:
        return id(self.function.code), self.next

    @property
    def catches(self) -> bool:
        """Whether an exception here would run an `except`, a `finally` or an `__exit__`."""
        handler = self.now.handler
        while handler is not None and not handler.is_users:
            handler = self.code.instructions[handler.target].handler
        return handler is not None

    def variables(self) -> dict[str, Any]:
        found = (self._m.load(x, None) if i in self.cells else x for i, x in enumerate(self.locals))
        pairs = zip(self.code.variables, found, strict=True)
        return {name: x for name, x in pairs if x is not NULL and x is not MISSING and name.isidentifier()}

    def iterator_of(self, loop: Loop) -> Any:
        """None for a `while`."""
        header = self.code.instructions[loop.header]
        return self.stack[-header.args[0]] if header.name == "advance" else None

    def live_values(self, place: int, slots: Iterable[int]) -> list[Any]:
        """The variables, with `MISSING` for one that is unbound or is not read from the place on."""
        live = self.flow.live[place]
        return [
            MISSING if self.locals[slot] is NULL or not live >> slot & 1 else self.locals[slot]
            for slot in slots
        ]

    def fetch(self) -> tuple[str, tuple[Any, ...]]:
        """Moves past the next instruction, and gives its name and its arguments."""
        self.now = instruction = self.code.instructions[self.next]
        self.previous, self.next = self.next, self.next + 1
        self._m.idle += 1
        return instruction[:2]

    def _is_at_end_of_trip(self) -> bool:
        trip = self.trip
        return (
            trip is not None and self.previous >= 0 and (self.next == trip.header or self.next in trip.exits)
        )

    def _rolls(self, loop: Loop) -> bool:
        """Whether the loop has run as a whole. What that raises goes to the handler around it."""
        self.now = self.code.instructions[loop.header]._replace(handler=loop.handler)
        if self.trip is not None and loop.handler is not None and loop.handler.target not in self.trip.region:
            self.now = self.now._replace(handler=None)
        if loop is self.trip or not self._m.at_loop(self, loop):
            return False
        self.previous = loop.header
        self.visits.pop(loop.header, None)
        return True

    def run(self) -> Generator[Any, Any, Any]:
        """Runs to the next `yield` or to the end. The caller keeps `Machine.frames` up to date."""
        m, loops = self._m, self.flow.loops
        while not self._is_at_end_of_trip():
            try:
                if self.next in loops and self._rolls(loops[self.next]):
                    continue
                name, args = self.fetch()
                if m.suspended or not m.idle % _PATIENCE:
                    self._look_around()
                if name not in _LEAVING:
                    getattr(self, name)(*args)
                elif name == "finish":
                    return self.stack.pop()
                elif name == "delegate":
                    yield from self._delegate(*args)
                else:
                    self.stack.append((yield STARTED if name == "become_generator" else self.stack.pop()))
                continue
            except Untraceable as reason:
                m.give_up(str(reason))
            except Raised as raised:
                error = raised.error
            except (KeyboardInterrupt, MemoryError) as interrupt:
                if not m.tape.is_plain:
                    m.was_in_try |= self.catches
                    raise
                error = interrupt
            if self.now.name != "reraise":
                _frames.add_to_traceback(error, self.function.code, self.line, m.pin(self.function.globals))
                if error.__context__ in (None, m.ambient) and error is not (m.handled or m.ambient):
                    error.__context__ = m.handled or m.ambient
            if (handler := self.now.handler) is None:
                raise Raised(error)
            self.stack[handler.depth :] = [0, error] if handler.pushes_place else [error]
            self.next = handler.target
        return None

    def _look_around(self) -> None:
        m = self._m
        iteration.close_all_dropped(m)
        if not m.idle % _PATIENCE and not m.tape.is_plain:
            m.memory.forget_reads()  # The loop may be waiting for another thread.
            if m.idle >= _MOST_IDLE:
                m.give_up(f"it runs more than {_MOST_IDLE} instructions in a row without array work")

    def _pop(self, count: int) -> list[Any]:
        start = len(self.stack) - count
        taken = self.stack[start:]
        del self.stack[start:]
        return taken

    # The stack.

    def push(self, value: Any) -> None:
        self.stack.append(value)

    def drop(self, count: int) -> None:
        self._pop(count)

    def copy(self, depth: int) -> None:
        self.stack.append(self.stack[-depth])

    def swap(self, depth: int) -> None:
        self.stack[-1], self.stack[-depth] = self.stack[-depth], self.stack[-1]

    # Variables.

    def _unbound(self, number: int) -> Raised:
        name = self.code.variables[number]
        if number >= len(self.locals) - len(self.function.cells):
            return Raised(
                NameError(f"cannot access free variable {name!r} where it is not associated with a value")
            )
        return Raised(
            UnboundLocalError(
                f"cannot access local variable {name!r} where it is not associated with a value"
            )
        )

    def load(self, number: int) -> None:
        if self.locals[number] is NULL:
            raise self._unbound(number)
        self.stack.append(self.locals[number])

    def store(self, number: int) -> None:
        self.locals[number] = self.stack.pop()

    def take(self, number: int) -> None:
        self.stack.append(self.locals[number])
        self.locals[number] = NULL
        self.cells.discard(number)

    def delete(self, number: int) -> None:
        self.load(number)
        self.stack.pop()
        self.locals[number] = NULL

    def make_cell(self, number: int) -> None:
        value = self.locals[number]
        self.locals[number] = types.CellType() if value is NULL else types.CellType(value)
        self.cells.add(number)

    def copy_closure(self, count: int) -> None:
        self.locals[-count:] = self.function.cells
        self.cells.update(range(len(self.locals) - count, len(self.locals)))

    def load_cell(self, number: int) -> None:
        if (value := self._m.load(self.locals[number], None, self.code.variables[number])) is MISSING:
            raise self._unbound(number)
        self.stack.append(value)

    def store_cell(self, number: int) -> None:
        self._m.store(self.locals[number], None, self.stack.pop())

    def load_global(self, name: str) -> None:
        for holder in (self.function.globals, self.function.builtins):
            if (value := self._m.load(holder, name, name)) is not MISSING:
                self.stack.append(value)
                return
        raise Raised(NameError(f"name {name!r} is not defined", name=name))

    def store_global(self, name: str) -> None:
        self._m.store(self.function.globals, name, self.stack.pop())

    def import_module(self, name: str) -> None:
        m, (level, wanted) = self._m, self._pop(2)
        modules = Ref.fixed(sys.modules)
        if (
            level
            and isinstance(package := m.see(m.load(self.function.globals, "__package__")), str)
            and package
        ):
            name, level = data.fold(m, importlib.util.resolve_name, ("." * level + name, package), {}), 0
        module = MISSING if level else m.see(m.load(modules, name))
        is_loaded = type(module) is types.ModuleType and all(
            m.load(Ref.fixed(vars(module)), each) is not MISSING for each in wanted or ()
        )
        if not is_loaded:
            module = m.apply(__import__, name, self.function.globals, None, wanted, level)
        elif not wanted:
            module = m.load(modules, name.partition(".")[0])
        self.stack.append(module)

    def import_name(self, name: str) -> None:
        value = self._m.apply(getattr, self.stack.pop(), name, MISSING)
        if self._m.see(value) is MISSING:
            raise Raised(ImportError(f"cannot import name {name!r}", name=name))
        self.stack.append(value)

    # Containers.

    def build(self, kind: type, count: int) -> None:
        items = self._pop(count)
        if kind is slice:
            self.stack.append(slice(*items))
        elif kind in (list, tuple):
            self.stack.append(kind(items))
        else:
            self.stack.append(
                self._m.apply(
                    kind, list(zip(items[::2], items[1::2], strict=True)) if kind is dict else items
                )
            )

    def build_keyed(self, count: int) -> None:
        *items, keys = self._pop(count + 1)
        self.stack.append(dict(zip(keys, items, strict=True)))

    def add_to(self, method: Any, count: int, depth: int) -> None:
        items = self._pop(count)
        self._m.apply(method, self.stack[-depth], *items)

    def merge_keywords(self, depth: int) -> None:
        m, source = self._m, self.stack.pop()
        for key, value in containers.entries(m, source):
            if m.truth(m.apply(operator.contains, self.stack[-depth], key)):
                raise Raised(TypeError(f"got multiple values for keyword argument {m.pin(key)!r}"))
            m.apply(operator.setitem, self.stack[-depth], key, value)

    def unpack(self, count: int) -> None:
        self.stack += reversed(iteration.unpacked(self._m, self.stack.pop(), count))

    def unpack_rest(self, before: int, after: int) -> None:
        items = iteration.to_list(self._m, self.stack.pop())
        if (end := len(items) - after) < before:
            raise Raised(
                ValueError(
                    f"not enough values to unpack (expected at least {before + after}, got {len(items)})"
                )
            )
        self.stack += reversed([*items[:before], items[before:end], *items[end:]])

    def join(self, count: int) -> None:
        self.stack.append(self._m.apply(str.join, "", self._pop(count)))

    def has_type_flag(self, flag: int) -> None:
        self.stack.append(bool(self._m.type_of(self.stack[-1]).__flags__ & flag))

    def match_keys(self) -> None:
        m, (subject, keys) = self._m, self.stack[-2:]
        found = []
        absent = Ref.fixed(object())
        for key in iteration.to_list(m, keys):
            found.append(m.apply(m.apply(getattr, subject, "get"), key, absent))
            if m.truth(m.apply(operator.is_, found[-1], absent)):
                self.stack.append(None)
                return
        self.stack.append(tuple(found))

    def match_class(self, count: int) -> None:
        m, (subject, kind, names) = self._m, self._pop(3)
        found: list[Any] | None = [] if m.truth(m.apply(isinstance, subject, kind)) else None
        if found is not None and count:
            given = iteration.to_list(m, m.apply(getattr, kind, "__match_args__", ()))
            if count == 1 and not given and m.pin(kind).__flags__ & _MATCHES_ITSELF:
                found = [subject]
            elif count > len(given):
                raise Raised(
                    TypeError(f"{m.pin(kind).__name__}() accepts {len(given)} sub-patterns, not {count}")
                )
            names = (*given[:count], *names)
        absent = Ref.fixed(object())
        for name in names:
            if found is not None:
                found.append(m.apply(getattr, subject, name, absent))
                found = None if m.truth(m.apply(operator.is_, found[-1], absent)) else found
        self.stack.append(None if found is None else tuple(found))

    # Calls.

    def apply(self, function: Any, count: int) -> None:
        self.stack.append(self._m.call(function, tuple(self._pop(count))))

    def assign(self, function: Any) -> None:
        value, owner, key = self._pop(3)
        self._m.apply(function, owner, key, value)

    def special(self, name: str) -> None:
        owner = self.stack.pop()
        if (method := attributes.special(self._m, owner, name)) is MISSING:
            raise Raised(
                TypeError(
                    f"{self._m.type_of(owner).__name__!r} object does not support "
                    "the context manager protocol"
                )
            )
        self.stack.append(method)

    def call(self, count: int, keywords: tuple[str, ...] | None) -> None:
        keywords = self.stack.pop() if keywords is None else keywords
        function, *args = (value for value in self._pop(count + 2) if value is not NULL)
        named = len(args) - len(keywords)
        if not args and self._m.see(function) is super and "__class__" in self.code.variables:
            variables = self.variables()
            args, named = [variables["__class__"], variables[self.code.variables[0]]], 2
        self.stack.append(
            self._m.call(function, tuple(args[:named]), dict(zip(keywords, args[named:], strict=True)))
        )

    def call_unpacked(self) -> None:
        m, (first, second, positional, named) = self._m, self._pop(4)
        args = tuple(iteration.to_list(m, positional))
        kwargs = (
            {} if named is NULL else {m.pin(m.see(key)): value for key, value in containers.entries(m, named)}
        )
        if not all(type(key) is str for key in kwargs):
            raise Raised(TypeError("keywords must be strings"))
        self.stack.append(m.call(second if first is NULL else first, args, kwargs))

    def make_function(self) -> None:
        self.stack.append(Closure(self.stack.pop(), self.function.globals, self.function.builtins))

    def set_part(self, part: str) -> None:
        value, function = self._pop(2)
        setattr(function, part, value)
        self.stack.append(function)

    # Jumps.

    def jump(self, target: int) -> None:
        self.next = target

    def jump_if(self, truth: bool, target: int) -> None:
        if self._m.truth(self.stack.pop()) is truth:
            self.next = target

    def _end_iterator(self, value: Any, pops: bool, target: int) -> None:
        if pops:
            self.stack.pop()
        if value is not NULL or not pops:
            self.stack.append(value)
        self.next = target

    def advance(self, depth: int, pops: bool, target: int) -> None:
        if (item := iteration.advance(self._m, self.stack[-depth])) is MISSING:
            self._end_iterator(NULL, pops, target)
        else:
            self.stack.append(item)

    def _delegate(self, depth: int, pops: bool, target: int) -> Generator[Any, Any, None]:
        """All of a `yield from`."""
        sent, error = self.stack.pop(), None
        iterator = self.stack[-depth]
        while True:
            if error is not None and self._m.type_of(iterator) is not types.GeneratorType:
                raise Raised(error)
            try:
                item = iteration.send(self._m, iterator, sent, error)
            except Raised as raised:
                if not isinstance(raised.error, StopIteration):
                    raise
                stop = raised.error
                value = (
                    self._m.returned.pop(id(stop))[1]
                    if id(stop) in self._m.returned
                    else values.adopted(stop.value)
                )
                self._end_iterator(value, pops, target)
                return
            try:
                sent, error = (yield item), None
            except Raised as raised:
                sent, error = None, raised.error

    # Exceptions. Those that the interpreter holds are real ones.

    def exception(self, value: Any) -> Any:
        m = self._m
        value = m.see(value)
        if isinstance(value, type) and issubclass(value, BaseException):
            value = m.see(m.apply(value))
        if value is not None and not issubclass(m.type_of(value), BaseException):
            raise Raised(TypeError("exceptions must derive from BaseException"))
        m.tape.is_fleeting |= type(value) is Ref
        return m.pin(value)

    def throw(self, count: int) -> None:
        if not count:
            if self._m.handled is None and not self._m.tape.is_plain:
                self._m.give_up("it raises its caller's exception again")
            raise Raised(self._m.handled or RuntimeError("No active exception to reraise"))
        error, *cause = map(self.exception, self._pop(count))
        if error is None:
            raise Raised(TypeError("exceptions must derive from BaseException"))
        if cause:
            error.__cause__ = cause[0]
        raise Raised(error)

    def reraise(self) -> None:
        raise Raised(self.stack.pop())

    def enter_handler(self) -> None:
        self.stack.insert(-1, self._m.handled)
        self._m.handled = self.stack[-1]

    def leave_handler(self) -> None:
        self._m.handled = self.stack.pop()

    def match_exception(self) -> None:
        classes = self.stack.pop()
        self.stack.append(self._m.truth(self._m.apply(issubclass, type(self.stack[-1]), classes)))

    def call_exit(self, depth: int) -> None:
        error = self.stack[-1]
        self.stack.append(
            self._m.apply(self.stack[-depth], type(error), error, Ref.fixed(error.__traceback__))
        )
