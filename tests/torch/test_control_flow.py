"""`torch.cond`, `torch.while_loop`, `scan` and `map`."""

import pytest
import torch
import torch.nn.functional as F
from torch._higher_order_ops import scan
from torch._higher_order_ops.map import map as map_rows

import frit.torch
from compiling import compiled, distance, in_pytorch
from frit._torch.control import jitting, stepping

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error:.*frit runs a graph eagerly")


def plain_scan(f, carry, xs, reverse=False):
    ys = []
    for x in xs.flip(0) if reverse else xs:
        carry, y = f(carry, x)
        ys.append(y)
    return carry, torch.stack(ys[::-1] if reverse else ys)


def plain_while_loop(test, body, carry):
    while test(*carry):
        carry = body(*carry)
    return carry


class Plain:
    """What the ops mean. In eager mode PyTorch's own go through Dynamo, and take seconds."""

    scan, while_loop = plain_scan, plain_while_loop

    def cond(p, if_true, if_false, operands):
        return (if_true if p else if_false)(*operands)

    def map(f, xs, *others):
        return torch.stack([f(x, *others) for x in xs])


class Ops:
    scan, while_loop, cond, map = map(staticmethod, (scan, torch.while_loop, torch.cond, map_rows))


@pytest.fixture
def stepped(monkeypatch):
    """The kinds of the ops that Python has driven. The others were jitted whole."""
    kinds = set()
    for kind, driver in stepping.DRIVERS.items():
        monkeypatch.setitem(stepping.DRIVERS, kind, lambda *a, k=kind, d=driver: kinds.add(k) or d(*a))
    return kinds


def check(function, *calls, fallbacks=(), **how):
    """Each call is a tuple of arguments. Gradients are compared for those that require them."""
    ours = compiled(lambda *args: function(Ops, *args), **how)
    with frit.torch.profile() as profile:
        for args in calls:
            results = ours(*args), function(Plain, *args)
            torch.testing.assert_close(*results)
            if variables := [x for x in args if getattr(x, "requires_grad", False)]:
                cotangent = torch.randn_like(results[1])
                found = (
                    torch.autograd.grad(y, variables, cotangent, materialize_grads=True) for y in results
                )
                assert distance(*found) < 1e-12
    assert in_pytorch(profile) == set(fallbacks)
    return profile


def variable(*shape):
    """In float64, since a recurrence magnifies roundings."""
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def branch(ops, x, w):
    return ops.cond(x.sum() > 0, lambda x: x.sin() * torch.tensor([1.0, 2, 3]), lambda x: x @ w, (x,))


def recurrent(ops, xs, h, w):
    def cell(h, x):
        h = torch.tanh(h @ w + x)
        return h, h.softmax(-1)

    h, ys = ops.scan(cell, h, xs)
    return ys + h


def repeated(ops, x, w, n):
    start = torch.zeros((), dtype=torch.int64)
    return ops.while_loop(lambda i, x: i < n, lambda i, x: (i + 1, (x * w).sin() + x), (start, x))[1]


def test_both_branches_and_their_gradients():
    x, w = torch.rand(2, 3).double(), variable(3, 3)
    check(branch, ((-x).requires_grad_(), w), (x.requires_grad_(), w))


def test_a_branch_on_a_size_with_several_results():
    def function(ops, x):
        return ops.cond(len(x) > 4, lambda: (x + 1, x.sum(0)), lambda: (x * 2, x.amax(0)), ())

    check(function, (torch.randn(3, 2),), (torch.randn(6, 2),), dynamic=True)


def test_a_scan_and_its_gradients(stepped):
    check(recurrent, (variable(6, 2, 4), variable(2, 4), variable(4, 4)))
    assert not stepped


def test_a_reversed_scan_over_scalars(stepped):
    def function(ops, xs):
        return ops.scan(lambda c, x: (c * 0.5 + x, c > x), torch.zeros(()), xs, reverse=True)

    check(function, (torch.randn(7),))
    assert not stepped


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64, torch.int8])
def test_other_dtypes(dtype, stepped):
    def function(ops, xs):
        return ops.scan(lambda c, x: (c + x.amax(), x * c), xs[0, 0].clone(), xs)

    check(function, ((torch.randn(4, 3) * 3).to(dtype),))
    assert not stepped


def test_a_loop_until_convergence(stepped):
    def root(ops, a):
        return ops.while_loop(
            lambda x: (x * x - a).abs().max() > 1e-3, lambda x: ((x + a / x) / 2,), (a + 1,)
        )

    check(root, (torch.rand(5) + 1,), (torch.rand(5) * 100,))
    assert not stepped


def test_the_gradients_of_a_loop_for_any_number_of_trips(stepped, monkeypatch):
    monkeypatch.setattr(jitting, "_BLOCK_ROWS", 4)
    x, w = variable(2, 3), variable(3)
    check(repeated, *((x, w, torch.tensor(n)) for n in (3, 1, 4, 9)))
    assert not stepped


def test_the_gradients_of_a_loop_without_fullgraph(stepped):
    x, w = variable(2, 3), variable(3)
    with frit.torch.profile() as profile:
        ours = torch.compile(lambda x, w: repeated(Ops, x, w, 3), backend="frit")(x, w)
        assert (
            distance(*(torch.autograd.grad(y.sum(), (x, w)) for y in (ours, repeated(Plain, x, w, 3))))
            < 1e-12
        )
    assert not profile.fallbacks
    assert not stepped


def test_rows_are_read_and_written_at_an_item(stepped):
    def function(ops, xs):
        def trip(i, ys):
            place = i.item()
            torch._check(place >= 0)
            torch._check(place < xs.shape[1])
            ys = ys.clone()
            ys.select(1, place).copy_(ys.sum(1).sin() * xs.select(1, place))
            return i + 1, ys

        return ops.while_loop(lambda i, _: i < xs.shape[1], trip, (torch.tensor(0), xs * 2))[1]

    check(function, (variable(3, 4),))
    assert not stepped


def test_a_counter_that_is_a_python_integer(stepped):
    def function(ops, xs):
        def trip(i, total):
            torch._check(i >= 0)
            torch._check(i < len(xs))
            return i + 2, total + xs[i] * (i % 3)

        return ops.while_loop(lambda i, _: i < len(xs), trip, (1, torch.zeros(3)))[1]

    check(function, (torch.randn(8, 3),))
    assert not stepped


def test_an_integer_that_overflows_raises(stepped):
    function = compiled(
        lambda x: torch.while_loop(lambda i, x: x < 70, lambda i, x: (i * 2, x + 1), (1, x))[1]
    )
    assert function(torch.tensor(60)) == 70
    assert not stepped
    with pytest.raises(RuntimeError, match="overflows 64 bits"):
        function(torch.tensor(0))


def test_a_branch_on_the_counter(stepped):
    def function(ops, x):
        def trip(i, x):
            return i + 1, ops.cond(i % 2 == 0, lambda: x + i, lambda: x * 2, ())

        return ops.while_loop(lambda i, _: i < 6, trip, (0, x))[1]

    check(function, (torch.randn(3),))
    assert not stepped


def test_nesting(stepped):
    def function(ops, xs, w):
        def trip(c, x):
            c = ops.cond(
                x.sum() > 0, lambda: ops.scan(lambda c, v: (c * v, v + 1), c, w)[0], lambda: c - x, ()
            )
            return ops.while_loop(lambda c: c.abs().max() > 1, lambda c: (c / 2,), (c,))[0], c + 1

        return ops.scan(trip, torch.ones(3), xs)

    check(function, (torch.randn(6, 3), torch.randn(2, 3) * 3))
    assert not stepped


def test_the_gradients_of_a_branch_in_a_scan(stepped):
    def function(ops, xs, w):
        def trip(c, x):
            return ops.cond(x.sum() > 0, lambda c: (c * w).sin(), lambda c: c + x, (c,)), c * x

        return ops.scan(trip, w * 2, xs)[1]

    check(function, (variable(6, 3), variable(3)))
    assert not stepped


def test_map_and_its_gradients(stepped):
    check(lambda ops, xs, w: ops.map(lambda x, w: (x @ w).relu(), xs, w), (variable(5, 3), variable(3, 2)))
    assert not stepped


def test_dynamic_shapes(stepped):
    calls = [(variable(n, b, 4), variable(b, 4), variable(4, 4)) for n, b in ((3, 2), (5, 3), (6, 7))]
    check(recurrent, *calls, dynamic=True)
    check(repeated, *((torch.randn(n, 3), torch.randn(3), n) for n in range(4, 18)), dynamic=True)
    assert not stepped


def test_a_negative_bound_is_no_size():
    def function(ops, x, n):
        return ops.while_loop(lambda x: x.sum() > n, lambda x: (x - 1,), (x,))

    check(function, *((torch.ones(2), n) for n in (-3, -8, -20)), dynamic=True)


def test_only_the_op_that_frit_lacks_runs_in_pytorch(stepped):
    def function(ops, xs, w):
        def trip(c, x):
            inner = ops.scan(lambda c, v: (c * v, v + 1), c, w)[0]
            return (inner + x).sort().values.tanh(), c * 2

        return ops.scan(trip, xs[0] * 1, xs)[1]

    profile = check(function, (torch.randn(5, 4), torch.randn(2, 4)), fallbacks={"aten.sort.default"})
    assert profile.fallbacks[0].calls == 5
    assert stepped == {"scan"}


def test_the_gradients_of_a_loop_with_an_op_that_frit_lacks():
    def function(ops, x):
        start = torch.zeros((), dtype=torch.int64)
        return ops.while_loop(
            lambda i, x: i < 3, lambda i, x: (i + 1, x.sort().values.cos() * x), (start, x)
        )[1]

    check(function, (variable(2, 5),), fallbacks={"aten.sort.default"})


def test_each_trip_draws_a_mask_of_its_own():
    function = compiled(lambda xs: scan(lambda c, x: (c + 1, F.dropout(x, 0.5)), torch.zeros(()), xs)[1])
    assert len(function(torch.ones(4, 200)).unique(dim=0)) == 4


def test_a_bad_index_raises_pytorchs_error():
    def function(ops, ids, table):
        return ops.scan(lambda c, i: (c + F.embedding(i, table), c * 2), table[:2] * 0, ids)

    ours, table = compiled(lambda *args: function(Ops, *args)), torch.randn(5, 3)
    with pytest.raises(IndexError, match="index out of range in self"):
        ours(torch.tensor([[0, 1], [2, 5]]), table)
    ids = torch.tensor([[0, 1], [2, 4]])
    torch.testing.assert_close(ours(ids, table), function(Plain, ids, table))


@pytest.mark.parametrize("step", [torch.sin, lambda x: x.sort().values], ids=["jitted", "stepped"])
def test_the_results_of_no_trips_own_their_memory(step):
    function = compiled(
        lambda x, y: torch.while_loop(lambda x, y: x.sum() > 99, lambda x, y: (step(x), -y), (x, y))
    )
    x, y = torch.randn(2, 3), torch.randn(3)
    for result, given in zip(function(x, y), (x, y), strict=True):
        assert torch.equal(result, given)
        assert result.data_ptr() != given.data_ptr()
        assert result.untyped_storage().resizable()
        assert given.untyped_storage().resizable()


@pytest.mark.parametrize("step", [torch.sin, torch.special.i0], ids=["jitted", "stepped"])
def test_results_have_the_strides_that_later_views_need(step):
    def function(x, xs):
        carry, ys = scan(lambda c, row: (c + step(row).T, row.reshape(-1) * 2), x.T, xs)
        return carry, carry.T.view(-1), ys.view(-1)

    x, xs = torch.randn(3, 4), torch.randn(4, 3, 5).permute(2, 1, 0)
    carry = x.T + step(xs).sum(0).T
    expected = carry, carry.T.reshape(-1), xs.reshape(-1) * 2
    torch.testing.assert_close(compiled(function)(x, xs), expected, check_stride=True)


def test_as_strided_keeps_the_op_in_pytorch():
    def function(ops, xs):
        return ops.scan(lambda c, x: (c + x, c * x), xs[0] * 2, xs)[1].as_strided((2, 2), (1, 3))

    check(function, (torch.randn(3, 4),), fallbacks={"scan", "aten.as_strided.default"})
