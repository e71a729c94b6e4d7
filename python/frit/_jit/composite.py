"""Kernels in the composite JSON format of MindSpore and AKG, as jitted functions."""

from __future__ import annotations

import inspect
import keyword
import os
from typing import Any, cast

import numpy as np

from frit import _core, _errors
from frit._base import checks
from frit._base.escaping import printable
from frit._jit.jitted import Jitted, jit
from frit._jit.schedule_options import HintOption, Path
from frit._tracing import operands, trace, tracers, writes
from frit._tracing.tracers import Role, Tracer


def _parameter_names(ports: list[_core.Port]) -> list[str]:
    names = [port.name for port in ports]
    if all(name.isascii() and name.isidentifier() and not keyword.iskeyword(name) for name in names):
        return names
    return [f"argument_{i}" for i in range(len(names))]


class Kernel:
    """The function that `jit` traces. It pickles as the text of its file."""

    _is_op = True  # So `jit` calls it on tracers, and does not step into it.

    def __init__(self, json: bytes, label: str, device: str | None = None) -> None:
        self._json, self.label, self.device = json, label, checks.as_device(device)
        self.composite = _core.Composite.parse(json, label)
        self._is_parallel_composite = self.composite.is_parallel  # `jit` then bundles kernels of any size.
        self.__name__ = self.__qualname__ = printable(self.composite.name) or "composite"
        self.__doc__ = f"The composite kernel of {label}."
        names = _parameter_names(self.composite.inputs)
        self.__signature__ = inspect.Signature(
            [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in names]
        )

    @classmethod
    def read(cls, path: Path, device: str | None = None) -> Kernel:
        if not isinstance(path, str | bytes | os.PathLike):
            raise _errors.TypeError(f"load_composite: expected a file's path, not {type(path).__name__}")
        label = printable(os.fsdecode(path))
        try:
            json = _core.read_json_file(path)
        except ValueError as error:
            kind = (
                _errors.ValueError if os.path.exists(os.path.expanduser(path)) else _errors.FileNotFoundError
            )
            raise kind(f"{label}: {error}") from None
        return cls(json, label, device)

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, (self._json, self.label, self.device)

    def __call__(self, /, *arguments: Any) -> tuple[Tracer | None, ...]:
        ports = self.composite.inputs
        if len(arguments) != len(ports):
            raise _errors.TypeError(
                f"{self.label}: the kernel takes {len(ports)} argument(s), not {len(arguments)}"
            )
        trace.current().placement.ask_for(self.label, self.device)
        values = [self._value_of(x, port) for x, port in zip(arguments, ports, strict=True)]
        outputs, stores = self.composite.apply(trace.current().graph, values)
        for argument, contents in zip(arguments, stores, strict=True):
            if contents is not None:
                writes.put(self.label, self._target(argument), Tracer(contents))
        return tuple(None if value is None else Tracer(value) for value in outputs)

    def _value_of(self, argument: Any, port: _core.Port) -> _core.Value:
        """The argument as a value of the graph. A Python number takes the dtype of its input."""
        operand = operands.operand(self.label, argument)
        if isinstance(operand, Tracer) and operand._role is not Role.PYTHON_FLOAT:
            return tracers.value_of(operand)
        return operands.cast(self.label, operand, port.dtype)

    def _target(self, argument: Any) -> Tracer:
        if isinstance(argument, int | float | list | tuple):
            raise _errors.TypeError(f"{self.label}: the kernel stores to an argument that is no array")
        return writes.as_target(self.label, argument)


def as_pairs(x: Any) -> Any:
    """A view of a NumPy complex64 array as float32, with a last axis of 2. Anything else stays as it is."""
    if type(x) in (np.ndarray, np.memmap, np.complex64) and x.dtype == np.complex64:
        return np.asarray(x)[..., None].view(np.float32)
    return x


def as_complex(pairs: Any) -> Any:
    return pairs.view(np.complex64)[..., 0] if type(pairs) is np.ndarray else pairs


class _WithComplex:
    """A jitted kernel whose complex tensors may also be NumPy's."""

    def __init__(self, jitted: Any, kernel: Kernel) -> None:
        self._jitted = jitted
        self.__wrapped__ = kernel
        self.__name__, self.__doc__ = kernel.__name__, kernel.__doc__
        self._are_complex = [port.is_complex for port in kernel.composite.outputs]

    def __call__(self, /, *arguments: Any) -> tuple[Any, ...]:
        results = zip(self._jitted(*map(as_pairs, arguments)), self._are_complex, strict=True)
        return tuple(as_complex(x) if is_complex else x for x, is_complex in results)

    def explain(self, /, *arguments: Any, device: str | None = None) -> Any:
        return self._jitted.explain(*map(as_pairs, arguments), device=device)

    def __repr__(self) -> str:
        return repr(self._jitted)


def load_composite(
    path: Path, *, hint: HintOption = None, device: str | None = None, **jit_options: Any
) -> Jitted[..., tuple[Any, ...]]:
    """Reads a fused kernel in the JSON format that MindSpore hands to AKG, as a jitted function.

    The function takes the file's inputs in order, updates in place those that the kernel stores to, and
    returns a tuple with one entry for each output, which is None for a placeholder.

    Args:
        path: The kernel's file.
        hint: A MindTrick, or its file.
        device: Where it runs. By default that is where its arguments are, or without any the CPU.
        **jit_options: Those of `jit`.
    """
    kernel = Kernel.read(path, device)
    jitted: Any = jit(kernel, hint=hint, **jit_options)
    if any(port.is_complex for port in (*kernel.composite.inputs, *kernel.composite.outputs)):
        jitted = _WithComplex(jitted, kernel)
    return cast(Jitted[..., tuple[Any, ...]], jitted)
