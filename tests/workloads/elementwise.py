"""Programs that are mostly elementwise, in other types and with other functions than networks'."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy import special

from tests.workloads.workload import KEY, Workload, integers, normal, uniform


def great_circles(latitudes: Any, longitudes: Any) -> Any:
    """The distance and the bearing from each place to the next."""
    here, there = jnp.radians(latitudes[:-1]), jnp.radians(latitudes[1:])
    east = jnp.radians(jnp.diff(longitudes))
    chord = (
        jnp.sin((there - here) / 2) ** 2 + jnp.cos(here) * jnp.cos(there) * jnp.sin(east / 2) ** 2
    )
    north = jnp.cos(here) * jnp.sin(there) - jnp.sin(here) * jnp.cos(there) * jnp.cos(east)
    bearing = jnp.arctan2(jnp.sin(east) * jnp.cos(there), north)
    return 12742 * jnp.arcsin(jnp.sqrt(chord)), bearing


def lightness(pixels: Any) -> Any:
    """From sRGB bytes to CIE L*."""
    x = pixels / np.float32(255)
    linear = jnp.where(x > 0.04045, ((x + 0.055) / 1.055) ** 2.4, x / 12.92)
    return jnp.where(linear > 0.008856, 116 * jnp.cbrt(linear) - 16, 903.3 * linear)


def hash_buckets(ids: Any) -> Any:
    """SplitMix64's mixer, and a table whose size is prime."""
    z = ids + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> 27) * np.uint64(0x94D049BB133111EB)
    return ((z ^ z >> 31) % 1_000_003).astype("i4")


def hamming_distances(codes: Any, queries: Any) -> Any:
    return lax.population_count(codes ^ queries[:, None]).sum(-1, dtype="i4")


def mix_audio(left: Any, right: Any, gains: Any) -> Any:
    mixed = (left.astype("i4") * gains + right.astype("i4") * (1000 - gains)) // 700
    return jnp.clip(mixed, -32768, 32767).astype("i2") // 3


def impedance(frequencies: Any, lengths: Any) -> Any:
    """The reflection at the start of a lossy line, in decibels and in radians."""
    series, shunt = 0.1 + 2j * frequencies, 0.01 + 0.5j * frequencies
    own, turn = jnp.sqrt(series / shunt), jnp.tanh(jnp.sqrt(series * shunt) * lengths)
    seen = own * (5 + own * turn) / (own + 5 * turn)
    reflection = (seen - 20) / (seen + 20)
    return 20 * jnp.log10(jnp.abs(reflection)), jnp.angle(-reflection)


def count_likelihood(counts: Any, means: Any) -> Any:
    """Of a negative binomial distribution."""
    ways = special.gammaln(counts + 2.5) - special.gammaln(counts + 1.0)
    return (ways + special.xlogy(counts, means) - (counts + 2.5) * jnp.log1p(means / 2.5)).sum(1)


def noisy_dropout(key: Any, x: Any) -> Any:
    def one(key: Any, row: Any) -> Any:
        keep, noise = jax.random.split(key)
        kept = jnp.where(jax.random.bernoulli(keep, 0.9, row.shape), row / 0.9, 0)
        return kept + jax.random.gumbel(noise, row.shape)

    return jax.vmap(one)(jax.random.split(key, len(x)), x)


def fake_quantise(x: Any) -> Any:
    scale = jnp.abs(x).max(1, keepdims=True) / 256
    coarse = (x / scale).astype(jnp.float8_e4m3fn).astype("f2")
    return (coarse * coarse + coarse).astype("f4")


WORKLOADS = {
    "great_circles": Workload(
        lambda n: (great_circles, [60 * uniform(50_000 * n, dtype="f8") for _ in range(2)]),
        x64=True,
    ),
    "lightness": Workload(lambda n: (lightness, [integers(256, 300 * n, 640, dtype="u1")])),
    "hash_buckets": Workload(
        lambda n: (hash_buckets, [integers(2**62, 400_000 * n, dtype="u8")]), x64=True
    ),
    "hamming_distances": Workload(
        lambda n: (
            hamming_distances,
            [integers(256, 2000 * n, 128, dtype="u1"), integers(256, 16, 128, dtype="u1")],
        )
    ),
    "mix_audio": Workload(
        lambda n: (
            mix_audio,
            [
                *((9000 * normal(32 * n, 24_000)).astype("i2") for _ in range(2)),
                integers(1000, 32 * n, 1),
            ],
        )
    ),
    "impedance": Workload(lambda n: (impedance, [1 + uniform(50_000 * n) for _ in range(2)])),
    "count_likelihood": Workload(
        lambda n: (
            count_likelihood,
            [integers(30, 200 * n, 500).astype("f4"), 1 + 9 * uniform(200 * n, 500)],
        )
    ),
    "noisy_dropout": Workload(lambda n: (noisy_dropout, [KEY, normal(128 * n, 1000)])),
    "fake_quantise": Workload(lambda n: (fake_quantise, [normal(512 * n, 768)]), tolerance=2e-3),
}
