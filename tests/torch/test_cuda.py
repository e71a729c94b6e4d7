"""CUDA tensors. Without a GPU, fake tensors show what would be compiled and launched."""

import copy
import os
import subprocess
import sys
import types

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv

import frit
from compiling import ConvNextBlock, MobileBlock, check, compiled, distance, gradients
from frit import _core
from frit._torch import launches, nodes, programs, segments
from frit._torch.control import lowering as control_flow
from frit._torch.execution import Execution
from frit._torch.terms import Unsupported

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


def segment_of(function, *inputs, device="cuda:0"):
    """`inputs` are shapes and dtypes."""
    with FakeTensorMode():
        tensors = [torch.empty(shape, dtype=dtype, device=device) for shape, dtype in inputs]
        graph = make_fx(lambda *each: [function(*each)])(*tensors)
    steps = segments.cut(graph.graph, (), frees_inputs=False, saved=0)
    (segment,) = (step for step in steps if isinstance(step, segments.Segment))
    return segment


def lowered_from(segment):
    arguments = [nodes.recorded(node) for node in segment.inputs]
    return programs.lower(segment, arguments, _core.CompileOptions(_core.Fusion.full, False))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
@pytest.mark.parametrize(("addend", "words"), [((3072,), "plus a bias"), ((8192, 3072), "plus a residual")])
def test_a_linear_layer_is_one_call_of_the_library(dtype, addend, words):
    aten = torch.ops.aten

    def linear(x, weight, addend):
        return aten.view(aten.addmm(addend, aten.view(x, [8192, 768]), aten.t(weight)), [16, 512, 3072])

    lowered = lowered_from(segment_of(linear, ((16, 512, 768), dtype), ((3072, 768), dtype), (addend, dtype)))
    (kernel,) = _core.explain(lowered.graph, lowered.options).kernels
    assert kernel.library.endswith(f"to {str(dtype).removeprefix('torch.')}, {words}")


@pytest.fixture
def _default_precision():
    yield
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.conv.fp32_precision = "tf32"


@pytest.mark.usefixtures("_default_precision")
def test_each_call_follows_pytorchs_setting_for_tf32(monkeypatch):
    aten, matmul, matrix = torch.ops.aten, torch.backends.cuda.matmul, ((8, 8), torch.float32)
    compiles = []

    def lower(_segment, _arguments, options, _strided):
        compiles.append(options.tf32)
        raise Unsupported(f"tf32={options.tf32}")

    monkeypatch.setattr(programs, "lower", lower)
    monkeypatch.setattr(programs.Runner, "_run_in_pytorch", lambda _self, _arguments, reason: reason)

    def runner_of(function, *inputs, **where):
        segment = segment_of(function, *inputs, **where)
        runner = programs.Runner(segment, _core.CompileOptions(_core.Fusion.full, False))
        return lambda: runner([torch.empty(shape) for shape, _ in inputs]) == "tf32=True"

    product, on_cpu = (
        runner_of(lambda x: aten.mm(x, x), matrix, device=where) for where in ("cuda:0", "cpu")
    )
    geometry = [1], [0], [1], False, [0], 1
    convolution = runner_of(lambda x: aten.convolution(x, x, None, *geometry), ((2, 2, 2), torch.float32))
    assert not product()
    torch.set_float32_matmul_precision("high")
    assert product()
    matmul.allow_tf32 = False
    assert not product()
    matmul.fp32_precision = "tf32"
    assert product()
    assert compiles == [False, True]
    assert (on_cpu(), convolution()) == (False, True)
    torch.backends.cudnn.conv.fp32_precision = "ieee"
    assert (product(), convolution()) == (True, False)


@pytest.mark.skipif("FRIT_SIM" not in os.environ, reason="needs the simulator")
def test_a_launch_on_another_gpu_reports_its_own_bad_index(monkeypatch):
    """frit's arrays stand in for PyTorch's tensors."""
    # frit then asks for the simulator's libraries under other names than those that PyTorch has loaded.
    monkeypatch.setenv("FRIT_SIM_DRIVER", "13000" if (torch.version.cuda or "").startswith("12") else "12000")
    aten, device, allocations = torch.ops.aten, torch.device("cuda:1"), []

    def function(table, ids):
        rows = aten.embedding(table, ids)
        return aten.mm(aten.cumsum(rows, 0), table)

    lowered = lowered_from(
        segment_of(function, ((10, 10), torch.float32), ((2,), torch.int64), device=device)
    )
    program = _core.Compiled(lowered.graph, lowered.options)

    def tensor(values):
        array = frit.asarray(values, device=str(device))
        return types.SimpleNamespace(array=array, data_ptr=lambda: array._data.address)

    def empty(size, **how):
        allocations.append((size, how["device"]))
        return tensor(np.empty(size, np.uint8))

    monkeypatch.setattr(torch, "empty", empty)
    monkeypatch.setattr(torch.cuda, "current_stream", {device: types.SimpleNamespace(cuda_stream=0)}.get)
    table, out = tensor(np.eye(10, dtype=np.float32)), tensor(np.zeros((2, 10), np.float32))

    def launch(*ids):
        indices = tensor(np.array(ids))
        return launches.launch(
            program, [table.data_ptr(), indices.data_ptr()], [out], device, (), program.scratch_bytes(())
        )

    with pytest.raises(IndexError, match="an index or a value on cuda:1 is out of range"):
        launch(1, 99)
    assert launch(1, 2)
    assert out.array[:, :4].tolist() == [[0, 1, 0, 0], [0, 1, 1, 0]]
    assert allocations == [(program.scratch_bytes(()), device)] * 2
    frit.take(table.array, tensor(np.array([100])).array)
    assert launch(1, 2)  # The simulator gets to the earlier work only during this wait.
    with pytest.raises(IndexError, match="in earlier work on cuda:1"):
        launch(1, 2)


@pytest.mark.skipif("FRIT_SIM" not in os.environ, reason="needs the simulator")
def test_the_host_drives_a_loop_around_a_branch(monkeypatch):
    """Tensors on the CPU stand in for those on the GPU, and each launch copies them there and back."""
    monkeypatch.setenv("FRIT_SIM_DRIVER", "13000" if (torch.version.cuda or "").startswith("12") else "12000")
    aten, ops, launched = torch.ops.aten, torch.ops.higher_order, []

    def test(x):
        return aten.lt(aten.sum(x), 100)

    def body(x):
        branches = (lambda x: (aten.mul(x, 3),)), (lambda x: (aten.add(x, 1),))
        return ops.cond(aten.gt(aten.amin(x), 1.5), *branches, (x,))

    with FakeTensorMode(shape_env=ShapeEnv()):
        module = make_fx(lambda x: [*ops.while_loop(test, body, (x,), ())])(torch.empty(5, device="cuda:0"))
    control_flow.lower(module, (), fast_math=False)
    steps = segments.cut(module.graph, (), frees_inputs=False, saved=0)
    execution = Execution(module, steps, _core.CompileOptions(_core.Fusion.full, False), False)

    def launch(program, inputs, outputs, device, lengths, scratch_bytes):
        arrays = [frit.asarray(x, device=str(device)) for x in (*(x.held for x in inputs), *outputs)]
        scratch = frit.zeros(scratch_bytes + 1, frit.uint8, device=str(device))
        *addresses, spare = (x._data.address for x in (*arrays, scratch))
        _core.run_at(program, lengths, addresses[: len(inputs)], addresses[len(inputs) :], 0, spare, None, 1)
        for tensor, array in zip(outputs, arrays[len(inputs) :], strict=True):
            tensor.copy_(torch.tensor(array.tolist()))
        launched.append(str(device))
        return True

    def addresses_of(_runner, tensors, _program):
        return [types.SimpleNamespace(held=x) for x in tensors]

    monkeypatch.setattr(launches, "launch", launch)
    monkeypatch.setattr(programs.Runner, "_addresses", addresses_of)
    monkeypatch.setattr(
        torch, "empty_strided", lambda shape, _, dtype, device: torch.zeros(shape, dtype=dtype)
    )
    assert execution([torch.arange(5.0)])[0].tolist() == [18, 27, 36, 45, 54]
    assert launched == ["cuda:0"] * 13  # Five tests, and four trips of a predicate and a branch.


def test_a_launch_goes_to_the_current_stream_of_its_device(monkeypatch):
    streams = {torch.device("cuda:1"): types.SimpleNamespace(cuda_stream=0x5150)}
    monkeypatch.setattr(torch.cuda, "current_stream", streams.__getitem__)
    monkeypatch.setattr(_core, "run_at", lambda *args: args)
    monkeypatch.setattr(_core, "report_bad_index", lambda _gpu: None)
    program, out = object(), torch.empty(3)
    launched = launches.launch(program, [16], [out], torch.device("cuda:1"))
    assert launched[:7] == (program, (), [16], [out.data_ptr()], 0x5150, 0, None)


@pytest.mark.skipif(not torch.version.cuda, reason="needs NVIDIA's wheels")
def test_pytorch_can_be_imported_after_frit_has_loaded_cublaslt():
    source = "import frit; assert frit._core.has_blas(); import torch"
    environment = {name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"}
    subprocess.run([sys.executable, "-c", source], env=environment, check=True)


def captured(function):
    """A CUDA graph of the function after a warm-up, and its results."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            function()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        return graph, function()


@needs_gpu
def test_a_bad_index_is_reported_by_its_call_and_the_gpu_stays_usable():
    function, table = (
        compiled(lambda table, ids: F.embedding(ids, table) * 2),
        torch.randn(10, 8, device="cuda"),
    )
    with pytest.raises(IndexError, match="on cuda:0 is out of range"):
        function(table, torch.tensor([1, 99], device="cuda"))
    assert torch.equal(function(table, torch.tensor([1, 9], device="cuda")), table[[1, 9]] * 2)


@needs_gpu
def test_a_cuda_graph_replays_a_compiled_model():
    model = nn.Sequential(nn.Embedding(50, 512), nn.Linear(512, 512), nn.GELU(), nn.LayerNorm(512)).cuda()
    function, ids = compiled(model.requires_grad_(False)), torch.zeros(512, dtype=torch.int64, device="cuda")
    graph, y = captured(lambda: function(ids))
    ids.random_(50)
    graph.replay()
    assert distance(y, model(ids)) < 1e-5
    ids.fill_(50)
    graph.replay()
    torch.cuda.synchronize()
    with pytest.raises(IndexError, match="the replay of a CUDA graph"):
        function(ids.zero_())


@needs_gpu
def test_a_cuda_graph_replays_an_update_of_many_tensors():
    xs = [torch.zeros(5, device="cuda") for _ in range(200)]
    step = compiled(lambda xs: torch._foreach_add_(xs, 1))
    graph, _ = captured(lambda: step(xs))
    graph.replay()
    graph.replay()
    assert torch.stack(xs).eq(5).all()


@needs_gpu
def test_a_cuda_graph_replays_a_jitted_function():
    function, x = frit.jit(lambda x: frit.softmax(x * 2)), torch.zeros(33, 70, device="cuda")
    graph, y = captured(lambda: torch.from_dlpack(function(x + 1)) * 3)
    x.normal_()
    graph.replay()
    torch.testing.assert_close(y, ((x + 1) * 2).softmax(-1) * 3)


@pytest.mark.skipif(not torch.cuda.is_available() or torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_tensors_on_a_gpu_that_is_not_the_current_one():
    x, y = torch.randn(33, 70, device="cuda:0"), torch.randn(33, 70, device="cuda:1")
    check(lambda x, y: (x.softmax(-1), y.softmax(0)), x, y)
    assert torch.equal(torch.from_dlpack(frit.negative(y)), -y)
    assert torch.cuda.current_device() == 0


@needs_gpu
@pytest.mark.usefixtures("_default_precision")
def test_tf32_on_a_gpu():
    function, x = compiled(lambda x: x @ x), torch.full((512, 512), 1 + 2**-13, device="cuda")
    for precision, is_rounded in (("highest", False), ("high", True), ("highest", False)):
        torch.set_float32_matmul_precision(precision)
        assert function(x).eq(512).all() == is_rounded


@needs_gpu
def test_neither_allocator_starves_the_other():
    """Each in turn caches most of the GPU."""
    torch.cuda.empty_cache()
    size = torch.cuda.mem_get_info()[0] * 3 // 5
    for _ in range(2):
        assert torch.empty(size, dtype=torch.uint8, device="cuda").numel() == size
        assert frit.zeros(size, frit.uint8, device="cuda").size == size
        torch.cuda.synchronize()
    frit.clear_caches()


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
