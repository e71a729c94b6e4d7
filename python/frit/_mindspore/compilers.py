"""The two ways to turn a kernel's JSON into the files that MindSpore loads."""

import contextlib
import hashlib
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from frit import _core, _errors
from frit._mindspore import folder
from frit._mindspore.library import library


class Job(NamedTuple):
    name: str
    json: bytes
    folder: Path

    @classmethod
    def of(cls, text: bytes, kernel_folder: Path) -> "Job":
        name = json.loads(text).get("op")
        if not isinstance(name, str) or not name.strip(".") or "/" in name or "\0" in name:
            raise _errors.ValueError(f"the kernel's name, {name!r}, cannot be that of a file")
        return cls(name, text, kernel_folder)


@contextlib.contextmanager
def _staging(job: Job) -> Iterator[Path]:
    """A private folder, from which files move into the job's."""
    job.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".frit-", dir=job.folder) as path:
        yield Path(path)


def _publish(job: Job, source: Path, manifest: str) -> None:
    """Moves the kernel's files whole, and its manifest last, since other processes may share the folder."""
    last = source / f"{job.name}.json"
    last.unlink(missing_ok=True)
    last.write_text(manifest)
    for path in sorted(source.iterdir(), key=lambda path: path == last):
        if path.is_file() and path.stem == job.name:
            path.replace(job.folder / path.name)


def with_frit(job: Job) -> None:
    """Compiles the kernel, which proves that frit can, and leaves its machine code in the disk cache."""
    if (process := json.loads(job.json).get("process")) != "cpu":
        raise _errors.UnsupportedError(f"it is for the processor {process!r}, not for the CPU")
    _core.compile_for_mindspore(job.json)
    symbol = f"{job.name}_kernel"
    contents = library(os.fsencode(symbol), job.json)
    manifest = {"kernelName": symbol, "sha256": hashlib.sha256(contents).hexdigest(), "threadNumber": "null"}
    with _staging(job) as staging:
        (staging / f"{job.name}.so").write_bytes(contents)
        _publish(job, staging, folder.signed(manifest))
    (job.folder / f"{job.name}.o").unlink(missing_ok=True)  # AKG's, from an earlier run.


def with_akg(job: Job, attributes: str, refusal: str, seconds: int) -> None:
    """Runs the bundled AKG in a process of its own, as it may crash. `refusal` is frit's, for the record."""
    mindspore = importlib.util.find_spec("mindspore")
    if mindspore is None or mindspore.origin is None:
        raise _errors.UnsupportedError(f"{sys.executable} cannot find MindSpore, which holds it")
    if importlib.util.find_spec("decorator") is None:
        raise _errors.UnsupportedError("it needs a package that MindSpore leaves out: pip install decorator")
    script = Path(mindspore.origin).parent / "_extends" / "parallel_compile" / "akg_compiler" / "compiler.py"
    with _staging(job) as staging:
        (staging / "kernel.info").write_bytes(job.json)
        command = [sys.executable, str(script), str(staging / "kernel.info"), "AKG", attributes, str(staging)]
        ended = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=seconds, check=False
        )
        if ended.returncode != 0:
            output = ended.stdout.decode(errors="backslashreplace")
            raise _errors.ValueError(f"it ended with status {ended.returncode}, after writing:\n{output}")
        made = staging / "kernel_meta"
        _publish(job, made, folder.signed(json.loads((made / f"{job.name}.json").read_bytes()), refusal))
