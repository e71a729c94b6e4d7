"""Deciding what to do with each call that the function makes. Operators are calls too."""

from __future__ import annotations

import functools
import types
from typing import Any

import numpy as np

from frit import _core, _frames
from frit._interop import numpy_calls
from frit._ops.mask_selection import Selection
from frit._recording import (
    array_work,
    attributes,
    containers,
    custom_rules,  # noqa: F401 (It registers its models.)
    data,
    escaping,
    foreign,
    functions,
    iteration,
    library,
    operators,  # noqa: F401 (It registers its models.)
    results,
    values,
)
from frit._recording.loops import rolling
from frit._recording.machine import MODELS, Machine, model
from frit._recording.tape import Register
from frit._recording.values import (
    MISSING,
    Args,
    Closure,
    Kwargs,
    MethodCall,
    Opaque,
    Raised,
    Ref,
    Source,
    Virtual,
)
from frit._routines.values import View
from frit._tracing import operands
from frit._tracing.trace import Untraceable
from frit._tracing.tracers import Local, Role, Tracer


def _refuse_finaliser(m: Machine, kind: type) -> None:
    """Only CPython runs a `__del__` at the right moment. The standard library's just release things."""
    if (finaliser := m.lookup(kind, "__del__")) is not MISSING:
        if type(finaliser) is Ref or not _frames.is_builtin_or_standard(finaliser):
            m.give_up(f"it makes a {kind.__name__}, which has a __del__")
        raise Opaque


@model(object.__new__)
def _new_object(m: Machine, kind: Any, /) -> Any:
    kind = m.see(kind)
    if not isinstance(kind, type) or not values.can_be_local(kind):
        raise Opaque
    _refuse_finaliser(m, kind)
    return data.fold(m, object.__new__, (kind,), {})


@model(tuple.__new__)
def _new_tuple(m: Machine, kind: Any, items: Any = (), /) -> Any:
    kind = m.see(kind)
    if not isinstance(kind, type) or not issubclass(kind, tuple):
        raise Opaque
    _refuse_finaliser(m, kind)
    return data.fold(m, tuple.__new__, (kind, iteration.to_list(m, items)), {})


@model(object.__init__)
def _init_object(m: Machine, instance: Any, /) -> None:
    pass


class Interpreter(Machine):
    def run(self, num_arguments: int) -> Any:
        """Calls the job's function on the arguments that the tape starts with, and gives its real result."""
        try:
            try:
                if self.job.enter is not None:
                    return self.tape.finish(self.job.enter(self, num_arguments))
                args, kwargs = self.arguments(num_arguments)
                result = self.call(values.adopted(self.job.function), args, kwargs)
                del args, kwargs
            except Raised as raised:
                self._unwind(raised.error)
                raise raised from None
            self._close_generators()
            return self.tape.finish(results.finish(self, result))
        except Untraceable as error:
            self.give_up(str(error))

    def _unwind(self, error: BaseException) -> None:
        """What the function did before it raised stays done, unless that was only to write into arrays."""
        for _, items in list(self.suspended.values()):
            iteration.close_dropped(self, items)
        segment, stored = self.segment, [value for _, _, value in self.memory.stores]
        may_fail_first = (segment.may_raise or segment.checks) and not segment.has_writes()
        is_trip = self.job.enter is not None
        if self.tape.has_effects or stored or may_fail_first or is_trip or id(error) in self.returned:
            foreign.flush(self, escaping.reachable(self, [*stored, error]).values())
            escaping.real(self, error)

    def _close_generators(self) -> None:
        iteration.close_all_dropped(self)
        if self.suspended and not self.tape.is_plain:
            self.give_up("it leaves a generator inside a try or a with")

    def arguments(self, count: int) -> tuple[Args, Kwargs]:
        """Checks the arguments. The last of the `count` registers has their keywords."""
        keywords = self.pin(Ref(Register(count - 1), Source.ARGUMENT, "keywords")) or ()
        positional = count - 1 - len(keywords)
        given = []
        for place, name in enumerate([*range(positional), *keywords]):
            path = name if isinstance(name, str) else (self.job.positional[name:] or [f"args[{name}]"])[0]
            is_static = name in self.job.static
            ref = Ref(Register(place), Source.CAPTURED if is_static else Source.ARGUMENT, path, name)
            ref.noun = "argument"
            if self.is_number(seen := self.see(ref)) and is_static:
                self.pin(ref)
            if type(seen) is Tracer:
                self.array_arguments.append(seen)
            given.append(ref)
        return tuple(given[:positional]), dict(zip(keywords, given[positional:], strict=True))

    def call(self, function: Any, args: Args, kwargs: Kwargs | None = None) -> Any:
        kwargs = kwargs or {}
        is_ours = (
            type(function) is Virtual and function.invoke is not None and id(function) not in self.escaped
        )
        try:
            if self.tape.is_plain and not is_ours:
                raise Opaque
            if self.region is None:
                result = self._followed(self.see(function), args, kwargs)
            else:
                result = self.region.call(self.see(function), args, kwargs, self._followed)
            self.note_pins()
            return result
        except Opaque as declined:
            self.note_pins()
            reason, refusal = declined.reason, declined.refusal
        if (
            not self.frames
            and not self.tape.has_effects
            and not self.tape.is_plain
            and refusal is None
            and self.array_ops == 0
        ):
            self.give_up(reason or "frit does not follow it")
        try:
            return foreign.call_foreign(self, function, args, kwargs, reason)
        except Raised as raised:
            # NumPy refuses it too. frit's own error names the op and the way out.
            if refusal is not None and isinstance(raised.error, TypeError):
                raise Raised(refusal) from None
            raise

    def at_loop(self, frame: Any, loop: Any) -> bool:
        return self.region is None and rolling.at_header(self, frame, loop)

    def before_launch(self, *, is_steered: bool) -> None:
        rolling.before_launch(self, is_steered=is_steered)

    def _followed(self, function: Any, args: Args, kwargs: Kwargs) -> Any:
        if (ours := MODELS.get(id(function))) is not None:
            try:
                return ours(self, *args, **kwargs)
            except TypeError as error:
                if error.__traceback__ is None or error.__traceback__.tb_next is not None:
                    raise
                raise Opaque from None  # The model does not take these arguments.
        kind = self.type_of(function)
        if type(function) is Closure:
            return functions.step_into(self, function, function, args, kwargs)
        if isinstance(function, Virtual) and function.invoke is not None:
            return function.invoke(args, kwargs)
        if type(function) is MethodCall:
            return self._method(function, args, kwargs)
        if kind is _core.Dispatcher and function._policy.roots is not None:
            return self.call_jitted(values.adopted(function._policy.function), args, kwargs)
        if type(function) is not Ref and (numpy_calls.only_computes(function) or _frames.is_frits(function)):
            return array_work.call(self, function, args, kwargs)
        if kind is types.FunctionType:
            return self._python_function(function, args, kwargs)
        if isinstance(function, type):
            return self._construct(function, args, kwargs)
        return self._callable_object(function, kind, args, kwargs)

    def call_jitted(self, function: Any, args: Args, kwargs: Kwargs) -> Any:
        """Another jitted function becomes part of this one's programs. Its results still own their memory."""
        result = self.call(function, args, kwargs)

        def is_shared(leaf: Any) -> bool:
            x = self.see(leaf) if type(leaf) is not Ref or leaf.source is Source.CAPTURED else None
            if type(x) is View:
                return not any(given is x for given in operands.leaves((args, kwargs)))
            if type(x) is not Tracer or (x._held.derivation is None and x._role is not Role.ARGUMENT):
                return False
            return (
                not any(self.see(given) is x for given in operands.leaves((args, kwargs)))
                and not x._held.is_argument
            )

        if self.tape.is_plain or not any(map(is_shared, operands.leaves(result))):
            return result
        return data.replaced(result, lambda x: self.apply(MethodCall("copy"), x) if is_shared(x) else x)

    def _method(self, method: MethodCall, args: Args, kwargs: Kwargs) -> Any:
        owner = self.see(args[0])
        is_numpys = isinstance(owner, np.generic) or (
            isinstance(owner, np.ufunc) and numpy_calls.is_elementwise(owner)
        )
        if isinstance(owner, Local | Selection) or is_numpys:
            if method.name in ("item", "tolist") and not isinstance(owner, Selection):
                return data.pure(self, method, args, kwargs)
            return array_work.call(self, method, args, kwargs)
        if isinstance(owner, np.ufunc):
            raise Opaque
        if method.name.startswith("format") and any(
            isinstance(x, type) for x in operands.leaves(data.Operands(self, (args, kwargs), {}).args)
        ):
            raise Opaque  # A field such as {0.name} reads an attribute.
        if self.type_of(owner) is str and method.name == "join":
            return self.call(str.join, args, kwargs)
        return data.pure(self, method, args, kwargs)

    def _python_function(self, function: Any, args: Args, kwargs: Kwargs) -> Any:
        closure = functions.parts_of(self, function)
        if (ours := library.model_for(closure.code)) is not None:
            return ours(self, closure, args, kwargs)
        return functions.step_into(self, function, closure, args, kwargs)

    def _construct(self, kind: type, args: Args, kwargs: Kwargs) -> Any:
        if (call := self.lookup(type(kind), "__call__")) is not type.__call__:
            return self.call(attributes.bound(self, call, kind, type(kind), "__call__"), args, kwargs)
        if issubclass(kind, BaseException) and values.is_immutable_class(kind):
            return data.pure(self, kind, args, kwargs)
        new, init = (self.lookup(kind, name) for name in ("__new__", "__init__"))
        if new is object.__new__ and (init is not object.__init__ or not (args or kwargs)):
            instance = _new_object(self, kind)
        elif type(new) is staticmethod:
            instance = self.call(values.adopted(new.__func__), (kind, *args), kwargs)
        else:
            raise Opaque
        if (
            kind in self.type_of(instance).__mro__
            and (init := self.lookup(self.type_of(instance), "__init__")) is not object.__init__
        ):
            self.call(attributes.special(self, instance, "__init__"), args, kwargs)
        return instance

    def _callable_object(self, function: Any, kind: type, args: Args, kwargs: Kwargs) -> Any:
        if type(function) is Ref and kind is types.MethodType:
            return self.call(
                self.field(function, "__func__"), (self.field(function, "__self__"), *args), kwargs
            )
        if type(function) is Ref and kind is types.BuiltinMethodType:
            owner = self.field(function, "__self__")
            if self.type_of(owner) in (list, dict, str, np.ufunc) or isinstance(self.see(owner), Local):
                return self.call(self.apply(getattr, owner, self.field(function, "__name__")), args, kwargs)
        method = self.lookup(kind, "__call__")
        if type(function) is Ref and method is functools.partial.__call__:
            leading = data.items_of(self, self.see(self.field(function, "args")))
            named = dict(containers.entries(self, self.field(function, "keywords")))
            if not any(self.type_of(x).__name__ == "_PlaceholderType" for x in leading):
                return self.call(self.field(function, "func"), (*leading, *args), named | kwargs)
        if _frames.is_frits_class(kind):
            return array_work.call(self, self.pin(function), args, kwargs)
        if self.type_of(method) in (types.FunctionType, _core.Dispatcher) and not isinstance(
            function, Virtual
        ):
            return self.call(method, (function, *args), kwargs)
        raise Opaque
