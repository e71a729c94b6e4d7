"""NumPy formulas for frit's own functions, and for NumPy's where docs/numerics.md departs from NumPy's bits.

Each gives an array if the bits are promised, and otherwise an `Estimate`.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from frit._base import dtypes
from frit._base.types import DType, DTypeLike, Shape
from frit._fuzz import philox
from frit._fuzz.estimates import Axes, Estimate, extended, finite_size, from_c, working_dtype
from frit._fuzz.intervals import format_of, from_ranks, is_float, is_nan, ranks, rounded

Formula = Callable[..., Any]


def promoted(*operands: Any, floating: bool = False) -> list[Any]:
    dtype = dtypes.result_type(*operands)
    return [np.asarray(x, dtypes.floating(dtype) if floating else dtype) for x in operands]


def _astype(x: Any, dtype: DTypeLike) -> Any:
    x, dtype = np.asarray(x), np.dtype(dtype)
    if dtype in dtypes.FLOATS:
        return rounded(x, dtype)
    if not is_float(x) or dtype == dtypes.bool_:
        return x.astype(dtype)
    whole, limits = np.nan_to_num(np.trunc(x.astype(np.float64))), np.iinfo(dtype)
    is_over = whole >= float(limits.max)
    inside = np.where(is_over, 0, np.maximum(whole, limits.min)).astype(dtype)
    return np.where(is_over, dtype.type(limits.max), inside)


def _ordering_zeros(choose: Formula, spread: Formula) -> Formula:
    """A minimum or a maximum that puts -0.0 before 0.0. `spread` is the same for the places of NaNs."""

    def formula(x: Any, *others: Any, **options: Any) -> Any:
        if not isinstance(choose, np.ufunc):
            operands = [np.asarray(x)]
        else:
            operands, others = promoted(x, *others), ()
        dtype = operands[0].dtype
        chosen = from_ranks(choose(*map(ranks, operands), *others, **options), dtype)
        if not is_float(chosen):
            return chosen
        return np.where(spread(*map(is_nan, operands), *others, **options), dtype.type(np.nan), chosen)

    return formula


def _ordering_zeros_at(ufunc: np.ufunc, x: Any, index: Any, values: Any) -> None:
    values = np.asarray(values, x.dtype)
    order, nans = np.array(ranks(x)), is_nan(x)
    ufunc.at(order, index, ranks(values))
    np.logical_or.at(nans, index, is_nan(values))
    x[...] = from_ranks(order, x.dtype)
    if is_float(x):
        x[nans] = np.nan


_minimum = _ordering_zeros(np.minimum, np.logical_or)
_maximum = _ordering_zeros(np.maximum, np.logical_or)


def _unless_nan(value: Any, sign: Any) -> Any:
    """Accepts `value`, or any value where `sign` is NaN."""
    return Estimate(value, np.where(is_nan(np.asarray(sign)), np.inf, 0), value.dtype)


def _in_float32(function: Formula) -> Formula:
    """16-bit floats are widened first, and the result is rounded."""

    def formula(*operands: Any, **options: Any) -> Any:
        if dtypes.result_type(*operands) not in (dtypes.float16, dtypes.bfloat16()):
            return function(*operands, **options)
        narrow = promoted(*operands)
        result = function(*(x.astype(np.float32) for x in narrow), **options)
        return result.astype(narrow[0].dtype) if is_float(result) else result

    return formula


def _nextafter(x: Any, toward: Any) -> Any:
    x, toward = promoted(x, toward, floating=True)
    return np.where(x == toward, toward, np.nextafter(x, toward))


def _maths(function: Formula, *, least_size: float = 0, eps: float = 0) -> Formula:
    """The interpreter rounds these once, from more digits."""

    def formula(*operands: Any) -> Estimate:
        floats = promoted(*operands, floating=True)
        dtype = floats[0].dtype
        value = function(*(extended(x, dtype) for x in floats))
        error = 8 * max(eps, np.finfo(value.dtype).eps) * np.maximum(finite_size(value), least_size)
        return Estimate(value, error + (eps and format_of(dtypes.float64).tiny), dtype)

    return formula


def _power(base: Any, exponent: Any) -> Any:
    base, exponent = promoted(base, exponent)
    if not is_float(base):
        return np.power(base, exponent)
    # NumPy would take a lone exponent of 0.5 for a square root.
    wide = (extended(x, base.dtype) for x in np.broadcast_arrays(base, exponent))
    value = np.power(*(np.append(x, 2) for x in wide))[:-1].reshape(np.broadcast(base, exponent).shape)
    # A constant exponent may be a few products.
    _, unit, tiny, _ = format_of(working_dtype(base.dtype))
    return Estimate(value, 4 * unit * finite_size(value) + np.where(value == 0, 0, tiny), base.dtype)


def _bitcast(x: Any, dtype: DTypeLike) -> Any:
    x, dtype = np.array(x), np.dtype(dtype)
    return _unless_nan(x.astype(dtype) if dtypes.bool_ in (x.dtype, dtype) else x.view(dtype), x)


def _fma(a: Any, b: Any, c: Any) -> Estimate:
    product = extended(a, a.dtype) * extended(b, a.dtype)
    error = 2 * np.finfo(product.dtype).eps * (finite_size(product) + finite_size(c))
    return Estimate(product + c, error, a.dtype)


def _estimate(x: Any) -> Estimate:
    return Estimate.of(x, dtypes.floating(x.dtype))


def _sum(x: Any, axis: Axes = None, keepdims: bool = False) -> Any:
    return _estimate(x).sum(axis, keepdims) if is_float(x) else np.sum(x, axis, keepdims=keepdims)


def _prod(x: Any, axis: Axes = None, keepdims: bool = False) -> Any:
    if not is_float(x):
        return np.prod(x, axis, keepdims=keepdims)
    wide, precise = _estimate(x), np.finfo(np.longdouble)
    value = np.prod(wide.value, axis, np.longdouble, keepdims=keepdims)
    reach = np.sum(finite_size(np.log2(np.abs(wide.value))), axis, keepdims=keepdims)
    own = finite_size(value) * wide.count(axis) * precise.eps
    return wide.step(value, np.where(reach < -precise.minexp, own, np.inf))


def _statistic(x: Any) -> Estimate:
    return Estimate.of(x, x.dtype if is_float(x) else dtypes.float64)


def _variance(x: Estimate, axis: Axes, keepdims: bool, ddof: float) -> Estimate:
    deviations = x - x.mean(axis)
    squares = (deviations * deviations).sum(axis, keepdims)
    return squares / max(x.count(axis) - ddof, 0)


def _var(x: Any, axis: Axes = None, keepdims: bool = False, ddof: float = 0) -> Estimate:
    return _variance(_statistic(x), axis, keepdims, ddof)


def _shifted(x: Estimate, axis: Axes) -> Estimate:
    return x - Estimate(np.max(x.value, axis, keepdims=True, initial=-np.inf), 0, x.dtype)


def _softmax(x: Any, axis: Axes = -1) -> Estimate:
    weights = _shifted(_estimate(x), axis).through(np.exp)
    return weights / weights.sum(axis)


def _log_softmax(x: Any, axis: Axes = -1) -> Estimate:
    shifted = _shifted(_estimate(x), axis)
    return shifted - shifted.through(np.exp).sum(axis).through(np.log)


def _logsumexp(x: Any, axis: Axes = None, keepdims: bool = False) -> Estimate:
    wide = _estimate(x)
    top = np.max(wide.value, axis, keepdims=True, initial=-np.inf)
    shift = np.where(np.isfinite(top), top, 0)
    total = (wide - shift).through(np.exp).sum(axis, keepdims)
    return total.through(np.log) + shift.reshape(np.shape(total.value))


def _with_parameters(x: Estimate, weight: Any, bias: Any) -> Estimate:
    def parameter(value: Any) -> Any:
        return value.astype(working_dtype(x.dtype))

    x = x if weight is None else x * parameter(weight)
    return x if bias is None else x + parameter(bias)


def _layer_norm(x: Any, weight: Any = None, bias: Any = None, axis: Axes = -1, eps: float = 1e-5) -> Estimate:
    wide = _estimate(x)
    spread = (_variance(wide, axis, True, 0) + eps).through(np.sqrt, 0)
    # frit corrects the mean by that of the deviations, each of which is rounded.
    rough = wide - wide.mean(axis)
    correction = Estimate(np.zeros_like(spread.value), rough.mean(axis).error, rough.dtype)
    return _with_parameters((rough - correction) / spread, weight, bias)


def _rms_norm(x: Any, weight: Any = None, axis: Axes = -1, eps: float = 1e-5) -> Estimate:
    wide = _estimate(x)
    return _with_parameters(wide / ((wide * wide).mean(axis) + eps).through(np.sqrt, 0), weight, None)


def _sigmoid(x: Estimate) -> Estimate:
    return x.through(lambda value: 1 / (1 + np.exp(-value)))


def _gated(x: Any, gate: Callable[[Estimate], Estimate]) -> Estimate:
    """`x` times its gate, as in SiLU and GELU. A gate of zero gives zero even for -inf."""
    wide = _estimate(x)
    wide.value = np.where(wide.value == -np.inf, -1000, wide.value)
    return wide * gate(wide)


def _gelu(x: Any, approximate: bool = False) -> Estimate:
    if approximate:
        return _gated(x, lambda x: _sigmoid((x + x * x * x * 0.044715) * (2 * math.sqrt(2 / math.pi))))
    return _gated(x, lambda x: (x * -math.sqrt(0.5)).through(functools.partial(from_c, math.erfc)) * 0.5)


def contraction(function: Formula, *operands: Any, dtype: DTypeLike = None) -> Any:
    factors = promoted(*operands)
    result = factors[0].dtype if dtype is None else np.dtype(dtype)
    if result not in dtypes.FLOATS:
        return function(*(x.astype(result) for x in factors))
    wide = [extended(x, result) for x in factors]
    value, size = function(*wide), function(*map(finite_size, wide))
    own = size * max(x.size for x in wide) * np.finfo(wide[0].dtype).eps
    return Estimate(value, 0, result).step(value, own, size=size)


def _einsum(subscripts: str, *operands: Any) -> Any:
    """`subscripts` has an arrow, and no ellipsis."""
    result = contraction(functools.partial(np.einsum, subscripts), *operands)
    if not isinstance(result, Estimate):
        return np.array(result)
    # An axis that only one operand has is summed first. That sum decides between an infinity and NaN,
    # and can overflow where the result would not.
    is_bounded = np.isfinite(result.value)
    inputs, output = subscripts.split("->")
    terms = inputs.split(",")
    for alone, term in enumerate(terms):
        kept = "".join(letter for letter in term if subscripts.count(letter) > 1)
        if kept == term:
            continue
        first = contraction(functools.partial(np.einsum, f"{term}->{kept}"), promoted(*operands)[alone])
        marks = [np.ones(np.shape(x)) for x in operands]
        marks[alone] = np.isinf(first.error)
        rest = ",".join([*terms[:alone], kept, *terms[alone + 1 :]])
        is_bounded = is_bounded & (np.einsum(f"{rest}->{output}", *marks) == 0)
    return result.step(result.value, np.where(is_bounded, result.error, np.inf))


def _uniform(key: Any, shape: Shape, dtype: DType = dtypes.float32) -> Any:
    return philox.fractions(key, shape, format_of(np.dtype(dtype)).digits).astype(dtype)


def _normal(key: Any, shape: Shape, dtype: DType = dtypes.float32) -> Estimate:
    dtype = np.dtype(dtype)
    digits = format_of(working_dtype(dtype)).digits
    u, v = (philox.fractions(key, shape, digits, stream) for stream in (0, 2 if digits > 32 else 1))
    radius = (Estimate.of(1 - u, dtype).through(np.log) * -2).through(np.sqrt, 0)
    angle = Estimate.of(v, dtype) * (2 * math.pi)
    return radius * angle.step(np.cos(angle.value), angle.error)


def _bernoulli(key: Any, p: Any, shape: Shape) -> Any:
    dtype = working_dtype(p.dtype)
    return _uniform(key, shape, dtype) < p.astype(dtype)


def _dropout(x: Any, rate: float, key: Any) -> Any:
    scaled = x.astype(working_dtype(x.dtype)) * (1 / (1 - rate))
    return np.where(philox.kept(key, x.shape, rate), scaled, 0).astype(x.dtype)


def _one_hot(indices: Any, depth: int, axis: int = -1, dtype: DTypeLike = dtypes.float32) -> Any:
    return np.moveaxis(np.equal.outer(indices, np.arange(depth)), -1, axis).astype(dtype)


MATHS = (
    *("exp", "exp2", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tan", "arcsin", "arccos"),
    *("arctan", "sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh"),
)

#: By the names under which a program calls them.
FORMULAS: dict[str, Formula] = {
    **{f"np.{name}": _maths(getattr(np, name)) for name in (*MATHS, "arctan2", "hypot")},
    **{
        f"np.{name}": _in_float32(getattr(np, name))
        for name in ("floor_divide", "remainder", "fmod", "sign", "cumsum", "cumprod", "argmin", "argmax")
    },
    "np.logaddexp": _maths(np.logaddexp, least_size=1),
    "frit.pow": _power,
    "np.astype": _astype,
    "frit.nextafter": _nextafter,
    "np.signbit": lambda x: _unless_nan(np.signbit(x), x),
    "np.copysign": lambda x, sign: _unless_nan(np.copysign(*promoted(x, sign, floating=True)), sign),
    "np.minimum": _minimum,
    "np.maximum": _maximum,
    "np.clip": lambda *operands: _minimum(_maximum(*promoted(*operands)[:2]), promoted(*operands)[2]),
    "np.min": _ordering_zeros(np.min, np.any),
    "np.max": _ordering_zeros(np.max, np.any),
    "np.minimum.accumulate": _ordering_zeros(np.minimum.accumulate, np.logical_or.accumulate),
    "np.maximum.accumulate": _ordering_zeros(np.maximum.accumulate, np.logical_or.accumulate),
    "np.minimum.at": functools.partial(_ordering_zeros_at, np.minimum),
    "np.maximum.at": functools.partial(_ordering_zeros_at, np.maximum),
    "np.sum": _sum,
    "np.prod": _prod,
    "np.mean": lambda x, axis=None, keepdims=False: _statistic(x).mean(axis, keepdims),
    "np.var": _var,
    "np.std": lambda x, **options: _var(x, **options).through(np.sqrt, 0),
    "np.matmul": functools.partial(contraction, np.matmul),
    "np.tensordot": lambda a, b, axes: contraction(functools.partial(np.tensordot, axes=axes), a, b),
    "frit.matmul": functools.partial(contraction, np.matmul),
    "frit.einsum": _einsum,
    "frit.arange": np.arange,
    "frit.rsqrt": _maths(lambda x: 1 / np.sqrt(x)),
    "frit.erf": _maths(functools.partial(from_c, math.erf), eps=math.ulp(1)),
    "frit._fuzz.erfc": _maths(functools.partial(from_c, math.erfc), eps=math.ulp(1)),
    "frit._fuzz.bitcast": _bitcast,
    "frit._fuzz.fma": _fma,
    "frit.sigmoid": lambda x: _sigmoid(_estimate(x)),
    "frit.silu": lambda x: _gated(x, _sigmoid),
    "frit.gelu": _gelu,
    "frit.relu": lambda x: _maximum(x, 0),
    "frit.softmax": _softmax,
    "frit.log_softmax": _log_softmax,
    "frit.logsumexp": _logsumexp,
    "frit.layer_norm": _layer_norm,
    "frit.rms_norm": _rms_norm,
    "frit.dropout": _dropout,
    "frit.one_hot": _one_hot,
    "frit.stop_gradient": np.array,
    "frit.random.split": lambda key, n=2: philox.words(key, (n, 2), stream=4),
    "frit.random.uniform": _uniform,
    "frit.random.normal": _normal,
    "frit.random.bernoulli": _bernoulli,
}
