"""Kernels that outlive their process, in a folder that anything may happen to."""

import contextlib
import os
import pathlib
import resource
import shutil
import signal
import stat

import numpy as np
import pytest

import accelerator
import frit
from checks import check, sample
from children import limited, run_forked, run_python
from simulation import IS_SIMULATED

X = sample(67)
NOBODY = 65534
MISS, HIT = (1, 0), (0, 1)


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("FRIT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def entries(root):
    return sorted(root.glob("kernels/*.frit-kernel"))


def run_afresh(factor=3, **options):
    """Checks a kernel that is not in memory, and gives its counts of compiles and of hits on disk."""
    frit.clear_caches()
    before = frit.cache_info()
    check(frit.jit(lambda x: x / factor, **options)(np.rint(X) * factor), np.rint(X))
    after = frit.cache_info()
    return after.compiles - before.compiles, after.disk_hits - before.disk_hits


def run_in_another_process(device, **environment):
    """As `run_afresh`."""
    source = f"""
        import frit, numpy as np
        x = frit.asarray(np.arange(67, dtype=np.float32) * 3, device="{device}")
        assert frit.jit(lambda x: x / 3)(x).tolist() == list(range(67))
        print(frit.cache_info().compiles, frit.cache_info().disk_hits)
    """
    return tuple(map(int, run_python(source, **environment).split()))


def test_c3_a_second_process_compiles_nothing(request):
    assert (run_afresh(), run_in_another_process(request.config.getoption("--device"))) == (MISS, HIT)


@pytest.mark.cpu_only
def test_c1_another_build_of_frit_has_other_keys(tmp_path):
    module = pathlib.Path(frit._core.__file__)
    copy = shutil.copytree(module.parent, tmp_path / "other" / "frit")
    contents = bytearray(module.read_bytes())
    assert (run_afresh(), run_in_another_process("cpu", PYTHONPATH=str(copy.parent))) == (MISS, HIT)
    contents[contents.index(b"\3\0\0\0GNU\0") + 8] ^= 1  # The linker's note of the build.
    (copy / module.name).write_bytes(contents)
    assert run_in_another_process("cpu", PYTHONPATH=str(copy.parent)) == MISS


def test_c1_options_and_constants_are_in_the_key():
    calls = [{"factor": 4}, {"factor": 3}, {"factor": 3, "fast_math": True}]
    assert [run_afresh(**call) for call in calls * 2] == [MISS] * 3 + [HIT] * 3


@pytest.mark.cpu_only
def test_c3_code_for_other_features_is_a_miss(monkeypatch):
    monkeypatch.delenv("FRIT_CPU_TARGET", raising=False)
    host = frit.jit(frit.negative).explain(X).target
    lower = [level for level in ("x86-64", "x86-64-v2", "x86-64-v3") if level < host]
    assert run_afresh() == MISS
    for target, outcome in {"native": HIT, host: HIT, **dict.fromkeys(lower, MISS)}.items():
        monkeypatch.setenv("FRIT_CPU_TARGET", target)
        assert run_afresh() == outcome, target


@pytest.mark.needs_accelerator
@pytest.mark.skipif(not IS_SIMULATED, reason="needs two kinds of chip")
def test_c3_code_for_another_chip_is_a_miss():
    other = {"FRIT_SIM_ARCHITECTURE": "120", "FRIT_SIM_CHIP": "Ascend910B2"}
    assert (run_afresh(), run_in_another_process(accelerator.KIND, **other)) == (MISS, MISS)


def flipped(contents, place):
    return contents[:place] + bytes([contents[place] ^ 0x10]) + contents[place + 1 :]


def test_c2_a_damaged_entry_is_compiled_again_and_replaced(root):
    run_afresh()
    (entry,) = entries(root)
    good = entry.read_bytes()
    places = np.linspace(0, len(good) - 1, 12, dtype=int)
    for damaged in (*(good[:end] for end in places), *(flipped(good, i) for i in places), good + b"\0"):
        entry.write_bytes(damaged)
        assert run_afresh() == MISS
        assert entry.read_bytes() == good


def test_c2_an_entry_under_the_name_of_another_is_a_miss(root):
    run_afresh(3), run_afresh(5)
    first, second = entries(root)
    first.rename(root / "spare"), second.rename(first), (root / "spare").rename(second)
    assert (run_afresh(3), run_afresh(5)) == (MISS, MISS)


@pytest.mark.parametrize("kind", ["pipe", "folder", "link", "huge"])
def test_c2_only_a_plain_file_of_a_sane_size_is_read(root, kind):
    run_afresh()
    (entry,) = entries(root)
    moved = entry.rename(root / "moved")
    if kind == "huge":
        with entry.open("wb") as file:
            file.truncate(2**40)
    else:
        {"pipe": os.mkfifo, "folder": os.mkdir, "link": lambda path: path.symlink_to(moved)}[kind](entry)
    assert run_afresh() == MISS
    assert entries(root) == [entry]


@pytest.mark.cpu_only
def test_c2_eight_processes_fill_one_empty_cache(root):
    run_forked(*[lambda: [run_afresh(factor) for factor in range(3, 8)]] * 8)
    assert len(entries(root)) == 5
    assert [run_afresh(factor) for factor in range(3, 8)] == [HIT] * 5


def test_c2_a_cache_that_vanishes_is_made_again(root):
    run_afresh()
    shutil.rmtree(root)
    assert (run_afresh(), run_afresh()) == (MISS, HIT)


def give_away(*paths):
    try:
        for path in paths:
            os.chown(path, NOBODY, NOBODY)
    except OSError:
        pytest.skip("needs the right to give a file to another user")


@contextlib.contextmanager
def bound_by_permissions(root, monkeypatch):
    """The superuser is not, so it hands the cache to another user and acts as that one."""
    user = os.geteuid()
    if user == 0:
        give_away(root, *root.rglob("*"))
        monkeypatch.chdir(root)
        monkeypatch.setenv("FRIT_CACHE_DIR", ".")
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)


@pytest.mark.cpu_only
def test_c2_a_read_only_cache_gives_what_it_has(root, monkeypatch):
    run_afresh(3)
    for path in (root, *root.rglob("*")):
        path.chmod(path.stat().st_mode & ~0o222)
    with bound_by_permissions(root, monkeypatch):
        outcomes = [run_afresh(factor) for factor in (3, 5, 5)]
    assert outcomes == [HIT, MISS, MISS]


@pytest.mark.cpu_only
def test_c2_a_file_that_cannot_grow_leaves_no_trace(root):
    def fill():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        with limited(resource.RLIMIT_FSIZE, 100):
            outcomes = run_afresh(), run_afresh()
        assert outcomes == (MISS, MISS)

    run_forked(fill)
    assert not list((root / "kernels").iterdir())


def test_c2_a_path_that_can_be_no_folder_turns_the_cache_off(root):
    root.write_text("a file")
    assert (run_afresh(), run_afresh(), frit.cache_info().disk_folder) == (MISS, MISS, None)


def test_the_cache_is_private_whatever_the_umask(root):
    umask = os.umask(0)
    try:
        run_afresh()
    finally:
        os.umask(umask)
    assert {stat.S_IMODE(path.stat().st_mode) for path in (root, *root.rglob("*"))} == {0o700, 0o600}


@pytest.mark.parametrize("writer", ["group", "anyone", "owner"])
@pytest.mark.parametrize("part", ["root", "folder", "entry"])
def test_code_that_another_user_could_have_written_is_not_loaded(root, part, writer):
    run_afresh()
    path = {"root": root, "folder": root / "kernels", "entry": entries(root)[0]}[part]
    if writer == "owner":
        give_away(path)
    else:
        path.chmod(path.stat().st_mode | (stat.S_IWGRP if writer == "group" else stat.S_IWOTH))
    assert run_afresh() == MISS
    assert (frit.cache_info().disk_folder is None) == (part != "entry")


@pytest.mark.cpu_only
def test_the_least_recently_used_entries_make_way_and_nothing_else_does(root, monkeypatch):
    capacity = 8 * 4096
    monkeypatch.setenv("FRIT_CACHE_BYTES", str(capacity))
    run_afresh(3)
    bystanders = [root / "tuning.json", root / "kernels" / "mine.cu"]
    for path in bystanders:
        path.write_text("kept")
    for factor in range(4, 24):
        for entry in entries(root):  # A file system's clock may tick too slowly to order them.
            os.utime(entry, (0, entry.stat().st_mtime - 10))
        assert (run_afresh(factor), run_afresh(3)) == (MISS, HIT)
        assert (
            sum(entry.stat().st_size for entry in entries(root)) <= frit.cache_info().disk_bytes <= capacity
        )
        if factor % 7 == 0:
            (root / "kernels" / ".frit-tally").unlink()
    assert (run_afresh(23), run_afresh(4)) == (HIT, MISS)
    assert [path.read_text() for path in bystanders] == ["kept"] * 2


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    ("environment", "folder"),
    [
        ({"FRIT_CACHE_DIR": "{}/a/b\udcff/", "XDG_CACHE_HOME": "{}/c"}, "a/b\udcff/kernels"),
        ({"XDG_CACHE_HOME": "{}/c", "HOME": "{}"}, "c/frit/kernels"),
        ({"XDG_CACHE_HOME": "relative", "HOME": "{}"}, ".cache/frit/kernels"),
        ({"FRIT_CACHE_DIR": "", "HOME": "{}"}, None),
        ({"FRIT_CACHE_BYTES": "0", "HOME": "{}"}, None),
        ({}, None),
    ],
)
def test_the_environment_chooses_the_folder(tmp_path, monkeypatch, environment, folder):
    for name in ("FRIT_CACHE_DIR", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    for name, value in environment.items():
        monkeypatch.setenv(name, value.format(tmp_path))
    assert (run_afresh(), run_afresh()) == (MISS, HIT if folder else MISS)
    assert frit.cache_info().disk_folder == (folder and str(tmp_path / folder))
    assert folder or not list(tmp_path.iterdir())


@pytest.mark.parametrize("setting", ["1G", "-1", "9" * 30])
def test_a_malformed_size_is_an_error(monkeypatch, setting):
    monkeypatch.setenv("FRIT_CACHE_BYTES", setting)
    with pytest.raises(ValueError, match="FRIT_CACHE_BYTES"):
        run_afresh()
