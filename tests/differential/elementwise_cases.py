"""Random steps that reach the rarer elementwise kernels, and the formulas that become one op."""

import math

from tests.differential import ops
from tests.differential.program import DTYPES, Program, Range, Step, Value, require
from tests.differential.steps import partner

# Functions that take any argument from -1/2 to 1/2. There each is at most 3, as is its slope.
SMOOTH_FUNCTIONS = ["tan", "chlo.asin", "chlo.acos", "chlo.atan", "chlo.asinh", "chlo.atanh"]


def is_integer(x: Value) -> bool:
    return not x.is_float and x.dtype in DTYPES and x.dtype != "i1"


def some_divisor(p: Program, x: Value) -> Value:
    if p.chance(0.3):
        return partner(p, x.shape, x.dtype)
    negative = [] if x.dtype[0] == "u" else [-1, -4, -7]
    return ops.splat(p, x, p.random.choice([0, 2, 3, 16, 100, *negative]))


def floor_divide(p: Program, x: Value) -> Value:
    """As JAX spells //, or with one number wrong, so that it must be left alone."""
    require(is_integer(x) and x.dtype[0] == "i")
    y = some_divisor(p, x)
    quotient, rest = ops.binary(p, "divide", x, y), ops.binary(p, "remainder", x, y)
    differ = ops.compare(p, "NE", p.op("sign", [x]), p.op("sign", [y]))
    is_inexact = ops.compare(p, "NE", rest, ops.splat(p, x, 0))
    lower = ops.with_number(p, "subtract", quotient, 1 + p.chance(0.1))
    return ops.select(p, ops.binary(p, "and", differ, is_inexact), lower, quotient)


def floor_remainder(p: Program, x: Value) -> Value:
    """The same for %."""
    require(is_integer(x))
    y, zero = some_divisor(p, x), ops.splat(p, x, 0)
    rest = ops.binary(p, "remainder", x, y)
    is_negative = ops.compare(p, "LE" if p.chance(0.1) else "LT", rest, zero)
    differ = ops.compare(p, "NE", is_negative, ops.compare(p, "LT", y, zero))
    is_short = ops.binary(p, "and", differ, ops.compare(p, "NE", rest, zero))
    return ops.select(p, is_short, ops.binary(p, "add", rest, y), rest)


def mix_bits(p: Program, x: Value) -> Value:
    require(is_integer(x))
    shift = p.random.choice(["shift_left", "shift_right_logical"])
    sides = [x, ops.with_number(p, shift, x, p.random.choice([1, 7, 13, 32, 64]))]
    return ops.binary(p, p.random.choice(["xor", "or", "and"]), *p.random.sample(sides, 2))


def smooth_function(p: Program, x: Value) -> Value:
    require(x.is_float and not p.is_wild)
    x = ops.clamp(p, x, -0.5, 0.5)
    known = ops.approximate(x.dtype, 3, 3 * x.range.error)
    return p.op(p.random.choice(SMOOTH_FUNCTIONS), [x], known)


def through_complex(p: Program, x: Value) -> Value:
    """A part or the size of z w + z, or of that over a number whose size is 5."""
    require(x.dtype in ("f32", "f64") and not p.is_wild)
    y, dtype = partner(p, x.shape, x.dtype), f"complex<{x.dtype}>"
    z, w = p.op("complex", [x, y], dtype=dtype), p.op("complex", [y, x], dtype=dtype)
    z = p.op("add", [p.op("multiply", [z, w]), z])
    if p.chance(0.5):
        parts = [ops.splat(p, x, part) for part in p.random.sample([3, -4], 2)]
        z = p.op("divide", [z, p.op("complex", parts, dtype=dtype)])
    part = x.range | y.range
    size = (part * part + part * part + part) * Range(math.sqrt(2))
    known = ops.approximate(x.dtype, size.bound, size.error)
    return p.op(p.random.choice(["real", "imag", "abs"]), [z], known, dtype=x.dtype)


WEIGHTS: dict[Step, float] = {
    floor_divide: 0.7,
    floor_remainder: 0.7,
    mix_bits: 0.6,
    smooth_function: 0.5,
    through_complex: 0.5,
}
