"""Tells PyTorch's tracing what some of its versions do not know about their own ops."""

import torch

_library = torch.library.Library("aten", "IMPL", "Meta")


def _encoder_layer(source: torch.Tensor, *_weights_and_options: object) -> torch.Tensor:
    if source.is_nested:
        raise NotImplementedError("the shape of a nested tensor depends on its data")
    return source.new_empty(source.shape)


def register() -> None:
    # It returns nothing, so tracing would drop it, and with it the error for a singular matrix.
    torch.fx.node.has_side_effect(torch.ops.aten._linalg_check_errors.default)
    # With no shape for symbolic sizes, Dynamo would stop compiling the op's caller, for training as well.
    if not torch._C._dispatch_has_kernel_for_dispatch_key("aten::_transformer_encoder_layer_fwd", "Meta"):
        _library.impl("_transformer_encoder_layer_fwd", _encoder_layer)
