"""Python's statements, expressions and built-in functions under `jit`, each against the plain function.

A case takes an array and a `State`. It is called several times, while both change, and must give the plain
function's results, exceptions and effects. Its decorator says what `explain` is to report.

PYTEST_DONT_REWRITE, since pytest would put calls of its own into the cases' `assert` statements.
"""

import abc
import cmath
import collections.abc
import contextlib
import copy
import dataclasses
import enum
import functools
import itertools
import math
import operator
import sys
import threading
import types
import typing

import numpy as np
import pytest

import frit
from comparing import assert_alike

CALLS = 4
CASES = []
SCALE = 3
NOTHING = None
written = None


def _case(expectation):
    def register(fn):
        CASES.append(pytest.param(fn, expectation, id=fn.__name__))
        return fn

    return register


#: `explain` has no notes.
followed = _case("followed")
#: A note says that some of it runs as plain Python.
falls_back = _case("falls back")
#: Only the outcome counts, as for a function that raises.
agrees = _case(None)


class State:
    """What a case can read and change. `n` and `t` differ in each call."""

    def __init__(self):
        self.n, self.t = 0, 0.25
        self.log, self.items, self.pair = [], [1, 2, 3], (4, 5)
        self.table, self.ordered = {"a": 1, "b": 2}, collections.OrderedDict(b=1, a=2)
        self.groups = collections.defaultdict(list)
        self.members, self.frozen, self.queue = {1, 2}, frozenset({3}), collections.deque([1, 2])
        self.w, self.m = np.arange(4.0), np.arange(12.0).reshape(3, 4)
        self.stream = iter(range(2))


def outline(value):
    """A copy that can be compared, with the type of every part."""
    if isinstance(value, BaseException):
        return next(kind for kind in type(value).__mro__ if not kind.__module__.startswith("frit")), None
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.copy()
    if isinstance(value, dict):
        return type(value), {key: outline(item) for key, item in value.items()}
    if isinstance(value, list | tuple | collections.deque):
        return type(value), list(map(outline, value))
    if isinstance(value, State | Plain | Pair | types.SimpleNamespace):
        return type(value), outline(vars(value))
    if isinstance(value, set):
        return set, repr(sorted(value))
    return type(value), None if isinstance(value, collections.abc.Iterator | types.FunctionType) else value


def array_for(call):
    return np.array([1.0, -2.0, 3.0, 4.0]) * (-1) ** call + call


def history(fn, capsys):
    s, found = State(), []
    for call in range(CALLS):
        s.n, s.t, x = call, call + 0.25, array_for(call)
        try:
            result = fn(x, s)
        except Exception as error:
            result = error
        found.append({"result": outline(result), "effects": outline([x, s, capsys.readouterr().out])})
    return found


# Classes and functions that the cases use.


class Plain:
    shared = 2

    def __init__(self, value=None):
        self.value = value


@dataclasses.dataclass(frozen=True)
class Pair:
    first: object
    rest: list = dataclasses.field(default_factory=list)


@dataclasses.dataclass(slots=True)
class Slotted:
    value: object


class Point(typing.NamedTuple):
    x: object
    y: object = 2


class Tagged(Point):
    """Unlike its base, it has a `__dict__`."""


class Options(typing.TypedDict):
    scale: object


class Mode(enum.Enum):
    FAST = 1
    SLOW = 2


class Axis(enum.IntEnum):
    ROWS = 0


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Layer(abc.ABC):
    def __init__(self, scale):
        self.scale = scale

    def __call__(self, x):
        return self.forward(x)

    @abc.abstractmethod
    def forward(self, x):
        return x * self.scale

    @classmethod
    def make(cls, scale):
        return cls(scale)


class Shifted(Layer):
    def __init__(self, scale, *, shift=1):
        super().__init__(scale)
        self._shift = shift

    def forward(self, x):
        return super().forward(x) + self.shift + self.double(self.squared)

    @classmethod
    def make(cls, scale):
        return super().make(scale + 1)

    @staticmethod
    def double(value):
        return 2 * value

    @property
    def shift(self):
        return self._shift

    @shift.setter
    def shift(self, value):
        self._shift = value + 1

    @functools.cached_property
    def squared(self):
        return self.scale**2


class Doubling:
    def __get__(self, owner, kind):
        return owner.value * 2

    def __set__(self, owner, value):
        owner.value = value


class Hooked(Plain):
    doubled = Doubling()

    def __getattribute__(self, name):
        return 5 if name == "five" else object.__getattribute__(self, name)

    def __getattr__(self, name):
        if name == "absent":
            raise AttributeError(name)
        return len(name)

    def __setattr__(self, name, value):
        object.__setattr__(self, name, value + 1)


class Unbound:
    """None of its special methods is a function."""

    __getattr__ = {"scale": 2}.get

    def start(self, value):
        self.value = value

    __init__ = functools.partialmethod(start, 3)


class Quantity(Plain):
    __array_ufunc__ = None
    __hash__ = None

    def __add__(self, other):
        return Quantity(self.value + other.value) if isinstance(other, Quantity) else NotImplemented

    def __rmul__(self, other):
        return Quantity(other * self.value)

    def __isub__(self, other):
        self.value = self.value - other
        return self

    def __neg__(self):
        return Quantity(-self.value)

    def __abs__(self):
        return Quantity(abs(self.value))

    def __eq__(self, other):
        return self.value == other.value

    def __lt__(self, other):
        return self.value < other.value

    def __bool__(self):
        return self.value != 0

    def __index__(self):
        return self.value

    def __round__(self, digits=0):
        return digits


class Shelf:
    def __init__(self):
        self.held = {}

    def __len__(self):
        return len(self.held)

    def __getitem__(self, key):
        return self.held[key]

    def __setitem__(self, key, value):
        self.held[key] = value

    def __delitem__(self, key):
        del self.held[key]

    def __contains__(self, key):
        return key in self.held

    def __iter__(self):
        yield from self.held.values()


class Countdown(Plain):
    def __iter__(self):
        return self

    def __next__(self):
        if not self.value:
            raise StopIteration
        self.value -= 1
        return self.value


class Loader(Countdown):
    def __next__(self):
        return next(self.value)


class Recorder(Plain):
    def __enter__(self):
        self.value.append("enter")
        return len(self.value)

    def __exit__(self, kind, error, traceback):
        self.value.append(kind)
        return kind is KeyError


class PerThread(Plain):
    @property
    def scale(self):
        return self.value.scale


class OwnError(Exception):
    pass


LAYER = Shifted(2)
LAYER.squared = 4
PER_THREAD = PerThread(threading.local())
FORWARD = LAYER.forward
JITTED = frit.jit(lambda x: x * SCALE)
TRIPLED = functools.partial(np.multiply, 3)
SQUARE_GRADIENT = frit.grad(lambda w: (w * w).sum())


def every_parameter(a, /, b, c=2, *rest, d, e=SCALE, **more):
    return a * b + c + len(rest) + d * e + len(more)


@contextlib.contextmanager
def scope(log):
    log.append("in")
    try:
        yield 2
    finally:
        log.append("out")


@np.errstate(divide="ignore")
def reciprocal(x):
    return 1 / x


def countdown_aloud(x, n):
    print(end="")
    return countdown_aloud(x, n - 1) if n else x


# Operators.


@followed
def arithmetic(x, s):
    return +x - -x * 2 / 4, x // 2 % 3, x**2, s.m @ x, divmod(x, 2), pow(x, 2), abs(x), operator.abs(x)


@followed
def arithmetic_on_numbers(x, s):
    n, t = s.n, s.t
    return +n - -t * 2 / 4, n // 2 % 3, t**n, ~n << 2 >> 1 & 7 | 8 ^ n, divmod(n, 2), pow(n, 2, 3), round(t)


@followed
def bitwise(x, s):
    i = x.astype(np.int32)
    return ~i << 2 >> 1 & 7 | 8 ^ i


@followed
def augmented_assignment(x, s):
    i, square = x.astype(np.int64), s.m[:, :3] + 1
    x += 1
    x -= s.t
    x *= 2
    x /= 4
    x **= 2
    square @= s.m[:, 1:]
    i //= 2
    i %= 5
    i <<= 3
    i >>= 1
    i &= 13
    i |= 2
    i ^= 7
    s.w[1:] += x[1:]
    s.table["a"] += s.n
    s.t *= 2
    return i, square


@followed
def comparisons(x, s):
    return (x < 1, x <= 1, x == 1, x != 1, x > 1, x >= 1), 0 < s.n <= 2 != s.t, (1, s.n) < (1, 2)


@followed
def boolean_operators(x, s):
    return s.n and x + 1, s.n or None, not s.n, x if s.n % 2 else -x, bool(s.log), operator.truth(s.table)


@followed
def identity(x, s):
    y = z = x + 1
    if s.table.get("z") is not None or s.items is None:
        return None
    return y is z, y is x, y is not s.w, s.log is s.items, np.asarray(x) is x, s.w is s.w


@followed
def membership(x, s):
    return (
        (s.n in s.items, s.n not in s.pair, s.n in [1, 2], s.n in {0, 3}, s.n in range(2), "a" in "abc"),
        ("a" in s.table, "z" in s.table.keys(), s.n in s.members, s.n in s.frozen),  # noqa: SIM118
    )


@followed
def sequence_operators(x, s):
    items, pair = [x + 1], (1,)
    alias = items
    items += s.pair
    pair += (s.n,)
    return alias + s.items, pair * 2, 2 * [0], s.table | {"c": x * 2}, {1, 2} - {1}


@followed
def special_methods_of_operators(x, s):
    q = x * (Quantity(x) + Quantity(1))
    q -= 1
    one, other = Quantity(1), Quantity(s.n)
    return abs(-q), one == other, one != other, one > other, bool(other), s.items[one], round(one, 2)


@followed
def special_methods_of_containers(x, s):
    shelf = Shelf()
    shelf["a"], shelf["b"] = x + 1, x
    del shelf["b"]
    return len(shelf), bool(shelf), "a" in shelf, shelf["a"] * 2, list(shelf)


@agrees
def list_plus_array_in_place(x, s):
    items = [1.0, 2.0, 3.0, 4.0]
    items += x
    return items


# Displays, subscripts and strings.


@followed
def displays(x, s):
    key = "k"
    return (
        [[], [1, 2, 3], [x + 1, *s.items], (*s.pair, s.n), ...],
        [{}, {"a": x * 2, "b": 1}, {key: 1, **s.table}, {1, 2, 3}, {key}, {*[1, 2], 3}],
    )


@followed
def comprehensions(x, s):
    i = 7
    rows = [x * i + j for i in range(3) if i for j in s.pair]
    late = [lambda: i for i in range(2)]  # noqa: B023
    return rows, {key: x * v for key, v in s.table.items()}, {i % 2 for i in s.items}, late[0](), i


@followed
def named_expressions(x, s):
    return [y := x + 1, y * 2], [last := i for i in s.items], last


@followed
def unpacking(x, s):
    a, (b, c), [d, *rest, e] = x, s.pair, x
    a, b = b, a
    first, *_ = s.items
    return a, b * c, d, rest, e, first


@followed
def slices(x, s):
    items = [0, 1, 2, 3, 4]
    items[1:3] = [x + 1]
    items[::3] = "ab"
    del items[0], items[-1:]
    x[:2] = x[2:]
    part = slice(1, None)
    return items, s.items[::-1], s.pair[:1], "abc"[1:], x[part], x[slice(part.start)], s.m[np.s_[..., ::2]]


@followed
def changing_subscripts(x, s):
    return s.items[s.n % 3], s.m[s.n % 3] + x, x[s.n], s.table["ab"[s.n % 2]], [x, -x][s.n % 2]


@followed
def formatting(x, s):
    name = "é"
    return (
        f"{s.n} {s.t:.1f} {name!r} {name!s:>{s.n}} {name!a} {x.shape=}",
        ("%d-%s" % (s.n, name), "{} {k}".format(s.n, k=1), format(s.t, "g")),  # noqa: UP031, UP032
        (",".join(str(i) for i in s.items), f"a{s.n}b".upper().split("A"), repr(s.t), ascii(name)),
    )


@falls_back
def formatting_an_array(x, s):
    return f"{x.sum():.2f} {x + 1}"


@agrees
def formatting_an_attribute_of_a_class(x, s):
    Plain.latest = s.n
    return "{0.latest}".format(Plain)  # noqa: UP030, UP032


# Statements.


@followed
def branches(x, s):
    if s.n == 0:
        pass
    elif s.n == 1:
        x = x + 1
    else:
        x = x * 2
    return x


@falls_back
def branch_on_data(x, s):
    s.log.append("before")
    if x.sum() > 4:
        s.w += 1
        return x * 2
    s.log.append("after")
    return x - 1


@followed
def loops(x, s):
    for i in range(5):
        if i == 1:
            continue
        if i > s.n + 1:
            break
        x = x + i
    else:
        x = -x
    count = 3
    while count:
        count -= 1
        if count == s.n:
            break
    else:
        count = -1
    return x, count


@followed
def loops_over_containers(x, s):
    for row in s.m:
        row += x  # noqa: PLW2901
    growing = [1]
    for item in growing:
        if item < 3:
            growing.append(item + 1)  # noqa: PERF401
    kinds = growing, s.pair, s.table, s.ordered, s.members, s.frozen, s.queue, "ab", b"a", {1}, Countdown(2)
    return [list(each) for each in kinds]


@followed
def annotations_and_deletion(x, s):
    y: np.ndarray = x + 1
    z: int
    z = y * 2
    del y
    try:
        return y  # noqa: F821
    except UnboundLocalError:
        return z


@followed
def global_variables(x, s):
    global written  # noqa: PLW0603
    written = x * SCALE + s.n
    return written + globals()["SCALE"], globals()["written"]


@falls_back
def deleting_a_global(x, s):
    global written  # noqa: PLW0603
    written = x + 1
    del written
    return "written" in globals()


@followed
def nonlocal_variables(x, s):
    total = x

    def add(value):
        nonlocal total
        total = total + value

    add(1)
    add(s.t)
    return total


@falls_back
def deleting_a_cell(x, s):
    y = x + 1
    z = (lambda: y)()  # noqa: F821
    del y
    return z


@followed
def imports(x, s):
    import os.path
    from math import pi as half_turn

    import numpy.linalg as linear

    return x * half_turn, os.path.sep, linear.norm(x)


@agrees
def failing_imports(x, s):
    try:
        from math import absent
    except ImportError:
        absent = 1
    return x + absent


@falls_back
def class_statement(x, s):
    class Local:
        scale = 2

    return x * Local.scale


@falls_back
def reading_the_frame(x, s):
    y = x + 1
    return eval("y * 2"), sorted(locals()), y


@falls_back
def coroutines(x, s):
    async def numbers():
        yield x + 1

    async def first():
        async with contextlib.nullcontext():
            return [await anext(numbers())] + [y async for y in numbers()]

    try:
        first().send(None)
    except StopIteration as stop:
        return stop.value


@followed
def matching_values_and_sequences(x, s):
    match s.n, Mode.FAST, x.shape:
        case 0, _, []:
            return None
        case (0 | 1) as n, Mode.FAST, [size] if n:
            return x * size
        case 2, *_, (size, *rest):
            return x + size, rest
        case [None, *_]:
            return None
        case _:
            return -x


@followed
def matching_any_mapping(x, s):
    match s.table:
        case {}:
            return x + 1


@followed
def matching_keys(x, s):
    match {"a": x + 1, "b": s.n}:
        case {"z": _}:
            return None
        case {"a": y, **rest}:
            return y * 2, rest


@followed
def matching_classes(x, s):
    match Pair(x + 1), s.n:
        case Point(), _:
            return None
        case Pair(y, rest=[]), int(n):
            return y * n


# Exceptions.


@followed
def handlers(x, s):
    try:
        y = x * s.table["ab?"[s.n % 3]]
    except (IndexError, ValueError):
        y = None
    except KeyError:
        y = -x
    else:
        s.log.append("else")
    finally:
        s.log.append("finally")
    return y


@followed
def raising_and_catching(x, s):
    try:
        try:
            try:
                raise KeyError("a")
            except KeyError as error:
                raise ValueError from error
        except ValueError:
            s.log.append("again")
            raise
    except Exception as error:
        return x + 1, type(error)


@followed
def leaving_through_finally(x, s):
    for i in range(3):
        try:
            if i == 0:
                continue
            if i == s.n:
                break
            return x + i
        finally:
            s.log.append(i)
    return None


@followed
def assertions(x, s):
    assert x.ndim == 1, "a vector"
    try:
        assert s.n % 2
    except AssertionError:
        return x + 1
    return x


@agrees
def chained_exceptions(x, s):
    try:
        try:
            s.table["z"]
        except KeyError:
            s.log.append(sys.exc_info()[0])
            raise OwnError(x + 1) from None
    except OwnError as error:
        return error.args, error.__context__, error.__cause__, error.__suppress_context__


@falls_back
def exception_groups(x, s):
    try:
        raise ExceptionGroup("both", [KeyError(), ValueError()])
    except* KeyError:
        s.log.append(x + 1)
    except* ValueError:
        s.log.append(2)


@agrees
def raising_after_effects(x, s):
    s.log.append(x + 1)
    s.w += 1
    s.log.append(1 / (s.n - 2))
    s.w *= 2


@agrees
def failing_index_in_a_try(x, s):
    try:
        s.log.append(s.w[(x[:1] > 2) * 9])
    except IndexError:
        s.log.append("outside")


@agrees
def failing_index_before_a_raise(x, s):
    s.w[(x[:1] > 2) * 9]
    raise KeyError


@agrees
def errors_of_instructions(x, s):
    def unbound_cell():
        (lambda: late)()
        late = 1

    def unpack(items):
        _first, _second = items

    def unpack_rest(items):
        _first, _second, *_ = items

    def throw(error):
        raise error

    def enter(manager):
        with manager:
            pass

    for attempt in (
        *(unbound_cell, lambda: absent, lambda: unpack([1]), lambda: unpack(x), lambda: unpack_rest([1])),  # noqa: F821
        *(lambda: throw(1), lambda: throw(None), lambda: enter(1), lambda: s.absent, lambda: Plain.absent),
        *(lambda: s.items[3], lambda: dict(a=1, **s.table), lambda: Plain(**{1: 2}), lambda: Quantity(1) + 1),
        *(lambda: list(zip(s.items, s.pair, strict=True)), lambda: Layer(1), lambda: every_parameter(1)),
    ):
        try:
            attempt()
        except Exception as error:
            s.log.append(type(error))


@agrees
def going_on_after_other_code_has_raised(x, s):
    items, numbers = [x + 1], (x * i for i in range(3))
    holder, values, append = Plain(items), {"a": items}.values(), items.append
    next(numbers)
    try:
        next(s.stream)
    except StopIteration:
        append(x * 2)
    return holder, list(numbers), list(values), f"{len(items)}"


@followed
def with_statements(x, s):
    with Recorder(s.log) as first, contextlib.nullcontext(2) as second, Recorder(s.log):
        x = x * second + first
        s.table["z"]
    with contextlib.suppress(IndexError):
        x = x + s.items[5]
    return x


@followed
def generators_as_context_managers(x, s):
    y = x + 1
    with scope(s.log) as scale:
        return y * scale


@agrees
def raising_through_a_context_manager(x, s):
    with scope(s.log):
        return x * s.items[s.n]


@followed
def quiet_floating_point_errors(x, s):
    with np.errstate(all="ignore"):
        return np.isinf(x / 0), reciprocal(x)


@agrees
def reported_floating_point_errors(x, s):
    with np.errstate(divide="raise"):
        return 1 / x


# Functions and generators.


@followed
def calls(x, s):
    return (
        every_parameter(x, 2, d=1),
        every_parameter(x, c=3, b=s.t, e=0, d=1, a=5),
        every_parameter(*[x, 1], *s.items, **{"d": 1}, **{"z": s.n}),  # noqa: PIE804
        every_parameter(*(x, 1), d=2),
        operator.call(every_parameter, x, 1, d=0),
    )


@followed
def nested_functions(x, s):
    def twice(fn):
        return lambda *args, **kwargs: fn(fn(*args, **kwargs))

    @twice
    def step(y: np.ndarray, scale: float = s.t, *, shift: int | None = 1) -> np.ndarray:
        """It has every part that a function can have."""
        return y * scale + shift + x

    def power(n):
        return x * power(n - 1) if n else 1

    return step(x), power(3), power.__name__, callable(step), callable(x)


@followed
def generic_annotations(x, s):
    y = x + 1

    def both(z: typing.Optional[np.ndarray]) -> tuple[np.ndarray, ...]:  # noqa: UP045
        return z * 2, z

    return typing.cast(list[int], both(y))


@followed
def functions_that_outlive_the_call(x, s):
    y = x + 1

    def later(scale: int = 2, *, shift=y):
        return y * scale + shift

    result = getattr(s, "later", lambda: None)()
    s.later = later
    return result


@followed
def jit_within_jit(x, s):
    return frit.jit(lambda y: y * s.t)(x + 1) + JITTED(x)


@followed
def partial_functions(x, s):
    shifted = functools.partial(every_parameter, x, d=1)
    return shifted(2), TRIPLED(x), FORWARD(x), operator.itemgetter(1)(x), operator.attrgetter("w")(s) + 1


@followed
def generators(x, s):
    def inner():
        got = yield x + 1
        try:
            yield got * 2
        except KeyError:
            yield "caught"
        return x * 3

    def outer():
        s.log.append((yield from inner()))
        yield from s.pair

    running = outer()
    return next(running), running.send(x), running.throw(KeyError), list(running), next(running, None)


@followed
def closing_a_generator(x, s):
    def numbers():
        try:
            yield x + 1
        finally:
            s.log.append("closed")

    running = numbers()
    first = next(running)
    running.close()
    return first


@agrees
def dropping_a_generator(x, s):
    def numbers():
        s.log.append("started")
        try:
            yield 1
        finally:
            s.w[:] = s.n

    next(numbers())
    y = s.w + 1
    print("dropped")
    return y


@agrees
def result_of_a_generator(x, s):
    def numbers():
        yield 1
        return x * 2

    running = numbers()
    next(running)
    try:
        next(running)
    except StopIteration as stop:
        return stop.value + 1


@agrees
def stopping_inside_a_generator(x, s):
    return list(next(iter(s.log)) for _ in range(2))  # noqa: C400


@agrees
def generator_that_reuses_its_array(x, s):
    def steps():
        y = x * 0
        for _ in range(3):
            y += 1
            yield y

    return sum(steps())


@agrees
def iterator_that_ends_in_a_later_call(x, s):
    return x * next(Loader(s.stream), -1)


@agrees
def delegating_to_an_iterator_that_ends_in_a_later_call(x, s):
    def batches():
        yield from s.stream

    return x * next(batches(), -1)


@agrees
def property_that_fails_in_a_later_call(x, s):
    vars(PER_THREAD.value).clear()
    setattr(PER_THREAD.value, "scale" + "d" * (s.n // 3), 2)
    return x * getattr(PER_THREAD, "scale", 7)


@agrees
def deep_recursion_with_effects(x, s):
    return countdown_aloud(x, 300)


# Objects.


@followed
def inheritance(x, s):
    layer = Shifted.make(s.t)
    layer.shift = x
    return layer(LAYER(x)), super(Shifted, layer).forward(x), layer.squared


@followed
def attribute_hooks(x, s):
    hooked = Hooked(x)
    hooked.doubled = hooked.doubled
    return hooked.value, hooked.five, hooked.abc, hasattr(hooked, "absent"), getattr(hooked, "absent", 1)


@agrees
def special_methods_that_are_not_functions(x, s):
    unbound = Unbound()
    return x * unbound.scale + unbound.value


@followed
def attributes_by_name(x, s):
    made = object.__new__(Plain)
    object.__init__(made)
    setattr(made, "value", x + 1)  # noqa: B010
    vars(made)["more"] = made.shared
    s.__dict__["kept"] = made
    return made.more, sorted(vars(made)), s.kept.value * 2, made.__class__.__name__, type(s).__name__


@followed
def deleting_an_attribute(x, s):
    made = Plain(x + 1)
    y = made.value
    del made.value
    return y * 2, hasattr(made, "value")


@falls_back
def deleting_from_outside(x, s):
    s.spare = s.table["spare"] = x + 1
    del s.spare, s.table["spare"]


@followed
def records(x, s):
    pair, slotted, space = Pair(x + 1), Slotted(x), types.SimpleNamespace(a=x * 2)
    slotted.value = slotted.value * 3
    space.b = dataclasses.replace(pair, rest=[s.n])
    return (
        pair,
        slotted.value,
        space,
        [field.name for field in dataclasses.fields(pair)],
        Slotted(1) == Slotted(s.n),
    )


@followed
def named_tuples(x, s):
    point = Point(x + 1)._replace(y=s.n)
    first, second = point
    return point, first * second + point.x, point[1], len(point), Point._make(s.pair)


@agrees
def named_tuple_with_attributes(x, s):
    tagged = Tagged(x + 1)
    tagged.tag = x * 2
    return tagged


@agrees
def typed_dicts(x, s):
    return Options(scale=x + 1)


@followed
def enums(x, s):
    mode = Mode(s.n % 2 + 1)
    flags = Access.READ in Access.READ | Access.WRITE
    return x * mode.value, mode.name, mode is Mode.FAST, list(Mode), {mode: 1}, s.m.sum(Axis.ROWS), flags


@followed
def types_and_classes(x, s):
    return (
        (type(x), type(x[0]), type(s.t), isinstance(x, np.ndarray), isinstance(x.sum(), int | float)),
        (
            isinstance(s.items, (dict, collections.abc.Sequence)),
            isinstance(LAYER, Layer),
            issubclass(bool, str),
        ),
    )


@falls_back
def aliases_across_other_code(x, s):
    y, zeros = x + 1, np.zeros(4)
    s.y, s.zeros, tail = y, zeros, zeros[1:]
    print(y)
    s.y += 1
    tail += y[1:]
    return y * 2


@agrees
def one_tuple_in_two_places(x, s):
    s.first = s.second = x + 1, 2
    print(end="")
    return s.first is s.second


# Methods of containers.


@followed
def list_methods(x, s):
    items = s.items.copy()
    items.append(x + 1)
    items.extend(i for i in s.pair)
    items.insert(0, items.pop())
    items[1] = s.n
    items.reverse()
    emptied = [1]
    emptied.clear()
    return items, emptied, len(items), s.items.index(2), s.items.count(2), s.pair.index(5), s.pair.count(1)


@followed
def changing_an_outside_list(x, s):
    s.log.append(x + 1)
    s.log.extend([s.n])
    s.items[0] = s.items[0] + 1
    return s.log[-2] * 2, len(s.log), s.items[0]


@falls_back
def shrinking_an_outside_list(x, s):
    s.log.append(x + 1)
    return s.log.pop() * 2


@followed
def dict_methods(x, s):
    table = dict(s.table, c=x + 1)
    table.update([("d", 4)], e=5)
    table.setdefault("f", table.pop("a"))
    del table["b"]
    emptied = table.copy()
    emptied.clear()
    views = list(table.keys()), list(table.values()), list(table.items()), len(table.items())
    return table.popitem(), table.get("z", 0), len(table), emptied, views, dict.fromkeys("ab", s.n)


@followed
def dict_from_an_iterator(x, s):
    return dict(zip("ab", (x + 1, x * 2), strict=True)), dict((k, k) for k in s.pair), Point(x + 1)._asdict()  # noqa: C402


@followed
def changing_an_outside_dict(x, s):
    s.table["c"] = x + 1
    s.table.update(d=s.n)
    s.groups["k"].append(s.table.setdefault("e", 1))
    return s.table["c"] * 2, list(s.table), len(s.table)


@followed
def other_mappings(x, s):
    ordered, groups = collections.OrderedDict(s.ordered), collections.defaultdict(list)
    ordered["c"] = x + 1
    groups["k"].append(x * 2)
    return ordered, list(ordered.keys()), list(ordered.values()), list(s.ordered.items()), groups.copy()


@followed
def set_methods(x, s):
    members = set(s.items)
    members.add(4)
    members.discard(1)
    members.remove(2)
    members.update([5])
    algebra = members.union([6]), members.intersection({3}), members.difference({3}), frozenset([1])
    return members, len(members), {7}.pop(), algebra, len(s.members), len(s.frozen), len(s.queue), s.queue[0]


@agrees
def updating_a_set_from_two_lists(x, s):
    members = set()
    members.update([0], s.items)
    return members


@agrees
def growing_a_dict_in_a_loop(x, s):
    table = {"a": 1}
    for _ in table:
        table["b"] = 2


@agrees
def growing_a_set_in_a_loop(x, s):
    members = {1}
    for member in members:
        members.add(member + 1)


@agrees
def shrinking_a_reversed_list(x, s):
    items = [1, 2, 3]
    for item in reversed(items):
        s.log.append(item)
        items.clear()


# Built-in functions and the standard library.


@followed
def iterator_functions(x, s):
    return (
        list(zip(s.items, x, strict=False)),
        tuple(enumerate(reversed(s.items), 1)),
        list(map(operator.mul, [x, x], s.pair)),
        [*filter(None, [0, s.n]), *filter(lambda i: i > 1, s.items)],
        next(iter(reversed(x))),
        list(np.ndindex(2, 1)),
    )


@followed
def functions_of_itertools(x, s):
    return [
        list(each)
        for each in (
            itertools.chain([x + 1], s.pair),
            itertools.chain.from_iterable([s.items, [x * 2]]),
            itertools.islice(itertools.cycle(s.pair), 3),
            itertools.pairwise(s.items),
            itertools.zip_longest(s.items, s.pair, fillvalue=s.n),
            itertools.takewhile(lambda i: i < 3, itertools.count(1)),
            itertools.accumulate(itertools.repeat(x, 2)),
            itertools.accumulate(s.pair, operator.mul, initial=x + 1),
            itertools.product(s.pair, repeat=2),
            itertools.permutations(s.pair),
            itertools.combinations(s.items, 2),
        )
    ]


@agrees
def accumulating_with_none(x, s):
    return list(itertools.accumulate(s.pair, None)), list(itertools.accumulate(s.pair, initial=NOTHING))


@agrees
def mapping_on_after_an_error(x, s):
    numbers = map(int, ["1", "a", "3"])
    for _ in range(3):
        with contextlib.suppress(ValueError):
            s.log.append(next(numbers, None))


@followed
def reductions(x, s):
    return (
        (sum(x * i for i in s.items), sum([s.t, 0.5], start=1), math.prod([x, x]), math.prod(x.shape)),
        (functools.reduce(operator.sub, s.items, x), any(i > s.n for i in s.items), all(s.items)),
        (min(s.n, 2), max(s.items), max(s.table, key=s.table.get), min([], default=1)),
        sorted(s.items, key=lambda i: i % 3, reverse=True),
    )


@falls_back
def ordering_by_data(x, s):
    return sorted(range(4), key=lambda i: x[i]), max(x), x.tolist(), float(x[0])


@followed
def conversions(x, s):
    n = s.n
    return int(s.t), float(n), complex(n, 1), str(n), chr(97 + n), ord("a"), bin(n), hex(n), oct(n), range(n)


@followed
def functions_of_math(x, s):
    return x * math.sqrt(s.t), math.floor(s.t), math.gcd(s.n, 6), math.fsum(iter(s.items)), cmath.sqrt(-s.t)


@followed
def copying_arrays(x, s):
    shallow, deep = copy.copy(x), copy.deepcopy(x)
    shallow += 1
    deep += 2
    return shallow, deep


@falls_back
def printing(x, s):
    print("before", x + 1)
    x *= 2
    print("after", x, s.n)


@followed
def gradients(x, s):
    def loss(w):
        return (w * frit.stop_gradient(w) * s.t).sum()

    _, pull_back = frit.vjp(np.square, x)
    found = frit.grad(loss)(x), *frit.value_and_grad(loss)(x), SQUARE_GRADIENT(x), *pull_back(s.w)
    return [np.asarray(each) + 0 for each in found]


@pytest.mark.parametrize(("fn", "expectation"), CASES)
def test_a_jitted_function_does_what_the_plain_one_does(fn, expectation, capsys):
    jitted = frit.jit(fn)
    for got, want in zip(history(jitted, capsys), history(fn, capsys), strict=True):
        assert got["result"][0] is want["result"][0], (got["result"], want["result"])
        assert_alike(got, want, roundings=4)
        assert expectation is None or not issubclass(want["result"][0], Exception), "the case itself raises"
    if expectation is not None:
        notes = jitted.explain(array_for(0), State()).notes
        assert bool(notes) == (expectation == "falls back"), notes


def test_exceptions_chain_as_usual_while_the_caller_handles_one():
    def fails(x):
        try:
            {}["absent"]
        except KeyError:
            x.reshape(7)

    try:
        raise OSError
    except OSError:
        with pytest.raises(ValueError) as raised:
            frit.jit(fails)(np.ones(2))
    assert type(raised.value.__context__) is KeyError
    assert type(raised.value.__context__.__context__) is OSError


def test_a_bare_raise_finds_the_exception_that_the_caller_is_handling():
    def again(x):
        raise  # noqa: PLE0704

    try:
        raise KeyError
    except KeyError:
        with pytest.raises(KeyError):
            frit.jit(again)(np.ones(2))
    with pytest.raises(RuntimeError, match="No active exception"):
        frit.jit(again)(np.ones(2))
