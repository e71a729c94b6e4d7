"""Python's `sum`, `min` and `max`, as steps that a routine takes at each item. The recorder follows them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any


def items(iterable: Iterable[Any]) -> Iterator[Any]:
    for item in iterable:  # noqa: UP028 (A routine has no `yield from`.)
        yield item


def reduced(step: Callable[[Any, Any], Any], vector: Iterable[Any], result: Any) -> Any:
    for item in vector:
        result = step(result, item)
    return result


def least(best: Any, item: Any) -> Any:
    return item if best is None else min(best, item)


def most(best: Any, item: Any) -> Any:
    return item if best is None else max(best, item)
