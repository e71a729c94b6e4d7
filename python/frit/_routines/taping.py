"""A routine as one step of the tape of eager `grad`, to any order.

The run notes the slopes of each float operation, and the pullback sweeps them backwards. That sweep is a step
too, for any differentiation around this one. It is linear in the cotangents, where its own pullback is the
routine with tangents. Along the arguments, its pullback is that of the routine with tangents.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from frit._array import Array
from frit._base import dtypes
from frit._base.types import DType, NumpyArray
from frit._routines import derivatives, variants
from frit._routines.boxing import Boxer
from frit._routines.ir import INDEX
from frit._routines.merging import Form
from frit._routines.variants import GaveUp, Variants
from frit._tracing import tape
from frit._tracing.cotangents import Cotangent
from frit._tracing.tape import Origin, Recorded, Step

_rewritten: weakref.WeakKeyDictionary[Variants, dict[Any, Variants]] = weakref.WeakKeyDictionary()


def _with(rewrite: Any, source: Variants) -> Variants:
    known = _rewritten.setdefault(source, {})
    return known.get(rewrite) or known.setdefault(rewrite, rewrite(source))


def _data(x: Any) -> Any:
    return x._data if isinstance(x, Array) else x


def _is_float(x: Any) -> bool:
    return isinstance(x, float) or (isinstance(x, np.ndarray | np.generic) and x.dtype in dtypes.FLOATS)


def _leaves(x: Any) -> Iterator[Any]:
    return (leaf for item in x for leaf in _leaves(item)) if isinstance(x, tuple) else iter([x])


def _as_number(dtype: DType) -> DType:
    return INDEX if dtype in dtypes.FLOATS else dtype


class _Run:
    """One run on copies of the arguments. Each order of tangents doubles the arguments and results."""

    def __init__(self, loop: _Loop, compiled: Variants, arguments: Sequence[Any]) -> None:
        self._is_live = list(map(tape.is_live, arguments))
        self.inputs: list[Any] = []
        numbers, self._count = [], 0
        for x, parameter, is_live in zip(arguments, compiled.parameters, self._is_live, strict=True):
            data = _data(x)
            # A copy is dense, so that an array of numbers can have the same strides.
            own = np.array(data, order="C") if isinstance(data, np.ndarray) else data
            own = own[()] if parameter.rank is None and isinstance(own, np.ndarray) else own
            number = own
            if _is_float(own):
                number = np.zeros(np.shape(own), INDEX)
                if is_live:
                    number += np.arange(1, 1 + number.size).reshape(number.shape) + self._count
                    self._count += number.size
                number = number[()] if parameter.rank is None else number
            self.inputs.append(own)
            numbers.append(number)
        taped, given = _with(derivatives.with_numbers, compiled), (*self.inputs, *numbers)
        words = variants.words_of(given)
        self._run = taped.run(taped.code_for(words), words, self._count)
        if self._run.failure[0]:
            taped.raise_for(self._run.failure)
        blocks = self._blocks(loop, given, words)
        #: What the loop gives, and then the arrays that it writes.
        self.results: tuple[Any, ...] = blocks[0]
        half = len(blocks) // 2
        pairs = zip(_leaves(tuple(blocks[:half])), _leaves(tuple(blocks[half:])), strict=True)
        #: Each float among those, of every block, and its numbers on the tape.
        self.floats: list[tuple[Any, Any]] = [pair for pair in pairs if _is_float(pair[0])]

    def _blocks(self, loop: _Loop, given: Sequence[Any], words: list[int]) -> list[tuple[Any, ...]]:
        parameters, routine = loop.compiled.parameters, loop.compiled.routine
        count, results, blocks = len(words) // routine.num_arguments, self._run.words[len(words) :], []
        for block in range(count):
            arguments = given[block * len(parameters) : (block + 1) * len(parameters)]
            boxer = Boxer(
                parameters,
                arguments,
                words[block * routine.num_arguments :],
                _as_number if 2 * block >= count else None,
            )
            own = iter(results[block * routine.num_results :])
            number = next(own)
            boxed = [boxer.boxed(form, own) for form in loop.exits[number]]
            blocks.append((number, *boxed, *(arguments[place] for place in loop.written)))
        return blocks

    def gradients(self, cotangents: Sequence[Cotangent | None]) -> list[tuple[NumpyArray, NumpyArray]]:
        """For each argument that is being differentiated, its gradient and which of its elements count."""
        numbers, seeds = [np.empty(0, INDEX)], [np.empty(0)]
        for (_, own), cotangent in zip(self.floats, cotangents, strict=True):
            if cotangent is not None:
                value, mask = map(_data, cotangent)
                numbers.append(np.ravel(own if mask is None else np.where(mask, own, 0)))
                seeds.append(np.broadcast_to(value, np.shape(own)).astype(np.float64).ravel())
        totals, is_reached = np.empty(self._count), np.empty(self._count, bool)
        self._run.pull_back(np.concatenate(numbers), np.concatenate(seeds), totals, is_reached)
        found, start = [], 0
        for x in (x for x, is_live in zip(self.inputs, self._is_live, strict=True) if is_live):
            part, start = slice(start, start + np.size(x)), start + np.size(x)
            found.append(
                (totals[part].reshape(np.shape(x)).astype(x.dtype), is_reached[part].reshape(np.shape(x)))
            )
        return found


def _on_tape(operands: Sequence[Any], pullback: tape.Pullback, results: Sequence[Any]) -> list[Array]:
    scopes = frozenset[tape.Scope]().union(*map(tape.open_scopes, operands))
    sources = [x._origin for x in operands if tape.is_live(x)]
    step = Step(scopes, sources, pullback, len(results), tape.doubts(scopes, operands, has_other_floats=True))
    return [Recorded.of(np.asarray(x), Origin(step, index)) for index, x in enumerate(results)]


def _zeros_like(x: Any) -> Any:
    data = _data(x)
    return np.zeros_like(data) if isinstance(data, np.ndarray) else type(data)(0) if _is_float(data) else data


class _Loop:
    def __init__(self, compiled: Variants, exits: list[list[Form]], written: list[int]) -> None:
        self.compiled, self.exits, self.written = compiled, exits, written

    def forward(self, compiled: Variants, arguments: Sequence[Any]) -> tuple[_Run, list[Array]]:
        run = _Run(self, compiled, arguments)
        pairs = zip(arguments, run.inputs, strict=True)
        # The run has its own copy of each array, which is unchanged unless the loop writes it.
        saved = [tape.as_now(x) if tape.is_live(x) else own for x, own in pairs]
        for place, x in enumerate(arguments):
            if place % len(self.compiled.parameters) in self.written and not tape.is_live(x):
                saved[place] = np.array(_data(x))
        live = [place for place, x in enumerate(arguments) if tape.is_live(x)]
        pullback = functools.partial(self._backward, compiled, saved, live, run)
        return run, _on_tape(arguments, pullback, [x for x, _ in run.floats])

    def _backward(
        self,
        compiled: Variants,
        arguments: list[Any],
        live: list[int],
        run: _Run,
        cotangents: list[Any],
        wanted: tuple[int, ...],
    ) -> list[Any]:
        found = run.gradients(cotangents)
        operands = [*arguments, *(None if x is None else x.value for x in cotangents)]
        values = [Array._over(total) for total, _ in found]
        if any(map(tape.is_live, operands)):
            sources = [place for place, x in enumerate(operands) if tape.is_live(x)]
            again = functools.partial(self._backward_again, compiled, arguments, live, cotangents, sources)
            values = _on_tape(operands, again, [total for total, _ in found])
        return [
            Cotangent(value, Array._over(mask) if want == tape.WITH_MASK and not mask.all() else None)
            if want and mask.any()
            else None
            for value, (_, mask), want in zip(values, found, wanted, strict=True)
        ]

    def _backward_again(
        self,
        compiled: Variants,
        arguments: list[Any],
        live: list[int],
        first: list[Any],
        sources: list[int],
        second: list[Any],
        wanted: tuple[int, ...],
    ) -> list[Any]:
        """`first` are the cotangents of the routine's results, and `second` those of the gradients."""
        tangents = list(map(_zeros_like, arguments))
        for place, cotangent in zip(live, second, strict=True):
            if cotangent is not None:
                tangents[place] = cotangent.value.astype(arguments[place].dtype)
        doubled, scope = _with(derivatives.with_tangents, compiled), tape.Scope()
        places = [place for place in sources if place < len(arguments)]
        variables = {place: tape.variable(scope, arguments[place]) for place in places}
        _, outputs = self.forward(
            doubled, [*(variables.get(*each) for each in enumerate(arguments)), *tangents]
        )
        scope.is_open = False
        moved = outputs[len(first) :]
        starts = [(y._origin, g) for y, g in zip(moved, first, strict=True) if g is not None and places]
        totals = tape.walk_back(scope, starts, lambda only, _: only)  # Each has one way back.
        return [
            None
            if not want
            else totals.get(variables[place]._origin.step)
            if place in variables
            else Cotangent(moved[place - len(arguments)])
            for place, want in zip(sources, wanted, strict=True)
        ]


def recorded_call(
    compiled: Variants, exits: list[list[Form]], written: list[int], arguments: Sequence[Any]
) -> tuple[Any, ...]:
    """As `Kernel`. An array of floats that it writes gets new memory, since a gradient may need the old."""
    for x in (arguments[place] for place in written):
        if x.dtype in dtypes.FLOATS and not tape.can_be_rebound(x):
            raise GaveUp
    run, outputs = _Loop(compiled, exits, written).forward(compiled, arguments)
    originals = {
        id(own): x for own, x in zip(run.inputs, arguments, strict=True) if isinstance(own, np.ndarray)
    }
    floats = iter(zip(outputs, run.floats, strict=True))
    recorded: dict[int, Any] = {}
    arrays = [x for x in (*run.inputs, *_leaves(run.results)) if isinstance(x, np.ndarray)]

    def result(x: Any) -> Any:
        if isinstance(x, tuple):
            return tuple.__new__(type(x), map(result, x))
        is_view = isinstance(x, np.ndarray) and id(x) not in originals
        bases = [
            originals[id(own)]
            for own in run.inputs
            if is_view and id(own) in originals and np.may_share_memory(x, own)
        ]
        # It is a view of a copy, so a later write into its base must be refused. Only recorded floats can be.
        if not all(_is_float(x) and isinstance(base, Recorded) for base in bases):
            raise GaveUp
        if not _is_float(x):
            return originals.get(id(x), x)
        output, (_, numbers) = next(floats)
        for base in bases:
            base._origin.views.append(weakref.ref(output))
        recorded.setdefault(id(x), output)
        output._origin.owns_memory = not any(
            np.may_share_memory(x, other) for other in arrays if other is not x
        )
        return (
            originals[id(x)]
            if id(x) in originals
            else recorded[id(x)]
            if np.any(numbers) or np.ndim(x)
            else x
        )

    results = result(run.results)
    for place in written:
        target, own = arguments[place], run.inputs[place]
        if id(own) in recorded:
            target._data, target._origin = own, recorded[id(own)]._origin
        else:
            _data(target)[...] = own
    return results[: len(results) - len(written)]  # type: ignore[no-any-return]
