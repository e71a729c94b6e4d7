"""Runs a random program in two worlds, one plain and one jitted, and compares all that they hold."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
import io
import re
import types
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

import frit
from random_grammar import PRELUDE
from random_programs import Program

_PRELUDE = compile(PRELUDE, "<prelude>", "exec")
_JITTED = type(frit.jit(abs))
_FOREIGN = type(functools.lru_cache(abs))
_NAME = "__main__"
#: Multiples of 1 / _FINEST up to _LARGEST have exact sums and products, in any order.
_FINEST, _LARGEST = 2**8, 2**16


class Mismatch(AssertionError):
    """The jitted world differs from the plain one."""


def _kind_of_error(error: BaseException) -> str:
    """An exception may be frit's subclass of the one that NumPy raises."""
    return next(kind.__name__ for kind in type(error).__mro__ if kind.__module__ == "builtins")


def _parts(value: Any) -> dict[Any, Any]:
    match value:
        case dict():
            return {"keys": repr(list(value)), "factory": getattr(value, "default_factory", None)} | {
                repr(key): item for key, item in value.items()
            }
        case list() | tuple() | collections.deque():
            return dict(enumerate(value))
        case set():
            return dict(enumerate(sorted(value)))
        case type() if value.__module__ == _NAME:
            return {name: item for name, item in vars(value).items() if not name.startswith("__")}
        case types.FunctionType() if value.__module__ == _NAME:
            names = ("__qualname__", "__defaults__", "__kwdefaults__", "__closure__")
            return {name: getattr(value, name) for name in names} | {"line": value.__code__.co_firstlineno}
        case types.CellType():
            with contextlib.suppress(ValueError):
                return {"contents": value.cell_contents}
        case types.MethodType():
            return {"self": value.__self__, "function": value.__func__}
        case types.GeneratorType():
            return dict(value.gi_frame.f_locals) if value.gi_frame else {}
        case functools.partial():
            return {"function": value.func, "args": value.args, "keywords": value.keywords}
        case np.random.Generator():
            return {"state": repr(value.bit_generator.state)}
        case types.ModuleType() if value.__name__ == "settings":
            return {"vars": vars(value)}
        case _ if type(value) is types.SimpleNamespace or type(value).__module__ == _NAME:
            if hasattr(value, "__dict__"):
                return {"vars": vars(value)}
            return {name: getattr(value, name) for name in value.__slots__ if hasattr(value, name)}
    return {}


class Snapshot:
    """Describes each object under the first path that reaches it. Later paths name that first one."""

    def __init__(self, roots: dict[str, Any]) -> None:
        #: By path: types, numbers, and which objects and elements are the same.
        self.facts: dict[str, Any] = {}
        #: By path: each array, and a copy of it.
        self.arrays: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        #: The arrays of the result that share no memory with the state.
        self.private: list[np.ndarray] = []
        self.is_exact = True
        self._paths: dict[int, tuple[str, Any]] = {}
        self._elements: dict[int, tuple[str, int]] = {}
        for name, value in roots.items():
            self.add(name, value)

    def add(self, path: str, value: Any) -> None:
        if type(value) in (_JITTED, _FOREIGN):
            value = value.__wrapped__
        kind = type(value)
        if kind.__module__.partition(".")[0] == "frit":
            raise Mismatch(f"{path} is an object of frit's: {kind}")
        if value is None or kind is str:
            self.facts[path] = value
        elif isinstance(value, int | float | np.generic):
            self.facts[path] = kind.__name__, self._number(value)
        elif id(value) in self._paths and not isinstance(value, tuple):
            self.facts[path] = f"the same object as {self._paths[id(value)][0]}"
        else:
            self._paths[id(value)] = path, value
            self.facts[path] = self._array(path, value) if kind is np.ndarray else kind.__name__
            for name, part in _parts(value).items():
                self.add(f"{path}/{name}", part)

    def _number(self, value: Any) -> Any:
        if value != value:
            return "nan"
        if abs(value := float(value)) != np.inf and (abs(value) > _LARGEST or value * _FINEST % 1):
            self.is_exact = False
        return value

    def _array(self, path: str, array: np.ndarray) -> Any:
        self.arrays[path] = array, array.copy()
        self.facts[f"{path}/elements"] = list(map(self._number, array.ravel().tolist()))
        addresses = [array.__array_interface__["data"][0]]
        for length, stride in zip(array.shape, array.strides, strict=True):
            addresses = [address + i * stride for address in addresses for i in range(length)]
        owners = [self._elements.setdefault(address, (path, i)) for i, address in enumerate(addresses)]
        shared = {i: owner for i, owner in enumerate(owners) if owner != (path, i)}
        return array.dtype.char.replace("q", "l"), array.shape, array.flags.writeable, shared

    def add_result(self, path: str, value: Any) -> None:
        """An array may be a copy unless only the arguments hold it, and a 0-d one may be a scalar."""
        known, _ = self._paths.get(id(value), (None, None))
        if isinstance(value, np.ndarray):
            self.add(path, value if known in ("args/0", "args/1") else value.copy()[()])
            if value.flags.writeable and not any(np.shares_memory(value, x) for x, _ in self.arrays.values()):
                self.private.append(value)
        elif not known and (parts := _parts(value)):
            self.facts[path] = type(value).__name__
            for name, part in parts.items():
                self.add_result(f"{path}/{name}", part)
        else:
            self.add(path, value)

    def differences(self, other: Snapshot) -> dict[str, tuple[Any, Any]]:
        paths = {} if self.facts == other.facts else self.facts | other.facts
        pairs = {path: (self.facts.get(path, "absent"), other.facts.get(path, "absent")) for path in paths}
        return {path: pair for path, pair in pairs.items() if pair[0] != pair[1]}


class World:
    """The globals of one copy of a program, with its own output and its own state of `np.random`."""

    def __init__(self, program: Program, jit: Any) -> None:
        self.names: dict[str, Any] = {"__name__": _NAME, "jit": jit}
        self.output = io.StringIO()
        self.bits = np.random.MT19937(0)
        self.args: tuple[Any, ...] = ()
        self.kwargs: dict[str, Any] = {}
        #: The last exception that a call has raised.
        self.error = ""
        with self.entered():
            exec(_PRELUDE, self.names)
            exec(program.source, self.names)

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        outer = np.random.get_bit_generator()
        np.random.set_bit_generator(self.bits)
        try:
            with contextlib.redirect_stdout(self.output), np.errstate(all="ignore"):
                yield
        finally:
            np.random.set_bit_generator(outer)

    def prepare(self, mutations: list[str], arguments: str) -> None:
        """Earlier mutations can make one fail. If the arguments fail, the last ones serve again."""
        with self.entered():
            for mutation in mutations:
                with contextlib.suppress(Exception):
                    exec(mutation, self.names)
            with contextlib.suppress(Exception):
                self.args, self.kwargs = eval(f"(lambda *a, **k: (a, k))({arguments})", self.names)

    def snapshot(self) -> Snapshot:
        hidden = ("__builtins__", "__warningregistry__", "jit", "main")
        roots = {name: self.names[name] for name in sorted(self.names) if name not in hidden}
        state = self.bits.state["state"]
        # Which zero a maximum or a sum gives is open, and the sign shifts the columns of a printed array.
        output = re.sub(r"-(?=0\.0*(?!\d))| ", "", self.output.getvalue())
        draws = f"{state['pos']} {state['key'][:2]}"
        return Snapshot(roots | {"args": self.args, "kwargs": self.kwargs, "stdout": output, "draws": draws})

    def call(self) -> tuple[Snapshot, str | None]:
        """The state after a call, with its result, and the kind of exception that it raised."""
        result = raised = None
        with self.entered():
            try:
                result = self.names["main"](*self.args, **self.kwargs)
            except Exception as error:
                raised, self.error = _kind_of_error(error), repr(error)
        after = self.snapshot()
        after.add_result("result", result)
        return after, raised

    def explain(self) -> frit.Report | None:
        """None if the next call would raise."""
        with self.entered(), contextlib.suppress(Exception):
            return self.names["main"].explain(*self.args, **self.kwargs)
        return None


@dataclasses.dataclass
class Outcome:
    calls: int = 0
    returns: int = 0
    has_kernel: bool = False
    #: Whether `explain` has said, after any call, that the whole function runs as plain Python.
    is_plain: bool = False


def _require_same(plain: Snapshot, jitted: Snapshot, when: str) -> None:
    if differences := list(plain.differences(jitted).items()):
        lines = [f"{path}: expected {ours}, got {theirs}" for path, (ours, theirs) in differences[:8]]
        raise Mismatch("\n  ".join([f"{when}:", *lines]))


def _has_dropped_writes(before: Snapshot, plain: Snapshot, jitted: Snapshot) -> bool:
    """A function with no other effect writes nothing into arrays when it raises."""
    only_writes = all(path.endswith("/elements") for path in before.differences(plain).keys() - {"result"})
    return only_writes and before.differences(jitted).keys() <= {"result"}


def _compare_call(plain: World, jitted: World, outcome: Outcome) -> bool:
    """Returns whether the numbers are still small enough to go on."""
    expected, wanted = plain.call()
    if not expected.is_exact:
        return False
    before = jitted.snapshot() if wanted else None
    actual, raised = jitted.call()
    outcome.calls += 1
    outcome.returns += not wanted
    when = f"call {outcome.calls}"
    if wanted != raised:
        ours, theirs = plain.error if wanted else "a result", jitted.error if raised else "a result"
        raise Mismatch(f"{when}:\n  expected {ours}, got {theirs}")
    if before and _has_dropped_writes(before, expected, actual):
        for path, (array, _) in expected.arrays.items():
            if array.flags.writeable:
                array[...] = before.arrays[path][1]
    else:
        _require_same(expected, actual, f"{when}, which raised {plain.error}" if raised else when)
    for array in actual.private:  # A later call shows it if frit has kept one of these.
        array[...] = 99
    return True


def _explain(world: World, outcome: Outcome) -> None:
    before = world.snapshot()
    if report := world.explain():
        outcome.has_kernel |= bool(report.kernels)
        outcome.is_plain |= any("function runs as plain Python" in note for note in report.notes)
    _require_same(before, world.snapshot(), f"explain after call {outcome.calls}")


def compare(program: Program, jit: Any = frit.jit) -> Outcome:
    """Raises `Mismatch` at the first call after which the worlds differ."""
    outcome = Outcome()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        plain, jitted = World(program, lambda function: function), World(program, jit)
        for call in program.calls:
            for world in (plain, jitted):
                world.prepare(call.mutations, call.arguments)
            if not _compare_call(plain, jitted, outcome):
                break
            if not outcome.has_kernel or call is program.calls[-1]:
                _explain(jitted, outcome)
            for warning in caught:
                if "internal error" in str(warning.message):
                    raise Mismatch(f"call {outcome.calls}:\n  {warning.message}")
    return outcome
