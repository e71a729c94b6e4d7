"""MindSpore's side of its talk with a compiler's server."""

import json
import os
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Self

import frit

FRIT_SERVER = Path(frit.__file__).parent / "_mindspore" / "servers" / "kernel_build_server_akg.py"


class Client:
    def __init__(self, python: str | Path, server: Path, log: Path, environment: Mapping[str, str]) -> None:
        (requests, to_server), (from_server, replies) = os.pipe(), os.pipe()
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                [python, server, str(requests), str(replies)],
                pass_fds=[requests, replies],
                stdout=output,
                stderr=output,
                cwd=log.parent,
                env=environment,
            )
        os.close(requests)
        os.close(replies)
        self._requests, self._replies = os.fdopen(to_server, "wb", 0), os.fdopen(from_server, "rb")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._requests.close()
        self.process.wait()
        self._replies.close()

    def ask(self, request: str) -> str:
        self._requests.write(request.encode() + b"\n")
        return self._replies.readline().decode().strip().removeprefix("[~]")

    def compile(self, kernels: Iterable[str], parent: Path) -> bool:
        """Has the server leave these kernels, each one line of JSON, in `parent`'s akg_kernel_meta."""
        attributes = json.dumps({"compile_cache": f"{parent}/"})
        requests = ["AKG/START", "16", "300", "default", "AKG/ATTR", attributes, "AKG/DATA", *kernels]
        return all(self.ask(request) == "ACK" for request in requests) and self.ask("AKG/WAIT") == "True"
