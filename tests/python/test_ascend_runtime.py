"""What differs on an Ascend: DLPack, the pool of memory, and what `frit info` says."""

import gc

import numpy as np
import pytest

import frit
from accelerator import down, up
from checks import check, sample
from children import run_python
from simulation import IS_SIMULATED

pytestmark = pytest.mark.needs_ascend

X = sample((6, 35))
EXTENSION_DEVICE = 12


class Producer:
    """Another library's array, which like torch_npu's knows no streams."""

    def __init__(self, array):
        self._array = array

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()

    def __dlpack__(self):
        return self._array.__dlpack__()


def test_dlpack_shares_memory_as_a_device_for_extensions():
    x = up(X) * 2
    assert x.__dlpack_device__() == (EXTENSION_DEVICE, 0)
    shared = frit.from_dlpack(Producer(x[1:].T))
    check(down(shared), 2 * X[1:].T)
    shared[...] = 1
    check(down(x), np.concatenate([2 * X[:1], np.ones_like(X[1:])]))


def test_dlpack_copies_to_and_from_the_cpu_on_request():
    check(np.from_dlpack(up(X), device="cpu"), X)
    check(down(frit.from_dlpack(Producer(up(X)), device="cpu"), "cpu"), X)
    check(down(frit.from_dlpack(X, device="ascend")), X)


def test_an_imported_array_outlives_the_work_on_it():
    result = frit.negative(Producer(up(X)))
    gc.collect()
    frit.clear_caches()
    check(down(result), -X)


def test_the_devices_are_listed():
    assert "ascend:0" in frit.__array_namespace_info__().devices()
    source = "from frit._cli import main; main(['info'])"
    rows = dict(line.split(None, 1) for line in run_python(source).splitlines())
    assert "ascend:0" in rows["devices"]
    assert rows["ascend:0"].startswith("Ascend9")


POOLED = """
    import frit, numpy as np
    x = frit.asarray(np.ones(1 << 18, np.float32), device="ascend")
    for size in range(200):
        x = x + 1
        frit.asarray(np.zeros((size + 1) << 12, np.int8), device="ascend")
    assert x[-4:].tolist() == [201] * 4
    frit.synchronize("ascend")
    print(frit.cache_info().pooled_bytes)
"""


@pytest.mark.skipif(not IS_SIMULATED, reason="needs a device with little memory")
@pytest.mark.parametrize(("pools", "limit"), [("1", 1 << 20), ("0", 0)])
def test_queued_work_keeps_its_memory_and_the_pool_its_limit(pools, limit):
    assert int(run_python(POOLED, FRIT_ASCEND_POOL=pools, FRIT_SIM_MEMORY=str(8 << 20))) <= limit


def test_a_wrong_setting_of_the_pool_is_named():
    source = """
        import frit
        try:
            frit.synchronize("ascend")
        except ValueError as error:
            print(error)
    """
    assert "FRIT_ASCEND_POOL must be 0 or 1, not 'off'" in run_python(source, FRIT_ASCEND_POOL="off")
