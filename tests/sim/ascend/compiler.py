#!/usr/bin/env -S python3 -I -S
"""Stands in for `bishengir-compile`. Its binary is the MLIR itself, which the simulator lowers on loading it.

Under the name `compile-with-vendor` it first gives its arguments to the real compiler, and checks the result.
That final IR then goes into the binary too. This script runs once for every kernel, so it imports little.
"""

import os
import sys

VECTOR_TASK, MIXED_TASK = 10, 32
#: What a kernel with a matmul is said to need for each block, so that launches with a workspace are tried.
WORKSPACE_BYTES = 4096
#: Without these the real compiler takes the function for something else.
REQUIRED = (
    "--enable-hfusion-compile=true",
    "--enable-hivm-compile=true",
    "--enable-triton-kernel-compile=true",
)


def option(name):
    values = [word.removeprefix(name + "=") for word in sys.argv if word.startswith(name + "=")]
    return values[-1] if values else sys.exit(f"ascend-sim: the compiler needs {name}")


def constant_function(name, value, type_name):
    return (
        f"  func.func @{name}() -> {type_name} {{\n"
        f"    %0 = arith.constant {value} : {type_name}\n"
        f"    return %0 : {type_name}\n  }}\n"
    )


def describe(source, saved):
    """Makes up the task type and workspace, and saves them where and as the real compiler does."""
    name = source.partition("func.func @")[2].partition("(")[0]
    is_vector = 'mix_mode = "aiv"' in source
    task, workspace = (VECTOR_TASK, 0) if is_vector else (MIXED_TASK, WORKSPACE_BYTES)
    module = constant_function(f"{name}_infer_task_type_function", task, "i8")
    if workspace:
        module += constant_function(f"{name}_infer_workspace_shape_function", workspace, "index")
    os.makedirs(os.path.dirname(saved), exist_ok=True)
    with open(saved, "w") as file:
        file.write(f"module {{\n{module}}}\n")
    return task, workspace


def main():
    if missing := [word for word in REQUIRED if word not in sys.argv]:
        sys.exit(f"ascend-sim: the compiler needs {' '.join(missing)}")
    with open(sys.argv[1]) as file:
        source = file.read()
    option("--target")
    saved = os.path.join(option("--save-temps"), "module.hivm.opt.mlir")
    final = ""
    if sys.argv[0].endswith("-with-vendor"):
        sys.dont_write_bytecode = True
        sys.path.insert(0, os.path.dirname(os.path.realpath(__file__)))
        import vendor

        task, workspace = vendor.compile_and_check(sys.argv[1:], source, saved)
        final = vendor.flatten(saved)
    else:
        task, workspace = describe(source, saved)
    with open(sys.argv[sys.argv.index("-o") + 1] + ".o", "w") as file:
        file.write(f"{source}\n// ascend-sim {task} {workspace}\n{final}")


if __name__ == "__main__":
    main()
