"""AKG's MindTricks: the schedule is what the hint asks, the values stay, and nothing is dropped silently."""

import json
import re

import numpy as np
import pytest

import frit
from checks import F16, check, sample, summed
from composite_files import SHARED, needs_shared
from workloads import resnet
from workloads.case import Draw

X, ROW = sample((24, 512)), sample(512, seed=1)
ROWS_THREADS_LANES = {"blocks": [0], "threads": [1], "swizzle": [2]}


def add(x, row):
    return x + row


def maps(variables, *loops):
    return [f"{{ S_0[{variables}] -> [{loop}] }}" for loop in loops]


def explained(function, hint, *arguments, device):
    report = frit.jit(function, hint=hint).explain(*arguments, device=device)
    (kernel,) = report.kernels
    assert all(note in str(report) for note in report.notes + kernel.notes)
    return kernel.schedule, "\n".join(report.notes + kernel.notes)


def loops_of(schedule):
    """The loops down to the first leaf, outermost first, as (role, axis, step, threads)."""
    block, loops = json.loads(schedule.to_json())["kernels"][0]["nests"][0], []
    while True:
        loops += [(n["role"], n["axis"], n["by"], n.get("threads", 1)) for n in block.get("loops", [])]
        if "blocks" not in block:
            return loops
        block = block["blocks"][0]


def task_count(schedule):
    (kernel,) = json.loads(schedule.to_json())["kernels"]
    grid = {axis: step for role, axis, step, _ in loops_of(schedule) if role == "grid"}
    return int(np.prod([-(-kernel["extents"][int(axis[1:])] // step) for axis, step in grid.items()]))


#: One wish in each of AKG's spellings: a block for each row, and four adjacent elements for each thread.
SPELLINGS = {
    "schedule": {"schedule": maps("r, c", "r", "c/4", "c mod 4"), "gpu": ROWS_THREADS_LANES},
    "flattened": {
        "domain": "{ S_0[i] : 0 <= i < 12288 }",
        "schedule": maps("i", "i/512", "(i mod 512)/4", "(i mod 512) mod 4"),
        "gpu": ROWS_THREADS_LANES,
    },
    "soft constraints": {
        "soft constraints": [
            {
                "statement": "S_0",
                "meta": ["2", 0],
                "coefficients": ["[?1, 0, ?]", "[0, 1, 0] (/4)", "[0, 1, 0] (%4)"],
            }
        ],
        "gpu": ROWS_THREADS_LANES,
    },
    "remainder then quotient": {
        "soft constraints": [
            {
                "statement": "S_0",
                "meta": [1, 0],
                "coefficients": ["[1, 0] (/512)", "[1, 0] (%512, /4)", "[1, 0] (%4)"],
            }
        ],
        "gpu": ROWS_THREADS_LANES,
    },
}


@pytest.mark.parametrize("hint", SPELLINGS.values(), ids=SPELLINGS)
def test_blocks_threads_and_vectors(hint):
    on_gpu, notes = explained(add, hint, X, ROW, device="cuda")
    assert loops_of(on_gpu) == [("grid", "i0", 1, 1), ("vector", "i1", 4, 128)]
    assert re.search("as 24 blocks.*\n.*on 128 threads.*\n.*as a vector of 4", notes)
    on_cpu, notes = explained(add, hint, X, ROW, device="cpu")
    assert loops_of(on_cpu) == [("grid", "i0", 1, 1), ("serial", "i1", 4, 1), ("vector", "i1", 4, 1)]
    assert "since one thread of a CPU runs a task" in notes
    check(frit.jit(add, hint=hint)(X, ROW), X + ROW)


def test_loop_order_and_a_split_that_leaves_a_tail(tmp_path):
    hint = {"schedule": maps("r, c", "c/100", "r", "c mod 100"), "gpu": {"blocks": [0]}}
    (tmp_path / "hint.json").write_text("\ufeff" + json.dumps(hint, indent=1), newline="\r\n")
    schedule, _ = explained(add, tmp_path / "hint.json", X, ROW, device="cpu")
    assert loops_of(schedule)[:2] == [("grid", "i1", 100, 1), ("serial", "i0", 1, 1)]
    check(frit.jit(add, hint=tmp_path / "hint.json")(X, ROW), X + ROW)


def test_a_reduction_takes_a_hint():
    hint = {"schedule": maps("r, c", "r/5", "r mod 5", "c"), "gpu": {"blocks": [0], "threads": [2]}}
    for device in ("cpu", "cuda"):
        assert task_count(explained(lambda x: x.sum(1), hint, X, device=device)[0]) == 5
    check(frit.jit(lambda x: x.sum(1), hint=hint)(X), summed(X, 1))


@pytest.mark.parametrize(
    ("change", "note"),
    [
        ({"domain": "{ S_0[r, c] : 0 <= r < 7 and 0 <= c < 9 }"}, "'schedule' not applied.*12288 points"),
        ({"schedule": maps("r, c", "r + c", "c")}, "'schedule' not applied"),
        ({"schedule": None}, "no 'tree', 'soft constraints' or 'schedule'"),
        ({"gpu": {"swizzle": [1]}}, "vector not applied"),
        ({"gpu": {"blocks": [9]}}, "no loop at position 9"),
        ({"gpu": {"compiler flags": ["--use_fast_math"]}}, "never changes rounding"),
        ({"disable": ["TileOuterBand"]}, "'disable' not applied"),
        ({"check schedule": False}, "always checked"),
        ({"colour": "red"}, "'colour' not applied: frit does not know it"),
    ],
)
def test_what_is_not_applied_is_reported(change, note):
    hint = SPELLINGS["schedule"] | change
    for device in ("cpu", "cuda"):
        assert re.search(note, explained(add, hint, X, ROW, device=device)[1])
    check(frit.jit(add, hint=hint)(X, ROW), X + ROW)


def test_a_hint_cannot_break_a_dependence():
    hint = {"schedule": maps("r, c", "c/4", "r", "c mod 4"), "gpu": {"blocks": [0]}, "check schedule": False}
    counts = sample(X.shape, np.int64)
    assert "not applied: the kernel scans" in explained(lambda x: x.cumsum(1), hint, counts, device="cpu")[1]
    check(frit.jit(lambda x: x.cumsum(1), hint=hint)(counts), counts.cumsum(1))
    check(frit.jit(lambda x: x - x.max(1, keepdims=True), hint=hint)(X), X - X.max(1, keepdims=True))


BAND = 'schedule: "[{ S_0[r, c] -> [r] }, { S_0[r, c] -> [c] }]"'


def tree_file(child):
    return json.dumps(
        {"tree": f'{{ domain: "{{ S_0[r, c] : 0 <= r < 24 and 0 <= c < 512 }}", child: {{ {child} }} }}'}
    )


def test_the_flags_of_a_band_are_numbers():
    hint = json.loads(tree_file(f'{BAND}, "permutable": 1, coincident: [ 1, 0 ]'))
    check(frit.jit(add, hint=hint)(X, ROW), X + ROW)


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ('{"schedule": ["{ S_0[i] -> [i', "line 1"),
        ('{"schedule": ["{ S_0[i] -> [i/ }"]}', "'schedule'"),
        ('{"schedule": 4}', "'schedule'"),
        ('{"tree": "{ domain: 4 }"}', "a number stands .* after 'domain'"),
        ('{"tree": "{ 4: 4 }"}', "a number stands"),
        (tree_file("mark: 67"), "a number stands .* after 'mark'"),
        (tree_file(f"{BAND}, permutable: 1, 4: 1"), "a number stands"),
        (tree_file(f"{BAND}, coincident: [1], 4: 1"), "a number stands"),
        ('{"gpu": {"blocks": ["x"]}}', "blocks"),
        ('{"op_desc": []}', "composite kernel, not a hint"),
        ("[]", "object"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, contents, cause):
    (tmp_path / "bad.json").write_text(contents)
    with pytest.raises(ValueError, match=f"bad.json.*{cause}"):
        frit.jit(add, hint=tmp_path / "bad.json")


def hint_file(part_of_name):
    (file,) = (SHARED / "mindtricks").glob(f"*{part_of_name}*.hint.json")
    return file


def assert_follows(hinted, plain, arguments, blocks, threads, changes=("cpu", "cuda")):
    """All ten of AKG's hints ask for vectors of 4. A block has at most 256 threads."""
    for device in ("cpu", "cuda"):
        (kernel,) = hinted.explain(*arguments, device=device).kernels
        assert (kernel.schedule != plain.explain(*arguments, device=device).schedule) == (device in changes)
        assert task_count(kernel.schedule) == blocks
        loops = loops_of(kernel.schedule)
        assert (loops[-1][0], loops[-1][2]) == ("vector", 4)
        assert np.prod([loop[3] for loop in loops]) == (threads if device == "cuda" else 1)
        assert kernel.notes
        assert all(re.match("hint: loop . of '.*' applied", note) for note in kernel.notes), kernel.notes


@needs_shared
@pytest.mark.slow_to_simulate
@pytest.mark.parametrize(
    ("name", "blocks", "threads"),
    [
        ("AddN", 768, 256),
        ("Gelu", 4096, 256),
        ("BiasAdd_GkDropout", 4096, 256),
        ("1039082", 768, 256),
        ("1545859", 768, 256),
        ("1976850", 3072, 256),
        ("Fused_GkDropout", 2048, 256),
        ("Transpose", 32 * 128, 256),
    ],
)
def test_akg_hint_on_its_kernel(name, blocks, threads):
    hint = hint_file(name)
    file = hint.with_name(hint.name.replace(".hint", ""))
    ports = [port for (port,) in json.loads(file.read_text())["input_desc"]]
    arguments = [
        (1 + sample(port["shape"], seed=i) / 10).astype(port["data_type"]) for i, port in enumerate(ports)
    ]
    hinted, plain = frit.load_composite(file, hint=hint), frit.load_composite(file)
    assert_follows(hinted, plain, arguments, blocks, threads)

    copies = [x.copy() for x in arguments]
    results = [[x for x in f(*given) if x is not None] for f, given in ((hinted, copies), (plain, arguments))]
    check(results[0] + copies, results[1] + arguments)


@needs_shared
@pytest.mark.never_sampled
@pytest.mark.parametrize(
    ("name", "shapes", "blocks", "threads"),
    [("fused_bn_update", None, 2, 256), ("fused_relu_grad", [resnet.S56] * 3, 256 * 56 * 56, 64)],
)
@pytest.mark.not_on_ascend
def test_akg_hint_on_a_resnet_case(name, shapes, blocks, threads, request):
    case = next(case for case in resnet.cases() if case.name == name)
    hint, is_full_size = json.loads(hint_file(name).read_text()), request.config.getoption("--full-size")
    arguments = case.inputs(Draw(name, is_full_size))
    full = arguments if shapes is None else [np.empty(shape, F16) for shape in shapes]
    # On a GPU, the first hint asks for what frit does by itself.
    changes = ["cpu"] if name == "fused_bn_update" else ["cpu", "cuda"]
    assert_follows(
        frit.jit(case.function, hint=hint), frit.jit(case.function), full, blocks, threads, changes
    )

    if not is_full_size:
        del hint["pattern" if shapes else "name"]  # The pattern has the extents of the whole batch.
    hinted = frit.jit(case.function, hint=hint)
    assert "as a vector of 4" in str(hinted.explain(*arguments))
    case.verify(arguments, hinted(*arguments))
