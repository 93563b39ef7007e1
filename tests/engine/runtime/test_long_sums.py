"""Long sums, which one running total would get wrong by whole percents."""

import fractions
import functools
import math

import ml_dtypes
import numpy as np
import pytest
from ml_dtypes import bfloat16

from tests.support.engines import NAMES, run_everywhere


@pytest.mark.parametrize("engine", ["--isa=portable", "--threads=2", "--reference"])
@pytest.mark.parametrize(
    ("shape", "axes"), [((1080, 1920, 8), (0, 1)), ((8, 1080, 1920), (1, 2)), ((257, 8), (0,))]
)
def test_the_sum_of_a_flat_image(tensorctl, tmp_path, engine, shape, axes):
    image, sums = f"tensor<{'x'.join(map(str, shape))}xf32>", "tensor<8xf32>"
    expected = 200.0 * math.prod(shape[axis] for axis in axes)
    (tmp_path / "sum.mlir").write_text(
        f"""func.func @main() {{
          %x = stablehlo.constant dense<200.0> : {image}
          %zero = stablehlo.constant dense<0.0> : tensor<f32>
          %y = stablehlo.reduce(%x init: %zero) applies stablehlo.add
            across dimensions = {list(axes)} : ({image}, tensor<f32>) -> {sums}
          %expected = stablehlo.constant dense<{expected}> : {sums}
          check.expect_close %y, %expected, max_ulp_difference = 32 : {sums}, {sums}
          return
        }}"""
    )
    assert "1 of 1 functions passed" in tensorctl("check", tmp_path / "sum.mlir", engine).stdout


def assert_within(units, results, expected):
    """In units of the last place of the largest result."""
    for engine, actual in results.items():
        error = abs(actual.astype(expected.dtype) - expected).max() / abs(expected).max()
        assert error <= units * float(ml_dtypes.finfo(actual.dtype).eps), engine


def scalar_of(x):
    return f"tensor<{NAMES[x.dtype]}>"


def cumulative(x, op="add", initial="0.0", reverse=False):
    """Along the first axis, as JAX writes it."""
    s, length, rest = scalar_of(x), len(x), x.ndim - 1
    padding = [[0, length - 1] if reverse else [length - 1, 0]] + [[0, 0]] * rest
    return f"""
      %initial = stablehlo.constant dense<{initial}> : {s}
      %y = "stablehlo.reduce_window"(%x0, %initial) ({{
        ^bb0(%a: {s}, %b: {s}):
          %c = stablehlo.{op} %a, %b : {s}
          stablehlo.return %c : {s}
      }}) {{window_dimensions = array<i64: {length}{", 1" * rest}>,
           padding = dense<{padding}> : tensor<{x.ndim}x2xi64>}} : (!x0, {s}) -> !y"""


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    ("shape", "dtype", "term"),
    [
        ((512,), bfloat16, 1),
        ((4096,), np.float16, 1),
        ((10**6,), np.float32, 0.1),
        ((50_000, 9), np.float32, 0.1),
        ((10**5,), np.float64, 0.1),
        ((10**5,), np.complex64, 0.1 + 0.7j),
    ],
)
def test_a_cumulative_sum_of_equal_terms(runner, shape, dtype, term, reverse):
    x = np.full(shape, term, dtype)
    wide = x.astype(np.result_type(term, np.float64))
    expected = (wide.T * np.arange(1, len(x) + 1)).T
    initial = "(0.0, 0.0)" if dtype == np.complex64 else "0.0"
    results = run_everywhere(runner, cumulative(x, "add", initial, reverse), [x], x)
    assert_within(2, results, expected[::-1] if reverse else expected)


def test_top_p_sampling_in_bf16_cuts_the_tail(runner):
    logits = -np.sort(-2 * np.random.default_rng(0).standard_normal(32000))
    p = (np.exp(logits) / np.exp(logits).sum()).astype(bfloat16)
    totals = np.cumsum(p.astype(np.float64)).astype(bfloat16)
    for actual in run_everywhere(runner, cumulative(p), [p], p).values():
        assert abs(int((actual < 0.9).sum()) - int((totals < 0.9).sum())) <= 1


def test_a_cumulative_product_in_bf16_does_not_stall(runner):
    x = np.where(np.arange(600) % 2, 1 + 2**-7, 1 - 2**-8).astype(bfloat16)
    results = run_everywhere(runner, cumulative(x, "multiply", "1.0"), [x], x)
    del results["reference"]  # which rounds as the program says
    assert_within(1, results, np.cumprod(x.astype(np.float64)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, bfloat16])
@pytest.mark.parametrize("is_uniform", [False, True])
def test_a_gram_matrix_of_a_million_rows(runner, dtype, is_uniform):
    shape = (2**20 if dtype == np.float32 else 2**16, 8)
    a = np.random.default_rng(0).random(shape) if is_uniform else np.full(shape, 0.1)
    a = a.astype(dtype)
    columns = np.ascontiguousarray(a.T, np.longdouble)
    expected = np.stack([(column * columns).sum(1) for column in columns])
    body = "%y = stablehlo.dot_general %x0, %x0, contracting_dims = [0] x [0] : (!x0, !x0) -> !y"
    assert_within(6, run_everywhere(runner, body, [a], expected.astype(dtype)), expected)


@pytest.mark.parametrize("length", [100, 512, 700, 1500, 9000])
def test_a_matrix_product_in_f64_of_equal_terms(runner, length):
    left, right = np.random.default_rng(length).uniform(0.9, 1, (2, 40))
    a, b = np.repeat(left[:, None], length, 1), np.repeat(right[None], length, 0)
    expected = np.outer(left.astype(np.longdouble), right) * length
    body = "%y = stablehlo.dot_general %x0, %x1, contracting_dims = [1] x [0] : (!x0, !x1) -> !y"
    assert_within(4, run_everywhere(runner, body, [a, b], a @ b, "gemm"), expected)


def test_a_long_matrix_product_in_f64_keeps_infinities_and_nans_in_place(runner):
    a, b = np.ones((17, 3000)), np.ones((3000, 9))
    a[1, 5], a[2, 2999], a[3, 700], a[3, 1900], b[1000, 8] = (
        np.inf,
        -np.inf,
        np.inf,
        -np.inf,
        np.nan,
    )
    expected = np.full((17, 9), 3000.0)
    expected[1], expected[2], expected[3], expected[:, 8] = np.inf, -np.inf, np.nan, np.nan
    body = "%y = stablehlo.dot_general %x0, %x1, contracting_dims = [1] x [0] : (!x0, !x1) -> !y"
    for engine, actual in run_everywhere(runner, body, [a, b], expected, "gemm").items():
        np.testing.assert_array_equal(actual, expected, err_msg=engine)


def test_sums_that_share_a_reduction(runner):
    x, s = np.full(200_000, 0.1, np.float32), "tensor<f32>"
    body = f"""
      %zero = stablehlo.constant dense<0.0> : {s}
      %other, %y = "stablehlo.reduce"(%x0, %x0, %zero, %zero) ({{
        ^bb0(%a: {s}, %b: {s}, %c: {s}, %d: {s}):
          %e = stablehlo.maximum %a, %c : {s}
          %f = stablehlo.add %b, %d : {s}
          stablehlo.return %e, %f : {s}, {s}
      }}) {{dimensions = array<i64: 0>}} : (!x0, !x0, {s}, {s}) -> ({s}, !y)"""
    results = run_everywhere(runner, body, [x], np.zeros((), x.dtype))
    del results["reference"]  # which rounds as the program says
    assert_within(1, results, np.array(len(x) * np.float64(x[0])))


def test_a_histogram_in_bf16_counts_past_256(runner):
    bins, s = np.arange(3000, dtype=np.int32)[:, None] % 3, "tensor<bf16>"
    body = f"""
      %zeros = stablehlo.constant dense<0.0> : !y
      %y = "stablehlo.scatter"(%zeros, %x0, %x1) ({{
        ^bb0(%a: {s}, %b: {s}):
          %c = stablehlo.add %a, %b : {s}
          stablehlo.return %c : {s}
      }}) {{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0],
           scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}} : (!y, !x0, !x1) -> !y"""
    results = run_everywhere(runner, body, [bins, np.ones(3000, bfloat16)], np.zeros(3, bfloat16))
    del results["reference"]  # which rounds as the program says
    assert_within(0, results, np.full(3, 1000.0))


@pytest.mark.parametrize(
    ("dtype", "lines", "summand"),
    [
        (bfloat16, "%next = arith.addf %sum, %a : bf16", lambda a: a),
        (np.float32, "%next = math.fma %a, %a, %sum : f32", lambda a: a * a),
        (np.float32, "%next = arith.subf %sum, %a : f32", lambda a: -a),
        (
            np.float32,
            "%once = arith.addf %sum, %a : f32\n%next = arith.addf %a, %once : f32",
            lambda a: 2 * a,
        ),
        (
            np.float32,
            """%zero = arith.constant 0.0 : f32
               %counts = arith.cmpf ogt, %a, %zero : f32
               %more = arith.addf %sum, %a : f32
               %next = arith.select %counts, %more, %sum : f32""",
            lambda a: np.maximum(a, 0),
        ),
        (
            bfloat16,
            """%left = arith.extf %sum : bf16 to f32
               %right = arith.extf %a : bf16 to f32
               %more = arith.addf %left, %right : f32
               %next = arith.truncf %more : f32 to bf16""",
            lambda a: a,
        ),
    ],
)
def test_a_sum_in_linalg_however_it_is_spelled(runner, dtype, lines, summand):
    x = np.where(np.arange(90_000).reshape(-1, 3) % 4, 0.1, -0.1).astype(dtype)
    expected = 1 + summand(x.astype(np.float64)).sum(0)
    results = run_everywhere(runner, linalg_reduction(x, lines), [x], expected.astype(dtype))
    assert_within(4, results, expected)


def linalg_reduction(x, lines):
    name = NAMES[x.dtype]
    return f"""
      %ones = arith.constant dense<1.0> : !y
      %y = linalg.reduce ins(%x0 : !x0) outs(%ones : !y) dimensions = [0]
        (%a: {name}, %sum: {name}) {{
          {lines}
          linalg.yield %next : {name}
        }}"""


def test_a_linalg_body_that_subtracts_its_accumulator_is_no_sum(runner):
    x = np.arange(40, dtype=np.float32).reshape(-1, 2)
    expected = functools.reduce(lambda total, a: a - total, x, np.ones(2))
    body = linalg_reduction(x, "%next = arith.subf %a, %sum : f32")
    assert_within(0, run_everywhere(runner, body, [x], x[0]), expected)


def test_a_combiner_that_rounds_on_purpose_still_does(runner):
    x, s = np.full(100, 1.001, np.float32), "tensor<f32>"
    body = f"""
      %zero = stablehlo.constant dense<0.0> : {s}
      %y = "stablehlo.reduce"(%x0, %zero) ({{
        ^bb0(%a: {s}, %b: {s}):
          %square = stablehlo.multiply %b, %b : {s}
          %narrow = stablehlo.convert %square : ({s}) -> tensor<f16>
          %wide = stablehlo.convert %narrow : (tensor<f16>) -> {s}
          %c = stablehlo.maximum %a, %wide : {s}
          stablehlo.return %c : {s}
      }}) {{dimensions = array<i64: 0>}} : (!x0, {s}) -> !y"""
    expected = np.array(np.float16(x[0] * x[0]), np.float64)
    assert_within(0, run_everywhere(runner, body, [x], x[0]), expected)


def test_a_compensated_sum_keeps_its_second_part(runner):
    x, s = np.array([2.0**30] + [1] * 31, np.float32), "tensor<f32>"
    body = f"""
      %zero = stablehlo.constant dense<0.0> : {s}
      %zeros = stablehlo.constant dense<0.0> : !x0
      %high, %y = "stablehlo.reduce"(%x0, %zeros, %zero, %zero) ({{
        ^bb0(%a: {s}, %a_low: {s}, %b: {s}, %b_low: {s}):
          %sum = stablehlo.add %a, %b : {s}
          %taken = stablehlo.subtract %sum, %a : {s}
          %lost = stablehlo.subtract %b, %taken : {s}
          %lows = stablehlo.add %a_low, %b_low : {s}
          %low = stablehlo.add %lows, %lost : {s}
          stablehlo.return %sum, %low : {s}, {s}
      }}) {{dimensions = array<i64: 0>}} : (!x0, !x0, {s}, {s}) -> ({s}, !y)"""
    assert_within(0, run_everywhere(runner, body, [x], x[0]), np.array(31.0))


def test_a_long_product_in_f64(runner):
    x = np.full(20_000, 1 + 1e-5)
    body = """
      %one = stablehlo.constant dense<1.0> : !y
      %y = stablehlo.reduce(%x0 init: %one) applies stablehlo.multiply
        across dimensions = [0] : (!x0, !y) -> !y"""
    results = run_everywhere(runner, body, [x], x[0])
    del results["reference"]  # which rounds as the program says
    assert_within(1, results, np.array(float(fractions.Fraction(x[0]) ** len(x))))


@pytest.mark.parametrize("length", [15, 255, 711, 934, 1023, 5000])
def test_rows_of_equal_terms_in_f64(runner, length):
    terms = np.random.default_rng(length).uniform(0.9, 1, 200)
    body = """
      %zero = stablehlo.constant dense<0.0> : tensor<f64>
      %y = stablehlo.reduce(%x0 init: %zero) applies stablehlo.add
        across dimensions = [1] : (!x0, tensor<f64>) -> !y"""
    x = np.repeat(terms[:, None], length, 1)
    assert_within(4, run_everywhere(runner, body, [x], terms), terms * length)


def test_a_short_complex_product_rounds_each_term_whole(runner):
    """The parts of each term cancel. Summed apart, they would lose the last term."""
    x = np.array([[4096 + 4096j, 4096 + 4096j, 1]] * 6, np.complex64)
    expected = np.full((6, 6), 1 + 2**26 * 1j, np.complex64)
    body = """%y = stablehlo.dot_general %x0, %x1, contracting_dims = [1] x [1]
      : (!x0, !x1) -> !y"""
    for engine, actual in run_everywhere(runner, body, [x, x], expected).items():
        np.testing.assert_array_equal(actual, expected, err_msg=engine)
