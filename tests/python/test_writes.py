"""Writes under `jit`: through views, into arguments, and where arrays overlap."""

import operator

import numpy as np
import pytest

import frit
from checks import sample
from comparing import assert_alike, assert_left_to_numpy, assert_refused, compare, count_recordings

X = sample((4, 4))


def add_reversed(x):
    x += x[::-1]
    return x


def add_transposed(x):
    x += x.T
    return x


@pytest.mark.parametrize(
    ("fn", "x", "want"),
    [(add_reversed, [1, 2, 3, 4], [5, 5, 5, 5]), (add_transposed, [[1, 2], [3, 4]], [[2, 5], [5, 8]])],
)
def test_f2_a_buffer_is_not_overwritten_while_it_is_read(fn, x, want):
    x, want = np.float32(x), np.float32(want)
    assert_alike(frit.jit(lambda x: fn(x + 0))(x), want)
    assert frit.jit(fn)(x) is x
    assert_alike(x, want)


def stencil(u):
    u[1:-1, 1:-1] = (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) / 4
    u[0] = u[1]


def through_outs(x):
    y = np.empty_like(x)
    np.multiply(x, 2, out=y)
    np.sqrt(y, y, where=y > 0)
    np.clip(x, -1, 1, out=x)
    np.max(y, 0, out=x[0])
    np.copyto(x[1], 0.1, where=y[1] < 0)
    np.copyto(x[2:], y[:1])
    np.fill_diagonal(y, np.nan)
    np.fill_diagonal(x[1:], y[0, 1:])
    np.nan_to_num(y, copy=False, nan=3)
    x[3, ::2].fill(y[0, 1])
    return y


def views_follow(x):
    y = x * 2
    row, (left, right), before = y[0], np.hsplit(y, 2), y.copy()
    y += 1
    left[1:] = right[:-1]
    for each in y:
        each[-1] = each[0]
    element = y[0, 0]
    element += 1
    return row, left, before, element, y


def casts(x):
    y = np.zeros(4, np.int8)
    y[0], y[1], y[2:] = 2.9, x[0, 0] * 9, x[None, 1, :2] * 9
    x[0] = [True, 2, y[0], 0.1]
    return y


def reshapes_without_aliases_in_use(x):
    flat = (x.T * 2).reshape(-1)
    flat[::3] = 0
    dense = (x.T * 2).copy()
    dense.ravel()[::5] = 1
    x.T.ravel()[0] = 9
    return flat, dense


@pytest.mark.parametrize("fn", [stencil, through_outs, views_follow, casts, reshapes_without_aliases_in_use])
def test_writes_act_as_in_numpy(fn):
    compare(fn, X, mode=frit.jit)


def test_arguments_of_every_kind_are_written():
    def fn(tree):
        for x in tree.values():
            x[...] *= 2
        tree["array"] += 1

    tree = {"array": frit.asarray(X.copy()), "swapped": X.astype(">f4"), "scalar": np.array(1.5)}
    frit.jit(fn)(tree)
    assert_alike(
        [tree["array"], tree["swapped"].astype("f4"), tree["scalar"]], [X * 2 + 1, X * 2, np.array(3.0)]
    )


def test_only_the_written_part_is_computed():
    def fn(x):
        x[2, 1:] += 1

    (kernel,) = frit.jit(fn).explain(X).kernels
    assert kernel.bytes_read == kernel.bytes_written == 3 * X.itemsize


def momentum_step(w, velocity, gradient):
    velocity *= 0.9
    velocity += gradient
    w -= 0.1 * velocity


def relax(new, u):
    new[1:-1, 1:-1] = (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) / 4


@pytest.mark.parametrize(("fn", "count", "written"), [(momentum_step, 3, 2 * 64 * 67), (relax, 2, 62 * 65)])
def test_updates_run_in_place(fn, count, written):
    arrays = [sample((64, 67)) + i for i in range(count)]
    report = frit.jit(fn).explain(*arrays)
    assert (len(report.kernels), report.temporary_bytes) == (1, 0)
    assert report.kernels[0].bytes_written == written * X.itemsize
    compare(fn, *arrays, mode=frit.jit)


@pytest.mark.cpu_only
def test_an_update_allocates_nothing():
    step, arrays = frit.jit(momentum_step), [np.ones(1 << 16) for _ in range(3)]
    frit.clear_caches()
    step(*arrays)
    assert frit.cache_info().pooled_bytes == 0
    assert_alike(arrays[1], np.full(1 << 16, 0.9 + 1))


def test_one_function_takes_arrays_that_can_and_cannot_be_updated_in_place():
    step = frit.jit(momentum_step)
    for is_aligned in (True, False, True):
        memory = np.zeros(3 * X.nbytes + 1, np.uint8)[1 - is_aligned :][: 3 * X.nbytes].view(X.dtype)
        memory[:] = np.arange(memory.size)
        for layout in (lambda x: x.reshape(3, -1), lambda x: x.reshape(-1, 3).T):  # Apart, and interleaved.
            want = memory.copy()
            step(*layout(memory))
            momentum_step(*layout(want))
            assert_alike(memory, want)


def test_a_call_that_fails_a_check_of_its_data_writes_nothing():
    x = X.copy()
    assert_refused(ValueError, "selects nothing", lambda x: x.__iadd__(1)[x > 99].max(), x)
    assert_alike(x, X)


def test_a_recurrence_over_rows_does_not_copy_the_array_for_each():
    def fn(x):
        for i in range(1, len(x)):
            x[i] += 0.5 * x[i - 1]

    x = sample((40, 8))
    assert sum(kernel.bytes_written for kernel in frit.jit(fn).explain(x).kernels) <= 3 * x.nbytes
    compare(fn, x)


def test_each_step_of_a_stencil_is_one_kernel():
    def fn(u):
        for _ in range(3):
            u[1:-1, 1:-1] += u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]

    assert len(frit.jit(fn).explain(np.zeros((512, 512))).kernels) <= 3


def test_c1_overlap_is_checked_at_every_call():
    def fn(x, y):
        x *= 2
        return x + y

    jitted = frit.jit(fn)
    for start in (4, 2, 0, 4, 1):
        ours, theirs = np.arange(8.0), np.arange(8.0)
        assert_alike(jitted(ours[:4], ours[start : start + 4]), fn(theirs[:4], theirs[start : start + 4]))
        assert_alike(ours, theirs)


def test_a_window_of_an_overlapping_argument_sees_the_write():
    def fn(a, b):
        windows, line = np.lib.stride_tricks.sliding_window_view(b, 2, 0), np.diagonal(b)
        a += 1
        return windows.sum(2), line * 1

    ours, theirs = X.copy(), X.copy()
    assert_alike(frit.jit(fn)(ours, ours), fn(theirs, theirs))


def test_the_columns_of_a_matrix_are_updated_by_one_program():
    def decay(columns):
        for column in columns:
            column *= 0.5  # noqa: PLW2901

    matrix = np.ones((16, 300))
    jitted = frit.jit(decay)
    for _ in range(2):
        jitted(list(matrix.T))
    assert_alike(matrix, np.full((16, 300), 0.25))
    assert count_recordings(jitted) == 1


def test_overlap_that_changes_nothing_is_accepted():
    def fn(out, x):
        out[...] = x * 2 + out

    got, want = X.copy(), X.copy()
    for f, x in ((frit.jit(fn), got), (fn, want)):
        f(x, x)
        f(x[1:], x[:-1])
    assert_alike(got, want)


def test_a_captured_array_that_overlaps_an_argument_sees_the_write():
    table = X.copy()
    assert_alike(frit.jit(lambda x: x.__iadd__(1) + table)(table[::-1]), (X + 1)[::-1] + (X + 1))


def test_a_read_only_argument_is_refused_before_any_write():
    fn = frit.jit(lambda x, y: (x.fill(0), y.fill(0)))
    x, y = X.copy(), X.copy()
    y.flags.writeable = False
    assert_refused(ValueError, "'y', which is read-only", fn, x, y)
    assert_alike(x, X)


def test_gradient_through_assignments():
    def loss(x):
        y = np.zeros(5, x.dtype)
        y[1:] = x
        y[::2] *= 3
        return y.sum()

    assert_alike(frit.jit(frit.grad(loss))(X[0]), np.float32([1, 3, 1, 3]))
    assert_refused(
        frit.UnsupportedError,
        "under grad",
        frit.jit(lambda x: add_reversed(x).sum()),
        X.copy(),
        mode=frit.grad,
    )


def write_under_a_reshape(x):
    y = np.cumsum(x.T, 1)
    flat = y.reshape(-1)
    y[0] = 0
    return flat


@pytest.mark.parametrize(
    ("kind", "pattern", "fn"),
    [
        (ValueError, "read-only", lambda x: np.broadcast_to(x, (2, 4, 4)).fill(0)),
        (ValueError, r"\(4, 4\) to \(4,\)", lambda x: x.__setitem__(0, x)),
        (TypeError, "scalar", lambda x: operator.setitem(x.sum(), ..., 0)),
        (TypeError, "float32 result in int64", lambda x: np.copyto(x.astype(int), x)),
    ],
)
def test_mistakes(kind, pattern, fn):
    assert_refused(kind, pattern, fn, X.copy())


@pytest.mark.parametrize(
    ("pattern", "fn"),
    [
        (r"\.copy\(\)", write_under_a_reshape),
    ],
)
def test_what_frit_lacks_is_left_to_numpy(pattern, fn):
    assert_left_to_numpy(pattern, fn, X.copy())


@pytest.mark.needs_gpu
def test_arrays_on_a_gpu_are_written_in_place_or_through_a_buffer():
    def program(x, ids, jit):
        jit(momentum_step)(x[0], x[1], x[2])
        jit(lambda out, y: np.add(y, 1, out=out))(x[1:], x[:-1])
        jit(lambda ids: np.add.at(x, ids, 1))(ids)
        np.maximum.at(x, ([0, 0, 3], [1, 1, 2]), np.float32(2))
        x[ids] = x[:2].cumsum(1)
        return x

    got = program(frit.asarray(X, device="cuda"), frit.asarray([1, 1], device="cuda"), frit.jit)
    assert_alike(np.asarray(got.to_device("cpu")), program(X.copy(), np.array([1, 1]), lambda fn: fn))
