"""BERT's attention piece: mask, softmax and dropout in float16."""

import functools

import numpy as np

import frit
from checks import F16, F64, Near, ulp
from frit._fuzz import philox
from workloads.case import case

SHAPE = (64, 12, 128, 128)
RATE = 0.1


def attention(mask, scores, key, *, training):
    logits = (1 - mask) * -10000.0 + scores
    return frit.dropout(frit.softmax(logits, axis=-1), RATE, key=key, training=training)


def reference(mask, scores, key, *, training):
    logits = ((F16.type(1) - mask) * F16.type(-10000) + scores).astype(F64)
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    p = weights / weights.sum(axis=-1, keepdims=True)
    if not training:
        return Near(p, ulp(p, F16), F16)
    # The softmax is rounded before it is scaled, and a dropped element is exactly zero.
    scale = philox.kept(key, p.shape, RATE) / (1 - RATE)
    return Near(p * scale, (ulp(p, F16) + ulp(p * scale, F16) / 2) * scale, F16)


def gaussian_inputs(draw):
    """The original data. Most rows come out one-hot, and the last logit is made to overflow."""
    rng = np.random.RandomState(0)
    mask, scores = (rng.normal(0, 1, draw.fit(SHAPE)).astype(F16) for _ in range(2))
    mask.flat[-1] = -6
    return [mask, scores, frit.random.key(0x0123456789ABCDEF)]


def binary_inputs(draw):
    """Each row has its own share of masked places, and in some that is all of them."""
    shape = draw.fit(SHAPE)
    mask = draw.rng.random(shape, np.float32) < draw.rng.uniform(-0.05, 1.05, (*shape[:-1], 1))
    return [mask.astype(F16), draw.normal(shape, F16), frit.random.key(0xFEDCBA9876543210)]


def cases():
    for mask, inputs in {"": gaussian_inputs, "_binary_mask": binary_inputs}.items():
        for mode, training in {"": False, "_training": True}.items():
            function, expected = (functools.partial(f, training=training) for f in (attention, reference))
            yield case(f"bert_attention_f16{mask}{mode}", function, expected, inputs)
