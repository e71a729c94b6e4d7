"""`frit/_core.pyi` declares what the bindings define: the same names, with the same parameters.

mypy's stubtest cannot see the parameters of nanobind's functions, so this reads nanobind's own signatures.
"""

import ast
import enum
import pathlib
import re

import pytest

import frit
from frit import _core

STUB = pathlib.Path(frit.__file__).with_name("_core.pyi").read_text()


def _parameters(function):
    """The parameter list without types. Parameters that take no keyword have no name either."""
    arguments = function.args
    every = [*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs]
    for parameter in filter(None, every):
        parameter.annotation = None
    positional = [x for x in (*arguments.posonlyargs, *arguments.args) if x.arg != "self"]
    # nanobind numbers the parameters that the bindings do not name.
    unnamed = [x for x in positional if x in arguments.posonlyargs or re.fullmatch(r"arg\d*", x.arg)]
    arguments.posonlyargs = [ast.arg("_") for _ in unnamed]
    arguments.args = [x for x in positional if x not in unnamed]
    return ast.unparse(arguments)


def _declared(body, prefix=""):
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield prefix + node.name, "class"
            yield from _declared(node.body, f"{node.name}.")
        elif isinstance(node, ast.FunctionDef):
            yield prefix + node.name, _parameters(node)
        elif isinstance(node, ast.Assign):
            yield prefix + node.targets[0].id, ast.literal_eval(node.value)
        elif isinstance(node, ast.AnnAssign) and ast.unparse(node.annotation) != "TypeAlias":
            yield prefix + node.target.id, "attribute"


def _bound(holder, prefix=""):
    is_enum = isinstance(holder, enum.EnumType)
    for name, member in (holder.__members__ if is_enum else vars(holder)).items():
        if is_enum:
            yield prefix + name, member.value
        elif isinstance(member, type):
            yield name, "class"
            yield from _bound(member, f"{name}.")
        elif hasattr(member, "__nb_signature__"):
            ((text, _, defaults),) = member.__nb_signature__
            text = re.sub(r"\\=?(\d+)", lambda at, values=defaults: repr(values[int(at[1])]), text)
            yield prefix + name, _parameters(ast.parse(f"{text}: ...").body[0])
        elif not name.startswith("__"):
            yield prefix + name, "method" if callable(member) else "attribute"


def differences(stub):
    """By name, what the stub and the bindings say where they disagree. None stands for nothing."""
    declared, bound = dict(_declared(ast.parse(stub).body)), dict(_bound(_core))
    found = {}
    for name in declared.keys() | bound.keys():
        ours, theirs = declared.get(name), bound.get(name)
        owner, _, member = name.rpartition(".")
        # Type checkers assume the special methods of `object`, and never see those of copying and pickling.
        is_implied = ours is None and (hasattr(object, member) or member in ("__deepcopy__", "__setstate__"))
        # Functions that are not bound through nanobind have no signature to compare.
        is_opaque = theirs in (None, "method") and member in vars(getattr(_core, owner) if owner else _core)
        if (
            ours != theirs
            and not (is_opaque and ours is not None)
            and not (is_implied and member != "__init__")
        ):
            found[name] = ours, theirs
    return found


def test_the_stub_agrees_with_the_bindings():
    assert differences(STUB) == {}


@pytest.mark.parametrize(
    ("right", "wrong", "name"),
    [
        ("def has_blas() -> bool: ...", "", "has_blas"),
        ("def has_blas()", "def absent(): ...\ndef has_blas()", "absent"),
        ("def has_blas()", "def has_blas(index, /)", "has_blas"),
        ("def unary(op: str, x: Value, /)", "def unary(op: str, x: Value)", "unary"),
        ("lanes: int", "width: int", "Schedule.vectorize"),
        ("*, whole: bool = False", "whole: bool = False", "Schedule.keep"),
        ("whole: bool = False", "whole: bool = True", "Schedule.keep"),
        ("basic = 1", "basic = 3", "Fusion.basic"),
    ],
)
def test_a_wrong_stub_is_noticed(right, wrong, name):
    assert list(differences(STUB.replace(right, wrong))) == [name]
