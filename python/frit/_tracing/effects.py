"""What a call does besides returning: raising errors that depend on the data, and writing to arguments.

The graph is pure. It gives a flag for each error and the new contents of each written argument as further
results. Where it can, the program stores those contents straight into the arguments. Otherwise the last step
of the call's recipe acts on them.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

from frit import _core, _errors
from frit._array import Array
from frit._base import checks, overlaps, strided, trees
from frit._base.types import Shape
from frit._tracing import operands, splicing, tape, writes
from frit._tracing.storage import Picks, Storage
from frit._tracing.trace import current
from frit._tracing.tracers import doubt


class Writable(NamedTuple):
    """An input of the graph that the function may write into."""

    name: str
    #: Its index among the inputs of the graph, and among those that are no constants.
    position: int
    argument: int
    storage: Storage
    shape: Shape
    #: In bytes.
    strides: Shape


class OverlapError(_errors.UnsupportedError):
    """A program would use an array after a write into another that shares its memory."""


class Update(NamedTuple):
    result: int
    argument: int
    corner: Shape


class Effects(NamedTuple):
    #: Makes the call's result, raises its errors and does its writes.
    recipe: trees.Recipe
    #: The same writes, for a program to do in place. Empty if Python has to do them.
    updates: tuple[Update, ...] = ()


class _Party(NamedTuple):
    """An array that must not overlap one that is written before its last use."""

    name: str
    first_write: float
    last_use: float


@dataclasses.dataclass
class _Finish:
    function_name: str
    errors: list[Callable[[], Exception]]
    #: The written arguments, then those that are read after a write.
    parties: list[_Party]

    def __call__(self, parts: tuple[Any, ...]) -> Any:
        result, flags, arguments, contents, corners = parts
        for flag, error in zip(flags, self.errors, strict=True):
            if flag:
                raise error()
        if contents:
            self._write(arguments, contents, corners)
        return result

    def _write(
        self, arguments: tuple[Any, ...], contents: tuple[Any, ...], corners: tuple[Shape, ...]
    ) -> None:
        name = self.function_name
        written = arguments[: len(contents)]
        pairs = zip(written, contents, strict=True)
        if not all(tape.can_be_rebound(x) for x, new in pairs if tape.is_live(x) or tape.is_live(new)):
            raise _errors.unsupported(
                f"{name}: writing into an argument under grad, or into an array that has views,",
                "return a new array",
            )
        arrays = [x._data if tape.is_live(x) else operands.to_memory(name, x) for x in arguments]
        for party, array in zip(self.parties, arrays[: len(contents)], strict=False):
            if not strided.is_writable(array):
                raise _errors.ValueError.at_user_line(
                    f"{name} writes into {party.name}, which is read-only or repeats its elements; "
                    "pass a copy"
                )
        for pair in overlaps.pairs(arrays):
            first, other = sorted((self.parties[i] for i in pair), key=lambda party: party.first_write)
            if first.first_write < other.last_use:
                raise OverlapError(
                    f"{name} writes into {first.name}, and then uses {other.name}, which overlaps it"
                )
        for device in {strided.device_of(array) for array in arrays} - {checks.CPU}:
            _core.synchronize(device)  # A GPU reports a bad index only when it is waited for.
        for x, array, corner, content in zip(written, arrays, corners, contents, strict=False):
            box = [slice(start, start + extent) for start, extent in zip(corner, content.shape, strict=True)]
            if tape.is_live(x) or tape.is_live(content):  # It gets new memory.
                x[tuple(box)] = content
                continue
            # An array on the CPU may take part in a call on a GPU.
            is_moved = isinstance(content, Array) and strided.device_of(array) == checks.CPU
            writes.write(
                name, strided.sliced(array, box), strided.on_host(content._data) if is_moved else content
            )


def _contents(storage: Storage, box: Picks) -> _core.Value:
    picks, part = storage.last_write or (None, storage.value)
    return part if picks == box else splicing.part(storage.value, box)


def _number(number: int) -> Any:
    """A recipe for it."""
    number = +number  # A length that has been pinned becomes an int.
    return number.symbols.formula([number], 0, 0) if type(number) is _core.Length else (None, number)


def with_effects(
    name: str, result: trees.Recipe, arguments: list[Writable], output: Callable[[_core.Value], int]
) -> Effects:
    """Adds the current trace's error flags and writes to its graph, as results made by `output`."""
    trace, never = current(), float("inf")
    for argument in arguments:
        if argument.storage.is_in_doubt:
            raise doubt()
    written = [each for each in arguments if each.storage.written is not None]
    if not written and not trace.checks:
        return Effects(result)

    first_write = min((each.storage.first_write or 0 for each in written), default=never)
    read = [
        each for each in arguments if each.storage.written is None and each.storage.last_read > first_write
    ]
    parties = [
        *(_Party(each.name, each.storage.first_write or 0, never) for each in written),
        *(_Party(each.name, never, each.storage.last_read) for each in read),
    ]
    boxes = [each.storage.written or () for each in written]
    corners = [tuple(side.start for side in box) for box in boxes]
    flags = tuple(output(flag) for flag, _ in trace.checks)
    contents = tuple(output(_contents(each.storage, box)) for each, box in zip(written, boxes, strict=True))
    recipe: trees.Recipe = (
        _Finish(name, [error for _, error in trace.checks], parties),
        (
            result,
            (tuple, flags),
            (tuple, tuple(~each.argument for each in (*written, *read))),
            (tuple, contents),
            (tuple, tuple((tuple, tuple(map(_number, corner))) for corner in corners)),
        ),
    )
    if flags or not all(strided.are_distinct(each.shape, each.strides) for each in written):
        return Effects(recipe)
    return Effects(recipe, tuple(map(Update, contents, (each.position for each in written), corners)))
