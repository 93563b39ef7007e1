"""Whole random programs: chains of steps and motifs, with loops and branches around them."""

import math

from tests.differential import (
    attention_cases,
    depthwise_cases,
    elementwise_cases,
    indexing_cases,
    library_cases,
    motifs,
    ops,
    products_cases,
    reductions_cases,
    short_axes,
    steps,
    weights_cases,
)
from tests.differential.program import (
    LARGEST_SIZE,
    Program,
    Range,
    Step,
    UnfitError,
    Value,
    require,
)

# What a loop's float values are brought back to on each turn.
CARRIED = Range(4)


def conform(p: Program, x: Value, like: Value) -> Value:
    """Makes x into a value of another's type, within CARRIED."""
    require(x.is_exact)
    if x.shape != like.shape:
        flat = ops.reshape(p, x, [x.size])
        flat = ops.pad(p, flat, p.constant(1, x.dtype), [(0, like.size - x.size, 0)])
        x = ops.reshape(p, flat, like.shape)
    if x.dtype != like.dtype:
        x = ops.convert(p, x, like.dtype)
    if x.is_float and x.range.quantum < 1:
        x = p.op("floor", [x], Range(math.ceil(x.range.bound)))
    x = ops.clamp(p, x, -4, 4) if x.is_float and x.range.bound > CARRIED.bound else x
    require(x.is_exact)
    return x


def loop_result(p: Program, value: Value, carried: list[Value], counter: Value) -> Value:
    """The next value: often an update in place, whose old contents may still be read."""
    if p.chance(0.25):
        return conform(p, p.random.choice(carried), value)
    if not (value.rank and value.size and p.chance(0.6)):
        return conform(p, grow(p, value, p.random.randint(1, 3)), value)
    axis = p.random.randrange(value.rank)
    starts = [counter if i == axis else p.constant(0, "i32") for i in range(value.rank)]
    sizes = [1 if i == axis else size for i, size in enumerate(value.shape)]
    row = ops.dynamic_slice(p, value, starts, sizes)
    row = conform(p, grow(p, row, p.random.randint(1, 3)), row)
    starts[axis] = ops.binary(p, "add", counter, p.constant(1, "i32"))
    p.pool.append(ops.dynamic_update(p, value, row, starts))
    return p.pool[-1]


def loop(p: Program, x: Value) -> Value:
    require(p.depth < 2 and x.size < 5000)
    others = [steps.partner(p, x.shape, x.dtype) for _ in range(p.random.randint(0, 2))]
    initial = [p.constant(0, "i32"), *(conform(p, y, y) for y in [x, *others])]
    turns = p.constant(3, "i32") if p.chance(0.5) else ops.clamp(p, p.input((), "i32", 4), -1, 4)

    def fresh_values() -> list[Value]:
        return [p.fresh(y.shape, y.dtype, CARRIED) for y in initial]

    regions: list[str] = []
    with p.region(regions, tested := fresh_values()) as results:
        results.append(ops.compare(p, "LT", tested[0], turns))
    with p.region(regions, arguments := fresh_values()) as results:
        counter, *carried = arguments
        p.pool += carried
        results.append(ops.binary(p, "add", counter, p.constant(1, "i32")))
        results += [loop_result(p, value, carried, counter) for value in carried]
    p.emit("while", initial, final := fresh_values(), regions=regions)
    p.pool += final[2:]
    return final[1]


def scan(p: Program, x: Value) -> Value:
    """As JAX writes one: a row of each input is read and a row of the output is written, forwards
    or backwards. Its values are tiny, and some do not depend on what is carried."""
    require(p.depth < 2)
    length = p.random.choice([2, 5, 17, 20, 33])
    shape = steps.some_shape(p, p.random.choice([0, 1, 1, 2, 2]), p.random.choice([4, 16, 140]))
    require(0 not in shape)
    rows, outputs = (steps.partner(p, [length, *shape], x.dtype) for _ in range(2))
    start = conform(p, x, p.fresh(shape, x.dtype, CARRIED))
    initial = [p.constant(0, "i32"), start, conform(p, outputs, outputs)]

    def fresh_values() -> list[Value]:
        return [p.fresh(y.shape, y.dtype, CARRIED) for y in initial]

    regions: list[str] = []
    with p.region(regions, tested := fresh_values()) as results:
        results.append(ops.compare(p, "LT", tested[0], p.constant(length, "i32")))
    with p.region(regions, arguments := fresh_values()) as results:
        counter, carried, written = arguments
        index = counter
        if p.chance(0.4):  # which may start past the end, and be clamped
            last = p.constant(length - p.random.choice([0, 1, 1, 1]), "i32")
            index = ops.binary(p, "subtract", last, counter)
        starts = [index, *(p.constant(0, "i32") for _ in shape)]
        row = ops.reshape(p, ops.dynamic_slice(p, rows, starts, [1, *shape]), shape)
        p.pool = [row, ops.convert(p, ops.broadcast(p, counter, shape, []), x.dtype)]
        row = conform(p, grow(p, row, p.random.randint(0, 4)), carried)
        p.pool.append(carried)
        mixed = ops.binary(p, p.random.choice(["add", "maximum"]), carried, row)
        state, shown = (conform(p, grow(p, mixed, p.random.randint(0, 4)), row) for _ in range(2))
        update = ops.dynamic_update(p, written, ops.reshape(p, shown, [1, *shape]), starts)
        results += [ops.binary(p, "add", counter, p.constant(1, "i32")), state, update]
    p.emit("while", initial, final := fresh_values(), regions=regions)
    p.pool.append(final[1])
    return final[2]


def branch(p: Program, x: Value) -> Value:
    require(p.depth < 2)
    is_if = p.chance(0.4)
    selector = p.input((), "i1" if is_if else "i32", 2)
    regions: list[str] = []
    for _ in range(2 if is_if else p.random.randint(1, 3)):
        with p.region(regions, []) as results:
            results.append(conform(p, grow(p, x, p.random.randint(0, 2)), x))
    op = "if" if is_if else "case"
    return p.op(op, [selector], CARRIED, shape=x.shape, dtype=x.dtype, regions=regions)


WEIGHTS: dict[Step, float] = {
    steps.unary: 4,
    steps.function: 4,
    steps.binary: 12,
    steps.scale: 3,
    steps.square: 1,
    steps.reinterpret: 2,
    steps.clamp: 2,
    steps.choose: 4,
    steps.convert: 4,
    steps.add_iota: 1,
    steps.reshape: 4,
    steps.transpose: 5,
    steps.broadcast: 2,
    steps.slice_: 3,
    steps.reverse: 1,
    steps.pad: 2,
    steps.concatenate: 2,
    steps.dynamic_box: 3,
    steps.gather_or_scatter: 4,
    steps.reduce: 6,
    steps.reduce_window: 2,
    steps.cumulate: 1,
    steps.argmax: 1,
    steps.sort: 2,
    steps.select_and_scatter: 1,
    steps.move_as_complex: 1,
    steps.top_k: 1,
    steps.dot: 6,
    steps.convolve: 6,
    motifs.activation: 1,
    motifs.image_network: 8,
    motifs.dense_layer: 5,
    motifs.poisoned_layer: 4,
    motifs.softmax: 2,
    motifs.layer_norm: 3,
    motifs.attention: 2,
    loop: 3,
    scan: 3,
    branch: 1.5,
    **elementwise_cases.WEIGHTS,
    **products_cases.WEIGHTS,
    **depthwise_cases.WEIGHTS,
    **weights_cases.WEIGHTS,
    **indexing_cases.WEIGHTS,
    **reductions_cases.WEIGHTS,
    **library_cases.WEIGHTS,
    **attention_cases.WEIGHTS,
    **short_axes.WEIGHTS,
}


def grow(p: Program, x: Value, count: int) -> Value:
    """Applies count steps, mostly each to the last one's result. A step that is unfit is undone."""
    for _ in range(20 * count):
        if count == 0:
            break
        step = p.random.choices(list(WEIGHTS), list(WEIGHTS.values()))[0]
        sizes = len(p.lines), len(p.pool), len(p.inputs)
        try:
            y = step(p, x if p.chance(0.85) else p.random.choice(p.pool))
            require(y.size <= LARGEST_SIZE and y.rank <= 6)
        except UnfitError:
            del p.lines[sizes[0] :], p.pool[sizes[1] :], p.inputs[sizes[2] :]
            continue
        p.pool.append(x := y)
        count -= 1
    return x


def generate(seed: int, is_portable: bool = False) -> Program:
    """XLA flushes denormals and fuses multiplications into additions, so it gets no wild floats."""
    p = Program(seed, is_portable, is_wild=not is_portable and seed % 8 == 0, requests=2 + seed % 3)
    shape = steps.some_shape(
        p, p.random.choice([0, 1, 2, 2, 3, 3, 4, 4, 5]), 30_000 if p.chance(0.1) else 3000
    )
    p.pool.append((p.input if p.chance(0.9) else p.weights)(shape, steps.some_dtype(p)))
    last = grow(p, p.pool[0], p.random.randint(1, 9))
    body = "\n".join(p.lines)
    unused = [x for x in p.pool if body.count(f"{x.name},") + body.count(f"{x.name})") == 0]
    wanted = unused + p.kept
    p.outputs = [last, *(x for x in p.pool if x != last and (x in wanted or p.chance(0.08)))]
    return p
