"""Products at the precision int8, against NumPy in double precision."""

import re

import ml_dtypes
import numpy as np
import pytest

from tests.support.cpu import needs_avx2, needs_vnni
from tests.support.engines import constant, type_of

pytestmark = needs_avx2

ROWS, DEPTH, COLUMNS = 12, 450, 190
HIGHEST = ", precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]"


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


class Program:
    """body takes %x and makes %y. In it, !x and !y name their types."""

    def __init__(self, tensorctl, folder, body, x_type, y_type):
        self.tensorctl, self.folder, self.path = tensorctl, folder, folder / "net.mlir"
        self.path.write_text(
            f"!x = {x_type}\n!y = {y_type}\n"
            f"func.func @main(%x: !x) -> !y {{\n{body}\nreturn %y : !y\n}}"
        )

    def run(self, x):
        np.save(self.folder / "x.npy", x)
        files = f"--input_file={self.folder}/x.npy", f"--output_file={self.folder}/y.npy"
        self.tensorctl("infer", f"--model_file={self.path}", *files, "--precision=int8")
        return np.load(self.folder / "y.npy")

    @property
    def quantised(self):
        report = self.tensorctl("verify", self.path, "--precision=int8").stdout
        return int(re.search(r"(\d+) of \d+ products", report)[1])


@pytest.fixture
def program(tensorctl, tmp_path):
    return lambda *arguments: Program(tensorctl, tmp_path, *arguments)


@pytest.fixture
def product(program):
    """x @ weights. With relu, it is clamped below at zero on both sides."""

    def make(weights, rows=ROWS, relu=False):
        dtype = type_of(weights).split("x")[-1]
        x_type, y_type = (f"tensor<{rows}x{size}x{dtype}" for size in weights.shape)
        types = f"(!x, {type_of(weights)}) -> !y"
        body = f"%w = {constant(weights)}\n%y = stablehlo.dot %x, %w : {types}"
        if relu:
            body = f"""
              %w = {constant(weights)}
              %x0 = stablehlo.constant dense<0.0> : !x
              %y0 = stablehlo.constant dense<0.0> : !y
              %positive = stablehlo.maximum %x, %x0 : !x
              %sums = stablehlo.dot %positive, %w : {types}
              %y = stablehlo.maximum %sums, %y0 : !y"""
        return program(body, x_type, y_type)

    return make


@pytest.fixture
def convolution(program):
    def make(x, weights, groups=1, attributes=""):
        size = weights.shape[0]
        body = f"""
          %w = {constant(weights)}
          %y = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],
            window = {{pad = {[[size - 1, 0]] * 2}}}
            {{batch_group_count = 1 : i64, feature_group_count = {groups} : i64{attributes}}}
            : (!x, {type_of(weights)}) -> !y"""
        return program(body, type_of(x), type_of(normal(*x.shape[:-1], weights.shape[-1])))

    return make


def assert_within_noise(actual, x, weights, levels=127, ranges=None, finish=lambda sums: sums):
    """Rounding to a step adds noise with a variance of a twelfth of its square."""
    x, weights = x.astype(float), weights.astype(float)
    x_step = (np.abs(x).max(-1, keepdims=True) if ranges is None else ranges) / levels
    weight_step = np.abs(weights).max(0) / 127
    variance = (x**2).sum(-1, keepdims=True) * weight_step**2 + x_step**2 * (weights**2).sum(0)
    errors = np.abs(actual - finish(x @ weights))
    assert np.all(errors <= 5.5 * np.sqrt(variance / 12))
    noisy = variance > 0
    assert np.mean(errors[noisy] ** 2 / (variance[noisy] / 12)) < 1.2


def test_each_row_and_each_column_has_its_own_range(product):
    x = normal(ROWS, DEPTH) * np.logspace(-25, 25, ROWS, dtype=np.float32)[:, None]
    weights = normal(DEPTH, COLUMNS) * np.logspace(-9, 9, COLUMNS, dtype=np.float32)
    x[3] = weights[:, 7] = 0
    net = product(weights)
    assert net.quantised == 1
    actual = net.run(x)
    assert np.abs(actual[3]).max() == np.abs(actual[:, 7]).max() == 0
    assert_within_noise(actual, x, weights)


@pytest.mark.parametrize(("largest", "factor"), [(3.4e38, 1e-4), (1e-35, 1e4)])
def test_ranges_near_the_ends_of_f32(product, largest, factor):
    x, weights = normal(ROWS, DEPTH), factor * normal(DEPTH, COLUMNS)
    x = x / np.abs(x).max() * np.float32(largest)
    net = product(weights)
    assert net.quantised == 1
    assert_within_noise(net.run(x), x, weights)


def test_inputs_that_have_no_sign_get_all_eight_bits(product):
    x, weights = normal(ROWS, DEPTH), np.sign(normal(DEPTH, COLUMNS))
    positive = np.maximum(x, 0).astype(float)
    noise = positive.max(1, keepdims=True) / 255 * np.sqrt(DEPTH / 12)
    net = product(weights, relu=True)
    assert net.quantised == 1
    actual = net.run(x)
    errors = np.abs(actual - np.maximum(positive @ weights, 0)) / noise
    assert errors.max() < 4


@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("outlier", [np.nan, np.inf, -np.inf])
def test_an_input_that_is_not_finite_spoils_its_own_row_visibly(product, outlier, relu):
    x, weights = normal(ROWS, DEPTH), normal(DEPTH, COLUMNS)
    net = product(weights, relu=relu)
    sound = net.run(x)
    x[5, DEPTH - 1] = outlier
    actual = net.run(x)
    assert np.isnan(actual[5]).all() == (not relu or outlier != -np.inf)
    np.testing.assert_array_equal(np.delete(actual, 5, 0), np.delete(sound, 5, 0))


def test_a_weight_that_is_not_finite_spoils_its_own_column_visibly(product):
    x, weights = normal(ROWS, DEPTH), normal(DEPTH, COLUMNS)
    weights[9, :3] = np.nan, np.inf, -np.inf
    actual = product(weights).run(x)
    assert not np.isfinite(actual[:, :3]).any()
    assert_within_noise(actual[:, 3:], x, weights[:, 3:])


@pytest.mark.parametrize(("depth", "quantised"), [(66_000, 1), (67_000, 0)])
def test_no_sum_wraps(program, depth, quantised):
    column = type_of(np.ones((depth, 1), np.float32))
    matrix = f"tensor<{depth}x16xf32>"
    body = f"""
      %column = {constant(np.ones((depth, 1), np.float32))}
      %w = stablehlo.broadcast_in_dim %column, dims = [0, 1] : ({column}) -> {matrix}
      %zero = stablehlo.constant dense<0.0> : !x
      %positive = stablehlo.maximum %x, %zero : !x
      %y = stablehlo.dot %positive, %w : (!x, {matrix}) -> !y"""
    net = program(body, f"tensor<1x{depth}xf32>", "tensor<1x16xf32>")
    assert net.quantised == quantised
    actual = net.run(np.ones((1, depth), np.float32))
    np.testing.assert_allclose(actual, depth, rtol=1e-6)


@needs_vnni
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_narrow_floats_are_quantised_too(product, dtype):
    x, weights = normal(ROWS, DEPTH).astype(dtype), normal(DEPTH, 512).astype(dtype)
    net = product(weights)
    assert net.quantised == 1
    expected = x.astype(float) @ weights.astype(float)
    actual = net.run(x.astype(np.float32))
    np.testing.assert_allclose(actual, expected, atol=0.02 * np.abs(expected).max())


def test_a_product_left_in_bf16_is_not_counted_as_quantised(program):
    x_type = "tensor<256x256xbf16>"
    assert program("%y = stablehlo.dot %x, %x : (!x, !x) -> !y", x_type, x_type).quantised == 0


@needs_vnni
def test_a_row_has_the_same_answer_among_any_number_of_rows(product):
    x, weights = normal(70, DEPTH), normal(DEPTH, COLUMNS)
    net = product(weights, rows="?")
    many = net.run(x)
    assert_within_noise(many, x, weights)
    np.testing.assert_array_equal(net.run(x[:ROWS]), many[:ROWS])
    assert net.run(x[:0]).shape == (0, COLUMNS)


def test_a_product_in_a_loop(program):
    x, weights = normal(1, 384), normal(384, 384) / 32
    body = f"""
      %w = {constant(weights)}
      %zero = stablehlo.constant dense<0> : tensor<i32>
      %one = stablehlo.constant dense<1> : tensor<i32>
      %end = stablehlo.constant dense<20> : tensor<i32>
      %count, %y = stablehlo.while(%i = %zero, %state = %x) : tensor<i32>, !x
      cond {{
        %more = stablehlo.compare LT, %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %more : tensor<i1>
      }} do {{
        %sums = stablehlo.dot %state, %w : (!x, {type_of(weights)}) -> !x
        %fed = stablehlo.add %sums, %x : !x
        %next = stablehlo.tanh %fed : !x
        %j = stablehlo.add %i, %one : tensor<i32>
        stablehlo.return %j, %next : tensor<i32>, !x
      }}"""
    net = program(body, type_of(x), type_of(x))
    assert net.quantised == 1
    expected = x.astype(float)
    for _ in range(20):
        expected = np.tanh(expected @ weights + x)
    actual = net.run(x)
    np.testing.assert_allclose(actual, expected, atol=0.03)


@needs_vnni
def test_each_image_has_its_own_range(convolution):
    x = normal(3, 6, 7, 48) * np.float32([1e-6, 1, 1e6]).reshape(3, 1, 1, 1)
    weights = normal(2, 2, 48, 96)
    net = convolution(x, weights)
    assert net.quantised == 1
    padded = np.pad(x, [[0, 0], [1, 0], [1, 0], [0, 0]])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (2, 2), (1, 2))
    patches = windows.transpose(0, 1, 2, 4, 5, 3).reshape(3, 6, 7, -1)
    ranges = np.abs(x).max((1, 2, 3), keepdims=True).astype(float)
    actual = net.run(x)
    assert_within_noise(actual, patches, weights.reshape(-1, 96), ranges=ranges)
    x[1, 5, 6, 47] = np.inf
    spoilt = np.isnan(net.run(x)).reshape(3, -1)
    assert spoilt[1].all()
    assert not spoilt[::2].any()


@pytest.mark.parametrize(
    ("channels", "weights", "groups", "attributes"),
    [
        pytest.param(3, (3, 3, 3, 64), 1, "", id="of an image"),
        pytest.param(64, (3, 3, 1, 64), 64, "", id="depthwise"),
        pytest.param(16, (1, 1, 16, 32), 1, "", id="few channels"),
        pytest.param(48, (2, 2, 48, 96), 1, HIGHEST, id="highest precision"),
    ],
)
def test_convolutions_that_are_left_alone(convolution, channels, weights, groups, attributes):
    net = convolution(normal(1, 20, 20, channels), normal(*weights), groups, attributes)
    assert net.quantised == 0


def test_tiny_and_sparse_products_are_left_alone(product):
    assert product(normal(24, 24), rows=1).quantised == 0
    assert product(np.eye(DEPTH, COLUMNS, dtype=np.float32), rows=64).quantised == 0


def test_a_quantised_program_keeps_its_own_integers(program):
    random = np.random.default_rng(0)
    x = random.integers(-9, 9, (ROWS, DEPTH), np.int8)
    weights = random.integers(-9, 9, (DEPTH, COLUMNS), np.int8)
    wide_x, wide_w = (type_of(side.astype(np.float32)) for side in (x, weights))
    body = f"""
      %stored = {constant(weights)}
      %w = stablehlo.convert %stored : ({type_of(weights)}) -> {wide_w}
      %floats = stablehlo.convert %x : (!x) -> {wide_x}
      %y = stablehlo.dot %floats, %w : ({wide_x}, {wide_w}) -> !y"""
    actual = program(body, type_of(x), type_of(normal(ROWS, COLUMNS))).run(x)
    np.testing.assert_array_equal(actual, x.astype(int) @ weights.astype(int))
