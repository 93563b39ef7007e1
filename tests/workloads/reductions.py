"""Programs that pick, sort, scan and reduce."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tests.workloads.workload import Workload, integers, normal, uniform


def extremes(readings: jax.Array) -> Any:
    """When each sensor peaks, which sensor is lowest at each time, and the overall peak."""
    return readings.argmax(0), readings.argmin(1), jnp.abs(readings).argmax()


def point_cloud(points: jax.Array) -> Any:
    return points.mean(0), points.std(0), points.max(0) - points.min(0)


def drawdowns(returns: jax.Array) -> Any:
    wealth = jnp.cumprod(1 + returns / 100, 1)
    losing_days = jnp.cumsum(returns < 0, 1)
    return (1 - wealth / lax.cummax(wealth, 1)).max(1), losing_days[:, ::50]


def channels(prices: jax.Array) -> Any:
    def rolling(start: float, op: Any, width: int) -> Any:
        return lax.reduce_window(prices, start, op, (width,), (1,), "SAME")

    return rolling(0.0, lax.add, 200) / 200, rolling(-np.inf, lax.max, 55)


def median_filter(image: jax.Array) -> jax.Array:
    height, width = image.shape
    shifts = [image[y : height - 2 + y, x : width - 2 + x] for y in range(3) for x in range(3)]
    return jnp.median(jnp.stack(shifts, -1), -1)


def leaderboard(teams: jax.Array, scores: jax.Array) -> Any:
    order = jnp.lexsort((-scores, teams))
    return order, jnp.unique(teams, size=64, fill_value=-1)


def nucleus(logits: jax.Array) -> Any:
    best, tokens = lax.top_k(logits, 50)
    return jnp.where(jnp.cumsum(jax.nn.softmax(best), -1) < 0.9, tokens, -1)


def moments(x: jax.Array) -> Any:
    """Chan's parallel variance, as one reduction with three results."""

    def merge(a: Any, b: Any) -> Any:
        count, shift = a[0] + b[0], b[1] - a[1]
        share = jnp.where(count == 0, 0, b[0] / count)
        return count, a[1] + shift * share, a[2] + b[2] + shift * shift * a[0] * share

    return lax.reduce((jnp.ones_like(x), x, jnp.zeros_like(x)), (0.0, 0.0, 0.0), merge, (1,))[1:]


WORKLOADS = {
    "sensor_extremes": Workload(lambda n: (extremes, [normal(4000 * n, 96)])),
    "point_cloud": Workload(lambda n: (point_cloud, [normal(100_003 * n, 3) + 1])),
    "drawdowns": Workload(lambda n: (drawdowns, [normal(200 * n, 750)])),
    "rolling_channels": Workload(lambda n: (channels, [uniform(30_000 * n)])),
    "median_filter": Workload(lambda n: (median_filter, [uniform(96 * n, 160)])),
    "leaderboard": Workload(
        lambda n: (leaderboard, [integers(50, 15_000 * n), uniform(15_000 * n)]), growth=12
    ),
    "nucleus_sampling": Workload(lambda n: (nucleus, [3 * normal(16 * n, 32_000)])),
    "running_moments": Workload(lambda n: (moments, [normal(64 * n, 3000) + 1])),
}
