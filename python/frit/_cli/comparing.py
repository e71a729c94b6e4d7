"""How far a result is from the interpreter's."""

import numpy as np

from frit._base.types import NumpyArray

#: Elements at a time, so that the wide copies stay in a cache.
_CHUNK = 1 << 15


def difference(got: NumpyArray, want: NumpyArray, rtol: float, atol: float) -> str | None:
    """Describes a mismatch, or gives None. Integers and bools must be equal, and all NaNs match."""
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"it is {got.dtype} {got.shape}, not {want.dtype} {want.shape}"
    bits, flat = f"u{got.itemsize}", (got.reshape(-1), want.reshape(-1))
    count, first = 0, 0
    for start in range(0, got.size, _CHUNK):
        ours, theirs = (x[start : start + _CHUNK] for x in flat)
        places = np.flatnonzero(ours.view(bits) != theirs.view(bits))
        if places.size and got.dtype.kind not in "biu":
            wide = ours[places].astype(np.float64), theirs[places].astype(np.float64)
            places = places[~np.isclose(*wide, rtol, atol, equal_nan=True)]
        if places.size and not count:
            first = start + int(places[0])
        count += places.size
    if not count:
        return None
    index = tuple(map(int, np.unravel_index(first, got.shape)))
    return f"{count} of {got.size} elements differ; at {index} it is {got[index]}, not {want[index]}"
