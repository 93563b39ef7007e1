"""Random steps for products of unusual types and shapes: thin, sparse, transposed, many axes."""

import numpy as np

from tests.differential import ops
from tests.differential.ops import Window
from tests.differential.program import Program, Step, Value

DTYPES = ["f32", "f32", "f32", "f64", "i32", "i64", "ui32", "ui64", "i8"]


def operand(p: Program, shape: list[int], dtype: str) -> Value:
    return p.weights(shape, dtype) if p.chance(0.4) else p.input(shape, dtype)


def thin_dot(p: Program, _: Value) -> Value:
    """One of the batch, the rows, the sum and the columns is long."""
    sizes = {role: p.random.randint(1, 4) for role in "bmkn"}
    sizes[p.random.choice("bmkn")] = p.random.choice([17, 100, 700, 3001])
    dtype = p.random.choice(DTYPES)
    left, right = p.random.sample("bmk", 3), p.random.sample("bkn", 3)
    x = p.input([sizes[role] for role in left], dtype)
    y = operand(p, [sizes[role] for role in right], dtype)
    summed, batch = (([left.index(role)], [right.index(role)]) for role in "kb")
    return ops.dot(p, x, y, summed, batch)


def complex_dot(p: Program, _: Value) -> Value:
    dtype = p.random.choice(["f32", "f64"])
    rows, depth, columns = (p.random.choice([1, 3, 20, 45]) for _ in range(3))
    parts = [p.input(shape, dtype) for shape in [(rows, depth)] * 2 + [(depth, columns)] * 2]
    known = ops.products(p, parts[0], parts[2], 2 * depth, rows * columns)
    sides = [p.op("complex", parts[i : i + 2], dtype=f"complex<{dtype}>") for i in (0, 2)]
    product = p.op("dot", sides, shape=(rows, columns))
    return p.op(p.random.choice(["real", "imag"]), [product], known, dtype=dtype)


def banded_dot(p: Program, _: Value) -> Value:
    depth, columns = p.random.randint(80, 140), p.random.randint(80, 140)
    distance = np.arange(depth)[:, None] - np.arange(columns) * depth // columns
    band = p.constant(np.where(abs(distance) < 3, p.draw((depth, columns), "f32", 2), 0))
    axis = p.random.randint(0, 1)
    shape = [p.random.randint(32, 80)]
    shape.insert(axis, depth)
    return ops.dot(p, p.input(shape), band, ([axis], [0]))


def convolve_few_channels(p: Program, sizes: list[int], windows: list[Window]) -> Value:
    groups, dtype = p.random.choice([1, 1, 1, 3, 9]), p.random.choice(DTYPES)
    depth, features = p.random.randint(1, 2), p.random.choice([1, 1, 3, 10])
    space = "".join(map(str, range(len(sizes))))
    layout = p.random.choice([f"b{space}f", f"bf{space}"])
    named = dict(zip(space, sizes, strict=True)) | {"b": 2, "f": groups * depth}
    x = p.input([named[axis] for axis in layout], dtype)
    weights = operand(p, [*(w.size for w in windows), depth, groups * features], dtype)
    return ops.convolve(p, x, weights, (layout, f"{space}io", layout), windows, (groups, 1))


def some_window(p: Program, size: int, input_dilation: int = 1) -> Window:
    stride, dilation = (p.random.choice([1, 1, 1, 2, 3]) for _ in range(2))
    low, high = (p.random.randint(0, size) for _ in range(2))
    return Window(size, stride, low, high, dilation, input_dilation)


def filter_(p: Program, _: Value) -> Value:
    if p.chance(0.5):
        window = some_window(p, p.random.randint(2, 70))
        return convolve_few_channels(p, [p.random.randint(70, 400)], [window])
    windows = [some_window(p, p.random.choice([1, 3, 5, 9])) for _ in range(2)]
    return convolve_few_channels(p, [p.random.randint(9, 24) for _ in windows], windows)


def transposed_convolution(p: Program, _: Value) -> Value:
    rank = p.random.choice([1, 2, 2, 3])
    windows = [
        some_window(p, p.random.randint(1, 9 // rank), p.random.randint(1, 6 // rank))
        for _ in range(rank)
    ]
    return convolve_few_channels(p, [p.random.randint(2, 12 // rank) for _ in windows], windows)


def many_axes(p: Program, _: Value) -> Value:
    windows = [
        Window(p.random.randint(1, 2), p.random.randint(1, 2), p.random.randint(0, 1))
        for _ in range(p.random.randint(4, 5))
    ]
    return convolve_few_channels(p, [p.random.randint(2, 4) for _ in windows], windows)


WEIGHTS: dict[Step, float] = {
    thin_dot: 0.8,
    complex_dot: 0.3,
    banded_dot: 0.2,
    filter_: 0.7,
    transposed_convolution: 0.8,
    many_axes: 0.2,
}
