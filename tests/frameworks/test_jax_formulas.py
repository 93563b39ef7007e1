"""What JAX spells out at length is recognised as one op, and only where it is that op."""

import jax
import numpy as np
import pytest
from scipy import special

KEY = np.array([0x9E3779B9, 42], np.uint32)

DRAWS = {
    "bits": lambda key: jax.random.bits(key, (7, 37)),
    "one number": jax.random.bits,
    "one element": lambda key: jax.random.bits(key, (1,)),
    "split": lambda key: jax.random.split(key, 5),
    "fold_in": lambda key: jax.random.fold_in(key, 3),
    "constant key": lambda key: jax.random.bits(jax.random.key(5), (99,)) ^ key[0],
    "randint": lambda key: jax.random.randint(key, (99,), -5, 1000),
    "many keys": lambda key: jax.vmap(DRAWS["bits"])(jax.random.split(key, 3)),
}


def text_of(function, x):
    return jax.export.export(jax.jit(function))(x).mlir_module()


def run(runner, text, x, like):
    """Each engine's answer, and whether a loop was planned."""
    seen = set()
    outputs = runner.execute(text, [x[None]], 1, [(like.shape, like.dtype)], seen)
    answers = {engine: requests[0][0] for engine, requests in outputs.items()}
    return answers, ("kernel", "while") in seen


@pytest.mark.parametrize("is_partitionable", [True, False])
@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize("name", DRAWS)
def test_threefry_needs_no_loop(runner, name, x64, is_partitionable):
    with jax.enable_x64(x64), jax.threefry_partitionable(is_partitionable):
        expected = np.asarray(jax.jit(DRAWS[name])(KEY))
        answers, loops = run(runner, text_of(DRAWS[name], KEY), KEY, expected)
    assert not loops
    for answer in answers.values():
        np.testing.assert_array_equal(answer, expected)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("[13, 15, 26, 6]", "[13, 15, 26, 7]"),
        ("[17, 29, 16, 24]", "[18, 29, 16, 24]"),
        ("dense<5>", "dense<4>"),
        ("dense<466688986>", "dense<466688987>"),
        ("dense<32> : tensor<ui32>", "dense<31> : tensor<ui32>"),
        ("stablehlo.or", "stablehlo.and"),
    ],
)
def test_other_ciphers_are_not_taken_for_threefry(runner, right, wrong):
    text = text_of(DRAWS["bits"], KEY)
    assert right in text
    answers, _ = run(runner, text.replace(right, wrong), KEY, np.zeros((7, 37), np.uint32))
    for answer in answers.values():
        np.testing.assert_array_equal(answer, answers["reference"])


def test_erfc_in_f64_is_closer_than_its_formula(runner):
    """The formula gives 0 from 26.7 on."""
    x = np.linspace(-6, 27, 200)
    with jax.enable_x64():
        answers, _ = run(runner, text_of(jax.scipy.special.erfc, x), x, x)
    del answers["reference"]
    for answer in answers.values():
        np.testing.assert_allclose(answer, 2 * np.exp(special.log_ndtr(-x * 2**0.5)), rtol=1e-4)
        np.testing.assert_allclose(answer[x < 26], special.erfc(x[x < 26]), rtol=1e-13)


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", "u1", "u4", "u8"])
def test_floor_division_is_pythons(runner, dtype):
    limits = np.iinfo(dtype)
    x = np.array([limits.min, limits.max, *np.arange(-40, 40).astype(dtype)], dtype)
    divisors = [np.array(y, dtype) for y in (3, 8, 127, -1, -8, -7) if y >= limits.min]

    def divide(x):
        return [part for y in divisors for part in (x // y, x % y)]

    with jax.enable_x64(), np.errstate(over="ignore"):
        expected = np.stack(divide(x))
        answers, _ = run(runner, text_of(lambda x: jax.numpy.stack(divide(x)), x), x, expected)
    for answer in answers.values():
        np.testing.assert_array_equal(answer, expected)


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u4", "i8"])
def test_integer_powers_take_six_bits_of_the_exponent(runner, dtype):
    bases, exponents = np.meshgrid([-3, -1, 0, 1, 2, 7], [-64, -2, -1, 0, 1, 5, 31, 63, 64, 67])
    x = np.stack([bases, exponents]).astype(dtype)

    def powers(x):
        a, b = x
        return jax.numpy.stack([a**b, 3**b, 0**b, a[:1] ** b[:, :1], a ** b[6, 0], a[0, 0] ** b])

    with jax.enable_x64():
        expected = np.asarray(jax.jit(powers)(x))
        answers, _ = run(runner, text_of(powers, x), x, expected)
    for answer in answers.values():
        np.testing.assert_array_equal(answer, expected)
