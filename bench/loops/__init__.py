"""Programs with loops, as people write them for Numba, under `frit.jit` and `numba.njit`."""
