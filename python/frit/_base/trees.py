"""Nested tuples, lists, dicts, namedtuples and dataclasses. The native call path walks them in this order."""

import collections
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

#: How the native call path makes a result. An int `i` is the program's result `i`, and `~i` is the array
#: argument `i`. `(None, x)` is the constant `x`. `(make, parts)` is `make` of the tuple of the parts.
Recipe: TypeAlias = int | tuple[None, Any] | tuple[Callable[..., Any], tuple["Recipe", ...]]

_MAPPINGS = (dict, collections.OrderedDict, collections.defaultdict)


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

    # Without `__init__`, which may compute on the fields or take other arguments.
    def make_dataclass(parts: tuple[Any, ...]) -> Any:
        instance = object.__new__(kind)
        for name, part in zip(keys, parts, strict=True):
            object.__setattr__(instance, name, part)
        return instance

    return make_dataclass


def _path_to(path: str, node: Any, key: Any) -> str:
    return f"{path}[{key!r}]" if type(node) in (tuple, list, *_MAPPINGS) else f"{path}.{key}"


def walk(node: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Every container and leaf with its path, parents first."""
    yield path, node
    for key, child in (children(node) or {}).items():
        yield from walk(child, _path_to(path, node, key))


def map_leaves(replace: Callable[[str, Any], Any], node: Any, path: str = "") -> Any:
    """A copy of the containers, with `replace(path, leaf)` for each leaf."""
    contents = children(node)
    if contents is None:
        return replace(path, node)
    parts = tuple(map_leaves(replace, child, _path_to(path, node, key)) for key, child in contents.items())
    return _maker(node, tuple(contents))(parts)


def recipe_for(node: Any, leaf_recipe: Callable[[Any], Recipe]) -> Recipe:
    contents = children(node)
    if contents is None:
        return leaf_recipe(node)
    return _maker(node, tuple(contents)), tuple(recipe_for(part, leaf_recipe) for part in contents.values())


def follow(recipe: Recipe, array_at: Callable[[int], Any]) -> Any:
    """Builds the result that a recipe describes, as the native call path does."""
    if isinstance(recipe, int):
        return array_at(recipe)
    make, contents = recipe
    return contents if make is None else make(tuple(follow(part, array_at) for part in contents))
