"""Runs a few lines of MLIR on every engine, through the `runner` fixture."""

from collections.abc import Sequence

import numpy as np

from tests.differential.compare import Runner
from tests.differential.program import COMPLEX_DTYPES, DTYPES, tensor_type

NAMES = {np.dtype(dtype): name for name, dtype in (DTYPES | COMPLEX_DTYPES).items()}


def type_of(array: np.ndarray) -> str:
    return tensor_type(array.shape, NAMES[array.dtype])


def constant(array: np.ndarray) -> str:
    return f'stablehlo.constant dense<"0x{array.tobytes().hex()}"> : {type_of(array)}'


def run_everywhere(
    runner: Runner,
    body: str,
    inputs: Sequence[np.ndarray],
    like: np.ndarray,
    kernel: str | None = None,
) -> dict[str, np.ndarray]:
    """body takes %x0, %x1 and so on, and makes %y, which has the type of `like`. In it, !x0 and !y
    name their types. The answer is each engine's %y. If a kernel is named, it must have run."""
    types = {f"x{i}": type_of(x) for i, x in enumerate(inputs)}
    aliases = "".join(
        f"!{name} = {text}\n" for name, text in (types | {"y": type_of(like)}).items()
    )
    arguments = ", ".join(f"%{name}: !{name}" for name in types)
    text = f"{aliases}func.func @main({arguments}) -> !y {{\n{body}\nreturn %y : !y\n}}"
    seen: set[tuple[str, str]] = set()
    outputs = runner.execute(text, [x[None] for x in inputs], 1, [(like.shape, like.dtype)], seen)
    assert kernel is None or ("kernel", kernel) in seen, seen
    return {engine: requests[0][0] for engine, requests in outputs.items()}
