"""Makes a routine's variant for the arguments at hand: its code less what can be proved, and its guards."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from frit._base import dtypes
from frit._routines import independence, ir, polynomials, ranges
from frit._routines.independence import Access
from frit._routines.ir import BOOL, INDEX, Value
from frit._routines.polynomials import Facts, Polynomial, Prover, knowing
from frit._routines.ranges import Range, Ranges

#: A loop of at most this many trips need not look out for an interrupt, and is not worth threads by itself.
SHORT = 1 << 14
#: The product of two such arguments, plus a third, cannot overflow.
_MODEST = 2**31


class Plan(NamedTuple):
    """The detail of a loop in a variant."""

    is_short: bool
    #: If its trips are independent, the pairs of pointers that have to differ for that.
    apart: list[tuple[Value, Value]] | None


class Variant(NamedTuple):
    code: list[Value]
    #: An expression of Python that says whether the code serves the words `w`.
    guard: str


def specialised(code: list[Value], words: Sequence[int] | None, strides: frozenset[int]) -> Variant:
    """`strides` are the places of those among the words. Without words, the variant serves every call."""
    varying: set[Value] = set()
    while True:
        count, specialiser = len(varying), _Specialiser(code, words, strides, varying)
        result = specialiser.sequence(code, 0)
        if len(varying) == count:
            independence.plan(result, specialiser.accesses, specialiser.prover, specialiser.worth_threads)
            return Variant(result, " and ".join(specialiser.prover.guards) or "True")


class _Specialiser:
    def __init__(
        self, code: list[Value], words: Sequence[int] | None, strides: frozenset[int], varying: set[Value]
    ) -> None:
        """A variable of geometry is taken to keep its first value, unless it is in `varying` or joins it."""
        self._words, self._strides, self._varying = words, strides, varying
        self.prover = Prover(words)
        self.accesses: dict[Value, Access] = {}
        self.worth_threads: set[Value] = set()
        self._wrapping = ranges.with_wrapping(code)
        self._ranges = Ranges(code, self._range_of_argument, self._wrapping)
        self._new: dict[Value, Value] = {}
        self._forms: dict[Value, Polynomial] = {}
        self._code: list[Value] = []
        #: None where no way leads.
        self._facts: Facts | None = {}
        self._at_labels: dict[Value, Facts] = {}

    def _range_of_argument(self, word: int) -> Range:
        if self._words is None or abs(self._words[word]) >= _MODEST:
            return ranges.ANY
        least = 0 if self._words[word] >= 0 else -_MODEST
        self.prover.guards[f"{least}<=w[{word}]<{_MODEST}"] = None
        return Range(least, _MODEST - 1)

    def _renewed(self, value: Value) -> Value:
        if value.op == "argument" and value.detail in self._strides and self._words is not None:
            if self._words[value.detail] == 1:
                self.prover.guards[f"w[{value.detail}]==1"] = None
                return ir.constant(1)
            self.prover.guards[f"w[{value.detail}]!=1"] = None
        return self._new.get(value, value)

    def _form(self, value: Value) -> Polynomial:
        if value not in self._forms:
            is_argument = value.op == "argument"
            atom = Polynomial.atom(~value.detail if is_argument else value.serial)
            self._forms[value] = atom if value.known is None else Polynomial.of(value.known)
        return self._forms[value]

    def _holds(self, *claims: Polynomial) -> bool:
        return self.prover.holds(self._facts or {}, *claims)

    def _learn(self, *facts: Polynomial) -> None:
        self._facts = knowing(self._facts or {}, *facts)

    def _emit(self, value: Value, args: Sequence[Value], **changes: Any) -> Value:
        self._code.append(new := dataclasses.replace(value, args=tuple(args), **changes))
        return new

    def sequence(self, code: list[Value], depth: int) -> list[Value]:
        outer, self._code = self._code, []
        self._extend(code, depth)
        result, self._code = self._code, outer
        return result

    def _extend(self, code: list[Value], depth: int) -> None:
        for value in code:
            if value.op == "label" and value in self._at_labels:
                arriving = self._at_labels[value]
                self._facts = arriving if self._facts is None else polynomials.common(self._facts, arriving)
                self._code.append(value)
            elif self._facts is None or value.op == "label":
                continue
            elif value.op == "group":
                self._extend(value.body or [], depth)
            elif value.op == "loop":
                self._loop(value, depth)
            else:
                args = list(map(self._renewed, value.args))
                new = self._new[value] = getattr(self, f"_{value.op}", self._emit)(value, args)
                if new is not None and new.is_index and new.serial == value.serial and new not in self._forms:
                    self._learn_range(value, new)

    def _learn_range(self, old: Value, new: Value) -> None:
        least, most = self._ranges[old]
        form = self._form(new)
        self._learn(*[form - least][: least > -_MODEST], *[-form + most][: most < _MODEST - 1])

    def _loop(self, value: Value, depth: int) -> None:
        args, outer = list(map(self._renewed, value.args)), self._facts
        new = self._new[value] = self._emit(value, args)
        counter, count = self._form(new), self._form(args[0]) if args else None
        is_leaf = not any(each.op == "loop" for each in ir.walk(value.body or []))
        is_short = (
            count is not None
            and (depth > 0 or count.known is not None)
            and is_leaf
            and self._holds(-count + SHORT)
        )
        if count is not None and not is_short and self._is_long(count, outer or {}, depth, is_leaf):
            self.worth_threads.add(new)
        self._learn(counter, *([] if count is None else [count - 1, count - 1 - counter]))
        new.body, new.detail = self.sequence(value.body or [], depth + 1), Plan(is_short, None)
        self._facts = outer if args else None

    def _is_long(self, count: Polynomial, facts: Facts, depth: int, is_leaf: bool) -> bool:
        if depth and count.known is not None and count.known <= 8:
            return False
        # Where an inner loop's count comes from the data, it is likely to be small.
        return not depth or not is_leaf or self.prover.proof(facts, -count + _MODEST) is not None

    # One method for each op that may be simplified. Each gives the value that replaces the old one.

    def _jump(self, value: Value, args: list[Value]) -> None:
        if args and args[0].known is False:
            return
        facts, is_certain = self._facts or {}, not args or args[0].known
        taken = facts if is_certain else knowing(facts, *self._implied(args[0], True))
        others = self._at_labels.get(value.detail)
        self._at_labels[value.detail] = taken if others is None else polynomials.common(others, taken)
        self._emit(value, [] if is_certain else args)
        self._facts = None if is_certain else knowing(facts, *self._implied(args[0], False))

    def _leave(self, value: Value, args: list[Value]) -> None:
        self._emit(value, args)
        self._facts = None

    def _implied(self, condition: Value, truth: bool) -> list[Polynomial]:
        name, args = condition.detail if condition.op == "apply" else None, condition.args
        if name == "bitwise_invert":
            return self._implied(args[0], not truth)
        if name == ("bitwise_and" if truth else "bitwise_or"):
            return [fact for each in args for fact in self._implied(each, truth)]
        if name not in ("less", "less_equal", "equal", "not_equal") or not args[0].is_index:
            return []
        gap = self._form(args[1]) - self._form(args[0])
        if name in ("equal", "not_equal"):
            return [gap, -gap] if truth == (name == "equal") else []
        gap = gap - int(name == "less")
        return [gap if truth else -gap - 1]

    def _check(self, value: Value, args: list[Value]) -> None:
        if args[0].known is not False:
            self._emit(value, args)
            self._learn(*self._implied(args[0], False))

    def _is_below(self, old: Sequence[Value], a: Value, b: Value) -> bool | None:
        left, right, gap = self._ranges[old[0]], self._ranges[old[1]], self._form(b) - self._form(a)
        if left.least >= right.most or left.most < right.least:
            return left.most < right.least
        return False if self._holds(-gap) else True if self._holds(gap - 1) else None

    def _below(self, value: Value, args: list[Value]) -> Value:
        known = self._is_below(value.args, *args)
        return (
            self._emit(value, args, op="apply", detail="less") if known is None else ir.constant(known, BOOL)
        )

    def _differs(self, value: Value, args: list[Value]) -> Value:
        gap = self._form(args[1]) - self._form(args[0])
        if self._holds(gap, -gap):
            return ir.constant(False, BOOL)
        if self._holds(gap - 1) or self._holds(-gap - 1):
            return ir.constant(True, BOOL)
        return self._emit(value, args, op="apply", detail="not_equal")

    def _choose(self, value: Value, args: list[Value]) -> Value:
        if args[0].known is not None:
            return args[1 if args[0].known else 2]
        new = self._emit(value, args)
        if new.is_index:
            self.prover.cases[new.serial] = tuple(map(self._form, args[1:]))
        return new

    def _stop(self, value: Value, args: list[Value]) -> Value:
        return args[0]

    def _exact(self, value: Value, args: list[Value]) -> Value:
        form: Polynomial = ir.ARITHMETIC[value.detail](*map(self._form, args))
        if form.known is not None and ir.LEAST <= form.known <= ir.MOST:
            return ir.constant(form.known)
        new = self._emit(value, args, op="exact")
        if form.is_small:
            self._forms[new] = form
        return new

    def _checked(self, value: Value, args: list[Value]) -> Value:
        if self._ranges.may_overflow(value):
            if value in self._wrapping:
                return self._emit(value, args, op="apply")
            overflows = self._emit(value, args, op="overflows", dtype=BOOL)
            self._code.append(Value("check", None, (overflows,), ir.GIVE_UP))
        return self._exact(value, args)

    def _apply(self, value: Value, args: list[Value]) -> Value:
        name, known = value.detail, [each.known for each in args]
        if value.dtype == BOOL and name in ("bitwise_and", "bitwise_or") and known != [None, None]:
            decisive = name == "bitwise_or"
            return ir.constant(decisive, BOOL) if decisive in known else args[known[0] is not None]
        if value.dtype == BOOL and name == "bitwise_invert" and known != [None]:
            return ir.constant(not known[0], BOOL)
        if not value.is_index or len(args) != 2:
            return self._emit(value, args)
        if name in ir.ARITHMETIC and not self._ranges.may_overflow(value):
            return self._exact(value, args)
        if name in ("minimum", "maximum"):
            return self._extreme(value, args)
        return (
            self._division(value, args) if name in ("floor_divide", "remainder") else self._emit(value, args)
        )

    def _extreme(self, value: Value, args: list[Value]) -> Value:
        sign, forms = 1 if value.detail == "maximum" else -1, tuple(map(self._form, args))
        for place in (0, 1):
            if self._holds((forms[place] - forms[1 - place]) * sign):
                return args[place]
        new = self._emit(value, args)
        self.prover.cases[new.serial] = forms
        self._learn(*((self._form(new) - form) * sign for form in forms))
        return new

    def _division(self, value: Value, args: list[Value]) -> Value:
        a, b = map(self._form, args)
        if not self._holds(b - 1):
            return self._emit(value, args)
        if self._ranges[value.args[0]].least >= 0 or self._holds(a):  # No correction of signs is needed.
            unsigned = [Value("apply", dtypes.uint64, (each,), "astype") for each in args]
            self._code += [*unsigned, result := Value("apply", dtypes.uint64, tuple(unsigned), value.detail)]
            new = self._emit(value, [result], dtype=INDEX, detail="astype")
        else:
            new = self._emit(value, args)
        self._learn_range(value, new)
        form = self._form(new)
        if value.detail == "remainder":
            self._learn(form, b - 1 - form)
        elif b.known is not None:
            self._learn(a - form * b, form * b + b - 1 - a)
        return new

    def _wrap(self, value: Value, args: list[Value]) -> Value:
        index, extent = map(self._form, args)
        if self._holds(index, extent - 1 - index):
            return args[0]
        if self._holds(-index - 1, index + extent):
            return self._exact(dataclasses.replace(value, detail="add"), args)
        new = self._emit(value, args)
        self._learn(self._form(new), extent - 1 - self._form(new))
        return new

    def _set(self, value: Value, args: list[Value]) -> None:
        self._emit(value, args)
        variable = args[0]
        if variable.detail and variable not in self._varying:
            form = self._form(args[1])
            gap = self._forms.setdefault(variable, form) - form
            if form.latest or not self._holds(gap, -gap):
                self._varying.add(variable)

    def _get(self, value: Value, args: list[Value]) -> Value:
        form = self._forms.get(args[0]) if args[0] not in self._varying else None
        if form is not None and form.known is not None:
            return ir.constant(form.known)
        new = self._emit(value, args)
        if form is not None:
            self._forms[new] = form
        return new

    def _load(self, value: Value, args: list[Value]) -> Value:
        count = 3 if value.op == "store" else 2
        new = self._emit(value, args[:count])
        self.accesses[new] = Access(tuple(map(self._form, args[count:])), self._facts or {})
        return new

    _store = _load
