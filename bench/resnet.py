"""The 16 fused kernels of ResNet-50 training that AKG tests, at their full sizes.

x, y, z and dy are float16 images with channels last. The other arguments are float32, with an element for
each channel. `m` is the count of pixels in the batch.
"""

import inspect
import math
from typing import Any

from bench.engines import Function, Ops
from bench.workloads import F16, F32, LAST_STAGE, Workload, batch_norm_sums, near_one, normal

PIXELS = (0, 1, 2)
S56, S112 = (256, 56, 56, 256), (256, 112, 112, 64)


def normalised(xp: Ops, m: int, x: Any, beta: Any, gamma: Any, r: Any, s: Any) -> Any:
    return xp.narrow((xp.widen(x) - s / m) * r * gamma + beta, x)


def input_gradient(xp: Ops, m: int, d: Any, x: Any, v: Any, g: Any, b: Any, p: Any, q: Any, s: Any) -> Any:
    return xp.narrow(p * q / m * ((m * xp.widen(d) - b) - g * (xp.widen(x) - s / m) / v), x)


def masked(xp: Ops, dy: Any, y: Any) -> Any:
    return xp.lib.where(y > 0, dy, 0)


def bn_reduce(xp: Ops, m: int, x: Any) -> Any:
    return batch_norm_sums(xp, x)


def bn_follow_relu(xp: Ops, m: int, beta: Any, gamma: Any, r: Any, s: Any, x: Any) -> Any:
    return xp.relu(normalised(xp, m, x, beta, gamma, r, s))


def bn_double_follow_relu(xp: Ops, m: int, x1: Any, x2: Any, *vectors: Any) -> Any:
    return xp.relu(normalised(xp, m, x1, *vectors[:4]) + normalised(xp, m, x2, *vectors[4:]))


def bn_follow_relu_avgpool(xp: Ops, m: int, z: Any, x: Any, *vectors: Any) -> Any:
    return xp.narrow(xp.widen(xp.relu(z + normalised(xp, m, x, *vectors))).sum(axis=(1, 2)) / 49, x)


def relu_grad(xp: Ops, m: int, dy1: Any, dy2: Any, y: Any) -> Any:
    return masked(xp, dy1 + dy2, y)


def bn_update_grad(xp: Ops, m: int, dy: Any, x: Any, s: Any) -> Any:
    d = xp.widen(dy)
    return d.sum(axis=PIXELS), (d * (xp.widen(x) - s / m)).sum(axis=PIXELS)


def relu_grad_bn_update_grad(xp: Ops, m: int, x: Any, dy: Any, y: Any, s: Any) -> Any:
    return bn_update_grad(xp, m, masked(xp, dy, y), x, s)[::-1]


def relu_grad_bn_double_update_grad(
    xp: Ops, m: int, x1: Any, x2: Any, dy1: Any, dy2: Any, y: Any, s1: Any, s2: Any
) -> Any:
    d = xp.widen(masked(xp, dy1 + dy2, y))
    moments = ((d * (xp.widen(x) - s * (1 / m))).sum(axis=PIXELS) for x, s in ((x1, s1), (x2, s2)))
    return d.sum(axis=PIXELS), *moments


def bn_reduce_grad(xp: Ops, m: int, dy: Any, x: Any, *vectors: Any) -> Any:
    return input_gradient(xp, m, dy, x, *vectors)


def relu_grad_bn_reduce_grad(xp: Ops, m: int, dy: Any, x: Any, y: Any, *vectors: Any) -> Any:
    return input_gradient(xp, m, masked(xp, dy, y), x, *vectors)


def relu_grad_bn_double_reduce_grad(
    xp: Ops, m: int, x1: Any, x2: Any, dy1: Any, dy2: Any, y: Any, b: Any, *vectors: Any
) -> Any:
    d = masked(xp, dy1 + dy2, y)
    sides = ((x1, vectors[:5]), (x2, vectors[5:]))
    return tuple(input_gradient(xp, m, d, x, v, g, b, p, q, s) for x, (v, g, p, q, s) in sides)


def bn_update(xp: Ops, s: Any, t: Any, var: Any, mean: Any) -> Any:
    mu = s * (1 / 12544)
    w = t * (1 / 12544) - mu * mu
    return 1 / xp.lib.sqrt(w + 1.001e-5), 0.100000024 * (var - 1.00007975 * w), 0.100000024 * (mean - mu)


def is_finite(xp: Ops, x: Any) -> Any:
    return xp.lib.isfinite(x).all().reshape(1)


def mul_div_rsqrt_mul_isfinite_red(xp: Ops, a: Any, b: Any) -> Any:
    q = 1 / (b * b)
    r = xp.rsqrt(q)
    return is_finite(xp, a * r), a * r, r, q


def on_images(function: Function, shape: tuple[int, ...], vectors: int, result_dtype: Any) -> Workload:
    """The function takes its images by name, and then `vectors` vectors."""
    names = [name.rstrip("12") for name in inspect.signature(function).parameters][2:]
    inputs = [
        normal(shape, F16) if name in ("x", "y", "z", "dy") else near_one(shape[-1:], F32)
        for name in names
        if name != "vectors"
    ]
    return Workload(
        f"resnet_{function.__name__}",
        f"{function.__name__} ({','.join(map(str, shape))})",
        lambda xp, *arguments: function(xp, math.prod(shape[:3]), *arguments),
        inputs + [near_one(shape[-1:], F32)] * vectors,
        result_dtype,
        group="resnet",
        by_image=True,
    )


def small(name: str, function: Function, inputs: list[Any], result_dtype: Any = F32) -> Workload:
    title = f"{name} ({','.join(map(str, inputs[0].shape))})"
    return Workload(f"resnet_{name}", title, function, inputs, result_dtype, group="resnet")


WEIGHTS = (1, 1, 256, 1024)
RESNET = [
    on_images(bn_reduce, LAST_STAGE, 0, F32),
    on_images(bn_follow_relu, LAST_STAGE, 0, F16),
    on_images(bn_double_follow_relu, LAST_STAGE, 8, F16),
    on_images(bn_follow_relu_avgpool, LAST_STAGE, 4, F16),
    on_images(relu_grad, S56, 0, F16),
    on_images(bn_update_grad, S56, 0, F32),
    on_images(relu_grad_bn_update_grad, S112, 0, F32),
    on_images(relu_grad_bn_double_update_grad, S56, 0, F32),
    on_images(bn_reduce_grad, S56, 6, F16),
    on_images(relu_grad_bn_reduce_grad, S112, 6, F16),
    on_images(relu_grad_bn_double_reduce_grad, S56, 10, F16),
    small("pad", lambda xp, x: xp.pad_channel(xp.half(x)), [normal((7, 7, 3, 64), F32)], F16),
    small("bn_update", bn_update, [normal((2048,), F32, 3, 0.1)] * 4),
    small(
        "l2loss_grad", lambda xp, a, w: xp.widen(a) + 4e-5 * w, [normal(WEIGHTS, F16), normal(WEIGHTS, F32)]
    ),
    small("is_finite", is_finite, [normal(WEIGHTS, F32)]),
    small("mul_div_rsqrt_mul_isfinite_red", mul_div_rsqrt_mul_isfinite_red, [near_one((64,), F32)] * 2),
]
