"""Softmax, the norms and activations, as frameworks spell them, against NumPy."""

import ml_dtypes
import numpy as np
import pytest

from tests.support.engines import run_everywhere

ULP = 2.0**-23
ROWS = 13
LINE = f"tensor<{ROWS}xf32>"
LENGTHS = [1, 25, 64, 197, 1500, 4099]


def reduce(name, op, source, initial):
    return f"""
      %{name}_0 = stablehlo.constant dense<{initial}> : tensor<f32>
      %{name} = stablehlo.reduce({source} init: %{name}_0) applies stablehlo.{op}
        across dimensions = [1] : (!x0, tensor<f32>) -> {LINE}"""


def spread(name, source):
    return f"\n%{name} = stablehlo.broadcast_in_dim {source}, dims = [0] : ({LINE}) -> !x0"


def softmax(columns, is_guarded):
    body = f"""{reduce("largest", "maximum", "%x0", "0xFF800000")} {spread("m", "%largest")}
      %shifted = stablehlo.subtract %x0, %m : !x0
      %powers = stablehlo.exponential %shifted : !x0
      {reduce("total", "add", "%powers", "0.0")} {spread("t", "%total")}
      %shares = stablehlo.divide %powers, %t : !x0"""
    mask, line = f"tensor<{ROWS}x{columns}xi1>", f"tensor<{ROWS}xi1>"
    guard = f"""
      %lowest = stablehlo.constant dense<0xFF800000> : !x0
      %masked = stablehlo.compare EQ, %x0, %lowest : (!x0, !x0) -> {mask}
      %open = stablehlo.not %masked : {mask}
      %false = stablehlo.constant dense<false> : tensor<i1>
      %any = stablehlo.reduce(%open init: %false) applies stablehlo.or
        across dimensions = [1] : ({mask}, tensor<i1>) -> {line}
      %none = stablehlo.not %any : {line}
      %empty = stablehlo.broadcast_in_dim %none, dims = [0] : ({line}) -> {mask}
      %zeros = stablehlo.constant dense<0.0> : !x0
      %guarded = stablehlo.select %empty, %zeros, %shares : {mask}, !x0"""
    last = "%guarded" if is_guarded else "%shares"
    return f"{body}{guard}\n%y = stablehlo.convert {last} : (!x0) -> !y"


@pytest.mark.parametrize("columns", LENGTHS)
@pytest.mark.parametrize("is_guarded", [False, True])
@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 4 * ULP), (ml_dtypes.bfloat16, 2**-8)])
def test_softmax(runner, columns, is_guarded, dtype, error):
    rng = np.random.default_rng(columns)
    # Multiples of 2^-16, whose differences are exact.
    x = (rng.integers(-40 << 16, 35 << 16, (ROWS, columns)) / 2**16).astype(np.float32)
    x[1] = np.round(x[1] * 2**10) / 2**16
    x[2] = x[3] = -np.inf
    x[3, -1] = x[4, 0] = np.nan
    x[5, columns // 2] = np.inf
    x[6, 1:] = -np.inf
    x[7] = np.finfo(np.float32).min
    x[8, 1::2] = -1e30
    with np.errstate(invalid="ignore"):
        powers = np.exp(x.astype(np.float64) - x.max(1, keepdims=True))
    expected = powers / powers.sum(1, keepdims=True)
    if is_guarded:
        expected[2] = 0
    results = run_everywhere(runner, softmax(columns, is_guarded), [x], x.astype(dtype))
    for engine, actual in results.items():
        np.testing.assert_allclose(actual.astype(np.float64), expected, error, err_msg=engine)


def mean(name, source):
    return f"""{reduce(f"{name}_sum", "add", source, "0.0")}
      %{name} = stablehlo.divide %{name}_sum, %count : {LINE}"""


@pytest.mark.parametrize("columns", LENGTHS)
@pytest.mark.parametrize(
    ("centres", "divides", "result"),
    [
        (True, False, "biased"),
        (True, True, "plain"),
        (False, False, "scaled"),
        (False, True, "biased"),
    ],
)
def test_norms(runner, columns, centres, divides, result):
    rng = np.random.default_rng(columns)
    x, gain, bias = rng.uniform(-1, 2, (3, ROWS, columns)).astype(np.float32)
    x[1], x[2, -1], x[3, 0] = 0, np.nan, np.inf
    with np.errstate(invalid="ignore"):
        centred = x - x.mean(1, np.float64, keepdims=True) if centres else x.astype(np.float64)
        plain = centred / np.sqrt((centred**2).mean(1, keepdims=True) + 1e-3)
    expected = {"plain": plain, "scaled": plain * gain[0], "biased": plain * gain[0] + bias}
    value = "%centred" if centres else "%x0"
    root, op = ("sqrt", "divide") if divides else ("rsqrt", "multiply")
    body = f"""
      %count = stablehlo.constant dense<{columns}.0> : {LINE}
      %epsilon = stablehlo.constant dense<1.0e-3> : {LINE}
      {mean("mean", "%x0")} {spread("m", "%mean")}
      %centred = stablehlo.subtract %x0, %m : !x0
      %squares = stablehlo.multiply {value}, {value} : !x0
      {mean("variance", "%squares")}
      %radicand = stablehlo.add %variance, %epsilon : {LINE}
      %root = stablehlo.{root} %radicand : {LINE} {spread("r", "%root")}
      %plain = stablehlo.{op} {value}, %r : !x0
      %gain = stablehlo.broadcast_in_dim %x1, dims = [1] : (!x1) -> !x0
      %scaled = stablehlo.multiply %gain, %plain : !x0
      %biased = stablehlo.add %scaled, %x2 : !x0
      %y = stablehlo.convert %{result} : !y"""
    for engine, actual in run_everywhere(runner, body, [x, gain[0], bias], x).items():
        np.testing.assert_allclose(actual, expected[result], 4 * ULP, 4 * ULP, err_msg=engine)


@pytest.mark.parametrize("columns", LENGTHS)
def test_the_layer_norm_of_flax(runner, columns):
    rng = np.random.default_rng(columns)
    x, gain = rng.uniform(-1, 2, (2, ROWS, columns)).astype(np.float32)
    x[1], x[2, -1], x[3, 0] = 0.5, np.nan, np.inf
    x[4] = 2.0**70  # whose square overflows, where its distance from the mean would not
    with np.errstate(invalid="ignore"):
        wide = x.astype(np.float64)
        expected = (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + 1e-3)
    expected[4] = np.nan
    body = f"""
      %count = stablehlo.constant dense<{columns}.0> : {LINE}
      %epsilon = stablehlo.constant dense<1.0e-3> : {LINE}
      %zero = stablehlo.constant dense<0.0> : {LINE}
      %squares = stablehlo.multiply %x0, %x0 : !x0
      {mean("mean", "%x0")} {spread("m", "%mean")} {mean("moment", "%squares")}
      %square = stablehlo.multiply %mean, %mean : {LINE}
      %difference = stablehlo.subtract %moment, %square : {LINE}
      %variance = stablehlo.maximum %zero, %difference : {LINE}
      %radicand = stablehlo.add %variance, %epsilon : {LINE}
      %root = stablehlo.rsqrt %radicand : {LINE} {spread("r", "%root")}
      %factor = stablehlo.multiply %r, %x1 : !x0
      %centred = stablehlo.subtract %x0, %m : !x0
      %y = stablehlo.multiply %centred, %factor : !x0"""
    for engine, actual in run_everywhere(runner, body, [x, gain], x).items():
        np.testing.assert_allclose(actual, expected * gain, 4 * ULP, 4 * ULP, err_msg=engine)


NUMBERS = {"zero": 0, "sixth": 1 / 6, "half": 0.5, "one": 1, "three": 3, "six": 6}
OPS = {"add": np.add, "multiply": np.multiply, "divide": np.divide}
OPS |= {"maximum": np.maximum, "minimum": np.minimum}
RELU6 = "add three, maximum zero, minimum six"


@pytest.mark.parametrize(
    "steps",
    [
        f"{RELU6}, multiply x0, divide six",
        f"{RELU6}, multiply x0, multiply sixth",
        f"{RELU6}, divide six, multiply x0",
        f"{RELU6}, multiply sixth, multiply x0",
        "add three, divide six, minimum one, maximum zero, multiply x0",
        "multiply sixth, add half, minimum one, maximum zero, multiply x0",
    ],
)
def test_hardswish_has_the_bits_of_its_ops(runner, steps):
    edges = [0, 1e-40, 3, np.nextafter(np.float32(3), 0), 1e38, np.inf, np.nan]
    x = np.concatenate([np.linspace(-4, 4, 1001), edges, np.negative(edges)]).astype(np.float32)
    values = {name: np.float32(number) for name, number in NUMBERS.items()}
    body = "".join(f"%{k} = stablehlo.constant dense<{v:.9e}> : !y\n" for k, v in values.items())
    expected, last = x, "%x0"
    for i, (op, operand) in enumerate(map(str.split, steps.split(","))):
        with np.errstate(invalid="ignore", over="ignore"):
            expected = OPS[op](expected, values.get(operand, x))
        body += f"%v{i} = stablehlo.{op} {last}, %{operand} : !y\n"
        last = f"%v{i}"
    body += f"%y = stablehlo.convert {last} : !y"
    for engine, actual in run_everywhere(runner, body, [x], x).items():
        np.testing.assert_array_equal(actual, expected, engine)
        assert np.all((np.signbit(actual) == np.signbit(expected)) | np.isnan(expected)), engine


@pytest.mark.parametrize("cube", ["power %x0, %three", "multiply %x0, %square"])
def test_the_tanh_form_of_gelu(runner, cube):
    x = np.append(np.linspace(-12, 12, 4001), [1e30, -1e30, np.inf, -np.inf, np.nan]).astype("f4")
    numbers = {"three": 3.0, "b": 0.044715, "a": 0.797884583, "one": 1.0, "half": 0.5}
    body = "".join(f"%{k} = stablehlo.constant dense<{v}> : !y\n" for k, v in numbers.items())
    body += f"""
      %square = stablehlo.multiply %x0, %x0 : !y
      %cube = stablehlo.{cube} : !y
      %term = stablehlo.multiply %b, %cube : !y
      %cubic = stablehlo.add %x0, %term : !y
      %u = stablehlo.multiply %a, %cubic : !y
      %tanh = stablehlo.tanh %u : !y
      %twice = stablehlo.add %one, %tanh : !y
      %gate = stablehlo.multiply %half, %twice : !y
      %y = stablehlo.multiply %x0, %gate : !y"""
    wide = x.astype(np.float64)
    gate = (1 + np.tanh(np.sqrt(2 / np.pi) * (wide + 0.044715 * wide**3))) / 2
    for engine, actual in run_everywhere(runner, body, [x], x).items():
        np.testing.assert_array_equal(actual[-3:], [np.inf, np.nan, np.nan], engine)
        assert np.all(abs(actual[:-3] - wide[:-3] * gate[:-3]) <= 3e-7 * abs(wide[:-3])), engine


def test_rounding_to_bf16_keeps_subnormals_beside_other_values(runner):
    low_halves = np.array([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF], np.uint32)
    bits = np.arange(1 << 16, dtype=np.uint32)[:, None] << 16 | low_halves
    x = np.random.default_rng(0).permutation(bits.ravel())[:-3].view(np.float32)
    with np.errstate(invalid="ignore"):
        expected = x.astype(ml_dtypes.bfloat16)
    body = "%y = stablehlo.convert %x0 : (!x0) -> !y"
    for engine, actual in run_everywhere(runner, body, [x], expected).items():
        np.testing.assert_array_equal(actual.astype("f4"), expected.astype("f4"), engine)
