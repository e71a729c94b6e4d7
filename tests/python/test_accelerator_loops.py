"""On a device the host drives every loop."""

import numpy as np
import pytest

import accelerator
import frit
from accelerator import down, up
from frit._fuzz.programs.generator import generate
from looping import compiles_in

pytestmark = pytest.mark.needs_accelerator

X = np.linspace(0.1, 1, 24, dtype=np.float32)


def stepper(u, steps):
    for _ in range(steps):
        u[1:-1] += 0.25 * (u[2:] + u[:-2] - 2 * u[1:-1])
    return u


def to_a_tolerance(x, _):
    while (x * x).max() > 0.01:
        x = x * 0.75
    return x


def element_by_element(x, steps):
    for i in range(1, steps):
        x[i] = x[i - 1] * 0.5 if x[i] > 0.5 else x[i] + x[i - 1]
    return x


def scanned(x, _):
    return frit.scan(lambda c, v: (0.5 * c + v, c), x[0], x)[1]


def into_a_new_array(x, steps):
    out = np.zeros_like(x)
    for i in range(steps):
        out[i] = (x * i).sum()
    return out


@pytest.mark.parametrize("function", [stepper, to_a_tolerance, element_by_element, scanned, into_a_new_array])
def test_a_loop_runs_on_the_device(function):
    jitted = frit.jit(function)
    for steps in (18, 19):
        np.testing.assert_allclose(down(jitted(up(X), steps)), function(X.copy(), steps), 1e-6)
    assert compiles_in(lambda: jitted(up(X), 23)) == 0
    assert not any("plain" in note for note in jitted.explain(up(X), 23).notes)


def test_a_gradient_goes_through_a_loop():
    def loss(x):
        return (frit.scan(lambda c, v: (frit.tanh(c) + v, c), x[0], x)[1] ** 2).sum() + to_a_tolerance(
            x, 0
        ).sum()

    gradient = frit.jit(frit.grad(loss))
    np.testing.assert_allclose(down(gradient(up(X))), gradient(X), 1e-5)


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("seed", range(6))
def test_a_random_program_agrees(seed):
    try:
        exec(generate(seed, accelerator.NAME, 1).script(), {})
    except NotImplementedError as refusal:
        if accelerator.KIND != "ascend" or "'ascend' lacks" not in str(refusal):
            raise
        pytest.skip(str(refusal))
