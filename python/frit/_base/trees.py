"""Nested tuples, lists, dicts, namedtuples, dataclasses and namespaces.

The native call path walks them in this order.
"""

from __future__ import annotations

import collections
import dataclasses
import types
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from frit import _errors

#: How the native call path makes a result. An int `i` is the program's result `i`, and `~i` is the array
#: argument `i`. `(None, x)` is the constant `x`. `(make, parts)` is `make` of the tuple of the parts.
Recipe: TypeAlias = int | tuple[None, Any] | tuple[Callable[..., Any], tuple["Recipe", ...]]

_MAPPINGS = (dict, collections.OrderedDict, collections.defaultdict)
#: The native call path has the same limit.
_MAX_DEPTH = 100


def _is_namedtuple(node: Any) -> bool:
    return isinstance(node, tuple) and hasattr(type(node), "_fields")


def children(node: Any) -> dict[Any, Any] | None:
    """What a container holds, by position, key or attribute name. None for a leaf."""
    if type(node) in (tuple, list):
        return dict(enumerate(node))
    if type(node) in _MAPPINGS:
        return dict(node.items())
    if _is_namedtuple(node):
        return dict(zip(node._fields, node, strict=True))
    if type(node) is types.SimpleNamespace:
        return dict(vars(node))
    if dataclasses.is_dataclass(type(node)):
        state = dict(getattr(node, "__dict__", {}))
        if hasattr(type(node), "__slots__"):
            names = (field.name for field in dataclasses.fields(node))
            state.update((name, getattr(node, name)) for name in names if hasattr(node, name))
        return state
    return None


def _maker(node: Any, keys: tuple[Any, ...]) -> Callable[..., Any]:
    """A function from a tuple of children to a container like `node`. It holds none of its children."""
    kind: Any = type(node)
    if kind in (tuple, list):
        return tuple if kind is tuple else list
    if kind in _MAPPINGS:
        leading = (node.default_factory,) if kind is collections.defaultdict else ()
        return lambda parts: kind(*leading, zip(keys, parts, strict=True))
    if _is_namedtuple(node):
        return lambda parts: tuple.__new__(kind, parts)
    if kind is types.SimpleNamespace:
        return lambda parts: kind(**dict(zip(keys, parts, strict=True)))

    # Without `__init__`, which may compute on the fields or take other arguments.
    def make_dataclass(parts: tuple[Any, ...]) -> Any:
        instance = object.__new__(kind)
        for name, part in zip(keys, parts, strict=True):
            object.__setattr__(instance, name, part)
        return instance

    return make_dataclass


def rebuilt(node: Any, contents: dict[Any, Any]) -> Any:
    """A container like `node`, with other children."""
    return _maker(node, tuple(contents))(tuple(contents.values()))


def path_to(path: str, node: Any, key: Any) -> str:
    return f"{path}[{key!r}]" if type(node) in (tuple, list, *_MAPPINGS) else f"{path}.{key}"


def _children_at(node: Any, depth: int) -> dict[Any, Any] | None:
    contents = children(node)
    if contents is not None and depth == _MAX_DEPTH:
        raise _errors.ValueError("an argument or a result contains itself, or is nested too deeply")
    return contents


def walk(node: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Every container and leaf with its path, parents first."""
    yield path, node
    for key, child in (_children_at(node, depth) or {}).items():
        yield from walk(child, path_to(path, node, key), depth + 1)


def leaves(node: Any, depth: int = 0) -> list[Any]:
    """Every leaf but None."""
    contents = _children_at(node, depth)
    if contents is None:
        return [] if node is None else [node]
    return [leaf for child in contents.values() for leaf in leaves(child, depth + 1)]


def map_leaves(replace: Callable[[str, Any], Any], node: Any, path: str = "", depth: int = 0) -> Any:
    """A copy of the containers, with `replace(path, leaf)` for each leaf."""
    contents = _children_at(node, depth)
    if contents is None:
        return replace(path, node)
    return rebuilt(
        node,
        {key: map_leaves(replace, x, path_to(path, node, key), depth + 1) for key, x in contents.items()},
    )


def recipe_for(node: Any, leaf_recipe: Callable[[Any], Recipe], depth: int = 0) -> Recipe:
    contents = _children_at(node, depth)
    if contents is None:
        return leaf_recipe(node)
    parts = tuple(recipe_for(part, leaf_recipe, depth + 1) for part in contents.values())
    return _maker(node, tuple(contents)), parts


def follow(recipe: Recipe, array_at: Callable[[int], Any]) -> Any:
    """Builds the result that a recipe describes, as the native call path does."""
    if isinstance(recipe, int):
        return array_at(recipe)
    make, contents = recipe
    return contents if make is None else make(tuple(follow(part, array_at) for part in contents))
