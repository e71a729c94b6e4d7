"""The models that are timed, and in which engines."""

import dataclasses
from typing import Any

#: The engines of each group of rows. Each group has its own table and means.
GROUPS = {
    "inference": ("frit", "frit-packed", "pytorch", "inductor", "inductor-frozen", "onnxruntime", "openvino"),
    "further": ("frit", "pytorch", "inductor"),
    "training": ("frit", "pytorch", "inductor"),
    "decoding": ("frit", "frit-packed", "frit-int8", "pytorch", "inductor"),
}


@dataclasses.dataclass(frozen=True)
class Network:
    #: A class within `transformers`.
    kind: str
    #: Where the published model differs from the default configuration of that class.
    config: dict[str, Any] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Model:
    title: str
    network: Network
    #: Of the input, which is tokens if it has two axes.
    shape: tuple[int, ...]
    group: str = "inference"
    autocast: bool = False
    #: The norm of a result's error may be this share of the result's own.
    tolerance: float = 1e-5


IMAGENET = {"num_labels": 1000}
IMAGE = (3, 224, 224)
# Engines draw different dropout masks, so their losses and gradients are only near.
WITH_DROPOUT = 0.1

BERT = Network("BertModel")
BERT_WITH_HEAD = Network("BertForMaskedLM")
MINILM = Network("BertModel", {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536})
GPT2 = Network("GPT2LMHeadModel")
RESNET = Network("ResNetForImageClassification", IMAGENET)
MOBILENET = Network("MobileNetV2ForImageClassification", IMAGENET)
CONVNEXT = Network("ConvNextForImageClassification", IMAGENET)
VIT = Network("ViTForImageClassification", IMAGENET)
WHISPER = Network(
    "models.whisper.modeling_whisper.WhisperEncoder",
    {"d_model": 512, "encoder_layers": 6, "encoder_attention_heads": 8, "encoder_ffn_dim": 2048},
)

MODELS = {
    "model_bert_1": Model("BERT-base, batch 1", BERT, (1, 128)),
    "model_bert_8": Model("BERT-base, batch 8", BERT, (8, 128)),
    "model_minilm_16": Model("MiniLM-L6, 1 x 16 tokens", MINILM, (1, 16)),
    "model_minilm_512": Model("MiniLM-L6, 4 x 512 tokens", MINILM, (4, 512)),
    "model_resnet50_1": Model("ResNet-50, batch 1", RESNET, (1, *IMAGE)),
    "model_mobilenet": Model("MobileNetV2", MOBILENET, (1, *IMAGE)),
    "model_convnext": Model("ConvNeXt-T", CONVNEXT, (1, *IMAGE)),
    "model_vit": Model("ViT-B", VIT, (1, *IMAGE)),
    "model_whisper": Model("Whisper-base's encoder", WHISPER, (1, 80, 3000)),
    "model_bert_autocast": Model(
        "BERT-base, batch 8, bf16 autocast", BERT, (8, 128), "further", autocast=True, tolerance=0.03
    ),
    "model_gpt2": Model("GPT-2, batch 1", GPT2, (1, 128), "further"),
    "model_resnet50_8": Model("ResNet-50, batch 8", RESNET, (8, *IMAGE), "further"),
    "model_train_bert_1": Model(
        "BERT-base, batch 1, training", BERT_WITH_HEAD, (1, 128), "training", tolerance=WITH_DROPOUT
    ),
    "model_train_bert_8": Model(
        "BERT-base, batch 8, training", BERT_WITH_HEAD, (8, 128), "training", tolerance=WITH_DROPOUT
    ),
    "model_train_resnet50": Model(
        "ResNet-50, batch 8, training", RESNET, (8, *IMAGE), "training", tolerance=0.01
    ),
    "model_decode_gpt2": Model("GPT-2, decoding", GPT2, (1, 128), "decoding"),
}
#: What one call of a decoding row adds to its prompt, and what its cache has room for.
NEW_TOKENS, CACHED_TOKENS = 32, 256
