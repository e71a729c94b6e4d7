"""What a result is expected to be, and the data that tests feed in. Nothing here uses frit.

An expectation is an array, which must be matched bit for bit, a `Near`, or a sequence of expectations.
"""

import dataclasses
import functools

import ml_dtypes
import numpy as np

BOOL = np.dtype(bool)
F16, BF16, F32, F64 = FLOATS = tuple(map(np.dtype, (np.float16, ml_dtypes.bfloat16, np.float32, np.float64)))
INTEGERS = tuple(np.dtype(f"{kind}{bits}") for kind in ("int", "uint") for bits in (8, 16, 32, 64))
DTYPES = (BOOL, *INTEGERS, *FLOATS)
LEVELS = ("none", "basic", "full")

#: One element, a vector and one more, and several vectors with a tail.
LENGTHS = (1, 17, 67)


def widened(x):
    """Floats with enough bits to serve as the exact values of results in the dtype of `x`."""
    x = np.asarray(x)
    return x.astype(np.longdouble if x.dtype.itemsize >= 8 else np.float64)


def ulp(value, dtype):
    """The distance between neighbouring floats of `dtype` around `value`."""
    info = ml_dtypes.finfo(dtype)
    magnitude = np.maximum(np.abs(value), float(info.smallest_normal))
    return np.ldexp(np.ones_like(magnitude), np.frexp(magnitude)[1] - 1 - info.nmant)


def rounded(value, dtype):
    """Wide floats rounded once, where a cast to a 16-bit float may round twice."""
    step = ulp(value, dtype)
    return np.asarray(np.rint(value / step) * step).astype(F64).astype(dtype)


@dataclasses.dataclass
class Near:
    """A result of `dtype` that lies within `error` of the exact `value`, or is that value rounded."""

    value: np.ndarray
    error: np.ndarray
    dtype: np.dtype


def within_ulps(value, dtype, count):
    """The promise for a maths function: `count` ulps, and one in 16 bits."""
    return Near(value, (1 if dtype.itemsize == 2 else count) * ulp(value, dtype), dtype)


def within_roundings(value, scale, dtype):
    """Computed in float32 or wider, with a few roundings of numbers as large as `scale`, and then rounded."""
    info = np.finfo(F64 if dtype == F64 else F32)
    working_error = 8 * (float(info.eps) * np.abs(scale) + float(info.smallest_subnormal))
    return Near(value, working_error + ulp(value, dtype) / 2, dtype)


def summed(terms, axis=None, keepdims=False):
    """The sum of floats. Its error scales with the terms, since they may cancel."""
    wide = widened(terms)
    magnitude = np.abs(wide).sum(axis, keepdims=keepdims)
    return within_roundings(wide.sum(axis, keepdims=keepdims), magnitude, terms.dtype)


def _is_identical(got, want):
    bits = f"u{want.dtype.itemsize}"
    same = got.view(bits) == want.view(bits)
    return same if same.all() or want.dtype not in FLOATS else same | (np.isnan(got) & np.isnan(want))


def _is_near(got, want):
    near = (np.abs(widened(got) - want.value) <= want.error) & np.isfinite(want.value)
    return near if near.all() else near | _is_identical(got, rounded(want.value, want.dtype))


def check(got, want, label="result"):
    """Asserts dtype, shape and values. Zeros must have the right sign in an array, and any NaN will do."""
    if isinstance(want, tuple | list):
        assert len(got) == len(want), label
        for i, (one, expected) in enumerate(zip(got, want, strict=True)):
            check(one, expected, f"{label}[{i}]")
        return
    got, values = np.asarray(got), np.asarray(want.value if isinstance(want, Near) else want)
    assert (got.dtype, got.shape) == (want.dtype, values.shape), label
    right = _is_near(got, want) if isinstance(want, Near) else _is_identical(got, values)
    if not right.all():
        first = tuple(map(int, np.unravel_index(np.argmin(right), right.shape)))
        raise AssertionError(
            f"{label}: {np.count_nonzero(~right)} of {right.size} elements are wrong; "
            f"at {first} it is {got[first]!r}, not {values[first]!r}"
        )


def unrolled(step, x, count):
    """`x = step(x, i)` for each `i`. As a `for` loop, this would be rolled and make no large graph."""
    return functools.reduce(step, range(count), x)


def sample(shape, dtype=F32, seed=0):
    """Standard normal floats, fair bools, or integers from the dtype's whole range."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype in FLOATS:
        return np.asarray(rng.standard_normal(shape, F64 if dtype == F64 else F32)).astype(dtype)
    if dtype == BOOL:
        return np.asarray(rng.random(shape) < 0.5)
    return np.asarray(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True))


def stored_in_order(x, order):
    """The same elements, with the axes in `order` from the slowest in memory to the fastest."""
    return np.ascontiguousarray(x.transpose(order)).transpose(np.argsort(order))


def _spread(x, step):
    """The same elements, `step` apart along the last axis and with a gap after each row."""
    view = np.zeros((*x.shape[:-1], step * x.shape[-1] + 3), x.dtype)[..., 1:-2:step]
    view[...] = x
    return view


#: Ways for an argument to lie in memory. All but "broadcast" keep the elements.
LAYOUTS = {
    "dense": lambda x: x,
    "transposed": np.asfortranarray,
    "padded_rows": lambda x: _spread(x, 1),
    "strided": lambda x: _spread(x, 3),
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "broadcast": lambda x: np.broadcast_to(x[:1], x.shape),
}
