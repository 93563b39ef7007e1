"""Programs that spend their time in Fourier transforms and factorisations."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from tests.workloads.workload import Workload, normal, uniform


def reverberate(audio: Array, response: Array) -> Array:
    """One long line, whose length has the odd factors that fall out of the inputs'."""
    length = len(audio) + len(response)
    return jnp.fft.irfft(jnp.fft.rfft(audio, length) * jnp.fft.rfft(response, length), length)


def periodogram(series: Array) -> Array:
    """A prime length."""
    spectrum = jnp.fft.fft(series - series.mean(1, keepdims=True))
    return (spectrum.real**2 + spectrum.imag**2).mean(0)


def poisson(density: Array) -> Array:
    x, y, z = (jnp.fft.fftfreq(size) ** 2 for size in density.shape)
    squares = x[:, None, None] + y[:, None] + z[: len(z) // 2 + 1]
    return jnp.fft.irfftn(jnp.fft.rfftn(density) * (1 / (squares + 1e-2)), density.shape)


def ridge(x: Array, y: Array) -> Array:
    return jnp.linalg.solve(x.T @ x + jnp.eye(x.shape[1]), x.T @ y)


def mixture_densities(factors: Array, offsets: Array) -> Array:
    """Thousands of small matrices."""
    lower = jnp.linalg.cholesky(factors @ factors.mT + jnp.eye(factors.shape[-1]))
    whitened = jax.scipy.linalg.solve_triangular(lower, offsets, lower=True)
    return (whitened**2).sum((1, 2)) / 2 + jnp.log(jnp.diagonal(lower, 0, 1, 2)).sum(1)


def least_squares(x: Array, y: Array) -> Any:
    return jnp.linalg.lstsq(x, y)[0]


def subspace_iteration(data: Array, start: Array) -> Array:
    def step(_: int, basis: Array) -> Array:
        return jnp.linalg.qr(data.T @ (data @ basis))[0]

    return jnp.linalg.norm(data @ lax.fori_loop(0, 4, step, start), axis=0)


def spectral_radii(systems: Array) -> Array:
    return jnp.abs(jnp.linalg.eigvals(systems)).max(1)


WORKLOADS = {
    "long_fft": Workload(lambda n: (reverberate, [normal(n * 96_000), normal(n * 12_000)]), 13),
    "prime_fft": Workload(lambda n: (periodogram, [normal(n * 64, 1009)])),
    "volume_fft": Workload(lambda n: (poisson, [normal(n * 48, 40, 56, dtype="f8")]), 12, x64=True),
    "ridge": Workload(lambda n: (ridge, [normal(n * 600, 300), normal(n * 600, 8)])),
    "small_matrices": Workload(
        lambda n: (mixture_densities, [normal(n * 4000, 5, 5), normal(n * 4000, 5, 1)])
    ),
    "least_squares": Workload(
        lambda n: (least_squares, [normal(n * 800, 90, dtype="f8"), normal(n * 800, dtype="f8")]),
        x64=True,
    ),
    "subspace_iteration": Workload(
        lambda n: (subspace_iteration, [normal(n * 200, 500), normal(500, 48)])
    ),
    "spectral_radii": Workload(lambda n: (spectral_radii, [uniform(n * 20, 24, 24)])),
}
