"""The methods of lists, tuples, dicts and sets, local or from outside."""

from __future__ import annotations

import collections
import operator
import types
from collections.abc import Callable
from typing import Any

from frit import _core
from frit._recording import data, foreign, iteration, values
from frit._recording.machine import Machine, model
from frit._recording.values import MISSING, Opaque, Raised, Ref, Source, Virtual

_Ordered = collections.OrderedDict


def _seen(m: Machine, container: Any, *kinds: type) -> Any:
    container = m.see(container)
    if not issubclass(m.type_of(container), kinds) or isinstance(container, Virtual):
        raise Opaque
    return container


def _local(m: Machine, container: Any, *kinds: type) -> Any:
    if type(container := _seen(m, container, *kinds)) is Ref:
        raise Opaque
    return container


def _path(container: Any, key: Any) -> str:
    return f"{container.path}[{key!r}]" if type(container) is Ref and type(key) in (int, str) else ""


def _changing_item(m: Machine, container: Any, key: Any) -> Any:
    """The item at a key that changes between calls, if it can be read without pinning the key."""
    is_object = type(key) is Ref and all(
        m.lookup(key.kind, name) is getattr(object, name) for name in ("__hash__", "__eq__")
    )
    if type(container) is not Ref or not (m.is_number(key) or is_object) or m.memory.changes(container):
        return None
    register = m.compute(_core.get_item, container.register, key.register).register
    source = Source.ARGUMENT if container.source is Source.ARGUMENT else Source.CAPTURED
    item = Ref(register, source, f"{container.path}[{key.path}]", (container.place, key.place))
    return MISSING if m.see(item) is MISSING else item


# Lists and tuples.


@model(list.__len__, tuple.__len__)
def _length(m: Machine, sequence: Any) -> Any:
    sequence = _seen(m, sequence, list, tuple)
    base: Any = list if issubclass(m.type_of(sequence), list) else tuple
    if type(sequence) is not Ref:
        return base.__len__(sequence)
    length = m.memory.read(
        len if sequence.kind is base else base.__len__, sequence, path=f"len({sequence.path})"
    )
    changes = m.memory.changes(sequence) if base is list else None
    return m.apply(operator.add, length, len(changes.appended)) if changes else length


@model(list.__getitem__, tuple.__getitem__)
def _sequence_item(m: Machine, sequence: Any, index: Any) -> Any:
    sequence, index = _seen(m, sequence, list, tuple), m.see(index)
    base: Any = list if issubclass(m.type_of(sequence), list) else tuple
    item = _changing_item(m, sequence, index) if m.type_of(index) is int else None
    if type(index) is slice:
        bounds = (index.start, index.stop, index.step)
        index = slice(*(None if m.see(bound) is None else m.index(bound) for bound in bounds))
    elif item is None:
        index = m.index(index)
    sequence = m.see(sequence)
    if type(sequence) is not Ref:
        return data.fold(m, base.__getitem__, (sequence, index), {})
    if type(index) is slice:
        places = data.fold(m, operator.getitem, (range(m.index(_length(m, sequence))), index), {})
        return base(_sequence_item(m, sequence, place) for place in places)
    if item is None:
        changes = m.memory.changes(sequence) if base is list else None
        if changes and -len(changes.appended) <= index < 0:
            return changes.appended[index]
        if changes and (index < 0 or changes.appended):
            foreign.flush(m)
        item = m.load(sequence, index, _path(sequence, index))
    if item is MISSING:
        raise Raised(IndexError(f"{base.__name__} index out of range"))
    return item


@model(list.__setitem__)
def _set_list_item(m: Machine, sequence: Any, index: Any, value: Any) -> None:
    sequence, index = _seen(m, sequence, list), m.see(index)
    if type(sequence) is not Ref:
        index = data.constant(m, index)
        value = iteration.to_list(m, value) if type(index) is slice else value
        if m.see(sequence) is sequence:
            data.fold(m, list.__setitem__, (sequence, index, value), {})
        else:
            m.apply(operator.setitem, sequence, index, value)
    elif type(index) is int and index >= 0 and m.load(sequence, index, _path(sequence, index)) is not MISSING:
        m.store(sequence, index, value)
    else:
        raise Opaque


@model(list.append)
def _append(m: Machine, sequence: Any, value: Any) -> None:
    m.store(_seen(m, sequence, list), MISSING, value)


@model(list.extend)
def _extend(m: Machine, sequence: Any, items: Any) -> None:
    _seen(m, sequence, list)
    for item in (
        iteration.to_list(m, items) if m.type_of(items) in (list, tuple) else iteration.each(m, items)
    ):
        m.store(sequence, MISSING, item)


@model(list.__iadd__)
def _extended(m: Machine, sequence: Any, items: Any) -> Any:
    _extend(m, sequence, items)
    return sequence


@model(list.copy)
def _copy(m: Machine, sequence: Any) -> Any:
    return data.items_of(m, _seen(m, sequence, list))


@model(list.insert)
def _insert(m: Machine, sequence: Any, index: Any, value: Any) -> None:
    index = m.index(index)
    _local(m, sequence, list).insert(index, value)


def _on_local(function: Any, kind: type, convert: Callable[[Machine, Any], Any]) -> None:
    """Models a method that only a local container takes. `convert` is for its first argument."""

    @model(function)
    def ours(m: Machine, container: Any, *args: Any) -> Any:
        args = (*(convert(m, first) for first in args[:1]), *args[1:])
        return data.fold(m, function, (_local(m, container, kind), *args), {})


_function: Any
for _function in (list.pop, list.reverse, list.clear, list.__delitem__):
    _on_local(_function, list, data.constant)
for _function in (dict.pop, dict.popitem, dict.clear, dict.__delitem__):
    _on_local(_function, dict, Machine.key)
for _function in (set.add, set.discard, set.remove, set.pop):
    _on_local(_function, set, Machine.key)


@model(set.update)
def _add_members(m: Machine, members: Any, *iterables: Any) -> None:
    _local(m, members, set)
    for iterable in iterables:
        for item in iteration.each(m, iterable):
            m.apply(set.add, members, item)


@model(list.sort)
def _sort(m: Machine, sequence: Any, /, *, key: Any = None, reverse: Any = False) -> None:
    _local(m, sequence, list)
    m.apply(
        operator.setitem, sequence, slice(None), m.call(sorted, (sequence,), {"key": key, "reverse": reverse})
    )


@model(list.remove)
def _remove(m: Machine, sequence: Any, value: Any) -> None:
    _local(m, sequence, list)
    m.apply(operator.delitem, sequence, m.apply(list.index, sequence, value))


@model(list.__contains__, tuple.__contains__)
def _has_item(m: Machine, sequence: Any, value: Any) -> bool:
    items = data.items_of(m, _seen(m, sequence, list, tuple))
    return any(
        m.truth(m.apply(operator.is_, item, value)) or m.truth(m.apply(operator.eq, item, value))
        for item in items
    )


# Dicts and sets.


def _ordered_keys(mapping: Any) -> tuple[Any, ...]:
    return tuple(_Ordered.__iter__(mapping))


def keys_of(m: Machine, mapping: Any) -> list[Any]:
    mapping = _seen(m, mapping, dict)
    if type(mapping) is not Ref:
        return list(mapping)
    reader = _ordered_keys if issubclass(mapping.kind, _Ordered) else _core.keys_of
    keys = m.pin(m.memory.read(reader, mapping, path=f"{mapping.path}.keys()"))
    if not all(map(_is_key, keys)):
        raise Opaque
    changes = m.memory.changes(mapping)
    return list(dict.fromkeys((*keys, *changes.items))) if changes else list(keys)


def _is_key(real: Any) -> bool:
    return all(map(_is_key, real)) if type(real) is tuple else data.is_inert(real) or values.is_atom(real)


def _entry(m: Machine, mapping: Any, key: Any) -> Any:
    mapping = _seen(m, mapping, dict)
    if (item := _changing_item(m, mapping, m.see(key))) is not None:
        return item
    key = m.key(key)
    return m.load(mapping, key, _path(mapping, key))


@model(dict.__getitem__)
def _dict_item(m: Machine, mapping: Any, key: Any) -> Any:
    if (item := _entry(m, mapping, key)) is not MISSING:
        return item
    if (hook := m.lookup(m.type_of(mapping), "__missing__")) is not MISSING:
        return m.apply(hook, mapping, key)
    raise Raised(KeyError(m.key(key)))


@model(collections.defaultdict.__missing__)
def _default(m: Machine, mapping: Any, key: Any) -> Any:
    seen = _seen(m, mapping, collections.defaultdict)
    factory = m.field(seen, "default_factory") if type(seen) is Ref else seen.default_factory
    if m.see(factory) is None:
        raise Raised(KeyError(m.key(key)))
    m.apply(operator.setitem, mapping, key, value := m.apply(factory))
    return value


@model(dict.get)
def _get(m: Machine, mapping: Any, key: Any, default: Any = None) -> Any:
    return default if (item := _entry(m, mapping, key)) is MISSING else item


@model(dict.__contains__)
def _has_key(m: Machine, mapping: Any, key: Any) -> bool:
    return _entry(m, mapping, key) is not MISSING


@model(dict.__len__)
def _size(m: Machine, mapping: Any) -> Any:
    mapping = _seen(m, mapping, dict)
    if type(mapping) is Ref and not m.memory.changes(mapping):
        return m.memory.read(dict.__len__, mapping, path=f"len({mapping.path})")
    return len(keys_of(m, mapping))


@model(dict.__setitem__, _Ordered.__setitem__)
def _set_entry(m: Machine, mapping: Any, key: Any, value: Any) -> None:
    mapping = _seen(m, mapping, dict)
    if type(mapping) is not Ref:
        mapping[m.key(key)] = value
    elif issubclass(mapping.kind, _Ordered) or m.is_number(m.see(key)):
        raise Opaque
    else:
        m.store(mapping, m.key(key), value)


@model(dict.setdefault)
def _setdefault(m: Machine, mapping: Any, key: Any, default: Any = None) -> Any:
    if (item := _entry(m, mapping, key)) is not MISSING:
        return item
    _set_entry(m, mapping, key, default)
    return default


def entries(m: Machine, source: Any) -> list[tuple[Any, Any]]:
    """The keys and values of a mapping or of pairs, as `dict(source)` takes them."""
    if not m.truth(m.apply(hasattr, source, "keys")):
        pairs = [iteration.unpacked(m, pair, 2) for pair in iteration.each(m, source)]
        return [(key, value) for key, value in pairs]
    keys = iteration.to_list(m, m.apply(m.apply(getattr, source, "keys")))
    is_raw = m.lookup(m.type_of(source), "__iter__") is dict.__iter__
    return [(key, m.apply(dict.__getitem__ if is_raw else operator.getitem, source, key)) for key in keys]


@model(dict.update)
def _update(m: Machine, mapping: Any, source: Any = (), /, **more: Any) -> None:
    _seen(m, mapping, dict)
    for key, value in (*entries(m, source), *more.items()):
        m.apply(dict.__setitem__, mapping, key, value)


def _filled(m: Machine, mapping: Any, source: Any, more: dict[str, Any]) -> Any:
    for key, value in (*entries(m, source), *more.items()):
        m.apply(operator.setitem, mapping, key, value)
    return mapping


@model(dict)
def _dict(m: Machine, source: Any = (), /, **more: Any) -> Any:
    return _filled(m, {}, source, more)


@model(_Ordered)
def _ordered(m: Machine, source: Any = (), /, **more: Any) -> Any:
    return _filled(m, _Ordered(), source, more)


@model(collections.defaultdict)
def _with_default(m: Machine, factory: Any = None, source: Any = (), /, **more: Any) -> Any:
    if m.see(factory) is not None and not m.truth(m.apply(callable, factory)):
        raise Opaque
    mapping: Any = collections.defaultdict()
    mapping.default_factory = factory
    return _filled(m, mapping, source, more)


@model(dict.copy)
def _dict_copy(m: Machine, mapping: Any) -> Any:
    if m.type_of(mapping) is not dict:
        raise Opaque
    return _dict(m, mapping)


@model(collections.defaultdict.copy)
def _default_copy(m: Machine, mapping: Any) -> Any:
    seen = m.see(mapping)
    if m.type_of(seen) is not collections.defaultdict:
        raise Opaque
    return _with_default(
        m, m.field(seen, "default_factory") if type(seen) is Ref else seen.default_factory, seen
    )


@model(dict.__or__)
def _merged(m: Machine, first: Any, second: Any) -> Any:
    return _filled(m, _dict_copy(m, first), second, {})


@model(vars(dict)["fromkeys"])
def _from_keys(m: Machine, kind: Any, keys: Any, value: Any = None) -> Any:
    if kind is not dict:
        raise Opaque
    return _dict(m, [(key, value) for key in iteration.each(m, keys)])


def _walk(m: Machine, mapping: Any, keys: list[Any], name: str) -> Any:
    for key in (*keys, MISSING):
        if m.index(m.apply(dict.__len__, mapping)) != len(keys):
            raise Raised(RuntimeError("dictionary changed size during iteration"))
        if key is MISSING:
            return
        value = None if name == "keys" else m.apply(dict.__getitem__, mapping, key)
        yield key if name == "keys" else value if name == "values" else (key, value)


@model(dict.__iter__, _Ordered.__iter__)
def _iterate(m: Machine, mapping: Any) -> Any:
    return iteration.started_by(iter, (mapping,), _walk(m, mapping, keys_of(m, mapping), "keys"))


def _model_view(kind: Any, name: str) -> None:
    function = getattr(kind, name)

    @model(function)
    def view(m: Machine, mapping: Any) -> Virtual:
        keys_of(m, mapping)

        def iterate() -> Any:
            if m.tape.is_plain:
                return m.apply(iter, m.apply(function, mapping))
            return iteration.started_by(iter, (made,), _walk(m, mapping, keys_of(m, mapping), name))

        methods: dict[str, Any] = {"__iter__": iterate, "__len__": lambda: m.apply(dict.__len__, mapping)}
        if name == "keys":
            methods["__contains__"] = lambda key: m.apply(dict.__contains__, mapping, key)
        made = Virtual(type(function(kind())), function, (mapping,), methods=methods)
        return made


for _name in ("keys", "values", "items"):
    _model_view(dict, _name)
    _model_view(_Ordered, _name)


@model(set.__contains__, frozenset.__contains__)
def _has_member(m: Machine, members: Any, value: Any) -> Any:
    members, key = _seen(m, members, set, frozenset), m.key(value)
    base: Any = set if issubclass(m.type_of(members), set) else frozenset
    return m.memory.read(base.__contains__, members, key) if type(members) is Ref else key in members


def _model_collection(kind: Any) -> None:
    """Only foreign code changes one of these that is from outside, so a copy of it serves until that runs."""

    def items(m: Machine, collection: Any) -> Any:
        if m.type_of(collection := m.see(collection)) is not kind:
            raise Opaque
        return m.memory.read(tuple, collection) if type(collection) is Ref else tuple(collection)

    model(kind.__len__)(lambda m, collection: m.apply(len, items(m, collection)))
    model(kind.__iter__)(lambda m, collection: m.apply(iter, items(m, collection)))
    if kind is collections.deque:
        model(kind.__getitem__)(
            lambda m, collection, i: m.apply(operator.getitem, items(m, collection), m.index(i))
        )


for _kind in (set, frozenset, collections.deque):
    _model_collection(_kind)


@model(set)
def _set(m: Machine, items: Any = ()) -> Any:
    members: set[Any] = set()
    for item in iteration.each(m, items):
        m.apply(set.add, members, item)
    return members


@model(types.SimpleNamespace)
def _namespace(m: Machine, /, **attributes: Any) -> Any:
    return types.SimpleNamespace(**attributes)
