"""Programs that spend their time in gathers, scatters and pools' gradients."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tests.workloads.workload import Workload, closed, integers, normal, uniform, weights

Array = Any


def sentence_vectors(table: Array, tokens: Array, lengths: Array) -> Array:
    mask = (jnp.arange(tokens.shape[1]) < lengths[:, None]).astype("f4")
    return (jnp.take(table, tokens, axis=0) * mask[..., None]).sum(1) / lengths[:, None]


def page_rank(rank: Array, sources: Array, targets: Array) -> Array:
    degree = jnp.zeros(len(rank)).at[sources].add(1)

    def step(_: Array, rank: Array) -> Array:
        shares = rank / jnp.maximum(degree, 1)
        return 0.15 / len(rank) + 0.85 * jnp.zeros_like(rank).at[targets].add(shares[sources])

    return lax.fori_loop(0, 8, step, rank)


def graph_attention(x: Array, scores: Array, senders: Array, receivers: Array) -> Array:
    top = jax.ops.segment_max(scores, receivers, len(x))
    shares = jnp.exp(scores - top[receivers])
    shares /= jax.ops.segment_sum(shares, receivers, len(x))[receivers]
    return jax.ops.segment_sum(shares[:, None] * x[senders], receivers, len(x))


def warp(image: Array, flow: Array) -> Array:
    where = jnp.indices(image.shape) + flow
    return jax.scipy.ndimage.map_coordinates(image, list(where), order=1, mode="nearest")


def confusion(truth: Array, guess: Array, palette: Array) -> tuple[Array, Array]:
    return jnp.zeros((21, 21), "i4").at[truth, guess].add(1), palette[guess]


def pillars(features: Array, cells: Array) -> Array:
    return jnp.zeros((64, 64, 24)).at[cells[:, 0], cells[:, 1]].max(features, mode="drop")


def embedding_gradient(table: Array, tokens: Array, wanted: Array) -> Array:
    return jax.grad(lambda table: ((table[tokens] - wanted) ** 2).sum())(table)


def overlapping_pool_gradient(x: Array) -> Array:
    def pool(x: Array) -> Array:
        return lax.reduce_window(x, -jnp.inf, lax.max, (1, 1, 3, 3), (1, 1, 2, 2), "SAME")

    return jax.grad(lambda x: (pool(x) ** 2).sum())(x)


def edges(nodes: int, count: int) -> list[np.ndarray]:
    return [integers(nodes, count), integers(nodes, count)]


WORKLOADS = {
    "masked_bags": Workload(
        lambda n: (
            closed(sentence_vectors, weights(4000, 100)),
            [integers(4000, 512 * n, 48), 1 + integers(48, 512 * n)],
        )
    ),
    "page_rank": Workload(
        lambda n: (page_rank, [uniform(10_000 * n), *edges(10_000 * n, 80_000 * n)])
    ),
    "graph_attention": Workload(
        lambda n: (
            graph_attention,
            [normal(3000 * n, 48), normal(30_000 * n), *edges(3000 * n, 30_000 * n)],
        )
    ),
    "image_warp": Workload(lambda n: (warp, [uniform(240 * n, 320), 3 * normal(2, 240 * n, 320)])),
    "confusion_matrix": Workload(
        lambda n: (
            confusion,
            [
                integers(21, 512 * n, 512, dtype="u1"),
                integers(21, 512 * n, 512),
                integers(256, 21, 3, dtype="u1"),
            ],
        )
    ),
    "pillar_maxima": Workload(
        lambda n: (pillars, [normal(30_000 * n, 24), integers(72, 30_000 * n, 2)])
    ),
    "embedding_gradient": Workload(
        lambda n: (
            embedding_gradient,
            [normal(2000, 128), integers(2000, 32 * n, 128), normal(32 * n, 128, 128)],
        )
    ),
    "overlapping_pool_gradient": Workload(
        lambda n: (overlapping_pool_gradient, [normal(n, 32, 112, 112)])
    ),
}
