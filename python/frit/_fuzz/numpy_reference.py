"""Running a program on plain NumPy, to judge the interpreter.

The program is given stand-ins for its globals `np` and `frit`, which see each call that has a formula. While
it is traced they note the results. On NumPy they compare those with the formulas', and carry on from the
interpreter's. So no error accumulates, and everything between such calls must agree bit for bit.
"""

import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from frit._base import dtypes
from frit._fuzz import formulas, layer_formulas
from frit._fuzz.estimates import Estimate
from frit._fuzz.intervals import Interval, exact, is_float, require, rounded

DIFFERS = "the interpreter differs from NumPy"
FORMULAS = formulas.FORMULAS | layer_formulas.FORMULAS

#: Takes a function's name, the function, and its positional and keyword arguments.
_OnCall = Callable[[str, Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]

_PATHS = frozenset({*FORMULAS, *(name.rpartition(".")[0] for name in FORMULAS)})


class _StandIn:
    def __init__(self, target: Any, path: str, on_call: _OnCall) -> None:
        self._target, self._path, self._on_call = target, path, on_call

    def __getattr__(self, name: str) -> Any:
        path = f"{self._path}.{name}"
        if path not in _PATHS:
            return getattr(self._target, name)
        return _StandIn(getattr(self._target, name, None), path, self._on_call)  # A formula needs no target.

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._on_call(self._path, self._target, args, kwargs)


def _stand_ins(names: dict[str, Any], on_call: _OnCall) -> dict[str, Any]:
    """A program's globals, with stand-ins for its `np` and `frit`."""
    return names | {name: _StandIn(names[name], name, on_call) for name in names.keys() & {"np", "frit"}}


def _with_stand_ins(function: Callable[..., Any], on_call: _OnCall) -> Callable[..., Any]:
    assert isinstance(function, types.FunctionType)
    names = _stand_ins(function.__globals__, on_call)
    return types.FunctionType(function.__code__, names, closure=function.__closure__)


def noting(function: Callable[..., Any], notes: list[Any]) -> Callable[..., Any]:
    """The function, to be traced. It appends the result of each call that has a formula."""

    def on_call(_name: str, call: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = call(*args, **kwargs)
        if result is not None:
            notes.append(result.copy())
        return result

    return _with_stand_ins(function, on_call)


def _allowed(result: Any) -> Interval:
    if not isinstance(result, Estimate):
        return exact(result)
    return result.interval() if is_float(result) else exact(result.value).forgetting(np.isinf(result.error))


def following(function: Callable[..., Any], notes: Iterator[Any]) -> Callable[..., Any]:
    """The function on NumPy. It raises `Mismatch` at the first note that a formula does not allow."""

    def on_call(name: str, _call: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = FORMULAS[name](*args, **kwargs)
        if result is None:
            return None
        noted = next(notes)
        require(DIFFERS, name, noted, _allowed(result))
        return noted

    return _with_stand_ins(function, on_call)


def _by_formula(name: str, _call: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    result = FORMULAS[name](*args, **kwargs)
    return rounded(result.value, result.dtype) if isinstance(result, Estimate) else result


def numpy_globals() -> dict[str, Any]:
    """With these, a program runs on NumPy alone."""
    return _stand_ins({"np": np, "frit": types.SimpleNamespace(bfloat16=dtypes.bfloat16())}, _by_formula)


def on_numpy(function: Callable[..., Any]) -> Callable[..., Any]:
    return _with_stand_ins(function, _by_formula)
