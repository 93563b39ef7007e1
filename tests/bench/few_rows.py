"""A product of few rows with a large constant matrix in each type of weights, beside a bare loop
that only reads the matrix in f32."""

import argparse
import contextlib
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from tests.bench import timing
from tests.bench.contenders import memory, process
from tests.support.mlir import constant, tensor_type
from tests.support.programs import BUILD

SHARE_OF_BARE_LOOP, SHARE_IN_4_BITS, MEMORY_OVER_WEIGHTS = 0.9, 0.2, 1.2  # the goals
GROUP = 32


@dataclass(frozen=True)
class Weights:
    lines: str  # that make %w, which is [columns, terms]
    values: np.ndarray
    size: int  # in bytes, with any scales and zero points


def floats(values: np.ndarray, bytes_each: int) -> Weights:
    """The file has them in f32, however few bits they need."""
    if bytes_each == 2:
        values = (values.view(np.uint32) & 0xFFFF0000).view(np.float32)
    return Weights(f"%w = {constant(values)}", values, bytes_each * values.size)


def by_groups(name: str, values: np.ndarray, group: int) -> str:
    shape = (*values.shape, group)
    return f"""%{name}0 = {constant(values)}
      %{name}1 = stablehlo.convert %{name}0
          : ({tensor_type(values.shape, values.dtype)}) -> {tensor_type(values.shape)}
      %{name} = stablehlo.broadcast_in_dim %{name}1, dims = [0, 1]
          : ({tensor_type(values.shape)}) -> {tensor_type(shape)}"""


def quantised(values: np.ndarray, bits: int, group: int, has_zeros: bool = False) -> Weights:
    """As ONNX's MatMulNBits has them: in bytes, low bits first, with scales in f16."""
    groups = values.reshape(len(values), -1, group)
    scales = (np.abs(groups).max(-1) / (2 ** (bits - 1) - 2)).astype(np.float16)
    zeros = np.full(scales.shape, 2 ** (bits - 1), np.uint8)
    zeros[:, ::2] += has_zeros
    centred = np.rint(groups / scales[..., None])
    codes = (centred + zeros[..., None]).astype(np.uint8)
    packed = codes[..., ::2] | codes[..., 1::2] << 4 if bits == 4 else codes
    pairs = tensor_type((*packed.shape, 8 // bits), np.uint8)
    lines = f"""%packed = {constant(packed)}
      %spread = stablehlo.broadcast_in_dim %packed, dims = [0, 1, 2]
          : ({tensor_type(packed.shape, np.uint8)}) -> {pairs}
      %index = stablehlo.iota dim = 3 : {pairs}
      %bits = stablehlo.constant dense<{bits}> : {pairs}
      %mask = stablehlo.constant dense<{2**bits - 1}> : {pairs}
      %shifts = stablehlo.multiply %index, %bits : {pairs}
      %shifted = stablehlo.shift_right_logical %spread, %shifts : {pairs}
      %fields = stablehlo.and %shifted, %mask : {pairs}
      %codes = stablehlo.reshape %fields : ({pairs}) -> {tensor_type(codes.shape, np.uint8)}
      %wide = stablehlo.convert %codes
          : ({tensor_type(codes.shape, np.uint8)}) -> {tensor_type(codes.shape)}
      {by_groups("zeros", zeros, group)}
      {by_groups("scales", scales, group)}
      %centred = stablehlo.subtract %wide, %zeros : {tensor_type(codes.shape)}
      %scaled = stablehlo.multiply %centred, %scales : {tensor_type(codes.shape)}
      %w = stablehlo.reshape %scaled
          : ({tensor_type(codes.shape)}) -> {tensor_type(values.shape)}"""
    size = packed.nbytes + scales.nbytes + has_zeros * zeros.nbytes
    return Weights(lines, (centred * scales[..., None]).reshape(values.shape), size)


CASES: dict[str, Callable[[np.ndarray], Weights]] = {
    "f32": lambda values: floats(values, 4),
    "bf16": lambda values: floats(values, 2),
    "8 bits": lambda values: quantised(values, 8, values.shape[1]),
    "4 bits": lambda values: quantised(values, 4, GROUP),
    "4 bits, zero points": lambda values: quantised(values, 4, GROUP, has_zeros=True),
}


def program(weights: Weights) -> str:
    columns, terms = weights.values.shape
    x, y = tensor_type((-1, terms)), tensor_type((-1, columns))
    return f"""func.func @main(%x: {x}) -> {y} {{
      {weights.lines}
      %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [1]
          : ({x}, {tensor_type((columns, terms))}) -> {y}
      return %y : {y}
    }}"""


@contextlib.contextmanager
def bare_loop(size: int, threads: int) -> Iterator[Callable[[], float]]:
    command = [str(BUILD / "tests/bench/bare_read"), str(size), str(threads)]
    with subprocess.Popen(
        command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:

        def ask(request: bytes = b".") -> float:
            assert child.stdin
            assert child.stdout
            child.stdin.write(request)
            return float(child.stdout.readline().split()[0])

        ask(b"")
        yield ask


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1)
    parser.add_argument("--terms", type=int, default=8192, help=f"a multiple of {GROUP}")
    parser.add_argument("--columns", type=int, default=8192)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--isa", default="best")
    parser.add_argument("--rounds", type=int, default=60)
    return parser.parse_args()


def start(
    stack: contextlib.ExitStack, weights: Weights, x: np.ndarray, options: argparse.Namespace
) -> tuple[Callable[[], float], int]:
    """Gives a way to time one run, and the bytes that the process has resident."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, "product.mlir"), Path(folder, "x.npy")]
        files[0].write_text(program(weights))
        np.save(files[1], x)
        command = [BUILD / "tests/bench/engine"]
        engine = stack.enter_context(
            process(command, options.threads, [options.isa, "f32", *files])
        )
    expected = x.astype(np.float64) @ weights.values.T
    np.testing.assert_allclose(engine.answer, expected, rtol=0, atol=1e-6 * np.abs(expected).max())
    return partial(engine.measure, 1), memory(engine.pid, "VmRSS")


def main() -> None:
    options = parse_options()
    rng = np.random.default_rng(0)
    x = rng.standard_normal((options.rows, options.terms), np.float32)
    values = rng.standard_normal((options.columns, options.terms), np.float32)
    held: dict[str, tuple[int, int]] = {}
    with contextlib.ExitStack() as stack, timing.on_cores(options.threads):
        _, idle = start(stack, CASES["4 bits"](values[:128, :128].copy()), x[:, :128], options)
        measures = {"bare loop": stack.enter_context(bare_loop(values.nbytes, options.threads))}
        for name, make in CASES.items():
            weights = make(values)
            measures[name], resident = start(stack, weights, x, options)
            held[name] = weights.size, resident - idle
        times = timing.alternate(measures, options.rounds)

    print(f"{'':20} {'ms':>7} {'of bare':>8} {'of f32':>7} {'MiB':>7} {'of weights':>11}")
    for name, rounds in times.items():
        ratios = [timing.median_ratio(rounds, times[other]) for other in ("bare loop", "f32")]
        line = f"{name:20} {statistics.median(rounds):7.2f} {ratios[0]:8.2f} {ratios[1]:7.2f}"
        if name in held:
            size, resident = held[name]
            line += f" {resident / 2**20:7.1f} {resident / size:11.2f}"
        print(line)
    print(
        f"The goals for one row: f32 in {1 / SHARE_OF_BARE_LOOP:.2f} of the bare loop's time, "
        f"4 bits in {SHARE_IN_4_BITS} of f32's, memory {MEMORY_OVER_WEIGHTS} of the weights"
    )


if __name__ == "__main__":
    main()
