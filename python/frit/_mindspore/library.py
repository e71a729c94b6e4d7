"""Writes a kernel's shared library, with no compiler or linker.

The library exports one function, which jumps to `frit_launch_for_mindspore` in the extension with the address
of a slot as a second argument. python/src/mindspore.cpp has the layout of the slot, which holds the JSON.
"""

import itertools
import os
import platform
import struct
from collections.abc import Callable
from typing import NamedTuple

from frit import _core, _errors

_LAUNCHER = b"frit_launch_for_mindspore"

# The largest page of any supported system. Code and data lie this far apart in memory, and not in the file.
_PAGE = 0x10000
_FILE_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_SEGMENT = struct.Struct("<IIQQQQQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATION = struct.Struct("<QIIq")
_TAG = struct.Struct("<QQ")
_CODE_BYTES = 16

# ELF's numbers.
_IDENTITY = b"\x7fELF\x02\x01\x01"  # 64 bits, little-endian, version 1.
_ET_DYN = 3
_PT_LOAD, _PT_DYNAMIC, _PT_GNU_STACK = 1, 2, 0x6474E551
_READ_EXECUTE, _READ_WRITE = 5, 6
_GLOBAL_FUNCTION = 0x12
_DT_NULL, _DT_NEEDED, _DT_HASH, _DT_STRTAB, _DT_SYMTAB = 0, 1, 4, 5, 6
_DT_RELA, _DT_RELASZ, _DT_RELAENT, _DT_STRSZ, _DT_SYMENT = 7, 8, 9, 10, 11


def _x86_64_code(to_slot: int, to_launcher: int) -> bytes:
    """lea rsi, [slot]; jmp [launcher]"""
    return struct.pack("<3si2si", b"\x48\x8d\x35", to_slot - 7, b"\xff\x25", to_launcher - 13)


def _aarch64_code(to_slot: int, to_launcher: int) -> bytes:
    """adr x1, slot; ldr x16, launcher; br x16"""
    return struct.pack("<III", 0x10000001 | to_slot << 3, 0x58000010 | (to_launcher - 4) << 3, 0xD61F0200)


class _Processor(NamedTuple):
    number: int
    relocation: int  # R_*_GLOB_DAT, which has the loader store a symbol's address.
    code: Callable[[int, int], bytes]  # Takes distances from its own start.


_PROCESSORS = {"x86_64": _Processor(62, 6, _x86_64_code), "aarch64": _Processor(183, 1025, _aarch64_code)}


def library(symbol: bytes, json: bytes, launcher: str = _core.__file__, machine: str | None = None) -> bytes:
    """An ELF file that exports `symbol`. `launcher` is the path of the library that it jumps into."""
    machine = machine or platform.machine()
    if machine not in _PROCESSORS:
        raise _errors.UnsupportedError(f"frit writes no libraries for the processor {machine}")
    processor = _PROCESSORS[machine]

    strings = [b"\0", _LAUNCHER + b"\0", symbol + b"\0", os.fsencode(launcher) + b"\0"]
    imported, exported, needed, names_size = itertools.accumulate(map(len, strings))
    chains = struct.pack("<6I", 1, 3, 2, 0, 0, 0)  # A hash table of one bucket, which holds symbol 2.

    code_at = _FILE_HEADER.size + 4 * _SEGMENT.size
    chains_at = code_at + _CODE_BYTES
    symbols_at = chains_at + len(chains)
    relocation_at = symbols_at + 3 * _SYMBOL.size
    names_at = relocation_at + _RELOCATION.size
    data_offset = -(-(names_at + names_size) // 16) * 16

    tags = {_DT_NEEDED: needed, _DT_HASH: chains_at, _DT_STRTAB: names_at, _DT_STRSZ: names_size}
    tags |= {_DT_SYMTAB: symbols_at, _DT_SYMENT: _SYMBOL.size, _DT_RELA: relocation_at}
    tags |= {_DT_RELASZ: _RELOCATION.size, _DT_RELAENT: _RELOCATION.size, _DT_NULL: 0}
    dynamic = b"".join(itertools.starmap(_TAG.pack, tags.items()))
    # After the tags come the launcher's address, which the loader fills in, and the slot.
    data = dynamic + struct.pack("<QQQ", 0, 0, len(json)) + json
    data_at = data_offset + _PAGE
    launcher_at = data_at + len(dynamic)

    def segment(kind: int, access: int, offset: int, address: int, size: int, alignment: int) -> bytes:
        return _SEGMENT.pack(kind, access, offset, address, address, size, size, alignment)

    sizes = _FILE_HEADER.size, _SEGMENT.size, 4, 0, 0, 0
    read_only = [
        _FILE_HEADER.pack(_IDENTITY, _ET_DYN, processor.number, 1, 0, _FILE_HEADER.size, 0, 0, *sizes),
        segment(_PT_LOAD, _READ_EXECUTE, 0, 0, data_offset, _PAGE),
        segment(_PT_LOAD, _READ_WRITE, data_offset, data_at, len(data), _PAGE),
        segment(_PT_DYNAMIC, _READ_WRITE, data_offset, data_at, len(dynamic), 8),
        segment(_PT_GNU_STACK, _READ_WRITE, 0, 0, 0, 16),  # Without it, the stack would become executable.
        processor.code(launcher_at + 8 - code_at, launcher_at - code_at).ljust(_CODE_BYTES, b"\0"),
        chains,
        bytes(_SYMBOL.size),
        _SYMBOL.pack(imported, _GLOBAL_FUNCTION, 0, 0, 0, 0),
        _SYMBOL.pack(exported, _GLOBAL_FUNCTION, 0, 1, code_at, _CODE_BYTES),
        _RELOCATION.pack(launcher_at, processor.relocation, 1, 0),
        *strings,
    ]
    return b"".join(read_only).ljust(data_offset, b"\0") + data
