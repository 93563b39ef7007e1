"""Runs StableHLO text on XLA, through JAX."""

from collections.abc import Callable, Sequence

import jax
import numpy as np
from jax.extend import backend


def compile_program(text: str) -> Callable[[Sequence[np.ndarray]], list[np.ndarray]]:
    client = backend.get_backend("cpu")
    options = backend.get_compile_options(num_replicas=1, num_partitions=1)
    # XLA's folder of constants counts -32 leading zeros in a negative i32, where its code counts 0.
    options.executable_build_options.debug_options.xla_disable_hlo_passes = "constant_folding"
    executable = client.compile_and_load(text, client.devices()[:1], options)

    def run(inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        with jax.enable_x64():
            return [np.asarray(y) for y in executable.execute(jax.device_put(list(inputs)))]

    return run
