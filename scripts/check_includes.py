"""Checks that the includes of src/ and include/ point one way: down the layers listed here."""

import graphlib
import pathlib
import re
import sys
from collections.abc import Iterator

Path = pathlib.PurePosixPath
INCLUDE = re.compile(r'^\s*#\s*include ["<](.*?)[">]', re.MULTILINE)

#: For a folder of src/, what it holds from the top layer down. "." is the folder's own files, and the two
#: sides of "a | b" may not include each other.
LAYERS = {
    ".": [
        "driver",
        "formats",
        "ascend | cpu | cuda | lower",
        "fusion | loop | schedule",
        "kernel | transform",
        "graph",
        "length",
        "runtime | target",
        "support",
    ],
    "cpu": [".", "schedule"],
    "cuda": [".", "schedule"],
    "formats": ["composite", "."],
    "graph": ["table", "reference | vjp", "build", "."],
    "loop": ["ops", "math", "."],
    "runtime": [".", "ascend | cuda", "abi"],
    "schedule": ["hint | poly", "manual", "auto", "legality", "isl", "."],
}

#: The folder of src/ in whose layer each header of include/frit lies.
PUBLIC_HEADERS = {
    "driver": ["frit", "function", "program", "schedule"],
    "formats/composite": ["composite"],
    "fusion": ["fusion"],
    "transform": ["batching", "gradient"],
    "graph/build": ["attention", "contraction", "convolution", "ops"],
    "graph": ["graph", "scalar"],
    "runtime": ["runtime", "tensor"],
    "runtime/abi": ["device"],
    "support": ["dtype", "error", "length", "shape"],
}

#: The only folders that may include each of these libraries.
LIBRARIES = {"llvm": ["cpu", "formats"], "isl": ["schedule/isl", "formats"]}


def folder_of(file: Path) -> Path:
    if file.parts[0] != "frit":
        return file.parent
    return Path(next((folder for folder, names in PUBLIC_HEADERS.items() if file.stem in names), "frit"))


def rank(parent: Path, name: str) -> int | None:
    rows = LAYERS.get(str(parent), ["."])
    return next((i for i, row in enumerate(rows) if name in row.split(" | ")), None)


def is_listed(folder: Path) -> bool:
    return all(rank(each.parent, each.name) is not None for each in (folder, *folder.parents) if each.name)


def may_include(user: Path, used: Path) -> bool:
    """Compares two listed folders at the place where their paths part."""
    parent = Path()
    for ours, theirs in zip((*user.parts, "."), (*used.parts, "."), strict=False):
        if ours != theirs:
            return (rank(parent, ours) or 0) < (rank(parent, theirs) or 0)
        parent /= ours
    return True


def read_includes(root: pathlib.Path) -> dict[Path, list[Path]]:
    """What each file includes. Every name is as an `#include` would spell it."""
    return {
        Path(file.relative_to(top)): [Path(name) for name in INCLUDE.findall(file.read_text())]
        for top in (root / "src", root / "include")
        for file in sorted(top.rglob("*"))
        if file.suffix in (".h", ".cpp")
    }


def find_faults(root: pathlib.Path) -> Iterator[str]:
    includes = read_includes(root)
    listed = {file: folder_of(file) for file in includes if is_listed(folder_of(file))}
    yield from (f"{file} is in no layer" for file in includes if file not in listed)
    for file, folder in listed.items():
        for name in includes[file]:
            if name in listed and not may_include(folder, listed[name]):
                yield f"{file} includes {name}, but {listed[name]} is not below {folder}"
            elif name in listed and file.parts[0] == "frit" != name.parts[0]:
                yield f"{file} is public, but includes the private {name}"
            elif name not in includes and (name.parts[0] == ".." or file.parent / name in includes):
                yield f"{file} includes {name} by a relative path"
            elif (owners := LIBRARIES.get(name.parts[0])) and str(folder) not in owners:
                yield f"{file} includes {name}, which only {' and '.join(owners)} may"
    try:
        graphlib.TopologicalSorter(includes).prepare()
    except graphlib.CycleError as error:
        yield "these include each other: " + ", ".join(map(str, error.args[1]))


if __name__ == "__main__":
    faults = list(find_faults(pathlib.Path(__file__).resolve().parents[1]))
    sys.exit("\n".join([*faults, f"The layers are listed in {sys.argv[0]}."]) if faults else 0)
