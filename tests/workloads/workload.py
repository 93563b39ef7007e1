"""A JAX program with its inputs, at any scale, and the random arrays that those are made of."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

Made = tuple[Callable[..., Any], Sequence[np.ndarray]]


@dataclass(frozen=True)
class Prepared:
    program: str
    inputs: Sequence[np.ndarray]
    run: Callable[[], Any]  # under jax.jit, until the results are ready
    expected: Sequence[np.ndarray]
    tolerance: float

    def save(self, folder: Path) -> list[Path]:
        """Writes the program, and then its inputs."""
        files = [folder / "model.mlir", *(folder / f"{i}.npy" for i in range(len(self.inputs)))]
        files[0].write_text(self.program)
        for path, array in zip(files[1:], self.inputs, strict=True):
            np.save(path, array)
        return files

    def check(self, answers: Sequence[np.ndarray]) -> None:
        for answer, expected in zip(answers, self.expected, strict=True):
            if np.issubdtype(expected.dtype, np.inexact):
                allowed = self.tolerance * np.abs(expected[np.isfinite(expected)]).max(initial=0)
                np.testing.assert_allclose(answer, expected, rtol=0, atol=allowed, strict=True)
            else:
                np.testing.assert_array_equal(answer, expected, strict=True)


@dataclass(frozen=True)
class Workload:
    make: Callable[[int], Made]  # the function and its inputs, with so many times the input
    growth: float = 10  # of the time that the algorithm needs for ten times the input
    x64: bool = False  # it needs jax.enable_x64
    tolerance: float = 1e-4  # for floats, as a share of the largest output
    drifts: bool = False  # XLA's own sums do in f32, so its answer in f64 is the oracle

    def at_scale(self, scale: int) -> Made:
        rng.bit_generator.state = np.random.PCG64(1).state
        return self.make(scale)

    def prepare(self, scale: int = 1) -> Prepared:
        with jax.enable_x64(self.x64):
            function, inputs = self.at_scale(scale)
            jitted = jax.jit(function, keep_unused=True)
            program = jax.export.export(jitted)(*inputs).mlir_module()
            on_device = jax.device_put(list(inputs))

        def run() -> Any:
            with jax.enable_x64(True) if self.x64 else contextlib.nullcontext():
                return jax.block_until_ready(jitted(*on_device))

        expected = list(map(np.asarray, jax.tree.leaves(run())))
        if self.drifts:
            with jax.enable_x64(True):
                wide = jax.tree.leaves(jitted(*(x.astype("f8") for x in inputs)))
            expected = [np.asarray(y, like.dtype) for y, like in zip(wide, expected, strict=True)]
        return Prepared(program, inputs, run, expected, self.tolerance)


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
