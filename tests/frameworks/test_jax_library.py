"""JAX functions that rest on library routines, exported as users would, against JAX itself."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax

from tests.conformance import exported
from tests.support.checks import assert_hold


@pytest.fixture(autouse=True)
def _double_precision():
    with jax.enable_x64():
        yield


def adjoint(a):
    return a.conj().mT


def gram(a):
    return adjoint(a) @ a + jnp.eye(a.shape[-1], dtype=a.dtype)


# Vectors are unique only up to their signs, so they are multiplied out.
def eigh(a):
    values, vectors = jnp.linalg.eigh(gram(a))
    return values, vectors * values[..., None, :] @ adjoint(vectors)


def svd(a, full_matrices):
    u, s, vt = jnp.linalg.svd(a, full_matrices=full_matrices)
    k = s.shape[-1]
    return s, u[..., :k] * s[..., None, :] @ vt[..., :k, :], adjoint(u) @ u, vt @ adjoint(vt)


def square(a):
    k = min(a.shape[-2:])
    return a[..., :k, :k]


def eig(a):
    """The values come in no order, so they are summed."""
    a = square(a)
    values, left, right = lax.linalg.eig(a)
    residuals = (
        a @ right - right * values[..., None, :],
        adjoint(a) @ left - left * values.conj()[..., None, :],
    )
    return (values**2).mean(-1), residuals, jnp.linalg.norm(right, axis=-2)


def schur(a):
    form, vectors = lax.linalg.schur(square(a))
    return jnp.tril(form, -2), vectors @ form @ adjoint(vectors)


def of_nan(a):
    a = square(a).at[..., -1, 1].set(jnp.nan)
    factor = jnp.linalg.cholesky(a + 100 * jnp.eye(a.shape[-1], dtype=a.dtype))
    return jax.tree.map(jnp.isnan, (lax.linalg.eig(a), lax.linalg.schur(a), factor))


def by_qr_iteration(a):
    u, s, vt = lax.linalg.svd(a, full_matrices=False, algorithm=lax.linalg.SvdAlgorithm.QR)
    return s, u * s[..., None, :] @ vt


LINEAR_ALGEBRA = {
    "eig": eig,
    "schur": schur,
    "general matrices with a NaN": of_nan,
    "reductions": lambda a: (
        lax.linalg.hessenberg(square(a)),
        lax.linalg.tridiagonal(gram(square(a)) / 30),
    ),
    "lu": lax.linalg.lu,
    "qr": jnp.linalg.qr,
    "complete qr": lambda a: jnp.linalg.qr(a, mode="complete"),
    "cholesky": lambda a: jnp.linalg.cholesky(gram(a)),
    "not positive definite": lambda a: jnp.linalg.cholesky(-gram(a)),
    "eigh": eigh,
    "eigh of NaN": lambda a: jnp.linalg.eigvalsh(gram(a) * jnp.nan),
    "svd": lambda a: svd(a, True),
    "thin svd": lambda a: svd(a, False),
    "singular values": lambda a: (jnp.linalg.svdvals(a), jnp.linalg.svd(a, False, False)),
    "svd of NaN": lambda a: jnp.linalg.svdvals(a * jnp.nan),
    "solve": lambda a: jnp.linalg.solve(gram(a), adjoint(a)),
    "determinant": lambda a: jnp.linalg.slogdet(gram(a)),
    "pseudoinverse": jnp.linalg.pinv,
    "fft": jnp.fft.fft2,
}


def key_from(x):
    return jax.random.key(jnp.argmax(x))


def bits(x, algorithm, dtype):
    state = jnp.full(2, jnp.argmax(x), np.uint64)
    return lax.rng_bit_generator(state, x.shape, dtype, algorithm)


def max_pool(x):
    return lax.reduce_window(x, -np.inf, lax.max, (1, 3, 2), (1, 2, 1), "SAME")


OTHERS = {
    "top k": lambda x: lax.top_k(x, 2),
    "top k along an axis": lambda x: lax.top_k(x, x.shape[1], axis=1),
    "approximate top k": lambda x: (lax.approx_max_k(x, 2), lax.approx_min_k(x, x.shape[-1])),
    "special functions": lambda x: (lax.erf(x), jnp.sinh(x), jnp.arcsinh(x), lax.bessel_i1e(x)),
    "max pooling's gradient": jax.grad(lambda x: jnp.sum(max_pool(x) ** 2)),
    "normal": lambda x: jax.random.normal(key_from(x), x.shape, x.dtype),
    "three fry": lambda x: [bits(x, lax.RandomAlgorithm.RNG_THREE_FRY, t) for t in ("u2", "u8")],
    "philox": lambda x: [bits(x, lax.RandomAlgorithm.RNG_PHILOX, t) for t in ("u1", "u4", "u8")],
}


@pytest.fixture(autouse=True)
def _unpromised_calls(monkeypatch):
    """JAX promises nothing for these targets, and exports them only when it is told not to mind."""
    targets = [f"lapack_{letter}{name}_ffi" for letter in "sz" for name in ("geqp3", "gesvd")]
    checks = list(map(export.DisabledSafetyCheck.custom_call, targets))
    monkeypatch.setattr(export, "export", functools.partial(export.export, disabled_checks=checks))


def self_checking(function, x, shape):
    tolerance = 1000 * np.finfo(x.dtype).eps
    return exported.self_checking(function, [x], [shape], lambda _: (tolerance, tolerance))


def noise(shape, dtype):
    real, imaginary = np.random.default_rng(0).normal(size=(2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


@pytest.mark.parametrize("name", LINEAR_ALGEBRA)
def test_linear_algebra(tmp_path, name):
    """Past 25 rows LAPACK divides and conquers, and then needs the most workspace."""
    cases = [((2, 5, 3), "f4"), ((2, 30, 70), "f8"), ((1, 3, 4), "c8"), ((1, 70, 30), "c16")]
    shapes = [(*export.symbolic_shape("b"), *shape[1:]) for shape, _ in cases]
    modules = [
        self_checking(LINEAR_ALGEBRA[name], noise(*case), shape)
        for case, shape in zip(cases, shapes, strict=True)
    ]
    assert_hold(tmp_path, modules)


FUNCTIONS = {
    "square root": lambda a: jax.scipy.linalg.sqrtm(gram(a)),
    "exponential": lambda a: jax.scipy.linalg.expm(square(a)),
    "roots": lambda a: jnp.sort(abs(jnp.roots(a[:, 0], strip_zeros=False))),
    "pivoted qr": lambda a: jax.scipy.linalg.qr(a, pivoting=True),
    "svd by QR iteration": by_qr_iteration,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_of_one_matrix(tmp_path, name):
    modules = [self_checking(FUNCTIONS[name], noise((6, 4), t), (6, 4)) for t in ("f4", "c16")]
    assert_hold(tmp_path, modules)


@pytest.mark.parametrize("name", OTHERS)
def test_other_routines(tmp_path, name):
    x = noise((3, 5, 7), np.float32)
    symbolic = export.symbolic_shape("b, m, n", constraints=["m >= 3", "n >= 2"])
    assert_hold(tmp_path, [self_checking(OTHERS[name], x, shape) for shape in (x.shape, symbolic)])
