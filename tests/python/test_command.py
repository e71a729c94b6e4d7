"""The command `frit`: what it prints and writes, and its exit statuses."""

import json
import os
import resource
import subprocess
import sys
import textwrap
import unittest.mock

import numpy as np
import pytest

import frit
from checks import check, sample
from children import PATIENCE, limited, with_spare_memory
from composite_files import SHARED, constant, kernel, needs_shared, operator, softmax_kernel, tensor, write
from frit import _cli, _core
from frit._cli import kernels, sampling

A, B = sample((3, 40)), sample((3, 40), seed=1)


@pytest.fixture(autouse=True)
def _in_a_folder_of_kernels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    a, b, difference, twice = (tensor(name, A.shape) for name in ("a", "b", "difference", "twice"))
    subtract = operator("Sub", [a, b], difference)
    storing = [
        subtract,
        operator("Mul", [b, constant(2.0)], twice),
        operator("Assign", [a, twice], tensor("new", A.shape)),
    ]
    (tmp_path / "kernels").mkdir()
    write(tmp_path / "kernels/subtract.json", kernel([a, b], [subtract]))
    write(tmp_path / "kernels/storing.json", kernel([a, b], storing, [difference]))
    write(tmp_path / "kernels/softmax.json", softmax_kernel(-1, 67))
    np.save("a.npy", A), np.save("b.npy", B)


@pytest.fixture
def command(capsys):
    def run(line, status=0):
        got = _cli.main(line.split())
        printed = capsys.readouterr()
        assert got == status, printed
        assert "Traceback" not in printed.err
        return printed.out + printed.err

    return run


@pytest.mark.parametrize("name", ["run", "explain", "check", "bench", "tune", "fuzz", "info"])
def test_each_command_has_help(command, name):
    assert name in command("--help")
    assert command(f"{name} --help").startswith(f"usage: frit {name}")


def test_it_runs_as_a_module():
    def run(*words):
        return subprocess.run(
            [sys.executable, "-m", "frit", *words], capture_output=True, text=True, check=False
        )

    assert run("--version").stdout == f"frit {frit.__version__}\n"
    assert run().returncode == 2


@pytest.mark.parametrize(
    "inputs", ["a.npy b.npy", "b=b.npy a.npy", "named.npz", "unnamed.npz", "odd.npy b.npy"]
)
def test_run_takes_inputs_by_order_or_by_name(command, inputs):
    np.savez_compressed("named.npz", b=B, a=A), np.savez("unnamed.npz", A, B)
    np.save("odd.npy", np.asfortranarray(A).astype(">f4"))
    assert "difference  float32  (3, 40)" in command(f"run kernels/subtract.json {inputs} -o out.npy")
    check(np.load("out.npy"), A - B)


def test_run_saves_outputs_and_stored_inputs_and_changes_no_input_file(command):
    command("run kernels/storing.json a.npy b.npy -o out.npz")
    command("run kernels/storing.json a.npy b.npy -o out")
    saved = np.load("out.npz")
    assert list(saved) == ["difference", "a"]
    check((saved["difference"], saved["a"]), (A - B, 2 * B))
    check((np.load("out/a.npy"), np.load("a.npy")), (2 * B, A))


def test_run_makes_up_inputs_from_a_seed(command):
    line = "run kernels/subtract.json a.npy --random --save-inputs in.npz -o out.npy --seed"
    assert command(f"{line} 1") != command(f"{line} 2") == command(f"{line} 2")
    check(np.load("out.npy"), A - np.load("in.npz")["b"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run missing.json", "missing.json"),
        ("run a.npy", "a.npy"),
        ("run kernels/subtract.json a.npy", "no file gives the input 'b'"),
        ("run kernels/subtract.json a.npy b.npy a.npy", "one array too many"),
        ("run kernels/subtract.json c=a.npy", "no input is called 'c'"),
        ("run kernels/subtract.json wide.npy b.npy", "--cast converts it"),
        ("run kernels/subtract.json short.npy b.npy", "its shape is (2, 40)"),
        ("run kernels/subtract.json cut.npy b.npy", "cut.npy: cannot be read"),
        ("run kernels/subtract.json objects.npy b.npy", "objects.npy: cannot be read"),
        ("run kernels/storing.json -o out.npy", "name an .npz file"),
        ("run kernels/subtract.json --device tpu", "unknown device"),
        ("run kernels/subtract.json --schedule best", "none of auto, polyhedral, tune"),
        ("run kernels/subtract.json --schedule kernels/softmax.json", "softmax.json"),
        ("explain kernels/subtract.json --html no/page.html", "no/page.html: No such file"),
        (
            "run kernels/subtract.json b.npy a.npy",
            "named after the input 'b', but stands at the place of 'a'",
        ),
        ("run kernels/subtract.json b.npy --random", "named after the input 'b'"),
        ("run kernels/subtract.json empty", "holds no input"),
        ("check empty", "holds no kernel"),
    ],
)
def test_wrong_input_is_named(command, tmp_path, line, cause):
    (
        np.save("wide.npy", A.astype(np.float64)),
        np.save("short.npy", A[:2]),
        np.save("objects.npy", A.astype(object)),
    )
    (tmp_path / "cut.npy").write_bytes((tmp_path / "a.npy").read_bytes()[:-9])
    (tmp_path / "empty").mkdir()
    assert cause in command(line, 2)


def test_run_reads_the_folder_that_it_saved(command):
    command("run kernels/subtract.json --save-inputs saved -o saved")
    command("run kernels/subtract.json saved -o again.npy")
    check(np.load("again.npy"), np.load("saved/difference.npy"))
    command("run kernels/subtract.json a.npy a.npy"), command("run kernels/subtract.json a=b.npy b=a.npy")


@pytest.mark.parametrize(
    "line",
    [
        "run kernels/storing.json a.npy b.npy -o .",
        "run kernels/subtract.json a.npy b.npy -o link.npy",
        "run kernels/subtract.json a.npy --random --save-inputs .",
        "run kernels/storing.json --save-inputs new -o new",
        "run kernels/subtract.json --save-inputs new.npz -o ./new.npz",
        "explain kernels/subtract.json --html kernels/subtract.json",
        "explain kernels/subtract.json a.npy --save-schedule a.npy",
        "explain kernels/subtract.json --html new --save-schedule new",
    ],
)
def test_no_command_replaces_a_file_that_it_needs(command, tmp_path, line):
    os.symlink("b.npy", "link.npy")
    before = files_under(tmp_path)
    assert "would replace a file" in command(line, 2)
    assert files_under(tmp_path) == before


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "option", ["run -o out.npz", "run -o out", "run --save-inputs out", "explain --html out.html"]
)
def test_a_full_disk_leaves_earlier_files_whole(command, tmp_path, option):
    small, large = tensor("small", [2]), tensor("large", [999])
    negations = [operator("Neg", [x], x | {"tensor_name": f"not_{x['tensor_name']}"}) for x in (small, large)]
    write(tmp_path / "k.json", kernel([small, large], negations, [op["output_desc"][0] for op in negations]))
    command(f"{option} k.json")
    before = files_under(tmp_path)
    with limited(resource.RLIMIT_FSIZE, 1000):
        printed = command(f"{option} k.json" + " --seed 1" * option.startswith("run"), 2)
    assert option.split()[-1] in printed
    assert "File too large" in printed
    assert files_under(tmp_path) == before


def copying(tmp_path, dtype):
    x, y = tensor("x", [2], dtype), tensor("y", [2], dtype)
    write(tmp_path / "k.json", kernel([x], [operator("Cast", [x], y)]))


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        (np.int64([1, 2**31]), "int32"),
        (np.int8([1, -1]), "uint64"),
        (np.uint64([1, 2**63]), "int64"),
        (np.float32([1, 2**63]), "int64"),
        (np.float16([1, np.inf]), "int32"),
        (np.float32([1, np.nan]), "uint8"),
        (np.float32([1, 1e5]), "float16"),
        (np.float64([1, 1e300]), "bfloat16"),
    ],
    ids=str,
)
def test_cast_refuses_what_does_not_fit(command, tmp_path, values, dtype):
    copying(tmp_path, dtype), np.save("x.npy", values)
    assert f"x.npy: its value {values[1]} does not fit {dtype}" in command("run k.json x.npy --cast", 2)


def test_cast_warns_of_fractions_and_reads_bfloat16(command, tmp_path):
    copying(tmp_path, "int8"), np.save("x.npy", [-128.0, 127.0]), np.save("halves.npy", [1, 127.5])
    assert "warning" not in command("run k.json x.npy --cast")
    assert "halves.npy: --cast changes values, such as 127.5 to 127" in command(
        "run k.json halves.npy --cast"
    )
    copying(tmp_path, "bfloat16"), command("run k.json x.npy --cast -o narrow.npy")
    copying(tmp_path, "float32")
    assert "it holds bfloat16" in command("run k.json narrow.npy", 2)
    command("run k.json narrow.npy --cast -o wide.npy")
    check(np.load("wide.npy"), np.float32([-128, 127]))


@pytest.mark.parametrize(
    ("name", "attributes", "symbols", "shape"),
    [
        ("Add", {}, None, (3, 40)),
        ("Add", {}, ["n", "m"], (3, 40)),
        ("MatMul", {"transpose_a": True}, None, (3, 40)),
        ("Concat", {"axis": 0}, None, (3, 40)),
        ("Transposed", {}, None, (40, 3)),
    ],
)
def test_made_up_inputs_fit_the_given_ones(command, tmp_path, name, attributes, symbols, shape):
    a, b = (tensor(each, [-1, -1], symbolic_shape=symbols) for each in "ab")
    turned, y = tensor("turned", [-1, -1]), tensor("y", [-1, -1])
    both = [operator("Transpose", [b], turned, perm=[1, 0]), operator("Add", [a, turned], y)]
    write(
        tmp_path / "k.json",
        kernel([a, b], both if name == "Transposed" else [operator(name, [a, b], y, **attributes)]),
    )
    command("run k.json a.npy --random --save-inputs in.npz"), command("explain k.json a.npy")
    assert np.load("in.npz")["b"].shape == shape


def test_explain_needs_no_memory_for_the_inputs(command, tmp_path):
    write(tmp_path / "k.json", softmax_kernel(2**18, 2**18))
    with with_spare_memory(1 << 30):
        assert "reads 274877.9 MB" in command("explain k.json")


@pytest.mark.parametrize("name", ["storing", "softmax"])
def test_explain_shows_what_a_call_launches(command, name):
    path = f"kernels/{name}.json"
    inputs = sampling.random(kernels.Kernel.read(path), 67, 0)
    assert command(f"explain {path}") == str(frit.load_composite(path).explain(*inputs, device="cpu"))


def test_check_follows_links_and_passes_over_frits_own_files(command, tmp_path):
    (tmp_path / "all").mkdir()
    os.symlink("../kernels", "all/linked"), os.symlink("../all", "kernels/back"), os.symlink("no", "all/lost")
    (tmp_path / "all/tuned.json").write_text("\n")
    command("tune all --seconds 0.001 --tuning-file all/tuned.json")
    command("explain kernels/softmax.json --save-schedule all/s.json")
    printed = command("check all all/s.json")
    assert "3 passed, 0 failed" in printed
    assert "all/lost: the link leads nowhere" in printed


def test_a_manual_check_plans_the_kernel_once(command, tmp_path, monkeypatch):
    inputs, outputs = ([tensor(f"{name}{i}", [9 + i]) for i in range(4)] for name in "xy")
    negations = [operator("Neg", [x], y) for x, y in zip(inputs, outputs, strict=True)]
    write(tmp_path / "k.json", kernel(inputs, negations, outputs))
    once = unittest.mock.Mock(side_effect=[unittest.mock.DEFAULT], wraps=_core.explain)
    monkeypatch.setattr(_core, "explain", once)
    assert "manual (4 edits)" in command("check k.json --schedule manual")


def test_a_killed_command_takes_its_process_with_it():
    source = """
        import time
        from frit._base.forked import Forked
        Forked(lambda seconds: print(flush=True) or time.sleep(seconds)).ask(1000)
    """
    with subprocess.Popen([sys.executable, "-c", textwrap.dedent(source)], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        parent.kill()
        parent.communicate(timeout=PATIENCE)  # The pipe ends with its last writer.


def test_explain_gives_text_a_page_and_a_schedule_to_edit(command, tmp_path):
    assert command("explain kernels/softmax.json --fusion none").startswith("5 kernels")
    assert "__global__" in command("explain kernels/softmax.json --device cuda --source")
    command("explain kernels/softmax.json --html page.html --save-schedule s.json")
    assert "<title>Fused_test</title>" in (tmp_path / "page.html").read_text()
    schedule = json.loads((tmp_path / "s.json").read_text())
    schedule["kernels"][0]["nests"][0]["loops"] = [{"role": "grid", "axis": "i0", "by": 5}]
    write(tmp_path / "s.json", schedule)
    assert "grid i0 by 5" in command("explain kernels/softmax.json --schedule s.json")
    assert "1 passed" in command("check kernels/softmax.json --schedule s.json")


def test_check_uses_each_schedule_and_a_hint_beside_the_file(command, tmp_path):
    write(
        tmp_path / "kernels/subtract.hint.json", {"schedule": ["{ S[i] -> [i/8] }", "{ S[i] -> [i mod 8] }"]}
    )
    printed = command("check kernels --schedule auto --schedule polyhedral --schedule manual")
    assert "subtract.json: 1 launch; auto, polyhedral, manual (1 edit), its hint" in printed
    assert printed.endswith("3 kernels on cpu: 3 passed, 0 failed, 0 skipped\n")
    assert "2 passed, 0 failed, 1 skipped" in command("check kernels --max-elements 200")


def test_check_carries_on_past_bad_files_wrong_values_and_crashes(command, tmp_path, monkeypatch):
    call = kernels.call

    def faulty(kernel, inputs, **options):
        if "storing" in kernel.label:
            os._exit(9)
        results = call(kernel, inputs, **options)
        return [x._replace(array=x.array + ("softmax" in kernel.label)) for x in results]

    (tmp_path / "kernels/broken.json").write_text('{"op_desc": [')
    monkeypatch.setattr(kernels, "call", faulty)
    broken, wrong, crashed, count = command("check kernels -q", 1).splitlines()
    assert broken.startswith("FAILED  kernels/broken.json")
    assert "'y': 4489 of 4489 elements differ" in wrong
    assert "its process ended: exit status 9" in crashed
    assert count.endswith("1 passed, 3 failed, 0 skipped")


def test_tune_stores_what_bench_then_uses(command, tmp_path):
    assert "t.json" in command("tune kernels/softmax.json --seconds 0.2 --tuning-file t.json")
    stored = (tmp_path / "t.json").read_text()
    assert len(json.loads(stored)["kernels"]) == 1
    line = "bench kernels/softmax.json --seconds 0.01 --schedule auto --schedule tune --tuning-file t.json"
    assert [row.split()[-2] for row in command(line).splitlines()] == ["schedule", "auto", "tune"]
    assert (tmp_path / "t.json").read_text() == stored


def test_info(command):
    rows = dict(line.split(None, 1) for line in command("info").splitlines())
    assert rows["target"] in _core.cpu_targets()
    assert rows["threads"] == str(frit.get_num_threads())
    assert rows["devices"].startswith("cpu")
    assert rows["cache"].startswith("off")


def shared_kernels(*folders):
    return [
        (path, kernels.Kernel.read(path)) for path in kernels.find([str(SHARED / each) for each in folders])
    ]


@needs_shared
def test_all_of_akgs_kernels_load():
    # A folder named for a release of MindSpore holds files that it wrote, not AKG's.
    folders = [each for each in SHARED.iterdir() if each.is_dir() and not each.name.startswith("mindspore")]
    assert len(shared_kernels(*folders)) == 260


@needs_shared
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_akgs_stitched_and_parallel_kernels_are_one_launch(command, device):
    for path, _ in shared_kernels("stitch", "parallel"):
        assert command(f"explain {path} --device {device}").startswith("1 kernel "), path
