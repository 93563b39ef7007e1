"""Arithmetic on many short rows, such as pixels, points and small matrices."""

from tests.differential import ops, steps
from tests.differential.program import Program, Step, Value, require


def repeated(p: Program, like: Value) -> Value:
    """An input that is broadcast along some axes."""
    axes = steps.some_axes(p, like.rank)
    return ops.broadcast(p, p.input([like.shape[i] for i in axes], like.dtype), like.shape, axes)


def short_rows(p: Program, x: Value) -> Value:
    inner = [p.random.choice([2, 2, 3, 3, 4, 5, 7, 16]) for _ in range(p.random.randint(1, 3))]
    outer = [2] * p.chance(0.2) + [p.random.choice([17, 70, 400, 1100])]
    require(x.dtype != "i1" and p.depth == 0)
    y = steps.partner(p, outer + inner, x.dtype)
    for _ in range(p.random.randint(1, 4)):
        other = repeated(p, y)
        if p.chance(0.4):
            other = ops.reduce(p, p.random.choice(["add", "maximum"]), y, [y.rank - 1])
            p.pool.append(other)
            other = ops.broadcast(p, other, y.shape, range(y.rank - 1))
        y = ops.binary(p, p.random.choice(["add", "subtract", "minimum"]), y, other)
        p.pool.append(y)
    return y


WEIGHTS: dict[Step, float] = {short_rows: 3}
