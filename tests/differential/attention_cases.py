"""Random steps for a decoder's products with its cache, which the passes keep from being copied."""

from tests.differential import ops
from tests.differential.program import Program, Step, Value


def append_to(p: Program, cache: Value, axis: int) -> Value:
    shape = list(cache.shape)
    shape[axis] = p.random.randint(1, 3)
    parts = p.random.sample([cache, p.input(shape, cache.dtype)], 2)
    shape[axis] += cache.shape[axis]
    known = parts[0].range | parts[1].range
    return p.op("concatenate", parts, known, f"dimension = {axis} : i64", shape=shape)


def repeat_heads(p: Program, cache: Value) -> Value:
    """Each head several times, or all of them in turn, which no product can share."""
    place, shape = p.random.choice([1, 1, 1, 0]), list(cache.shape)
    shape.insert(place, p.random.randint(2, 4))
    repeated = ops.broadcast(p, cache, shape, [axis for axis in range(4) if axis != place])
    return ops.reshape(p, repeated, [shape[0] * shape[1], *shape[2:]])


def scale(p: Program, cache: Value) -> Value:
    axes = p.random.choice([[], [], [0, 1], [2], [1, 2]])
    if not axes:
        return ops.with_number(p, "multiply", cache, 2)
    factors = p.input([cache.shape[axis] for axis in axes], cache.dtype, 2)
    sides = [cache, ops.broadcast(p, factors, cache.shape, axes)]
    return ops.binary(p, "multiply", *p.random.sample(sides, 2))


def cache_product(p: Program, _: Value) -> Value:
    stored = p.random.choice(["f32", "f32", "bf16", "f16", "i8", "ui8"])
    sizes = [p.random.randint(1, 3), p.random.randint(130, 300), p.random.choice([40, 64, 130])]
    order = p.random.choice([[0, 1, 2], [1, 0, 2], [0, 2, 1]])
    cache = p.input([sizes[axis] for axis in order], stored)
    if p.chance(0.4):
        cache = append_to(p, cache, p.random.randrange(3))
    if p.chance(0.2):
        p.kept.append(cache)
    cache = ops.transpose(p, cache, order)
    if p.chance(0.5):
        cache = repeat_heads(p, cache)
    cache = ops.convert(p, cache, "f32")
    if p.chance(0.5):
        cache = scale(p, cache)
    axis = p.random.randint(1, 2)
    rows = p.input([cache.shape[0], p.random.choice([1, 1, 2, 5, 9]), cache.shape[axis]])
    if p.chance(0.5):
        return ops.dot(p, cache, rows, ([axis], [2]), ([0], [0]))
    return ops.dot(p, rows, cache, ([2], [axis]), ([0], [0]))


WEIGHTS: dict[Step, float] = {cache_product: 0.8}
