"""Result dtypes and conversions against NumPy's, through the reference interpreter."""

import itertools
import operator

import ml_dtypes
import numpy as np
import pytest

import frit
from frit._ops.elementwise import BY_UFUNC
from frit._testing import interpret

NUMPY_DTYPES = [np.dtype(code) for code in "?bhilBHILefd"]
UNARY = [ufunc for ufunc in BY_UFUNC if ufunc.nin == 1]
BINARY = [ufunc for ufunc in BY_UFUNC if ufunc.nin == 2]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


def sample(dtype):
    return np.array([1, 3, 2, 5]).astype(dtype)


def assert_like_numpy(fn, *args):
    """The same dtype and values as in NumPy, or the same kind of error."""
    with np.errstate(all="ignore"):
        try:
            want = fn(*args)
        except (TypeError, OverflowError, ValueError) as error:
            kind = next(k for k in (TypeError, OverflowError, ValueError) if isinstance(error, k))
            with pytest.raises(kind) as raised:
                interpret(fn, *args)
            assert isinstance(raised.value, frit.Error)
            return
    got = interpret(fn, *args)
    assert got.dtype == want.dtype, args
    if want.dtype.kind == "f":
        np.testing.assert_allclose(got, want, rtol=4 * np.finfo(want.dtype).eps, err_msg=str(args))
    else:
        np.testing.assert_array_equal(got, want, err_msg=str(args))


@pytest.mark.parametrize("ufunc", UNARY, ids=lambda ufunc: ufunc.__name__)
def test_unary_ufunc_on_every_dtype(ufunc):
    for dtype in NUMPY_DTYPES:
        assert_like_numpy(ufunc, sample(dtype))


@pytest.mark.parametrize("ufunc", BINARY, ids=lambda ufunc: ufunc.__name__)
def test_binary_ufunc_on_every_pair_of_dtypes(ufunc):
    for first, second in itertools.product(NUMPY_DTYPES, repeat=2):
        assert_like_numpy(ufunc, sample(first), sample(second)[::-1])


@pytest.mark.parametrize("ufunc", BINARY, ids=lambda ufunc: ufunc.__name__)
def test_binary_ufunc_with_python_scalars(ufunc):
    for dtype, number in itertools.product(NUMPY_DTYPES, [True, 2, -1, 300, 2.5]):
        assert_like_numpy(ufunc, sample(dtype), number)
        assert_like_numpy(ufunc, number, sample(dtype))


def test_numpy_scalars_are_strong():
    x = sample(np.float16)
    assert_like_numpy(operator.mul, x, np.float64(0.1))
    assert_like_numpy(lambda x: np.int32(3) * x, x)
    assert_like_numpy(lambda x: np.array(3.0) * x, x)


@pytest.mark.parametrize("compare", COMPARISONS)
def test_integers_compare_exactly(compare):
    signed = np.array([-1, 0, 2**63 - 1, 2**53 + 1, -(2**63)], np.int64)
    unsigned = np.array([2**64 - 1, 0, 2**63, 2**53, 2**63], np.uint64)
    assert_like_numpy(compare, signed, unsigned)
    assert_like_numpy(compare, unsigned, signed)
    for x, number in itertools.product([signed, unsigned, sample(np.int8)], [-(2**70), -1, 2**63, 2**70]):
        assert_like_numpy(compare, x, number)
        assert_like_numpy(compare, number, x)


@pytest.mark.parametrize(
    "fn",
    [
        *(np.sum, np.prod, np.mean, np.var, np.std, np.min, np.max, np.argmax, np.any, np.round),
        np.add.reduce,
        np.logical_and.reduce,
        lambda x: x.sum(dtype=np.int8),
        lambda x: x.sum(dtype=bool),
        lambda x: x.mean(dtype=np.float32),
        lambda x: np.add(x, x, dtype=np.float32),
        lambda x: np.add(x, 1, dtype=np.int16),
        lambda x: np.clip(x, 2, 4),
        lambda x: np.clip(x, 1.5, None),
        lambda x: np.clip(x, -1000, 1000),
        lambda x: np.where(x > 2, x, 0),
        lambda x: np.where(x, 1, 2.5),
        lambda x: np.concatenate([x, sample(np.int8)]),
        lambda x: x**2,
        lambda x: x.conj(),
        lambda x: x.astype(np.int16, order="K"),
        lambda x: divmod(x, 2)[0],
        lambda x: divmod(7, x)[1],
        lambda x: np.divmod(x, x)[1],
    ],
)
def test_function_on_every_dtype(fn):
    for dtype in NUMPY_DTYPES:
        assert_like_numpy(fn, sample(dtype))


@pytest.mark.parametrize(
    ("other", "want"),
    [
        (frit.bfloat16, frit.bfloat16),
        (frit.bool, frit.bfloat16),
        (frit.int8, frit.bfloat16),
        (frit.int16, frit.float32),
        (frit.int32, frit.float64),
        (frit.float16, frit.float32),
        (frit.float32, frit.float32),
    ],
)
def test_bfloat16_promotes_as_float16_does(other, want):
    x, y = sample(frit.bfloat16), sample(other)
    assert frit.result_type(x, other) == want
    for fn in (operator.add, operator.truediv, lambda a, b: np.where(a > b, a, b)):
        assert interpret(fn, x, y).dtype == interpret(fn, y, x).dtype == want


def test_python_floats_round_once_to_bfloat16():
    just_above_a_tie = 1 + 2**-8 + 2**-40
    got = interpret(lambda x: x * just_above_a_tie, np.ones(1, frit.bfloat16))
    assert got.dtype == frit.bfloat16
    assert float(got[0]) == 1 + 2**-7


def test_scipy_special_functions_trace():
    special = pytest.importorskip("scipy.special")
    for ufunc, dtype in itertools.product([special.erf, special.erfc, special.expit], "bld"):
        x = sample(dtype)
        got, want = interpret(ufunc, x), ufunc(x)
        assert got.dtype == want.dtype
        np.testing.assert_allclose(got, want, rtol=1e-6)


def test_dtype_queries():
    assert frit.float16 == np.float16
    assert np.zeros(1, frit.bfloat16).dtype.name == "bfloat16"
    assert frit.result_type(frit.int8, 300, True) == frit.int8
    assert frit.result_type(frit.int8, 1.0) == frit.float64
    assert frit.can_cast(frit.int8, frit.bfloat16)
    assert not frit.can_cast(frit.bfloat16, frit.float16)
    assert frit.isdtype(frit.bfloat16, ("bool", "real floating"))
    assert not frit.isdtype(frit.uint8, "signed integer")
    ours, theirs = frit.finfo(frit.bfloat16), ml_dtypes.finfo(frit.bfloat16)
    for name in ("bits", "eps", "max", "min", "smallest_normal"):
        assert getattr(ours, name) == getattr(theirs, name)
    assert frit.iinfo(sample(np.uint8)).max == 255
