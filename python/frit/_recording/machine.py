"""The state of one interpretation, and its ways to learn about outside objects."""

from __future__ import annotations

import contextlib
import dataclasses
import operator
import sys
import types
import weakref
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NoReturn, Protocol, TypeVar

import numpy as np

from frit import _core, _frames
from frit._array import Array
from frit._base import any_arrays, checks
from frit._base.types import Shape
from frit._core import StepKind
from frit._recording import layouts, values
from frit._recording.layouts import Layout
from frit._recording.memory import Memory, same_value
from frit._recording.segments import Segment
from frit._recording.tape import PLAIN, Failed, Register, Tape
from frit._recording.values import (
    MISSING,
    NO_MEANING,
    Args,
    Closure,
    Kwargs,
    Opaque,
    Raised,
    Ref,
    Restart,
    Source,
    Virtual,
)
from frit._routines.values import Native
from frit._routines.writer import Unsupported
from frit._tracing.effects import OverlapError
from frit._tracing.tape import Recorded
from frit._tracing.tracers import Local, Masked, Role, Tracer

Model = TypeVar("Model", bound=Callable[..., Any])

#: The lesson that arrays from outside overlap, so that each write has to be launched before the next op.
OVERLAPPING = "overlapping"
#: What the interpreter does in place of a function, by its `id`. A model takes the machine and the arguments.
MODELS: dict[int, Callable[..., Any]] = {}
_modelled: list[Any] = []
_CHANGING = object()


def model(*functions: Any) -> Callable[[Model], Model]:
    """Registers a model. It may raise `Opaque`, but only before it has changed or consumed anything."""

    def register(ours: Model) -> Model:
        _modelled.extend(functions)
        MODELS.update(dict.fromkeys(map(id, functions), ours))
        return ours

    return register


class Frame(Protocol):
    function: Closure

    @property
    def line(self) -> int: ...
    @property
    def site(self) -> Hashable: ...
    @property
    def catches(self) -> bool: ...
    def variables(self) -> dict[str, Any]: ...


@dataclasses.dataclass
class Job:
    """What stays the same for all recordings of one jitted function."""

    function: Any
    name: str
    options: _core.CompileOptions
    #: The names of the positional parameters, and the positions and names of the static ones.
    positional: list[str]
    static: frozenset[int | str]
    #: Gives a jitted function with the same options, which calls its first argument on the others.
    caller: Callable[[], Any]
    #: Gives the jitted function of another job.
    dispatcher: Callable[[Job], Any]
    #: What compiles a graph, if not `handlers.handler_for`.
    make_handler: Callable[..., Any] | None = None
    #: For a trip of a loop: what records it, in place of a call of `function`.
    enter: Callable[[Machine, int], Any] | None = None
    #: The trips of the loops that the host drives, and what `explain` is to say besides the steps.
    trips: dict[Hashable, Any] = dataclasses.field(default_factory=dict)
    remarks: dict[str, None] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(eq=False)
class Errstate:
    """An `np.errstate` block of the function. It is really entered only if foreign code runs in it."""

    options: dict[str, Any]
    real: Register | None = None


class Machine:
    """Calls and loops are left to the subclass `Interpreter`, which knows the modules above this one."""

    def __init__(self, job: Job, tape: Tape, history: dict[Hashable, Any], device: str | None) -> None:
        """`history` has the number, string or layout that each place has held in earlier recordings."""
        self.job, self.tape, self._history = job, tape, history
        self.memory = Memory(tape)
        self.segment = Segment(tape, job.name, job.options, job.make_handler, device, self._check_here)
        self.frames: list[Frame] = []
        #: Local objects that foreign code has been given, by `id`, each with the reference that replaces it.
        self.escaped: dict[int, tuple[Any, Ref]] = {}
        #: The local instance of each `__dict__` that the function has asked for, by the `id` of that dict.
        self.owners: dict[int, Any] = {}
        #: Calls in progress that cannot span a launch. Each gives its lesson, or None if it has stopped
        #: caring.
        self.unbroken: list[Callable[[], Hashable]] = []
        #: Generators that wait inside a `try` or a `with`: a weak reference to each, and its `items`.
        self.suspended: dict[int, tuple[weakref.ref[Any], Any]] = {}
        #: The value of each StopIteration of a generator, by the exception's `id`. It may hold stand-ins.
        self.returned: dict[int, tuple[StopIteration, Any]] = {}
        #: The exception that an `except` block is handling.
        self.handled: BaseException | None = None
        #: The one that the function's caller is handling.
        self.ambient = sys.exception()
        self.errstates: list[Errstate] = []
        #: An exception such as Ctrl-C's, to raise in place of the next call of foreign code.
        self.interrupt: BaseException | None = None
        #: Whether an interrupt has passed through a `try` or a `with` of the function.
        self.was_in_try = False
        #: The arguments that are arrays, and whether all arrays in the arguments have been NumPy's so far.
        self.array_arguments: list[Tracer] = []
        self.returns_numpy = True
        self.array_ops = 0
        #: The instructions since the last array op or call of foreign code.
        self.idle = 0
        #: The size at which `escaped` is next searched for objects that the function has dropped.
        self.escaped_limit = 1
        #: Each `Sized` array that a graph has read since one was last written, with its copy, by its `id`.
        self.tables: dict[int, tuple[Any, Tracer]] = {}
        self._num_pins = 0
        #: While a loop is becoming a routine: its `Region`, and how many stores were waiting before it.
        self.region: Any = None
        self.region_stores = 0
        self.has_rolled = False
        #: The calls that functions of numbers alone have made of themselves.
        self.recursions = 0
        #: Whether an array is one that eager `grad` may be recording.
        self.is_differentiated = False
        #: In a trip of a loop, the shape of the largest operand of each array op.
        self.shapes: list[Shape] | None = None

    def at_loop(self, frame: Any, loop: Any) -> bool:
        raise NotImplementedError

    def before_launch(self, *, is_steered: bool) -> None:
        raise NotImplementedError

    def call(self, function: Any, args: Args, kwargs: Kwargs | None = None) -> Any:
        raise NotImplementedError

    def apply(self, function: Any, *args: Any) -> Any:
        return self.call(function, args)

    def truth(self, value: Any) -> bool:
        seen = self.see(value)
        return seen if type(seen) is bool else bool(self.pin(self.see(self.apply(bool, seen))))

    def index(self, value: Any) -> int:
        """An integer's value, which the recording then depends on."""
        value = self.see(value)
        return value if type(value) is int else self.pin(self.apply(operator.index, value))

    # Where the call stands.

    @property
    def is_in_try(self) -> bool:
        return bool(self.errstates or self.suspended) or any(frame.catches for frame in self.frames)

    @property
    def is_in_graph(self) -> bool:
        """Whether a transform is under way that needs all of its function in one graph."""
        lessons = (region() for region in self.unbroken)
        return any(type(lesson) is tuple and lesson[-1] in ("gradient", "vmap") for lesson in lessons)

    @property
    def place(self) -> str:
        """The file and the line of the user's code that is running."""
        frames = [each for each in self.frames if not _frames.is_own(each.function.code)] or self.frames
        return f"{frames[-1].function.code.co_filename}:{frames[-1].line}" if frames else self.job.name

    def located(self, message: str) -> str:
        return f"{self.place}: {message}"

    def note_pins(self) -> None:
        """Blames this line for any lengths that have been pinned since the last time."""
        if self.tape.num_symbols and self._num_pins < (count := self.tape.symbols.num_pins):
            self._num_pins = count
            self.tape.pins.append(
                self.located("a length is pinned here, so each new one is recorded and compiled")
            )

    def from_line(self, names: tuple[str, ...] = ()) -> Callable[..., Any]:
        """A function that calls another from a frame that looks like the user's, with these variables."""
        if not self.frames:
            return operator.call
        function = self.frames[-1].function
        return _frames.calling_from(function.code, self.frames[-1].line, self.pin(function.globals), names)

    @contextlib.contextmanager
    def without_launch(self, lesson: Callable[[], Hashable]) -> Iterator[None]:
        """A block in which the need for a launch restarts the interpreter with the lesson, if any."""
        self.unbroken.append(lesson)
        try:
            yield
        finally:
            self.unbroken.remove(lesson)

    def give_up(self, reason: str) -> NoReturn:
        raise Restart(PLAIN, self.located(f"{self.job.name} runs as plain Python: {reason}"))

    def fail(self, error: BaseException) -> NoReturn:
        """Deals with the failure of a launch or of a pure step, which has changed nothing.

        Other effects may be due before the failing op and not after it, and a handler may need the variables
        as they then were. So as a rule NumPy repeats the work since the last barrier, and raises at the right
        place.
        """
        if self.tape.is_plain:
            raise Raised(error)
        if isinstance(error, OverlapError) and not self.tape.knows(OVERLAPPING):
            raise Restart(OVERLAPPING)
        # A routine's invariants are computed before it, also those of ways that no trip takes.
        is_guarded = self.segment.is_guarded or self.is_in_try or self.region is not None
        only_writes = self.segment.has_writes() and not self.tape.has_effects and not self.memory.stores
        only_writes &= self.job.enter is None  # One program may hold the earlier trips of a driven loop.
        is_interrupt = values.is_interrupt(error)
        # A GPU reports a bad index late, so it may be an earlier call's.
        is_late = isinstance(error, IndexError) and self.segment.placement.device != checks.CPU
        if is_late or (not is_guarded and (only_writes or is_interrupt)):
            raise Failed(error)
        # A handler may turn the error into another, which frit's wording must then not replace.
        raise Restart(PLAIN, error=error if is_interrupt or not is_guarded else None)

    # Looking at outside objects.

    def see(self, value: Any) -> Any:
        """The value in the form in which to work on it. A `Ref` that comes back has a `kind`."""
        if type(value) is not Ref:
            if id(value) not in self.escaped:
                return value
            value = self.escaped[id(value)][1]
        if value.meaning is NO_MEANING and (
            value.kind is None
            or (value.epoch != self.tape.epoch and not values.is_immutable_class(value.kind))
        ):
            self._look_at(value)
        return value if value.meaning is NO_MEANING else value.meaning

    def expect_changes(self, ref: Ref) -> None:
        """If the value is a number, no recording is to depend on which."""
        self._history[ref.place] = _CHANGING

    def _has_changed(self, ref: Ref, value: Any) -> bool:
        if ref.source in (Source.COMPUTED, Source.RESULT):
            return True
        # The id of a function stays its own, since a recording that has checked it keeps it alive.
        is_function = type(value) is types.FunctionType
        key = (
            type(value),
            id(value) if is_function else value if isinstance(value, int | str | bytes) else repr(value),
        )
        if self._history.setdefault(ref.place, key) != key:
            self._history[ref.place] = _CHANGING
        return self._history[ref.place] is _CHANGING

    def _check_here(self, value: Any, like: Shape = (), place: Hashable = None) -> tuple[StepKind, Any, Any]:
        """The check of a layout. An array without a `place` is known by the instruction at hand."""
        place = place if place is not None else self.frames[-1].site if self.frames else ()
        return layouts.check_for(value, None if self.tape.is_plain else self._history, place, like)

    def _look_at(self, ref: Ref) -> None:
        if ref.parts is not None:
            ref.kind, ref.meaning = range, range(*map(self.index, ref.parts))
            return
        place = None if ref.source is Source.COMPUTED else ref.place

        def choose(value: Any) -> tuple[StepKind, Any, Any]:
            is_users = type(value) is types.FunctionType and not _frames.is_library(value.__module__)
            if not values.is_scalar_type(type(value)) and not (is_users and values.is_atom(value)):
                return same_value(value) if values.is_atom(value) else self._check_here(value, place=place)
            is_input = ref.source is Source.ARGUMENT and isinstance(value, np.generic)
            is_free = not self.tape.is_plain and (is_input or self._has_changed(ref, value))
            return (StepKind.type, type(value), None) if is_free else same_value(value)

        is_new = self.tape.upcoming() is None
        step = self.tape.check(ref.register, choose, ref.label)
        ref.epoch = self.tape.epoch
        if step.kind is StepKind.same:
            self._fix(ref, step.subject)
        elif step.kind is StepKind.layout:
            ref.kind, ref.register.epoch = step.detail.kind, self.tape.epoch
            ref.register.layout = layouts.bound(self.tape, step, is_new=is_new)
            self._hold(ref, ref.register, is_numpy=ref.kind is np.ndarray)
        else:
            ref.kind = step.subject
            if not self.tape.is_plain:
                self._look_inside(ref)

    def _fix(self, ref: Ref, constant: Any) -> None:
        ref.kind, ref.meaning = type(constant), constant
        self.segment.has_other_floats |= isinstance(constant, float | np.floating)

    def _look_inside(self, ref: Ref) -> None:
        if ref.kind in (range, slice):
            parts = [self.memory.read(getattr, ref, name) for name in ("start", "stop", "step")]
            ref.meaning = slice(*parts) if ref.kind is slice else range(*map(self.pin, parts))
        elif (
            ref.source is Source.ARGUMENT
            and values.is_scalar_type(ref.kind)
            and issubclass(ref.kind, np.generic)
        ):
            ref.meaning = self.scalar(ref)
            ref.meaning._held.is_argument, ref.meaning._window.storage.original = True, ref.register
        elif ref.kind is np.memmap or ref.source is Source.ARGUMENT:
            self.as_array(ref)

    def _hold(self, ref: Ref, register: Register, *, is_numpy: bool) -> None:
        layout: Layout = register.layout
        self.is_differentiated |= layout.kind is Recorded
        # Under eager `grad` too, `total += x` makes a new scalar.
        role = Role.SCALAR if layout.kind is Recorded and not layout.shape else Role.ARGUMENT
        x = ref.meaning = self.segment.hold(self.segment.over(register, ref.path, role), is_numpy=is_numpy)
        x._held.is_swapped, x._held.is_mapped = layout.is_swapped, ref.kind is np.memmap
        x._held.real, x._held.is_argument = ref.register, ref.source is Source.ARGUMENT
        if x._held.is_argument and not self.tape.is_plain:
            x._window.storage.original = ref.register
            self.returns_numpy &= is_numpy
            self.segment.placement.add_argument(ref.path, layout.device, layout.shape, layout.dtype)

    def as_array(self, ref: Ref) -> Tracer | None:
        """Reads another library's array, or a mapped file, in place. None if it is neither."""
        is_mapped = ref.kind is np.memmap
        if not is_mapped and (
            issubclass(ref.kind, np.ndarray | Array) or not any_arrays.is_array_type(ref.kind)
        ):
            return None
        register = self.compute(_imported, ref.register).register
        if self.segment.layout_of(register, ref.label, place=ref.place) is None:
            return None
        self._hold(ref, register, is_numpy=is_mapped)
        return ref.meaning  # type: ignore[no-any-return]

    def scalar(self, ref: Ref) -> Tracer:
        """A float or a NumPy scalar as an input of the program."""
        ref.register.layout = Layout(ref.kind, np.dtype(ref.kind))
        x = self.segment.over(ref.register, ref.path, Role.PYTHON_FLOAT if ref.kind is float else Role.SCALAR)
        self.segment.hold(x, is_numpy=True)._held.real = ref.register
        return x

    def pin(self, value: Any) -> Any:
        """The real value of a `Ref`, which the recording then depends on. Any other value stays as it is."""
        if type(value) is not Ref:
            if isinstance(value, Native):
                raise Unsupported("a value that changes with the trip is needed as a constant")
            return value
        for length in value.origins:
            int(length)
        self.note_pins()
        if value.length is not None:
            self._fix(value, value.length.sample)
            return value.meaning
        if isinstance(place := value.register.place, tuple):
            return place[0]
        if value.meaning is not NO_MEANING and not isinstance(value.meaning, Local):
            return value.meaning
        real = self.tape.check(value.register, same_value, value.label).subject
        if values.is_atom(real) or values.is_scalar_type(type(real)):
            self._fix(value, real)
        else:
            value.register = Register((real,))
        return real

    def with_lengths(self, value: Any) -> Any:
        """An int, or a tuple of them, in which each length has become a number that changes."""
        if type(value) is tuple:
            return tuple(map(self.with_lengths, value))
        return Ref.of_length(value, self.tape.measure) if type(value) is _core.Length else value

    def is_number(self, value: Any) -> bool:
        """Whether a value that has been seen is a number or a string that changes between calls."""
        return type(value) is Ref and values.is_scalar_type(value.kind)

    def type_of(self, value: Any) -> Any:
        value = self.see(value)
        if isinstance(value, Ref | Virtual):
            return value.kind
        if isinstance(value, Native):
            return value.type
        if isinstance(value, Masked):
            return self.type_of(value._dense)  # type: ignore[attr-defined]
        if isinstance(value, Local):
            if not value._held.is_numpy:
                return Array
            if value._held.is_mapped:
                return np.memmap
            role = value._role if type(value) is Tracer else None
            return (
                float
                if role is Role.PYTHON_FLOAT
                else value.dtype.type
                if role is Role.SCALAR
                else np.ndarray
            )
        return type(_imported) if type(value) is Closure else type(value)

    def lookup(self, kind: type, name: str) -> Any:
        """An attribute of a class or of its bases, before any descriptor acts. `MISSING` if there is none."""
        if values.is_immutable_class(kind):
            return values.adopted(_core.get_item(kind, name))
        return self.see(
            self.memory.read(_core.get_item, Ref.fixed(kind), name, path=f"{kind.__name__}.{name}")
        )

    def field(self, holder: Any, name: str) -> Any:
        """An attribute that the holder's type implements in C, and that runs no other code."""
        ref = holder if type(holder) is Ref else Ref.fixed(holder, getattr(holder, "__name__", ""))
        return self.memory.read(getattr, ref, name, source=Source.CAPTURED)

    def load(self, holder: Any, key: Any, path: str = "", source: Source | None = None) -> Any:
        """An item of a dict, list, cell or slot that is local or outside. `MISSING` if there is none."""
        if type(holder) is not Ref and type(holder := self.see(holder)) is not Ref:
            return _core.get_item(holder, key)
        item = self.memory.load(holder, key, path, source)
        return MISSING if self.see(item) is MISSING else item

    def store(self, holder: Any, key: Any, value: Any) -> None:
        if type(holder) is not Ref and type(holder := self.see(holder)) is not Ref and not self.tape.is_plain:
            _core.set_item(holder, key, value)
        elif self.tape.is_plain:
            self.apply(_core.set_item, holder, key, value)
        else:
            self.memory.store(holder, key, value)

    def compute(
        self,
        function: Callable[..., Any],
        *operands: Any,
        keywords: Any = None,
        like: Ref | None = None,
        label: str | None = None,
    ) -> Ref:
        """Records a call that changes nothing. Each operand is a `Register` or a constant."""
        try:
            register = self.tape.call(function, operands, keywords, label=label)
        except Failed as failed:
            self.fail(failed.error)
        if like is None or like.source is Source.RESULT:
            return Ref(register, Source.RESULT)
        result = Ref(register, Source.COMPUTED, like.path, like.place)
        result.noun, result.origins = like.noun, like.origins
        return result

    def key(self, value: Any) -> Any:
        """The value as a key of a dict, whose hash and equality run none of the user's code."""
        value = self.see(value)
        if self.is_number(value):
            return self.pin(value)
        if type(value) is tuple:
            return tuple(map(self.key, value))
        if type(value) is Ref and value.kind is tuple:
            count = self.pin(self.memory.read(len, value))
            return tuple(self.key(self.load(value, i)) for i in range(count))
        if values.is_constant(value) or (
            values.is_atom(value) and _frames.is_builtin_or_standard(type(value).__hash__)
        ):
            return value
        raise Opaque


def _imported(producer: Any) -> Any:
    """An `Array` over the memory of another library's array, or None if it will not share it."""
    try:
        memory = any_arrays.view_of(producer)
    except (BufferError, RuntimeError):
        return None
    return None if memory is None else Array._over(memory)
