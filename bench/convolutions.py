"""The convolutions of the benchmark's models, in float32, on one input with its channels last in memory.

Each model gives those that take most of its convolutions' time in oneDNN, and one of each further kind.
"""

import dataclasses
import math
from typing import Any

from bench.engines import Ops
from bench.workloads import F32, Workload, normal


def convolution(
    name: str,
    model: str,
    image: tuple[int, ...],
    outputs: int,
    window: int,
    *,
    stride: int = 1,
    padding: int = 0,
    groups: int = 1,
) -> Workload:
    """`image` is the channels and then the spatial extents."""

    def function(xp: Ops, x: Any, w: Any) -> Any:
        return xp.conv(x, w, stride, padding, groups)

    channels, *extents = image
    weight = (outputs, channels // groups, *[window] * len(extents))
    places = math.prod((extent + 2 * padding - window) // stride + 1 for extent in extents)
    kind = "x".join(map(str, weight[2:])) + " depthwise" * (groups > 1) + f" stride {stride}" * (stride > 1)
    return Workload(
        f"conv_{name}",
        f"{model}, window {kind}, ({','.join(map(str, image))}) to {outputs}",
        function,
        [dataclasses.replace(normal(shape, F32), channels_last=True) for shape in ((1, *image), weight)],
        F32,
        matmul_flops=2 * places * math.prod(weight),
        group="convolutions",
    )


CONVOLUTIONS = [
    convolution("resnet50_stem", "ResNet-50", (3, 224, 224), 64, 7, stride=2, padding=3),
    convolution("resnet50_3x3_56", "ResNet-50", (64, 56, 56), 64, 3, padding=1),
    convolution("resnet50_3x3_28", "ResNet-50", (128, 28, 28), 128, 3, padding=1),
    convolution("resnet50_3x3_14", "ResNet-50", (256, 14, 14), 256, 3, padding=1),
    convolution("resnet50_3x3_7", "ResNet-50", (512, 7, 7), 512, 3, padding=1),
    convolution("resnet50_3x3_strided", "ResNet-50", (512, 14, 14), 512, 3, stride=2, padding=1),
    convolution("resnet50_expand_56", "ResNet-50", (64, 56, 56), 256, 1),
    convolution("resnet50_expand_14", "ResNet-50", (256, 14, 14), 1024, 1),
    convolution("resnet50_expand_7", "ResNet-50", (512, 7, 7), 2048, 1),
    convolution("resnet50_reduce_14", "ResNet-50", (1024, 14, 14), 256, 1),
    convolution("resnet50_reduce_7", "ResNet-50", (2048, 7, 7), 512, 1),
    convolution("resnet50_shortcut", "ResNet-50", (1024, 14, 14), 2048, 1, stride=2),
    # This model pads in a step of its own.
    convolution("mobilenet_stem", "MobileNetV2", (3, 225, 225), 32, 3, stride=2),
    convolution("mobilenet_expand_112", "MobileNetV2", (16, 112, 112), 96, 1),
    convolution("mobilenet_expand_14", "MobileNetV2", (64, 14, 14), 384, 1),
    convolution("mobilenet_reduce_7", "MobileNetV2", (960, 7, 7), 160, 1),
    convolution("mobilenet_head", "MobileNetV2", (320, 7, 7), 1280, 1),
    convolution("mobilenet_depthwise", "MobileNetV2", (384, 16, 16), 384, 3, groups=384),
    convolution("mobilenet_depthwise_strided", "MobileNetV2", (96, 113, 113), 96, 3, stride=2, groups=96),
    convolution("convnext_stem", "ConvNeXt-T", (3, 224, 224), 96, 4, stride=4),
    convolution("convnext_depthwise_56", "ConvNeXt-T", (96, 56, 56), 96, 7, padding=3, groups=96),
    convolution("convnext_depthwise_14", "ConvNeXt-T", (384, 14, 14), 384, 7, padding=3, groups=384),
    convolution("convnext_downsample", "ConvNeXt-T", (384, 14, 14), 768, 2, stride=2),
    convolution("vit_patches", "ViT-B", (3, 224, 224), 768, 16, stride=16),
    convolution("whisper_first", "Whisper", (80, 3000), 512, 3, padding=1),
    convolution("whisper_second", "Whisper", (512, 3000), 512, 3, stride=2, padding=1),
]
