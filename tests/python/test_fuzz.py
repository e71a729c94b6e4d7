"""The fuzzer: a slice of its graphs, and whether it notices faults that are planted."""

import contextlib
import itertools
import os
import signal
import tracemalloc

import numpy as np
import pytest

import frit
from frit import _cli, _core
from frit._base import dtypes
from frit._fuzz import Setup, schedules, setups, verify
from frit._fuzz.builder import Builder, Rejected, Style
from frit._fuzz.dice import Dice
from frit._fuzz.generator import Scope, generate
from frit._fuzz.intervals import Mismatch
from frit._fuzz.steps import STEPS
from frit._tracing.tracers import Tracer, value_of

LAYOUTS = ("0-d", "empty", "dense", "transposed", "sliced", "reversed", "broadcast")
GRAPHS = (
    "with a gradient inside jit",
    "with a gradient outside jit",
    "with a gradient checked by differences",
    "with an argument changed",
    "with generalised kernels",
    "after other lengths",
)


def fuzz(line):
    return _cli.main(["fuzz", *line.split()])


def test_a_slice_agrees_and_reaches_everything():
    wanted = {
        # Ops are counted in the graph for fixed shapes, and no kernel is made from those of a custom rule.
        "op": set(_core.op_names()) - {"length", "cotangent", "rule", "ruled"},
        "dtype": map(str, dtypes.ALL),
        "layout": LAYOUTS,
        "fusion": _core.Fusion.__members__,
        "schedule": schedules.KINDS,
        "target": _core.cpu_targets(),
        "threads": "1238",
        "graphs": GRAPHS,
    }
    missing = {(heading, item) for heading, items in wanted.items() for item in items}
    for seed in range(1500):
        case = generate(seed, Scope())
        try:
            missing -= set(+verify(case.function(), case.arrays(), case.setup))
        except Exception as error:
            error.add_note(f"frit fuzz --seed {seed} --count 1")
            raise
        if not missing:
            break
    assert not missing


def plant(monkeypatch, fault):
    """`fault(run, function, wrap, arrays, setup)` takes the place of the compiled call."""
    run = setups.run
    monkeypatch.setattr(setups, "run", lambda *arguments: fault(run, *arguments))


def on_binary_op(name, replacement):
    """A compiler that gets one op wrong."""
    binary = _core.binary

    def fault(run, *arguments):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(_core, "binary", lambda op, a, b: (replacement if op == name else binary)(op, a, b))
            return run(*arguments)

    return fault


def first_seed_with(text):
    cases = ((seed, generate(seed, Scope())) for seed in itertools.count())
    return next(seed for seed, case in cases if text in case.definition() and len(case.statements) > 5)


def test_a_wrong_op_is_caught_and_shrunk_to_a_script_that_repeats_it(monkeypatch, capsys):
    binary = _core.binary
    plant(monkeypatch, on_binary_op("maximum", lambda _, a, b: binary("minimum", a, b)))
    seed = first_seed_with("np.maximum(")
    assert fuzz(f"--seed {seed} --count 1") == 1
    script, _, summary = capsys.readouterr().out.rstrip().rpartition("\n")
    assert summary == f"1 graph from seed {seed}: 1 failed: {seed}"

    names = {}
    with pytest.raises(Mismatch, match="compiled code differs from the interpreter"):
        exec(script, names)
    body = script.partition("def f(")[2].partition("return")[0]
    assert body.count(" = ") == 1 and "np.maximum(" in body
    assert max(x.size for name, x in names.items() if name.startswith("x")) <= 2
    monkeypatch.undo()
    exec(script, {})


@pytest.mark.parametrize(
    ("mishap", "message"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "the process crashed: Killed"),
        (signal.pause, "no answer in 1 seconds"),
    ],
)
def test_a_crash_or_a_hang_is_reported(monkeypatch, capsys, mishap, message):
    plant(monkeypatch, lambda run, *arguments: mishap() if arguments[-1].threads == 2 else run(*arguments))
    assert fuzz("--seed 5 --count 2 --threads 2 --timeout 1 --no-shrink") == 1
    printed = capsys.readouterr().out
    assert f"seed 5 FAILED: {message}" in printed and "2 failed: 5, 6" in printed


def changing_results(change):
    def fault(run, *arguments):
        results, schedule = run(*arguments)
        return [change(np.array(x)) for x in results], schedule

    return fault


X = np.random.default_rng(0).uniform(0.5, 2, (3, 1000)).astype(np.float32)


@pytest.mark.parametrize(
    ("function", "change"),
    [
        (lambda x: [x * 3 + 1], lambda y: np.nextafter(y, np.float32(0))),
        (lambda x: [np.tanh(x)], lambda y: np.nextafter(y, np.float32(0))),
        (lambda x: [x - x], np.negative),
        (lambda x: [np.sum(np.rint(x), axis=1)], lambda y: np.nextafter(y, np.float32(0))),
        (lambda x: [np.sum(x, axis=1)], lambda y: y - X[:, -1]),
        (lambda x: [np.matmul(x, x.T)], lambda y: y - np.outer(X[:, -1], X[:, -1])),
        (lambda x: [frit.softmax(x)], lambda y: y * np.float32(1 + 2e-5)),
        (lambda x: [x + 1], lambda y: y.astype(np.float64)),
    ],
)
def test_a_small_error_is_caught(monkeypatch, function, change):
    verify(function, [X])
    plant(monkeypatch, changing_results(change))
    with pytest.raises(Mismatch, match="compiled code differs from the interpreter"):
        verify(function, [X])


def test_a_write_beside_an_argument_is_caught(monkeypatch):
    def fault(run, function, wrap, arrays, setup):
        np.lib.stride_tricks.as_strided(arrays[0], (6,))[-1] = 0
        return run(function, wrap, arrays, setup)

    plant(monkeypatch, fault)
    with pytest.raises(Mismatch, match="writes out of bounds"):
        verify(lambda x: [x + 1], [np.ones(5)])


def test_a_fault_that_the_interpreter_shares_is_caught(monkeypatch):
    unary = _core.unary
    monkeypatch.setattr(_core, "unary", lambda op, x: unary("sinh" if op == "sin" else op, x))
    with pytest.raises(Mismatch, match="the interpreter differs from NumPy"):
        verify(lambda x: [np.sin(x)], [X / 100])


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("conv", lambda x: [frit.conv(x, x[None, :, :5], stride=2, padding=1)]),
        ("conv_transpose", lambda x: [frit.conv_transpose(x, x[:, None, :5], stride=2, groups=3)]),
        ("max_pool", lambda x: [frit.max_pool(x, 3, padding=1)]),
        ("avg_pool", lambda x: [frit.avg_pool(x, 3, padding=1)]),
        ("attention", lambda x: [frit.attention(x.T[:70], x.T[:90], x.T[:90], causal=True)]),
    ],
)
def test_a_layer_that_is_slightly_wrong_is_caught(monkeypatch, name, function):
    verify(function, [X])
    builder = getattr(_core, name)
    monkeypatch.setattr(_core, name, lambda *arguments: value_of(Tracer(builder(*arguments)) * (1 + 1e-4)))
    with pytest.raises(Mismatch, match=f"the interpreter differs from NumPy: frit.{name} is wrong"):
        verify(function, [X])


def change_gradients(monkeypatch, change):
    def changed(outputs, cotangents, inputs, with_masks):
        pairs = zip(pull_back(outputs, cotangents, inputs, with_masks), inputs, strict=True)
        return [_core.Cotangent(change(gradient.value, x), None) for gradient, x in pairs]

    pull_back = _core.pull_back
    monkeypatch.setattr(_core, "pull_back", changed)


def test_a_wrong_gradient_rule_is_caught(monkeypatch):
    x = np.random.default_rng(0).normal(size=9)
    verify(lambda x: [np.sin(x)], [x], Setup(gradient="inside"))
    change_gradients(monkeypatch, lambda gradient, _: _core.unary("abs", gradient))
    with pytest.raises(Mismatch, match="differs from finite differences"):
        verify(lambda x: [np.sin(x)], [x], Setup(gradient="inside"))


def test_a_gradient_that_a_gap_spoils_is_caught(monkeypatch):
    x = np.random.default_rng(0).normal(size=9)
    verify(lambda x: [np.sin(x)[:1]], [x], Setup(gradient="inside"))
    change_gradients(monkeypatch, lambda g, x: _core.binary("add", g, _core.binary("subtract", x, x)))
    with pytest.raises(Mismatch, match="left out spoils"):
        verify(lambda x: [np.sin(x)[:1]], [x], Setup(gradient="inside"))


def test_generalised_kernels_are_other_code():
    frit.clear_caches()
    before = frit.cache_info().compiles
    for setup in (Setup(), Setup(varying=2**64 - 1)):
        for length in (100, 101):
            verify(lambda x: [x + 1], [X[0, :length]], setup)
    assert frit.cache_info().compiles - before == 3


def test_a_seed_stands_for_one_case_within_the_limits(capsys):
    assert fuzz("--seed 7 --count 20 --rank 2 --elements 300 --show") == 0
    scope = Scope(rank=2, elements=300)
    cases = [generate(seed, scope) for seed in range(7, 27)]
    assert capsys.readouterr().out == "".join(f"# seed {i}\n{x.script()}\n" for i, x in enumerate(cases, 7))
    assert {x.values.ndim for case in cases for x in case.arguments if x.name == "x0"} >= {1, 2}
    assert all(x.values.ndim <= 2 for case in cases for x in case.arguments if x.name == "x0")


def test_no_step_builds_the_square_of_a_long_vector():
    length = 20_000
    tracemalloc.start()
    try:
        for step, seed in itertools.product(STEPS, range(12)):
            b = Builder(Dice(seed), Style(4, 2 * length, ["normal"], is_pure=False, is_precise=False))
            with np.errstate(all="ignore"), contextlib.suppress(Rejected):
                step(b, b.argument((length,), dtypes.float32))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < length**2


def test_a_good_run_ends_with_its_counts(capsys):
    assert fuzz("--seed 0 --count 3 --fusion none --schedule polyhedral --stats") == 0
    printed = capsys.readouterr().out
    assert "fusion: none 3\n" in printed and printed.endswith("3 graphs from seed 0: all agree\n")


@pytest.mark.parametrize("line", ["--count 0", "--rank 13", "--seed x", "--schedule best"])
def test_bad_options_are_refused(line, capsys):
    assert fuzz(line) == 2
    assert line.split()[0] in capsys.readouterr().err.splitlines()[-1]
