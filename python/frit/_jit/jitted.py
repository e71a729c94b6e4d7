"""The `jit` decorator."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Iterable
from typing import Any, Concatenate, ParamSpec, Protocol, Self, TypeVar, overload

from frit import _core, _errors
from frit._base import checks
from frit._calls import dispatch
from frit._jit import pickling, schedule_options
from frit._jit.schedule_options import HintOption, ScheduleOption
from frit._recording import explaining
from frit._recording.machine import Job, model
from frit._recording.recordings import Recordings
from frit._recording.values import Opaque, Virtual

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)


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


def _dispatcher_of(job: Job) -> Any:
    return JitPolicy(job.function, job.options, (), job).dispatcher()


class JitPolicy(dispatch.Policy):
    def __init__(
        self,
        function: Callable[..., Any],
        options: _core.CompileOptions,
        static_names: Iterable[str],
        job: Job | None = None,
    ) -> None:
        super().__init__(function, _checked_static_names(function, static_names))
        caller = functools.cache(lambda: JitPolicy(operator.call, options.among_others(), ()).dispatcher())
        job = job or Job(function, self.name, options, self.positional, self.static, caller, _dispatcher_of)
        self.recordings = Recordings(job)
        # What the native dispatcher uses.
        self.roots = self.recordings.roots
        self.record, self.resume = self.recordings.record, self.recordings.resume

    def explain(self, /, *args: Any, device: str | None = None, **kwargs: Any) -> _core.Report:
        """The kernels that a call with these arguments launches. Nothing is run."""
        return explaining.report(self.recordings, args, kwargs, checks.as_device(device))

    def bind(self, dispatcher: _core.Dispatcher, instance: Any) -> Any:
        return _BoundMethod(dispatcher, instance)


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
    fusion: str = "full",
    schedule: ScheduleOption = "auto",
    fast_math: bool = False,
    hint: HintOption = None,
    tf32: bool = False,
) -> _core.CompileOptions:
    if not isinstance(fusion, str) or fusion not in _core.Fusion.__members__:
        raise _errors.ValueError(f'jit: fusion must be "none", "basic" or "full", not {fusion!r}')
    options = _core.CompileOptions(_core.Fusion[fusion], bool(fast_math)).with_tf32(bool(tf32))
    return schedule_options.apply(options, schedule, hint)


@overload
def jit(
    fn: Callable[P, R],
    *,
    fusion: str = "full",
    schedule: ScheduleOption = "auto",
    hint: HintOption = None,
    fast_math: bool = False,
    tf32: bool = False,
    static_argnames: Iterable[str] = (),
) -> Jitted[P, R]: ...
@overload
def jit(
    *,
    fusion: str = "full",
    schedule: ScheduleOption = "auto",
    hint: HintOption = None,
    fast_math: bool = False,
    tf32: bool = False,
    static_argnames: Iterable[str] = (),
) -> Callable[[Callable[P, R]], Jitted[P, R]]: ...
def jit(
    fn: Callable[..., Any] | None = None,
    *,
    fusion: str = "full",
    schedule: ScheduleOption = "auto",
    hint: HintOption = None,
    fast_math: bool = False,
    tf32: bool = False,
    static_argnames: Iterable[str] = (),
) -> Any:
    """Compiles a function of arrays into fused kernels, and keeps all else that it does.

    Args:
        fn: The function. Without it, the result is a decorator.
        fusion: "none" makes a kernel of each op. "basic" fuses elementwise chains, also into reductions.
            "full" also stitches across reductions and bundles independent kernels into one.
        schedule: How loops are arranged: "auto", "polyhedral", "tune", a `Tuning`, or a `Schedule`, the path
            of one, or a list of those.
        hint: One of AKG's MindTrick files, as a path or a dict. `explain` says what became of it.
        fast_math: Allows FMA contraction, reciprocals and unrounded 16-bit intermediates.
        tf32: Lets a GPU round the float32 operands of matmuls and convolutions to 11 significant bits, for
            its tensor cores. Other devices ignore it.
        static_argnames: Parameters whose numbers are always compiled in, however often they change.
    """
    options = compile_options(fusion, schedule, fast_math, hint, tf32)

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
            jit,
            fusion=fusion,
            schedule=schedule,
            hint=hint,
            fast_math=fast_math,
            tf32=tf32,
            static_argnames=names,
        )
        pickling.make_picklable(jitted, again)
        return jitted

    return decorate if fn is None else decorate(fn)


@model(jit)
def _jit_within_jit(m: Any, fn: Any, **options: Any) -> Virtual:
    """A function that is jitted during another's call becomes part of that one's programs."""
    if not m.truth(m.apply(callable, fn)):
        raise Opaque
    return Virtual(_core.Dispatcher, jit, (fn,), options, functools.partial(m.call_jitted, fn))
