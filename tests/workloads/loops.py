"""Loops of tiny steps, and arithmetic along short axes."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tests.workloads.workload import KEY, Workload, integers, normal, uniform


def pendulum(start, pushes):
    def step(state, push):
        angle, speed = state
        speed = speed + 0.01 * (push - 9.8 * jnp.sin(angle) - 0.3 * speed)
        return (angle + 0.01 * speed, speed), angle

    return lax.scan(step, (start[0], start[1]), pushes)[1]


def garch(returns):
    def step(variance, r):
        variance = 0.05 + 0.1 * r * r + 0.85 * variance
        return variance, jnp.log(variance) + r * r / variance

    return lax.scan(step, 1.0, returns)[1].mean()


def collatz(starts):
    def length(start):
        def step(state):
            x, count = state
            return lax.cond(x % 2 == 0, lambda: x // 2, lambda: 3 * x + 1), count + 1

        return lax.while_loop(lambda state: state[0] > 1, step, (start, 0))[1]

    return lax.map(length, starts)


def edit_distance(a, b):
    def row(above, pair):
        def cell(left, cells):
            diagonal, up, letter = cells
            best = jnp.minimum(jnp.minimum(left, up) + 1, diagonal + (letter != pair[1]))
            return best, best

        rest = lax.scan(cell, pair[0], (above[:-1], above[1:], b))[1]
        return jnp.concatenate([pair[0][None], rest]), None

    return lax.scan(row, jnp.arange(len(b) + 1), (jnp.arange(1, len(a) + 1), a))[0]


def hidden_markov(transitions, emissions):
    def step(alpha, emission):
        return jax.nn.logsumexp(alpha[:, None] + transitions, 0) + emission, None

    return lax.scan(step, emissions[0], emissions[1:])[0]


def planets(positions, times):
    def step(state, _):
        x, v = state
        gaps = x[None] - x[:, None]
        pull = (gaps * ((gaps**2).sum(-1, keepdims=True) + 1) ** -1.5).sum(1)
        v = v + 0.002 * pull
        return (x + 0.002 * v, v), None

    return lax.scan(step, (positions, jnp.zeros_like(positions)), times)[0]


def random_walk(key, logits, times):
    def step(state, key):
        state = jax.random.categorical(key, logits[state])
        return state, state

    return lax.scan(step, jnp.int32(0), jax.random.split(key, len(times)))[1]


def normalise_colours(image):
    grey = (image * jnp.array([0.299, 0.587, 0.114])).sum(-1, keepdims=True)
    return jnp.clip(grey + 1.3 * (image - grey), 0, 1)


def rotate_points(quaternions, points):
    q = quaternions / jnp.linalg.norm(quaternions, axis=-1, keepdims=True)
    turned = jnp.cross(q[:, 1:], points)
    return points + 2 * (q[:, :1] * turned + jnp.cross(q[:, 1:], turned))


def overlaps(a, b):
    low, high = jnp.maximum(a[:, None, :2], b[:, :2]), jnp.minimum(a[:, None, 2:], b[:, 2:])
    shared = jnp.maximum(high - low, 0).prod(-1)
    areas = [(boxes[:, 2:] - boxes[:, :2]).prod(-1) for boxes in (a, b)]
    return shared / (areas[0][:, None] + areas[1] - shared)


def boxes(count):
    return uniform(count, 4) + np.array([0, 0, 1, 1], "f4")


WORKLOADS = {
    "pendulum": Workload(lambda n: (pendulum, [uniform(2), normal(20_000 * n)])),
    "garch": Workload(lambda n: (garch, [normal(50_000 * n)])),
    "collatz": Workload(lambda n: (collatz, [integers(10_000, 1000 * n) + 1])),
    "edit_distance": Workload(lambda n: (edit_distance, [integers(4, 300 * n), integers(4, 300)])),
    "hidden_markov": Workload(lambda n: (hidden_markov, [normal(8, 8), normal(3000 * n, 8)])),
    "planets": Workload(lambda n: (planets, [normal(5, 3), uniform(1500 * n)]), tolerance=1e-3),
    "random_walk": Workload(lambda n: (random_walk, [KEY, normal(12, 12), uniform(1000 * n)])),
    "saturation": Workload(lambda n: (normalise_colours, [uniform(480 * n, 640, 3)])),
    "rotations": Workload(
        lambda n: (rotate_points, [normal(50_000 * n, 4), normal(50_000 * n, 3)])
    ),
    "box_overlaps": Workload(lambda n: (overlaps, [boxes(300 * n), boxes(1000)])),
}
