"""Stack frames: finding the user's line, making a frame that looks like it, and whose code is whose."""

import dis
import functools
import linecache
import operator
import os
import sys
import types
from collections.abc import Callable
from typing import Any

_ARRAY_LIBRARIES = frozenset({"array_api_compat", "einops", "frit", "numpy", "scipy"})
#: The recorder calls these as they are. Following them would be right too, but slow and of no use.
_LIBRARIES = _ARRAY_LIBRARIES | {"dask", "jax", "matplotlib", "ml_dtypes", "pandas", "torch", "xarray"}
#: How the file names of the standard library's code start.
_STANDARD = ("<frozen ", os.path.join(os.path.dirname(types.__file__), ""))
#: The modules of the standard library that array code runs through, and that the recorder follows.
_FOLLOWED = frozenset({"abc", "collections", "collections.abc", "contextlib", "dataclasses", "enum", "types"})
#: frit's own modules that it follows as it does the user's.
_OWN_FOLLOWED = frozenset(
    f"frit.{name}"
    for names in (
        "_base.trees _control _jacobians _vmap",
        "_recording.loops.arithmetic _recording.loops.distributions _recording.loops.folds",
    )
    for name in names.split()
)
#: The modules whose functions take traced arrays, and touch nothing but their arguments.
_OF_OPS = (
    *("frit._ops", "frit._interop", "frit._array", "frit._base.dtypes", "frit._fuzz", "frit.random"),
    *("einops", "array_api_compat"),
)


def _package_of(module_name: object) -> str:
    return str(module_name).partition(".")[0]


def _package_in(frame: types.FrameType) -> str:
    return _package_of(frame.f_globals.get("__name__"))


def is_library(module_name: object) -> bool:
    return _package_of(module_name) in _LIBRARIES


def is_frits(function: Any) -> bool:
    """Whether this is an op of frit's, or a library function that only arranges calls of them."""
    if is_frits_class(type(function)) or (
        type(function).__module__ == "frit._core" and hasattr(function, "_policy")
    ):
        return True
    return type(function) is types.FunctionType and str(function.__globals__.get("__name__")).startswith(
        _OF_OPS
    )


def is_frits_class(kind: type) -> bool:
    """Whether calling an instance of the class is an op."""
    return "_is_op" in vars(kind)


def is_installed(code: types.CodeType) -> bool:
    return f"-packages{os.sep}" in code.co_filename


def _is_standard(code: types.CodeType) -> bool:
    return code.co_filename.startswith(_STANDARD) and not is_installed(code)


def is_builtin_or_standard(function: Any) -> bool:
    return not isinstance(function, types.FunctionType) or _is_standard(function.__code__)


def can_step_into(code: types.CodeType, namespace: dict[str, Any]) -> bool:
    name = namespace.get("__name__")
    return name in _FOLLOWED if _is_standard(code) else name in _OWN_FOLLOWED or not is_library(name)


def is_own(code: types.CodeType) -> bool:
    return code.co_filename.startswith(os.path.join(os.path.dirname(__file__), ""))


def table_on_one_line(units: int) -> bytes:
    """A table of locations. Each entry keeps up to 8 code units on the line, without columns."""
    return b"".join(bytes([0xE8 + min(8, units - start) - 1, 0]) for start in range(0, units, 8))


@functools.lru_cache(maxsize=4096)
def _code_at(file: str, name: str, line: int, source: str) -> types.CodeType:
    """The code of a lambda, made to lie wholly on one line of a file."""
    code: types.CodeType = compile(source, file, "eval").co_consts[0]
    table = table_on_one_line(len(code.co_code) // 2)
    return code.replace(co_name=name, co_qualname=name, co_firstlineno=line, co_linetable=table)


def calling_from(
    code: types.CodeType, line: int, namespace: dict[str, Any], names: tuple[str, ...]
) -> Callable[..., Any]:
    """A function that takes another, the values of the variables `names`, and the arguments to call it with.

    Tracebacks, warnings and loggers take its frame for that of the code at the line.
    """
    source = f"lambda {', '.join(('_f_', *names))}, /, *_a_, **_k_: _f_(*_a_, **_k_)"
    return types.FunctionType(_code_at(code.co_filename, code.co_name, line, source), namespace)


def add_to_traceback(
    error: BaseException, code: types.CodeType, line: int, namespace: dict[str, Any]
) -> None:
    """Notes that the exception has passed through this line of an interpreted function."""
    rest = error.__traceback__
    while rest is not None and rest.tb_frame.f_globals.get("__package__") == "frit._recording":
        rest = rest.tb_next
    if rest is None or (rest.tb_frame.f_code.co_filename, rest.tb_lineno) != (code.co_filename, line):
        frame = calling_from(code, line, namespace, ())(sys._getframe)
        rest = types.TracebackType(rest, frame, frame.f_lasti, line)
    error.__traceback__ = rest


def _user_frame() -> tuple[types.FrameType, int]:
    """The innermost frame outside frit and the array libraries, and its distance from the caller."""
    frame, depth = sys._getframe(1), 0
    while frame.f_back and _package_in(frame) in _ARRAY_LIBRARIES:
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def is_assigning(depth: int) -> bool:
    """Whether the frame so many above the caller is frit's, or is storing in `x[key] = value`."""
    frame = sys._getframe(depth + 1)
    if "_f_" in frame.f_code.co_varnames:  # The recorder has made a statement into a call.
        return frame.f_locals["_f_"] is operator.setitem
    return _package_in(frame) == "frit" or dis.opname[frame.f_code.co_code[frame.f_lasti]] == "STORE_SUBSCR"


def is_literal(value: object) -> bool:
    """Whether this very object is written out in the user's code that is running."""
    return any(value is constant for constant in _user_frame()[0].f_code.co_consts)


def user_stacklevel() -> int:
    """The `stacklevel` at which a warning from the caller points into the user's code."""
    return _user_frame()[1]


def _scipy_function() -> str | None:
    """The outermost public function of SciPy that lies between the user's code and the caller."""
    frame, name = sys._getframe(1), None
    while frame.f_back and _package_in(frame) in _ARRAY_LIBRARIES:
        code = frame.f_code
        is_public = not code.co_name.startswith("_") and "<" not in code.co_qualname
        if is_public and _package_in(frame) == "scipy":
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
