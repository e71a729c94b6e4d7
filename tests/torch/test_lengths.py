"""Under dynamic shapes, a segment is lowered once for a range of lengths."""

import pytest
import torch
import torch.nn.functional as F
import transformers

import frit.torch
from compiling import compiled, distance, in_pytorch
from frit._torch import programs

WEIGHT = torch.randn(8, 8, generator=torch.Generator().manual_seed(0)) / 3


@pytest.fixture
def lowered(monkeypatch):
    """An entry for each time that a segment is lowered from now on."""
    found, lower = [], programs.lower
    monkeypatch.setattr(programs, "lower", lambda *args: found.append(args[0]) or lower(*args))
    return found


def written(x):
    y = x.clone()
    y[:, 1:-1] = x[:, 2:] * 2
    return y


USES = {
    "divide": lambda x: x / x.shape[1] + x.mean(1, keepdim=True),
    "slices": lambda x: x[:, 1:] - x[:, :-1] * x[:, -1:],
    "arange": lambda x: x * torch.arange(x.shape[1])[:, None],
    "tril": lambda x: (x @ x.mT).tril() @ x,
    "attention": lambda x: F.scaled_dot_product_attention(*[x[:, None]] * 3, is_causal=True),
    "cache": lambda x: torch.cat([x, x[:, -1:].tanh()], 1).softmax(1),
    "rows": lambda x: F.layer_norm(x.reshape(-1, 8) @ WEIGHT, [8]).view(x.shape),
    "decomposed": lambda x: F.softplus(x) + F.elu(x),
    "convolution": lambda x: F.conv1d(x.mT, WEIGHT[..., None].repeat(1, 1, 3), padding=1),
    "write": written,
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_both_passes_are_lowered_once(lowered, use):
    function = compiled(use, dynamic=True)
    with frit.torch.profile() as profile:
        for batch, length in (3, 21), (5, 30), (2, 17), (4, 70), (9, 9):
            x = torch.randn(batch, length, 8, requires_grad=True)
            ours, theirs = function(x), use(x)
            cotangent = torch.randn(theirs.shape)
            assert ours.stride() == theirs.stride()
            assert distance(*((y, torch.autograd.grad(y, x, cotangent)) for y in (ours, theirs))) < 1e-6
    assert len(lowered) == 2 and in_pytorch(profile) <= {"aten.sym_stride.int"}


def test_no_bit_depends_on_earlier_lengths():
    def function(x):
        return (x @ WEIGHT).softmax(0).sum(0) / len(x)

    inputs = [torch.randn(n, 8) for n in (20, 21, 0, 1, 2, 32, 33, 2000, 64, 19)]
    results = list(map(compiled(function), inputs))
    for x, result in zip(inputs, results, strict=True):
        torch.compiler.reset()
        torch.testing.assert_close(result, compiled(function)(x), rtol=0, atol=0, equal_nan=True)


def test_views_of_a_larger_buffer_share_a_program(lowered):
    function = compiled(lambda x: x.exp().sum(0), dynamic=True)
    for rows, columns, room in (5, 20, 30), (7, 25, 40), (6, 31, 50):
        x = torch.randn(rows, room)[:, :columns]
        torch.testing.assert_close(function(x), x.exp().sum(0))
    assert len(lowered) == 1


@pytest.mark.parametrize("options", [{}, {"pack_weights": True}])
def test_generate_with_a_growing_cache(lowered, options):
    config = transformers.LlamaConfig(
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        vocab_size=100,
    )
    model, prompt = transformers.LlamaForCausalLM(config).eval(), torch.arange(3, 9)[None]

    def generate():
        return model.generate(prompt, max_new_tokens=80, do_sample=False, eos_token_id=None, pad_token_id=0)

    expected = generate()
    model.forward = compiled(model.forward, options=options)
    assert torch.equal(generate(), expected)
    assert len(lowered) == 3  # The prompt, the first token, and all the others.
