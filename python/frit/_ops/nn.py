"""Functions beyond the array API standard, mostly the layers of neural networks.

Those defined for floats alone convert bools and integers as `exp` does.
"""

from __future__ import annotations

from collections.abc import Callable

from frit import _core
from frit._array import Array
from frit._base import checks, dtypes
from frit._base.types import ArrayLike, ArrayResult, DTypeLike, Ints
from frit._calls.eager import layout_keeping, named_operation, operation
from frit._tracing import operands, trace
from frit._tracing.tracers import Tracer


def _floating_or_none(op: str, x: ArrayLike | None) -> _core.Value | None:
    return None if x is None else operands.floating(op, x)


def _on_floats(op: str, doc: str) -> Callable[[ArrayLike], ArrayResult]:
    def function(x: ArrayLike, /) -> ArrayResult:
        return Tracer(_core.unary(op, operands.floating(op, x)))

    return named_operation(op, function, doc, keeps_layout=True)


rsqrt = _on_floats("rsqrt", "`1 / sqrt(x)`.")
erf = _on_floats("erf", "The error function.")
sigmoid = _on_floats("sigmoid", "`1 / (1 + exp(-x))`.")
silu = _on_floats("silu", "`x * sigmoid(x)`.")


@layout_keeping
def relu(x: ArrayLike, /) -> ArrayResult:
    """`maximum(x, 0)`."""
    return Tracer(_core.unary("relu", operands.promoted("relu", (x, 0))[0]))


@layout_keeping
def gelu(x: ArrayLike, /, *, approximate: bool = False) -> ArrayResult:
    """`x` times the normal distribution function of `x`, or that function's approximation by tanh."""
    return Tracer(
        _core.gelu(operands.floating("gelu", x), checks.as_flag("gelu", "approximate", approximate))
    )


@layout_keeping
def softmax(x: ArrayLike, /, axis: Ints | None = -1) -> ArrayResult:
    """`exp(x) / sum(exp(x))` over the axes, without overflow."""
    value = operands.floating("softmax", x)
    return Tracer(_core.softmax(value, checks.as_axes("softmax", axis, len(value.shape))))


@layout_keeping
def log_softmax(x: ArrayLike, /, axis: Ints | None = -1) -> ArrayResult:
    """`x - logsumexp(x)` over the axes."""
    value = operands.floating("log_softmax", x)
    return Tracer(_core.log_softmax(value, checks.as_axes("log_softmax", axis, len(value.shape))))


@layout_keeping
def layer_norm(
    x: ArrayLike,
    /,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    axis: Ints | None = -1,
    eps: float = 1e-5,
) -> ArrayResult:
    """`(x - mean(x)) / sqrt(var(x) + eps) * weight + bias` over the axes, in the dtype of `x`."""
    op = "layer_norm"
    value = operands.floating(op, x)
    scale, shift = _floating_or_none(op, weight), _floating_or_none(op, bias)
    axes = checks.as_axes(op, axis, len(value.shape))
    return Tracer(_core.layer_norm(value, scale, shift, axes, checks.as_float(op, "eps", eps)))


@layout_keeping
def rms_norm(
    x: ArrayLike, /, weight: ArrayLike | None = None, *, axis: Ints | None = -1, eps: float = 1e-5
) -> ArrayResult:
    """`x / sqrt(mean(x * x) + eps) * weight` over the axes, in the dtype of `x`."""
    op = "rms_norm"
    value = operands.floating(op, x)
    axes = checks.as_axes(op, axis, len(value.shape))
    return Tracer(_core.rms_norm(value, _floating_or_none(op, weight), axes, checks.as_float(op, "eps", eps)))


@operation
def attention(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    /,
    *,
    mask: ArrayLike | None = None,
    causal: bool = False,
    scale: float | None = None,
) -> ArrayResult:
    """`softmax(q @ k.mT * scale) @ v` over the axes (..., heads, length, depth), without storing the scores.

    A mask of floats is added to the scores, and one of bools says which keys a query may see. With `causal`,
    query i sees keys 0 to i. `k` and `v` may have fewer heads. The scale defaults to `1 / sqrt(depth)`.
    """
    op = "attention"
    query, key, value = (operands.floating(op, Tracer(x)) for x in operands.promoted(op, (q, k, v)))
    options = _core.AttentionOptions(
        None if mask is None else operands.value(op, mask),
        checks.as_flag(op, "causal", causal),
        None if scale is None else checks.as_float(op, "scale", scale),
    )
    return Tracer(_core.attention(query, key, value, options))


@operation
def dropout(x: ArrayLike, /, rate: float, *, key: ArrayLike, training: bool = True) -> ArrayResult:
    """Zeroes each element with chance `rate`, and scales the others by `1 / (1 - rate)`.

    With `training=False`, a copy of `x`.
    """
    if not training:
        return operands.copy_of(operands.traced("dropout", x))
    chance = checks.as_float("dropout", "rate", rate)
    return Tracer(_core.dropout(operands.floating("dropout", x), chance, operands.value("dropout", key)))


@operation
def one_hot(
    indices: ArrayLike,
    /,
    depth: int,
    *,
    axis: int = -1,
    on: float = 1,
    off: float = 0,
    dtype: DTypeLike = dtypes.float32,
) -> ArrayResult:
    """`on` at each index along a new axis, and `off` elsewhere. An index out of range gives all `off`."""
    op = "one_hot"
    target = dtypes.as_dtype(op, dtype)
    place = checks.as_int(op, "depth", depth), checks.as_int(op, "axis", axis)
    on, off = (x.item() if isinstance(x, Array) else x for x in (on, off))  # A traced one is refused.
    marks = trace.as_scalar(op, on, target), trace.as_scalar(op, off, target)
    return Tracer(_core.one_hot(operands.value(op, indices), *place, *marks, target))
