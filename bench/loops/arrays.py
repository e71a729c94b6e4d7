"""Loops around operations on arrays of 100,000 elements and more."""

import math

import numpy as np

from bench.loops.program import Arguments, Array, Program, Rng, scaled


def _laplacian(u: Array) -> Array:
    inner: Array = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
    return inner


def string_wave(shape: Array, courant: float, steps: int) -> Array:
    before, now, after = shape.copy(), shape.copy(), shape.copy()
    for _ in range(steps):
        after[1:-1] = 2 * now[1:-1] - before[1:-1] + courant**2 * (now[2:] - 2 * now[1:-1] + now[:-2])
        before, now, after = now, after, before
    return now


def _string_wave_arguments(rng: Rng, scale: float) -> Arguments:
    return np.sin(np.linspace(0, 40, 150_000)) + rng.normal(0, 0.01, 150_000), 0.9, scaled(150, scale)


def gray_scott(first: Array, second: Array, feed: float, kill: float, steps: int) -> tuple[Array, Array]:
    u, v = first.copy(), second.copy()
    for _ in range(steps):
        inner_u, inner_v = u[1:-1, 1:-1], v[1:-1, 1:-1]
        reaction = inner_u * inner_v * inner_v
        inner_u += 0.16 * _laplacian(u) - reaction + feed * (1 - inner_u)
        inner_v += 0.08 * _laplacian(v) + reaction - (feed + kill) * inner_v
    return u, v


def _gray_scott_arguments(rng: Rng, scale: float) -> Arguments:
    shape = 320, 320
    return rng.uniform(0.4, 0.6, shape), rng.uniform(0.2, 0.3, shape), 0.035, 0.06, scaled(45, scale)


def traffic(start: Array, dx: float, duration: float) -> tuple[Array, int]:
    """Lax and Friedrichs's scheme, with steps as long as the fastest wave allows."""
    density = start.copy()
    time, steps = 0.0, 0
    while time < duration:
        dt = min(0.9 * dx / np.abs(1 - 2 * density).max(), duration - time)
        flux = density * (1 - density)
        density[1:-1] = 0.5 * (density[2:] + density[:-2]) - dt / (2 * dx) * (flux[2:] - flux[:-2])
        time += dt
        steps += 1
    return density, steps


def _traffic_arguments(rng: Rng, scale: float) -> Arguments:
    return 0.5 + 0.3 * np.sin(np.linspace(0, 60, 100_000)) + rng.uniform(0, 0.1, 100_000), 1.0, 150 * scale


def jacobi(image: Array, smoothness: float, tolerance: float) -> tuple[Array, int]:
    """Smooths an image by solving a screened Poisson equation."""
    u = image.copy()
    change, sweeps = math.inf, 0
    while change > tolerance:
        new = u.copy()
        around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
        new[1:-1, 1:-1] = (image[1:-1, 1:-1] + smoothness * around) / (1 + 4 * smoothness)
        change = np.abs(new - u).max()
        u = new
        sweeps += 1
    return u, sweeps


def _jacobi_arguments(rng: Rng, scale: float) -> Arguments:
    n = 2 + scaled(400, scale, 2)
    return rng.random((n, n)), 1.0, 1e-5


def conjugate_gradients(source: Array, shift: float, tolerance: float) -> Array:
    x, residual = np.zeros_like(source), source.copy()
    direction = np.zeros((source.shape[0] + 2, source.shape[1] + 2))
    inner = direction[1:-1, 1:-1]
    inner[:] = residual
    norm = np.sum(residual * residual)
    for _ in range(1000):
        applied = shift * inner - _laplacian(direction)
        step = norm / np.sum(inner * applied)
        x += step * inner
        residual -= step * applied
        previous, norm = norm, np.sum(residual * residual)
        if math.sqrt(norm) < tolerance:
            break
        inner[:] = residual + norm / previous * inner
    return x


def _conjugate_gradients_arguments(rng: Rng, scale: float) -> Arguments:
    n = scaled(320, scale, 2)
    return rng.normal(size=(n, n)), 1.0, 1e-8


def logistic_regression(features: Array, labels: Array, rate: float, steps: int) -> Array:
    weights = np.zeros(features.shape[1])
    for _ in range(steps):
        chances = 1 / (1 + np.exp(-(features @ weights)))
        weights -= rate * (features.T @ (chances - labels) / len(labels) + 1e-3 * weights)
    return weights


def _logistic_regression_arguments(rng: Rng, scale: float) -> Arguments:
    features = rng.normal(size=(20_000, 16))
    labels = features @ rng.normal(size=16) + rng.normal(size=len(features)) > 0
    return features, labels.astype(np.float64), 0.5, scaled(100, scale)


def barrier_option(shocks: Array, spot: float, strike: float, barrier: float, volatility: float) -> float:
    steps, paths = shocks.shape
    dt = 1 / steps
    prices, alive = np.full(paths, spot), np.ones(paths, np.bool_)
    for t in range(steps):
        prices *= np.exp(-0.5 * volatility**2 * dt + volatility * math.sqrt(dt) * shocks[t])
        alive &= prices < barrier
    return float(np.where(alive, np.maximum(prices - strike, 0.0), 0.0).mean())


def _barrier_option_arguments(rng: Rng, scale: float) -> Arguments:
    return rng.normal(size=(scaled(50, scale), 100_000)), 100.0, 100.0, 140.0, 0.25


def life(start: Array, generations: int) -> Array:
    cells = start.copy()
    for _ in range(generations):
        rows = cells[:-2] + cells[1:-1] + cells[2:]
        count = rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]
        cells[1:-1, 1:-1] = (count == 3) | ((count == 4) & (cells[1:-1, 1:-1] == 1))
    return cells


def _life_arguments(rng: Rng, scale: float) -> Arguments:
    return rng.integers(0, 2, (500, 500), np.uint8), scaled(50, scale)


AROUND_ARRAYS = (
    Program("a wave on a string", string_wave, _string_wave_arguments),
    Program("Gray-Scott reaction and diffusion", gray_scott, _gray_scott_arguments),
    Program("traffic flow with adaptive steps", traffic, _traffic_arguments),
    Program("Jacobi sweeps to a tolerance", jacobi, _jacobi_arguments, False),
    Program("conjugate gradients to a tolerance", conjugate_gradients, _conjugate_gradients_arguments, False),
    Program("logistic regression by descent", logistic_regression, _logistic_regression_arguments),
    Program("a barrier option by Monte Carlo", barrier_option, _barrier_option_arguments),
    Program("the Game of Life", life, _life_arguments),
)
