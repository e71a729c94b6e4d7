"""What a routine can call. Each function takes the merger, and then the user's arguments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]

FUNCTIONS: dict[Any, Function] = {}
#: The methods and the attributes of arrays and of NumPy's scalars.
METHODS: dict[str, Function] = {}
ATTRIBUTES: dict[str, Function] = {}


def implements(*functions: Any, method: str = "") -> Callable[[Function], Function]:
    def register(ours: Function) -> Function:
        FUNCTIONS.update(dict.fromkeys(functions, ours))
        METHODS.update({method: ours} if method else {})
        return ours

    return register
