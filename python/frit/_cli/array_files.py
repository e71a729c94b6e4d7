"""A kernel's tensors in .npy and .npz files."""

import contextlib
import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np

from frit import _core, _errors
from frit._base import dtypes
from frit._base.escaping import printable
from frit._base.types import NumpyArray
from frit._cli import wording
from frit._cli.kernels import Named
from frit._jit.composite import Kernel, as_complex, as_pairs

_ZIP_MAGIC = b"PK"
#: What `np.savez` calls the arrays that it is given without names.
_UNNAMED = re.compile(r"arr_(\d{1,9})")


def _key(port: _core.Port, number: int, kind: str) -> str:
    """The name under which a tensor is saved: its own, unless that is unfit for a file."""
    return port.name if re.fullmatch(r"\w[\w.-]{0,99}", port.name, re.ASCII) else f"{kind}@{number}"


@contextlib.contextmanager
def _reading(label: str) -> Iterator[None]:
    try:
        yield
    except _errors.Error:
        raise
    except Exception as error:  # NumPy, zipfile and the decompressors each have their own for a damaged file.
        reason = error.strerror if isinstance(error, OSError) and error.strerror else wording.error(error)
        raise _errors.ValueError(f"{label}: cannot be read: {reason}") from None


def _read_array(stream: IO[bytes], label: str) -> NumpyArray:
    with _reading(label):
        if stream.read(len(np.lib.format.MAGIC_PREFIX)) != np.lib.format.MAGIC_PREFIX:
            raise _errors.ValueError(
                f"{label}: it is no .npy or .npz file; write one with np.save or np.savez"
            )
        stream.seek(0)
        array: NumpyArray = np.lib.format.read_array(stream, allow_pickle=False)
        if stream.read(1):
            raise _errors.ValueError(
                f"{label}: it goes on after its array, so it is damaged or holds several"
            )
    return array


def _read_file(path: str) -> Iterator[tuple[str | None, str, NumpyArray]]:
    """Each array, after its name if it has one, and its label for messages."""
    label = printable(path)
    if os.path.exists(path) and not os.path.isfile(path):
        raise _errors.ValueError(f"{label}: it is not a regular file")
    with _reading(label), open(path, "rb") as file:
        is_archive = file.read(len(_ZIP_MAGIC)) == _ZIP_MAGIC
        file.seek(0)
        if not is_archive:
            yield None, label, _read_array(file, label)
            return
        with zipfile.ZipFile(file) as archive:
            for member in archive.infolist():
                name = member.filename.removesuffix(".npy")
                with archive.open(member) as stream:
                    yield name, f"{label}: {name!a}", _read_array(stream, f"{label}: {name!a}")


def _fitted(array: NumpyArray, port: _core.Port, label: str, may_cast: bool) -> NumpyArray:
    dtype = np.dtype(np.complex64) if port.is_complex else port.dtype
    if dtypes.is_bfloat16(dtype) and array.dtype == np.dtype("V2"):  # .npy has no name for bfloat16.
        array = array.view(dtype)
    if array.dtype != dtype and array.dtype.newbyteorder() != dtype:
        can_cast = array.dtype.kind in ("biufc" if port.is_complex else "biuf")
        if not (can_cast and may_cast):
            raise _errors.TypeError(
                f"{label}: it holds {array.dtype}, and the input {port.name!a} is {dtype}"
                + "; --cast converts it" * can_cast
            )
    shape, wanted = array.shape or (1,), port.shape or [1]
    if len(shape) != len(wanted) or any(
        want not in (-1, have) for have, want in zip(shape, wanted, strict=True)
    ):
        raise _errors.ShapeError(
            f"{label}: its shape is {array.shape}, and that of the input {port.name!a} is {tuple(port.shape)}"
        )
    with np.errstate(all="ignore"):
        pairs: NumpyArray = as_pairs(np.ascontiguousarray(array, dtype))
    return pairs


def read_inputs(kernel: Kernel, items: Sequence[str], may_cast: bool) -> list[NumpyArray | None]:
    """Arrays with names go to those inputs, and the others fill the places that are left, in order."""
    ports = kernel.composite.inputs
    places = {_key(port, i, "input"): i for i, port in enumerate(ports)}
    places |= {port.name: i for i, port in enumerate(ports)}
    named: dict[int, tuple[str, NumpyArray]] = {}
    unnamed: list[tuple[str, NumpyArray]] = []
    for item in items:
        given, is_named, path = item.partition("=")
        is_named = "" if os.path.exists(item) else is_named
        numbered: list[tuple[int, str, NumpyArray]] = []
        for own, label, array in _read_file(path if is_named else item):
            name = given if is_named else own
            if name is not None and name in places:
                if named.setdefault(places[name], (label, array))[1] is not array:
                    raise _errors.ValueError(f"{label}: the input {name!a} is given twice")
            elif match := _UNNAMED.fullmatch("arr_0" if name is None else name):
                numbered.append((int(match[1]), label, array))
            else:
                raise _errors.ValueError(f"{label}: no input is called {name!a}; {_listed(ports)}")
        unnamed += [entry[1:] for entry in sorted(numbered, key=lambda entry: entry[0])]

    free = [i for i in range(len(ports)) if i not in named]
    if len(unnamed) > len(free):
        raise _errors.ValueError(f"{unnamed[len(free)][0]}: it is one array too many; {_listed(ports)}")
    named |= zip(free, unnamed, strict=False)
    return [
        _fitted(named[i][1], port, named[i][0], may_cast) if i in named else None
        for i, port in enumerate(ports)
    ]


def _listed(ports: Sequence[_core.Port]) -> str:
    return f"the kernel takes {', '.join(ascii(port.name) for port in ports) or 'none'}"


def as_saved(tensor: Named) -> NumpyArray:
    array: NumpyArray = as_complex(tensor.array) if tensor.port.is_complex else tensor.array
    return array


def write(path: str, tensors: Sequence[Named], kind: str) -> None:
    """Writes the tensors to an .npy file, an .npz file, or else a folder of .npy files."""
    arrays = {_key(tensor.port, i, kind): as_saved(tensor) for i, tensor in enumerate(tensors)}
    if path.lower().endswith(".npz"):  # `np.savez` would take some names for its own arguments.
        with zipfile.ZipFile(path, "w") as archive:
            for key, array in arrays.items():
                with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
        return
    if path.lower().endswith(".npy"):
        if len(arrays) != 1:
            raise _errors.ValueError(
                f"{printable(path)}: an .npy file holds one array, and the kernel has "
                f"{wording.count(len(arrays), kind)}; name an .npz file or a folder"
            )
        files = dict(zip([path], arrays.values(), strict=True))
    else:
        os.makedirs(path, exist_ok=True)
        files = {os.path.join(path, f"{key}.npy"): array for key, array in arrays.items()}
    for name, array in files.items():
        with open(name, "wb") as file:
            np.save(file, array)
