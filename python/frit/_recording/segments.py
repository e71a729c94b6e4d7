"""The array work between two launches, and the launch that ends it.

Each stretch of a function between two calls of foreign code becomes one graph. A storage that outlives its
graph has a *home*, the register of a real array, and becomes an input of the next graph that reads it.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from frit import _core, _errors
from frit._array import Array
from frit._base import checks, strided, trees
from frit._base.types import NumpyArray, Shape
from frit._calls import handlers
from frit._calls.boundary import Traced, output_in_order
from frit._core import StepKind
from frit._recording import layouts
from frit._recording.layouts import Layout
from frit._recording.tape import UNKNOWN, Register, Step, Tape, Weight
from frit._tracing import effects, tape as gradient_tape, trace, tracers
from frit._tracing.storage import Storage, Window
from frit._tracing.trace import Trace, Untraceable
from frit._tracing.tracers import Role, Tracer, memory_order


class Derivation(NamedTuple):
    """How a view was taken: `function(*args, **kwargs)`, or the `item` of that."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    item: int | None


@dataclasses.dataclass(slots=True)
class Held:
    """What the recorder knows of an array that the user's function holds."""

    number: int
    #: Whether it would be NumPy's in the plain function, and not an `Array`.
    is_numpy: bool
    #: Set for a view. The real view comes from doing the same to the real base.
    derivation: Derivation | None = None
    #: The real object, once there is one.
    real: Register | None = None
    is_argument: bool = False
    #: Whether it is, or is a view of, an array with its bytes swapped, or a `np.memmap`.
    is_swapped: bool = False
    is_mapped: bool = False
    #: Whether it stands for one of Python's floats, which is what other code is then given.
    is_float: bool = False


class Program(NamedTuple):
    """The detail of a launch."""

    #: Counts the ends of segments, of which some launch nothing.
    number: int
    #: The `Held.number` of each tracer that gets a home.
    homed: tuple[int, ...]
    traced: Traced


class _Input(NamedTuple):
    layout: Layout
    #: One of these is None.
    storage: Storage | None
    constant: NumpyArray | None = None


def _raw_layout(layout: Layout) -> tuple[Shape, bool]:
    """The check of a layout passes any stride along an axis that has no second element."""
    pairs = zip(layout.shape, layout.strides, strict=True)
    return tuple(stride if extent > 1 else 0 for extent, stride in pairs), layout.is_swapped


class _Output(NamedTuple):
    value: _core.Value
    is_numpy: bool
    is_scalar: bool
    #: The axes from the slowest in memory to the fastest, unless the array is to be row-major.
    order: Shape | None


def _order_of(x: Tracer) -> Shape | None:
    return memory_order(x) if x._held.is_numpy else None


def _as_numpy(is_scalar: bool, parts: tuple[Any, ...]) -> Any:
    (x,) = parts
    if gradient_tape.is_live(x):
        return x
    array = strided.on_host(x._data) if isinstance(x, Array) else np.asarray(x)
    return array[()] if is_scalar else array


def _run(handler: Any, lengths: list[int], *arrays: Any) -> Any:
    results = _core.launch(handler, list(arrays), lengths)
    return results if type(results) is tuple else (results,)


class Segment(Trace):
    def __init__(
        self,
        tape: Tape,
        name: str,
        options: _core.CompileOptions,
        make_handler: Callable[..., Any] | None,
        device: str | None,
        check_layout: Callable[[Any, Shape, Hashable], Any],
    ) -> None:
        """`check_layout` chooses the check for an array at a place, which should have about this shape."""
        self._check_layout = check_layout
        self._tape, self._name, self._options = tape, name, options
        self._make_handler = make_handler or handlers.handler_for
        self._live: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.num_held, self._ends = 0, itertools.count()
        #: Holds the values that give a tracer its dtype and shape before any graph has read it.
        self._limbo = _core.Graph()
        self._argument_ranks: dict[int, int] | None = None
        #: Whether a float from outside has become a constant. It may have come from `float(x)` under eager
        #: `grad`.
        self.has_other_floats = False
        self.launches = 0
        super().__init__(device)

    def start_graph(self) -> None:
        super().start_graph()
        self._inputs: list[_Input] = []
        #: Whether an op has had integers as operands, which it may have to check even if its result is
        #: unused.
        self.may_raise = False
        #: Whether an op stands inside a `try` or a `with`.
        self.is_guarded = False

    def hold(self, x: Any, *, is_numpy: bool, derivation: Derivation | None = None) -> Any:
        x._held, self.num_held = Held(self.num_held, is_numpy, derivation), self.num_held + 1
        self._live[x._held.number] = x
        return x

    def over(self, register: Register, name: str, role: Role) -> Tracer:
        """A tracer for the real array in a register whose layout is known."""
        layout: Layout = register.layout
        x = Array.__new__(Tracer)
        x._window = Window.onto(self._limbo.full(layout.shape, np.False_, layout.dtype), None)
        x._trace, x._role = self, role
        x._window.storage.home, x._window.strides = register, layout.strides
        x._window.storage.name = name
        return x

    def layout_of(
        self, register: Register, label: str | None = None, like: Shape = (), place: Hashable = None
    ) -> Layout | None:
        """Foreign code can reshape an array in place, so this is checked again after any has run."""
        is_number = register.layout is not None and not issubclass(register.layout.kind, np.ndarray | Array)
        is_skipped = self._tape.is_rehearsal and register.layout and self._tape.value(register) is UNKNOWN
        if register.epoch != self._tape.epoch and not is_number and not is_skipped:
            like, is_new = register.layout.shape if register.layout else like, self._tape.upcoming() is None
            check = self._tape.check(register, lambda value: self._check_layout(value, like, place), label)
            register.layout = layouts.bound(self._tape, check, is_new=is_new)
            register.epoch = self._tape.epoch
        layout: Layout | None = register.layout
        return layout

    def checked_layout(self, storage: Storage) -> Layout:
        layout = None if storage.home is None else self.layout_of(storage.home, like=storage.value.shape)
        if layout is None or (layout.dtype, layout.shape) != (storage.value.dtype, storage.value.shape):
            raise Untraceable("the shape or dtype of an array changes in place")
        return layout

    def feed(self, storage: Storage) -> None:
        layout = self.checked_layout(storage)
        self.placement.add_captured(layout.device, layout.shape)
        storage.value = self.graph.strided_input(storage.name, layout.dtype, layout.shape, layout.steps)
        storage.graph = self.graph
        self._inputs.append(_Input(layout, storage))

    def add_constant(self, name: str, array: NumpyArray) -> _core.Value:
        self._inputs.append(_Input(Layout(np.ndarray, array.dtype), None, array))
        return super().add_constant(name, array)

    def live(self) -> list[Any]:
        """The arrays that the function still holds."""
        return list(self._live.values())

    def fed(self) -> list[Storage]:
        """The storages that are inputs of the graph."""
        return [each.storage for each in self._inputs if each.storage is not None]

    def views(self) -> list[Tracer]:
        return [x for x in self._live.values() if type(x) is Tracer and x._held.derivation is not None]

    def recheck(self, x: Any) -> None:
        """Makes sure that foreign code has not changed the shape or the dtype of an array in place."""
        if type(x) is Tracer and x._held.derivation is None and x._window.storage.home is not None:
            self.checked_layout(x._window.storage)

    def has_writes(self) -> bool:
        return any(each.storage is not None and each.storage.written is not None for each in self._inputs)

    def _needing_homes(self, wanted: Iterable[Any] | None) -> list[Tracer]:
        arrays = [x for x in (self._live.values() if wanted is None else wanted) if type(x) is Tracer]
        if any(x._window.storage.is_in_doubt for x in arrays):
            raise tracers.doubt()
        return [x for x in arrays if x._held.derivation is None and x._window.storage.home is None]

    def _detach_written_copies(self) -> None:
        """A reshape that may be a view or a copy no longer follows from its base once it is written."""
        for x in list(self._live.values()):
            storage = x._window.storage if type(x) is Tracer else None
            if storage and storage.twins and storage.written and not storage.home and not x._window.steps:
                x._held.derivation = None

    def _move_out(self) -> None:
        """Under eager `grad`, a written array gets new memory, since a gradient may need the old elements."""
        if any(each.layout.kind is gradient_tape.Recorded for each in self._inputs):
            for place, each in enumerate(self._inputs):
                if each.storage and each.storage.written is not None and not each.storage.home.is_shared:
                    self._inputs[place] = each._replace(
                        storage=Storage(each.storage.value, None, each.storage.home)
                    )
                    each.storage.home = None

    def end(
        self, wanted: Iterable[Any] | None = None, results: Sequence[Tracer] = (), *, as_numpy: bool = True
    ) -> list[Register]:
        """Launches the work so far, and gives a register with a copy of each of `results`.

        The tracers that are `wanted` get homes. By default those are all that the function still holds.
        """
        number = next(self._ends)
        values = trace.run_in(self, lambda: list(map(tracers.value_of, results)))
        logged = self._tape.upcoming()
        self._detach_written_copies()
        self._move_out()
        if logged is None:
            homed = self._needing_homes(wanted)
            numbers = tuple(x._held.number for x in homed)
            is_needed = bool(homed or results or self.checks or self.may_raise or self.has_writes())
        else:
            is_needed = logged.kind is StepKind.launch and logged.detail.number == number
            numbers = logged.detail.homed if is_needed else ()
        first = self._order_inputs() if logged is None and is_needed else []
        inputs = [each for each in self._inputs if each.storage is not None]
        registers: list[Register] = []
        if is_needed:
            step = None
            is_recorded = any(each.layout.kind is gradient_tape.Recorded for each in inputs)
            if wanted is None:
                self._options = self._options.among_others()
            if is_recorded:
                self._tape.symbols.pin_all()
            if logged is None:

                def compiled() -> Step:
                    outputs = [
                        _Output(
                            x._window.storage.value, x._held.is_numpy, x._role is Role.SCALAR, _order_of(x)
                        )
                        for x in homed
                    ]
                    outputs += [
                        _Output(value, as_numpy, not value.shape, None if is_recorded else memory_order(x))
                        for x, value in zip(results, values, strict=True)
                    ]
                    return self._compiled(first, outputs, number, numbers)

                # Catching up skips this, and must still come to the same lengths.
                step = self._tape.symbols.isolate(lambda: trace.run_in(self, compiled))
            run = functools.partial(_run, step and step.subject, self._tape.symbols.samples)
            operands = [each.storage.home for each in inputs if each.storage]
            registers = self._tape.launch(step, run, operands, len(numbers) + len(results))
            self.launches += 1
            for held, register in zip(numbers, registers, strict=False):
                if (x := self._live.get(held)) is not None:
                    self._settle(x, register, is_recorded=is_recorded)
        for each in inputs:
            assert each.storage is not None
            each.storage.settle(each.storage.home)
        self.start_graph()
        return registers[len(numbers) :]

    def _settle(self, x: Tracer, register: Register, *, is_recorded: bool) -> None:
        x._window.storage.settle(register)
        register.is_shared = False
        if not is_recorded and _order_of(x) is None:
            kind = Array if not x._held.is_numpy else x.dtype.type if x._role is Role.SCALAR else np.ndarray
            steps, strides = (strided.row_major_strides(x.shape, size) for size in (1, x.itemsize))
            device = checks.CPU if x._held.is_numpy else self.placement.device
            register.layout, register.epoch = (
                Layout(kind, x.dtype, x.shape, steps, strides, device),
                self._tape.epoch,
            )

    def _order_inputs(self) -> list[int]:
        """Puts the arguments first, in the order of the call, and gives the places that they had.

        The order of nodes decides the ids of kernels, under which schedules and tuning are stored. It has no
        bearing on results, so this may look at the real arguments.
        """
        ranks = self._argument_ranks
        if ranks is None:
            ranks = self._argument_ranks = {}
            with contextlib.suppress(ValueError):  # An argument may contain itself.
                for argument in self._tape.values[: self._tape.num_arguments]:
                    for leaf in trees.leaves(argument):
                        ranks.setdefault(id(leaf), len(ranks))
        found = [
            (ranks.get(id(self._tape.value(each.storage.original))), place)
            for place, each in enumerate(self._inputs)
            if each.storage is not None and each.storage.original is not None
        ]
        first = [place for _, place in sorted(pair for pair in found if pair[0] is not None)]
        self._inputs = [self._inputs[place] for place in dict.fromkeys([*first, *range(len(self._inputs))])]
        return first

    def _compiled(
        self,
        first: list[int],
        outputs: list[_Output],
        number: int,
        homed: tuple[int, ...],
    ) -> Step:
        positions, arguments, inputs = itertools.count(), itertools.count(), self._inputs

        def output(value: _core.Value) -> int:
            self.graph.output(value)
            return next(positions)

        device = self.placement.device
        is_recorded = any(each.layout.kind is gradient_tape.Recorded for each in inputs)
        all_numpy = device == checks.CPU and not is_recorded and all(each.is_numpy for each in outputs)

        def recipe(value: _core.Value, is_numpy: bool, is_scalar: bool, order: Shape | None) -> trees.Recipe:
            array = output_in_order(output, value, order)
            is_native = not is_numpy or (all_numpy and is_scalar == (not value.shape))
            return array if is_native else (functools.partial(_as_numpy, is_scalar), (array,))

        parts = tuple(recipe(*each) for each in outputs)
        result = parts[0] if len(parts) == 1 else (tuple, parts)
        writable = [
            effects.Writable(
                f"the array {each.storage.name!r}",
                place,
                next(arguments),
                each.storage,
                each.layout.shape,
                each.layout.strides,
            )
            for place, each in enumerate(inputs)
            if each.storage is not None
        ]
        weight = Weight.EFFECT if self.has_writes() else Weight.BARRIER
        done = effects.with_effects(self._name, result, writable, output)
        traced = Traced(
            self.graph.with_inputs_first(first),
            tuple(each.constant for each in inputs),
            done.recipe,
            device,
            done.updates,
            result,
            tuple((i, _raw_layout(each.layout)) for i, each in enumerate(inputs) if each.layout.is_irregular),
        )
        handler = None
        if not self._tape.is_rehearsal and self._tape.failure is None:
            try:
                handler = self._make_handler(
                    traced,
                    self._options,
                    returns_numpy=all_numpy,
                    is_recorded=is_recorded,
                    has_other_floats=self.has_other_floats,
                )
            except _errors.Error as error:
                raise CompileError(error) from None
        return Step(StepKind.launch, handler, (), weight=weight, detail=Program(number, homed, traced))


class CompileError(BaseException):
    """The compiler has refused a graph or its options. The call ends with `error`."""

    def __init__(self, error: Exception) -> None:
        self.error = error
