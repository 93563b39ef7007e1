"""The library routines, through the ops that lower to them, against NumPy and SciPy."""

import itertools

import ml_dtypes
import numpy as np
import pytest
import scipy.linalg

from tests.support.checks import assert_hold, check, refusal

MATRIX_TYPES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}


def noise(shape, dtype):
    real, imaginary = np.random.default_rng(sum(shape)).normal(size=(2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def roundoff(dtype, factor):
    return factor * float(np.finfo(dtype).eps)


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def positive_definite(dtype):
    a = noise((2, 5, 5), dtype)
    return a @ adjoint(a) + 5 * np.eye(5, dtype=dtype)


@pytest.mark.parametrize("dtype", MATRIX_TYPES.values())
def test_cholesky_reads_and_writes_one_triangle(tmp_path, dtype):
    a, atol = positive_definite(dtype), roundoff(dtype, 50)
    factor = np.linalg.cholesky(a)
    modules = [
        check("stablehlo.cholesky", [np.tril(a)], [factor], "lower = true", atol=atol),
        check("stablehlo.cholesky", [np.triu(a)], [adjoint(factor)], atol=atol),
        check("stablehlo.cholesky", [-a], [np.tril(np.full_like(a, np.nan))], "lower = true"),
        check("stablehlo.cholesky", [a[:, :0, :0]], [a[:, :0, :0]]),
    ]
    assert_hold(tmp_path, modules)


@pytest.mark.parametrize("dtype", [*MATRIX_TYPES.values(), np.float16])
def test_triangular_solve(tmp_path, dtype):
    a, modules = noise((2, 4, 4), dtype) + 6 * np.eye(4, dtype=dtype), []
    forms = {"NO_TRANSPOSE": lambda m: m, "TRANSPOSE": lambda m: m.mT, "ADJOINT": adjoint}
    for left, lower, unit, form in itertools.product(*[[True, False]] * 3, forms):
        b = noise((2, 4, 3) if left else (2, 3, 4), dtype)
        triangle = (np.tril if lower else np.triu)(a).astype(np.result_type(a, np.float64))
        triangle = np.where(np.eye(4) * unit, 1, triangle)
        inverse = np.linalg.inv(forms[form](triangle))
        x = (inverse @ b if left else b @ inverse).astype(dtype)
        attributes = (
            f"left_side = {left}, lower = {lower}, unit_diagonal = {unit}, ".lower()
            + f"transpose_a = #stablehlo<transpose {form}>"
        )
        atol = roundoff(dtype, 8 * float(abs(x).max()))
        modules.append(check("stablehlo.triangular_solve", [a, b], [x], attributes, atol=atol))
    assert_hold(tmp_path, modules)


def letters(**options):
    fields = ", ".join(f"{name} = {ord(letter)} : ui8" for name, letter in options.items())
    return f"mhlo.backend_config = {{{fields}}}"


@pytest.mark.parametrize(("letter", "dtype"), MATRIX_TYPES.items())
def test_lapack(tmp_path, letter, dtype):
    """Eigenvectors and singular vectors are not unique. tests/frameworks multiplies them out."""
    a, ok, atol = noise((5, 3), dtype), np.array(0, np.int32), roundoff(dtype, 100)
    lu, pivots, _ = getattr(scipy.linalg.lapack, f"{letter}getrf")(a)
    (packed, tau), _ = scipy.linalg.qr(a, mode="raw")
    reflect = f"@lapack_{letter}{'ung' if letter in 'cz' else 'org'}qr_ffi"
    bands = noise((3, 5), dtype) + np.array([[0], [5], [0]], dtype)
    below, *gtsv, _ = getattr(scipy.linalg.lapack, f"{letter}gtsv")(
        bands[0, 1:], bands[1], bands[2, :-1], a
    )
    gtsv = [np.append(bands[0, :1], below), gtsv[0], np.append(gtsv[1], bands[2, -1]), gtsv[2]]
    modules = [
        check(f"@lapack_{letter}getrf_ffi", [a], [lu, pivots + 1, ok], atol=atol),
        check(f"@lapack_{letter}geqrf_ffi", [a], [packed, tau], atol=atol),
        check(reflect, [packed, tau], [np.linalg.qr(a).Q], atol=atol),
        check(f"@lapack_{letter}gtsv_ffi", [*bands, a], [*gtsv, ok], atol=atol),
    ]
    assert_hold(tmp_path, modules)


def older(name, settings, operands, expected, atol):
    """A call from before the names ended in _ffi. A letter is a ui8, and a number an i32."""
    scalars = [
        np.array(ord(x), "u1") if isinstance(x, str) else np.array(x, "i4") for x in settings
    ]
    return check(name, [*scalars, *operands], [np.asarray(y) for y in expected], atol=atol)


@pytest.mark.parametrize(("letter", "dtype"), MATRIX_TYPES.items())
def test_older_names(tmp_path, letter, dtype):
    """SciPy's LAPACK takes the same steps on so small a matrix, and so picks the same signs."""
    is_complex = letter in "cz"
    a, ok, work = noise((4, 4), dtype), np.array(0, np.int32), np.zeros(7, dtype)
    hermitian, rwork = positive_definite(dtype)[0, :4, :4], [work.real] * is_complex
    modules = []

    def add(name, settings, operands, expected):
        modules.append(older(f"@{name}", settings, operands, expected, roundoff(dtype, 400)))

    def lapack(names, *arguments, **options):
        name = letter + names.split()[-is_complex]
        return f"lapack_{name}", *getattr(scipy.linalg.lapack, name)(*arguments, **options)

    name, lu, pivots, _ = lapack("getrf", a)
    add(name, [1, 4, 4], [a], [lu, pivots + 1, ok])
    name, packed, tau, *_ = lapack("geqrf", a)
    add(name, [1, 4, 4, 7], [a], [packed, tau, ok, work])
    add(f"{name}_ffi", [], [a], [packed, tau, ok, work])  # as it was when it was first renamed
    name, q, *_ = lapack("orgqr ungqr", packed, tau)
    add(name, [1, 4, 4, 4, 7], [packed, tau], [q, ok, work])
    add(f"{name}_ffi", [], [packed, tau], [q, ok, work])
    name, factor, _ = lapack("potrf", hermitian, lower=0, clean=0)
    add(name, [0, 1, 4], [hermitian], [factor, ok])
    name, values, vectors, _ = lapack("syevd heevd", hermitian, lower=1)
    add(name, [1, 1, 4], [hermitian], [vectors, values, ok, work, *rwork, np.zeros(3, "i4")])
    name, packed, tau, _ = lapack("gehrd", a)
    add(name, [4, 1, 4, 4, 1, 7], [a], [packed, tau, ok, work])
    name, *reduced, _ = lapack("sytrd hetrd", hermitian, lower=1)
    add(name, [4, 1, 4, 1, 7], [hermitian], [*reduced, ok, work])
    general = np.triu(a) if is_complex else a  # rounding decides the phases of a complex form
    name, form, _, *values, vectors, _, _ = lapack("gees", lambda *_: 0, general)
    add(name, [1, 4, "V", "N"], [general], [form, *rwork, *values, vectors, ok, ok])
    name, *values, _, _, _ = lapack("geev", a)
    _, left, right = scipy.linalg.eig(a, left=True)
    vectors = [x.astype(np.result_type(dtype, "c8")) for x in (left, right)]
    add(name, [1, 4, "V", "V"], [a], [*[work] * (3 - is_complex), *values, *vectors, ok])
    diagonal, zeros = np.diag([4, 3, 2, 1]).astype(dtype), np.zeros_like(a)
    expected = [diagonal, np.diag(diagonal).real, zeros, zeros, ok, np.zeros(3, "i4"), *rwork, work]
    add(f"lapack_{letter}gesdd", [1, 0, 1, 4, 4, 7], [diagonal], expected)
    x = scipy.linalg.solve_triangular(hermitian, 2 * a, "C", lower=True)
    add(f"blas_{letter}trsm", [1, 1, 2, 0, 4, 4, 1], [np.array(2, dtype), hermitian, a], [x])
    assert_hold(tmp_path, modules)


@pytest.mark.parametrize(("letter", "dtype"), MATRIX_TYPES.items())
def test_multiplying_by_reflectors(tmp_path, letter, dtype):
    a, modules = noise((5, 3), dtype), []
    (packed, tau), _ = scipy.linalg.qr(a, mode="raw")
    name = f"@lapack_{letter}{'unm' if letter in 'cz' else 'orm'}qr_ffi"
    for left, transpose in itertools.product([True, False], repeat=2):
        q, c = scipy.linalg.qr(a)[0], noise((5, 2) if left else (2, 5), dtype)
        q = adjoint(q) if transpose else q
        options = f"mhlo.backend_config = {{left = {left}, transpose = {transpose}}}".lower()
        expected = [q @ c if left else c @ q]
        modules.append(check(name, [packed, tau, c], expected, options, atol=roundoff(dtype, 20)))
    assert_hold(tmp_path, modules)


def test_lapack_reports_bad_matrices_in_its_status(tmp_path):
    a, one = np.array([[1, np.inf], [np.nan, 1]], np.float32), np.array(1, np.int32)
    zeros = np.zeros_like(a)
    modules = [
        check("@lapack_ssyevd_ffi", [a], [a, zeros[0], one], letters(mode="V", uplo="L")),
        check("@lapack_sgesdd_ffi", [a], [a, zeros[0], zeros, zeros, one], letters(mode="A")),
        check("@lapack_spotrf_ffi", [zeros], [zeros, one], letters(uplo="U")),
    ]
    assert_hold(tmp_path, modules)


WIDE = np.ones((2, 3), np.float32)
SQUARE = WIDE[:, :2]
STATUS = np.array(0, np.int32)
BAD_ROWS = "mhlo.backend_config = {low = 1 : i32, high = 3 : i32}"


@pytest.mark.parametrize(
    ("module", "cause"),
    [
        (check("@lapack_spotrf_ffi", [WIDE], [WIDE, STATUS], letters(uplo="L")), "should be"),
        (check("@lapack_spotrf_ffi", [WIDE], [WIDE, STATUS], letters(uplo="X")), "options"),
        (check("@lapack_dgeqrf_ffi", [WIDE], [WIDE, WIDE[:, 0]]), "expected matrices of f64"),
        (check("@lapack_sorgqr_ffi", [WIDE, WIDE[:, 0]], [WIDE]), "should be"),
        (check("@lapack_sgeqrf_ffi", [WIDE], [WIDE, WIDE[0]]), "tensor<3xf32>"),
        (check("@lapack_sgehrd_ffi", [SQUARE], [SQUARE, WIDE[0, :1], STATUS], BAD_ROWS), "options"),
        (check("@lapack_sgees_ffi", [SQUARE], [SQUARE], letters(mode="V", sort="S")), "sorted"),
        (check("@lapack_sgetrf", [SQUARE], [SQUARE]), "expected 4 operands"),
        (check("@lapack_sgetrf_ffi", [SQUARE], [SQUARE]), "gives 3 results"),
        (check("stablehlo.cholesky", [WIDE[0]], [WIDE[0]]), "expected matrices"),
        (check("chlo.top_k", [WIDE], [WIDE, WIDE.astype("i4")], "k = 4"), "the top 4"),
    ],
    ids=range(11),
)
def test_bad_arguments_are_refused(tmp_path, module, cause):
    assert cause in refusal(tmp_path, module)


def random_bits(algorithm, state, next_state, expected):
    states = [np.array(words, np.uint64) for words in (state, next_state)]
    attribute = f"rng_algorithm = #stablehlo<rng_algorithm {algorithm}>"
    return check("stablehlo.rng_bit_generator", states[:1], [states[1], expected], attribute)


def test_random_bits(tmp_path):
    """The first three are Random123's known answers, and the others XLA's."""
    ones, state = 2**64 - 1, [0x123456789, 2**64 - 2]
    square = [157446805, 3430527567, 3686367607, 4182913555, 4199582099, 3925992338, 1506868110]
    square = np.array([*square, 4254649326, 1728850573], "u4").reshape(3, 3)
    narrow = np.array([149, 79, 19, 147, 119, 142, 146, 58, 238, 141, 91, 136], "u1")
    wide = np.array([10214226816512059581, 8027641535390730628, 17674327124053707918], "u8")
    philox = np.array([0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD], "u4")
    modules = [
        random_bits("THREE_FRY", [0, 0], [0, 1], np.array([0x6B200159, 0x99BA4EFE], "u4")),
        random_bits("THREE_FRY", [ones] * 2, [ones, 0], np.array([0x1CB996FC, 0xBB002BE7], "u4")),
        random_bits("PHILOX", [ones] * 3, [ones, 0, 0], philox),
        random_bits("THREE_FRY", state, [state[0], 4], square),
        random_bits("THREE_FRY", state, [state[0], 4], narrow.reshape(3, 2, 2)),
        random_bits("DEFAULT", state, [state[0], 0], wide),
    ]
    assert_hold(tmp_path, modules)


def moments(distribution, first, second, mean, mean_square):
    """Of 40,000 draws, whose standard errors are under a fifth of the tolerance."""
    return f"""
func.func @{distribution}() {{
  %a = stablehlo.constant dense<{first}> : tensor<f32>
  %b = stablehlo.constant dense<{second}> : tensor<f32>
  %shape = stablehlo.constant dense<40000> : tensor<1xi64>
  %x = stablehlo.rng %a, %b, %shape, distribution = {distribution}
    : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<40000xf32>
  %weights = stablehlo.constant dense<2.5e-5> : tensor<40000xf32>
  %weighted = stablehlo.multiply %x, %weights : tensor<40000xf32>
  %mean = stablehlo.dot %x, %weights : (tensor<40000xf32>, tensor<40000xf32>) -> tensor<f32>
  %square = stablehlo.dot %x, %weighted : (tensor<40000xf32>, tensor<40000xf32>) -> tensor<f32>
  check.expect_almost_eq_const %mean, dense<{mean}> : tensor<f32>, tolerance = 0.03
  check.expect_almost_eq_const %square, dense<{mean_square}> : tensor<f32>, tolerance = 0.04
  return
}}
"""


def test_distributions(tmp_path):
    modules = [moments("UNIFORM", -1.0, 2.0, 0.5, 1.0), moments("NORMAL", 1.0, 0.5, 1.0, 1.25)]
    assert_hold(tmp_path, modules)


@pytest.mark.parametrize("dtype", ["f4", "f8", ml_dtypes.bfloat16, "i1", "i8", "u8", bool])
def test_top_k_is_a_stable_sort_cut_short(tmp_path, dtype):
    x, modules = np.random.default_rng(1).integers(-40, 40, (3, 300)).astype(dtype), []
    order = np.array([sorted(range(300), key=lambda i: -row[i]) for row in x.tolist()], np.int32)
    for k in (0, 1, 7, 300):
        expected = [np.take_along_axis(x, order[:, :k], 1), order[:, :k]]
        modules.append(check("chlo.top_k", [x], expected, f"k = {k} : i64"))
    assert_hold(tmp_path, modules)


def test_top_k_orders_floats_totally(tmp_path):
    x = np.array([-0.0, np.nan, -np.inf, 0, np.inf, -np.nan], np.float32)
    order = np.array([1, 4, 3, 0, 2, 5], np.int32)
    smallest = "mhlo.attributes = {k = 6 : i64, largest = false}"
    modules = [
        check("chlo.top_k", [x], [x[order], order], "k = 6 : i64"),
        check("@mhlo.topk", [x], [x[order[::-1]], order[::-1]], smallest),
    ]
    assert_hold(tmp_path, modules)


def test_select_and_scatter(tmp_path):
    """The windows are (padding, 1, 5), (5, 5, 2) and (2, 0, padding)."""
    head = "{ ^bb0(%a: tensor<i32>, %b: tensor<i32>):"
    regions = f"""({head}
      %c = stablehlo.compare GE, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %c : tensor<i1>
    }}, {head}
      %c = stablehlo.add %a, %b : tensor<i32>
      stablehlo.return %c : tensor<i32>
    }})"""
    attributes = (
        "window_dimensions = array<i64: 3>, window_strides = array<i64: 2>, "
        "padding = dense<1> : tensor<1x2xi64>"
    )
    operands = [np.array(x, np.int32) for x in ([1, 5, 5, 2, 0], [10, 20, 40], 1)]
    expected = np.array([1, 31, 1, 41, 1], np.int32)
    module = check(
        "stablehlo.select_and_scatter", operands, [expected], attributes, regions=regions
    )
    assert_hold(tmp_path, [module])
