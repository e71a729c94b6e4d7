"""Weights that change between calls, and the values that "pack_weights" prepares from them."""

import concurrent.futures
import copy
import functools
import gc
import threading

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import frit
import frit.torch
from compiling import ConvNextBlock, MobileBlock, compiled, distance
from frit._torch import packing


@pytest.fixture(autouse=True)
def _inference():
    packing._contents.clear()
    with torch.no_grad():
        yield


def packed(function, **how):
    return compiled(function, options={"pack_weights": True}, **how)


def kept():
    """They compare by identity."""
    return {each for contents in packing._contents.values() for each in contents.values.values()}


def assert_agrees(function, model, *args):
    with frit.torch.profile() as profile:
        ours = function(*args)
    assert distance(ours, copy.deepcopy(model)(*args)) < 1e-5  # Eager mode may take off the marks.
    assert not profile.fallbacks


@pytest.mark.parametrize("options", [{}, {"pack_weights": True}])
@pytest.mark.parametrize("has_early_view", [False, True])
def test_a_changed_weight_is_never_stale(options, has_early_view):
    model, x = nn.Linear(96, 192), torch.randn(40, 96)
    early_view = model.weight.detach().numpy() if has_early_view else model.weight.data
    function = compiled(model, options=options)

    def optimise():
        model.weight.grad = torch.ones_like(model.weight)
        torch.optim.SGD([model.weight], 0.1).step()

    changes = [
        lambda: None,
        lambda: model.weight.mul_(2),
        lambda: model.weight.data.add_(1),
        lambda: early_view.__setitem__((3, 5), 9),
        optimise,
        lambda: frit.asarray(model.weight.detach()).fill(0.5),
        lambda: model.weight.detach().numpy().fill(3),
        lambda: model.load_state_dict(nn.Linear(96, 192).state_dict()),
        lambda: setattr(model.weight, "data", torch.randn(96, 192).T),
        lambda: setattr(model, "weight", nn.Parameter(torch.randn(192, 96))),
    ]
    for change in changes:
        change()
        torch.testing.assert_close(function(x), model(x), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"pack_weights": True}])
def test_a_model_may_be_converted_between_calls(options):
    model, x = nn.Sequential(nn.Conv2d(4, 16, 3), nn.ReLU()), torch.randn(2, 4, 6, 6)
    function = compiled(model, options=options)
    for _ in range(3):
        assert_agrees(function, model, x)
    model.to(memory_format=torch.channels_last)
    assert_agrees(function, model, x)
    model[0].weight.data, model[0].bias.data = torch.randn(20, 4, 1, 1), torch.randn(20)
    torch.testing.assert_close(function(x), model(x))
    model.half()
    with pytest.raises(RuntimeError, match="Half"):
        function(x)


@pytest.mark.parametrize("block", [MobileBlock, ConvNextBlock])
def test_each_weight_of_a_block_is_watched(block):
    model, x = block().eval(), torch.randn(2, 8, 9, 9)
    function = packed(model)
    assert_agrees(function, model, x)
    assert kept()
    for weight in model.state_dict().values():
        weight.data.add_(1)
        assert_agrees(function, model, x)


def test_statistics_that_training_changes():
    model, x = nn.Sequential(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16)), torch.randn(2, 3, 6, 6) + 2
    function = packed(model)
    for train in (lambda x: None, model, function, function):
        model.train()
        train(x)
        assert_agrees(function, model.eval(), x)


def test_values_are_prepared_once_and_freed_with_their_model():
    model, x = nn.Sequential(nn.Linear(96, 192), nn.GELU(), nn.Linear(192, 96)), torch.randn(40, 96)
    function = packed(model)
    function(x)
    first = kept()
    assert_agrees(function, model, x)
    assert [each.tensor.nbytes for each in first] == [96 * 192 * 4] * 2
    assert kept() == first
    model[0].weight.mul_(2)
    assert_agrees(function, model, x)
    assert (len(kept()), len(kept() & first)) == (2, 1)
    del model, function
    gc.collect()
    assert not kept()


@pytest.mark.parametrize("replaced", ["a", "b"])
def test_values_of_a_replaced_weight_are_freed(replaced):
    weights = nn.ParameterDict({"a": torch.randn(64), "b": torch.randn(64)})
    function, x, old = packed(lambda x: x * (weights.a + weights.b).exp()), torch.randn(5, 64), []
    for _ in range(4):
        torch.testing.assert_close(function(x), x * (weights.a + weights.b).exp())
        old.append(weights[replaced].data.untyped_storage())
        weights[replaced].data = torch.randn(64)
    old.clear()  # They were held so that no address came twice.
    function(x)
    assert len(kept()) == 1


def test_values_that_differ_in_a_constant_or_a_view_are_kept_apart():
    def function(x):
        scaled = [(w * factor).exp() for factor in (1.0, 1.0000002, 0.0, -0.0)]
        return [x * each for each in (*scaled, 1 / (w * 0.0), 1 / (w * -0.0), w.T.exp(), w[:1].exp())]

    w, x = nn.Parameter(torch.rand(8, 8) * 50), torch.randn(3, 8, 8)
    torch.testing.assert_close(packed(function)(x), function(x))


def test_weights_that_are_views_of_one_storage():
    flat, x = torch.randn(3, 96, 96), torch.randn(40, 96)
    weights = nn.ParameterList([flat[0], flat[0].T, flat[2]])
    function = packed(lambda x: [x @ w for w in weights])
    for _ in range(2):
        assert distance(function(x), [x @ w.clone() for w in weights]) < 1e-6
        flat.neg_()


def test_tied_weights():
    model = nn.Sequential(nn.Embedding(192, 96), nn.Linear(96, 192, bias=False))
    model[1].weight = model[0].weight
    function, ids = packed(model), torch.randint(192, (40,))
    for _ in range(2):
        assert_agrees(function, model, ids)
        assert len(kept()) == 1
        model[0].weight.data.mul_(2)


class Quantised(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Buffer(torch.randint(-128, 128, (192, 96), dtype=torch.int8))
        self.scales = nn.Buffer(torch.rand(192))

    def forward(self, x):
        wide = self.weight.to(x.dtype)
        return F.linear(x, wide) * self.scales, F.linear(x.sin(), wide * self.scales[:, None])


@pytest.mark.parametrize("rows", [1, 40])
def test_int8_weights_are_never_stored_widened(rows):
    model, x = Quantised(), torch.randn(rows, 96)
    function = packed(model)
    for _ in range(2):
        assert_agrees(function, model, x)
        assert sum(each.tensor.nbytes for each in kept()) <= model.weight.nbytes
        model.weight.neg_()


def test_shapes_and_graphs_share_one_copy():
    model = nn.Linear(96, 192)
    functions = packed(model, dynamic=True), packed(lambda x: model(x * 1))
    for function, rows in ((functions[0], 40), (functions[0], 44), (functions[1], 40)):
        assert_agrees(function, model, torch.randn(rows, 96))
    assert len(kept()) == 1
    model.weight.data.add_(1)
    for function in functions:  # The first puts the mark back before the second looks for it.
        assert_agrees(function, model, torch.randn(40, 96))


def test_models_that_share_a_graph_keep_their_own_values():
    models, x = [nn.Linear(96, 192) for _ in range(2)], torch.randn(40, 96)
    function = packed(lambda model, x: model(x))
    for model in models * 2:
        assert_agrees(functools.partial(function, model), model, x)
    assert len(kept()) == 2


def test_threads_prepare_a_value_once(monkeypatch):
    def call(_):
        start.wait()
        with torch.no_grad():
            return function(x)

    model, x = nn.Linear(96, 192), torch.randn(40, 96)
    function, start, made, make = packed(model), threading.Barrier(4), [], packing._Kept
    function(x)
    monkeypatch.setattr(packing, "_Kept", lambda *args: made.append(None) or make(*args))
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for _ in range(50):
            expected = model(x).neg()
            model.weight.neg_(), model.bias.neg_()
            assert distance(list(pool.map(call, range(4))), [expected] * 4) < 1e-6
    assert len(made) == 50


def test_a_weight_that_comes_to_be_shared_is_no_longer_packed():
    model, x = nn.Linear(96, 192), torch.randn(40, 96)
    function = packed(model)
    function(x)
    model.share_memory()
    assert_agrees(function, model, x)
    assert not kept()


def test_an_offloaded_weight_is_not_taken_for_the_next_at_its_address():
    models, x = [nn.Linear(96, 192, bias=False) for _ in range(2)], torch.randn(40, 96)
    first, second = packed(lambda model, x: model(x)), packed(lambda model, x: model(x * 1))
    old, new = (model.weight.untyped_storage() for model in models)
    if not hasattr(old, "_swap_data_ptr_"):
        pytest.skip("needs a way to choose a storage's address")
    first(models[0], x)
    models[0].weight.normal_()
    old._swap_data_ptr_(new)
    for function in (second, first):
        assert_agrees(functools.partial(function, models[1]), models[1], x)


def test_a_model_made_in_inference_mode():
    with torch.inference_mode():
        model, x = nn.Linear(96, 192), torch.randn(40, 96)
        function = packed(model)
        for _ in range(2):
            assert_agrees(function, model, x)
            model.weight.mul_(2)
    assert kept()


def test_only_weights_are_watched_in_a_graph_with_effects():
    def function(x, state):
        torch.ops.aten._print("called")
        return x * state.copy_(state.exp()) * weight.exp()

    weight, x, states = nn.Parameter(torch.randn(8)), torch.randn(3, 8), torch.zeros(2, 8).unbind()
    function_in_frit = packed(function)
    for _ in range(3):
        torch.testing.assert_close(function_in_frit(x, states[0]), function(x, states[1]))
    if torch.__version__ >= "2.16":  # Older ones misplace the weights among the inputs of such a graph.
        assert list(packing._contents) == [weight.untyped_storage()]
