"""Indexing with arrays and masks, and random index expressions and writes, against NumPy."""

import numpy as np
import pytest

import frit
from checks import LAYOUTS, sample
from comparing import assert_alike, assert_left_to_numpy, assert_refused, compare, interpreted

X = sample((5, 4))
LABELS = np.array([3, 0, -1, 2, 2])


def random_slice(rng, extent):
    start, stop = (
        int(rng.integers(-extent - 1, extent + 2)) if rng.random() < 0.4 else None for _ in range(2)
    )
    return slice(start, stop, int(rng.choice([1, 1, 1, 2, 3, -1, -2])))


def random_key(rng, shape, *, arrays=True):
    """A key that is mostly valid for the shape."""
    common = tuple(rng.integers(0 if rng.random() < 0.05 else 1, 4, rng.integers(3)))
    kinds = [
        "slice",
        "slice",
        "int",
        "new",
        "ellipsis",
        *(["array", "array", "list", "mask", "bool"] * arrays),
    ]
    items, axis = [], 0
    while rng.random() < 0.85:
        kind = rng.choice(kinds)
        if kind in ("new", "bool"):
            items.append(None if kind == "new" else bool(rng.random() < 0.8))
        elif kind == "ellipsis":
            kinds.remove("ellipsis")
            items.append(...)
            axis = int(rng.integers(axis, len(shape) + 1))
        elif axis < len(shape):
            extent, count = shape[axis], int(rng.integers(1, 3)) if kind == "mask" else 1
            if kind == "slice" or not extent:
                items.append(random_slice(rng, extent))
            elif kind == "mask":
                items.append(rng.random(shape[axis : axis + count]) < 0.6)
            else:
                own = () if kind == "int" else [n if rng.random() < 0.8 else 1 for n in common]
                places = np.asarray(rng.integers(-extent, extent, own), rng.choice([np.int8, np.int64]))
                items.append(places if kind == "array" else places.tolist())
            axis = min(axis + count, len(shape))
    if "ellipsis" not in kinds:
        items += [random_slice(rng, extent) for extent in shape[axis:]]
    return tuple(items)


def random_array(rng):
    shape = tuple(rng.integers(1, 6, rng.integers(1, 5)))
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def is_valid(x, key):
    try:
        x[key]
    except IndexError:
        return False
    return True


def is_integer_array(item):
    return isinstance(item, np.ndarray) and item.dtype != bool


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize(("mode", "seeds"), [(interpreted, range(600)), (frit.jit, range(600, 640))])
def test_random_reads(mode, seeds):
    for seed in seeds:
        rng = np.random.default_rng(seed)
        x = random_array(rng)
        key = random_key(rng, x.shape)
        traced = {i: item for i, item in enumerate(key) if is_integer_array(item) and rng.random() < 0.6}

        def read(x, traced, key=key):
            return x[tuple(traced.get(i, item) for i, item in enumerate(key))]

        if not is_valid(x, key):
            with pytest.raises(IndexError):
                mode(read)(x, traced)
            continue
        assert_alike(mode(read)(x, traced), x[key])
        if mode is frit.jit:
            assert_alike(frit.asarray(x)[key], x[key])


def random_view(rng, shape):
    kind = rng.integers(6)
    if kind == 0:
        order = rng.permutation(len(shape)).tolist()
        return lambda x: x.transpose(order)
    if kind == 1:
        return lambda x: x.reshape(-1, shape[-1]) if len(shape) > 2 and x.size else x.ravel()
    if kind == 2:
        return lambda x: x.reshape(-1)
    key = random_key(rng, shape, arrays=False)
    return lambda x: x[key if ... in key else (*key, ...)]


def traced_like(x, key):
    """The key, with its arrays of integers made to depend on `x`."""
    zero = (x > np.inf).sum()
    return tuple(np.asarray(item + zero) if is_integer_array(item) else item for item in key)


def random_program(rng, x):
    """Statements on a growing list of arrays, which starts with `x`."""
    arrays, statements = [x], []
    while len(statements) < 8:
        i, j = rng.integers(len(arrays), size=2)
        key = random_key(rng, arrays[i].shape, arrays=rng.random() < 0.5)
        if not is_valid(arrays[i], key):
            continue
        view, shape = random_view(rng, arrays[i].shape), np.shape(arrays[i][key])
        fresh = rng.integers(99, size=shape[rng.integers(len(shape) + 1) :])

        def take_view(a, i=i, view=view):
            a.append(view(a[i]))

        def assign(a, i=i, j=j, key=key, fresh=fresh):
            a[i][key] = fresh + a[j].max(initial=0) % 7

        def reverse(a, i=i, key=key):
            a[i][key] = np.flip(a[i][key] + 0)

        def add(a, i=i, key=key):
            a[i][key] += 100

        def scatter(a, i=i, key=key, fresh=fresh):
            a[i][traced_like(a[0], key)] = fresh

        def add_at(a, i=i, key=key):
            np.add.at(a[i], traced_like(a[0], key), 7)

        def running(a, i=i):
            a[i][...] = a[i].cumsum(-1).reshape(a[i].shape) % 64

        def masked(a, i=i):
            a[i][a[i] % 3 == 0] = -a[i][a[i] % 3 == 0] - 1

        choices = [take_view, take_view, assign, assign, reverse, add, masked, scatter, add_at, running]
        statements.append(choices[rng.integers(len(choices))])
        statements[-1](arrays)
    return statements


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize(("mode", "seeds"), [(interpreted, range(300)), (frit.jit, range(300, 316))])
def test_random_writes(mode, seeds):
    layouts = [layout for name, layout in LAYOUTS.items() if name != "broadcast"]
    for seed in seeds:
        rng = np.random.default_rng(seed)
        x, layout, is_local = random_array(rng), layouts[seed % len(layouts)], seed % 3 == 0
        statements = random_program(rng, x.copy() if is_local else layout(x.copy()))

        def program(argument, statements=statements, x=x, is_local=is_local):
            arrays = [np.array(x) if is_local else argument]
            for statement in statements:
                statement(arrays)
            return arrays

        ours, theirs = layout(x.copy()), layout(x.copy())
        assert_alike(mode(program)(ours), program(theirs))
        assert_alike(ours, theirs)


def test_random_eager_writes():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        want = random_array(rng)
        if is_valid(want, key := random_key(rng, want.shape)):
            got, value = frit.asarray(want, copy=True), rng.random(np.shape(want[key]))
            got[key], want[key] = frit.asarray(value), value
            for x in (got, want):
                np.maximum.at(x, key, np.float32(0.5))
            assert_alike(got, want)


def test_one_element_in_each_row():
    def fn(x, labels):
        rows = np.arange(len(x))
        picked = x[rows, labels], x.T[labels, rows], x[rows[:, None], labels[:, None] - [0, 1]]
        x[rows, labels] -= 1
        x[[4, 1], labels[:2]] = [7, 8]
        return picked

    compare(fn, X, LABELS, mode=frit.jit)


def test_a_traced_scalar_gives_a_view():
    def fn(x):
        row = x[x[:, 0].argmax()]
        row += 1
        x[1, x[1].argmin()] = 9
        return row, x[np.argmin(x[:, 1]), 2]

    compare(fn, X, mode=frit.jit)


@pytest.mark.parametrize("mode", [frit.jit, lambda f: f])
def test_gradient_of_a_gather(mode):
    def loss(x):
        return x[np.arange(5), LABELS].sum() + x[[0, 0], [1, 1]].sum() + x[LABELS[:2]].sum()

    want = np.zeros_like(X)
    want[np.arange(5), LABELS] += 1
    want[0, 1] += 2
    want[LABELS[:2]] += 1
    assert_alike(mode(frit.grad(loss))(X), want)


@pytest.mark.parametrize(
    "fn",
    [
        lambda x, i: x[i],
        lambda x, i: x[0, i],
        lambda x, i: x[i * 0, i],
        lambda x, i: x.__setitem__(i[1], 0),
        lambda x, i: x.__setitem__(i, 0),
        lambda x, i: np.add.at(x, (0, i), 1),
    ],
)
def test_an_index_out_of_range_raises_and_writes_nothing(fn):
    x = X.copy()
    assert_refused(IndexError, None, fn, x, np.array([0, 5]))
    assert_alike(x, X)


def overwritten(x, i):
    y = x.copy()
    y[i] = 1
    return y[:0]


@pytest.mark.parametrize(
    "fn",
    [
        lambda x, i: x[i][:1],
        lambda x, i: x[0, i][0] + x[i % 2].max(),
        lambda x, i: (x[i], x + 1)[1],
        lambda x, i: x[i].shape[0] * x,
        lambda x, i: x[i][np.array([0, 0])],
        lambda x, i: x[np.abs(i)][:0],
        lambda x, i: np.where(True, x[:2], x[i]),
        lambda x, i: x[i, :1].argmax(1),
        lambda x, i: np.concatenate([x, x[i]])[:2],
        lambda x, i: (np.zeros(9)[i], x[i][0]),
        lambda x, i: np.add(x, x[i][0, 0], out=x),
        overwritten,
    ],
)
def test_an_index_is_checked_even_if_its_element_is_not_used(fn):
    compare(fn, X, np.array([0, -1]))
    x = X.copy()
    assert_refused(IndexError, None, fn, x, np.array([0, 5]))
    assert_alike(x, X)


def test_a_gather_that_is_computed_whole_needs_no_other_check():
    report = frit.jit(lambda x, i: np.exp(x[i]).T[::-1]).explain(X, np.array([0, 1]))
    assert str(report).count("checked(") == 1


def test_a_captured_mask_or_index_may_change():
    mask, places = X[:, 0] > 0, np.array([0, 1])

    def fn(x):
        x[places] = 0
        return x[mask], x[:, places]

    jitted = frit.jit(fn)
    for _ in range(2):
        compare(fn, X, mode=lambda _: jitted)
        mask[:], places[:] = ~mask, [3, 2]


def piecewise(x):
    y = np.empty_like(x)
    y[x > 0] = np.log(x[x > 0]) * 2
    y[~(x > 0)] = np.clip(x[~(x > 0)], -1, None) ** 2
    return y


def masked_rows(x):
    rows, columns = x[:, 0] > 0, x.mean(0) < x.mean()
    x[rows] /= np.abs(x[rows]).sum(1, keepdims=True)
    x[:, columns] += np.arange(5)[:, None]
    x[rows, 1] = x[rows, 2]
    x[~rows] = [1, 2, 3, 4]
    x[np.abs(x) > 3] = np.where(x[np.abs(x) > 3] > 0, 0.5, x.min())


def masked_reductions(x):
    chosen, rows = x[x > -0.5], x[x[:, 0] > 0]
    totals = chosen.sum(), np.prod(chosen), chosen.mean(), np.std(chosen, ddof=1), (chosen > 0).sum()
    tests = (chosen > 1).any(), np.all(chosen > -0.5), chosen.astype(np.int8).max(), np.min(chosen)
    others = (
        np.count_nonzero(chosen > 1),
        np.linalg.norm(rows, axis=1).sum(),
        (x[x > X[0]] * x[x > X[0]]).sum(),
    )
    return (
        totals,
        tests,
        others,
        rows.mean(0),
        rows.var(axis=0, keepdims=True),
        rows.max(1).min(),
        x[x > 9].mean(),
    )


@pytest.mark.parametrize("fn", [piecewise, masked_rows, masked_reductions])
def test_traced_masks(fn):
    compare(fn, X, mode=frit.jit, roundings=8)


def test_a_masked_update_is_one_kernel_with_a_clean_gradient():
    assert len(frit.jit(piecewise).explain(X).kernels) == 1
    gradient = frit.jit(frit.grad(lambda x, w: (w * np.log(x[x > 0])).sum(), (0, 1)))
    assert_alike(gradient(np.array([1.0, 0.0, -1.0]), np.array(2.0)), (np.array([2.0, 0, 0]), np.array(0.0)))


@pytest.mark.parametrize(
    ("kind", "pattern", "fn"),
    [
        (ValueError, "selects nothing", lambda x: x[x > 9].max()),
        (IndexError, "does not fit", lambda x: x[x[0] > 0]),
        (IndexError, "integers or bools", lambda x: x[x]),
        (IndexError, "index 7", lambda x: x[[0, 7]]),
    ],
)
def test_mistakes(kind, pattern, fn):
    assert_refused(kind, pattern, fn, X.copy())


@pytest.mark.parametrize(
    ("pattern", "fn"),
    [
        ("len needs the elements", lambda x: len(x[x > 0])),
        ("depends on the data", lambda x: x[x > 0].size),
        ("argmax", lambda x: np.argmax(x[x > 0])),
        ("different masks", lambda x: x[x > 0] + x[x < 0]),
        (r"shape \(20,\)", lambda x: x.__setitem__(x > 0, x.ravel())),
        ("depends on the data", lambda x: x.__setitem__(0, x[x > 0])),
        ("beside another array", lambda x: x[x[:, 0] > 0, [0]]),
    ],
)
def test_what_frit_lacks_is_left_to_numpy(pattern, fn):
    assert_left_to_numpy(pattern, fn, X.copy())
