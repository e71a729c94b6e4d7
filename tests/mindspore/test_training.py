"""Training with frit's kernels gives what unfused MindSpore does."""

import subprocess
import sys

import numpy as np
import pytest

USUAL = ["SGD", "Momentum", "Adam", "AdamWeightDecay"]
OTHERS = ["Adam-Nesterov", "RMSProp", "Adagrad", "Adadelta", "AdaFactor", "AdamW"]
CASES = [f"{network} {optimiser}" for network in ("mlp", "cnn", "transformer") for optimiser in USUAL]
CASES += [f"mlp {optimiser}" for optimiser in OTHERS]

#: With these, MindSpore fuses more: softmax, layer norm and the optimiser's update.
EXPANDED = "--opt_level=2 --enable_expand_ops=Softmax,LayerNorm,LayerNormGrad,AdamWeightDecay"
EXPANDED_CASES = ["transformer AdamWeightDecay"]


@pytest.fixture(scope="module")
def unfused(run_in, tmp_path_factory):
    source = f"import training\nresult = training.train_all({CASES}, fuses=False)"
    return run_in(tmp_path_factory.mktemp("unfused"), source)[0]


def train_with_frit(run_in, folder, cases, **environment):
    source = f"""
        import frit, training
        frit.mindspore.enable()
        result = training.train_all({cases}, fuses=True), frit.mindspore.kernels()
    """
    return run_in(folder, source, **environment)[0]


@pytest.fixture(scope="module")
def fused(run_in, tmp_path_factory):
    return train_with_frit(run_in, tmp_path_factory.mktemp("fused"), CASES)


def assert_same(got, want):
    for ours, theirs in zip(got, want, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5 * np.abs(theirs).max())
    assert want[2] != want[0]


def assert_all_are_frits_and_pass_the_check(kernels):
    folder = kernels[0].path.parent
    assert {kernel.path for kernel in kernels} == set(folder.glob("*.info"))
    assert {(kernel.compiler, kernel.reason) for kernel in kernels} == {("frit", "")}
    printed = subprocess.check_output([sys.executable, "-m", "frit", "check", "-q", folder], text=True)
    assert f"{len(kernels)} passed, 0 failed, 0 skipped" in printed


@pytest.mark.parametrize("case", CASES)
def test_losses_and_weights(case, fused, unfused):
    assert_same(fused[0][case], unfused[case])


def test_frit_takes_every_kernel(fused):
    _, kernels = fused
    assert any(kernel.name.startswith("Fused_Adam_") for kernel in kernels)
    assert_all_are_frits_and_pass_the_check(kernels)


def test_more_ops_expanded(run_in, tmp_path, unfused):
    results, kernels = train_with_frit(run_in, tmp_path, EXPANDED_CASES, MS_DEV_GRAPH_KERNEL_FLAGS=EXPANDED)
    for case in EXPANDED_CASES:
        assert_same(results[case], unfused[case])
    assert any("Rsqrt" in kernel.path.read_text() for kernel in kernels)
    assert_all_are_frits_and_pass_the_check(kernels)
