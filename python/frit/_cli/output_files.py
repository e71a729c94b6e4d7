"""Writing a command's files, without harm to what it reads or to earlier results."""

import argparse
import contextlib
import os
import resource
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import IO

from frit import _core, _errors
from frit._base.escaping import printable

Writer = Callable[[IO[bytes]], object]


def _identity(path: str) -> object:
    """What all names of one file have in common. A pipe or a device holds nothing to lose, and has none."""
    try:
        status = os.stat(path)
    except OSError:
        return os.path.realpath(path)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else object()


def refuse_clashes(
    arguments: argparse.Namespace, read: Iterable[str | None], written: Mapping[str, Iterable[str | None]]
) -> None:
    """Checks the files that each option writes against each other, the kernel's files and those in `read`."""
    read = [arguments.kernel, arguments.hint, arguments.tuning_file, *read]
    users = {_identity(path): "the command reads" for path in read if path}
    for option, paths in written.items():
        for path in filter(None, paths):
            if (identity := _identity(path)) in users:
                raise _errors.ValueError(
                    f"{printable(path)}: {option} would replace a file that {users[identity]}; name another"
                )
            users[identity] = f"{option} writes"


@contextlib.contextmanager
def _blaming(path: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except (OSError, _errors.ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) and error.strerror else error
        raise _errors.ValueError(f"{printable(path)}: {reason}, so it was not written") from None


def write(files: Mapping[str, Writer]) -> None:
    """Replaces no file until all are written, so that a full disk leaves no mixture of old and new."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))  # Each draft stays open.
    with contextlib.ExitStack() as stack:
        drafts = {}
        for path, writer in files.items():
            with _blaming(path):
                drafts[path] = stack.enter_context(contextlib.closing(_core.Draft.open(path)))
                with open(drafts[path].fileno(), "wb", closefd=False) as file:
                    writer(file)
        for path, draft in drafts.items():
            with _blaming(path):
                draft.commit()
