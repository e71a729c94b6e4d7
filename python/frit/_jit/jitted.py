"""The `jit` decorator."""

from __future__ import annotations

import collections
import functools
import inspect
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, Concatenate, ParamSpec, Protocol, Self, TypeVar, overload

import numpy as np

from frit import _core, _errors, _frames
from frit._base import checks, dlpack, trees
from frit._calls import dispatch, handlers
from frit._calls.boundary import Traced, trace_call
from frit._calls.dispatch import Argument, Call, Handler
from frit._calls.guards import Snapshot, holds
from frit._interop import einops_backend, interception
from frit._jit import captured_arrays, pickling, schedule_options, trace_reuse
from frit._jit.schedule_options import HintOption, ScheduleOption
from frit._tracing import operands
from frit._tracing.changing_floats import ChangingFloat
from frit._tracing.wrapped_ndarrays import Made

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)

#: How many traces one changing argument or variable may cause before it is named in a warning.
_RETRACES_BEFORE_WARNING = 10


class Jitted(Protocol[P, R_co]):
    """A function under `jit`."""

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...

    def explain(self, *args: Any, device: str | None = None, **kwargs: Any) -> _core.Report:
        """The kernels that a call with these arguments launches. Nothing is run.

        With a `device`, which need not exist, the arguments count as lying there.
        """

    @overload
    def __get__(self, instance: None, owner: type | None = None, /) -> Self: ...
    @overload
    def __get__(
        self: Jitted[Concatenate[Any, Q], R], instance: object, owner: Any = None, /
    ) -> Jitted[Q, R]: ...


class _BoundMethod(functools.partial[Any]):
    def explain(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.__getattr__("explain")(*self.args, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name == "__wrapped__":  # That function still takes `self`.
            raise AttributeError(name)
        return getattr(self.func, name)


def _is_array(x: Any) -> bool:
    return dispatch.is_numpy(x) or dlpack.is_producer(x)


class JitPolicy(dispatch.Policy):
    def __init__(
        self, function: Callable[..., Any], options: _core.CompileOptions, static_names: Iterable[str]
    ) -> None:
        super().__init__(function, _checked_static_names(function, static_names))
        self._options = options
        self._last_values: dict[str, object] = {}
        self._changes: collections.Counter[str] = collections.Counter()
        self._has_warned = False
        self._lends = False
        self._histories = trace_reuse.Histories(self)

    def describe(self, args: Iterable[Any], kwargs: dict[str, Any]) -> Call:
        return _core.Dispatcher(self)._describe(*args, **kwargs)

    def explain(self, /, *args: Any, device: str | None = None, **kwargs: Any) -> _core.Report:
        """The kernels that a call with these arguments launches. Nothing is run."""
        traced = self.trace_guarded(self.describe(args, kwargs), checks.as_device(device))
        return _core.explain(traced.graph, traced.in_place(self._options.on(traced.device)))

    def bind(self, dispatcher: _core.Dispatcher, instance: Any) -> Any:
        return _BoundMethod(dispatcher, instance)

    def adapt_object(self, leaf: Any, argument: Argument) -> None:
        name, kind = self.name_of(argument), type(leaf).__name__
        if argument == 0 and name in ("self", "cls"):
            return
        if isinstance(leaf, complex):
            raise _errors.unsupported(f"{self.name}: the complex number in {name!r}", "use real numbers")
        if argument not in self.static:
            raise _errors.TypeError(
                f"{self.name}: the argument {name!r} holds a {kind}, which is no array, number, string or "
                f"container of those; if it is a compile-time value, pass static_argnames={name!r} to jit"
            )
        if _is_array(leaf) or not isinstance(leaf, Hashable):
            raise _errors.TypeError(
                f"{self.name}: the static argument {name!r} holds a {kind}, which is not hashable; take it "
                "out of static_argnames, or pass a hashable value such as a tuple"
            )

    def inline(self, /, *args: Any, **kwargs: Any) -> Any:
        def as_traced(_path: str, leaf: Any) -> Any:
            return (
                operands.traced(self.name, leaf) if _is_array(leaf) and not isinstance(leaf, Made) else leaf
            )

        return self.run_traced(*self.map_arguments(as_traced, args, kwargs))

    def run_traced(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """Calls the function, and refuses changes to its containers, which are copies of the caller's."""
        before = list(self._walk(args, kwargs))
        einops_backend.register()
        with interception.intercepting():
            result = self.function(*args, **kwargs)
        after = dict(self._walk(args, kwargs))
        changed = {path for path, node in before if path not in after or after[path] is not node}
        changed |= after.keys() - dict(before).keys()
        if changed:
            raise _errors.TraceError.at_user_line(
                f"{self.name} changes {min(changed)}, in a container that it was given, and the caller "
                "would not see that. Copy the container first, and return the copy."
            )
        return result

    def _walk(self, args: list[Any], kwargs: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        arguments: list[tuple[Argument, Any]] = [*enumerate(args), *kwargs.items()]
        for argument, node in arguments:
            yield from trees.walk(node, self.name_of(argument))

    def make_handler(self, call: Call) -> Handler:
        return self._histories.handler_for(call, self._handler_by_tracing)

    def _plain_values(self, call: Call) -> tuple[dict[str, Any], list[Any]]:
        """The arguments' leaves that are not arrays, by path, and the roots for the guards' `Snapshot`."""
        others = {path: node for path, node in self._walk(call[0], call[1]) if not _is_array(node)}
        leaves = {path: node for path, node in others.items() if trees.children(node) is None}
        return leaves, [self.function, *leaves.values(), *map(type, others.values())]

    def trace_guarded(self, call: Call, device: str | None = None) -> Traced:
        """Traces with guards on what the function captures. On failure, retries through `captured_arrays`."""
        leaves, roots = self._plain_values(call)
        before = Snapshot(roots)
        if "type" in before.globals and ChangingFloat in map(type, leaves.values()):
            raise _errors.TraceError(f"{self.name} may call type(), which would see through a stand-in float")
        if not self._lends:
            try:
                return _guarded(trace_call(self, call, device), before, roots)
            except (TypeError, ValueError) as error:
                if not captured_arrays.may_help(before, error):
                    raise
                if not all(map(holds, Snapshot(roots).guards_since(before))):
                    error.add_note(
                        "The function had already changed its own state, so it cannot be traced again."
                    )
                    raise
        with captured_arrays.lock:
            before = Snapshot(roots)
            traced = _guarded(trace_call(self, call, device, captured_arrays.lending(before)), before, roots)
        self._lends = True
        return traced

    def _handler_by_tracing(self, call: Call) -> Handler:
        traced, (leaves, _) = self.trace_guarded(call), self._plain_values(call)
        causes = {f"the argument {path!r}": leaf for path, leaf in leaves.items() if path != "self"}
        causes |= {f"the variable {guard.key!r}": guard.value for guard in traced.guards if guard.is_named}
        self._warn_of_retraces(causes)
        returns_numpy = all(dispatch.is_numpy(original) for original, _ in call[2])
        return handlers.handler_for(call, traced, self._options, returns_numpy=returns_numpy)

    def _warn_of_retraces(self, causes: dict[str, Any]) -> None:
        if self._has_warned:
            return
        values = {cause: _summary(value) for cause, value in causes.items()}
        self._changes.update(
            cause for cause, value in values.items() if self._last_values.get(cause, value) != value
        )
        self._last_values = values
        for cause, count in self._changes.most_common(1):
            if count >= _RETRACES_BEFORE_WARNING:
                self._has_warned = True
                warnings.warn(
                    f"{self.name} has been traced again {count} times because {cause} keeps changing. Pass "
                    "it as an array argument, or a number as a NumPy scalar such as np.float32(value), to "
                    "have it read at run time.",
                    RuntimeWarning,
                    stacklevel=_frames.user_stacklevel(),
                )


def _guarded(traced: Traced, before: Snapshot, roots: list[Any]) -> Traced:
    before.refuse_stored_tracers()
    after = Snapshot(roots)
    guards = after.guards_since(before)
    after.replace_stand_ins()
    return traced._replace(guards=guards + traced.guards)


def _summary(value: Any) -> object:
    """A key that differs between values, and does not keep the value alive."""
    if type(value) is ChangingFloat:
        value = value._value
    if isinstance(value, int | float | str | np.generic):
        return type(value), value.hex() if isinstance(value, float) else value
    return id(value)


def _checked_static_names(function: Callable[..., Any], names: Iterable[str]) -> set[str]:
    wanted = {names} if isinstance(names, str) else set(names)
    parameters = dispatch.parameters_of(function).values()
    takes_any_keyword = any(p.kind is inspect.Parameter.VAR_KEYWORD for p in parameters)
    known = [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    for name in wanted.difference(known):
        if not takes_any_keyword or not isinstance(name, str):
            raise _errors.ValueError(
                f"jit: static_argnames has {name!r}, which is not among the parameters {known}"
            )
    return wanted


def compile_options(
    fusion: str = "full", schedule: ScheduleOption = "auto", fast_math: bool = False, hint: HintOption = None
) -> _core.CompileOptions:
    if not isinstance(fusion, str) or fusion not in _core.Fusion.__members__:
        raise _errors.ValueError(f'jit: fusion must be "none", "basic" or "full", not {fusion!r}')
    return schedule_options.apply(_core.CompileOptions(_core.Fusion[fusion], bool(fast_math)), schedule, hint)


@overload
def jit(
    fn: Callable[P, R],
    *,
    fusion: str = "full",
    schedule: ScheduleOption = "auto",
    hint: HintOption = None,
    fast_math: bool = False,
    static_argnames: Iterable[str] = (),
) -> Jitted[P, R]: ...
@overload
def jit(
    *,
    fusion: str = "full",
    schedule: ScheduleOption = "auto",
    hint: HintOption = None,
    fast_math: bool = False,
    static_argnames: Iterable[str] = (),
) -> Callable[[Callable[P, R]], Jitted[P, R]]: ...
def jit(
    fn: Callable[..., Any] | None = None,
    *,
    fusion: str = "full",
    schedule: ScheduleOption = "auto",
    hint: HintOption = None,
    fast_math: bool = False,
    static_argnames: Iterable[str] = (),
) -> Any:
    """Compiles a function of arrays into fused kernels, once for each signature it is called with.

    Args:
        fn: The function. Without it, the result is a decorator.
        fusion: "none" makes a kernel of each op. "basic" fuses elementwise chains, also into reductions.
            "full" also stitches across reductions and bundles independent kernels into one.
        schedule: How loops are arranged: "auto", "polyhedral", "tune", a `Tuning`, or a `Schedule`, the path
            of one, or a list of those.
        hint: One of AKG's MindTrick files, as a path or a dict. `explain` says what became of it.
        fast_math: Allows FMA contraction, reciprocals and unrounded 16-bit intermediates.
        static_argnames: Parameters whose values are compile-time constants, compared with `==`.
    """
    options = compile_options(fusion, schedule, fast_math, hint)

    def decorate(function: Callable[..., Any]) -> Any:
        if not callable(function):
            raise _errors.TypeError(
                f"jit: expected a function, not {function!r}; options are keyword arguments"
            )
        is_parallel = getattr(function, "_is_parallel_composite", False) is True
        policy = JitPolicy(function, options.bundling_large() if is_parallel else options, static_argnames)
        jitted = policy.dispatcher()
        jitted.explain = policy.explain
        names = sorted(name for name in policy.static if isinstance(name, str))
        again = functools.partial(
            jit, fusion=fusion, schedule=schedule, hint=hint, fast_math=fast_math, static_argnames=names
        )
        pickling.make_picklable(jitted, again)
        return jitted

    return decorate if fn is None else decorate(fn)
