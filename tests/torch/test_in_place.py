"""Writes to inputs: whole, by slice, by index, and by custom ops."""

import pytest
import torch

import frit.torch
from compiling import check, check_gradients, compiled, in_pytorch
from frit._torch import programs

#: The addresses that `accumulate` was given to write to.
written = []


@torch.library.custom_op("frit_tests::accumulate", mutates_args=["total"])
def accumulate(total: torch.Tensor, x: torch.Tensor) -> None:
    written.append(total.data_ptr())
    total.add_(1).add_(x)


@torch.library.custom_op("frit_tests::exchange", mutates_args=["a", "b"])
def exchange(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    old = a.clone()
    a.copy_(b), b.copy_(old)
    return old


exchange.register_fake(lambda a, b: torch.empty_like(a))


@pytest.fixture
def stores(monkeypatch):
    """The bytes that each program compiled from now on writes."""
    found, lower = [], programs.lower

    def count(*args):
        lowered = lower(*args)
        found.append(sum(k.bytes_written for k in frit._core.explain(lowered.graph, lowered.options).kernels))
        return lowered

    monkeypatch.setattr(programs, "lower", count)
    return found


def agree(function, calls, **how):
    """Compares one compiled function with eager mode at several calls. Returns what ran in PyTorch."""
    function_in_frit = compiled(function, **how)
    with frit.torch.profile() as profile:
        for args in calls:
            ours, theirs = ([x.clone() if torch.is_tensor(x) else x for x in args] for _ in range(2))
            torch.testing.assert_close((function_in_frit(*ours), ours), (function(*theirs), theirs))
    return in_pytorch(profile)


def test_inputs_are_changed_in_place():
    def function(a, b, c):
        old = a.clone()
        a.copy_(b.T * 2)
        b.copy_(old.T)
        c[1:] += c[:-1].clone()
        return a + 1, b

    (_, returned), (_, b, _) = check(function, torch.randn(40, 30), torch.randn(40, 30).T, torch.arange(9))
    assert returned is b


def test_a_changed_input_counts_as_changed_for_autograd():
    x, weight = torch.ones(3), torch.ones(3, requires_grad=True)
    product = (x * weight).sum()
    compiled(lambda x: x.mul_(2))(x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()


def test_inputs_that_come_to_overlap_are_handled():
    def function(a, b):
        a.add_(b * 2)

    ours, theirs, function_in_frit = torch.arange(101.0), torch.arange(101.0), compiled(function)
    function_in_frit(torch.zeros(100), torch.zeros(100))
    function_in_frit(ours[1:], ours[:-1])
    function(theirs[1:], theirs[:-1])
    assert torch.equal(ours, theirs)


@pytest.mark.parametrize(
    "where",
    [
        (5,),
        (-1, -2),
        (slice(None), slice(-3, None)),
        (..., 0),
        (slice(2, 4), 1, slice(None, -1)),
        (slice(38, 99),),
    ],
    ids=str,
)
def test_a_write_to_a_box_costs_the_box(where, stores):
    def function(cache, x):
        cache[where] = x * 2

    cache = torch.randn(40, 30, 8)
    check(function, cache, torch.randn(cache[where].shape))
    assert stores == [cache[where].nbytes]


def test_other_writes_to_a_part():
    def function(a, b, c, d, e, f, x):
        a[1::2] = x
        b[3:3] = x
        c[0], c[-1] = c[-1] + 1, x
        d.T[1:3, 2] = 7
        e[1:] = e[:-1] * 2
        f[2, 1:].mul_(f[2, 0])

    check(function, *(torch.randn(6, 5) for _ in range(5)), torch.randn(5, 6).T, torch.randn(5).double())


def test_a_part_is_copied_from_another_input_or_place():
    def function(a, b, c):
        a.copy_(b.slice_scatter(a[:2], 0, 1, 3))
        c.copy_(c.slice_scatter(c[3:].select_scatter(b[0], 0, 1), 0, 0, 3))

    check(function, *(torch.randn(6, 5) for _ in range(3)))


def test_an_input_that_is_itself_a_part():
    def function(layer, x):
        layer[:, 2] = x
        return layer * 2

    ours, x = torch.randn(3, 4, 9, 5), torch.randn(4, 5)
    theirs, function_in_frit = ours.clone(), compiled(function)
    with frit.torch.profile() as profile:
        for layer in (1, 2):
            torch.testing.assert_close(
                (function_in_frit(ours[layer, :, :6], x), ours), (function(theirs[layer, :, :6], x), theirs)
            )
    assert not profile.fallbacks


def test_a_part_of_an_intermediate_is_written_both_ways():
    def function(x, y):
        z = x * 2
        z[:, 1:3, 0] = y.sin()
        return z, z[:, 1:]

    check_gradients(function, torch.randn(3, 4, 5), torch.randn(3, 2))


def test_reads_before_and_after_a_write():
    def function(cache, x):
        before = cache.sum(0), cache[2].clone()
        cache[2] = x
        return before, cache @ x, cache[1:4], cache[2] * 2

    (_, _, view, _), (cache, _) = check(function, torch.randn(6, 5), torch.randn(5))
    assert view.data_ptr() == cache[1].data_ptr()


def test_places_may_be_symbolic():
    def function(keys, values, x, place):
        keys[:, place] = x[:, 0]
        values[:, place : place + x.shape[1]] = x
        return keys.sum(1) + values.sum(1)

    calls = [(*torch.randn(2, 3, 20, 4), torch.randn(3, n, 4), at) for n, at in ((2, 5), (5, 15), (2, -7))]
    assert not agree(function, calls, dynamic=True)


def test_pytorch_reads_a_cache_between_the_write_and_the_update():
    def function(cache, x, place):
        cache[place] = x
        return cache.sort().values + 1

    calls = [(torch.randn(9, 4), torch.randn(4), place) for place in (3, 5)]
    assert agree(function, calls, dynamic=True) == {"aten.sort.default"}


INDEXED = {
    "index_copy_": lambda cache, rows, x: cache.index_copy_(0, rows, x),
    "index_put_": lambda cache, rows, x: cache.index_put_((rows,), x),
    "accumulating": lambda cache, rows, x: cache.index_put_((rows,), x, accumulate=True),
    "second axis": lambda cache, rows, x: cache.view(2, -1, 8).index_copy_(1, rows, x.expand(2, -1, -1)),
}


@pytest.mark.parametrize("name", INDEXED)
def test_indexed_rows_cost_rows_and_a_bad_index_writes_nothing(name, stores):
    def function(cache, rows, x):
        INDEXED[name](cache, rows, x)
        return cache.sum(0)

    cache, x = torch.randint(9, (400, 8)).float(), torch.randn(2, 8).round()
    check(function, cache, torch.tensor([7, 3]), x)
    assert sum(stores) < cache.nbytes / 4
    before = cache.clone()
    with pytest.raises((IndexError, RuntimeError), match="out of bounds"):
        compiled(function)(cache, torch.tensor([7, 400]), x)
    assert torch.equal(cache, before)


def test_indexed_rows_are_read_before_they_are_written():
    def function(cache, rows):
        old = cache[rows]
        cache[rows] = cache[rows.flip(0)] + cache.sum(0)
        return old, cache[rows - 1]

    check(function, torch.randn(50, 8), torch.tensor([-1, 3, 4]))


def test_a_later_bad_index_leaves_no_write_done_twice():
    def function(counts, rows, others):
        counts.index_put_((rows,), torch.ones(()), accumulate=True)
        counts[0] += 1
        return counts[others]

    counts = torch.zeros(50)
    with pytest.raises(IndexError):
        compiled(function)(counts, torch.tensor([3]), torch.tensor([50]))
    assert counts.max() <= 1


def test_a_custom_op_writes_straight_into_an_input():
    def function(total, x):
        before = total * 2
        accumulate(total, x.sin())
        return before, total * 2

    written.clear()
    _, (total, _) = check(
        function, torch.randn(5), torch.randn(5), fallbacks=["frit_tests.accumulate.default"]
    )
    assert written[0] == total.data_ptr()


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: (a.clone(), accumulate(a, b))[0],
        lambda a, b: (accumulate(a, b), a.clone(), a[1])[1:],
        lambda a, b: (accumulate(a[1], b[0]), a + 1)[1],
        lambda a, b: (accumulate(a, b), accumulate(a, b), b.copy_(a))[2],
        lambda a, b: (accumulate(a.mul_(2), b), a[0].zero_())[1],
        lambda a, b: exchange(a, b) + a,
        lambda a, b: exchange(b * 2, a) + a,
        lambda a, b: exchange(a[0], a[1]),
    ],
)
def test_custom_ops_among_other_reads_and_writes(function):
    assert agree(function, [(torch.randn(3, 4), torch.randn(3, 4))])


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("calls", [1, 2])
def test_a_custom_op_writes_to_a_part_of_inputs_at_any_offset(calls, dynamic):
    def function(layer, x):
        for _ in range(calls):
            accumulate(layer[1:3, 2], x)

    ours, theirs, x = torch.zeros(4, 4, 5), torch.zeros(4, 4, 5), torch.randn(2)
    function_in_frit = compiled(function, dynamic=dynamic)
    for layer in (1, 3, 0):
        function_in_frit(ours[layer], x), function(theirs[layer], x)
        assert torch.equal(ours, theirs)


def test_a_custom_op_leaves_what_was_saved_for_the_gradient():
    def function(total, x):
        y = x * total.clone()
        accumulate(total, x.detach())
        return y + x * total

    x, found = torch.randn(5, requires_grad=True), []
    for each in (compiled(function), function):
        total = torch.arange(5.0)
        found.append((torch.autograd.grad(each(total, x).sum(), x), total))
    torch.testing.assert_close(*found)
