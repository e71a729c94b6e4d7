"""Writes small composite kernels, and evaluates real ones with NumPy. Nothing here uses frit."""

import functools
import json
import pathlib

import numpy as np
import pytest

SHARED = pathlib.Path(__file__).absolute().parents[3] / "shared" / "composite"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="AKG's kernels are not in ../shared/composite")


def tensor(name, shape, dtype="float32", **keys):
    return {"tensor_name": name, "shape": list(shape), "data_type": dtype, "format": "DefaultFormat", **keys}


def like(name, array, **keys):
    return tensor(name, array.shape, array.dtype.name, **keys)


def constant(value, dtype="float32"):
    return tensor("c", [len(value) if isinstance(value, list) else 1], dtype, value=value)


def operator(name, operands, *results, **attributes):
    return {
        "name": name,
        "input_desc": [[each] for each in operands],
        "output_desc": list(results),
        "attr": [{"name": key, "value": value} for key, value in attributes.items()] or None,
    }


def kernel(inputs, operators, outputs=None, **keys):
    return {
        "op": "Fused_test",
        "process": "cuda",
        "input_desc": [[each] for each in inputs] or None,
        "op_desc": operators,
        "output_desc": operators[-1]["output_desc"] if outputs is None else outputs,
        **keys,
    }


def write(path, contents):
    path.write_text(json.dumps(contents))
    return path


def softmax_kernel(rows=5, columns=67):
    x, shifted, powers, y = (tensor(name, (rows, columns)) for name in ("x", "shifted", "powers", "y"))
    peak, total = tensor("peak", (rows, 1)), tensor("total", (rows, 1))
    operators = [
        operator("ReduceMax", [x], peak, axis=[1], keep_dims=True),
        operator("Sub", [x, peak], shifted),
        operator("Exp", [shifted], powers),
        operator("ReduceSum", [powers], total, axis=[1], keep_dims=True),
        operator("RealDiv", [powers, total], y),
    ]
    return kernel([x], operators)


def blocks(matrix):
    """FRACTAL_NZ, an element at a time."""
    *batch, rows, columns = matrix.shape
    stored = np.zeros((*batch, -(-columns // 16), -(-rows // 16), 16, 16), matrix.dtype)
    m, n = np.indices((rows, columns))
    stored[..., n // 16, m // 16, m % 16, n % 16] = matrix
    return stored


def _reduction(function):
    def reduce(x, *, axis, **_):
        wide = x.astype(np.float64) if x.dtype.kind == "f" else x
        return function(wide, tuple(np.ravel(axis).astype(int)) or None)

    return reduce


def _plain(function):
    return lambda *operands, **_: function(*operands)


_MEANINGS = {
    **{
        name: _plain(function)
        for name, function in {
            "Add": np.add,
            "TensorAdd": np.add,
            "Sub": np.subtract,
            "Mul": np.multiply,
            "RealDiv": np.divide,
            "Maximum": np.maximum,
            "Minimum": np.minimum,
            "Greater": np.greater,
            "GreaterEqual": np.greater_equal,
            "LessEqual": np.less_equal,
            "Select": np.where,
            "Neg": np.negative,
            "Abs": np.abs,
            "Exp": np.exp,
            "Log": np.log,
            "Sqrt": np.sqrt,
            "Tanh": np.tanh,
            "Rsqrt": lambda x: 1 / np.sqrt(x.astype(np.float64)),
            "AddN": lambda *x: functools.reduce(np.add, x),
            "Cast": np.asarray,
            "Reshape": np.asarray,
        }.items()
    },
    "BroadcastTo": lambda x, *, shape, **_: np.broadcast_to(x, shape),
    "Transpose": lambda x, *, perm, **_: x.transpose(perm),
    "ReduceSum": _reduction(np.sum),
    "ReduceMax": _reduction(np.max),
}


def evaluate(contents, arguments):
    """The outputs of a kernel of 2021, and what its arguments hold afterwards."""
    names = [port[0]["tensor_name"] for port in contents["input_desc"] or []]
    values, placeholders = dict(zip(names, arguments, strict=True)), set()
    for op in contents["op_desc"]:
        operands = [each for port in op["input_desc"] for each in port]
        x = [
            np.array([t["value"]], t["data_type"]) if "value" in t else values[t["tensor_name"]]
            for t in operands
        ]
        attributes = {each["name"]: each["value"] for each in op["attr"] or []}
        (result,) = op["output_desc"]
        if op["name"] == "InplaceAssign":
            values[operands[0]["tensor_name"]], values[result["tensor_name"]] = x[1:]
            placeholders |= {result["tensor_name"]} if attributes["fake_output"] else set()
        elif op["name"] == "Assign":
            values[operands[0]["tensor_name"]] = values[result["tensor_name"]] = x[1]
        else:
            value = np.asarray(_MEANINGS[op["name"]](*x, **attributes))
            values[result["tensor_name"]] = value.astype(result["data_type"]).reshape(result["shape"])
    outputs = [each["tensor_name"] for each in contents["output_desc"]]
    return [None if name in placeholders else values[name] for name in outputs], [values[n] for n in names]
