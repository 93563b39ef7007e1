"""A program with open shapes holds its weights once, whatever shapes it has served.

Each program has many layers of one kind, and each layer takes the signs of the last one's results.
So all numbers are small and whole, and NumPy's sums are the same in any order.
"""

from collections.abc import Callable
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save

from tests.support import client, serving
from tests.support.checks import NAMES, constant, type_of
from tests.support.programs import has_sanitizer
from tests.support.versions import adder, write_files

WIDTH = 512
WEIGHT_BYTES = 48 << 20
SHAPES = [(1, 1), (2, 5), (7, 3), (64, 1), (300, 1), (1, 40)]  # batch and length
ROWS = f"tensor<?x?x{WIDTH}xf32>"
SQUARE = f"tensor<{WIDTH}x{WIDTH}xf32>"
SCALES = np.resize(np.float32([3, 0, -5]), WIDTH)

# Gives %x0's shape, %scales in that shape, and what a loop counts with.
PROLOGUE = f"""
%b = stablehlo.get_dimension_size %x0, dim = 0 : ({ROWS}) -> tensor<i32>
%n = stablehlo.get_dimension_size %x0, dim = 1 : ({ROWS}) -> tensor<i32>
%bs = stablehlo.reshape %b : (tensor<i32>) -> tensor<1xi32>
%ns = stablehlo.reshape %n : (tensor<i32>) -> tensor<1xi32>
%cs = stablehlo.constant dense<{WIDTH}> : tensor<1xi32>
%shape = stablehlo.concatenate %bs, %ns, %cs, dim = 0
    : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
%line = {constant(SCALES)}
%scales = stablehlo.dynamic_broadcast_in_dim %line, %shape, dims = [2]
    : ({type_of(SCALES)}, tensor<3xi32>) -> {ROWS}
%zero = stablehlo.constant dense<0> : tensor<i32>
%one = stablehlo.constant dense<1> : tensor<i32>
"""


def product(x, w):
    return np.tensordot(x, w, 1)


@dataclass(frozen=True)
class Layer:
    """text makes %y# of %x# and %w#, whose type is written WEIGHT.

    Each # stands for the layer's number, and an @ for MLIR's own #.
    """

    text: str
    compute: Callable[[np.ndarray, np.ndarray], np.ndarray] = product
    shape: tuple[int, ...] = (WIDTH, WIDTH)
    dtype: type = np.float32


def dot(result="%y#", weights="%w#", axis=0):
    return f"""{result} = stablehlo.dot_general %x#, {weights}, contracting_dims = [2] x [{axis}]
        : ({ROWS}, {SQUARE}) -> {ROWS}\n"""


def in_type(dtype, operands, sums):
    """Converts both operands to one type, and gives the sums another."""
    rows, square = ROWS.replace("f32", operands), SQUARE.replace("f32", operands)
    narrow, result = ROWS.replace("f32", NAMES[np.dtype(dtype)]), ROWS.replace("f32", sums)
    text = f"""%narrow# = stablehlo.convert %x# : ({ROWS}) -> {narrow}
        %u# = stablehlo.convert %narrow# : ({narrow}) -> {rows}
        %v# = stablehlo.convert %w# : (WEIGHT) -> {square}
        %p# = stablehlo.dot_general %u#, %v#, contracting_dims = [2] x [0]
            : ({rows}, {square}) -> {result}
        %y# = stablehlo.convert %p# : ({result}) -> {ROWS}"""
    return Layer(text, dtype=dtype)


def third(name, index):
    columns = f"{index * WIDTH}:{(index + 1) * WIDTH}"
    sliced = f"%w{name}# = stablehlo.slice %w# [0:{WIDTH}, {columns}] : (WEIGHT) -> {SQUARE}\n"
    return sliced + dot(f"%{name}#", f"%w{name}#")


def convolve(x, w):
    padded = np.pad(x, [(0, 0), (1, 1), (0, 0)])
    return sum(product(padded[:, tap : tap + x.shape[1]], w[:, :, tap].T) for tap in range(3))


LAYERS = {
    "plain": Layer(dot()),
    "transposed": Layer(dot(axis=1), lambda x, w: product(x, w.T)),
    "heads": Layer(
        f"%v# = stablehlo.reshape %w# : (WEIGHT) -> {SQUARE}\n" + dot(weights="%v#"),
        lambda x, w: product(x, w.reshape(WIDTH, WIDTH)),
        (WIDTH, 4, WIDTH // 4),
    ),
    "f16": in_type(np.float16, "f32", "f32"),
    "bf16": in_type(ml_dtypes.bfloat16, "bf16", "f32"),
    "f64": in_type(np.float64, "f64", "f64"),
    "i8": in_type(np.int8, "i32", "i32"),
    "fused": Layer(
        f"""{third("q", 0)} {third("k", 1)} {third("v", 2)}
        %d# = stablehlo.subtract %q#, %k# : {ROWS}
        %y# = stablehlo.maximum %d#, %v# : {ROWS}""",
        lambda x, w: np.maximum(
            product(x, w[:, :WIDTH] - w[:, WIDTH : 2 * WIDTH]), product(x, w[:, 2 * WIDTH :])
        ),
        (WIDTH, 3 * WIDTH),
    ),
    "convolution and batch norm": Layer(
        f"""%c# = stablehlo.convolution(%x#, %w#) dim_numbers = [b, 0, f]x[o, i, 0]->[b, 0, f],
            window = {{pad = [[1, 1]]}} {{batch_group_count = 1 : i64,
            feature_group_count = 1 : i64}} : ({ROWS}, WEIGHT) -> {ROWS}
        %d# = stablehlo.subtract %c#, %scales : {ROWS}
        %e# = stablehlo.multiply %d#, %scales : {ROWS}
        %f# = stablehlo.multiply %scales, %e# : {ROWS}
        %y# = stablehlo.add %f#, %scales : {ROWS}""",
        lambda x, w: (convolve(x, w) - SCALES) * SCALES * SCALES + SCALES,
        (WIDTH, WIDTH, 3),
    ),
    "loop": Layer(
        f"""%loop#:3 = stablehlo.while(%i# = %zero, %v# = %w#, %h# = %x#)
            : tensor<i32>, WEIGHT, {ROWS}
        cond {{
          %more = stablehlo.compare LE, %i#, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.return %more : tensor<i1>
        }} do {{
          %p = stablehlo.dot_general %h#, %v#, contracting_dims = [2] x [0]
              : ({ROWS}, WEIGHT) -> {ROWS}
          %sign = stablehlo.sign %p : {ROWS}
          %next = stablehlo.add %i#, %one : tensor<i32>
          stablehlo.return %next, %v#, %sign : tensor<i32>, WEIGHT, {ROWS}
        }}
        %y# = stablehlo.negate %loop#@2 : {ROWS}""",
        lambda x, w: -np.sign(product(np.sign(product(x, w)), w)),
    ),
}


def model_files(layer, weights, is_inline):
    arguments, lines = [], [PROLOGUE]
    for i, weight in enumerate(weights):
        if is_inline:
            lines.append(f"%w{i} = {constant(weight)}")
        else:
            arguments.append(f'%w{i}: {type_of(weight)} loc("w{i}"), ')
        text = layer.text.replace("#", str(i)).replace("@", "#").replace("WEIGHT", type_of(weight))
        lines += [text, f"%x{i + 1} = stablehlo.sign %y{i} : {ROWS}"]
    header = f'func.func public @main({"".join(arguments)}%x0: {ROWS} loc("x")) -> {ROWS} {{'
    footer = f"return %y{len(weights) - 1} : {ROWS} }}"
    files = {"model.mlir": "\n".join([header, *lines, footer])}
    if not is_inline:
        files["weights.safetensors"] = save({f"w{i}": w for i, w in enumerate(weights)})
    return files


def check_memory(serve, folder, layer, is_inline=False, fits_bf16=False):
    rng = np.random.default_rng(0)
    count = WEIGHT_BYTES // np.empty(layer.shape, layer.dtype).nbytes
    weights = rng.integers(-1, 2, (count, *layer.shape), np.int8).astype(np.float32)
    if layer.dtype == np.float32 and not fits_bf16:
        weights *= 2049  # more digits than f16 has
    files = model_files(layer, weights.astype(layer.dtype), is_inline)
    # Text is read whole, and is twice the size of the weights in it.
    budget = [] if is_inline else [f"--memory-budget={WEIGHT_BYTES * 3 // 2}"]
    idle = serve(write_files(folder / "idle", {"model.mlir": adder(1)}), "--threads=2")
    server = serve(write_files(folder / "m", files), "--threads=2", *budget)
    for shape in SHAPES[:3] if has_sanitizer() else SHAPES:
        x = rng.integers(-1, 2, (*shape, WIDTH)).astype(np.float32)
        (y,) = client.infer(server, "m", {"x": x}).values()
        for w in weights:
            x = layer.compute(np.sign(x), w)
        np.testing.assert_array_equal(y, x)
    held = WEIGHT_BYTES / 2 if fits_bf16 else WEIGHT_BYTES
    assert serving.metric(server, "tensord_memory_in_use_bytes") < held + 0.2 * WEIGHT_BYTES
    if not has_sanitizer() and not is_inline:
        # Bytes make for four times the layers, whose graphs malloc keeps after each compile.
        most = 1.6 if layer.dtype == np.int8 else 1.4
        assert server.peak_resident_bytes() - idle.peak_resident_bytes() < most * WEIGHT_BYTES


QUICK = ("transposed", "fused", "convolution and batch norm", "loop")


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=() if kind in QUICK else pytest.mark.long) for kind in LAYERS]
)
def test_weights_from_a_file_are_held_once(serve, tmp_path, kind):
    check_memory(serve, tmp_path, LAYERS[kind])


def test_slices_that_are_exactly_bf16_are_held_once_in_that(serve, tmp_path):
    check_memory(serve, tmp_path, LAYERS["fused"], fits_bf16=True)


def test_weights_inside_the_program_are_held_once(serve, tmp_path):
    check_memory(serve, tmp_path, LAYERS["plain"], is_inline=True)
