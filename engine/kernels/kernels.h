/* The tuned kernels. isa/ holds their one source, which is compiled for each instruction set.
 *
 * Kernels allocate nothing, cannot fail, accept any bit pattern and may run on any thread. What a
 * kernel computes for an element never depends on where in a block the element lies, so a caller
 * may cut its work up in any way without changing a bit of the answer.
 */
#ifndef TD_KERNELS_KERNELS_H
#define TD_KERNELS_KERNELS_H

#include "engine/base/scalar_op.h"
#include "engine/kernels/matrix.h"

/* ---- Elementwise work on blocks of rows ------------------------------------------------------ */

typedef struct {
  const void *data;
  ptrdiff_t row_stride; /* in bytes */
  bool splat;           /* each row is one element, repeated */
} td_block_input;

/* Rows are done in order. out may be one of the inputs, laid out alike, but must not overlap them
 * in any other way. */
typedef struct {
  size_t rows, columns;
  void *out;
  ptrdiff_t out_stride; /* in bytes */
  td_block_input in[3];
} td_block_call;

typedef void td_block_fn(const td_block_call *block);

/* `from` is the type of the operands, or for SELECT that of its two choices. `to` is the type of
 * the result. A list ends in a NULL run. */
typedef struct {
  td_scalar_op op;
  td_dtype from, to;
  td_block_fn *run;
} td_block_kernel;

/* Several ops on one type in one pass, with the same bits as one after another. Each op takes the
 * result of the one before as its first operand, and any second one from the next input. A list
 * ends in a NULL run. */
typedef struct {
  td_scalar_op ops[4];
  size_t op_count;
  td_dtype from, to;
  td_block_fn *run;
} td_compound_kernel;

/* The type that a compound computes in. Only a first operand that it converts has another. */
static inline td_dtype td_working_type(const td_compound_kernel *compound) {
  return compound->ops[0] == TD_OP_CONVERT ? compound->to : compound->from;
}

/* The running sums of [rows, length, columns] along its middle axis, each from *initial. Strides
 * are in elements, the same in out as in `in`, and step is negative for a scan in reverse. */
typedef struct {
  size_t rows, length, columns; /* columns is at most TD_WIDEST_SCAN */
  ptrdiff_t row_stride, step;
  const void *in, *initial;
  void *out;
} td_running_sums;

enum { TD_WIDEST_SCAN = 512 };

/* ---- Depthwise and Winograd convolutions, in f32 --------------------------------------------- */

struct td_strip; /* see strip.h */

/* Winograd's F(size, 3) turns a square of size + 2 pixels into as many points, whose products with
 * weights transformed alike give a square of `size` pixels of a 3x3 convolution. size is 2 or 4.
 * This describes the way back, for one panel of channels. */
typedef struct {
  size_t size;
  const float *points;
  size_t point_stride, channels;
  size_t height, width; /* of the part of the square that lies inside the result */
  unsigned zero_sums;   /* bit y * size + x is set if that pixel's sums are known to be zero */
  float *out;
  size_t line_stride, pixel_stride; /* in elements */
  td_epilogue epilogue;
} td_square;

/* ---- Sampling and voxelisation, in f32 ------------------------------------------------------- */

/* out[point][column] = sum over tap of rows[point][tap][column] * weights[point][tap], summed in
 * that order. */
typedef struct {
  size_t points, taps, columns;
  const void *const *rows;
  const void *weights;
  void *out;
  bool resume; /* add the sums to those that out holds */
} td_blend;

/* Up to this, a float holds every cell's number. */
enum { TD_MAX_GRID_SIDE = 1 << 24 };

/* A box along x, y and z, cut into fewer than 2^31 cells. Its faces lie outside it. */
typedef struct {
  float low[3], high[3], cell_size[3];
  int32_t cells[3];
} td_grid;

/* ---- The table ------------------------------------------------------------------------------- */

typedef struct {
  const char *isa;

  const td_block_kernel *float_ops, *f64_ops, *functions, *complex_ops;
  const td_block_kernel *integer_ops, *divisions, *conversions;
  const td_compound_kernel *compounds; /* the first that fits is the best */
  /* These combine each row of in[0] with in[1]'s one element, into one element of out. */
  const td_block_kernel *row_reductions;
  /* Sums the rows of a matrix of f32 in order, and adds that to totals. Its column_stride is 1. */
  void (*add_rows)(float *totals, const td_matrix *rows);

  const struct td_product_method *product_methods;
  void (*depthwise)(const struct td_strip *strip);
  /* For each pixel, the largest of |pixel[channel] * scales[channel]|, or a NaN if any is one. */
  void (*measure_pixels)(const float *const *pixels, size_t count, const float *scales,
                         size_t channels, float *magnitudes);
  /* From pixels, line by line, to points[point][channel]. */
  void (*to_points)(size_t size, const float *const *pixels, size_t channels, float *points);
  void (*from_points)(const td_square *square);
  /* Copies elements of four bytes from a matrix whose row_stride is 1. */
  void (*transpose)(void *out, ptrdiff_t out_stride, const td_matrix *in);

  void (*blend_rows)(const td_blend *blend);
  /* Numbers the cell of each point, with x counting fastest; -1 is outside. Each row of points is
   * one point in f32, and column_stride is 1. */
  void (*find_cells)(int32_t *cells, const td_matrix *points, const td_grid *grid);

  /* Each of these families has a header of its own. */
  const struct td_product_kernels *products;
  const struct td_indexing_kernels *indexing;
  const struct td_reduction_kernels *reductions;
  const struct td_library_kernels *library;
  const struct td_instruction_kernels *instructions;
  const struct td_shuffle_kernels *shuffles;
} td_kernels;

/* The named instruction set's kernels, or with NULL the best that this CPU can run. */
const td_kernels *td_choose_kernels(const char *isa, td_error *err);

/* The index-th best set that this CPU can run, or NULL past the last. */
const td_kernels *td_usable_kernels(size_t index);

/* The type whose kernel for op gives the same bits, and stands in for dtype's in the lists. */
td_dtype td_kernel_type(td_scalar_op op, td_dtype dtype);

/* Each is NULL if there is no tuned kernel for that op and type. The expand pass restates nearly
 * all such ops in terms of others. */
td_block_fn *td_find_elementwise(const td_kernels *kernels, td_scalar_op op, td_dtype from,
                                 td_dtype to);
td_block_fn *td_find_row_reduction(const td_kernels *kernels, td_scalar_op op, td_dtype dtype);

#endif
