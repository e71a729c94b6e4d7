"""Writing some rows of an argument costs those rows, and happens wholly or not at all."""

import numpy as np
import pytest

import frit
from checks import F16, F32, LAYOUTS, LEVELS, check
from test_convolution import whole

ROWS, WIDTH = 2000, 24


def descend(table, ids, g):
    table[ids] -= g


def accumulate(table, ids, g):
    np.add.at(table, ids, g)


def write_twice(table, ids, g):
    table[ids] = g
    table[ids[::-1] // 2] += g


def write_through_views(table, ids, g):
    table.T[:, ids] = g.T


def write_and_read(table, ids, g):
    table[ids] = g
    return (table * g[0]).sum(1)


def write_and_multiply(table, ids, g):
    table[ids] = g
    return (g @ table.T) @ table


def write_and_gather(table, ids, g):
    table[ids] = g
    return table[ids // 2] + table[ids]


def read_and_write(table, ids, g):
    total = table.sum(0)
    table[ids] = g + total
    return total


def move_rows(table, ids, g):
    table[ids] = table[ids[::-1]] + g


def read_the_old_contents_later(table, ids, g):
    old = table.copy()
    table[ids] = g
    return (old * table.sum(0)).sum(1)


def return_the_old_contents(table, ids, g):
    old = table.copy()
    table[ids] += g
    return old


def read_between_writes(table, ids, g):
    table[ids] = g
    between = table.copy()
    table[ids] += 1
    return (between * table.sum(0)).sum(1)


CHEAP = [
    *(descend, accumulate, write_twice, write_through_views, write_and_read, write_and_multiply),
    *(write_and_gather, read_and_write, move_rows),
]
ALL = [*CHEAP, read_the_old_contents_later, return_the_old_contents, read_between_writes]
IDS = np.array([7, ROWS - 1, 0, 7, -3, 8, ROWS - 3])


def operands(ids=IDS, dtype=F32):
    return whole((ROWS, WIDTH), dtype), ids, whole((len(ids), WIDTH), dtype, 1)


def check_as_numpy(function, table, *rest, fusion="full"):
    theirs = table.copy()
    got, want = frit.jit(function, fusion=fusion)(table, *rest), function(theirs, *rest)
    np.testing.assert_array_equal(got, want, strict=True)
    check(table, theirs)


def check_cost(function, table, *rest):
    report = frit.jit(function).explain(table, *rest)
    assert sum(kernel.bytes_written for kernel in report.kernels) < table.nbytes / 3, str(report)
    assert report.temporary_bytes < table.nbytes / 3


@pytest.mark.parametrize("fusion", LEVELS)
@pytest.mark.parametrize("function", ALL)
def test_repeated_indices_act_as_in_numpy(function, fusion):
    check_as_numpy(function, *operands(), fusion=fusion)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("function", CHEAP)
def test_only_the_rows_are_written(function, count):
    check_cost(function, *operands(IDS[:count]))
    check_as_numpy(function, *operands(IDS[:count]))


@pytest.mark.parametrize("layout", ["transposed", "padded_rows", "strided", "reversed"])
def test_a_table_may_lie_in_any_order(layout):
    table, *rest = operands(dtype=F16)
    check_cost(descend, LAYOUTS[layout](table), *rest)
    check_as_numpy(descend, LAYOUTS[layout](table), *rest)


def test_no_indices_write_nothing():
    check_as_numpy(write_twice, *operands(IDS[:0]))


@pytest.mark.cpu_only
def test_the_values_may_be_a_view_of_the_table():
    table, ids, _ = operands()
    want = table.copy()
    descend(want, ids, want[5:12])
    frit.jit(descend)(table, ids, table[5:12])
    check(table, want)


def test_the_indices_may_come_from_the_table():
    def follow(links):
        links[links[:4]] = links[4:8]

    check_as_numpy(follow, np.random.default_rng(0).integers(0, 6, ROWS))


def decode(keys, values, place, q, k, v):
    keys[:, place], values[:, place] = k, v
    return np.sign(q @ keys.mT) @ values


@pytest.mark.parametrize(
    "place", [np.array(5), np.array([5]), np.array([5, 6, 7])], ids=["scalar", "one", "three"]
)
def test_a_step_of_decoding_writes_its_rows_of_both_caches(place):
    ours = [whole((4, 600, 32), seed=seed) for seed in range(2)]
    theirs = [cache.copy() for cache in ours]
    step = frit.jit(decode)
    for shift in range(3):
        k, v = (whole((4, *place.shape, 32), seed=seed + shift) for seed in (2, 5))
        rest = np.asarray(place + shift), whole((4, 1, 32), seed=shift), k, v
        np.testing.assert_array_equal(step(*ours, *rest), decode(*theirs, *rest), strict=True)
    check(ours, theirs)
    check_cost(decode, *ours, *rest)


@pytest.mark.parametrize("bad", [ROWS, -ROWS - 1, pytest.param(2**62, marks=pytest.mark.cpu_only)])
@pytest.mark.parametrize("function", ALL)
def test_an_index_out_of_range_writes_nothing(function, bad):
    """2**62 gives some of these two different bad indices. A GPU's threads race to report theirs."""
    table, ids, g = operands(np.append(IDS[:-1], bad))
    with pytest.raises(IndexError, match=str(ROWS)):
        frit.jit(function)(table, ids, g)
    check(table, operands()[0])


def gather_after(table, other, ids, places, g):
    table[ids] -= g
    return (table.sum(0) + other)[places]


def scatter_after(table, other, ids, places, g):
    table[ids] -= g
    other[places] += table.sum(0)


def gather_by_the_new_contents(table, other, ids, places, g):
    table[ids] -= g
    return other[places + (table.sum() > 1e9)]


def gather_of_the_old_contents(table, other, ids, places, g):
    old = table.copy()
    table[ids] -= g
    return old[places] * table.sum(0) + other[0]


@pytest.mark.parametrize("fusion", LEVELS)
@pytest.mark.parametrize(
    "function", [gather_after, scatter_after, gather_by_the_new_contents, gather_of_the_old_contents]
)
def test_a_later_index_out_of_range_stops_the_earlier_write(function, fusion):
    jitted = frit.jit(function, fusion=fusion)
    (table, ids, g), other = operands(), whole((ROWS, WIDTH), seed=2)
    ours, theirs = [table, other], [table.copy(), other.copy()]
    good, bad = np.array([1, 2]), np.array([1, ROWS])
    np.testing.assert_array_equal(jitted(*ours, ids, good, g), function(*theirs, ids, good, g))
    with pytest.raises(IndexError, match=str(ROWS)):
        jitted(*ours, ids, bad, g)
    check(ours, theirs)
