"""Random steps: Fourier transforms, triangular solves and Cholesky's factorisation."""

import math

import numpy as np

from tests.differential.program import (
    SIGNIFICANT_BITS,
    Program,
    Range,
    Step,
    Value,
    array_attribute,
    require,
)


def as_wide_float(p: Program, x: Value, least_rank: int) -> Value:
    require(not p.is_wild and x.dtype in ("f32", "f64") and x.rank >= least_rank and x.size)
    return x


def fft(p: Program, x: Value) -> Value:
    """One part of a spectrum, or the signal that it leads back to."""
    x = as_wide_float(p, x, 1)
    lengths = x.shape[-p.random.randint(1, min(3, x.rank)) :]
    count, complex_type = math.prod(lengths), f"complex<{x.dtype}>"
    rounding = 2.0 ** (3 - SIGNIFICANT_BITS[x.dtype]) * math.log2(4 * count) * x.range.bound

    def transform(kind: str, operand: Value, last: int, dtype: str, known: Range) -> Value:
        attributes = (
            f"fft_type = #stablehlo<fft_type {kind}>, fft_length = {array_attribute(lengths)}"
        )
        return p.op("fft", [operand], known, attributes, shape=(*x.shape[:-1], last), dtype=dtype)

    is_real, last = p.chance(0.6), x.shape[-1]
    if is_real:
        spectrum = transform("RFFT", x, last // 2 + 1, complex_type, Range())
    else:
        numbers = p.op("complex", [x, x], dtype=complex_type)
        spectrum = transform("FFT", numbers, last, complex_type, Range())
    part = p.random.choice(["real", "imag"])
    if p.chance(0.5):
        known = Range(2 * count * x.range.bound, 0, 2 * count * (x.range.error + rounding))
        return p.op(part, [spectrum], known, dtype=x.dtype)
    known = Range(x.range.bound, 0, x.range.error + 4 * rounding)
    if is_real:
        return transform("IRFFT", spectrum, last, x.dtype, known)
    return p.op(
        part, [transform("IFFT", spectrum, last, complex_type, known)], known, dtype=x.dtype
    )


def bidiagonal(p: Program, batch: tuple[int, ...], size: int) -> np.ndarray:
    """Lower triangles of 1 and -1, whose inverses hold nothing else, so arithmetic stays exact."""
    require(math.prod(batch) * size * size <= p.most_elements)
    return np.eye(size) + np.eye(size, k=-1) * p.generator.choice([-1, 1], (*batch, size, 1))


def triangular_solve(p: Program, x: Value) -> Value:
    x = as_wide_float(p, x, 2)
    left, lower, unit = (p.chance(0.5) for _ in range(3))
    size = x.shape[-2 if left else -1]
    a = bidiagonal(p, x.shape[:-2], size) + 7 * np.tri(size, k=unit - 1).T  # the 7 is never read
    attributes = (
        f"left_side = {left}, lower = {lower}, unit_diagonal = {unit}, ".lower()
        + f"transpose_a = #stablehlo<transpose {p.random.choice(['NO_TRANSPOSE', 'TRANSPOSE'])}>"
    )
    operands = [p.constant(a if lower else a.swapaxes(-1, -2), x.dtype), x]
    known = x.range.summed(size).rounded(x.dtype, size)
    return p.op("triangular_solve", operands, known, attributes, shape=x.shape)


def cholesky(p: Program, x: Value) -> Value:
    """Of matrices that have x's shape but not its values, which would not be positive definite."""
    x = as_wide_float(p, x, 1)
    factor = bidiagonal(p, x.shape[:-1], x.shape[-1])
    a = p.constant(factor @ factor.swapaxes(-1, -2), x.dtype)
    lower = p.op("cholesky", [a], Range(1), "lower = true")
    mask = p.constant(np.broadcast_to(np.tri(x.shape[-1]), a.shape), "i1")
    zeros = p.constant(np.zeros(a.shape), x.dtype)
    return p.op("select", [mask, lower, zeros], Range(1), dtype=x.dtype)


WEIGHTS: dict[Step, float] = {fft: 1.5, triangular_solve: 1, cholesky: 0.5}
