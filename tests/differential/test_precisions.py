"""Random programs at the precisions bf16 and int8. The runner sees that threads and batching change
no bit. The reference evaluator rounds nothing, and so shows the error."""

import numpy as np
import pytest

from tests.differential import motifs, ops
from tests.differential.compare import Runner
from tests.differential.generate import generate
from tests.differential.ops import Window
from tests.differential.program import Program, UnfitError, Value
from tests.support.cpu import needs_avx2
from tests.support.repetitions import seeds

# As shares of an output's largest value.
LARGEST_ERRORS = {"bf16": 0.01, "int8": 0.04}


def dense(p: Program, x: Value) -> Value:
    columns = p.random.choice([48, 130, 400])
    return ops.dot(p, x, p.weights([x.shape[-1], columns], "f32", 9), ([x.rank - 1], [0]))


def convolution(p: Program, x: Value) -> Value:
    size, stride = p.random.choice([(1, 1), (1, 1), (1, 2), (2, 1), (3, 2)])
    groups = p.random.choice([1, 1, 2]) if x.shape[-1] % 2 == 0 else 1
    features = groups * p.random.choice([40, 64, 130])
    weights = p.weights([size, size, x.shape[-1] // groups, features], "f32", 9)
    windows = [Window(size, stride, size // 2, size // 2)] * 2
    return ops.convolve(p, x, weights, ("b01f", "01io", "b01f"), windows, (groups, 1))


def layers(seed: int) -> Program:
    """One layer or two. Nothing in them magnifies an error, as a comparison would."""
    p = Program(seed, is_portable=True, is_wild=False, requests=2 + seed % 3)
    rows = p.random.choice([[1], [5], [12], [2, 50], [600], [1, 3, 4], [2, 7, 9], [1, 24, 24]])
    x = p.input([*rows, p.random.choice([64, 131, 256])])
    x = ops.with_number(p, "multiply", x, 0.3)  # or bf16 would be exact
    for _ in range(p.random.randint(1, 2)):
        y = p.random.choice([dense, convolution] if x.rank == 4 else [dense])(p, x)
        y = ops.with_number(p, "multiply", y, 1 / 64)
        if p.chance(0.7):
            y = p.random.choice([motifs.bias, motifs.batch_norm])(p, y, y.rank - 1)
        if p.chance(0.4):
            y = ops.binary(p, "add", y, x if x.shape == y.shape else p.input(y.shape))
        x = ops.with_number(p, "maximum", y, 0) if p.chance(0.6) else y
    p.outputs = [x]
    return p


@pytest.fixture(params=LARGEST_ERRORS)
def precision(request):
    return request.param


@pytest.fixture
def rounding_runner(precision):
    runner = Runner(precision)
    yield runner
    assert runner.close() == 0


def test_random_programs_keep_their_bits(rounding_runner):
    for seed in seeds(60):
        rounding_runner.run(generate(seed), set())


@needs_avx2
def test_layers_keep_their_bits_and_stay_close(rounding_runner, precision):
    seen: set[tuple[str, str]] = set()
    for seed in seeds(40):
        try:
            p = layers(seed)
        except UnfitError:
            continue
        outputs = rounding_runner.run(p, seen)
        expected = np.array(outputs["reference"])
        for engine, actual in outputs.items():
            error = np.abs(np.array(actual) - expected).max() / np.abs(expected).max()
            assert error <= LARGEST_ERRORS[precision], f"seed {seed} on {engine}"
    assert (("kernel", "quantise") in seen) == (precision == "int8")
