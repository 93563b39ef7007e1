"""Quantised weights as exporters spell them stay narrow in a server, and give NumPy's answers."""

from dataclasses import dataclass

import numpy as np
import pytest
from safetensors.numpy import save

from tests.support import client, serving
from tests.support.mlir import constant, tensor_type
from tests.support.versions import write_files

COLUMNS, TERMS, GROUP = 2048, 2048, 64
GROUPS = TERMS // GROUP
MATRIX = tensor_type((COLUMNS, TERMS))


@dataclass(frozen=True)
class Case:
    lines: str  # that make %w, of type MATRIX, from the weights
    weights: dict[str, np.ndarray]
    values: np.ndarray


def draw(shape: int | tuple[int, ...], lowest: int, highest: int, dtype: type) -> np.ndarray:
    return np.random.default_rng(0).integers(lowest, highest + 1, shape).astype(dtype)


def quantised_type() -> Case:
    codes, zeros = draw((COLUMNS, TERMS), -128, 127, np.int8), draw(COLUMNS, -3, 3, int)
    scales = draw(COLUMNS, 1, 2, float) / 4
    pairs = ", ".join(f"{scale}:{zero}" for scale, zero in zip(scales, zeros, strict=True))
    stored = f"tensor<{COLUMNS}x{TERMS}x!quant.uniform<i8:f32:0, {{{pairs}}}>>"
    lines = f"""%typed = stablehlo.bitcast_convert %codes
          : ({tensor_type(codes.shape, np.int8)}) -> {stored}
      %w = stablehlo.uniform_dequantize %typed : ({stored}) -> {MATRIX}"""
    return Case(lines, {"codes": codes}, (codes - zeros[:, None]) * scales[:, None])


def bytes_cast_to_i4_in_bf16() -> Case:
    packed = draw((COLUMNS, GROUPS, GROUP // 2), -128, 127, np.int8)
    scales = draw((COLUMNS, GROUPS), 1, 7, np.float16)
    codes = np.stack([packed << 4 >> 4, packed >> 4], -1)
    pairs = f"{COLUMNS}x{GROUPS}x{GROUP // 2}x2"
    lines = f"""%codes = stablehlo.bitcast_convert %packed
          : ({tensor_type(packed.shape, np.int8)}) -> tensor<{pairs}xi4>
      %wide = stablehlo.convert %codes : (tensor<{pairs}xi4>) -> tensor<{pairs}xbf16>
      %spread = stablehlo.broadcast_in_dim %scales, dims = [0, 1]
          : ({tensor_type(scales.shape, np.float16)}) -> tensor<{pairs}xf16>
      %factors = stablehlo.convert %spread : (tensor<{pairs}xf16>) -> tensor<{pairs}xbf16>
      %scaled = stablehlo.multiply %factors, %wide : tensor<{pairs}xbf16>
      %exact = stablehlo.convert %scaled : (tensor<{pairs}xbf16>) -> tensor<{pairs}xf32>
      %w = stablehlo.reshape %exact : (tensor<{pairs}xf32>) -> {MATRIX}"""
    values = (codes * scales[..., None, None]).reshape(COLUMNS, TERMS)
    return Case(lines, {"packed": packed, "scales": scales}, values)


def gptq() -> Case:
    words = draw((TERMS // 8, COLUMNS), -(2**31), 2**31 - 1, np.int32)
    scales = draw((GROUPS, COLUMNS), 1, 7, np.float32)
    shifts, groups = 4 * np.arange(8, dtype=np.int32), np.arange(TERMS, dtype=np.int32) // GROUP
    spread = tensor_type((TERMS // 8, 8, COLUMNS), np.int32)
    integers, floats = (tensor_type((TERMS, COLUMNS), each) for each in (np.int32, np.float32))
    lines = f"""%all = stablehlo.broadcast_in_dim %words, dims = [0, 2]
          : ({tensor_type(words.shape, np.int32)}) -> {spread}
      %each = {constant(shifts)}
      %shifts = stablehlo.broadcast_in_dim %each, dims = [1] : (tensor<8xi32>) -> {spread}
      %shifted = stablehlo.shift_right_arithmetic %all, %shifts : {spread}
      %mask = stablehlo.constant dense<15> : {spread}
      %fields = stablehlo.and %shifted, %mask : {spread}
      %codes = stablehlo.reshape %fields : ({spread}) -> {integers}
      %eight = stablehlo.constant dense<8> : {integers}
      %centred = stablehlo.subtract %codes, %eight : {integers}
      %wide = stablehlo.convert %centred : ({integers}) -> {floats}
      %groups = {constant(groups)}
      %factors = "stablehlo.gather"(%scales, %groups) {{slice_sizes = array<i64: 1, {COLUMNS}>,
          dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0],
          start_index_map = [0], index_vector_dim = 1>}}
          : ({tensor_type(scales.shape)}, tensor<{TERMS}xi32>) -> {floats}
      %scaled = stablehlo.multiply %factors, %wide : {floats}
      %w = stablehlo.transpose %scaled, dims = [1, 0] : ({floats}) -> {MATRIX}"""
    codes = (words[:, None] >> shifts[:, None] & 15).reshape(TERMS, COLUMNS)
    return Case(lines, {"words": words, "scales": scales}, ((codes - 8) * scales[groups]).T)


@pytest.mark.parametrize("make", [quantised_type, bytes_cast_to_i4_in_bf16, gptq])
def test_tied_embeddings_are_held_once(serve, tmp_path, make):
    """With open shapes, and only one plan at a time."""
    case = make()
    arguments = "".join(
        f'%{name}: {tensor_type(array.shape, array.dtype)} loc("{name}"), '
        for name, array in case.weights.items()
    )
    rows, scores = tensor_type((-1, TERMS)), tensor_type((-1, COLUMNS))
    program = f"""func.func @main({arguments}%ids: tensor<?xi32> loc("ids")) -> {scores} {{
      {case.lines}
      %rows = "stablehlo.gather"(%w, %ids) {{slice_sizes = array<i64: 1, {TERMS}>,
          dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0],
          start_index_map = [0], index_vector_dim = 1>}} : ({MATRIX}, tensor<?xi32>) -> {rows}
      %signs = stablehlo.sign %rows : {rows}
      %y = stablehlo.dot_general %signs, %w, contracting_dims = [1] x [1]
          : ({rows}, {MATRIX}) -> {scores}
      return %y : {scores}
    }}"""
    files = {"model.mlir": program, "weights.safetensors": save(case.weights)}
    server = serve(write_files(tmp_path / "tied", files), "--threads=2", "--max-plans=1")
    values = case.values.astype(np.float32)
    for count in (20, 1, 3):
        ids = np.arange(COLUMNS - count, COLUMNS, dtype=np.int32)
        (y,) = client.infer(server, "tied", {"ids": ids}).values()
        np.testing.assert_array_equal(y, np.sign(values[ids]) @ values.T)
    size = sum(array.nbytes for array in case.weights.values())
    assert serving.metric(server, "tensord_memory_in_use_bytes") < 1.2 * size + 2**20
