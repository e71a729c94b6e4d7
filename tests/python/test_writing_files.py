"""What all writers of files share: links, permissions, streams, drafts and home folders."""

import concurrent.futures
import os
import resource
import signal

import pytest

import frit
from checks import sample
from children import limited, run_forked, run_python
from composite_files import softmax_kernel, write
from frit import _cli, _core

pytestmark = pytest.mark.cpu_only

X = sample(100)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def schedule():
    return frit.jit(frit.exp).explain(X).schedule


@pytest.mark.parametrize("mode", [0o666, 0o600, 0o751], ids=oct)
def test_a_file_keeps_its_permissions(schedule, tmp_path, mode):
    for name in ("s.json", "t.json"):
        (tmp_path / name).touch(), os.chmod(name, mode)
    schedule.save("s.json")
    frit.jit(frit.exp, schedule=frit.Tuning(1e-3, "t.json"))(X)
    assert [os.stat(name).st_mode & 0o777 for name in os.listdir()] == [mode, mode]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root gives files away")
def test_a_file_keeps_its_owner(schedule):
    schedule.save("s.json"), os.chown("s.json", 123, 456), schedule.save("s.json")
    assert (os.stat("s.json").st_uid, os.stat("s.json").st_gid) == (123, 456)


def test_a_link_stays_a_link_even_to_a_new_file(schedule):
    os.mkdir("links"), os.symlink("../s.json", "links/s.json"), os.symlink("loop", "loop")
    for _ in range(2):
        schedule.save("links/s.json")
        assert os.path.islink("links/s.json")
        assert frit.Schedule.load("s.json") == schedule
    with pytest.raises(ValueError, match="loop: cannot be written: Too many levels"):
        schedule.save("loop")


@pytest.mark.parametrize("mode", ["w", "a"])
def test_an_open_file_is_written_where_it_stands(schedule, tmp_path, mode):
    with open("log", mode, buffering=1) as log:
        print("before", file=log)
        schedule.save(f"/dev/fd/{log.fileno()}")
        print("after", file=log)
    assert (tmp_path / "log").read_text() == f"before\n{schedule.to_json()}after\n"


def test_a_pipe_is_written_to(schedule, tmp_path):
    os.mkfifo("pipe")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        text = pool.submit((tmp_path / "pipe").read_text)
        schedule.save("pipe")
    assert text.result() == schedule.to_json()


def test_the_draft_of_a_writer_that_died_is_removed(schedule):
    def die():
        _draft = _core.Draft.open("s.json")
        os._exit(0)

    run_forked(die), run_forked(die)
    assert len(os.listdir()) == 1
    schedule.save("s.json")
    assert os.listdir() == ["s.json"]


def test_a_failed_write_changes_nothing(schedule):
    schedule.save("s.json")
    with (
        limited(resource.RLIMIT_FSIZE, 20),
        pytest.raises(ValueError, match="cannot be written: File too large"),
    ):
        schedule.split("i0", 7).save("s.json")
    assert (os.listdir(), frit.Schedule.load("s.json")) == (["s.json"], schedule)


def test_the_wait_for_another_writer_can_be_interrupted(schedule):
    def wait():
        signal.signal(signal.SIGALRM, signal.default_int_handler), signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            schedule.save("s.json")

    draft = _core.Draft.open("s.json")
    run_forked(wait)
    draft.close()
    assert os.listdir() == []


def test_a_tilde_is_the_home_folder(schedule, tmp_path, monkeypatch):
    os.mkdir("home"), monkeypatch.setenv("HOME", str(tmp_path / "home"))
    write(tmp_path / "home/k.json", softmax_kernel())
    schedule.save("~/s.json")
    frit.jit(frit.exp, schedule="~/s.json"), frit.load_composite("~/k.json")
    frit.jit(frit.exp, schedule=frit.Tuning(1e-3, "~/t.json"))(X)
    assert _cli.main(["run", "~/k.json", "--save-inputs=~/in"]) == 0
    assert _cli.main(["run", "~/k.json", "x=~/in/x.npy", "--output=~/y.npy"]) == 0
    run_python(
        "import frit; frit.jit(frit.exp, schedule=frit.Tuning(1e-3))(frit.ones(9))",
        FRIT_CACHE_DIR="~/cache",
        FRIT_DUMP="~/dump",
        FRIT_TUNING_FILE="~/default.json",
    )
    assert os.listdir() == ["home"]
    assert {"cache", "dump", "default.json", "t.json", "y.npy"} < set(os.listdir("home"))


def test_a_name_need_not_be_utf_8(schedule):
    name = os.fsdecode(b"\xff.json")
    for read in (frit.Schedule.load, frit.load_composite, lambda path: frit.jit(frit.exp, hint=path)):
        with pytest.raises(frit.Error, match=r"ff\.json: cannot be read"):
            read(name)
    schedule.save(name)
    with pytest.raises(frit.Error, match=r"ff\.json: its 'format'"):
        frit.jit(frit.exp, schedule=frit.Tuning(1e-3, name))(X)
