"""The ops that frit computes by PyTorch's own decompositions.

A decomposition runs when its op is lowered, not during tracing. So the op stays whole in the graph, with
eager mode's errors and strides, and PyTorch runs it whole if frit lacks any of its parts. That takes
about a millisecond for each op and shape, so the ops that models repeat in every layer are lowered by hand.
"""

from __future__ import annotations

import dataclasses
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only
from torch.utils.weak import WeakTensorKeyDictionary

from frit._base.lengths import pinned, sample
from frit._torch.rehearsal import plain_dispatch
from frit._torch.table import LOWERINGS, Lowering, Op, apply, lower_each, overload, qualified, require
from frit._torch.terms import DTYPES, Term, Unsupported, working

#: To be listed, a decomposition has to keep eager mode's values, also for NaN, infinities and 16-bit floats,
#: check every index that eager mode checks, and be about as fast.
_NAMES = """
    elu elu_backward celu glu glu_backward mish mish_backward softplus softplus_backward logit_backward
    hardshrink softshrink softshrink_backward threshold
    log_sigmoid_forward log_sigmoid_backward _prelu_kernel _prelu_kernel_backward soft_margin_loss
    frac deg2rad rad2deg sinc heaviside isposinf isneginf nan_to_num xlogy.Tensor xlogy.Scalar_Self
    xlogy.Scalar_Other nansum count_nonzero count_nonzero.dim_IntList aminmax eye eye.m
    special_entr special_log_ndtr special_xlog1py special_xlog1py.other_scalar special_xlog1py.self_scalar
    logaddexp2 mvlgamma ldexp.Tensor
    linspace linspace.Tensor_Tensor linspace.Tensor_Scalar linspace.Scalar_Tensor
    logspace logspace.Tensor_Tensor logspace.Tensor_Scalar logspace.Scalar_Tensor
    tril_indices triu_indices affine_grid_generator
    block_diag diag_embed diagonal_backward trace rot90 _chunk_cat
    pixel_shuffle pixel_unshuffle channel_shuffle im2col col2im unfold_backward
    isin.Tensor_Tensor isin.Tensor_Scalar
    _unsafe_masked_index _unsafe_masked_index_put_accumulate
    vdot linalg_cross _trilinear _euclidean_dist dist renorm
    norm.Scalar norm.ScalarOpt_dim norm.ScalarOpt_dtype norm.ScalarOpt_dim_dtype
"""
#: For a 16-bit result eager mode rounds their arguments or steps, and so is several ulps away from them.
_NOT_FOR_16_BITS = ("linspace", "logspace", "mvlgamma")


class _Follower(TorchDispatchMode):  # type: ignore[misc]
    """Lowers each op that is called on fake tensors. Those only carry shapes and dtypes."""

    def __init__(self, op: Op, is_pointwise: bool) -> None:
        super().__init__()
        self._op = op
        #: Only a pointwise op does the same whatever its extents are.
        self._extent = sample if is_pointwise else pinned
        self.device = torch.device("cpu" if op.is_on_cpu else "cuda")
        self._terms = WeakTensorKeyDictionary()

    def tensor_for(self, term: Term) -> torch.Tensor:
        tensor = torch.empty(list(map(self._extent, term.shape)), dtype=term.dtype, device=self.device)
        self._terms[tensor] = term
        return tensor

    def term_of(self, tensor: torch.Tensor) -> Term:
        require(tensor in self._terms, "its decomposition has a table of constants")
        term: Term = self._terms[tensor]
        return term

    def __torch_dispatch__(self, part: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if (lowering := LOWERINGS.get(str(part))) is None:
            if part.namespace == "prim":  # It asks for a device or a layout.
                return part(*args, **kwargs)
            with self:
                result = part.decompose(*args, **kwargs)
            require(result is not NotImplemented, f"its decomposition needs {part}")
            return result
        result = part(*args, **kwargs)
        tensors = result if isinstance(result, list | tuple) else [result]
        dtypes = [getattr(each, "dtype", None) for each in tensors]
        require(DTYPES.issuperset(filter(None, dtypes)), "its decomposition needs another dtype")
        op = dataclasses.replace(self._op, dtypes=dtypes, recorded=result)
        terms = apply(lowering, op, *tree_map_only(torch.Tensor, self.term_of, (args, kwargs)))
        for tensor, term in zip(tensors, tree_leaves(terms), strict=True):
            if isinstance(term, Term):
                self._terms[tensor] = term
        return result


def _decomposed(name: str) -> Lowering:
    def lower(op: Op, *args: Any, **kwargs: Any) -> Any:
        whole = overload(name)
        require(whole in decomposition_table, "this PyTorch has no decomposition for it")
        follower = _Follower(op, torch.Tag.pointwise in whole.tags)
        is_narrow = working(op.dtype) != op.dtype
        require(not is_narrow or whole._opname not in _NOT_FOR_16_BITS, "eager mode rounds it otherwise")
        keywords = {each.name for each in whole._schema.arguments if each.kwarg_only}
        storage = {key: x for key, x in (("dtype", op.dtype), ("device", follower.device)) if key in keywords}
        with plain_dispatch(), FakeTensorMode():
            args, kwargs = tree_map_only(Term, follower.tensor_for, tree_map(pinned, (args, kwargs)))
            try:
                with follower:
                    # A decomposition may change a list that it is given, and those of a graph are frozen.
                    args = tuple(list(each) if isinstance(each, list) else each for each in args)
                    results = decomposition_table[whole](*args, **kwargs, **storage)
            except (RuntimeError, AssertionError, IndexError, ValueError) as error:
                raise Unsupported(f"its decomposition fails: {error}".splitlines()[0]) from error
            return tree_map_only(torch.Tensor, follower.term_of, results)

    return lower


lower_each({name: _decomposed(qualified(name)) for name in _NAMES.split()})
