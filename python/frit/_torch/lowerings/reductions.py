"""Reductions, scans and softmax."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import torch

from frit import _core
from frit._torch.lowerings.elementwise import power
from frit._torch.table import Lowering, Op, lower_each, lowers, require
from frit._torch.terms import Ints, Number, Term, working


def _promoting(name: str) -> Lowering:
    return lambda op, x, dims=None, keepdim=False: x.to(op.dtype).reduce(name, x.axes(dims), keepdim)


def _plain(name: str) -> Lowering:
    return lambda op, x, dims=None, keepdim=False: x.reduce(name, x.axes(dims), keepdim)


def _truth(name: str) -> Lowering:
    """For these alone, an empty list of dimensions reduces nothing."""
    return lambda op, x, dims=None, keepdim=False: x.reduce(name, [] if dims == [] else x.axes(dims), keepdim)


def _with_places(name: str) -> Lowering:
    return lambda op, *args: (_plain(name)(op, *args), _plain(f"arg{name}")(op, *args))


def _first_of(lowering: Lowering) -> Lowering:
    return lambda *args, **how: lowering(*args, **how)[0]


def _scan(combine: str) -> Lowering:
    def lower(op: Op, x: Term, dim: int) -> Term:
        x = x.to(op.dtype)
        if op.is_on_cpu and x.dtype == torch.float32:
            x = x.to(torch.float64)  # As PyTorch does there.
        return x.new(_core.scan(x.value, dim, _core.Combine[combine])) if x.shape else x

    return lower


def _running_extreme(combine: str) -> Lowering:
    def lower(op: Op, x: Term, dim: int) -> tuple[Term, Term]:
        """Of equal elements, and of NaNs, PyTorch names the last."""
        if not x.shape:
            return x, x.filled(0)
        extremes = x.new(_core.scan(x.value, dim, _core.Combine[combine]))
        records = x.positions(dim).where(x.equals(extremes) | x.apply("isnan"), 0)
        return extremes, x.new(_core.scan(records.value, dim, _core.Combine.maximum))

    return lower


def variance(x: Term, dims: Ints | None, correction: Number | None = None, keepdim: bool = False) -> Term:
    return x.new(_core.var(x.wide().value, x.axes(dims), keepdim, 1 if correction is None else correction))


@lowers("var_mean.correction")
def _var_mean(
    op: Op, x: Term, dims: Ints | None = None, correction: Number | None = None, keepdim: bool = False
) -> tuple[Term, Term]:
    if op.is_on_cpu and x.dtype != torch.float16:
        x = x.to(torch.float64)  # As PyTorch does there, so that no square overflows.
    return variance(x, dims, correction, keepdim), x.reduce("mean", x.axes(dims), keepdim)


@lowers("std_mean.correction")
def _std_mean(op: Op, *args: Any, **how: Any) -> tuple[Term, Term]:
    spread, mean = _var_mean(op, *args, **how)
    return spread.apply("sqrt"), mean


@lowers("mean mean.dim")
def _mean(op: Op, x: Term, dims: Ints | None = None, keepdim: bool = False) -> Term:
    """Unlike a sum, it does not round the elements to a 16-bit `dtype` on the CPU."""
    return x.to(working(op.dtype) if op.is_on_cpu else op.dtype).reduce("mean", x.axes(dims), keepdim)


lower_each(
    {
        "sum sum.dim_IntList": _promoting("sum"),
        "prod prod.dim_int": _promoting("prod"),
        "logsumexp": _promoting("logsumexp"),
        "amax max": _plain("max"),
        "amin min": _plain("min"),
        "argmax": _plain("argmax"),
        "argmin": _plain("argmin"),
        "max.dim": _with_places("max"),
        "min.dim": _with_places("min"),
        "any any.dim any.dims": _truth("any"),
        "all all.dim all.dims": _truth("all"),
        "cumsum": _scan("add"),
        "cumprod": _scan("multiply"),
        "cummax": _running_extreme("maximum"),
        "cummin": _running_extreme("minimum"),
        "var.correction": _first_of(_var_mean),
        "std.correction": _first_of(_std_mean),
        "_softmax": lambda op, x, dim, to_float: x.new(_core.softmax(x.wide().value, x.axes(dim))),
        "_log_softmax": lambda op, x, dim, to_float: x.new(_core.log_softmax(x.wide().value, x.axes(dim))),
    }
)


@lowers("linalg_vector_norm")
def norm(op: Op, x: Term, order: Number = 2, dims: Ints | None = None, keepdim: bool = False) -> Term:
    sizes, axes = op.operand(x).apply("abs"), x.axes(dims)
    if math.isinf(order):
        return sizes.reduce("max" if order > 0 else "min", axes, keepdim)
    if order == 0:
        return (~sizes.equals(0)).to(sizes.dtype).sum(axes, keepdim)
    wide = dataclasses.replace(op, dtypes=[sizes.dtype])
    return power(wide, power(wide, sizes, order).sum(axes, keepdim), 1 / order)


def softmax_parts(x: Term, axes: Ints) -> tuple[Term, Term, Term]:
    """The exponentials, their sum, and what was subtracted first. A row of -inf gives 0, 1 and 0."""
    top = x.reduce("max", axes)
    is_live = ~top.equals(-math.inf)
    shift = top.where(is_live, 0)
    weights = (x - shift).apply("exp")
    return weights, weights.sum(axes).where(is_live, 1), shift


@lowers("_safe_softmax")
def _safe_softmax(op: Op, x: Term, dim: int, dtype: torch.dtype | None = None) -> Term:
    require(x.size, "a softmax of nothing")
    weights, total, _ = softmax_parts(op.operand(x), x.axes(dim))
    return weights * total.apply("reciprocal")


@lowers("_softmax_backward_data")
def _softmax_backward(op: Op, grad: Term, out: Term, dim: int, dtype: torch.dtype) -> Term:
    return out.new(_core.softmax_gradient(grad.wide().value, out.wide().value, out.axes(dim)))


@lowers("_log_softmax_backward_data")
def _log_softmax_backward(op: Op, grad: Term, out: Term, dim: int, dtype: torch.dtype) -> Term:
    probabilities = out.wide().apply("exp")
    return out.new(_core.log_softmax_gradient(grad.wide().value, probabilities.value, out.axes(dim)))
