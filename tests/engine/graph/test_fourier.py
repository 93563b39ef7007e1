"""Fourier transforms on every instruction set, against NumPy in double precision."""

import numpy as np
import pytest

from tests.support.engines import run_everywhere

# Each is a shape, and how many of its last axes are transformed.
CASES = {
    "every small radix": [((3, n), 1) for n in (*range(1, 17), 22, 49, 64, 127, 254)],
    "blocks of lines, and their tails": [((17, 40), 1), ((33, 105), 1), ((9, 1024), 1)],
    "folded lines": [((1, 256), 1), ((2, 1000), 1), ((1, 729), 1), ((1, 50_000), 1)],
    "large primes": [((2, 131), 1), ((9, 2 * 137), 1), ((1, 2053), 1), ((1, 2 * 131), 1)],
    "large primes in one pass": [((19, 131), 1), ((8, 1021), 1), ((2, 139, 18), 2)],
    "columns": [((2, 12, 37), 2), ((131, 20), 2), ((300, 3), 2), ((6, 5, 18), 3), ((4, 1), 2)],
    "nothing": [((0, 8), 1), ((3, 0, 4), 2)],
}


def noise(shape, dtype):
    real, imaginary = np.random.default_rng(sum(shape)).normal(size=(2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def fft_line(kind, lengths, operand="%x0", types="(!x0) -> !y"):
    return f"stablehlo.fft {operand}, type = {kind}, length = {list(lengths)} : {types}"


def assert_close(answers, expected):
    """The error that grows with the logarithm of the length stays within this at any of these."""
    atol = 8 * np.finfo(expected.dtype).eps * abs(expected).max(initial=0)
    for engine, y in answers.items():
        np.testing.assert_allclose(y, expected, rtol=0, atol=atol, err_msg=engine)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(("real", "complex_"), [("f4", "c8"), ("f8", "c16")])
def test_transforms(runner, name, real, complex_):
    for shape, count in CASES[name]:
        lengths, half = shape[-count:], (*shape[:-1], shape[-1] // 2 + 1)
        for kind, x, like in [
            ("FFT", noise(shape, complex_), np.zeros(shape, complex_)),
            ("IFFT", noise(shape, complex_), np.zeros(shape, complex_)),
            ("RFFT", noise(shape, real), np.zeros(half, complex_)),
            ("IRFFT", noise(half, complex_), np.zeros(shape, real)),
        ]:
            if x.size:
                function = getattr(np.fft, f"{kind.lower()}n")
                like[:] = function(x.astype(np.result_type(x, "f8")), lengths, range(-count, 0))
            assert_close(run_everywhere(runner, f"%y = {fft_line(kind, lengths)}", [x], like), like)


def test_a_transposed_operand(runner):
    x = noise((12, 1, 9, 10), "c8")
    body = f"""%t = stablehlo.transpose %x0, dims = [2, 1, 3, 0] : (!x0) -> !y
      %y = {fft_line("FFT", [10, 12], "%t", "(!y) -> !y")}"""
    expected = np.fft.fft2(x.astype("c16").transpose(2, 1, 3, 0)).astype("c8")
    assert_close(run_everywhere(runner, body, [x], expected), expected)


@pytest.mark.parametrize("length", [30, 31, 262, 6000])
def test_a_nan_stays_in_its_line(runner, length):
    x = noise((9, length), "f4")
    x[4, 1] = np.nan
    like = np.zeros((9, length // 2 + 1), "c8")
    for y in run_everywhere(runner, f"%y = {fft_line('RFFT', [length])}", [x], like).values():
        assert np.isnan(y[4]).all()
        assert np.isfinite(np.delete(y, 4, 0)).all()


@pytest.mark.parametrize("shape", [(9, 6), (9, 7), (1, 512)])
def test_the_ends_of_a_real_spectrum_have_an_angle_of_pi(runner, shape):
    x = np.zeros(shape, "f4")
    x[:, 0] = -1
    like = np.zeros((shape[0], shape[1] // 2 + 1), "c8")
    for y in run_everywhere(runner, f"%y = {fft_line('RFFT', shape[1:])}", [x], like).values():
        assert (np.angle(y[:, [0, 0 if shape[1] % 2 else -1]]) > 3).all()
