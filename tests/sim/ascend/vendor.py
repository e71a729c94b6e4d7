"""Takes a kernel through Huawei's compiler as far as it goes without CANN, and checks the result.

scripts/with-ascend-sim names the package's folder in FRIT_SIM_VENDOR. Its `functions` folder lists what
each of the device's libraries defines.
"""

import os
import pathlib
import re
import subprocess
import sys

VECTOR_TASK = 10
#: The ops of the vendor's own dialect that are single instructions or addresses.
INSTRUCTIONS = (
    r"get_(sub_)?block_(idx|num)|pipe_barrier|(bit|pointer_)cast|set_\w+|sync_block_(set|wait)|wait_flag"
)
#: `hivmc` takes those, scalars, memory and calls. Any of these is an op that was not lowered.
TILE_OPS = re.compile(
    rf"\btensor<|\b(bufferization|hfusion|linalg|tensor)\.\w+ |\bhivm\.hir\.(?!({INSTRUCTIONS})\b)"
)


def refuse(reason):
    sys.exit(f"ascend-sim: {reason}")


def run_compiler(package, arguments, saved):
    """With nothing else on the PATH it must fail, and only for want of `hivmc`."""
    environment = {**os.environ, "PATH": str(package / "bin")}
    environment.pop("BISHENG_INSTALL_PATH", None)
    command = [package / "bin" / "bishengir-compile", *arguments]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    log = result.stdout + result.stderr
    if "hivmc run fails" not in log or not os.path.exists(saved):
        lines = [line[:400] for line in log.splitlines() if "hivmc" not in line]
        refuse(f"the vendor's compiler ended with status {result.returncode}:\n" + "\n".join(lines))
    if "overflow detected" in log:
        refuse("the kernel fits the chip only with some of the vendor's optimisations turned off")
    return pathlib.Path(saved).read_text()


def check_lowered(module):
    if left := [line.strip()[:300] for line in module.splitlines() if TILE_OPS.search(line)]:
        refuse("the vendor's compiler left tile ops:\n" + "\n".join(left[:5]))


def check_arguments(module, source):
    """The device's functions must take the argument block that the simulator demands of a launch."""
    arrays = source.partition("func.func")[2].partition(")")[0].count("memref<") - 2
    expected = ["ffts_base_address", "sync_block_lock", "workspace", *["memref"] * arrays, *["i32"] * 3]
    entries = re.findall(r"func\.func @\w+\((.*)\) attributes .*hacc\.entry", module)
    for entry in entries or [""]:
        parameters = re.split(r"%\w+: ", entry)[1:]
        kinds = [(re.search(r"arg_type<(\w+)>", p) or re.match(r"(\w+)", p))[1] for p in parameters]
        if kinds != expected:
            refuse(f"the vendor's compiler gave the kernel the parameters {kinds}, not {expected}")


def check_links(module, symbols):
    """Each half of a kernel is linked with the libraries of its own kind of core."""
    for name, attributes in re.findall(r"func\.func private @(\w+)\((.*)", module):
        core = "aic" if "func_core_type<AIC>" in attributes else "aiv"
        lists = [(symbols / f"meta_op.{kind}.txt").read_text() for kind in (core, f"mix.{core}")]
        if not any(f"\n_mlir_ciface_{name}\n" in f"\n{defined}" for defined in lists):
            refuse(f"the link check failed: the device's library has no {name}")


def flatten(saved):
    """The final module in the form that final/module.h reads. These passes of MLIR's own change no value."""
    program = pathlib.Path(os.environ["FRIT_SIM_VENDOR"], "ascendnpuir", "bin", "bishengir-opt")
    passes = ["--expand-strided-metadata", "--lower-affine", "--convert-scf-to-cf", "--mlir-print-op-generic"]
    return subprocess.run([program, saved, *passes], stdout=subprocess.PIPE, text=True, check=True).stdout


def constant(module, suffix):
    found = re.search(rf"func\.func @\w+{suffix}\(.*\n.* arith\.constant (\d+)", module)
    return int(found[1]) if found else 0


def compile_and_check(arguments, source, saved):
    """The task type, and the bytes of workspace for each block."""
    folder = pathlib.Path(os.environ["FRIT_SIM_VENDOR"])
    module = run_compiler(folder / "ascendnpuir", arguments, saved)
    check_lowered(module)
    check_arguments(module, source)
    check_links(module, folder / "functions")
    task = constant(module, "_infer_task_type_function")
    # The reverse can happen: the compiler drops a matmul whose result it finds unused, as in `n - n`.
    if task != VECTOR_TASK and 'mix_mode = "aiv"' in source:
        refuse(f"a vector kernel has the task type {task}")
    return task, constant(module, "_infer_workspace_shape_function")
