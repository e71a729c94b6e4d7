"""Files that are written oddly or wrongly, and wrong arguments."""

import json
import re

import numpy as np
import pytest

import frit
from checks import check, sample
from composite_files import constant, kernel, operator, softmax_kernel, tensor, write

X, Y = tensor("x", [4, 6]), tensor("y", [4, 6])


def one(name, operands, result=Y, **attributes):
    return kernel([X], [operator(name, operands, result, **attributes)])


def test_spelling_and_unknown_keys_change_nothing(tmp_path):
    contents, x = softmax_kernel(), sample((5, 67))
    want = frit.load_composite(write(tmp_path / "plain.json", contents))(x)
    contents |= {"version": 2, "process": "aicore", "novel": {"a": [None]}}
    contents["op_desc"][0]["attr"] += [{"name": "visited", "value": {"odd": []}}, {"name": "empty"}]
    contents["op_desc"][0]["ptr_address"] = 7
    del contents["input_desc"][0][0]["format"]
    path = tmp_path / "größe 1.json"
    path.write_text(json.dumps(contents, indent=2), encoding="utf-8-sig", newline="\r\n")
    check(frit.load_composite(path)(x), want)


WRONG = {
    "unknown operator": (one("Frobnicate", [X]), r"operator 0 \('Frobnicate'\): unknown operator"),
    "custom": (one("Custom", [X]), "Custom is not supported"),
    "random": (one("StandardNormal", []), "StandardNormal is not supported"),
    "sparse": (one("CSRMul", [X]), "'CSRMul'.*not supported"),
    "dangling": (one("Neg", [tensor("z", [4, 6])]), "'Neg'.*'z' is dangling"),
    "its own operand": (one("Neg", [Y]), "'Neg'.*'y' is dangling"),
    "dangling output": (
        one("Neg", [X]) | {"output_desc": [tensor("z", [1])]},
        "output_desc.*'z' is dangling",
    ),
    "defined twice": (one("Neg", [X], X), "'Neg'.*'x' is defined twice"),
    "operand's shape": (one("Neg", [tensor("x", [6, 4])]), r"'Neg'.*\(6, 4\) here.*\(4, 6\)"),
    "operand's dtype": (one("Neg", [tensor("x", [4, 6], "int32")]), "'Neg'.*int32.*float32"),
    "result's shape": (one("Neg", [X], tensor("y", [4, 7])), r"'Neg'.*\(4, 7\).*give \(4, 6\)"),
    "reduced shape": (one("ReduceSum", [X], tensor("y", [6]), axis=[1]), r"'ReduceSum'.*\(6,\).*\(4,\)"),
    "reshape": (one("Reshape", [X], tensor("y", [5, 5])), "'Reshape'.*cannot reshape"),
    "operand count": (one("Add", [X]), "'Add'.*takes 2 operand"),
    "attribute": (one("Transpose", [X]), "'Transpose'.*'perm' is missing"),
    "attribute's type": (one("ReduceSum", [X], axis="last"), "'ReduceSum'.*integer in 'axis'"),
    "axis": (one("ReduceSum", [X], axis=[2]), "'ReduceSum'.*axis 2"),
    "run-time axis": (one("ReduceSum", [X, X]), "'ReduceSum'.*must be a constant"),
    "large constant": (one("Add", [X, constant(2**64, "uint64")]), "'c'.*does not fit uint64"),
    "signed constant": (one("Add", [X, constant(2**63, "int64")]), "'c'.*does not fit int64"),
    "negative constant": (one("Add", [X, constant(-1, "uint64")]), "'c'.*does not fit uint64"),
    "narrow constant": (one("Add", [X, constant([1, 128], "int8")]), "'c'.*128 does not fit int8"),
    "infinite integer": (one("Add", [X, constant(np.inf, "int32")]), "'c'.*inf does not fit int32"),
    "slice": (one("Slice", [X], begin=[1, 0], size=[4, 6]), "'Slice'.*do not fit"),
    "sliced twice": (
        one("StridedSliceV2", [X], begin=[0, 0], end=[4, 4], axes=[0, -2]),
        "'StridedSliceV2'.*axes",
    ),
    "store": (one("Assign", [constant(1.0), X]), "'Assign'.*no input"),
    "dtype": (one("Neg", [X], tensor("y", [4, 6], "string")), "'Neg'.*'string' is not supported"),
    "complex": (one("Exp", [X], tensor("y", [4, 6], "complex64")), "'Exp'.*not supported on complex64"),
    "size": (one("BroadcastTo", [X], tensor("y", [2**62, 4, 6])), "'BroadcastTo'.*limit of 68719476736"),
    "rank": (one("Reshape", [X], tensor("y", [1] * 40 + [24])), "'Reshape'.*limit of 32"),
    "operands": (one("AddN", [X] * 5000), "'AddN'.*limit of 4096"),
    "extent": (one("Neg", [X], tensor("y", [-2])), "'Neg'.*-2 is negative"),
    "version": (one("Neg", [X]) | {"version": 3}, "version 3"),
    "hint": ({"name": "hint", "gpu": {}}, "no composite kernel"),
    "list": ([], "no composite kernel"),
}


@pytest.mark.parametrize("case", WRONG)
def test_a_wrong_file_is_refused_by_name(tmp_path, case):
    contents, message = WRONG[case]
    path = write(tmp_path / "wrong.json", contents)
    with pytest.raises(ValueError, match=f"^{re.escape(str(path))}: .*{message}") as caught:
        frit.load_composite(path)
    assert isinstance(caught.value, frit.Error)


def test_text_that_is_no_json(tmp_path):
    whole, path = json.dumps(softmax_kernel()), tmp_path / "cut.json"
    for text in [*(whole[:length] for length in range(0, len(whole), 97)), "[" * 100_000]:
        path.write_text(text)
        with pytest.raises(frit.Error, match=r"cut\.json: (not valid JSON|.*nested more than 64)"):
            frit.load_composite(path)


def test_paths_that_name_no_file(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.json: cannot be read"):
        frit.load_composite(tmp_path / "absent.json")
    with pytest.raises(frit.Error, match="not a regular file"):
        frit.load_composite(tmp_path)
    with pytest.raises(TypeError, match="expected a file's path"):
        frit.load_composite(softmax_kernel())


def test_wrong_arguments(tmp_path):
    function = frit.load_composite(write(tmp_path / "k.json", one("Neg", [X])))
    with pytest.raises(TypeError, match=r"k\.json: the kernel takes 1 argument\(s\), not 0"):
        function()
    with pytest.raises(TypeError, match=r"argument 0 \('x'\) must be float32, not float64"):
        function(np.zeros((4, 6)))
    with pytest.raises(ValueError, match=r"must have the shape \(4, 6\), not \(6, 4\)"):
        function(sample((6, 4)))


def test_run_time_extents_that_do_not_fit(tmp_path):
    a, b, y = (tensor(name, [-1]) for name in "aby")
    function = frit.load_composite(write(tmp_path / "k.json", kernel([a, b], [operator("Add", [a, b], y)])))
    with pytest.raises(ValueError, match=r"k\.json: operator 0 \('Add'\).*\(3,\).*\(4,\)"):
        function(sample(3), sample(4))


def test_names_stay_text(tmp_path):
    name = '*/ "\n#error {0} %s <b>\x1b\0é'
    x, y = tensor(name, [3]), tensor(name * 2, [3])
    function = frit.load_composite(
        write(tmp_path / "k.json", kernel([x], [operator("Neg", [x], y)], op=name))
    )
    check(function(sample(3)), [-sample(3)])
    for device in ("cpu", "cuda"):
        report = function.explain(sample(3), device=device)
        assert "#error" not in report.kernels[0].source
        assert "\x1b" not in str(report) + repr(function)
