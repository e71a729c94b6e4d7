"""Running part of a test in another process, which may then crash, hang or change its own limits."""

import contextlib
import multiprocessing
import os
import pathlib
import resource
import subprocess
import sys
import textwrap
import warnings

#: Seconds after which a child counts as hung.
PATIENCE = 300


def run_python(source, **environment):
    """The output of a new interpreter, which must end with no error and no message."""
    child = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(source)],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
    )
    assert (child.returncode, child.stderr) == (0, "")
    return child.stdout


def run_forked(*bodies):
    """Calls each function in a fork of this process, all at once. None may raise."""
    children = [multiprocessing.get_context("fork").Process(target=body) for body in bodies]
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Of threads.
        for child in children:
            child.start()
    for child in children:
        child.join(PATIENCE)
        child.kill()
    assert [child.exitcode for child in children] == [0] * len(bodies)


def status(field):
    """A figure from /proc/self/status, with sizes in bytes."""
    lines = pathlib.Path("/proc/self/status").read_text().splitlines()
    number, *unit = next(line.split()[1:] for line in lines if line.startswith(f"{field}:"))
    return int(number) * (1024 if unit else 1)


@contextlib.contextmanager
def limited(kind, limit):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (limit, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


def with_spare_memory(spare):
    """Lets the address space grow by only so many bytes."""
    return limited(resource.RLIMIT_AS, status("VmSize") + spare)
