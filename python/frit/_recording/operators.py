"""Python's operators, and the built-in functions that dispatch on special methods."""

from __future__ import annotations

import abc
import enum
import operator
import types
from typing import Any

from frit import _core
from frit._interop import numpy_calls
from frit._ops.mask_selection import Selection
from frit._recording import array_work, data, values
from frit._recording.machine import MODELS, Machine, model
from frit._recording.values import MISSING, Opaque, Ref, Virtual
from frit._tracing.tracers import Local, Role, Tracer

_ARITHMETIC = "add sub mul matmul truediv floordiv mod pow and or xor lshift rshift"
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}
_NUMBERS = (bool, int, float, complex)


def _is_array(value: Any) -> bool:
    return isinstance(value, Local | Selection)


def _is_python(m: Machine, method: Any) -> bool:
    return m.type_of(method) in (types.FunctionType, _core.Dispatcher)


def _by_methods(m: Machine, function: Any, names: tuple[str | None, str, str], a: Any, b: Any) -> Any:
    """Tries the in-place, plain and reflected methods in order. `MISSING` if C code has to decide."""
    left, right = m.type_of(a), m.type_of(b)
    in_place, plain, reflected = names
    is_comparison = plain[2:-2] in _MIRRORED
    tries = [(m.lookup(left, plain), a, b)]
    if is_comparison or left is not right:
        mirrored = m.lookup(right, reflected)
        goes_first = (
            left is not right
            and left in right.__mro__
            and (is_comparison or mirrored is not m.lookup(left, reflected))
        )
        tries.insert(0 if goes_first else 1, (mirrored, b, a))
    if in_place is not None:
        tries.insert(0, (m.lookup(left, in_place), a, b))
    if function is operator.ne:
        # The default `!=` is the opposite of `==`.
        defaults = [method is object.__ne__ for method, _, _ in tries]
        tries = [
            (m.lookup(m.type_of(x), "__eq__") if is_default else method, x, y)
            for is_default, (method, x, y) in zip(defaults, tries, strict=True)
        ]
    else:
        defaults = [False] * len(tries)

    def passes(method: Any, x: Any, y: Any) -> bool:
        """Whether a built-in method is sure to give NotImplemented, or for `==`, to go by identity."""
        if method is MISSING or method is getattr(object, plain, None) or method is object.__eq__:
            return True
        if _is_array(x):
            return m.lookup(m.type_of(y), "__array_ufunc__") is None
        kind = m.type_of(x)
        return (
            kind in (*_NUMBERS, str, types.NoneType)
            and not issubclass(m.type_of(y), (*_NUMBERS, str))
            and (kind is not str or is_comparison)
        )

    steps = [(each, flag) for each, flag in zip(tries, defaults, strict=True) if not passes(*each)]
    if steps and not _is_python(m, steps[0][0][0]):
        return MISSING
    for (method, x, y), is_negated in steps:
        result = m.apply(method, x, y)
        if m.see(result) is not NotImplemented:
            return not m.truth(result) if is_negated else result
    if function in (operator.eq, operator.ne):
        return m.apply(operator.is_ if function is operator.eq else operator.is_not, a, b)
    if steps:
        raise values.Raised(
            TypeError(f"unsupported operand types for {plain}: {left.__name__!r} and {right.__name__!r}")
        )
    return MISSING


def _of_containers(m: Machine, function: Any, a: Any, b: Any) -> Any:
    left, right = m.type_of(a), m.type_of(b)
    # NumPy's `__radd__` comes before a list's `+=`.
    if function is operator.iadd and left is list and _is_array(b):
        return m.apply(operator.add, a, b)
    if function is operator.iadd and left is list and m.lookup(right, "__radd__") is MISSING:
        return m.apply(list.__iadd__, a, b)
    if function in (operator.add, operator.iadd) and left is right and left in (list, tuple):
        return left([*data.items_of(m, a), *data.items_of(m, b)])
    is_repeat = function is operator.mul or (function is operator.imul and left is not list)
    if is_repeat and {left, right} in ({list, int}, {tuple, int}):
        sequence, count = (a, b) if right is int else (b, a)
        return m.type_of(sequence)(data.items_of(m, sequence)) * m.index(count)
    if function is operator.ior and left is right is dict:
        m.apply(dict.update, a, b)
        return a
    if function is operator.or_ and left is right is dict:
        return m.apply(dict.__or__, a, b)
    if function.__name__.startswith("i") and left in (list, dict, set):
        raise Opaque
    return MISSING


def _is_datum(m: Machine, value: Any) -> bool:
    return data.is_inert(value) or m.is_number(value) or m.type_of(value) in (list, tuple, set, slice, dict)


def _model_binary(function: Any, names: tuple[str | None, str, str]) -> None:
    @model(function)
    def ours(m: Machine, a: Any, b: Any) -> Any:
        a, b = m.see(a), m.see(b)
        if type(a) in _NUMBERS and type(b) in _NUMBERS:
            return data.fold(m, function, (a, b), {})
        if (result := _of_containers(m, function, a, b)) is not MISSING:
            return result
        if _is_array(a) or _is_array(b):
            x, other = (a, b) if _is_array(a) else (b, a)
            is_scalar = type(x) is Tracer and x._role is Role.SCALAR
            # `"%d" % n` and `[0] * n` are no array work.
            if m.type_of(a) in (str, bytes) or (is_scalar and m.type_of(other) in (list, tuple, str)):
                return data.pure(m, function, (a, b))
            if (
                _is_array(other)
                or _is_datum(m, other)
                or m.lookup(m.type_of(other), "__dlpack__") is not MISSING
            ):
                return array_work.call(m, function, (a, b), {})
        elif _is_datum(m, a) and _is_datum(m, b):
            return _on_data(m, function, a, b)
        if (result := _by_methods(m, function, names, a, b)) is not MISSING:
            return result
        if isinstance(a, enum.Enum) or isinstance(b, enum.Enum):
            is_built_in = not any(
                _is_python(m, m.lookup(m.type_of(x), name)) for x in (a, b) for name in names[1:]
            )
            if is_built_in:
                return data.pure(m, function, (a, b), takes_enums=True)
        if _is_array(a) or _is_array(b):
            return array_work.call(m, function, (a, b), {})
        raise Opaque


def _on_data(m: Machine, function: Any, a: Any, b: Any) -> Any:
    is_numpy = any(
        m.type_of(x).__module__ != "builtins" and values.is_scalar_type(m.type_of(x)) for x in (a, b)
    )
    if is_numpy and not (m.is_number(a) or m.is_number(b)):
        return array_work.call(m, function, (a, b), {})
    return data.pure(m, function, (a, b))


for _name in _ARITHMETIC.split():
    _model_binary(getattr(operator, f"__{_name}__"), (None, f"__{_name}__", f"__r{_name}__"))
    _model_binary(getattr(operator, f"__i{_name}__"), (f"__i{_name}__", f"__{_name}__", f"__r{_name}__"))
for _name, _mirror in _MIRRORED.items():
    _model_binary(getattr(operator, _name), (None, f"__{_name}__", f"__{_mirror}__"))
_model_binary(divmod, (None, "__divmod__", "__rdivmod__"))


@model(pow)
def _power(m: Machine, base: Any, exp: Any, mod: Any = None) -> Any:
    return m.apply(operator.pow, base, exp) if m.see(mod) is None else data.pure(m, pow, (base, exp, mod))


def _dispatched(m: Machine, name: str, owner: Any, *args: Any) -> Any:
    """Calls a special method, if it is Python's or has a model. Otherwise gives `MISSING`."""
    if isinstance(owner, Virtual):
        return owner.methods[name](*args) if owner.methods and name in owner.methods else MISSING
    method = m.lookup(m.type_of(owner), name)
    is_followed = not _is_array(owner) and (_is_python(m, method) or id(method) in MODELS)
    return m.apply(method, owner, *args) if is_followed else MISSING


def _model_unary(function: Any, name: str, *, is_array_work: bool) -> None:
    @model(function)
    def ours(m: Machine, value: Any, /, *args: Any) -> Any:
        value = m.see(value)
        if _is_array(value) and (is_array_work or (function is round and args)):
            return array_work.call(m, function, (value, *args), {})
        result = _dispatched(m, name, value, *args) if not args or function is round else MISSING
        return (
            data.pure(m, function, (value, *args), takes_enums=function is operator.index)
            if result is MISSING
            else result
        )


_function: Any
for _function in (operator.neg, operator.pos, operator.invert, operator.abs, abs):
    _model_unary(_function, f"__{_function.__name__}__", is_array_work=True)
for _function in (operator.index, round):
    _model_unary(_function, f"__{_function.__name__}__", is_array_work=False)


@model(len)
def _length(m: Machine, value: Any) -> Any:
    value = m.see(value)
    if isinstance(value, Local) and value.shape:
        m.segment.recheck(value)
        return m.with_lengths(value.shape[0])
    result = _dispatched(m, "__len__", value)
    return data.pure(m, len, (value,)) if result is MISSING else result


@model(bool, operator.truth)
def _truth(m: Machine, value: Any = False) -> Any:
    value = m.see(value)
    if values.is_constant(value) or m.is_number(value) or _is_array(value):
        return data.pure(m, bool, (value,))
    kind = m.type_of(value)
    if m.lookup(kind, "__bool__") is not MISSING:
        result = _dispatched(m, "__bool__", value)
        if result is MISSING:
            return data.pure(m, bool, (value,), takes_enums=True)
        return m.apply(bool, result)
    return m.lookup(kind, "__len__") is MISSING or m.apply(bool, m.apply(len, value))


@model(operator.not_)
def _not(m: Machine, value: Any) -> bool:
    return not m.truth(value)


@model(operator.is_)
def _is(m: Machine, first: Any, second: Any) -> Any:
    a, b = m.see(first), m.see(second)
    if a is b:
        return True

    def register(given: Any, seen: Any) -> Any:
        """Where the object is, if it may be one from outside."""
        if isinstance(seen, Local):
            return seen._held.real or (
                seen._window.storage.home if type(seen) is Tracer and not seen._held.derivation else None
            )
        return seen.register if type(seen) is Ref else given.register if type(given) is Ref else None

    if m.type_of(a) is not m.type_of(b) and not (_is_array(a) and _is_array(b)):
        return False
    operands = [register(first, a), register(second, b)]
    for place, seen in enumerate((a, b)):
        if operands[place] is None and not (values.is_constant(seen) or values.is_atom(seen)):
            return False
        if values.is_atom(seen) or operands[place] is None:
            operands[place] = seen
    if values.is_atom(a) and values.is_atom(b):
        return False
    like = next((x for x in (first, second) if type(x) is Ref), None)
    return m.see(m.compute(operator.is_, *operands, like=like))


@model(operator.is_not)
def _is_not(m: Machine, a: Any, b: Any) -> bool:
    return not m.truth(_is(m, a, b))


@model(operator.contains)
def _contains(m: Machine, container: Any, item: Any) -> Any:
    container = m.see(container)
    result = _dispatched(m, "__contains__", container, item)
    return data.pure(m, operator.contains, (container, item)) if result is MISSING else m.truth(result)


@model(operator.getitem)
def _get_item(m: Machine, container: Any, key: Any) -> Any:
    container = m.see(container)
    if _is_array(container) or isinstance(container, numpy_calls.INDEXED):
        return array_work.call(m, operator.getitem, (container, key), {})
    if type(container) is type(numpy_calls.SLICER):
        return key if not container.maketuple or m.type_of(key) is tuple else (key,)
    is_generic = isinstance(container, type) and values.is_immutable_class(container)
    if is_generic or values.is_annotation(container):
        if not values.is_annotation(
            alias := data.fold(m, operator.getitem, (container, data.constant(m, key)), {})
        ):
            raise Opaque
        return alias
    result = _dispatched(m, "__getitem__", container, key)
    if result is MISSING and isinstance(container, type):
        raise Opaque
    return data.pure(m, operator.getitem, (container, key)) if result is MISSING else result


@model(operator.setitem)
def _set_item(m: Machine, container: Any, key: Any, value: Any) -> None:
    container = m.see(container)
    if _is_array(container):
        is_scalar = type(container) is Tracer and container._role is Role.SCALAR  # It refuses any key.
        array_work.call(m, operator.setitem, (container, ... if is_scalar else key, value), {})
    elif _dispatched(m, "__setitem__", container, key, value) is MISSING:
        raise Opaque


@model(operator.delitem)
def _delete_item(m: Machine, container: Any, key: Any) -> None:
    if _dispatched(m, "__delitem__", m.see(container), key) is MISSING:
        raise Opaque


@model(type)
def _type(m: Machine, value: Any) -> Any:
    return m.type_of(value)


@model(callable)
def _callable(m: Machine, value: Any) -> bool:
    return m.lookup(m.type_of(value), "__call__") is not MISSING


def _classes(m: Machine, classes: Any) -> list[type]:
    classes = m.see(classes)
    if m.type_of(classes) is tuple:
        return [kind for item in data.items_of(m, classes) for kind in _classes(m, item)]
    if m.type_of(classes) is types.UnionType:
        return _classes(m, m.field(classes, "__args__") if type(classes) is Ref else classes.__args__)
    if not isinstance(classes, type) or m.lookup(type(classes), "__instancecheck__") not in (
        vars(type)["__instancecheck__"],
        abc.ABCMeta.__instancecheck__,
    ):
        raise Opaque
    return [classes]


@model(issubclass)
def _is_subclass(m: Machine, kind: Any, classes: Any) -> Any:
    kind, bases = m.see(kind), tuple(_classes(m, classes))
    if not isinstance(kind, type):
        raise Opaque
    if any(base in kind.__mro__ for base in bases):
        return True
    # An abstract class can gain subclasses later.
    is_settled = all(not isinstance(base, abc.ABCMeta) for base in bases)
    return False if is_settled else m.memory.read(issubclass, Ref.fixed(kind), bases)


@model(isinstance)
def _is_instance(m: Machine, value: Any, classes: Any) -> Any:
    kind = m.type_of(value)
    if m.lookup(kind, "__class__") is not vars(object)["__class__"]:
        raise Opaque
    return _is_subclass(m, kind, classes)
