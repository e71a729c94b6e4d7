"""What the interpreter's frames hold.

| Value | Stands for |
|---|---|
| A number, string, dtype, ... | Itself: a *constant*, the same at every call |
| A class, module, function, ... | Itself: an *atom*, known by a check. Its attributes may change |
| `Ref` | Any other object from outside the call, or a number that changes between calls, such as a length |
| A list, dict, cell or instance | A *local* object, made during the call. It may hold any of these values |
| `Tracer`, `Known`, `Selection` | An array |
| `Native` | A number or an array within a loop that is becoming a routine |
| `Closure`, `Virtual` | A function, method or iterator that was made during the call |
"""

from __future__ import annotations

import collections
import dataclasses
import enum
import functools
import types
from collections.abc import Callable, Generator, Hashable
from typing import Any, NoReturn, TypeAlias

import numpy as np

from frit import _core, _errors, _frames
from frit._base import dtypes
from frit._recording.tape import Register

MISSING = _core.MISSING
Args: TypeAlias = tuple[Any, ...]
Kwargs: TypeAlias = dict[str, Any]

#: Values of these types may differ between calls without changing what the function does.
_SCALARS = frozenset({int, float, complex, str, bytes})
_SINGLETONS = frozenset({bool, types.NoneType, types.EllipsisType, types.NotImplementedType})
_CONSTANTS = _SCALARS | _SINGLETONS | {range, frozenset}
_ATOMS = (
    *(
        type,
        types.ModuleType,
        types.CodeType,
        enum.Enum,
        np.dtype,
        np.ufunc,
        np.finfo,
        np.iinfo,
        _core.Dispatcher,
    ),
    *(property, staticmethod, classmethod, functools.cached_property, types.MemberDescriptorType),
    *(types.GetSetDescriptorType, types.MethodDescriptorType, types.WrapperDescriptorType),
    *(types.ClassMethodDescriptorType, type(collections.namedtuple("_", "field").field)),  # type: ignore[attr-defined]
    *map(type, (np.sum, np.r_, np.c_, np.s_, np.mgrid, np.ogrid, np._NoValue)),
)
_IMMUTABLE_TYPE = 1 << 8


@dataclasses.dataclass(frozen=True)
class MethodCall:
    """Calls a method by name, so that one function serves an array and its stand-in."""

    name: str

    def __call__(self, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(owner, self.name)(*args, **kwargs)

    def __get__(self, owner: Any, kind: type | None = None) -> Any:
        return getattr(owner, self.name)


def is_scalar_type(kind: type) -> bool:
    return kind in _SCALARS or dtypes.is_scalar_type(kind)


def is_constant(value: Any) -> bool:
    """Whether this value of the interpreter is an immutable one with no parts."""
    return type(value) in _CONSTANTS or isinstance(value, np.generic | np.dtype)


def is_annotation(value: Any) -> bool:
    """Whether it is something like `list[int]`, `int | None` or `typing.Optional`."""
    return type(value) in (types.GenericAlias, types.UnionType) or (
        type(value).__module__ == "typing" and not isinstance(value, type)
    )


def is_atom(value: Any) -> bool:
    """Whether a real object is worth checking by identity. That keeps it alive, so it must hold no arrays."""
    kind = type(value)
    if kind is types.FunctionType:
        return value.__closure__ is None or _frames.is_library(value.__globals__.get("__name__"))
    if kind is types.BuiltinFunctionType:
        return (
            value.__self__ is None
            or issubclass(type(value.__self__), types.ModuleType)
            or value.__name__ == "__new__"
        )
    return (
        value is MISSING
        or kind in _SINGLETONS
        or kind is MethodCall
        or issubclass(kind, _ATOMS)
        or is_annotation(value)
    )


def is_immutable_class(kind: type) -> bool:
    return all(base.__flags__ & _IMMUTABLE_TYPE for base in kind.__mro__)


def can_be_local(kind: type) -> bool:
    """Whether an instance is nothing but its attributes, and is not told apart by its identity."""
    is_python = not any(base.__flags__ & _IMMUTABLE_TYPE for base in kind.__mro__[:-1])
    return (
        is_python
        and kind is not object
        and not issubclass(kind, _ATOMS)
        and not _frames.is_library(kind.__module__)
    )


class Source(enum.Enum):
    """Where an outside value came from."""

    ARGUMENT = enum.auto()  # An argument, or a part of one that is a container.
    CAPTURED = enum.auto()  # A global, a cell or an attribute.
    COMPUTED = enum.auto()  # Arithmetic on numbers that change.
    RESULT = enum.auto()  # A call of foreign code, or the elements of an array.


class Ref:
    """An object from outside, of which the interpreter knows nothing until `Machine.see` has checked it."""

    __slots__ = (
        "epoch",
        "kind",
        "length",
        "meaning",
        "measure",
        "noun",
        "origins",
        "parts",
        "path",
        "place",
        "register",
        "source",
    )

    def __init__(self, register: Register, source: Source, path: str = "", place: Hashable = None) -> None:
        self.register, self.source = register, source
        self.noun = "argument" if source is Source.ARGUMENT else "variable"
        #: How the user would write it, as in `self.layers[0].bias`, and a key that is the same in each call.
        self.path, self.place = path, place
        #: Once it has been seen: its exact type, and the constant, atom or tracer that replaces it, if any.
        self.kind: Any = None
        self.meaning: Any = NO_MEANING
        self.epoch = 0
        #: The length that it is, if any, and those that it has been computed from.
        self.length: Any = None
        self.origins: tuple[Any, ...] = ()
        self.measure: Callable[[Any], Register]
        #: For a `range` of numbers that change, its arguments. A loop can take them without pinning them.
        self.parts: Args | None = None

    @staticmethod
    def of_length(length: Any, measure: Callable[[Any], Register]) -> Ref:
        """An int that is a length. `measure` gives it a register, if a step ever needs one."""
        ref = Ref(Register(0), Source.COMPUTED, "a length")
        del ref.register
        ref.kind, ref.length, ref.origins, ref.measure = int, length, (length,), measure
        return ref

    def __getattr__(self, name: str) -> Register:
        if name != "register":
            raise AttributeError(name)
        self.register = self.measure(self.length)
        return self.register

    @staticmethod
    def fixed(value: Any, path: str = "") -> Ref:
        """A real object that is the same one at every call."""
        return Ref(Register((value,)), Source.CAPTURED, path, id(value))

    @property
    def label(self) -> str | None:
        """Its name in a warning. None if it comes from the data."""
        if self.source is Source.RESULT:
            return None
        return f"the {self.noun} {self.path!r}"


NO_MEANING = object()


def adopted(real: Any) -> Any:
    """The interpreter's value for a real object that is the same one at every call."""
    return real if is_atom(real) or is_scalar_type(type(real)) else Ref.fixed(real)


@dataclasses.dataclass(eq=False, slots=True)
class Closure:
    """A Python function, in the parts that calling it needs."""

    code: types.CodeType
    globals: Ref
    builtins: Ref
    cells: Args = ()
    defaults: Any = None
    kwdefaults: Any = None
    annotations: Any = None


@dataclasses.dataclass(eq=False, slots=True, weakref_slot=True)
class Virtual:
    """An object of type `kind` that `maker(*args, **kwargs)` would make, if foreign code ever needs it."""

    kind: type
    maker: Any
    args: Args
    kwargs: Kwargs = dataclasses.field(default_factory=dict)
    #: What calling it does.
    invoke: Callable[[Args, Kwargs], Any] | None = None
    #: What its methods do, by name.
    methods: dict[str, Callable[..., Any]] | None = None


@dataclasses.dataclass(eq=False, slots=True)
class Iteration(Virtual):
    """An iterator. `items` is a generator of the interpreter's own, which yields its values."""

    items: Generator[Any, Any, Any] | Any = None
    is_started: bool = False
    #: How often it has been asked for an item.
    taken: int = 0
    #: A generator's.
    frame: Any = None


def is_interrupt(error: BaseException) -> bool:
    """Whether a step failed for a reason other than its values, so that NumPy should not try it."""
    refusals = _errors.DeviceError | _errors.LimitError | _errors.UnsupportedOnDeviceError
    return isinstance(error, MemoryError | refusals) or not isinstance(error, Exception)


class Raised(BaseException):
    """Carries an exception of the user's past the interpreter's own `except` clauses."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


def raise_as_it_is(error: BaseException) -> NoReturn:
    """Raises an exception of the user's, which keeps the context that it got in the interpreter."""
    context = error.__context__
    try:
        raise error
    finally:
        error.__context__ = context or error.__context__


class Opaque(BaseException):
    """The interpreter declines a call, which it has not started on. It then runs on real objects."""

    def __init__(self, reason: str = "", refusal: Exception | None = None) -> None:
        self.reason, self.refusal = reason, refusal


class Restart(BaseException):
    """Interpret the function again up to the tape's last barrier, and go on from there with a lesson."""

    def __init__(self, lesson: Hashable, note: str | None = None, error: BaseException | None = None) -> None:
        self.lesson = lesson
        #: Why the function runs as plain Python from now on. None if only this call does.
        self.note = note
        #: The failure of a step that led here.
        self.error = error
