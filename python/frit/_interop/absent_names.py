"""Names that users may look for in frit, and what to tell them."""

from frit import _errors

BY_FEATURE = {
    "sorting": "argsort searchsorted sort",
    "shapes that depend on the data": "nonzero unique_all unique_counts unique_inverse unique_values",
    "complex numbers": "complex128 complex64 imag",
    "FFTs": "fft",
    "solvers or decompositions": "linalg",
}


def error_for(name: str) -> AttributeError:
    for feature, names in BY_FEATURE.items():
        if name in names.split():
            return _errors.UnsupportedNameError(f"frit.{name} is not supported, as frit has no {feature}")
    return AttributeError(f"module 'frit' has no attribute {name!r}")
