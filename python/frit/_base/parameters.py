"""Sorting an argument of `grad` into parameters, settings, and what is derived from parameters."""

import dataclasses
import enum
import functools
from typing import Any

import numpy as np

from frit._base import any_arrays, dtypes, trees

_SETTINGS = (int, str, bytes, enum.Enum, type, np.dtype)


class Leaf:
    """This is no dataclass, since those are containers."""

    def __init__(self, path: str, value: Any, *, is_setting: bool, is_derived: bool) -> None:
        self.path, self.value = path, value
        #: It goes to the function as it is, and its gradient is None.
        self.is_setting = is_setting
        #: It may have been computed from parameters before the call, where no gradient can follow.
        self.is_derived = is_derived


def _is_setting(x: Any) -> bool:
    if isinstance(x, _SETTINGS):
        return True
    is_array = isinstance(x, np.generic) or any_arrays.is_array(x)
    dtype = getattr(x, "dtype", None) if is_array else None
    return isinstance(dtype, np.dtype) and (dtype in dtypes.INTEGERS or dtype == dtypes.bool_)


def _holds_parameters(tree: Any) -> bool:
    return not all(map(_is_setting, trees.leaves(tree)))


def _given_names(node: Any) -> set[str]:
    """The fields of a dataclass that `__post_init__` does not have to compute."""
    computes = hasattr(node, "__post_init__")
    return {field.name for field in dataclasses.fields(node) if field.init or not computes}


def _sorted(node: Any, path: str, *, may_be_setting: bool, is_derived: bool) -> Any:
    contents = trees.children(node)
    if contents is None:
        is_setting = node is None or (may_be_setting and _is_setting(node))
        return Leaf(path, node, is_setting=is_setting, is_derived=is_derived)
    derived: set[str] = set()
    floats: set[str] = set()
    if dataclasses.is_dataclass(node):
        kind, given = type(node), _given_names(node)
        # A cached property is left out, and so is computed again from the variables.
        contents = {
            name: x
            for name, x in contents.items()
            if not isinstance(getattr(kind, name, None), functools.cached_property)
        }
        if _holds_parameters([contents.get(name) for name in given]):
            derived = contents.keys() - given
        floats = {field.name for field in dataclasses.fields(node) if field.type in (float, "float")}
    has_names = type(node) not in (tuple, list)
    parts = {
        key: _sorted(
            child,
            trees.path_to(path, node, key),
            may_be_setting=(may_be_setting or has_names) and key not in floats,
            is_derived=is_derived or key in derived,
        )
        for key, child in contents.items()
    }
    return trees.rebuilt(node, parts)


def sorted_out(argument: Any, path: str) -> Any:
    """A copy of the containers, with a `Leaf` for each leaf. A setting has a name, and floats beside it."""
    if _holds_parameters(argument):
        return _sorted(argument, path, may_be_setting=False, is_derived=False)
    return trees.map_leaves(
        lambda place, x: Leaf(place, x, is_setting=x is None, is_derived=False), argument, path
    )
