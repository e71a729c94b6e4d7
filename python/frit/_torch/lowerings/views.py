"""Views. Inside a program they are index arithmetic, and for anything outside PyTorch makes them again."""

from __future__ import annotations

import itertools

from frit import _core
from frit._base.lengths import Pick
from frit._torch.table import LOWERINGS, Op, lower_each, lowers, qualified
from frit._torch.terms import Ints, Term


@lowers("expand", is_view=True)
def _expand(op: Op, x: Term, shape: Ints, implicit: bool = False) -> Term:
    return x.expand([x.shape[i - len(shape)] if extent == -1 else extent for i, extent in enumerate(shape)])


@lowers("squeeze squeeze.dim squeeze.dims", is_view=True)
def _squeeze(op: Op, x: Term, dims: Ints | int | None = None) -> Term:
    axes = x.axes(dims) if dims != [] else []
    return x.reshape([extent for axis, extent in enumerate(x.shape) if extent != 1 or axis not in axes])


@lowers("slice.Tensor", is_view=True)
def _slice(
    op: Op, x: Term, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Term:
    return x.slice(x.axis(dim), *Pick.of(x.shape[dim], slice(start, end, step)))


@lowers("select.int", is_view=True)
def _select(op: Op, x: Term, dim: int, index: int) -> Term:
    axis = x.axis(dim)
    return x.slice(axis, index + x.shape[axis] * (index < 0), 1).reshape(x.with_extents(axis))


@lowers("split_with_sizes", is_view=True)
def _split_with_sizes(op: Op, x: Term, sizes: Ints, dim: int = 0) -> list[Term]:
    starts = itertools.accumulate(sizes, initial=0)
    return [x.slice(x.axis(dim), start, size) for start, size in zip(starts, sizes, strict=False)]


@lowers("split.Tensor unsafe_split.Tensor", is_view=True)
def _split(op: Op, x: Term, size: int, dim: int = 0) -> list[Term]:
    extent = x.shape[dim]
    sizes = [min(size, extent - start) for start in (size * i for i in range(-(-extent // (size or 1))))]
    return _split_with_sizes(op, x, sizes or [0], dim)


@lowers("diagonal", is_view=True)
def _diagonal(op: Op, x: Term, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Term:
    rows, columns = x.axis(dim1), x.axis(dim2)
    x = x.permute([*(axis for axis in range(x.rank) if axis not in (rows, columns)), rows, columns])
    *others, height, width = x.shape
    top, left = max(-offset, 0), max(offset, 0)
    count = max(min(height - top, width - left), 0)
    return x.reshape([*others, height * width]).slice(len(others), top * width + left, count, width + 1)


@lowers("unfold", is_view=True)
def _unfold(op: Op, x: Term, dim: int, size: int, step: int) -> Term:
    if not x.shape:
        return x.reshape([1]).slice(0, 0, size)
    axis = x.axis(dim)
    if not size:
        return x.alike(0).expand([*x.with_extents(axis, x.shape[axis] // step + 1), 0])
    windows = x.new(_core.windows_along(x.value, axis, size, step, 1))
    return windows.permute([*range(axis), *range(axis + 1, x.rank + 1), axis])


lower_each(
    {
        "alias detach lift_fresh prims.view_of": lambda op, x: x,
        "view _unsafe_view": lambda op, x, shape: x.reshape(shape),
        "permute": lambda op, x, order: x.permute(order),
        "t": lambda op, x: x.swap(0, -1),
        "transpose.int": lambda op, x, first, second: x.swap(first, second),
        "unsqueeze": lambda op, x, dim: x.unsqueeze(dim % (x.rank + 1)),
        "unbind.int": lambda op, x, dim=0: [_select(op, x, dim, i) for i in range(x.shape[dim])],
        "sym_size.int": lambda op, x, dim: x.shape[dim],
        "sym_numel": lambda op, x: x.size,
    },
    is_view=True,
)

_COPIED = (
    "alias detach lift_fresh view expand permute t transpose.int unsqueeze squeeze squeeze.dim squeeze.dims "
    "slice.Tensor select.int split.Tensor split_with_sizes unbind.int diagonal unfold"
)
for _view in _COPIED.split():
    _name, _dot, _overload = _view.partition(".")
    lowers(f"{_name}_copy{_dot}{_overload}")(LOWERINGS[qualified(_view)])


@lowers("narrow_copy")
def _narrow_copy(op: Op, x: Term, dim: int, start: int, count: int) -> Term:
    return x.slice(x.axis(dim), start + x.shape[dim] * (start < 0), count)
