"""Random picks, sorts on several keys, and reductions, windows and scans of less usual forms."""

import math
from collections.abc import Sequence

from tests.differential import ops, steps
from tests.differential.ops import Window
from tests.differential.program import Program, Step, Value, array_attribute, require


def some_axis(p: Program, x: Value) -> int:
    require(x.rank and x.size)
    return p.random.randrange(x.rank)


def along(x: Value, axis: int, window: Window) -> list[Window]:
    return [window if other == axis else Window() for other in range(x.rank)]


def pick(p: Program, x: Value) -> Value:
    """As torch-mlir writes an argmax, or with the last of equals winning."""
    require(x.is_exact and x.dtype != "i1" and not (p.is_portable and p.is_wild and x.is_float))
    axis = some_axis(p, x)
    op, direction = p.random.choice([("maximum", "GE"), ("minimum", "LE")])
    index_type = p.random.choice(["i32", "i64"])
    regions: list[str] = []
    a, i, b, j = arguments = [p.fresh((), dtype) for dtype in (x.dtype, index_type) * 2]
    with p.region(regions, arguments) as results:
        stays = ops.compare(p, direction, a, b)
        tied = p.op(p.random.choice(["minimum", "maximum"]), [i, j])
        index = ops.select(p, ops.compare(p, "EQ", a, b), tied, ops.select(p, stays, i, j))
        results += [ops.select(p, stays, a, b), index]
    positions = p.fresh(x.shape, index_type)
    p.emit("iota", [], [positions], f"iota_dimension = {axis} : i64")
    shape = x.shape[:axis] + x.shape[axis + 1 :]
    best = [p.fresh(shape, x.dtype, x.range), p.fresh(shape, index_type)]
    operands = [x, positions, ops.identity(p, op, x), p.constant(0, index_type)]
    p.emit("reduce", operands, best, f"dimensions = {array_attribute([axis])}", regions)
    return best[p.chance(0.7)]


def sort_on_keys(p: Program, x: Value) -> Value:
    require(x.is_exact and x.size < 5000 and not p.is_wild)
    axis = some_axis(p, x)
    keys = [x, *(p.input(x.shape, steps.some_dtype(p)) for _ in range(p.random.randint(1, 2)))]
    sources = [*keys, steps.positions_along(p, x, axis)]
    regions: list[str] = []
    arguments = [p.fresh((), source.dtype) for source in sources for _ in range(2)]
    with p.region(regions, arguments) as results:
        pairs = [arguments[2 * key : 2 * key + 2] for key in range(len(keys))]
        goes_first = ops.compare(p, "LT", *pairs.pop())
        for pair in reversed(pairs):
            first = ops.compare(p, p.random.choice(["LT", "GT"]), *pair)
            # The second spelling of a tie is one that no keys are found in.
            if p.chance(0.8):
                tie = ops.compare(p, "EQ", *pair)
            else:
                tie = p.op("not", [ops.compare(p, "NE", *pair)])
            goes_first = p.op("or", [first, p.op("and", [tie, goes_first])])
        results.append(goes_first)
    ordered = [p.fresh(x.shape, source.dtype, source.range) for source in sources]
    p.emit("sort", sources, ordered, f"dimension = {axis} : i64, is_stable = true", regions)
    return ordered[-1]


def compose_affine_maps(p: Program, x: Value, op: str, shape: Sequence[int], how: str) -> Value:
    """Associative, but not commutative, which XLA counts on. For XLA the maps only scale."""
    require(not x.is_float and x.dtype != "i1" and x.size < 20_000)
    regions: list[str] = []
    a, b, c, d = arguments = [p.fresh((), x.dtype) for _ in range(4)]
    with p.region(regions, arguments) as results:
        later = p.op("multiply", [d, a]) if p.is_portable else d
        results += [p.op("multiply", [a, c]), p.op("add", [p.op("multiply", [b, c]), later])]
    odd = ops.with_number(p, "or", steps.partner(p, x.shape, x.dtype), 1)
    maps = [p.fresh(shape, x.dtype) for _ in range(2)]
    p.emit(op, [odd, x, p.constant(1, x.dtype), p.constant(0, x.dtype)], maps, how, regions)
    return maps[p.chance(0.8)]


def reduce_pairs(p: Program, x: Value) -> Value:
    axes = steps.some_axes(p, x.rank)
    shape = [size for axis, size in enumerate(x.shape) if axis not in axes]
    return compose_affine_maps(p, x, "reduce", shape, f"dimensions = {array_attribute(axes)}")


def some_long_window(p: Program, length: int) -> Window:
    if p.chance(0.3):
        return Window(length, low=length - 1) if p.chance(0.5) else Window(length, high=length - 1)
    size = p.random.choice([2, 7, 17, 20, 31, 44])
    stride = p.random.choice([1, 1, 2, 6, size])
    low, high = p.random.randrange(-1, size), p.random.randrange(-1, size)
    return Window(size, stride, low, high, p.random.choice([1, 1, 3]), p.random.choice([1, 1, 2]))


def some_long_windows(p: Program, x: Value) -> list[Window]:
    axis = some_axis(p, x)
    windows = along(x, axis, some_long_window(p, x.shape[axis]))
    if p.chance(0.4):
        windows[some_axis(p, x)] = steps.some_window(p)
    return windows


def slide_pairs(p: Program, x: Value) -> Value:
    windows = some_long_windows(p, x)
    shape = [w.positions(size) for w, size in zip(windows, x.shape, strict=True)]
    require(math.prod(shape) * math.prod(w.size for w in windows) < 50_000)
    how = ops.window_attributes(
        windows,
        window_dimensions="size",
        window_dilations="dilation",
        base_dilations="input_dilation",
    )
    return compose_affine_maps(p, x, "reduce_window", shape, how)


def long_pool(p: Program, x: Value) -> Value:
    op = steps.some_combiner(p, x)
    y = ops.reduce_window(p, op, x, some_long_windows(p, x))
    # A window of nothing but padding gives an infinity.
    return ops.clamp(p, y, -9, 9) if x.is_float and op != "add" else y


def spread_gradient(p: Program, x: Value) -> Value:
    """As JAX writes the gradient of an average pool whose windows do not overlap."""
    require(x.size and x.dtype != "i1")
    axes = steps.some_axes(p, x.rank, 1)[:2]
    sizes = [p.random.randint(2, 3) if axis in axes else 1 for axis in range(x.rank)]
    edges = [(p.random.randrange(size), p.random.randint(0, size), size - 1) for size in sizes]
    padded = ops.pad(p, x, p.constant(0, x.dtype), edges)
    return ops.reduce_window(p, "add", padded, [Window(size) for size in sizes])


def interleave(p: Program, x: Value) -> Value:
    """As lax.associative_scan does."""
    require(x.dtype != "i1")
    axis, is_odd = some_axis(p, x), p.chance(0.5)
    shape = [size - (is_odd and other == axis) for other, size in enumerate(x.shape)]
    require(shape[axis])

    def spread(part: Value, low: int, high: int) -> Value:
        edges = [(low, high, 1) if other == axis else (0, 0, 0) for other in range(x.rank)]
        return ops.pad(p, part, p.constant(0, x.dtype), edges)

    odd = spread(steps.partner(p, shape, x.dtype), 1, int(is_odd))
    return ops.binary(p, "add", spread(x, 0, int(not is_odd)), odd)


WEIGHTS: dict[Step, float] = {
    pick: 0.5,
    sort_on_keys: 0.4,
    reduce_pairs: 0.5,
    slide_pairs: 0.7,
    long_pool: 0.5,
    spread_gradient: 0.2,
    interleave: 0.2,
}
