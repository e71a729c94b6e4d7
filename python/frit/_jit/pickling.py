"""Jitted functions pickle, for process pools and Dask. Each process traces and compiles for itself."""

from __future__ import annotations

import functools
import sys
import types
from collections.abc import Callable
from typing import Any, TypeAlias

_Decorator: TypeAlias = Callable[[Callable[..., Any]], Any]

#: The attribute under which a decorated function of the main script can be found without its decorator.
_PLAIN = "_undecorated"
#: The names of the main script: its own, and the one under which a spawned worker imports it.
_MAIN = ("__main__", "__mp_main__")


def make_picklable(jitted: Any, decorator: _Decorator) -> None:
    """Lets `jitted` pickle as the function that it wraps, and a picklable `decorator` to jit that again."""
    jitted.__reduce__ = functools.partial(_reduce, jitted, decorator)
    vars(jitted).pop(_PLAIN, None)  # That of an inner jitted function.
    if isinstance(jitted.__wrapped__, types.FunctionType) and jitted.__module__ in _MAIN:
        setattr(jitted, _PLAIN, _renamed(jitted.__wrapped__, f"{jitted.__qualname__}.{_PLAIN}"))


def _find(module: str, name: str) -> Any:
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found


def _renamed(function: types.FunctionType, name: str) -> types.FunctionType:
    copy = types.FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    copy.__kwdefaults__, copy.__qualname__ = function.__kwdefaults__, name
    vars(copy).update(vars(function))
    return copy


def _reduce(jitted: Any, decorator: _Decorator) -> str | tuple[Any, ...]:
    name: str = getattr(jitted, "__qualname__", "")
    if _find(jitted.__module__, name) is not jitted:
        return decorator, (jitted.__wrapped__,)
    # A worker may have another main script than a notebook's. So the function itself goes along, which
    # `pickle` sends by name and `cloudpickle` as code.
    return (_restore, (decorator, getattr(jitted, _PLAIN))) if hasattr(jitted, _PLAIN) else name


def _restore(decorator: _Decorator, function: types.FunctionType) -> Any:
    name = function.__qualname__.removesuffix(f".{_PLAIN}")
    known = _find(function.__module__, name)
    return known if getattr(known, _PLAIN, None) is function else decorator(function)
