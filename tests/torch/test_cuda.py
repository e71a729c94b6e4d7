"""CUDA tensors. Without a GPU, fake tensors show what would be compiled and launched."""

import copy
import types

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

from compiling import ConvNextBlock, MobileBlock, check, compiled, distance, gradients
from frit import _core
from frit._torch import launches, nodes, programs, segments

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_each_device_gets_its_own_programs():
    aten = torch.ops.aten

    def function(x, weight, on_cpu):
        y = aten._softmax(aten.mm(x, aten.t(weight)), 1, False)
        return aten.native_dropout(y, 0.1, True)[0], aten.mul(y, aten.exp(on_cpu))

    with FakeTensorMode():
        inputs = torch.empty(8, 16, device="cuda:0"), torch.empty(24, 16, device="cuda:0"), torch.empty(())
        graph = make_fx(function)(*inputs).graph
    steps = segments.cut(graph, (), frees_inputs=False, saved=0)
    inside = [step for step in steps if isinstance(step, segments.Segment)]
    assert [segment.device.type for segment in inside] == ["cuda", "cpu"]
    assert [step.reason for step in steps if step not in inside] == ["tensors on two devices"]
    arguments = [nodes.recorded(node) for node in inside[0].inputs]
    lowered = programs.lower(inside[0], arguments, _core.CompileOptions(_core.Fusion.full, False))
    assert "__global__" in _core.explain(lowered.graph, lowered.options).kernels[0].source


def test_windows_and_writes_to_a_cache_become_cuda_kernels():
    aten = torch.ops.aten

    def function(x, w, cache):
        geometry = [1, 1], [1, 1], [1, 1], False, [0, 0], 2
        y = aten.convolution(x, w, None, *geometry)
        pooled, winners = aten.max_pool2d_with_indices(y, [2, 2])
        spread = aten.max_pool2d_with_indices_backward(pooled, y, [2, 2], [], [0], [1], False, winners)
        of_x, of_w, _ = aten.convolution_backward(spread, x, w, None, *geometry, [True, True, False])
        aten.copy_(cache, aten.select_scatter(cache, aten.avg_pool2d(y, [2, 2]), 0, 3))
        return of_x, of_w

    with FakeTensorMode():
        shapes = (2, 4, 6, 6), (8, 2, 3, 3), (50, 2, 8, 3, 3)
        inputs = [torch.empty(shape, device="cuda:0") for shape in shapes]
        graph = make_fx(function)(*inputs).graph
    graph.eliminate_dead_code()
    (segment,) = segments.cut(graph, (), frees_inputs=False, saved=0)
    arguments = [nodes.recorded(node) for node in segment.inputs]
    lowered = programs.lower(segment, arguments, _core.CompileOptions(_core.Fusion.full, False))
    kernels = _core.explain(lowered.graph, lowered.options).kernels
    assert all("__global__" in kernel.source for kernel in kernels)
    assert 0 < sum(kernel.bytes_written for kernel in kernels) < inputs[2].nbytes


def test_a_launch_goes_to_the_current_stream_of_its_device(monkeypatch):
    streams = {torch.device("cuda:1"): types.SimpleNamespace(cuda_stream=0x5150)}
    monkeypatch.setattr(torch.cuda, "current_stream", streams.__getitem__)
    monkeypatch.setattr(_core, "run_at", lambda *args: args)
    out = torch.empty(3)
    launched = launches.launch("program", [16], [out], torch.device("cuda:1"))
    assert launched[:5] == ("program", [16], [out.data_ptr()], 0x5150, None)


@needs_gpu
def test_results_and_updates_on_a_gpu():
    x, weight = torch.randn(33, 70, device="cuda"), torch.randn(70, 70, device="cuda")
    check(lambda x, weight: (x.mul_(2)[:, 1:].softmax(-1), weight.T + 1), x, weight)


@needs_gpu
def test_work_is_ordered_on_a_side_stream():
    function, x = compiled(lambda x: x * 2), torch.zeros(1 << 20, device="cuda")
    function(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        assert function(x.fill_(3)).eq(6).all().item()


@needs_gpu
def test_training_and_dropout_on_a_gpu():
    model = nn.Sequential(nn.Linear(256, 512), nn.GELU(), nn.LayerNorm(512), nn.Linear(512, 10)).cuda()
    twin, x = copy.deepcopy(model), torch.randn(256, 256, device="cuda")
    for each in (compiled(model), twin):
        each(x).square().mean().backward()
    assert distance(gradients(model), gradients(twin)) < 1e-5
    drop, draws = compiled(lambda x: F.dropout(x, 0.5)), []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        draws.append(drop(x))
    assert torch.equal(draws[0], draws[1])
    assert not torch.equal(draws[0], draws[2])


@needs_gpu
def test_convolution_and_pooling_on_a_gpu():
    model = nn.Sequential(MobileBlock(), nn.MaxPool2d(3, 2, 1), ConvNextBlock(), nn.AvgPool2d(2))
    exact, x = copy.deepcopy(model).double(), torch.randn(4, 8, 12, 12)
    compiled(model.cuda())(x.cuda()).square().mean().backward()
    exact(x.double()).square().mean().backward()
    assert distance([each.cpu().double() for each in gradients(model)], gradients(exact)) < 1e-5
