"""BERT, GPT-2 and ResNet from `transformers`: tiny, and with --pretrained at their true size."""

import copy
import math

import pytest
import torch
import transformers

import frit
import frit.torch
from compiling import compiled, distance, gradients, in_pytorch

TINY_BERT = {"hidden_size": 64, "num_attention_heads": 2, "intermediate_size": 128, "vocab_size": 1200}
MODELS = {
    "bert": (
        transformers.BertForMaskedLM,
        "google-bert/bert-base-uncased",
        transformers.BertConfig(num_hidden_layers=2, **TINY_BERT),
    ),
    "gpt2": (
        transformers.GPT2LMHeadModel,
        "openai-community/gpt2",
        transformers.GPT2Config(n_embd=48, n_layer=1, n_head=3),
    ),
    "resnet": (
        transformers.ResNetForImageClassification,
        "microsoft/resnet-50",
        transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16, 32], depths=[1, 1], num_labels=10),
    ),
}


@pytest.fixture(params=["tiny", "pretrained"])
def load(request):
    is_tiny = request.param == "tiny"
    if not is_tiny and not request.config.getoption("--pretrained"):
        pytest.skip("needs --pretrained")

    def model_and_inputs(name):
        kind, hub_name, tiny = MODELS[name]
        model = kind(tiny) if is_tiny else kind.from_pretrained(hub_name)
        if name == "resnet":
            side = 40 if is_tiny else 224
            return model, {
                "pixel_values": torch.randn(4, 3, side, side),
                "labels": torch.tensor([1, 7, 3, 0]),
            }
        ids = torch.randint(1000, 1200, (2, 21 if is_tiny else 128))
        mask = (torch.arange(ids.shape[1]) < torch.tensor([[ids.shape[1]], [13]])).long()
        return model, {"input_ids": ids, "attention_mask": mask, "labels": ids}

    return model_and_inputs


@pytest.mark.parametrize("name", MODELS)
def test_inference_in_float32_and_under_autocast(load, name):
    model, inputs = load(name)
    del inputs["labels"]
    ours = compiled(model.eval())
    with torch.no_grad(), frit.torch.profile() as profile:
        exact = model(**inputs).logits
        error = distance(ours(**inputs).logits, exact)
        with torch.autocast("cpu", torch.bfloat16):
            narrow, eager_narrow = ours(**inputs).logits, model(**inputs).logits
    narrow_error, eager_error = distance(narrow, exact), distance(eager_narrow, exact)
    print(f"{name}: {error:.1e}; in bf16 {narrow_error:.1e}, eager {eager_error:.1e}")
    assert error < 1e-5
    assert narrow.dtype == eager_narrow.dtype
    assert narrow_error < 1.5 * eager_error
    assert not profile.fallbacks
    assert profile.frit_calls == 2


@pytest.mark.parametrize("name", ["bert", "resnet"])
def test_a_training_step(load, name):
    model, inputs = load(name)
    twin, wide = copy.deepcopy(model.train()), copy.deepcopy(model).double()
    wide_inputs = {key: x.double() if x.is_floating_point() else x for key, x in inputs.items()}
    losses = []
    with frit.torch.profile() as profile:
        ours = compiled(model, options={"eager_dropout": True})
        for each, arguments in ((ours, inputs), (twin, inputs), (wide, wide_inputs)):
            torch.manual_seed(1)
            losses.append(each(**arguments).loss)
            losses[-1].backward()
    # Rounding flips ReLUs in a deep network, so float64 says how far apart two right answers may be.
    error, eager_error = ([each.double() for each in gradients(m)] for m in (model, twin))
    error, eager_error = distance(error, gradients(wide)), distance(eager_error, gradients(wide))
    print(f"{name}: gradients {error:.1e}, eager {eager_error:.1e}")
    torch.testing.assert_close(losses[0], losses[1], rtol=1e-5, atol=0)
    assert error < max(1e-5, 2 * eager_error)
    torch.testing.assert_close(list(model.buffers()), list(twin.buffers()), rtol=1e-4, atol=1e-5)
    assert in_pytorch(profile) <= {"aten.native_dropout.default"}


def test_a_training_step_under_autocast():
    config = transformers.BertConfig(
        num_hidden_layers=1, hidden_dropout_prob=0, attention_probs_dropout_prob=0, **TINY_BERT
    )
    model, ids = transformers.BertForMaskedLM(config), torch.randint(1200, (2, 21))
    twin, exact = copy.deepcopy(model), copy.deepcopy(model)
    with frit.torch.profile() as profile:
        for each in (compiled(model), twin, exact):
            with torch.autocast("cpu", torch.bfloat16, enabled=each is not exact):
                loss = each(ids, labels=ids).loss
            loss.backward()
    assert distance(gradients(model), gradients(exact)) < 1.5 * distance(gradients(twin), gradients(exact))
    assert not profile.fallbacks


def test_bert_compiles_once_for_each_range_of_lengths(load):
    model = load("bert")[0].bert.eval()
    ours, compiles = compiled(model), []
    lengths = (torch.randperm(120)[:50] + 9).tolist()
    with torch.no_grad():
        for length in lengths:
            ids, before = torch.randint(1000, (1, length)), frit.cache_info().compiles
            assert distance(ours(ids)[0], model(ids)[0]) < 1e-5
            compiles.append(frit.cache_info().compiles - before)
    print(list(zip(lengths, compiles, strict=True)))
    assert sum(map(bool, compiles)) <= 2 * math.log2(max(lengths))
