"""A JAX program with its inputs, at any scale, and the random arrays that those are made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

Made = tuple[Callable[..., Any], Sequence[np.ndarray]]


@dataclass(frozen=True)
class Workload:
    make: Callable[[int], Made]  # the function and its inputs, with so many times the input
    growth: float = 10  # of the time that the algorithm needs for ten times the input
    x64: bool = False  # it needs jax.enable_x64
    tolerance: float = 1e-4  # for floats, as a share of the largest output

    def at_scale(self, scale: int) -> Made:
        rng.bit_generator.state = np.random.PCG64(1).state
        return self.make(scale)


rng = np.random.default_rng(1)
KEY = np.array([7, 42], np.uint32)


def normal(*shape: int, dtype: Any = "f4") -> np.ndarray:
    return rng.standard_normal(shape).astype(dtype)


def uniform(*shape: int, dtype: Any = "f4") -> np.ndarray:
    return rng.random(shape).astype(dtype)


def integers(high: int, *shape: int, dtype: Any = "i4") -> np.ndarray:
    return rng.integers(0, high, shape).astype(dtype)


def weights(*shape: int, dtype: Any = "f4") -> np.ndarray:
    return (normal(*shape) / np.sqrt(np.prod(shape[:-1]))).astype(dtype)


def closed(function: Callable[..., Any], *constants: Any) -> Callable[..., Any]:
    """The function with its leading arguments as constants of the program."""
    return lambda *inputs: function(*jax.tree.map(jnp.asarray, constants), *inputs)
