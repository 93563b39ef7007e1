"""Everyday programs that are not plain f32 networks. Each stands for a kind of work."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental.ode import odeint

from tests.workloads.workload import KEY, Workload, closed, integers, normal, uniform, weights


def conv(x, w):
    return lax.conv_general_dilated(
        x, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


def max_pool(x):
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")


def squared_distances(a, b):
    return (a * a).sum(1)[:, None] - 2 * a @ b.T + (b * b).sum(1)


# Products and arithmetic in other types than f32


def triangles(adjacency):
    return ((adjacency @ adjacency) * adjacency).sum(1) // 2


def modular_power(matrix):
    for _ in range(3):
        matrix = matrix @ matrix % 1_000_003
    return matrix


def beamform(angles, real, imaginary):
    steering = jnp.exp(-1j * jnp.pi * jnp.sin(angles)[:, None] * jnp.arange(len(real)))
    return (jnp.abs(steering @ lax.complex(real, imaginary)) ** 2).mean(1)


def surrogate(layers, x):
    for w in layers[:-1]:
        x = jnp.tanh(x @ w)
    return x @ layers[-1]


def black_scholes(spot, strike, years):
    spread = 0.3 * jnp.sqrt(years)
    d = (jnp.log(spot / strike) + 0.075 * years) / spread
    return spot * jax.scipy.special.ndtr(d) - strike * jnp.exp(
        -0.03 * years
    ) * jax.scipy.special.ndtr(d - spread)


def companding(x):
    squeezed = jnp.sign(x) * jnp.log1p(255 * jnp.abs(x)) / np.float32(np.log(256))
    return jax.nn.elu(squeezed) + jnp.round(squeezed * 127) / 1e5


def calendar(seconds):
    days = seconds // 86400
    return seconds // 3600 % 24, (days + 4) % 7, days * 400 // 146097


def overlay(frame, logo, alpha):
    mixed = ((frame.astype("u2") * (255 - alpha) + logo.astype("u2") * alpha) >> 8).astype("u1")
    return jnp.minimum(mixed, 235) + 20


def gated_block(gate, up, down, x):
    x = x.astype(jnp.bfloat16)
    h = x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5)
    return (x + (jax.nn.silu(h @ gate) * (h @ up)) @ down).astype("f4")


# Loops of small steps, and random numbers


def predators(start, times):
    def slope(y, _):
        return jnp.stack([1.1 * y[0] - 0.4 * y[0] * y[1], 0.1 * y[0] * y[1] - 0.4 * y[1]])

    return odeint(slope, start, times, rtol=1e-9, atol=1e-9)


def van_der_pol(start):
    def slope(y):
        return jnp.stack([y[1], 1.5 * (1 - y[0] ** 2) * y[1] - y[0]])

    def step(y, _, h=0.01):
        a = slope(y)
        b = slope(y + h / 2 * a)
        c = slope(y + h / 2 * b)
        y = y + h / 6 * (a + 2 * b + 2 * c + slope(y + h * c))
        return y, y[0].mean()

    return lax.scan(step, start, length=2000)


def metropolis(key, x, y):
    def density(w):
        return jax.nn.log_sigmoid(y * (x @ w)).sum() - w @ w / 2

    def step(state, key):
        move, accept = jax.random.split(key)
        w = state[0] + 0.1 * jax.random.normal(move, state[0].shape)
        proposal = w, density(w)
        taken = jnp.log(jax.random.uniform(accept)) < proposal[1] - state[1]
        state = jax.tree.map(lambda new, old: jnp.where(taken, new, old), proposal, state)
        return state, state[0]

    start = jnp.zeros(x.shape[1])
    return lax.scan(step, (start, density(start)), jax.random.split(key, 400))[1]


def asian_option(count, key, strikes):
    paths = 100 * jnp.exp(jnp.cumsum(0.02 * jax.random.normal(key, (count, 64)), 1))
    return jnp.maximum(paths.mean(1)[:, None] - strikes, 0).mean(0)


def kalman(observations):
    move, see = jnp.eye(4) + 0.1 * jnp.eye(4, k=2), jnp.eye(2, 4)

    def step(state, z):
        x, p = move @ state[0], move @ state[1] @ move.T + 0.01 * jnp.eye(4)
        gain = jnp.linalg.solve(see @ p @ see.T + 0.5 * jnp.eye(2), see @ p).T
        x = x + gain @ (z - see @ x)
        return (x, p - gain @ see @ p), x

    return lax.scan(step, (jnp.zeros(4), jnp.eye(4)), observations)[1]


def lstm(w, xs):
    def step(state, x):
        i, f, g, o = jnp.split(jnp.concatenate([x, state[0]], 1) @ w, 4, 1)
        c = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
        h = jax.nn.sigmoid(o) * jnp.tanh(c)
        return (h, c), h

    return lax.scan(step, (jnp.zeros((4, 64)),) * 2, xs)[1]


def viterbi(transitions, emissions):
    def forward(score, emission):
        options = score[:, None] + transitions
        return options.max(0) + emission, options.argmax(0)

    score, back = lax.scan(forward, emissions[0], emissions[1:])
    return score.max(), lax.scan(
        lambda tag, row: (row[tag], tag), score.argmax(), back, reverse=True
    )[1]


def heat(plate):
    def step(_, u):
        return u.at[1:-1, 1:-1].add(
            0.2 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])
        )

    return lax.fori_loop(0, 100, step, plate)


# Gathers and scatters


def click_model(tables, w, ids):
    bags = jnp.stack([table[ids[:, i]].sum(1) for i, table in enumerate(tables)], 1)
    return jax.nn.sigmoid(jnp.einsum("bfd,bgd->bfg", bags, bags).reshape(len(ids), -1) @ w)


def graph_convolution(layers, x, senders, receivers):
    scale = lax.rsqrt(1 + jax.ops.segment_sum(jnp.ones(len(senders)), receivers, len(x)))[:, None]
    for w in layers:
        x = jax.nn.relu(jax.ops.segment_sum((x @ w * scale)[senders], receivers, len(x)) * scale)
    return x


def equalise(image):
    counts = jnp.bincount(image.ravel().astype("i4"), length=256)
    return (jnp.cumsum(counts) * 255 // image.size).astype("u1")[image]


# Signals


def log_mel(bank, audio):
    frames = audio[
        160 * np.arange((len(audio) - 400) // 160)[:, None] + np.arange(400)
    ] * jnp.hanning(400)
    return jnp.log(jnp.abs(jnp.fft.rfft(frames)) ** 2 @ bank + 1e-6)


def deblur(image, blur):
    response = jnp.fft.rfft2(blur / blur.sum(), image.shape)
    return jnp.fft.irfft2(jnp.fft.rfft2(image) * response.conj() / (jnp.abs(response) ** 2 + 0.01))


def correlation(a, b):
    return a @ b * lax.rsqrt((a @ a) * (b @ b))


def filters(taps, audio):
    def biquad(z, x):
        y = 0.2 * x + z[0]
        return (0.4 * x + 0.37 * y + z[1], 0.2 * x - 0.2 * y), y

    smooth = jax.vmap(lambda channel: jnp.convolve(channel, taps, "same"))(audio)
    return lax.scan(biquad, (jnp.zeros(len(audio)),) * 2, smooth.T)[1]


# Images


def prepare(photo):
    x = jax.image.resize(photo.astype("f4") / 255, (256, 341, 3), "linear")[16:240, 58:282]
    return ((x - jnp.array([0.485, 0.456, 0.406])) / jnp.array([0.229, 0.224, 0.225])).transpose(
        2, 0, 1
    )


def suppress(corners, sizes, scores):
    def pick(scores, _):
        best = scores.argmax()
        overlap = jnp.maximum(
            jnp.minimum(corners + sizes, (corners + sizes)[best])
            - jnp.maximum(corners, corners[best]),
            0,
        ).prod(1)
        return jnp.where(
            overlap / (sizes.prod(1) + sizes[best].prod() - overlap) > 0.5, -1, scores
        ), best

    return lax.scan(pick, scores, length=100)[1]


def decoder(layers, x):
    for w in layers:
        x = jax.nn.leaky_relu(lax.conv_transpose(x, w, (2, 2), "SAME"))
    return x


def unet_block(first, second, merge, x):
    def unit(x, w):
        groups = conv(x, w).reshape(1, -1, 8, w.shape[-1] // 8)
        return jax.nn.silu(jax.nn.standardize(groups, (1, 3))).reshape(*x.shape[:3], -1)

    skip = unit(x, first)
    low = unit(max_pool(skip), second)
    return unit(jnp.concatenate([skip, low.repeat(2, 1).repeat(2, 2)], -1), merge)


def segmentation(logits):
    return logits.argmax(-1), jax.nn.softmax(logits).max(-1)


def shifted_windows(q, k, v, regions):
    mask = jnp.where(regions[:, None, :, None] == regions[:, None, None, :], 0, -100.0)
    return jax.nn.softmax(q @ k.swapaxes(2, 3) / 32**0.5 + mask) @ v


# Gradients


def saliency(first, second, image):
    return jax.grad(
        lambda x: (max_pool(jnp.tanh(conv(max_pool(jnp.tanh(conv(x, first))), second))) ** 2).sum()
    )(image)


def training_step(first, second, x, labels):
    def loss(layers):
        scores = jax.nn.log_softmax(jax.nn.gelu(x @ layers[0]) @ layers[1])
        return -jnp.take_along_axis(scores, labels[:, None], 1).mean()

    value, slopes = jax.value_and_grad(loss)((first, second))
    return value, first - slopes[0], second - slopes[1]


# Factorisations, neighbours and order


def gaussian_process(x, y, queries):
    lower = jnp.linalg.cholesky(jnp.exp(-squared_distances(x, x) / 2) + 0.1 * jnp.eye(len(x)))
    cross = jnp.exp(-squared_distances(x, queries) / 2)
    v = jax.scipy.linalg.solve_triangular(lower, cross, lower=True)
    return cross.T @ jax.scipy.linalg.cho_solve((lower, True), y), 1 - (v * v).sum(0)


def whiten(x):
    values, vectors = jnp.linalg.eigh(jnp.cov(x.T))
    return (x - x.mean(0)) @ (vectors * lax.rsqrt(values) @ vectors.T)


def neighbours(points, queries):
    return lax.top_k(-squared_distances(queries, points), 10)


def ranks(returns):
    return returns.argsort(1).argsort(1), jnp.quantile(returns, jnp.array([0.05, 0.5, 0.95]), 1)


def k_means(points):
    def step(_, centres):
        nearest = squared_distances(points, centres).argmin(1)
        return jax.ops.segment_sum(points, nearest, 16) / jnp.bincount(nearest, length=16)[:, None]

    return lax.fori_loop(0, 10, step, points[:16])


def side(length, n):
    """Of a square with n times the elements."""
    return round(length * n**0.5)


def upsample_by_16(x, kernel):
    return lax.conv_general_dilated(
        x, kernel, (1, 1), [(31, 31)] * 2, (16, 16), dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


def vocoder(taps, x):
    return lax.conv_transpose(x, taps, (8,), "SAME")


CUBIC = 10**1.5  # in the side of a square
SORTING = 13  # n log n, at these sizes

WORKLOADS = {
    "i32_product": Workload(
        lambda n: (triangles, [integers(2, side(256, n), side(256, n))]), CUBIC
    ),
    "i64_product": Workload(
        lambda n: (modular_power, [integers(1_000_003, side(128, n), side(128, n), dtype="i8")]),
        CUBIC,
        x64=True,
    ),
    "complex_product": Workload(
        lambda n: (beamform, [uniform(181), normal(64, 512 * n), normal(64, 512 * n)])
    ),
    "f64_network": Workload(
        lambda n: (
            closed(
                surrogate,
                [
                    weights(a, b, dtype="f8")
                    for a, b in [(8, 128), (128, 128), (128, 128), (128, 3)]
                ],
            ),
            [normal(256 * n, 8, dtype="f8")],
        ),
        x64=True,
        tolerance=1e-12,
    ),
    "f64_elementwise": Workload(
        lambda n: (black_scholes, [uniform(100_000 * n, dtype="f8") + 0.5 for _ in range(3)]),
        x64=True,
        tolerance=1e-12,
    ),
    "rare_elementwise": Workload(lambda n: (companding, [normal(16 * n, 32_000)])),
    "integer_division": Workload(lambda n: (calendar, [integers(2**31, 300_000 * n)])),
    "byte_arithmetic": Workload(
        lambda n: (
            overlay,
            [integers(256, 720 * n, 1280, depth, dtype="u1") for depth in (3, 3, 1)],
        )
    ),
    # XLA keeps some values in f32 that the program rounds to bf16.
    "half_precision": Workload(
        lambda n: (
            closed(
                gated_block,
                *(weights(*s, dtype=jnp.bfloat16) for s in [(384, 1024), (384, 1024), (1024, 384)]),
            ),
            [normal(64 * n, 384)],
        ),
        tolerance=2e-2,
    ),
    "adaptive_ode": Workload(
        lambda n: (predators, [np.array([10.0, 5.0]), np.linspace(0, 100 * n, 200 * n)]),
        x64=True,
        tolerance=1e-7,
    ),
    "fixed_step_ode": Workload(lambda n: (van_der_pol, [normal(2, 32 * n)])),
    "markov_chain": Workload(
        lambda n: (metropolis, [KEY, normal(100 * n, 5), np.sign(normal(100 * n))])
    ),
    "random_numbers": Workload(
        lambda n: (partial(asian_option, 4096 * n), [KEY, 90 + 20 * uniform(8)])
    ),
    "kalman_filter": Workload(lambda n: (kalman, [normal(500 * n, 2).cumsum(0)])),
    "recurrent": Workload(lambda n: (closed(lstm, weights(96, 256)), [normal(200 * n, 4, 32)])),
    "dynamic_programme": Workload(lambda n: (viterbi, [normal(24, 24), normal(500 * n, 24)])),
    "stencil": Workload(lambda n: (heat, [uniform(128 * n, 128)])),
    "embedding_bags": Workload(
        lambda n: (
            closed(click_model, [normal(5000, 16) / 4 for _ in range(8)], weights(64, 1)),
            [integers(5000, 512 * n, 8, 20)],
        )
    ),
    "graph_network": Workload(
        lambda n: (
            closed(graph_convolution, [weights(32, 32), weights(32, 16)]),
            [normal(4000 * n, 32), integers(4000 * n, 40_000 * n), integers(4000 * n, 40_000 * n)],
        )
    ),
    "histogram": Workload(lambda n: (equalise, [integers(200, 600 * n, 800, dtype="u1")])),
    "short_time_fft": Workload(lambda n: (closed(log_mel, uniform(201, 80)), [normal(80_000 * n)])),
    "image_fft": Workload(lambda n: (deblur, [uniform(384 * n, 512), uniform(9, 9)]), SORTING),
    "long_dot": Workload(
        lambda n: (correlation, [uniform(1_000_000 * n), uniform(1_000_000 * n)]), drifts=True
    ),
    "filters": Workload(lambda n: (closed(filters, weights(63, 1)[:, 0]), [normal(8, 8000 * n)])),
    "image_preparation": Workload(
        lambda n: (prepare, [integers(256, side(480, n), side(640, n), 3, dtype="u1")])
    ),
    "box_suppression": Workload(
        lambda n: (
            suppress,
            [400 * uniform(2000 * n, 2), 20 + 80 * uniform(2000 * n, 2), uniform(2000 * n)],
        )
    ),
    "transposed_convolution": Workload(
        lambda n: (
            closed(decoder, [weights(4, 4, 128, 64), weights(4, 4, 64, 32), weights(4, 4, 32, 3)]),
            [normal(1, 16 * n, 16, 128)],
        )
    ),
    "unet_block": Workload(
        lambda n: (
            closed(unet_block, weights(3, 3, 16, 32), weights(3, 3, 32, 64), weights(3, 3, 96, 32)),
            [normal(1, 64 * n, 64, 16)],
        )
    ),
    "short_axis": Workload(lambda n: (segmentation, [normal(384 * n, 384, 5)])),
    "masked_attention": Workload(
        lambda n: (
            shifted_windows,
            [*(normal(64 * n, 3, 49, 32) for _ in range(3)), integers(3, 64 * n, 49)],
        )
    ),
    "pool_gradient": Workload(
        lambda n: (
            closed(saliency, weights(3, 3, 3, 16), weights(3, 3, 16, 32)),
            [normal(1, 96 * n, 96, 3)],
        )
    ),
    "training_step": Workload(
        lambda n: (
            training_step,
            [weights(256, 256), weights(256, 10), normal(128 * n, 256), integers(10, 128 * n)],
        )
    ),
    "solve": Workload(
        lambda n: (gaussian_process, [normal(400, 4), normal(400), normal(100 * n, 4)])
    ),
    "spectral": Workload(lambda n: (whiten, [normal(1000 * n, 160)])),
    "top_k": Workload(lambda n: (neighbours, [normal(10_000 * n, 32), normal(64, 32)])),
    "sort": Workload(lambda n: (ranks, [normal(32, 1000 * n)]), SORTING),
    "clustering": Workload(
        lambda n: (k_means, [np.tile(4 * normal(16, 8), (400 * n, 1)) + normal(6400 * n, 8)])
    ),
    # These come from reports by other engines' users.
    "log_scan": Workload(lambda n: (lax.cumlogsumexp, [normal(2000 * n)])),
    "two_keys": Workload(lambda n: (jnp.lexsort, [normal(2, 20_000 * n).round(2)]), SORTING),
    "upsampling_by_16": Workload(
        lambda n: (upsample_by_16, [normal(1, 8 * n, 8, 128), normal(32, 32, 128, 32)])
    ),
    "vocoder_upsampling": Workload(
        lambda n: (closed(vocoder, normal(16, 256, 128)), [normal(1, 800 * n, 256)])
    ),
    "spectrogram": Workload(
        lambda n: (lambda x: jnp.abs(jnp.fft.rfft(x)), [normal(3000 * n, 400)])
    ),
    "bincount": Workload(
        lambda n: (lambda x: jnp.bincount(x, length=400), [integers(400, 10**6 * n)])
    ),
}
