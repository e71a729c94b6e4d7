"""What users of `torch.compile` rely on."""

import copy
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

import frit
import frit.torch
from compiling import check, compiled, distance, gradients, in_pytorch
from frit._torch import programs, segments


def test_the_report_lists_what_ran_in_pytorch_and_why():
    function = compiled(lambda x: (x * 2).sort().values.cos() + torch.fft.fft(x).abs())
    with frit.torch.profile() as profile:
        function(torch.randn(50)), function(torch.randn(50))
    found = {each.op: each for each in profile.fallbacks}
    assert found["aten.sort.default"].calls == 2
    assert found["aten.sort.default"].reason == "frit lacks this op"
    assert "complex64" in found["aten.abs.default"].reason
    assert profile.frit_calls == 4
    total = profile.frit_seconds + sum(each.seconds for each in found.values())
    assert [each.share for each in found.values()] == pytest.approx(
        [e.seconds / total for e in found.values()]
    )
    assert all(op in str(profile) for op in found)


def test_an_unknown_option_is_named():
    with pytest.raises(Exception, match=r"frit's options are .* not 'max_autotune'"):
        compiled(lambda x: x + 1, options={"max_autotune": True})(torch.ones(2))


def test_results_have_the_strides_of_eager_mode():
    image = torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    check(
        lambda x, m: (
            x.relu(),
            m.T + 1,
            (m * 2)[1:, ::2],
            m.sum(0).expand(3, -1),
            m.T.contiguous(),
            m[:, :1].exp(),
        ),
        image,
        torch.randn(6, 7),
    )


def test_results_share_memory_exactly_where_they_do_in_eager_mode():
    def function(x):
        y = x + 1
        return x[1], y, y.view(-1), y.clone(), x.clone(), x + 1

    (row, y, flat, *others), (x,) = check(function, torch.randn(3, 4))
    assert row.data_ptr() == x[1].data_ptr()
    assert flat.data_ptr() == y.data_ptr()
    assert len({each.data_ptr() for each in (x, y, *others)}) == 5
    y.resize_(100)


@pytest.mark.parametrize("bad", [-1, 5])
def test_a_bad_index_raises_pytorchs_error(bad):
    function = compiled(lambda table, ids: F.embedding(ids, table) * 2)
    with pytest.raises(IndexError, match="index out of range in self"):
        function(torch.randn(5, 3), torch.tensor([0, bad]))


def test_sizes_may_be_symbolic_or_depend_on_the_data():
    def function(x, count):
        y = x.reshape(-1)[: x.shape[0] + count] / x.shape[1] ** 0.5
        return y + torch.arange(y.shape[0]), (x.T + count)[1:], x[x > 0].mul_(2).sum()

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        function_in_frit = compiled(function, dynamic=True)
        for shape, count in (((5, 7), 3), ((11, 4), 8), ((3, 9), 2)):
            x = torch.randn(shape)
            torch.testing.assert_close(function_in_frit(x, count), function(x, count), check_stride=True)


def test_changing_floats_constants_and_control_flow():
    def function(x, scale):
        return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x * scale,)) + torch.tensor([1.0, 2.0, 3.0])

    function_in_frit = compiled(function)
    for x, scale in ((torch.ones(3), 0.5), (-torch.ones(3), 1.5), (torch.ones(3), 2.5)):
        torch.testing.assert_close(function_in_frit(x, scale), function(x, scale))


def test_dropout_follows_the_seed_and_its_gradient_the_mask():
    function = compiled(lambda x: (F.dropout(x, 0.25), F.dropout(x, 0.25)))
    x = torch.ones(200, 100, requires_grad=True)
    torch.manual_seed(3)
    (first, second), (later, _) = function(x), function(x)
    torch.manual_seed(3)
    assert torch.equal(function(x)[0], first)
    for other in (second, later):
        assert ((first > 0) & (other > 0)).float().mean().item() == pytest.approx(0.75**2, abs=0.02)
    assert first.unique().tolist() == pytest.approx([0, 1 / 0.75])
    first.sum().backward()
    assert torch.equal(x.grad, first)


def test_a_checkpoint_draws_the_same_mask_again():
    function = compiled(lambda x: checkpoint(lambda x: F.dropout(x, 0.5).square(), x, use_reentrant=False))
    x = torch.ones(100, requires_grad=True)
    y = function(x)
    y.sum().backward()
    assert torch.equal(x.grad, 2 * y)


def test_rarer_ops_and_their_gradients():
    def function(x, target):
        y = F.group_norm(F.glu(x, 1), 2) + F.rms_norm(target, (5,))
        for activation in (F.elu, F.hardswish, F.hardsigmoid, F.softplus, F.mish, F.logsigmoid, F.relu6):
            y = y + activation(y) / 4
        losses = (F.mse_loss, F.smooth_l1_loss, F.huber_loss, F.binary_cross_entropy_with_logits, F.l1_loss)
        return sum(loss(y, target) for loss in losses)

    x, target = torch.randn(3, 8, 5, requires_grad=True), torch.rand(3, 4, 5)
    with frit.torch.profile() as profile:
        ours, theirs = (
            (loss := f(x, target), *torch.autograd.grad(loss, x)) for f in (compiled(function), function)
        )
    torch.testing.assert_close(ours, theirs)
    assert not profile.fallbacks


@pytest.mark.parametrize(
    "make",
    [
        lambda parameters: torch.optim.AdamW(parameters, 0.01),
        lambda parameters: torch.optim.Adam(parameters, torch.tensor(0.01), amsgrad=True, foreach=False),
        lambda parameters: torch.optim.SGD(parameters, 0.1, momentum=0.9, weight_decay=0.01, foreach=True),
    ],
)
def test_an_optimiser_step_is_one_program(make):
    ours = nn.Linear(20, 30)
    theirs = copy.deepcopy(ours)
    steps = torch.compile(make(ours.parameters()).step, backend="frit"), make(theirs.parameters()).step
    for _ in range(3):
        for mine, other in zip(ours.parameters(), theirs.parameters(), strict=True):
            mine.grad = other.grad = torch.randn_like(mine)
        with frit.torch.profile() as profile:
            steps[0](), steps[1]()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    assert (profile.frit_calls, in_pytorch(profile)) == (1, set())


def test_programs_run_on_pytorchs_threads():
    def frit_ticks():
        tasks = [(task / "stat").read_text() for task in Path("/proc/self/task").iterdir()]
        return [stat.split()[13] for stat in tasks if "(frit-worker)" in stat]

    function, x, threads = compiled(lambda x: x.sin().erf()), torch.randn(1 << 22), torch.get_num_threads()
    try:
        torch.set_num_threads(1)
        alone = function(x)
        torch.set_num_threads(3)
        before = frit_ticks()
        assert all(torch.equal(function(x), alone) for _ in range(20))
        assert frit_ticks() == before
    finally:
        torch.set_num_threads(threads)


def test_what_is_cheap_to_compute_again_is_not_saved():
    model, x, saved = nn.Sequential(nn.Linear(8, 64), nn.GELU(), nn.Linear(64, 8)), torch.randn(3, 5, 8), []
    twin = copy.deepcopy(model)
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        loss = compiled(model)(x).sum()
    assert len({each.data_ptr() for each in saved if each.numel() == 3 * 5 * 64}) == 1
    loss.backward(), twin(x).sum().backward()
    torch.testing.assert_close(gradients(model), gradients(twin))


def test_the_gradient_of_a_long_attention_stays_in_frit():
    def function(query, key, value):
        return F.scaled_dot_product_attention(query, key, value, is_causal=True)

    def differentiate(f, dtype):
        tensors = [each.to(dtype).requires_grad_() for each in operands]
        return [each.double() for each in torch.autograd.grad(f(*tensors), tensors, cotangent.to(dtype))]

    *operands, cotangent = torch.randn(4, 1, 1, 6000, 8)
    with frit.torch.profile() as profile:
        ours, theirs = (differentiate(f, torch.float32) for f in (compiled(function), function))
    exact = differentiate(function, torch.float64)
    assert distance(ours, exact) < 2 * distance(theirs, exact)
    assert not profile.fallbacks


def test_a_large_backward_pass_is_cut_into_programs(monkeypatch):
    monkeypatch.setattr(segments, "_HELD_BYTES", 1000)
    model, x = nn.Sequential(nn.Linear(20, 20), nn.Tanh(), nn.Linear(20, 20), nn.Tanh()), torch.randn(9, 20)
    twin, loss = copy.deepcopy(model), compiled(model)(x).sum()
    with frit.torch.profile() as profile:
        loss.backward(), twin(x).sum().backward()
    assert profile.frit_calls > 1
    torch.testing.assert_close(gradients(model), gradients(twin))


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_batch_norm_with_its_neighbours_is_fused_both_ways(monkeypatch, layout):
    large, lower = [], programs.lower
    x, skip = (torch.randn(8, 64, 28, 28).contiguous(memory_format=layout).requires_grad_() for _ in range(2))

    def count_large_kernels(*args):
        lowered = lower(*args)
        kernels = frit._core.explain(lowered.graph, lowered.options).kernels
        large.append(
            [round((k.bytes_read + k.bytes_written) / x.nbytes) for k in kernels if k.bytes_read >= x.nbytes]
        )
        return lowered

    monkeypatch.setattr(programs, "lower", count_large_kernels)
    norm = nn.BatchNorm2d(64)
    compiled(lambda x, skip: (norm(x) + skip).relu())(x, skip).backward(torch.randn_like(x))
    # One kernel each way: two arrays in and one out, and then three in and two out.
    assert large == [[3], [5]]
