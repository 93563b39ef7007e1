"""Factorisations and solves that are large enough for blocks, tasks and lanes, on every instruction
set. They are held to SciPy, or multiplied out where the answer is not unique."""

import itertools

import numpy as np
import pytest
import scipy.linalg

from tests.support.engines import run_everywhere, type_of

LETTERS = {"f4": "s", "f8": "d", "c8": "c", "c16": "z"}
each_type = pytest.mark.parametrize("dtype", LETTERS)


def noise(shape, dtype):
    real, imaginary = np.random.default_rng(sum(shape)).normal(size=(2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def adjoint(a):
    return a.conj().mT


def assert_close(actual, expected, dtype, roundings):
    atol = roundings * np.finfo(dtype).eps * abs(expected).max()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=atol)


def call(runner, names, operands, results, wanted, **options):
    """For each engine, the wanted results of a LAPACK call. names has the real and complex one."""
    dtype = operands[0].dtype
    target = f"lapack_{LETTERS[dtype.str[1:]]}{names.split()[-(dtype.kind == 'c')]}_ffi"
    fields = ", ".join(f"{name} = {ord(letter)} : ui8" for name, letter in options.items())
    values, types = (", ".join(f"{sign}x{i}" for i in range(len(operands))) for sign in "%!")
    answers = []
    for index in wanted:
        names_of_results = ", ".join("%y" if i == index else f"%r{i}" for i in range(len(results)))
        body = (
            f"{names_of_results} = stablehlo.custom_call @{target}({values}) "
            f"{{mhlo.backend_config = {{{fields}}}}} : ({types}) -> "
            f"({', '.join(map(type_of, results))})"
        )
        answers.append(run_everywhere(runner, body, operands, results[index]).values())
    return zip(*answers, strict=True)


def statuses(a):
    return np.zeros(a.shape[:-2], "i4")


@each_type
@pytest.mark.parametrize("shape", [(3, 3), (37, 37), (290, 290), (21, 5, 5), (7, 19, 19)])
def test_cholesky(runner, dtype, shape):
    a = noise(shape, dtype)
    a = a @ adjoint(a) + shape[-1] * np.eye(shape[-1], dtype=dtype)
    factor = np.linalg.cholesky(a.astype(np.result_type(a, "f8")))
    inside = np.tri(shape[-1], dtype=bool)
    for letter, mask, expected in [("L", inside, factor), ("U", inside.T, adjoint(factor))]:
        x = np.where(mask, a, np.nan)
        for (y,) in call(runner, "potrf", [x], [a, statuses(a)], [0], uplo=letter):
            assert np.isnan(y[..., ~mask]).all()
            assert_close(np.where(mask, y, 0), expected, dtype, 16)


@pytest.mark.parametrize("shape", [(2, 50, 50), (19, 4, 4)])
def test_a_bad_matrix_spoils_no_other(runner, shape):
    a = np.broadcast_to(np.eye(shape[-1], dtype="f4"), shape).copy()
    a[1, -2, -2] = 0
    expected, pivots = statuses(a), np.zeros(shape[:-1], "i4")
    expected[1] = shape[-1] - 1
    for y, status in [
        *call(runner, "potrf", [a], [a, expected], [0, 1], uplo="L"),
        *call(runner, "getrf", [a], [a, pivots, expected], [0, 2]),
    ]:
        np.testing.assert_array_equal(status, expected)
        np.testing.assert_array_equal(np.delete(y, 1, 0), np.delete(a, 1, 0))


@each_type
@pytest.mark.parametrize("shape", [(1, 1), (5, 40), (90, 35), (270, 270), (18, 6, 4), (7, 3, 20)])
def test_lu(runner, dtype, shape):
    a, k = noise(shape, dtype), min(shape[-2:])
    results = [a, np.zeros((*shape[:-2], k), "i4"), statuses(a)]
    for factors, pivots in call(runner, "getrf", [a], results, [0, 1]):
        lower = np.tril(factors[..., :k], -1) + np.eye(shape[-2], k)
        assert abs(lower).max() <= np.sqrt(2)  # the pivots were the largest
        swapped = a.copy()
        for *batch, row in np.ndindex(pivots.shape):
            pair = [row, pivots[*batch, row] - 1]
            swapped[*batch, pair] = swapped[*batch, pair[::-1]]
        assert_close(lower @ np.triu(factors[..., :k, :]), swapped, dtype, 8 + k)


@each_type
@pytest.mark.parametrize(("batch", "size", "count"), [((), 150, 70), ((), 131, 1), ((9,), 7, 3)])
def test_triangular_solve(runner, dtype, batch, size, count):
    a = noise((*batch, size, size), dtype) / size + 2 * np.eye(size, dtype=dtype)
    forms = {"N": lambda m: m, "T": lambda m: m.mT, "C": adjoint}
    for (side, uplo, form), diag in zip(
        itertools.product("LR", "LU", forms), itertools.cycle("NU")
    ):
        b = noise((*batch, size, count) if side == "L" else (*batch, count, size), dtype)
        inside = np.tri(size, k=-(diag == "U"), dtype=bool)
        inside = inside if uplo == "L" else inside.T
        inverse = np.linalg.inv(forms[form](np.where(inside, a, np.eye(size))))
        operands = [np.where(inside, a, np.nan), b]
        options = {"side": side, "uplo": uplo, "trans_x": form, "diag": diag}
        for (x,) in call(runner, "trsm", operands, [b], [0], **options):
            assert_close(x, inverse @ b if side == "L" else b @ inverse, dtype, 16)


@each_type
@pytest.mark.parametrize("shape", [(70, 45), (30, 50), (2500, 28)])
def test_qr(runner, dtype, shape):
    a = noise(shape, dtype)
    (packed, tau), _ = scipy.linalg.qr(a.astype(np.result_type(a, "f8")), mode="raw")
    for (y,) in call(runner, "geqrf", [a], [a, tau.astype(dtype)], [0]):
        assert_close(y, packed, dtype, 64)


@pytest.mark.parametrize(
    ("dtype", "scale"), [("f4", 1e30), ("f4", 1e-25), ("f8", 1e250), ("f8", 1e-250)]
)
def test_norms_neither_overflow_nor_vanish(runner, dtype, scale):
    a = noise((40, 1), dtype)
    for (y,) in call(runner, "geqrf", [a * scale], [a, a[0]], [0]):
        assert_close(abs(y[0, 0]) / scale, np.linalg.norm(a), dtype, 4)


@each_type
@pytest.mark.parametrize("uplo", "LU")
def test_eigh(runner, dtype, uplo):
    a = noise((75, 75), dtype)
    a += adjoint(a)
    x = np.where(np.tri(75, dtype=bool) if uplo == "L" else np.tri(75, dtype=bool).T, a, np.nan)
    results = [a, a[0].real, statuses(a)]
    for vectors, values in call(runner, "syevd heevd", [x], results, [0, 1], mode="V", uplo=uplo):
        assert_close(vectors * values @ adjoint(vectors), a, dtype, 75)


@each_type
@pytest.mark.parametrize(("name", "shape"), [("gesdd", (60, 50)), ("gesvd", (30, 65))])
def test_svd(runner, dtype, name, shape):
    a, k = noise(shape, dtype), min(shape)
    results = [a, a[0, :k].real, a[:, :k], a[:k], statuses(a)]
    for s, u, vt in call(runner, name, [a], results, [1, 2, 3], mode="S"):
        assert_close(u * s @ vt, a, dtype, 100)


@each_type
def test_schur(runner, dtype):
    a = noise((80, 80), dtype)
    results = [a, a, *[a[0]] * (1 if a.dtype.kind == "c" else 2), statuses(a), statuses(a)]
    for form, vectors in call(runner, "gees", [a], results, [0, 1], mode="V", sort="N"):
        assert not np.tril(form, -2).any()
        assert_close(vectors @ form @ adjoint(vectors), a, dtype, 160)
