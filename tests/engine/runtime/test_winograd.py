"""A result of a 3x3 convolution depends on its own window, whatever lies beside that."""

import numpy as np
import pytest

from tests.support.engines import constant, run_everywhere, type_of

HIGHEST = ", precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]"
CAUSAL = [[2, 0], [1, 1]]
# Large images get squares of 4 by 4 results, and small ones of 2 by 2.
SIDES = [32, 6]


def convolved(x, weights):
    padded = np.pad(x.astype(np.float64), [[0, 0], *CAUSAL, [0, 0]])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    with np.errstate(invalid="ignore"):
        return np.einsum("nhwcyx,yxcf->nhwf", windows, weights.astype(np.float64))


def convolution(weights, result="%y", attributes=""):
    return f"""
      %w = {constant(weights)}
      {result} = stablehlo.convolution(%x0, %w)
        dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {{pad = {CAUSAL}}}
        {{batch_group_count = 1 : i64, feature_group_count = 1 : i64{attributes}}}
        : (!x0, {type_of(weights)}) -> !y"""


def assert_convolves(runner, x, weights):
    """The weights and inputs are of one sign, so that each result can be judged by its own size."""
    expected = convolved(x, weights)
    results = run_everywhere(runner, convolution(weights), [x], x, kernel="winograd")
    for engine, actual in results.items():
        np.testing.assert_allclose(actual, expected, rtol=1e-4, err_msg=engine)


def channels_for(side):
    """A small image needs more of them to gain by the method."""
    return 32 if side >= 16 else 96


def image(side):
    shape = (1, side, side, channels_for(side))
    return np.random.default_rng(0).uniform(0.5, 1, shape).astype(np.float32)


def some_weights(side=16):
    shape = (3, 3, channels_for(side), channels_for(side))
    return np.random.default_rng(1).uniform(0.02, 0.04, shape).astype(np.float32)


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("outlier", [np.nan, np.inf, -np.inf, 1e5, 1e9, 3e38])
def test_an_outlier_stays_in_its_windows(runner, side, outlier):
    x = image(side)
    x[0, 2, 1, 0] = x[0, side - 1, side - 1, 31] = outlier
    assert_convolves(runner, x, some_weights(side))


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("background", [0, 1])
def test_an_outlier_does_not_pass_through_masked_taps(runner, side, background):
    x, weights = background * image(side), some_weights(side)
    x[0, 1, 2, 7] = 1e9
    weights[2, 2] = weights[1, 0] = weights[1, 2] = 0
    assert_convolves(runner, x, weights)


def test_an_outlier_is_seen_beside_a_channel_of_large_inputs_and_small_weights(runner):
    x, weights = image(16), some_weights()
    x[..., 0] *= 1e9
    weights[:, :, 0] /= 1e9
    x[0, 9, 9, 1] = 1e9
    assert_convolves(runner, x, weights)


@pytest.mark.parametrize("side", SIDES)
def test_a_window_of_zeros_gives_zero(runner, side):
    x = image(side)
    x[:, :, np.arange(side) != 4] = 0
    assert_convolves(runner, x, some_weights(side))


@pytest.mark.parametrize("scale", [1e-30, 1e37])
def test_an_image_near_the_limits_of_f32(runner, scale):
    assert_convolves(runner, image(16) * np.float32(scale), some_weights())


def test_an_infinite_weight_gives_infinities(runner):
    weights = some_weights()
    weights[2, 1, 3, 4] = np.inf
    assert_convolves(runner, image(16), weights)


def test_direct_squares_get_the_epilogue_too(runner):
    x, weights = image(18), some_weights()
    x[0, 10, 9, 0] = 1e9
    body = f"""{convolution(weights, "%sums")}
      %both = stablehlo.add %sums, %x0 : !y
      %y = stablehlo.sqrt %both : !y"""
    for actual in run_everywhere(runner, body, [x], x, kernel="winograd+map").values():
        np.testing.assert_allclose(actual, np.sqrt(convolved(x, weights) + x), rtol=1e-4)


def test_the_highest_precision_sums_small_integers_exactly(runner):
    draw = np.random.default_rng(0).integers
    x = draw(-3, 4, (1, 16, 16, 32)).astype(np.float32)
    weights = draw(-3, 4, (3, 3, 32, 32)).astype(np.float32)
    body = convolution(weights, attributes=HIGHEST)
    for actual in run_everywhere(runner, body, [x], x, kernel="conv").values():
        np.testing.assert_array_equal(actual, convolved(x, weights))
