"""Turns CPython's bytecode into a few instructions that are the same for every version.

Only `loops.plain` knows opcodes too. The instructions are the methods of `frames.Frame`, and work
on a stack laid out as CPython's is, so that its exception tables still apply.
"""

from __future__ import annotations

import dis
import functools
import inspect
import operator
import sys
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

_VERSION = sys.version_info[:2]
#: A later version may give a known opcode another meaning. pyproject.toml has the same bound.
_NEWEST = 3, 15

#: In a stack slot or a variable: nothing.
NULL = object()


class Handler(NamedTuple):
    target: int
    #: The height to which the stack is cut, and whether a slot for the failing instruction then follows.
    depth: int
    pushes_place: bool
    #: False for the handlers that the compiler adds in order to clean up.
    is_users: bool


class Instruction(NamedTuple):
    name: str
    args: tuple[Any, ...]
    line: int
    handler: Handler | None


class Code(NamedTuple):
    instructions: list[Instruction]
    #: The name of each variable, by number: locals, then cells, then the cells of the closure.
    variables: tuple[str, ...]
    #: For each instruction, where the bytecode that it comes from starts.
    offsets: list[int]


class UnsupportedError(Exception):
    """The code has a construct that the interpreter lacks."""


class _Label(int):
    """The offset of a jump's target, until the instructions have been numbered."""


_OPERATORS = {
    "+": "add",
    "-": "sub",
    "*": "mul",
    "@": "matmul",
    "/": "truediv",
    "//": "floordiv",
    "%": "mod",
    "**": "pow",
    "&": "and",
    "|": "or",
    "^": "xor",
    "<<": "lshift",
    ">>": "rshift",
}
_OPERATORS |= {f"{sign}=": f"i{name}" for sign, name in _OPERATORS.items()}
_OPERATORS |= {"<": "lt", "<=": "le", "==": "eq", "!=": "ne", ">": "gt", ">=": "ge", "[]": "getitem"}
_IGNORED = frozenset({"NOP", "NOT_TAKEN", "RESUME", "PRECALL", "EXTENDED_ARG", "CACHE", "KW_NAMES"})
#: Code that uses these reads its own frame, which the interpreter does not have.
_FRAME_GLOBALS = frozenset({"locals", "eval", "exec", "breakpoint"})
_FRAME_ATTRIBUTES = frozenset({"_getframe", "currentframe", "set_trace"})
#: From 3.15 on, a loop keeps an index above its iterator.
_ITERATOR_SLOTS = 2 if _VERSION >= (3, 15) else 1

_Op = tuple[Any, ...]
_FIXED: dict[str, list[_Op]] = {
    "POP_TOP": [("drop", 1)],
    "PUSH_NULL": [("push", NULL)],
    "END_FOR": [("drop", 2 if _VERSION == (3, 12) else 1)],
    "POP_ITER": [("drop", _ITERATOR_SLOTS)],
    "END_SEND": [("swap", _ITERATOR_SLOTS + 1), ("drop", _ITERATOR_SLOTS)],
    "UNARY_POSITIVE": [("apply", operator.pos, 1)],
    "UNARY_NEGATIVE": [("apply", operator.neg, 1)],
    "UNARY_INVERT": [("apply", operator.invert, 1)],
    "UNARY_NOT": [("apply", operator.not_, 1)],
    "TO_BOOL": [("apply", bool, 1)],
    "BINARY_SUBSCR": [("apply", operator.getitem, 2)],
    "BINARY_SLICE": [("build", slice, 2), ("apply", operator.getitem, 2)],
    "STORE_SUBSCR": [("assign", operator.setitem)],
    "STORE_SLICE": [("build", slice, 2), ("assign", operator.setitem)],
    "DELETE_SUBSCR": [("apply", operator.delitem, 2), ("drop", 1)],
    "GET_ITER": [("apply", iter, 1), *[("push", NULL)] * (_ITERATOR_SLOTS - 1)],
    "GET_YIELD_FROM_ITER": [("apply", iter, 1)],
    "LIST_TO_TUPLE": [("apply", tuple, 1)],
    "FORMAT_SIMPLE": [("apply", format, 1)],
    "FORMAT_WITH_SPEC": [("apply", format, 2)],
    "LOAD_ASSERTION_ERROR": [("push", AssertionError)],
    "RETURN_VALUE": [("finish",)],
    "RETURN_GENERATOR": [("become_generator",)],
    "YIELD_VALUE": [("suspend",)],
    "PUSH_EXC_INFO": [("enter_handler",)],
    "POP_EXCEPT": [("leave_handler",)],
    "CHECK_EXC_MATCH": [("match_exception",)],
    "RERAISE": [("reraise",)],
    "CLEANUP_THROW": [("reraise",)],
    "BEFORE_WITH": [
        *[("copy", 1), ("special", "__exit__"), ("swap", 2), ("special", "__enter__"), ("push", NULL)],
        ("call", 0, ()),
    ],
    "WITH_EXCEPT_START": [("call_exit", 5 if _VERSION >= (3, 14) else 4)],
    "GET_LEN": [("copy", 1), ("apply", len, 1)],
    "MATCH_KEYS": [("match_keys",)],
    "MATCH_SEQUENCE": [("has_type_flag", 1 << 5)],
    "MATCH_MAPPING": [("has_type_flag", 1 << 6)],
}
_WITH_COUNT = {
    "COPY": "copy",
    "SWAP": "swap",
    "UNPACK_SEQUENCE": "unpack",
    "RAISE_VARARGS": "throw",
    "BUILD_STRING": "join",
    "LOAD_FAST": "load",
    "LOAD_FAST_CHECK": "load",
    "LOAD_FAST_BORROW": "load",
    "LOAD_CLOSURE": "load",
    "STORE_FAST": "store",
    "DELETE_FAST": "delete",
    "LOAD_FAST_AND_CLEAR": "take",
    "MAKE_CELL": "make_cell",
    "LOAD_DEREF": "load_cell",
    "STORE_DEREF": "store_cell",
    "COPY_FREE_VARS": "copy_closure",
    "DICT_MERGE": "merge_keywords",
    "MATCH_CLASS": "match_class",
}
_PAIRS = {
    "LOAD_FAST_LOAD_FAST": ("load", "load"),
    "LOAD_FAST_BORROW_LOAD_FAST_BORROW": ("load", "load"),
    "STORE_FAST_LOAD_FAST": ("store", "load"),
    "STORE_FAST_STORE_FAST": ("store", "store"),
}
_BUILT = {"BUILD_TUPLE": tuple, "BUILD_LIST": list, "BUILD_SET": set, "BUILD_SLICE": slice}
#: Methods of the container that lies `arg` deep, and how many values each takes from the stack.
_ADDING = {
    "LIST_APPEND": (list.append, 1),
    "LIST_EXTEND": (list.extend, 1),
    "SET_ADD": (set.add, 1),
    "SET_UPDATE": (set.update, 1),
    "MAP_ADD": (dict.__setitem__, 2),
    "DICT_UPDATE": (dict.update, 1),
}
_FUNCTION_PARTS = {8: "cells", 4: "annotations", 16: "annotations", 2: "kwdefaults", 1: "defaults"}
_CONVERSIONS = {1: str, 2: repr, 3: ascii}


def _jump(name: str, target: _Label) -> list[_Op] | None:
    if name in ("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT"):
        return [("jump", target)]
    if name.startswith("JUMP_IF_"):
        return [("copy", 1), ("jump_if", "TRUE" in name, target), ("drop", 1)]
    if name.endswith("NONE"):
        return [("push", None), ("apply", operator.is_, 2), ("jump_if", "NOT" not in name, target)]
    if name.startswith("POP_JUMP_"):
        return [("jump_if", "TRUE" in name, target)]
    # Up to 3.11 the end of an iterator pops it. Later versions leave that to the instructions at the target.
    if name == "FOR_ITER":
        return [("advance", _ITERATOR_SLOTS, _VERSION == (3, 11), target)]
    return [("delegate", _ITERATOR_SLOTS, _VERSION == (3, 11), target)] if name == "SEND" else None


def _named(name: str, arg: int, value: Any) -> list[_Op] | None:
    """The opcodes that take a name. A call finds its function and a NULL in either order."""
    if name == "LOAD_GLOBAL":
        ops: list[_Op] = [("push", NULL), ("load_global", value)]
        return ops[1:] if not arg & 1 else ops if _VERSION < (3, 13) else ops[::-1]
    if name in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"):
        is_method = name == "LOAD_METHOD" or (_VERSION > (3, 11) and arg & 1)
        first = (
            [("push", NULL), ("swap", 3), ("swap", 2), ("call", 2, ())] if name == "LOAD_SUPER_ATTR" else []
        )
        return [*first, ("push", value), ("apply", getattr, 2), *[("push", NULL)] * is_method]
    return {
        "STORE_ATTR": [("push", value), ("assign", setattr)],
        "DELETE_ATTR": [("push", value), ("apply", delattr, 2), ("drop", 1)],
        "STORE_GLOBAL": [("store_global", value)],
        "IMPORT_NAME": [("import_module", value)],
        "IMPORT_FROM": [("copy", 1), ("import_name", value)],
    }.get(name)  # type: ignore[return-value]


def _translated(step: dis.Instruction, keywords: tuple[str, ...]) -> list[_Op] | None:
    name, arg = step.opname, step.arg or 0
    if name in _IGNORED:
        return []
    if name in _FIXED:
        return _FIXED[name]
    if name in _WITH_COUNT:
        return [(_WITH_COUNT[name], arg)]
    if name in _PAIRS:
        return [(_PAIRS[name][0], arg >> 4), (_PAIRS[name][1], arg & 15)]
    if name in _BUILT:
        return [("build", _BUILT[name], arg)]
    if name in _ADDING:
        return [("add_to", *_ADDING[name], arg)]
    if step.opcode in dis.hasjrel:
        return _jump(name, _Label(step.argval))
    if step.opcode in dis.hasname:
        return _named(name, arg, step.argval)
    match name:
        case "LOAD_CONST" | "LOAD_SMALL_INT":
            return [("push", step.argval)]
        case "LOAD_COMMON_CONSTANT":
            return [("push", dis._common_constants[arg])]  # type: ignore[attr-defined]
        case "RETURN_CONST":
            return [("push", step.argval), ("finish",)]
        case "BINARY_OP":
            return [("apply", getattr(operator, f"__{_OPERATORS[step.argrepr]}__"), 2)]
        case "COMPARE_OP":
            as_bool = [("apply", bool, 1)] if step.argrepr.startswith("bool") else []
            return [("apply", getattr(operator, _OPERATORS[step.argval]), 2), *as_bool]
        case "IS_OP":
            return [("apply", operator.is_not if arg else operator.is_, 2)]
        case "CONTAINS_OP":
            return [("swap", 2), ("apply", operator.contains, 2), *[("apply", operator.not_, 1)] * arg]
        case "BUILD_MAP":
            return [("build", dict, 2 * arg)]
        case "BUILD_CONST_KEY_MAP":
            return [("build_keyed", arg)]
        case "UNPACK_EX":
            return [("unpack_rest", arg & 255, arg >> 8)]
        case "CONVERT_VALUE":
            return [("apply", _CONVERSIONS[arg], 1)]
        case "FORMAT_VALUE":
            convert = [("swap", 2), ("apply", _CONVERSIONS[arg & 3], 1), ("swap", 2)] if arg & 3 else []
            return [*([] if arg & 4 else [("push", "")]), *convert, ("apply", format, 2)]
        case "CALL":
            return [("call", arg, keywords)]
        case "CALL_KW":
            return [("call", arg, None)]
        case "CALL_FUNCTION_EX":
            return [*([] if arg & 1 or _VERSION >= (3, 14) else [("push", NULL)]), ("call_unpacked",)]
        case "MAKE_FUNCTION":
            return [
                ("make_function",),
                *(("set_part", part) for bit, part in _FUNCTION_PARTS.items() if arg & bit),
            ]
        case "SET_FUNCTION_ATTRIBUTE":
            return [("set_part", _FUNCTION_PARTS[arg])]
        case "LOAD_SPECIAL":
            return [("special", step.argrepr), ("push", NULL)]
        case "CALL_INTRINSIC_1":
            return {
                "INTRINSIC_STOPITERATION_ERROR": [],  # The frame does this for every version.
                "INTRINSIC_UNARY_POSITIVE": _FIXED["UNARY_POSITIVE"],
                "INTRINSIC_LIST_TO_TUPLE": _FIXED["LIST_TO_TUPLE"],
            }.get(step.argrepr)
    return None


def _reads_frame(steps: list[dis.Instruction]) -> Iterator[dis.Instruction]:
    for i, step in enumerate(steps):
        if step.opname == "LOAD_GLOBAL" and step.argval in ("vars", "dir"):
            following = next(each for each in steps[i + 1 :] if each.opname not in _IGNORED)
            if following.opname == "CALL" and following.arg == 0:
                yield step
        elif step.opcode in dis.hasname and (
            step.argval in _FRAME_ATTRIBUTES
            or (step.opname == "LOAD_GLOBAL" and step.argval in _FRAME_GLOBALS)
        ):
            yield step


def _refusal(code: types.CodeType, step: dis.Instruction, what: str) -> UnsupportedError:
    line = (step.positions and step.positions.lineno) or code.co_firstlineno
    return UnsupportedError(f"frit does not follow {what}, at line {line}")


@functools.lru_cache(maxsize=1024)
def _decoded(code: types.CodeType) -> Code | str:
    try:
        return _decode(code)
    except UnsupportedError as error:
        return str(error)


def _decode(code: types.CodeType) -> Code:
    if _VERSION > _NEWEST:
        raise UnsupportedError("frit does not know the bytecode of this version of Python")
    if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR | inspect.CO_ITERABLE_COROUTINE):
        raise UnsupportedError("frit does not follow async functions")
    bytecode = dis.Bytecode(code)
    steps = list(bytecode)
    for step in _reads_frame(steps):
        raise _refusal(code, step, step.argval)
    names = {step.offset: step.opname for step in steps}
    entries = iter(bytecode.exception_entries)  # type: ignore[attr-defined]
    entry = next(entries, None)
    found: list[Instruction] = []
    starts: dict[int, int] = {}
    keywords: tuple[str, ...] = ()
    line, offset, offsets = code.co_firstlineno, 0, []
    for previous, step in zip([None, *steps], steps, strict=False):
        offset = offset if previous and previous.opname == "EXTENDED_ARG" else step.offset
        starts[step.offset] = len(found)
        while entry is not None and entry.end <= step.offset:
            entry = next(entries, None)
        handler = None
        if entry is not None and entry.start <= step.offset:
            handler = Handler(entry.target, entry.depth, entry.lasti, names[entry.target] == "PUSH_EXC_INFO")
        ops = _translated(step, keywords)
        if ops is None:
            raise _refusal(code, step, f"the instruction {step.opname}")
        keywords = (
            code.co_consts[step.arg or 0]
            if step.opname == "KW_NAMES"
            else ()
            if step.opname == "CALL"
            else keywords
        )
        line = (step.positions and step.positions.lineno) or line
        found += [Instruction(op[0], op[1:], line, handler) for op in ops]
        offsets += [offset] * len(ops)

    def numbered(each: Instruction) -> Instruction:
        args = tuple(starts[arg] if type(arg) is _Label else arg for arg in each.args)
        return each._replace(
            args=args, handler=each.handler and each.handler._replace(target=starts[each.handler.target])
        )

    cells = (name for name in code.co_cellvars if name not in code.co_varnames)
    return Code(list(map(numbered, found)), (*code.co_varnames, *cells, *code.co_freevars), offsets)


def decoded(code: types.CodeType) -> Code:
    result = _decoded(code)
    if isinstance(result, str):
        raise UnsupportedError(result)
    return result
