/* Kernels under the library routines: Fourier transforms and dense linear algebra.
 *
 * kernels.h has the rules that all kernels keep, with one exception. How a matrix kernel rounds may
 * depend on the shape that it is given, so callers cut their work up by shapes alone.
 */
#ifndef TD_KERNELS_LIBRARY_KERNELS_H
#define TD_KERNELS_LIBRARY_KERNELS_H

#include "engine/kernels/kernels.h"

/* ---- Fourier transforms. A point is a complex number, and roots are exp(-2 pi i k / n). ------ */

enum {
  TD_LARGEST_RADIX = 127,
  TD_MAX_FFT_STAGES = 32,
  TD_TWIDDLE_LINES = 16,        /* a multiple of any kernels' lanes */
  TD_FFT_BYTES_PER_POINT = 128, /* of workspace, on the widest instruction set */
};

/* What a forward transform reads, and an inverse one writes. */
typedef enum {
  TD_COMPLEX_SIGNAL,
  TD_REAL_SIGNAL,   /* of an odd length, whose spectrum has length / 2 + 1 points */
  TD_PAIRED_SIGNAL, /* 2 * length real numbers as points, whose spectrum has length + 1 */
} td_fft_signal;

static inline size_t td_spectrum_length(td_fft_signal signal, size_t length) {
  return signal == TD_REAL_SIGNAL ? length / 2 + 1 : length + (signal == TD_PAIRED_SIGNAL);
}

/* Some lines of points, or of a TD_REAL_SIGNAL's numbers. Strides count those, and one is 1. */
typedef struct {
  void *data;
  size_t line_stride, point_stride;
} td_fft_lines;

/* The transforms of a few lines, one in each lane of a vector. */
typedef struct {
  size_t lines, length;
  td_fft_lines in, out;
  bool is_inverse;
  double scale; /* of the results */

  /* The factors of length, from the first stage to the last: 2, 4, 8, or odd. */
  const uint8_t *radices;
  size_t stage_count;
  const void *roots;     /* all those of length */
  const uint32_t *order; /* where each point goes before the first stage; then length itself */

  /* Optional, for lines that are neighbours. As it is read, point i of each line is multiplied by
   * twiddles[i], and by line_twiddles[i * TD_TWIDDLE_LINES + line]. */
  const void *twiddles, *line_twiddles;

  td_fft_signal signal;   /* a real one must lie in rows */
  const void *real_roots; /* for TD_PAIRED_SIGNAL: those of 2 * length */

  /* Optional, for Bluestein's method. The lines are complex and have only chirp_length points. They
   * are multiplied by the chirp, convolved with the filter whose spectrum this is, and multiplied
   * by the chirp again. */
  size_t chirp_length;
  const void *chirp, *filter;

  void *workspace; /* aligned, for length + 1 points; with a chirp, for 2 * length */
} td_fft_block;

/* A real signal is transformed as if it were half as many points. This turns their transform into
 * the signal's spectrum, or for an inverse the spectrum into twice their transform. It makes the
 * points from first to end of one line, and with first at 0 also a spectrum's last point. */
typedef struct {
  size_t length, first, end; /* end - first is over TD_FFT_BYTES_PER_POINT / 8 */
  const void *in, *real_roots;
  void *out;
  bool is_inverse;
} td_untangling;

typedef struct {
  size_t lanes; /* the most lines in a block */
  void (*transform)(const td_fft_block *block);
  void (*untangle)(const td_untangling *part);
} td_fourier_kernels;

/* ---- Linear algebra in f32, f64 and their complex types -------------------------------------- */

/* A part of a matrix, or of its transpose. Strides are in bytes. Unless it is a single row or
 * column, one of them is the size of an element. */
typedef struct {
  char *data;
  ptrdiff_t row_stride, column_stride;
  size_t rows, columns;
  td_dtype dtype;
  bool is_conjugated; /* as it is read; only for the factors of a product, and for triangles */
} td_submatrix;

static inline td_submatrix td_transposed(td_submatrix a) {
  return (td_submatrix){a.data, a.column_stride, a.row_stride,   a.columns,
                        a.rows, a.dtype,         a.is_conjugated};
}

static inline td_submatrix td_adjoint(td_submatrix a) {
  a.is_conjugated = !a.is_conjugated;
  return td_transposed(a);
}

static inline td_submatrix td_rows_of(td_submatrix a, size_t first, size_t count) {
  a.data += (ptrdiff_t)first * a.row_stride;
  a.rows = count;
  return a;
}

static inline td_submatrix td_columns_of(td_submatrix a, size_t first, size_t count) {
  a.data += (ptrdiff_t)first * a.column_stride;
  a.columns = count;
  return a;
}

static inline td_submatrix td_part_of(td_submatrix a, size_t row, size_t column, size_t rows,
                                      size_t columns) {
  return td_columns_of(td_rows_of(a, row, rows), column, columns);
}

/* Negating one gives that of the transpose. */
typedef enum { TD_UPPER = -1, TD_WHOLE, TD_LOWER } td_triangle;

/* c += factor * a * b, where c overlaps neither. */
typedef struct {
  td_submatrix c, a, b;
  double _Complex factor;
  td_triangle triangle; /* the part of c that is changed */
  ptrdiff_t diagonal;   /* column minus row, along that triangle's edge */
} td_matrix_update;

/* Nothing outside the triangle is read, nor a unit diagonal. */
typedef struct {
  td_submatrix matrix;
  td_triangle triangle;
  bool has_unit_diagonal;
} td_triangular;

enum { TD_LARGEST_TRIANGLE = 128 };

enum { TD_MOST_INTERLEAVED = 16 };

/* These work on `count` small matrices at once, which are interleaved: each element is an aligned
 * run of `lanes` numbers. Pivots and statuses are not, but lie as those of a batch do. */
typedef struct {
  size_t lanes;
  void (*cholesky)(const td_submatrix *a, size_t count, int32_t *statuses);
  void (*lu)(const td_submatrix *a, size_t count, int32_t *pivots, int32_t *statuses);
  void (*divide_by_triangle)(const td_submatrix *x, const td_triangular *t);
} td_interleaved_kernels;

/* No matrix may be empty. */
typedef struct {
  size_t panel_rows; /* the kernels are fastest on multiples of this */

  void (*copy)(const td_submatrix *to, const td_submatrix *from);
  void (*clear)(const td_submatrix *a);
  void (*scale)(const td_submatrix *a, double _Complex factor);
  double (*norm)(const td_submatrix *column);

  /* The columns of c are dense. */
  void (*update)(const td_matrix_update *update);
  /* c is one column. */
  void (*update_vector)(const td_matrix_update *update);
  /* The same for a Hermitian a, of which triangle is the stored part. All columns are dense. */
  void (*update_by_hermitian)(const td_matrix_update *update);

  /* x becomes x times the inverse of t, or x times t. t has at most TD_LARGEST_TRIANGLE rows. */
  void (*divide_by_triangle)(const td_submatrix *x, const td_triangular *t);
  void (*multiply_by_triangle)(const td_submatrix *x, const td_triangular *t);

  /* Turns each two neighbouring columns by the next of some real rotations. step is 1, or -1 to
   * read the rotations backwards and turn the other way. */
  void (*rotate)(const td_submatrix *a, const void *cosines, const void *sines, ptrdiff_t step);

  /* These work in place, without blocks, and return LAPACK's status. Cholesky's factor is the lower
   * triangle. For LU the columns are dense, and pivots count from 1. */
  int (*cholesky)(const td_submatrix *a);
  int (*lu)(const td_submatrix *a, int32_t *pivots);

  td_interleaved_kernels interleaved; /* only for real types */
} td_algebra_kernels;

/* By element type; for Fourier transforms, by that of a point's parts. */
typedef struct td_library_kernels {
  const td_fourier_kernels *fourier[TD_DTYPE_COUNT];
  const td_algebra_kernels *algebra[TD_DTYPE_COUNT];
  const struct td_quantiser_kernels *quantiser;
} td_library_kernels;

#endif
