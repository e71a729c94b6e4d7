"""Every sample of the manual runs, and every link leads somewhere.

Those for PyTorch run in tests/torch, and those for MindSpore in tests/mindspore.
"""

import os
import pathlib
import re
import subprocess
import sys

import pytest

from composite_files import softmax_kernel, write
from frit import _cli, _core

ROOT = pathlib.Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
SIMULATORS = {f"{kind}.md": [ROOT / "scripts" / f"with-{kind}-sim"] for kind in ("cuda", "ascend")}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def run(page, *command):
    done = subprocess.run(
        [*SIMULATORS.get(page.name, []), *command], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python") and page.name not in ("mindspore.md", "pytorch.md")],
    ids=lambda page: page.name,
)
def test_the_python_of_a_page(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")))
    run(page, sys.executable, "page.py")


def test_the_architecture_page_shows_what_the_phases_print(tmp_path, monkeypatch):
    page = ROOT / "docs" / "architecture.md"
    monkeypatch.setenv("FRIT_CPU_TARGET", "x86-64-v3")
    monkeypatch.setenv("FRIT_NUM_THREADS", "2")
    (script,) = blocks(page, "python")
    for device in ("", ", device='cuda'"):
        run(page, sys.executable, "-c", f"{script.rstrip().removesuffix(')')}{device})")
    printed = "\n".join(file.read_text() for file in tmp_path.glob("dump/*/[1-4]-*.txt"))
    listings = blocks(page, "text")
    assert len(listings) >= 6
    for listing in listings:
        pieces = re.split(r"^ *\.\.\.\n", listing, flags=re.MULTILINE)
        assert re.search(".*".join(map(re.escape, pieces)), printed, re.DOTALL), listing


def test_the_cpp_of_all_pages(tmp_path):
    """They make one program, in which the GPU's sample goes on from the API's."""
    lines = "".join(block for page in PAGES for block in blocks(page, "cpp")).splitlines(keepends=True)
    includes, body = ("".join(x for x in lines if x.startswith("#") == wanted) for wanted in (True, False))
    (tmp_path / "page.cpp").write_text(f"{includes}int main() {{\n{body}}}\n")
    library = pathlib.Path(_core.__file__).parents[2] / "libfrit.so"
    run(
        PAGES[0],
        os.environ.get("CXX", "c++"),
        "-std=c++20",
        f"-I{ROOT}/include",
        "page.cpp",
        library,
        f"-Wl,-rpath,{library.parent}",
    )
    run(ROOT / "docs" / "cuda.md", "./a.out")


def test_the_commands(tmp_path):
    write(tmp_path / "kernel.json", softmax_kernel())
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [line.partition("#")[0].split()[1:] for line in lines if line.startswith("frit ")]
    assert len(commands) >= 7
    assert [_cli.main(words) for words in commands] == [0] * len(commands)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings], (path, anchor)
