"""What the ops that are lowered through PyTorch's decompositions keep of eager mode."""

import pytest
import torch
import torch.nn.functional as F

import frit.torch
from compiling import check, compiled


def test_an_op_runs_whole_in_pytorch_if_a_part_is_lacking():
    with frit.torch.profile() as profile:
        compiled(torch.isin)(torch.arange(5), torch.arange(500))
    assert [(each.op, each.reason) for each in profile.fallbacks] == [
        ("aten.isin.Tensor_Tensor", "its decomposition needs aten.sort.default")
    ]


def test_a_decomposition_adds_no_guard_on_sizes():
    def function(x):
        return torch.diag_embed(F.softplus(x)).rot90() + torch.eye(x.shape[0])

    function_in_frit = compiled(function, dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True), frit.torch.profile() as profile:
        for x in (torch.randn(5), torch.randn(8)):
            torch.testing.assert_close(function_in_frit(x), function(x))
    assert not profile.fallbacks


@pytest.mark.parametrize(
    "mode", [lambda: torch.autocast("cpu"), torch.inference_mode, lambda: torch.device("cpu")]
)
def test_the_callers_modes_do_not_reach_a_decomposition(mode):
    with mode():
        check(lambda a, b: (torch.cdist(a, b), F.glu(a)), torch.randn(30, 4), torch.randn(40, 4))


def test_the_errors_are_those_of_the_whole_op():
    with pytest.raises(RuntimeError, match="not implemented for 'Long'"):
        compiled(F.mish)(torch.arange(3))


def test_a_decomposition_that_rounds_otherwise_is_not_used():
    check(
        lambda x: torch.logspace(x, 5, 4, 3.14, dtype=torch.bfloat16),
        torch.tensor(9.0),
        fallbacks=["aten.logspace.Tensor_Scalar"],
    )
