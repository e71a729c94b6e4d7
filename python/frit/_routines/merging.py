"""One value for a variable at a place to which several ways lead: after a branch, or at the top of a loop.

Each way gives the same list of *parts*, which are plain scalars and pointers. The `Form` says what they mean.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from frit._base import dtypes
from frit._base.types import DType
from frit._routines import ir
from frit._routines.ir import BOOL, INDEX, Place, Value
from frit._routines.values import Builder, Deferred, Either, Kind, NativeArray, Root, Scalar, View
from frit._routines.writer import Unsupported


@dataclasses.dataclass(frozen=True, eq=False)
class Other:
    """A real object that is no number, such as None."""

    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Other) and is_same(self.value, other.value)

    def __hash__(self) -> int:
        return 0


class ArrayForm(NamedTuple):
    dtype: DType
    #: Those that are constants on every way, and None for the others.
    extents: tuple[int | None, ...]
    owners: int


class TupleForm(NamedTuple):
    kind: type
    items: tuple[Form | None, ...]


class Form(NamedTuple):
    """The types that a value may have. In its place, None means that every way gives the same value."""

    kinds: tuple[Kind, ...] = ()
    others: tuple[Other, ...] = ()
    array: ArrayForm | None = None
    sequence: TupleForm | None = None

    @property
    def members(self) -> list[Any]:
        return [*self.kinds, *self.others, *filter(None, (self.array, self.sequence))]

    @property
    def slots(self) -> list[DType]:
        """Each of these dtypes has a part, which the numbers of that dtype share."""
        return list(dict.fromkeys(kind.dtype for kind in self.kinds))

    @property
    def num_parts_of_items(self) -> int:
        return 0 if self.sequence is None else len(part_types(Form(sequence=self.sequence)))


def is_same(a: Any, b: Any) -> bool:
    if isinstance(a, Deferred) or isinstance(b, Deferred):
        return getattr(a, "view", a) is getattr(b, "view", b)
    if type(a) is Scalar and type(b) is Scalar:
        return a.kind == b.kind and a.value is b.value
    if type(a) is type(b) and isinstance(a, tuple):
        return len(a) == len(b) and all(map(is_same, a, b))
    return a is b or (
        type(a) is type(b) and isinstance(a, int | float | str | np.generic) and repr(a) == repr(b)
    )


def _fills(kind: Kind, slot: DType) -> bool:
    """One of Python's numbers fills every slot that it may be promoted to.

    Then `total + v` is the same instruction whichever type `total` has.
    """
    is_promoted = slot in dtypes.FLOATS or kind.dtype not in dtypes.FLOATS
    return kind.dtype == slot or (kind.is_python and is_promoted)


class Merger:
    def __init__(self, w: Builder, adopt: Any) -> None:
        """`adopt` makes any value of the interpreter's a native one, a tuple or an `Other`."""
        self.w, self._adopt = w, adopt

    def options(self, value: Any) -> list[tuple[Value, Any]]:
        options = value.options if type(value) is Either else [(self.w.true, value)]
        return [(condition, self._adopt(x)) for condition, x in options]

    def widened(self, form: Form | None, first: Any, value: Any) -> Form | None:
        """A form that holds the value too. `first` is the value on the first way."""
        if form is None and is_same(first, value):
            return None
        is_tuple = isinstance(first, tuple) and type(value) is type(first) and len(value) == len(first)
        if is_tuple and (form is None or (form.sequence and len(form.members) == 1)):
            old = (None,) * len(first) if form is None or form.sequence is None else form.sequence.items
            if len(old) == len(first):
                return Form(sequence=TupleForm(type(first), tuple(map(self.widened, old, first, value))))
        return self.including(self.including(self._filled(form, first), first), value)

    def _filled(self, form: Form | None, first: Any) -> Form:
        """The form, without a None anywhere."""
        if form is None:
            return self.including(Form(), first)
        if form.sequence is None or None not in form.sequence.items:
            return form
        if not isinstance(first, tuple) or len(first) != len(form.sequence.items):
            return Form()
        return form._replace(
            sequence=form.sequence._replace(items=tuple(map(self._filled, form.sequence.items, first)))
        )

    def including(self, form: Form, value: Any) -> Form:
        for _, x in self.options(value):
            if type(x) is Scalar:
                form = form if x.kind in form.kinds else form._replace(kinds=(*form.kinds, x.kind))
            elif type(x) is Other:
                form = form if x in form.others else form._replace(others=(*form.others, x))
            elif isinstance(x, NativeArray):
                form = form._replace(array=_joined(form.array, self.w.in_memory(x)))
            else:
                old = form.sequence or TupleForm(type(x), (Form(),) * len(x))
                if (old.kind, len(old.items)) != (type(x), len(x)):
                    raise Unsupported("a variable holds tuples of different lengths")
                items = (
                    self.including(item or Form(), each) for item, each in zip(old.items, x, strict=True)
                )
                form = form._replace(sequence=TupleForm(old.kind, tuple(items)))
        return form

    def parts(self, form: Form | None, value: Any) -> list[Value | None]:
        """None stands for a part that means nothing on this way."""
        found: list[Value | None] = [None] * len(part_types(form))
        if form is None:
            return found
        for condition, x in self.options(value):
            pairs = zip(self._parts_of_one(form, x), found, strict=True)
            found = [a or b if a is None or b is None else self.w.choose(condition, a, b) for a, b in pairs]
        return found

    def _parts_of_one(self, form: Form, x: Any) -> Iterator[Value | None]:
        w, is_array = self.w, isinstance(x, NativeArray)
        member = (
            x.kind
            if type(x) is Scalar
            else x
            if type(x) is Other
            else form.array
            if is_array
            else form.sequence
        )
        if len(members := form.members) > 1:
            yield from (w.constant(type(each) is type(member) and each == member, BOOL) for each in members)
        for dtype in form.slots:
            yield w.converted(x, dtype) if type(x) is Scalar and _fills(x.kind, dtype) else None
        if form.array is not None and is_array:
            view = w.in_memory(x)
            offset, strides = w.geometry(view)
            yield from (view.root.base, offset, view.root.size, *strides)
            yield from (
                extent for extent, known in zip(view.shape, form.array.extents, strict=True) if known is None
            )
        elif form.array is not None:
            yield from [None] * len(part_types(Form(array=form.array)))
        for place, item in enumerate(form.sequence.items if form.sequence else ()):
            yield from self.parts(item, x[place]) if isinstance(x, tuple) else [None] * len(part_types(item))

    def rebuilt(self, form: Form | None, first: Any, parts: Iterator[Value]) -> Any:
        if form is None:
            return first
        members = form.members
        conditions = [next(parts) for _ in members] if len(members) > 1 else [self.w.true]
        slots = {dtype: next(parts) for dtype in form.slots}
        values: list[Any] = [
            Scalar(kind, slots[kind.dtype], {dtype: x for dtype, x in slots.items() if _fills(kind, dtype)})
            for kind in form.kinds
        ]
        values += [other.value for other in form.others]
        if form.array is not None:
            values.append(self._view(form.array, first, parts))
        if form.sequence is not None:
            items = form.sequence.items
            firsts = first if isinstance(first, tuple) and len(first) == len(items) else [None] * len(items)
            values.append(
                tuple.__new__(
                    form.sequence.kind,
                    [self.rebuilt(*each, parts) for each in zip(items, firsts, strict=True)],
                )
            )
        return values[0] if len(values) == 1 else Either(list(zip(conditions, values, strict=True)))

    def _view(self, form: ArrayForm, first: Any, parts: Iterator[Value]) -> View:
        w = self.w
        base, offset, size = next(parts), next(parts), next(parts)
        strides = tuple(next(parts) for _ in form.extents)
        shape = tuple(next(parts) if known is None else w.constant(known) for known in form.extents)
        like = [x.bounds for _, x in self.options(first) if isinstance(x, NativeArray)]
        place = Place(form.owners, ir.next_serial(), w.may_overlap)
        return w.whole(
            form.dtype, shape, like[0] if like else form.extents, Root(base, offset, strides, size, place)
        )

    def chosen(self, condition: Value, a: Any, b: Any) -> Any:
        """`a if condition else b`, without a jump."""
        if condition.known is not None:
            return a if condition.known else b
        form = self.widened(None, a, b)
        triples = zip(self.parts(form, a), self.parts(form, b), part_types(form), strict=True)
        w = self.w
        parts = [
            w.choose(condition, x, y) if x and y else x or y or w.zero(dtype) for x, y, (dtype, _) in triples
        ]
        return self.rebuilt(form, a, iter(parts))

    def variables(self, form: Form | None) -> list[Value]:
        return [self.w.variable(dtype, is_geometry=flag) for dtype, flag in part_types(form)]

    def assign(self, variables: list[Value], form: Form | None, value: Any) -> None:
        for variable, part in zip(variables, self.parts(form, value), strict=True):
            self.w.set(variable, part or self.w.zero(variable.dtype))

    def read(self, variables: list[Value], form: Form | None, first: Any) -> Any:
        return self.rebuilt(form, first, iter([self.w.get(variable) for variable in variables]))


def _joined(form: ArrayForm | None, view: View) -> ArrayForm:
    extents = tuple(extent.known for extent in view.shape)
    if form is None:
        return ArrayForm(view.dtype, extents, view.root.place.owners)
    if form.dtype != view.dtype or len(form.extents) != len(extents):
        raise Unsupported("a variable holds arrays of different dtypes or ranks")
    same = tuple(a if a == b else None for a, b in zip(form.extents, extents, strict=True))
    return ArrayForm(form.dtype, same, form.owners | view.root.place.owners)


def part_types(form: Form | None) -> list[tuple[DType | None, bool]]:
    """The dtype of each part, and whether it is an extent, a stride or an offset."""
    if form is None:
        return []
    count = len(form.members)
    types: list[tuple[DType | None, bool]] = [(BOOL, False)] * (count if count > 1 else 0)
    types += [(dtype, False) for dtype in form.slots]
    if form.array is not None:
        types += [
            (None, False),
            *[(INDEX, True)] * (2 + len(form.array.extents) + form.array.extents.count(None)),
        ]
    return types + [
        each for item in (form.sequence.items if form.sequence else ()) for each in part_types(item)
    ]
