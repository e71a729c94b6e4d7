"""Handing the interpreter's values to foreign code, which gets real objects and never a stand-in.

A local object *escapes* when foreign code is given it. Steps then build it in each replay, and from there on
the interpreter treats it as an object from outside.
"""

from __future__ import annotations

import collections
import functools
import operator
import types
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from frit import _core
from frit._interop import numpy_calls
from frit._ops.mask_selection import Selection
from frit._recording import values
from frit._recording.layouts import Layout
from frit._recording.machine import Machine
from frit._recording.tape import Register
from frit._recording.values import (
    MISSING,
    Closure,
    Iteration,
    Raised,
    Ref,
    Source,
    Virtual,
)
from frit._routines.values import Native
from frit._routines.writer import Unsupported
from frit._tracing import trace
from frit._tracing.known_arrays import Formula, Known, Sized
from frit._tracing.tracers import Local, Role, Tracer

_MAPPINGS = (dict, collections.OrderedDict, collections.defaultdict)


def is_itself(value: Any) -> bool:
    return values.is_constant(value) or values.is_atom(value) or isinstance(value, BaseException)


def slots_of(kind: type) -> list[Any]:
    members = (
        member
        for base in kind.__mro__
        if not values.is_immutable_class(base)
        for member in vars(base).values()
    )
    return [member for member in members if isinstance(member, types.MemberDescriptorType)]


def _state_of(instance: Any) -> dict[Any, Any]:
    """The attributes of a local instance, by name or by slot."""
    state = dict(_core.namespace_of(instance)) if type(instance).__dictoffset__ else {}
    slots = ((slot, _core.get_item(instance, slot)) for slot in slots_of(type(instance)))
    return state | {slot: item for slot, item in slots if item is not MISSING}


def parts(value: Any) -> Iterable[Any]:
    """The values that a local one refers to."""
    kind = type(value)
    if kind is Ref:
        return () if value.meaning is values.NO_MEANING else (value.meaning,)
    if kind in (list, tuple):
        return value  # type: ignore[no-any-return]
    if kind in _MAPPINGS:
        return (*value.values(), getattr(value, "default_factory", None))
    if isinstance(value, Local):
        derivation = value._held.derivation
        return () if derivation is None else (derivation.args, derivation.kwargs)
    if kind is Selection:
        return value.parts()  # type: ignore[no-any-return]
    if kind is slice:
        return value.start, value.stop, value.step
    if kind is types.CellType:
        return (_core.get_item(value, None),)
    if kind is Closure:
        return value.cells, value.defaults, value.kwdefaults, value.annotations
    if isinstance(value, Virtual):
        return value.maker, value.args, value.kwargs
    if kind in (set, _core.Length, object) or is_itself(value) or isinstance(value, Native):
        return ()
    return (*(tuple.__iter__(value) if isinstance(value, tuple) else ()), *_state_of(value).values())


def reachable(m: Machine, roots: Iterable[Any]) -> dict[int, Any]:
    """The local objects and arrays that the roots lead to, by `id`."""
    found: dict[int, Any] = {}
    pending = list(roots)
    while pending:
        value = pending.pop()
        if id(value) not in found and id(value) not in m.escaped:
            found[id(value)] = value
            pending += m.returned[id(value)][1:] if id(value) in m.returned else parts(value)
    return found


def _is_under_way(value: Any) -> bool:
    return isinstance(value, Virtual) and (
        value.maker is None or (isinstance(value, Iteration) and value.is_started)
    )


def can_escape(m: Machine, roots: Iterable[Any]) -> bool:
    """No step can rebuild an iterator that has started."""
    return not any(map(_is_under_way, reachable(m, roots).values()))


def check_can_escape(m: Machine, roots: Iterable[Any]) -> None:
    """Until a launch, Python can make the real object."""
    if not m.tape.is_plain and m.tape.upcoming() is None and not can_escape(m, roots):
        m.give_up("an iterator that is in use goes to code that frit does not follow")


# The functions that build objects in a replay.


def _make_function(
    code: Any, namespace: Any, cells: Any, defaults: Any, kwdefaults: Any, annotations: Any
) -> Any:
    function = types.FunctionType(code, namespace, None, defaults, cells or None)
    function.__kwdefaults__ = kwdefaults
    if callable(annotations):
        function.__annotate__ = annotations  # type: ignore[attr-defined]
    elif annotations:
        function.__annotations__ = dict(zip(annotations[::2], annotations[1::2], strict=True))
    return function


def _fill_instance(keys: tuple[Any, ...], instance: Any, *items: Any) -> None:
    for key, item in zip(keys, items, strict=True):
        _core.set_item(_core.namespace_of(instance) if isinstance(key, str) else instance, key, item)


def _selected(dense: Any, mask: Any, axis: int) -> Any:
    return dense[(*[slice(None)] * axis, mask.reshape(-1))]


class _Resumed(collections.abc.Generator[Any, Any, Any]):
    """A real iterator over what is left of one that the interpreter has started. It needs a plain tape."""

    def __init__(self, m: Machine, iteration: Iteration) -> None:
        self._machine, self._items = m, iteration.items

    def _next(self, advance: Callable[[], Any]) -> Any:
        try:
            return self._machine.tape.value(real(self._machine, advance()))
        except StopIteration as stop:
            raise StopIteration(self._machine.tape.value(real(self._machine, stop.value))) from None
        except Raised as raised:
            error = raised.error
        raise error

    def send(self, value: Any) -> Any:
        return self._next(lambda: next(self._items) if value is None else self._items.send(Ref.fixed(value)))

    def throw(self, error: Any, /, *_rest: Any) -> Any:
        return self._next(lambda: self._items.throw(Raised(error() if isinstance(error, type) else error)))


class Builder:
    """Makes real objects. `copies` has the registers of the arrays that a function returns, by their `id`."""

    def __init__(self, m: Machine, copies: dict[int, list[Register]] | None = None) -> None:
        self._m, self._copies = m, copies or {}
        #: The containers whose items are being built, in case one of those leads back to them.
        self._open: set[int] = set()

    def _call(self, function: Any, *operands: Any) -> Register:
        return self._m.compute(function, *operands).register

    def _note(self, value: Any, register: Register) -> Register:
        self._m.escaped[id(value)] = (
            value,
            Ref(register, Source.CAPTURED, "", register.place if isinstance(register.place, int) else None),
        )
        return register

    def real(self, value: Any) -> Any:
        """A `Register` or a constant."""
        m, kind = self._m, type(value)
        if id(value) in m.escaped:
            return m.escaped[id(value)][1].register
        if kind is Ref:
            return self.real(value.meaning) if id(value.meaning) in self._copies else value.register
        if kind is _core.Length:
            return m.tape.measure(value)
        if isinstance(value, Native):
            raise Unsupported("a value that changes with the trip goes to code that frit does not follow")
        if isinstance(value, Local):
            return self._copies[id(value)].pop() if self._copies.get(id(value)) else self._array(value)
        if is_itself(value):
            return self._exception(value) if isinstance(value, BaseException) else value
        if kind in (tuple, slice):
            items = list(map(self.real, parts(value)))
            if not any(isinstance(item, Register) for item in items):
                return value
            register = self._note(value, self._call(_core.pack_tuple if kind is tuple else slice, *items))
            m.escaped[id(value)][1].meaning = value  # It cannot change, so the interpreter keeps its own.
            return register
        if kind is set:
            return self._note(value, self._call(set, tuple(value)))
        if kind is Selection:
            return self._note(value, self._call(_selected, *map(self.real, value.parts()), value.axis))
        if isinstance(value, Virtual):
            return self._virtual(value)
        if kind is Closure:
            return self._function(value)
        if kind is types.CellType:
            return self._filled_cell(value, self._note(value, self._call(types.CellType)))
        if id(value) in m.owners:
            self.real(m.owners[id(value)])
            return self.real(value)
        return self._container(value) if kind is list or kind in _MAPPINGS else self._instance(value)

    def _exception(self, error: BaseException) -> BaseException:
        m = self._m
        m.tape.is_fleeting = True
        if id(error) in m.returned:
            stop, value = m.returned.pop(id(error))
            stop.value = m.tape.value(self.real(value))
            stop.args = (stop.value,)
        return error

    def _container(self, value: Any) -> Register:
        kind = type(value)
        if id(value) in self._open or kind not in (list, dict):
            leading = [self.real(value.default_factory)] if kind is collections.defaultdict else []
            empty = self._note(value, self._call(kind, *leading))
            if id(value) in self._open:
                return empty
        self._open.add(id(value))
        items = (
            list(map(self.real, value))
            if kind is list
            else [x for key, item in value.items() for x in (key, self.real(item))]
        )
        self._open.remove(id(value))
        value.clear()
        filled = self._call(_core.pack_list if kind is list else _core.pack_dict, *items)
        if id(value) not in self._m.escaped:
            return self._note(value, filled)
        self._call(list.extend if kind is list else kind.update, self.real(value), filled)
        return self.real(value)  # type: ignore[no-any-return]

    def _instance(self, value: Any) -> Register:
        kind, state = type(value), _state_of(value)
        if isinstance(value, tuple):
            register = self._call(tuple.__new__, kind, self.real(tuple(tuple.__iter__(value))))
        else:
            register = self._call(
                kind if kind is types.SimpleNamespace else object.__new__,
                *[kind][: kind is not types.SimpleNamespace],
            )
        self._note(value, register)
        if kind.__dictoffset__ and id(namespace := _core.namespace_of(value)) in self._m.owners:
            self._note(namespace, self._call(_core.namespace_of, register))
        if state:
            self._call(_fill_instance, tuple(state), register, *map(self.real, state.values()))
        return register

    def _filled_cell(self, cell: types.CellType, register: Register) -> Register:
        if (contents := _core.get_item(cell, None)) is not MISSING:
            self._call(_core.set_item, register, None, self.real(contents))
            del cell.cell_contents
        return register

    def _function(self, value: Closure) -> Register:
        # A cell may hold the function itself, so the cells are filled last.
        new = [
            cell for cell in value.cells if type(cell) is types.CellType and id(cell) not in self._m.escaped
        ]
        registers = [self._note(cell, self._call(types.CellType)) for cell in new]
        fields = (value.code, value.globals, value.cells, value.defaults, value.kwdefaults, value.annotations)
        function = self._note(value, self._call(_make_function, *map(self.real, fields)))
        for cell, register in zip(new, registers, strict=True):
            self._filled_cell(cell, register)
        return function

    def _virtual(self, value: Virtual) -> Register:
        m = self._m
        if _is_under_way(value):
            check_can_escape(m, [value])
            m.suspended = {key: each for key, each in m.suspended.items() if each[0]() is not value}
            return self._note(value, Register((_Resumed(m, value),)))  # type: ignore[arg-type]
        operands = map(self.real, (value.maker, *value.args, *value.kwargs.values()))
        return self._note(
            value, m.compute(operator.call, *operands, keywords=tuple(value.kwargs) or None).register
        )

    def _array(self, x: Any) -> Register:
        if isinstance(x, Known):
            if self._m.tape.is_plain:
                return Register((x.sample,))
            self._give_memory(x)
        held = x._held
        if held.real is None and held.derivation is None:
            held.real = x._window.storage.home
            assert held.real is not None, "an array was not launched"
        elif held.real is None:
            function, args, kwargs, index = held.derivation
            operands = map(self._copied, (*args, *kwargs.values()))
            view = self._m.compute(function, *operands, keywords=tuple(kwargs) or None).register
            held.real = view if index is None else self._call(operator.getitem, view, index)
        held.real.is_shared = True
        if held.is_float:
            return self._call(float, held.real)
        return held.real  # type: ignore[no-any-return]

    def _copied(self, value: Any) -> Any:
        """An operand of a derivation, whose lists several views may share."""
        return self.real(list(value) if type(value) is list else value)

    def _new_memory(self, x: Known) -> Register:
        formula, data = x._making.formula, x._data
        if formula is not None and formula.size == 1:  # Such as `np.zeros(n)`.
            return made_again(self._m, formula)  # type: ignore[no-any-return]
        if data.flags.c_contiguous and not data.view(f"u{data.itemsize}").any():
            return self._call(np.zeros, data.shape, data.dtype)
        return self._call(np.copy, data)

    def _give_memory(self, known: Known) -> None:
        """Makes the arrays that share a known one's memory into tracers, over a new copy in each replay."""
        m, family = self._m, known.family()
        if type(family[0]) is Sized:
            for member, register in [(member, made_again(m, member)) for member in family]:
                m.segment.layout_of(register, like=member._making.shape)
                member._held.real = register
                member.become(m.segment.over(register, "", Role.TEMPORARY))
                member._window.storage.home = register if member is family[0] else None
            return
        for member in family:
            data = member._data
            if member._held.derivation is None:
                member._held.real = self._new_memory(member)
            register = member._held.real or Register(0)
            register.layout = Layout(np.ndarray, data.dtype, data.shape, strides=data.strides)
            member.become(self._m.segment.over(register, "", Role.TEMPORARY))
            member._window.storage.home = member._held.real


def real(m: Machine, value: Any, copies: dict[int, list[Register]] | None = None) -> Any:
    """A `Register` or a constant for the value. The arrays in it must have been launched."""
    return Builder(m, copies).real(value)


def quietly(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    with np.errstate(all="ignore"):
        return function(*args, **kwargs)


def made_again(m: Machine, value: Any) -> Any:
    """A `Register` or a constant for an operand of NumPy's work on lengths. No array in it escapes."""

    def call(function: Any, args: Any, kwargs: dict[str, Any]) -> Register:
        operands = [made_again(m, x) for x in (*args, *kwargs.values())]
        quiet = functools.partial(quietly, numpy_calls.DEFINED.get(function, function))
        return m.compute(quiet, *operands, keywords=tuple(kwargs) or None).register

    kind = type(value)
    if kind is Formula:
        return call(value.function, value.args, value.kwargs)
    if kind is Known:
        return value._data.copy(order="K")
    if kind is Sized and (derivation := value._held.derivation) is not None:
        view = call(*derivation[:3])
        return (
            view if derivation.item is None else m.compute(operator.getitem, view, derivation.item).register
        )
    if kind is Sized:
        value._held.real = value._held.real or made_again(m, value._making.formula)
        return value._held.real
    if kind in (list, tuple, slice):
        items = [made_again(m, item) for item in parts(value)]
        make = _core.pack_list if kind is list else _core.pack_tuple if kind is tuple else slice
        return (
            m.compute(make, *items).register if any(isinstance(x, Register) for x in items) else make(*items)
        )
    return m.tape.measure(value) if kind is _core.Length else value


def is_stale(m: Machine, x: Tracer) -> bool:
    """Whether this is a view that an earlier graph computed, and that has no memory of its own."""
    storage = x._window.storage
    return storage.graph is not m.segment.graph and storage.home is None


def refresh(m: Machine, x: Tracer) -> None:
    """Bases a stale view on the real one."""
    register = real(m, x)
    if m.segment.layout_of(register, like=x.shape) is None or register.layout[1:3] != (x.dtype, x.shape):
        raise trace.Untraceable("the shape or dtype of an array changes in place")
    x._window = m.segment.over(register, "", x._role)._window
