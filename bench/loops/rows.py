"""The programs as rows, and the scales at which they run."""

from typing import NamedTuple

import numpy as np

from bench.loops.arrays import AROUND_ARRAYS
from bench.loops.program import Arguments, Program
from bench.loops.scalar import SCALAR

ENGINES = {"frit": "frit", "numba": "Numba"}
#: The scale of frit's second first call.
FEWER_TRIPS = 0.01
#: The row that times an example of `examples/programs`, and its engines.
EXAMPLE_ROW, EXAMPLE, EXAMPLE_ENGINES = "loops_mandelbrot", "program_mandelbrot", ("frit", "xla")


class Loop(NamedTuple):
    program: Program
    group: str
    #: A scale at which plain Python takes a moment, and loops are still too long to unroll.
    small: float

    def arguments(self, scale: float) -> Arguments:
        return self.program.arguments(np.random.default_rng(0), scale)


LOOPS = {
    f"loops_{program.function.__name__}": Loop(program, group, small)
    for programs, group, small in ((SCALAR, "scalar loops", 0.002), (AROUND_ARRAYS, "array loops", 0.4))
    for program in programs
}
