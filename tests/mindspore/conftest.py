import os
import pathlib
import pickle
import subprocess
import sys
import textwrap

import pytest

import frit

# Tests must leave the user's cache alone.
os.environ["FRIT_CACHE_DIR"] = ""

HERE = pathlib.Path(__file__).resolve().parent
PATH = [HERE, HERE.parents[1], pathlib.Path(frit.__file__).parents[1]]


def _run_in(folder, source, **environment):
    """Runs a script in a new process, since MindSpore keeps its compiler and its folder for good.

    Gives the script's variable `result`, and what the process wrote.
    """
    script, saved = folder / "script.py", folder / "result.pickle"
    saving = f"\nimport pathlib, pickle\npathlib.Path({str(saved)!r}).write_bytes(pickle.dumps(result))\n"
    script.write_text(textwrap.dedent(source) + saving)  # MindSpore reads a function's source from its file.
    child = subprocess.run(
        [sys.executable, script],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, PATH))} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
        check=False,
    )
    assert child.returncode == 0, child.stdout
    return pickle.loads(saved.read_bytes()), child.stdout


@pytest.fixture(scope="session")
def run_in():
    return _run_in


@pytest.fixture
def run(tmp_path):
    return lambda source, **environment: _run_in(tmp_path, source, **environment)
