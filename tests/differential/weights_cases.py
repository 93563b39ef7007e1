"""Random steps on weights that the program dequantises: products, convolutions and lookups."""

import numpy as np

from tests.differential import ops
from tests.differential.ops import Window
from tests.differential.program import Program, Range, Step, Value, require


def codes(p: Program, shape: list[int]) -> Value:
    """Integers of up to four bits, as bytes or unpacked from halves of bytes."""
    if p.chance(0.5):
        return p.weights(shape, p.random.choice(["i8", "ui8"]), limit=15)
    packed = p.weights([*shape[:-1], shape[-1] // 2], "ui8", limit=255)
    halves = [
        p.op(op, [packed, ops.splat(p, packed, number)])
        for op, number in p.random.sample([("and", 15), ("shift_right_logical", 4)], 2)
    ]
    return p.op("concatenate", halves, None, f"dimension = {len(shape) - 1} : i64", shape=shape)


def dequantised(p: Program, columns: int, terms: int, dtype: str = "f32") -> Value:
    require(not p.is_wild)
    group = p.random.choice([size for size in (terms, 8, 16, 32, 64) if terms % size == 0])
    shape = [columns, terms // group, group]
    weights = p.op("convert", [codes(p, shape)], Range(15), dtype=dtype)
    for op, chance in (("subtract", 0.5), ("multiply", 0.9), ("add", 0.2)):
        if p.chance(chance):
            axes = p.random.choice([[], [0], [0, 1], [0, 1]])
            values = p.weights([shape[axis] for axis in axes], dtype, limit=3)
            weights = ops.binary(p, op, weights, ops.broadcast(p, values, shape, axes))
    return ops.reshape(p, weights, [columns, terms])


def quantised_dot(p: Program, _: Value) -> Value:
    columns, terms = p.random.randint(44, 140), p.random.choice([96, 128, 190, 704])
    weights = dequantised(p, columns, terms, p.random.choice(["f32", "f32", "bf16", "f16"]))
    weights = ops.convert(p, weights, "f32")
    x = p.input([p.random.choice([1, 1, 3, 8, 30]), terms])
    left, right = p.random.sample([x, weights], 2)
    return ops.dot(p, left, right, ([1], [1]))


def quantised_convolution(p: Program, _: Value) -> Value:
    features, channels, side = p.random.randint(64, 80), 64, p.random.choice([1, 3])
    weights = dequantised(p, features, side * side * channels)
    weights = ops.reshape(p, weights, [features, side, side, channels])
    windows = [Window(side, 1, side // 2, side // 2)] * 2
    x = p.input([1, p.random.randint(1, 5), 3, channels])
    return ops.convolve(p, x, weights, ("b01f", "o01i", "b01f"), windows, (1, 1))


def quantised_lookup(p: Program, _: Value) -> Value:
    rows, length = p.random.randint(130, 200), p.random.choice([32, 34, 128])
    table = dequantised(p, rows, length, p.random.choice(["f32", "bf16"]))
    count = p.random.choice([1, 9, 300])
    indices = p.constant(np.arange(count), "i32")
    indices = p.op("add", [indices, p.input([count], "i32", limit=rows)])
    attributes = (
        "dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], "
        f"start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, {length}>"
    )
    return p.op("gather", [table, indices], None, attributes, shape=[count, length])


WEIGHTS: dict[Step, float] = {quantised_dot: 0.5, quantised_convolution: 0.2, quantised_lookup: 0.3}
