"""`x[mask]` for a traced mask, whose length is not known while tracing.

It keeps every element beside the mask. Elementwise functions work on them all, a reduction leaves out those
that are not selected, and assignment through the same mask is a `where`.
"""

from __future__ import annotations

import functools
from typing import Any, NoReturn

import numpy as np

from frit import _core, _errors
from frit._base import checks, dtypes
from frit._base.types import ArrayLike, DType, DTypeLike, Function, Ints
from frit._ops import in_place, scans, scattering, statistics, views
from frit._ops.elementwise import power_where, where
from frit._ops.gathering import as_line
from frit._tracing import operands, tracers, writes
from frit._tracing.tracers import Tracer

#: Functions that treat each element by itself, and how many leading arguments are not such arrays.
ELEMENTWISE: dict[Function, int] = {
    np.polyval: 1,
    **dict.fromkeys((np.around, np.clip, np.copy, np.full_like, np.isclose, np.nan_to_num, np.ones_like), 0),
    **dict.fromkeys((np.round, np.sinc, np.where, np.zeros_like), 0),
}
REDUCTIONS: tuple[Function, ...] = (
    *(np.all, np.amax, np.amin, np.any, np.max, np.mean, np.min, np.prod, np.std, np.sum, np.var),
    *(np.nanmean, np.nanprod, np.nanstd, np.nansum, np.nanvar),
)
_EXTREMES: dict[Function, str] = {np.amax: "max", np.amin: "min", np.max: "max", np.min: "min"}


def refused(what: str) -> _errors.UnsupportedError:
    return _errors.unsupported(
        f"{what} x[mask], whose length depends on the data,",
        "under jit it can go through NumPy's elementwise functions, into a reduction such as sum or mean, "
        "and back into y[mask]. Use np.where to keep the shape, and mask.sum() for the length",
    )


class Selection(tracers.Masked, np.lib.mixins.NDArrayOperatorsMixin):
    """Stands for `x[mask]`. Along `axis`, `dense` holds all of the elements, whether selected or not."""

    __slots__ = ("_axis", "_dense", "_held_mask")

    def __init__(self, dense: Tracer, mask: _core.Value, axis: int) -> None:
        self._dense, self._held_mask, self._axis = dense, Tracer(mask), axis

    @staticmethod
    def of(x: Tracer, mask: Tracer, axis: int, place: int) -> Selection:
        """The mask covers `x` from `axis` on, and the axis of the selected elements lies at `place`."""
        merged = x.reshape(*x.shape[:axis], mask.size, *x.shape[axis + mask.ndim :])
        return Selection(operands.copy_of(views.moveaxis(merged, axis, place)), tracers.value_of(mask), place)

    @property
    def _mask(self) -> _core.Value:
        return tracers.value_of(self._held_mask)

    @property
    def axis(self) -> int:
        return self._axis

    def parts(self) -> tuple[Tracer, Tracer]:
        """All the elements, and the mask."""
        return self._dense, self._held_mask

    @property
    def dtype(self) -> DType:
        return self._dense.dtype

    @property
    def ndim(self) -> int:
        return self._dense.ndim

    def _selected(self) -> Any:
        return as_line(Tracer(self._mask), self._axis, self.ndim)

    def _dense_of(self, x: Any) -> Any:
        """The other operand of an op on this selection, in a form that broadcasts against `dense`."""
        from_end = self.ndim - self._axis
        if isinstance(x, Selection):
            if x._mask is not self._mask or x.ndim - x._axis != from_end:
                raise refused("combining different masks or axes in")
            x = x._dense
        elif len(shape := operands.shape_of(x)) >= from_end and shape[-from_end] != 1:
            raise refused(f"combining an array of shape {shape} with")
        return x

    def _map(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        def selection(x: Tracer) -> Selection:
            return Selection(x, self._mask, self._axis + x.ndim - self.ndim)

        result = function(
            *map(self._dense_of, args), **{name: self._dense_of(x) for name, x in kwargs.items()}
        )
        return tuple(map(selection, result)) if isinstance(result, tuple) else selection(result)

    def _reduce(self, function: Function, axis: Ints | None = None, **options: Any) -> Any:
        if not {"out", "where"}.isdisjoint(options):
            raise refused("out= or where= in a reduction of")
        axes = checks.as_axes(function.__name__, axis, self.ndim)
        if self._axis not in axes:
            dropped = 0 if options.get("keepdims") else sum(each < self._axis for each in axes)
            dense = function(self._dense, axis=axes, **options)
            return Selection(dense, self._mask, self._axis - dropped)
        if function in _EXTREMES and "initial" not in options:
            name = _EXTREMES[function]
            tracers.raise_if(
                ~Tracer(self._mask).any(), _errors.ValueError, f"{name}: the mask selects nothing"
            )
            options["initial"] = statistics.bound(self.dtype, lowest=name == "max")
        return function(self._dense, axis=axes, where=self._selected(), **options)

    def merged(self, x: Tracer, axis: int, value: ArrayLike) -> Tracer:
        """`x`, from whose `axis` this was selected, with `value` in the place of the selected elements."""
        new = writes.fitted("assignment", self._dense_of(value), x.dtype, self._dense.shape)
        mask = Tracer(self._mask).reshape(
            *self._mask.shape, *(1 for _ in x.shape[axis + len(self._mask.shape) :])
        )
        result: Tracer = where(mask, views.moveaxis(new, self._axis, axis).reshape(x.shape), x)
        return result

    def _indices(self, index: Any) -> Any:
        """An index of the same mask, with zero where it is not selected."""
        is_line = isinstance(index, Selection) and index.ndim == 1 and index._mask is self._mask
        if not is_line or index.dtype not in dtypes.INTEGERS:
            raise refused("an index that is not a vector of integers from the same mask, beside")
        return where(index._selected(), index._dense, 0)

    def _combine_at(self, ufunc: np.ufunc, target: Any, key: Any, value: Any) -> None:
        """`ufunc.at` for selected indices. The others harmlessly combine the identity into element 0."""
        items = key if isinstance(key, tuple) else (key,)
        if isinstance(target, Selection):
            raise refused(f"{ufunc.__name__}.at into")
        indices = tuple(map(self._indices, items))
        rows = Selection(
            views.broadcast_to(np.False_, (indices[0].size, *target.shape[len(items) :])), self._mask, 0
        )
        terms = scattering.strongly_typed(f"{ufunc.__name__}.at", rows._dense_of(value), target.dtype)
        neutral = scans.identity(ufunc, target.dtype)
        ufunc.at(target, indices, where(rows._selected(), terms, neutral))

    def _bincount(self, x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
        if not isinstance(x, Selection) or not (weights is None or isinstance(weights, Selection)):
            raise refused("combining an array with")
        amounts = self._selected() if weights is None else where(self._selected(), self._dense_of(weights), 0)
        bins = self._indices(x.astype(np.int64) if x.dtype == dtypes.bool_ else x)
        totals = scattering.bincount(bins, amounts, minlength)
        return totals.astype(np.int64) if weights is None else totals

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        if method == "at" and ufunc in scattering.UFUNCS:
            return self._combine_at(ufunc, *inputs)
        out = kwargs.pop("out", ())
        is_ours = len(out) <= 1 and all(isinstance(x, Selection) for x in out)
        if method != "__call__" or ufunc.signature or not is_ours:
            raise refused(f"this use of {ufunc.__name__} on")
        function = functools.partial(power_where, self._selected()) if ufunc is np.power else ufunc
        result = self._map(function, inputs, kwargs)
        if not out:
            return result
        in_place.store(ufunc.__name__, out[0]._dense, out[0]._dense_of(result))
        return out[0]

    def __array_function__(self, func: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        is_in_place = "out" in kwargs or not kwargs.get("copy", True)
        if func in ELEMENTWISE and not is_in_place and (func is not np.where or len(args) == 3):
            leading = ELEMENTWISE[func]
            return self._map(functools.partial(func, *args[:leading]), args[leading:], kwargs)
        if func in REDUCTIONS and 0 < len(args) <= 2 and args[0] is self:
            return self._reduce(func, *args[1:], **kwargs)
        if func is np.count_nonzero and args[0] is self:
            return self.astype(bool).sum(*args[1:], **kwargs)
        is_norm = func is np.linalg.norm and len(args) == 1
        if is_norm and self._axis not in checks.as_axes("norm", kwargs.get("axis"), self.ndim):
            return self._reduce(func, **kwargs)
        if func is np.bincount:
            return self._bincount(*args, **kwargs)
        if func is np.ndim:
            return self.ndim
        raise refused(f"{func.__module__}.{func.__name__} of")

    def astype(self, dtype: DTypeLike) -> Selection:
        return Selection(self._dense.astype(dtype), self._mask, self._axis)  # type: ignore[arg-type]

    # NumPy's functions bind as methods do, and come back through `__array_function__`.
    all, any, clip, copy, max, mean = np.all, np.any, np.clip, np.copy, np.max, np.mean
    min, prod, round, std, sum, var = np.min, np.prod, np.round, np.std, np.sum, np.var

    def _refuse(self, *_args: Any, **_kwargs: Any) -> NoReturn:
        raise refused("this use of")

    __array__ = __bool__ = __float__ = __getitem__ = __iter__ = __len__ = __setitem__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"x[mask] has no attribute {name!r}")
        raise refused(f"the attribute {name} of")

    def __repr__(self) -> str:
        return f"Array(<traced, of a length that depends on the data>, dtype={self.dtype})"
