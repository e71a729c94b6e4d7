"""What a model's first call gave, and whether that is right."""

import dataclasses

import numpy as np

from bench.data import Sample


@dataclasses.dataclass(frozen=True)
class Start:
    """The first call of a model."""

    seconds: float
    #: Of those, what frit took itself, without PyTorch's tracing.
    own_seconds: float | None
    results: list[Sample]
    version: str


def find_fault(got: list[Sample], want: list[Sample], tolerance: float) -> str | None:
    for result, expected in zip(got, want, strict=True):
        if result.shape != expected.shape:
            return f"gave the shape {result.shape}, not {expected.shape}"
        # Vanishing activations would hide errors, and subnormal ones would distort the times.
        if not 1e-3 < (typical := np.sqrt(np.mean(expected.values**2))) < 1e6:
            return f"cannot be checked, as a typical element of the reference is {typical:.1e}"
        error = np.linalg.norm(result.values - expected.values) / np.linalg.norm(expected.values)
        if not error <= tolerance:
            return f"differs from eager mode in float64 by {error:.1e}"
    return None
