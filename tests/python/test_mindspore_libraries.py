"""frit's server and the libraries that it writes, with this file in MindSpore's place."""

import concurrent.futures
import ctypes
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

import frit
from bench.akg.client import FRIT_SERVER, Client
from bench.akg.libraries import placed
from children import run_forked, run_python
from composite_files import constant, kernel, operator, softmax_kernel, tensor
from frit import _cli
from frit._mindspore import compilers, folder, server
from frit._mindspore.library import library


def text_of(contents, name="Fused_test"):
    return json.dumps(contents | {"process": "cpu", "op": name})


@pytest.fixture
def client(tmp_path):
    with Client(sys.executable, FRIT_SERVER, tmp_path / "log", os.environ) as client:
        yield client


@pytest.fixture
def built(tmp_path):
    """Gives the path of a kernel's library."""

    def build(contents, name="Fused_test"):
        compilers.with_frit(compilers.Job.of(text_of(contents, name).encode(), tmp_path / folder.NAME))
        return tmp_path / folder.NAME / f"{name}.so"

    return build


def launch(path, *arrays):
    entry = ctypes.CDLL(str(path))[f"{path.stem}_kernel"]
    entry((ctypes.c_void_p * (1 + len(arrays)))(None, *(x.ctypes.data for x in arrays)))


def draw(*shape):
    return placed(np.random.default_rng(shape).random(shape, np.float32))


def scaling(shape):
    x = tensor("x", shape)
    return kernel([x], [operator("Mul", [x, constant(3.0)], tensor("y", shape))])


@pytest.mark.parametrize("name", ["Fused_Softmax_1", "a \"b\"; $(c) 'é'.so", "-o%s\n"])
def test_the_server_leaves_what_mindspore_loads_with_no_tools_on_the_path(tmp_path, name):
    parent = tmp_path / "a b'$c"
    with Client(sys.executable, FRIT_SERVER, tmp_path / "log", os.environ | {"PATH": ""}) as client:
        assert client.compile([text_of(softmax_kernel(), name)], parent)
        assert client.ask("FINISH") == "ACK"
    path = parent / folder.NAME / f"{name}.so"
    manifest = json.loads(path.with_suffix(".json").read_text())
    assert manifest["kernelName"] == f"{name}_kernel"
    assert manifest["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert len(list(path.parent.iterdir())) == 2
    x, y = draw(5, 67), draw(5, 67)
    launch(path, x, y)
    np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-6)
    assert (client.process.returncode, (tmp_path / "log").read_text()) == (0, "")


UNKNOWN = kernel([tensor("x", [3])], [operator("Frobnicate", [tensor("x", [3])], tensor("y", [3]))])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (text_of(UNKNOWN), "goes to AKG: its file: operator 0 ('Frobnicate'): unknown operator"),
        (text_of(scaling([-1])), "goes to AKG: it has a shape that is known only at run time"),
        (json.dumps(scaling([3])), "goes to AKG: it is for the processor 'cuda'"),
        (text_of(scaling([3]), "../outside"), "'../outside', cannot be that of a file"),
        ('{"op": ', "JSONDecodeError"),
    ],
    ids=["operator", "shape", "processor", "name", "syntax"],
)
def test_a_kernel_that_no_one_can_compile_fails_only_its_batch(client, tmp_path, text, cause):
    assert not client.compile([text], tmp_path)
    assert cause in (tmp_path / "log").read_text()
    assert client.ask("nonsense") == "ERR"
    client.process.send_signal(signal.SIGINT)
    assert client.compile([text_of(scaling([3]), "good")], tmp_path)
    assert sorted(path.name for path in tmp_path.rglob("*.so")) == ["good.so"]


def test_a_crash_or_a_hang_of_the_compiler_is_one_kernels_refusal(monkeypatch, tmp_path):
    acts = {"crash": lambda: os.kill(os.getpid(), signal.SIGKILL), "hang": signal.pause, "fine": lambda: None}
    monkeypatch.setattr(compilers, "with_frit", lambda job: acts[job.name]())
    jobs = [compilers.Job(name, b"", tmp_path) for name in ("fine", "crash", "fine", "hang", "fine")]
    refusals = {job.name: reason for job, reason in server._refusals(jobs, 3)}
    assert refusals == {"crash": "frit's compiler ended: Killed", "hang": "frit's compiler took over 3 s"}


@pytest.mark.parametrize("size", [1, 25_000, 5 << 20])
def test_outputs_need_no_alignment(built, size):
    x, y = draw(size), placed(np.zeros(size, np.float32))
    assert y.ctypes.data % 64 == 16
    launch(built(scaling([size])), x, y)
    np.testing.assert_array_equal(y, 3 * x)


def updating(size):
    """w = 2 w + reversed g. The first output is a placeholder, and the second is the new w."""
    w, g, flipped, doubled, new = (tensor(name, [size]) for name in ("w", "g", "flipped", "doubled", "new"))
    operators = [
        operator("StridedSlice", [g], flipped, begin=[-1], end=[-size - 1], strides=[-1]),
        operator("Mul", [w, constant(2.0)], doubled),
        operator("Add", [doubled, flipped], new),
        operator("Assign", [w, new], tensor("done", [1])),
    ]
    return kernel([w, g], operators, [tensor("done", [1]), new])


@pytest.mark.parametrize("sharing", ["none", "inputs", "output"])
def test_a_store_is_right_whatever_memory_the_arguments_share(built, sharing):
    size = 100_003
    w, done = draw(size), draw(1)
    g = w if sharing == "inputs" else draw(size) + 1
    new = g if sharing == "output" else np.zeros_like(w)
    expected = 2 * w + g[::-1]
    launch(built(updating(size)), w, g, done, new)
    np.testing.assert_array_equal(w, expected)
    np.testing.assert_array_equal(new, expected)
    assert done == draw(1)


def test_threads_and_forks_share_a_library_from_its_first_launch(built):
    path, x = built(scaling([300_000])), draw(300_000)

    def check(_=None):
        y = np.zeros_like(x)
        launch(path, x, y)
        np.testing.assert_array_equal(y, 3 * x)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(16)))
    run_forked(check, check)


def test_a_library_runs_in_a_process_that_has_not_imported_frit(built):
    source = f"""
        import ctypes, sys
        x, y = (ctypes.c_float * 3)(1, 2, 3), (ctypes.c_float * 3)()
        addresses = (ctypes.c_void_p * 3)(None, ctypes.addressof(x), ctypes.addressof(y))
        ctypes.CDLL({str(built(scaling([3])))!r}).Fused_test_kernel(addresses)
        print(*y, "frit" in sys.modules)
    """
    assert run_python(source) == "3.0 6.0 9.0 False\n"


def test_a_launch_without_memory_gives_nans_and_raises_in_python(built):
    size = 1 << 25
    source = f"""
        import ctypes, os, sys, time
        sys.path.insert(0, {os.path.dirname(__file__)!r})
        import numpy as np, frit
        from children import with_spare_memory
        os.dup2(1, 2)
        w, done, new = np.ones({size}, "f"), np.ones(1, "f"), np.ones({size}, "f")
        entry = ctypes.CDLL({str(built(updating(size)))!r}).Fused_test_kernel
        addresses = (ctypes.c_void_p * 5)(None, *(x.ctypes.data for x in (w, w, done, new)))
        try:
            with with_spare_memory({size * 3}):
                entry(addresses)
                time.sleep(0.01)
        except MemoryError as error:
            print("raised:", error)
        print(np.isnan(new).all(), (w == 1).all())
        entry(addresses)
        print((w == 3).all())
    """
    printed, raised, *checks = run_python(source).splitlines()
    assert printed.startswith("frit could not run MindSpore's kernel Fused_test")
    assert raised == f"raised: {printed}"
    assert checks == ["True True", "True"]


def test_a_signal_handler_waits_for_the_end_of_a_launch(built):
    x = tensor("x", [2500, 2500])
    path = built(kernel([x], [operator("MatMul", [x, x], tensor("y", [2500, 2500]))]))
    source = f"""
        import ctypes, signal, time
        import numpy as np, frit
        x, y = np.ones((2, 2500, 2500), "f")
        entry = ctypes.CDLL({str(path)!r}).Fused_test_kernel
        addresses = (ctypes.c_void_p * 3)(None, x.ctypes.data, y.ctypes.data)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.03)
            entry(addresses)
            time.sleep(60)
        except KeyboardInterrupt:
            print(np.unique(y))
    """
    assert run_python(source) in ("[2500.]\n", "[1.]\n")  # The second if the signal came before the launch.


@pytest.mark.skipif(
    not (shutil.which("qemu-aarch64") and shutil.which("aarch64-linux-gnu-g++")),
    reason="`make emulators` installs qemu and a compiler for AArch64",
)
def test_a_library_for_aarch64_passes_its_slot_to_the_launcher(tmp_path):
    (tmp_path / "launcher.cpp").write_text(
        '#include <stdio.h>\nextern "C" void frit_launch_for_mindspore(char* word, long* slot) {'
        '  printf("%s %ld %.*s", word, slot[0]++, (int)slot[1], (char*)(slot + 2)); }'
    )
    (tmp_path / "main.cpp").write_text(
        "#include <dlfcn.h>\nint main(int, char** words) {"
        '  auto entry = (void (*)(char*))dlsym(dlopen(words[1], RTLD_LAZY), "k_kernel");'
        "  entry(words[2]); entry(words[2]); }"
    )
    (tmp_path / "k.so").write_bytes(library(b"k_kernel", b"{};", str(tmp_path / "launcher.so"), "aarch64"))
    for options in ["-shared", "-fPIC", "launcher.cpp", "-o", "launcher.so"], ["main.cpp", "-ldl"]:
        subprocess.run(["aarch64-linux-gnu-g++", *options], cwd=tmp_path, check=True)
    command = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "./a.out", "./k.so", "word"]
    assert subprocess.check_output(command, cwd=tmp_path) == b"word 0 {};word 1 {};"


def test_only_the_last_process_to_end_takes_frits_kernels_out_of_the_folder(built, tmp_path):
    path = built(scaling([3]), "ours").parent
    manifests = {
        "akgs": "{}",
        "damaged": "[",
        "older": json.dumps({"frit": {"build": "another", "refusal": ""}}),
        "refused": folder.signed({}, "a reason"),
    }
    for name, text in manifests.items():
        (path / f"{name}.so").touch()
        (path / f"{name}.json").write_text(text)
    (path / "notes.json").write_text("{}")

    def listed():
        return sorted(each.stem for each in path.glob("*.json"))

    claim = f"import pathlib; from frit._mindspore import folder; folder.claim(pathlib.Path({str(path)!r}))"
    command = [sys.executable, "-c", f"{claim}; print(flush=True); input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        first.stdout.readline()
        run_python(claim)
        assert listed() == ["notes", "ours", "refused"]
        first.communicate(b"\n")
    assert listed() == ["notes", "refused"]


def test_the_command_checks_mindspores_folder(built, capsys):
    path = built(scaling([3]))
    path.with_suffix(".info").write_text(text_of(scaling([3])))
    assert _cli.main(["check", str(path.parent)]) == 0
    assert "1 kernel on cpu: 1 passed" in capsys.readouterr().out


def test_the_module_loads_on_first_use_and_hides_no_other():
    source = """
        import sys, frit
        print("frit.mindspore" in sys.modules, callable(frit.mindspore.enable), "mindspore" in sys.modules)
    """
    assert run_python(source) == "False True False\n"
    assert "mindspore" not in frit.__all__
