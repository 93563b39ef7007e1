"""A StableHLO program under construction, and what is known about each of its values.

Comparing two engines is only sound if the comparison allows what correct engines may differ by,
and no more. So inputs are small integers, on which float sums and products are exact in any order,
and each value carries a bound on the error that it can have gathered. An output whose bound is zero
must match exactly.
"""

import contextlib
import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np

Shape = tuple[int, ...]

DTYPES = {
    "i1": np.bool_,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "ui8": np.uint8,
    "ui16": np.uint16,
    "ui32": np.uint32,
    "ui64": np.uint64,
    "bf16": ml_dtypes.bfloat16,
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
}
COMPLEX_DTYPES = {"complex<f32>": np.complex64, "complex<f64>": np.complex128}
SIGNIFICANT_BITS = {"bf16": 8, "f16": 11, "f32": 24, "f64": 53}

# Nothing is built on a value less certain than this, since a wrong answer could hide in the doubt.
LARGEST_ERROR = 0.02
LARGEST_SIZE = 120_000


class UnfitError(Exception):
    """This op cannot be built, or checked soundly, on the operands that were drawn for it."""


def require(condition: object) -> None:
    if not condition:
        raise UnfitError


@dataclass(frozen=True)
class Range:
    """What holds for every element of a float tensor. Integers are always exact."""

    bound: float = 0.0  # on the magnitude
    quantum: float = 1.0  # a power of two that each is a multiple of, or 0
    error: float = 0.0  # on the distance from the result in real arithmetic

    def __add__(self, other: "Range") -> "Range":
        quantum = min(self.quantum, other.quantum)
        return Range(self.bound + other.bound, quantum, self.error + other.error)

    def __mul__(self, other: "Range") -> "Range":
        error = self.error * other.bound + other.error * self.bound + self.error * other.error
        return Range(self.bound * other.bound, self.quantum * other.quantum, error)

    def __or__(self, other: "Range") -> "Range":
        """Each element comes from one or the other."""
        quantum = min(self.quantum, other.quantum)
        return Range(max(self.bound, other.bound), quantum, max(self.error, other.error))

    def summed(self, count: int) -> "Range":
        return Range(self.bound * count, self.quantum, self.error * count)

    def rounded(self, dtype: str, ulps: float = 1) -> "Range":
        """After arithmetic in dtype, which is exact for as long as the significand has room."""
        if dtype not in SIGNIFICANT_BITS:
            return Range()
        room = 2.0 ** SIGNIFICANT_BITS[dtype]
        if not self.error and self.quantum >= 2**-12 and self.bound <= room * self.quantum:
            return self
        return Range(self.bound, 0, self.error + ulps * max(self.bound, 2**-10) * 2 / room)


@dataclass(frozen=True)
class Value:
    name: str
    shape: Shape
    dtype: str
    range: Range = Range()

    @property
    def type(self) -> str:
        return tensor_type(self.shape, self.dtype)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return self.dtype in SIGNIFICANT_BITS

    @property
    def is_exact(self) -> bool:
        return self.range.error == 0


def tensor_type(shape: Sequence[int], dtype: str) -> str:
    return f"tensor<{''.join(f'{size}x' for size in shape)}{dtype}>"


def array_attribute(numbers: Sequence[int]) -> str:
    return f"array<i64: {', '.join(map(str, numbers))}>" if numbers else "array<i64>"


@dataclass
class Program:
    """In a wild program, floats are any bits at all, and ops must be ones that IEEE 754 defines.

    A portable one keeps to what StableHLO defines, so that XLA must agree too.
    """

    seed: int
    is_portable: bool
    is_wild: bool
    requests: int  # how many sets of inputs there are
    most_elements: float = LARGEST_SIZE * 4  # of one value
    inputs: list[tuple[Value, np.ndarray]] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    pool: list[Value] = field(default_factory=list)  # what the next op may use
    kept: list[Value] = field(default_factory=list)  # outputs, if they stay in the pool
    lines: list[str] = field(default_factory=list)
    depth: int = 0  # of regions
    count: int = 0

    def __post_init__(self) -> None:
        self.random = random.Random(self.seed)
        self.generator = np.random.default_rng(self.seed)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def fresh(self, shape: Sequence[int], dtype: str, known: Range | None = None) -> Value:
        self.count += 1
        if self.is_wild or dtype not in SIGNIFICANT_BITS or known is None:
            known = Range()
        require(known.error <= LARGEST_ERROR and math.prod(shape) <= self.most_elements)
        return Value(f"%v{self.count}", tuple(shape), dtype, known)

    def emit(
        self,
        op: str,
        operands: Sequence[Value],
        results: Sequence[Value],
        attributes: str = "",
        regions: Sequence[str] = (),
    ) -> None:
        """Writes one op in the generic form."""
        self.lines.append(
            f'{", ".join(x.name for x in results)} = "{op if "." in op else f"stablehlo.{op}"}"'
            f"({', '.join(x.name for x in operands)}) "
            + (f"({', '.join(regions)}) " if regions else "")
            + (f"{{{attributes}}} " if attributes else "")
            + f": ({', '.join(x.type for x in operands)}) -> ({', '.join(x.type for x in results)})"
        )

    def op(
        self,
        op: str,
        operands: Sequence[Value],
        known: Range | None = None,
        attributes: str = "",
        *,
        shape: Sequence[int] | None = None,
        dtype: str | None = None,
        regions: Sequence[str] = (),
    ) -> Value:
        """An op with one result. What is not given is as in the first operand."""
        result = self.fresh(
            operands[0].shape if shape is None else shape,
            dtype or operands[0].dtype,
            known or operands[0].range,
        )
        self.emit(op, operands, [result], attributes, regions)
        return result

    @contextlib.contextmanager
    def region(self, into: list[str], arguments: Sequence[Value]) -> Iterator[list[Value]]:
        """Ops go into a new region, which returns whatever is put in the yielded list."""
        outer_lines, outer_pool = self.lines, self.pool
        self.lines, self.pool = [], list(self.pool)
        self.depth += 1
        results: list[Value] = []
        try:
            yield results
            head = ", ".join(f"{x.name}: {x.type}" for x in arguments)
            self.lines.append(return_line("stablehlo.return", results))
            into.append(
                "{\n" + (f"^bb0({head}):\n" if head else "") + "\n".join(self.lines) + "\n}"
            )
        finally:
            self.lines, self.pool = outer_lines, outer_pool
            self.depth -= 1

    def draw(self, shape: Shape, dtype: str, limit: int) -> np.ndarray:
        """Integers from -limit to limit, or in a wild program a mix of those and any bits."""
        if dtype in COMPLEX_DTYPES:
            real, imaginary = self.generator.integers(-limit, limit + 1, (2, *shape))
            return np.asarray(real + 1j * imaginary, COMPLEX_DTYPES[dtype])
        lowest = 0 if dtype == "i1" or dtype.startswith("u") else -limit
        highest = 1 if dtype == "i1" else limit
        data = np.asarray(self.generator.integers(lowest, highest + 1, shape)).astype(DTYPES[dtype])
        if not self.is_wild or dtype == "i1":
            return data
        bits = np.frombuffer(self.generator.bytes(data.nbytes), data.dtype).reshape(shape)
        if dtype in SIGNIFICANT_BITS:
            edges = np.array([np.nan, np.inf, -np.inf, -0.0, 0.5, 1.5, 2.5], data.dtype)
        else:
            edges = np.array([np.iinfo(data.dtype).min, np.iinfo(data.dtype).max], data.dtype)
        choices = [data, bits, self.generator.choice(edges, shape)]
        picked = self.generator.choice(3, shape, p=[0.6, 0.3, 0.1])
        return np.where(picked == 0, choices[0], np.where(picked == 1, choices[1], choices[2]))

    def input(self, shape: Sequence[int], dtype: str = "f32", limit: int = 3) -> Value:
        value = self.fresh(shape, dtype, Range(limit))
        self.inputs.append((value, self.draw((self.requests, *shape), dtype, limit)))
        return value

    def constant(self, numbers: object, dtype: str = "f32") -> Value:
        array = np.asarray(numbers).astype(DTYPES.get(dtype) or COMPLEX_DTYPES[dtype])
        known = Range()
        if dtype in SIGNIFICANT_BITS and not self.is_wild:
            wide = array.astype(np.float64)
            wide = wide[np.isfinite(wide)]  # an infinity is only ever the identity of a maximum
            quanta = (2.0**-bits for bits in range(9) if not np.any(wide % 2.0**-bits))
            known = Range(float(np.abs(wide).max(initial=0)), next(quanta, 0))
        value = self.fresh(array.shape, dtype, known)
        text = f'"0x{array.tobytes().hex()}"' if array.size else ""
        if dtype == "i1" and array.size:
            text = str(array.tolist()).lower()
        self.emit("constant", [], [value], f"value = dense<{text}> : {value.type}")
        return value

    def weights(self, shape: Sequence[int], dtype: str = "f32", limit: int = 2) -> Value:
        require(math.prod(shape) <= self.most_elements)
        return self.constant(self.draw(tuple(shape), dtype, limit), dtype)

    def text(self) -> str:
        arguments = ", ".join(f"{x.name}: {x.type}" for x, _ in self.inputs)
        results = ", ".join(x.type for x in self.outputs)
        body = "\n".join([*self.lines, return_line("return", self.outputs)])
        return f"func.func public @main({arguments}) -> ({results}) {{\n{body}\n}}\n"


def return_line(op: str, values: Sequence[Value]) -> str:
    return f"{op} {', '.join(x.name for x in values)} : {', '.join(x.type for x in values)}"


# Adds some ops to a program, starting from one of its values.
Step = Callable[[Program, Value], Value]
