"""Loops over scalars and short slices."""

import math

import numpy as np

from bench.loops.program import Arguments, Array, Program, Rng, scaled


def biquads(signal: Array, sections: Array) -> Array:
    out = signal.copy()
    for s in range(sections.shape[0]):
        b0, b1, b2, a1, a2 = sections[s]
        z1 = z2 = 0.0
        for i in range(len(out)):
            x = out[i]
            y = b0 * x + z1
            z1 = b1 * x - a1 * y + z2
            z2 = b2 * x - a2 * y
            out[i] = y
    return out


def _biquads_arguments(rng: Rng, scale: float) -> Arguments:
    sections = [[0.2, 0.4, 0.2, -0.4 - 0.1 * s, 0.2 + 0.1 * s] for s in range(4)]
    return rng.normal(size=scaled(600_000, scale)), np.array(sections)


def kalman(readings: Array, dt: float, drift: float, noise: float) -> tuple[Array, float]:
    """Tracks a position and a velocity. A reading of NaN is a missing one."""
    track = np.empty(len(readings))
    position, velocity, likelihood = 0.0, 0.0, 0.0
    p00, p01, p11 = 1.0, 0.0, 1.0
    for i, reading in enumerate(readings):
        position += dt * velocity
        p00 += dt * (2 * p01 + dt * p11)
        p01 += dt * p11
        p11 += drift
        if not math.isnan(reading):
            surprise, variance = reading - position, p00 + noise
            k0, k1 = p00 / variance, p01 / variance
            position += k0 * surprise
            velocity += k1 * surprise
            p00, p01, p11 = (1 - k0) * p00, (1 - k0) * p01, p11 - k1 * p01
            likelihood -= 0.5 * (math.log(2 * math.pi * variance) + surprise**2 / variance)
        track[i] = position
    return track, likelihood


def _kalman_arguments(rng: Rng, scale: float) -> Arguments:
    n = scaled(600_000, scale)
    readings = np.sin(np.arange(n) / 200) + rng.normal(0, 0.3, n)
    readings[rng.random(n) < 0.05] = np.nan
    return readings, 0.1, 0.01, 0.09


def edit_distance(a: Array, b: Array) -> int:
    previous = np.arange(len(b) + 1)
    current = np.zeros_like(previous)
    for i in range(1, len(a) + 1):
        current[0] = i
        for j in range(1, len(b) + 1):
            cost = 0 if a[i - 1] == b[j - 1] else 1
            current[j] = min(previous[j] + 1, current[j - 1] + 1, previous[j - 1] + cost)
        previous, current = current, previous
    return int(previous[-1])


def _edit_distance_arguments(rng: Rng, scale: float) -> Arguments:
    return tuple(rng.integers(0, 4, scaled(n, scale, 2), np.uint8) for n in (2500, 2400))


def knapsack(weights: Array, values: Array, capacity: int) -> Array:
    best = np.zeros(capacity + 1)
    for item in range(len(weights)):
        weight, value = weights[item], values[item]
        for room in range(capacity, weight - 1, -1):
            if best[room - weight] + value > best[room]:
                best[room] = best[room - weight] + value
    return best


def _knapsack_arguments(rng: Rng, scale: float) -> Arguments:
    items, capacity = scaled(500, scale, 2), scaled(20_000, scale, 2)
    return rng.integers(1, capacity // 50 + 3, items), rng.uniform(1, 100, items), capacity


def time_warping(a: Array, b: Array, band: int) -> float:
    n, m = len(a), len(b)
    cost = np.full((n + 1, m + 1), np.inf)
    cost[0, 0] = 0.0
    for i in range(1, n + 1):
        for j in range(max(1, i - band), min(m, i + band) + 1):
            step = abs(a[i - 1] - b[j - 1])
            cost[i, j] = step + min(cost[i - 1, j], cost[i, j - 1], cost[i - 1, j - 1])
    return float(cost[n, m])


def _time_warping_arguments(rng: Rng, scale: float) -> Arguments:
    n = scaled(1500, scale, 2)
    return rng.normal(size=n).cumsum(), rng.normal(size=n).cumsum(), n // 2


def viterbi(symbols: Array, transition: Array, emission: Array) -> Array:
    steps, states = len(symbols), len(transition)
    score = emission[:, symbols[0]].copy()
    parent = np.zeros((steps, states), np.int64)
    for t in range(1, steps):
        following = np.empty(states)
        for state in range(states):
            best, best_parent = -np.inf, 0
            for earlier in range(states):
                candidate = score[earlier] + transition[earlier, state]
                if candidate > best:
                    best, best_parent = candidate, earlier
            following[state] = best + emission[state, symbols[t]]
            parent[t, state] = best_parent
        score = following
    path = np.empty(steps, np.int64)
    path[-1] = np.argmax(score)
    for t in range(steps - 1, 0, -1):
        path[t - 1] = parent[t, path[t]]
    return path


def _viterbi_arguments(rng: Rng, scale: float) -> Arguments:
    transition, emission = (np.log(rng.dirichlet(np.ones(n), 12)) for n in (12, 20))
    return rng.integers(0, 20, scaled(40_000, scale)), transition, emission


def tridiagonal(lower: Array, diagonal: Array, upper: Array, right: Array) -> Array:
    """Thomas's algorithm, for each row of right-hand sides."""
    systems, n = right.shape
    solution = np.empty_like(right)
    ratio = np.empty(n)
    for s in range(systems):
        x = solution[s]
        ratio[0] = upper[0] / diagonal[0]
        x[0] = right[s, 0] / diagonal[0]
        for i in range(1, n):
            pivot = diagonal[i] - lower[i] * ratio[i - 1]
            ratio[i] = upper[i] / pivot
            x[i] = (right[s, i] - lower[i] * x[i - 1]) / pivot
        for i in range(n - 2, -1, -1):
            x[i] -= ratio[i] * x[i + 1]
    return solution


def _tridiagonal_arguments(rng: Rng, scale: float) -> Arguments:
    n = scaled(1000, scale, 2)
    return rng.random(n), 3 + rng.random(n), rng.random(n), rng.normal(size=(n, n))


def substitution(lower: Array, right: Array) -> Array:
    """Solves a triangular system for each row of right-hand sides."""
    solution = np.zeros_like(right)
    for s in range(len(right)):
        b, x = right[s], solution[s]
        for i in range(len(b)):
            x[i] = (b[i] - lower[i, :i] @ x[:i]) / lower[i, i]
    return solution


def _substitution_arguments(rng: Rng, scale: float) -> Arguments:
    n = scaled(400, scale, 2)
    return np.tril(rng.normal(size=(n, n))) + n * np.eye(n), rng.normal(size=(n, n))


def overrelaxation(source: Array, omega: float, tolerance: float) -> tuple[Array, int]:
    n, m = source.shape
    u = np.zeros((n, m))
    sweeps = 0
    while True:
        largest = 0.0
        for i in range(1, n - 1):
            for j in range(1, m - 1):
                mean = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] + source[i, j])
                change = omega * (mean - u[i, j])
                u[i, j] += change
                largest = max(largest, abs(change))
        sweeps += 1
        if largest < tolerance:
            return u, sweeps


def _overrelaxation_arguments(rng: Rng, scale: float) -> Arguments:
    n = 2 + scaled(80, scale, 3)
    return rng.normal(size=(n, n)), 2 / (1 + math.sin(math.pi / n)), 1e-8


def _eccentric_anomaly(mean: float, eccentricity: float, tolerance: float) -> float:
    anomaly = mean if eccentricity < 0.8 else math.pi
    for _ in range(50):
        error = anomaly - eccentricity * math.sin(anomaly) - mean
        if abs(error) < tolerance:
            return anomaly
        anomaly -= error / (1 - eccentricity * math.cos(anomaly))
    return math.nan


def kepler(means: Array, eccentricities: Array, tolerance: float) -> Array:
    radii = np.empty(len(means))
    for i in range(len(means)):
        anomaly = _eccentric_anomaly(means[i], eccentricities[i], tolerance)
        radii[i] = 1 - eccentricities[i] * math.cos(anomaly)
    return radii


def _kepler_arguments(rng: Rng, scale: float) -> Arguments:
    n = scaled(100_000, scale)
    return rng.uniform(0, 2 * math.pi, n), rng.uniform(0, 0.95, n), 1e-12


def _graph(rng: Rng, nodes: int) -> tuple[Array, Array]:
    """In compressed rows: where each node's edges start, and the node at the far end of each."""
    starts = np.append(0, rng.integers(1, 12, nodes).cumsum())
    return starts.astype(np.int32), rng.integers(0, nodes, starts[-1], np.int32)


def sparse_powers(starts: Array, columns: Array, entries: Array, vector: Array, steps: int) -> Array:
    x, y = vector.copy(), np.empty_like(vector)
    for _ in range(steps):
        for row in range(len(x)):
            total = 0.0
            for k in range(starts[row], starts[row + 1]):
                total += entries[k] * x[columns[k]]
            y[row] = 0.85 * total + 0.15 * vector[row]
        x, y = y, x
    return x


def _sparse_powers_arguments(rng: Rng, scale: float) -> Arguments:
    starts, columns = _graph(rng, scaled(30_000, scale, 2))
    return starts, columns, rng.random(len(columns)) / 3, rng.random(len(starts) - 1), scaled(40, scale, 2)


def breadth_first(starts: Array, neighbours: Array, root: int) -> Array:
    depth = np.full(len(starts) - 1, -1)
    queue = np.empty(len(depth), np.int64)
    depth[root], queue[0] = 0, root
    head, tail = 0, 1
    while head < tail:
        node = queue[head]
        head += 1
        for other in neighbours[starts[node] : starts[node + 1]]:
            if depth[other] >= 0:
                continue
            depth[other] = depth[node] + 1
            queue[tail] = other
            tail += 1
    return depth


def _breadth_first_arguments(rng: Rng, scale: float) -> Arguments:
    return *_graph(rng, scaled(200_000, scale)), 0


def _root(parent: Array, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


def union_find(edges: Array, nodes: int) -> tuple[Array, int]:
    parent, size = np.arange(nodes), np.ones(nodes, np.int64)
    components = nodes
    for e in range(len(edges)):
        a, b = _root(parent, edges[e, 0]), _root(parent, edges[e, 1])
        if a != b:
            if size[a] < size[b]:
                a, b = b, a
            parent[b] = a
            size[a] += size[b]
            components -= 1
    return parent, components


def _union_find_arguments(rng: Rng, scale: float) -> Arguments:
    nodes = scaled(300_000, scale)
    return rng.integers(0, nodes, (2 * nodes, 2)), nodes


def _van_der_pol(x: float, v: float, damping: float) -> tuple[float, float]:
    return v, damping * (1 - x * x) * v - x


def runge_kutta(x: float, v: float, damping: float, dt: float, steps: int) -> Array:
    orbit = np.empty((steps, 2))
    for step in range(steps):
        dx1, dv1 = _van_der_pol(x, v, damping)
        dx2, dv2 = _van_der_pol(x + dt / 2 * dx1, v + dt / 2 * dv1, damping)
        dx3, dv3 = _van_der_pol(x + dt / 2 * dx2, v + dt / 2 * dv2, damping)
        dx4, dv4 = _van_der_pol(x + dt * dx3, v + dt * dv3, damping)
        x += dt / 6 * (dx1 + 2 * dx2 + 2 * dx3 + dx4)
        v += dt / 6 * (dv1 + 2 * dv2 + 2 * dv3 + dv4)
        orbit[step, 0], orbit[step, 1] = x, v
    return orbit


def _runge_kutta_arguments(rng: Rng, scale: float) -> Arguments:
    return rng.uniform(1, 2), 0.0, 1.5, 0.002, scaled(400_000, scale)


def ising(start: Array, sites: Array, draws: Array, beta: float) -> tuple[Array, int]:
    """Metropolis's flips on a torus."""
    spins, n = start.copy(), len(start)
    flips = 0
    for k in range(len(draws)):
        i, j = sites[k, 0], sites[k, 1]
        around = spins[i - 1, j] + spins[(i + 1) % n, j] + spins[i, j - 1] + spins[i, (j + 1) % n]
        gain = 2 * spins[i, j] * around
        if gain <= 0 or draws[k] < math.exp(-beta * gain):
            spins[i, j] = -spins[i, j]
            flips += 1
    return spins, flips


def _ising_arguments(rng: Rng, scale: float) -> Arguments:
    n = scaled(600_000, scale)
    return rng.choice([-1, 1], (64, 64)), rng.integers(0, 64, (n, 2)), rng.random(n), 0.4


def _advance(state: int) -> int:
    """Park and Miller's generator."""
    return state * 48271 % 2147483647


def photons(count: int, thickness: float, albedo: float, state: int) -> tuple[int, int, int]:
    """How many a slab reflects, absorbs and lets through."""
    reflected = absorbed = transmitted = 0
    for _ in range(count):
        depth, cosine = 0.0, 1.0
        while True:
            state = _advance(state)
            depth -= cosine * math.log(state / 2147483647)
            if depth < 0:
                reflected += 1
                break
            if depth > thickness:
                transmitted += 1
                break
            state = _advance(state)
            if state / 2147483647 > albedo:
                absorbed += 1
                break
            state = _advance(state)
            cosine = 2 * state / 2147483647 - 1
    return reflected, absorbed, transmitted


def _photons_arguments(rng: Rng, scale: float) -> Arguments:
    return scaled(100_000, scale), 3.0, 0.9, int(rng.integers(1, 2**31 - 1))


def burning_ship(xs: Array, ys: Array, limit: int) -> Array:
    times = np.zeros((len(ys), len(xs)), np.int32)
    for row, cy in enumerate(ys):
        for column, cx in enumerate(xs):
            x = y = 0.0
            count = 0
            while count < limit and x * x + y * y <= 4.0:
                x, y = x * x - y * y + cx, 2 * abs(x * y) + cy
                count += 1
            times[row, column] = count
    return times


def _burning_ship_arguments(_rng: Rng, scale: float) -> Arguments:
    return np.linspace(-2.2, 1.3, scaled(500, scale, 2)), np.linspace(-1.9, 0.8, scaled(400, scale, 2)), 200


SCALAR = (
    Program("a cascade of biquad filters", biquads, _biquads_arguments),
    Program("a Kalman filter with gaps", kalman, _kalman_arguments),
    Program("edit distance", edit_distance, _edit_distance_arguments),
    Program("the 0/1 knapsack", knapsack, _knapsack_arguments),
    Program("dynamic time warping in a band", time_warping, _time_warping_arguments),
    Program("Viterbi decoding", viterbi, _viterbi_arguments),
    Program("tridiagonal solves", tridiagonal, _tridiagonal_arguments),
    Program("forward substitution with slices", substitution, _substitution_arguments),
    Program("over-relaxation to a tolerance", overrelaxation, _overrelaxation_arguments, False),
    Program("Kepler's equation by Newton's method", kepler, _kepler_arguments),
    Program("powers of a sparse matrix", sparse_powers, _sparse_powers_arguments),
    Program("breadth-first search", breadth_first, _breadth_first_arguments),
    Program("union-find", union_find, _union_find_arguments),
    Program("Runge-Kutta steps of an oscillator", runge_kutta, _runge_kutta_arguments),
    Program("the Ising model by Metropolis", ising, _ising_arguments),
    Program("photons through a slab", photons, _photons_arguments),
    Program("the Burning Ship fractal", burning_ship, _burning_ship_arguments),
)
