"""The random generators that a loop draws from, while it becomes a routine."""

from __future__ import annotations

import operator
import sys
import types
from typing import Any

import numpy as np

from frit._recording.loops import distributions
from frit._recording.loops.arguments import Arguments
from frit._recording.machine import Machine
from frit._recording.values import Args, Kwargs, Ref, Virtual
from frit._routines import draws
from frit._routines.ir import INDEX
from frit._routines.values import PYTHON_FLOAT, PYTHON_INT, Builder, Scalar
from frit._routines.writer import Unsupported


class Generators:
    def __init__(self, m: Machine, w: Builder, arguments: Arguments) -> None:
        self._m, self._w, self._arguments = m, w, arguments
        #: Each generator, its addresses and its spare. See `draws`.
        self.used: list[tuple[Ref, Any, Any]] = []

    def _entry(self, generator: Ref) -> tuple[Ref, Any, Any]:
        m = self._m
        if m.is_differentiated:
            raise Unsupported("it draws random numbers under grad")
        for entry in self.used:
            if entry[0] is generator or m.see(
                m.compute(operator.is_, entry[0].register, generator.register, like=generator)
            ):
                return entry
        addresses = m.see(m.compute(draws.addresses, generator.register, like=generator))
        if addresses is None:
            raise Unsupported("this NumPy does not export its random functions")
        self.used.append((generator, addresses, m.see(m.compute(np.zeros, 2, like=generator))))
        return self.used[-1]

    def _method(self, generator: Ref, ours: Any) -> Virtual:
        w, native = self._w, self._arguments.native
        _, addresses, spare = self._entry(generator)

        def draw(args: Args, _: Kwargs) -> Scalar:
            name, *numbers = args
            places = draws.FUNCTIONS.index(name), len(draws.FUNCTIONS)
            pointers = (w.load(native(addresses), (w.constant(place),)) for place in places)
            values = [native(x).value for x in numbers]
            kind = PYTHON_INT if values[0].dtype == INDEX else PYTHON_FLOAT
            return Scalar(kind, w.emit("draw", kind.dtype, *pointers, *values))

        drawer = Virtual(types.FunctionType, None, (), invoke=draw)
        return Virtual(
            types.MethodType,
            None,
            (),
            invoke=lambda args, kwargs: self._m.call(ours, (drawer, spare, *args), kwargs),
        )

    def attribute(self, owner: Any, name: str) -> Virtual | None:
        """`owner.name`, if that is a method of a generator that a routine has."""
        random = sys.modules.get("numpy.random")
        if random is None or type(owner) is not Ref:
            return None
        tables = {
            random.Generator: distributions.OF_GENERATOR,
            random.RandomState: distributions.OF_RANDOM_STATE,
        }
        ours = tables.get(owner.kind, {}).get(name)
        return None if ours is None else self._method(owner, ours)

    def function(self, function: Any) -> Virtual | None:
        """The same for a function of `np.random`, which is a method of its one `RandomState`."""
        random = sys.modules.get("numpy.random")
        name = function.path.rpartition(".")[2] if type(function) is Ref else ""
        if random is None or name not in distributions.OF_RANDOM_STATE:
            return None
        real, owner = getattr(random, name), random.mtrand._rand
        is_numpys = self._m.see(self._m.compute(operator.is_, function.register, real, like=function))
        if not is_numpys or getattr(real, "__self__", None) is not owner:
            return None
        return self._method(Ref.fixed(owner), distributions.OF_RANDOM_STATE[name])
