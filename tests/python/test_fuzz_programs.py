"""The fuzzer of whole programs: a slice of them, and whether it notices faults that are planted."""

import ast
import types
import warnings

import numpy as np
import pytest

from frit import _cli, _errors
from frit._fuzz import verify_program
from frit._fuzz.intervals import Mismatch
from frit._fuzz.programs import verification
from frit._fuzz.programs.generator import generate
from frit._fuzz.programs.rehearsal import rehearse

CALLS = [(0, 20, 3, 17), (1, 23, 2, 18)]


def fuzz(line):
    return _cli.main(["fuzz", "--programs", *line.split()])


def plant(monkeypatch, jit):
    monkeypatch.setattr(verification, "jitted", types.SimpleNamespace(jit=jit))


def check(program):
    return verify_program(*program.functions(), program.calls, program.device, program.threads)


@pytest.mark.parametrize("seed", range(40))
def test_a_slice_agrees(seed):
    program = generate(seed)
    assert check(program).total() == len(program.calls)


@pytest.mark.needs_gpu
@pytest.mark.parametrize("seed", range(3))
def test_a_slice_agrees_on_a_gpu(seed):
    assert check(generate(seed, "cuda")) == {("calls", "returns"): 2}


def test_the_programs_use_every_construct_and_few_raise():
    programs = [generate(seed) for seed in range(100)]
    text = "\n".join(program.script() for program in programs)
    nodes = list(ast.walk(ast.parse(text)))
    kinds = "For While If IfExp And Or Not Break Continue AugAssign Slice MatMult Try Nonlocal"
    assert set(kinds.split()) <= {type(node).__name__ for node in nodes}
    assert any(isinstance(node, ast.For | ast.While) and node.orelse for node in nodes)
    for part in ("enumerate(", "zip(", "reversed(", "round(", "np.zeros(", "np.outer(", ".append(", "20_001"):
        assert part in text
    assert 5 <= sum(rehearse(program).raises for program in programs) <= 25
    assert generate(7) == programs[7]


def summing(x, rough):
    s = 0
    for i in range(len(x)):
        s += x[i]
        rough[i] += np.exp(x[i])
    x[0] = 0.0
    return [s, len(x), x * 2]


def arguments(place, seed, n, m, t):
    x = place("x", np.random.default_rng(seed).normal(size=2 * n))
    return [x[::2], place("rough", np.ones(n))]


def writing(change):
    def fault(results, x, rough):
        change(x, rough)
        return results

    return fault


FAULTS = {
    "an ulp": ("wrong value", lambda r, *_: [np.nextafter(r[0], 9), *r[1:]]),
    "a Python float": ("wrong type", lambda r, *_: [float(r[0]), *r[1:]]),
    "a NumPy integer": ("wrong type", lambda r, *_: [r[0], np.int64(r[1]), r[2]]),
    "an integer": ("wrong value", lambda r, *_: [r[0], r[1] + 1, r[2]]),
    "a dtype": ("wrong dtype", lambda r, *_: [*r[:2], r[2].astype(np.float32)]),
    "a shape": ("or shape", lambda r, *_: [*r[:2], r[2][None]]),
    "a lost result": ("2 items", lambda r, *_: r[:2]),
    "a later call": ("in call 2", lambda r, x, _: r if len(x) == 20 else [r[0] + 1, *r[1:]]),
    "a zero's sign": ("memory of x", writing(lambda x, _: x.put(0, -0.0))),
    "a write between elements": ("memory of x", writing(lambda x, _: x.base.put(1, 7))),
    "an inexact output": ("memory of rough", writing(lambda _, rough: rough.put(3, rough[3] * 1.001))),
    "an exception": ("raises IndexError", lambda r, *_: r[9]),
    "an internal error": (
        "internal error",
        writing(lambda *_: warnings.warn("after an internal error of frit's", RuntimeWarning, stacklevel=1)),
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_caught(monkeypatch, name):
    message, fault = FAULTS[name]
    plant(monkeypatch, lambda function: lambda *args: fault(function(*args), *args))
    with pytest.raises(Mismatch, match=message):
        verify_program(summing, arguments, CALLS)


def test_a_call_that_raises_is_judged_by_its_exception_alone(monkeypatch):
    def overrunning(x, rough):
        x[0] = 1
        return x[len(x)]

    def raising(error):
        def function(*_):
            raise error

        return lambda _: function

    plant(monkeypatch, raising(_errors.IndexError("out of bounds")))
    assert verify_program(overrunning, arguments, CALLS) == {("calls", "raises IndexError"): 2}
    for jit in (raising(ValueError()), lambda _: summing):
        plant(monkeypatch, jit)
        with pytest.raises(Mismatch, match="the plain one raises IndexError"):
            verify_program(overrunning, arguments, CALLS)


def test_a_failure_is_shrunk_to_a_script_that_repeats_it(monkeypatch, capsys):
    def with_min_for_max(function):
        return types.FunctionType(function.__code__, function.__globals__ | {"max": min})

    def fails(seed):
        try:
            return not check(generate(seed))
        except Mismatch:
            return True

    plant(monkeypatch, with_min_for_max)
    seed = next(filter(fails, range(40)))
    assert fuzz(f"--seed {seed} --count 1") == 1
    script, _, verdict = capsys.readouterr().out.rstrip().rpartition("\n")
    assert verdict == f"1 program from seed {seed}: 1 failed: {seed}"
    body = script.partition("def f(")[2].partition("def arguments")[0]
    assert "max(" in body and body.count("\n") <= 12 < generate(seed).script().count("\n")
    with pytest.raises(Mismatch):
        exec(script, {})
    plant(monkeypatch, lambda function: function)
    exec(script, {})


def test_an_option_for_graphs_is_refused(capsys):
    assert fuzz("--schedule polyhedral") == 2
    assert "--schedule is for graphs" in capsys.readouterr().err
