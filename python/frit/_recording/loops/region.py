"""The interpreter while it writes a routine: which calls become instructions, and which stay its own."""

from __future__ import annotations

import functools
import math
import operator
import types
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from frit import _core, _frames, _gradients
from frit._base import trees
from frit._interop import numpy_calls
from frit._ops import creation
from frit._recording import attributes, foreign, iteration
from frit._recording.frames import Frame
from frit._recording.loops import arithmetic, folds, iterators
from frit._recording.loops.arguments import Arguments
from frit._recording.loops.counting import Counted, Counter
from frit._recording.loops.exploring import Explorer
from frit._recording.loops.generators import Generators
from frit._recording.loops.iterators import NativeRange
from frit._recording.machine import Machine
from frit._recording.values import Args, Iteration, Kwargs, MethodCall, Ref
from frit._routines import elementwise, functions, indexing, operands, scalars, table
from frit._routines.ir import BOOL, Value
from frit._routines.merging import Form, Merger
from frit._routines.values import (
    PYTHON_BOOL,
    Builder,
    Deferred,
    Either,
    Kind,
    Native,
    NativeArray,
    Scalar,
)
from frit._routines.writer import Unsupported
from frit._tracing.known_arrays import Known
from frit._tracing.operands import leaves
from frit._tracing.tracers import Local, Role

#: An array op on more elements is quicker as a kernel, fused with its neighbours and on all threads.
#: A gradient takes 41 bytes for each operation of a routine, so there it pays much sooner.
_LARGE, _LARGE_WITH_GRADIENT = 1 << 14, 1 << 9
#: An inner loop of up to so many trips is unrolled, so that its variable can index a list.
_FEW_TRIPS, _MOST_COPIES = 4, 2
_MAKERS = frozenset(
    {np.array, np.asarray, np.arange}
    | {getattr(module, name) for module in (np, creation) for name in ("empty", "zeros", "ones", "full")}
)
_DIVIDING = frozenset({operator.floordiv, operator.ifloordiv, operator.mod, operator.imod, divmod})
_INDEX_TRICKS = frozenset(map(type, (np.r_, np.c_, np.mgrid, np.ogrid)))
_PASS = object()


class TooLarge(Unsupported):
    pass


def _only_computes(m: Machine, function: Any, args: Args, result: Any) -> bool:
    """Whether the call can have given no array but a new one."""
    if function is operator.getitem:
        return m.type_of(args[0]) in _INDEX_TRICKS or issubclass(m.type_of(args[0]), np.generic)
    if type(function) is MethodCall:
        return issubclass(m.type_of(args[0]), np.ufunc | np.generic)
    if any(function is each for each in elementwise.OPERATORS):
        return isinstance(m.see(result), Local) and any(issubclass(m.type_of(x), np.generic) for x in args)
    return numpy_calls.only_computes(function)


class Region:
    def __init__(self, m: Machine, *, may_overlap: bool) -> None:
        self.m = m
        self.w = Builder(self._note_size, may_overlap=may_overlap, is_differentiated=m.is_differentiated)
        self.arguments = Arguments(m, self.w)
        self.merger = Merger(self.w, self.arguments.mergeable)
        self._counter = Counter(m, self.merger, self.arguments)
        self.generators = Generators(m, self.w, self.arguments)
        self.forms: dict[Hashable, list[Form | None]] = {}
        self.unrolled: list[int] = []
        #: Whether an array op is large, and whether one has a shape that changes with the trip.
        self.has_large = self.has_varying = False
        #: Whether the function may catch an error of the loop's.
        self.is_guarded = m.is_in_try

    def _note_size(self, bounds: Sequence[Any]) -> None:
        size = math.prod(bound for bound in bounds if bound is not None)
        self.has_varying |= any(bound is None for bound in bounds)
        self.has_large |= size > (_LARGE_WITH_GRADIENT if self.m.is_differentiated else _LARGE)
        if self.has_large and not self.m.is_differentiated:
            raise TooLarge

    def _is_native(self, value: Any) -> bool:
        return isinstance(self.m.see(value), Native | Local)

    def _holds_native(self, value: Any) -> bool:
        return any(map(self._is_native, leaves(value)))

    def _plain(self, result: Any) -> Any:
        """A number that is known goes back to the interpreter as a constant."""
        if type(result) is Scalar and result.value.known is not None:
            return result.kind.type(result.value.known)
        return result

    def condition(self, value: Any) -> Value:
        if not self._is_native(value):
            return self.w.constant(self.m.truth(value), BOOL)
        x = self.arguments.native(value)
        return scalars.truth(
            self.merger, x if isinstance(x, Scalar | Either) else operands.only_element(self.merger, x)
        )

    def run(self, frame: Frame, step: Callable[[Any, Any], Any] | None = None) -> Any:
        self.m.frames.append(frame)
        try:
            return Explorer(self, frame, step).function()
        except Unsupported as refusal:
            refusal.place = refusal.place or self.m.place
            raise
        finally:
            self.m.frames.pop()

    # Calls.

    def call(
        self, function: Any, args: Args, kwargs: Kwargs, otherwise: Callable[[Any, Args, Kwargs], Any]
    ) -> Any:
        """`otherwise` is what the interpreter does by itself."""
        self.is_guarded = self.is_guarded or self.m.is_in_try
        function = self.generators.function(function) or function
        special = _SPECIAL.get(id(function))
        result = _PASS if special is None or not args else special(self, function, *args, **kwargs)
        if result is _PASS and self._is_for_table(function, args, kwargs):
            result = self._by_table(function, args, kwargs)
        if result is not _PASS:
            return self._plain(result)
        if any(type(x) is Deferred for x in leaves((args, kwargs))):
            self.w.settle()
        newest = self.m.segment.num_held
        result = otherwise(function, args, kwargs)
        return self._for_each_trip(
            result, newest, only_computes=_only_computes(self.m, function, args, result)
        )

    def _for_each_trip(self, result: Any, newest: int, *, only_computes: bool) -> Any:
        """The interpreter makes an array once, before the loop. Each trip needs one of its own."""
        x = self.m.see(result) if only_computes else result
        if type(x) in (tuple, list) and only_computes:
            return type(x)(self._for_each_trip(each, newest, only_computes=True) for each in x)
        if type(x) is Ref and only_computes and issubclass(x.kind, tuple | list):
            raise Unsupported("it makes several arrays at once, from numbers that change between calls")
        is_made = isinstance(x, Local) and (
            only_computes or isinstance(x, Known) or x._role is Role.TEMPORARY
        )
        if not is_made or x._held.number < newest:
            return result
        copy = table.METHODS["copy"](self.merger, self.arguments.native(x))
        return self.w.in_memory(copy) if isinstance(copy, NativeArray) else copy

    def _is_for_table(self, function: Any, args: Args, kwargs: Kwargs) -> bool:
        """Whether the call only computes, on something that the routine has, or makes an array."""
        if type(function) is MethodCall:
            return self._is_native(args[0])
        is_jitted = type(function) is _core.Dispatcher and function._policy.roots is not None
        is_op = not is_jitted and (numpy_calls.only_computes(function) or _frames.is_frits(function))
        is_built_in = type(function) is types.BuiltinFunctionType or any(
            function is kind for kind in (int, float, bool)
        )
        if not is_op and not (is_built_in and functions.find(function)):
            return False
        if function in (len, operator.getitem, operator.setitem):
            return self._is_native(args[0])
        look = self._holds_native if is_op or function in (min, max) else self._is_native
        return function in _MAKERS or any(map(look, (*args, *kwargs.values())))

    def _by_table(self, function: Any, args: Args, kwargs: Kwargs) -> Any:
        ours = table.METHODS.get(function.name) if type(function) is MethodCall else functions.find(function)
        if ours is None:
            raise Unsupported(f"it calls {foreign.name_of(function)}")
        natives = [
            self.arguments.native(x, is_divisor=True)
            if place and function in _DIVIDING
            else self.arguments.deep(x)
            for place, x in enumerate(args)
        ]
        if function in elementwise.OPERATORS and not all(isinstance(x, Native) for x in natives):
            # Beside an array a list is one too. Otherwise an object of the user's may take the operator.
            are_arrays = all(isinstance(x, Native | list | tuple) for x in natives)
            if not are_arrays or not any(isinstance(x, NativeArray) for x in natives):
                return _PASS
        try:
            return ours(self.merger, *natives, **{name: self.arguments.deep(x) for name, x in kwargs.items()})
        except TypeError as error:
            if error.__traceback__ is None or error.__traceback__.tb_next is not None:
                raise
            raise Unsupported(f"it calls {foreign.name_of(function)} with these arguments") from None

    def _of_each_type(self, x: Any, holds: Callable[[Any], bool]) -> Scalar:
        conditions = [condition for condition, each in x.options if holds(each)]
        is_sure = len(conditions) == len(x.options)
        return Scalar(
            PYTHON_BOOL, self.w.true if is_sure else functools.reduce(self.w.either, conditions, self.w.false)
        )

    def _attribute(self, function: Any, x: Any, name: Any, *default: Any) -> Any:
        m, x = self.m, self.m.see(x)
        if function is getattr and (method := self.generators.attribute(x, name)) is not None:
            return method
        if type(x) is Either and function is hasattr:
            return self._of_each_type(x, lambda each: hasattr(m.type_of(each), name))
        is_of_layout = isinstance(x, Local) and name in ("shape", "ndim", "size", "dtype", "itemsize")
        if not self._is_native(x) or is_of_layout:
            return _PASS
        kinds = [m.type_of(each) for _, each in x.options] if type(x) is Either else [m.type_of(x)]
        has_it = all(hasattr(kind, name) for kind in kinds if kind is not type(None))
        if function is hasattr or (default and not has_it):
            return has_it if function is hasattr else default[0]
        for condition, each in x.options if type(x) is Either else ():
            self.w.fail_if(condition if each is None else self.w.false)
        if has_it and name in table.ATTRIBUTES:
            return table.ATTRIBUTES[name](self.merger, self.arguments.native(x))
        if not has_it or name not in table.METHODS:
            raise Unsupported(f"it uses .{name}")
        return attributes.method(m, MethodCall(name), x)

    def _identity(self, function: Any, a: Any, b: Any) -> Any:
        a, b = sorted(map(self.m.see, (a, b)), key=lambda x: not isinstance(x, Native))
        if not isinstance(a, Native):
            return _PASS
        if self._is_native(b) or type(b) is Ref or isinstance(b, int | float | tuple):
            raise Unsupported("it compares the identities of numbers or arrays")
        is_same = self._of_each_type(a, lambda each: each is b).value if type(a) is Either else self.w.false
        return Scalar(PYTHON_BOOL, is_same if function is operator.is_ else self.w.negated(is_same))

    def _is_instance(self, _: Any, x: Any, classes: Any) -> Any:
        if type(x) is not Either:
            return _PASS
        return self._of_each_type(x, lambda each: self.m.truth(self.m.apply(isinstance, each, classes)))

    def _equality(self, function: Any, a: Any, b: Any) -> Any:
        """Of tuples, such as shapes."""
        if type(a) is not tuple or type(b) is not tuple or not self._holds_native((a, b)):
            return _PASS
        differs = self.w.constant(len(a) != len(b), BOOL)
        for pair in zip(a, b, strict=False):
            x, y = map(self.arguments.native, pair)
            are_ints = all(type(each) is Scalar and each.value.is_index for each in (x, y))
            if not are_ints and scalars.is_number(x):  # In a tuple, a NaN equals itself, but no other NaN.
                self.w.fail_if(self.condition(self.m.apply(operator.ne, x, x)))
            one = (
                self.w.differs(x.value, y.value)
                if are_ints
                else self.condition(self.m.apply(operator.ne, x, y))
            )
            differs = self.w.either(differs, one)
        return Scalar(PYTHON_BOOL, differs if function is operator.ne else self.w.negated(differs))

    def _contains(self, _: Any, container: Any, item: Any) -> Any:
        if not self._is_native(item) or self.m.type_of(container) not in (list, tuple, frozenset):
            return _PASS
        container = self.m.see(container)
        items = (
            sorted(container, key=repr) if type(container) is frozenset else self.arguments.deep(container)
        )
        found = (self.condition(self.m.apply(operator.eq, item, each)) for each in items)
        return Scalar(PYTHON_BOOL, functools.reduce(self.w.either, found, self.w.false))

    def _item(self, _: Any, container: Any, key: Any) -> Any:
        """Of a list or a tuple, at a place that changes with the trip."""
        container = self.m.see(container)
        if self._is_native(container) or not self._holds_native(key):
            return _PASS
        key = self.arguments.deep(key)
        is_sequence = self.m.type_of(container) in (list, tuple) and scalars.is_number(key)
        if not is_sequence or (array := self.arguments.table(container)) is None:
            raise Unsupported(f"it indexes a {self.m.type_of(container).__name__} at a place that changes")
        index = scalars.as_index(self.merger, key)
        self.w.fail_if(
            self.w.either(
                self.w.negated(self.w.below(index, array.shape[0])),
                self.w.below(self.w.add(index, array.shape[0]), self.w.constant(0)),
            )
        )
        return Scalar(Kind(array.dtype, True), indexing.select(self.merger, array, key).value)

    def _fold(self, function: Any, iterable: Any, *rest: Any, **options: Any) -> Any:
        """`sum`, `min` or `max` of an array or of a generator."""
        m, iterable = self.m, self.m.see(iterable)
        is_generator = type(iterable) is Iteration and iterable.frame is not None and not iterable.is_started
        if is_generator and iterators.is_held_elsewhere(m, iterable):
            raise Unsupported(f"it takes the {function.__name__} of a generator that a variable holds")
        is_ours = (
            is_generator or self._is_native(iterable) or (function is sum and self._holds_native(iterable))
        )
        if options or (rest and function is not sum) or not is_ours:
            return _PASS
        generator = iterable if is_generator else m.apply(folds.items, iterable)
        generator.is_started, generator.taken, frame = True, 1, generator.frame
        frame.stack.append(None)
        frame.locals.append((*rest, 0)[0] if function is sum else None)
        self.run(
            frame,
            functools.partial(m.apply, {sum: operator.add, min: folds.least, max: folds.most}[function]),
        )
        if frame.locals[-1] is None:
            raise Unsupported(f"it takes the {function.__name__} of nothing")
        return (
            frame.locals[-1] if function is sum else scalars.narrowed(self.merger, frame.locals[-1], Scalar)
        )

    def _arithmetic(self, function: Any, *args: Any, **kwargs: Any) -> Any:
        is_ours = self._holds_native((args, kwargs))
        return self.m.call(arithmetic.FUNCTIONS[function], args, kwargs) if is_ours else _PASS

    def _range(self, _: Any, *args: Any) -> Any:
        return NativeRange(args) if any(map(self._is_native, args)) else _PASS

    def _iterate(self, function: Any, x: Any) -> Any:
        if (iterators.range_arguments(x) is not None and type(x) is not NativeRange) or not self._is_native(
            x
        ):
            return _PASS
        x = self.m.see(x)
        if type(x) is not NativeRange:
            x = scalars.narrowed(self.merger, x, NativeArray)
            x = self.w.in_memory(x) if isinstance(x, NativeArray) else x
            self.m.apply(len, x)

        def items() -> Any:
            if type(x) is NativeRange:
                raise Unsupported("it uses a range that changes with the trip, outside a for")
            places = range(self.m.index(self.m.apply(len, x)))
            yield from (
                self.m.apply(operator.getitem, x, i) for i in places[:: 1 if function is iter else -1]
            )

        return iteration.started_by(function, (x,), items())

    def _stop_gradient(self, _: Any, x: Any) -> Any:
        return (
            elementwise.stop_gradient(self.merger, self.arguments.native(x)) if self._is_native(x) else _PASS
        )

    def _children(self, _: Any, x: Any) -> Any:
        return (
            None
            if self._is_native(x) and not any(isinstance(each, tuple) for _, each in self.merger.options(x))
            else _PASS
        )

    # Iterators.

    def counted(self, iterator: Any, others: list[Any], *, is_outermost: bool) -> Counted | None:
        """None if the loop is to be unrolled. `others` is all else that its frame still needs."""
        may_unroll = not is_outermost and len(self.unrolled) < _MOST_COPIES
        is_short = may_unroll and iterators.is_long(self.m, iterator, _FEW_TRIPS) is False
        is_shared = iterators.is_held_elsewhere(self.m, iterator, others)
        found = None if is_short or is_shared else self._counter.of(iterator)
        is_ours = type(iterator) is Iteration and id(iterator) not in self.m.escaped
        if found is None and (
            is_outermost or not is_ours or iterators.is_long(self.m, iterator, 4 * _FEW_TRIPS)
        ):
            what = (
                "an iterator that is used elsewhere"
                if is_shared
                else "something other than a range or an array"
            )
            raise Unsupported(f"it loops over {what}")
        return found


_SPECIAL: dict[int, Callable[..., Any]] = {
    id(function): method
    for method, functions_ in (
        (Region._attribute, (getattr, hasattr)),
        (Region._identity, (operator.is_, operator.is_not)),
        (Region._is_instance, (isinstance,)),
        (Region._equality, (operator.eq, operator.ne)),
        (Region._contains, (operator.contains,)),
        (Region._item, (operator.getitem,)),
        (Region._fold, (sum, min, max)),
        (Region._arithmetic, tuple(arithmetic.FUNCTIONS)),
        (Region._range, (range,)),
        (Region._iterate, (iter, reversed)),
        (Region._stop_gradient, (_gradients.stop_gradient,)),
        (Region._children, (trees.children,)),
    )
    for function in functions_
}
