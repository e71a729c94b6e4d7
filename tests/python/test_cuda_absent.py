"""What the CUDA back end does on a machine without a GPU."""

import os
import subprocess
import sys

import numpy as np
import pytest

import frit
from checks import sample

USES = """
import frit, numpy as np
x = frit.asarray([1.0, 2.0])
for use in (
    lambda: x.to_device("cuda"),
    lambda: frit.zeros(3, device="cuda:1"),
    lambda: frit.ones_like(x, device="cuda"),
    lambda: frit.random.key(0, device="cuda"),
    lambda: frit.jit(lambda s: frit.arange(3, device="cuda") * s)(np.float32(2)),
    lambda: x.__dlpack__(dl_device=(2, 0)),
    frit.synchronize,
):
    try:
        use()
    except frit.DeviceError as error:
        print(error)
print((x + x).tolist())
"""


def test_each_use_says_what_is_missing_and_the_cpu_carries_on():
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "FRIT_SIM_DEVICES": "0"}
    child = subprocess.run(
        [sys.executable, "-c", USES], env=hidden, capture_output=True, text=True, check=True
    )
    *messages, result = child.stdout.splitlines()
    assert (len(messages), result) == (7, "[2.0, 4.0]")
    assert all("NVIDIA driver is missing" in line or "finds no GPU" in line for line in messages), messages


def test_explain_gives_the_source_for_any_gpu():
    @frit.jit
    def shifted(x):
        assert x.device == "cuda:7"
        return frit.softmax(x + frit.arange(x.shape[1], device=x.device))

    (kernel,) = shifted.explain(sample((37, 67)), device="cuda:7").kernels
    assert 'extern "C" __global__' in kernel.source


def test_a_traced_function_has_one_device():
    with pytest.raises(ValueError, match="argument 'x' is on cpu, but zeros asks for cuda:0"):
        frit.jit(lambda x: x + frit.zeros(3, device="cuda"))(np.ones(3))
    with pytest.raises(ValueError, match="is for cuda:0, but to_device asks for cpu"):
        frit.jit(lambda x: x.to_device("cpu")).explain(np.ones(3), device="cuda")


@pytest.mark.parametrize("folder", ["cu13/lib", "cuda_nvrtc/lib", "cublas/lib"])
def test_the_folders_of_nvidias_wheels_are_searched(folder, tmp_path, monkeypatch):
    (tmp_path / "nvidia" / folder).mkdir(parents=True)
    added = []
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(frit._core, "add_library_folder", added.append)
    frit._base.runtime.add_wheel_folders()
    assert os.fsencode(tmp_path / "nvidia" / folder) in added
