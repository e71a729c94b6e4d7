"""The shapes and strides of traced tensors, whose sizes may be symbolic."""

from __future__ import annotations

import weakref
from typing import Any

import torch

from frit._torch.table import require
from frit._torch.terms import Ints

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
#: For each of PyTorch's sets of symbols, the values that stand in for some which depend on the data.
_assumed: weakref.WeakKeyDictionary[Any, dict[Any, int]] = weakref.WeakKeyDictionary()


def assume_example(size: Any) -> None:
    """Lets frit lower ops on a size that depends on the data, such as the number of a loop's trips."""
    if hint(size) is None:
        _assumed.setdefault(size.node.shape_env, {})[size.node.expr] = 5


def hint(number: Any) -> Any:
    """As `example`, but None for a number that depends on the data."""
    if not isinstance(number, SYMBOLIC):
        return number
    node = number.node
    if node.hint is not None or node.shape_env not in _assumed:
        return node.hint
    symbols = node.shape_env
    known = symbols.backed_var_to_val if hasattr(symbols, "backed_var_to_val") else symbols.var_to_val
    value = node.expr.subs(_assumed[symbols]).xreplace(known)
    return None if value.free_symbols else node.pytype(value)


def example(number: Any) -> Any:
    """The value that a symbolic number had while tracing. Reading it this way adds no guard."""
    value = hint(number)
    require(value is not None or number is None, "a size or number that depends on the data")
    return value


def is_symbolic(traced: Any) -> bool:
    """Whether a traced number, or the size or stride of a traced tensor, may differ from call to call."""
    numbers = (*traced.shape, *traced.stride()) if isinstance(traced, torch.Tensor) else (traced,)
    return any(isinstance(each, SYMBOLIC) for each in numbers)


def example_shape(tensor: torch.Tensor) -> tuple[int, ...]:
    return tuple(map(example, tensor.shape))


def memory_order(tensor: torch.Tensor) -> list[int]:
    """The axes from the slowest to the fastest."""
    shape, strides = example_shape(tensor), [example(stride) for stride in tensor.stride()]
    return sorted(range(len(shape)), key=lambda axis: (-strides[axis], shape[axis] == 1))


def dense_strides(shape: Ints, order: Ints) -> tuple[int, ...]:
    strides, step = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis], step = step, step * max(shape[axis], 1)
    return tuple(strides)


def inverse(order: Ints) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def as_traced(value: Any, traced: Any) -> Any:
    """The value with its axes in the order that they had while tracing, on which a view may depend."""
    if type(value) is not torch.Tensor or value.layout != torch.strided or not has_examples(traced):
        return value
    return in_order(value, memory_order(traced)) if has_no_gaps(traced) and has_no_gaps(value) else value


def in_order(tensor: torch.Tensor, order: Ints) -> torch.Tensor:
    """The tensor or a copy, which has no gaps and whose axes lie in this order."""
    permuted = tensor.permute(order)
    return tensor if permuted.is_contiguous() else permuted.contiguous().permute(inverse(order))


def has_no_gaps(tensor: torch.Tensor) -> bool:
    shape = example_shape(tensor)
    pairs = zip(shape, tensor.stride(), dense_strides(shape, memory_order(tensor)), strict=True)
    return all(extent == 1 or example(stride) == dense for extent, stride, dense in pairs)


def is_dense(tensor: torch.Tensor) -> bool:
    return 0 in example_shape(tensor) or (has_no_gaps(tensor) and example(tensor.storage_offset()) == 0)


def span(tensor: torch.Tensor) -> tuple[int, int]:
    """The first byte of its storage that the tensor reaches, and the one after the last."""
    shape, size = example_shape(tensor), tensor.element_size()
    start = example(tensor.storage_offset())
    reach = sum((extent - 1) * example(stride) for extent, stride in zip(shape, tensor.stride(), strict=True))
    return start * size, (start if 0 in shape else start + reach + 1) * size


def may_repeat_elements(tensor: torch.Tensor) -> bool:
    shape, reach = example_shape(tensor), 1
    for axis in reversed(memory_order(tensor)):
        stride = example(tensor.stride(axis))
        if shape[axis] > 1 and stride < reach:
            return 0 not in shape
        reach += (shape[axis] - 1) * stride
    return False


def has_examples(tensor: torch.Tensor) -> bool:
    """False if a size depends on the data."""
    numbers = (*tensor.shape, *tensor.stride(), tensor.storage_offset())
    return all(hint(each) is not None for each in numbers)


def is_plain(tensor: torch.Tensor) -> bool:
    """Whether it has strides, and neither those nor its shape depend on the data."""
    is_strided = tensor.layout == torch.strided and not tensor.is_nested
    return is_strided and all(hint(each) is not None for each in (*tensor.shape, *tensor.stride()))


def may_overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
    """For two views of one storage."""
    (a_start, a_end), (b_start, b_end) = span(a), span(b)
    return max(a_start, b_start) < min(a_end, b_end)


def overlap_in_part(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Whether two views of one storage have no gaps, and share elements other than place for place."""
    is_same = span(a) == span(b) and list(map(example, a.stride())) == list(map(example, b.stride()))
    return has_no_gaps(a) and has_no_gaps(b) and may_overlap(a, b) and not is_same
