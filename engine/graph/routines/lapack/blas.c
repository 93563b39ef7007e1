/* The routines in which LAPACK spends its time, on our kernels and threads. Fortran passes all
 * arguments by address, and then the lengths of strings, which nothing here needs. */
#include "engine/graph/routines/lapack/blas.h"

#include <complex.h>
#include <setjmp.h>
#include <string.h>

/* ---- The call that is under way -------------------------------------------------------------- */

typedef struct {
  td_algebra *algebra;
  jmp_buf way_out;
} lapack_call;

/* LAPACK cannot pass anything on to us, so the call is found through its thread. After a pause that
 * may be another, so each routine that can pause ends in `finish`, which sets it again. The empty
 * asm keeps compilers from reusing one thread's address. */
__attribute__((noinline)) static lapack_call **this_threads_call(void) {
  static _Thread_local lapack_call *call;
  lapack_call **address = &call;
  __asm__ volatile("" : "+r"(address));
  return address;
}

static lapack_call *current_call(void) {
  return *this_threads_call();
}

static void finish(lapack_call *call) {
  if (call->algebra->is_late)
    longjmp(call->way_out, 1);
  *this_threads_call() = call;
}

void td_run_on_our_blas(td_solver *solve, td_matrix_problem *p, const td_matrix_settings *s) {
  lapack_call call;
  call.algebra = &p->algebra;
  *this_threads_call() = &call;
  if (setjmp(call.way_out) == 0)
    solve(p, s);
  *this_threads_call() = NULL;
}

/* ---- Arguments ------------------------------------------------------------------------------- */

/* A small matrix takes many calls of a few operations each. Its descriptions are then best built
 * where they are used, since copying a struct that has just been written stalls the CPU. */
#define INLINE static inline __attribute__((always_inline))

typedef const char *letter;
typedef const int *integer;

static char capital(letter option) {
  return (char)(*option & ~('a' - 'A'));
}

static td_triangle triangle_of(letter option) {
  return capital(option) == 'L' ? TD_LOWER : TD_UPPER;
}

INLINE double complex number(td_dtype dtype, const void *x) {
  if (dtype == TD_F32)
    return *(const float *)x;
  if (dtype == TD_F64)
    return *(const double *)x;
  return dtype == TD_C64 ? *(const float complex *)x : *(const double complex *)x;
}

INLINE td_submatrix matrix(td_dtype dtype, void *data, int rows, int columns, int stride) {
  ptrdiff_t size = td_dtypes[dtype].size;
  return (td_submatrix){data,
                        size,
                        size * stride,
                        rows > 0 ? (size_t)rows : 0,
                        columns > 0 ? (size_t)columns : 0,
                        .dtype = dtype};
}

/* The matrix that has this shape once the option is applied to it. */
INLINE td_submatrix operand(td_dtype dtype, letter transpose, void *data, int rows, int columns,
                            int stride) {
  char option = capital(transpose);
  td_submatrix stored = option == 'N' ? matrix(dtype, data, rows, columns, stride)
                                      : matrix(dtype, data, columns, rows, stride);
  return td_transposed_by_letter(stored, option);
}

/* One column. LAPACK's own steps are all positive. */
INLINE td_submatrix vector(td_dtype dtype, void *data, size_t count, int step) {
  return td_transposed(matrix(dtype, data, 1, (int)count, step));
}

static bool is_empty(td_submatrix a) {
  return !a.rows || !a.columns;
}

INLINE void scal(td_submatrix a, double complex factor) {
  if (!is_empty(a))
    td_kernels_for(current_call()->algebra, a)->scale(&a, factor);
}

/* As BLAS has it for a result: at a beta of 0, what it held is not even read. */
INLINE void apply_beta(td_submatrix c, double complex beta) {
  if (beta == 1)
    return;
  if (beta != 0)
    scal(c, beta);
  else if (!is_empty(c))
    td_kernels_for(current_call()->algebra, c)->clear(&c);
}

/* ---- The routines, for any element type ------------------------------------------------------ */

/* c = alpha * a * b + beta * c. beta may be NULL, for 1. */
INLINE void gemm(td_submatrix c, td_submatrix a, td_submatrix b, const void *alpha,
                 const void *beta) {
  lapack_call *call = current_call();
  if (beta)
    apply_beta(c, number(c.dtype, beta));
  td_update_matrix(call->algebra, &(td_matrix_update){c, a, b, .factor = number(c.dtype, alpha)});
  finish(call);
}

/* Unlike gemm, it leaves y alone if a is empty. */
INLINE void gemv(td_submatrix a, void *x, int x_step, void *y, int y_step, const void *alpha,
                 const void *beta) {
  if (!is_empty(a))
    gemm(vector(a.dtype, y, a.rows, y_step), a, vector(a.dtype, x, a.columns, x_step), alpha, beta);
}

/* a += alpha * x * y' */
INLINE void ger(td_submatrix a, void *x, int x_step, void *y, int y_step, const void *alpha) {
  td_submatrix row = td_adjoint(vector(a.dtype, y, a.columns, y_step));
  gemm(a, vector(a.dtype, x, a.rows, x_step), row, alpha, NULL);
}

/* The reductions to tridiagonal form, which alone call this, have dense vectors. */
INLINE void hemv(letter triangle, td_submatrix a, void *x, void *y, const void *alpha,
                 const void *beta) {
  if (is_empty(a))
    return;
  lapack_call *call = current_call();
  td_matrix_update update = {vector(a.dtype, y, a.rows, 1), a, vector(a.dtype, x, a.rows, 1),
                             number(a.dtype, alpha), .triangle = triangle_of(triangle)};
  apply_beta(update.c, number(a.dtype, beta));
  td_kernels_for(call->algebra, a)->update_by_hermitian(&update);
  td_note_work(call->algebra, a, 0);
  finish(call);
}

/* c += alpha * a * b', and the adjoint of that. The same callers have no other beta than 1. */
INLINE void her2k(letter triangle, td_submatrix c, td_submatrix a, td_submatrix b,
                  const void *alpha) {
  lapack_call *call = current_call();
  double complex factor = number(c.dtype, alpha);
  td_triangle part = triangle_of(triangle);
  td_update_matrix(call->algebra, &(td_matrix_update){c, a, td_adjoint(b), factor, part, 0});
  td_update_matrix(call->algebra, &(td_matrix_update){c, b, td_adjoint(a), conj(factor), part, 0});
  size_t part_size = (size_t)c.row_stride / 2;
  for (size_t i = 0; td_dtype_is(c.dtype, TD_COMPLEX) && i < c.rows; i++)
    memset(td_part_of(c, i, i, 1, 1).data + part_size, 0, part_size); /* only rounding is there */
  finish(call);
}

static void trmm(letter side, letter triangle, letter transpose, letter diagonal, void *a,
                 int a_stride, td_submatrix b, const void *alpha) {
  lapack_call *call = current_call();
  bool is_left = capital(side) == 'L';
  int size = (int)(is_left ? b.rows : b.columns);
  td_triangular t =
      td_triangle_from_letters(matrix(b.dtype, a, size, size, a_stride), capital(triangle),
                               capital(transpose), capital(diagonal));
  apply_beta(b, number(b.dtype, alpha));
  if (is_left)
    td_multiply_by_triangle(call->algebra, td_transposed(b), td_transposed_triangle(t));
  else
    td_multiply_by_triangle(call->algebra, b, t);
  finish(call);
}

INLINE double nrm2(td_dtype dtype, int count, void *x, int step) {
  if (count < 1)
    return 0;
  td_submatrix column = vector(dtype, x, (size_t)count, step);
  return td_kernels_for(current_call()->algebra, column)->norm(&column);
}

/* LAPACK's own routine for a sequence of rotations. The QR iterations, which alone call it, turn
 * each row or column against its neighbour. */
INLINE void lasr(letter side, letter direction, td_submatrix a, const char *cosines,
                 const char *sines) {
  a = capital(side) == 'L' ? td_transposed(a) : a;
  if (!a.rows || a.columns < 2)
    return;
  lapack_call *call = current_call();
  bool is_backward = capital(direction) == 'B';
  size_t first = is_backward ? (a.columns - 2) * td_dtype_size(td_dtype_part(a.dtype)) : 0;
  if (is_backward) {
    a.data = td_columns_of(a, a.columns - 1, 1).data;
    a.column_stride = -a.column_stride;
  }
  td_kernels_for(call->algebra, a)
      ->rotate(&a, cosines + first, sines + first, is_backward ? -1 : 1);
  td_note_work(call->algebra, a, 8);
  finish(call);
}

/* ---- Their Fortran names --------------------------------------------------------------------- */

#pragma GCC diagnostic ignored "-Wmissing-prototypes" /* no C calls them */

#define GEMM(name, T)                                                                       \
  void name(letter a_option, letter b_option, integer m, integer n, integer k, void *alpha, \
            void *a, integer lda, void *b, integer ldb, void *beta, void *c, integer ldc) { \
    gemm(matrix(T, c, *m, *n, *ldc), operand(T, a_option, a, *m, *k, *lda),                 \
         operand(T, b_option, b, *k, *n, *ldb), alpha, beta);                               \
  }

#define GEMV(name, T)                                                                              \
  void name(letter option, integer m, integer n, void *alpha, void *a, integer lda, void *x,       \
            integer incx, void *beta, void *y, integer incy) {                                     \
    gemv(td_transposed_by_letter(matrix(T, a, *m, *n, *lda), capital(option)), x, *incx, y, *incy, \
         alpha, beta);                                                                             \
  }

#define GER(name, T)                                                                         \
  void name(integer m, integer n, void *alpha, void *x, integer incx, void *y, integer incy, \
            void *a, integer lda) {                                                          \
    ger(matrix(T, a, *m, *n, *lda), x, *incx, y, *incy, alpha);                              \
  }

#define HEMV(name, T)                                                               \
  void name(letter triangle, integer n, void *alpha, void *a, integer lda, void *x, \
            UNUSED integer incx, void *beta, void *y) {                             \
    hemv(triangle, matrix(T, a, *n, *n, *lda), x, y, alpha, beta);                  \
  }

#define HER2(name, T)                                                                              \
  void name(letter triangle, integer n, void *alpha, void *x, integer incx, void *y, integer incy, \
            void *a, integer lda) {                                                                \
    td_submatrix c = matrix(T, a, *n, *n, *lda);                                                   \
    her2k(triangle, c, vector(T, x, c.rows, *incx), vector(T, y, c.rows, *incy), alpha);           \
  }

#define HER2K(name, T)                                                                    \
  void name(letter triangle, letter option, integer n, integer k, void *alpha, void *a,   \
            integer lda, void *b, integer ldb, UNUSED void *beta, void *c, integer ldc) { \
    her2k(triangle, matrix(T, c, *n, *n, *ldc), operand(T, option, a, *n, *k, *lda),      \
          operand(T, option, b, *n, *k, *ldb), alpha);                                    \
  }

#define TRMM(name, T)                                                                           \
  void name(letter side, letter triangle, letter option, letter diagonal, integer m, integer n, \
            void *alpha, void *a, integer lda, void *b, integer ldb) {                          \
    trmm(side, triangle, option, diagonal, a, *lda, matrix(T, b, *m, *n, *ldb), alpha);         \
  }

#define SCAL(name, T)                                                  \
  void name(integer n, void *alpha, void *x, integer incx) {           \
    scal(td_transposed(matrix(T, x, 1, *n, *incx)), number(T, alpha)); \
  }

#define NRM2(name, T, real)                     \
  real name(integer n, void *x, integer incx) { \
    return (real)nrm2(T, *n, x, *incx);         \
  }

#define LASR(name, T)                                                                          \
  void name(letter side, UNUSED letter pivot, letter direction, integer m, integer n, void *c, \
            void *s, void *a, integer lda) {                                                   \
    lasr(side, direction, matrix(T, a, *m, *n, *lda), c, s);                                   \
  }

#define UNUSED __attribute__((unused))
#define IN_FOUR_TYPES(DEFINE, f32, f64, c64, c128) \
  DEFINE(f32, TD_F32) DEFINE(f64, TD_F64) DEFINE(c64, TD_C64) DEFINE(c128, TD_C128)

IN_FOUR_TYPES(GEMM, sgemm_, dgemm_, cgemm_, zgemm_)
IN_FOUR_TYPES(GEMV, sgemv_, dgemv_, cgemv_, zgemv_)
IN_FOUR_TYPES(GER, sger_, dger_, cgerc_, zgerc_)
IN_FOUR_TYPES(HEMV, ssymv_, dsymv_, chemv_, zhemv_)
IN_FOUR_TYPES(HER2, ssyr2_, dsyr2_, cher2_, zher2_)
IN_FOUR_TYPES(HER2K, ssyr2k_, dsyr2k_, cher2k_, zher2k_)
IN_FOUR_TYPES(TRMM, strmm_, dtrmm_, ctrmm_, ztrmm_)
IN_FOUR_TYPES(SCAL, sscal_, dscal_, cscal_, zscal_)
IN_FOUR_TYPES(LASR, slasr_, dlasr_, clasr_, zlasr_)
NRM2(snrm2_, TD_F32, float)
NRM2(dnrm2_, TD_F64, double)
NRM2(scnrm2_, TD_C64, float)
NRM2(dznrm2_, TD_C128, double)
