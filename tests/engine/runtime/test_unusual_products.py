"""Thin, sparse and transposed products, and those over many axes, against NumPy."""

import itertools

import ml_dtypes
import numpy as np
import pytest

from tests.support.engines import run_everywhere


def dot(left, right):
    return (
        f"%y = stablehlo.dot_general %x0, %x1, contracting_dims = [{left}] x [{right}]"
        " : (!x0, !x1) -> !y"
    )


def convolution(rank, window="", groups=1):
    space = ", ".join(map(str, range(rank)))
    return f"""%y = stablehlo.convolution(%x0, %x1)
        dim_numbers = [b, {space}, f]x[{space}, i, o]->[b, {space}, f], window = {{{window}}}
        {{batch_group_count = 1 : i64, feature_group_count = {groups} : i64}} : (!x0, !x1) -> !y"""


def assert_equal(results, expected):
    for engine, actual in results.items():
        np.testing.assert_array_equal(actual, expected, err_msg=engine)


def assert_last_places(results, expected, units):
    for engine, actual in results.items():
        error = abs(actual.astype(expected.dtype) / expected - 1).max()
        assert error <= units * np.finfo(actual.dtype).eps, engine


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64, np.int16])
@pytest.mark.parametrize("rows", [1, 30])
def test_integers_wrap(runner, dtype, rows):
    rng, limits = np.random.default_rng(0), np.iinfo(dtype)
    a, b = (rng.integers(limits.min, limits.max, s, dtype) for s in [(rows, 50), (50, 21)])
    assert_equal(run_everywhere(runner, dot(1, 0), [a, b], a @ b), a @ b)


def test_booleans_do_not_wrap(runner):
    a, b = np.ones((20, 256), bool), np.ones((256, 20), bool)
    a[3] = b[:, 5] = False
    assert_equal(run_everywhere(runner, dot(1, 0), [a, b], a @ b), a @ b)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
@pytest.mark.parametrize(
    ("rows", "terms", "columns"), [(1, 200_000, 1), (1, 3000, 260), (3, 777, 2), (17, 7000, 17)]
)
def test_equal_terms_do_not_drift(runner, dtype, rows, terms, columns):
    x, y = np.array([0.1 + 0.3j, 0.7 + 0.1j] if np.dtype(dtype).kind == "c" else [0.1, 0.7], dtype)
    a, b = np.full((rows, terms), x), np.full((terms, columns), y)
    expected = np.clongdouble(x) * np.clongdouble(y) * terms
    like = np.zeros((rows, columns), dtype)
    # A packed product in f32 has longer subtotals than a thin one.
    units = 16 if rows > 16 and dtype in (np.float32, np.complex64) else 6
    assert_last_places(run_everywhere(runner, dot(1, 0), [a, b], like), expected, units)


def test_a_long_filter_does_not_drift(runner):
    x, w = np.full((1, 30_020, 1), 0.1, np.float32), np.full((30_000, 1, 1), 0.7, np.float32)
    results = run_everywhere(runner, convolution(1), [x, w], x[:, :21], "conv_thin")
    assert_last_places(results, np.float64(x.flat[0]) * np.float64(w.flat[0]) * len(w), 6)


def test_tiny_matrices_keep_their_infinities_apart(runner):
    a, b = np.ones((100, 3), np.float32), np.ones((3, 3), np.float32)
    a[4, 2], a[5, 0], a[99, 1] = np.inf, np.nan, -np.inf
    expected = a.sum(1, keepdims=True).repeat(3, 1)
    assert_equal(run_everywhere(runner, dot(1, 0), [a, b], expected, "gemm_thin"), expected)


@np.errstate(invalid="ignore")
def test_the_zeros_of_a_sparse_matrix_still_meet_infinities(runner):
    band = (abs(np.arange(100)[:, None] - np.arange(90)) < 2).astype(np.float32)
    x = np.ones((40, 100), np.float32)
    x[1, 7], x[2, 99], x[3, 20:22], x[39, 0] = np.inf, np.nan, -np.inf, np.inf
    expected = (x[:, :, None] * band).sum(1)
    body = f"""
      %band = stablehlo.constant dense<"0x{band.tobytes().hex()}"> : tensor<100x90xf32>
      %y = stablehlo.dot %x0, %band : (!x0, tensor<100x90xf32>) -> !y"""
    assert_equal(run_everywhere(runner, body, [x], expected, "sparse"), expected)


@pytest.mark.parametrize(("taps", "spacing"), [(3, 2), (4, 2), (5, 3), (2, 4)])
@pytest.mark.parametrize("poisoned", ["input", "weight"])
def test_the_holes_of_a_dilated_input_take_no_part(runner, taps, spacing, poisoned):
    x, w = np.ones(12, np.float32), np.ones(taps, np.float32)
    (x if poisoned == "input" else w)[1] = np.inf
    expected = np.zeros(11 * spacing + 2 - taps, np.float32)
    for i, tap in itertools.product(range(len(x)), range(taps)):
        if 0 <= i * spacing - tap < len(expected):
            expected[i * spacing - tap] += x[i] * w[tap]
    body, expected = convolution(1, f"lhs_dilate = [{spacing}]"), expected[None, :, None]
    assert_equal(
        run_everywhere(runner, body, [x[None, :, None], w[:, None, None]], expected), expected
    )


@pytest.mark.parametrize("rank", [4, 5])
def test_a_convolution_over_many_axes(runner, rank):
    rng, rest = np.random.default_rng(rank), rank - 1
    x = rng.integers(-3, 4, (2, 4, *[3] * rest, 4)).astype(np.float32)
    w = rng.integers(-3, 4, (3, *[2] * rest, 2, 6)).astype(np.float32)
    spread = np.zeros((2, 9, *x.shape[2:]), np.float32)
    spread[:, 2::2] = x
    expected = np.zeros((2, 2, *[2] * rest, 6), np.float32)
    for (first, *others), group in itertools.product(np.ndindex(w.shape[:-2]), range(2)):
        places = [slice(2 * first, 2 * first + 4, 3), *(slice(i, i + 2) for i in others)]
        inputs = spread[(slice(None), *places, slice(2 * group, 2 * group + 2))]
        features = slice(3 * group, 3 * group + 3)
        expected[..., features] += inputs @ w[(first, *others)][:, features]
    ones = ", 1" * rest
    window = (
        f"stride = [3{ones}], pad = [[2, -1]{', [0, 0]' * rest}], "
        f"lhs_dilate = [2{ones}], rhs_dilate = [2{ones}]"
    )
    assert_equal(run_everywhere(runner, convolution(rank, window, 2), [x, w], expected), expected)


@pytest.mark.parametrize(
    ("operands", "sums"), [(ml_dtypes.bfloat16, "f4"), ("f2", "f4"), ("i1", "i4"), ("i1", "i1")]
)
def test_thin_products_read_narrow_operands(runner, operands, sums):
    rng = np.random.default_rng(0)
    for rows, terms, columns in (1, 70, 83), (37, 101, 1), (5, 1100, 21), (19, 50, 3):
        a, b = (rng.integers(-128, 128, s) for s in [(rows, terms), (terms, columns)])
        expected = (a @ b).astype(sums)
        a, b = a.astype(operands), b.astype(operands)
        for body, inputs in (dot(1, 0), [a, b]), (dot(0, 1), [a.T.copy(), b.T.copy()]):
            assert_equal(run_everywhere(runner, body, inputs, expected, "gemm_thin"), expected)
