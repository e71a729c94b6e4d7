"""What frit changes in the user's process."""

import functools
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from frit import _errors
from frit._mindspore import folder

_SERVERS = Path(__file__).parent / "servers"

_claimed: list[Path] = []


def _kernel_folder() -> Path:
    import mindspore

    parent = mindspore.get_context("compile_cache_path") or os.environ.get("MS_COMPILER_CACHE_PATH", "")
    return Path(parent, folder.NAME).resolve()


def _prepare(*, is_compiling: bool) -> None:
    """Runs before each compile, since the device and the folder may be chosen after `enable`."""
    import mindspore
    from mindspore._extends.remote import kernel_build_server

    is_cpu = mindspore.get_context("device_target") == "CPU"
    servers = _SERVERS if is_cpu else Path(kernel_build_server.__file__).parent
    mindspore._c_expression.GraphExecutor_.get_instance().set_kernel_build_server_dir(f"{servers}{os.sep}")
    path = _kernel_folder()
    if is_cpu and path not in _claimed and (is_compiling or os.path.isdir(path)):
        _claimed.append(path)
        folder.claim(path)


def _preparing(compile_graph: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(compile_graph)
    def compile_with_frit(*args: Any, **kwargs: Any) -> Any:
        _prepare(is_compiling=True)
        return compile_graph(*args, **kwargs)

    return compile_with_frit


@functools.cache
def _install() -> None:
    import mindspore

    try:
        executors = mindspore._c_expression.GraphExecutor_, mindspore._c_expression.JitExecutor_
        compiles = [_preparing(executor.compile) for executor in executors]
        is_late = bool(folder.loaded_kernels(_kernel_folder()))
        if not is_late:
            _prepare(is_compiling=False)
    except (AttributeError, ImportError) as error:
        raise _errors.UnsupportedError(
            f"frit.mindspore.enable: frit knows how MindSpore 2.10 calls its kernel compiler, and MindSpore "
            f"{mindspore.__version__} does it differently: {error}"
        ) from None
    if is_late:
        warnings.warn(
            "frit.mindspore.enable() does nothing, because MindSpore has already compiled a fused graph and "
            "keeps the compiler that it began with; call it before the first graph runs",
            RuntimeWarning,
            stacklevel=3,
        )
        return
    for executor, compile_graph in zip(executors, compiles, strict=True):
        executor.compile = compile_graph


def enable() -> None:
    """Makes frit compile the kernels that MindSpore fuses on the CPU under `enable_graph_kernel=True`.

    Call it before the first graph runs. It imports MindSpore, and holds for the rest of the process.
    """
    _install()


def kernels() -> list[folder.Kernel]:
    """The fused kernels that MindSpore has loaded so far, each with its compiler and why that is not frit."""
    paths = dict.fromkeys([*_claimed, _kernel_folder()])
    return [kernel for path in paths for kernel in folder.loaded_kernels(path)]
