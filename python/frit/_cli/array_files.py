"""A kernel's tensors in .npy and .npz files."""

import contextlib
import functools
import os
import re
import types
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, NamedTuple

import numpy as np

from frit import _core, _errors
from frit._base import dtypes
from frit._base.escaping import printable
from frit._base.types import NumpyArray
from frit._cli import casting, output_files, wording
from frit._cli.kernels import Named
from frit._jit.composite import Kernel, as_complex, as_pairs

_ZIP_MAGIC = b"PK"
#: What `np.savez` calls the arrays that it is given without names.
_UNNAMED = re.compile(r"arr_(\d{1,9})")


class _Found(NamedTuple):
    array: NumpyArray
    #: Stands for it in messages.
    label: str
    #: What an archive or a folder calls it.
    name: str | None = None
    #: What an .npy file that is given by itself is called.
    stem: str | None = None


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
    return (
        array.view(dtypes.bfloat16()) if array.dtype == np.dtype("V2") else array
    )  # .npy has no name for it.


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def _read_file(path: str) -> Iterator[_Found]:
    label = printable(path)
    if os.path.exists(path) and not os.path.isfile(path):
        raise _errors.ValueError(f"{label}: it is not a regular file")
    with _reading(label), open(path, "rb") as file:
        is_archive = file.read(len(_ZIP_MAGIC)) == _ZIP_MAGIC
        file.seek(0)
        if not is_archive:
            yield _Found(_read_array(file, label), label, stem=_stem(path))
            return
        with zipfile.ZipFile(file) as archive:
            for member in archive.infolist():
                name = member.filename.removesuffix(".npy")
                with archive.open(member) as stream:
                    yield _Found(_read_array(stream, f"{label}: {name!a}"), f"{label}: {name!a}", name)


def _split(item: str) -> tuple[str | None, str]:
    """The name and the path in an argument such as `a.npy` or `input_1=a.npy`."""
    name, is_named, path = item.partition("=")
    whole = os.path.expanduser(item)
    return (name, os.path.expanduser(path)) if is_named and not os.path.exists(whole) else (None, whole)


def _files_at(path: str, kernel: Kernel) -> list[str]:
    """A folder stands for its .npy files, but for those of the kernel's outputs."""
    if not os.path.isdir(path):
        return [path]
    inputs = kernel.composite.inputs
    others = {_key(port, i, "result") for i, port in enumerate(kernel.composite.outputs)}
    others -= {port.name for port in inputs}
    names = [name for name in sorted(os.listdir(path)) if name.lower().endswith(".npy") and name[0] != "."]
    files = [os.path.join(path, name) for name in names if _stem(name) not in others]
    if inputs and not files:
        raise _errors.ValueError(f"{printable(path)}: the folder holds no input, in a file NAME.npy")
    return files


def input_files(kernel: Kernel, items: Sequence[str]) -> list[str]:
    return [file for item in items for file in _files_at(_split(item)[1], kernel)]


def _read_item(item: str, kernel: Kernel) -> Iterator[_Found]:
    name, path = _split(item)
    for file in _files_at(path, kernel):
        for found in _read_file(file):
            own = found.name if file == path else _stem(file)
            yield found._replace(name=own if name is None else name)


def _fitted(found: _Found, port: _core.Port, may_cast: bool) -> NumpyArray:
    array, label = found.array, found.label
    dtype = np.dtype(np.complex64) if port.is_complex else port.dtype
    if array.dtype != dtype and array.dtype.newbyteorder() != dtype:
        can_cast = casting.can_cast(array.dtype, dtype)
        if not (can_cast and may_cast):
            raise _errors.TypeError(
                f"{label}: it holds {array.dtype}, and the input {port.name!a} is {dtype}"
                + "; --cast converts it" * can_cast
            )
        array = casting.cast(array, dtype, label)
    shape, wanted = array.shape or (1,), port.shape or [1]
    if len(shape) != len(wanted) or any(
        want not in (-1, have) for have, want in zip(shape, wanted, strict=True)
    ):
        raise _errors.ShapeError(
            f"{label}: its shape is {array.shape}, and that of the input {port.name!a} is {tuple(port.shape)}"
        )
    pairs: NumpyArray = as_pairs(np.ascontiguousarray(array, dtype))
    return pairs


def _refuse_misplaced(
    by_order: Mapping[int, _Found],
    free: Sequence[int],
    places: Mapping[str, int],
    ports: Sequence[_core.Port],
) -> None:
    """A file that is named after one input and stands at another may be meant for either.

    A shell's `*.npy` gives such an order, since it puts input_10 before input_2.
    """
    owners = {i: places.get(found.stem or "") for i, found in by_order.items()}
    unclaimed = {i for i in free if owners.get(i) != i}
    for i, owner in owners.items():
        if owner in unclaimed:
            raise _errors.ValueError(
                f"{by_order[i].label}: it is named after the input {by_order[i].stem!a}, but stands at the "
                f"place of {ports[i].name!a}; give its folder to go by the files' names, or write NAME=FILE"
            )


def read_inputs(kernel: Kernel, items: Sequence[str], may_cast: bool) -> list[NumpyArray | None]:
    """Arrays with names go to those inputs, and the others fill the places that are left, in order."""
    ports = kernel.composite.inputs
    places = {_key(port, i, "input"): i for i, port in enumerate(ports)}
    places |= {port.name: i for i, port in enumerate(ports)}
    named: dict[int, _Found] = {}
    unnamed: list[_Found] = []
    for item in items:
        numbered: list[tuple[int, _Found]] = []
        for found in _read_item(item, kernel):
            name = found.name
            if name is not None and name in places:
                if named.setdefault(places[name], found) is not found:
                    raise _errors.ValueError(f"{found.label}: the input {name!a} is given twice")
            elif match := _UNNAMED.fullmatch("arr_0" if name is None else name):
                numbered.append((int(match[1]), found))
            else:
                raise _errors.ValueError(f"{found.label}: no input is called {name!a}; {_listed(ports)}")
        unnamed += [found for _, found in sorted(numbered, key=lambda entry: entry[0])]

    free = [i for i in range(len(ports)) if i not in named]
    if len(unnamed) > len(free):
        raise _errors.ValueError(f"{unnamed[len(free)].label}: it is one array too many; {_listed(ports)}")
    by_order = dict(zip(free, unnamed, strict=False))
    _refuse_misplaced(by_order, free, places, ports)
    named |= by_order
    return [_fitted(named[i], port, may_cast) if i in named else None for i, port in enumerate(ports)]


def _listed(ports: Sequence[_core.Port]) -> str:
    return f"the kernel takes {', '.join(ascii(port.name) for port in ports) or 'none'}"


def as_saved(tensor: Named) -> NumpyArray:
    array: NumpyArray = as_complex(tensor.array) if tensor.port.is_complex else tensor.array
    return array


def _is_folder(path: str) -> bool:
    return not path.lower().endswith((".npy", ".npz"))


def destinations(path: str | None, ports: Sequence[_core.Port], kind: str) -> list[str]:
    """The files that `write` writes."""
    if not path:
        return []
    keys = dict.fromkeys(_key(port, i, kind) for i, port in enumerate(ports))
    if path.lower().endswith(".npy") and len(keys) != 1:
        raise _errors.ValueError(
            f"{printable(path)}: an .npy file holds one array, and the kernel has "
            f"{wording.count(len(keys), kind)}; name an .npz file or a folder"
        )
    return [os.path.join(path, f"{key}.npy") for key in keys] if _is_folder(path) else [path]


def _write_array(array: NumpyArray, file: IO[bytes]) -> None:
    # Given a real file, NumPy would write past Python, and lose the reason for a failure.
    np.save(types.SimpleNamespace(write=file.write), array)


def _write_archive(arrays: Mapping[str, NumpyArray], file: IO[bytes]) -> None:
    with zipfile.ZipFile(file, "w") as archive:  # `np.savez` would take some names for its own arguments.
        for key, array in arrays.items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                _write_array(array, member)


def write(path: str, tensors: Sequence[Named], kind: str) -> None:
    """Writes the tensors to an .npy file, an .npz file, or else a folder of .npy files."""
    arrays = {_key(tensor.port, i, kind): as_saved(tensor) for i, tensor in enumerate(tensors)}
    if path.lower().endswith(".npz"):
        output_files.write({path: functools.partial(_write_archive, arrays)})
        return
    if _is_folder(path):
        os.makedirs(path, exist_ok=True)
    files = zip(destinations(path, [tensor.port for tensor in tensors], kind), arrays.values(), strict=True)
    output_files.write({name: functools.partial(_write_array, array) for name, array in files})
