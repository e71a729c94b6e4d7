"""What stands in for each function and ufunc of NumPy."""

import functools
import math
import sys
from typing import Any

import numpy as np

from frit import _errors
from frit._base import checks, dtypes
from frit._base.types import Function, Ints
from frit._interop import numpy_arrays
from frit._ops import (
    arranging,
    contractions,
    creation,
    diagonals,
    elementwise,
    formulas,
    gathering,
    joining,
    reductions,
    scans,
    scattering,
    statistics,
    stencils,
    views,
)


def _where(condition: Any, x: Any = None, y: Any = None) -> Any:
    if x is None or y is None:
        raise _errors.unsupported(
            "numpy.where with one argument", "its shape depends on the data; pass three"
        )
    return elementwise.where(condition, *elementwise.numbers_as_chosen("where", (x, y)))


def _size(x: Any, axis: Ints | None = None) -> int:
    array = views.as_array("size", x)
    return math.prod(array.shape[each] for each in checks.as_axes("size", axis, array.ndim))


def _divmod(x1: Any, x2: Any, /) -> tuple[Any, Any]:
    return elementwise.floor_divide(x1, x2), elementwise.remainder(x1, x2)


_EXTREME = "a axis out keepdims initial where"
_TOTAL = "a axis dtype out keepdims initial where"
_SPREAD = "a axis dtype out ddof keepdims"
_RUNNING = "a axis dtype out"
_LIKE = "dtype order=layout subok shape"

#: Our function for each of NumPy's, and NumPy's positional parameters in order. `theirs=ours` renames one,
#: and "*" passes the arguments on as they are.
FUNCTIONS: dict[Function, tuple[Function, str]] = {
    np.all: (statistics.all, "a axis out keepdims"),
    np.allclose: (formulas.allclose, "*"),
    np.amax: (statistics.max, _EXTREME),
    np.amin: (statistics.min, _EXTREME),
    np.any: (statistics.any, "a axis out keepdims"),
    np.append: (arranging.append, "*"),
    np.argmax: (reductions.argmax, "a=x axis out"),
    np.argmin: (reductions.argmin, "a=x axis out"),
    np.around: (elementwise.round, "a=x decimals out"),
    np.array: (numpy_arrays.array, "object dtype"),
    np.array_equal: (formulas.array_equal, "*"),
    np.array_split: (arranging.array_split, "*"),
    np.asanyarray: (numpy_arrays.asarray, "a dtype order"),
    np.asarray: (numpy_arrays.asarray, "a dtype order"),
    np.ascontiguousarray: (numpy_arrays.ascontiguousarray, "a dtype"),
    np.astype: (numpy_arrays.astype, "x dtype order casting subok copy"),
    np.atleast_1d: (arranging.at_least(1), "*"),
    np.atleast_2d: (arranging.at_least(2), "*"),
    np.atleast_3d: (arranging.at_least(3), "*"),
    np.average: (statistics.average, "*"),
    np.bincount: (scattering.bincount, "x weights minlength"),
    np.broadcast_arrays: (numpy_arrays.broadcast_arrays, "*"),
    np.broadcast_to: (views.broadcast_to, "array=x shape subok"),
    np.clip: (elementwise.numpy_clip, "a=x a_min=min a_max=max out"),
    np.column_stack: (arranging.column_stack, "*"),
    np.concatenate: (arranging.concatenate, "arrays axis out"),
    np.convolve: (stencils.convolve, "*"),
    np.copy: (numpy_arrays.copy, "a order subok"),
    np.copyto: (numpy_arrays.copyto, "dst src casting where"),
    np.correlate: (stencils.correlate, "*"),
    np.count_nonzero: (statistics.count_nonzero, "a=x axis"),
    np.cross: (formulas.cross, "*"),
    np.cumprod: (scans.cumprod, _RUNNING),
    np.cumsum: (scans.cumsum, _RUNNING),
    np.diag: (arranging.diag, "*"),
    np.diagonal: (diagonals.diagonal, "*"),
    np.diff: (stencils.diff, "a=x n axis prepend append"),
    np.dot: (contractions.dot, "a b out"),
    np.dsplit: (arranging.dsplit, "*"),
    np.dstack: (arranging.dstack, "*"),
    np.einsum: (contractions.numpy_einsum, "*"),
    np.empty_like: (numpy_arrays.filled_like(0), f"prototype=a {_LIKE}"),
    np.expand_dims: (views.expand_dims, "a=x axis"),
    np.fill_diagonal: (arranging.fill_diagonal, "a val wrap"),
    np.flip: (views.flip, "m=x axis"),
    np.fliplr: (arranging.fliplr, "*"),
    np.flipud: (arranging.flipud, "*"),
    np.full: (creation.full, "shape fill_value dtype order"),
    np.full_like: (numpy_arrays.full_like, f"a fill_value {_LIKE}"),
    np.gradient: (stencils.gradient, "*"),
    np.hsplit: (arranging.hsplit, "*"),
    np.hstack: (arranging.hstack, "*"),
    np.imag: (formulas.imag, "*"),
    np.inner: (contractions.inner, "a b"),
    np.isclose: (formulas.isclose, "*"),
    np.isneginf: (formulas.isneginf, "x out"),
    np.isposinf: (formulas.isposinf, "x out"),
    np.isscalar: (numpy_arrays.isscalar, "*"),
    np.kron: (arranging.kron, "*"),
    np.lib.stride_tricks.sliding_window_view: (diagonals.sliding_window_view, "*"),
    np.linalg.matmul: (contractions.matmul, "x1=a x2=b"),
    np.linalg.matrix_norm: (statistics.matrix_norm, "*"),
    np.linalg.matrix_transpose: (views.matrix_transpose, "x"),
    np.linalg.norm: (statistics.norm, "*"),
    np.linalg.tensordot: (contractions.tensordot, "x1=a x2=b"),
    np.linalg.vecdot: (contractions.vecdot, "x1 x2"),
    np.linalg.vector_norm: (statistics.vector_norm, "*"),
    np.linspace: (numpy_arrays.linspace, "start stop num endpoint retstep dtype axis"),
    np.matrix_transpose: (views.matrix_transpose, "x"),
    np.max: (statistics.max, _EXTREME),
    np.mean: (statistics.mean, "a axis dtype out keepdims"),
    np.meshgrid: (creation.numpy_meshgrid, "*"),
    np.min: (statistics.min, _EXTREME),
    np.moveaxis: (views.moveaxis, "a=x source destination"),
    np.nan_to_num: (formulas.nan_to_num, "*"),
    np.nanargmax: (statistics.nanargmax, "a axis out"),
    np.nanargmin: (statistics.nanargmin, "a axis out"),
    np.nancumprod: (scans.nancumprod, _RUNNING),
    np.nancumsum: (scans.nancumsum, _RUNNING),
    np.nanmax: (statistics.nanmax, _EXTREME),
    np.nanmean: (statistics.nanmean, "a axis dtype out keepdims"),
    np.nanmin: (statistics.nanmin, _EXTREME),
    np.nanprod: (statistics.nanprod, _TOTAL),
    np.nanstd: (statistics.nanstd, _SPREAD),
    np.nansum: (statistics.nansum, _TOTAL),
    np.nanvar: (statistics.nanvar, _SPREAD),
    np.ndim: (lambda x: views.as_array("ndim", x).ndim, "a=x"),
    np.ones_like: (numpy_arrays.filled_like(1), f"a {_LIKE}"),
    np.outer: (contractions.outer, "a b out"),
    np.pad: (joining.pad, "array pad_width mode"),
    np.polyval: (formulas.polyval, "*"),
    np.prod: (statistics.prod, _TOTAL),
    np.ptp: (statistics.ptp, "a axis out keepdims"),
    np.put: (scattering.put, "*"),
    np.put_along_axis: (scattering.put_along_axis, "*"),
    np.ravel: (views.ravel, "a=x order"),
    np.real: (elementwise.real, "val=x"),
    np.repeat: (arranging.repeat, "a=x repeats axis"),
    np.reshape: (views.reshape, "a=x shape order"),
    np.result_type: (dtypes.result_type, "*"),
    np.roll: (joining.roll, "a=x shift axis"),
    np.rot90: (arranging.rot90, "*"),
    np.round: (elementwise.round, "a=x decimals out"),
    np.select: (formulas.select, "*"),
    np.shape: (lambda x: views.as_array("shape", x).shape, "a=x"),
    np.sinc: (formulas.sinc, "*"),
    np.size: (_size, "a=x axis"),
    np.split: (arranging.split, "*"),
    np.squeeze: (views.squeeze, "a=x axis"),
    np.stack: (arranging.stack, "arrays axis out"),
    np.std: (statistics.std, _SPREAD),
    np.sum: (statistics.sum, _TOTAL),
    np.swapaxes: (views.swapaxes, "a=x axis1 axis2"),
    np.take: (gathering.numpy_take, "a indices axis out mode"),
    np.take_along_axis: (gathering.take_along_axis, "arr=x indices axis"),
    np.tensordot: (contractions.tensordot, "a b axes"),
    np.tile: (joining.tile, "A=x reps=repetitions"),
    np.trace: (arranging.trace, "a offset axis1 axis2 dtype out"),
    np.transpose: (views.transpose, "a=x axes"),
    np.trapezoid: (stencils.trapezoid, "*"),
    np.tril: (creation.tril, "m=x k"),
    np.triu: (creation.triu, "m=x k"),
    np.var: (statistics.var, _SPREAD),
    np.vsplit: (arranging.vsplit, "*"),
    np.vstack: (arranging.vstack, "*"),
    np.where: (_where, "condition x y"),
    np.zeros_like: (numpy_arrays.filled_like(0), f"a {_LIKE}"),
}
if hasattr(np, "unstack"):  # From NumPy 2.1 on.
    FUNCTIONS[np.cumulative_prod] = (scans.cumulative_prod, "x")
    FUNCTIONS[np.cumulative_sum] = (scans.cumulative_sum, "x")
    FUNCTIONS[np.unstack] = (views.unstack, "x")

#: These give a scalar for a result without axes, even where our function gives a 0-d array.
GIVE_SCALARS: frozenset[Function] = frozenset(
    {
        *(np.flip, np.nan_to_num, np.nanstd, np.nanvar, np.std, np.var),
        *(np.linalg.matrix_norm, np.linalg.norm, np.linalg.vector_norm),
    }
)
#: For these, an array without axes has the axis 0, or -1.
TAKE_AXIS_OF_SCALARS: frozenset[Function] = frozenset(
    {
        *(
            np.all,
            np.amax,
            np.amin,
            np.any,
            np.argmax,
            np.argmin,
            np.count_nonzero,
            np.max,
            np.min,
            np.nanargmax,
        ),
        *(
            np.nanargmin,
            np.nanmax,
            np.nanmean,
            np.nanmin,
            np.nanprod,
            np.nanstd,
            np.nansum,
            np.nanvar,
            np.prod,
        ),
        *(np.ptp, np.squeeze, np.sum, np.take),
    }
)
#: These end in a ufunc, which stretches its result to the shape of `out`, and casts it.
END_IN_UFUNC: frozenset[Function] = frozenset({np.clip, np.isneginf, np.isposinf})
#: The results of these depend on nothing but a few numbers.
CREATORS: frozenset[Function] = frozenset(
    {np.arange, np.empty, np.eye, np.identity, np.ones, np.tri, np.zeros}
)
#: Only `like=` brings these to frit, and NumPy removes that argument on the way.
TAKE_LIKE: frozenset[Function] = CREATORS | {
    *(
        np.array,
        np.asanyarray,
        np.asarray,
        np.ascontiguousarray,
        np.asfortranarray,
        np.frombuffer,
        np.fromfile,
    ),
    *(np.fromfunction, np.fromiter, np.fromstring, np.full, np.genfromtxt, np.loadtxt, np.require),
}

REDUCERS: dict[np.ufunc, Function] = {
    np.add: statistics.sum,
    np.fmax: statistics.nanmax,
    np.fmin: statistics.nanmin,
    np.logaddexp: reductions.logsumexp,
    np.logical_and: statistics.all,
    np.logical_or: statistics.any,
    np.maximum: statistics.max,
    np.minimum: statistics.min,
    np.multiply: statistics.prod,
    **{
        ufunc: functools.partial(scans.reduce_bits, ufunc)
        for ufunc in (np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.logical_xor)
    },
}


def _formula(ufunc: np.ufunc) -> Function:
    return lambda *operands, dtype=None: formulas.as_ufunc(ufunc, operands, dtype=dtype)


UFUNCS: dict[np.ufunc, Function] = {
    **elementwise.BY_UFUNC,
    **{ufunc: _formula(ufunc) for ufunc in formulas.UFUNCS},
    np.divmod: _divmod,
    np.matmul: contractions.matmul,
    np.vecdot: contractions.vecdot,
}


def for_ufunc(ufunc: np.ufunc) -> Function | None:
    name = ufunc.__name__
    is_special = name in formulas.SCIPY_SPECIAL and ufunc is getattr(
        sys.modules.get("scipy.special"), name, None
    )
    return UFUNCS.get(ufunc) or (_formula(ufunc) if is_special else None)
