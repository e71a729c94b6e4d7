"""`schedule="tune"`. Which candidate wins depends on timings, so nothing here expects one to."""

import fcntl
import json
import os

import pytest

import frit
from checks import check, sample
from children import run_forked
from simulation import reduced

X, ROW = sample((70, 300)), sample(300, seed=1)
SECONDS = reduced(0.3, 2.0)


def standardise(x, row):
    return (x - x.mean(-1, keepdims=True)) * row


@pytest.fixture
def file(tmp_path):
    return tmp_path / "new folder" / "tuning.json"


def notes(function, *arguments):
    return " ".join(note for kernel in function.explain(*arguments).kernels for note in kernel.notes)


def entries(file):
    document = json.loads(file.read_text())
    assert (document["format"], document["version"]) == ("frit-tuning", 1)
    return document["kernels"]


def test_the_search_changes_no_bit_and_later_runs_use_its_outcome(file, capsys):
    tuned = frit.jit(standardise, schedule=frit.Tuning(SECONDS, file, progress=True))
    assert "not searched yet" in notes(tuned, X, ROW)
    assert not file.exists()
    check(tuned(X, ROW), frit.jit(standardise)(X, ROW))
    assert "100% kernel 1 of 1" in capsys.readouterr().err
    (entry,) = entries(file)
    assert entry["seconds"] <= entry["automatic_seconds"]

    later = frit.jit(standardise, schedule=frit.Tuning(1000, file, progress=True))
    assert f"of {entry['candidates']} candidates" in notes(later, X, ROW)
    check(later(X, ROW), tuned(X, ROW))
    assert (capsys.readouterr().err, entries(file)) == ("", [entry])


def test_tuning_leaves_written_arguments_to_the_call(file):
    def double(x):
        x *= 2

    x = X.copy()
    frit.jit(double, schedule=frit.Tuning(SECONDS / 3, file))(x)
    check(x, X * 2)


@pytest.mark.cpu_only
def test_the_default_file_gathers_kernels_and_shapes(file, monkeypatch, capsys):
    monkeypatch.setenv("FRIT_TUNING_FILE", str(file))
    brief = frit.Tuning(0.01)
    frit.jit(standardise, schedule=brief)(X, ROW)
    frit.jit(standardise, schedule=brief)(X[:9], ROW)
    frit.jit(frit.exp, schedule=brief)(X)
    assert len(entries(file)) == 3
    assert "candidates" in notes(frit.jit(frit.exp, schedule="tune"), X)
    assert capsys.readouterr().err == ""


@pytest.mark.cpu_only
def test_again_searches_what_the_file_has(file, capsys):
    frit.jit(frit.exp, schedule=frit.Tuning(0.01, file))(X)
    frit.jit(frit.exp, schedule=frit.Tuning(0.01, file, progress=True, again=True))(X)
    assert "100%" in capsys.readouterr().err
    assert len(entries(file)) == 1


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ('{"format": "frit-tuning", "version": 1, "kernels": [{"kern', "line 1"),
        ('{"format": "frit-tuning", "version": 2, "kernels": []}', "upgrade frit"),
        ('{"name": "my own data"}', "'format'"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_and_kept(tmp_path, contents, cause):
    (tmp_path / "mine.json").write_text(contents)
    with pytest.raises(ValueError, match=f"mine.json.*{cause}"):
        frit.jit(standardise, schedule=frit.Tuning(1000, tmp_path / "mine.json"))(X, ROW)
    assert (tmp_path / "mine.json").read_text() == contents


@pytest.mark.cpu_only
def test_a_file_that_cannot_be_written_is_refused_before_the_search(tmp_path):
    (tmp_path / "plain").touch()
    with pytest.raises(ValueError, match="cannot be written"):
        frit.jit(standardise, schedule=frit.Tuning(1000, tmp_path / "plain" / "tuning.json"))(X, ROW)


@pytest.mark.cpu_only
@pytest.mark.parametrize("seconds", [0, -1, float("inf"), float("nan"), "10", None])
def test_the_budget_is_a_positive_number(seconds):
    with pytest.raises(frit.Error, match="seconds must be"):
        frit.Tuning(seconds)


@pytest.mark.cpu_only
def test_a_budget_that_tried_nothing_is_not_final(file, capsys):
    frit.jit(standardise, schedule=frit.Tuning(1e-3, file))(X, ROW)
    frit.jit(standardise, schedule=frit.Tuning(1e-3, file, progress=True))(X, ROW)
    assert (capsys.readouterr().err, entries(file)[0]["candidates"]) == ("", 0)
    tuned = frit.jit(standardise, schedule=frit.Tuning(0.2, file))
    assert "a larger one searches again" in notes(tuned, X, ROW)
    tuned(X, ROW)
    (entry,) = entries(file)
    assert entry["candidates"] > 0
    frit.jit(standardise, schedule=frit.Tuning(1e-3, file, again=True))(X, ROW)
    assert entries(file) == [entry]


@pytest.mark.cpu_only
def test_an_interrupt_keeps_the_finished_searches(file, monkeypatch):
    def interrupt(_bar, _done, status):
        if status.startswith("kernel 3"):
            raise KeyboardInterrupt

    monkeypatch.setattr("frit._jit.schedule_options._ProgressBar.__call__", interrupt)
    with pytest.raises(KeyboardInterrupt):
        frit.jit(
            lambda x: (x + 1, x[:9] * 2, x[:, :7].sum()), fusion="none", schedule=frit.Tuning(0.01, file)
        )(X)
    assert len(entries(file)) == 2


@pytest.mark.cpu_only
def test_processes_share_a_file_whatever_else_is_locked(tmp_path):
    def tune(rows):
        return lambda: [frit.jit(frit.exp, schedule=frit.Tuning(1e-3, file))(X[:rows, :n]) for n in (5, 6, 7)]

    file = tmp_path / "tuning.json"
    file.touch()
    folder = os.open(tmp_path, os.O_RDONLY)
    with file.open() as opened:
        fcntl.flock(folder, fcntl.LOCK_EX), fcntl.flock(opened, fcntl.LOCK_EX)
        run_forked(*map(tune, range(2, 6)))
    os.close(folder)
    assert len(entries(file)) == 12
    assert os.listdir(tmp_path) == ["tuning.json"]


@pytest.mark.cpu_only
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_blank_file_is_an_empty_one(tmp_path, encoding):
    (tmp_path / "t.json").write_bytes(" \r\n".encode(encoding))
    frit.jit(frit.exp, schedule=frit.Tuning(1e-3, tmp_path / "t.json"))(X)
    assert len(entries(tmp_path / "t.json")) == 1
