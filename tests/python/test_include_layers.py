"""The check that C++ includes point one way catches each kind of fault."""

import pathlib
import runpy

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
find_faults = runpy.run_path(str(ROOT / "scripts" / "check_includes.py"))["find_faults"]


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        ({"src/runtime/a.cpp": "driver/b.h"}, "driver is not below runtime"),
        ({"src/cpu/schedule/a.cpp": "cuda/b.h"}, "cuda is not below cpu/schedule"),
        ({"src/graph/a.cpp": "graph/vjp/b.h"}, "graph/vjp is not below graph"),
        ({"src/kernel/a.cpp": "frit/program.h"}, "driver is not below kernel"),
        ({"include/frit/program.h": "cuda/b.h"}, "includes the private cuda/b.h"),
        ({"src/runtime/a.cpp": "../driver/b.h"}, "by a relative path"),
        ({"src/runtime/a.cpp": "llvm/IR/Module.h"}, "only cpu and formats may"),
        ({"src/novel/a.cpp": "vector"}, "novel/a.cpp is in no layer"),
        ({"src/cuda/a.h": "cuda/b.h", "src/cuda/b.h": "cuda/a.h"}, "include each other"),
    ],
)
def test_a_fault_is_named(tmp_path, files, fault):
    sound = {
        "src/driver/b.h": "cuda/b.h",
        "src/cuda/b.h": "graph/vjp/b.h",
        "src/graph/vjp/b.h": "vector",
        "include/frit/program.h": "vector",
    }
    for name, included in (sound | files).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f'#include "{included}"\n')
    (found,) = find_faults(tmp_path)
    assert fault in found
