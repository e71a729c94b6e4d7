import collections
import os
import re
import zlib

import numpy as np
import pytest

# Tests count compiles, and must leave the user's cache alone. The processes that they start inherit this.
os.environ["FRIT_CACHE_DIR"] = ""
os.environ.pop("FRIT_CACHE_BYTES", None)

pytest.register_assert_rewrite("checks", "foreign")

import accelerator  # noqa: E402
import frit  # noqa: E402
import redirection  # noqa: E402
from frit import _errors  # noqa: E402

#: The modules that test kernels. With --device, each call that they make runs on that accelerator.
ON_BOTH_TARGETS = (
    "test_attention",
    "test_changing_floats",
    "test_composite",
    "test_contractions",
    "test_convolution",
    "test_fusion",
    "test_gradient_gaps",
    "test_gradient_rules",
    "test_hints",
    "test_indexing",
    "test_layouts",
    "test_numpy_functions",
    "test_ops_",
    "test_pitfalls_",
    "test_polyhedral",
    "test_pooling",
    "test_scatters_in_place",
    "test_programs",
    "test_reduceat",
    "test_scans_and_scatters",
    "test_schedule_edits",
    "test_transforms_",
    "test_tuning",
    "test_workloads",
    "test_write_loops",
    "test_writes",
)

MARKERS = {
    "every_target": "runs again under each lower CPU level of this machine",
    "needs_gpu": "runs only with --device cuda",
    "needs_ascend": "runs only with --device ascend",
    "needs_accelerator": "runs only with one of those",
    "cpu_only": "tests what only the CPU has",
    "not_on_ascend": "tests lanes, threads or a fusion that Ascend does not have",
    "slow_to_simulate": "--sample leaves it out",
    "never_sampled": "--sample keeps all its cases",
}

#: The devices that each marker confines a test to.
NEEDS = {"needs_gpu": {"cuda"}, "needs_ascend": {"ascend"}, "needs_accelerator": {"cuda", "ascend"}}


def pytest_configure(config):
    if is_for_accelerator(config):
        accelerator.choose(config.getoption("--device"))
    for name, meaning in MARKERS.items():
        config.addinivalue_line("markers", f"{name}: {meaning}")


def is_for_accelerator(config):
    return config.getoption("--device") != "cpu"


def tests_kernels(path):
    return path.name.startswith(ON_BOTH_TARGETS)


def pytest_ignore_collect(collection_path, config):
    name = collection_path.name
    own = ("test_accelerator_", f"test_{config.getoption('--device')}_")
    if is_for_accelerator(config) and name.startswith("test_") and not name.startswith(own):
        return not tests_kernels(collection_path) or None
    return None


def runs_on(item, device):
    if device == "ascend" and item.get_closest_marker("not_on_ascend"):
        return False
    if needs := [devices for marker, devices in NEEDS.items() if item.get_closest_marker(marker)]:
        return all(device in devices for devices in needs)
    return device == "cpu" or (tests_kernels(item.path) and not item.get_closest_marker("cpu_only"))


def sampled(items):
    """A hash picks the case, so that not every test gets its first dtype and its smallest shape."""
    cases = collections.defaultdict(list)
    for item in items:
        if not item.get_closest_marker("slow_to_simulate"):
            is_sampled = tests_kernels(item.path) and not item.get_closest_marker("never_sampled")
            cases[item.function if is_sampled else item].append(item)
    return [min(group, key=lambda item: zlib.crc32(item.name.encode())) for group in cases.values()]


def pytest_collection_modifyitems(config, items):
    kept = [item for item in items if runs_on(item, config.getoption("--device"))]
    if config.getoption("--sample"):
        kept = sampled(kept)
    if config.getoption("--full-size"):  # The longest start first, so that the others fill the gaps.
        kept.sort(key=lambda item: item.path.stem != "test_workloads")
    config.hook.pytest_deselected(items=list(set(items).difference(kept)))
    items[:] = kept


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A shared test ends where it needs what the device lacks. Its own tests say what that may be."""
    try:
        return (yield)
    except _errors.UnsupportedOnDeviceError as refusal:
        if not tests_kernels(item.path):
            raise
        pytest.skip(re.split("[,;]", str(refusal))[0])


@pytest.fixture(autouse=True, scope="module")
def _target(request):
    if not is_for_accelerator(request.config) or not tests_kernels(request.path):
        yield
        return
    with pytest.MonkeyPatch.context() as monkeypatch:
        redirection.install(monkeypatch)
        yield
    frit.clear_caches()


@pytest.fixture(autouse=True)
def _quiet_references():
    """NumPy meets overflow, NaN and division by zero on purpose here."""
    with np.errstate(all="ignore"):
        yield


@pytest.fixture
def _restored_threads():
    before = frit.get_num_threads()
    yield
    frit.set_num_threads(before)
