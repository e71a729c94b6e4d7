"""Everything that frit learns from Python's stack frames and bytecode.

Both differ between Python releases, so no other module reads them. A `depth` counts frames up from the
function that calls in here: 0 is that function, and 1 its caller.
"""

import dis
import functools
import itertools
import linecache
import sys
import types
from typing import NamedTuple

_ARRAY_LIBRARIES = frozenset({"array_api_compat", "einops", "frit", "numpy", "scipy"})
_TRUSTED_LIBRARIES = frozenset({"frit", "ml_dtypes", "numpy", "scipy", "torch", *sys.stdlib_module_names})
_LOADS = frozenset({"LOAD_ATTR", "LOAD_DEREF", "LOAD_GLOBAL", "LOAD_METHOD", "LOAD_NAME"})


def is_trusted(module_name: object) -> bool:
    """Whether tracing leaves this module alone: its globals get no guards, and it sees NumPy unchanged."""
    return str(module_name).partition(".")[0] in _TRUSTED_LIBRARIES


def _package_of(frame: types.FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def is_in_frit(depth: int) -> bool:
    return _package_of(sys._getframe(depth + 1)) == "frit"


def is_in_array_library(depth: int) -> bool:
    return _package_of(sys._getframe(depth + 1)) in _ARRAY_LIBRARIES


def _user_frame() -> tuple[types.FrameType, int]:
    """The innermost frame outside frit and the array libraries, and its depth."""
    frame, depth = sys._getframe(1), 0
    while frame.f_back and _package_of(frame) in _ARRAY_LIBRARIES:
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def is_assigning() -> bool:
    """Whether the user's code is in the store of a statement `x[key] = value`."""
    frame, _ = _user_frame()
    return dis.opname[frame.f_code.co_code[frame.f_lasti]] == "STORE_SUBSCR"


def is_literal(value: object) -> bool:
    """Whether this very object is written out in the user's code that is running."""
    return any(value is constant for constant in _user_frame()[0].f_code.co_consts)


def user_stacklevel() -> int:
    """The `stacklevel` at which a warning from the caller points into the user's code."""
    return _user_frame()[1]


def _scipy_function() -> str | None:
    """The outermost public function of SciPy that lies between the user's code and the caller."""
    frame, name = sys._getframe(1), None
    while frame.f_back and _package_of(frame) in _ARRAY_LIBRARIES:
        code = frame.f_code
        is_public = not code.co_name.startswith("_") and "<" not in code.co_qualname
        if is_public and _package_of(frame) == "scipy":
            name = ".".join([*frame.f_globals["__name__"].split(".")[:2], code.co_qualname])
        frame = frame.f_back
    return name


def with_user_line(message: str) -> str:
    """The message, followed by the line that the user's code is running."""
    frame, _ = _user_frame()
    if function := _scipy_function():
        message = f"in {function}: {message}"
    file, line = frame.f_code.co_filename, frame.f_lineno
    return f"{message}\n  at {file}:{line}: {linecache.getline(file, line).strip()}".rstrip(": ")


class Names(NamedTuple):
    """What a code object and those nested in it refer to."""

    globals: set[str]
    attributes: set[str]  # Whatever could name one.
    used: set[str]  # Variables and attributes that are read for more than a step like `count += 1`.


def _only_counts(steps: list[dis.Instruction]) -> bool:
    """Whether the value that the first step loads goes straight back to its place, after one operation."""
    load, *rest = (step for step in steps if step.opname not in ("EXTENDED_ARG", "SWAP"))
    return (
        len(rest) >= 3
        and rest[1].opname == "BINARY_OP"
        and rest[2].opname.startswith("STORE_")
        and rest[2].argval == load.argval
    )


@functools.lru_cache(maxsize=1024)
def _names_in(code: types.CodeType) -> Names:
    names = Names(set(), set(code.co_names), set())
    steps = list(dis.get_instructions(code))
    for i, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            names.globals.add(step.argval)
        if step.opname in _LOADS and not _only_counts(steps[i : i + 8]):
            names.used.add(step.argval)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            for ours, theirs in zip(names, _names_in(constant), strict=True):
                ours.update(theirs)
        elif isinstance(constant, str) and constant.isidentifier():
            names.attributes.add(constant)
    return names


def names_in(function: types.FunctionType) -> Names:
    return _names_in(function.__code__)


def closure_of(function: types.FunctionType) -> dict[str, types.CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def _span(step: dis.Instruction) -> tuple[tuple[int, int], tuple[int, int]]:
    at = step.positions or dis.Positions()
    return (at.lineno or 0, at.col_offset or 0), (at.end_lineno or 0, at.end_col_offset or 0)


def _is_subscript(step: dis.Instruction) -> bool:
    return step.opname == "BINARY_SUBSCR" or (step.opname == "BINARY_OP" and step.argrepr == "[]")


@functools.lru_cache(maxsize=1024)
def _used_on_the_spot(code: types.CodeType) -> frozenset[tuple[int, str]]:
    """The offsets and the name of each load of an attribute that is then called or subscripted.

    A running load may have moved on into the cache that follows it, so those offsets count too.
    """
    steps = list(dis.get_instructions(code))
    uses = {_span(step) for step in steps if step.opname.startswith("CALL") or _is_subscript(step)}
    ends: dict[tuple[int, int], set[tuple[int, int]]] = {}
    for start, end in map(_span, steps):
        ends.setdefault(start, set()).add(end)

    def is_used(load: dis.Instruction) -> bool:
        """Of the expressions that start with the attribute, the shortest is the one that takes its value."""
        start, end = _span(load)
        return (start, min((other for other in ends[start] if other > end), default=None)) in uses

    return frozenset(
        (offset, step.argval)
        for step, following in itertools.pairwise(steps)
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD") and is_used(step)
        for offset in range(step.offset, following.offset, 2)
    )


def is_used_at_once_by_user(attribute: str, depth: int) -> bool:
    """Whether that frame is traced user code which loads the attribute only to call or subscript it.

    The top level of a module that the traced function imports does not count as traced code.
    """
    frame = sys._getframe(depth + 1)
    if _package_of(frame) in _TRUSTED_LIBRARIES:
        return False
    caller: types.FrameType | None = frame
    while caller is not None and _package_of(caller) != "frit":
        if caller.f_code.co_name == "<module>":
            return False
        caller = caller.f_back
    return (frame.f_lasti, attribute) in _used_on_the_spot(frame.f_code)
