"""The matmuls of BERT and GPT-2 layers, in float32.

BERT stores a weight as (out, in), and GPT-2 as (in, out). The base models are 768 wide with 12 heads, and the
larger ones 1024 wide with 16.
"""

import math
from typing import Any

import numpy as np

from bench.engines import Function, Ops
from bench.workloads import F32, Workload, normal

Shape = tuple[int, ...]


def plain(xp: Ops, a: Any, b: Any) -> Any:
    return a @ b


def right_transposed(xp: Ops, a: Any, b: Any) -> Any:
    return a @ b.mT


def left_transposed(xp: Ops, a: Any, b: Any) -> Any:
    return a.mT @ b


def product(name: str, what: str, function: Function, a: Shape, b: Shape) -> Workload:
    def spelled(shape: Shape, is_transposed: bool) -> str:
        return f"({','.join(map(str, shape))}){'^T' * is_transposed}"

    depth = a[-2] if function is left_transposed else a[-1]
    batch = math.prod(np.broadcast_shapes(a[:-2], b[:-2]))
    return Workload(
        f"sweep_{name}",
        f"{what}, {spelled(a, function is left_transposed)} {spelled(b, function is right_transposed)}",
        function,
        [normal(a, F32), normal(b, F32)],
        F32,
        matmul_flops=2 * batch * math.prod(a[-2:]) * math.prod(b[-2:]) // depth,
        group="matmuls",
    )


SWEEP = [
    product("bert_projection", "BERT projection", right_transposed, (8, 128, 768), (768, 768)),
    product("bert_up", "BERT MLP up", right_transposed, (4, 128, 768), (3072, 768)),
    product("bert_down", "BERT MLP down", right_transposed, (4, 128, 3072), (768, 3072)),
    product("bert_large_up", "BERT-large MLP up", right_transposed, (384, 1024), (4096, 1024)),
    product("bert_short", "BERT projection of a sentence", right_transposed, (37, 768), (768, 768)),
    product("bert_scores", "BERT QK^T", right_transposed, (8, 12, 128, 64), (8, 12, 128, 64)),
    product("bert_values", "BERT PV", plain, (8, 12, 128, 128), (8, 12, 128, 64)),
    product("bert_vocabulary", "BERT logits of masked tokens", right_transposed, (77, 768), (30522, 768)),
    product("bert_up_gradient", "BERT MLP weight gradient", left_transposed, (512, 3072), (512, 768)),
    product("bert_key_gradient", "BERT key gradient", left_transposed, (8, 12, 128, 128), (8, 12, 128, 64)),
    product("gpt2_qkv", "GPT-2 QKV", plain, (1024, 768), (768, 2304)),
    product("gpt2_down", "GPT-2 MLP down", plain, (333, 3072), (3072, 768)),
    product("gpt2_scores", "GPT-2 QK^T", right_transposed, (12, 509, 64), (12, 509, 64)),
    product("gpt2_values", "GPT-2 PV", plain, (12, 509, 509), (12, 509, 64)),
    product("gpt2_weight_gradient", "GPT-2 weight gradient", left_transposed, (2046, 768), (2046, 768)),
    product("gpt2_decode_up", "GPT-2 medium MLP up, decoding 4", plain, (4, 1024), (1024, 4096)),
    product("gpt2_decode_qkv", "GPT-2 QKV, decoding 16", plain, (16, 768), (768, 2304)),
    product("gpt2_decode_scores", "GPT-2 QK^T, decoding", right_transposed, (4, 12, 1, 64), (4, 12, 701, 64)),
    product("gpt2_token_down", "GPT-2 MLP down of a token", plain, (3072,), (3072, 768)),
    product("gpt2_token_vocabulary", "GPT-2 logits of a token", plain, (50257, 768), (768,)),
]
