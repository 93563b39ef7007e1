"""Random steps: gathers and scatters as JAX writes them, with the work that fuses with them."""

import math
from collections.abc import Sequence

import numpy as np

from tests.differential import ops
from tests.differential.program import Program, Step, Value, array_attribute, require
from tests.differential.steps import partner, some_combiner, some_size


def as_table(p: Program, x: Value) -> Value:
    """Rows that are short enough for a thousand of them to be gathered."""
    require(x.size and x.rank)
    width = p.random.choice([n for n in range(1, 81) if x.size % n == 0])
    return ops.reshape(p, x, [x.size // width, width])


def some_index_shape(p: Program) -> list[int]:
    """Often over the 1,024 indices at which fusing starts."""
    bag = p.random.choice([1, 3, 17, 20, 300])
    return [p.random.choice([2, 1030, 1030, 1500]) // bag + 1, bag]


def jax_indices(p: Program, shape: Sequence[int], size: int) -> Value:
    """Some are out of bounds at each end. They may be widened, clipped and wrapped."""
    dtype = p.random.choice(["i32", "i32", "i32", "i64", "i16", "i8", "ui8", "ui32"])
    longer = [shape[0], shape[1] + p.random.choice([0, 0, 3])]
    x = ops.slice_(p, p.input(longer, dtype, min(size + 2, 127)), [range(n) for n in shape])
    x = ops.convert(p, x, p.random.choice(["i32", "i32", "i64"]))
    if p.chance(0.3):
        x = ops.with_number(p, "maximum", x, p.random.randint(-2, 1))
    if p.chance(0.3):
        x = ops.with_number(p, "minimum", x, size - p.random.randint(0, 2))
    if p.chance(0.8):
        is_negative = ops.compare(p, "LT", x, ops.splat(p, x, 0))
        x = ops.select(p, is_negative, ops.with_number(p, "add", x, size), x)
    return ops.reshape(p, x, [*shape, 1])


def gather_rows(p: Program, table: Value, indices: Value) -> Value:
    width = table.shape[1]
    attributes = (
        "dimension_numbers = #stablehlo.gather<offset_dims = [2], collapsed_slice_dims = [0], "
        f"start_index_map = [0], index_vector_dim = 2>, slice_sizes = {array_attribute([1, width])}"
    )
    return p.op("gather", [table, indices], None, attributes, shape=[*indices.shape[:2], width])


def with_fill(p: Program, rows: Value, indices: Value, size: int) -> Value:
    """mode="fill", or sometimes a mask that only looks like it."""
    highest = ops.splat(p, indices, size - p.random.choice([1, 1, 1, 2]))
    above = ops.compare(p, "GE", indices, ops.splat(p, indices, 0))
    inside = p.op("and", [above, ops.compare(p, "LE", indices, highest)])
    mask = p.op(
        "reduce",
        [inside, p.constant(True, "i1")],
        attributes=f"dimensions = {array_attribute([2])}",
        shape=indices.shape[:2],
        regions=ops.combiner(p, "and", "i1"),
    )
    return ops.select(p, ops.broadcast(p, mask, rows.shape, [0, 1]), rows, ops.splat(p, rows, 1))


def take(p: Program, x: Value) -> Value:
    table = as_table(p, x)
    indices = jax_indices(p, some_index_shape(p), table.shape[0])
    rows = gather_rows(p, table, indices)
    if p.chance(0.4):
        rows = with_fill(p, rows, indices, table.shape[0])
    if p.chance(0.4) and x.dtype != "i1":
        weights = ops.broadcast(p, p.input(rows.shape[:2], x.dtype), rows.shape, [0, 1])
        rows = ops.binary(p, "multiply", *p.random.sample([rows, weights], 2))
    return rows


def bags(p: Program, x: Value) -> Value:
    rows = take(p, x)
    if p.chance(0.25) and x.dtype == "f32":
        weights = p.input(rows.shape[:2], x.dtype)
        left, right = p.random.sample([rows, weights], 2)
        return ops.dot(p, left, right, ([1], [1]), ([0], [0]))
    axes = p.random.choice([[1], [1], [1], [0], [0, 1], [2]])
    return ops.reduce(p, some_combiner(p, rows), rows, axes)


def scatter(p: Program, op: str, target: Value, indices: Value, updates: Value, axes: str) -> Value:
    either = Value("", (), target.dtype, target.range | updates.range)
    known = ops.combined(p, op, either, math.prod(indices.shape[:-1]) + 1)
    attribute = (
        f"scatter_dimension_numbers = #stablehlo.scatter<{axes}, "
        f"index_vector_dim = {indices.rank - 1}>"
    )
    regions = ops.combiner(p, op, target.dtype)
    return p.op("scatter", [target, indices, updates], known, attribute, regions=regions)


def pass_messages(p: Program, x: Value) -> Value:
    """Scatters rows, which may have been gathered, by one index or by two."""
    rows = take(p, x) if p.chance(0.6) else partner(p, [*some_index_shape(p), 5], x.dtype)
    sizes = [some_size(p, 40) + 1 for _ in range(p.random.choice([1, 1, 2]))]
    parts = [ops.convert(p, jax_indices(p, rows.shape[:2], size), "i32") for size in sizes]
    shape = [*rows.shape[:2], len(parts)]
    indices = p.op("concatenate", parts, attributes="dimension = 2 : i64", shape=shape)
    target = partner(p, [*sizes, rows.shape[2]], x.dtype)
    indexed = list(range(len(sizes)))
    axes = (
        f"update_window_dims = [2], inserted_window_dims = {indexed}, "
        f"scatter_dims_to_operand_dims = {indexed}"
    )
    return scatter(p, some_combiner(p, rows), target, indices, rows, axes)


def update_one_window(p: Program, x: Value) -> Value:
    require(x.size and x.rank)
    source = p.input if p.chance(0.6) else p.weights
    starts = [source([1], "i32", p.random.choice([0, 1, 3])) for _ in x.shape]
    indices = p.op("concatenate", starts, attributes="dimension = 0 : i64", shape=[x.rank])
    updates = partner(p, [max(size - p.random.randint(0, 3), 1) for size in x.shape], x.dtype)
    every = list(range(x.rank))
    axes = f"update_window_dims = {every}, scatter_dims_to_operand_dims = {every}"
    op = "replace" if p.chance(0.4) else some_combiner(p, x)
    return scatter(p, op, x, indices, updates, axes)


def gather_evenly(p: Program, x: Value) -> Value:
    """Frames, flips and rolls, which may run off an end or have one index out of step."""
    table = as_table(p, x)
    size = table.shape[0]
    shape = [some_size(p, 300), p.random.choice([1, 1, some_size(p, 20)])]
    steps = [p.random.randint(-1, 2) for _ in shape]
    indices = np.tensordot(steps, np.indices(shape), 1)
    indices += p.random.randint(0, 2) - indices.min(initial=0)
    if p.chance(0.5):
        indices %= size
    if p.chance(0.2) and indices.size:
        indices.flat[p.random.randrange(indices.size)] = 0
    return gather_rows(p, table, p.constant(indices[..., None], "i32"))


WEIGHTS: dict[Step, float] = {
    take: 0.5,
    bags: 0.8,
    pass_messages: 0.8,
    update_one_window: 0.5,
    gather_evenly: 0.4,
}
