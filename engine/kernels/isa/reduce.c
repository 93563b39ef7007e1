/* Reductions of each row of a block. The order of combining depends on the row's length alone. */
#include <math.h>

#include "engine/kernels/isa/exports.h"
#include "engine/kernels/isa/vector_math.h"
#include "engine/kernels/isa/vector_math_f64.h"

/* Independent chains hide the latency of combining. A sum longer than a block is the sum of its two
 * halves, so that its rounding error stays near that of a short one. */
enum { CHAINS = 4, CHAIN_TERMS = 16, STRIDE = CHAINS * TD_LANES, BLOCK = CHAIN_TERMS * STRIDE };

typedef td_vec combine_fn(td_vec a, td_vec b);

TD_INLINE td_vec reduce_in_lanes(const float *in, size_t count, td_vec identity, combine_fn *op) {
  td_vec chains[CHAINS] = {identity, identity, identity, identity};
  size_t at = 0;
  for (; at + STRIDE <= count; at += STRIDE) {
    TD_UNROLL
    for (size_t chain = 0; chain < CHAINS; chain++)
      chains[chain] = op(chains[chain], td_load(in + at + chain * TD_LANES));
  }
  td_vec total = op(op(chains[0], chains[1]), op(chains[2], chains[3]));
  for (; at < count; at += TD_LANES) {
    size_t lanes = td_min(count - at, TD_LANES);
    td_mask present = (td_mask){TD_LANE_NUMBERS} < (int32_t)lanes;
    total = op(total, td_select(present, td_load_n(in + at, lanes), identity));
  }
  return total;
}

/* Where to cut a row that is longer than a block: after whole blocks. */
static size_t first_half(size_t count, size_t block) {
  return td_round_up(count / 2, block);
}

static td_vec sum_by_halves(const float *in, size_t count) {
  if (count <= BLOCK)
    return reduce_in_lanes(in, count, td_splat(-0.0F), td_add);
  size_t half = first_half(count, BLOCK);
  return sum_by_halves(in, half) + sum_by_halves(in + half, count - half);
}

TD_INLINE void reduce_floats(const td_block_call *block, float identity, combine_fn *op,
                             bool is_sum) {
  for (size_t row = 0; row < block->rows; row++) {
    const float *in = td_input_row(block, 0, row);
    td_vec total = is_sum && block->columns > BLOCK
                       ? sum_by_halves(in, block->columns)
                       : reduce_in_lanes(in, block->columns, td_splat(identity), op);
    TD_UNROLL
    for (size_t width = TD_LANES; width > 1; width /= 2)
      total = op(td_zip_low(total, total), td_zip_high(total, total));
    td_store_n(td_output_row(block, row), op(td_load_splat(td_input_row(block, 1, row)), total), 1);
  }
}

static void sum_f32(const td_block_call *block) {
  reduce_floats(block, -0.0F, td_add, true);
}

static void max_f32(const td_block_call *block) {
  reduce_floats(block, -INFINITY, td_maximum, false);
}

static void min_f32(const td_block_call *block) {
  reduce_floats(block, INFINITY, td_minimum, false);
}

/* ---- f64 and complex numbers, whose lanes of eight bytes are carried in a td_vec too ----------
 */

TD_INLINE td_vec add_f64(td_vec a, td_vec b) {
  return (td_vec)((td_f64_vec)a + (td_f64_vec)b);
}

TD_INLINE td_vec maximum_f64(td_vec a, td_vec b) {
  return (td_vec)td_maximum_f64((td_f64_vec)a, (td_f64_vec)b);
}

TD_INLINE td_vec minimum_f64(td_vec a, td_vec b) {
  return (td_vec)td_minimum_f64((td_f64_vec)a, (td_f64_vec)b);
}

static td_vec sum_f64_by_halves(const float *in, size_t count) {
  if (count <= BLOCK)
    return reduce_in_lanes(in, count, (td_vec)td_splat_f64(-0.0), add_f64);
  size_t half = first_half(count, BLOCK);
  return add_f64(sum_f64_by_halves(in, half), sum_f64_by_halves(in + half, count - half));
}

/* Combines the elements of a vector, of 8 or 16 bytes each, and then the row's initial value. */
TD_INLINE void finish_row(const td_block_call *block, size_t row, td_vec total, size_t size,
                          combine_fn *op) {
  TD_UNROLL
  for (size_t bytes = TD_VECTOR_BYTES; bytes > size; bytes /= 2) {
    /* Each turn halves the lanes that differ, and leaves copies of them side by side. */
    td_f64_vec lanes = (td_f64_vec)total;
    total = op((td_vec)__builtin_shufflevector(lanes, lanes, TD_ZIP_LOW_F64),
               (td_vec)__builtin_shufflevector(lanes, lanes, TD_ZIP_HIGH_F64));
  }
  td_f64_vec lanes = (td_f64_vec)total;
  lanes[1] = lanes[TD_F64_LANES / 2]; /* the imaginary part of a c128 */
  td_vec initial = (td_vec)td_load_low(td_input_row(block, 1, row), size);
  td_store_low(td_output_row(block, row), (td_bits)op(initial, (td_vec)lanes), size);
}

/* torch-mlir takes every variance in f64. */
static void sum_f64(const td_block_call *block) {
  for (size_t row = 0; row < block->rows; row++)
    finish_row(block, row, sum_f64_by_halves(td_input_row(block, 0, row), 2 * block->columns), 8,
               add_f64);
}

static void sum_c64(const td_block_call *block) {
  for (size_t row = 0; row < block->rows; row++)
    finish_row(block, row, sum_by_halves(td_input_row(block, 0, row), 2 * block->columns), 8,
               td_add);
}

static void sum_c128(const td_block_call *block) {
  for (size_t row = 0; row < block->rows; row++)
    finish_row(block, row, sum_f64_by_halves(td_input_row(block, 0, row), 4 * block->columns), 16,
               add_f64);
}

TD_INLINE void find_extreme_f64(const td_block_call *block, double identity, combine_fn *op) {
  for (size_t row = 0; row < block->rows; row++) {
    td_vec total = reduce_in_lanes(td_input_row(block, 0, row), 2 * block->columns,
                                   (td_vec)td_splat_f64(identity), op);
    finish_row(block, row, total, 8, op);
  }
}

static void max_f64(const td_block_call *block) {
  find_extreme_f64(block, -INFINITY, maximum_f64);
}

static void min_f64(const td_block_call *block) {
  find_extreme_f64(block, INFINITY, minimum_f64);
}

/* ---- Products, which go in order, and integers, whose order the compiler may choose -----------
 */

/* There is no wider type to multiply in, so what each rounding loses is kept beside the product. */
static void product_f64(const td_block_call *block) {
  for (size_t row = 0; row < block->rows; row++) {
    const double *in = td_input_row(block, 0, row);
    double product = *(const double *)td_input_row(block, 1, row), lost = 0;
    for (size_t at = 0; at < block->columns; at++) {
      double next = product * in[at];
      lost = fma(lost, in[at], fma(product, in[at], -next));
      product = next;
    }
    *(double *)td_output_row(block, row) =
        isnormal(product) && isfinite(lost) ? product + lost : product;
  }
}

typedef struct {
  float re, im;
} c64;

typedef struct {
  double re, im;
} c128;

#define COMPLEX_PRODUCT(type) ((type){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re})

/* op, element type, C type, formula of the total a and the next element b */
/* clang-format off */
#define EXTREMES(X, dtype, type) \
  X(MAX, dtype, type, (type)(a > b ? a : b)) X(MIN, dtype, type, (type)(a < b ? a : b))

#define OF_WIDTH(X, U, I, unsigned_type, signed_type)           \
  X(ADD, U, unsigned_type, (unsigned_type)(a + b))              \
  X(MULTIPLY, U, unsigned_type, (unsigned_type)(1U * a * b))    \
  X(AND, U, unsigned_type, (a & b))                             \
  X(OR, U, unsigned_type, a | b)                                \
  X(XOR, U, unsigned_type, a ^ b)                               \
  EXTREMES(X, U, unsigned_type) EXTREMES(X, I, signed_type)

#define PLAIN_REDUCTIONS(X)                         \
  OF_WIDTH(X, U8, I8, uint8_t, int8_t)              \
  OF_WIDTH(X, U16, I16, uint16_t, int16_t)          \
  OF_WIDTH(X, U32, I32, uint32_t, int32_t)          \
  OF_WIDTH(X, U64, I64, uint64_t, int64_t)          \
  X(MULTIPLY, F32, float, (a * b))                  \
  X(MULTIPLY, C64, c64, COMPLEX_PRODUCT(c64))       \
  X(MULTIPLY, C128, c128, COMPLEX_PRODUCT(c128))
/* clang-format on */

#define AS_KERNEL(op, dtype, type, formula)                           \
  static void op##_##dtype(const td_block_call *block) {              \
    for (size_t row = 0; row < block->rows; row++) {                  \
      type a = *(const type *)td_input_row(block, 1, row);            \
      for (size_t column = 0; column < block->columns; column++) {    \
        type b = ((const type *)td_input_row(block, 0, row))[column]; \
        a = (formula);                                                \
      }                                                               \
      *(type *)td_output_row(block, row) = a;                         \
    }                                                                 \
  }
PLAIN_REDUCTIONS(AS_KERNEL)

#define AS_ROW(op, dtype, type, formula) {TD_OP_##op, TD_##dtype, TD_##dtype, op##_##dtype},
const td_block_kernel TD_PER_ISA(td_row_reductions)[] = {
    {TD_OP_ADD, TD_F32, TD_F32, sum_f32},          {TD_OP_MAX, TD_F32, TD_F32, max_f32},
    {TD_OP_MIN, TD_F32, TD_F32, min_f32},          {TD_OP_ADD, TD_F64, TD_F64, sum_f64},
    {TD_OP_MAX, TD_F64, TD_F64, max_f64},          {TD_OP_MIN, TD_F64, TD_F64, min_f64},
    {TD_OP_MULTIPLY, TD_F64, TD_F64, product_f64}, {TD_OP_ADD, TD_C64, TD_C64, sum_c64},
    {TD_OP_ADD, TD_C128, TD_C128, sum_c128},       PLAIN_REDUCTIONS(AS_ROW){0},
};
