/* The solvers that call LAPACK. Their matrices lie by columns. */
#include <lapack.h>
#include <math.h>
#include <string.h>

#include "engine/graph/routines/lapack/blas.h"

#define CALL_REAL(dtype, name, ...) \
  ((dtype) == TD_F32 ? (void)LAPACK_s##name(__VA_ARGS__) : (void)LAPACK_d##name(__VA_ARGS__))
#define CALL_COMPLEX(dtype, name, ...) \
  ((dtype) == TD_C64 ? (void)LAPACK_c##name(__VA_ARGS__) : (void)LAPACK_z##name(__VA_ARGS__))
/* For a routine that takes the same arguments in all types. */
#define CALL(dtype, real_name, complex_name, ...)     \
  do {                                                \
    if (td_dtype_is(dtype, TD_COMPLEX))               \
      CALL_COMPLEX(dtype, complex_name, __VA_ARGS__); \
    else                                              \
      CALL_REAL(dtype, real_name, __VA_ARGS__);       \
  } while (0)

static bool is_complex(const td_matrix_settings *s) {
  return td_dtype_is(s->dtype, TD_COMPLEX);
}

/* ---- Direct methods -------------------------------------------------------------------------- */

static void qr(td_matrix_problem *p, const td_matrix_settings *s) {
  CALL(s->dtype, geqrf, geqrf, &s->m, &s->n, p->results[0], &s->m, p->results[1], p->work,
       &s->work_count, &p->status);
}

static void pivoted_qr(td_matrix_problem *p, const td_matrix_settings *s) {
  if (is_complex(s))
    CALL_COMPLEX(s->dtype, geqp3, &s->m, &s->n, p->results[0], &s->m, p->results[1], p->results[2],
                 p->work, &s->work_count, p->real_work, &p->status);
  else
    CALL_REAL(s->dtype, geqp3, &s->m, &s->n, p->results[0], &s->m, p->results[1], p->results[2],
              p->work, &s->work_count, &p->status);
}

static void reflect(td_matrix_problem *p, const td_matrix_settings *s) {
  CALL(s->dtype, orgqr, ungqr, &s->m, &s->n, &s->reflectors, p->results[0], &s->m, p->operands[1],
       p->work, &s->work_count, &p->status);
}

/* LAPACK writes to the reflectors for a while, which is why they are a result too. */
static void multiply_by_q(td_matrix_problem *p, const td_matrix_settings *s) {
  const char *transpose =
      s->options.transpose == 'C' && !is_complex(s) ? "T" : &s->options.transpose;
  const int *size = s->options.side == 'L' ? &s->m : &s->n;
  CALL(s->dtype, ormqr, unmqr, &s->options.side, transpose, &s->m, &s->n, &s->reflectors,
       p->results[0], size, p->operands[1], p->results[1], &s->m, p->work, &s->work_count,
       &p->status);
}

static void hessenberg(td_matrix_problem *p, const td_matrix_settings *s) {
  CALL(s->dtype, gehrd, gehrd, &s->n, &s->options.low, &s->options.high, p->results[0], &s->n,
       p->results[1], p->work, &s->work_count, &p->status);
}

static void tridiagonalise(td_matrix_problem *p, const td_matrix_settings *s) {
  CALL(s->dtype, sytrd, hetrd, &s->options.triangle, &s->n, p->results[0], &s->n, p->results[1],
       p->results[2], p->results[3], p->work, &s->work_count, &p->status);
}

static void tridiagonal_solve(td_matrix_problem *p, const td_matrix_settings *s) {
  void *below = (char *)p->results[0] + td_dtype_size(s->dtype); /* row 0 has nothing there */
  CALL(s->dtype, gtsv, gtsv, &s->m, &s->n, below, p->results[1], p->results[2], p->results[3],
       &s->m, &p->status);
}

/* ---- Iterative methods ----------------------------------------------------------------------- */

static bool are_finite(td_dtype part, const void *numbers, size_t first, size_t end) {
  for (size_t i = first; i < end; i++)
    if (part == TD_F32 ? !isfinite(((const float *)numbers)[i])
                       : !isfinite(((const double *)numbers)[i]))
      return false;
  return true;
}

/* These routines promise nothing, not even to end, once they meet an infinity or a NaN. Such a
 * matrix gets a status instead, for which JAX gives NaN. */
static bool is_finite_matrix(td_matrix_problem *p, const td_matrix_settings *s) {
  size_t m = (size_t)s->m, parts = is_complex(s) ? 2 : 1;
  for (size_t column = 0; column < (size_t)s->n && !p->status; column++) {
    size_t first = s->options.triangle == 'L' ? column : 0;
    size_t end = s->options.triangle == 'U' ? column + 1 : m;
    p->status = !are_finite(td_dtype_part(s->dtype), p->results[0], (column * m + first) * parts,
                            (column * m + end) * parts);
  }
  return p->status == 0;
}

static void eigh(td_matrix_problem *p, const td_matrix_settings *s) {
  const td_lapack_options *options = &s->options;
  if (!is_finite_matrix(p, s))
    return;
  if (is_complex(s))
    CALL_COMPLEX(s->dtype, heevd, &options->job, &options->triangle, &s->n, p->results[0], &s->n,
                 p->results[1], p->work, &s->work_count, p->real_work, &s->work_count,
                 p->integer_work, &s->integer_work_count, &p->status);
  else
    CALL_REAL(s->dtype, syevd, &options->job, &options->triangle, &s->n, p->results[0], &s->n,
              p->results[1], p->work, &s->work_count, p->integer_work, &s->integer_work_count,
              &p->status);
}

/* For a real matrix, LAPACK gives the vectors of two conjugate values as a real and an imaginary
 * column. Each column starts where its complex form is to, so that is written from the end. */
static void unpack_vectors(const td_matrix_settings *s, const char *imaginary_values,
                           char *vectors) {
  size_t n = (size_t)s->n, size = td_dtype_size(s->dtype);
  for (size_t column = 0; column < n; column++) {
    char *left = vectors + column * 2 * n * size, *right = left + 2 * n * size;
    bool is_pair = column + 1 < n && td_load_float(s->dtype, imaginary_values + column * size) != 0;
    for (size_t row = n; row-- > 0;) {
      double re = td_load_float(s->dtype, left + row * size);
      double im = is_pair ? td_load_float(s->dtype, right + row * size) : 0;
      td_store_float(s->dtype, left + 2 * row * size, re);
      td_store_float(s->dtype, left + (2 * row + 1) * size, im);
      if (is_pair) {
        td_store_float(s->dtype, right + 2 * row * size, re);
        td_store_float(s->dtype, right + (2 * row + 1) * size, -im);
      }
    }
    column += is_pair;
  }
}

static void eig(td_matrix_problem *p, const td_matrix_settings *s) {
  const char *left = &s->options.left_job, *right = &s->options.job;
  if (!is_finite_matrix(p, s))
    return;
  if (is_complex(s)) {
    CALL_COMPLEX(s->dtype, geev, left, right, &s->n, p->results[0], &s->n, p->results[1],
                 p->results[3], &s->n, p->results[4], &s->n, p->work, &s->work_count, p->real_work,
                 &p->status);
    return;
  }
  int stride = 2 * s->n;
  CALL_REAL(s->dtype, geev, left, right, &s->n, p->results[0], &s->n, p->results[1], p->results[2],
            p->results[3], &stride, p->results[4], &stride, p->work, &s->work_count, &p->status);
  if (*left == 'V')
    unpack_vectors(s, p->results[2], p->results[3]);
  if (*right == 'V')
    unpack_vectors(s, p->results[2], p->results[4]);
}

static void schur(td_matrix_problem *p, const td_matrix_settings *s) {
  if (!is_finite_matrix(p, s))
    return;
  if (is_complex(s))
    CALL_COMPLEX(s->dtype, gees, &s->options.job, "N", NULL, &s->n, p->results[0], &s->n,
                 p->results[4], p->results[1], p->results[3], &s->n, p->work, &s->work_count,
                 p->real_work, p->integer_work, &p->status);
  else
    CALL_REAL(s->dtype, gees, &s->options.job, "N", NULL, &s->n, p->results[0], &s->n,
              p->results[4], p->results[1], p->results[2], p->results[3], &s->n, p->work,
              &s->work_count, p->integer_work, &p->status);
}

static const int *rows_of_vt(const td_matrix_settings *s) {
  return s->options.job == 'S' && s->m < s->n ? &s->m : &s->n;
}

static void svd(td_matrix_problem *p, const td_matrix_settings *s) {
  if (!is_finite_matrix(p, s))
    return;
  if (is_complex(s))
    CALL_COMPLEX(s->dtype, gesdd, &s->options.job, &s->m, &s->n, p->results[0], &s->m,
                 p->results[1], p->results[2], &s->m, p->results[3], rows_of_vt(s), p->work,
                 &s->work_count, p->real_work, p->integer_work, &p->status);
  else
    CALL_REAL(s->dtype, gesdd, &s->options.job, &s->m, &s->n, p->results[0], &s->m, p->results[1],
              p->results[2], &s->m, p->results[3], rows_of_vt(s), p->work, &s->work_count,
              p->integer_work, &p->status);
}

static void svd_by_qr(td_matrix_problem *p, const td_matrix_settings *s) {
  const char *job = &s->options.job;
  if (!is_finite_matrix(p, s))
    return;
  if (is_complex(s))
    CALL_COMPLEX(s->dtype, gesvd, job, job, &s->m, &s->n, p->results[0], &s->m, p->results[1],
                 p->results[2], &s->m, p->results[3], rows_of_vt(s), p->work, &s->work_count,
                 p->real_work, &p->status);
  else
    CALL_REAL(s->dtype, gesvd, job, job, &s->m, &s->n, p->results[0], &s->m, p->results[1],
              p->results[2], &s->m, p->results[3], rows_of_vt(s), p->work, &s->work_count,
              &p->status);
}

void td_solve_with_lapack(td_matrix_problem *p, const td_matrix_settings *s) {
  static td_solver *const solvers[TD_LAPACK_KIND_COUNT] = {
      [TD_LAPACK_QR] = qr,
      [TD_LAPACK_PIVOTED_QR] = pivoted_qr,
      [TD_LAPACK_REFLECT] = reflect,
      [TD_LAPACK_MULTIPLY_BY_Q] = multiply_by_q,
      [TD_LAPACK_EIGH] = eigh,
      [TD_LAPACK_EIG] = eig,
      [TD_LAPACK_SCHUR] = schur,
      [TD_LAPACK_HESSENBERG] = hessenberg,
      [TD_LAPACK_TRIDIAGONALISE] = tridiagonalise,
      [TD_LAPACK_SVD] = svd,
      [TD_LAPACK_SVD_BY_QR] = svd_by_qr,
      [TD_LAPACK_TRIDIAGONAL_SOLVE] = tridiagonal_solve,
  };
  td_run_on_our_blas(solvers[s->kind], p, s);
}
