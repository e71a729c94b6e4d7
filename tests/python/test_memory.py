"""Memory is bounded and given back, and running out of it is an ordinary error."""

import gc
import pathlib
import resource

import numpy as np
import pytest

import frit
from checks import F32, check, sample, unrolled
from children import limited, run_forked, status, with_spare_memory
from frit import _core

MB = 1 << 20


def footprint():
    gc.collect()
    return np.array([status("VmRSS"), pathlib.Path("/proc/self/maps").read_text().count("\n")])


def test_r4_memory_and_mappings_level_off_over_2000_closures():
    def use(k):
        weights = np.full(MB // 4, k, F32)
        assert frit.jit(lambda x: x + weights[-1:])(np.ones(1, F32)) == k + 1

    def churn():
        footprints = []
        for start in (0, 500, 1000, 1500):
            for k in range(start, start + 500):
                use(k)
            footprints.append(footprint())
        assert (footprints[-1] - footprints[0] < [64 * MB, 50]).all(), footprints

    run_forked(churn)


def test_r4_clearing_the_caches_gives_back_code_and_memory():
    def executable_bytes():
        lines = map(str.split, pathlib.Path("/proc/self/maps").read_text().splitlines())
        spans = [fields[0].split("-") for fields in lines if fields[1] == "r-xp" and len(fields) == 5]
        return sum(int(end, 16) - int(start, 16) for start, end in spans)

    frit.clear_caches()
    gc.collect()
    before, divide = executable_bytes(), frit.jit(lambda x: x // 7)
    divide(np.arange(MB))
    info = frit.cache_info()
    assert (info.kernels, info.pooled_bytes, executable_bytes() > before) == (1, 8 * MB, True)
    frit.clear_caches()
    info = frit.cache_info()
    assert (info.kernels, info.pooled_bytes, executable_bytes()) == (0, 0, before)


def step(counts, a, b):
    counts += 1
    product = (a + counts[0]) @ b
    return product + product.T[::-1]


@pytest.mark.parametrize("is_compiled", [True, False])
def test_running_out_of_memory_at_any_point_leaves_the_arguments_as_they_were(is_compiled):
    a = np.rint(sample((2048, 16)))
    want = step(np.zeros(3, F32), a, a.T)

    def attempt(compiled, spare):
        counts = np.zeros(3, F32)
        try:
            with with_spare_memory(spare):
                result = compiled(counts, a, a.T)
        except MemoryError:
            check(counts, np.zeros(3, F32))
            return False
        assert np.array_equal(result, want) and (counts == 1).all()
        return True

    def squeeze():
        frit.clear_caches()
        frit.set_num_threads(3)
        compiled = frit.jit(step)
        if is_compiled:
            assert attempt(compiled, 1024 * MB)
            _core.clear_caches()  # The pooled memory goes, and the trace stays.
        assert not attempt(compiled, 0)
        assert any(attempt(compiled, spare) for spare in range(0, 256 * MB, MB))

    run_forked(squeeze)


def test_a_trace_that_runs_out_of_memory_raises():
    def endless(x):
        unrolled(lambda x, step: np.concatenate([x[1:], x[:1] + step]), x, 10**7)

    def squeeze(spare):
        frit.clear_caches()
        with pytest.raises(MemoryError), with_spare_memory(spare):
            frit.jit(endless)(np.ones(4))
        check(frit.negative(np.ones(2)), -np.ones(2))

    run_forked(*(lambda spare=spare: squeeze(spare * MB) for spare in (0, 3, 6, 11)))


@pytest.mark.parametrize(
    ("kind", "field"), [(resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData")]
)
def test_the_pool_leaves_most_of_the_room_under_a_limit_to_others(kind, field):
    def hoard():
        frit.clear_caches()
        x, negate = np.ones(MB), frit.jit(frit.negative)
        results = [negate(x) for _ in range(16)]
        with limited(kind, status(field) + 16 * MB):
            results.clear()
            assert 0 < frit.cache_info().pooled_bytes <= (16 * 8 + 16) * MB / 4
            np.empty(100 * MB, np.uint8)

    run_forked(hoard)


@pytest.mark.parametrize("jit", [frit.jit, lambda fn: fn], ids=["jit", "eager"])
def test_a_result_larger_than_any_memory_is_a_memory_error(jit):
    column = np.broadcast_to(np.float32(1), (1 << 28, 1))
    with pytest.raises(MemoryError, match="cannot allocate") as raised:
        jit(lambda x: frit.add(x, x.T))(column)
    assert isinstance(raised.value, frit.Error)
    check(frit.add(column[:2], column[:1]), np.full((2, 1), 2, F32))
