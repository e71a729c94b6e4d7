"""The code that frit writes for Ascend, and what it refuses. `explain` needs no device."""

import json
import re

import numpy as np
import pytest

import frit
from checks import BF16, F16, F32, F64, unrolled
from composite_files import SHARED, needs_shared

LINE = re.compile(
    r"tile (?P<tile>.*); (?P<tasks>\d+) tasks? on (?P<blocks>\d+) blocks? of (?P<cores>\w+) cores; .*"
)


def explained(function, *shapes, dtype=F16):
    return frit.jit(function).explain(*(np.empty(shape, dtype) for shape in shapes), device="ascend")


def only_launch(report):
    (kernel,) = report.kernels
    (line,) = kernel.tiles
    return kernel, LINE.fullmatch(line)


def memories(line):
    return {
        name: (float(used), int(size))
        for name, used, size in re.findall(r"(\w+) ([\d.]+) of (\d+) KiB", line)
    }


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (np.add, [(4001, 1003), (1003,)]),
        (lambda x, y: x.T + y, [(2047, 1025), (1025, 2047)]),
        (frit.softmax, [(64, 12, 128, 129)]),
        (frit.softmax, [(100, 50_257)]),
        (frit.layer_norm, [(8191, 771), (771,), (771,)]),
        (lambda x: x.max(1), [(300, 301, 67)]),
    ],
)
def test_vector_work_is_one_launch_on_every_core(function, shapes):
    report = explained(function, *shapes)
    kernel, launch = only_launch(report)
    assert (launch["blocks"], launch["cores"]) == ("48", "vector")
    used, size = memories(launch[0])["UB"]
    assert size == 192
    assert size / 3 < used <= size
    assert 'mix_mode = "aiv"' in kernel.source
    assert launch[0] in str(report)


@pytest.mark.parametrize("dtype", [F16, BF16, F32])
def test_a_matmul_and_its_epilogue_are_one_launch(dtype):
    report = explained(
        lambda a, b, c: frit.relu(a.T @ b.T + c), (771, 4099), (3001, 771), (3001,), dtype=dtype
    )
    kernel, launch = only_launch(report)
    assert (launch["blocks"], launch["cores"]) == ("24", "cube")
    assert all(size / 4 < used <= size for used, size in memories(launch[0]).values())
    assert memories(launch[0]).keys() == {"L1", "L0C", "UB"}
    assert "linalg.matmul" in kernel.source
    assert report.temporary_bytes == 0


def test_a_long_sum_is_shared_out_and_combined_by_a_second_launch():
    (kernel,) = explained(lambda x: x.astype(F32).sum((0, 1, 2)), (64, 56, 56, 256)).kernels
    first, _ = map(LINE.fullmatch, kernel.tiles)
    assert first["blocks"] == "48"
    assert kernel.source.count("func.func") == 2


def test_an_operand_that_is_computed_is_stored_for_the_cube():
    first, second = explained(lambda a, b: np.exp(a) @ b, (100, 200), (200, 300)).kernels
    assert "linalg.matmul" not in first.source
    assert "matrix unit reads its operands from memory" in second.cuts[0]


@pytest.mark.parametrize(
    "shapes", [[(2048, 16), (16, 2048), (20, 2048, 2048)], [(250, 99_999), (99_999, 250), ()]]
)
def test_a_product_that_waits_for_a_second_launch_fits_too(shapes):
    report = explained(lambda a, b, x: a @ b + x, *shapes, dtype=F32)
    assert all(
        used <= size
        for kernel in report.kernels
        for line in kernel.tiles
        for used, size in memories(line).values()
    )


def test_no_kernel_is_too_long_for_the_vendors_compiler():
    def chain(x):
        return unrolled(lambda x, _: np.tanh(x) * x + 1, x, 20)

    assert max(kernel.source.count("tensor<") for kernel in explained(chain, (999,), dtype=F32).kernels) < 500


@pytest.mark.parametrize("dtype", [F16, F32, np.int32, np.uint32, np.uint8, np.uint64])
def test_ops_that_the_vendor_would_change_are_not_written(dtype):
    def function(x, y):
        return (
            x // y,
            x % y,
            np.maximum(x, y),
            *((np.tanh(x), np.log1p(x), np.expm1(x)) if x.dtype.kind == "f" else (x >> y,)),
        )

    source = "".join(kernel.source for kernel in explained(function, (99,), (99,), dtype=dtype).kernels)
    assert not re.search(
        r"math\.(tanh|log1p|expm1|fma)|arith\.(remf|\w+ui .*[^1]> to|(div|rem|shr|max)ui)|divsi.*xi32", source
    )
    assert "arith.select" in source


@pytest.mark.parametrize(
    ("function", "dtype", "name"),
    [
        (lambda x: x + x, F64, "float64, which 'add'"),
        (lambda x: x.mean(), np.int32, "float64"),
        (lambda x: x.cumsum(), F32, "scans"),
        (frit.grad(lambda x: x[x.astype(np.int32)].sum()), F32, "scatters"),
    ],
)
def test_what_it_lacks_is_refused_by_name(function, dtype, name):
    with pytest.raises(frit.UnsupportedError, match=f"the device 'ascend' lacks {name}"):
        explained(function, (50,), dtype=dtype)


def test_edits_choose_the_tile_and_are_refused_if_it_does_not_fit():
    x = np.empty((4000, 1000), F32)
    schedule = explained(frit.softmax, x.shape, dtype=F32).schedule
    assert frit.Schedule.from_json(schedule.to_json()).to_json() == schedule.to_json()
    _, launch = only_launch(
        frit.jit(frit.softmax, schedule=schedule.parallel("i0", 3)).explain(x, device="ascend")
    )
    assert launch["tile"] == "i0:3 i1:1000"
    with pytest.raises(frit.ScheduleError, match="do not fit the chip's memories"):
        frit.jit(frit.softmax, schedule=schedule.parallel("i0", 100)).explain(x, device="ascend")
    with pytest.raises(frit.ScheduleError, match="whole tiles"):
        frit.jit(frit.softmax, schedule=schedule.vectorize("i1", 8)).explain(x, device="ascend")


@needs_shared
def test_every_composite_file_for_ascend_compiles():
    paths = [path for path in SHARED.glob("*/*.json") if '"aicore"' in path.read_text()]
    assert len(paths) >= 26
    for path in paths:
        ports = [port for group in json.loads(path.read_text())["input_desc"] for port in group]
        arguments = [np.empty([abs(n) for n in x["shape"]], x["data_type"]) for x in ports]
        kernels = frit.load_composite(path).explain(*arguments, device="ascend").kernels
        assert ("MatMul" in path.name) == any("linalg.matmul" in kernel.source for kernel in kernels), path
