"""Programs that PyTorch's own tracing would change: their results, errors and writes are eager mode's."""

import copy
import math
import operator

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.autograd import forward_ad
from torch.utils.checkpoint import checkpoint

import frit.torch
from compiling import check, compiled, in_pytorch

WHOLE = ["a whole graph"]


def on_views(function, make):
    """As `check`, for arguments that `make` takes from one tensor. Returns the ops that ran in PyTorch."""
    ours, theirs = torch.arange(24.0), torch.arange(24.0)
    with frit.torch.profile() as profile:
        result = function[0](*make(ours))
    torch.testing.assert_close((result, ours), (function[1](*make(theirs)), theirs))
    return in_pytorch(profile)


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (lambda x: x.masked_fill(x > 0, 1e6), [torch.ones(3).half()]),
        (lambda x, v: x.masked_fill(x > 0, v), [torch.ones(3).half(), torch.tensor(1e6)]),
        (lambda x: F.pad(x, (1, 1), value=1e6), [torch.ones(3).half()]),
        (lambda x: x.clamp(-1e39), [torch.ones(3)]),
        (lambda x: torch.full_like(x, 1e6), [torch.ones(3).half()]),
        (F.binary_cross_entropy, [torch.tensor([0.2, 1.5]), torch.ones(2)]),
        (F.binary_cross_entropy, [torch.tensor([0.2, 0.5]), torch.ones(2).double()]),
        (lambda x: F.huber_loss(x, x, delta=-1.0), [torch.ones(2)]),
        (lambda x: F.smooth_l1_loss(x, x, beta=-1.0), [torch.ones(2)]),
        (torch.addmm, [torch.ones(4).half(), torch.ones(5, 3), torch.ones(3, 4)]),
        (torch.mv, [torch.ones(5, 3), torch.ones(3).double()]),
        (lambda x, w: F.layer_norm(x, (3,), w), [torch.ones(5, 3), torch.ones(3).double()]),
        (lambda y: F.one_hot(y, 4), [torch.tensor([1, -1])]),
        (lambda y: F.one_hot(y, 4), [torch.tensor([1, 2]).int()]),
        (lambda x, i: x.index_select(0, i)[1:], [torch.ones(3), torch.tensor([3, 1])]),
        (lambda x, i: (x.gather(0, i), x + 1)[1], [torch.ones(3), torch.tensor([3, 1])]),
        (lambda x, i: (F.embedding(i, x), i)[1], [torch.ones(3, 2, requires_grad=True), torch.tensor([3])]),
        (lambda x: (torch.linalg.cholesky(x), x + 1)[1], [-torch.eye(2)]),
        (lambda x: x[1:].add_(x[:-1]), [torch.ones(4)]),
        (lambda x: operator.setitem(x, slice(1, None), x[:-1]), [torch.ones(4)]),
        (torch.remainder, [torch.arange(3), torch.arange(3)]),
        (lambda x, i: x.index_fill(0, i, 1), [torch.ones(3), torch.tensor([-4])]),
        (lambda x, i: x.index_select(0, i), [torch.ones(3, 0), torch.tensor([3])]),
        (lambda x, i: F.max_unpool1d(x, i, 2), [torch.ones(2, 1), torch.tensor([[2], [0]])]),
        (lambda x: x.masked_scatter(x > 0, x[:2]), [torch.ones(3)]),
        (lambda x: x // 0, [torch.arange(3)]),
        (
            lambda x: torch.ops.aten.max_pool2d_with_indices_backward(x, x, [1], [1], [0], [1], False, x),
            [torch.zeros(1, 2, 2, dtype=torch.int64)],
        ),
        (lambda x: x.div_(2), [torch.arange(4)]),
        (lambda x: x.mul_(0.5), [torch.arange(4)]),
    ],
)
def test_what_raises_in_eager_mode_raises(function, args):
    with pytest.raises((RuntimeError, IndexError)):
        function(*args)
    with pytest.raises((RuntimeError, IndexError)):
        compiled(function)(*args)


def test_a_symbolic_number_is_checked_at_each_value():
    function, x = compiled(lambda x, n: x.masked_fill(x > 0, n), dynamic=True), torch.ones(3).half()
    assert function(x, 7).tolist() == [7] * 3
    with pytest.raises(RuntimeError, match="overflow"):
        function(x, 100_000)


def test_checks_of_values_are_fused():
    def function(p, y, classes):
        return F.binary_cross_entropy(p, y), F.one_hot(classes, 5)

    check(function, torch.rand(9), torch.rand(9), torch.tensor([0, 4]))


def test_strides_are_eager_modes_where_tracing_has_others():
    def function(a, b):
        results = (
            a // b,
            a.div(b, rounding_mode="floor"),
            torch.xlogy(a, b),
            a.flip(0),
            a.roll(1, 1),
            a.tril(),
        )
        return results, [each.cos() for each in results], F.pad(a, (1, 1)), torch.where(b > 0, a, 0)

    check(function, torch.rand(3, 4).T + 1, torch.rand(4, 3) + 1)


def test_losses_of_an_empty_batch():
    for loss in (F.mse_loss, F.huber_loss, F.smooth_l1_loss, F.soft_margin_loss, F.binary_cross_entropy):
        x = torch.zeros(0, 2, requires_grad=True)
        value = compiled(lambda x, loss=loss: loss(x, x.detach()))(x)
        value.backward()
        assert value.isnan() and x.grad.shape == x.shape


def test_a_graph_that_cannot_be_traced_runs_eagerly(monkeypatch):
    monkeypatch.setattr("frit._torch.decompositions.rehearse", lambda *args: 1 / 0)
    with pytest.warns(UserWarning, match="could not trace it: ZeroDivisionError"):
        check(lambda x: x + 1, torch.ones(2), fallbacks=WHOLE)


@pytest.mark.parametrize("overlaps_at_first", [False, True])
def test_a_changed_input_that_overlaps_another(overlaps_at_first):
    def function(a, b):
        a.neg_()
        return b[1], b.sort().values

    both = compiled(function), function
    if not overlaps_at_first:
        assert on_views(both, lambda x: (x[:6], x[6:12])) == {"aten.sort.default"}
    for start in (3, 1):
        assert on_views(both, lambda x, start=start: (x[:6], x[start : start + 6])) == set(WHOLE)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.add_(1).as_strided((3, 2), (1, 4)) * 2,
        lambda x: x.as_strided((3,), (1,)).zero_() + 1,
        lambda x: x.expand(2, -1).fill_(5),
        lambda x: torch._foreach_mul_([x, x], 3),
        lambda x: torch._foreach_add_([x[:2], x[2:4]], [x[4:6], x[:2]]),
        lambda x: torch.sum(x / 7, 0, out=torch.empty((), dtype=torch.int64)),
    ],
)
def test_writes_that_tracing_gets_wrong(function):
    assert on_views((compiled(function), function), lambda x: [x[1::3]]) == set(WHOLE)


def test_writes_that_tracing_gets_right_stay_compiled():
    def function(x, y, mask):
        torch._foreach_add_([x[0], x[1]], [x[0], y])
        x[0] += x[1]
        return torch.gt(y, 0, out=mask)

    check(function, torch.randn(2, 3), torch.randn(3), torch.zeros(3, dtype=torch.bool))


def test_an_idle_dropout_returns_its_operand():
    check(
        lambda x, y: (F.dropout(x, 0.0).add_(1), torch.dropout(y, 0.5, False).neg_()), *torch.ones(2, 3) + 0
    )


def test_an_image_of_bytes_is_resized_exactly():
    image = torch.randint(256, (1, 3, 6, 7), dtype=torch.uint8)
    check(lambda x: F.interpolate(x, (5, 11), mode="bilinear"), image, fallbacks=WHOLE)


def test_padded_labels_of_a_margin_loss():
    x, labels = torch.randn(2, 4), torch.tensor([[2, -1, 1, 0], [0, 3, -1, -1]])
    function = compiled(lambda x: F.multilabel_margin_loss(x, labels))
    torch.testing.assert_close(function(x), F.multilabel_margin_loss(x, labels))


@pytest.mark.parametrize("needs_gradient", [False, True])
def test_unused_draws_move_the_generator(needs_gradient):
    def function(x):
        torch.randn(4).exp(), torch.empty(3).uniform_(), torch.randperm(5).sort()
        return checkpoint(lambda x: (torch.rand(2), x * torch.rand(3))[1], x, use_reentrant=False)

    x, results = torch.ones(3, requires_grad=needs_gradient), []
    for each in (compiled(function), function):
        torch.manual_seed(1)
        results.append(each(x))
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("budget", [0.0, 0.05])
def test_a_draw_that_is_repeated_under_a_memory_budget_is_the_same(budget):
    def function(x):
        return F.dropout(checkpoint(torch.abs, x, use_reentrant=False)) * torch.rand_like(x)

    x = torch.ones(300, requires_grad=True)
    with torch._functorch.config.patch(activation_memory_budget=budget):
        y = compiled(function)(x)
        y.sum().backward()
    torch.testing.assert_close(x.grad, y)


def test_forward_mode_and_irregular_cotangents():
    def function(x):
        return x.sin() * 2

    def derivatives(f):
        x = torch.linspace(0, 1, 3).requires_grad_()
        y, negated = f(x), torch.ones(3)._neg_view()
        found = [torch.autograd.grad(y, x, negated, retain_graph=True)]
        found.append(torch.autograd.grad(y, x, torch.eye(3), is_grads_batched=True))
        with forward_ad.dual_level():
            return *found, forward_ad.unpack_dual(f(forward_ad.make_dual(x.detach(), torch.ones(3)))).tangent

    with torch._functorch.config.patch(donated_buffer=False):
        torch.testing.assert_close(
            derivatives(torch.compile(function, backend="frit")), derivatives(function)
        )


@pytest.mark.parametrize("function", [lambda x: x.tanh(), lambda x: (x + 1).log()[1:], lambda x: x.exp_()])
def test_a_second_derivative_is_refused(function):
    x = torch.ones(3, requires_grad=True)
    with torch._functorch.config.patch(donated_buffer=False):
        (slope,) = torch.autograd.grad(compiled(function)(x + 0).sum(), x, create_graph=True)
    torch.testing.assert_close(slope, torch.autograd.grad(function(x + 0).sum(), x)[0])
    with pytest.raises(RuntimeError, match="double backward"):
        torch.autograd.grad((slope * x).sum(), x)


def test_an_encoder_layer_is_evaluated_at_a_second_batch_size():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
    function = compiled(lambda x: layer(x) + 1)
    with torch.no_grad():
        for x in (torch.randn(4, 3, 8), torch.randn(2, 3, 8)):
            torch.testing.assert_close(function(x), layer(x) + 1)


@pytest.mark.parametrize("foreach", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda parameters, **how: torch.optim.SGD(parameters, momentum=0.9, nesterov=True, **how),
        torch.optim.AdamW,
        torch.optim.RMSprop,
    ],
)
def test_a_schedule_does_not_compile_at_each_step(make, foreach):
    ours = nn.Linear(3, 2)
    theirs = copy.deepcopy(ours)
    optimisers = [make(model.parameters(), foreach=foreach) for model in (ours, theirs)]
    schedules = [torch.optim.lr_scheduler.OneCycleLR(each, 0.1, 20) for each in optimisers]
    steps = torch.compile(optimisers[0].step, backend="frit"), optimisers[1].step
    for _ in range(5):
        for mine, other in zip(ours.parameters(), theirs.parameters(), strict=True):
            mine.grad, other.grad = (grad := torch.randn_like(mine)), grad.clone()
        with frit.torch.profile() as profile:
            steps[0](), steps[1]()
        schedules[0].step(), schedules[1].step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    assert (profile.frit_calls, profile.compile_seconds, in_pytorch(profile)) == (1, 0, set())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_changing_factors(dtype):
    def function(x, y, s):
        return x.add(s, alpha=3), x.sub(y, alpha=s), x.lerp(y, s), x.addcmul(y, y, value=math.sqrt(2) * s)

    function_in_frit, (x, y) = compiled(function), torch.randn(2, 64, dtype=dtype)
    for scale in (0.3, 1.7, -0.9):
        torch.testing.assert_close(function_in_frit(x, y, scale), function(x, y, scale))
