"""Python's rules for reading and setting attributes, carried out through the tape."""

from __future__ import annotations

import collections
import dataclasses
import functools
import types
from typing import Any

import numpy as np

from frit import _core
from frit._array import Array
from frit._ops.mask_selection import Selection
from frit._recording import array_work, data, escaping, foreign, values
from frit._recording.machine import Machine, model
from frit._recording.values import MISSING, Closure, MethodCall, Opaque, Raised, Ref, Source, Virtual
from frit._tracing.tracers import Local, Tracer

#: Built-in classes whose instances find their attributes as any object does.
_ORDINARY = (
    *(object, dict, list, tuple, set, frozenset, int, float, str, collections.defaultdict, collections.deque),
    *(types.SimpleNamespace, types.ModuleType, types.FunctionType, functools.partial),
)
_GETTERS = frozenset(id(kind.__getattribute__) for kind in _ORDINARY)
_SETTERS = frozenset(id(kind.__setattr__) for kind in _ORDINARY)
_FUNCTIONS = (types.FunctionType, _core.Dispatcher, types.MethodDescriptorType, types.WrapperDescriptorType)
_TUPLE_FIELD = type(collections.namedtuple("_", "field").field)  # type: ignore[attr-defined]
_OF_THE_LAYOUT = frozenset({"dtype", "itemsize", "nbytes", "ndim", "shape", "size"})
#: These change an array's header, or reach outside it.
_FOREIGN_METHODS = frozenset({"dump", "resize", "setflags", "tofile"})


def _bind(descriptor: Any, owner: Any, kind: type | None = None) -> Any:
    return descriptor.__get__(owner, kind or type(owner))


def method(m: Machine, function: Any, owner: Any) -> Virtual:
    """`function`, bound to its first argument."""
    is_python = m.type_of(function) in (types.FunctionType, _core.Dispatcher)
    kind = types.MethodType if is_python else types.BuiltinMethodType
    return Virtual(
        kind, _bind, (function, owner), invoke=lambda args, kwargs: m.call(function, (owner, *args), kwargs)
    )


def _missing(kind: type, name: str) -> Raised:
    return Raised(AttributeError(f"{kind.__name__!r} object has no attribute {name!r}", name=name))


def _path(owner: Any, name: str) -> str:
    return f"{owner.path if type(owner) is Ref else getattr(owner, '__name__', '')}.{name}".lstrip(".")


def _source(owner: Any) -> Source:
    """The fields of a dataclass or a namespace count as arguments. The attributes of `self` do not."""
    is_argument = type(owner) is Ref and owner.source is Source.ARGUMENT
    is_container = is_argument and (
        dataclasses.is_dataclass(owner.kind) or owner.kind is types.SimpleNamespace
    )
    return Source.ARGUMENT if is_container else Source.CAPTURED


def _as_holder(owner: Any) -> Any:
    return Ref.fixed(owner) if values.is_atom(owner) else owner


def namespace(m: Machine, owner: Any) -> Any:
    """The `__dict__` of an object that has one."""
    if type(owner) is types.ModuleType:
        return Ref.fixed(vars(owner))
    holder = _as_holder(owner)
    if type(holder) is not Ref:
        return _core.namespace_of(holder)
    return m.memory.read(_core.namespace_of, holder)


def _has_namespace(kind: type) -> bool:
    return kind.__dictoffset__ != 0


def bound(m: Machine, found: Any, owner: Any, kind: type, name: str) -> Any:
    """What an attribute of the class `kind` gives for an instance, or with `MISSING`, for the class."""
    descriptor = m.type_of(found)
    if descriptor in _FUNCTIONS:
        return found if owner is MISSING else method(m, found, owner)
    if descriptor is staticmethod:
        return values.adopted(found.__func__)
    if descriptor in (classmethod, types.ClassMethodDescriptorType):
        function = values.adopted(found.__func__) if descriptor is classmethod else found
        return Virtual(types.MethodType, _bind, (found, None, kind), invoke=method(m, function, kind).invoke)
    getter = m.lookup(descriptor, "__get__")
    is_built_in = descriptor is functools.cached_property or values.is_immutable_class(descriptor)
    if getter is MISSING or (owner is MISSING and is_built_in and values.is_atom(found)):
        return found
    if descriptor is property and found.fget is not None:
        return m.apply(values.adopted(found.fget), owner)
    if descriptor is functools.cached_property and _has_namespace(kind):
        value = m.apply(values.adopted(found.func), owner)
        m.store(namespace(m, m.see(owner)), found.attrname, value)
        return value
    if descriptor is _TUPLE_FIELD:
        return m.apply(tuple.__getitem__, owner, found.__reduce__()[1][0])
    if name == "__class__" and descriptor is types.GetSetDescriptorType:
        return kind
    if name == "__dict__" and is_built_in and not issubclass(kind, type):
        attributes = namespace(m, owner)
        if type(attributes) is dict:
            m.owners[id(attributes)] = owner
        return attributes
    if descriptor is types.MemberDescriptorType and not values.is_immutable_class(found.__objclass__):
        if (value := m.load(_as_holder(owner), found, _path(owner, name), _source(owner))) is MISSING:
            raise _missing(kind, name)
        return value
    if (
        is_built_in
        and values.is_atom(found)
        and found.__objclass__ in (type, types.FunctionType, functools.partial)
    ):
        return m.field(owner, name)
    if m.type_of(getter) is types.FunctionType:
        return m.apply(getter, found, None if owner is MISSING else owner, kind)
    raise Opaque


def _overrides_instance(m: Machine, found: Any) -> bool:
    kind = m.type_of(found)
    if m.lookup(kind, "__get__") is MISSING:
        return False
    return any(m.lookup(kind, name) is not MISSING for name in ("__set__", "__delete__"))


@model(object.__getattribute__)
def _ordinary(m: Machine, owner: Any, name: Any) -> Any:
    owner, name = m.see(owner), data.constant(m, name)
    kind = m.type_of(owner)
    if isinstance(owner, Local | Selection | Virtual | Closure | BaseException):
        raise Opaque
    found = m.lookup(kind, name)
    if _has_namespace(kind) and (found is MISSING or not _overrides_instance(m, found)):
        own = m.load(namespace(m, owner), name, _path(owner, name), _source(owner))
        if own is not MISSING:
            return own
    if found is not MISSING:
        return bound(m, found, owner, kind, name)
    if issubclass(kind, types.ModuleType):
        raise Opaque  # It may have a function `__getattr__`.
    raise _missing(kind, name)


def _of_class(m: Machine, kind: type, name: str) -> Any:
    meta = m.lookup(type(kind), name)
    if meta is not MISSING and _overrides_instance(m, meta):
        return bound(m, meta, kind, type(kind), name)
    if (found := m.lookup(kind, name)) is not MISSING:
        return bound(m, found, MISSING, kind, name)
    if meta is not MISSING:
        return bound(m, meta, kind, type(kind), name)
    raise Raised(AttributeError(f"type object {kind.__name__!r} has no attribute {name!r}", name=name))


def _of_array(m: Machine, x: Any, name: str) -> Any:
    kind = m.type_of(x)
    found = _core.get_item(kind, name)
    if name == "__class__":
        return kind
    if kind is np.memmap and not hasattr(np.ndarray, name):
        raise Opaque
    if found is MISSING and kind is not Array:
        raise _missing(kind, name)
    if type(x) is Tracer and x._held.is_swapped and name == "dtype":
        return x.dtype.newbyteorder()
    if type(x) is Tracer and x._held.derivation is not None and name in ("flags", "setflags"):
        # The view may become read-only, so writes must no longer go through its base.
        foreign.flush(m)
        escaping.refresh(m, x)
    if name in _OF_THE_LAYOUT and (type(x) is not Selection or name in ("dtype", "ndim")):
        m.segment.recheck(x)
        return m.with_lengths(getattr(x, name))
    if name in _FOREIGN_METHODS or found is MISSING:
        raise Opaque
    if callable(found):
        return method(m, MethodCall(name), x)
    return array_work.call(m, getattr, (x, name), {})


def _of_datum(m: Machine, value: Any, name: str) -> Any:
    found = _core.get_item(m.type_of(value), name)
    if isinstance(found, types.MethodDescriptorType | types.WrapperDescriptorType | types.FunctionType):
        return method(m, MethodCall(name), value)
    if found is MISSING and not hasattr(m.type_of(value) if type(value) is Ref else value, name):
        raise _missing(m.type_of(value), name)
    if type(value) is Ref:
        return data.pure(m, getattr, (value, name))
    if type(value) is slice and name in ("start", "stop", "step"):
        return getattr(value, name)
    result = data.fold(m, getattr, (value, name), {})
    if not (values.is_constant(result) or values.is_atom(result) or type(result) is tuple):
        raise Opaque
    return result


def _of_virtual(m: Machine, value: Virtual, name: str) -> Any:
    if value.kind is super:
        start, owner = value.args
        is_class = isinstance(m.see(owner), type)
        kind = m.see(owner) if is_class else m.type_of(owner)
        found = m.see(m.memory.read(_inherited, Ref.fixed(kind), start, name))
        if found is MISSING:
            raise _missing(super, name)
        return bound(m, found, MISSING if is_class else m.see(owner), kind, name)
    if value.methods is None or name not in value.methods:
        if value.invoke is None and not hasattr(value.kind, name):
            raise _missing(value.kind, name)
        raise Opaque
    ours = value.methods[name]
    return Virtual(
        types.BuiltinMethodType, getattr, (value, name), invoke=lambda args, kwargs: ours(*args, **kwargs)
    )


def _inherited(kind: type, start: type, name: str) -> Any:
    bases = kind.__mro__
    return next((vars(base)[name] for base in bases[bases.index(start) + 1 :] if name in vars(base)), MISSING)


@model(super)
def _super(m: Machine, start: Any, owner: Any) -> Any:
    start, seen = m.see(start), m.see(owner)
    if start not in (seen if isinstance(seen, type) else m.type_of(seen)).__mro__:
        raise Opaque
    return Virtual(super, super, (start, owner))


def _attribute(m: Machine, owner: Any, name: str) -> Any:
    if isinstance(owner, Local | Selection):
        return _of_array(m, owner, name)
    if isinstance(owner, Virtual):
        return _of_virtual(m, owner, name)
    if name == "value" and id(owner) in m.returned:
        return m.returned[id(owner)][1]
    if type(owner) is Closure and name in ("__name__", "__qualname__"):
        return owner.code.co_name if name == "__name__" else owner.code.co_qualname
    if (
        m.is_number(owner)
        or type(owner) is slice
        or (data.is_inert(owner) and not isinstance(owner, type) and not values.is_annotation(owner))
    ):
        return _of_datum(m, owner, name)
    kind = m.type_of(owner)
    getter = m.lookup(kind, "__getattribute__")
    try:
        if getter is type.__getattribute__:
            return _of_class(m, owner, name)
        if id(getter) in _GETTERS:
            return _ordinary(m, owner, name)
        if m.type_of(getter) is not types.FunctionType:
            raise Opaque
        return m.apply(getter, owner, name)
    except Raised as raised:
        if not isinstance(raised.error, AttributeError) or m.lookup(kind, "__getattr__") is MISSING:
            raise
    return m.apply(special(m, owner, "__getattr__"), name)


@model(getattr)
def get_attribute(m: Machine, owner: Any, name: Any, default: Any = MISSING) -> Any:
    name = data.constant(m, name)
    if type(name) is not str:
        raise Opaque
    try:
        return _attribute(m, m.see(owner), name)
    except Raised as raised:
        if default is MISSING or not isinstance(raised.error, AttributeError):
            raise
    return default


@model(hasattr)
def _has_attribute(m: Machine, owner: Any, name: Any) -> bool:
    return get_attribute(m, owner, name, values.NO_MEANING) is not values.NO_MEANING


@model(vars)
def _vars(m: Machine, owner: Any) -> Any:
    if not _has_namespace(m.type_of(owner)):
        raise Opaque
    return get_attribute(m, owner, "__dict__")


@model(object.__setattr__)
def _set_ordinary(m: Machine, owner: Any, name: Any, value: Any) -> None:
    owner, name = m.see(owner), data.constant(m, name)
    kind = m.type_of(owner)
    if (
        isinstance(owner, Local | Selection | Virtual | Closure | BaseException | type)
        or type(name) is not str
    ):
        raise Opaque
    found = m.lookup(kind, name)
    descriptor = m.type_of(found)
    setter = m.lookup(descriptor, "__set__")
    if setter is MISSING and m.lookup(descriptor, "__delete__") is MISSING and _has_namespace(kind):
        m.store(namespace(m, owner), name, value)
    elif descriptor is types.MemberDescriptorType and not values.is_immutable_class(found.__objclass__):
        m.store(_as_holder(owner), found, value)
    elif descriptor is property and found.fset is not None:
        m.apply(values.adopted(found.fset), owner, value)
    elif m.type_of(setter) is types.FunctionType:
        m.apply(setter, found, owner, value)
    else:
        raise Opaque


@model(setattr)
def _set_attribute(m: Machine, owner: Any, name: Any, value: Any) -> None:
    if isinstance(m.see(owner), Local | Selection):
        m.give_up("it sets an attribute of an array")
    setter = m.lookup(m.type_of(owner), "__setattr__")
    if id(setter) in _SETTERS:
        _set_ordinary(m, owner, name, value)
    elif m.type_of(setter) is types.FunctionType:
        m.apply(setter, owner, name, value)
    else:
        raise Opaque


@model(delattr)
def _delete_attribute(m: Machine, owner: Any, name: Any) -> None:
    owner, name = m.see(owner), data.constant(m, name)
    kind = m.type_of(owner)
    is_local = type(owner) is kind and values.can_be_local(kind) and _has_namespace(kind)
    if (
        not is_local
        or m.lookup(kind, "__delattr__") is not object.__delattr__
        or m.lookup(kind, name) is not MISSING
    ):
        raise Opaque
    if type(attributes := m.see(namespace(m, owner))) is not dict or name not in attributes:
        raise Opaque
    del attributes[name]


def special(m: Machine, owner: Any, name: str) -> Any:
    """A method such as `__enter__`, which Python looks up on the type alone. `MISSING` if there is none."""
    owner = m.see(owner)
    if isinstance(owner, Virtual) and name in (owner.methods or ()):
        return _of_virtual(m, owner, name)
    kind = m.type_of(owner)
    if (found := m.lookup(kind, name)) is MISSING:
        return MISSING
    try:
        return bound(m, found, owner, kind, name)
    except Opaque:
        return m.apply(_bind, found, owner)
