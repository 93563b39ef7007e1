"""Products and convolutions in other types and shapes than a network's."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from tests.workloads.workload import Workload, closed, integers, normal, uniform, weights


def reachable(adjacency: Array) -> Array:
    linked = adjacency == 0
    for _ in range(3):
        linked |= linked @ linked
    return linked.sum(1)


def spatial_spectrum(real: Array, imaginary: Array) -> Array:
    snapshots = lax.complex(real, imaginary)
    covariance = snapshots @ snapshots.conj().T
    return jnp.abs(covariance @ covariance[0])


def logistic_regression(x: Array, y: Array) -> Array:
    def step(_: int, w: Array) -> Array:
        return w - 0.5 * x.T @ (jax.nn.sigmoid(x @ w) - y) / len(x)

    return jnp.asarray(lax.fori_loop(0, 10, step, jnp.zeros(x.shape[1])))


def skinning(parents: Array, bones: Array, points: Array) -> Array:
    return jnp.einsum("bij,bj->bi", parents @ bones, points)


def edges(image: Array) -> Array:
    bell = jnp.exp(-(jnp.arange(-3.0, 4) ** 2) / 4)
    smooth = jax.scipy.signal.convolve2d(image, jnp.outer(bell, bell), "same")
    sobel = jnp.outer(jnp.array([1.0, 2, 1]), jnp.array([1.0, 0, -1]))
    across, down = (jax.scipy.signal.convolve2d(smooth, k, "valid") for k in (sobel, sobel.T))
    return jnp.sqrt(across**2 + down**2)


def resample(taps: Array, audio: Array) -> Array:
    """By 3/2."""
    return lax.conv_general_dilated(audio[:, None], taps[None, None], (2,), [(24, 24)], (3,))


def convolution_gradients(first: Array, second: Array, images: Array) -> list[Array]:
    def loss(layers: list[Array]) -> Array:
        x = images
        for w in layers:
            layout = ("NHWC", "HWIO", "NHWC")
            x = jnp.tanh(lax.conv_general_dilated(x, w, (2, 2), "SAME", dimension_numbers=layout))
        return (x**2).mean()

    return list(jax.grad(loss)([first, second]))


def mask_head(first: Array, second: Array, x: Array) -> Array:
    layout = ("NCHW", "HWIO", "NCHW")
    x = jax.nn.relu(lax.conv_transpose(x, first, (2, 2), "SAME", dimension_numbers=layout))
    return lax.conv_transpose(x, second, (2, 2), "VALID", dimension_numbers=layout)


WORKLOADS = {
    "boolean_product": Workload(lambda n: (reachable, [integers(150, n, 200, 200)])),
    "complex_covariance": Workload(
        lambda n: (spatial_spectrum, [normal(48, 1000 * n, dtype="f8") for _ in range(2)]), x64=True
    ),
    "matrix_by_vector": Workload(
        lambda n: (logistic_regression, [normal(5000 * n, 50), uniform(5000 * n)])
    ),
    "tiny_matrices": Workload(
        lambda n: (skinning, [*(normal(20_000 * n, 4, 4) for _ in range(2)), normal(20_000 * n, 4)])
    ),
    "edge_filter": Workload(lambda n: (edges, [uniform(240 * n, 320)])),
    "resampling": Workload(lambda n: (closed(resample, normal(49)), [normal(2, 24_000 * n)])),
    "convolution_gradients": Workload(
        lambda n: (
            convolution_gradients,
            [weights(3, 3, 3, 16), weights(3, 3, 16, 32), normal(8 * n, 48, 48, 3)],
        )
    ),
    "mask_head": Workload(
        lambda n: (
            closed(mask_head, weights(3, 3, 64, 32), weights(2, 2, 32, 1)),
            [normal(2 * n, 64, 28, 28)],
        )
    ),
}
